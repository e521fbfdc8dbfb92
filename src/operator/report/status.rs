//! Pure functions from the outcome of a run to a Workspace's status.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::outcome::{Check, Findings, Hold, Outcome};
use crate::api::condition::{
    DRIFTED, OVERDUE, READY, RECONCILING, STALLED, UNSTABLE, WAITING, find, is_true,
};
use crate::api::{
    APPROVE, Cause, DriftStatus, PlanStatus, Reason, ResourceChange, WorkspaceStatus,
};
use crate::workspace::text::{listed, shorten};

/// The longest message of a condition, in bytes.
pub const MAX_MESSAGE: usize = 4096;
/// How many denials a message names. `status.plan.policyResults` has more.
const MAX_DENIALS: usize = 10;

/// A check is overdue once it is late by its interval, but not before the first of these times, and
/// always after the second.
const GRACE: [Duration; 2] = [Duration::from_secs(5), Duration::from_mins(1)];

/// What an outcome makes of `Ready`.
pub struct Readiness {
    ready: Option<bool>,
    /// `Reconciling` or `Stalled`, if one of them is true.
    companion: Option<&'static str>,
    pub reason: Reason,
    pub message: String,
}

/// The generation that a status speaks of, and when.
#[derive(Clone, Copy)]
pub struct Moment {
    pub generation: Option<i64>,
    pub now: Timestamp,
}

impl Moment {
    /// In whole seconds, as the API server keeps times.
    pub fn now(generation: Option<i64>) -> Self {
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        Self { generation, now }
    }

    /// Sets a condition. `None` is `Unknown`. The transition time moves only with the value.
    pub fn set(
        self,
        conditions: &mut Vec<Condition>,
        kind: &str,
        value: Option<bool>,
        reason: Reason,
        message: &str,
    ) {
        let status = value.map_or("Unknown", |value| if value { "True" } else { "False" });
        let same = find(conditions, kind).filter(|old| old.status == status);
        let condition = Condition {
            type_: kind.into(),
            status: status.into(),
            reason: reason.to_string(),
            message: shorten(message, MAX_MESSAGE),
            observed_generation: self.generation,
            last_transition_time: same.map_or(Time(self.now), |it| it.last_transition_time.clone()),
        };
        match conditions.iter_mut().find(|old| old.type_ == kind) {
            Some(old) => *old = condition,
            None => conditions.push(condition),
        }
    }

    /// Sets `Ready`, and with it at most one of `Reconciling` and `Stalled`. It ends any delay.
    pub fn set_ready(
        self,
        conditions: &mut Vec<Condition>,
        ready: Option<bool>,
        companion: Option<&str>,
        reason: Reason,
        message: &str,
    ) {
        self.set(conditions, READY, ready, reason, message);
        conditions.retain(|it| {
            ![RECONCILING, STALLED, WAITING, OVERDUE].contains(&it.type_.as_str())
                || companion == Some(&it.type_)
        });
        if let Some(kind) = companion {
            self.set(conditions, kind, Some(true), reason, message);
        }
    }
}

/// Says that work is under way.
pub fn progress(status: &mut WorkspaceStatus, at: Moment, reason: Reason, message: &str) {
    status.observed_generation = at.generation;
    at.set_ready(&mut status.conditions, None, Some(RECONCILING), reason, message);
    // The plan on show is out of date, or is being applied.
    if let Some(plan) = &mut status.plan {
        (plan.id, plan.config_maps) = (None, Vec::new());
        (plan.approvals, plan.missing_approvals, plan.window_opens_at) = Default::default();
    }
}

/// Says what an unfinished run is `waiting` for, and whether its check is overdue. Only a Workspace
/// that is ready can be overdue, because any other already says why it is not being checked.
pub fn delay(
    status: &mut WorkspaceStatus,
    at: Moment,
    waiting: Option<(Reason, String)>,
    interval: Duration,
) {
    match waiting {
        Some((reason, why)) => at.set(&mut status.conditions, WAITING, Some(true), reason, &why),
        None => status.conditions.retain(|it| it.type_ != WAITING),
    }
    let due = status.last_checked_at.as_ref().and_then(|it| it.0.checked_add(interval).ok());
    let is_late = |due: &Timestamp| at.now - interval.clamp(GRACE[0], GRACE[1]) > *due;
    if let Some(due) = due.filter(is_late).filter(|_| is_true(&status.conditions, READY)) {
        let message = format!(
            "The check that was due by {due} has not finished, so Ready and Drifted may be out of date"
        );
        at.set(&mut status.conditions, OVERDUE, Some(true), Reason::CheckLate, &message);
    }
}

