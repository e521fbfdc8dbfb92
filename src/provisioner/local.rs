//! `local-exec`, and the other commands that run as it does.

use std::fs::File;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::PoisonError;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use super::settings::{text, texts};
use super::{Error, Host, Output, Program};
use crate::sandbox::Group;
use crate::value::Value;

/// How long a command has to tidy up after SIGTERM.
const GRACE: Duration = Duration::from_secs(5);

pub(super) async fn run(
    host: &Host,
    config: &Value,
    output: &mut Output<'_>,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let mut words = texts(config, "interpreter");
    if words.is_empty() {
        words = vec!["/bin/sh", "-c"];
    }
    words.extend(text(config, "command"));
    if config.get("quiet").and_then(Value::as_bool) != Some(true) {
        output.note(&format!("Running: {}", words.join(" ")));
    }
    let dir = host.dir.join(text(config, "working_dir").unwrap_or("."));
    let variables = config.get("environment").and_then(Value::as_entries).into_iter().flatten();
    let variables = variables.filter_map(|(name, value)| Some((&**name, value.as_str()?)));
    execute(host, Program { words, dir, env: variables.collect(), stdout: None }, output, stop)
        .await
}

pub(super) async fn execute(
    host: &Host,
    program: Program<'_>,
    output: &mut Output<'_>,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let Program { words, dir, env: variables, stdout } = program;
    let entries = host.readable(&dir).and_then(|dir| dir.read_dir());
    entries.map_err(|cause| Error::File { path: dir.clone(), cause })?;
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(dir).env_clear().envs(&host.env);
    for (name, value) in host.keys.iter().flat_map(|keys| keys.get().variables()) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.envs(variables);

    let failed = |cause| Error::Start { program: words[0].into(), cause };
    let mut process = Process::start(command, host, stdout).map_err(failed)?;
    let Some(status) = stop.run_until_cancelled(process.finish(output)).await else {
        process.signal(Signal::TERM);
        // The run has failed however the command now ends, and dropping it kills what is left.
        let _ = tokio::time::timeout(GRACE, process.finish(output)).await;
        return Err(Error::Stopped);
    };
    if let Some(group) = process.group.take().filter(Group::has_members) {
        host.background.lock().unwrap_or_else(PoisonError::into_inner).push(group);
    }
    match status.map_err(failed)? {
        status if status.success() => Ok(()),
        status => Err(Error::Exited(status.to_string().replace(':', ""))),
    }
}

/// A running command. It is killed if it is dropped before it has finished.
struct Process {
    child: Child,
    /// Standard output and standard error together.
    pipe: Receiver,
    /// Whether it leads a process group, so that a signal reaches all that it started.
    leads: bool,
    /// In a sandbox, it is in this group instead.
    group: Option<Group>,
}

impl Process {
    fn start(mut command: Command, host: &Host, stdout: Option<File>) -> io::Result<Self> {
        let mut group = None;
        if let Some(sandbox) = &host.sandbox {
            sandbox.enclose(command.as_std_mut())?;
            group = Some(Group::of(command.as_std_mut())?);
        }
        // In a group of its own it could not ask at the terminal, as `sudo` and `ssh` do. And
        // where there is a terminal, Ctrl-C reaches everything anyway.
        let leads = group.is_none() && File::open("/dev/tty").is_err();
        if leads {
            command.process_group(0);
        }
        let (reader, writer) = io::pipe()?;
        let pipe = Receiver::from_owned_fd(reader.into())?;
        let stdout = stdout.map_or(writer.try_clone()?.into(), Stdio::from);
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(writer).spawn()?;
        Ok(Self { child, pipe, leads, group })
    }

    /// Waits for the output to end, then for the command. It may be cancelled and called again.
    async fn finish(&mut self, output: &mut Output<'_>) -> io::Result<ExitStatus> {
        let mut buffer = vec![0; 8 << 10];
        loop {
            match self.pipe.read(&mut buffer).await? {
                0 => return self.child.wait().await,
                count => output.write(&buffer[..count]),
            }
        }
    }

    /// The child has an id only until it is reaped, so the id cannot be somebody else's by now.
    fn signal(&self, signal: Signal) {
        if let Some(group) = &self.group {
            group.signal(signal);
        } else if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?))
        {
            let _ = if self.leads {
                kill_process_group(pid, signal)
            } else {
                kill_process(pid, signal)
            };
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
