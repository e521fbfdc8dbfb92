//! Who counts as an approver, and the order of the decision.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::policy;
use crate::api::{Approval, ApprovalSpec, PolicyResult, RuleAction};
use crate::policy::{Asked, Consent, Decision, Judgement, PullRequestReviews, Review, decide};

const TWO: &str = "approvals: {minimum: 2, repositories: ['https://github.com/Acme/infra.git']}";
const TWO_IF_HELD: &str = "approvals: {minimum: 2, for: HeldPlans}";
const FROZEN: &str = "windows: [{kind: Deny, until: '2030-01-01T00:00:00Z', reason: Holiday}]";

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// Decides on a situation that is given in words.
fn decision(specs: &[&str], situation: &str) -> Decision {
    let has = |word| situation.split(' ').any(|it| it == word);
    let named = || situation.split(' ').filter_map(|word| word.split_once('='));
    let approval = |(how, name): (&str, &str)| {
        let spec = ApprovalSpec {
            workspace: if how == "elsewhere" { "db" } else { "web" }.into(),
            plan_id: if how == "stale" { "old" } else { "id" }.into(),
            approver: name.into(),
            comment: String::new(),
            override_window: how == "override",
        };
        let mut approval = Approval::new("a", spec);
        approval.metadata.creation_timestamp = Some(Time(at(if how == "early" { 5 } else { 20 })));
        approval
    };
    let approvals: Vec<_> = named().filter(|it| !it.0.ends_with("review")).map(approval).collect();
    let reviews = named().filter(|it| it.0.ends_with("review")).map(|(how, name)| Review {
        reviewer: name.into(),
        approved_at: at(if how == "review" { 20 } else { 10 }),
    });
    let pull_request = PullRequestReviews {
        repository: format!(
            "{}/acme/infra",
            if has("own-forge") { "git.test" } else { "github.com" }
        ),
        author: "author".into(),
        plan_posted_at: at(10),
        reviews: reviews.collect(),
    };
    let consent = Consent {
        workspace: "web",
        plan_id: "id",
        approvals: &approvals,
        verified_since: Some(at(10)).filter(|_| !has("unverified")),
        is_approved_without_name: has("annotated"),
        pull_request: Some(&pull_request),
    };
    let actions = [
        ("deny", RuleAction::Deny),
        ("hold", RuleAction::RequireApproval),
        ("warn", RuleAction::Warn),
    ];
    let results = actions.into_iter().filter(|(word, _)| has(word)).map(|(_, action)| {
        PolicyResult { action, policy: "p".into(), rule: None, address: None, message: "m".into() }
    });
    let judgement = Judgement { results: results.collect() };
    let plan = Asked::Plan { judgement: &judgement, is_held: has("manual") };
    let policies: Vec<_> = specs.iter().map(|spec| policy("p", spec)).collect();
    decide(&policies, if has("request") { Asked::Request } else { plan }, &consent, at(100))
}

#[track_caller]
fn check(specs: &[&str], cases: &[(&str, &str)]) {
    for (situation, expected) in cases {
        let found = match decision(specs, situation) {
            Decision::Denied(_) => "denied".into(),
            Decision::AwaitingApproval(_) => "awaiting".into(),
            Decision::OutsideWindow(_) => "closed".into(),
            Decision::Go(permit) => {
                let overrider = permit.window_overridden_by.map(|it| format!("override={it}"));
                let words = ["go".into()].into_iter().chain(permit.approvers).chain(overrider);
                words.collect::<Vec<String>>().join(" ")
            }
        };
        assert_eq!(found, *expected, "{situation}");
    }
}

#[test]
fn a_denial_comes_first_and_then_approvals_and_then_windows() {
    let cases = [
        ("deny annotated by=ann override=bob review=cy review=di", "denied"),
        ("", "awaiting"),
        ("override=ann", "awaiting"),
        ("by=ann by=bob", "closed"),
        ("by=ann override=bob", "go ann bob override=bob"),
        ("request", "awaiting"),
        ("request by=ann by=bob", "closed"),
    ];
    check(&[TWO, FROZEN], &cases);
    check(&["approvals: {minimum: 0}"], &[("annotated", "denied"), ("request by=ann", "denied")]);
}

#[test]
fn any_approval_passes_a_hold_where_no_policy_asks_for_names() {
    let cases = [
        ("", "go"),
        ("warn", "go"),
        ("request", "go"),
        ("hold", "awaiting"),
        ("manual stale=ann elsewhere=bob", "awaiting"),
        ("hold annotated", "go"),
        ("hold by=ann", "go ann"),
        ("manual unverified by=ann", "go"),
    ];
    check(&[], &cases);
}

#[test]
fn only_different_people_with_proven_names_count() {
    let cases = [
        ("by=ann by=bob", "go ann bob"),
        ("annotated by=ann", "awaiting"),
        ("by=ann by=ann by=ANN", "awaiting"),
        ("by=ann by=system:serviceaccount:ci:bot by=System:admin by=", "awaiting"),
        ("by=ann stale=bob elsewhere=cy early=di", "awaiting"),
        ("unverified by=ann by=bob", "awaiting"),
    ];
    check(&[TWO], &cases);
    check(&["approvals: {}", TWO], &[("by=ann", "awaiting")]);
}

#[test]
fn reviewers_count_by_themselves_after_the_plan_and_in_listed_repositories() {
    let cases = [
        ("review=ann review=bob", "go ann bob"),
        ("unverified review=ann review=bob", "go ann bob"),
        ("review=ann by=bob", "awaiting"),
        ("review=ann review=ann review=author early-review=bob", "awaiting"),
        ("own-forge review=ann review=bob", "awaiting"),
    ];
    check(&[TWO], &cases);
    check(&["approvals: {}"], &[("annotated review=ann", "awaiting")]);
}

#[test]
fn held_plans_need_names_and_others_do_not() {
    let cases = [
        ("warn", "go"),
        ("hold annotated", "awaiting"),
        ("manual by=ann", "awaiting"),
        ("request annotated", "awaiting"),
        ("hold manual by=ann by=bob", "go ann bob"),
    ];
    check(&[TWO_IF_HELD], &cases);
}

#[test]
fn an_override_needs_a_proven_person_and_this_plan() {
    let cases = [
        ("override=ann", "go ann override=ann"),
        ("unverified override=ann", "closed"),
        ("override=system:serviceaccount:argocd:controller", "closed"),
    ];
    check(&[FROZEN], &cases);
    check(&[], &[("override=ann", "go ann")]);
}

#[test]
fn a_decision_to_wait_says_why() {
    let why = |specs, situation| match decision(specs, situation) {
        Decision::AwaitingApproval(shortfalls) => shortfalls[0].to_string(),
        Decision::OutsideWindow(closed) => closed.to_string(),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        why(&[TWO], "by=ann"),
        "The PlanPolicy p needs the approval of 2 different people, and has that of ann"
    );
    assert!(why(&[TWO], "unverified by=ann").ends_with("names is not installed"));
    assert_eq!(
        why(&[FROZEN], ""),
        "The PlanPolicy p allows no apply now (Holiday). The window opens at 2030-01-01T00:00:00Z"
    );
}
