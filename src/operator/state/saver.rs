//! What an apply gets from the operator: permission to send each change, and a place for its states.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use backon::Retryable;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::journal::JournalWriter;
use super::pending_creates::Message;
use super::services::StateServices;
use crate::addr::AbsInstance;
use crate::back_off::BackOff;
use crate::backend::{self, Store, Stored};
use crate::engine::{Fate, Refusal, Saver};
use crate::operator::leader::Leadership;
use crate::state::State;

/// How long a change may be in the journal alone.
const WRITE_EVERY: Duration = Duration::from_secs(10);
const WRITE_RETRY: BackOff =
    BackOff::new(Duration::from_secs(1), Duration::from_secs(2)).retries(2);
/// How long a write may still take once the process is about to be killed. The time that is left
/// after it is for parking the state.
const LAST_CHANCE: Duration = Duration::from_secs(8);

pub struct ApplySaver {
    store: Store,
    leadership: Leadership,
    interrupt: CancellationToken,
    tracker: mpsc::UnboundedSender<Message>,
    /// Whoever holds it may write, so that the journal always extends the stored state.
    journal: tokio::sync::Mutex<JournalWriter>,
    confirmed: Mutex<Confirmed>,
    /// The objects that have been created, and are neither in the journal nor in the stored state.
    unsaved_creates: Mutex<Vec<AbsInstance>>,
}

/// What is known of the stored state.
#[derive(Clone)]
pub struct Confirmed {
    pub lineage: String,
    pub serial: u64,
    /// The state that the backend last confirmed, followed by any whose writes have failed since.
    /// Such a write may have landed all the same.
    pub contents: Vec<State>,
}

/// Removes a pending create when it is dropped, unless the create has been allowed to go out.
struct Unsent<'a>(&'a ApplySaver, Option<&'a AbsInstance>);

impl ApplySaver {
    /// `stored` is the state in `store`. The messages are for the tracker of pending creates.
    pub fn new(
        services: &StateServices,
        store: Store,
        stored: &State,
        journal: JournalWriter,
    ) -> (Self, mpsc::UnboundedReceiver<Message>) {
        let (tracker, messages) = mpsc::unbounded_channel();
        let confirmed = Confirmed {
            lineage: stored.lineage.clone(),
            serial: stored.serial,
            contents: vec![stored.clone()],
        };
        let saver = Self {
            store,
            leadership: services.leadership.clone(),
            interrupt: services.interrupt.clone(),
            tracker,
            journal: journal.into(),
            confirmed: Mutex::new(confirmed),
            unsaved_creates: Mutex::default(),
        };
        (saver, messages)
    }

    pub fn confirmed(&self) -> Confirmed {
        lock(&self.confirmed).clone()
    }

    pub fn unsaved_creates(&self) -> Vec<AbsInstance> {
        lock(&self.unsaved_creates).clone()
    }

    /// Writes the apply's result. A journal that is in use gets it first, so that it is not behind
    /// the stored state if the process dies before it has been deleted.
    pub async fn write_last(&self, state: &State) -> Result<Stored, backend::Error> {
        let mut journal = self.journal.lock().await;
        if journal.unwritten().is_some() {
            self.interrupt.run_until_cancelled(journal.record(state)).await;
        }
        Box::pin(self.write(state)).await
    }

    /// Writes the state, and tries again a few times after a failure that may pass.
    async fn write(&self, state: &State) -> Result<Stored, backend::Error> {
        let may_pass = |error: &backend::Error| {
            error.is_transient() && !matches!(error, backend::Error::Conflict { .. })
        };
        let writing = (|| self.store.write(state)).retry(WRITE_RETRY).when(may_pass);
        let too_late = async {
            self.interrupt.cancelled().await;
            tokio::time::sleep(LAST_CHANCE).await;
            let (location, reason) = (self.store.location(), "the operator is stopping".into());
            backend::Error::Failed { step: "write", location, reason }
        };
        tokio::select! { written = writing => written, error = too_late => Err(error) }
    }

    /// Moves what the journal holds into the stored state now and then, until `done` is cancelled.
    /// After a failure the journal is given up, so the next save fails too and ends the apply.
    pub async fn keep_writing(&self, done: &CancellationToken) {
        while done.run_until_cancelled(tokio::time::sleep(WRITE_EVERY)).await.is_some() {
            let mut journal = self.journal.lock().await;
            if let Some(state) = journal.unwritten() {
                let _ = Box::pin(self.write_whole(state, &mut journal)).await;
            }
        }
    }

    async fn write_whole(&self, state: State, journal: &mut JournalWriter) -> Result<(), Refusal> {
        match self.write(&state).await {
            Ok(Stored { lineage, serial, .. }) => {
                self.send(Message::Stored { lineage: lineage.clone() });
                journal.restart_from(state.clone(), &lineage).await;
                *lock(&self.confirmed) = Confirmed { lineage, serial, contents: vec![state] };
                Ok(())
            }
            Err(error) => {
                journal.give_up();
                lock(&self.confirmed).contents.push(state);
                Err(error.into())
            }
        }
    }

    fn send(&self, message: Message) {
        // The receiver goes only when the apply has ended.
        let _ = self.tracker.send(message);
    }
}

#[async_trait]
impl Saver for ApplySaver {
    async fn save(&self, state: State) -> Result<(), Refusal> {
        let included = lock(&self.unsaved_creates).len();
        let mut journal = self.journal.lock().await;
        if !journal.record(&state).await {
            self.write_whole(state, &mut journal).await?;
        }
        self.send(Message::Remove(lock(&self.unsaved_creates).drain(..included).collect()));
        Ok(())
    }

    async fn admit(&self, creating: Option<&AbsInstance>) -> Result<(), Refusal> {
        let mut unsent = Unsent(self, creating);
        if let Some(address) = creating {
            let (reply, recorded) = oneshot::channel();
            self.send(Message::Add(address.clone(), reply));
            recorded.await??;
        }
        // This comes last, because the process may have been frozen for any time while it waited.
        if !self.leadership.is_held().await {
            return Err("This operator is no longer the leader".into());
        }
        unsent.1 = None;
        Ok(())
    }

    fn created(&self, address: &AbsInstance, fate: Fate) {
        match fate {
            Fate::InState => lock(&self.unsaved_creates).push(address.clone()),
            Fate::NotMade => self.send(Message::Remove(vec![address.clone()])),
            Fate::Unknown => self.send(Message::InDoubt),
        }
    }
}

impl Drop for Unsent<'_> {
    fn drop(&mut self) {
        if let Some(address) = self.1 {
            self.0.send(Message::Remove(vec![address.clone()]));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
