//! A Workspace's own copy of its source, which gets each file when that is first needed.
//!
//! Hundreds of Workspaces may share one large repository, and each reads a small part of it. So the
//! copy starts empty. Whoever is about to use a path calls [`SourceDir::provide`] first, and from
//! then on the copy has at that path what the whole package has. [`super::confined`] does this for
//! all that Furrow reads itself. A program whose reads cannot be foreseen is given the whole package.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::{fs, io};

use walkdir::WalkDir;

use super::copy::{copy, remove, remove_inside};
use super::{CopyRules, Extent, Reads, Sandbox, Withheld};

/// More links than this on one path are taken for a loop, as the kernel takes them.
const MAX_LINKS: usize = 40;
/// The file beside the copy that lists what has been put in it.
const LIST: &str = "copied";
/// The file beside the copy that names the package which all of the list is known to be from.
const ORIGIN: &str = "package";
/// The file beside the copy that says that a program has had all of it. Such a program may have left
/// links that lead anywhere, so the copy stays whole from then on.
const WHOLE: &str = "whole";
/// The list of release 0.1.0, which made a whole copy and knew nothing of [`LIST`].
const EARLIER_LIST: &str = "files";
/// The folder at the top of a copy that holds the copy of another package. See [`SourceDir::nest`].
pub const NESTED: &str = ".furrow-module";

#[derive(Debug, Default)]
pub struct SourceDir {
    /// It is absolute, and has no links.
    top: PathBuf,
    /// The folder that holds the copy and the files about it. Nothing outside it is written.
    base: PathBuf,
    /// The start of the names of those files.
    prefix: &'static str,
    nested: OnceLock<Box<SourceDir>>,
    /// The first entry that was read although it is withheld.
    withheld: OnceLock<Withheld>,
    /// The folder that files are copied from. Nothing may change it while this lives.
    package: Option<PathBuf>,
    /// The files that the caller writes itself, in place of whatever the package has there.
    overlay: BTreeSet<PathBuf>,
    /// A file that they leave out is copied only if a link leads to it.
    rules: Option<CopyRules>,
    contents: Mutex<Contents>,
    failure: OnceLock<String>,
    reads: Mutex<Reads>,
}

/// Each path is relative to the top.
#[derive(Debug, Default)]
struct Contents {
    copied: BTreeSet<PathBuf>,
    /// The folders that have been provided with all that is in them.
    whole: BTreeSet<PathBuf>,
}

impl SourceDir {
    /// A folder that already has all of its files.
    pub fn complete(top: impl Into<PathBuf>) -> Arc<Self> {
        Arc::new(Self { top: top.into(), ..Self::default() })
    }

    /// Brings what earlier runs have copied to `top` up to date with `package`, and removes what that
    /// lacks. Files that a run made itself stay. It keeps a few small files beside `top`, and blocks.
    pub fn open(
        top: PathBuf,
        package: Option<PathBuf>,
        overlay: BTreeSet<PathBuf>,
    ) -> io::Result<Arc<Self>> {
        let base = top.with_file_name("");
        Self { top, base, package, overlay, ..Self::default() }.opened().map(Arc::new)
    }

    /// Opens a copy of another package inside this one, and returns its top. From then on, this one
    /// provides the files of both. Only the first call opens anything.
    pub fn nest(
        &self,
        package: Option<PathBuf>,
        overlay: BTreeSet<PathBuf>,
        rules: Option<CopyRules>,
    ) -> io::Result<PathBuf> {
        let (top, base, prefix) = (self.top.join(NESTED), self.base.clone(), "nested-");
        let nested = Self { top, base, prefix, package, overlay, rules, ..Self::default() };
        let nested = nested.opened()?;
        Ok(self.nested.get_or_init(|| nested.into()).top.clone())
    }

    fn opened(mut self) -> io::Result<Self> {
        let copied = self.enclosed(|| self.refresh())?;
        self.contents = Mutex::new(Contents { copied, ..Contents::default() });
        if self.beside(WHOLE).exists() {
            self.provide(&self.top)?;
        }
        Ok(self)
    }

    pub fn package(&self) -> Option<&Path> {
        self.package.as_deref()
    }

    /// The first entry that the run has tried to read although it is withheld.
    pub fn withheld(&self) -> Option<&Withheld> {
        self.withheld.get()
    }

