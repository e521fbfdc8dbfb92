//! What Argo CD and Flux would make of the operator's statuses. Neither of them runs here.

mod scripts;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

/// The verdict of kstatus, which Flux uses, by the rules that it publishes for custom resources.
fn kstatus(object: &Value) -> &'static str {
    let (metadata, status) = (&object["metadata"], &object["status"]);
    let observed = status.get("observedGeneration");
    let is_unready = ["False", "Unknown"].iter().any(|it| has_condition(status, "Ready", it));
    match () {
        () if metadata.get("deletionTimestamp").is_some() => "Terminating",
        () if observed.is_some_and(|it| *it != metadata["generation"]) => "InProgress",
        () if has_condition(status, "Reconciling", "True") => "InProgress",
        () if has_condition(status, "Stalled", "True") => "Failed",
        () if is_unready => "InProgress",
        () => "Current",
    }
}

/// Asserts what Flux sees, and the health and a part of the message that Argo CD shows.
#[track_caller]
fn looks(object: &Value, flux: &str, argo_cd: &str, part: &str) {
    let health = scripts::health(object);
    assert_eq!((kstatus(object), text(&health["status"])), (flux, argo_cd), "{object:#}");
    assert!(text(&health["message"]).contains(part), "{health}");
    let raised = ["Reconciling", "Stalled"].map(|kind| condition(&object["status"], kind));
    assert!(raised.iter().any(|it| it.is_null()), "never both: {object:#}");
    assert!(raised.iter().all(|it| it.is_null() || it["status"] == "True"), "{object:#}");
}

/// Waits until `Ready` has this reason, and returns the whole object as it was then.
#[track_caller]
fn when(ns: &Namespace, kind: &str, expected: &str) -> Value {
    ns.wait(kind, "w", |it| {
        it["status"]["observedGeneration"] == it["metadata"]["generation"]
            && reason(&it["status"]) == expected
    })
}

/// The API server's reply to an edit, which the operator cannot have seen yet.
fn edited(ns: &Namespace, kind: &str, spec: Value) -> Value {
    let patch = json!({"spec": spec}).to_string();
    ns.kubectl(["patch", kind, "w", "--type=merge", "-o=json", "-p", &patch]).json()
}

fn created(ns: &Namespace, kind: &str, spec: Value) -> Value {
    let file = Scratch::new();
    file.write("w.json", manifest(kind, "w", spec).to_string());
    ns.kubectl(["create", "-o=json", "-f", file.path("w.json").to_str().unwrap()]).json()
}

#[test]
fn a_workspace_looks_as_the_table_says_all_its_life() {
    let (ns, gate) = (Stage::shared().namespace("health"), Gate::default());
    let at = |reason| when(&ns, "workspace", reason);
    let edit = |spec| edited(&ns, "workspace", spec);
    ns.grant(json!({"provisioners": true}));
    let spec = inline(&(gate.resource() + DATA), json!({"apply": "Never", "suspend": true}));
    looks(&created(&ns, "Workspace", spec), "InProgress", "Progressing", "Waiting");
    looks(&at("Suspended"), "InProgress", "Suspended", "spec.suspend");
    assert!(scripts::offered(&at("Suspended")).is_empty());

    edit(json!({"suspend": false}));
    looks(&at("Planned"), "Current", "Healthy", "2 to add");
    assert_eq!(scripts::offered(&at("Planned")), ["reconcile"]);
    looks(&edit(json!({"apply": "Safe"})), "InProgress", "Progressing", "Waiting");
    gate.wait_until_reached();
    looks(&at("Applying"), "InProgress", "Progressing", "2 to add");
    gate.open();
    looks(&at("Applied"), "Current", "Healthy", "Applied");
    ns.reconcile("w");
    looks(&at("InSync"), "Current", "Healthy", "match");

    edit(json!({"suspend": true}));
    looks(&at("Suspended"), "Current", "Suspended", "spec.suspend");
    edit(json!({"suspend": false, "varsFrom": [{"secretRef": {"name": "absent"}}]}));
    looks(&at("InputMissing"), "InProgress", "Progressing", "absent");
    edit(json!({"varsFrom": null, "vars": {"오타": 1}}));
    ns.stalled("w");
    looks(&ns.get("workspace", "w"), "Failed", "Degraded", "오타");
    let mended = edit(json!({"vars": {"오타": null, "names": []}}));
    looks(&mended, "InProgress", "Progressing", "Waiting");
    looks(&at("AwaitingApproval"), "InProgress", "Suspended", "1 to destroy");

    edit(json!({"apply": "Never", "deletionPolicy": "Destroy"}));
    at("Planned");
    ns.kubectl("delete workspace w --wait=false").ok();
    looks(&at("DestroyRefused"), "Terminating", "Degraded", "Retain");
    edit(json!({"apply": "Manual"}));
    let held = at("AwaitingApproval");
    looks(&held, "Terminating", "Suspended", "2 to destroy");
    ns.patch("workspace", "w", scripts::action("approve", &held));
    ns.gone("w");
}

#[test]
fn a_denied_plan_is_degraded_and_one_that_waits_for_a_window_is_suspended() {
    let ns = Stage::shared().namespace("health-policy");
    ns.restrict(json!({"rules": [{"name": "nothing"}]}));
    ns.workspace("w", inline(DATA, json!({})));
    let denied = when(&ns, "workspace", "PolicyDenied");
    looks(&denied, "Failed", "Degraded", "health-policy/nothing");
    ns.restrict(json!({"approvals": {}}));
    let unnamed = when(&ns, "workspace", "AwaitingApproval");
    ns.restrict(json!({"windows": [{"kind": "Deny", "reason": "Holiday"}]}));
    let closed = when(&ns, "workspace", "OutsideWindow");
    looks(&closed, "InProgress", "Suspended", "Holiday");
    for workspace in [denied, unnamed, closed] {
        assert_eq!(scripts::offered(&workspace), ["reconcile"]);
    }
    let policy = ns.wait("planpolicy", &ns.name, |it| it["status"]["observedGeneration"] == 3);
    looks(&policy, "Current", "Healthy", "compiles");
}

