//! One request to a forge, within limits of time, size and rate. No redirect is followed.

use std::sync::Arc;
use std::time::Duration;

use http::header::{ACCEPT, IF_NONE_MATCH};
use http::{Method, StatusCode};
use serde_json::Value;
use url::{Position, Url};

use super::rate_limit::RateLimit;
use super::replies::{Reply, ReplyCache};
use super::{Error, fit};
use crate::api::ForgeKind;
use crate::aws::describe;
use crate::diag::Cause;
use crate::install::{Environment, http_client};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 32 << 20;

pub struct Transport {
    http: reqwest::Client,
    is_github: bool,
    rate_limit: RateLimit,
    /// Only GitHub's replies are kept, because it does not count a 304 against the rate limit.
    cache: ReplyCache,
}

impl Transport {
    pub fn new(kind: ForgeKind, environment: &Environment) -> Result<Self, Error> {
        Ok(Self {
            http: http_client(environment).map_err(Error::Client)?,
            is_github: kind == ForgeKind::GitHub,
            rate_limit: RateLimit::default(),
            cache: ReplyCache::default(),
        })
    }

    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        token: &str,
        body: Option<&Value>,
    ) -> Result<Arc<Reply>, Error> {
        self.rate_limit.check()?;
        let request = format!("{method} {}", &url[..Position::AfterPath]);
        let is_cacheable = self.is_github && method == Method::GET;
        let cached = self.cache.get(url).filter(|_| is_cacheable);
        let mut builder =
            self.http.request(method, url.clone()).bearer_auth(token).timeout(TIMEOUT);
        if self.is_github {
            builder = builder
                .header(ACCEPT, "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28");
        }
        if let Some(tag) = cached.as_ref().and_then(|it| it.header("etag")) {
            builder = builder.header(IF_NONE_MATCH, tag);
        }
        if let Some(body) = body {
            builder = builder.json(body);
        }

        let (status, reply) = receive(builder, request).await?;
        let reply = match cached {
            Some(cached) if status == StatusCode::NOT_MODIFIED => cached,
            _ if status.is_success() => Arc::new(reply),
            _ => {
                let message = fit(&message_of(&reply).replace(token, "***"), 200);
                self.rate_limit.note(status, &reply.headers, &message)?;
                return Err(Error::Status { request: reply.request, status, message });
            }
        };
        if is_cacheable {
            self.cache.put(url, &reply);
        }
        Ok(reply)
    }
}

async fn receive(
    builder: reqwest::RequestBuilder,
    request: String,
) -> Result<(StatusCode, Reply), Error> {
    let failed = |error: reqwest::Error| {
        let error = error.without_url();
        Error::Network { request: request.clone(), cause: Cause::new(describe(&error), error) }
    };
    let mut response = builder.send().await.map_err(failed)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        if body.len() + chunk.len() > MAX_REPLY_BYTES {
            let limit = format!("{} MiB", MAX_REPLY_BYTES >> 20);
            return Err(Error::TooLarge { request, limit });
        }
        body.extend_from_slice(&chunk);
    }
    Ok((response.status(), Reply { request, headers: response.headers().clone(), body }))
}

/// The reason that a forge gives for a refusal. A body in any other form is not shown.
fn message_of(reply: &Reply) -> String {
    let body: Value = reply.json().unwrap_or_default();
    let parts = [&body["message"], &body["error"], &body["errors"][0]["message"]];
    let parts = parts.into_iter().filter(|it| !it.is_null());
    let parts = parts.map(|it| it.as_str().map_or_else(|| it.to_string(), String::from));
    parts.collect::<Vec<_>>().join(": ")
}
