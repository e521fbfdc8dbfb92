//! What Furrow remembers about a Workspace, and the format in which that is stored.
//!
//! A stored name never changes, which is why some fields are renamed for serde. To add a field,
//! raise [`FORMAT_VERSION`]: an earlier operator then stops at the record, instead of dropping what
//! it does not know.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::addr::AbsInstance;
use crate::api::Outputs;
use crate::backend::s3_location;
use crate::install::Selections;
use crate::sandbox::Reads;
use crate::state::State;
use crate::terragrunt::IamRole;
use crate::workspace::location::{BackendConfig, BackendKind};
use crate::workspace::masking::SecretPlaces;

/// The version that this operator writes. It reads every version up to this one. The version also
/// covers the blobs that belong to the record.
const FORMAT_VERSION: u32 = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Record {
    /// Version 1 did not have this field.
    pub(super) format_version: CurrentVersion,
    /// The Workspace's `NAMESPACE/NAME`.
    pub workspace: String,
    /// The only shard that may run the Workspace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub shard: String,
    /// The key of the plan id and the other digests, so that none of them helps to guess a secret.
    pub key: String,
    pub applies_started: u64,
    /// The digest of the inputs at the last time when the resources matched them.
    pub settled_inputs: Option<String>,
    /// The revision of the source at that time.
    pub settled_revision: Option<String>,
    /// What the blob store has of those inputs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settled_copy: Option<SettledCopy>,
    /// Version 1 has the id of a plan here while it reports that plan as drift.
    #[serde(rename = "repair")]
    pub reported_repair: Option<String>,
    /// A digest of each attribute that was planned again straight after the last apply.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub planned_again: BTreeSet<String>,
    /// How often each attribute has lately been corrected. The key is a digest of its name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub corrections: BTreeMap<String, Corrections>,
    pub retry: Option<Retry>,
    /// Why the last apply failed. It stays until an apply succeeds, or none is needed.
    pub last_failure: Option<String>,
    #[serde(rename = "home")]
    pub state: Option<ClaimedState>,
    /// The claim of a state that this Workspace names, but that another Workspace still has.
    pub waits_for: Option<String>,
    /// The two locations of the last migration that was finished: its origin and its destination.
    pub migrated: Option<(String, String)>,
    pub handled_requests: Vec<String>,
    pub selections: Selections,
    /// The outputs in the state that came from a Secret. tfstate has no mark for that.
    pub secret_outputs: BTreeSet<String>,
    pub secret_places: SecretPlaces,
    /// Digests of the keys and ids in the state that came from a Secret.
    pub secret_names: BTreeSet<String>,
    /// The Secret and the ConfigMap that the outputs were last written to.
    pub published: Outputs,
    /// The digest of the outputs in the blob store.
    pub shared_outputs: Option<String>,
    /// The digest of the destroy inputs in the blob store.
    #[serde(rename = "keptInputs")]
    pub destroy_inputs: Option<String>,
    /// The Workspaces that this one depends on, directly or through others.
    #[serde(rename = "standsOn")]
    pub upstreams: BTreeSet<String>,
    /// The Workspaces that run the dependencies of its Terragrunt unit.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unit_upstreams: BTreeSet<String>,
    /// The Workspaces whose states it reads with `terraform_remote_state`, and that it is linked to.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub state_upstreams: BTreeSet<String>,
    /// The Workspaces whose states it reads without a link, because they depend on this one.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub circular_reads: BTreeSet<String>,
    /// Its path was a Terragrunt unit when it was last loaded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unit: bool,
    /// The role and the profile that its Terragrunt unit acts as. Recovery needs them without the source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit_role: Option<IamRole>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit_profile: Option<String>,
    /// What its runs read of a Repository's source, which tells the pull requests that touch it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reads: Option<Reads>,
    #[serde(skip_serializing_if = "MergeProgress::is_empty")]
    pub merges: MergeProgress,
    #[serde(rename = "mayHoldLock")]
    pub lock: LockStatus,
    /// An apply has begun, and its result is not known to be stored.
    pub is_applying: bool,
    #[serde(rename = "creating")]
    pub pending_creates: Vec<PendingCreate>,
    /// The name of the Secret that has the journal of an apply whose result is not known to be stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub journal: Option<String>,
    pub parked: Option<Parked>,
    /// How often a lock was taken back from an earlier run. Raising it forces a write of the record.
    pub reclaims: u64,
    /// The UIDs of deleted Workspaces whose unfinished work this one has taken over. A lock that one
    /// of them left counts as this Workspace's own.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub predecessors: BTreeSet<String>,
    /// The Workspace has been deleted. The record stays because it has unfinished work, which the
    /// next Workspace to claim the state takes over.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub released: bool,
}

