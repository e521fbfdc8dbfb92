//! Where a repository's API is, judging by its Git URL.

use percent_encoding::percent_decode_str;
use url::Url;

use super::Error;
use crate::api::ForgeKind;
use crate::install::{Hosts, is_loopback};

#[derive(Debug)]
pub struct Address {
    /// The root of the API.
    pub api: Url,
    /// The repository's own resource under `api`.
    pub repository: Url,
    /// The last part of the repository's path.
    pub name: String,
    /// See [`super::Forge::repository`].
    pub identity: String,
}

/// A Git URL in any of its spellings.
struct Remote {
    url: Url,
    /// The decoded parts of the path, without `.git`.
    path: Vec<String>,
}

impl Address {
    pub fn new(kind: ForgeKind, git_url: &str, api_url: Option<&str>) -> Result<Self, Error> {
        let remote = Remote::parse(git_url).ok_or(Error::GitUrl)?;
        let [prefix @ .., owner, name] = &remote.path[..] else { return Err(Error::GitUrl) };
        let api = match api_url {
            Some(text) => {
                Url::parse(text.trim()).ok().filter(is_plain_root).ok_or(Error::ApiUrl)?
            }
            None => remote.default_api(kind, prefix).ok_or(Error::GitUrl)?,
        };
        let (repository, path) = match kind {
            ForgeKind::GitHub | ForgeKind::Gitea => {
                (under(&api, &["repos", owner, name]), format!("{owner}/{name}"))
            }
            ForgeKind::GitLab => {
                // A GitLab under a sub-path has that path in its HTTP URLs, but not in its SSH ones.
                let path = remote.path.join("/");
                let root = api.path().trim_matches('/').strip_suffix("api/v4");
                let project =
                    root.filter(|_| remote.is_http()).and_then(|it| path.strip_prefix(it));
                let project = project.unwrap_or(&path);
                (under(&api, &["projects", project]), project.to_owned())
            }
        };
        let identity = format!("{}/{path}", site_of(&api));
        Ok(Self { api, repository, name: name.clone(), identity })
    }

    /// Refuses an API that a token must not be sent to.
    pub fn check(&self, hosts: &Hosts) -> Result<(), Error> {
        let host = self.api.authority().to_owned();
        if !hosts.allows(&self.api) {
            return Err(Error::HostNotAllowed(host));
        }
        if self.api.scheme() == "http" && !is_loopback(&self.api) {
            return Err(Error::PlainHttp(host));
        }
        Ok(())
    }
}

/// The address of the web pages that belong to an API, without the scheme.
fn site_of(api: &Url) -> String {
    let (host, path) = (api.authority(), api.path().trim_end_matches('/'));
    let is_hosted = host == "api.github.com" || host.ends_with(".ghe.com");
    let host = host.strip_prefix("api.").filter(|_| is_hosted).unwrap_or(host);
    let root = ["/api/v1", "/api/v3", "/api/v4"].iter().find_map(|end| path.strip_suffix(end));
    format!("{host}{}", root.unwrap_or(path))
}

impl Remote {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let url = if text.contains("://") {
            Url::parse(text).ok()?
        } else {
            let colon = text.find("]:").map(|at| at + 1).or_else(|| text.find(':'))?;
            let (host, path) = (&text[..colon], &text[colon + 1..]);
            Url::parse(&format!("ssh://{host}/{path}")).ok().filter(|_| !host.contains('/'))?
        };
        let path = percent_decode_str(url.path()).decode_utf8().ok()?;
        let path = path.trim_end_matches('/');
        let parts = path.strip_suffix(".git").unwrap_or(path).split('/');
        let path: Vec<_> = parts.filter(|it| !it.is_empty()).map(String::from).collect();
        let is_plain = !path.iter().any(|it| it == "." || it == "..");
        (is_plain && url.has_host()).then_some(Self { url, path })
    }

    fn is_http(&self) -> bool {
        matches!(self.url.scheme(), "http" | "https")
    }

    fn host(&self) -> String {
        self.url.host_str().unwrap_or_default().to_lowercase()
    }

    fn unusual_port(&self) -> Option<u16> {
        self.url
            .port()
            .filter(|port| !matches!((self.url.scheme(), port), ("ssh", 22) | ("git", 9418)))
    }

    /// `prefix` is what precedes the owner in the path.
    fn default_api(&self, kind: ForgeKind, prefix: &[String]) -> Option<Url> {
        let host = self.host();
        let origin = match self.is_http() {
            true => self.url.origin().ascii_serialization(),
            false => format!("https://{host}"),
        };
        let text = match (kind, host.as_str()) {
            (ForgeKind::GitHub, "github.com" | "www.github.com" | "ssh.github.com") => {
                "https://api.github.com".to_owned()
            }
            (ForgeKind::GitHub, _) if host.ends_with(".ghe.com") => format!("https://api.{host}"),
            (ForgeKind::GitHub, _) => format!("{origin}/api/v3"),
            (ForgeKind::GitLab, "altssh.gitlab.com") => "https://gitlab.com/api/v4".to_owned(),
            (ForgeKind::GitLab, _) => format!("{origin}/api/v4"),
            (ForgeKind::Gitea, _) => {
                let path: Vec<_> = prefix.iter().map(String::as_str).chain(["api", "v1"]).collect();
                return Some(under(&Url::parse(&origin).ok()?, &path));
            }
        };
        Url::parse(&text).ok()
    }
}

