//! Holding the state's lock, and taking back one that this Workspace left behind.
//!
//! A lock is ours if its `Info` has the Workspace's UID. Only the leader runs a Workspace, one run
//! at a time, so a run that meets such a lock knows that its holder has no right to it any more.

use std::time::Duration;

use super::directory::SOURCE;
use super::fetch::Fetched;
use super::inputs::Inputs;
use super::outcome::{Failure, Reason};
use super::place::{Opener, Site};
use super::reconcile::Run;
use crate::api::{ApplyMode, Source, WorkspaceSpec};
use crate::backend::{self, LockInfo};

impl Run<'_, '_> {
    /// Takes the state's lock. Hand the result to [`Run::unlock`], whatever happens meanwhile.
    pub async fn lock(&mut self, site: &Site, operation: &str) -> Result<String, Failure> {
        self.check_tenure().await?;
        let info = format!("Furrow, for Workspace {} (UID {})", self.report.path, self.report.uid);
        let lock = LockInfo { info, ..LockInfo::new(&format!("OperationType{operation}")) };
        self.report.memory.has_no_lock = false;
        self.record.may_hold_lock = true;
        self.save_record().await?;
        let mut taken = site.store.lock(&lock, Duration::ZERO).await;
        if let Err(backend::Error::Locked { holder, .. }) = &taken
            && self.is_ours(holder)
        {
            self.disown_earlier_runs().await?;
            fence(site, self.had_state(site)).await?;
            site.store.unlock(&holder.id).await?;
            taken = site.store.lock(&lock, Duration::ZERO).await;
        }
        match &taken {
            Ok(()) => Ok(lock.id),
            Err(error @ backend::Error::Locked { holder, .. }) => Err(Reason::StateLocked.because(format!(
                "{error}. If its holder is gone, add {{id: NAME, forceUnlock: {}}} to spec.requests",
                holder.id
            ))),
            Err(_) => {
                // The lock may have been taken, and only the reply lost.
                let _ = site.store.unlock(&lock.id).await;
                Ok(taken.map(|()| lock.id)?)
            }
        }
    }

    /// Releases a lock, or leaves that to the next run.
    pub async fn unlock(&mut self, site: &Site, id: String) -> Result<(), Failure> {
        let unlocked = match site.store.unlock(&id).await {
            Err(backend::Error::OtherLock { .. }) => Ok(()),
            unlocked => unlocked,
        };
        self.left_a_lock |= unlocked.is_err();
        self.report.memory.has_no_lock = !self.left_a_lock;
        self.record.may_hold_lock = self.left_a_lock;
        Ok(unlocked?)
    }

    /// Stores the state and frees the lock of an apply that never did. It needs no source, so that
    /// neither waits for a Git server, or for the Workspace to be resumed.
    pub async fn finish_last_apply(&mut self) -> Result<(), Failure> {
        self.shelve_parked().await;
        let is_due = self.record.is_unfinished() || self.record.may_hold_lock;
        let Some(home) = self.record.home.clone().filter(|_| is_due) else {
            return Ok(());
        };
        let (namespace, name) = (self.report.namespace.clone(), self.report.name.clone());
        let spec = WorkspaceSpec {
            source: Source::Inline(Default::default()),
            source_credentials: Vec::new(),
            vars_from: Vec::new(),
            ..self.spec.clone()
        };
        let fetched = Fetched::read(&self.cx.client, &namespace, &spec).await?;
        let mut inputs = Inputs::new(&spec, &namespace, &fetched)?;
        self.redactor = std::mem::take(&mut inputs.redactor);
        let tenancy = self.tenancy(&inputs).await?;
        let dir = self.cx.directory_of(&namespace, &name).join(SOURCE);
        let identity = tenancy.identity.aws.clone();
        let backend = backend::Context { confine: Some(dir.clone()), dir, identity };
        let opener = Opener { cx: self.cx, namespace: &namespace, name: &name, backend };
        self.reclaim(&opener.open(home.place).await?, self.record.is_unfinished()).await?;
        self.record.may_hold_lock = false;
        Ok(())
    }

