//! Providers through the command line, with OpenTofu as the judge.

mod budget;
mod calls;
mod fleet;
mod pace;
mod pool;
mod probe;
mod rig;
mod tags;

use rustix::process::Signal;
use serde_json::{Value, json};

use self::probe::Probe;
use crate::support::{Outcome, Scratch, Server, eventually};

const EVERY_NESTING: &str = r#"
variable "note" {}
provider "probe" { region = "north" }
ephemeral "probe_token" "db" { name = "db" }

resource "probe_thing" "a" {
  name   = provider::probe::shout("a", "b")
  secret = ephemeral.probe_token.db.value
  single = { key = "s", token = "t", pin = "1234" }
  list   = [{ key = "l", note = var.note }, { key = "m", token = "t" }]
  set    = [{ key = "x" }, { key = "y", note = var.note }]
  map    = { (var.note) = { key = "k", token = "t" }, fixed = { key = "f" } }

  single_block { key = "s" }
  list_block {
    key   = "l"
    token = var.note
  }
  set_block { key = "x" }
  set_block { key = var.note }
  map_block "label" { key = "m" }
}

resource "probe_thing" "b" {
  name = "b-${var.note}"
  list = [{ key = probe_thing.a.map[var.note].id }]
  group_block { note = var.note }
}
"#;

/// The changes that a tool plans, which it then applies.
fn plan_and_apply(tool: impl Fn(&str) -> Outcome, arguments: &str) -> Value {
    tool(&format!("plan -out=saved {arguments}")).ok();
    let plan = tool("show -json saved").ok().json();
    tool("apply saved").ok();
    let changes = plan["resource_changes"].as_array().unwrap().iter();
    let managed = changes.filter(|it| it["mode"] == "managed");
    managed.map(|it| json!([it["address"], it["change"]])).collect()
}

fn managed_instances(scratch: &Scratch) -> Value {
    let state = scratch.state();
    let managed =
        state["resources"].as_array().unwrap().iter().filter(|it| it["mode"] == "managed");
    let instances = managed.flat_map(|it| it["instances"].as_array().unwrap());
    let facts = |it: &Value| {
        let paths = it["sensitive_attributes"].as_array().unwrap();
        let mut paths: Vec<_> = paths.iter().map(Value::to_string).collect();
        paths.sort();
        json!([it["attributes"], it["private"], it["schema_version"], paths])
    };
    instances.map(facts).collect()
}

#[test]
fn the_probe_is_planned_and_stored_as_opentofu_does_it() {
    probe::serve_if_started_as_a_plugin();

    let probe = Probe::install();
    let (ours, theirs) = (probe.scratch(EVERY_NESTING), Probe::install().scratch(EVERY_NESTING));
    ours.furrow("init").ok();
    theirs.tofu("init").ok();
    for arguments in ["-var=note=one", "-var=note=one", "-var=note=two"] {
        let expected = plan_and_apply(|words| theirs.tofu(words), arguments);
        assert_eq!(plan_and_apply(|words| ours.furrow(words), arguments), expected);
        assert_eq!(managed_instances(&ours), managed_instances(&theirs));
    }
    let state = ours.read("terraform.tfstate");
    assert!(!state.contains("db-token") && !state.contains("\"1234\""), "{state}");
    assert_eq!(ours.state()["resources"][0]["instances"][0]["attributes"]["secret_length"], 8);
    assert_eq!(probe.noted("OpenEphemeralResource"), probe.noted("CloseEphemeralResource"));
}

#[test]
fn a_result_that_contradicts_the_plan_is_an_error_and_is_kept() {
    let scratch =
        Probe::install().scratch("resource probe_thing a {\n name = \"a\"\n cue = \"lie\"\n}");
    scratch.furrow("init").ok();
    scratch.furrow("apply -auto-approve").exits(1).says("probe_thing.a").says("name");
    assert_eq!(scratch.state()["resources"][0]["instances"][0]["attributes"]["name"], "another");
}

