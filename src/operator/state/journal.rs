//! Writing an apply's journal, and replaying it after a crash.
//!
//! Writing the whole state after every change would cost the square of its size. So most changes go
//! to the journal first, which holds all that differs from the state that was last written.

use sha2::{Digest, Sha256};

use crate::api::{Failure, Reason};
use crate::backend::{self, Store};
use crate::operator::storage::{Journal, Journals, OpenJournal, Written};
use crate::state::{Delta, State};
use crate::workspace::blocking;
use crate::workspace::redact::Redactor;
use crate::workspace::text::listed;

pub struct JournalWriter {
    /// It is `None` if there is no journal, or if a write of it has failed. Such a write may still
    /// land at any time, and must not then replace a later one.
    open: Option<OpenJournal>,
    redactor: Redactor,
    /// The lineage and the digest of the state that this apply last wrote.
    base: Option<(String, String)>,
    /// The state that the journal's full segments lead to.
    closed: State,
    /// The state that the journal leads to, unless the journal is empty.
    latest: Option<State>,
}

/// What came of an attempt to replay a journal.
#[derive(PartialEq)]
pub enum Replay {
    /// The stored state has everything that the journal holds.
    Done,
    /// The state is gone or corrupt. The journal must stay until the state is back.
    NoState,
}

impl JournalWriter {
    /// Creates the journal of this name. Without one, every change is left to the whole state.
    pub async fn begin(journals: &Journals, name: Option<String>, redactor: &Redactor) -> Self {
        let open = match name {
            Some(name) => journals.create(&name).await.ok(),
            None => None,
        };
        let (base, closed, latest) = Default::default();
        Self { open, redactor: redactor.clone(), base, closed, latest }
    }

    /// Says whether the journal now leads to `state`. If it does not, write the whole state.
    pub async fn record(&mut self, state: &State) -> bool {
        let (Some(open), Some((lineage, extends))) = (&mut self.open, self.base.clone()) else {
            return false;
        };
        let delta = Delta::between(&self.closed, state);
        let shown = delta.addresses().iter().map(|it| self.redactor.address(it)).collect();
        let written = open.write(Journal { lineage, extends, delta, shown }).await;
        match self.unless_failed(written) {
            Some(Written::Open) => {}
            Some(Written::Full) => self.closed = state.clone(),
            Some(Written::TooLarge) | None => return false,
        }
        self.latest = Some(state.clone());
        true
    }

    /// The state that only the journal has so far, if there is one.
    pub fn unwritten(&self) -> Option<State> {
        self.latest.clone()
    }

    /// Starts again from `state`, which the backend has just stored with this lineage.
    pub async fn restart_from(&mut self, state: State, lineage: &str) {
        let was_used = self.latest.take().is_some();
        let Some(open) = &mut self.open else { return };
        if was_used {
            let cleared = open.clear().await;
            self.unless_failed(cleared);
        }
        self.closed = state.clone();
        self.base = Some((lineage.into(), blocking(move || content_digest(&state)).await));
    }

    /// Leaves every later change to the whole state.
    pub fn give_up(&mut self) {
        (self.open, self.latest) = (None, None);
    }

    fn unless_failed<T>(&mut self, result: Result<T, Failure>) -> Option<T> {
        if let Err(failure) = &result {
            tracing::warn!("{failure}. The whole state is written after each change instead");
            self.open = None;
        }
        result.ok()
    }
}

/// Brings the stored state up to date with the journal of this name. The caller must hold the lock.
pub async fn replay(journals: &Journals, name: &str, store: &Store) -> Result<Replay, Failure> {
    let Some(journal) = journals.read(name).await? else { return Ok(Replay::Done) };
    let mut state = match read_mending_digest(store).await {
        Ok(Some(state)) => state,
        Ok(None) | Err(backend::Error::Vanished { .. } | backend::Error::Unreadable { .. }) => {
            return Ok(Replay::NoState);
        }
        Err(error) => return Err(error.into()),
    };
    let objects = listed(journal.shown.iter().cloned());
    let replayed = blocking(move || {
        let is_related = state.lineage == journal.lineage;
        if is_related && content_digest(&state) == journal.extends {
            journal.delta.replay(&mut state);
        }
        // The apply may also have written the whole state, and died before it cleared the journal.
        (is_related && journal.delta.is_in(&state)).then_some(state)
    });
    let Some(state) = replayed.await else {
        return Err(Reason::StateConflict.because(format!(
            "somebody else wrote the state at {} after an apply was cut short, and it lacks that \
             apply's changes to {objects}. They are in the journal that begins in {}. Import the objects that the state \
             lacks, then delete that Secret",
            store.location(),
            journals.describe(name)
        )));
    };
    store.write(&state).await?;
    Ok(Replay::Done)
}

/// Reads the state, although the apply may have died between writing it and recording its digest.
pub async fn read_mending_digest(store: &Store) -> Result<Option<State>, backend::Error> {
    match store.read().await {
        Err(backend::Error::Digest { .. }) => {
            store.fence(true).await?;
            store.read().await
        }
        read => read,
    }
}

/// A digest of everything in `state` but its lineage and its serial.
pub fn content_digest(state: &State) -> String {
    let mut state = state.clone();
    (state.lineage, state.serial) = Default::default();
    hex::encode(Sha256::digest(state.to_bytes()))
}
