//! The one pure function that every change has to pass: applies, destroys, requests and migrations.

use crate::api::{ApplyMode, DriftMode, WorkspaceSpec};
use crate::operator::report::Hold;

/// Something that a run would change, in AWS or in the state.
#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// A plan that has changes, or that follows interrupted creates.
    Plan(PlanFacts),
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
    /// The approval annotation holds this plan's id.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Proceed,
    /// The change waits for an approval.
    Hold(Hold),
    /// `apply` is `Never`.
    Forbidden,
    ReportDrift,
    ReportUnstable,
    WaitForUpstream,
    WaitForRetry,
}

pub fn decide(spec: &WorkspaceSpec, change: Change) -> Verdict {
    match change {
        // Somebody has to look for those objects, even where nothing will be applied.
        Change::Plan(facts) if facts.interrupted && !facts.approved => {
            Verdict::Hold(Hold::Interrupted)
        }
        _ if !allows_writes(spec) => Verdict::Forbidden,
        Change::Plan(facts) => decide_plan(spec, facts),
        Change::StateUpdate if spec.apply == ApplyMode::Manual => Verdict::Hold(Hold::Manual),
        Change::StateUpdate | Change::Destroy | Change::Request | Change::Migration => {
            Verdict::Proceed
        }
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
        _ if facts.approved || facts.vouching == Vouching::Reviewed => Verdict::Proceed,
        _ if let Vouching::Held(why) = facts.vouching => Verdict::Hold(why),
        ApplyMode::Manual => Verdict::Hold(Hold::Manual),
        ApplyMode::Safe if facts.destroys && !facts.deleting => Verdict::Hold(Hold::Destroys),
        ApplyMode::Safe if facts.foreign_state => Verdict::Hold(Hold::ForeignState),
        _ if reports_drift && facts.reverts_drift => Verdict::Hold(Hold::RevertsDrift),
        _ if facts.backing_off => Verdict::WaitForRetry,
        _ => Verdict::Proceed,
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::{Forbidden, Proceed, ReportDrift, WaitForRetry, WaitForUpstream};
    use super::*;
    use crate::workspace::fetch::samples;

    const MANUAL: Verdict = Verdict::Hold(Hold::Manual);
    const DESTROYS: Verdict = Verdict::Hold(Hold::Destroys);
    const FOREIGN: Verdict = Verdict::Hold(Hold::ForeignState);

    /// The verdicts under `Auto`, `Safe`, `Manual` and `Never`.
    fn verdicts(drift: DriftMode, change: Change) -> [Verdict; 4] {
        let spec = |apply| WorkspaceSpec { apply, drift, ..samples::spec(serde_json::json!({})) };
        [ApplyMode::Auto, ApplyMode::Safe, ApplyMode::Manual, ApplyMode::Never]
            .map(|mode| decide(&spec(mode), change))
    }

    /// `expected` is for `Auto`, `Safe` and `Manual`. An approval must pass the plan under all three.
    #[track_caller]
    fn check(drift: DriftMode, facts: PlanFacts, expected: [Verdict; 3]) {
        assert_eq!(verdicts(drift, Change::Plan(facts))[..3], expected);
        let approved = Change::Plan(PlanFacts { approved: true, ..facts });
        assert_eq!(verdicts(drift, approved), [Proceed, Proceed, Proceed, Forbidden]);
    }

    #[test]
    fn an_edit_follows_the_apply_mode() {
        let edit = PlanFacts::default();
        check(DriftMode::Report, edit, [Proceed, Proceed, MANUAL]);
        check(DriftMode::Report, PlanFacts { destroys: true, ..edit }, [Proceed, DESTROYS, MANUAL]);
        check(
            DriftMode::Report,
            PlanFacts { foreign_state: true, ..edit },
            [Proceed, FOREIGN, MANUAL],
        );
    }

    #[test]
    fn drift_is_reported_or_repaired_under_the_apply_mode() {
        let drift = PlanFacts { is_drift: true, ..PlanFacts::default() };
        check(DriftMode::Report, drift, [ReportDrift; 3]);
        check(DriftMode::Correct, drift, [Proceed, Proceed, MANUAL]);
        check(
            DriftMode::Correct,
            PlanFacts { destroys: true, ..drift },
            [Proceed, DESTROYS, MANUAL],
        );
    }

    #[test]
    fn what_would_not_last_is_applied_only_if_it_is_approved() {
        let facts = PlanFacts { is_drift: true, is_unstable: true, ..PlanFacts::default() };
        check(DriftMode::Report, facts, [Verdict::ReportUnstable; 3]);
        check(DriftMode::Correct, facts, [Verdict::ReportUnstable; 3]);
    }

    #[test]
    fn an_edit_that_reverts_a_hotfix_is_held_under_report() {
        let edit = PlanFacts { reverts_drift: true, ..PlanFacts::default() };
        let held = Verdict::Hold(Hold::RevertsDrift);
        check(DriftMode::Report, edit, [held, held, MANUAL]);
        check(DriftMode::Correct, edit, [Proceed, Proceed, MANUAL]);
    }

    #[test]
    fn a_merge_approves_what_was_reviewed_and_holds_the_rest_even_under_auto() {
        let reviewed = PlanFacts { vouching: Vouching::Reviewed, ..PlanFacts::default() };
        let risky =
            PlanFacts { destroys: true, foreign_state: true, reverts_drift: true, ..reviewed };
        check(DriftMode::Report, risky, [Proceed; 3]);
        let interrupted = Verdict::Hold(Hold::Interrupted);
        check(DriftMode::Report, PlanFacts { interrupted: true, ..reviewed }, [interrupted; 3]);
        let differs = PlanFacts { vouching: Vouching::Held(Hold::DiffersFromReview), ..reviewed };
        check(DriftMode::Correct, differs, [Verdict::Hold(Hold::DiffersFromReview); 3]);
    }

    #[test]
    fn an_interrupted_create_holds_every_plan_before_any_other_rule() {
        let facts = PlanFacts { interrupted: true, ..PlanFacts::default() };
        let held = Verdict::Hold(Hold::Interrupted);
        check(DriftMode::Correct, facts, [held; 3]);
        let facts = PlanFacts { deleting: true, is_drift: true, upstream_not_ready: true, ..facts };
        assert_eq!(verdicts(DriftMode::Report, Change::Plan(facts)), [held; 4]);
    }

    #[test]
    fn deleting_needs_approval_under_manual_or_for_a_state_that_was_never_taken_over() {
        let facts = PlanFacts { deleting: true, destroys: true, ..PlanFacts::default() };
        check(DriftMode::Report, facts, [Proceed, Proceed, MANUAL]);
        check(
            DriftMode::Report,
            PlanFacts { foreign_state: true, ..facts },
            [Proceed, FOREIGN, MANUAL],
        );
    }

    #[test]
    fn an_upstream_holds_up_even_an_approved_plan_but_not_a_report_of_drift() {
        let facts = PlanFacts { upstream_not_ready: true, ..PlanFacts::default() };
        let check = |facts| verdicts(DriftMode::Report, Change::Plan(facts));
        let waits = [WaitForUpstream, WaitForUpstream, WaitForUpstream, Forbidden];
        assert_eq!([check(facts), check(PlanFacts { approved: true, ..facts })], [waits; 2]);
        assert_eq!(check(PlanFacts { is_drift: true, ..facts })[..3], [ReportDrift; 3]);
    }

    #[test]
    fn a_failed_apply_waits_for_its_retry_unless_it_is_approved() {
        let facts = PlanFacts { backing_off: true, ..PlanFacts::default() };
        check(DriftMode::Report, facts, [WaitForRetry, WaitForRetry, MANUAL]);
    }

    #[test]
    fn never_forbids_every_kind_of_change() {
        for change in [Change::Destroy, Change::Request, Change::Migration] {
            assert_eq!(verdicts(DriftMode::Report, change), [Proceed, Proceed, Proceed, Forbidden]);
        }
        assert_eq!(
            verdicts(DriftMode::Report, Change::StateUpdate),
            [Proceed, Proceed, MANUAL, Forbidden]
        );
    }
}