/// Says how a run ended.
pub fn conclude(status: &mut WorkspaceStatus, at: Moment, outcome: &Outcome, found: Findings) {
    let plan = found.offered();
    status.observed_generation = at.generation;
    status.state = found.state.or(status.state.take());
    if let Some(outputs) = found.outputs {
        status.outputs = outputs;
    }
    if let Some(interrupted) = found.interrupted {
        status.interrupted = interrupted;
    }
    if let Some(handled) = found.handled_requests {
        status.handled_requests = handled;
    }
    if let Some(upstreams) = found.implied_upstreams {
        status.implied_upstreams = upstreams;
    }
    if matches!(outcome, Outcome::Untouched) {
        if status.last_applied_revision == status.last_attempted_revision {
            status.last_applied_revision = found.revision.clone();
        }
        status.last_attempted_revision = found.revision.clone();
    }
    let Some(Readiness { ready, companion, reason, message }) = readiness(outcome, &plan) else {
        return;
    };
    let stays_ready = matches!(outcome, Outcome::Suspended) && is_true(&status.conditions, READY);
    at.set_ready(
        &mut status.conditions,
        ready.or(stays_ready.then_some(true)),
        companion,
        reason,
        &message,
    );
    status.last_attempted_revision = found.revision.or(status.last_attempted_revision.take());
    match outcome {
        Outcome::InSync | Outcome::Applied { .. } | Outcome::Unstable => {
            status.last_applied_revision = status.last_attempted_revision.clone();
        }
        Outcome::Failed(_) => status.plan = None,
        _ => {}
    }
    if let Some(check) = found.check {
        record_check(status, at, check, matches!(outcome, Outcome::Applied { .. }));
    }
    if found.request.is_some() && !matches!(outcome, Outcome::Failed(_)) {
        status.plan = found.request;
    }
}

/// The reason that `outcome` gives `Ready`. It is `None` if the outcome leaves the conditions alone.
pub fn reason_of(outcome: &Outcome) -> Option<Reason> {
    readiness(outcome, &PlanStatus::default()).map(|it| it.reason)
}

/// It is `None` for an outcome that leaves the conditions alone.
pub fn readiness(outcome: &Outcome, plan: &PlanStatus) -> Option<Readiness> {
    let id = plan.id.as_deref().unwrap_or_default();
    let approve = match plan.missing_approvals {
        Some(_) => format!("To approve it, create an Approval of the plan {id}"),
        None => format!("To apply it, annotate with {APPROVE}={id}"),
    };
    let (ready, companion, reason, message) = match outcome {
        Outcome::InSync => {
            (Some(true), None, Reason::InSync, "The resources match the configuration".into())
        }
        Outcome::Applied { summary } => {
            (Some(true), None, Reason::Applied, format!("Applied: {summary}"))
        }
        Outcome::Planned => {
            let message = format!("Plan: {}. It is not applied, as apply is Never", plan.summary);
            (Some(true), None, Reason::Planned, message)
        }
        Outcome::Drifted => {
            let message = format!("Drift found. The repair: {}. {approve}", plan.summary);
            (Some(true), None, Reason::DriftDetected, message)
        }
        Outcome::Unstable => {
            let message = format!(
                "Plan: {}. It is not applied, because it would not last: see the condition {UNSTABLE}. {approve}",
                plan.summary
            );
            (Some(true), None, Reason::Unstable, message)
        }
        Outcome::Held { why, details } => {
            let message = format!("Plan: {}. {}. {approve}{details}", plan.summary, explain(*why));
            (Some(false), None, Reason::AwaitingApproval, message)
        }
        Outcome::Denied(results) => {
            let reasons: String =
                results.iter().take(MAX_DENIALS).map(|it| format!("\n{it}")).collect();
            let message = format!(
                "Plan: {}. A PlanPolicy denies it, and no approval passes that{reasons}",
                plan.summary
            );
            (Some(false), Some(STALLED), Reason::PolicyDenied, message)
        }
        Outcome::OutsideWindow(closed) => {
            (Some(false), None, Reason::OutsideWindow, format!("Plan: {}. {closed}", plan.summary))
        }
        Outcome::Suspended => {
            let message = "No run starts while spec.suspend is true".into();
            (None, None, Reason::Suspended, message)
        }
        Outcome::Failed(failure) => {
            let companion = if failure.reason.stalls() { STALLED } else { RECONCILING };
            (Some(false), Some(companion), failure.reason, failure.message.clone())
        }
        Outcome::Superseded | Outcome::Released | Outcome::Untouched => return None,
    };
    Some(Readiness { ready, companion, reason, message })
}

