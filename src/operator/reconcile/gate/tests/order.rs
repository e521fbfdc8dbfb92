//! The gate's whole order. The time is an argument of the gate, so the clock stands still.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::api::{Approval, ApprovalSpec, RuleAction};
use crate::operator::reconcile::gate::*;
use crate::policy::{PullRequestReviews, Review};
use crate::workspace::fetch::samples;

const TWO: &str = "approvals: {minimum: 2, repositories: [github.com/acme/infra]}";
const TWO_IF_HELD: &str = "approvals: {minimum: 2, for: HeldPlans}";
const FREEZE: &str = "windows: [{kind: Deny, until: '1970-01-02T00:00:00Z'}]";
const BROKEN: &str = "rules: [{name: a, when: '1 +'}]";

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// The verdict on a situation that is given in words. Without any, it is an edit under `Auto`.
fn verdict(specs: &[&str], situation: &str) -> String {
    let has = |word: &str| situation.split(' ').any(|it| it == word);
    let named = |how: &'static str| situation.split(' ').filter_map(move |it| it.strip_prefix(how));
    let modes =
        [("safe", ApplyMode::Safe), ("manual", ApplyMode::Manual), ("never", ApplyMode::Never)];
    let apply = modes.into_iter().find(|it| has(it.0)).map_or(ApplyMode::Auto, |it| it.1);
    let drift = if has("correct") { DriftMode::Correct } else { DriftMode::Report };
    let spec = WorkspaceSpec { apply, drift, ..samples::spec(serde_json::json!({})) };

    let approval = |name: &str, override_window| {
        let (workspace, plan_id, approver) = ("web".into(), "id".into(), name.into());
        let spec =
            ApprovalSpec { workspace, plan_id, approver, override_window, comment: String::new() };
        let mut approval = Approval::new("a", spec);
        approval.metadata.creation_timestamp = Some(Time(at(20)));
        approval
    };
    let approvals = named("by=").map(|it| approval(it, false));
    let approvals =
        Vec::from_iter(approvals.chain(named("override=").map(|it| approval(it, true))));
    let reviews = PullRequestReviews {
        repository: "github.com/acme/infra".into(),
        author: String::new(),
        plan_posted_at: at(10),
        reviews: named("review=")
            .map(|it| Review { reviewer: it.into(), approved_at: at(20) })
            .collect(),
    };
    let consent = Consent {
        workspace: "web",
        plan_id: "id",
        approvals: &approvals,
        verified_since: Some(at(10)),
        is_approved_without_name: has("annotated"),
        pull_request: Some(&reviews).filter(|_| has("merged")),
    };
    let facts = PlanFacts {
        approved: consent.is_approved(),
        vouching: match () {
            () if has("merged") => Vouching::Reviewed,
            () if has("differs") => Vouching::Held(Hold::DiffersFromReview),
            () => Vouching::Silent,
        },
        destroys: has("destroys") || has("deleting"),
        is_drift: has("drift"),
        deleting: has("deleting"),
        interrupted: has("interrupted"),
        upstream_not_ready: has("upstream"),
        backing_off: has("failed"),
        ..PlanFacts::default()
    };
    let actions = [
        ("deny", RuleAction::Deny),
        ("rule", RuleAction::RequireApproval),
        ("warn", RuleAction::Warn),
    ];
    let results = actions.into_iter().filter(|it| has(it.0)).map(|(_, action)| PolicyResult {
        action,
        policy: "p".into(),
        rule: None,
        address: None,
        message: "m".into(),
    });
    let judgement = Judgement { results: results.collect() };
    let others = [
        ("request", Change::Request),
        ("migration", Change::Migration),
        ("update", Change::StateUpdate),
    ];
    let change =
        others.into_iter().find(|it| has(it.0)).map_or(Change::Plan(facts, &judgement), |it| it.1);
    let compile = |spec: &&str| {
        Policy::compile("p", &serde_yaml::from_str(spec).unwrap(), &Default::default())
    };
    let policies = Vec::from_iter(specs.iter().map(compile).map(Arc::new));
    let now = at(if has("tomorrow") { 86_400 } else { 86_399 });
    match decide(&spec, change, Guardrails { policies: &policies, consent, now }) {
        Verdict::Proceed(Permit { approvers, window_overridden_by }) => {
            let overrider = window_overridden_by.map(|it| format!("override={it}"));
            Vec::from_iter(["go".into()].into_iter().chain(approvers).chain(overrider)).join(" ")
        }
        Verdict::Hold(why, shortfalls) if shortfalls.is_empty() => format!("held {why:?}"),
        Verdict::Hold(why, _) => format!("names {why:?}"),
        Verdict::Denied(_) => "denied".into(),
        Verdict::OutsideWindow(closed) => {
            format!("closed until {}", closed.opens_at.unwrap().as_second())
        }
        other => format!("{other:?}"),
    }
}

