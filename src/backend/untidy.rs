//! A state that has two possible locations, because its path is written with `.`, `..` or `//`.
//!
//! OpenTofu tidies the path of a named workspace's state. The first release took it as written, and what
//! it stored there must still be found. So both locations are read and both are locked. A state
//! stays where it is found, and a new one goes where OpenTofu would put it.

use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;

use super::{Blob, Error, Known, LockInfo, Slot, Version, either_unlocked};

pub(super) struct TwoLocations {
    tidy: Box<dyn Slot>,
    untidy: Box<dyn Slot>,
    /// Whether the last read found the state at the untidy location.
    is_at_untidy: AtomicBool,
}

impl TwoLocations {
    pub fn new(tidy: Box<dyn Slot>, untidy: Box<dyn Slot>) -> Self {
        Self { tidy, untidy, is_at_untidy: AtomicBool::new(false) }
    }

    fn in_use(&self) -> &dyn Slot {
        if self.is_at_untidy.load(Ordering::Relaxed) { &*self.untidy } else { &*self.tidy }
    }
}

#[async_trait]
impl Slot for TwoLocations {
    fn location(&self) -> String {
        self.tidy.location()
    }

    fn untidy_location(&self) -> Option<String> {
        Some(self.untidy.location())
    }

    fn found_at(&self) -> String {
        self.in_use().location()
    }

    async fn get(&self) -> Result<Blob, Error> {
        self.salvage().await?;
        self.in_use().get().await
    }

    async fn salvage(&self) -> Result<Blob, Error> {
        let (tidy, untidy) = tokio::try_join!(self.tidy.salvage(), self.untidy.salvage())?;
        let is_at_untidy = match (tidy.bytes.is_empty(), untidy.bytes.is_empty()) {
            (false, false) => {
                let (tidy, untidy) = (self.tidy.location(), self.untidy.location());
                return Err(Error::TwoStates { tidy, untidy });
            }
            (false, true) => false,
            (true, false) => true,
            // A digest without a state shows where one has vanished from.
            (true, true) => untidy.known.stale_digest.is_some(),
        };
        self.is_at_untidy.store(is_at_untidy, Ordering::Relaxed);
        Ok(if is_at_untidy { untidy } else { tidy })
    }

    async fn put(&self, bytes: &Bytes, known: &mut Known) -> Result<(), Error> {
        self.in_use().put(bytes, known).await
    }

    async fn delete(&self) -> Result<(), Error> {
        self.untidy.delete().await?;
        self.tidy.delete().await
    }

    fn has_lock(&self) -> bool {
        self.tidy.has_lock()
    }

    /// OpenTofu's lock comes first, here and in `holder`. A caller must not take back its own dead
    /// lock at the untidy location, and write, while OpenTofu is at work.
    async fn lock(&self, lock: &LockInfo) -> Result<(), Error> {
        self.tidy.lock(lock).await?;
        let outcome = self.untidy.lock(lock).await;
        if outcome.is_err()
            && let Err(error) = self.tidy.unlock(&lock.id).await
        {
            tracing::warn!(%error, lock = lock.id, "one of a state's two locks is left behind");
        }
        outcome
    }

    async fn holder(&self) -> Result<Option<LockInfo>, Error> {
        match self.tidy.holder().await? {
            None => self.untidy.holder().await,
            holder => Ok(holder),
        }
    }

    async fn unlock(&self, id: &str) -> Result<(), Error> {
        either_unlocked(self.untidy.unlock(id).await, self.tidy.unlock(id).await)
    }

    async fn versions(&self) -> Result<Vec<Version>, Error> {
        let (mut all, more) = tokio::try_join!(self.tidy.versions(), self.untidy.versions())?;
        all.extend(more);
        all.sort_by_key(|version| std::cmp::Reverse(version.written));
        Ok(all)
    }

    async fn version(&self, id: &str) -> Result<Bytes, Error> {
        match self.tidy.versions().await?.iter().any(|version| version.id == id) {
            true => self.tidy.version(id).await,
            false => self.untidy.version(id).await,
        }
    }
}