fn record_check(status: &mut WorkspaceStatus, at: Moment, check: Check, applied: bool) {
    let was_drifted = is_true(&status.conditions, DRIFTED);
    let (drifted, reason, message) = match &check.drift {
        None => (false, Reason::NoDrift, "No drift".into()),
        Some(drift) if applied => (false, Reason::DriftCorrected, describe("Repaired", drift)),
        Some(drift) => (true, Reason::DriftDetected, describe(what_has_drifted(drift), drift)),
    };
    match &check.unstable {
        Some(why) => at.set(&mut status.conditions, UNSTABLE, Some(true), Reason::Unstable, why),
        None => status.conditions.retain(|it| it.type_ != UNSTABLE),
    }
    at.set(&mut status.conditions, DRIFTED, Some(drifted), reason, &message);
    let before = status.drift.take().filter(|_| was_drifted);
    status.drift = check.drift.map(|mut resources| {
        let Some(before) = before else {
            return DriftStatus { detected_at: Time(at.now), resources };
        };
        // A restart forgets the events, and so only the status still knows who made this drift.
        for change in resources.iter_mut().filter(|it| it.changed_by.is_none()) {
            let same = before.resources.iter().find(|it| it.address == change.address);
            change.changed_by = same.and_then(|it| it.changed_by.clone());
        }
        DriftStatus { resources, ..before }
    });
    status.plan = Some(check.plan);
    status.last_checked_at = Some(Time(at.now));
}

fn explain(hold: Hold) -> &'static str {
    match hold {
        Hold::Interrupted => "It is held because the outcome of earlier creates is not known",
        Hold::Manual => "Every plan is held, as apply is Manual",
        Hold::Destroys => "It is held because it destroys or replaces something",
        Hold::ForeignState => "It is held as the first change to a state that someone else wrote",
        Hold::RevertsDrift => "It is held because it would also undo changes made outside",
        Hold::Removed => "It is held because it destroys what a removed folder had made",
        Hold::NotReviewed => "It is held because it was not shown before the merge",
        Hold::DiffersFromReview => "It is held because it differs from the plan that was reviewed",
        Hold::ReviewSpent => "It is held because the reviewed plan has had its one apply",
        Hold::OriginUnknown => {
            "It is held until the forge says whether the commit came from a pull request"
        }
        Hold::RepositoryGone => "It is held because no Repository manages this Workspace any more",
        Hold::Rule => "It is held because a rule of a PlanPolicy asks for an approval",
        Hold::Policy => "It is held because a PlanPolicy asks for approvals",
    }
}

fn what_has_drifted(drift: &[ResourceChange]) -> &'static str {
    let is_data = |change: &ResourceChange| {
        !change.causes.contains(&Cause::Drift) && change.causes.contains(&Cause::Data)
    };
    match !drift.is_empty() && drift.iter().all(is_data) {
        true => "A data source answers otherwise for",
        false => "Changed outside",
    }
}

