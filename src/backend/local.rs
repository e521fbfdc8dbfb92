//! State in files beside the configuration.
//!
//! The lock is the CLIs' own: an `fcntl` lock on the state file, described in a file beside it.
//! Such a lock belongs to the inode, so the state is written in place, never renamed into place.
//! And closing any descriptor of the file drops it, so all access goes through the one that is held.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use super::settings::Reader;
use super::untidy::TwoLocations;
use super::{
    Blob, Context, DEFAULT_WORKSPACE, Error, Known, LockInfo, MAX_STATE, Settings, Slot, Storage,
    digest,
};
use crate::diag::Diagnostics;
use crate::lang::functions::clean_path;
use crate::sandbox::{self, SourceDir};

const FILE_NAME: &str = "terraform.tfstate";

pub(super) struct Local {
    context: Context,
    path: PathBuf,
    workspace_dir: PathBuf,
}

impl Local {
    pub fn open(settings: &Settings, context: &Context) -> Result<Self, Diagnostics> {
        let mut read = Reader::new(settings);
        let path = read.string("path").unwrap_or(FILE_NAME.into()).into();
        let workspace_dir =
            read.string("workspace_dir").unwrap_or("terraform.tfstate.d".into()).into();
        read.finish(Self { context: context.clone(), path, workspace_dir })
    }

    fn folder(&self, workspace: &str) -> Result<PathBuf, Error> {
        self.context.path(clean_path(&self.workspace_dir.join(workspace)))
    }

    fn file(&self, path: PathBuf) -> Box<dyn Slot> {
        let backup = path.with_added_extension("backup");
        let confine = self.context.confine.clone();
        Box::new(StateFile { confine, ..StateFile::new(path, Some(backup)) })
    }
}

#[async_trait]
impl Storage for Local {
    fn slot(&self, workspace: &str) -> Result<Box<dyn Slot>, Error> {
        if workspace == DEFAULT_WORKSPACE {
            return Ok(self.file(self.context.path(&self.path)?));
        }
        let written = self.workspace_dir.join(workspace).join(FILE_NAME);
        let tidy = self.context.path(clean_path(&written))?;
        // The two spellings are two files only where `..` follows a symbolic link.
        let is_another =
            |it: &PathBuf| it.exists() && it.canonicalize().ok() != tidy.canonicalize().ok();
        Ok(match self.context.path(written).ok().filter(is_another) {
            Some(untidy) => Box::new(TwoLocations::new(self.file(tidy), self.file(untidy))),
            None => self.file(tidy),
        })
    }

    async fn workspaces(&self) -> Result<Vec<String>, Error> {
        let tidy = self.context.path(clean_path(&self.workspace_dir))?;
        let mut names = Vec::new();
        for dir in [tidy].into_iter().chain(self.context.path(&self.workspace_dir)) {
            let entries = if_present(fs::read_dir(&dir)).map_err(failed("list", &dir))?;
            let folders = entries.into_iter().flatten().flatten().filter(|it| it.path().is_dir());
            names.extend(folders.filter_map(|folder| folder.file_name().into_string().ok()));
        }
        Ok(names)
    }

    fn make_folder(&self, workspace: &str) -> Result<bool, Error> {
        if workspace != DEFAULT_WORKSPACE {
            let folder = self.folder(workspace)?;
            fs::create_dir_all(&folder).map_err(failed("create", &folder))?;
        }
        Ok(true)
    }

    fn remove_folder(&self, workspace: &str) -> Result<(), Error> {
        let folder = self.folder(workspace)?;
        if_present(fs::remove_dir_all(&folder)).map(drop).map_err(failed("delete", &folder))
    }
}

pub(super) struct StateFile {
    path: PathBuf,
    confine: Option<Arc<SourceDir>>,
    inner: Mutex<Inner>,
}

struct Inner {
    held: Option<Held>,
    /// Taken at the first write, so the backup is the state from before the run.
    backup: Option<PathBuf>,
}

struct Held {
    file: File,
    lock: LockInfo,
    /// The file exists only to be locked, unless something has been written since.
    created: bool,
}

impl StateFile {
    pub fn new(path: PathBuf, backup: Option<PathBuf>) -> Self {
        Self { path, confine: None, inner: Mutex::new(Inner { held: None, backup }) }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// `.terraform.tfstate.SUFFIX`.
    fn beside(&self, suffix: &str) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.path.with_file_name(format!(".{}.{suffix}", name.trim_start_matches('.')))
    }

    fn open(&self) -> io::Result<File> {
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::options().read(true).write(true).create(true).truncate(false).open(&self.path)
    }

    fn content(&self, mut file: &File) -> Result<Vec<u8>, Error> {
        let size = file.metadata().map_err(failed("read", &self.path))?.len();
        if size > MAX_STATE {
            return Err(Error::TooLarge { location: self.location(), size, limit: MAX_STATE });
        }
        let mut bytes = Vec::new();
        let read = file.rewind().and_then(|()| file.take(MAX_STATE).read_to_end(&mut bytes));
        read.map_err(failed("read", &self.path))?;
        Ok(bytes)
    }

    /// A whole copy stands beside the file while it is overwritten, in case the machine stops.
    fn overwrite(&self, file: &File, bytes: &[u8]) -> io::Result<()> {
        let copy = self.beside("new");
        write_like(file, &copy, bytes)?;
        file.write_all_at(bytes, 0)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_data()?;
        fs::remove_file(copy)
    }

