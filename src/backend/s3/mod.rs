//! State in an S3 object, locked by a DynamoDB item, by a file beside it, or by both.

mod config;
mod failure;
mod keys;
mod object;
mod table;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::BackoffBuilder;
use bytes::Bytes;

use self::config::Config;
use self::failure::Failure;
use self::keys::StateKeys;
use self::object::{Condition, Object, Put};
use self::table::Items;
use super::settings::Reader;
use super::untidy::TwoLocations;
use super::{
    Blob, Context, Error, Known, LockInfo, Settings, Slot, Storage, Version, digest,
    either_unlocked, off_workers,
};
use crate::aws::{self, Clients};
use crate::back_off::BackOff;
use crate::diag::{Diagnostic, Diagnostics};

/// A reader takes no lock, so it may come between somebody's write of the state and of its digest.
const AWAITING_DIGEST: BackOff = BackOff::new(FIRST_PAUSE, LONGEST_PAUSE).retries(5);
/// A conditional write is tried again when what refused it cannot be seen: that is gone already, or
/// is itself a write still under way.
const CONDITIONAL_WRITE: BackOff = BackOff::new(FIRST_PAUSE, LONGEST_PAUSE).retries(6);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_millis(1600);

/// What [`super::Store::location`] gives for this workspace under these `s3` settings, found without
/// credentials or a request. `None` if the settings lack a bucket or a key.
///
/// Settings that are spelt differently but name one state give the same location.
pub fn s3_location(settings: &Settings, workspace: &str) -> Option<String> {
    let mut read = Reader::new(settings);
    let (bucket, _) = read.string("bucket").zip(read.string("key"))?;
    Some(format!("s3://{bucket}/{}", StateKeys::read(&mut read).of(workspace)))
}

#[derive(Clone)]
pub(super) struct Bucket {
    clients: Clients,
    config: Arc<Config>,
}

struct StateObject {
    state: Object,
    lock_file: Option<Object>,
    items: Option<Items>,
}

impl Bucket {
    pub async fn open(settings: &Settings, context: &Context) -> Result<Self, Diagnostics> {
        let config = Config::read(settings, context)?;
        let clients = context.identity.clients(&config.aws).await.map_err(|error| {
            let setting = match error {
                aws::Error::NotAllowed(setting) => Some(setting),
                aws::Error::NoProfile { .. } => Some("profile"),
                _ => None,
            };
            let error = Diagnostic::error(format!("Cannot reach the s3 backend: {error}"));
            settings.locate(error, setting)
        })?;
        let bucket = Self { clients, config: config.into() };
        bucket.check_account().await.map_err(|error| settings.locate(error, None))?;
        Ok(bucket)
    }

    async fn check_account(&self) -> Result<(), Diagnostic> {
        let Config { allowed_accounts: allowed, forbidden_accounts: forbidden, .. } = &*self.config;
        if allowed.is_empty() && forbidden.is_empty() {
            return Ok(());
        }
        let caller = self.clients.sts().get_caller_identity().send().await;
        let caller = caller
            .map_err(|it| Failure::from(it).error("ask which account reaches", self.location()))?;
        let account = caller.account.unwrap_or_default();
        let setting = match () {
            () if forbidden.contains(&account) => "forbidden_account_ids",
            () if !allowed.is_empty() && !allowed.contains(&account) => "allowed_account_ids",
            () => return Ok(()),
        };
        Err(Diagnostic::error(format!(
            "The backend's {setting} rules out the AWS account {account}"
        )))
    }

    fn location(&self) -> String {
        format!("s3://{}", self.config.bucket)
    }

    fn state_object(&self, key: String) -> Box<dyn Slot> {
        let config = &self.config;
        let lock_file = || Object::new(self, format!("{key}.tflock"), &config.lock_tags);
        Box::new(StateObject {
            lock_file: config.use_lockfile.then(lock_file),
            items: config.table.as_ref().map(|table| Items::new(self, table, &key)),
            state: Object::new(self, key, &config.state_tags),
        })
    }
}