#[track_caller]
fn check(specs: &[&str], cases: &[(&str, &str)]) {
    for (situation, expected) in cases {
        assert_eq!(verdict(specs, situation), *expected, "{situation}");
    }
}

#[test]
fn each_line_of_the_gate_comes_before_the_next() {
    let cases = [
        ("interrupted never drift upstream deny", "held Interrupted"),
        ("never drift upstream deny", "Forbidden"),
        ("drift upstream deny", "ReportDrift"),
        ("upstream deny", "WaitForUpstream"),
        ("failed deny", "WaitForRetry"),
        ("manual deny", "denied"),
        ("manual", "names Manual"),
        ("rule", "names Rule"),
        ("", "names Policy"),
        ("by=ann by=ann", "names Policy"),
        ("by=ann by=bob", "closed until 86400"),
        ("by=ann by=bob tomorrow", "go ann bob"),
        ("by=ann override=bob", "go ann bob override=bob"),
    ];
    check(&[TWO, FREEZE], &cases);
}

#[test]
fn nothing_passes_a_denial() {
    for consent in ["", "annotated", "merged review=ann review=bob", "by=ann override=bob"] {
        for change in ["", "safe deleting", "correct drift"] {
            assert_eq!(verdict(&[TWO], &format!("deny {consent} {change}")), "denied");
        }
        for change in ["", "request", "migration"] {
            assert_eq!(verdict(&[BROKEN], &format!("{consent} {change}")), "denied");
        }
    }
    check(&[], &[("deny drift annotated", "denied"), ("deny interrupted annotated", "denied")]);
}

#[test]
fn any_approval_passes_a_hold_where_no_policy_asks_for_names() {
    let cases = [
        ("warn", "go"),
        ("rule", "held Rule"),
        ("rule annotated", "go"),
        ("rule merged", "go"),
        ("manual by=ann", "go ann"),
        ("drift by=ann", "go ann"),
        ("differs", "held DiffersFromReview"),
        ("manual request", "go"),
    ];
    check(&[], &cases);
}

#[test]
fn an_approval_without_a_name_does_not_get_round_held_plans() {
    let cases = [
        ("safe", "go"),
        ("merged", "go"),
        ("failed annotated", "go"),
        ("safe destroys annotated", "names Destroys"),
        ("manual merged", "names Manual"),
        ("drift annotated", "names Policy"),
        ("interrupted annotated", "names Interrupted"),
        ("migration annotated", "names Policy"),
        ("manual by=ann by=bob", "go ann bob"),
    ];
    check(&[TWO_IF_HELD], &cases);
}

#[test]
fn a_merge_brings_its_reviewers_and_passes_no_window() {
    let cases = [
        ("merged review=ann by=bob tomorrow", "names Policy"),
        ("differs review=ann review=bob tomorrow", "names DiffersFromReview"),
        ("merged review=ann review=bob", "closed until 86400"),
        ("manual merged review=ann review=bob tomorrow", "go ann bob"),
    ];
    check(&[TWO, FREEZE], &cases);
}

#[test]
fn a_window_covers_every_change_to_objects_and_every_request() {
    for change in ["", "deleting", "correct drift", "request", "migration", "manual annotated"] {
        assert_eq!(verdict(&[FREEZE], change), "closed until 86400", "{change}");
        assert_eq!(verdict(&[FREEZE], &format!("{change} tomorrow")), "go", "{change}");
    }
    check(&[TWO, FREEZE], &[("update", "go"), ("never request", "Forbidden")]);
}
