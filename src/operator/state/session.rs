//! One run's hold on its state: the claim, the lock, the apply's writes, and recovery after a crash.
//!
//! A lock is the Workspace's own if its `Info` has the Workspace's UID, or that of a deleted
//! predecessor. Only the leader runs a Workspace, and only one run at a time. So a run that meets
//! such a lock knows that whoever took it has no right to it any more.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::Resource;
use tokio_util::sync::CancellationToken;

use super::claims::{self, Claimant};
use super::journal::{self, JournalWriter, Replay};
use super::saver::{ApplySaver, Confirmed};
use super::services::{Notifier, StateServices};
use super::{parking, pending_creates};
use crate::api::{Failure, Reason, StateStatus};
use crate::backend::{self, LockInfo, Store};
use crate::engine::Saver;
use crate::operator::fleet::path_of;
use crate::operator::storage::{Blob, ClaimedState, Journals, LockStatus, OpenRecord, Record};
use crate::state::State;
use crate::workspace::blocking;
use crate::workspace::location::StateHandle;
use crate::workspace::redact::Redactor;
use crate::workspace::text::listed;

/// How many earlier versions of a lost state a message offers.
const OFFERED_VERSIONS: usize = 3;

/// Any call may be the last before the process dies: each saves the record before it does what a
/// later run would have to finish. The caller saves the record once more when the run ends.
pub struct StateSession {
    pub record: OpenRecord,
    services: Arc<StateServices>,
    notifier: Arc<dyn Notifier>,
    /// Whether recovery may write the state and release a lock.
    may_write: bool,
    status: Option<StateStatus>,
}

impl StateSession {
    pub fn new(
        services: Arc<StateServices>,
        mut record: OpenRecord,
        notifier: Arc<dyn Notifier>,
        may_write: bool,
    ) -> Self {
        // The run that held the lock has panicked.
        if matches!(record.lock, LockStatus::Held(_)) {
            record.lock = LockStatus::LeftBehind;
        }
        Self { record, services, notifier, may_write, status: None }
    }

    /// The state as this session has last seen it, if it has.
    pub fn status(&self) -> Option<StateStatus> {
        self.status.clone()
    }

    /// Reads the state and claims it. A state that does not exist yet is empty. One that has gone or
    /// been replaced is an error, because a plan from it would build everything a second time.
    pub async fn read(&mut self, handle: &StateHandle) -> Result<State, Failure> {
        let state = match handle.store.read().await {
            Ok(state) => state.unwrap_or_default(),
            Err(error @ (backend::Error::Vanished { .. } | backend::Error::Unreadable { .. })) => {
                return Err(offer_restore(error.into(), &handle.store).await);
            }
            Err(error) => return Err(error.into()),
        };
        if let Some(name) = self.record.journal.as_ref().filter(|_| state.lineage.is_empty()) {
            let failure = Reason::StateLost.because(format!(
                "the state at {} is gone, and the changes in {} extend it. Put it back, or delete \
                 that Secret to go on without them",
                handle.store.location(),
                self.services.journals.describe(name)
            ));
            return Err(offer_restore(failure, &handle.store).await);
        }
        if let Some(expected) = self.expected_lineage(handle).filter(|it| *it != state.lineage) {
            let problem = match state.lineage.as_str() {
                "" => "is gone".into(),
                found => format!("has the lineage {found}, where it had {expected}"),
            };
            let failure = Reason::StateLost.because(format!(
                "the state at {} {problem}, and planning would build everything again. Put it \
                 back, or to start from what is there, make the Workspace anew with \
                 deletionPolicy Retain",
                handle.store.location()
            ));
            return Err(offer_restore(failure, &handle.store).await);
        }
        self.claim(handle, &state).await?;
        Ok(state)
    }

    /// Records that `state`, which is stored at `handle`, is this Workspace's. It fails if another
    /// Workspace has the state. A new claim may inherit work, so check for that with
    /// [`Record::needs_recovery`] before planning.
    pub async fn claim(&mut self, handle: &StateHandle, state: &State) -> Result<(), Failure> {
        if self.has_claimed(handle) {
            self.observe(handle, state);
            return Ok(());
        }
        self.take_claim(handle, state).await
    }