/// Whether two Git URLs name the same repository. The scheme, the user, the case of the host,
/// default ports, `.git` and a trailing slash make no difference.
pub fn is_same_repository(a: &str, b: &str) -> bool {
    let identity = |text| Remote::parse(text).map(|it| (it.host(), it.unusual_port(), it.path));
    identity(a).is_some_and(|it| Some(it) == identity(b))
}

/// `base` with more path segments, each escaped.
pub fn under(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// `commit`, if it can stand in a path as a commit id and as nothing else.
pub fn commit_id(commit: &str) -> Result<&str, Error> {
    let is_id = matches!(commit.len(), 40 | 64) && commit.bytes().all(|it| it.is_ascii_hexdigit());
    if is_id { Ok(commit) } else { Err(Error::CommitId(super::fit(commit, 70))) }
}

fn is_plain_root(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && !url.authority().contains('@')
        && url.query().or(url.fragment()).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;
    use ForgeKind::{GitHub, GitLab, Gitea};

    #[test]
    fn the_api_follows_from_the_git_url() {
        for (kind, git_url, expected) in [
            (GitHub, "https://github.com/a/b", "https://api.github.com/repos/a/b"),
            (GitHub, "git@GitHub.com:a/b.git", "https://api.github.com/repos/a/b"),
            (GitHub, "ssh://git@ssh.github.com:443/a/b", "https://api.github.com/repos/a/b"),
            (GitHub, "https://acme.ghe.com/a/b", "https://api.acme.ghe.com/repos/a/b"),
            (GitHub, "https://me:pw@h.test:8443/a/b.git/", "https://h.test:8443/api/v3/repos/a/b"),
            (GitLab, "https://h.test/a/b/c.git", "https://h.test/api/v4/projects/a%2Fb%2Fc"),
            (GitLab, "ssh://git@h.test:2222/a/b", "https://h.test/api/v4/projects/a%2Fb"),
            (Gitea, "https://h.test/git/a/b.git", "https://h.test/git/api/v1/repos/a/b"),
            (Gitea, "git@[::1]:a/b", "https://[::1]/api/v1/repos/a/b"),
            (Gitea, "https://h.test/a/b%3Fc%23d", "https://h.test/api/v1/repos/a/b%3Fc%23d"),
        ] {
            assert_eq!(Address::new(kind, git_url, None).unwrap().repository.as_str(), expected);
        }
    }

    #[test]
    fn the_sub_path_of_a_gitlab_is_no_part_of_the_project() {
        for git_url in ["https://h.test/lab/a/b", "git@h.test:a/b"] {
            let address = Address::new(GitLab, git_url, Some("https://h.test/lab/api/v4/"));
            assert_eq!(address.unwrap().repository.path(), "/lab/api/v4/projects/a%2Fb");
        }
    }

    #[test]
    fn unusable_urls_are_refused() {
        for git_url in ["", ":", "a/b", "./a:b/c", "file:///a/b", "https://h.test/a", "h:a%2F../b"]
        {
            assert!(matches!(Address::new(Gitea, git_url, None), Err(Error::GitUrl)), "{git_url}");
        }
        for api_url in ["", "h.test", "ftp://h.test", "https://me@h.test", "https://h.test?a"] {
            let address = Address::new(Gitea, "h.test:a/b", Some(api_url));
            assert!(matches!(address, Err(Error::ApiUrl)), "{api_url}");
        }
    }

    #[test]
    fn a_token_goes_only_to_allowed_hosts_and_never_in_the_clear() {
        let hosts = Hosts(["h.test", "127.0.0.1", "github.com"].map(Into::into).into());
        let check = |git_url| Address::new(GitHub, git_url, None).unwrap().check(&hosts);
        assert!(check("https://h.test/a/b").is_ok());
        assert!(check("http://127.0.0.1:3000/a/b").is_ok());
        assert!(matches!(check("http://h.test/a/b"), Err(Error::PlainHttp(_))));
        let refusal = check("https://github.com/a/b");
        assert!(matches!(refusal, Err(Error::HostNotAllowed(host)) if host == "api.github.com"));
    }

    #[test]
    fn a_repository_is_the_same_in_every_spelling() {
        for (other, is_same) in [
            ("http://me@H.test:80/a/b.git/", true),
            ("ssh://git@H.test:22/a/b", true),
            ("git@h.test:a/b.git", true),
            ("h.test:/a/b", true),
            ("https://h.test:8443/a/b", false),
            ("https://h.test/a/b/c", false),
            ("https://h.test@other.test/a/b", false),
            ("", false),
        ] {
            assert_eq!(is_same_repository("https://h.test/a/b", other), is_same, "{other}");
        }
        assert!(!is_same_repository("", ""));
    }

    #[test]
    fn a_repository_is_known_by_the_api_that_speaks_for_it() {
        for (api, identity) in [
            (None, "github.com/acme/infra"),
            (Some("https://git.test:8443/api/v3/"), "git.test:8443/acme/infra"),
            (Some("https://github.com/me/raw/api/v3"), "github.com/me/raw/acme/infra"),
        ] {
            let address = Address::new(ForgeKind::GitHub, "git@github.com:acme/infra.git", api);
            assert_eq!(address.unwrap().identity, identity);
        }
    }
}
