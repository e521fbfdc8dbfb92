//! The whole plan and the last runs, as whoever may read ConfigMaps sees them.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

fn runs(status: &Value) -> &[Value] {
    status["runs"].as_array().expect("runs are kept")
}

#[test]
fn a_plan_of_thousands_of_changes_is_whole_and_reads_as_opentofus() {
    let ns = Stage::shared().namespace("long-plan");
    let hcl = r#"
        variable "password" { sensitive = true }
        resource "terraform_data" "x" {
          count            = 3000
          input            = "${count.index} ${join("", [for n in range(100) : "한글"])}"
          triggers_replace = var.password
        }"#;
    let variables = "password = \"canary-password\"";
    let more = json!({"source": {"inline": {"terraform.tfvars": variables}}, "apply": "Manual"});
    ns.workspace("w", inline(hcl, more));
    let held = ns.held("w");
    assert!(held["plan"]["configMaps"].as_array().unwrap().len() > 1);
    assert!(held.to_string().len() < 64 << 10, "the status stays small");

    let cli = Scratch::with_main(hcl);
    cli.write("terraform.tfvars", variables).tofu("init").ok();
    let changes = |plan: &str| {
        let lines = plan.lines().skip_while(|line| !line.contains(" will be created"));
        lines.take_while(|line| !line.starts_with("Plan: ")).map(String::from).collect::<Vec<_>>()
    };
    let ours = ns.plan_text(&held["plan"]);
    assert!(changes(&ours) == changes(&cli.tofu("plan -no-color").text()));
    assert_eq!(ours.matches(" will be created").count(), 3000);
    assert!(ours.contains("Plan: 3000 to add") && !ours.contains("canary-"));
    ns.delete("workspace", "w");
}

#[test]
fn a_secret_is_masked_as_it_arrives_changes_and_leaves() {
    let ns = Stage::shared().namespace("masked");
    let hcl = r#"
        variable "password" {}
        resource "terraform_data" "x" {
          input = { plain = "visible", direct = var.password, derived = upper(var.password) }
        }
        output "derived" { value = upper(var.password) }"#;
    let review = |summary: &str| {
        let held =
            ns.status("w", |it| it["plan"]["id"].is_string() && it["plan"]["summary"] == summary);
        let plan = ns.plan_text(&held["plan"]);
        assert!(plan.contains("terraform_data.x") && plan.contains("sensitive value"), "{plan}");
        let before = ns.readable();
        ns.approve_and_wait("w", &held);
        let shown = before + &ns.readable();
        assert!(!shown.to_lowercase().contains("canary-"), "{shown}");
        plan
    };
    ns.secret("db", json!({"password": "canary-first"}));
    let more = json!({"varsFrom": [{"secretRef": {"name": "db"}}], "apply": "Manual"});
    ns.workspace("w", inline(hcl, more));
    assert!(review("1 to add, 0 to change, 0 to destroy").contains("\"visible\""));

    // From here on the old value is in the state alone.
    ns.secret("db", json!({"password": "canary-second"}));
    review("0 to add, 1 to change, 0 to destroy");
    ns.edit("w", json!({"varsFrom": null, "vars": {"password": "no secret"}}));
    review("0 to add, 1 to change, 0 to destroy");
    ns.secret("db", json!({"password": "canary-third"}));
    ns.edit("w", json!({"varsFrom": [{"secretRef": {"name": "db"}}], "vars": null}));
    review("0 to add, 1 to change, 0 to destroy");
    ns.edit("w", inline("# Nothing is left.", json!({"varsFrom": null})));
    ns.delete("secret", "db");
    review("0 to add, 0 to change, 1 to destroy");
}

#[test]
fn the_last_ten_runs_are_kept_and_routine_checks_are_not() {
    let (ns, git) = (Stage::shared().namespace("history"), Repository::new(&Site::start(), "r"));
    let commit = |number: usize| git.commit(&[("main.tf", &saying(&format!("word {number}")))]);
    commit(1);
    ns.workspace("w", from_git(&git, json!({})));
    ns.ready("w");
    let applied = (2..=13).map(|number| (number, commit(number), ns.reconcile("w")));
    let applied: Vec<_> = applied.collect();
    let status = &applied.last().unwrap().2;
    assert_eq!(runs(status).len(), 10);
    for (run, (number, commit, _)) in runs(status).iter().zip(applied.iter().rev()) {
        assert_eq!((&run["number"], text(&run["outcome"])), (&json!(number), "Applied"));
        assert_eq!(run["revision"], format!("main@sha1:{commit}"));
        assert!(run["duration"].is_string() && run["planId"].is_string(), "{run:#}");
        assert!(ns.plan_text(run).contains(&format!("-> \"word {number}\"")));
        let log = ns.get("configmap", text(&run["configMaps"][0]))["data"]["log"].take();
        assert!(text(&log).contains("terraform_data.x: Modifications complete"), "{log}");
    }

    let settled = ns.reconcile("w");
    assert_eq!(ns.reconcile("w")["runs"], settled["runs"]);
    let listed = runs(&settled).iter().filter_map(|run| run["configMaps"].as_array());
    let count = || ns.kubectl("get configmaps -o name").text().lines().count();
    // One more lists the Workspace's objects.
    let listed = listed.flatten().count() + 1;
    eventually("the older runs to go", || (count() == listed).then_some(()));

    Stage::shared().cluster.start_controllers();
    ns.delete("workspace", "w");
    eventually("the runs to go with their Workspace", || (count() == 0).then_some(()));
}

#[test]
fn a_plan_that_is_still_held_can_be_read_after_its_config_map_was_deleted() {
    let ns = Stage::shared().namespace("history-lost");
    ns.workspace("w", inline(DATA, json!({"apply": "Manual"})));
    let held = ns.held("w");
    let plan = ns.plan_text(&held["plan"]);
    assert_eq!(ns.reconcile("w")["runs"], held["runs"], "the same plan is no news");
    ns.kubectl("delete configmaps --all").ok();
    assert_eq!(ns.plan_text(&ns.reconcile("w")["plan"]), plan);
}

#[test]
fn the_log_can_be_read_while_an_apply_runs() {
    let (ns, gate) = (Stage::shared().namespace("history-live"), Gate::default());
    ns.grant(json!({"provisioners": true}));
    ns.workspace("w", inline(&gate.resource(), json!({})));
    gate.wait_until_reached();
    let run = ns.status("w", |it| it["runs"][0]["outcome"] == "Applying")["runs"][0].take();
    assert_eq!(run["duration"], Value::Null);
    let log_says =
        |it: &Value, part| it["data"]["log"].as_str().is_some_and(|log| log.contains(part));
    let name = text(&run["configMaps"][0]);
    ns.wait("configmap", name, |it| log_says(it, "terraform_data.gate: Creating"));
    gate.open();
    assert_eq!(ns.ready("w")["runs"][0]["number"], run["number"]);
    assert!(log_says(&ns.get("configmap", name), "Creation complete"));
}
