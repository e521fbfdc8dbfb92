//! When the backend will not store an apply's result, the state is parked: it waits in a Secret of
//! the operator's, and no change starts until it has been stored.

use sha2::{Digest, Sha256};

use super::journal::{content_digest, read_mending_digest};
use super::saver::Confirmed;
use crate::api::{Failure, Reason};
use crate::backend::{self, Store};
use crate::operator::storage::{Blob, BlobStore, Parked};
use crate::state::State;
use crate::workspace::blocking;
use crate::workspace::secret_names::id_of;

/// Describes `state`, which could not be written over what the backend last `confirmed`. The state
/// is only in memory until [`persist`] succeeds.
pub async fn park(state: State, confirmed: Confirmed) -> Parked {
    blocking(move || Parked {
        after: confirmed.serial,
        lineage: confirmed.lineage,
        replaces: confirmed.contents.iter().map(content_digest).collect(),
        digest: digest(&state.to_bytes()),
        lock: None,
        parked_by: None,
        in_memory: Some(state),
    })
    .await
}

/// Moves a state that is parked in memory to its Secret. `uid` is the Workspace's.
pub async fn persist(parked: &mut Parked, blobs: &BlobStore, uid: &str) -> Result<(), Failure> {
    if let Some(state) = parked.in_memory.clone() {
        let bytes = blocking(move || state.to_bytes()).await;
        blobs.put(Blob::Parked, owner(parked, uid), bytes).await?;
        parked.in_memory = None;
    }
    Ok(())
}

/// The UID in the name of the parked state's Secret, where `uid` is the Workspace's.
pub fn owner<'a>(parked: &'a Parked, uid: &'a str) -> &'a str {
    parked.parked_by.as_deref().unwrap_or(uid)
}

/// Where the parked state is, for a message.
pub fn whereabouts(parked: &Parked, blobs: &BlobStore, uid: &str) -> String {
    match parked.in_memory {
        Some(_) => "the operator's memory alone, so do not restart the operator".into(),
        None => blobs.describe(Blob::Parked, owner(parked, uid)),
    }
}

/// The failure of a run that could not store the state which is now in `whereabouts`.
pub fn not_stored(error: backend::Error, whereabouts: &str) -> Failure {
    let (reason, advice) = match &error {
        backend::Error::Conflict { .. } => (Reason::StateConflict, String::new()),
        backend::Error::TooLarge { location, .. } => (
            Reason::StateTooLarge,
            format!(". Name a bucket in spec.backend.s3, and set migrateFrom to {location:?}"),
        ),
        _ => (Reason::StateNotSaved, String::new()),
    };
    reason.caused_by(error).reworded(|error| {
        format!("{error}. No change starts until the state is stored. Meanwhile it is in {whereabouts}{advice}")
    })
}

/// The parked state. It is `None` if it was lost, or if somebody has dealt with it and deleted its
/// Secret.
pub async fn read(parked: &Parked, blobs: &BlobStore, uid: &str) -> Result<Option<State>, Failure> {
    if parked.in_memory.is_some() {
        return Ok(parked.in_memory.clone());
    }
    let (uid, expected) = (owner(parked, uid), parked.digest.clone());
    let Some(bytes) = blobs.get(Blob::Parked, uid).await? else { return Ok(None) };
    let parse =
        move || if digest(&bytes) == expected { State::from_bytes(&bytes) } else { Ok(None) };
    blocking(parse).await.map_err(|error| Blob::Parked.corrupt(uid, error))
}

/// Writes the parked `state`, unless somebody else has written since the apply. The caller must hold
/// the lock. `kept_lock` says that this is still the apply's own lock.
pub async fn store(
    parked: &Parked,
    mut state: State,
    store: &Store,
    kept_lock: bool,
    whereabouts: &str,
) -> Result<(), Failure> {
    let not_stored = |error| not_stored(error, whereabouts);
    let present = if kept_lock { read_mending_digest(store).await } else { store.read().await };
    let (present, parked) = (present.map_err(not_stored)?, parked.clone());
    // The state has been deleted meanwhile, so the parked one is the only copy.
    if present.is_none() && !parked.lineage.is_empty() {
        (state.lineage, state.serial) = (parked.lineage, parked.after + 1);
        return store.push(&state, false).await.map(drop).map_err(not_stored);
    }
    let present = present.unwrap_or_default();
    let check = move || may_replace(&parked, &state, &present, kept_lock).then_some(state);
    let Some(state) = blocking(check).await else {
        return Err(Reason::StateConflict.because(format!(
            "somebody else wrote the state at {} during an apply, whose own result is in \
             {whereabouts}. Import what the stored state lacks, then delete that Secret",
            store.location()
        )));
    };
    store.write(&state).await.map(drop).map_err(not_stored)
}

/// Whether the parked `state` can take the place of `present` without losing anybody's work. The
/// serial cannot tell: two writers that start from one state give their results the same serial.
fn may_replace(parked: &Parked, state: &State, present: &State, kept_lock: bool) -> bool {
    // Format version 1 recorded neither the lineage nor the content.
    if parked.replaces.is_empty() {
        let is_in_parked = |entry: crate::state::Entry<'_>| {
            state
                .object(&entry.address, entry.deposed)
                .is_some_and(|it| id_of(it) == id_of(entry.object))
        };
        let is_related = state.lineage.is_empty() || state.lineage == present.lineage;
        return kept_lock
            || present.same_content(state)
            || is_related && present.serial == parked.after && present.objects().all(is_in_parked);
    }
    (parked.lineage.is_empty() || parked.lineage == present.lineage)
        && (present.same_content(state) || parked.replaces.contains(&content_digest(present)))
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
