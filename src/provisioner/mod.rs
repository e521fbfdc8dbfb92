//! The provisioners `local-exec`, `remote-exec` and `file`.
//!
//! The engine decides when one runs, what its failure means and whether its output may be shown.
//! Here it is given evaluated, unmarked settings, and runs.

mod connection;
mod local;
mod output;
mod remote;
mod scp;
mod settings;
mod ssh;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use crate::aws::Renewed;
use crate::diag::{Diagnostic, Diagnostics};
use crate::provider::Block;
use crate::sandbox::{self, Group, Sandbox, SourceDir};
use crate::value::Value;
use output::Output;

pub use settings::connection_schema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    LocalExec,
    RemoteExec,
    File,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::LocalExec, Self::RemoteExec, Self::File];

    /// The provisioner that a block's label names.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::LocalExec => "local-exec",
            Self::RemoteExec => "remote-exec",
            Self::File => "file",
        }
    }

    /// The settings of its block, less `when`, `on_failure` and `connection`.
    pub fn schema(self) -> &'static Block {
        settings::schema(self)
    }
}

/// The machine on which provisioners start. The default allows none.
#[derive(Clone, Debug, Default)]
pub struct Host {
    pub allowed: BTreeSet<Kind>,
    /// Where relative paths start, and where commands run.
    pub dir: PathBuf,
    /// A directory outside which nothing may be read for upload.
    pub confine: Option<Arc<SourceDir>>,
    /// The whole environment of a command. `HOME` and `SSH_AUTH_SOCK` are read here too.
    pub env: BTreeMap<OsString, OsString>,
    /// What replaces the AWS keys in `env`, as each command starts.
    pub keys: Option<Renewed>,
    /// The operator's commands run in one, and never outlive it.
    pub sandbox: Option<Sandbox>,
    /// What commands in the sandbox have left running, such as a tunnel. It ends with the last clone.
    pub background: Arc<Mutex<Vec<Group>>>,
}

impl Host {
    /// The command line's: everything is allowed, with this process's environment.
    pub fn local(dir: impl Into<PathBuf>) -> Self {
        let env = std::env::vars_os().collect();
        Self { allowed: Kind::ALL.into(), dir: dir.into(), env, ..Self::default() }
    }

    /// Checks, while planning, that `kind` is allowed and that its settings make sense as far as
    /// they are known. The diagnostics have no span.
    pub fn validate(&self, kind: Kind, config: &Value) -> Diagnostics {
        if !self.allowed.contains(&kind) {
            let refusal = format!("The provisioner \"{}\" is not allowed here", kind.name());
            let remedy = "An administrator can grant it under `provisioners`, in a WorkspacePolicy \
                          or in the chart's defaultPolicy.";
            return Diagnostic::error(refusal).detail(remedy).into();
        }
        let summary = format!("Invalid settings for \"{}\"", kind.name());
        settings::problems(kind, config).map(|it| Diagnostic::error(&summary).detail(it)).collect()
    }

    /// Runs a provisioner to its end. The diagnostic has no span, and unless `job.hidden` it may
    /// quote the settings and the output.
    ///
    /// Cancelling `stop` ends the command or connection, and the run fails.
    pub async fn run(&self, job: Job<'_>, stop: &CancellationToken) -> Result<(), Diagnostic> {
        if let Some(problem) = self.validate(job.kind, job.config).into_iter().next() {
            return Err(problem);
        }
        // A command may read any file of the source.
        if let Some(source) = &self.confine {
            let unstarted = |why| Diagnostic::error(format!("The provisioner cannot start: {why}"));
            source.provide_all().map_err(unstarted)?;
        }
        let mut output = Output::new(job.output, job.hidden);
        let result = match job.kind {
            _ if stop.is_cancelled() => Err(Error::Stopped),
            Kind::LocalExec => local::run(self, job.config, &mut output, stop).await,
            Kind::RemoteExec | Kind::File => remote::run(self, &job, &mut output, stop).await,
        };
        output.flush();
        result.map_err(|error| {
            Diagnostic::error(format!("The provisioner \"{}\" failed", job.kind.name()))
                .detail(error.explain(&output, job.hidden))
        })
    }

