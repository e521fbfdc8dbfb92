//! An apply's journal: the changes that have finished since the whole state was last written.
//!
//! A journal is a row of Secrets in the operator's namespace, each with one segment. A write replaces
//! only the last segment, and a full one is followed by a new one, so no write is large. Once the whole
//! state has been written, a new round starts from the first segment and uses the same Secrets again.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Api, Client, Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::blob_store::{PART, compress, corrupt, decompress, failed, part, secret};
use crate::api::Failure;
use crate::state::{Delta, State};
use crate::workspace::blocking;

/// A segment of this many compressed bytes is full.
const FULL: usize = 2 << 10;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Journals {
    api: Api<Secret>,
    namespace: String,
}

/// The Secrets of the journal that an apply is writing.
pub struct OpenJournal {
    api: Api<Secret>,
    name: String,
    /// The first Secret owns the others, so that Kubernetes removes any that a former leader adds.
    owner: Option<OwnerReference>,
    /// How many Secrets exist.
    created: usize,
    round: u64,
    /// The segment that the next write replaces.
    segment: usize,
}

/// A journal, or one of its segments.
pub struct Journal {
    /// The lineage of the state that the journal extends.
    pub lineage: String,
    /// The digest of that state's content.
    pub extends: String,
    pub delta: Delta,
    /// The addresses of the changed objects, with their secret keys masked.
    pub shown: BTreeSet<String>,
}

/// What a write did.
pub enum Written {
    /// The next write replaces this segment, and so must have its changes too.
    Open,
    /// The next write begins another segment.
    Full,
    /// Nothing was written, because the segment is too large for a Secret.
    TooLarge,
}

/// The stored form of a segment. `before` and `after` are state files.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    /// A segment whose round is not that of the first is left over from an earlier round.
    round: u64,
    lineage: String,
    extends: String,
    objects: BTreeSet<String>,
    before: Box<RawValue>,
    after: Box<RawValue>,
}

impl Journals {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { api: Api::namespaced(client, namespace), namespace: namespace.into() }
    }

    /// The name of the journal for this `apply`, counted from 1, of the Workspace with this UID.
    pub fn name(uid: &str, apply: u64) -> String {
        format!("furrow-journal-{uid}-{apply}")
    }

    /// Where a journal begins, for a message.
    pub fn describe(&self, name: &str) -> String {
        format!("the Secret {}/{name}", self.namespace)
    }

    /// Call it before the apply's first change. The first Secret is only ever replaced after this, so
    /// a former leader cannot bring the journal back once it has been deleted.
    pub async fn create(&self, name: &str) -> Result<OpenJournal, Failure> {
        let first = self.api.create(&Default::default(), &secret(name, &[])).await;
        let owner = first.map_err(|error| failed("write", name, error))?.owner_ref(&());
        let (api, name) = (self.api.clone(), name.into());
        Ok(OpenJournal { api, name, owner, created: 1, round: 0, segment: 0 })
    }

    /// It is `None` if the journal is empty, or if its first Secret has been deleted.
    pub async fn read(&self, name: &str) -> Result<Option<Journal>, Failure> {
        let Some((round, mut journal)) = self.read_segment(name, 0).await? else { return Ok(None) };
        for index in 1.. {
            let next = self.read_segment(name, index).await?.filter(|(it, _)| *it == round);
            let Some((_, segment)) = next else { break };
            journal.delta.extend(&segment.delta);
            journal.shown.extend(segment.shown);
        }
        Ok(Some(journal))
    }

    /// The first Secret goes first, so that no part of a journal is ever taken for all of it.
    pub async fn delete(&self, name: &str) -> Result<(), Failure> {
        for (index, name) in (0..).map(|index| (index, segment_name(name, index))) {
            let deleted = self.api.delete_opt(&name, &Default::default()).await;
            if deleted.map_err(|error| failed("delete", &name, error))?.is_none() && index > 0 {
                break;
            }
        }
        Ok(())
    }

    async fn read_segment(
        &self,
        name: &str,
        index: usize,
    ) -> Result<Option<(u64, Journal)>, Failure> {
        let name = &segment_name(name, index);
        let found = self.api.get_opt(name).await.map_err(|error| failed("read", name, error))?;
        let Some(secret) = found.filter(|secret| !part(secret).is_empty()) else { return Ok(None) };
        let segment = blocking(move || Journal::from_packed(part(&secret))).await;
        segment.map(Some).map_err(|error| corrupt(name, std::io::Error::other(error)))
    }
}

impl OpenJournal {
    /// `segment` has the changes since the last segment was full, or else since the round began.
    pub async fn write(&mut self, segment: Journal) -> Result<Written, Failure> {
        let round = self.round;
        let packed = blocking(move || compress(&segment.to_bytes(round))).await;
        if packed.len() > PART {
            return Ok(Written::TooLarge);
        }
        self.put(&packed).await?;
        if packed.len() < FULL {
            return Ok(Written::Open);
        }
        self.segment += 1;
        Ok(Written::Full)
    }

    /// Empties the journal, and begins a new round.
    pub async fn clear(&mut self) -> Result<(), Failure> {
        (self.round, self.segment) = (self.round + 1, 0);
        self.put(&[]).await
    }

    async fn put(&mut self, content: &[u8]) -> Result<(), Failure> {
        let (name, plain) = (segment_name(&self.name, self.segment), Default::default());
        let mut secret = secret(&name, content);
        secret.owner_references_mut().extend(self.owner.clone().filter(|_| self.segment > 0));
        let written = match self.segment < self.created {
            true => self.api.replace(&name, &plain, &secret).await,
            false => self.api.create(&plain, &secret).await,
        };
        self.created = self.created.max(self.segment + 1);
        written.map(drop).map_err(|error| failed("write", &name, error))
    }
}

impl Journal {
    fn to_bytes(&self, round: u64) -> Vec<u8> {
        let file = |state: &State| {
            let mut state = state.clone();
            state.lineage.clone_from(&self.lineage);
            serde_json::from_slice(&state.to_bytes()).expect("a state file is JSON")
        };
        let stored = Stored {
            round,
            lineage: self.lineage.clone(),
            extends: self.extends.clone(),
            objects: self.shown.clone(),
            before: file(&self.delta.before),
            after: file(&self.delta.after),
        };
        serde_json::to_vec(&stored).expect("it has only text for keys")
    }

    fn from_packed(packed: &[u8]) -> Result<(u64, Self), AnyError> {
        let Stored { round, lineage, extends, objects, before, after } =
            serde_json::from_slice(&decompress(packed)?)?;
        let [before, after] = [before, after].map(|it| State::from_bytes(it.get().as_bytes()));
        let delta =
            Delta { before: before?.unwrap_or_default(), after: after?.unwrap_or_default() };
        Ok((round, Self { lineage, extends, delta, shown: objects }))
    }
}

fn segment_name(journal: &str, index: usize) -> String {
    if index == 0 { journal.into() } else { format!("{journal}-{index}") }
}
