//! What a Workspace's own settings make of a change.

use crate::operator::reconcile::gate::Verdict::{
    Forbidden, ReportDrift, WaitForRetry, WaitForUpstream,
};
use crate::operator::reconcile::gate::*;
use crate::workspace::fetch::samples;

const MANUAL: Verdict = Verdict::Hold(Hold::Manual, Vec::new());
const DESTROYS: Verdict = Verdict::Hold(Hold::Destroys, Vec::new());
const FOREIGN: Verdict = Verdict::Hold(Hold::ForeignState, Vec::new());

const INTERRUPTED: Verdict = Verdict::Hold(Hold::Interrupted, Vec::new());

fn plan(facts: PlanFacts) -> Change<'static> {
    static NO_RESULTS: Judgement = Judgement { results: Vec::new() };
    Change::Plan(facts, &NO_RESULTS)
}

/// The verdicts under `Auto`, `Safe`, `Manual` and `Never`.
fn verdicts(drift: DriftMode, change: Change<'_>) -> [Verdict; 4] {
    let spec = |apply| WorkspaceSpec { apply, drift, ..samples::spec(serde_json::json!({})) };
    [ApplyMode::Auto, ApplyMode::Safe, ApplyMode::Manual, ApplyMode::Never]
        .map(|mode| by_workspace(&spec(mode), change))
}

/// `expected` is for `Auto`, `Safe` and `Manual`. An approval must pass the plan under all three.
#[track_caller]
fn check(drift: DriftMode, facts: PlanFacts, expected: [Verdict; 3]) {
    assert_eq!(verdicts(drift, plan(facts))[..3], expected);
    let approved = plan(PlanFacts { approved: true, ..facts });
    assert_eq!(verdicts(drift, approved), [PROCEED, PROCEED, PROCEED, Forbidden]);
}

#[test]
fn an_edit_follows_the_apply_mode() {
    let edit = PlanFacts::default();
    check(DriftMode::Report, edit, [PROCEED, PROCEED, MANUAL]);
    check(DriftMode::Report, PlanFacts { destroys: true, ..edit }, [PROCEED, DESTROYS, MANUAL]);
    check(DriftMode::Report, PlanFacts { foreign_state: true, ..edit }, [PROCEED, FOREIGN, MANUAL]);
}

#[test]
fn drift_is_reported_or_repaired_under_the_apply_mode() {
    let drift = PlanFacts { is_drift: true, ..PlanFacts::default() };
    check(DriftMode::Report, drift, [const { ReportDrift }; 3]);
    check(DriftMode::Correct, drift, [PROCEED, PROCEED, MANUAL]);
    check(DriftMode::Correct, PlanFacts { destroys: true, ..drift }, [PROCEED, DESTROYS, MANUAL]);
}

#[test]
fn what_would_not_last_is_applied_only_if_it_is_approved() {
    let facts = PlanFacts { is_drift: true, is_unstable: true, ..PlanFacts::default() };
    check(DriftMode::Report, facts, [const { Verdict::ReportUnstable }; 3]);
    check(DriftMode::Correct, facts, [const { Verdict::ReportUnstable }; 3]);
}

#[test]
fn an_edit_that_reverts_a_hotfix_is_held_under_report() {
    let edit = PlanFacts { reverts_drift: true, ..PlanFacts::default() };
    const REVERTS: Verdict = Verdict::Hold(Hold::RevertsDrift, Vec::new());
    check(DriftMode::Report, edit, [REVERTS, REVERTS, MANUAL]);
    check(DriftMode::Correct, edit, [PROCEED, PROCEED, MANUAL]);
}

#[test]
fn a_merge_approves_what_was_reviewed_and_holds_the_rest_even_under_auto() {
    let reviewed = PlanFacts { vouching: Vouching::Reviewed, ..PlanFacts::default() };
    let risky = PlanFacts { destroys: true, foreign_state: true, reverts_drift: true, ..reviewed };
    check(DriftMode::Report, risky, [PROCEED; 3]);
    check(DriftMode::Report, PlanFacts { interrupted: true, ..reviewed }, [INTERRUPTED; 3]);
    let differs = PlanFacts { vouching: Vouching::Held(Hold::DiffersFromReview), ..reviewed };
    check(
        DriftMode::Correct,
        differs,
        [const { Verdict::Hold(Hold::DiffersFromReview, Vec::new()) }; 3],
    );
}

#[test]
fn an_interrupted_create_holds_every_plan_before_any_other_rule() {
    let facts = PlanFacts { interrupted: true, ..PlanFacts::default() };
    check(DriftMode::Correct, facts, [INTERRUPTED; 3]);
    let facts = PlanFacts { deleting: true, is_drift: true, upstream_not_ready: true, ..facts };
    assert_eq!(verdicts(DriftMode::Report, plan(facts)), [INTERRUPTED; 4]);
}

#[test]
fn deleting_needs_approval_under_manual_or_for_a_state_that_was_never_taken_over() {
    let facts = PlanFacts { deleting: true, destroys: true, ..PlanFacts::default() };
    check(DriftMode::Report, facts, [PROCEED, PROCEED, MANUAL]);
    check(
        DriftMode::Report,
        PlanFacts { foreign_state: true, ..facts },
        [PROCEED, FOREIGN, MANUAL],
    );
}

#[test]
fn an_upstream_holds_up_even_an_approved_plan_but_not_a_report_of_drift() {
    let facts = PlanFacts { upstream_not_ready: true, ..PlanFacts::default() };
    let check = |facts| verdicts(DriftMode::Report, plan(facts));
    let waits = [WaitForUpstream, WaitForUpstream, WaitForUpstream, Forbidden];
    assert_eq!(
        [check(facts), check(PlanFacts { approved: true, ..facts })],
        [waits.clone(), waits]
    );
    assert_eq!(check(PlanFacts { is_drift: true, ..facts })[..3], [const { ReportDrift }; 3]);
}

#[test]
fn a_failed_apply_waits_for_its_retry_unless_it_is_approved() {
    let facts = PlanFacts { backing_off: true, ..PlanFacts::default() };
    check(DriftMode::Report, facts, [WaitForRetry, WaitForRetry, MANUAL]);
}

#[test]
fn never_forbids_every_kind_of_change() {
    for change in [Change::Destroy, Change::Request, Change::Migration] {
        assert_eq!(verdicts(DriftMode::Report, change), [PROCEED, PROCEED, PROCEED, Forbidden]);
    }
    assert_eq!(
        verdicts(DriftMode::Report, Change::StateUpdate),
        [PROCEED, PROCEED, MANUAL, Forbidden]
    );
}
