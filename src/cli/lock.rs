//! Holding a state for the length of a command, and `force-unlock`.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::flags::Locking;
use super::{Context, Outcome, files, record};
use crate::backend::{self, LockInfo, Store};
use crate::diag::{Diagnostic, Diagnostics};
use crate::engine::Saver;
use crate::state::State;

/// The least time between two writes of a running apply. Each is a version in a bucket.
const SAVE_PAUSE: Duration = Duration::from_millis(500);

/// The stem of the files that keep a state which the backend refused.
const RESCUE: &str = "errored";

/// A state under its lock, if one was asked for.
pub struct Held<'a> {
    context: &'a Context,
    pub store: Store,
    /// As it was when the lock was taken.
    pub state: Option<State>,
    writer: Arc<Writer>,
}

struct Writer {
    store: Store,
    stop: CancellationToken,
    /// The lineage and serial last read or written, and `None` once the lock is let go.
    position: Mutex<Option<(String, u64)>>,
}

/// Locks and reads a state, does `work`, and unlocks however that ends.
pub fn hold<T>(
    context: &Context,
    store: Store,
    locking: &Locking,
    operation: &str,
    work: impl FnOnce(&Held<'_>) -> Outcome<T>,
) -> Outcome<T> {
    hold_with(context, store, locking, LockInfo::new(operation), work)
}

/// As [`hold`], with a lock whose id the caller chooses.
pub fn hold_with<T>(
    context: &Context,
    store: Store,
    locking: &Locking,
    lock: LockInfo,
    work: impl FnOnce(&Held<'_>) -> Outcome<T>,
) -> Outcome<T> {
    context.watch_signals();
    let lock = locking.lock.then_some(lock);
    if let Some(lock) = &lock {
        acquire(context, &store, lock, locking.lock_timeout)?;
    }
    let mut errors = Diagnostics::new();
    let result = errors.keep(Held::read(context, &store).and_then(|held| work(&held)));
    if let Some(lock) = &lock
        && let Err(error) = context.finish(store.unlock(&lock.id))
    {
        let advice = format!("If the lock remains, run `furrow force-unlock {}`.", lock.id);
        errors.push(Diagnostic::from(error).detail(advice));
    }
    result.filter(|_| !errors.has_errors()).ok_or(errors)
}

fn acquire(context: &Context, store: &Store, lock: &LockInfo, timeout: Duration) -> Outcome {
    let attempts = async {
        match store.lock(lock, Duration::ZERO).await {
            Err(error) if is_taken(&error) && !timeout.is_zero() => {
                context.ui.say(format_args!("Waiting for the lock, as {error}"));
                store.lock(lock, timeout).await
            }
            outcome => outcome,
        }
    };
    match context.finish(context.ui.stop.run_until_cancelled(attempts)) {
        Some(Err(error @ backend::Error::Locked { .. })) => Err(Diagnostic::from(error)
            .detail(
                "Wait for it with -lock-timeout. If its holder has gone, release it with \
                 `furrow force-unlock ID`.",
            )
            .into()),
        Some(outcome) => Ok(outcome?),
        None => {
            // The attempt that was dropped may have taken the lock all the same.
            context.finish(store.unlock(&lock.id)).ok();
            Err(Diagnostic::error("Interrupted while waiting for the lock").into())
        }
    }
}

fn is_taken(error: &backend::Error) -> bool {
    matches!(error, backend::Error::Locked { .. } | backend::Error::LockedByProcess { .. })
}

impl<'a> Held<'a> {
    fn read(context: &'a Context, store: &Store) -> Outcome<Self> {
        let state = context.wait(store.read())??;
        let position = state.as_ref().map(|it| (it.lineage.clone(), it.serial)).unwrap_or_default();
        let (store, stop) = (store.clone(), context.ui.stop.clone());
        let writer = Writer { store: store.clone(), stop, position: Mutex::new(Some(position)) };
        Ok(Self { context, store, state, writer: Arc::new(writer) })
    }

    /// The state that was read, or an empty one.
    pub fn current(&self) -> State {
        self.state.clone().unwrap_or_default()
    }

    /// Warns of a state that [`write_or_rescue`](Self::write_or_rescue) kept and nobody has pushed.
    pub fn mention_rescued(&self) {
        let is_ahead = |rescued: &State| {
            let stored = self.state.as_ref();
            stored.is_none_or(|it| it.lineage == rescued.lineage && it.serial < rescued.serial)
        };
        for path in files::kept_states(Path::new(RESCUE)) {
            if files::read_state(&path).is_ok_and(|rescued| is_ahead(&rescued)) {
                let path = path.display();
                let warning = Diagnostic::warning(format!("{path} is ahead of the stored state"));
                self.context.ui.report(warning.detail(format!(
                    "An earlier apply could not store it. Run `furrow state push {path}`, or what \
                     that apply made will be made again."
                )));
            }
        }
    }

    pub fn saver(&self) -> Arc<dyn Saver> {
        self.writer.clone()
    }

    pub fn write(&self, state: &State) -> Result<(), Diagnostic> {
        Ok(self.context.finish(self.writer.write(state))?)
    }

    /// Writes a state that exists nowhere else. If the backend refuses it, it is kept in
    /// `errored.tfstate` or, failing that, printed.
    pub fn write_or_rescue(&self, mut state: State) -> Result<(), Diagnostic> {
        let Err(error) = self.write(&state) else { return Ok(()) };
        let (lineage, serial) = self.writer.position.blocking_lock().clone().unwrap_or_default();
        state.lineage = if lineage.is_empty() { uuid::Uuid::new_v4().to_string() } else { lineage };
        state.serial = serial.saturating_add(1);
        let (place, file) = match files::keep_state(Path::new(RESCUE), &state) {
            Ok(path) => (format!("in {}", path.display()), path.display().to_string()),
            Err(error) => {
                self.context.ui.report(error);
                self.context.ui.say(String::from_utf8_lossy(&state.to_bytes()));
                ("printed above, and nowhere else. Save it to a file".into(), "FILE".into())
            }
        };
        Err(error.detail(format!(
            "The new state is {place}. Store it with `furrow state push {file}` before you apply \
             again, or objects will be created a second time."
        )))
    }
}

impl Drop for Held<'_> {
    /// An apply that was abandoned is still running, and must not write once the lock has gone.
    fn drop(&mut self) {
        self.writer.position.blocking_lock().take();
    }
}

impl Writer {
    async fn write(&self, state: &State) -> Result<(), backend::Error> {
        let mut position = self.position.lock().await;
        if position.is_none() {
            return Err(backend::Error::NotLocked { location: self.store.location() });
        }
        let stored = self.store.write(state).await?;
        *position = Some((stored.lineage, stored.serial));
        Ok(())
    }
}

#[async_trait]
impl Saver for Writer {
    async fn save(&self, state: State) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        Ok(self.write(&state).await?)
    }

    fn pause(&self) -> Duration {
        // After one signal, the next may be the one that kills.
        if self.stop.is_cancelled() { Duration::ZERO } else { SAVE_PAUSE }
    }
}

#[derive(clap::Args)]
pub struct ForceUnlock {
    /// Do not ask first
    #[arg(long)]
    force: bool,

    /// The id that the error about the lock gave
    lock_id: String,
}

impl ForceUnlock {
    pub fn run(self, context: &Context) -> Outcome {
        let store = record::store_alone(context, None)?;
        if !self.force {
            let question = format!(
                "Release the lock on {}? If its holder is still at work, changes may be lost.",
                store.location()
            );
            context.ui.confirm(&question, "-force")?;
        }
        context.finish(store.force_unlock(&self.lock_id))?;
        context.ui.conclude(format_args!("Released the lock on {}.", store.location()));
        Ok(())
    }
}
