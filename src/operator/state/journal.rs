//! Writing an apply's journal, and replaying it after a crash.
//!
//! Writing the whole state after every change would cost the square of its size. So most changes go
//! to the journal first, which holds all that differs from the state that was last written.

use sha2::{Digest, Sha256};

use crate::api::{Failure, Reason};
use crate::backend::{self, Store};
use crate::operator::storage::{Journal, Journals};
use crate::state::{Delta, State};
use crate::workspace::blocking;
use crate::workspace::redact::Redactor;
use crate::workspace::text::listed;

pub struct JournalWriter {
    journals: Journals,
    /// It is `None` if there is no journal, or if a write of it has failed. Such a write may still
    /// land at any time, and must not then replace a later one.
    name: Option<String>,
    redactor: Redactor,
    /// The state that this apply last wrote, with the digest of its content.
    base: Option<(State, String)>,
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
        let name = match name {
            Some(name) => journals.create(&name).await.is_ok().then_some(name),
            None => None,
        };
        let (journals, redactor) = (journals.clone(), redactor.clone());
        Self { journals, name, redactor, base: None, latest: None }
    }

    /// Says whether the journal now leads to `state`. If it does not, write the whole state.
    pub async fn record(&mut self, state: &State) -> bool {
        let (Some(name), Some((base, extends))) = (&self.name, &self.base) else { return false };
        let delta = Delta::between(base, state);
        let shown = delta.addresses().iter().map(|it| self.redactor.address(it)).collect();
        let journal =
            Journal { lineage: base.lineage.clone(), extends: extends.clone(), delta, shown };
        let written = self.journals.write(name, journal).await;
        let is_recorded = self.unless_failed(written) == Some(true);
        if is_recorded {
            self.latest = Some(state.clone());
        }
        is_recorded
    }

    /// The state that only the journal has so far, if there is one.
    pub fn unwritten(&self) -> Option<State> {
        self.latest.clone()
    }

    /// Starts again from `state`, which the backend has just stored with this lineage.
    pub async fn restart_from(&mut self, mut state: State, lineage: &str) {
        let was_used = self.latest.take().is_some();
        let Some(name) = &self.name else { return };
        if was_used {
            let cleared = self.journals.clear(name).await;
            self.unless_failed(cleared);
        }
        state.lineage = lineage.into();
        self.base = Some(blocking(move || (state.clone(), content_digest(&state))).await);
    }

    /// Leaves every later change to the whole state.
    pub fn give_up(&mut self) {
        (self.name, self.latest) = (None, None);
    }

    fn unless_failed<T>(&mut self, result: Result<T, Failure>) -> Option<T> {
        if let Err(failure) = &result {
            tracing::warn!("{failure}. The whole state is written after each change instead");
            self.name = None;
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
             apply's changes to {objects}. They are in {}. Import the objects that the state \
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
