//! A state that the backend would not take waits in a Secret, and no change starts meanwhile.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::outcome::{Failure, Reason};
use super::place::Site;
use super::reconcile::Run;
use super::shelf::{self, Item};
use crate::backend;
use crate::state::State;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parked {
    /// The serial that the backend last confirmed.
    pub after: u64,
    /// Of the state. If its Secret could not be written, that may hold an older one.
    digest: String,
    /// The apply's lock, which is kept so that nobody plans from a state that lacks objects.
    pub lock: Option<String>,
    /// The state itself, if not even the API server would take it.
    #[serde(skip)]
    in_memory: Option<State>,
}

impl Run<'_, '_> {
    /// Keeps the result of an apply that could not be stored over the serial `after`.
    pub async fn park(&mut self, state: State, after: u64, error: backend::Error) -> Failure {
        let (uid, bytes) = (&self.report.uid, state.to_bytes());
        if !self.cx.tenure.holds().await {
            // The new leader goes by the notes. This only helps people to find what those name.
            let kept = self.cx.shelf.put(Item::Fenced, uid, &bytes).await;
            let place =
                kept.map_or_else(|failure| failure.message, |()| self.shelved(Item::Fenced));
            let message =
                format!("A former leader could not store its state: {error}. Its copy: {place}");
            self.warn(Reason::StateConflict, &message).await;
            return Reason::StateConflict.because(message);
        }
        let parked = Parked { after, digest: digest(&bytes), lock: None, in_memory: Some(state) };
        self.record.parked = Some(parked);
        self.shelve_parked().await;
        self.unstored(error)
    }

    /// Moves a state that is parked in memory to its Secret, if that can be written now.
    pub async fn shelve_parked(&mut self) {
        let Some(Parked { in_memory, .. }) = &mut self.record.parked else { return };
        let Some(bytes) = in_memory.as_ref().map(State::to_bytes) else { return };
        match self.cx.shelf.put(Item::Parked, &self.report.uid, &bytes).await {
            Ok(()) => *in_memory = None,
            Err(Failure { message, .. }) => {
                tracing::error!(workspace = self.report.path, "cannot park a state: {message}");
            }
        }
    }

    /// Says why the parked state is not stored, and where it is.
    fn unstored(&self, error: backend::Error) -> Failure {
        let place = match self.record.parked.as_ref().is_some_and(|it| it.in_memory.is_some()) {
            true => "the operator's memory alone, so do not restart it".into(),
            false => self.shelved(Item::Parked),
        };
        let (reason, advice) = match &error {
            backend::Error::Conflict { .. } => (Reason::StateConflict, String::new()),
            backend::Error::TooLarge { location, .. } => (
                Reason::StateTooLarge,
                format!(". Name a bucket in spec.backend.s3, and set migrateFrom to {location:?}"),
            ),
            _ => (Reason::StateNotSaved, String::new()),
        };
        reason.because(format!(
            "{error}. No change starts until the state is stored. Meanwhile it is in {place}{advice}"
        ))
    }

    /// Needs the lock. `was_held` says that it was never given up, so nobody else can have written.
    pub async fn store_parked(&mut self, site: &Site, was_held: bool) -> Result<(), Failure> {
        let Some(parked) = self.record.parked.clone() else { return Ok(()) };
        if let Some(state) = self.read_parked(&parked).await? {
            let waits = |error| self.unstored(error);
            let present = match site.store.read().await {
                Err(backend::Error::Digest { .. }) if was_held => {
                    site.store.fence(true).await.map_err(waits)?;
                    site.store.read().await
                }
                read => read,
            };
            let present = present.map_err(waits)?.unwrap_or_default();
            if !was_held && present.serial != parked.after && !present.same_content(&state) {
                return Err(Reason::StateConflict.because(format!(
                    "somebody else wrote the state at {} during an apply, whose own result is in \
                     {}. Import what the stored state lacks, then delete that Secret",
                    site.store.location(),
                    self.shelved(Item::Parked)
                )));
            }
            site.store.write(&state).await.map_err(waits)?;
            self.record.creating.retain(|note| !note.is_parked);
            self.cx.shelf.delete(Item::Parked, &self.report.uid).await?;
        } else {
            self.warn(Reason::StateNotSaved, "A state that was parked is gone").await;
        }
        self.record.creating.iter_mut().for_each(|note| note.is_parked = false);
        self.record.parked = None;
        Ok(())
    }

    /// Where an item is, for people.
    pub fn shelved(&self, item: Item) -> String {
        format!("the Secret {}/{}", self.cx.namespace, item.secret_name(&self.report.uid))
    }

    /// `None` if it was lost, or somebody has dealt with it and deleted the Secret.
    async fn read_parked(&self, parked: &Parked) -> Result<Option<State>, Failure> {
        if parked.in_memory.is_some() {
            return Ok(parked.in_memory.clone());
        }
        let uid = &self.report.uid;
        let bytes = self.cx.shelf.get(Item::Parked, uid).await?;
        let Some(bytes) = bytes.filter(|bytes| digest(bytes) == parked.digest) else {
            return Ok(None);
        };
        State::from_bytes(&bytes).ok().flatten().map(Some).ok_or(shelf::corrupt(Item::Parked, uid))
    }
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
