//! The digests and ids that tell processes, runs and binaries apart.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use sha2::{Digest as _, Sha256};

/// Stands for a list of byte strings. Those may hold credentials, which a digest does not retain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Digest(pub(super) [u8; 32]);

/// An id that is unique within this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Id(pub(super) u64);

impl Digest {
    pub(super) fn of<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update(part.len().to_le_bytes());
            hash.update(part);
        }
        Self(hash.finalize().into())
    }

    /// Identifies an executable, and is the same for every link to it. Reading a gigabyte to hash it would
    /// cost more than the schema call that this saves.
    pub(super) fn of_binary(path: &Path) -> io::Result<Self> {
        let file = std::fs::metadata(path)?;
        let (seconds, nanoseconds) =
            (file.mtime().cast_unsigned(), file.mtime_nsec().cast_unsigned());
        let facts =
            [file.dev(), file.ino(), file.size(), seconds, nanoseconds].map(u64::to_le_bytes);
        Ok(Self::of([facts.as_flattened(), path.file_name().unwrap_or_default().as_bytes()]))
    }
}

impl Id {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
