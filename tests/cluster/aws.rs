//! The main job, with the real AWS provider on the emulator, and in turns with OpenTofu.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

const VPC: &str = r#"
variable "owner" { default = "shop" }
resource "aws_vpc" "main" {
  cidr_block = "10.1.0.0/16"
  tags       = { Name = terraform.workspace, Owner = var.owner }
}
output "vpc_id" { value = aws_vpc.main.id }
"#;

const SUBNET: &str = r#"
resource "aws_subnet" "a" {
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, 1)
}
"#;

fn find(moto: &Moto, region: &str, what: &str, vpc: &str) -> Vec<Value> {
    let filter = json!({"Filters": [{"Name": "vpc-id", "Values": [vpc]}]});
    let found = moto.try_call(region, "ec2", &format!("describe_{}", what.to_lowercase()), filter);
    found.unwrap()[what].as_array().unwrap().clone()
}

fn owner(moto: &Moto, vpc: &str) -> Value {
    let tags = find(moto, REGION, "Vpcs", vpc)[0]["Tags"].take();
    tags.as_array().unwrap().iter().find(|tag| tag["Key"] == "Owner").unwrap()["Value"].clone()
}

fn retag(moto: &Moto, vpc: &str) {
    let tags = json!([{"Key": "Owner", "Value": "intruder"}]);
    moto.call("ec2", "create_tags", json!({"Resources": [vpc], "Tags": tags}));
}

#[test]
fn a_workspace_lives_its_whole_life() {
    let (stage, key) = (Stage::shared(), "life.tfstate");
    let (ns, moto) = (stage.namespace("life"), stage.moto);
    ns.workspace(
        "web",
        on_s3(&format!("{VPC}{SUBNET}"), key, json!({"deletionPolicy": "Destroy"})),
    );
    let created = ns.ready("web");
    let vpc = text(&created["outputs"]["vpc_id"]);
    let subnets = || find(moto, REGION, "Subnets", vpc);
    assert_eq!(subnets()[0]["CidrBlock"], "10.1.1.0/24");
    let serial = &moto.state(key)["serial"];
    let state = json!({"location": "s3://state/life.tfstate", "serial": serial, "resources": 2});
    assert_eq!(created["state"], state);
    assert_eq!(moto.lock(key), None);

    let stored = moto.object(key);
    assert_says(&ns.reconcile("web"), "InSync", &[]);
    assert_eq!(moto.object(key), stored, "a check writes nothing");
    let table = ns.kubectl("get workspaces");
    table.says("READY").says("PLAN").says("DRIFT").says("AGE").says("No changes");

    ns.edit("web", json!({"vars": {"owner": "billing"}}));
    assert_says(&ns.ready("web"), "Applied", &["0 to add, 1 to change, 0 to destroy"]);
    assert_eq!(owner(moto, vpc), "billing");

    moto.call("ec2", "delete_subnet", json!({"SubnetId": subnets()[0]["SubnetId"]}));
    let missing = ns.reconcile("web");
    assert_eq!(actions(&missing["drift"]["resources"]), ["Create aws_subnet.a"]);
    assert!(subnets().is_empty());
    assert_eq!(ns.approve_and_wait("web", &missing)["drift"], Value::Null);
    assert_eq!(subnets().len(), 1);

    ns.edit("web", inline(VPC, json!({})));
    let held = ns.held("web");
    assert_eq!(actions(&held["plan"]["changes"]), ["Delete aws_subnet.a"]);
    assert_eq!((&held["plan"]["destroy"], subnets().len()), (&json!(1), 1));
    assert_eq!(ns.approve_and_wait("web", &held)["state"]["resources"], 1);
    assert!(subnets().is_empty());

    retag(moto, vpc);
    let drifted = ns.reconcile("web");
    assert!(has_condition(&drifted, "Ready", "True") && has_condition(&drifted, "Drifted", "True"));
    let attributes = ["tags.Owner", "tags_all.Owner"];
    let report = json!([{"address": "aws_vpc.main", "action": "Update", "attributes": attributes, "causes": ["Drift"]}]);
    assert_eq!(drifted["drift"]["resources"], report);
    ns.edit("web", inline(&format!("{VPC}{SUBNET}"), json!({})));
    assert_says(&ns.held("web"), "AwaitingApproval", &["undo changes made outside"]);
    assert_eq!(owner(moto, vpc), "intruder");

    ns.edit("web", inline(VPC, json!({"drift": "Correct"})));
    let repaired = ns.ready("web");
    assert_eq!(owner(moto, vpc), "billing");
    assert!(has_condition(&repaired, "Drifted", "False"));
    assert_eq!(repaired["drift"]["resources"], report);
    assert_eq!(ns.reconcile("web")["drift"], Value::Null);

    ns.delete("workspace", "web");
    assert!(find(moto, REGION, "Vpcs", vpc).is_empty());
    assert_eq!((&moto.state(key)["resources"], moto.lock(key)), (&json!([]), None));
    let story = ns.event_reasons("web");
    for reason in ["Applying", "Applied", "DriftDetected", "AwaitingApproval", "Destroyed"] {
        assert!(story.iter().any(|it| it == reason), "{reason} is not in {story:?}");
    }
}