    /// Runs a program as `local-exec` would. The caller must have checked that this is allowed.
    pub async fn execute(
        &self,
        program: Program<'_>,
        hidden: bool,
        output: &(dyn Fn(&str) + Sync),
        stop: &CancellationToken,
    ) -> Result<(), Unfinished> {
        let provided = self.confine.as_ref().map_or(Ok(()), |source| source.provide_all());
        provided.map_err(|why| Unfinished::Other(format!("It cannot start: {why}.")))?;
        let mut output = Output::new(output, hidden);
        let result = local::execute(self, program, &mut output, stop).await;
        output.flush();
        result.map_err(|error| match error {
            Error::Exited(_) => Unfinished::Exited(error.explain(&output, hidden)),
            _ => Unfinished::Other(error.explain(&output, hidden)),
        })
    }

    /// A path from the settings, with `~` and relative paths resolved.
    fn path(&self, text: &str) -> PathBuf {
        match (Path::new(text).strip_prefix("~"), self.env.get(OsStr::new("HOME"))) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => self.dir.join(text),
        }
    }

    /// `path`, if it may be read.
    fn readable(&self, path: &Path) -> io::Result<PathBuf> {
        sandbox::confined(path, self.confine.as_deref())
    }

    /// Opens a regular file that may be read, and gives its size.
    fn open(&self, path: &Path) -> io::Result<(tokio::fs::File, u64)> {
        if !self.readable(path)?.metadata()?.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        let file = sandbox::open(path, self.confine.as_deref())?;
        let size = file.metadata()?.len();
        Ok((file.into(), size))
    }
}

/// Why a run failed. Each is a sentence less its full stop.
#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("It was stopped before it had finished")]
    Stopped,
    #[error("The connection block is not usable: {0}")]
    Connection(String),
    #[error("Could not connect to {target} within {seconds} s: {cause}")]
    Unreachable {
        target: String,
        seconds: f64,
        #[source]
        cause: ssh::Refusal,
    },
    #[error("The SSH connection failed: {0}")]
    Ssh(#[from] russh::Error),
    #[error("Could not read {}: {cause}", path.display())]
    File {
        path: PathBuf,
        #[source]
        cause: io::Error,
    },
    #[error("Could not run {program}: {cause}")]
    Start {
        program: String,
        #[source]
        cause: io::Error,
    },
    #[error("Could not upload: {0}")]
    Upload(String),
    #[error("The command ended with {0}")]
    Exited(String),
}

impl Error {
    fn explain(&self, output: &Output<'_>, hidden: bool) -> String {
        match self {
            Self::File { .. } | Self::Start { .. } | Self::Upload(_) if hidden => {
                "A file could not be read, written or run. A setting is sensitive, so no more is \
                 shown."
                    .into()
            }
            Self::Exited(_) => format!("{self}.{}", output.last_lines()),
            _ => format!("{self}."),
        }
    }
}

/// Why a [`Program`] has not succeeded, in whole sentences.
#[derive(Debug, thiserror::Error)]
pub enum Unfinished {
    /// The program ran, and reported a failure.
    #[error("{0}")]
    Exited(String),
    #[error("{0}")]
    Other(String),
}

/// One run of a command, with no shell around it.
pub struct Program<'a> {
    /// The program and its arguments. There is at least one word.
    pub words: Vec<&'a str>,
    pub dir: PathBuf,
    /// They are added to the host's variables.
    pub env: Vec<(&'a str, &'a str)>,
    /// If there is one, it receives the standard output, apart from the standard error.
    pub stdout: Option<std::fs::File>,
}

/// One run of a provisioner.
pub struct Job<'a> {
    pub kind: Kind,
    /// Decoded by [`Kind::schema`]: known and unmarked.
    pub config: &'a Value,
    /// The resource's `connection` block if any, then the provisioner's, decoded by
    /// [`connection_schema`]. A later one overrides an earlier, setting by setting.
    pub connections: &'a [Value],
    /// Whether `config` held anything marked. Then the output is one line that says so.
    pub hidden: bool,
    /// Gets each line of output, without its line break.
    pub output: &'a (dyn Fn(&str) + Sync),
}
