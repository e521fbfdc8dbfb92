//! The one pure function that every change has to pass: applies, destroys, requests and migrations.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use jiff::Timestamp;

use crate::api::{ApplyMode, DriftMode, PolicyResult, WorkspaceSpec};
use crate::operator::report::Hold;
use crate::policy::{self, Asked, Closed, Consent, Decision, Judgement, Permit, Policy, Shortfall};

const PROCEED: Verdict =
    Verdict::Proceed(Permit { approvers: Vec::new(), window_overridden_by: None });

/// Something that a run would change, in AWS or in the state.
#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// A plan that has changes, or that follows interrupted creates, and what the rules say of it.
    Plan(PlanFacts, &'a Judgement),
    /// Writing the state although the plan changes no object, to record an edit in it.
    StateUpdate,
    /// Setting out to destroy the resources of a deleted Workspace. Its plan passes the gate again.
    Destroy,
    /// A `forceUnlock`, `restore` or `untaint` request.
    Request,
    Migration,
}

/// What is known about a plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlanFacts {
    /// The annotation or an Approval has this plan's id.
    pub approved: bool,
    pub vouching: Vouching,
    /// The plan destroys or replaces an object.
    pub destroys: bool,
    /// No edit, request or upstream Workspace asks for any of its changes.
    pub is_drift: bool,
    /// None of its changes would last. Then `is_drift` holds too.
    pub is_unstable: bool,
    /// The plan would undo a change that was made outside.
    pub reverts_drift: bool,
    /// The state has resources, and this Workspace has never applied to it. For a destroy, it is
    /// enough that the Workspace has once found the state in sync.
    pub foreign_state: bool,
    /// The plan carries out `deletionPolicy: Destroy`.
    pub deleting: bool,
    /// Earlier creates may have made objects that the state lacks.
    pub interrupted: bool,
    /// A Workspace that this one depends on is not ready.
    pub upstream_not_ready: bool,
    /// An apply of the same inputs has failed, and it is too early to try it again unasked.
    pub backing_off: bool,
}

/// What the Workspace's Repository says of a plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Vouching {
    /// It leaves the plan to `spec.apply`, or there is no Repository.
    #[default]
    Silent,
    /// A pull request showed this plan, and was then merged.
    Reviewed,
    Held(Hold),
}

/// The policies that select the Workspace, who has approved the change, and the time.
#[derive(Clone, Copy, Default)]
pub struct Guardrails<'a> {
    pub policies: &'a [Arc<Policy>],
    pub consent: Consent<'a>,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Proceed(Permit),
    /// The change waits for the named approvals that these policies lack, or else for any approval.
    Hold(Hold, Vec<Shortfall>),
    /// No approval passes these results.
    Denied(Vec<PolicyResult>),
    OutsideWindow(Closed),
    /// `apply` is `Never`.
    Forbidden,
    ReportDrift,
    ReportUnstable,
    WaitForUpstream,
    WaitForRetry,
}

/// The Workspace's settings that end a run come first, then denials, then approvals, then windows.
pub fn decide(spec: &WorkspaceSpec, change: Change<'_>, guardrails: Guardrails<'_>) -> Verdict {
    let (Guardrails { policies, mut consent, now }, own) = (guardrails, by_workspace(spec, change));
    let goes_on = match &own {
        Verdict::Hold(why, _) => *why != Hold::Interrupted,
        other => *other == PROCEED,
    };
    let (asked, why) = match change {
        _ if !goes_on => return own,
        // Neither changes an object, and the plan of a destroy comes here by itself.
        Change::StateUpdate | Change::Destroy => return own,
        Change::Request | Change::Migration => (Asked::Request, Hold::Policy),
        Change::Plan(facts, judgement) => {
            consent.is_approved_without_name |=
                facts.approved || facts.vouching == Vouching::Reviewed;
            // An approval without a name must not get round a policy that asks for names on held plans.
            let unapproved = by_workspace(spec, Change::Plan(without_approval(facts), judgement));
            let why = match unapproved {
                Verdict::Hold(why, _) => why,
                _ if judgement.holds() => Hold::Rule,
                _ => Hold::Policy,
            };
            let is_held = unapproved != PROCEED && unapproved != Verdict::WaitForRetry;
            (Asked::Plan { judgement, is_held }, why)
        }
    };
    match policy::decide(policies, asked, &consent, now) {
        Decision::Denied(results) => Verdict::Denied(results),
        Decision::AwaitingApproval(shortfalls) => Verdict::Hold(why, shortfalls),
        Decision::OutsideWindow(closed) => Verdict::OutsideWindow(closed),
        Decision::Go(permit) => Verdict::Proceed(permit),
    }
}

/// The gate for `StateUpdate` and `Destroy`, on which no policy bears.
pub fn allows(spec: &WorkspaceSpec, change: Change<'_>) -> bool {
    decide(spec, change, Guardrails::default()) == PROCEED
}

fn without_approval(facts: PlanFacts) -> PlanFacts {
    let is_reviewed = facts.vouching == Vouching::Reviewed;
    let vouching = if is_reviewed { Vouching::Silent } else { facts.vouching };
    PlanFacts { approved: false, vouching, ..facts }
}

/// What the Workspace's own settings say.
fn by_workspace(spec: &WorkspaceSpec, change: Change<'_>) -> Verdict {
    match change {
        // Somebody has to look for those objects, even where nothing will be applied.
        Change::Plan(facts, _) if facts.interrupted && !facts.approved => hold(Hold::Interrupted),
        _ if !allows_writes(spec) => Verdict::Forbidden,
        Change::Plan(facts, _) => decide_plan(spec, facts),
        Change::StateUpdate if spec.apply == ApplyMode::Manual => hold(Hold::Manual),
        Change::StateUpdate | Change::Destroy | Change::Request | Change::Migration => PROCEED,
    }
}

/// Whether the Workspace may write to its backend at all. Saving a state, recovering from a crash
/// and cleaning up are no changes that somebody has asked for, so this is the only rule they obey.
pub fn allows_writes(spec: &WorkspaceSpec) -> bool {
    spec.apply != ApplyMode::Never
}

/// The first line that holds decides.
fn decide_plan(spec: &WorkspaceSpec, facts: PlanFacts) -> Verdict {
    let reports_drift = spec.drift == DriftMode::Report && !facts.deleting;
    match spec.apply {
        _ if facts.is_unstable && !facts.approved => Verdict::ReportUnstable,
        _ if reports_drift && facts.is_drift && !facts.approved => Verdict::ReportDrift,
        // A plan is not even offered for approval while its inputs may still change.
        _ if facts.upstream_not_ready => Verdict::WaitForUpstream,
        _ if facts.approved || facts.vouching == Vouching::Reviewed => PROCEED,
        _ if let Vouching::Held(why) = facts.vouching => hold(why),
        ApplyMode::Manual => hold(Hold::Manual),
        ApplyMode::Safe if facts.destroys && !facts.deleting => hold(Hold::Destroys),
        ApplyMode::Safe if facts.foreign_state => hold(Hold::ForeignState),
        _ if reports_drift && facts.reverts_drift => hold(Hold::RevertsDrift),
        _ if facts.backing_off => Verdict::WaitForRetry,
        _ => PROCEED,
    }
}

fn hold(why: Hold) -> Verdict {
    Verdict::Hold(why, Vec::new())
}
