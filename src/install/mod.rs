//! Providers and modules from registries, mirrors, Git, HTTP and S3, through one cache.
//!
//! An [`Installer`] lives as long as the process. Each run opens a [`Session`] on it with the
//! [`Selections`] of the run before, loads its modules through that, asks it for providers, and
//! keeps the selections for the next run. While they hold, a run reads no network and hashes nothing.
//!
//! Everything here blocks, and nothing reads the process's environment.

mod access;
mod archive;
mod cache;
mod error;
mod hash;
mod hosts;
mod http;
mod modules;
mod providers;
mod registry;
mod selections;
mod settings;
mod syntax;
mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use access::{Access, Credentials};
pub use hosts::Hosts;
pub use modules::{Checkout, Commit, History, Log, Merged, Remote, Retry};
pub use selections::{ModuleSelection, ProviderSelection, Selections};
pub(crate) use {access::is_loopback, access::redacted, http::http_client};

use crate::addr::Provider;
use crate::config::Version;
use crate::diag::{Diagnostic, Diagnostics};
use crate::sandbox::SourceDir;
use cache::Cache;
use http::Http;
use settings::Settings;

/// Every commit of a busy repository passes through the cache of root modules.
const ROOT_IDLE: Duration = Duration::from_secs(2 * 60 * 60);

/// Environment variables.
pub type Environment = BTreeMap<String, String>;

/// This process's own variables, less any that are not UTF-8.
pub fn own_environment() -> Environment {
    let all = std::env::vars_os();
    all.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// The CLI configuration, the cache and the connections that all runs share. Cheap to clone.
#[derive(Clone)]
pub struct Installer {
    settings: Arc<Settings>,
    cache: Cache,
    roots: Cache,
    listings: Arc<modules::Listings>,
    http: Arc<Http>,
}

/// What a session may choose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Chooses what is new, or whose constraint changed: `init`, and every run of the operator.
    Keep,
    /// Chooses everything again, within the lock file: `init -upgrade`.
    Upgrade,
    /// Chooses nothing, and asks for `init` instead: the other commands.
    Frozen,
}

/// One run's installing. It is the [`crate::config::ModuleLoader`]; see also [`Session::providers`].
/// What it has used stays in the cache for as long as it lives.
pub struct Session {
    installer: Installer,
    access: Access,
    hosts: Hosts,
    root: PathBuf,
    /// The top of the source that `root` lies in, if nothing outside it may be touched.
    confine: Option<Arc<SourceDir>>,
    data_dir: PathBuf,
    mode: Mode,
    previous: Selections,
    chosen: Selections,
    copied: tree::Size,
    discovered: Mutex<BTreeMap<String, registry::Services>>,
    warnings: Diagnostics,
}

/// A provider that is ready to be started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstalledProvider {
    pub provider: Provider,
    pub version: Version,
    /// An absolute path without links, in the cache or in a filesystem mirror.
    pub executable: PathBuf,
}

impl Installer {
    /// Reads the CLI configuration that `environment` names. That is the environment of the
    /// process's owner, and also gives `PATH`, the proxies and `SSL_CERT_FILE`.
    ///
    /// Without `cache_dir`, the cache is in `plugin_cache_dir` or the user's cache directory. It is
    /// created when first needed, and may be shared between processes.
    pub fn new(environment: Environment, cache_dir: Option<&Path>) -> Result<Self, Diagnostic> {
        let settings = Settings::load(environment)?;
        let cache = Cache::at(cache_dir.map_or_else(|| settings.cache_dir(), Path::to_owned));
        let http = Arc::new(Http::new(&settings.environment));
        let roots = cache.part("roots", ROOT_IDLE);
        Ok(Self { settings: Arc::new(settings), cache, roots, listings: Arc::default(), http })
    }

    /// Keeps the downloads within this many bytes, unless the runs under way need more.
    #[must_use]
    pub fn with_budget(mut self, bytes: u64) -> Self {
        Cache::share_budget(&mut [&mut self.cache, &mut self.roots], bytes);
        self
    }

    pub fn cache_dir(&self) -> &Path {
        self.cache.dir()
    }

    /// Starts a run on the root module in `root`, which holds the lock file if there is one.
    /// Downloaded modules are copied to `.terraform/modules` there, unless they already are.
    pub fn session(
        &self,
        root: &Path,
        access: Access,
        previous: Selections,
        mode: Mode,
    ) -> Session {
        Session {
            installer: Self {
                cache: self.cache.holding(),
                roots: self.roots.holding(),
                ..self.clone()
            },
            access,
            hosts: Hosts::default(),
            root: root.to_owned(),
            confine: None,
            data_dir: ".terraform".into(),
            mode,
            previous: match mode {
                Mode::Upgrade => {
                    Selections { plugin_dirs: previous.plugin_dirs, ..Selections::default() }
                }
                Mode::Keep | Mode::Frozen => previous,
            },
            chosen: Selections::default(),
            copied: tree::Size::default(),
            discovered: Mutex::default(),
            warnings: self.settings.warnings.clone(),
        }
    }
}

impl Session {
    /// Uses another folder than `.terraform`, as `TF_DATA_DIR` asks.
    #[must_use]
    pub fn with_data_dir(self, data_dir: impl Into<PathBuf>) -> Self {
        Self { data_dir: data_dir.into(), ..self }
    }

    /// Downloads only from `hosts`, and from the mirrors that the process's owner has set up.
    #[must_use]
    pub fn with_hosts(self, hosts: Hosts) -> Self {
        Self { hosts, ..self }
    }

    /// Follows no link out of `source`, in reading the lock file or in copying modules.
    #[must_use]
    pub fn confined_to(self, source: Arc<SourceDir>) -> Self {
        Self { confine: Some(source), ..self }
    }

    /// Moves to another root module, such as one that [`Session::check_out`] brought.
    #[must_use]
    pub fn with_root(self, root: &Path) -> Self {
        Self { root: root.to_owned(), ..self }
    }

    /// What this run has used so far. Keep it once modules and providers are all installed.
    pub fn selections(&self) -> Selections {
        Selections { plugin_dirs: self.previous.plugin_dirs.clone(), ..self.chosen.clone() }
    }

    /// Notices from registries, development overrides, and a missing CLI configuration.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }
}

fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a str> {
    environment.get(name).map(String::as_str).filter(|value| !value.is_empty())
}
