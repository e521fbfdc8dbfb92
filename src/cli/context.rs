//! What every command works in: a directory, an environment, a user and a runtime.

use std::cell::OnceCell;
use std::env;
use std::path::{Path, PathBuf};

use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

use super::flags::Input;
use super::ui::Ui;
use super::{Environment, Outcome, files, interrupt};
use crate::aws::{Connections, Identity};
use crate::backend::{self, Backend, DEFAULT_WORKSPACE, Settings};
use crate::diag::Diagnostic;
use crate::install::Installer;
use crate::provider::{Limits, Pool};

/// The process's working directory is the root module's, so relative paths need no care.
pub struct Context {
    pub ui: Ui,
    pub environment: Environment,
    pub inputs: Vec<Input>,
    /// The root module's directory, in full.
    pub dir: PathBuf,
    /// Where the command was started, before `-chdir`.
    pub cwd: PathBuf,
    pub aws: Identity,
    installer: OnceCell<Installer>,
    pool: OnceCell<Pool>,
    /// Set once signals are watched, and cancelled by the second.
    abandon: OnceCell<CancellationToken>,
    /// Never shut down: that would wait for abandoned work, and the process ends with the command.
    runtime: &'static Runtime,
}

impl Context {
    pub fn new(
        ui: Ui,
        mut environment: Environment,
        inputs: Vec<Input>,
        chdir: Option<PathBuf>,
    ) -> Result<Self, Diagnostic> {
        let here = || env::current_dir().map_err(|it| files::failure("find", Path::new("."), &it));
        let cwd = here()?;
        if let Some(dir) = chdir {
            env::set_current_dir(&dir).map_err(|error| files::failure("enter", &dir, &error))?;
        }
        if let Some(file) = environment.get_mut("TF_CLI_CONFIG_FILE").filter(|it| !it.is_empty()) {
            *file = cwd.join(&file).display().to_string();
        }
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime =
            runtime.map_err(|error| Diagnostic::error(format!("Cannot start: {error}")))?;
        Ok(Self {
            ui,
            environment,
            inputs,
            dir: here()?,
            cwd,
            aws: Connections::default().ambient(),
            installer: OnceCell::new(),
            pool: OnceCell::new(),
            abandon: OnceCell::new(),
            runtime: Box::leak(Box::new(runtime)),
        })
    }

    /// Waits for `work` to its end, whatever signals come.
    pub fn finish<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    /// Waits for work that heeds [`Ui::stop`], or until the user interrupts a second time.
    pub fn wait<T>(&self, work: impl Future<Output = T>) -> Result<T, Diagnostic> {
        let done = self.finish(self.watch_signals().run_until_cancelled(work));
        done.ok_or_else(|| {
            Diagnostic::error("Interrupted twice").detail("Work in progress was not waited for.")
        })
    }

    /// Until this is called there is nothing to clean up, and a signal simply ends the process.
    pub fn watch_signals(&self) -> &CancellationToken {
        self.abandon.get_or_init(|| {
            let abandon = CancellationToken::new();
            self.finish(async { interrupt::watch(self.ui.clone(), abandon.clone()) });
            abandon
        })
    }

    /// A variable of the environment, unless it is empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// `.terraform`, which Terraform and OpenTofu may be using too.
    pub fn data_dir(&self) -> &Path {
        Path::new(self.variable("TF_DATA_DIR").unwrap_or(".terraform"))
    }

    /// The selected workspace. The CLIs keep theirs in the same file.
    pub fn workspace(&self) -> Result<String, Diagnostic> {
        let name = match self.variable("TF_WORKSPACE") {
            Some(name) => name.to_owned(),
            None => {
                let stored = files::read_if_present(&self.data_dir().join("environment"))?;
                match String::from_utf8_lossy(&stored.unwrap_or_default()).trim() {
                    "" => DEFAULT_WORKSPACE.to_owned(),
                    name => name.to_owned(),
                }
            }
        };
        backend::check_workspace(&name)?;
        Ok(name)
    }

    pub fn select_workspace(&self, name: &str) -> Result<(), Diagnostic> {
        let dir = self.data_dir();
        std::fs::create_dir_all(dir).map_err(|error| files::failure("create", dir, &error))?;
        files::write(&dir.join("environment"), name.as_bytes(), 0o666)
    }

    pub fn open(&self, settings: &Settings) -> Outcome<Backend> {
        let context =
            backend::Context { dir: ".".into(), confine: None, identity: self.aws.clone() };
        self.finish(Backend::open(settings, &context))
    }

    pub fn installer(&self) -> Result<&Installer, Diagnostic> {
        if let Some(installer) = self.installer.get() {
            return Ok(installer);
        }
        let installer = Installer::new(self.environment.clone(), None)?;
        Ok(self.installer.get_or_init(|| installer))
    }

    pub fn pool(&self) -> Result<&Pool, Diagnostic> {
        let schemas = self.installer()?.cache_dir().join("schemas");
        // One run needs all its configurations at once, and has the machine to itself.
        let limits = Limits { memory_budget: u64::MAX, processes: Some(256), ..Limits::default() };
        let start = async { Pool::new(limits, Some(schemas)) };
        Ok(self.pool.get_or_init(|| self.finish(start)))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.get() {
            // After a second interrupt, the plugins are left to end with this process.
            self.wait(pool.shutdown()).ok();
        }
    }
}
