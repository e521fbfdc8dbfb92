//! A root module that is itself downloaded: from Git, a registry, or an archive with a digest.
//!
//! Unlike a called module's, a Git root follows its ref. Whoever has the same URL and the same
//! credentials may see the same things, and so shares the server's answers and the files.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use url::Url;

use super::{download, find_folder, location, parameter, without};
use crate::addr::ModulePath;
use crate::config::{Constraint, ModuleRequest, ModuleSource, Package, RemoteSource};
use crate::diag::Diagnostic;
use crate::install::access::{Keyring, redacted};
use crate::install::archive::{self, Format};
use crate::install::cache::Key;
use crate::install::error::{Error, Result};
use crate::install::tree::Limits;
use crate::install::{Session, hash};

/// An answer that is older than this is dropped.
const LISTING_LIFE: Duration = Duration::from_secs(10 * 60);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Remote {
    Git {
        url: String,
        reference: Option<String>,
    },
    Registry {
        module: String,
        version: String,
    },
    /// A gzipped tar file. `digest` is `ALGORITHM:HEX`.
    Artifact {
        url: String,
        digest: String,
        revision: String,
    },
}

/// One revision of a [`Remote`], in the cache.
pub struct Checkout {
    /// The top of the package. Nothing may be written under it.
    pub dir: PathBuf,
    /// The folder in it that the address itself names. Empty for the top.
    pub subdir: String,
    pub revision: String,
    /// Leads to this revision, whatever is published later.
    pub pinned: Remote,
}

/// What Git servers last said of each ref.
#[derive(Default)]
pub struct Listings(Mutex<HashMap<String, Arc<Mutex<Option<Listing>>>>>);

struct Listing {
    /// The answer is as of this moment, or later.
    at: Instant,
    commit: Result<Option<String>, String>,
}

impl Session {
    /// Brings `remote` into the cache. A Git server's answer from after `since` is good enough.
    pub fn check_out(&mut self, remote: &Remote, since: Instant) -> Result<Checkout, Diagnostic> {
        let checkout = match remote {
            Remote::Git { url, reference } => self.git_root(url, reference.as_deref(), since),
            Remote::Registry { module, version } => self.registry_root(module, version),
            Remote::Artifact { url, digest, revision } => {
                self.artifact(url, digest).map(|dir| Checkout {
                    dir,
                    subdir: String::new(),
                    revision: revision.clone(),
                    pinned: remote.clone(),
                })
            }
        };
        checkout.map_err(|error| error.diagnose("Cannot get the source".into()))
    }

    fn git_root(&self, address: &str, named: Option<&str>, since: Instant) -> Result<Checkout> {
        let (url, subdir) = match format!("git::{}", address.trim_start_matches("git::")).parse() {
            Ok(RemoteSource { package: Package::Git(url), subdir }) => (url, subdir),
            _ => {
                return Err(Error::Refused(
                    "a Git URL is https://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH".into(),
                ));
            }
        };
        let name = named.map(String::from).or_else(|| parameter(&url, "ref"));
        let name = name.filter(|name| !name.is_empty()).unwrap_or("HEAD".into());
        let (url, access) =
            (without(&url, &["ref"]), fingerprint(self.web().keyring) + &self.hosts.key());
        let is_commit = name.len() >= 4 && name.bytes().all(|it| it.is_ascii_hexdigit());
        let listed = match name.len() {
            40 | 64 if is_commit => None,
            _ => {
                let key = hash::of_texts(&[url.as_str(), &access, &name]);
                self.installer.listings.share(key, since, || self.look_up_git(&url, &name))?
            }
        };
        let (commit, revision) = match listed {
            Some(commit) => (commit.clone(), format!("{name}@sha1:{commit}")),
            None if is_commit => (name.clone(), format!("sha1:{name}")),
            None => {
                let url = redacted(&url);
                return Err(Error::Unavailable(format!("{url} has no branch or tag {name:?}")));
            }
        };
        let clone = Key::new(&["clone", url.as_str(), &access]);
        // This counts as a use, so the clone is still there when the next commit comes.
        self.installer.roots.get(&clone);
        let key = Key::new(&["git", url.as_str(), &access, &commit]);
        let dir = self.installer.roots.get_or_build(&key, |entry| {
            // Only the whole history shows what a short commit means, and the kept clone has none.
            if commit.len() >= 40 {
                return self.share_commit(&clone, &url, &commit, entry);
            }
            self.clone_git(&url, Some(&commit), entry).map(drop)
        })?;
        let subdir = find_folder(&dir, &subdir)?.to_string_lossy().into_owned();
        let pinned = Remote::Git { url: address.into(), reference: Some(commit) };
        Ok(Checkout { dir, subdir, revision, pinned })
    }

