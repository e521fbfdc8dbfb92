//! Changes that do not last are named, and are not applied again and again.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::rig::Rig;
use crate::support::*;

fn correcting(hcl: &str) -> Value {
    inline(
        hcl,
        json!({"apply": "Auto", "drift": "Correct", "credentials": {"secretRef": {"name": "aws"}}}),
    )
}

/// Waits until the Workspace is unstable, and returns its status once further checks have applied nothing.
#[track_caller]
fn assert_unstable(ns: &Namespace, changes: &[&str], remedy: &str) -> Value {
    ns.until("w", "Unstable");
    let (applies, _, status) = (ns.times("w", "Applying"), ns.reconcile("w"), ns.reconcile("w"));
    assert_eq!(ns.times("w", "Applying"), applies);
    assert!(has_condition(&status, "Ready", "True") && has_condition(&status, "Unstable", "True"));
    assert_eq!(causes(&status["plan"]["changes"]), changes);
    let said = text(&condition(&status, "Unstable")["message"]);
    assert!(said.contains(remedy), "{said}");
    let is_warning =
        |it: &Value| it["type"] == "Warning" && it["reason"] == "Unstable" && it["message"] == said;
    assert!(ns.events("w").iter().any(is_warning));
    status
}

#[test]
fn a_timestamp_in_a_tag_is_applied_once_although_the_drift_watch_checks_again() {
    let rig = Rig::start("unstable-time", "--drift-watch=1s");
    let hcl = r#"provider "aws" { region = "sa-east-1" }
    resource "aws_vpc" "main" {
      cidr_block = "10.0.0.0/16"
      tags       = { Built = timestamp() }
    }"#;
    rig.ns.workspace("w", correcting(hcl));
    let remedy = "tags of aws_vpc.main is new in every plan, because of timestamp() at main.tf:4";
    let status = assert_unstable(&rig.ns, &["aws_vpc.main: Unstable"], remedy);
    assert!(has_condition(&status, "Drifted", "False"));
    let (sweeps, before) =
        (|| rig.leader().metric("furrow_sweeps_total"), rig.leader().metric("furrow_sweeps_total"));
    eventually("three more sweeps", || (sweeps() >= before + 3.).then_some(()));
    assert_eq!(rig.ns.times("w", "Applying").len(), 1);

    // An approval applies it, and so does an edit.
    rig.ns.approve("w", &status);
    rig.ns.status("w", |it| reason(it) == "Unstable" && it["plan"]["id"] != status["plan"]["id"]);
    let ignoring = hcl.replace("\n    }", "\n lifecycle { ignore_changes = [tags] }\n}");
    rig.ns.edit("w", inline(&ignoring, json!({})));
    assert_eq!(condition(&rig.ns.until("w", "InSync"), "Unstable"), &Value::Null);
    assert_eq!(rig.ns.times("w", "Applying").len(), 2);
}

#[test]
fn inline_rules_beside_a_separate_rule_revoke_nothing() {
    let group = r#"
    resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
    resource "aws_security_group" "web" {
      vpc_id = aws_vpc.main.id
      ingress {
        protocol    = "tcp"
        from_port   = 443
        to_port     = 443
        cidr_blocks = ["10.0.0.0/8"]
      }
    }
    output "id" { value = aws_security_group.web.id }
    "#;
    let rule = r#"resource "aws_security_group_rule" "ssh" {
      security_group_id = aws_security_group.web.id
      type              = "ingress"
      protocol          = "tcp"
      from_port         = 22
      to_port           = 22
      cidr_blocks       = ["10.0.0.0/8"]
    }"#;
    for (name, comes_later) in [("unstable-together", false), ("unstable-later", true)] {
        let ns = Stage::shared().namespace(name);
        if comes_later {
            ns.workspace("w", correcting(group));
            ns.ready("w");
        }
        ns.workspace("w", correcting(&format!("{group}{rule}")));
        let status = assert_unstable(&ns, &["aws_security_group.web: Unstable"], "inline rules");
        assert_eq!(ns.times("w", "Applying").len(), 1 + usize::from(comes_later));
        let found = Moto::shared().call(
            "ec2",
            "describe_security_groups",
            json!({"GroupIds": [status["outputs"]["id"]]}),
        );
        assert_eq!(found["SecurityGroups"][0]["IpPermissions"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn what_something_else_keeps_changing_back_is_corrected_three_times_and_other_drift_still_is() {
    let ns = Stage::shared().namespace("unstable-fight");
    let hcl = r#"resource "aws_vpc" "main" {
      cidr_block = "10.0.0.0/16"
      tags       = { Owner = "us", Name = "main" }
    }
    output "id" { value = aws_vpc.main.id }"#;
    ns.workspace("w", correcting(hcl));
    let id = ns.ready("w")["outputs"]["id"].take();
    for round in 0..3 {
        tag(&id, "Owner", &format!("controller-{round}"));
        assert_says(&ns.reconcile("w"), "Applied", &[]);
        assert_says(&ns.reconcile("w"), "InSync", &[]);
    }
    tag(&id, "Owner", "controller");
    ns.reconcile("w");
    assert_unstable(
        &ns,
        &["aws_vpc.main: Unstable"],
        "tags.Owner of aws_vpc.main keeps coming back",
    );

    tag(&id, "Name", "by-hand");
    assert_says(&ns.reconcile("w"), "Applied", &[]);
}

#[test]
fn two_workspaces_that_fight_over_one_object_come_to_rest() {
    let rig = Rig::start("unstable-two", "--drift-watch=1s");
    let hcl = |owner: &str, import: &str| {
        format!(
            r#"provider "aws" {{ region = "us-west-1" }}
            resource "aws_vpc" "main" {{
              cidr_block = "10.0.0.0/16"
              tags       = {{ Owner = "{owner}" }}
            }}
            output "id" {{ value = aws_vpc.main.id }}
            {import}"#
        )
    };
    rig.ns.workspace("a", correcting(&hcl("a", "")));
    let import =
        format!("import {{\nto = aws_vpc.main\nid = {}\n}}", rig.ns.ready("a")["outputs"]["id"]);
    rig.ns.workspace("b", correcting(&hcl("b", &import)));
    let reasons = || ["a", "b"].map(|it| reason(&rig.ns.reconcile(it)).to_owned());
    eventually("one of the two to give way", || {
        let mut now = reasons();
        now.sort();
        (now == ["InSync", "Unstable"]).then_some(())
    });
    let applies = ["a", "b"].map(|it| rig.ns.times(it, "Applying").len());
    assert!(applies.iter().all(|count| *count <= 4), "{applies:?}");
}
