//! Starts children that cannot outlive this process.
//!
//! A provider does not notice that its parent has died, so Linux is asked to kill it then. That
//! request is tied to the *thread* that forked, hence one thread that never ends starts them all.

use std::io;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use backon::BlockingRetryable;
use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::back_off::BackOff;

const BUSY_RETRY: BackOff =
    BackOff::new(Duration::from_millis(5), Duration::from_millis(40)).retries(8);

type Job = Box<dyn FnOnce() + Send>;

static SPAWNER: LazyLock<io::Result<mpsc::Sender<Job>>> = LazyLock::new(|| {
    let (sender, jobs) = mpsc::channel::<Job>();
    let thread = std::thread::Builder::new().name("provider-spawner".into());
    thread.spawn(move || jobs.into_iter().for_each(|job| job())).map(|_| sender)
});

pub(super) async fn spawn(mut command: Command) -> io::Result<Child> {
    command.kill_on_drop(true);
    #[cfg(target_os = "linux")]
    die_with_parent(&mut command);

    let (runtime, (reply, child)) = (Handle::current(), oneshot::channel());
    let job = move || {
        let _runtime = runtime.enter();
        // If nobody waits any longer, dropping the child kills it.
        let _ = reply.send(spawn_when_closed(&mut command));
    };
    let spawner = SPAWNER.as_ref().map_err(|error| io::Error::from(error.kind()))?;
    spawner.send(Box::new(job)).map_err(|error| io::Error::other(error.to_string()))?;
    child.await.map_err(io::Error::other)?
}

/// A binary just installed is "busy" while a child forked meanwhile still has it open for writing.
fn spawn_when_closed(command: &mut Command) -> io::Result<Child> {
    let is_busy = |error: &io::Error| error.kind() == io::ErrorKind::ExecutableFileBusy;
    (|| command.spawn()).retry(BUSY_RETRY).sleep(std::thread::sleep).when(is_busy).call()
}

#[cfg(target_os = "linux")]
fn die_with_parent(command: &mut Command) {
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

    let parent = getpid();
    let request = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // The parent may have died before the request was made.
        if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::NotConnected.into()) }
    };
    // SAFETY: between fork and exec this makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(request) };
}
