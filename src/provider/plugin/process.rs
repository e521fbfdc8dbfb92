//! One running plugin: its start, handshake, output, crash and end.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use prost::Message;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::grpc::{Connection, Failure};
use super::meter::Meter;
use super::spawn::spawn;
use super::{Method, Protocol, wire};
use crate::addr;
use crate::diag::Diagnostic;
use crate::sandbox::{Group, Sandbox};

/// Tells a plugin that it was not started by hand.
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const HANDSHAKE_TIME: Duration = Duration::from_secs(60);
const EXIT_TIME: Duration = Duration::from_secs(2);
const PROBE_TIME: Duration = Duration::from_secs(10);
const MISSED_PROBES: u32 = 3;
const LINE_LIMIT: u64 = 4096;
const LINES_KEPT: usize = 20;

/// How to start a provider.
#[derive(Clone)]
pub struct Launch {
    pub provider: addr::Provider,
    pub binary: PathBuf,
    pub env: Arc<BTreeMap<String, String>>,
    pub dir: PathBuf,
    /// In it, the provider also gets a folder of its own, as `HOME` and `TMPDIR` unless `env` has them.
    pub sandbox: Option<Sandbox>,
    /// What it starts must be ended with it, even if this process is killed.
    pub starts_programs: bool,
}

/// Dropping it kills the child.
pub struct Process {
    provider: addr::Provider,
    protocol: Protocol,
    connection: Connection,
    child: Supervised,
    meter: Meter,
    folder: Mutex<Option<tempfile::TempDir>>,
}

/// A child, and the task that reads its standard error and reaps it.
struct Supervised {
    pid: Option<u32>,
    exit: watch::Receiver<Option<Exit>>,
    kill: CancellationToken,
    _kill_on_drop: DropGuard,
}

#[derive(Clone)]
struct Exit {
    status: String,
    /// The start of a panic, or else the last lines written.
    output: String,
    panicked: bool,
}

#[derive(Debug, thiserror::Error)]
enum StartError {
    #[error("No directory could be made for its socket: {0}.")]
    SocketDir(io::Error),
    #[error("It could not be run: {0}.")]
    Spawn(io::Error),
    #[error("It ended before it was ready ({0}).\n{1}")]
    Ended(String, String),
    #[error("It was not ready after {} seconds.", HANDSHAKE_TIME.as_secs())]
    Silent,
    #[error("It is no provider, or speaks neither protocol 5 nor 6. Its first line was {0:?}.")]
    Handshake(String),
    #[error("Its socket could not be reached: {0}.")]
    Connect(io::Error),
}

impl Process {
    pub async fn start(launch: &Launch) -> Result<Self, Diagnostic> {
        Self::try_start(launch).await.map_err(|error| {
            let detail = format!("The executable is {}. {error}", launch.binary.display());
            Diagnostic::error(format!("Cannot start the provider {}", launch.provider.short()))
                .detail(detail.trim_end())
                .transient()
        })
    }

    async fn try_start(launch: &Launch) -> Result<Self, StartError> {
        let socket_dir = socket_dir().map_err(StartError::SocketDir)?;
        let (command, group) = command(launch, socket_dir.path()).map_err(StartError::Spawn)?;
        let mut child = spawn(command).await.map_err(StartError::Spawn)?;
        let mut stdout = BufReader::new(child.stdout.take().expect("standard output is piped"));
        let child = Supervised::new(child, group);

        let (protocol, socket) = handshake(&mut stdout, &child).await?;
        tokio::spawn(async move { tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await });
        let stream = UnixStream::connect(&socket).await.map_err(StartError::Connect)?;
        // The socket goes, so that nobody else can connect. Its folder stays only if it is a home.
        if socket.parent() == Some(socket_dir.path()) {
            let _ = std::fs::remove_file(&socket);
        }
        let folder = Mutex::new(launch.sandbox.is_some().then_some(socket_dir));
        let connection = Connection::over(stream).await;
        let connection =
            connection.map_err(|error| StartError::Connect(io::Error::other(error)))?;
        // What a plugin prints from now on comes this way, and blocks the plugin if it is not read.
        tokio::spawn(connection.clone().drain("/plugin.GRPCStdio/StreamStdio"));

        tracing::debug!(provider = %launch.provider, pid = child.pid, "started a provider");
        let meter = Meter::new(child.pid);
        Ok(Self { provider: launch.provider.clone(), protocol, connection, child, meter, folder })
    }

    pub(in crate::provider) fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub(in crate::provider) fn meter(&self) -> &Meter {
        &self.meter
    }

