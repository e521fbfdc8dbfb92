//! When a Workspace is checked, so that a fleet's checks are spread evenly over their interval.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use kube::{Resource, ResourceExt};
use sha2::{Digest, Sha256};

use crate::api::condition::{RECONCILING, is_true};
use crate::api::{APPROVE, REQUESTED_AT, WorkspaceSpec, WorkspaceStatus};
use crate::operator::fleet::{Watched, path_of};
use crate::operator::leader::shard::shard_of;
use crate::operator::reconcile::{Context, Next};
use crate::operator::storage::Record;
use crate::workspace::references::refers_to;
use crate::workspace::spec::interval;

/// The time between a new leader's first checks, unless the intervals need them closer together.
const STEP: Duration = Duration::from_millis(250);

/// When each Workspace that was at rest gets its first check of this term.
///
/// No Workspace waits for its usual time, because its inputs may have changed while there was no
/// leader, and the drift watch does not know its objects yet.
#[derive(Default)]
pub struct FirstChecks(OnceLock<Mutex<HashMap<String, Instant>>>);

impl FirstChecks {
    /// How long the Workspace's first check should still wait. Call it once the fleet is listed.
    pub fn wait_of(&self, cx: &Context, path: &str, is_urgent: bool) -> Option<Duration> {
        let times = self.0.get_or_init(|| Mutex::new(line_up(cx)));
        let mut times = times.lock().unwrap_or_else(PoisonError::into_inner);
        let wait = times.get(path)?.checked_duration_since(Instant::now());
        let has_left = || cx.fleet.get(path).is_none_or(|it| shard_of(&it) != cx.args.shard);
        let wait = wait.filter(|_| !is_urgent && !has_left());
        if wait.is_none() {
            times.remove(path);
        }
        wait
    }
}

/// When each Workspace's next check is due, by UID. A run that makes no plan must not put it off.
#[derive(Default)]
pub struct DueTimes(Mutex<HashMap<String, Instant>>);

impl DueTimes {
    /// The pause before the Workspace's `next` run, if it has one.
    pub fn pause_until(&self, uid: &str, next: Next) -> Option<Duration> {
        let (mut all, now) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
        let due = all.remove(uid).unwrap_or(now);
        let pause = match next {
            Next::Check(interval) => next_check(uid, interval, SystemTime::now()),
            Next::CheckWithin { interval, limit } => {
                next_check(uid, interval, SystemTime::now()).min(limit)
            }
            Next::AsBefore => due.saturating_duration_since(now),
            Next::After(pause) => pause,
            Next::Never => return None,
        };
        all.insert(uid.into(), now + pause);
        Some(pause)
    }
}

/// The most overdue Workspaces come first. Meanwhile a change to an input wakes each as usual.
fn line_up(cx: &Context) -> HashMap<String, Instant> {
    let resting = cx.own_workspaces().into_iter().filter_map(|workspace| {
        let (spec, status) =
            (workspace.spec::<WorkspaceSpec>().ok()?, workspace.status::<WorkspaceStatus>());
        let is_clean = |record: &Record| !record.needs_recovery();
        (cx.records.peek(&workspace.uid()?, is_clean)?
            && !is_true(&status.conditions, RECONCILING))
        .then_some(())?;
        let (interval, namespace) = (interval(&spec).ok()?, workspace.namespace()?);
        let due = status.last_checked_at?.0.checked_add(interval).ok()?;
        cx.fleet.follow(&path_of(&workspace), refers_to(&spec, &namespace).collect());
        Some((due, interval, path_of(&workspace)))
    });
    let mut resting: Vec<_> = resting.collect();
    resting.sort();
    let checks_a_second: f64 = resting.iter().map(|(_, it, _)| it.as_secs_f64().recip()).sum();
    let (step, now) = (STEP.as_secs_f64().min(0.5 / checks_a_second), Instant::now());
    let time = |(rank, (_, interval, path)): (usize, (_, Duration, _))| {
        (path, now + Duration::from_secs_f64(step * rank as f64).min(interval))
    };
    resting.into_iter().enumerate().map(time).collect()
}

/// Whether somebody has done something to the Workspace that no run has answered yet.
pub fn is_awaited(workspace: &Watched) -> bool {
    let (status, annotations) = (workspace.status::<WorkspaceStatus>(), workspace.annotations());
    let offered = status.plan.and_then(|plan| plan.id);
    status.observed_generation != workspace.meta().generation
        || annotations
            .get(REQUESTED_AT)
            .is_some_and(|it| Some(it) != status.last_handled_reconcile_at.as_ref())
        || annotations.get(APPROVE).is_some_and(|it| Some(it.trim()) == offered.as_deref())
}

/// The pause before a Workspace's next check: between half of `interval` and all of it.
///
/// Each Workspace has a moment of its own in every interval. If that moment is too near, it is
/// skipped, and the one after it is reached in two equal steps.
fn next_check(uid: &str, interval: Duration, now: SystemTime) -> Duration {
    let moment = Sha256::digest(uid).iter().take(8).fold(0, |all, it| all << 8 | u128::from(*it));
    let now = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
    let length = interval.as_millis().max(1);
    let left = length - (now + moment) % length;
    Duration::from_millis(if left * 2 < length { (left + length) / 2 } else { left } as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_without_a_plan_does_not_put_the_next_check_off() {
        let due = DueTimes::default();
        let first = due.pause_until("uid", Next::Check(Duration::from_hours(1))).unwrap();
        let again = due.pause_until("uid", Next::AsBefore).unwrap();
        assert!(again <= first && again > first / 2);
        assert_eq!(due.pause_until("other", Next::AsBefore), Some(Duration::ZERO));
    }

    #[test]
    fn workspaces_that_start_together_spread_out_and_none_is_ever_late() {
        let (interval, start) = (Duration::from_mins(10), SystemTime::now());
        let mut by_minute = [0; 10];
        for uid in (0..1000).map(|n| format!("uid-{n}")) {
            let mut elapsed = Duration::ZERO;
            while elapsed < interval * 3 {
                let pause = next_check(&uid, interval, start + elapsed);
                assert!(interval / 2 <= pause && pause <= interval);
                elapsed += pause + Duration::from_millis(150);
            }
            by_minute[elapsed.as_secs() as usize / 60 % 10] += 1;
        }
        assert!(by_minute.iter().all(|count| (60..140).contains(count)), "{by_minute:?}");
    }
}
