//! Which parts of its package a run has read, so that a commit to other parts needs no plan.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

/// The endings of the files that count in a folder only by being there.
const FOUND_BY_LISTING: [&str; 5] = [".tf", ".tofu", ".tfvars", ".json", ".hcl"];
/// Larger files are taken to differ, unless they are one file under two names.
const MAX_COMPARED: u64 = 64 << 20;

/// How much of what is at a path has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Extent {
    /// A file's content, or which configuration files a folder has.
    Entry,
    /// A file's content, or everything under a folder.
    Tree,
}

/// Each path is relative to the top of the package. Nothing need exist there. Records store this.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Reads(BTreeMap<PathBuf, Extent>);

impl Reads {
    /// All that is under the folder `path`, which starts at the folder `top` of the package.
    pub fn of_folder(top: &str, path: &str) -> Self {
        Self([(Path::new(top).join(path), Extent::Tree)].into())
    }

    /// A path that leaves the package is dropped, and so is one in a downloaded module. A name that
    /// is not UTF-8 cannot be stored, so the folder around it stands for it.
    pub(super) fn add(&mut self, path: &Path, extent: Extent) {
        let depth = path.components().try_fold(0_usize, |depth, part| match part {
            Component::Normal(name) => (name != ".terraform").then_some(depth + 1),
            Component::ParentDir => depth.checked_sub(1),
            _ => Some(depth),
        });
        if depth.is_some() {
            let stored = path.ancestors().find(|it| it.to_str().is_some()).unwrap_or(path);
            let (path, extent) =
                if stored == path { (path, extent) } else { (stored, Extent::Tree) };
            let known = self.0.entry(path.into()).or_insert(extent);
            *known = extent.max(*known);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Path, Extent)> {
        self.0.iter().map(|(path, extent)| (path.as_path(), *extent))
    }

    pub fn extend(&mut self, other: &Self) {
        other.iter().for_each(|(path, extent)| self.add(path, extent));
    }

    /// Whether a change to any of `files` may change what was read. The folder `package` has the
    /// links that lead to them. It blocks.
    pub fn include_any(&self, files: &[String], package: &Path) -> bool {
        let includes = |read: &Path, extent| {
            files.iter().any(|name| {
                let (file, is_listed) =
                    (Path::new(name), FOUND_BY_LISTING.iter().any(|it| name.ends_with(it)));
                // A file that lies on the way to what was read is a link or a submodule.
                read.starts_with(file)
                    || extent == Extent::Tree && file.starts_with(read)
                    || is_listed && file.parent() == Some(read)
            })
        };
        self.iter().any(|(path, extent)| {
            let real = package.join(path).canonicalize().ok();
            let real = real.as_ref().and_then(|it| it.strip_prefix(package).ok());
            let mut written = PathBuf::new();
            for part in path.components().filter(|part| *part != Component::CurDir) {
                if part == Component::ParentDir { _ = written.pop() } else { written.push(part) }
            }
            includes(&written, extent) || real.is_some_and(|real| includes(real, extent))
        })
    }

    /// Whether two packages agree in all that was read. In doubt they do not. It blocks.
    pub fn are_same_in(&self, one: &Path, other: &Path) -> bool {
        let is_same = |(path, extent)| is_same(&one.join(path), &other.join(path), extent);
        // The cache evicts a package as a whole, so one that is still there was there throughout.
        self.iter().all(is_same) && one.is_dir() && other.is_dir()
    }
}

fn is_same(one: &Path, other: &Path, extent: Extent) -> bool {
    let (Ok(ours), Ok(theirs)) = (one.metadata(), other.metadata()) else {
        let outline = |path: &Path| (path.exists(), fs::read_link(path).ok());
        return outline(one) == outline(other);
    };
    if !(ours.is_dir() && theirs.is_dir()) {
        let has_same_bytes =
            || fs::read(one).is_ok_and(|bytes| fs::read(other).is_ok_and(|it| it == bytes));
        return (ours.dev(), ours.ino()) == (theirs.dev(), theirs.ino())
            || (ours.mode(), ours.len()) == (theirs.mode(), theirs.len())
                && ours.len() <= MAX_COMPARED
                && has_same_bytes();
    }
    match extent {
        Extent::Entry => configuration_in(one) == configuration_in(other),
        Extent::Tree => names_under(one).zip(names_under(other)).is_some_and(|(ours, theirs)| {
            let is_same = |name| is_same(&one.join(name), &other.join(name), Extent::Entry);
            ours == theirs && ours.iter().all(is_same)
        }),
    }
}

fn configuration_in(folder: &Path) -> BTreeSet<OsString> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.file_name());
    let counts = |name: &OsString| {
        FOUND_BY_LISTING.iter().any(|ending| name.as_encoded_bytes().ends_with(ending.as_bytes()))
    };
    names.filter(counts).collect()
}

/// `None` if the folder cannot be listed, or has a link to another folder, which is not followed.
fn names_under(folder: &Path) -> Option<BTreeSet<PathBuf>> {
    let entries = WalkDir::new(folder).min_depth(1).into_iter().map(|entry| {
        let entry = entry.ok().filter(|it| !(it.path_is_symlink() && it.path().is_dir()))?;
        Some(entry.relative_path().to_owned())
    });
    entries.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether adding or changing the file `touched` goes unnoticed by a run that has read `path`.
    fn is_unread(path: &str, extent: Extent, touched: &str) -> bool {
        let [old, new] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        for package in [old.path(), new.path()] {
            fs::create_dir_all(package.join("web/files")).unwrap();
            for name in ["README.md", "web/main.tf", "web/files/a"] {
                fs::write(package.join(name), "one").unwrap();
            }
            std::os::unix::fs::symlink("web/main.tf", package.join("link")).unwrap();
        }
        fs::write(new.path().join(touched), "two").unwrap();
        let mut reads = Reads::default();
        reads.add(path.as_ref(), extent);
        reads.are_same_in(old.path(), new.path())
    }

    #[test]
    fn only_a_change_to_what_was_read_is_noticed() {
        for (path, extent, touched, expected) in [
            ("web/main.tf", Extent::Entry, "README.md", true),
            ("web/main.tf", Extent::Entry, "web/main.tf", false),
            ("link", Extent::Entry, "web/main.tf", false),
            ("web/../absent", Extent::Entry, "absent", false),
            ("web", Extent::Entry, "web/NOTES.md", true),
            ("web", Extent::Entry, "web/more.auto.tfvars", false),
            ("web", Extent::Tree, "README.md", true),
            ("web", Extent::Tree, "web/files/a", false),
            ("web", Extent::Tree, "web/files/b", false),
            ("web/../..", Extent::Tree, "README.md", true),
        ] {
            assert_eq!(is_unread(path, extent, touched), expected, "{path} {extent:?} {touched}");
        }
    }

    #[test]
    fn a_package_that_has_gone_equals_no_other() {
        let package = tempfile::tempdir().unwrap();
        assert!(!Reads::default().are_same_in(&package.path().join("gone"), package.path()));
    }
}
