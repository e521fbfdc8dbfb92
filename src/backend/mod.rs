//! Storing and locking state: in a file, in S3, or in a Kubernetes Secret.
//!
//! A [`Backend`] holds one state for each workspace, and a [`Store`] is one of those
//! states. The formats and locks are those of Terraform's backends of the same names, so the CLIs
//! and Furrow can take turns. The rules for serials and lineage are the store's alone; each kind of
//! backend only moves bytes.

mod error;
mod kubernetes;
mod local;
mod lock;
mod s3;
mod settings;
mod store;
mod untidy;

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use md5::{Digest as _, Md5};

pub use error::Error;
pub use lock::LockInfo;
pub use s3::s3_location;
pub use settings::Settings;
pub use store::{Store, Stored, Version};

use crate::aws::Identity;
use crate::diag::{Diagnostic, Diagnostics};
use crate::sandbox::SourceDir;

/// The workspace that always exists.
pub const DEFAULT_WORKSPACE: &str = "default";

/// The largest state that is read.
const MAX_STATE: u64 = 512 << 20;

/// What settings are understood against.
#[derive(Clone, Debug)]
pub struct Context {
    /// The root module's directory, against which relative paths are resolved.
    pub dir: PathBuf,
    /// A directory that no file named by a setting may leave.
    pub confine: Option<Arc<SourceDir>>,
    /// Who reaches S3. It also keeps the clients warm, so opening a backend again costs nothing.
    pub identity: Identity,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Backend(Arc<dyn Storage>);

impl Backend {
    /// Opens a `local` or `s3` backend. No request is sent, unless the settings restrict accounts.
    pub async fn open(settings: &Settings, context: &Context) -> Result<Self, Diagnostics> {
        match settings.kind.as_str() {
            "local" => Ok(Self(Arc::new(local::Local::open(settings, context)?))),
            "s3" => Ok(Self(Arc::new(s3::Bucket::open(settings, context).await?))),
            other => {
                let error = Diagnostic::error(format!("The backend {other:?} is not supported"))
                    .detail("Furrow stores state with the backends \"s3\" and \"local\".");
                Err(settings.locate(error, None).into())
            }
        }
    }

    /// Secrets named `tfstate-WORKSPACE-SUFFIX`, as Terraform's `kubernetes` backend keeps them.
    pub fn kubernetes(client: kube::Client, namespace: &str, suffix: &str) -> Self {
        Self(Arc::new(kubernetes::Namespace::new(client, namespace, suffix)))
    }

    /// The state of one workspace, whether or not it exists yet.
    pub fn store(&self, workspace: &str) -> Result<Store, Error> {
        check_workspace(workspace)?;
        Ok(Store::new(self.0.slot(workspace)?))
    }

    /// `default`, then the others by name.
    pub async fn workspaces(&self) -> Result<Vec<String>, Error> {
        let mut names = self.0.workspaces().await?;
        names.retain(|name| name != DEFAULT_WORKSPACE && check_workspace(name).is_ok());
        names.sort();
        names.dedup();
        names.insert(0, DEFAULT_WORKSPACE.into());
        Ok(names)
    }

    /// Makes a workspace appear in the list. One that exists is left as it is.
    pub async fn create_workspace(&self, name: &str) -> Result<(), Error> {
        let store = self.store(name)?;
        if self.0.make_folder(name)? {
            return Ok(());
        }
        let lock = LockInfo::new("init");
        store.lock(&lock, Duration::ZERO).await?;
        let created = store.create().await;
        created.and(store.unlock(&lock.id).await)
    }

    /// Deletes a workspace with its state, whatever that holds.
    pub async fn delete_workspace(&self, name: &str) -> Result<(), Error> {
        if name == DEFAULT_WORKSPACE {
            return Err(Error::Workspace { name: name.into(), why: "it cannot be deleted" });
        }
        self.store(name)?.delete().await?;
        self.0.remove_folder(name)
    }
}

/// Refuses a name that could not stand unescaped as one segment of a path or URL.
pub fn check_workspace(name: &str) -> Result<(), Error> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c);
    if name.chars().all(allowed) && !["", ".", ".."].contains(&name) {
        return Ok(());
    }
    let why = "a name takes ASCII letters, digits and the signs -_.~$&+=:@";
    Err(Error::Workspace { name: name.into(), why })
}

