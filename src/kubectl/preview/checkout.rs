//! A copy of a local checkout, with what a commit of it would hold.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use walkdir::WalkDir;

use crate::api::{Failure, Reason};
use crate::sandbox::Withheld;

/// Returns `to`.
pub fn copy(dir: &Path, to: &Path) -> Result<PathBuf, Failure> {
    let is_source = |entry: &walkdir::DirEntry| {
        ![".git", ".terraform"].map(OsStr::new).contains(&entry.file_name())
    };
    let copy_all = || -> io::Result<()> {
        fs::read_dir(dir)?;
        fs::create_dir(to)?;
        // Git lists a submodule as one entry, so any entry may be a folder.
        for top in known_to_git(dir).unwrap_or(vec![dir.join("")]) {
            // A file may be deleted, and not yet committed as such.
            if top.symlink_metadata().is_err() {
                continue;
            }
            for entry in
                WalkDir::new(top).follow_root_links(false).into_iter().filter_entry(is_source)
            {
                let entry = entry?;
                copy_one(
                    &entry,
                    &to.join(entry.path().strip_prefix(dir).map_err(io::Error::other)?),
                )?;
            }
        }
        Ok(())
    };
    let failed = |error| {
        Reason::InputMissing.caused_by(error).context(format_args!("cannot copy {}", dir.display()))
    };
    copy_all().map(|()| to.into()).map_err(failed)
}

/// The files that are tracked, or new and not ignored. `None` where Git knows of none.
fn known_to_git(dir: &Path) -> Option<Vec<PathBuf>> {
    let list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate"];
    let listed = Command::new("git").current_dir(dir).args(list).output().ok()?;
    let names = listed.stdout.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    let paths: Vec<_> = names.map(|name| dir.join(OsStr::from_bytes(name))).collect();
    (listed.status.success() && !paths.is_empty()).then_some(paths)
}

fn copy_one(entry: &walkdir::DirEntry, to: &Path) -> io::Result<()> {
    let kind = entry.file_type();
    if let Some(parent) = to.parent().filter(|_| !kind.is_dir()) {
        fs::create_dir_all(parent)?;
    }
    if kind.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(entry.path())?, to)?;
    } else if kind.is_file() {
        let size = fs::copy(entry.path(), to)?;
        let (dir, name) = (to.with_file_name(""), Path::new(entry.file_name()));
        Withheld::if_lfs_pointer(&dir, name, size)?;
    }
    Ok(())
}
