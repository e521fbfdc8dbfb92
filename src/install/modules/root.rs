//! A root module that is itself downloaded: from Git, a registry, or an archive with a digest.
//!
//! Unlike a called module's, a Git root follows its ref. Whoever has the same URL and the same
//! credentials may see the same things, and so shares the server's answers and the files.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use url::Url;

use super::git::{ANCESTRY, Log, Submodules};
use super::{ENTRY_FORMAT, Names, download, find_folder, parameter, without};
use crate::addr::ModulePath;
use crate::config::{Constraint, ModuleRequest, ModuleSource, Package, RemoteSource};
use crate::diag::Diagnostic;
use crate::install::access::{Keyring, redacted};
use crate::install::archive::{self, Format};
use crate::install::cache::Key;
use crate::install::error::{Error, Result};
use crate::install::tree::{self, Limits};
use crate::install::{Session, hash};
use crate::sandbox::Withheld;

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
        /// The archive was made with Flux's default exclusions, unless it has a `.sourceignore`.
        #[serde(skip)]
        has_default_exclusions: bool,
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
    /// It is present if the package may lack submodules that could not be fetched.
    pub retry: Option<Retry>,
    /// It is present for a branch, a tag or a whole commit id in Git.
    pub log: Option<Arc<Log>>,
}

/// Counts the attempts at one repository. Each attempt has entries of its own in the cache.
#[derive(Clone, Default)]
pub struct Retry(Arc<AtomicU32>);

impl Retry {
    /// Has the next run fetch the repository again, submodules included.
    pub fn ask(&self) {
        self.0.fetch_add(1, Ordering::Relaxed);
    }
}