    /// Fails if another Workspace has the state, and makes this one an heir to it.
    pub async fn check_unclaimed(&mut self, handle: &StateHandle) -> Result<(), Failure> {
        let Some(claimant) = self.claimant(handle) else { return Ok(()) };
        self.record.waits_for = Some(handle.claim.clone());
        self.record.save().await?;
        // A Workspace whose destroy is held or refused can go, now that it has an heir.
        if let Claimant::Workspace(other) = &claimant
            && other.meta().deletion_timestamp.is_some()
        {
            self.services.fleet.wake(&path_of(other));
        }
        Err(Reason::StateInUse.because(claimant.explain(&handle.store.location())))
    }

    /// Stops waiting for a state that is not among those that the spec names now.
    pub fn wait_only_for(&mut self, handles: &[&StateHandle]) {
        let is_unnamed = |claim: &mut String| handles.iter().all(|it| it.claim != *claim);
        // In format version 1, an heir had a copy of the pending creates while it waited.
        if self.record.waits_for.take_if(is_unnamed).is_some() && self.record.state.is_none() {
            self.record.pending_creates.clear();
        }
    }

    /// Does `work` under the state's lock, and releases the lock however the work ends. The only
    /// exception is a state that has been parked: its lock stays until the state is stored.
    pub async fn with_lock<T>(
        &mut self,
        handle: &StateHandle,
        operation: &str,
        work: impl AsyncFnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let afterwards = match self.record.lock.clone() {
            LockStatus::Unchecked | LockStatus::Free => LockStatus::Free,
            another_lock @ (LockStatus::Held(_) | LockStatus::LeftBehind) => another_lock,
        };
        let id = self.lock(handle, operation).await?;
        let done = work(self).await;
        if self.record.parked.as_ref().is_some_and(|parked| parked.lock.as_ref() == Some(&id)) {
            self.record.lock = LockStatus::LeftBehind;
            return done;
        }
        let unlocked = unlock(&handle.store, &id).await;
        let is_only_lock = self.record.lock == LockStatus::Held(id);
        self.record.lock =
            if unlocked.is_ok() && is_only_lock { afterwards } else { LockStatus::LeftBehind };
        done.and_then(|done| unlocked.map(|()| done))
    }

    /// Records that an apply begins, together with what `edit` changes in the record. All of that
    /// holds even if the process dies in the apply. If it cannot be saved, none of it does.
    pub async fn begin_apply(
        &mut self,
        handle: &StateHandle,
        edit: impl FnOnce(&mut Record),
    ) -> Result<(), Failure> {
        let before = self.record.clone();
        self.record.applies_started += 1;
        self.record.is_applying = true;
        // Without a lock, others may plan from the state at any time, so it must always be whole.
        let name = Journals::name(self.record.uid(), self.record.applies_started);
        self.record.journal = handle.store.has_lock().then_some(name);
        if let Some(state) = &mut self.record.state {
            (state.adopted, state.has_resources) = (true, true);
        }
        edit(&mut self.record);
        let saved = self.record.save().await;
        saved.inspect_err(|_| *self.record = before)
    }

    /// Runs an apply, which `work` does with the saver that it is given, and stores the state that
    /// it returns. If the backend will not store that state, it is parked. The lock must be held.
    ///
    /// `stored` is the state as it was read under the lock, and `refreshed` as the plan found it.
    pub async fn apply<T, F: Future<Output = (State, T)>>(
        &mut self,
        handle: &StateHandle,
        [stored, refreshed]: [&State; 2],
        redactor: &Redactor,
        work: impl FnOnce(Arc<dyn Saver>) -> F,
    ) -> (Result<State, Failure>, T) {
        let name = self.record.journal.clone();
        let journal = JournalWriter::begin(&self.services.journals, name, redactor).await;
        let (saver, messages) =
            ApplySaver::new(&self.services, handle.store.clone(), stored, journal);
        let (saver, done) = (Arc::new(saver), CancellationToken::new());
        let applying = async {
            let _done = done.drop_guard_ref();
            work(saver.clone()).await
        };
        let tracker = pending_creates::Tracker {
            leadership: &self.services.leadership,
            redactor,
            before: [stored, refreshed],
        };
        let tracking = tracker.run(&mut self.record, messages, &done);
        let ((mut state, result), (), ()) =
            tokio::join!(applying, tracking, saver.keep_writing(&done));
        let (written, made) = (saver.write_last(&state).await, saver.unsaved_creates());
        match written {
            Ok(stored) => (state.lineage, state.serial) = (stored.lineage, stored.serial),
            Err(error) => {
                let creates = self.record.pending_creates.iter_mut();
                creates.for_each(|create| create.is_parked = made.contains(&create.address));
                return (Err(self.park(state, saver.confirmed(), error).await), result);
            }
        }
        self.record.pending_creates.retain(|create| !made.contains(&create.address));
        self.record.is_applying = false;
        // If this fails, the next run finds that the state has all of the journal, and deletes it.
        let _ = self.delete_journal().await;
        self.observe(handle, &state);
        (Ok(state), result)
    }