/// Why a stored record cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(
        "has the format version {0}, and this operator reads versions up to {FORMAT_VERSION}. \
         Nothing is changed for this Workspace. Upgrade the operator to the release that wrote it"
    )]
    TooNew(u64),
    /// The message leaves the cause out, because that may quote the backend's credentials.
    #[error("is not a valid record. Restore it from a backup, or delete it")]
    Corrupt(#[source] serde_json::Error),
}

/// Is written as [`FORMAT_VERSION`], whichever version was read.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(from = "u32", into = "u32")]
pub(super) struct CurrentVersion;

/// Whether the Workspace holds a lock on its state. Only "it may" or "it does not" is stored.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum LockStatus {
    /// No lock is on record, but this leader has not asked the backend yet.
    #[default]
    Unchecked,
    /// The backend has no lock of this Workspace's.
    Free,
    /// The present run has asked for the lock with this id, and has not released it yet.
    Held(String),
    /// A run ended without knowing that its lock was released. The next run takes it back.
    LeftBehind,
}

/// How far a Repository's Workspace has come with the merges in the ledger. Each number is a merge's `order`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MergeProgress {
    /// Nothing is left to apply of the merges up to this one.
    pub settled: u64,
    /// An apply has begun since the merges up to this one, so they approve no further plan.
    pub spent: u64,
    /// The summary of the plan that carried out each merge.
    pub applied: BTreeMap<u64, String>,
}

impl MergeProgress {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Digests that say whether the settled inputs in the blob store are still the right ones.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettledCopy {
    /// Of all that they were made from.
    pub origin: String,
    /// Of the blob. It is `None` if they are too large to keep.
    pub content: Option<String>,
}

/// Corrections of one attribute, each of which came soon after the one before.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Corrections {
    pub count: u32,
    pub last: jiff::Timestamp,
}

/// When an apply that failed may be tried again with the same inputs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Retry {
    /// A digest of the spec and of everything that it refers to.
    pub attempt: String,
    /// How many applies in a row have failed.
    pub failures: u32,
    pub not_before: jiff::Timestamp,
}

/// The state that a Workspace looks after, as it was last seen.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ClaimedState {
    #[serde(rename = "place")]
    pub backend: BackendConfig,
    pub location: String,
    /// It is equal for two Workspaces that name the same state.
    pub claim: String,
    /// It is empty until the state is first written.
    pub lineage: String,
    /// The state has resources, or an apply whose result is not known may have made some.
    #[serde(rename = "occupied")]
    pub has_resources: bool,
    /// This Workspace has applied to the state.
    pub adopted: bool,
}

/// A create that may have been sent, and whose object is not known to be in the stored state.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PendingCreate {
    pub address: AbsInstance,
    /// The address with its secret keys masked.
    pub shown: String,
    /// Digests of the ids of the objects that had this address before. `None` stands for an object
    /// without an id.
    #[serde(rename = "predecessors")]
    pub earlier_ids: Vec<Option<String>>,
    /// The object is in the parked state.
    #[serde(default)]
    pub is_parked: bool,
}

/// The result of an apply that the backend would not store. The state itself is in the blob store.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Parked {
    /// The serial that the backend last confirmed.
    pub after: u64,
    /// The lineage that the backend last confirmed. It is empty if there was no state.
    #[serde(default)]
    pub lineage: String,
    /// Digests of the contents that the parked state may replace: the one that the backend last
    /// confirmed, and those of later writes that may have landed. Version 1 has none.
    #[serde(default)]
    pub replaces: Vec<String>,
    /// The digest of the parked state. If its blob could not be written, that may hold an older one.
    pub digest: String,
    /// The apply's lock, which is kept so that nobody plans from a state that lacks objects.
    pub lock: Option<String>,
    /// The UID in the name of the blob, if a predecessor parked the state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parked_by: Option<String>,
    /// The state itself, for as long as the API server will not store it either.
    #[serde(skip)]
    pub in_memory: Option<State>,
}

