//! The places that a patch edits, and those that it must leave alone.

use serde_json::json;

use super::Project;
use crate::fixtures::*;
use crate::support::*;

const GROUP: &str = r#"variable "name" {}
variable "days" { default = 7 }
variable "tags" { default = {} }
resource "aws_cloudwatch_log_group" "g" {
  name              = "NS-${var.name}"
  retention_in_days = var.days
  tags              = var.tags
}
"#;

#[test]
fn a_value_that_another_workspace_shares_is_edited_nearer_or_not_at_all() {
    let project = Project::new("patch-shared");
    let main = GROUP.replace("= var.tags", "= { Team = \"core\" }");
    project.commit(&[
        ("shared/group.tf", &main),
        ("one/terraform.tfvars", "name = \"one\"\n"),
        ("two/terraform.tfvars", "name = \"two\"\n"),
    ]);
    for name in ["one", "two"] {
        std::os::unix::fs::symlink(
            "../shared/group.tf",
            project.git.dir.join(name).join("main.tf"),
        )
        .unwrap();
    }
    project.commit(&[]);
    project.start("one", json!({"path": "one"}));
    project.start("two", json!({"path": "two"}));
    project.user.furrow("drift one --patch").exits(0).says("No drift found.");

    project.retain("one", 30);
    project.tag("one", "Team", Some("night"));
    let patch = project.user.furrow("drift one --patch");
    patch
        .exits(1)
        .says("An edit at shared/group.tf:7 would change tags[\"Team\"]")
        .says("in Workspace patch-shared/two");
    patch.says("lifecycle { ignore_changes = [tags[\"Team\"]] }").says("1 of 2");
    let expected = "--- a/one/terraform.tfvars\n+++ b/one/terraform.tfvars\n@@ -1,1 +1,2 @@\n name = \"one\"\n+days = 30\n";
    assert_eq!(patch.stdout, expected);

    // The checkout has that edit already, and the other Workspace is left out.
    project.apply(&patch);
    let patch = project.user.furrow([
        "drift",
        "one",
        "--patch",
        "--skip",
        "two",
        "--source",
        project.git.dir.to_str().unwrap(),
    ]);
    project.apply(patch.exits(0).omits("retention_in_days\n"));
    assert!(project.read("shared/group.tf").contains("{ Team = \"night\" }"));
}

#[test]
fn edits_to_the_manifest_are_told_and_no_secret_is_written() {
    let project = Project::new("patch-inline");
    let more = r#"variable "token" {}
resource "aws_ssm_parameter" "p" {
  name  = "NS"
  type  = "String"
  value = var.token
}
resource "aws_cloudwatch_log_group" "gone" { name = "NS-gone" }
resource "aws_cloudwatch_log_group" "shown" {
  name = "NS-shown"
  tags = { Of = aws_cloudwatch_log_group.g.name }
}
output "days" { value = aws_cloudwatch_log_group.shown.retention_in_days }
"#;
    project.ns.secret("s", json!({"token": "first-hunter2"}));
    let spec =
        json!({"vars": {"name": "g", "days": 14}, "varsFrom": [{"secretRef": {"name": "s"}}]});
    let main = format!("{GROUP}{more}").replace("NS", "patch-inline");
    project.ns.workspace("w", on_s3(&main, "patch-inline", spec));
    project.ns.ready("w");
    project.retain("g", 30);
    project.retain("shown", 30);
    project.tag("shown", "Of", Some("another"));
    project.tag("g", "Note", Some("by hand"));
    project.tag("g", "Pasted", Some("see first-hunter2"));
    put_parameter("patch-inline", "second-hunter2");
    Moto::shared().call("logs", "delete_log_group", json!({"logGroupName": project.group("gone")}));

    let patch = project.user.furrow("drift w --patch");
    patch.exits(1).omits("hunter2").says("spec:\n  vars:\n    days: 30").says("spec.source.inline");
    patch.says("Not patched: aws_ssm_parameter.p.value\n  Its value is sensitive");
    patch.says("Not patched: aws_cloudwatch_log_group.g.tags[\"Pasted\"]");
    patch.says("Not patched: aws_cloudwatch_log_group.gone\n  It was deleted outside.");
    assert!(
        patch.stdout.contains("+variable \"tags\" { default = { Note = \"by hand\" } }\n"),
        "{}",
        patch.stdout
    );
    patch.says("Its value comes from aws_cloudwatch_log_group.g,");
    // The output would take the new value, so the plan would not be empty.
    patch.says("would also change output.days");

    project.user.furrow("drift --patch").exits(1).says("the name of one Workspace");
    project.user.furrow("drift w --patch -o json").exits(1).says("cannot be used with");
    project.user.furrow("drift w --source .").exits(1).says("--patch");
    project.user.furrow("drift w --patch --source absent").exits(1).says("cannot read absent");
}

#[test]
fn blocks_lists_documents_and_json_are_edited_in_place() {
    let project = Project::new("patch-blocks");
    let main = r#"locals {
  ports = [80, 443]
}

resource "aws_security_group" "static" {
  name = "NS-static"

  # SSH from the office.
  ingress {
    from_port   = 22
    to_port     = 22
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/8"] # 사무실
  }

  egress {
    from_port   = 53
    to_port     = 53
    protocol    = "udp"
    cidr_blocks = ["10.0.0.0/8"]
  }
}

