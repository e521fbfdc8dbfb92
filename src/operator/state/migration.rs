//! Moving a state to another location, as `spec.backend.migrateFrom` asks.

use futures::FutureExt;

use super::services::Notifier;
use super::session::StateSession;
use crate::api::{Failure, Reason};
use crate::operator::storage::Record;
use crate::workspace::location::{BackendConfig, BackendKind, StateHandle};

/// The state that a migration starts from.
pub enum Origin<'a> {
    /// It is the state that the Workspace has claimed.
    Claimed(BackendConfig),
    /// The Workspace knows it only by this location in `spec.backend.migrateFrom`.
    Named(&'a str),
}

/// Where the state must be copied from so that it is at `destination`, if a migration is due. It
/// refuses a change of backend that would leave resources behind.
pub fn origin<'a>(
    record: &Record,
    migrate_from: Option<&'a str>,
    destination: &StateHandle,
) -> Result<Option<Origin<'a>>, Failure> {
    let store = &destination.store;
    if let Some(claimed) = record.state.as_ref().filter(|it| !store.is_at(&it.location)) {
        if let Some(from) = migrate_from.filter(|from| *from == claimed.location) {
            // If only the spelling of the key is being tidied, the old settings lead to both objects.
            return Ok(Some(match claimed.claim == destination.claim {
                true => Origin::Named(from),
                false => Origin::Claimed(claimed.backend.clone()),
            }));
        }
        if claimed.has_resources {
            return Err(Reason::BackendChanged.because(format!(
                "the state is at {0}, and has resources, but the backend or workspace now leads \
                 to {1}. To move it there, set spec.backend.migrateFrom to \"{0}\"; \
                 otherwise undo the change",
                claimed.location,
                store.location()
            )));
        }
    }
    let was_migrated =
        |from: &str| record.migrated.as_ref().is_some_and(|it| it.0 == from && store.is_at(&it.1));
    let is_done = |from: &str| store.is_at(from) || was_migrated(from);
    Ok(migrate_from.filter(|from| !is_done(from)).map(Origin::Named))
}

/// Copies the state while both locations are locked. The original stays, unless it is a Secret.
pub async fn migrate(
    session: &mut StateSession,
    origin: &StateHandle,
    destination: &StateHandle,
    notifier: &dyn Notifier,
) -> Result<(), Failure> {
    session.check_unclaimed(destination).await?;
    session.check_unclaimed(origin).await?;
    let copy_under_lock = async |session: &mut StateSession| {
        let work = async |session: &mut StateSession| copy(session, origin, destination).await;
        session.with_lock(destination, "Migrate", work).boxed().await
    };
    session.with_lock(origin, "Migrate", copy_under_lock).boxed().await?;
    let (from, to) = (origin.store.found_at(), destination.store.found_at());
    session.record.migrated = Some((from.clone(), to.clone()));
    session.record.save().await?;
    if origin.backend.kind == BackendKind::Secret {
        origin.store.delete().await?;
    }
    notifier.tell(Reason::Migrated, &format!("The state from {from} is now at {to}")).await;
    Ok(())
}

async fn copy(
    session: &mut StateSession,
    origin: &StateHandle,
    destination: &StateHandle,
) -> Result<(), Failure> {
    let (from, to) = (origin.store.found_at(), destination.store.found_at());
    let is_claimed =
        session.record.state.as_ref().is_some_and(|it| origin.store.is_at(&it.location));
    let original = match is_claimed {
        true => session.read(origin).await?,
        false => origin.store.read().await?.unwrap_or_default(),
    };
    let present = destination.store.read().await?.unwrap_or_default();
    let is_related = present.lineage == original.lineage;
    if original.lineage.is_empty() {
        // If the destination has a state, the manifest has merely outlived its migration.
        if present.lineage.is_empty() && !is_claimed {
            let message = format!("spec.backend.migrateFrom: there is no state at {from}");
            return Err(Reason::InvalidSpec.because(message));
        }
    } else if !is_related && present.managed_count() > 0 {
        return Err(Reason::StateConflict.because(format!(
            "cannot move the state from {from}: {to} holds another state, with resources"
        )));
    } else if !is_related || present.serial <= original.serial {
        destination.store.push(&original, !is_related).await?;
    }
    let state = destination.store.read().await?.unwrap_or_default();
    session.record.parked.iter_mut().for_each(|parked| parked.after = state.serial);
    session.claim(destination, &state).await
}
