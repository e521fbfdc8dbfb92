//! Which run starts next. An urgent run, which is one that somebody is waiting for, goes before
//! routine checks. Among equals, the namespaces take turns.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::oneshot;

/// How many times the limit one namespace may have of urgent runs, and as many of checks, the slow ones
/// included.
const SLOW_FACTOR: usize = 4;
/// How many of each a namespace may have while the provider pool is crowded. Runs are then slow because
/// there are too many of them, and making room for more would only slow them further.
const WHILE_CROWDED: usize = 2;

pub struct WorkQueue {
    queue: Mutex<Queue>,
    /// Tells how many runs wait for the provider pool.
    pool_waits: Box<dyn Fn() -> usize + Send + Sync>,
}

/// A run's place in the queue, and then among the running ones. Dropping it gives the place up.
pub struct Ticket<'a> {
    work_queue: &'a WorkQueue,
    path: String,
}

#[derive(Default)]
struct Queue {
    limit: usize,
    /// The waiting runs, in the order in which they came.
    waiting: Vec<(String, oneshot::Sender<()>)>,
    running: HashMap<String, Running>,
    /// The Workspaces whose next run is urgent.
    urgent: HashSet<String>,
    /// When each namespace last had a run started, as a count of all starts.
    served: HashMap<String, u64>,
    starts: u64,
}

struct Running {
    is_urgent: bool,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Only these runs count against the limit.
    Starting,
    /// The run has taken so long that it must be waiting, for AWS or for the provider pool.
    Slow,
    /// The run may take hours, and the provider pool limits how many do.
    Applying,
}

impl WorkQueue {
    pub fn new(limit: usize, pool_waits: impl Fn() -> usize + Send + Sync + 'static) -> Self {
        let queue = Mutex::new(Queue { limit, ..Queue::default() });
        Self { queue, pool_waits: Box::new(pool_waits) }
    }

    /// Puts the Workspace's next run ahead of routine checks, even if it is waiting already.
    pub fn mark_urgent(&self, path: &str) {
        self.change(|queue| queue.urgent.extend([path.into()]));
    }

    /// Takes a run that has begun to apply out of every count.
    pub fn mark_applying(&self, path: &str) {
        self.change(|queue| {
            queue.running.entry(path.into()).and_modify(|run| run.stage = Stage::Applying);
        });
    }

    pub fn is_urgent(&self, path: &str) -> bool {
        self.queue().urgent.contains(path)
    }

    pub fn waiting(&self) -> usize {
        self.queue().waiting.len()
    }

    /// A Workspace may ask for one ticket at a time.
    pub async fn admit(&self, path: &str) -> Ticket<'_> {
        let (ticket, (call, called)) =
            (Ticket { work_queue: self, path: path.into() }, oneshot::channel());
        self.change(|queue| queue.waiting.push((path.into(), call)));
        // The other end is dropped only with the ticket.
        let _ = called.await;
        ticket
    }

    fn change(&self, edit: impl FnOnce(&mut Queue)) {
        let mut queue = self.queue();
        edit(&mut queue);
        let is_crowded = (self.pool_waits)() >= queue.limit;
        while let Some(next) = queue.next(is_crowded) {
            queue.start(next);
        }
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Ticket<'_> {
    /// Takes a long run out of the count, which makes room for other namespaces and for urgent runs.
    pub fn stop_counting(&self) {
        self.work_queue.change(|queue| {
            let run = queue.running.get_mut(&self.path).filter(|it| it.stage == Stage::Starting);
            run.into_iter().for_each(|run| run.stage = Stage::Slow);
        });
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.work_queue.change(|queue| {
            queue.waiting.retain(|(path, _)| *path != self.path);
            queue.running.remove(&self.path);
        });
    }
}