#[test]
fn one_module_serves_two_workspaces_in_two_regions() {
    let stage = Stage::shared();
    let (ns, moto) = (stage.namespace("stages"), stage.moto);
    ns.object("Module", "vpc", "spec", json!({"files": {"main.tf": VPC}}));
    let stages = [("dev", REGION), ("prod", "eu-west-1")];
    for (name, region) in stages {
        let env = json!([{"name": "AWS_REGION", "value": region}]);
        let mut spec = on_s3("", "stages.tfstate", json!({"workspace": name, "env": env}));
        spec["source"] = json!({"moduleRef": {"name": "vpc"}});
        ns.workspace(name, spec);
    }
    for (name, region) in stages {
        let status = ns.ready(name);
        let (key, vpc) =
            (format!("env:/{name}/stages.tfstate"), text(&status["outputs"]["vpc_id"]));
        assert_eq!(status["state"]["location"], format!("s3://state/{key}"));
        assert_eq!(moto.state(&key)["outputs"]["vpc_id"]["value"], vpc);
        assert_says(&ns.reconcile(name), "InSync", &[]);

        ns.delete("workspace", name);
        let tags = find(moto, region, "Vpcs", vpc)[0]["Tags"].to_string();
        assert!(tags.contains(name), "Retain keeps the VPC, in its own region: {tags}");
        assert_eq!(moto.state(&key)["resources"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn furrow_and_opentofu_take_turns_on_one_state() {
    let (stage, key) = (Stage::shared(), "turns.tfstate");
    let (ns, moto) = (stage.namespace("turns"), stage.moto);
    let hcl = Moto::backend_block(key) + VPC + SUBNET;
    let cli = Scratch::with_main(&hcl).on(moto);
    cli.tofu("init").ok();
    cli.tofu("apply -auto-approve").ok();
    let stored = moto.object(key);

    let credentials = json!({"secretRef": {"name": "aws"}});
    ns.workspace("web", inline(&hcl, json!({"credentials": credentials, "apply": "Never"})));
    assert_says(&ns.ready("web"), "InSync", &[]);
    ns.edit("web", json!({"vars": {"owner": "furrow"}}));
    let planned = ns.ready("web");
    assert_says(&planned, "Planned", &["1 to change"]);
    ns.edit("web", json!({"apply": "Safe"}));
    let held = ns.held("web");
    assert_says(&held, "AwaitingApproval", &["someone else wrote"]);
    assert_eq!(moto.object(key), stored);

    let applied = ns.approve_and_wait("web", &held);
    assert_eq!(owner(moto, text(&applied["outputs"]["vpc_id"])), "furrow");
    cli.tofu("plan -detailed-exitcode -var owner=furrow").exits(0);
}

#[test]
fn neither_applies_while_the_other_holds_the_lock() {
    let (stage, key, gate) = (Stage::shared(), "locks.tfstate", Gate::default());
    let (ns, moto) = (stage.namespace("locks"), stage.moto);
    ns.grant(json!({"provisioners": ["local-exec"]}));
    let hcl = Moto::backend_block(key) + DATA + &gate.resource();
    let cli = Scratch::with_main(&hcl).on(moto);
    cli.tofu("init").ok();

    ns.workspace("w", inline(&hcl, json!({"credentials": {"secretRef": {"name": "aws"}}})));
    gate.wait_until_reached();
    let applying = ns.get("workspace", "w");
    assert!(has_condition(&applying["status"], "Reconciling", "True"));
    assert!(has_condition(&applying["status"], "Ready", "Unknown"));
    let lock = moto.lock(key).unwrap();
    assert!(text(&lock["Info"]).contains(text(&applying["metadata"]["uid"])));
    cli.tofu("apply -auto-approve").exits(1).says(text(&lock["ID"]));
    gate.open();
    ns.ready("w");
    cli.tofu("plan -detailed-exitcode").exits(0);

    // OpenTofu holds the lock while it waits for a "yes".
    let mut asking = cli.command("tofu", "apply -var text=theirs");
    let mut asking =
        asking.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let lock = eventually("OpenTofu's lock", || moto.lock(key));
    assert_says(&ns.reconcile("w"), "InSync", &[]);
    let stored = moto.object(key);
    ns.edit("w", json!({"vars": {"text": "ours"}}));
    let holder = ["ID", "Who", "Created"].map(|field| text(&lock[field]));
    assert_says(&ns.retrying("w"), "StateLocked", &holder);
    assert_eq!(moto.object(key), stored);
    drop(asking.stdin.take());
    asking.wait().unwrap();
    assert_says(&ns.ready("w"), "Applied", &["1 to change"]);
}
