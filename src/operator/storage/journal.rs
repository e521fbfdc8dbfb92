//! An apply's journal: the changes that have finished since the whole state was last written.
//!
//! It is one Secret in the operator's namespace, which each write replaces. The Secret is created
//! before the first change, so a former leader cannot bring it back once it has been deleted.

use k8s_openapi::api::core::v1::Secret;
use kube::{Api, Client};
use serde::{Deserialize, Serialize};

use super::blob_store::{PART, compress, corrupt, decompress, failed, part, secret};
use crate::api::Failure;
use crate::state::{Delta, State};
use crate::workspace::blocking;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Journals {
    api: Api<Secret>,
    namespace: String,
}

pub struct Journal {
    /// The lineage of the state that the changes were made in.
    pub lineage: String,
    /// The digest of that state's content.
    pub extends: String,
    pub delta: Delta,
    /// The addresses of the changed objects, with their secret keys masked.
    pub shown: Vec<String>,
}

/// The stored form. `before` and `after` are state files.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    lineage: String,
    extends: String,
    objects: Vec<String>,
    before: Box<serde_json::value::RawValue>,
    after: Box<serde_json::value::RawValue>,
}

impl Journals {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { api: Api::namespaced(client, namespace), namespace: namespace.into() }
    }

    /// The name of the journal for this `apply`, counted from 1, of the Workspace with this UID.
    pub fn name(uid: &str, apply: u64) -> String {
        format!("furrow-journal-{uid}-{apply}")
    }

    /// Where a journal is, for a message.
    pub fn describe(&self, name: &str) -> String {
        format!("the Secret {}/{name}", self.namespace)
    }

    pub async fn create(&self, name: &str) -> Result<(), Failure> {
        let created = self.api.create(&Default::default(), &secret(name, &[])).await;
        created.map(drop).map_err(|error| failed("write", name, error))
    }

    /// Returns false, and writes nothing, if the journal is too large for a Secret.
    pub async fn write(&self, name: &str, journal: Journal) -> Result<bool, Failure> {
        let packed = blocking(move || compress(&journal.to_bytes())).await;
        let fits = packed.len() <= PART;
        if fits {
            self.replace(name, &packed).await?;
        }
        Ok(fits)
    }

    pub async fn clear(&self, name: &str) -> Result<(), Failure> {
        self.replace(name, &[]).await
    }

    /// It is `None` if the journal is empty, or has been deleted.
    pub async fn read(&self, name: &str) -> Result<Option<Journal>, Failure> {
        let found = self.api.get_opt(name).await.map_err(|error| failed("read", name, error))?;
        let Some(secret) = found.filter(|secret| !part(secret).is_empty()) else { return Ok(None) };
        let journal = blocking(move || Journal::from_packed(part(&secret))).await;
        journal.map(Some).map_err(|error| corrupt(name, std::io::Error::other(error)))
    }

    pub async fn delete(&self, name: &str) -> Result<(), Failure> {
        let deleted = self.api.delete_opt(name, &Default::default()).await;
        deleted.map(drop).map_err(|error| failed("delete", name, error))
    }

    async fn replace(&self, name: &str, content: &[u8]) -> Result<(), Failure> {
        let replaced = self.api.replace(name, &Default::default(), &secret(name, content)).await;
        replaced.map(drop).map_err(|error| failed("write", name, error))
    }
}

impl Journal {
    fn to_bytes(&self) -> Vec<u8> {
        let file = |state: &State| {
            let mut state = state.clone();
            state.lineage.clone_from(&self.lineage);
            serde_json::from_slice(&state.to_bytes()).expect("a state file is JSON")
        };
        let stored = Stored {
            lineage: self.lineage.clone(),
            extends: self.extends.clone(),
            objects: self.shown.clone(),
            before: file(&self.delta.before),
            after: file(&self.delta.after),
        };
        serde_json::to_vec(&stored).expect("it has only text for keys")
    }

    fn from_packed(packed: &[u8]) -> Result<Self, AnyError> {
        let Stored { lineage, extends, objects, before, after } =
            serde_json::from_slice(&decompress(packed)?)?;
        let [before, after] = [before, after].map(|it| State::from_bytes(it.get().as_bytes()));
        let delta =
            Delta { before: before?.unwrap_or_default(), after: after?.unwrap_or_default() };
        Ok(Self { lineage, extends, delta, shown: objects })
    }
}