    /// Dropping the future cancels the call in the provider.
    pub(in crate::provider) async fn call(
        &self,
        method: Method,
        request: Bytes,
    ) -> Result<Bytes, Diagnostic> {
        let _in_flight = self.meter.count(&request);
        let call = method.name(self.protocol);
        let path = format!("/tfplugin{}.Provider/{call}", self.protocol as u8);
        let name = || self.provider.short();
        let reply = async {
            if method != Method::List {
                return self.connection.call(&path, request).await;
            }
            let replies = self.connection.call_for_stream(&path, request).await?;
            Ok(wire::Gathered { replies }.encode_to_vec().into())
        };
        let failure = tokio::select! {
            biased;
            reply = reply => match reply {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            },
            () = self.until_silent() => {
                self.kill();
                let hung = Diagnostic::error(format!("The provider {} hung, and was killed", name()));
                return Err(hung.detail(format!("It stopped answering during {call}.")).transient());
            }
        };
        let name = name();
        if matches!(failure, Failure::Unimplemented) {
            // A provider from before resource identities has no schemas for them.
            if method == Method::IdentitySchemas {
                return Ok(Bytes::new());
            }
            return Err(Diagnostic::error(format!("The provider {name} does not offer {call}"))
                .detail("A newer version of it may."));
        }
        let broken = matches!(failure, Failure::Broken(_));
        let wait = if broken { EXIT_TIME } else { Duration::from_millis(100) };
        let failure = match self.child.exit_within(wait).await {
            // Lines other than a panic are logs, which may hold secrets.
            Some(Exit { status, output, panicked }) => {
                let output = if panicked { format!("\n\n{output}") } else { String::new() };
                Diagnostic::error(format!("The provider {name} crashed"))
                    .detail(format!("It ended during {call} ({status}).{output}"))
            }
            None => Diagnostic::error(format!("The provider {name} failed in {call}"))
                .detail(failure.to_string()),
        };
        if broken {
            self.child.kill.cancel();
        }
        Err(failure.transient())
    }

    /// Ends when the process answers nothing at all, which a call that is only slow never causes.
    /// One probe is not enough, as it may be this process that was stopped.
    async fn until_silent(&self) {
        let mut missed = 0;
        while missed < MISSED_PROBES {
            if missed == 0 {
                tokio::time::sleep(PROBE_TIME).await;
            }
            let probe = self.connection.call("/grpc.health.v1.Health/Check", Bytes::new());
            missed = if timeout(PROBE_TIME, probe).await.is_ok() { 0 } else { missed + 1 };
        }
    }

    pub fn kill(&self) {
        self.child.kill.cancel();
    }

    pub fn is_alive(&self) -> bool {
        self.child.exit.borrow().is_none() && !self.child.kill.is_cancelled()
    }

    /// The resident bytes that no file backs, where the system tells.
    pub fn memory(&self) -> Option<u64> {
        let text = std::fs::read_to_string(format!("/proc/{}/statm", self.child.pid?)).ok()?;
        let mut pages = text.split(' ').skip(1).map(|count| count.parse::<u64>().ok());
        let (resident, shared) = (pages.next()??, pages.next()??);
        Some(resident.saturating_sub(shared) * rustix::param::page_size() as u64)
    }

    /// Asks the plugin to exit, kills it if it does not, and waits until it has gone.
    pub async fn end(&self) {
        let politely = async {
            // The plugin usually exits before it answers.
            let path = "/plugin.GRPCController/Shutdown";
            let _ = self.connection.call(path, Bytes::new()).await;
            self.child.exit_within(EXIT_TIME).await
        };
        let _ = timeout(EXIT_TIME, politely).await;
        self.child.kill.cancel();
        self.child.exit_within(EXIT_TIME).await;
        // It may have left any number of files.
        let folder = self.folder.lock().unwrap_or_else(PoisonError::into_inner).take();
        let _ = tokio::task::spawn_blocking(|| drop(folder)).await;
    }
}

