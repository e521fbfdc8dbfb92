//! The pool of provider processes, which outlive the runs that use them.
//!
//! A run keeps a process for as long as it has calls left for it. After that the process stays warm
//! for later plans, while the memory budget has room for it. Any number of plans may use one pool at
//! once. Those with the same configuration share a process, and an apply leases its own.
//!
//! | module | job |
//! | --- | --- |
//! | `view`, `phase`, `route` | turn a run's calls into descriptions of the processes that they need |
//! | `table` | decides which process a call gets, and when a process starts and ends |
//! | `budget` | decides when a plan or an apply is admitted, and why that cannot deadlock |
//! | `processes` | carries those decisions out |

mod budget;
mod digest;
mod directory;
mod isolation;
mod phase;
mod processes;
mod profiles;
mod reuse;
mod route;
mod schemas;
mod table;
mod view;
mod waiting;
mod withheld;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tempfile::TempDir;
use tokio::runtime::{Builder, Handle};

pub use self::isolation::Isolation;
use self::processes::Processes;
use self::schemas::SchemaCache;
pub use self::view::Admission;
pub use self::waiting::Wait;
use self::waiting::WaitCounts;
use super::Providers;
use crate::install::InstalledProvider;
use crate::sandbox::SourceDir;
use crate::{addr, aws};

/// The runtime that carries all calls to plugins. It has a single thread, so that the tasks of one
/// call hand over to each other without waking another thread. Nothing slow may run on it.
static CALLS: LazyLock<Handle> = LazyLock::new(|| {
    let start = || {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (handle, thread) = (runtime.handle().clone(), std::thread::Builder::new());
        let run = move || runtime.block_on(std::future::pending::<()>());
        thread.name("providers".into()).spawn(run).map(|_| handle)
    };
    start().expect("the process can start one more thread")
});

/// A pool is cheap to clone. Its processes end when the last clone and the last run are dropped.
#[derive(Clone)]
pub struct Pool {
    /// The runtime on which the built-in provider reads remote states.
    runtime: Handle,
    processes: Arc<Processes>,
    wait_counts: WaitCounts,
    schemas: Arc<SchemaCache>,
    empty_dir: Arc<OnceLock<Option<TempDir>>>,
}

/// How much memory the processes may use, and when a process is replaced.
///
/// Memory means the resident bytes that no file backs. A process is never replaced while a run has
/// calls left for it.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The memory of all processes together. Idle processes are ended to stay within it, and runs
    /// wait to be admitted. A run that needs more than its share exceeds it while that run lasts.
    pub memory_budget: u64,
    /// A limit on the number of processes. A run that needs more has its processes take turns.
    pub processes: Option<usize>,
    /// The time since a process started.
    pub age: Duration,
    /// The time since a process's last call.
    pub idle: Duration,
    pub calls: u64,
    /// The memory of one process.
    pub process_memory: u64,
    /// How often one process is configured again with other tags. Each time leaks about 90 kB, which
    /// Go's collector doubles.
    pub reconfigurations: u32,
    /// How long a call waits for a busy process that it could use next, before it starts another.
    pub patience: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory_budget: 1536 << 20,
            processes: None,
            age: Duration::from_hours(6),
            idle: Duration::from_mins(30),
            calls: 100_000,
            process_memory: 1 << 30,
            reconfigurations: 64,
            patience: Duration::from_secs(3),
        }
    }
}

impl Limits {
    /// How many processes applies may lease. One is left for plans, which would otherwise wait for
    /// as long as it takes to create a database.
    fn apply_processes(&self) -> Option<usize> {
        self.processes.map(|limit| limit.saturating_sub(1).max(1))
    }
}

/// What a run's providers are, and what they may see.
#[derive(Clone)]
pub struct RunSettings {
    /// The executable of every provider but the built-in one.
    pub binaries: BTreeMap<addr::Provider, InstalledProvider>,
    /// The whole environment of the processes. It is part of their key, so a value that changes
    /// with every run, such as a fresh `HOME`, prevents runs from sharing a process.
    pub env: BTreeMap<String, String>,
    /// The namespace and identity. Runs that differ here never share a process.
    pub tenant: String,
    pub directory: Directory,
    /// The identity with which a `terraform_remote_state` is read.
    pub aws: aws::Identity,
    /// The operator isolates its runs' providers. The command line does not.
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
    /// A plan's calls that cannot name a file go to shared processes in an empty directory. All
    /// others go to processes that start in `dir` and end with the run.
    Disposable { root: Arc<SourceDir>, dir: PathBuf },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    pub running: usize,
    /// The memory of the running processes, in bytes, as it was last measured.
    pub memory: u64,
    /// How many processes have been started since the pool was made.
    pub started: u64,
    /// How often a process has been configured again with other tags, which saved a start.
    pub reconfigured: u64,
}

impl Pool {
    /// A pool that keeps schemas in `schema_dir`. It must be made within a Tokio runtime.
    /// If the folder is `None` or cannot be written, each provider is asked once for the pool's life.
    pub fn new(limits: Limits, schema_dir: Option<PathBuf>) -> Self {
        Self {
            runtime: Handle::current(),
            processes: Processes::new(limits),
            wait_counts: WaitCounts::default(),
            schemas: Arc::new(SchemaCache::new(schema_dir)),
            empty_dir: Arc::default(),
        }
    }

    /// One run's providers, for its plan and its apply. No process starts before the first call.
    pub fn run(&self, settings: RunSettings) -> Arc<dyn Providers> {
        Arc::new(view::View::new(self.clone(), settings))
    }

    pub fn stats(&self) -> Stats {
        self.processes.stats()
    }

    /// How many runs are waiting for this reason.
    pub fn waiting(&self, reason: Wait) -> usize {
        lock(&self.wait_counts).get(&reason).copied().unwrap_or_default()
    }

    /// Ends every process that has no call in flight, and waits until they have gone.
    pub async fn shutdown(&self) {
        self.processes.drain().await;
    }

    /// The directory in which shared processes start. If it cannot be made, every run starts its
    /// own processes, which is slower and gives the same results.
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
