//! On whose behalf a run downloads, and with which credentials.

use std::collections::BTreeMap;

use url::{Host, Url};

use crate::aws::Identity;

/// Who is downloading.
#[derive(Clone)]
pub enum Access {
    /// The owner of the process, with the tokens of the CLI configuration, their own Git and SSH
    /// set-up, and any folder of this machine.
    Owner { aws: Identity },
    /// One of many who share the process. They get what is given here, and no local folders.
    Tenant {
        /// What one tenant may have needed credentials for is cached under this name, a namespace
        /// for instance, and is never handed to another.
        name: String,
        /// By `HOST:PORT`, or by `HOST` for all its ports.
        credentials: BTreeMap<String, Credentials>,
        /// For modules in S3.
        aws: Identity,
    },
}

/// The secrets for one host.
#[derive(Clone, Default)]
pub struct Credentials {
    pub username: Option<String>,
    pub password: Option<String>,
    /// A bearer token for registries and archives. Git sends it as the password.
    pub token: Option<String>,
    /// A private SSH key.
    pub identity: Option<String>,
    /// The host's SSH keys, as lines of a `known_hosts` file.
    pub known_hosts: Option<String>,
}

impl Access {
    pub(super) fn aws(&self) -> &Identity {
        match self {
            Self::Owner { aws } | Self::Tenant { aws, .. } => aws,
        }
    }

    pub(super) fn tenant(&self) -> Option<&str> {
        match self {
            Self::Owner { .. } => None,
            Self::Tenant { name, .. } => Some(name),
        }
    }
}

/// Credentials by host.
pub(super) type Keyring = BTreeMap<String, Credentials>;

/// The credentials that may go to `url`. None cross a network in the clear.
pub(super) fn credentials_for<'a>(keyring: &'a Keyring, url: &Url) -> Option<&'a Credentials> {
    if url.scheme() == "http" && !is_loopback(url) {
        return None;
    }
    let host = url.host_str()?;
    let port = url.port_or_known_default().unwrap_or(22);
    let named = |name: &str| keyring.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
    named(&format!("{host}:{port}")).or_else(|| named(host)).map(|(_, credentials)| credentials)
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// A URL for messages and records: without its login, or query values that may be secrets.
pub fn redacted(url: &Url) -> String {
    let mut url = url.clone();
    if url.scheme() != "ssh" {
        let _ = url.set_username("");
    }
    let _ = url.set_password(None);
    let plain = |name: &str| ["ref", "archive", "version"].contains(&name);
    let kept: Vec<_> = url.query_pairs().into_owned().filter(|(name, _)| plain(name)).collect();
    url.set_query(None);
    if !kept.is_empty() {
        url.query_pairs_mut().extend_pairs(kept);
    }
    url.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_only_to_their_host_and_never_in_the_clear() {
        let token = |it: &str| Credentials { token: Some(it.into()), ..Credentials::default() };
        let hosts = ["Example.com", "example.com:8443", "127.0.0.1"];
        let keyring: Keyring = hosts.map(|host| (host.to_owned(), token(host))).into();
        let found = |url: &str| credentials_for(&keyring, &url.parse().unwrap())?.token.as_deref();
        assert_eq!(found("https://example.com/a"), Some("Example.com"));
        assert_eq!(found("https://example.com:8443/a"), Some("example.com:8443"));
        assert_eq!(found("ssh://git@example.com/a"), Some("Example.com"));
        assert_eq!(found("http://127.0.0.1:81/a"), Some("127.0.0.1"));
        assert_eq!(found("http://example.com/a"), None);
        assert_eq!(found("https://a.example.com/a"), None);
    }

    #[test]
    fn a_redacted_url_keeps_only_what_names_the_package() {
        let shown = |url: &str| redacted(&url.parse().unwrap());
        assert_eq!(shown("https://me:pw@h.test/r?ref=v1&sig=x"), "https://h.test/r?ref=v1");
        assert_eq!(shown("ssh://git@h.test/r?sshkey=abc"), "ssh://git@h.test/r");
    }
}
