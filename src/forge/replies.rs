//! Replies, and a bounded cache of them for conditional requests.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use http::HeaderMap;
use serde::de::DeserializeOwned;
use url::Url;

use super::{Error, fit};

const MAX_CACHED_BYTES: usize = 8 << 20;
const MAX_CACHED_REPLIES: usize = 256;

/// A successful reply.
pub struct Reply {
    /// The request, as messages show it.
    pub request: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// The replies that were used last, oldest first.
#[derive(Default)]
pub struct ReplyCache(Mutex<VecDeque<(Url, Arc<Reply>)>>);

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.body).map_err(|error| Error::Reply {
            request: self.request.clone(),
            problem: fit(&error.to_string(), 120),
        })
    }
}

impl ReplyCache {
    pub fn get(&self, url: &Url) -> Option<Arc<Reply>> {
        let replies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        replies.iter().find(|(key, _)| key == url).map(|(_, reply)| reply.clone())
    }

    pub fn put(&self, url: &Url, reply: &Arc<Reply>) {
        let mut replies = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        replies.retain(|(key, _)| key != url);
        if reply.header("etag").is_some() && reply.body.len() <= MAX_CACHED_BYTES {
            replies.push_back((url.clone(), reply.clone()));
        }
        while replies.len() > MAX_CACHED_REPLIES
            || replies.iter().map(|(_, it)| it.body.len()).sum::<usize>() > MAX_CACHED_BYTES
        {
            replies.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_drops_what_was_used_longest_ago() {
        let headers = HeaderMap::from_iter([(http::header::ETAG, "\"a\"".parse().unwrap())]);
        let body = vec![0; MAX_CACHED_BYTES / 2];
        let reply = Arc::new(Reply { request: String::new(), headers, body });
        let [a, b, c] = ["a:", "b:", "c:"].map(|it| Url::parse(it).unwrap());
        let cache = ReplyCache::default();
        for url in [&a, &b, &a, &c] {
            cache.put(url, &reply);
        }
        assert_eq!([a, b, c].map(|it| cache.get(&it).is_some()), [true, false, true]);
    }
}