    pub(super) fn remember(&self, withheld: Withheld) {
        self.withheld.get_or_init(|| withheld);
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    /// The name in the package of what is at the absolute `path` in this copy or its nested one.
    pub fn name_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        match self.nested_with(path) {
            Some(nested) if nested.package == self.package => nested.name_of(path),
            Some(_) => None,
            None => path.strip_prefix(&self.top).ok(),
        }
    }

    /// Notes that the run reads what is at the absolute `path`, or has looked for something there.
    pub fn note_read(&self, path: &Path, extent: Extent) {
        if let Some(name) = self.name_of(path) {
            self.reads.lock().unwrap_or_else(PoisonError::into_inner).add(name, extent);
        }
    }

    pub fn reads(&self) -> Reads {
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether a provider or a command has made what is at `path`, which is absolute and clean.
    pub fn is_generated(&self, path: &Path) -> bool {
        let copy = self.nested_with(path).unwrap_or(self);
        let Ok(name) = path.strip_prefix(&copy.top) else { return false };
        let is_given = copy.package.iter().any(|it| it.join(name).symlink_metadata().is_ok())
            || copy.overlay.iter().any(|it| it.starts_with(name))
            || name.iter().any(|part| part == ".terraform");
        !is_given && path.symlink_metadata().is_ok()
    }

    fn nested_with(&self, path: &Path) -> Option<&Self> {
        self.nested.get().map(Box::as_ref).filter(|nested| path.starts_with(&nested.top))
    }

    /// Copies what the package has at the absolute `path`: a file, or a folder with all that is in
    /// it, and whatever the links among those lead to. It blocks.
    pub fn provide(&self, path: &Path) -> io::Result<()> {
        self.nested.get().map_or(Ok(()), |nested| nested.provide(path))?;
        let Some(package) = &self.package else { return Ok(()) };
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        if self.failure.get().is_none()
            && let Err(error) = self.copy_missing(package, path, &mut contents)
        {
            self.failure.get_or_init(|| error.to_string());
        }
        self.check()
    }

    /// Provides everything, for a program whose reads cannot be foreseen.
    pub fn provide_all(&self) -> io::Result<()> {
        self.nested.get().map_or(Ok(()), |nested| nested.provide_all())?;
        let mark = self.beside(WHOLE);
        if self.package.is_some()
            && !mark.exists()
            && let Err(error) = fs::write(mark, "")
        {
            self.failure.get_or_init(|| error.to_string());
        }
        self.provide(&self.top)
    }

    /// Fails if a file could not be provided. A file may then have seemed to be absent, as under
    /// `try`, so nothing that the run has worked out may be used.
    pub fn check(&self) -> io::Result<()> {
        self.nested.get().map_or(Ok(()), |nested| nested.check())?;
        let failed = |why| io::Error::other(format!("the source could not be copied: {why}"));
        self.failure.get().map_or(Ok(()), |why| Err(failed(why)))
    }

    fn copy_missing(&self, package: &Path, path: &Path, contents: &mut Contents) -> io::Result<()> {
        let (mut wanted, mut paths) = (BTreeSet::new(), vec![path.to_owned()]);
        while let Some(path) = paths.pop() {
            let end = self.follow(package, PathBuf::new(), &path, &mut wanted, &mut 0)?;
            let Ok(folder) = end.strip_prefix(&self.top) else { continue };
            let is_done = folder.ancestors().any(|it| contents.whole.contains(it));
            if is_done || !self.kind_of(package, folder)?.is_some_and(|kind| kind.is_dir()) {
                continue;
            }
            contents.whole.insert(folder.into());
            for entry in WalkDir::new(package.join(folder)).min_depth(1) {
                let entry = entry?;
                let name = folder.join(entry.relative_path());
                if self.leaves_out(&name, entry.file_type().is_dir()) {
                    continue;
                }
                paths.extend(entry.path_is_symlink().then(|| self.top.join(&name)));
                wanted.insert(name);
            }
        }
        wanted.retain(|name| !contents.copied.contains(name) && !self.is_overlaid(name));
        if wanted.is_empty() {
            return Ok(());
        }
        contents.copied.extend(wanted.iter().cloned());
        self.enclosed(|| {
            // The list comes first, so that the next run finishes or removes what this one began.
            self.write_list(&contents.copied)?;
            wanted.iter().try_for_each(|it| copy(&package.join(it), &self.top.join(it), false))
        })
    }

    /// Follows `path` from `at` as the kernel would in a whole copy, and returns where it ends. Each
    /// of the package's folders, links and files on the way is added to `met`.
    fn follow(
        &self,
        package: &Path,
        mut at: PathBuf,
        path: &Path,
        met: &mut BTreeSet<PathBuf>,
        links: &mut usize,
    ) -> io::Result<PathBuf> {
        for component in path.components() {
            match component {
                Component::CurDir => continue,
                Component::ParentDir => drop(at.pop()),
                other => at.push(other),
            }
            let Ok(name) = at.strip_prefix(&self.top).map(Path::to_owned) else { continue };
            let kind = self.kind_of(package, &name)?;
            let Some(kind) =
                kind.filter(|kind| *links > 0 || !self.leaves_out(&name, kind.is_dir()))
            else {
                continue;
            };
            met.extend(name.parent().map(|_| name.clone()));
            if kind.is_symlink() {
                *links += 1;
                if *links > MAX_LINKS {
                    return Ok(PathBuf::new());
                }
                at.pop();
                at = self.follow(package, at, &fs::read_link(package.join(name))?, met, links)?;
            }
        }
        Ok(at)
    }

    /// What the package has under this name, unless the overlay hides it.
    fn kind_of(&self, package: &Path, name: &Path) -> io::Result<Option<fs::FileType>> {
        use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
        match fs::symlink_metadata(package.join(name)) {
            Ok(found) => Ok((!self.is_overlaid(name)).then(|| found.file_type())),
            Err(error) => match error.kind() {
                NotFound | NotADirectory | InvalidFilename | InvalidInput if package.is_dir() => {
                    Ok(None)
                }
                _ => Err(error),
            },
        }
    }

    fn leaves_out(&self, name: &Path, is_folder: bool) -> bool {
        !is_folder && self.rules.as_ref().is_some_and(|rules| !rules.copies(name))
    }

    fn is_overlaid(&self, name: &Path) -> bool {
        name.starts_with(NESTED) || name.ancestors().any(|it| self.overlay.contains(it))
    }

    /// Returns the new list.
    fn refresh(&self) -> io::Result<BTreeSet<PathBuf>> {
        let beside = |name| self.beside(name);
        if beside(EARLIER_LIST).exists() {
            [LIST, EARLIER_LIST].map(beside).iter().try_for_each(|list| remove(list))?;
        }
        let list = fs::read(beside(LIST));
        // A command may have removed the top of a nested copy, or put a link in its place.
        if list.is_err() || !self.top.symlink_metadata().is_ok_and(|it| it.is_dir()) {
            remove(&self.top).and_then(|()| fs::create_dir(&self.top))?;
        }
        let list = list.unwrap_or_default();
        let names = list.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        let earlier: BTreeSet<PathBuf> = names.map(|name| OsStr::from_bytes(name).into()).collect();
        let (mut kept, mut folders) = (BTreeSet::new(), BTreeSet::from([Path::new("")]));
        for name in &earlier {
            if let Some(package) = &self.package
                && name.parent().is_some_and(|parent| folders.contains(parent))
                && let Some(kind) = self.kind_of(package, name)?
                && !self.leaves_out(name, kind.is_dir())
            {
                folders.extend(kind.is_dir().then_some(name.as_path()));
                kept.insert(name.clone());
            }
        }
        let now = &kept | &self.overlay;
        // What is in a folder goes before the folder, and so is never reached through a new link.
        for name in earlier.iter().rev().filter(|name| !now.contains(*name)) {
            remove_inside(&self.top, &self.top.join(name))?;
        }
        if now != earlier || now.is_empty() {
            self.write_list(&now)?;
        }
        let note = beside(ORIGIN);
        let origin = self.package.as_ref().map(|dir| dir.as_os_str().as_bytes());
        let is_known = fs::read(&note).ok().as_deref() == origin;
        if !is_known {
            remove(&note)?;
        }
        if let Some(package) = &self.package {
            kept.iter().try_for_each(|it| copy(&package.join(it), &self.top.join(it), is_known))?;
        }
        origin.filter(|_| !is_known).map_or(Ok(()), |origin| fs::write(note, origin))?;
        Ok(now)
    }

    fn beside(&self, name: &str) -> PathBuf {
        self.base.join(format!("{}{name}", self.prefix))
    }

    fn write_list(&self, names: &BTreeSet<PathBuf>) -> io::Result<()> {
        let list = self.beside(LIST);
        let names = Vec::from_iter(names.iter().map(|name| name.as_os_str().as_bytes()));
        fs::write(list.with_extension("next"), names.join(&0))?;
        fs::rename(list.with_extension("next"), list)
    }

    /// A Workspace's commands may have left links in the copy, so writing is confined to it.
    fn enclosed<T: Send>(&self, work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
        Sandbox::within(&self.base, self.package.as_deref(), work)?
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{MetadataExt, symlink};

    use tempfile::{TempDir, tempdir};

    use super::*;

    /// A text that begins with `->` makes a link.
    fn package(files: &[(&str, &str)]) -> TempDir {
        let package = tempdir().unwrap();
        for (name, text) in files {
            let path = package.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match text.strip_prefix("->") {
                Some(target) => symlink(target, path).unwrap(),
                None => fs::write(path, text).unwrap(),
            }
        }
        package
    }

    fn open(base: &TempDir, package: &TempDir) -> Arc<SourceDir> {
        SourceDir::open(base.path().join("source"), Some(package.path().into()), [].into()).unwrap()
    }

    fn files(source: &SourceDir) -> String {
        let entries = WalkDir::new(source.top()).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        let names = BTreeSet::from_iter(files.map(|it| it.relative_path().display().to_string()));
        Vec::from_iter(names).join(" ")
    }

    #[test]
    fn a_path_brings_what_it_leads_to_and_nothing_else() {
        let package = package(&[
            ("live/a/main.tf", ""),
            ("live/b/common.tf", "->../../library/common.tf"),
            ("library/common.tf", ""),
            ("library/other.tf", ""),
            ("latest", "->live/a"),
            ("loop", "->loop"),
        ]);
        for (path, expected) in [
            ("live/a", "live/a/main.tf"),
            ("live/a/../../library/other.tf", "library/other.tf"),
            ("live/b", "library/common.tf live/b/common.tf"),
            ("latest/../a/main.tf", "latest live/a/main.tf"),
            ("../source/library", "library/common.tf library/other.tf"),
            ("live/absent/x", ""),
            ("library/other.tf/x\0", "library/other.tf"),
            ("loop/x", "loop"),
            ("..", ""),
        ] {
            let base = tempdir().unwrap();
            let source = open(&base, &package);
            source.provide(&source.top().join(path)).unwrap();
            assert_eq!(files(&source), expected, "{path}");
        }
    }

    #[test]
    fn another_package_replaces_what_differs_and_leaves_the_rest_alone() {
        let base = tempdir().unwrap();
        let old = package(&[("same", "1"), ("edited", "1"), ("gone", "1"), ("dir/a", "1")]);
        let new = package(&[("same", "1"), ("edited", "2"), ("other/a", "2"), ("dir", "->other")]);
        let source = open(&base, &old);
        let top = source.top().to_owned();
        source.provide(&top).unwrap();
        fs::write(top.join("generated"), "g").unwrap();
        let same = fs::File::open(top.join("same")).unwrap();

        open(&base, &new).provide(&top).unwrap();
        assert_eq!(same.metadata().unwrap().nlink(), 1, "it was not replaced");
        fs::write(top.join("same"), "edited by a provisioner").unwrap();
        open(&base, &new);
        let read = |name| fs::read_to_string(top.join(name)).unwrap_or_default();
        assert_eq!(
            ["same", "edited", "gone", "dir/a", "generated"].map(read),
            ["1", "2", "", "2", "g"]
        );
    }

    #[test]
    fn a_copy_that_a_program_has_had_stays_whole_and_one_of_the_first_release_starts_anew() {
        let base = tempdir().unwrap();
        open(&base, &package(&[("a/old", "")])).provide_all().unwrap();
        let new = package(&[("a/old", ""), ("b/new", "")]);
        assert_eq!(files(&open(&base, &new)), "a/old b/new");
        fs::write(base.path().join("source/unlisted"), "").unwrap();
        fs::write(base.path().join(EARLIER_LIST), "unlisted").unwrap();
        assert_eq!(files(&open(&base, &new)), "a/old b/new");
    }

    #[test]
    fn a_package_that_has_gone_is_a_lasting_failure_and_no_empty_folder() {
        let (base, package) = (tempdir().unwrap(), package(&[("a/main.tf", "")]));
        let source = open(&base, &package);
        drop(package);
        let error = source.provide(&source.top().join("a")).unwrap_err();
        assert!(error.kind() != io::ErrorKind::NotFound && source.check().is_err());
    }
}