    /// Moves a state that is parked in memory to its Secret, if that can be written now.
    pub async fn persist_parked(&mut self) {
        let (uid, path) = (self.record.uid().to_owned(), self.record.workspace.clone());
        if let Some(parked) = &mut self.record.parked
            && let Err(failure) = parking::persist(parked, &self.services.blobs, &uid).await
        {
            tracing::error!(workspace = path, "cannot park a state: {failure}");
        }
    }

    /// Where the parked state is, for a message.
    pub fn parked_in(&self) -> Option<String> {
        let parked = self.record.parked.as_ref()?;
        Some(parking::whereabouts(parked, &self.services.blobs, self.record.uid()))
    }

    /// Says which changes only the journal has, and where that is, if there are any.
    pub async fn only_in_journal(&self) -> Result<Option<String>, Failure> {
        let (journals, Some(name)) = (&self.services.journals, &self.record.journal) else {
            return Ok(None);
        };
        let objects = journals.read(name).await?.map(|it| listed(it.shown.into_iter()));
        let place = journals.describe(name);
        Ok(objects.map(|objects| format!("The changes to {objects} may be only in {place}")))
    }

    /// Takes over the work that deleted Workspaces have left at `handle`, if there is any. This has
    /// to come before recovery, because the state may not be readable until then.
    pub async fn inherit(&mut self, handle: &StateHandle) -> Result<(), Failure> {
        let is_busy_elsewhere = self.record.has_unsaved_apply() && !self.has_claimed(handle);
        if is_busy_elsewhere || claims::released(&self.services, &handle.claim).is_empty() {
            return Ok(());
        }
        use backend::Error::{Digest, Unreadable, Vanished};
        let state = match handle.store.read().await {
            Err(Digest { .. } | Unreadable { .. } | Vanished { .. }) => None,
            // A Workspace that is denied the state inherits nothing.
            read => read?,
        };
        match state {
            Some(state) if !self.has_claimed(handle) => self.take_claim(handle, &state).await,
            _ if self.has_claimed(handle) => self.take_over_released(handle).await,
            _ => self.take_claim(handle, &State::default()).await,
        }
    }

    /// Finishes what earlier runs could not at the claimed state, which `handle` must lead to: it
    /// stores the result of their apply, and releases their lock.
    pub async fn recover_claimed(&mut self, handle: &StateHandle) -> Result<(), Failure> {
        self.reclaim(handle).await?;
        // A migration may have left a second lock, at a location that only the source can tell.
        self.record.lock = LockStatus::Unchecked;
        Ok(())
    }

    /// Finishes what earlier runs could not, at every state that they may have locked. The claimed
    /// state must be among `handles` if it has an unsaved apply. Usually this makes no request.
    pub async fn recover(&mut self, handles: &[&StateHandle]) -> Result<(), Failure> {
        if self.record.lock != LockStatus::Free || self.record.has_unsaved_apply() {
            for handle in handles {
                self.reclaim(handle).await?;
            }
        }
        self.record.lock = LockStatus::Free;
        self.record.predecessors.clear();
        Ok(())
    }

    pub fn has_claimed(&self, handle: &StateHandle) -> bool {
        self.record.claim() == Some(&handle.claim)
    }

