//! Copies and removes single entries in a folder that a Workspace's commands may also have changed.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::files::leaves;

/// Files up to this size are compared before they are copied. Larger ones are not read into memory.
const MAX_COMPARED: u64 = 64 << 20;

/// Makes `to` the same file, link or kind of folder as `from`, and writes nothing if it is already.
///
/// A copy has its original's time. If it `is_known` to be a copy of `from`, that shows it unedited.
pub(super) fn copy(from: &Path, to: &Path, is_known: bool) -> io::Result<()> {
    let (original, present) = (fs::symlink_metadata(from)?, fs::symlink_metadata(to).ok());
    if original.is_symlink() {
        let target = fs::read_link(from)?;
        if fs::read_link(to).is_ok_and(|present| present == target) {
            return Ok(());
        }
        return remove(to).and_then(|()| std::os::unix::fs::symlink(target, to));
    }
    if original.is_dir() {
        return match present.is_some_and(|it| it.is_dir()) {
            true => Ok(()),
            false => remove(to).and_then(|()| fs::create_dir(to)),
        };
    }
    let outline = |it: &Metadata| (it.mode(), it.len());
    let alike = present.filter(|present| outline(present) == outline(&original));
    if is_known && alike.as_ref().is_some_and(|it| it.modified().ok() == original.modified().ok()) {
        return Ok(());
    }
    if alike.is_none() || original.len() > MAX_COMPARED || fs::read(from)? != fs::read(to)? {
        remove(to)?;
        fs::copy(from, to)?;
    }
    fs::File::open(to)?.set_modified(original.modified()?)
}

/// As [`remove`], unless a link on the way leads out of `top`.
pub fn remove_inside(top: &Path, path: &Path) -> io::Result<()> {
    if leaves(&path.with_file_name(""), top) { Ok(()) } else { remove(path) }
}

/// Removes whatever is at `path`, if anything, and never what a link points to.
pub fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
