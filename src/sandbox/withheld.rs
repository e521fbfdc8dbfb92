//! Entries of a package that Furrow cannot give as they are meant. Only reading one is an error.
//!
//! Each is replaced by a link to nowhere, whose target says why. So no program can mistake one for
//! the real file, and the mark survives every copy of the package.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use super::remove;

const NOWHERE: &str = "/nonexistent/furrow";
/// How a pointer of Git LFS starts. No pointer is longer than [`MAX_POINTER`] bytes.
const POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1";
const MAX_POINTER: u64 = 1024;
/// How many bytes of a name or a cause are kept.
const MAX_TEXT: usize = 1000;
/// More links than this on one path are taken for a loop, as the kernel takes them.
const MAX_LINKS: usize = 40;

/// It prints as a clause that says why the entry cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Withheld {
    kind: Kind,
    why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Lfs,
    Link,
    Submodule,
    ForbiddenSubmodule,
}

impl Withheld {
    pub fn escaping_link(name: &Path) -> Self {
        Self { kind: Kind::Link, why: format!("the link {name:?} leads out of its repository") }
    }

    /// The submodule `is_forbidden` if the Workspace may not download from its host.
    pub fn submodule(name: &str, cause: &str, is_forbidden: bool) -> Self {
        let why = format!("the submodule {name:?} cannot be fetched: {cause}");
        Self { kind: if is_forbidden { Kind::ForbiddenSubmodule } else { Kind::Submodule }, why }
    }

    /// Whether the entry is a submodule that could not be fetched, so that another try may succeed.
    pub fn may_pass(&self) -> bool {
        matches!(self.kind, Kind::Submodule | Kind::ForbiddenSubmodule)
    }

    pub fn is_forbidden(&self) -> bool {
        self.kind == Kind::ForbiddenSubmodule
    }

    /// Whether the entry is known to stand for one file, and not for a folder.
    pub fn is_file(&self) -> bool {
        self.kind == Kind::Lfs
    }

    /// Withholds the regular file `name` of the folder `top`, if it is a pointer of Git LFS.
    pub fn if_lfs_pointer(top: &Path, name: &Path, size: u64) -> io::Result<()> {
        let (path, mut start) = (top.join(name), [0; POINTER.len()]);
        if !(POINTER.len() as u64..=MAX_POINTER).contains(&size) {
            return Ok(());
        }
        fs::File::open(&path)?.read_exact(&mut start)?;
        if start != POINTER {
            return Ok(());
        }
        let why = format!(
            "{name:?} is kept in Git LFS, which Furrow does not fetch. Commit the file itself, or \
             keep it in a bucket"
        );
        Self { kind: Kind::Lfs, why }.put_at(&path)
    }

    /// Replaces whatever is at `path`.
    pub fn put_at(&self, path: &Path) -> io::Result<()> {
        let why = &self.why[..self.why.floor_char_boundary(MAX_TEXT)];
        let target = format!("{NOWHERE}/{:?}/{}", self.kind, why.replace('\0', ""));
        remove(path).and_then(|()| std::os::unix::fs::symlink(target, path))
    }

    /// The withheld entry that `path` leads to or through, if there is one.
    pub fn on_the_way_to(path: &Path) -> Option<Self> {
        let mut path = PathBuf::from(path);
        for _ in 0..MAX_LINKS {
            let last = path.ancestors().find(|it| it.symlink_metadata().is_ok())?;
            let target = fs::read_link(last).ok().filter(|_| !last.exists())?;
            if let Some(note) = target.to_str().and_then(|it| it.strip_prefix(NOWHERE)) {
                let (name, why) = note.strip_prefix('/')?.split_once('/')?;
                let kinds = [Kind::Lfs, Kind::Link, Kind::Submodule, Kind::ForbiddenSubmodule];
                let kind = kinds.into_iter().find(|kind| format!("{kind:?}") == name)?;
                return Some(Self { kind, why: why.into() });
            }
            path = last.parent()?.join(target);
        }
        None
    }
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.why)
    }
}

impl std::error::Error for Withheld {}