impl Context {
    /// The file that a setting names. It need not exist.
    fn path(&self, path: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let full = self.dir.join(&path);
        let Some(confine) = &self.confine else { return Ok(full) };
        let stays_inside = || {
            confine.provide(&full).ok()?;
            let existing = full.ancestors().find(|it| it.symlink_metadata().is_ok())?;
            let climbs =
                full.strip_prefix(existing).ok()?.components().any(|it| it == Component::ParentDir);
            Some(
                !climbs
                    && existing
                        .canonicalize()
                        .ok()?
                        .starts_with(confine.top().canonicalize().ok()?),
            )
        };
        match stays_inside() {
            Some(true) => Ok(full),
            _ => Err(Error::Outside(path.as_ref().into())),
        }
    }
}

/// One kind of backend.
#[async_trait]
trait Storage: Send + Sync {
    fn slot(&self, workspace: &str) -> Result<Box<dyn Slot>, Error>;

    /// In any order, with or without the default one.
    async fn workspaces(&self) -> Result<Vec<String>, Error>;

    /// Where a workspace is a folder rather than a state, makes it and says so.
    fn make_folder(&self, _workspace: &str) -> Result<bool, Error> {
        Ok(false)
    }

    fn remove_folder(&self, _workspace: &str) -> Result<(), Error> {
        Ok(())
    }
}

/// The bytes of one state, and its lock.
#[async_trait]
trait Slot: Send + Sync {
    fn location(&self) -> String;

    /// A second location that is searched. See [`untidy`].
    fn untidy_location(&self) -> Option<String> {
        None
    }

    /// Which of the two locations the last read used.
    fn found_at(&self) -> String {
        self.location()
    }

    async fn get(&self) -> Result<Blob, Error>;

    /// As `get`, but content that contradicts its recorded digest is handed over all the same.
    async fn salvage(&self) -> Result<Blob, Error> {
        self.get().await
    }

    /// Replaces the content, provided that it is still one that `known` lists.
    async fn put(&self, bytes: &Bytes, known: &mut Known) -> Result<(), Error>;

    async fn delete(&self) -> Result<(), Error>;

    /// False where the settings ask for no lock, so that taking it keeps nobody out.
    fn has_lock(&self) -> bool {
        true
    }

    /// Tries once. Succeeds if a lock with this id is already held.
    async fn lock(&self, lock: &LockInfo) -> Result<(), Error>;

    async fn holder(&self) -> Result<Option<LockInfo>, Error>;

    async fn unlock(&self, id: &str) -> Result<(), Error>;

    /// Newest first.
    async fn versions(&self) -> Result<Vec<Version>, Error> {
        Ok(Vec::new())
    }

    async fn version(&self, id: &str) -> Result<Bytes, Error> {
        Err(Error::NoVersion { location: self.location(), id: id.into() })
    }

    /// The room that there is, if it is small enough to matter.
    fn room(&self) -> Option<Room> {
        None
    }
}

/// What a slot holds. Where there is no state, there are no bytes.
#[derive(Default)]
struct Blob {
    bytes: Bytes,
    known: Known,
}

/// What a writer may find in the slot without anybody else having written.
#[derive(Default)]
struct Known {
    /// Of what was last read or written, and of later writes whose outcome is in doubt.
    digests: Vec<String>,
    /// S3's name for the first of those.
    etag: Option<String>,
    /// A digest that was on record although it did not match.
    stale_digest: Option<String>,
}

struct Room {
    limit: usize,
    /// How much of it a state file takes.
    measure: fn(&[u8]) -> usize,
}

impl Blob {
    async fn new(bytes: Vec<u8>, etag: Option<String>) -> Result<Self, Error> {
        off_workers(move || {
            let known = Known { digests: vec![digest(&bytes)], etag, stale_digest: None };
            Self { bytes: bytes.into(), known }
        })
        .await
    }
}

impl Known {
    fn covers(&self, found: &Blob) -> bool {
        found.known.digests.iter().any(|digest| self.digests.contains(digest))
    }
}

/// Runs work whose time grows with the state on a thread that may block. A large state takes
/// seconds to parse, and an async worker that is busy so long holds up every other task.
async fn off_workers<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(Error::Unfinished)
}

/// The outcome of releasing two locks that are taken together. A holder that died between the two
/// has only one, so releasing either is success.
fn either_unlocked(first: Result<(), Error>, second: Result<(), Error>) -> Result<(), Error> {
    std::cmp::max_by_key(first, second, |outcome| match outcome {
        Err(Error::NotLocked { .. }) => 0,
        Err(Error::OtherLock { .. }) => 1,
        Ok(()) => 2,
        Err(_) => 3,
    })
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Md5::digest(bytes))
}