    async fn take_claim(&mut self, handle: &StateHandle, state: &State) -> Result<(), Failure> {
        let services = self.services.clone();
        let claiming = services.claiming.lock().await;
        loop {
            self.check_unclaimed(handle).await?;
            let before = (self.record.clone(), self.status.clone());
            self.observe(handle, state);
            // Two shards may claim at the same moment. Each then sees the other, and steps back.
            let saved = self.record.save().await;
            let checked = async {
                saved?;
                services.records.refresh_claim(&handle.claim).await
            }
            .await;
            if checked.is_ok() && self.claimant(handle).is_none() {
                break;
            }
            (*self.record, self.status) = before;
            checked?;
        }
        drop(claiming);
        services.notices.remove(&handle.claim).await;
        self.take_over_released(handle).await?;
        self.record.pending_creates.retain(|create| !pending_creates::is_in(create, state));
        Ok(())
    }

    /// A released record is deleted only after its work has been saved in this Workspace's record.
    async fn take_over_released(&mut self, handle: &StateHandle) -> Result<(), Failure> {
        for (uid, released) in claims::released(&self.services, &handle.claim) {
            claims::inherit(&mut self.record, &uid, &released);
            self.record.save().await?;
            self.services.records.delete(&uid).await?;
        }
        Ok(())
    }

    /// Records `state` as what is stored at `handle` now.
    fn observe(&mut self, handle: &StateHandle, state: &State) {
        let (location, resources) = (handle.store.found_at(), state.managed_count());
        let is_same = |claimed: &ClaimedState| match claimed.lineage.as_str() {
            "" => handle.store.is_at(&claimed.location),
            lineage => lineage == state.lineage,
        };
        let record = &mut *self.record;
        let before = record.state.take().filter(is_same);
        if before.is_none() {
            record.settled_inputs = None;
        }
        record.waits_for = None;
        record.pending_creates.retain(|create| !pending_creates::is_in(create, state));
        record.state = Some(ClaimedState {
            backend: handle.backend.clone(),
            location: location.clone(),
            claim: handle.claim.clone(),
            lineage: state.lineage.clone(),
            has_resources: resources > 0 || !record.pending_creates.is_empty(),
            adopted: before.is_some_and(|claimed| claimed.adopted),
        });
        let serial = (!state.lineage.is_empty()).then_some(state.serial);
        self.status = Some(StateStatus { location, serial, resources: resources as u32 });
    }

    /// The lineage that the state at `handle` must have, if it is known to have had resources.
    fn expected_lineage(&self, handle: &StateHandle) -> Option<&str> {
        let claimed = self.claimed_at(handle).filter(|it| it.has_resources)?;
        Some(claimed.lineage.as_str()).filter(|lineage| !lineage.is_empty())
    }

    /// What was last seen of the claimed state, if that has the location of `handle`. The endpoint
    /// may differ: a state must not seem new because it is looked for in another S3 service.
    fn claimed_at(&self, handle: &StateHandle) -> Option<&ClaimedState> {
        self.record.state.as_ref().filter(|claimed| handle.store.is_at(&claimed.location))
    }

    fn claimant(&self, handle: &StateHandle) -> Option<Claimant> {
        Claimant::of(&self.services, &handle.claim, self.record.uid())
    }

    /// Takes the lock, and returns its id.
    async fn lock(&mut self, handle: &StateHandle, operation: &str) -> Result<String, Failure> {
        self.services.leadership.check().await?;
        let info =
            format!("Furrow, for Workspace {} (UID {})", self.record.workspace, self.record.uid());
        let lock = LockInfo { info, ..LockInfo::new(&format!("OperationType{operation}")) };
        let before = std::mem::replace(&mut self.record.lock, LockStatus::Held(lock.id.clone()));
        let Err(failure) = self.acquire(handle, &lock).await else { return Ok(lock.id) };
        if let Some(backend::Error::Locked { holder, .. }) = failure.cause() {
            self.record.lock = before;
            let advice = format!(
                "If its holder is gone, add {{id: NAME, forceUnlock: {}}} to spec.requests",
                holder.id
            );
            return Err(failure.reworded(|locked| format!("{locked}. {advice}")));
        }
        // The lock may have been taken, and only the reply lost.
        let _ = handle.store.unlock(&lock.id).await;
        self.record.lock = LockStatus::LeftBehind;
        Err(failure)
    }