#[test]
fn a_workspace_that_is_planning_is_in_progress() {
    let (ns, pause) = (Stage::shared().namespace("health-planning"), Pause::default());
    ns.grant(json!({"providers": ["hashicorp/http"]}));
    ns.workspace("w", inline(&pause.data_source(), json!({})));
    pause.during(|| looks(&ns.get("workspace", "w"), "InProgress", "Progressing", "Planning"));
    ns.ready("w");
}

#[test]
fn drift_is_healthy_with_a_message_and_the_actions_find_and_repair_it() {
    let (ns, logs) = (Stage::shared().namespace("health-drift"), Logs("health-drift"));
    ns.workspace("w", on_s3(&logs.hcl(7), "health-drift.tfstate", json!({})));
    let applied = when(&ns, "workspace", "Applied");
    assert_eq!(scripts::offered(&applied), ["reconcile"]);
    scripts::try_action("approve", &applied).exits(1).says("no plan to approve");

    logs.set_days(30);
    // Argo CD's server-side apply leaves an object with no annotations at all.
    ns.patch("workspace", "w", json!({"metadata": {"annotations": null}}));
    ns.patch("workspace", "w", scripts::action("reconcile", &ns.get("workspace", "w")));
    let drifted = when(&ns, "workspace", "DriftDetected");
    looks(&drifted, "Current", "Healthy", "aws_cloudwatch_log_group.logs");
    assert_eq!(scripts::offered(&drifted), ["approve", "reconcile"]);
    let again = scripts::action("reconcile", &drifted);
    assert_ne!(again["metadata"]["annotations"], drifted["metadata"]["annotations"]);

    let stale = edited(&ns, "workspace", json!({"interval": "1h"}));
    assert_eq!(scripts::offered(&stale), ["reconcile"]);
    scripts::try_action("approve", &stale).exits(1).says("no plan to approve");
    let drifted = when(&ns, "workspace", "DriftDetected");
    ns.patch("workspace", "w", scripts::action("approve", &drifted));
    looks(&when(&ns, "workspace", "Applied"), "Current", "Healthy", "1 to change");
    assert_eq!(logs.days(), Some(7));
}

#[test]
fn a_module_is_healthy_once_it_parses() {
    let ns = Stage::shared().namespace("health-module");
    let files = |hcl| json!({"files": {"main.tf": hcl}});
    looks(&created(&ns, "Module", files("locals {")), "InProgress", "Progressing", "Waiting");
    looks(&when(&ns, "module", "InvalidConfiguration"), "Failed", "Degraded", "main.tf");
    looks(&edited(&ns, "module", files(DATA)), "InProgress", "Progressing", "Waiting");
    looks(&when(&ns, "module", "Parsed"), "Current", "Healthy", "parse");
}

#[test]
fn a_repository_without_a_root_is_degraded() {
    let (ns, site) = (Stage::shared().namespace("health-repository"), Site::start());
    let git = Repository::new(&site, "infra");
    git.commit(&[("README.md", "")]);
    let spec = json!({"git": {"url": git.url}, "workspaces": [{"paths": ["live/*"]}]});
    looks(&created(&ns, "Repository", spec), "InProgress", "Progressing", "Waiting");
    looks(&when(&ns, "repository", "NothingFound"), "Failed", "Degraded", "no root module");
}

#[test]
fn the_operator_writes_no_spec_so_a_sync_shows_no_difference() {
    let ns = Stage::shared().namespace("no-diff");
    let checkout = Scratch::new();
    for (name, how) in [("client", "--server-side=false"), ("server", "--server-side")] {
        let spec = json!({
            "source": {"moduleRef": {"name": name}},
            "vars": {"names": ["a"]},
            "apply": "Manual",
            "outputs": {"secretName": name},
            "requests": [{"id": "r1", "forceUnlock": "none"}],
        });
        let module = manifest("Module", name, json!({"files": {"main.tf": DATA}}));
        checkout.write(name, format!("---\n{module}\n---\n{}", manifest("Workspace", name, spec)));
        let file = checkout.path(name).display().to_string();
        ns.kubectl(["apply", how, "-f", &file]).ok();
        ns.approve_and_wait(name, &ns.held(name));
        ns.reconcile(name);

        assert_eq!(ns.kubectl(["diff", how, "-f", &file]).text(), "");
        for kind in ["workspace", "module"] {
            let object = ns.kubectl(["get", kind, name, "--show-managed-fields", "-o=json"]).json();
            assert_eq!(object["metadata"]["generation"], 1);
            let writers = object["metadata"]["managedFields"].as_array().unwrap().iter();
            let (_, ours): (Vec<_>, Vec<_>) =
                writers.partition(|it| text(&it["manager"]).starts_with("kubectl"));
            assert!(!ours.is_empty());
            for fields in ours.iter().map(|it| &it["fieldsV1"]) {
                let metadata = &fields["f:metadata"];
                let theirs = [&fields["f:spec"], &metadata["f:annotations"], &metadata["f:labels"]];
                assert_eq!(theirs, [&Value::Null; 3]);
            }
        }
    }
}
