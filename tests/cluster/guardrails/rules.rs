//! What rules do to a Workspace's plans.

use super::*;

#[test]
fn no_approval_and_no_mode_passes_a_denial_and_an_edit_to_the_policy_does() {
    let team = Team::new("rail-denied");
    let ns = &team.ns;
    team.policy(json!({"rules": [against("open", "Deny")]}));
    team.workspace("w", &saying("open"), json!({"apply": "Auto"}));
    let denied = ns.until("w", "PolicyDenied");
    assert_says(
        &denied,
        "PolicyDenied",
        &["rail-denied/no-open on terraform_data.x: Not that word"],
    );
    assert_eq!(denied["plan"]["policyResults"][0]["address"], "terraform_data.x");

    team.by("ann", "approve w -y").exits(1).says("no approval passes");
    ns.approve("w", &denied);
    team.bind("root", "cluster-admin", "create approvals");
    team.approval(
        "root",
        &denied,
        json!({"workspace": "w", "approver": "root", "overrideWindow": true}),
    )
    .ok();
    let after = ns.reconcile("w");
    assert!(
        reason(&after) == "PolicyDenied" && after["plan"]["approvals"][0].is_string(),
        "{after:#}"
    );
    assert_eq!(after["state"]["resources"], 0);
    let gauge = r#"furrow_workspace_policy_denied{namespace="rail-denied""#;
    assert_eq!(metric(&Stage::shared().operator.metrics(), gauge), 1.0);

    team.policy(json!({"rules": [against("open", "Warn")]}));
    assert_eq!(ns.until("w", "Applied")["outputs"]["word"], "open");
}

#[test]
fn a_rule_holds_a_plan_for_any_approval_and_denies_a_destroy() {
    let team = Team::new("rail-held");
    let keep = json!({"name": "keep", "actions": ["Delete"]});
    team.policy(json!({"rules": [against("odd", "RequireApproval"), keep]}));
    team.workspace("w", &saying("odd"), json!({"apply": "Auto", "deletionPolicy": "Destroy"}));
    let held = team.ns.held("w");
    assert_says(&held, "AwaitingApproval", &["a rule of a PlanPolicy", "no-odd"]);
    team.ns.approve_and_wait("w", &held);
    team.ns.kubectl("delete workspace w --wait=false").ok();
    assert_eq!(team.ns.until("w", "PolicyDenied")["state"]["resources"], 1);
    team.ns.delete("planpolicy", "rail-held");
    team.ns.gone("w");
}

#[test]
fn a_policy_that_does_not_compile_says_so_and_denies_until_its_config_map_is_mended() {
    let team = Team::new("rail-rego");
    let ns = &team.ns;
    team.workspace("calm", &saying("fine"), json!({}));
    ns.ready("calm");
    team.policy(json!({"rego": [{"configMapRef": {"namespace": ns.name, "name": "rules"}}]}));
    let broken =
        ns.wait("planpolicy", &ns.name, |it| has_condition(&it["status"], "Stalled", "True"));
    assert!(text(&broken["status"]["errors"][0]).contains("there is no ConfigMap rail-rego/rules"));
    assert_eq!(reason(&ns.reconcile("calm")), "InSync");

    ns.secret("word", json!({"word": "correct-horse"}));
    let hcl = format!("variable \"word\" {{}}\n{}", saying("${var.word}"));
    team.workspace("w", &hcl, json!({"varsFrom": [{"secretRef": {"name": "word"}}]}));
    assert_says(&ns.until("w", "PolicyDenied"), "PolicyDenied", &["until it is corrected"]);

    let rego = |kind: &str| {
        let text = format!(
            "package main\n{kind} contains sprintf(\"%s says %s\", [it.address, it.change.after.input]) \
             if {{ some it in input.resource_changes }}"
        );
        ns.object("ConfigMap", "rules", "data", json!({"words.rego": text}));
    };
    rego("deny");
    ns.wait("planpolicy", &ns.name, |it| has_condition(&it["status"], "Ready", "True"));
    let denied =
        ns.wait("workspace", "w", |it| message(&it["status"]).contains("x says (sensitive)"));
    assert!(!denied.to_string().contains("correct-horse"));
    rego("warn");
    ns.until("w", "Applied");
}

#[test]
fn a_value_that_was_unknown_is_judged_before_its_change_is_made() {
    let team = Team::new("rail-late");
    team.policy(json!({"rules": [against("late-open", "Deny")]}));
    let hcl = r#"resource "terraform_data" "first" { input = "open" }
        resource "terraform_data" "second" { input = "late-${terraform_data.first.output}" }"#;
    team.workspace("w", hcl, json!({"apply": "Auto"}));
    let held = team.ns.held("w");
    assert_says(&held, "AwaitingApproval", &["known only during the apply"]);
    team.ns.approve("w", &held);
    assert_eq!(team.ns.until("w", "PolicyDenied")["state"]["resources"], 1);
    let record = &records(&Stage::shared().operator, "rail-late", 1)[0];
    assert!(record["outcome"] == "ApplyFailed" && text(&record["error"]).contains("no-late-open"));
}

#[test]
fn the_api_server_takes_the_example_policies() {
    let mut apply = Stage::shared().cluster.command("kubectl", "apply --dry-run=server -f");
    run(apply.arg(repository("examples/policies"))).ok().says("keep-data-stores");
}
