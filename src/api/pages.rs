//! The addresses of the console's pages. Messages and comments link to them, so they never change.
//!
//! The names of Kubernetes objects need no escaping in a path.

use std::str::FromStr;

use url::Url;

/// Where people reach the console: a scheme, a host and perhaps a port.
#[derive(Clone, Debug)]
pub struct ConsoleUrl(String);

impl ConsoleUrl {
    /// `page` starts with a slash.
    pub fn at(&self, page: &str) -> String {
        format!("{}{page}", self.0)
    }

    /// As a browser sends it in the header `Origin`.
    pub fn origin(&self) -> &str {
        &self.0
    }

    /// As a browser sends it in the header `Host`.
    pub fn host(&self) -> &str {
        self.0.split_once("://").map_or("", |(_, host)| host)
    }

    pub fn is_https(&self) -> bool {
        self.0.starts_with("https:")
    }
}

impl FromStr for ConsoleUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let url = Url::parse(text).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let origin = url.map(|url| (url.origin().ascii_serialization(), url));
        let origin = origin.filter(|(origin, url)| url.as_str() == format!("{origin}/"));
        let advice = "it must be an address without a path, such as https://furrow.example.com";
        origin.map(|(origin, _)| Self(origin)).ok_or(advice.into())
    }
}

pub fn workspace(namespace: &str, name: &str) -> String {
    format!("/workspaces/{namespace}/{name}")
}

/// The Workspace's page, which says so if its plan is no longer the one with this `id`.
pub fn plan(namespace: &str, name: &str, id: &str) -> String {
    format!("{}?plan={id}", workspace(namespace, name))
}

pub fn run(namespace: &str, name: &str, number: u64) -> String {
    format!("{}/runs/{number}", workspace(namespace, name))
}

pub fn repository(namespace: &str, name: &str) -> String {
    format!("/repositories/{namespace}/{name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_only_an_origin() {
        let url: ConsoleUrl = "HTTPS://Furrow.test:443/".parse().unwrap();
        assert_eq!((&*url.at("/a"), url.host()), ("https://furrow.test/a", "furrow.test"));
        for text in ["furrow.test", "ftp://a", "https://a/b", "https://a?b", "https://u@a"] {
            assert!(text.parse::<ConsoleUrl>().is_err(), "{text}");
        }
    }
}
