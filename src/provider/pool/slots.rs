//! Which processes exist, who may use each, and when one ends.

use std::future::Future;
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use tokio::sync::Notify;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::digest::{Digest, Id};
use super::{CALLS, Limits, Stats, lock};
use crate::diag::Diagnostic;
use crate::provider::plugin::{self, Launch, Method, Process};
use crate::provider::{Problem, interrupted};

/// How long a call waits for room before a busy process is told to take no more calls.
const PATIENCE: Duration = Duration::from_secs(5);
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

pub(super) struct Slots {
    limits: Limits,
    table: Mutex<Table>,
    freed: Notify,
    /// The processes that are on their way out.
    ending: TaskTracker,
}

/// The process that a call needs.
pub(super) struct Want {
    /// Stands for all that is fixed at spawn: binary, environment, tenant and directory.
    pub(super) family: Digest,
    /// The request that configures it. Without one, any process of the family will do.
    pub(super) config: Option<(Digest, Bytes)>,
    /// The run that it ends with, if its directory does.
    pub(super) run: Option<Id>,
    pub(super) lease: Option<Id>,
    /// Few calls start a process, and its rules take time to gather.
    pub(super) launch: Box<dyn Fn() -> Launch + Send + Sync>,
    /// The provider works only once it has been asked for its schema.
    pub(super) prime: bool,
}

/// A process in use. It is not ended while this lives.
pub(super) struct Hold {
    pub(super) process: Arc<Process>,
    /// What configuring it warned of.
    pub(super) warnings: Vec<Problem>,
    claim: Claim,
}

struct Claim {
    slots: Arc<Slots>,
    slot: Id,
    pinned: bool,
}

#[derive(Default)]
struct Table {
    slots: Vec<Slot>,
    started: u64,
}

type Readied = Result<(Arc<Process>, Vec<Problem>), Vec<Problem>>;
type Ready = Shared<BoxFuture<'static, Readied>>;

struct Slot {
    id: Id,
    family: Digest,
    config: Option<Digest>,
    run: Option<Id>,
    lease: Option<Id>,
    /// Starts and configures the process, once, for all who wait.
    ready: Ready,
    _abandon: DropGuard,
    /// Calls in flight, and pins.
    claims: usize,
    /// Open ephemeral resources, which end only when their run gets further.
    pins: usize,
    calls: u64,
    born: Instant,
    used: Instant,
    /// It takes no more calls, and ends with its last claim.
    retired: bool,
}

impl Slots {
    pub(super) fn new(limits: Limits) -> Arc<Self> {
        let slots = Arc::new(Self {
            limits,
            table: Mutex::default(),
            freed: Notify::new(),
            ending: TaskTracker::new(),
        });
        CALLS.spawn(sweep_now_and_then(Arc::downgrade(&slots)));
        slots
    }

    /// Waits only for calls in flight to end, and for the process to start. Safe to cancel.
    pub(super) async fn take(self: &Arc<Self>, want: &Want) -> Result<Hold, Vec<Problem>> {
        let mut deadline = tokio::time::Instant::now() + PATIENCE;
        let (claim, ready) = loop {
            let freed = self.freed.notified();
            if let Some(claimed) = self.claim(want) {
                break claimed;
            }
            if tokio::time::timeout_at(deadline, freed).await.is_err() {
                self.make_way(want);
                deadline += PATIENCE;
            }
        };
        let (process, warnings) = ready.await?;
        Ok(Hold { process, warnings, claim })
    }

    fn claim(self: &Arc<Self>, want: &Want) -> Option<(Claim, Ready)> {
        let mut table = self.table();
        self.sweep(&mut table);
        let index = match table.slots.iter().position(|slot| slot.serves(want)) {
            Some(index) => index,
            None if self.is_out_of_leases(&table, want) => {
                let own =
                    table.slots.iter().position(|it| it.lease == want.lease && it.claims == 0)?;
                self.start(&mut table, want, Some(own))
            }
            None => match self.adopt(&mut table, want) {
                Some(index) => index,
                None => {
                    let evicted = self.room(&table)?;
                    self.start(&mut table, want, evicted)
                }
            },
        };
        let slot = &mut table.slots[index];
        slot.claims += 1;
        slot.calls += 1;
        Some((Claim { slots: self.clone(), slot: slot.id, pinned: false }, slot.ready.clone()))
    }