    async fn acquire(&mut self, handle: &StateHandle, lock: &LockInfo) -> Result<(), Failure> {
        self.record.save().await?;
        match handle.store.lock(lock, Duration::ZERO).await {
            Err(backend::Error::Locked { holder, .. }) if self.is_own(&holder) => {
                self.disown_earlier_runs().await?;
                self.fence(handle).await?;
                handle.store.unlock(&holder.id).await?;
                Ok(handle.store.lock(lock, Duration::ZERO).await?)
            }
            taken => Ok(taken?),
        }
    }

    /// Takes back a lock that an earlier run left at `handle`, and stores that run's result.
    async fn reclaim(&mut self, handle: &StateHandle) -> Result<(), Failure> {
        let has_unsaved_apply = self.record.has_unsaved_apply() && self.has_claimed(handle);
        let dead_lock = match handle.store.holder().await {
            // Neither can be true of a lock that this Workspace took.
            Err(backend::Error::UnreadableLock { .. } | backend::Error::Denied { .. })
                if !has_unsaved_apply =>
            {
                None
            }
            holder => holder?.filter(|holder| self.is_own(holder)).map(|holder| holder.id),
        };
        if dead_lock.is_none() && !has_unsaved_apply {
            return Ok(());
        }
        if !self.may_write {
            let message = "an earlier apply has a state to store or unlock, but apply is Never";
            return Err(Reason::StateNotSaved.because(message));
        }
        self.disown_earlier_runs().await?;
        let Some(id) = dead_lock else {
            let finish = async |session: &mut Self| session.finish_apply(handle, false).await;
            return self.with_lock(handle, "Apply", finish).boxed().await;
        };
        self.record.lock = LockStatus::LeftBehind;
        let parked_lock =
            self.record.parked.as_ref().map(|parked| parked.lock.as_ref() == Some(&id));
        let finished = self.finish_apply(handle, parked_lock == Some(true)).await;
        // The lock stays while the stored state lacks objects, or while an earlier run could still
        // write. After a conflict it must go, because people need it to mend the state.
        let must_stay = |failure: &Failure| {
            failure.reason != Reason::StateConflict && parked_lock != Some(false)
        };
        if !finished.as_ref().is_err_and(must_stay) {
            unlock(&handle.store, &id).await?;
        }
        finished?;
        let message = format!("Released the lock {id}, which an earlier run left");
        self.notifier.tell(Reason::LockReclaimed, &message).await;
        Ok(())
    }

    /// Stores the parked state or the journal if they belong at `handle`, and shuts earlier runs
    /// out. `kept_lock` says that the lock which is held now is still that of the apply.
    async fn finish_apply(&mut self, handle: &StateHandle, kept_lock: bool) -> Result<(), Failure> {
        if !self.has_claimed(handle) {
            return self.fence(handle).await;
        }
        self.store_parked(handle, kept_lock).await?;
        if let Some(name) = &self.record.journal
            && journal::replay(&self.services.journals, name, &handle.store).await?
                == Replay::NoState
        {
            return Ok(());
        }
        self.fence(handle).await?;
        self.record.is_applying = false;
        self.delete_journal().await
    }

    async fn store_parked(&mut self, handle: &StateHandle, kept_lock: bool) -> Result<(), Failure> {
        let Some(parked) = self.record.parked.clone() else { return Ok(()) };
        let (blobs, uid) = (self.services.blobs.clone(), self.record.uid().to_owned());
        if let Some(state) = parking::read(&parked, &blobs, &uid).await? {
            let whereabouts = parking::whereabouts(&parked, &blobs, &uid);
            let stored =
                parking::store(&parked, state, &handle.store, kept_lock, &whereabouts).await;
            // The parked state has all of the journal, and after a conflict one Secret is enough.
            let is_final =
                |it: &Failure| it.reason == Reason::StateConflict && parked.in_memory.is_none();
            if stored.as_ref().err().is_none_or(is_final) {
                self.delete_journal().await?;
            }
            stored?;
            self.record.pending_creates.retain(|create| !create.is_parked);
            blobs.delete(Blob::Parked, parking::owner(&parked, &uid)).await?;
        } else {
            self.notifier.warn(Reason::StateNotSaved, "A state that was parked is gone").await;
        }
        self.record.pending_creates.iter_mut().for_each(|create| create.is_parked = false);
        self.record.parked = None;
        Ok(())
    }