fn describe(what: &str, drift: &[ResourceChange]) -> String {
    match drift {
        [] => format!("{what}: the values of outputs"),
        _ => format!("{what}: {}", listed(drift.iter().map(|change| change.address.clone()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::ChangeAction;

    fn at(second: i64) -> Moment {
        Moment { generation: Some(1), now: Timestamp::from_second(second).unwrap() }
    }

    fn checked(drifted: bool) -> Findings {
        let (address, action) = ("aws_vpc.main".into(), ChangeAction::Update);
        let drift = drifted.then(|| {
            vec![ResourceChange {
                address,
                action,
                attributes: vec![],
                causes: vec![],
                changed_by: None,
            }]
        });
        let plan = PlanStatus { id: Some("abc".into()), ..PlanStatus::default() };
        Findings { check: Some(Check { plan, drift, unstable: None }), ..Findings::default() }
    }

    fn brief(status: &WorkspaceStatus) -> String {
        let each = status.conditions.iter().map(|it| format!("{}={}", it.type_, it.status));
        each.collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn check(outcome: Outcome, found: Findings, expected: &str) {
        let mut status = WorkspaceStatus::default();
        progress(&mut status, at(0), Reason::Progressing, "");
        assert_eq!(brief(&status), "Ready=Unknown Reconciling=True");
        conclude(&mut status, at(1), &outcome, found);
        assert_eq!(brief(&status), expected);
    }

    #[test]
    fn each_outcome_has_its_conditions() {
        check(Outcome::InSync, checked(false), "Ready=True Drifted=False");
        check(Outcome::Planned, checked(false), "Ready=True Drifted=False");
        check(Outcome::Drifted, checked(true), "Ready=True Drifted=True");
        let mut unstable = checked(false);
        unstable.check.as_mut().unwrap().unstable = Some(String::new());
        check(Outcome::Unstable, unstable, "Ready=True Unstable=True Drifted=False");
        let held = Outcome::Held { why: Hold::Manual, details: String::new() };
        check(held, checked(false), "Ready=False Drifted=False");
        check(Outcome::Suspended, Findings::default(), "Ready=Unknown");
        let failed = |reason: Reason| Outcome::Failed(reason.because("no"));
        check(failed(Reason::StateLocked), Findings::default(), "Ready=False Reconciling=True");
        check(failed(Reason::StateLost), Findings::default(), "Ready=False Stalled=True");
    }

    #[test]
    fn drift_keeps_its_date_and_outlasts_its_repair_by_one_check() {
        let mut status = WorkspaceStatus::default();
        conclude(&mut status, at(1), &Outcome::Drifted, checked(true));
        conclude(&mut status, at(2), &Outcome::Drifted, checked(true));
        conclude(&mut status, at(3), &Outcome::Applied { summary: String::new() }, checked(true));
        assert_eq!(brief(&status), "Ready=True Drifted=False");
        assert_eq!(status.drift.as_ref().unwrap().detected_at.0.as_second(), 1);
        conclude(&mut status, at(4), &Outcome::InSync, checked(false));
        assert_eq!(status.drift, None);
        assert_eq!(status.conditions[0].last_transition_time.0.as_second(), 1);
    }

    #[test]
    fn a_wait_and_a_late_check_show_until_the_run_ends() {
        let (mut status, interval) = (WorkspaceStatus::default(), Duration::from_mins(10));
        conclude(&mut status, at(0), &Outcome::InSync, checked(false));
        delay(&mut status, at(650), Some((Reason::Queued, String::new())), interval);
        assert_eq!(brief(&status), "Ready=True Drifted=False Waiting=True");
        delay(&mut status, at(670), None, interval);
        assert_eq!(brief(&status), "Ready=True Drifted=False Overdue=True");
        conclude(&mut status, at(680), &Outcome::InSync, checked(false));
        assert_eq!(brief(&status), "Ready=True Drifted=False");
    }

    #[test]
    fn a_failure_withdraws_the_plan_and_its_message_is_capped() {
        let mut status = WorkspaceStatus::default();
        conclude(&mut status, at(1), &Outcome::Drifted, checked(true));
        let failure = Reason::PlanFailed.because("한".repeat(9000));
        conclude(&mut status, at(2), &Outcome::Failed(failure), Findings::default());
        assert_eq!(status.plan, None);
        assert!(status.conditions.iter().all(|it| it.message.len() <= MAX_MESSAGE));
    }
}