    /// Takes over an idle process: to lease it, or to configure one that is not configured yet.
    fn adopt(&self, table: &mut Table, want: &Want) -> Option<usize> {
        let (digest, request) = want.config.clone()?;
        let find = |config| {
            table.slots.iter().position(|slot| {
                let free = !slot.retired && slot.claims == 0 && slot.lease.is_none();
                free && slot.family == want.family && slot.config == config && slot.is_up()
            })
        };
        let index = find(Some(digest)).or_else(|| find(None))?;
        let slot = &mut table.slots[index];
        slot.lease = want.lease;
        if slot.config.replace(digest).is_none() {
            let started = slot.ready.clone();
            (slot.ready, slot._abandon) =
                self.prepare(async move { configure(started.await?.0, request).await });
        }
        Some(index)
    }

    /// Whether an apply must do with the processes that it has. One is left for plans, which would
    /// otherwise wait for as long as a database takes to make.
    fn is_out_of_leases(&self, table: &Table, want: &Want) -> bool {
        let leased = || table.slots.iter().filter(|slot| slot.lease.is_some());
        want.lease.is_some()
            && want.config.is_some()
            && leased().count() >= self.limits.processes.saturating_sub(1).max(1)
            && !leased().any(|slot| slot.lease == want.lease && slot.pins > 0)
    }

    /// `None` if there is no room yet. Otherwise the process that must end to make it, if any.
    fn room(&self, table: &Table) -> Option<Option<usize>> {
        // A pin lasts until its run gets further, so waiting for one could be waiting for oneself.
        let unpinned = || table.slots.iter().enumerate().filter(|(_, slot)| slot.pins == 0);
        if table.slots.len() < self.limits.processes || unpinned().next().is_none() {
            return Some(None);
        }
        // An apply that lost its process would wait for another between its last check and a change.
        let has_shared = unpinned().any(|(_, slot)| slot.lease.is_none());
        let idle = unpinned().filter(|(_, it)| it.claims == 0 && it.lease.is_none() == has_shared);
        idle.min_by_key(|(_, slot)| slot.used).map(|(index, _)| Some(index))
    }

    /// Starts a process, once the one at `evicted` has ended.
    fn start(&self, table: &mut Table, want: &Want, evicted: Option<usize>) -> usize {
        let evicted = evicted.and_then(|index| self.end(table.slots.remove(index)));
        let (launch, prime, config) = ((want.launch)(), want.prime, want.config.clone());
        let (ready, _abandon) = self.prepare(async move {
            if let Some(evicted) = evicted {
                let _ = evicted.await;
            }
            let failed = |diagnostic: Diagnostic| vec![Problem::from(diagnostic)];
            let process = Arc::new(Process::start(&launch).await.map_err(failed)?);
            if prime {
                process.call(Method::Schema, Bytes::new()).await.map_err(failed)?;
            }
            match config {
                Some((_, request)) => configure(process, request).await,
                None => Ok((process, Vec::new())),
            }
        });
        table.started += 1;
        table.slots.push(Slot {
            id: Id::new(),
            family: want.family,
            config: want.config.as_ref().map(|(digest, _)| *digest),
            run: want.run,
            lease: want.config.as_ref().and(want.lease),
            ready,
            _abandon,
            claims: 0,
            pins: 0,
            calls: 0,
            born: Instant::now(),
            used: Instant::now(),
            retired: false,
        });
        table.slots.len() - 1
    }

    /// Runs `work` whether or not anybody still waits for it, until the guard is dropped.
    fn prepare(&self, work: impl Future<Output = Readied> + Send + 'static) -> (Ready, DropGuard) {
        let abandon = CancellationToken::new();
        let work = abandon.clone().run_until_cancelled_owned(work);
        let ready = work.map(|done| done.unwrap_or_else(|| Err(interrupted()))).boxed().shared();
        CALLS.spawn(ready.clone().map(drop));
        (ready, abandon.drop_guard())
    }

    /// Keeps a process that is never idle from starving a call that needs another one.
    fn make_way(&self, want: &Want) {
        let mut table = self.table();
        if self.is_out_of_leases(&table, want) {
            return;
        }
        let shared = table.slots.iter_mut().filter(|slot| slot.lease.is_none() && slot.pins == 0);
        // One at a time, however many wait, or a busy pool would spend its time starting processes.
        if let Some(slot) = shared.min_by_key(|slot| (!slot.retired, slot.born)) {
            slot.retired = true;
        }
    }

