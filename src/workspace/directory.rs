//! A Workspace's working directory.
//!
//! It has the same path in every run, so that `abspath` and `path.cwd` never show as drift. What a
//! provider or provisioner writes there stays, as it does beside the CLI. Each run first puts the
//! source's own files back as they should be.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::files::File;
use crate::sandbox::{self, SECRET_MODE, Sandbox};

/// The name of the folder that holds the source.
pub const SOURCE: &str = "source";

/// Dropping it removes the files that came from Secrets.
pub struct Directory {
    /// The top of the source. It is absolute, and has no links.
    pub source: PathBuf,
    /// `HOME` and `TMPDIR` of provisioners.
    pub home: PathBuf,
    pub tmp: PathBuf,
    secrets: Vec<PathBuf>,
}

impl Directory {
    /// Makes `base` hold the folder `package` with `files` over it, and nothing that only an
    /// earlier source had. Blocks.
    pub fn prepare(
        base: &Path,
        package: Option<&Path>,
        files: &BTreeMap<String, File>,
    ) -> io::Result<Self> {
        let [source, home, tmp] = [SOURCE, "home", "tmp"].map(|name| base.join(name));
        for dir in [&source, &home, &tmp] {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        }
        let secrets = files.iter().filter(|(_, file)| file.secret);
        let secrets = secrets.map(|(name, _)| source.join(name)).collect();
        let directory = Self { source, home, tmp, secrets };
        Sandbox::within(base, package, || directory.fill(base, package, files))??;
        Ok(directory)
    }

    fn fill(
        &self,
        base: &Path,
        package: Option<&Path>,
        files: &BTreeMap<String, File>,
    ) -> io::Result<()> {
        let source = &self.source;
        let packaged = package.into_iter().flat_map(|dir| WalkDir::new(dir).min_depth(1));
        let packaged = packaged.collect::<Result<Vec<_>, _>>()?;
        let names = packaged.iter().map(|entry| entry.relative_path().as_os_str().as_bytes());
        let names = names.chain(files.keys().map(|name| name.as_bytes()));
        clear_earlier(base, source, &names.collect())?;
        let (note, origin) = (base.join("package"), package.map(|dir| dir.as_os_str().as_bytes()));
        let is_known = fs::read(&note).ok().as_deref() == origin;
        if !is_known {
            remove(&note)?;
        }
        for entry in &packaged {
            copy(entry, &source.join(entry.relative_path()), is_known)?;
        }
        origin.filter(|_| !is_known).map_or(Ok(()), |origin| fs::write(note, origin))?;
        files.iter().try_for_each(|(name, file)| write(source, name, file))
    }
}

impl Drop for Directory {
    fn drop(&mut self) {
        for path in &self.secrets {
            let removed = Sandbox::within(&self.source, None, || remove_inside(&self.source, path));
            if let Err(error) = removed.flatten() {
                tracing::warn!(%error, path = %path.display(), "cannot remove a Secret's file");
            }
        }
    }
}

/// Removes what the list of the last source has and `names` lacks, and makes `names` the list.
fn clear_earlier(base: &Path, source: &Path, names: &BTreeSet<&[u8]>) -> io::Result<()> {
    let (list, text) = (base.join("files"), Vec::from_iter(names.iter().copied()).join(&0));
    match fs::read(&list) {
        Ok(earlier) if earlier == text => return Ok(()),
        // What is in a folder goes before the folder, and so is never reached through a new link.
        Ok(earlier) => (earlier.rsplit(|byte| *byte == 0))
            .filter(|name| !name.is_empty() && !names.contains(name))
            .try_for_each(|name| remove_inside(source, &source.join(OsStr::from_bytes(name))))?,
        Err(_) => remove(source).and_then(|()| fs::create_dir(source))?,
    }
    let next = base.join("files.next");
    fs::write(&next, text)?;
    fs::rename(next, list)
}

