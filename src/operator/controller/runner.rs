//! Takes a Workspace that is due through the schedule, the work queue and its shard, and runs it.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use kube::ResourceExt;
use kube::runtime::controller::Action;

use super::metrics::Metrics;
use super::schedule::{FirstChecks, next_check};
use super::work_queue::WorkQueue;
use crate::operator::fleet::{Watched, path_of};
use crate::operator::leader::shard::{Assignment, Shard};
use crate::operator::reconcile::{Context, Next, Summary, reconcile};
use crate::operator::storage::ReadError;

/// A run that takes longer than this is waiting on AWS, and makes room for others.
const LONG_RUN: Duration = Duration::from_secs(10);
/// The pause between two looks at a Workspace that another shard still has.
const HANDOVER_PAUSE: Duration = Duration::from_secs(2);

/// Everything that the leader has during one term.
pub struct Runner {
    pub cx: Context,
    pub shard: Shard,
    pub queue: WorkQueue,
    pub first_checks: FirstChecks,
    pub metrics: Metrics,
}

impl Runner {
    /// The controller awaits this even when it shuts down, so an apply always saves and unlocks.
    pub async fn run(&self, workspace: &Watched) -> Action {
        let (cx, path) = (&self.cx, path_of(workspace));
        cx.stop.run_until_cancelled(cx.fleet.until_listed()).await;
        if let Some(wait) = self.first_checks.wait_of(cx, &path, self.queue.is_urgent(&path)) {
            return Action::requeue(wait);
        }
        let ticket = self.queue.admit(&path).await;
        let mut run = pin!(self.run_if_ours(&path));
        if let Ok(next) = tokio::time::timeout(LONG_RUN, &mut run).await {
            return next;
        }
        ticket.stop_counting();
        run.await
    }

    async fn run_if_ours(&self, path: &str) -> Action {
        let cx = &self.cx;
        let may_start = cx.leadership.is_held().await && !cx.stop.is_cancelled();
        let Some(workspace) = cx.fleet.get(path).filter(|_| may_start) else {
            return Action::await_change();
        };
        match self.shard.assign(workspace.clone(), || cx.forget(&workspace)).await {
            Ok(Assignment::Ours(workspace)) => self.run_and_count(path, workspace).await,
            Ok(Assignment::Awaited) => Action::requeue(HANDOVER_PAUSE),
            Ok(Assignment::HandedOver) => {
                cx.remove_directory_of(&workspace).await;
                Action::await_change()
            }
            Ok(Assignment::Theirs) => Action::await_change(),
            // The run cannot read the record either, and says so in the status.
            Err(failure) if failure.cause::<ReadError>().is_some() => {
                self.run_and_count(path, workspace).await
            }
            Err(failure) => {
                tracing::warn!(workspace = path, "{failure}");
                Action::requeue(HANDOVER_PAUSE)
            }
        }
    }

    async fn run_and_count(&self, path: &str, workspace: Arc<Watched>) -> Action {
        let (uid, began) = (workspace.uid().unwrap_or_default(), Instant::now());
        self.metrics.in_progress.inc();
        let on_apply = || self.queue.count_as_urgent(path);
        let Summary { reason, applied, next } = reconcile(&self.cx, workspace, &on_apply).await;
        if let Some(reason) = reason {
            self.metrics.count(reason, applied, began.elapsed());
        }
        self.metrics.in_progress.dec();
        match next {
            Next::Check(interval) => Action::requeue(next_check(&uid, interval, SystemTime::now())),
            Next::After(pause) => Action::requeue(pause),
            Next::Never => Action::await_change(),
        }
    }
}
