//! The pool: plugin processes that outlive a run.
//!
//! A run holds no process between its calls. Each call takes one that has the right key, starting
//! it if need be, and gives it back. So a call only ever waits for other calls, and the cap cannot
//! deadlock. See `docs/reference/providers.md`.

mod digest;
mod directory;
mod isolation;
mod schemas;
mod slots;
mod view;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tempfile::TempDir;
use tokio::runtime::{Builder, Handle};

pub use self::isolation::Isolation;
use self::schemas::SchemaCache;
use self::slots::Slots;
use super::Providers;
use crate::install::InstalledProvider;
use crate::{addr, aws};

/// Carries all calls to plugins. On one thread, the tasks of a call pass it on without waking others.
/// Nothing slow may run on it.
static CALLS: LazyLock<Handle> = LazyLock::new(|| {
    let start = || {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (handle, thread) = (runtime.handle().clone(), std::thread::Builder::new());
        let run = move || runtime.block_on(std::future::pending::<()>());
        thread.name("providers".into()).spawn(run).map(|_| handle)
    };
    start().expect("the process can start one more thread")
});

/// Cheap to clone. Its processes end when the last clone and the last run are dropped.
#[derive(Clone)]
pub struct Pool {
    /// Where the built-in provider reads other states.
    runtime: Handle,
    slots: Arc<Slots>,
    schemas: Arc<SchemaCache>,
    empty_dir: Arc<OnceLock<Option<TempDir>>>,
}

/// How many processes there may be, and when one is replaced.
#[derive(Clone, Debug)]
pub struct Limits {
    pub processes: usize,
    /// Since it started.
    pub age: Duration,
    /// Since its last call.
    pub idle: Duration,
    pub calls: u64,
    /// Bytes that are resident and not backed by a file.
    pub memory: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            processes: 16,
            age: Duration::from_hours(6),
            idle: Duration::from_mins(30),
            calls: 100_000,
            memory: 1 << 30,
        }
    }
}

/// What a run's providers are, and what they may see.
#[derive(Clone)]
pub struct RunSettings {
    /// The executable of every provider but the built-in one.
    pub binaries: BTreeMap<addr::Provider, InstalledProvider>,
    /// The whole environment of the processes. It is part of their key, so a value that changes
    /// with every run, such as a fresh `HOME`, keeps them cold.
    pub env: BTreeMap<String, String>,
    /// The namespace and identity. Runs that differ here never share a process.
    pub tenant: String,
    pub directory: Directory,
    /// Who reads a `terraform_remote_state`.
    pub aws: aws::Identity,
    /// The operator's runs have them, and the command line's do not.
    pub isolation: Option<Isolation>,
    /// Paces the calls that the AWS provider makes, and learns where they go.
    pub traffic: Option<Arc<aws::Traffic>>,
}

/// Where relative paths lead. All of these paths are absolute.
#[derive(Clone, Debug)]
pub enum Directory {
    /// The root module's directory, which outlasts the pool. Every process starts there.
    Lasting(PathBuf),
    /// `dir` is the root module in a copy of the source at `root`, which goes away after the run.
    /// A plan's calls that can mean no file go to shared processes in an empty directory. All
    /// others go to processes that start in `dir` and end with the run.
    Disposable { root: PathBuf, dir: PathBuf },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub running: usize,
    /// Since the pool was made.
    pub started: u64,
}

impl Pool {
    /// A pool that keeps schemas in `schema_dir`. It must be made within a Tokio runtime.
    /// If the folder is `None` or cannot be written, each provider is asked once for the pool's life.
    pub fn new(limits: Limits, schema_dir: Option<PathBuf>) -> Self {
        Self {
            runtime: Handle::current(),
            slots: Slots::new(limits),
            schemas: Arc::new(SchemaCache::new(schema_dir)),
            empty_dir: Arc::default(),
        }
    }

    /// One run's providers, for its plan and its apply. Nothing starts until it is called.
    pub fn run(&self, run: RunSettings) -> Arc<dyn Providers> {
        Arc::new(view::View::new(self.clone(), run))
    }

    pub fn stats(&self) -> Stats {
        self.slots.stats()
    }

    /// Ends every process that has no call in flight, and waits until they have gone.
    pub async fn shutdown(&self) {
        self.slots.drain().await;
    }

    /// Where shared processes start. Without it, runs are slower and no less right.
    fn empty_dir(&self) -> Option<&Path> {
        let make = || {
            let read_only = PermissionsExt::from_mode(0o500);
            tempfile::Builder::new().prefix("furrow-empty").permissions(read_only).tempdir().ok()
        };
        self.empty_dir.get_or_init(make).as_ref().map(TempDir::path).filter(|dir| dir.is_dir())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
