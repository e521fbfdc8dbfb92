//! Takes a Workspace that is due through the schedule, the work queue and its shard, and runs it.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::ResourceExt;
use kube::runtime::controller::Action;

use super::crashes::{CrashMarkers, Verdict};
use super::metrics::Metrics;
use super::schedule::{DueTimes, FirstChecks};
use super::suspects::Suspects;
use super::work_queue::WorkQueue;
use crate::operator::fleet::{Watched, path_of};
use crate::operator::leader::shard::{Assignment, Shard};
use crate::operator::reconcile::{Context, Summary, Terms, in_queue, reconcile};
use crate::operator::storage::ReadError;

/// A run that takes longer than this is waiting for something, and makes room for others.
const LONG_RUN: Duration = Duration::from_secs(3);
/// How long all other Workspaces wait, at most, for one that runs alone.
const LONGEST_ALONE: Duration = Duration::from_mins(2);
/// The pause between two looks at a Workspace that another shard still has.
const HANDOVER_PAUSE: Duration = Duration::from_secs(2);

/// Everything that the leader has during one term.
pub struct Runner {
    pub cx: Context,
    pub shard: Shard,
    pub queue: WorkQueue,
    pub first_checks: FirstChecks,
    pub due: DueTimes,
    pub markers: CrashMarkers,
    pub suspects: Suspects,
    pub metrics: Metrics,
}

impl Runner {
    /// The controller awaits this even when it shuts down, so an apply always saves and unlocks.
    pub async fn run(&self, workspace: &Watched) -> Action {
        let (cx, path) = (&self.cx, path_of(workspace));
        cx.stop.run_until_cancelled(cx.fleet.until_listed()).await;
        let cleared =
            cx.stop.run_until_cancelled(self.suspects.clear(&self.markers, &cx.fleet, &path));
        if let Some(alone) = cleared.await.flatten() {
            let make_room = || {
                self.markers.no_longer_alone(&workspace.uid().unwrap_or_default());
                alone.give_way();
            };
            return if_longer_than(LONGEST_ALONE, self.run_if_ours(&path, true), make_room).await;
        }
        if let Some(wait) = self.first_checks.wait_of(cx, &path, self.queue.is_urgent(&path)) {
            return Action::requeue(wait);
        }
        let ticket = in_queue(cx, &path, self.queue.admit(&path)).await;
        if_longer_than(LONG_RUN, self.run_if_ours(&path, false), || ticket.stop_counting()).await
    }

    async fn run_if_ours(&self, path: &str, is_alone: bool) -> Action {
        let cx = &self.cx;
        let may_start = cx.leadership.is_held().await && !cx.stop.is_cancelled();
        let Some(workspace) = cx.fleet.get(path).filter(|_| may_start) else {
            return Action::await_change();
        };
        match self.shard.assign(workspace.clone(), || cx.forget(&workspace)).await {
            Ok(Assignment::Ours(workspace)) => self.run_and_count(path, workspace, is_alone).await,
            Ok(Assignment::Awaited) => Action::requeue(HANDOVER_PAUSE),
            Ok(Assignment::HandedOver) => {
                cx.remove_directory_of(&workspace).await;
                Action::await_change()
            }
            Ok(Assignment::Theirs) => Action::await_change(),
            // The run cannot read the record either, and says so in the status.
            Err(failure) if failure.cause::<ReadError>().is_some() => {
                self.run_and_count(path, workspace, is_alone).await
            }
            Err(failure) => {
                tracing::warn!(workspace = path, "{failure}");
                Action::requeue(HANDOVER_PAUSE)
            }
        }
    }

    async fn run_and_count(&self, path: &str, workspace: Arc<Watched>, is_alone: bool) -> Action {
        let (uid, began) = (workspace.uid().unwrap_or_default(), Instant::now());
        let refusal = match self.markers.begin(&workspace, is_alone) {
            Verdict::Run => None,
            Verdict::Refuse(failure) => Some(failure),
            Verdict::Skip => {
                tracing::error!(workspace = path, "even recovering this Workspace ends in a crash");
                return Action::await_change();
            }
        };
        self.metrics.in_progress.inc();
        let terms = Terms { on_apply: &|| self.queue.mark_applying(path), refusal };
        let Summary { reason, applied, next } = reconcile(&self.cx, workspace, terms).await;
        self.markers.end(&uid);
        if let Some(reason) = reason {
            self.metrics.count(reason, applied, began.elapsed());
        }
        self.metrics.in_progress.dec();
        self.due.pause_until(&uid, next).map_or_else(Action::await_change, Action::requeue)
    }
}

/// Awaits `work`, and calls `then` if that is still going on after `limit`.
async fn if_longer_than<T>(
    limit: Duration,
    work: impl Future<Output = T>,
    then: impl FnOnce(),
) -> T {
    let mut work = pin!(work);
    if let Ok(done) = tokio::time::timeout(limit, &mut work).await {
        return done;
    }
    then();
    work.await
}