impl Queue {
    /// Up to `limit` urgent runs go at once. Checks get what is left of the limit, and at least one.
    fn next(&self, is_crowded: bool) -> Option<usize> {
        let counted = |is_urgent| {
            self.running
                .values()
                .filter(|it| it.stage == Stage::Starting && it.is_urgent == is_urgent)
                .count()
        };
        let (urgent, routine) = (counted(true), counted(false));
        // Plans that hang must not pile up without end.
        let mut planning = HashMap::<_, usize>::new();
        for (path, run) in self.running.iter().filter(|(_, run)| run.stage != Stage::Applying) {
            *planning.entry((namespace(path), run.is_urgent)).or_default() += 1;
        }
        let has_room = routine == 0 || urgent + routine < self.limit;
        let most = if is_crowded { WHILE_CROWDED } else { self.limit * SLOW_FACTOR };
        let rank = |(index, (path, _)): (usize, &(String, _))| {
            let is_urgent = self.urgent.contains(path);
            let alike = planning.get(&(namespace(path), is_urgent)).copied().unwrap_or_default();
            let has_place = if is_urgent { urgent < self.limit } else { has_room };
            let may_start = has_place && alike < most;
            may_start.then(|| (!is_urgent, self.served.get(namespace(path)), index))
        };
        self.waiting.iter().enumerate().filter_map(rank).min().map(|(.., index)| index)
    }

    fn start(&mut self, index: usize) {
        let (path, call) = self.waiting.remove(index);
        self.starts += 1;
        self.served.insert(namespace(&path).into(), self.starts);
        let run = Running { is_urgent: self.urgent.remove(&path), stage: Stage::Starting };
        self.running.insert(path, run);
        let _ = call.send(());
        if self.waiting.is_empty() {
            self.served.retain(|_, start| *start == self.starts);
        }
    }
}

fn namespace(path: &str) -> &str {
    path.split_once('/').map_or(path, |(namespace, _)| namespace)
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use futures::stream::{FuturesUnordered, StreamExt};

    use super::*;

    #[tokio::test]
    async fn a_namespace_with_a_long_queue_holds_up_no_other() {
        let work_queue = WorkQueue::new(1, || 0);
        let first = work_queue.admit("big/0").await;
        let paths = ["big/1", "big/2", "big/3", "small/1", "small/2"];
        let mut queue: FuturesUnordered<_> =
            paths.iter().map(|path| work_queue.admit(path)).collect();
        assert!(queue.next().now_or_never().is_none());
        drop(first);
        let order: Vec<_> = queue.map(|ticket| ticket.path.clone()).collect().await;
        assert_eq!(order, ["small/1", "big/1", "small/2", "big/2", "big/3"]);
    }

    #[tokio::test]
    async fn a_run_that_is_urgent_while_it_waits_passes_every_check() {
        let work_queue = WorkQueue::new(1, || 0);
        let _check = work_queue.admit("a/running").await;
        let [mut early, mut late] =
            ["a/early", "a/late"].map(|path| work_queue.admit(path).boxed());
        assert!((&mut early).now_or_never().is_none() && (&mut late).now_or_never().is_none());
        work_queue.mark_urgent("a/late");
        let _edit = late.await;
        assert!(early.now_or_never().is_none());
    }

    #[tokio::test]
    async fn any_number_of_applies_hold_up_no_run() {
        let (work_queue, mut applies) = (WorkQueue::new(1, || 0), Vec::new());
        for path in (0..50).map(|n| format!("a/{n}")) {
            work_queue.mark_urgent(&path);
            applies.push(work_queue.admit(&path).now_or_never().unwrap());
            work_queue.mark_applying(&path);
        }
        assert!(work_queue.admit("a/check").now_or_never().is_some());
    }

    #[tokio::test]
    async fn long_checks_make_room_for_a_few_more_in_their_namespace_and_for_any_in_others() {
        let (work_queue, mut hung) = (WorkQueue::new(1, || 0), Vec::new());
        for path in (0..SLOW_FACTOR).map(|n| format!("a/{n}")) {
            hung.push(work_queue.admit(&path).now_or_never().unwrap());
            hung.iter().for_each(Ticket::stop_counting);
        }
        assert!(work_queue.admit("a/next").now_or_never().is_none());
        assert!(work_queue.admit("b/next").now_or_never().is_some());
        assert_eq!(work_queue.waiting(), 0);
    }

    #[tokio::test]
    async fn while_runs_wait_for_providers_only_a_namespace_with_hardly_any_gets_another() {
        let (work_queue, mut slow) = (WorkQueue::new(1, || 1), Vec::new());
        for path in (0..WHILE_CROWDED).map(|n| format!("a/{n}")) {
            slow.push(work_queue.admit(&path).now_or_never().unwrap());
            slow.iter().for_each(Ticket::stop_counting);
        }
        assert!(work_queue.admit("a/next").now_or_never().is_none());
        assert!(work_queue.admit("b/next").now_or_never().is_some());
        work_queue.mark_urgent("a/edited");
        assert!(work_queue.admit("a/edited").now_or_never().is_some());
    }
}