#[test]
fn a_command_starts_one_process_for_each_configuration() {
    let count = 18;
    let region = |n| {
        format!(
            "provider probe {{\n alias = \"r{n}\"\n region = \"r{n}\"\n}}\n\
             data probe_process r{n} {{ provider = probe.r{n} }}\n\
             output r{n} {{ value = data.probe_process.r{n}.region }}\n"
        )
    };
    let probe = Probe::install();
    let scratch = probe.scratch(&(0..count).map(region).collect::<String>());
    scratch.furrow("init").ok();
    scratch.furrow("apply -auto-approve").ok();
    assert_eq!(probe.count("Start"), count);
    let state = scratch.state();
    assert!(
        (0..count).map(|n| format!("r{n}")).all(|name| state["outputs"][&name]["value"] == name)
    );
}

#[test]
fn a_provider_does_not_outlive_a_killed_furrow() {
    let probe = Probe::install();
    let scratch = probe.scratch(r#"data probe_process a { cue = "wait:/never" }"#);
    scratch.furrow("init").ok();
    let mut furrow = Server::start(&mut scratch.command("furrow", "plan"));
    furrow.wait_until(|| probe.count("Waiting") == 1);
    let pid = probe.noted("Waiting").remove(0);
    assert!(rig::working_dir(&pid).is_some());
    furrow.signal(Signal::KILL);
    eventually("the provider to end", || rig::working_dir(&pid).is_none().then_some(()));
}

#[test]
fn terraform_data_is_planned_as_opentofu_does_it() {
    let (ours, theirs) = (Scratch::new(), Scratch::new());
    let without_ids = |plan: Value| {
        let id = regex::Regex::new("[0-9a-f]{8}-[0-9a-f-]{27}").unwrap();
        id.replace_all(&plan.to_string(), "ID").into_owned()
    };
    for (input, trigger) in [
        ("null", "null"),
        ("[1, \"a\"]", "null"),
        ("tolist([1, 2])", "null"),
        ("[1, 2]", "null"),
        ("tostring(null)", "null"),
        ("null", "1"),
        ("{ a = 0.1 }", "\"1\""),
        ("{ a = 0.1 }", "\"1\""),
    ] {
        let hcl = format!(
            "resource terraform_data a {{\n input = {input}\n triggers_replace = {trigger}\n}}"
        );
        ours.write("main.tf", &hcl);
        theirs.write("main.tf", &hcl);
        let expected = without_ids(plan_and_apply(|words| theirs.tofu(words), ""));
        assert_eq!(without_ids(plan_and_apply(|words| ours.furrow(words), "")), expected, "{hcl}");
        assert_eq!(without_ids(managed_instances(&ours)), without_ids(managed_instances(&theirs)));
    }
}

#[test]
fn a_null_resource_moves_to_terraform_data_without_a_change() {
    let scratch = Scratch::with_main(r#"resource null_resource a { triggers = { k = "v" } }"#);
    scratch.furrow("init").ok();
    scratch.furrow("apply -auto-approve").ok();
    let id = |state: Value| state["resources"][0]["instances"][0]["attributes"]["id"].clone();
    let before = id(scratch.state());
    let moved = "moved {\n from = null_resource.a\n to = terraform_data.a\n}";
    let resource = r#"resource terraform_data a { triggers_replace = { k = "v" } }"#;
    scratch.write("main.tf", format!("{resource}\n{moved}")).furrow("apply -auto-approve").ok();
    assert_eq!(scratch.state()["resources"][0]["type"], "terraform_data");
    assert_eq!(id(scratch.state()), before);
}

#[test]
fn a_remote_state_gives_its_outputs_over_the_defaults() {
    let scratch = Scratch::with_main(
        r#"data terraform_remote_state net {
             backend  = "local"
             config   = { path = "net/terraform.tfstate" }
             defaults = { zones = [], name = "none" }
           }
           output all { value = data.terraform_remote_state.net.outputs }"#,
    );
    scratch.furrow("plan").exits(1).says("The remote state does not exist").says("net/terraform");
    scratch.write("net/main.tf", "output zones { value = [1, 2] }");
    scratch.tofu("-chdir=net apply -auto-approve").ok();
    scratch.furrow("apply -auto-approve").ok();
    assert_eq!(
        scratch.state()["outputs"]["all"]["value"],
        json!({"zones": [1, 2], "name": "none"})
    );
}
