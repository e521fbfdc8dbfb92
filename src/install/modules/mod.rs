//! Modules that are not local: choosing a revision, caching it, and copying it beside the root.
//!
//! Each call gets a copy of its own, as with the CLIs, since modules write under `path.module`.

mod download;
mod git;
mod location;
mod root;
mod s3;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

pub use git::{Commit, History, Log, Merged};
pub use root::{Checkout, Listings, Remote, Retry};

use super::access::redacted;
use super::cache::Key;
use super::error::{Error, Result};
use super::{Mode, ModuleSelection, Session, hash, tree};
use crate::config::{
    Constraint, LoadedModule, ModuleLoader, ModuleRequest, ModuleSource, Package, RemoteSource,
};
use crate::diag::Diagnostic;
use crate::sandbox::{self, Sandbox, SourceDir};

/// Part of the key of every package in the cache. Those of release 0.1.0 may hold pointers of Git LFS.
const ENTRY_FORMAT: &str = "2";

impl ModuleLoader for Session {
    fn load(&mut self, request: &ModuleRequest<'_>) -> Result<LoadedModule, Diagnostic> {
        self.module(request)
            .map_err(|error| error.diagnose(format!("Cannot install {}", request.path)))
    }
}

impl Session {
    fn module(&mut self, request: &ModuleRequest<'_>) -> Result<LoadedModule> {
        if let ModuleSource::Remote(RemoteSource { package: Package::Directory(path), subdir }) =
            request.source
        {
            self.allow_local()?;
            return Ok(LoadedModule {
                dir: path.join(find_folder(path, subdir)?),
                package: path.clone(),
            });
        }
        let Names { shown, exact, name, subdir } = Names::of(request.source, request.version)?;
        let kept = self.chosen.modules.get(&name).or(self.previous.modules.get(&name)).cloned();
        if kept.is_none() && self.mode == Mode::Frozen {
            return Err(Error::Refused("its source or version is new; run `furrow init`".into()));
        }
        let key = |revision: &str| self.module_key(&exact, revision);
        let package = self.data_dir.join("modules").join(request.path.calls().join("."));
        let copy = Copy { folder: self.root.join(&package), confine: self.confine.clone() };
        let selection = match kept {
            Some(kept) if copy.is_of(&key(&kept.revision)) => kept,
            kept => {
                let (entry, selection) = self.entry(request, shown, kept, key)?;
                copy.replace(&entry, &key(&selection.revision), &mut self.copied)?;
                selection
            }
        };
        let folder = find_folder(&copy.folder, &format!("{}/{subdir}", selection.subdir))?;
        self.chosen.modules.insert(name, selection);
        Ok(LoadedModule { dir: package.join(folder).components().collect(), package })
    }

    fn module_key(&self, package: &str, revision: &str) -> Key {
        let holder = self.access.tenant().unwrap_or("").to_owned() + &self.hosts.key();
        Key::new(&["module", ENTRY_FORMAT, &holder, package, revision])
    }

    /// The cache's entry for what was `kept` if anything, and otherwise for the newest that fits.
    fn entry(
        &self,
        request: &ModuleRequest<'_>,
        shown: String,
        kept: Option<ModuleSelection>,
        key: impl Fn(&str) -> Key,
    ) -> Result<(PathBuf, ModuleSelection)> {
        let kept = kept.as_ref();
        if let Some(kept) = kept
            && let Some(entry) = self.installer.cache.get(&key(&kept.revision))
        {
            return Ok((entry, kept.clone()));
        }
        let (version, source) = self.locate(request, kept.and_then(|it| it.version.as_ref()))?;
        let stage = self.installer.cache.stage()?;
        let files = stage.path().join("files");
        let pinned = kept.map(|it| it.revision.as_str());
        let revision = match &source.package {
            Package::Git(url) => self.clone_git(url, pinned, git::Submodules::Required, &files)?,
            Package::Http(url) => self.download_http(url, &files)?,
            Package::S3(url) => self.download_s3(url, &files)?,
            Package::Directory(_) => {
                return Err(Error::Refused("its server names a folder of this machine".into()));
            }
        };
        if pinned.is_some_and(|pinned| pinned != revision) {
            return Err(Error::Untrusted(format!(
                "the content of {shown} has changed since it was first installed; to accept that, \
                 change the source or its version, or run `furrow init -upgrade`"
            )));
        }
        // An archive that was made from a repository may hold its pointers.
        tree::withhold_unreadable(&files)?;
        let entry = self.installer.cache.publish(&key(&revision), &files)?;
        Ok((entry, ModuleSelection { source: shown, version, revision, subdir: source.subdir }))
    }

    fn allow_local(&self) -> Result<()> {
        match self.access.tenant() {
            None => Ok(()),
            Some(_) => Err(Error::Refused("a folder outside the source may not be used".into())),
        }
    }
}

