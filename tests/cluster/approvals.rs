//! What must never be applied: a plan that nobody approved, and one from inputs that are out of date.

use serde_json::json;

use crate::fixtures::*;
use crate::support::*;

#[test]
fn an_approval_passes_neither_a_later_commit_nor_another_workspace() {
    let (ns, git) =
        (Stage::shared().namespace("approve-other"), Repository::new(&Site::start(), "r"));
    git.commit(&[("main.tf", &saying("reviewed"))]);
    let [reviewed, twin] = ["w", "twin"].map(|name| {
        ns.workspace(name, from_git(&git, json!({"apply": "Manual"})));
        ns.held(name)
    });
    ns.approve("twin", &reviewed);
    assert_says(&ns.reconcile("twin"), "AwaitingApproval", &[text(&twin["plan"]["id"])]);

    // The operator has not seen this commit when the approval comes.
    git.commit(&[("main.tf", &saying("slipped in"))]);
    ns.approve("w", &reviewed);
    let next = ns.reconcile("w");
    assert_eq!(reason(&next), "AwaitingApproval");
    assert_ne!(next["plan"]["id"], reviewed["plan"]["id"]);
    assert!(ns.plan_text(&next["plan"]).contains("slipped in"));
    assert!(["w", "twin"].iter().all(|name| ns.times(name, "Applying").is_empty()));
}

#[test]
fn an_approval_is_void_once_the_world_has_changed_or_it_has_been_used() {
    let (ns, logs) = (Stage::shared().namespace("approve-world"), Logs("approve-world"));
    ns.workspace("w", on_s3(&logs.hcl(7), "approve-world.tfstate", json!({})));
    ns.ready("w");
    ns.edit("w", inline(&logs.hcl(14), json!({"apply": "Manual"})));
    let reviewed = ns.held("w");

    logs.set_days(30);
    ns.approve("w", &reviewed);
    let next = ns.reconcile("w");
    assert_eq!((reason(&next), logs.days()), ("AwaitingApproval", Some(30)));
    assert_eq!(next["plan"]["summary"], reviewed["plan"]["summary"]);
    ns.approve_and_wait("w", &next);
    assert_eq!(logs.days(), Some(14));

    // The same change is due again, and its approval is still in place.
    logs.set_days(30);
    let again = ns.reconcile("w");
    assert_eq!((reason(&again), logs.days()), ("DriftDetected", Some(30)));
    let mut changes = next["plan"]["changes"].clone();
    changes[0]["causes"] = json!(["Drift"]);
    assert_eq!(again["plan"]["changes"], changes);
}

#[test]
fn an_approval_in_git_does_not_pass_for_a_workspace_that_is_made_anew() {
    let ns = Stage::shared().namespace("approve-anew");
    let mut workspace = manifest("Workspace", "w", inline(DATA, json!({"apply": "Manual"})));
    ns.apply(&workspace);
    let id = ns.held("w")["plan"]["id"].take();
    ns.delete("workspace", "w");
    workspace["metadata"]["annotations"] = json!({"furrow.dev/approve": id});
    ns.apply(&workspace);
    assert_eq!(reason(&ns.reconcile("w")), "AwaitingApproval");
}

#[test]
fn an_approval_is_spent_by_an_apply_that_fails() {
    let ns = Stage::shared().namespace("approve-failed");
    // It fails at apply, before anything is stored, so the next plan is the same.
    let hcl = r#"locals { now = timestamp() }
    resource "terraform_data" "x" {
      lifecycle {
        precondition {
          condition     = local.now == ""
          error_message = "Not now."
        }
      }
    }"#;
    ns.workspace("w", inline(hcl, json!({"apply": "Manual"})));
    let first = ns.held("w");
    ns.approve("w", &first);
    let next = ns.status("w", |it| message(it).contains("The last apply failed"));
    assert_says(&next, "AwaitingApproval", &["Not now."]);
    assert_eq!(ns.reconcile("w")["plan"]["changes"], first["plan"]["changes"]);
    assert_eq!(ns.times("w", "Applying").len(), 1);
}

/// Makes `edit` while a plan of the Module `m` is under way, which would say "stale".
fn overtaken(name: &str, edit: impl FnOnce(&Namespace)) -> Namespace<'static> {
    let (ns, pause) = (Stage::shared().namespace(name), Pause::default());
    ns.grant(json!({"providers": ["hashicorp/http"]}));
    let hcl = format!("variable \"word\" {{ default = \"stale\" }}\n{}", saying("${var.word}"));
    let files = json!({"main.tf": hcl, "pause.tf": pause.data_source()});
    ns.object("Module", "m", "spec", json!({"files": files}));
    let variables = json!([{"configMapRef": {"name": "c", "optional": true}}]);
    ns.workspace("w", json!({"source": {"moduleRef": {"name": "m"}}, "varsFrom": variables}));
    pause.during(|| edit(&ns));
    ns
}

#[track_caller]
fn assert_only_the_fresh_plan_ran(ns: &Namespace) {
    ns.says("w", "fresh");
    assert_eq!(ns.times("w", "Applying").len(), 1);
}

#[test]
fn a_plan_is_dropped_when_the_spec_changes_under_it() {
    let edit = |ns: &Namespace| ns.edit("w", json!({"vars": {"word": "fresh"}}));
    assert_only_the_fresh_plan_ran(&overtaken("stale-spec", edit));
}

#[test]
fn a_plan_is_dropped_when_the_module_changes_under_it() {
    let files = json!({"spec": {"files": {"main.tf": saying("fresh")}}});
    assert_only_the_fresh_plan_ran(&overtaken("stale-module", |ns| ns.patch("module", "m", files)));
}

#[test]
fn a_plan_is_dropped_when_its_variables_change_under_it() {
    let edit = |ns: &Namespace| ns.object("ConfigMap", "c", "data", json!({"word": "fresh"}));
    assert_only_the_fresh_plan_ran(&overtaken("stale-vars", edit));
}

#[test]
fn a_plan_is_dropped_when_the_workspace_is_suspended_or_deleted_under_it() {
    let suspended = overtaken("stale-suspend", |ns| ns.edit("w", json!({"suspend": true})));
    suspended.until("w", "Suspended");
    let deleted = overtaken("stale-delete", |ns| {
        ns.kubectl("delete workspace w --wait=false").ok();
    });
    deleted.gone("w");
    assert!([suspended, deleted].iter().all(|ns| ns.times("w", "Applying").is_empty()));
}

#[test]
fn a_check_block_whose_answer_is_new_each_time_voids_no_approval() {
    let ns = Stage::shared().namespace("restless-check");
    ns.grant(json!({"providers": ["external"]}));
    let check = r#"check "clock" {
      data "external" "now" { program = ["date", "+{\"at\": \"%s%N\"}"] }
      assert {
        condition     = data.external.now.result.at != ""
        error_message = "No time."
      }
    }"#;
    ns.workspace("w", inline(&format!("{DATA}{check}"), json!({"apply": "Manual"})));
    let held = ns.held("w");
    assert_eq!(ns.reconcile("w")["plan"]["id"], held["plan"]["id"]);
    ns.approve_and_wait("w", &held);
}
