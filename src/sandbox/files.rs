//! Reading on a Workspace's behalf, without leaving its source by `..` or by a link.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};

use super::{Extent, SourceDir, Withheld};

/// The mode of a file that came from a Secret. ssh refuses a key that others can read. The sticky
/// bit means nothing on a file, and here tells its readers to mark what they make of it.
pub const SECRET_MODE: u32 = 0o1600;

/// Whether the file was written with [`SECRET_MODE`]. Without a `root`, none was.
pub fn is_secret(path: &Path, root: Option<&SourceDir>) -> bool {
    root.is_some() && path.metadata().is_ok_and(|it| it.mode() & SECRET_MODE == SECRET_MODE)
}

/// `path` with its links followed, unless that leads outside `root`. The refusal is the same
/// whether or not anything is there. It has `root` provide the path first.
pub fn confined(path: &Path, root: Option<&SourceDir>) -> io::Result<PathBuf> {
    let Some(root) = root else { return check_not_withheld(path, None).map(|()| path.into()) };
    root.note_read(path, Extent::Entry);
    root.provide(path)?;
    resolve_inside(path, root.top())
        .or_else(|error| check_not_withheld(path, Some(root)).and(Err(error)))
}

/// Fails if `path` leads to a [`Withheld`] entry. `root` remembers that, so that `try` cannot hide it.
pub fn check_not_withheld(path: &Path, root: Option<&SourceDir>) -> io::Result<()> {
    let Some(withheld) = Withheld::on_the_way_to(path) else { return Ok(()) };
    root.inspect(|root| root.remember(withheld.clone()));
    Err(io::Error::other(withheld))
}

fn resolve_inside(path: &Path, root: &Path) -> io::Result<PathBuf> {
    let root = root.canonicalize()?;
    let inside = |path: &Path| path.canonicalize().ok().filter(|real| real.starts_with(&root));
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok());
    match existing.and_then(inside) {
        Some(real) if existing == Some(path) => Ok(real),
        Some(_) => Err(path.symlink_metadata().err().unwrap_or(ErrorKind::NotFound.into())),
        None => Err(io::Error::new(ErrorKind::PermissionDenied, "it lies outside the source")),
    }
}

/// Whether `path`, which need not exist, leads outside `root`.
pub fn leaves(path: &Path, root: &Path) -> bool {
    resolve_inside(path, root).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

/// Opens a file for reading. Under a `root`, it must be a regular file inside that folder, even if
/// a command is putting links or pipes in its way meanwhile.
pub fn open(path: &Path, root: Option<&SourceDir>) -> io::Result<File> {
    if root.is_none() {
        return File::open(confined(path, root)?);
    }
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOFOLLOW;
    let file = File::from(open_without_links(&confined(path, root)?, flags)?);
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

fn open_without_links(path: &Path, flags: OFlags) -> rustix::io::Result<rustix::fd::OwnedFd> {
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{CWD, ResolveFlags, openat2};
        match openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS) {
            // The kernel, or the container's filter of system calls, is older than Landlock.
            Err(rustix::io::Errno::NOSYS | rustix::io::Errno::PERM) => {}
            opened => return opened,
        }
    }
    rustix::fs::open(path, flags, Mode::empty())
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn only_a_regular_file_inside_is_opened() {
        let top = tempfile::tempdir().unwrap();
        let root = top.path().join("source");
        std::fs::create_dir(&root).unwrap();
        for file in [root.join("own"), top.path().join("canary")] {
            std::fs::write(file, "").unwrap();
        }
        for (link, target) in [("in", "own"), ("out", "../canary"), ("up", "..")] {
            symlink(target, root.join(link)).unwrap();
        }
        rustix::fs::mkfifoat(rustix::fs::CWD, root.join("pipe"), Mode::RWXU).unwrap();
        let source = SourceDir::complete(&root);
        let said =
            |name: &str| open(&root.join(name), Some(&source)).err().map(|it| it.to_string());
        assert_eq!(["own", "in", "up/source/own"].map(said), [None, None, None]);
        for name in ["../canary", "../absent", "out", "up/canary", "up/absent"] {
            assert_eq!(said(name).unwrap(), "it lies outside the source", "{name}");
        }
        assert_eq!(said("pipe").unwrap(), "it is not a regular file");
        assert_eq!(open(&root.join("a/b"), Some(&source)).unwrap_err().kind(), ErrorKind::NotFound);
    }
}
