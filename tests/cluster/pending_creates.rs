//! Interrupted creates and a dead lock belong to the state, and outlive the Workspace that left them.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::chaos::estate::items;
use crate::chaos::round::interrupted;
use crate::fixtures::*;
use crate::rig::{Failure, Point, Rig, Side, Step};
use crate::support::*;

/// One VPC, whose tag and whose state's key are the name of the rig's namespace.
fn spec(rig: &Rig) -> Value {
    let name = &rig.ns.name;
    let hcl = format!(
        r#"resource "aws_vpc" "main" {{
          cidr_block = "10.0.0.0/16"
          tags       = {{ Name = "{name}" }}
        }}"#
    );
    on_s3(&hcl, name, json!({"apply": "Auto"}))
}

/// Kills the operator when the VPC of the Workspace `w` exists, and before the operator hears so.
fn kill_in_the_create(name: &str) -> Rig {
    let mut rig = Rig::start(name, "");
    let trap = rig.proxy.trap(Point(Side::After, Step::Create, 1));
    rig.ns.workspace("w", spec(&rig));
    let trap = trap.caught();
    rig.end(0, Signal::KILL);
    trap.fail(Failure::Cut);
    assert!(Moto::shared().lock(name).is_some());
    rig
}

fn delete_by_force(rig: &Rig) {
    rig.ns.patch("workspace", "w", json!({"metadata": {"finalizers": null}}));
    rig.ns.delete("workspace", "w");
}

/// The Workspace names the VPC and makes no second one, and the state is unlocked.
#[track_caller]
fn assert_is_told(rig: &Rig, workspace: &str) {
    let (moto, status) = (Moto::shared(), rig.ns.reconcile(workspace));
    assert_eq!(interrupted(&status), ["aws_vpc.main"], "{status:#}");
    assert_says(&status, "AwaitingApproval", &["aws_vpc.main"]);
    assert_eq!(moto.lock(&rig.ns.name), None);
    let tagged = json!({"Filters": [{"Name": "tag:Name", "Values": [rig.ns.name]}]});
    assert_eq!(items(&moto.call("ec2", "describe_vpcs", tagged)["Vpcs"]).count(), 1);
}

#[test]
fn a_workspace_that_is_made_anew_after_a_kill_gets_the_creates_and_frees_the_lock() {
    let mut rig = kill_in_the_create("made-anew");
    delete_by_force(&rig);
    rig.ns.workspace("w", spec(&rig));
    rig.add_replica();
    assert_is_told(&rig, "w");
    assert!(rig.ns.event_reasons("w").contains(&"LockReclaimed".into()));
}

#[test]
fn creates_and_a_lock_outlast_the_sweep_and_reach_a_workspace_of_another_name() {
    let mut rig = kill_in_the_create("made-later");
    delete_by_force(&rig);
    rig.add_replica();
    // An operator sweeps before it runs any Workspace.
    rig.ns.workspace("unrelated", inline(DATA, json!({})));
    rig.ns.ready("unrelated");
    rig.ns.workspace("renamed", spec(&rig));
    assert_is_told(&rig, "renamed");
    assert!(rig.ns.event_reasons("renamed").contains(&"LockReclaimed".into()));
}

#[test]
fn the_creates_of_a_workspace_that_retained_its_resources_reach_a_later_one() {
    let mut rig = kill_in_the_create("retained-creates");
    rig.add_replica();
    assert_is_told(&rig, "w");
    rig.ns.delete("workspace", "w");
    rig.ns.workspace("later", spec(&rig));
    assert_is_told(&rig, "later");
}

#[test]
fn a_create_that_is_refused_because_the_name_is_taken_is_a_plain_failure() {
    let (ns, moto) = (Stage::shared().namespace("name-taken"), Moto::shared());
    let statement = json!({
        "Effect": "Allow",
        "Action": "sts:AssumeRole",
        "Principal": {"Service": "ec2.amazonaws.com"},
    });
    let trust = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let theirs = json!({"RoleName": "name-taken", "AssumeRolePolicyDocument": trust});
    moto.call("iam", "create_role", theirs);
    ns.workspace("w", on_s3(DATA, "name-taken.tfstate", json!({})));
    ns.ready("w");

    let role = format!(
        r#"resource "aws_iam_role" "mine" {{
          name               = "name-taken"
          assume_role_policy = {trust:?}
        }}"#
    );
    ns.edit("w", json!({"source": {"inline": {"role.tf": role}}}));
    let failed = ns.status("w", |status| message(status).contains("EntityAlreadyExists"));
    assert_eq!((reason(&failed), interrupted(&failed)), ("ApplyFailed", vec![]));

    ns.edit("w", json!({"source": {"inline": {"role.tf": null}}}));
    assert_says(&ns.ready("w"), "InSync", &[]);
    moto.call("iam", "get_role", json!({"RoleName": "name-taken"}));
}
