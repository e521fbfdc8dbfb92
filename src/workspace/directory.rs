//! A Workspace's working directory.
//!
//! It has the same path in every run, so that `abspath` and `path.cwd` never show as drift. What a
//! provider or provisioner writes there stays, as it does beside the CLI. Each run first puts the
//! source's own files back as they should be.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::File;
use crate::install::Retry;
use crate::sandbox::{self, CopyRules, SECRET_MODE, Sandbox, SourceDir, remove, remove_inside};

/// The name of the folder that holds the source.
pub const SOURCE: &str = "source";

/// Dropping it removes the files that came from Secrets.
pub struct Directory {
    pub source: Arc<SourceDir>,
    /// `HOME` and `TMPDIR` of provisioners.
    pub home: PathBuf,
    pub tmp: PathBuf,
    /// They are used if the run meets a submodule that could not be fetched.
    pub retries: Vec<Retry>,
    secrets: Vec<PathBuf>,
}

impl Directory {
    /// Makes `base` stand for the folder `package` with `files` over it, and hold nothing that only
    /// an earlier source had. It blocks.
    pub fn prepare(
        base: &Path,
        package: Option<&Path>,
        files: &BTreeMap<String, File>,
    ) -> io::Result<Self> {
        let [source, home, tmp] = [SOURCE, "home", "tmp"].map(|name| base.join(name));
        for dir in [&source, &home, &tmp] {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        }
        let source = SourceDir::open(source, package.map(Path::to_owned), overlay(files))?;
        let (secrets, retries) = Default::default();
        let mut directory = Self { source: source.clone(), home, tmp, retries, secrets };
        directory.write_all(source.top(), files).map(|()| directory)
    }

    /// Makes a folder inside the source stand for `package` with `files` over it, and returns that
    /// folder. It blocks.
    pub fn nest(
        &mut self,
        package: Option<&Path>,
        files: &BTreeMap<String, File>,
        rules: Option<CopyRules>,
    ) -> io::Result<PathBuf> {
        let top = self.source.nest(package.map(Path::to_owned), overlay(files), rules)?;
        self.write_all(&top, files).map(|()| top)
    }

    fn write_all(&mut self, top: &Path, files: &BTreeMap<String, File>) -> io::Result<()> {
        let secrets = files.iter().filter(|(_, file)| file.secret);
        self.secrets.extend(secrets.map(|(name, _)| top.join(name)));
        files
            .keys()
            .try_for_each(|name| self.source.provide(&top.join(name).with_file_name("")))?;
        if files.is_empty() {
            return Ok(());
        }
        let write_all = || files.iter().try_for_each(|(name, file)| write(top, name, file));
        Sandbox::within(self.source.top(), None, write_all)?
    }
}

fn overlay(files: &BTreeMap<String, File>) -> BTreeSet<PathBuf> {
    files.keys().map(PathBuf::from).collect()
}

impl Drop for Directory {
    fn drop(&mut self) {
        if self.source.withheld().is_some_and(sandbox::Withheld::may_pass) {
            self.retries.iter().for_each(Retry::ask);
        }
        let top = self.source.top();
        for path in &self.secrets {
            let removed = Sandbox::within(top, None, || remove_inside(top, path));
            if let Err(error) = removed.flatten() {
                tracing::warn!(%error, path = %path.display(), "cannot remove a Secret's file");
            }
        }
    }
}

fn write(source: &Path, name: &str, file: &File) -> io::Result<()> {
    let (path, mut present) = (&source.join(name), Vec::new());
    let read = sandbox::open(path, Some(&SourceDir::complete(source)))
        .and_then(|it| it.take(file.content.len() as u64 + 1).read_to_end(&mut present));
    let is_executable = path.metadata().is_ok_and(|it| it.mode() & 0o100 != 0);
    if read.is_ok() && present == file.content && is_executable == file.executable && !file.secret {
        return Ok(());
    }
    // A command may have put a link in the place of one of its folders.
    let mut folders = Vec::from_iter(path.ancestors().take_while(|it| *it != source));
    folders.reverse();
    remove(folders.into_iter().find(|it| sandbox::leaves(it, source)).unwrap_or(path))?;
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent)?;
    }
    let readable = if file.secret { SECRET_MODE } else { 0o644 };
    let mode = if file.executable { readable | (readable & 0o444) >> 2 } else { readable };
    fs::File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(&file.content)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn prepare(base: &Path, files: &[(&str, &str)]) -> Directory {
        let file = |name: &str, text: &str| File::new(text.into(), name == "key");
        let files = files.iter().map(|(name, text)| (name.to_string(), file(name, text)));
        Directory::prepare(base, None, &files.collect()).unwrap()
    }

    #[test]
    fn the_source_is_put_back_and_generated_files_stay() {
        let base = tempfile::tempdir().unwrap();
        let source =
            prepare(base.path(), &[("a.tf", "a"), ("old/b.tf", "b")]).source.top().to_owned();
        fs::write(source.join("a.tf"), "edited by a provisioner").unwrap();
        fs::write(source.join("generated"), "g").unwrap();
        prepare(base.path(), &[("a.tf", "a"), ("old", "now a file")]);
        let read = |name| fs::read_to_string(source.join(name)).unwrap();
        assert_eq!([read("a.tf"), read("old"), read("generated")], ["a", "now a file", "g"]);
    }

    #[test]
    fn a_secret_is_private_and_lasts_for_the_run() {
        let base = tempfile::tempdir().unwrap();
        let directory = prepare(base.path(), &[("key", "k"), ("run.sh", "#!/bin/sh")]);
        let [key, script] = ["key", "run.sh"].map(|name| directory.source.top().join(name));
        let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(&key), mode(&script) & 0o700), (0o600, 0o700));
        drop(directory);
        assert!(!key.exists() && script.exists());
    }
}