#[async_trait]
impl Storage for Bucket {
    fn slot(&self, workspace: &str) -> Result<Box<dyn Slot>, Error> {
        let keys = &self.config.keys;
        let tidy = self.state_object(keys.of(workspace));
        Ok(match keys.untidy(workspace) {
            Some(key) => Box::new(TwoLocations::new(tidy, self.state_object(key))),
            None => tidy,
        })
    }

    /// OpenTofu's own list leaves out a workspace whose key it has tidied. This list has it, so that
    /// a migration leaves no state behind.
    async fn workspaces(&self) -> Result<Vec<String>, Error> {
        let Config { bucket, keys, .. } = &*self.config;
        let mut names = Vec::new();
        for prefix in keys.prefixes() {
            let request = self.clients.s3().list_objects_v2().bucket(bucket).prefix(&prefix);
            let mut pages = request.into_paginator().send();
            while let Some(page) = pages.next().await {
                let page =
                    page.map_err(|it| Failure::from(it).in_bucket(self, "list", self.location()))?;
                let listed = page.contents().iter().filter_map(|object| object.key());
                names.extend(
                    listed.filter_map(|key| keys.workspace_at(&prefix, key)).map(String::from),
                );
            }
        }
        Ok(names)
    }
}

impl StateObject {
    /// The state, and the digest that the table records for it.
    async fn get_both(&self) -> Result<(Blob, Option<String>), Error> {
        let recorded = async {
            match &self.items {
                Some(items) => items.digest().await,
                None => Ok(None),
            }
        };
        let (blob, recorded) = tokio::join!(self.state.get(), recorded);
        Ok((blob?, recorded?))
    }

    async fn put_state(&self, bytes: &Bytes, known: &mut Known) -> Result<(), Error> {
        for wait in attempts() {
            pause(wait).await;
            let condition = known.etag.as_deref().map_or(Condition::Absent, Condition::Unchanged);
            if let Put::Done(etag) = self.state.put(bytes, condition).await? {
                known.etag = etag;
                return Ok(());
            }
            // What stands in the way may be a write of our own, whose reply was lost.
            let found = self.state.get().await?;
            if !known.covers(&found) {
                return Err(Error::Conflict { location: self.location() });
            }
            known.etag = found.known.etag;
            if found.bytes == *bytes {
                return Ok(());
            }
        }
        Err(self.contended("write"))
    }

    async fn lock_with_file(&self, file: &Object, lock: &LockInfo) -> Result<(), Error> {
        let text = Bytes::from(lock.to_json(&self.state.path()));
        for wait in attempts() {
            pause(wait).await;
            if let Put::Done(_) = file.put(&text, Condition::Nobody).await? {
                return Ok(());
            }
            if let Some((holder, _)) = self.file_holder(file).await? {
                return lock.against(holder, self.location());
            }
        }
        Err(self.contended("lock"))
    }

    async fn lock_with_item(&self, items: &Items, lock: &LockInfo) -> Result<(), Error> {
        for wait in attempts() {
            pause(wait).await;
            if items.put_lock(lock.to_json(&self.state.path())).await? {
                return Ok(());
            }
            if let Some((holder, _)) = items.lock().await? {
                return lock.against(holder, self.location());
            }
        }
        Err(self.contended("lock"))
    }

    /// With the file's ETag.
    async fn file_holder(&self, file: &Object) -> Result<Option<(LockInfo, String)>, Error> {
        let Blob { bytes, known } = file.get().await?;
        known
            .etag
            .map(|etag| Ok((LockInfo::from_json(&bytes, &self.location())?, etag)))
            .transpose()
    }

    async fn unlock_file(&self, id: &str) -> Result<(), Error> {
        let Some(file) = &self.lock_file else {
            return Err(Error::not_held(self.location(), id, None));
        };
        // The condition keeps a request that is late, or sent twice, from taking the next holder's.
        for (index, wait) in attempts().enumerate() {
            pause(wait).await;
            match self.file_holder(file).await? {
                Some((holder, etag)) if holder.id == id => {
                    if file.delete_unchanged(&etag).await? {
                        return Ok(());
                    }
                }
                _ if index > 0 => return Ok(()),
                other => return Err(Error::not_held(self.location(), id, other.map(|it| it.0))),
            }
        }
        Err(self.contended("unlock"))
    }