/// What is known of Git servers.
#[derive(Default)]
pub struct Listings {
    /// What they last said of each ref.
    answers: Mutex<HashMap<String, Arc<Mutex<Option<Listing>>>>>,
    retries: Mutex<HashMap<String, Retry>>,
}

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
            Remote::Artifact { url, digest, revision, .. } => {
                self.artifact(url, digest).map(|dir| Checkout {
                    dir,
                    subdir: String::new(),
                    revision: revision.clone(),
                    pinned: remote.clone(),
                    retry: None,
                    log: None,
                })
            }
        };
        checkout.map_err(|error| error.diagnose("Cannot get the source".into()))
    }

    /// Brings a module into the cache that is to be run as a root. `version` is a constraint, and only
    /// counts for a registry's module.
    pub fn check_out_module(
        &mut self,
        source: &ModuleSource,
        version: &str,
        since: Instant,
    ) -> Result<Checkout, Diagnostic> {
        let checkout = match source {
            ModuleSource::Remote(RemoteSource { package: Package::Git(url), subdir }) => {
                self.git_root(url.as_str(), None, since).and_then(|checkout| {
                    Ok(Checkout { subdir: find_subdir(&checkout.dir, subdir)?, ..checkout })
                })
            }
            _ => self.package_root(source, version),
        };
        checkout.map_err(|error| error.diagnose("Cannot get the unit's module".into()))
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
        let (base, ancestry) = name.split_at(name.find(ANCESTRY).unwrap_or(name.len()));
        let is_commit = base.len() >= 4 && base.bytes().all(|it| it.is_ascii_hexdigit());
        let listed = match base.len() {
            40 | 64 if is_commit => None,
            _ => {
                let key = hash::of_texts(&[url.as_str(), &access, base]);
                self.installer.listings.share(key, since, || self.look_up_git(&url, base))?
            }
        };
        let (commit, revision) = match listed {
            Some(commit) => {
                (format!("{commit}{ancestry}"), format!("{name}@sha1:{commit}{ancestry}"))
            }
            None if is_commit => (name.clone(), format!("sha1:{name}")),
            None => {
                let url = redacted(&url);
                return Err(Error::Unavailable(format!("{url} has no branch or tag {name:?}")));
            }
        };
        let clone = Key::new(&["clone", url.as_str(), &access]);
        // This counts as a use, so the clone is still there when the next commit comes.
        self.installer.roots.get(&clone);
        let retry = self.installer.listings.retry(&clone);
        let attempt = retry.0.load(Ordering::Relaxed).to_string();
        let key = Key::new(&["git", ENTRY_FORMAT, url.as_str(), &access, &commit, &attempt]);
        let is_whole_id = commit.len() >= 40 && ancestry.is_empty();
        let dir = self.installer.roots.get_or_build(&key, |entry| {
            // Only the whole history shows what anything else means, and the kept clone has none.
            if is_whole_id {
                return self.share_commit(&clone, &url, &commit, entry);
            }
            self.clone_git(&url, Some(&commit), Submodules::WhereAvailable, entry).map(drop)
        })?;
        let pinned = Remote::Git { url: address.into(), reference: Some(commit.clone()) };
        let log = is_whole_id.then(|| {
            let (access, none) = (self.access.clone(), Default::default());
            let session = self.installer.session(&self.root, access, none, self.mode);
            Arc::new(Log { session: session.with_hosts(self.hosts.clone()), clone, url, commit })
        });
        if let Some(withheld) =
            Withheld::on_the_way_to(&dir.join(&subdir)).filter(Withheld::may_pass)
        {
            retry.ask();
            return Err(Error::Git(withheld.to_string()));
        }
        Ok(Checkout {
            subdir: find_subdir(&dir, &subdir)?,
            dir,
            revision,
            pinned,
            retry: Some(retry),
            log,
        })
    }

    fn registry_root(&mut self, module: &str, constraint: &str) -> Result<Checkout> {
        let Ok(source @ ModuleSource::Registry(_)) = &module.parse() else {
            let form = "[HOST/]NAMESPACE/NAME/SYSTEM";
            return Err(Error::Refused(format!("the module {module:?} is not of the form {form}")));
        };
        let pinned = Remote::Registry { module: module.into(), version: constraint.into() };
        Ok(Checkout { pinned, ..self.package_root(source, constraint)? })
    }

    /// As a called module does, the package stays at the revision that was first chosen for it.
    fn package_root(&mut self, source: &ModuleSource, constraint: &str) -> Result<Checkout> {
        let version = &match constraint {
            "" => Constraint::default(),
            text => Constraint::for_module(text)
                .map_err(|error| Error::Refused(format!("its version is not valid: {error}")))?,
        };
        let Names { shown, exact, name, subdir } = Names::of(source, version)?;
        let kept = self.previous.modules.get(&name).cloned();
        let key = |revision: &str| self.module_key(&exact, revision);
        let request = ModuleRequest { path: &ModulePath::root(), source, version };
        let (dir, selection) = self.entry(&request, shown.clone(), kept, key)?;
        let subdir = find_subdir(&dir, &format!("{}/{subdir}", selection.subdir))?;
        let revision = selection.version.as_ref().map(ToString::to_string).unwrap_or_default();
        self.chosen.modules.insert(name, selection);
        let pinned = Remote::Registry { module: shown, version: constraint.into() };
        Ok(Checkout { dir, subdir, revision, pinned, retry: None, log: None })
    }

    fn artifact(&self, url: &str, digest: &str) -> Result<PathBuf> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::Refused("the artifact has no HTTP URL".into()))?;
        let key = Key::new(&["artifact", ENTRY_FORMAT, url.as_str(), digest]);
        self.installer.roots.get_or_build(&key, |entry| {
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
            archive::unpack(&packed, Format::TarGz, entry, Limits::MODULE)?;
            tree::withhold_unreadable(entry)
        })
    }
}

impl Listings {
    fn retry(&self, repository: &Key) -> Retry {
        let mut all = self.retries.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, it| Arc::strong_count(&it.0) > 1 || it.0.load(Ordering::Relaxed) > 0);
        all.entry(repository.as_str().into()).or_default().clone()
    }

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
            let mut slots = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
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

fn find_subdir(package: &Path, pattern: &str) -> Result<String> {
    Ok(find_folder(package, pattern)?.to_string_lossy().into_owned())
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