    async fn delete_journal(&mut self) -> Result<(), Failure> {
        if let Some(name) = &self.record.journal {
            self.services.journals.delete(name).await?;
        }
        self.record.journal = None;
        Ok(())
    }

    /// Keeps the result of an apply that the backend would not store, and says why the run failed.
    async fn park(&mut self, state: State, confirmed: Confirmed, error: backend::Error) -> Failure {
        let (blobs, uid) = (&self.services.blobs, self.record.uid());
        if !self.services.leadership.is_held().await {
            // The new leader goes by the pending creates. This copy helps people to find those.
            let kept = blobs.put(Blob::Fenced, uid, blocking(move || state.to_bytes()).await).await;
            let copy =
                kept.map_or_else(|failure| failure.message, |()| blobs.describe(Blob::Fenced, uid));
            let failure = Reason::StateConflict.caused_by(error).reworded(|error| {
                format!("A former leader could not store its state: {error}. Its copy: {copy}")
            });
            self.notifier.warn(failure.reason, &failure.message).await;
            return failure;
        }
        let mut parked = parking::park(state, confirmed).await;
        // Nobody should plan from a state that lacks objects. After a conflict it is too late for that.
        if let LockStatus::Held(id) = &self.record.lock
            && !matches!(error, backend::Error::Conflict { .. })
        {
            parked.lock = Some(id.clone());
        }
        self.record.parked = Some(parked);
        self.persist_parked().await;
        parking::not_stored(error, &self.parked_in().unwrap_or_default())
    }

    /// Rewrites the state, so that a former holder of the lock is refused its next write. A state
    /// that is gone or corrupt is left alone, for the read that follows to report.
    async fn fence(&self, handle: &StateHandle) -> Result<(), Failure> {
        let had_state = self.claimed_at(handle).is_some_and(|claimed| !claimed.lineage.is_empty());
        match handle.store.fence(had_state).await {
            Ok(_) | Err(backend::Error::Vanished { .. } | backend::Error::Unreadable { .. }) => {
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Rewrites the record, so that a former leader is refused its next write of it.
    async fn disown_earlier_runs(&mut self) -> Result<(), Failure> {
        // To a leader that was frozen, its successor's lock looks like a dead one.
        self.services.leadership.check().await?;
        self.record.reclaims += 1;
        self.record.save().await
    }

    fn is_own(&self, lock: &LockInfo) -> bool {
        let released = self.services.records.matching(|record| record.released);
        let others = self.record.predecessors.iter().chain(released.iter().map(|(uid, _)| uid));
        others.map(String::as_str).chain([self.record.uid()]).any(|uid| lock.info.contains(uid))
    }
}

/// Releases the lock with this id. If somebody else has the lock by now, ours is gone as well.
async fn unlock(store: &Store, id: &str) -> Result<(), Failure> {
    match store.unlock(id).await {
        Ok(()) | Err(backend::Error::OtherLock { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Adds to the failure's message the versions that a `restore` request could name.
async fn offer_restore(failure: Failure, store: &Store) -> Failure {
    let versions = store.versions().await.unwrap_or_default();
    let earlier = versions.iter().filter(|it| !it.is_current).take(OFFERED_VERSIONS);
    let earlier: Vec<_> = earlier.map(|it| format!("{} ({})", it.id, it.written)).collect();
    failure.reworded(|message| match earlier[..] {
        [] => format!("{message}. The backend has kept no earlier version to restore"),
        _ => format!(
            "{message}. To restore an earlier version, add {{id: NAME, restore: VERSION}} to \
             spec.requests. The latest: {}",
            earlier.join(", ")
        ),
    })
}
