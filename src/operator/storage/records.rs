//! Stores each Workspace's [`Record`] as one Secret in the operator's namespace.
//!
//! All records are also held in memory, so a check that learns nothing new makes no request for its
//! record. The records of other shards arrive by a watch, and are read again before they are used.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, ResourceExt};

use super::blob_store::{Blob, BlobStore};
use super::record::{ReadError, Record};
use crate::api::{Failure, Reason, answered};
use crate::operator::fleet::{Fleet, Watched};
use crate::workspace::digest::short_digest;

/// The label of every record. Its value is the Workspace's UID.
pub const LABEL: &str = "furrow.dev/record-of";
/// The label whose value is the digest of the record's claim on a state.
const CLAIM: &str = "furrow.dev/claim";
/// The annotation that names the term of the leader who wrote the record.
const WRITER: &str = "furrow.dev/written-in";
const KEY: &str = "record.json";

pub struct Records {
    api: Api<Secret>,
    term: String,
    shard: String,
    cache: Mutex<Cache>,
}

/// Each collection is keyed by the Workspace's UID.
#[derive(Default)]
struct Cache {
    entries: HashMap<String, Entry>,
    /// The records that are corrupt or too new, each with its claim label.
    unreadable: HashMap<String, Option<String>>,
    /// The records for which an [`OpenRecord`] exists.
    open: HashSet<String>,
}

#[derive(Clone, Default)]
struct Entry {
    /// After a write has failed, this is newer than the Secret.
    record: Record,
    written: Vec<u8>,
    version: Option<String>,
    /// The entry came from the watch and may be out of date, so no write may be based on it.
    is_from_watch: bool,
}

/// A record that one task may change. Changes are stored by [`OpenRecord::save`].
pub struct OpenRecord {
    records: Arc<Records>,
    uid: String,
    record: Record,
}

impl Records {
    /// `term` names this leader's term, and `shard` is its shard.
    pub async fn list(api: Api<Secret>, term: String, shard: String) -> Result<Self, kube::Error> {
        let mut cache = Cache::default();
        for secret in api.list(&ListParams::default().labels(LABEL)).await? {
            // A run of the Workspace reports a record that cannot be read.
            let _ = cache.insert(&secret, false);
        }
        Ok(Self { api, term, shard, cache: Mutex::new(cache) })
    }

    /// Opens the record of the Workspace with this UID and `NAMESPACE/NAME`, or a new one.
    pub async fn open(self: &Arc<Self>, uid: &str, path: &str) -> Result<OpenRecord, Failure> {
        if !self.cache().open.insert(uid.into()) {
            return Err(Reason::ClusterFailed.because("the Workspace's record is in use"));
        }
        let mut open =
            OpenRecord { records: self.clone(), uid: uid.into(), record: Record::default() };
        open.record = self.load(uid, path).await?;
        Ok(open)
    }

    /// A copy of the record of the Workspace with this UID and `NAMESPACE/NAME`, or a new one.
    pub async fn load(&self, uid: &str, path: &str) -> Result<Record, Failure> {
        if let Some(entry) = self.cache().entries.get(uid).filter(|entry| self.owns(entry)) {
            return Ok(entry.record.clone());
        }
        let secret = self.api.get_opt(&secret_name(uid)).await;
        let secret = secret.map_err(|error| Failure::cluster("read its record", error))?;
        let mut cache = self.cache();
        if let Some(secret) = secret {
            return cache.insert_as(uid, &secret, false).cloned();
        }
        let record = Record::new(path.into(), self.shard.clone());
        cache.remove(uid);
        cache.entries.insert(uid.into(), Entry { record: record.clone(), ..Entry::default() });
        Ok(record)
    }

    /// Whether this shard runs the Workspace. It does not ask the API server.
    pub fn is_ours(&self, uid: &str) -> bool {
        self.cache().entries.get(uid).is_some_and(|entry| self.owns(entry))
    }

    pub fn is_open(&self, uid: &str) -> bool {
        self.cache().open.contains(uid)
    }

    pub fn is_unreadable(&self, uid: &str) -> bool {
        self.cache().unreadable.contains_key(uid)
    }

    /// The name of a record that has this claim, but is corrupt or too new to be read.
    pub fn unreadable_with_claim(&self, claim: &str) -> Option<String> {
        let (label, cache) = (Some(claim_label(claim)), self.cache());
        cache.unreadable.iter().find(|(_, it)| **it == label).map(|(uid, _)| secret_name(uid))
    }

