//! Who has a state, who waits for it, and what a deleted Workspace has left at it.
//!
//! Two Workspaces on one state would each destroy what the other has made. So a Workspace claims its
//! state in its record, and any other that names the same state waits to inherit it.

use std::sync::Arc;

use kube::{Resource, ResourceExt};

use super::services::StateServices;
use crate::operator::fleet::{Watched, path_of};
use crate::operator::storage::{LockStatus, Parked, PendingCreate, Record};

/// What keeps a Workspace from claiming a state.
pub enum Claimant {
    Workspace(Arc<Watched>),
    /// A Workspace has gone without releasing its record, which has unfinished work. Its run may
    /// still be under way.
    Removed {
        uid: String,
        path: String,
    },
    /// The record in the Secret of this name is corrupt or too new.
    Unreadable(String),
}

impl Claimant {
    /// Whoever has `claim`, other than the Workspace with the UID `except`.
    pub fn of(services: &StateServices, claim: &str, except: &str) -> Option<Self> {
        let StateServices { records, fleet, .. } = services;
        let has_claim = |record: &Record| !record.released && record.claim() == Some(claim);
        let removed = || {
            let unfinished = records.matching(|it| has_claim(it) && it.has_unfinished_work());
            unfinished
                .into_iter()
                .find(|(uid, _)| uid != except)
                .map(|(uid, path)| Self::Removed { uid, path })
        };
        (records.workspaces_where(fleet, except, has_claim).pop().map(Self::Workspace))
            .or_else(removed)
            .or_else(|| records.unreadable_with_claim(claim).map(Self::Unreadable))
    }

    /// Tells the users of a Workspace why it cannot have the state at `location`.
    pub fn explain(&self, location: &str) -> String {
        match self {
            Self::Workspace(other) => format!(
                "Workspace {} has the state at {location}. This one inherits it when that one is \
                 deleted",
                path_of(other)
            ),
            Self::Removed { uid, path } => format!(
                "Workspace {path} was removed with unfinished work on the state at {location}. \
                 This one takes that over as soon as the operator that ran it has let go. If no \
                 operator watches its namespace any more, read and delete the Secret \
                 furrow-record-{uid} in the operator's namespace, and restart the operator"
            ),
            Self::Unreadable(name) => format!(
                "The Secret {name} in the operator's namespace claims the state at {location} for \
                 another Workspace, and this operator cannot read it. Upgrade the operator if a \
                 later release wrote that Secret, and otherwise restore or delete the Secret"
            ),
        }
    }
}

/// The Workspaces that wait for the state of `record` and are not being deleted, the oldest first.
pub fn heirs(services: &StateServices, uid: &str, record: &Record) -> Vec<Arc<Watched>> {
    let waits =
        |other: &Record| other.waits_for.is_some() && other.waits_for.as_deref() == record.claim();
    let mut heirs = services.records.workspaces_where(&services.fleet, uid, waits);
    heirs.retain(|heir| heir.meta().deletion_timestamp.is_none());
    heirs.sort_by_key(|heir| heir.creation_timestamp());
    heirs
}

/// The records that deleted Workspaces have left at the state with this claim, with their UIDs.
pub fn released(services: &StateServices, claim: &str) -> Vec<(String, Record)> {
    let records = &services.records;
    let found = records.matching(|record| record.released && record.claim() == Some(claim));
    let copy = |(uid, _): (String, String)| records.peek(&uid, Record::clone).map(|it| (uid, it));
    found.into_iter().filter_map(copy).collect()
}

/// Adds the unfinished work in `released`, the record of the deleted Workspace with this UID, to
/// `heir`. Doing so a second time changes nothing.
pub fn inherit(heir: &mut Record, uid: &str, released: &Record) {
    if !heir.predecessors.insert(uid.into()) {
        return;
    }
    heir.predecessors.extend(released.predecessors.clone());
    if released.needs_recovery() {
        heir.lock = LockStatus::LeftBehind;
    }
    heir.is_applying |= released.is_applying;
    // A journal is replayed only over the state that it extends, which the heir can read anyway.
    heir.journal = heir.journal.take().or_else(|| released.journal.clone());
    // A parked state holds secrets, and the heir chooses the route by which it would be written.
    let namespace = |record: &Record| record.workspace.split('/').next().map(String::from);
    let takes_parked = heir.parked.is_none() && namespace(heir) == namespace(released);
    if takes_parked {
        heir.parked = released.parked.clone().map(|parked| Parked {
            parked_by: parked.parked_by.or_else(|| Some(uid.into())),
            ..parked
        });
    }
    for create in &released.pending_creates {
        if heir.pending_creates.iter().all(|known| known.address != create.address) {
            let is_parked = create.is_parked && takes_parked;
            heir.pending_creates.push(PendingCreate { is_parked, ..create.clone() });
        }
    }
    if let Some(state) = &mut heir.state {
        state.has_resources |= released.has_resources();
    }
}