    fn registry_root(&mut self, module: &str, constraint: &str) -> Result<Checkout> {
        let Ok(source @ ModuleSource::Registry(address)) = &module.parse() else {
            let form = "[HOST/]NAMESPACE/NAME/SYSTEM";
            return Err(Error::Refused(format!("the module {module:?} is not of the form {form}")));
        };
        let version = &match constraint {
            "" => Constraint::default(),
            text => Constraint::for_module(text)
                .map_err(|error| Error::Refused(format!("its version is not valid: {error}")))?,
        };
        let shown = location::registry_name(address);
        let name = format!("{shown} {version}").trim_end().to_owned();
        let kept = self.previous.modules.get(&name).cloned();
        let key = |revision: &str| self.module_key(&shown, revision);
        let request = ModuleRequest { path: &ModulePath::root(), source, version };
        let (dir, selection) = self.entry(&request, shown.clone(), kept, key)?;
        let subdir = find_folder(&dir, &format!("{}/{}", selection.subdir, address.subdir))?;
        let revision = selection.version.as_ref().map(ToString::to_string).unwrap_or_default();
        self.chosen.modules.insert(name, selection);
        let pinned = Remote::Registry { module: module.into(), version: constraint.into() };
        Ok(Checkout { dir, subdir: subdir.to_string_lossy().into_owned(), revision, pinned })
    }

    fn artifact(&self, url: &str, digest: &str) -> Result<PathBuf> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::Refused("the artifact has no HTTP URL".into()))?;
        self.installer.roots.get_or_build(&Key::new(&["artifact", url.as_str(), digest]), |entry| {
            let (packed, anonymous) = (entry.with_extension("packed"), Keyring::new());
            self.installer.http.with(&anonymous).get(&url)?.save(&packed, Limits::MODULE.bytes)?;
            // The server may have replaced the file since its digest was read.
            download::check(&packed, digest).map_err(|error| match error {
                Error::Untrusted(why) => {
                    Error::Unavailable(format!("the artifact does not match its digest: {why}"))
                }
                other => other,
            })?;
            fs::remove_dir(entry).map_err(Error::at(entry))?;
            archive::unpack(&packed, Format::TarGz, entry, Limits::MODULE)
        })
    }
}

impl Listings {
    /// The answer for `key` if it is from after `since`, or else what `ask` gives. One asks at a
    /// time, and those who waited share even a failure, so that a silent server costs one time-out.
    fn share(
        &self,
        key: String,
        since: Instant,
        ask: impl FnOnce() -> Result<Option<String>>,
    ) -> Result<Option<String>> {
        let arrived = Instant::now();
        let slot = {
            let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            slots.retain(|_, slot| {
                let is_recent = |it: &Listing| it.at.elapsed() < LISTING_LIFE;
                Arc::strong_count(slot) > 1 || slot.lock().is_ok_and(|it| it.iter().any(is_recent))
            });
            slots.entry(key).or_default().clone()
        };
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        match &*slot {
            Some(Listing { at, commit: Ok(commit) }) if *at >= since => return Ok(commit.clone()),
            Some(Listing { at, commit: Err(said) }) if *at >= arrived => {
                return Err(Error::Git(said.clone()));
            }
            _ => {}
        }
        let (at, answer) = (Instant::now(), ask());
        *slot = match &answer {
            Ok(commit) => Some(Listing { at, commit: Ok(commit.clone()) }),
            Err(Error::Git(said)) => {
                Some(Listing { at: Instant::now(), commit: Err(said.clone()) })
            }
            Err(_) => None,
        };
        answer
    }
}

/// Equal for equal credentials. Those of every host count, as submodules may be anywhere.
fn fingerprint(keyring: &Keyring) -> String {
    let parts = keyring.iter().flat_map(|(host, it)| {
        let secrets = [&it.username, &it.password, &it.token, &it.identity, &it.known_hosts];
        secrets.map(|it| it.as_deref().unwrap_or_default()).into_iter().chain([host.as_str()])
    });
    hash::of_texts(&parts.collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_shared_unless_it_is_older_than_the_question_allows() {
        let (listings, start) = (Listings::default(), Instant::now());
        let ask = |since, commit: &str| {
            listings.share("key".into(), since, || Ok(Some(commit.into()))).unwrap().unwrap()
        };
        assert_eq!([ask(start, "a"), ask(start, "b")], ["a", "a"]);
        let later = Instant::now() + Duration::from_secs(1);
        assert_eq!([ask(later, "c"), ask(start, "d")], ["c", "c"]);
    }
}
