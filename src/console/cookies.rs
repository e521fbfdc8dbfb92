//! Values that the browser keeps for the console, and can neither read nor alter.

use std::time::Duration;

use cookie::{Cookie, CookieJar, Key, SameSite};
use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderName};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::ConsoleUrl;
use crate::workspace::digest::short_digest;

pub struct Cookies {
    /// It lives only in this process, so a restart signs everybody out.
    key: Key,
    prefix: String,
    is_secure: bool,
}

impl Cookies {
    pub fn new(url: &ConsoleUrl) -> Self {
        // Browsers send one cookie to all ports of a host, so two consoles there need different names.
        let prefix = match url.is_https() {
            true => "__Host-furrow".into(),
            false => format!("furrow-{}", short_digest("cookie", url.host())),
        };
        Self { key: Key::generate(), prefix, is_secure: url.is_https() }
    }

    /// The header that stores `value`. A `life` of zero removes it.
    pub fn set(&self, name: &str, value: impl Serialize, life: Duration) -> (HeaderName, String) {
        let content = serde_json::json!([Timestamp::now() + life, value]).to_string();
        let cookie = Cookie::build((format!("{}-{name}", self.prefix), content))
            .path("/")
            .http_only(true)
            .secure(self.is_secure)
            .same_site(SameSite::Lax)
            .max_age(life.try_into().unwrap_or_default());
        let mut jar = CookieJar::new();
        jar.private_mut(&self.key).add(cookie);
        (SET_COOKIE, jar.delta().map(|it| it.encoded().to_string()).collect())
    }

    /// It is `None` if the cookie is missing, altered or past its life.
    pub fn get<T: DeserializeOwned>(&self, name: &str, headers: &HeaderMap) -> Option<T> {
        let (name, jar) = (format!("{}-{name}", self.prefix), CookieJar::new());
        let lines = headers.get_all(COOKIE).into_iter().filter_map(|it| it.to_str().ok());
        let all = lines.flat_map(|it| Cookie::split_parse_encoded(it.to_owned())).flatten();
        let mut named = all.filter(|it| it.name() == name);
        let cookie = named.find_map(|it| jar.private(&self.key).decrypt(it))?;
        let (end, value): (Timestamp, T) = serde_json::from_str(cookie.value()).ok()?;
        (Timestamp::now() < end).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_opens_only_unaltered_under_its_own_name_and_key_and_in_time() {
        let url = "https://furrow.test".parse().unwrap();
        let (cookies, others) = (Cookies::new(&url), Cookies::new(&url));
        let sent = |line: &str| HeaderMap::from_iter([(COOKIE, line.parse().unwrap())]);
        let (_, line) = cookies.set("a", "ann", Duration::from_hours(1));
        assert!(["__Host-", "HttpOnly", "Secure", "Lax"].iter().all(|it| line.contains(it)));
        assert_eq!(cookies.get("a", &sent(&line)), Some("ann".to_owned()));

        assert_eq!(others.get::<String>("a", &sent(&line)), None);
        assert_eq!(cookies.get::<String>("b", &sent(&line.replacen("-a=", "-b=", 1))), None);
        assert_eq!(cookies.get::<String>("a", &sent(&line.replacen('=', "=AAAA", 1))), None);
        let (_, ended) = cookies.set("a", "ann", Duration::ZERO);
        assert_eq!(cookies.get::<String>("a", &sent(&ended)), None);
    }
}