    /// Takes in an event of the watch. Returns the `NAMESPACE/NAME` of a Workspace whose record now
    /// names this shard, or has become too new for it.
    pub fn observe(&self, secret: &Secret, is_deleted: bool) -> Option<String> {
        let (uid, mut cache) = (secret.labels().get(LABEL)?, self.cache());
        // A released record is not this shard's alone: an heir in any shard may delete it.
        if let Some(entry) =
            cache.entries.get(uid).filter(|it| self.owns(it) && !(it.record.released && is_deleted))
        {
            // The cache is at least as new as the watch, unless a later release wrote the record.
            let is_too_new =
                || matches!(Record::from_bytes(content(secret)), Err(ReadError::TooNew(_)));
            let path = (!is_deleted && is_too_new()).then(|| entry.record.workspace.clone())?;
            return cache.insert(secret, true).is_err().then_some(path);
        }
        if is_deleted {
            cache.remove(uid);
            return None;
        }
        let record = cache.insert(secret, true).ok()?;
        (record.shard == self.shard).then(|| record.workspace.clone())
    }

    /// Writes a record that was just loaded, and that names another shard now. The write fails if
    /// the record has changed since it was loaded.
    pub async fn hand_over(&self, uid: &str, record: &Record) -> Result<(), Failure> {
        let version =
            self.cache().entries.get_mut(uid).filter(|it| !it.is_from_watch).map(|entry| {
                // However the write ends, only the Secret can say which shard has the Workspace.
                entry.is_from_watch = true;
                entry.version.clone()
            });
        let written = self.write(uid, record, version.ok_or_else(overtaken)?).await;
        self.confirm(uid, record, written)
    }

    /// Reads the other shards' records that have this claim, because the watch may be behind.
    pub async fn refresh_claim(&self, claim: &str) -> Result<(), Failure> {
        let those = ListParams::default().labels(&format!("{CLAIM}={}", claim_label(claim)));
        let listed = self.api.list(&those).await;
        let listed = listed.map_err(|error| Failure::cluster("list the records", error))?;
        listed.iter().for_each(|secret| drop(self.observe(secret, false)));
        Ok(())
    }

    pub async fn delete(&self, uid: &str) -> Result<(), Failure> {
        let deleted = self.api.delete_opt(&secret_name(uid), &Default::default()).await;
        deleted.map_err(|error| Failure::cluster("delete its record", error))?;
        self.cache().remove(uid);
        Ok(())
    }

    /// Reads from the copy of a record that is in memory.
    pub fn peek<T>(&self, uid: &str, read: impl FnOnce(&Record) -> T) -> Option<T> {
        self.cache().entries.get(uid).map(|entry| read(&entry.record))
    }

    /// The UID and `NAMESPACE/NAME` in each record that passes `test`. The Workspace may be gone.
    pub fn matching(&self, test: impl Fn(&Record) -> bool) -> Vec<(String, String)> {
        let cache = self.cache();
        let found = cache.entries.iter().filter(|(_, entry)| test(&entry.record));
        found.map(|(uid, entry)| (uid.clone(), entry.record.workspace.clone())).collect()
    }

    /// The Workspaces, other than the one with the UID `except`, whose records pass `test`.
    pub fn workspaces_where(
        &self,
        fleet: &Fleet,
        except: &str,
        test: impl Fn(&Record) -> bool,
    ) -> Vec<Arc<Watched>> {
        let found = self.matching(|record| !record.released && test(record)).into_iter();
        found
            .filter(|(uid, _)| uid != except)
            .filter_map(|(uid, path)| fleet.find(&path, &uid))
            .collect()
    }

    async fn save(&self, uid: &str, record: &Record) -> Result<(), Failure> {
        let version = {
            let mut cache = self.cache();
            let entry = cache.entries.get_mut(uid).filter(|entry| !entry.is_from_watch);
            let entry = entry.ok_or_else(overtaken)?;
            entry.record = record.clone();
            if entry.written == record.to_bytes() {
                return Ok(());
            }
            // Even a write that fails may land.
            entry.written.clear();
            entry.version.clone()
        };
        let mut saved = self.write(uid, record, version).await;
        if saved.as_ref().is_err_and(|error| answered(error, 409) || answered(error, 404)) {
            saved = match self.api.get_opt(&secret_name(uid)).await {
                Ok(Some(present)) if !self.wrote(&present) => {
                    self.cache().insert_as(uid, &present, true)?;
                    saved
                }
                // The conflict is with a write of our own, whose reply was lost.
                Ok(present) => {
                    self.write(uid, record, present.and_then(|it| it.resource_version())).await
                }
                Err(error) => Err(error),
            };
        }
        self.confirm(uid, record, saved)
    }