    /// Locks the file, or returns `None` if another process has.
    fn try_lock(&self) -> io::Result<Option<File>> {
        loop {
            let file = self.open()?;
            match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
                Err(Errno::AGAIN | Errno::ACCESS) => return Ok(None),
                outcome => outcome?,
            }
            // The last holder may have removed the file between our opening and locking it.
            let inode = if_present(fs::metadata(&self.path))?.map(|it| it.ino());
            if inode == Some(file.metadata()?.ino()) {
                return Ok(Some(file));
            }
        }
    }

    /// What the file beside the state says. A process that was killed leaves it behind.
    fn described_holder(&self) -> Option<LockInfo> {
        LockInfo::from_json(&fs::read(self.beside("lock.info")).ok()?, "").ok()
    }

    fn is_locked_elsewhere(&self) -> bool {
        let shared = |file| fcntl_lock(file, FlockOperation::NonBlockingLockShared);
        File::open(&self.path)
            .is_ok_and(|file| matches!(shared(file), Err(Errno::AGAIN | Errno::ACCESS)))
    }
}

#[async_trait]
impl Slot for StateFile {
    fn location(&self) -> String {
        self.path.strip_prefix(".").unwrap_or(&self.path).display().to_string()
    }

    async fn get(&self) -> Result<Blob, Error> {
        let bytes = match &self.inner().held {
            Some(held) => self.content(&held.file)?,
            None => {
                let file = if_present(sandbox::open(&self.path, self.confine.as_deref()));
                let file = file.map_err(failed("read", &self.path))?;
                file.map_or(Ok(Vec::new()), |file| self.content(&file))?
            }
        };
        Blob::new(bytes, None).await
    }

    async fn put(&self, bytes: &Bytes, known: &mut Known) -> Result<(), Error> {
        let inner = &mut *self.inner();
        let unlocked;
        let file = match &inner.held {
            Some(held) => &held.file,
            None => {
                unlocked = self.open().map_err(failed("write", &self.path))?;
                &unlocked
            }
        };
        let previous = self.content(file)?;
        // An editor or `git checkout` puts a new file in the place of the one that is held.
        let inode = |metadata: io::Result<fs::Metadata>| metadata.map(|it| it.ino()).ok();
        let is_swapped = inode(file.metadata()) != inode(fs::metadata(&self.path));
        if is_swapped || !known.digests.contains(&digest(&previous)) {
            return Err(Error::Conflict { location: self.location() });
        }
        if let Some(backup) = inner.backup.as_ref().filter(|_| !previous.is_empty()) {
            write_like(file, backup, &previous).map_err(failed("write", backup))?;
        }
        inner.backup = None;
        self.overwrite(file, bytes).map_err(failed("write", &self.path))
    }

    async fn delete(&self) -> Result<(), Error> {
        if_present(fs::remove_file(&self.path)).map(drop).map_err(failed("delete", &self.path))
    }

    async fn lock(&self, lock: &LockInfo) -> Result<(), Error> {
        let (mut inner, location) = (self.inner(), self.location());
        if let Some(held) = &inner.held {
            return lock.against(held.lock.clone(), location);
        }
        let created = !self.path.exists();
        let Some(file) = self.try_lock().map_err(failed("lock", &self.path))? else {
            return Err(match self.described_holder() {
                Some(holder) => Error::Locked { location, holder: holder.into() },
                None => Error::LockedByProcess { location },
            });
        };
        let description = self.beside("lock.info");
        fs::write(&description, lock.to_json(&location)).map_err(failed("write", &description))?;
        inner.held = Some(Held { file, lock: lock.clone(), created });
        Ok(())
    }

    async fn holder(&self) -> Result<Option<LockInfo>, Error> {
        Ok(match &self.inner().held {
            Some(held) => Some(held.lock.clone()),
            None => self.described_holder().filter(|_| self.is_locked_elsewhere()),
        })
    }

    async fn unlock(&self, id: &str) -> Result<(), Error> {
        let (mut inner, location) = (self.inner(), self.location());
        let Some(held) = inner.held.take_if(|held| held.lock.id == id) else {
            return Err(match &inner.held {
                None if self.is_locked_elsewhere() => Error::LockedByProcess { location },
                held => Error::not_held(location, id, held.as_ref().map(|it| it.lock.clone())),
            });
        };
        let mut leftovers = vec![self.beside("lock.info")];
        let is_empty = |metadata: io::Result<fs::Metadata>| metadata.is_ok_and(|it| it.len() == 0);
        if held.created && is_empty(fs::metadata(&self.path)) {
            leftovers.push(self.path.clone());
        }
        let remove = |path: &PathBuf| {
            if_present(fs::remove_file(path)).map(drop).map_err(failed("delete", path))
        };
        leftovers.iter().try_for_each(remove)
    }
}

/// Writes a copy of a state durably, and no more readable than the original.
fn write_like(original: &File, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mode = original.metadata()?.mode() & 0o666;
    let mut copy = File::options().write(true).create(true).truncate(true).mode(mode).open(path)?;
    copy.write_all(bytes)?;
    if copy.metadata()?.is_file() { copy.sync_data() } else { Ok(()) }
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn failed(step: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| Error::Failed { step, location: path.display().to_string(), reason: error.into() }
}