    /// Retires what is spent, and ends what is retired and unclaimed.
    fn sweep(&self, table: &mut Table) {
        for slot in &mut table.slots {
            slot.retired |= slot.is_spent(&self.limits);
        }
        // Pins may have pushed the count past the cap.
        let excess = table
            .slots
            .iter()
            .filter(|it| !it.retired)
            .count()
            .saturating_sub(self.limits.processes);
        if excess > 0 && table.slots.iter().all(|slot| slot.pins == 0) {
            let idle = table.slots.iter_mut().filter(|slot| slot.claims == 0 && !slot.retired);
            idle.take(excess).for_each(|slot| slot.retired = true);
        }
        for slot in table.slots.extract_if(.., |slot| slot.retired && slot.claims == 0) {
            self.end(slot);
            self.freed.notify_waiters();
        }
    }

    /// One that is still starting is killed as the slot is dropped.
    fn end(&self, slot: Slot) -> Option<tokio::task::JoinHandle<()>> {
        let process = slot.process()?.clone();
        Some(self.ending.spawn_on(async move { process.end().await }, &CALLS))
    }

    /// Changes each slot, and then lets those who wait look again.
    fn update(&self, change: impl FnMut(&mut Slot)) {
        let mut table = self.table();
        table.slots.iter_mut().for_each(change);
        self.sweep(&mut table);
        self.freed.notify_waiters();
    }

    pub(super) fn end_run(&self, run: Id) {
        self.update(|slot| slot.retired |= slot.run == Some(run));
    }

    pub(super) fn end_lease(&self, lease: Id) {
        self.update(|slot| slot.lease = slot.lease.filter(|holder| *holder != lease));
    }

    /// Retires the processes of a lease, as they are about to be told to stop, and returns them.
    pub(super) fn retire_lease(&self, lease: Id) -> Vec<Arc<Process>> {
        let mut busy = Vec::new();
        self.update(|slot| {
            if slot.lease == Some(lease) && slot.claims > slot.pins {
                slot.retired = true;
                busy.extend(slot.process().cloned());
            }
        });
        busy
    }

    pub(super) async fn drain(&self) {
        self.update(|slot| slot.retired = true);
        self.ending.close();
        self.ending.wait().await;
    }

    pub(super) fn stats(&self) -> Stats {
        let table = self.table();
        Stats { running: table.slots.len(), started: table.started }
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.table)
    }
}

impl Slot {
    fn process(&self) -> Option<&Arc<Process>> {
        self.ready.peek()?.as_ref().ok().map(|(process, _)| process)
    }

    fn is_up(&self) -> bool {
        self.process().is_some()
    }

    fn serves(&self, want: &Want) -> bool {
        let fits = match &want.config {
            Some((digest, _)) => self.config == Some(*digest) && self.lease == want.lease,
            // One that is being configured may yet fail, for reasons that are not the caller's.
            None => {
                (self.config.is_none() || self.is_up())
                    && (self.lease.is_none() || self.lease == want.lease)
            }
        };
        fits && !self.retired && self.family == want.family
    }

    fn is_spent(&self, limits: &Limits) -> bool {
        let broken = match self.ready.peek() {
            Some(Ok((process, _))) => !process.is_alive(),
            Some(Err(_)) => true,
            None => false,
        };
        let worn = self.born.elapsed() >= limits.age || self.calls >= limits.calls;
        let forgotten = self.claims == 0 && self.used.elapsed() >= limits.idle;
        // Providers serialise some changes with locks of their own, so an apply keeps its process.
        broken || (self.lease.is_none() && (worn || forgotten))
    }
}

impl Hold {
    /// Says that the process will be held while its run does other things.
    pub(super) fn pinned(mut self) -> Self {
        self.claim.pinned = true;
        self.claim.slots.update(|slot| slot.pins += usize::from(slot.id == self.claim.slot));
        self
    }

    /// Ends the process as soon as nobody uses it.
    pub(super) fn retire(self) {
        self.claim.slots.update(|slot| slot.retired |= slot.id == self.claim.slot);
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let limit = self.slots.limits.memory;
        self.slots.update(|slot| {
            if slot.id != self.slot {
                return;
            }
            slot.claims -= 1;
            slot.pins -= usize::from(self.pinned);
            slot.used = Instant::now();
            let memory = || slot.process().and_then(|process| process.memory());
            let is_idle = slot.claims == 0 && slot.lease.is_none();
            slot.retired |= is_idle && memory().is_some_and(|bytes| bytes > limit);
        });
    }
}

async fn configure(process: Arc<Process>, request: Bytes) -> Readied {
    let reply = plugin::configure(&process, request).await;
    if reply.has_errors() { Err(reply.problems) } else { Ok((process, reply.problems)) }
}

async fn sweep_now_and_then(slots: Weak<Slots>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(slots) = slots.upgrade() else { return };
        slots.sweep(&mut slots.table());
    }
}
