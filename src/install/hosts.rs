//! The hosts that a tenant's sources may come from.

use url::Url;

use super::error::{Error, Result};
use crate::diag::Diagnostic;

/// Each is `HOST` or `HOST:PORT`, where `*.example.com` stands for what is under that name, and
/// `*` for any. While none is listed, all are allowed.
#[derive(Clone, Debug, Default)]
pub struct Hosts(pub Vec<String>);

impl Hosts {
    /// Whether `diagnostic` says that a host is not among those allowed.
    pub fn refused(diagnostic: &Diagnostic) -> bool {
        diagnostic.forbidden
    }

    pub(super) fn are_limited(&self) -> bool {
        !self.0.is_empty() && !self.0.iter().any(|pattern| pattern == "*")
    }

    /// For the keys of caches. What one list let through, by a redirect or as a submodule, must
    /// not be handed to somebody with another.
    pub(super) fn key(&self) -> String {
        if self.are_limited() { format!(" from {:?}", self.0) } else { String::new() }
    }

    pub fn allows(&self, url: &Url) -> bool {
        self.check(url).is_ok()
    }

    pub(super) fn check(&self, url: &Url) -> Result<()> {
        let usual = match url.scheme() {
            "ssh" => 22,
            "git" => 9418,
            _ => 443,
        };
        let (host, port) = (url.host_str().unwrap_or(""), url.port_or_known_default());
        let names = [host.to_lowercase(), format!("{host}:{}", port.unwrap_or(usual))];
        let fits = |pattern: &String| {
            let pattern = pattern.trim().to_lowercase();
            names.iter().any(|name| match pattern.strip_prefix("*.") {
                Some(domain) => name.strip_suffix(domain).is_some_and(|it| it.ends_with('.')),
                None => *name == pattern,
            })
        };
        if !self.are_limited() || self.0.iter().any(fits) {
            return Ok(());
        }
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Err(Error::HostNotAllowed(format!("{host}{port}")))
    }

    /// As [`Hosts::check`], for a registry's `HOST` or `HOST:PORT`.
    pub(super) fn check_registry(&self, host: &str) -> Result<()> {
        self.check_address(&format!("https://{host}/"))
    }

    /// As [`Hosts::check`], for an address that Git will read by rules of its own. So anything
    /// that two parsers might read differently is refused.
    pub(super) fn check_address(&self, address: &str) -> Result<()> {
        if !self.are_limited() {
            return Ok(());
        }
        let first = address.split('/').next().unwrap_or_default();
        let (scheme, authority) = match address.split_once("://") {
            Some((scheme, rest)) if first == format!("{scheme}:") => {
                (scheme, rest.split('/').next().unwrap_or_default())
            }
            _ => ("ssh", first.split_once(':').map_or("", |(host, _)| host)),
        };
        let is_plain =
            |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric() || "-._~:".contains(it));
        let (user, host) = authority.split_once('@').unwrap_or(("", authority));
        let bare = host.strip_prefix('[').map_or(host.into(), |rest| rest.replacen(']', "", 1));
        match Url::parse(&format!("{scheme}://{host}/")) {
            Ok(url) if is_plain(user) && is_plain(&bare) && !host.is_empty() => self.check(&url),
            _ => Err(Error::HostNotAllowed("of an address that is not a plain URL".into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_known_by_its_kind_and_not_by_its_words() {
        let refusal = Error::HostNotAllowed("git.test".into());
        assert!(Hosts::refused(&refusal.diagnose("No".into())));
        // A Git server may say anything.
        assert!(!Hosts::refused(&Error::Git(refusal.to_string()).diagnose("No".into())));
    }

    #[test]
    fn an_address_is_allowed_by_its_host_alone() {
        let hosts = Hosts(["Git.test", "*.corp.test", "one.test:8443"].map(Into::into).into());
        for (address, allowed) in [
            ("https://git.test/r", true),
            ("ssh://git@GIT.test:2222/r", true),
            ("git@git.test:team/r.git", true),
            ("https://a.b.corp.test/r", true),
            ("https://one.test:8443/r", true),
            ("https://one.test/r", false),
            ("https://corp.test/r", false),
            ("https://evilcorp.test/r", false),
            ("https://git.test.evil.test/r", false),
            ("https://git.test@evil.test/r", false),
            ("https://git.test\\@evil.test/r", false),
            ("https://git.test#@evil.test/r", false),
            ("ssh://evil.test%2f@git.test/r", false),
            ("evil.test:x/https://git.test/r", false),
            ("/a/folder", false),
        ] {
            assert_eq!(hosts.check_address(address).is_ok(), allowed, "{address}");
            assert!(Hosts::default().check_address(address).is_ok());
        }
    }
}