    /// Replaces that `version` of the Secret, or creates the Secret. Returns the new version.
    async fn write(
        &self,
        uid: &str,
        record: &Record,
        version: Option<String>,
    ) -> Result<Option<String>, kube::Error> {
        let (name, plain) = (secret_name(uid), Default::default());
        let claim = record.claim().map(|claim| (CLAIM.into(), claim_label(claim)));
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(name.clone()),
                labels: Some(claim.into_iter().chain([(LABEL.into(), uid.into())]).collect()),
                annotations: Some(BTreeMap::from([(WRITER.into(), self.term.clone())])),
                resource_version: version,
                ..ObjectMeta::default()
            },
            data: Some(BTreeMap::from([(KEY.into(), ByteString(record.to_bytes()))])),
            ..Secret::default()
        };
        let written = match secret.metadata.resource_version {
            Some(_) => self.api.replace(&name, &plain, &secret).await,
            None => self.api.create(&plain, &secret).await,
        };
        Ok(written?.resource_version())
    }

    /// Puts the result of a write in the cache.
    fn confirm(
        &self,
        uid: &str,
        record: &Record,
        written: Result<Option<String>, kube::Error>,
    ) -> Result<(), Failure> {
        let version = written.map_err(|error| Failure::cluster("write its record", error))?;
        let entry = Entry {
            record: record.clone(),
            written: record.to_bytes(),
            version,
            is_from_watch: false,
        };
        self.cache().entries.insert(uid.into(), entry);
        Ok(())
    }

    fn owns(&self, entry: &Entry) -> bool {
        entry.record.shard == self.shard && !entry.is_from_watch
    }

    /// Whether this leader was the last to write `secret`.
    fn wrote(&self, secret: &Secret) -> bool {
        secret.annotations().get(WRITER) == Some(&self.term)
            && !matches!(Record::from_bytes(content(secret)), Err(ReadError::TooNew(_)))
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cache {
    fn insert(&mut self, secret: &Secret, is_from_watch: bool) -> Result<&Record, Failure> {
        self.insert_as(secret.labels().get(LABEL).map_or("", String::as_str), secret, is_from_watch)
    }

    fn insert_as(
        &mut self,
        uid: &str,
        secret: &Secret,
        is_from_watch: bool,
    ) -> Result<&Record, Failure> {
        self.remove(uid);
        let written = content(secret).to_vec();
        let record = Record::from_bytes(&written).map_err(|error| {
            self.unreadable.insert(uid.into(), secret.labels().get(CLAIM).cloned());
            let reason = match error {
                ReadError::TooNew(_) => Reason::RecordTooNew,
                ReadError::Corrupt(_) => Reason::InternalError,
            };
            let name = secret.name_any();
            reason
                .caused_by(error)
                .reworded(|it| format!("the Secret {name} in the operator's namespace {it}"))
        })?;
        let entry = Entry { record, written, version: secret.resource_version(), is_from_watch };
        Ok(&self.entries.entry(uid.into()).or_insert(entry).record)
    }

    fn remove(&mut self, uid: &str) {
        self.entries.remove(uid);
        self.unreadable.remove(uid);
    }
}

impl OpenRecord {
    pub fn uid(&self) -> &str {
        &self.uid
    }

    /// Writes the record if it has changed. If the write fails, the changes still stay in memory for
    /// the next run, unless another leader has written the Secret.
    pub async fn save(&self) -> Result<(), Failure> {
        self.records.save(&self.uid, &self.record).await
    }

    /// Deletes what is stored for a Workspace that is going or gone. If the record has unfinished
    /// work, it stays for the next Workspace that claims the state. A parked state always stays.
    pub async fn release(&mut self, blobs: &BlobStore) -> Result<(), Failure> {
        let uid = &self.uid;
        let kept = [Blob::DestroyInputs, Blob::SettledInputs, Blob::Outputs];
        futures::future::try_join_all(kept.map(|blob| blobs.delete(blob, uid))).await?;
        if !self.has_unfinished_work() {
            return self.records.delete(uid).await;
        }
        self.released = true;
        self.save().await
    }
}

impl Deref for OpenRecord {
    type Target = Record;

    fn deref(&self) -> &Record {
        &self.record
    }
}

impl DerefMut for OpenRecord {
    fn deref_mut(&mut self) -> &mut Record {
        &mut self.record
    }
}

impl Drop for OpenRecord {
    fn drop(&mut self) {
        self.records.cache().open.remove(&self.uid);
    }
}

fn content(secret: &Secret) -> &[u8] {
    secret.data.as_ref().and_then(|data| data.get(KEY)).map_or(&[], |bytes| &bytes.0)
}

fn claim_label(claim: &str) -> String {
    short_digest("", claim)
}

fn overtaken() -> Failure {
    Reason::ClusterFailed.because("another operator has written the Workspace's record")
}

fn secret_name(uid: &str) -> String {
    format!("furrow-record-{uid}")
}