    /// Finishes what an earlier run could not: storing its state, and releasing its locks. `origin`
    /// is where a migration would copy from.
    pub async fn recover(
        &mut self,
        opener: &Opener<'_>,
        site: &Site,
        origin: Option<&Site>,
    ) -> Result<(), Failure> {
        match self.record.home.as_ref().filter(|_| self.record.is_unfinished()) {
            // Newer settings for the same place may be the very thing that mends it.
            Some(home) if home.claim == site.claim => self.reclaim(site, true).await?,
            Some(home) => self.reclaim(&opener.open(home.place.clone()).await?, true).await?,
            None if self.report.memory.has_no_lock => {}
            None => {
                for site in origin.into_iter().chain([site]) {
                    self.reclaim(site, false).await?;
                }
            }
        }
        self.report.memory.has_no_lock = true;
        Ok(())
    }

    async fn reclaim(&mut self, site: &Site, is_unfinished: bool) -> Result<(), Failure> {
        let dead = match site.store.holder().await {
            // Neither can be true of a lock that we took.
            Err(backend::Error::UnreadableLock { .. } | backend::Error::Denied { .. })
                if !is_unfinished =>
            {
                None
            }
            holder => holder?.filter(|holder| self.is_ours(holder)).map(|holder| holder.id),
        };
        if dead.is_none() && !is_unfinished {
            return Ok(());
        }
        if self.spec.apply == ApplyMode::Never {
            let message = "an earlier apply has a state to store or unlock, but apply is Never";
            return Err(Reason::StateNotSaved.because(message));
        }
        let was_held =
            dead.is_some() && self.record.parked.as_ref().is_some_and(|it| it.lock == dead);
        self.disown_earlier_runs().await?;
        let lock = match dead.clone() {
            Some(id) => id,
            None => self.lock(site, "Apply").await?,
        };
        let mended = async {
            self.store_parked(site, was_held).await?;
            fence(site, self.had_state(site)).await
        };
        let mended = mended.await;
        if mended.is_ok() {
            self.record.is_applying = false;
        }
        // While the stored state may lack objects, or an earlier run may write, the lock stays.
        if mended.is_ok() || dead.is_none() || self.record.parked.is_some() && !was_held {
            self.unlock(site, lock.clone()).await?;
        }
        if mended.is_ok() && dead.is_some() {
            self.tell(
                Reason::LockReclaimed,
                format!("Released the lock {lock}, which an earlier run left"),
            )
            .await;
        }
        mended
    }

    /// Writes the record, so that a former leader's next write of it is refused.
    async fn disown_earlier_runs(&mut self) -> Result<(), Failure> {
        // To a leader that was frozen, its successor's lock looks like a dead one.
        self.check_tenure().await?;
        self.record.reclaims += 1;
        self.save_record().await
    }

    async fn check_tenure(&self) -> Result<(), Failure> {
        match self.cx.tenure.holds().await {
            true => Ok(()),
            false => Err(Reason::ClusterFailed.because("this operator is no longer the leader")),
        }
    }

    fn had_state(&self, site: &Site) -> bool {
        let home = self.record.home.as_ref();
        home.is_some_and(|home| site.store.is_at(&home.location) && !home.lineage.is_empty())
    }

    fn is_ours(&self, lock: &LockInfo) -> bool {
        lock.info.contains(&self.report.uid)
    }
}

/// Rewrites the state, so that a former holder's next write of it is refused. A state that is gone
/// or corrupt is left for the read that follows to report.
async fn fence(site: &Site, had_state: bool) -> Result<(), Failure> {
    match site.store.fence(had_state).await {
        Ok(_) | Err(backend::Error::Vanished { .. } | backend::Error::Unreadable { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