/// A copy has its original's time. If it `is_known` to be from this package, that shows it unedited.
fn copy(entry: &DirEntry, to: &Path, is_known: bool) -> io::Result<()> {
    let (from, present) = (fs::symlink_metadata(entry.path())?, fs::symlink_metadata(to).ok());
    if from.is_symlink() {
        let target = fs::read_link(entry.path())?;
        if fs::read_link(to).is_ok_and(|present| present == target) {
            return Ok(());
        }
        return remove(to).and_then(|()| std::os::unix::fs::symlink(target, to));
    }
    let mark =
        |it: &fs::Metadata| (it.file_type(), it.is_file().then(|| (it.len(), it.modified().ok())));
    if (is_known || from.is_dir()) && present.is_some_and(|present| mark(&present) == mark(&from)) {
        return Ok(());
    }
    remove(to)?;
    if from.is_dir() {
        return fs::create_dir(to);
    }
    fs::copy(entry.path(), to)?;
    fs::File::open(to)?.set_modified(from.modified()?)
}

fn write(source: &Path, name: &str, file: &File) -> io::Result<()> {
    let (path, mut present) = (&source.join(name), Vec::new());
    let read = sandbox::open(path, Some(source))
        .and_then(|it| it.take(file.content.len() as u64 + 1).read_to_end(&mut present));
    if read.is_ok() && present == file.content && !file.secret {
        return Ok(());
    }
    // A command may have put a link in the place of one of its folders.
    let mut folders = Vec::from_iter(path.ancestors().take_while(|it| *it != source));
    folders.reverse();
    remove(folders.into_iter().find(|it| sandbox::leaves(it, source)).unwrap_or(path))?;
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    // A manifest has no other way to mark a script.
    let readable = if file.secret { SECRET_MODE } else { 0o644 };
    let mode =
        if file.content.starts_with(b"#!") { readable | (readable & 0o444) >> 2 } else { readable };
    fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(&file.content)
}

/// As [`remove`], unless a link on the way leads out of `source`.
fn remove_inside(source: &Path, path: &Path) -> io::Result<()> {
    if sandbox::leaves(&path.with_file_name(""), source) { Ok(()) } else { remove(path) }
}

/// Removes whatever is at `path`, if anything.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn prepare(base: &Path, files: &[(&str, &str)]) -> Directory {
        let file = |name: &str, text: &str| File { content: text.into(), secret: name == "key" };
        let files = files.iter().map(|(name, text)| (name.to_string(), file(name, text)));
        Directory::prepare(base, None, &files.collect()).unwrap()
    }

    #[test]
    fn the_source_is_put_back_and_generated_files_stay() {
        let base = tempfile::tempdir().unwrap();
        let source = prepare(base.path(), &[("a.tf", "a"), ("old/b.tf", "b")]).source.clone();
        fs::write(source.join("a.tf"), "edited by a provisioner").unwrap();
        fs::write(source.join("generated"), "g").unwrap();
        prepare(base.path(), &[("a.tf", "a"), ("old", "now a file")]);
        let read = |name| fs::read_to_string(source.join(name)).unwrap();
        assert_eq!([read("a.tf"), read("old"), read("generated")], ["a", "now a file", "g"]);
    }

    #[test]
    fn a_package_takes_the_place_of_the_one_before() {
        let [base, old, new] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let put = |dir: &Path, name: &str, text: &str| {
            write(dir, name, &File { content: text.into(), secret: false }).unwrap();
        };
        ["same.tf", "gone.tf", "dir/a"].into_iter().for_each(|it| put(old.path(), it, "old"));
        ["same.tf", "other/a"].into_iter().for_each(|it| put(new.path(), it, "new"));
        std::os::unix::fs::symlink("other", new.path().join("dir")).unwrap();
        let prepare = |dir| Directory::prepare(base.path(), Some(dir), &BTreeMap::new()).unwrap();
        let source = prepare(old.path()).source.clone();
        put(&source, "generated", "g");
        prepare(new.path());
        put(&source, "same.tf", "edited");
        prepare(new.path());
        let read = |name| fs::read_to_string(source.join(name)).unwrap_or_default();
        assert_eq!(["same.tf", "gone.tf", "dir/a", "generated"].map(read), ["new", "", "new", "g"]);
    }

    #[test]
    fn a_secret_is_private_and_lasts_for_the_run() {
        let base = tempfile::tempdir().unwrap();
        let directory = prepare(base.path(), &[("key", "k"), ("run.sh", "#!/bin/sh")]);
        let [key, script] = ["key", "run.sh"].map(|name| directory.source.join(name));
        let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(&key), mode(&script) & 0o700), (0o600, 0o700));
        drop(directory);
        assert!(!key.exists() && script.exists());
    }
}