resource "aws_security_group" "dynamic" {
  name = "NS-dynamic"

  dynamic "ingress" {
    for_each = toset(local.ports)
    content {
      from_port   = ingress.value
      to_port     = ingress.value
      protocol    = "tcp"
      cidr_blocks = ["10.0.0.0/8"]
    }
  }
}

resource "aws_iam_role" "r" {
  name = "NS"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow" # Stays.
      Action    = ["sts:AssumeRole"]
      Principal = { Service = "ec2.amazonaws.com" }
    }]
  })
}

locals {
  is_long = false
}

resource "aws_cloudwatch_log_group" "chosen" {
  name              = "NS-chosen"
  retention_in_days = local.is_long ? 365 : 7
}

resource "aws_ssm_parameter" "text" {
  name           = "NS"
  type           = "String"
  insecure_value = <<-TEXT
    first
  TEXT
}

resource "aws_dynamodb_table" "t" {
  name         = "NS"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"

  attribute {
    name = "id"
    type = "S"
  }

  point_in_time_recovery {
    enabled = false
  }
}
"#;
    let json = "{\n  \"resource\": {\"aws_cloudwatch_log_group\": {\"j\": {\n    \"name\": \"NS-j\",\n    \"tags\": {\"A\": \"a\"}\n  }}}\n}\n";
    project.commit(&[("main.tf", main), ("로그 group.tf.json", json)]);
    project.start("w", json!({}));
    let moto = Moto::shared();
    let rule = |call: &str, group: &str, protocol: &str, port: u16, range: &str| {
        let filters =
            json!({"Filters": [{"Name": "group-name", "Values": [project.group(group)]}]});
        let id =
            &moto.call("ec2", "describe_security_groups", filters)["SecurityGroups"][0]["GroupId"];
        let rule = json!({"IpProtocol": protocol, "FromPort": port, "ToPort": port, "IpRanges": [{"CidrIp": range}]});
        moto.call("ec2", call, json!({"GroupId": id, "IpPermissions": [rule]}));
    };
    rule("authorize_security_group_ingress", "static", "tcp", 22, "192.168.0.0/16");
    rule("revoke_security_group_ingress", "static", "tcp", 22, "10.0.0.0/8");
    rule("revoke_security_group_egress", "static", "udp", 53, "10.0.0.0/8");
    rule("revoke_security_group_ingress", "dynamic", "tcp", 80, "10.0.0.0/8");
    rule("authorize_security_group_ingress", "dynamic", "udp", 123, "10.1.0.0/16");
    rule("authorize_security_group_ingress", "dynamic", "udp", 124, "10.1.0.0/16");
    let statement = json!({"Effect": "Allow", "Action": ["sts:AssumeRole", "sts:TagSession"], "Principal": {"Service": "lambda.amazonaws.com"}});
    let policy = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    moto.call(
        "iam",
        "update_assume_role_policy",
        json!({"RoleName": "patch-blocks", "PolicyDocument": policy}),
    );
    let recovery = json!({"PointInTimeRecoveryEnabled": true});
    moto.call(
        "dynamodb",
        "update_continuous_backups",
        json!({"TableName": "patch-blocks", "PointInTimeRecoverySpecification": recovery}),
    );
    put_parameter("patch-blocks", "first\n  ${second}\n");
    project.retain("chosen", 365);
    project.retain("j", 30);
    project.tag("j", "B", Some("${b}"));

    let patch = project.user.furrow("drift w --patch");
    project.apply(patch.exits(0).says("With the patch, the plan has no changes."));
    let patched = project.read("main.tf");
    for part in [
        "  ports = [443]\n",
        "[\"192.168.0.0/16\"] # 사무실\n",
        "[\"sts:AssumeRole\", \"sts:TagSession\"]\n",
        "  is_long = true\n",
        "<<-TEXT\n    first\n      $${second}\n  TEXT\n",
        "  egress = []\n",
        "\"Allow\" # Stays.\n",
        "{ Service = \"lambda.amazonaws.com\" }\n",
        "    enabled = true\n",
        "  }\n\n  ingress {\n    cidr_blocks = [\"10.1.0.0/16\"]\n    from_port   = 123\n",
    ] {
        assert!(patched.contains(part), "no {part:?} in {patched}");
    }
    assert!(
        project
            .read("로그 group.tf.json")
            .contains("\"B\": \"$${b}\"},\n    \"retention_in_days\": 30\n")
    );
    project.assert_tofu_agrees("w", ".");
}

#[test]
fn a_units_inputs_are_followed_into_the_files_that_it_reads() {
    let project = Project::new("patch-unit");
    let unit = r#"include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "../../module" }
locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl"))
}
inputs = {
  name = "g"
  days = local.env.locals.days
}
"#;
    project.commit(&[
        ("module/main.tf", &GROUP.replace("{ default = {} }", "{ type = map(string) }")),
        ("live/root.hcl", "inputs = {\n  tags = { Team = \"core\" }\n}\n"),
        ("live/env.hcl", "locals {\n  days = 14\n}\n"),
        ("live/app/terragrunt.hcl", unit),
    ]);
    project.start("w", json!({"path": "live/app"}));
    project.retain("g", 30);
    project.tag("g", "Team", Some("${night}"));
    project.apply(project.user.furrow("drift w --patch").exits(0));
    assert_eq!(project.read("live/env.hcl"), "locals {\n  days = 30\n}\n");
    assert_eq!(project.read("live/root.hcl"), "inputs = {\n  tags = { Team = \"$${night}\" }\n}\n");
    assert_eq!(project.read("live/app/terragrunt.hcl"), unit);
}
