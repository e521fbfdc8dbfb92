//! Starts and ends the real processes as the [`Table`] decides, and lets calls wait for them.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::digest::Id;
use super::table::{Delay, Health, Inspect, Need, Preparation, Table};
use super::waiting::WaitReport;
use super::{CALLS, Limits, Stats, lock};
use crate::diag::Diagnostic;
use crate::provider::plugin::{self, Launch, Method, Process};
use crate::provider::{Problem, interrupted};

/// How long a call waits under the process limit before a busy process is told to make way.
const MAKE_WAY_AFTER: Duration = Duration::from_secs(5);
/// Some rules depend on the time, so a waiting call asks again this often even if nothing changed.
const RECHECK_INTERVAL: Duration = Duration::from_millis(250);
const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

pub(super) struct Processes {
    state: Mutex<State>,
    changed: Notify,
    /// Tracks the processes that have been asked to exit.
    ending: TaskTracker,
}

/// The process that a call needs, and how to make one.
pub(super) struct Order {
    pub(super) need: Need,
    /// The request that configures the process, if the need has a configuration.
    pub(super) configure: Option<Bytes>,
    /// This is a function because few calls start a process, and sandbox rules are slow to gather.
    pub(super) launch: Box<dyn Fn() -> Launch + Send + Sync>,
    /// Some providers work only once they have been asked for their schema.
    pub(super) needs_schema_call: bool,
}

/// A process in use. It is neither ended nor configured again while this lives.
pub(super) struct Hold {
    pub(super) process: Arc<Process>,
    /// The warnings that configuring the process gave.
    pub(super) warnings: Vec<Problem>,
    claim: Claim,
}

/// Runs a change to the table when it is dropped. It must not be dropped inside another change.
pub(super) struct Registration {
    pub(super) id: Id,
    processes: Arc<Processes>,
    undo: fn(&mut Table, Id),
}

struct Claim {
    processes: Arc<Processes>,
    slot: Id,
    is_pinned: bool,
    unanswered_calls: AtomicUsize,
}

struct State {
    table: Table,
    children: Children,
}

#[derive(Default)]
struct Children(BTreeMap<Id, Child>);

struct Child {
    /// Starts or configures the process once, for all the calls that wait for it.
    ready: Ready,
    _cancel_on_drop: DropGuard,
}

type Prepared = Result<(Arc<Process>, Vec<Problem>), Vec<Problem>>;
type Ready = Shared<BoxFuture<'static, Prepared>>;

impl Processes {
    pub(super) fn new(limits: Limits) -> Arc<Self> {
        let processes = Arc::new(Self {
            state: Mutex::new(State { table: Table::new(limits), children: Children::default() }),
            changed: Notify::new(),
            ending: TaskTracker::new(),
        });
        CALLS.spawn(sweep_periodically(Arc::downgrade(&processes)));
        processes
    }

    /// Waits until the order has a process, and that process is ready. It is safe to cancel.
    pub(super) async fn take(
        self: &Arc<Self>,
        order: &Order,
        report: &WaitReport,
    ) -> Result<Hold, Vec<Problem>> {
        let began = Instant::now();
        let mut made_way = began;
        let attempt = |call| {
            let claimed = self.claim(call, order, began.elapsed());
            if matches!(claimed, Err(Delay::NoRoom)) && made_way.elapsed() >= MAKE_WAY_AFTER {
                self.update(Table::make_way);
                made_way = Instant::now();
            }
            claimed
        };
        let (claim, ready) = self.wait_for(report, attempt).await;
        let (process, warnings) = ready.await?;
        Ok(Hold { process, warnings, claim })
    }

    /// Waits until the account is admitted. Dropping the future gives up its place in the queue.
    pub(super) async fn admit(self: &Arc<Self>, account: Id, report: &WaitReport) {
        let attempt = |call| {
            let mut state = lock(&self.state);
            let admitted = state.table.admit(call, account, Instant::now());
            self.settle(&mut state);
            admitted.map_err(Delay::NotAdmitted)
        };
        self.wait_for(report, attempt).await;
    }

    /// Repeats `attempt` after each change to the table, until it succeeds.
    async fn wait_for<T>(
        self: &Arc<Self>,
        report: &WaitReport,
        mut attempt: impl FnMut(Id) -> Result<T, Delay>,
    ) -> T {
        let call = Id::new();
        let (mut queued, mut _reported) = (None, None);
        loop {
            let changed = self.changed.notified();
            match attempt(call) {
                Ok(result) => return result,
                Err(delay) => _reported = delay.reason().map(|reason| report.begin(reason)),
            }
            queued.get_or_insert_with(|| self.register(call, |table, id| table.budget.dequeue(id)));
            let _ = tokio::time::timeout(RECHECK_INTERVAL, changed).await;
        }
    }

    fn claim(
        self: &Arc<Self>,
        call: Id,
        order: &Order,
        waited: Duration,
    ) -> Result<(Claim, Ready), Delay> {
        let state = &mut *lock(&self.state);
        state.table.observe(&state.children);
        let mut ending = self.settle(state);
        let claimed = state.table.claim(call, &order.need, waited, Instant::now());
        ending.extend(self.settle(state));
        let (slot, preparation) = claimed?;

        let (children, request) = (&mut state.children.0, order.configure.clone());
        let work = match preparation {
            Preparation::None => None,
            Preparation::Configure => {
                let started = children[&slot].ready.clone();
                Some(async move { configure(started.await?.0, request).await }.boxed())
            }
            Preparation::Start => {
                let started = start((order.launch)(), order.needs_schema_call, ending);
                Some(async move { configure(started.await?, request).await }.boxed())
            }
        };
        if let Some(work) = work {
            children.insert(slot, self.prepare(work));
            self.changed.notify_waiters();
        }
        let (processes, unanswered_calls) = (self.clone(), AtomicUsize::new(0));
        let ready = children[&slot].ready.clone();
        Ok((Claim { processes, slot, is_pinned: false, unanswered_calls }, ready))
    }

