//! Folders of downloaded files: listing them, holding them to limits, and copying them.

use std::fs::{self, Metadata};
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use super::error::{Error, Result};
use crate::sandbox::Withheld;

/// More links than this on one path are taken for a loop, as the kernel takes them.
const MAX_LINKS: usize = 40;

/// How much a package may hold, packed or unpacked.
#[derive(Clone, Copy)]
pub struct Limits {
    pub what: &'static str,
    pub bytes: u64,
    pub entries: usize,
}

#[derive(Default)]
pub struct Size {
    bytes: u64,
    entries: usize,
}

impl Limits {
    pub const MODULE: Self = Self { what: "the package", bytes: 1 << 30, entries: 100_000 };
    pub const PROVIDER: Self = Self { what: "the package", bytes: 4 << 30, entries: 10_000 };
    const COPIES: Self = Self { what: "the sum of all modules", bytes: 4 << 30, entries: 500_000 };

    pub fn check(self, bytes: u64, entries: usize) -> Result<()> {
        if bytes > self.bytes {
            return Err(Error::too_large(self.what, self.bytes));
        }
        if entries > self.entries {
            let limit = format!("{} files", self.entries);
            return Err(Error::TooLarge { what: self.what, limit });
        }
        Ok(())
    }

    /// Measures a folder, which may be changing meanwhile.
    pub fn check_folder(self, folder: &Path) -> Result<()> {
        let mut bytes = 0;
        for (index, entry) in WalkDir::new(folder).into_iter().flatten().enumerate() {
            bytes += entry.metadata().map_or(0, |metadata| metadata.len());
            self.check(bytes, index)?;
        }
        Ok(())
    }
}

/// Everything under `folder` by relative path, parents first. Links are not followed.
pub fn entries(folder: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let describe = |entry: Result<walkdir::DirEntry, walkdir::Error>| {
        let entry = entry.map_err(|error| Error::at(folder)(error.into()))?;
        let metadata = fs::symlink_metadata(entry.path()).map_err(Error::at(entry.path()))?;
        Ok((entry.relative_path().to_owned(), metadata))
    };
    WalkDir::new(folder).min_depth(1).into_iter().map(describe).collect()
}

/// Refuses a folder in which any link, by way of whatever others, leads outside.
pub fn check_links(folder: &Path) -> Result<()> {
    for (path, metadata) in entries(folder)? {
        if metadata.is_symlink() && resolve(folder, PathBuf::new(), &path, &mut 0).is_none() {
            return Err(Error::Escapes(path));
        }
    }
    Ok(())
}

/// Replaces the pointers of Git LFS in a folder, and the links that lead out of it. Whoever has a
/// repository uses little of it, so these are errors only for a run that reads one.
pub fn withhold_unreadable(folder: &Path) -> Result<()> {
    let entries = entries(folder)?;
    let escapes = |(path, metadata): &&(PathBuf, Metadata)| {
        metadata.is_symlink()
            && resolve(folder, PathBuf::new(), path, &mut 0).is_none()
            && Withheld::on_the_way_to(&folder.join(path)).is_none()
    };
    for (path, _) in Vec::from_iter(entries.iter().filter(escapes)) {
        Withheld::escaping_link(path).put_at(&folder.join(path)).map_err(Error::at(path))?;
    }
    for (path, metadata) in entries.iter().filter(|(_, metadata)| metadata.is_file()) {
        Withheld::if_lfs_pointer(folder, path, metadata.len()).map_err(Error::at(path))?;
    }
    Ok(())
}

/// Follows `path` from `at` as the kernel would, but also through what does not exist yet.
/// `None` if it leaves `root` or loops.
fn resolve(root: &Path, mut at: PathBuf, path: &Path, links: &mut usize) -> Option<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => at.pop().then_some(())?,
            Component::Normal(name) => match fs::read_link(root.join(&at).join(name)) {
                Ok(_) if *links == MAX_LINKS => return None,
                Ok(target) => {
                    *links += 1;
                    at = resolve(root, at, &target, links)?;
                }
                Err(error) if error.kind() == std::io::ErrorKind::InvalidFilename => return None,
                Err(_) => at.push(name),
            },
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(at)
}

/// Fills the empty folder `to`, unless that takes a run's `total` too far. Links stay links.
pub fn copy(from: &Path, to: &Path, total: &mut Size) -> Result<()> {
    let entries = entries(from)?;
    total.bytes += entries.iter().map(|(_, metadata)| metadata.len()).sum::<u64>();
    total.entries += entries.len();
    Limits::COPIES.check(total.bytes, total.entries)?;
    reproduce(from, to, entries, |from, to| fs::copy(from, to).map(drop))
}

/// Fills the empty folder `to` with what `from` has outside `.git`. The two then share their files,
/// where the file system has hard links, so neither may ever change one in place.
pub fn share(from: &Path, to: &Path) -> Result<()> {
    let mut entries = entries(from)?;
    entries.retain(|(path, _)| path.iter().all(|part| part != ".git"));
    reproduce(from, to, entries, |from, to| {
        fs::hard_link(from, to).or_else(|_| fs::copy(from, to).map(drop))
    })
}

fn reproduce(
    from: &Path,
    to: &Path,
    entries: Vec<(PathBuf, Metadata)>,
    file: fn(&Path, &Path) -> std::io::Result<()>,
) -> Result<()> {
    for (path, metadata) in entries {
        let (from, to) = (from.join(&path), to.join(&path));
        let copied = if metadata.is_dir() {
            fs::create_dir(&to)
        } else if metadata.is_symlink() {
            fs::read_link(&from).and_then(|target| std::os::unix::fs::symlink(target, &to))
        } else {
            file(&from, &to)
        };
        copied.map_err(Error::at(&to))?;
    }
    Ok(())
}

/// Removes whatever is at `path`, if anything, and never what a link points to.
pub fn remove(path: &Path) -> Result<()> {
    crate::sandbox::remove(path).map_err(Error::at(path))
}

/// The names in a folder, sorted. One that cannot be read has none.
pub fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.flat_map(|entry| entry.file_name().into_string()).collect();
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_count_towards_one_limit() {
        let [from, first, second] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        fs::write(from.path().join("main.tf"), "text").unwrap();
        let mut total = Size { bytes: Limits::COPIES.bytes - 4, entries: 0 };
        copy(from.path(), first.path(), &mut total).unwrap();
        assert!(matches!(
            copy(from.path(), second.path(), &mut total),
            Err(Error::TooLarge { .. })
        ));
        assert_eq!([names(first.path()).len(), names(second.path()).len()], [1, 0]);
    }
}