impl Record {
    pub fn new(workspace: String, shard: String) -> Self {
        Self { workspace, shard, key: hex::encode(rand::random::<[u8; 32]>()), ..Self::default() }
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Versioned {
            format_version: Option<u64>,
        }
        let stored: Versioned = serde_json::from_slice(bytes).map_err(ReadError::Corrupt)?;
        match stored.format_version {
            Some(version) if version > FORMAT_VERSION.into() => Err(ReadError::TooNew(version)),
            Some(_) => serde_json::from_slice(bytes).map_err(ReadError::Corrupt),
            None => serde_json::from_slice(bytes)
                .map(Self::upgraded_from_version_1)
                .map_err(ReadError::Corrupt),
        }
    }

    /// Version 1 claimed a state by its key as that was spelt, so two spellings made two claims.
    fn upgraded_from_version_1(mut self) -> Self {
        if let Some(state) = &mut self.state
            && let BackendKind::S3(settings) = &state.backend.kind
            && let Some(tidy) = s3_location(settings, &state.backend.workspace)
        {
            state.claim = state.claim.replacen(&state.location, &tidy, 1);
        }
        // An heir no longer matches a claim that was tidied. As one that has yet to open its state,
        // it still holds up the destroy.
        self.waits_for.take_if(|claim| {
            ["/./", "/../", "//"].iter().any(|untidy| claim.replace("://", "").contains(untidy))
        });
        self
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a record has only text for keys")
    }

    /// The claim of the state that the Workspace looks after.
    pub fn claim(&self) -> Option<&str> {
        self.state.as_ref().map(|state| state.claim.as_str())
    }

    /// The Workspaces that this one depends on although its spec does not say so.
    pub fn implied_upstreams(&self) -> BTreeSet<String> {
        &self.unit_upstreams | &self.state_upstreams
    }

    pub fn has_resources(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.has_resources)
    }

    pub fn has_adopted_state(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.adopted)
    }

    /// Whether the result of the last apply has yet to be stored.
    pub fn has_unsaved_apply(&self) -> bool {
        self.is_applying || self.journal.is_some() || self.parked.is_some()
    }

    /// Whether an earlier run has left a state to store or a lock to release.
    pub fn needs_recovery(&self) -> bool {
        self.has_unsaved_apply() || self.lock.clone().into()
    }

    /// Whether deleting the record could lose track of an object or a lock.
    pub fn has_unfinished_work(&self) -> bool {
        self.needs_recovery() || !self.pending_creates.is_empty()
    }
}

impl From<u32> for CurrentVersion {
    fn from(_: u32) -> Self {
        Self
    }
}

impl From<CurrentVersion> for u32 {
    fn from(_: CurrentVersion) -> Self {
        FORMAT_VERSION
    }
}

impl From<bool> for LockStatus {
    fn from(may_hold_lock: bool) -> Self {
        if may_hold_lock { Self::LeftBehind } else { Self::Unchecked }
    }
}

impl From<LockStatus> for bool {
    fn from(status: LockStatus) -> Self {
        matches!(status, LockStatus::Held(_) | LockStatus::LeftBehind)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(record: Value) -> Result<Record, ReadError> {
        Record::from_bytes(record.to_string().as_bytes())
    }

    #[test]
    fn a_record_of_version_1_is_read_and_written_as_the_current_version() {
        let record = read(json!({"workspace": "a/b", "mayHoldLock": true})).unwrap();
        assert_eq!(record.lock, LockStatus::LeftBehind);
        let written: Value = serde_json::from_slice(&record.to_bytes()).unwrap();
        assert_eq!(written["formatVersion"], FORMAT_VERSION);
        assert_eq!(written["mayHoldLock"], true);
    }

    #[test]
    fn an_heir_of_version_1_stops_waiting_only_for_an_untidy_key() {
        let waits = |claim| read(json!({"waitsFor": claim})).unwrap().waits_for.is_some();
        assert!(
            waits("s3://b/env:/dev/a") && !waits("s3://b/env:/dev/./a") && !waits("s3://b/a//b")
        );
    }

    #[test]
    fn a_later_version_is_refused_whatever_else_it_holds() {
        let later = read(json!({"formatVersion": FORMAT_VERSION + 1, "creating": "elsewhere"}));
        assert!(matches!(later, Err(ReadError::TooNew(_))));
    }

    #[test]
    fn a_field_of_another_name_is_an_error_and_not_an_empty_field() {
        assert!(matches!(read(json!({"pendingCreates": []})), Err(ReadError::Corrupt(_))));
    }
}