    /// Runs `work` whether or not a call still waits for it, until the child is dropped.
    fn prepare(self: &Arc<Self>, work: BoxFuture<'static, Prepared>) -> Child {
        let cancel = CancellationToken::new();
        let work = cancel.clone().run_until_cancelled_owned(work);
        let ready = work.map(|done| done.unwrap_or_else(|| Err(interrupted()))).boxed().shared();
        let processes = Arc::downgrade(self);
        let announce = move |_| processes.upgrade().map(|it| it.update(|_| ()));
        CALLS.spawn(ready.clone().map(announce));
        Child { ready, _cancel_on_drop: cancel.drop_guard() }
    }

    /// Changes the table, and then lets the waiting calls look at it again.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let state = &mut *lock(&self.state);
        let result = change(&mut state.table);
        state.table.observe(&state.children);
        self.settle(state);
        self.changed.notify_waiters();
        result
    }

    /// Has `undo` called with `id` when the result is dropped.
    pub(super) fn register(self: &Arc<Self>, id: Id, undo: fn(&mut Table, Id)) -> Registration {
        Registration { id, processes: self.clone(), undo }
    }

    /// Ends the processes that the table has given up, and returns the tasks that wait for them.
    fn settle(&self, state: &mut State) -> Vec<JoinHandle<()>> {
        let outcome = state.table.settle(Instant::now());
        if outcome.has_admitted || !outcome.to_end.is_empty() {
            self.changed.notify_waiters();
        }
        // A process that is still being prepared is killed as its child is dropped.
        let children = outcome.to_end.iter().filter_map(|slot| state.children.0.remove(slot));
        let running = children.filter_map(|child| child.process().cloned());
        running.map(|it| self.ending.spawn_on(async move { it.end().await }, &CALLS)).collect()
    }

    /// Retires the busy processes of a lease, which are about to be told to stop, and returns them.
    pub(super) fn retire_busy(&self, lease: Id) -> Vec<Arc<Process>> {
        let State { table, children } = &mut *lock(&self.state);
        let busy = table.retire_busy(lease);
        busy.iter().filter_map(|slot| children.0.get(slot)?.process().cloned()).collect()
    }

    pub(super) async fn drain(&self) {
        self.update(Table::retire_all);
        self.ending.close();
        self.ending.wait().await;
    }

    pub(super) fn stats(&self) -> Stats {
        lock(&self.state).table.stats()
    }
}

impl Child {
    fn process(&self) -> Option<&Arc<Process>> {
        self.ready.peek()?.as_ref().ok().map(|(process, _)| process)
    }
}

impl Inspect for Children {
    fn health(&self, slot: Id) -> Health {
        match self.0.get(&slot).and_then(|child| child.ready.peek()) {
            None => Health::Preparing,
            Some(Ok((process, _))) if process.is_alive() => Health::Ready,
            Some(_) => Health::Broken,
        }
    }

    fn memory(&self, slot: Id) -> Option<u64> {
        self.0.get(&slot)?.process()?.memory()
    }
}

impl Hold {
    /// Dropping the future cancels the call, and the process is then never configured again.
    pub(super) async fn call(&self, method: Method, request: Bytes) -> Result<Bytes, Diagnostic> {
        self.claim.unanswered_calls.fetch_add(1, Ordering::Relaxed);
        let reply = self.process.call(method, request).await;
        self.claim.unanswered_calls.fetch_sub(1, Ordering::Relaxed);
        reply
    }

    /// Says that the process will be held while its run does other things.
    pub(super) fn pinned(mut self) -> Self {
        self.claim.is_pinned = true;
        self.claim.processes.update(|table| table.pin(self.claim.slot));
        self
    }

    /// Ends the process as soon as it has no call in flight.
    pub(super) fn retire(self) {
        self.claim.processes.update(|table| table.retire(self.claim.slot));
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let cancelled = *self.unanswered_calls.get_mut() > 0;
        self.processes
            .update(|it| it.release(self.slot, self.is_pinned, cancelled, Instant::now()));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.processes.update(|table| (self.undo)(table, self.id));
    }
}

/// Starts a process, once those that are `ending` to make room for it have gone.
async fn start(
    launch: Launch,
    needs_schema_call: bool,
    ending: Vec<JoinHandle<()>>,
) -> Result<Arc<Process>, Vec<Problem>> {
    join_all(ending).await;
    let failed = |diagnostic: Diagnostic| vec![Problem::from(diagnostic)];
    let process = Process::start(&launch).await.map_err(failed)?;
    if needs_schema_call {
        process.call(Method::Schema, Bytes::new()).await.map_err(failed)?;
    }
    Ok(Arc::new(process))
}

async fn configure(process: Arc<Process>, request: Option<Bytes>) -> Prepared {
    let Some(request) = request else { return Ok((process, Vec::new())) };
    let reply = plugin::configure(&process, request).await;
    if reply.has_errors() { Err(reply.problems) } else { Ok((process, reply.problems)) }
}

async fn sweep_periodically(processes: Weak<Processes>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(processes) = processes.upgrade() else { return };
        processes.update(Table::measure_all);
    }
}
