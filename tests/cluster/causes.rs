//! What is applied depends on the cause of each change, and not on which commit a check meets.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::User;
use crate::rig::{Rig, Service};
use crate::support::*;

const GROUP: &str = r#"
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
output "ids" { value = [aws_vpc.main.id, aws_security_group.web.id] }
"#;

/// The root module is the top of the repository, beside the README.
fn at_top(git: &Repository, apply: &str) -> Value {
    from_git(git, json!({"apply": apply, "credentials": {"secretRef": {"name": "aws"}}}))
}

#[test]
fn a_new_answer_of_a_data_source_is_reported_at_any_commit_and_goes_along_with_an_edit() {
    let (ns, git) =
        (Stage::shared().namespace("causes-data"), Repository::new(&Site::start(), "r"));
    let hcl = r#"
      data "aws_ssm_parameter" "image" { name = "/causes/image" }
      resource "terraform_data" "server" { input = data.aws_ssm_parameter.image.value }
    "#;
    put_parameter("/causes/image", "canary-one");
    git.commit(&[("main.tf", hcl), ("README.md", "one")]);
    ns.workspace("w", at_top(&git, "Auto"));
    ns.ready("w");

    put_parameter("/causes/image", "canary-two");
    for (path, content) in
        [("README.md", "two"), ("main.tf", &*format!("# 주석\r\n{hcl}")), ("README.md", "three")]
    {
        let (commit, status) = (git.commit(&[(path, content)]), ns.reconcile("w"));
        assert_says(&status, "DriftDetected", &[]);
        assert_eq!(causes(&status["plan"]["changes"]), ["terraform_data.server: Data"]);
        assert!(text(&status["lastAttemptedRevision"]).ends_with(&commit));
    }
    User::admin(&ns)
        .furrow("why w")
        .ok()
        .says("Data: data.aws_ssm_parameter.image answers otherwise");

    git.commit(&[("more.tf", r#"resource "terraform_data" "new" {}"#)]);
    assert_says(&ns.reconcile("w"), "Applied", &["1 to add, 1 to change"]);
    assert!(!ns.readable().contains("canary-"), "a sensitive answer is shown");
}

#[test]
fn a_rule_added_by_hand_is_drift_at_any_commit_and_holds_an_edit_that_would_revoke_it() {
    let (ns, git) =
        (Stage::shared().namespace("causes-rule"), Repository::new(&Site::start(), "r"));
    git.commit(&[("main.tf", GROUP), ("README.md", "one")]);
    ns.workspace("w", at_top(&git, "Auto"));
    let ids = ns.ready("w")["outputs"]["ids"].take();
    let ssh = json!({"GroupId": ids[1], "IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": "0.0.0.0/0"});
    Moto::shared().call("ec2", "authorize_security_group_ingress", ssh);

    git.commit(&[("README.md", "two")]);
    let status = ns.reconcile("w");
    assert_says(&status, "DriftDetected", &[]);
    assert!(has_condition(&status, "Ready", "True"));
    assert_eq!(causes(&status["drift"]["resources"]), ["aws_security_group.web: Drift"]);

    git.commit(&[("more.tf", r#"resource "terraform_data" "new" {}"#)]);
    let held = ns.reconcile("w");
    assert_says(&held, "AwaitingApproval", &["undo changes made outside"]);
    let expected = ["terraform_data.new: Edit", "aws_security_group.web: Drift"];
    assert_eq!(causes(&held["plan"]["changes"]), expected);
    let markdown = User::admin(&ns).furrow("plan w -o markdown").text();
    let parts =
        ["terraform_data.new will be", "No edit asks for", "(cause: Drift)", "Changed outside"];
    assert!(parts.map(|it| markdown.find(it).expect(it)).is_sorted(), "{markdown}");
    let outside = markdown.split("Changed outside").last().unwrap();
    assert!(!outside.contains("aws_vpc.main") && !outside.contains("tags"), "{markdown}");
}

#[test]
fn why_leads_from_each_change_to_its_line_and_its_commit() {
    let (ns, git) = (Stage::shared().namespace("causes-why"), Repository::new(&Site::start(), "r"));
    let root = r#"variable "release" {}
locals { image = "app-${var.release}" }
module "web" {
  source = "../modules/web"
  image  = local.image
}
resource "terraform_data" "attachment" { triggers_replace = module.web.id }
"#;
    let module = r#"variable "image" {}
resource "terraform_data" "this" { triggers_replace = var.image }
output "id" { value = terraform_data.this.id }
"#;
    let tfvars = |release| format!("\u{feff}# 릴리스\r\nrelease = \"{release}\"\r\n");
    git.commit(&[
        ("live/main.tf", root),
        ("modules/web/main.tf", module),
        ("live/terraform.tfvars", &tfvars(41)),
    ]);
    ns.workspace("w", from_git(&git, json!({"path": "live"})));
    ns.ready("w");
    std::fs::write(git.dir.join("live/terraform.tfvars"), tfvars(42)).unwrap();
    git.git(["commit", "--all", "--message=Release 42", "--author=김하늘 <sky@acme.test>"]);
    let release = git.git("rev-parse --short=7 HEAD");
    git.commit(&[("README.md", "A later commit that changes nothing.")]);
    let held = ns.reconcile("w");

    let user = User::admin(&ns);
    let why = |args: &str| user.furrow(format!("why w {args}")).text().replace(&release, "COMMIT");
    insta::assert_snapshot!(why("terraform_data.attachment"), @r#"
    module.web.terraform_data.this is replaced, because triggers_replace changes
      triggers_replace ← var.image (../modules/web/main.tf:1) ← local.image (main.tf:2) ← var.release
      var.release was edited: terraform.tfvars:2, "41" → "42", in COMMIT "Release 42"
    terraform_data.attachment is replaced, because triggers_replace is not known until module.web.terraform_data.this exists
      triggers_replace ← module.web.id (../modules/web/main.tf:3) ← terraform_data.this.id
    "#);
    assert!(
        why("").starts_with("2 changes from 1 cause.\n\nEdit: var.release was edited"),
        "{}",
        why("")
    );
    user.furrow("why w module.other").exits(1).says("does not change module.other");

    ns.approve_and_wait("w", &held);
    user.furrow("why w module.web").ok().says("No plan is waiting").says("Release 42");
    std::fs::write(git.dir.join("live/terraform.tfvars"), tfvars(43)).unwrap();
    git.git(["commit", "--all", "--message=Release 43", "--author=김하늘 <sky@acme.test>"]);
    assert_eq!(
        ns.reconcile("w")["runs"][0]["commit"],
        json!({"subject": "Release 43", "author": "김하늘"})
    );
    user.furrow("history w").ok().says("김하늘").says("Release 43");
    user.furrow("why w").ok().says(r#""42" → "43", in "#).says("Release 43");
}

#[test]
fn a_check_after_an_edit_reads_each_object_once() {
    let rig = Rig::start("causes-once", "");
    let hcl = |owner: &str| {
        format!(
            r#"provider "aws" {{
              default_tags {{ tags = {{ Owner = "{owner}" }} }}
            }}
            data "aws_availability_zones" "all" {{}}
            {GROUP}"#
        )
    };
    let more = json!({"apply": "Manual", "credentials": {"secretRef": {"name": "aws"}}});
    rig.ns.workspace("w", inline(&hcl("one"), more));
    rig.ns.approve_and_wait("w", &rig.ns.held("w"));
    let reads = || {
        let mut calls = rig.proxy.take_calls(Service::Cloud);
        calls.retain(|call| call.starts_with("Describe"));
        calls.sort();
        calls
    };
    reads();
    rig.ns.reconcile("w");
    let routine = reads();
    assert!(routine.contains(&"DescribeAvailabilityZones".into()), "{routine:?}");

    rig.ns.edit("w", inline(&hcl("two"), json!({})));
    let held = rig.ns.held("w");
    assert_eq!(reads(), routine);
    assert_eq!(
        causes(&held["plan"]["changes"]),
        ["aws_security_group.web: Edit", "aws_vpc.main: Edit"]
    );
}

#[test]
fn a_file_that_only_a_provisioner_reads_is_an_edit() {
    let (ns, git) =
        (Stage::shared().namespace("causes-script"), Repository::new(&Site::start(), "r"));
    ns.grant(json!({"provisioners": ["local-exec"]}));
    let hcl = r#"resource "terraform_data" "always" {
      triggers_replace = timestamp()
      provisioner "local-exec" { command = "sh ${path.module}/../scripts/run.sh ${self.id}" }
    }"#;
    git.commit(&[("live/main.tf", hcl), ("scripts/run.sh", "echo one")]);
    ns.workspace("w", from_git(&git, json!({"path": "live", "apply": "Auto"})));
    ns.until("w", "Unstable");
    for (path, applies) in
        [("README.md", 1), ("scripts/run.sh", 2), ("live/settings.txt", 3), ("scripts/other.sh", 3)]
    {
        git.commit(&[(path, "echo two")]);
        ns.reconcile("w");
        ns.until("w", "Unstable");
        assert_eq!(ns.times("w", "Applying").len(), applies, "{path}");
    }
}

#[test]
fn without_the_settled_inputs_a_changed_input_makes_the_plan_an_edit() {
    let ns = Stage::shared().namespace("causes-lost");
    ns.workspace("w", inline(DATA, json!({"apply": "Auto"})));
    ns.ready("w");
    let uid = ns.get("workspace", "w")["metadata"]["uid"].take();
    let secret = format!("secret/furrow-settled-{} -n {OPERATOR_NAMESPACE}", text(&uid));
    ns.kubectl(format!("delete {secret}")).ok();
    ns.edit("w", json!({"vars": {"text": "two"}}));
    assert_says(&ns.ready("w"), "Applied", &["1 to change"]);
    ns.kubectl(format!("get {secret}")).ok();
    ns.delete("workspace", "w");
    ns.kubectl(format!("get {secret}")).exits(1).says("NotFound");
}

#[test]
fn a_definition_that_lacks_the_newer_fields_still_gets_the_rest_of_the_status() {
    let Stage { cluster, operator: _operator, .. } = Stage::start(json!({}));
    let status = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties";
    let removal = json!([{"op": "remove", "path": format!("{status}/plan/properties/changes/items/properties/causes")}]);
    cluster
        .kubectl([
            "patch",
            "crd",
            "workspaces.furrow.dev",
            "--type=json",
            "-p",
            &removal.to_string(),
        ])
        .ok();
    let ns = cluster.namespace("old");
    ns.workspace("w", inline(DATA, json!({"apply": "Manual"})));
    let held = eventually("the new definition to be served", || {
        Some(ns.reconcile("w"))
            .filter(|it| causes(&it["plan"]["changes"]) == [r#"terraform_data.x["a"]: "#])
    });
    ns.approve_and_wait("w", &held);
}