/// The ways to name a package that is downloaded.
struct Names<'a> {
    /// Its address without secrets.
    shown: String,
    exact: String,
    /// Its key in the selections.
    name: String,
    subdir: &'a str,
}

impl<'a> Names<'a> {
    fn of(source: &'a ModuleSource, version: &Constraint) -> Result<Self> {
        let (shown, exact, subdir) = match source {
            ModuleSource::Remote(RemoteSource {
                package: Package::Git(url) | Package::Http(url) | Package::S3(url),
                subdir,
            }) => (redacted(url), url.to_string(), subdir),
            ModuleSource::Registry(source) => {
                let name = location::registry_name(source);
                (name.clone(), name, &source.subdir)
            }
            ModuleSource::Local(_) | ModuleSource::Remote(_) => {
                return Err(Error::Refused("a folder needs no installing".into()));
            }
        };
        let name = match exact == shown {
            true => format!("{shown} {version}").trim_end().to_owned(),
            false => format!("{shown} {}", &hash::of_texts(&[&exact])[..8]),
        };
        Ok(Self { shown, exact, name, subdir })
    }
}

/// One call's copy of its package. A note beside it says which, and is written last.
struct Copy {
    folder: PathBuf,
    confine: Option<Arc<SourceDir>>,
}

impl Copy {
    fn is_of(&self, key: &Key) -> bool {
        let note =
            sandbox::open(&self.note(), self.confine.as_deref()).and_then(io::read_to_string);
        self.description(key).is_some_and(|it| note.is_ok_and(|note| note == it))
    }

    fn replace(&self, entry: &Path, key: &Key, copied: &mut tree::Size) -> Result<()> {
        let Some(source) = self.confine.as_deref().map(SourceDir::top) else {
            return self.write(entry, key, copied);
        };
        if [&self.folder, &self.note()]
            .iter()
            .any(|it| sandbox::leaves(&it.with_file_name(""), source))
        {
            return Err(Error::Refused("a link in .terraform leads outside the source".into()));
        }
        let written = Sandbox::within(source, Some(entry), || self.write(entry, key, copied));
        written.map_err(Error::at(source))?
    }

    fn write(&self, entry: &Path, key: &Key, copied: &mut tree::Size) -> Result<()> {
        let note = self.note();
        let notes = note.parent().unwrap_or(&note);
        fs::create_dir_all(notes).map_err(Error::at(notes))?;
        let _turn = fs::File::open(notes)
            .and_then(|it| it.lock().map(|()| it))
            .map_err(Error::at(notes))?;
        if self.is_of(key) {
            return Ok(());
        }
        tree::remove(&note)?;
        tree::remove(&self.folder)?;
        fs::create_dir(&self.folder).map_err(Error::at(&self.folder))?;
        tree::copy(entry, &self.folder, copied)?;
        fs::write(&note, self.description(key).unwrap_or_default()).map_err(Error::at(&note))
    }

    /// It includes the folder's identity, because the CLIs replace the folder and not the note.
    fn description(&self, key: &Key) -> Option<String> {
        let folder = fs::symlink_metadata(&self.folder).ok()?;
        Some(format!("{} {} {:?}\n", key.as_str(), folder.ino(), folder.created().ok()))
    }

    fn note(&self) -> PathBuf {
        self.folder.with_file_name(".furrow").join(self.folder.file_name().unwrap_or_default())
    }
}

/// The one folder of `package` that `pattern` names, relative to it.
fn find_folder(package: &Path, pattern: &str) -> Result<PathBuf> {
    let pattern = pattern.trim_matches('/');
    let mut found = vec![PathBuf::new()];
    for part in pattern.split('/').filter(|part| !part.is_empty()) {
        let glob = part.contains(['*', '?', '[']).then(|| globset::Glob::new(part).ok()).flatten();
        let glob = glob.map(|glob| glob.compile_matcher());
        let children = |parent: &PathBuf| -> Vec<PathBuf> {
            let Some(glob) = &glob else { return vec![parent.join(part)] };
            let names = tree::names(&package.join(parent)).into_iter();
            names.filter(|name| glob.is_match(name)).map(|name| parent.join(name)).collect()
        };
        let folders = found.iter().flat_map(children).filter(|it| package.join(it).is_dir());
        found = folders.take(1000).collect();
    }
    match &found[..] {
        [folder] => Ok(folder.clone()),
        [] => Err(Error::Refused(format!("the package has no folder {pattern:?}"))),
        _ => {
            Err(Error::Refused(format!("more than one folder of the package matches {pattern:?}")))
        }
    }
}

/// The value of a parameter in a URL's query.
fn parameter(url: &url::Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// The URL less some parameters. The rest keep their spelling, which a signature may cover.
fn without(url: &url::Url, names: &[&str]) -> url::Url {
    let is_kept = |pair: &&str| !names.contains(&pair.split('=').next().unwrap_or_default());
    let query =
        url.query().unwrap_or_default().split('&').filter(is_kept).collect::<Vec<_>>().join("&");
    let mut url = url.clone();
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    url
}