impl Supervised {
    fn new(mut child: Child, group: Option<Group>) -> Self {
        let (pid, kill) = (child.id(), CancellationToken::new());
        let stderr =
            tokio::spawn(last_words(child.stderr.take().expect("standard error is piped")));
        let (report, exit) = watch::channel(None);
        let killed = kill.clone();
        tokio::spawn(async move {
            if killed.run_until_cancelled(child.wait()).await.is_none()
                && let Some(leader) = pid.and_then(|pid| Pid::from_raw(pid.cast_signed()))
            {
                // It is not reaped yet, so the number is still its own.
                let _ = (kill_process_group(leader, Signal::KILL), child.start_kill());
            }
            drop(group);
            let status = child.wait().await.map_or_else(|e| e.to_string(), |it| it.to_string());
            // A grandchild may hold the pipe open for ever.
            let words = timeout(Duration::from_millis(500), stderr).await;
            let (output, panicked) = words.ok().and_then(Result::ok).unwrap_or_default();
            report.send_replace(Some(Exit { status, output, panicked }));
        });
        Self { pid, exit, _kill_on_drop: kill.clone().drop_guard(), kill }
    }

    async fn exit_within(&self, time: Duration) -> Option<Exit> {
        let mut exit = self.exit.clone();
        timeout(time, exit.wait_for(Option::is_some)).await.ok()?.ok()?.clone()
    }
}

/// A socket's path is limited to about a hundred bytes, which a long `TMPDIR` would use up.
fn socket_dir() -> io::Result<tempfile::TempDir> {
    let usual = std::path::absolute(std::env::temp_dir())?;
    let parent = if usual.as_os_str().len() <= 64 { usual } else { "/tmp".into() };
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    tempfile::Builder::new().prefix("furrow").permissions(private).tempdir_in(parent)
}

/// The child is outside this process's group, so a signal meant for Furrow does not cut an apply short.
fn command(launch: &Launch, socket_dir: &Path) -> io::Result<(Command, Option<Group>)> {
    let own_log = format!("TF_LOG_PROVIDER_{}", launch.provider.name.replace('-', "_"));
    let mut command = Command::new(&launch.binary);
    let own = launch.sandbox.iter().flat_map(|_| [("HOME", socket_dir), ("TMPDIR", socket_dir)]);
    command
        .env_clear()
        .envs(own)
        .envs(launch.env.iter().filter(|(name, _)| !name.starts_with("PLUGIN_")))
        .env("TF_PLUGIN_MAGIC_COOKIE", COOKIE)
        .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
        .env("PLUGIN_UNIX_SOCKET_DIR", socket_dir)
        // Providers log every call in full unless told not to, and nobody reads it.
        .env("TF_LOG_SDK", "off")
        .env(own_log.to_uppercase(), "off")
        .current_dir(&launch.dir)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .process_group(0);
    if let Some(sandbox) = launch.sandbox.clone() {
        sandbox.writing([socket_dir]).enclose(command.as_std_mut())?;
    }
    let group = launch.starts_programs.then(|| Group::of(command.as_std_mut())).transpose()?;
    Ok((command, group))
}

async fn handshake(
    stdout: &mut BufReader<ChildStdout>,
    child: &Supervised,
) -> Result<(Protocol, PathBuf), StartError> {
    let line = timeout(HANDSHAKE_TIME, next_line(stdout)).await.map_err(|_| StartError::Silent)?;
    let Some(line) = line else {
        return Err(match child.exit_within(EXIT_TIME).await {
            Some(exit) => StartError::Ended(exit.status, exit.output),
            None => StartError::Handshake(String::new()),
        });
    };
    if let ["1", version, "unix", socket, "grpc", ..] = line.split('|').collect::<Vec<_>>()[..]
        && let Some(protocol) = version.parse().ok().and_then(Protocol::from_number)
    {
        return Ok((protocol, socket.into()));
    }
    Err(StartError::Handshake(line.chars().take(200).collect()))
}

/// Reads to the end, and returns the lines worth showing and whether they are a panic.
async fn last_words(stderr: impl AsyncRead + Unpin) -> (String, bool) {
    let (mut stderr, mut lines, mut panicked) = (BufReader::new(stderr), VecDeque::new(), false);
    while let Some(line) = next_line(&mut stderr).await {
        if !panicked && (line.starts_with("panic: ") || line.starts_with("fatal error: ")) {
            panicked = true;
            lines.clear();
        }
        if lines.len() == LINES_KEPT {
            if panicked {
                continue;
            }
            lines.pop_front();
        }
        lines.push_back(line);
    }
    (Vec::from(lines).join("\n"), panicked)
}

/// A line that is too long comes in pieces.
async fn next_line(from: &mut BufReader<impl AsyncRead + Unpin>) -> Option<String> {
    let mut line = Vec::new();
    let length = from.take(LINE_LIMIT).read_until(b'\n', &mut line).await.ok()?;
    (length > 0).then(|| String::from_utf8_lossy(&line).trim_end().to_owned())
}