    async fn unlock_item(&self, id: &str) -> Result<(), Error> {
        let Some(items) = &self.items else {
            return Err(Error::not_held(self.location(), id, None));
        };
        match items.lock().await? {
            Some((holder, text)) if holder.id == id => items.delete_lock(text).await,
            other => Err(Error::not_held(self.location(), id, other.map(|(holder, _)| holder))),
        }
    }

    fn contended(&self, step: &'static str) -> Error {
        Error::Failed { step, location: self.location(), reason: "it keeps changing".into() }
    }
}

#[async_trait]
impl Slot for StateObject {
    fn location(&self) -> String {
        self.state.location()
    }

    async fn get(&self) -> Result<Blob, Error> {
        let mut waits = AWAITING_DIGEST.build();
        loop {
            let (blob, recorded) = self.get_both().await?;
            let Some(recorded) = recorded.filter(|it| !blob.known.digests.contains(it)) else {
                return Ok(blob);
            };
            if let Some(wait) = waits.next() {
                pause(wait).await;
                continue;
            }
            let (location, item) = (self.location(), table::digest_id(&self.state.path()));
            return Err(match blob.bytes.is_empty() {
                true => Error::Vanished { location, item: Some(item) },
                false => Error::Digest { location, item, recorded, found: digest(&blob.bytes) },
            });
        }
    }

    async fn salvage(&self) -> Result<Blob, Error> {
        let (mut blob, recorded) = self.get_both().await?;
        blob.known.stale_digest = recorded;
        Ok(blob)
    }

    async fn put(&self, bytes: &Bytes, known: &mut Known) -> Result<(), Error> {
        self.put_state(bytes, known).await?;
        let Some(items) = &self.items else { return Ok(()) };
        let content = bytes.clone();
        let digest = off_workers(move || digest(&content)).await?;
        let previous = known.digests.iter().chain(&known.stale_digest);
        match items.put_digest(digest, previous).await? {
            true => Ok(()),
            false => Err(Error::Conflict { location: self.location() }),
        }
    }

    /// The digest goes first: a state without one can still be read, but not the other way round.
    async fn delete(&self) -> Result<(), Error> {
        if let Some(items) = &self.items {
            items.delete_digest().await?;
        }
        self.state.delete().await
    }

    fn has_lock(&self) -> bool {
        self.lock_file.is_some() || self.items.is_some()
    }

    async fn lock(&self, lock: &LockInfo) -> Result<(), Error> {
        if let Some(file) = &self.lock_file {
            self.lock_with_file(file, lock).await?;
        }
        let Some(items) = &self.items else { return Ok(()) };
        let outcome = self.lock_with_item(items, lock).await;
        if outcome.is_err()
            && self.lock_file.is_some()
            && let Err(error) = self.unlock_file(&lock.id).await
        {
            tracing::warn!(%error, lock = lock.id, "a lock file is left behind");
        }
        outcome
    }

    async fn holder(&self) -> Result<Option<LockInfo>, Error> {
        if let Some(file) = &self.lock_file
            && let Some((holder, _)) = self.file_holder(file).await?
        {
            return Ok(Some(holder));
        }
        let Some(items) = &self.items else { return Ok(None) };
        Ok(items.lock().await?.map(|(holder, _)| holder))
    }

    async fn unlock(&self, id: &str) -> Result<(), Error> {
        either_unlocked(self.unlock_item(id).await, self.unlock_file(id).await)
    }

    async fn versions(&self) -> Result<Vec<Version>, Error> {
        self.state.versions().await
    }

    async fn version(&self, id: &str) -> Result<Bytes, Error> {
        Ok(self.state.get_version(Some(id)).await?.bytes)
    }
}

/// The pause before each attempt at a conditional write.
fn attempts() -> impl Iterator<Item = Duration> {
    std::iter::once(Duration::ZERO).chain(CONDITIONAL_WRITE.build())
}

async fn pause(length: Duration) {
    if !length.is_zero() {
        tokio::time::sleep(length).await;
    }
}
