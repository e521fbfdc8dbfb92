//! An approval names one plan, so the id changes with whatever changes what the apply would do.

use serde_json::json;

use crate::fixtures::*;
use crate::support::*;

/// Holds the plan of `hcl`. Comments must leave its id alone, and replacing `from` with `to` must
/// change it.
#[track_caller]
fn check(name: &str, hcl: &str, from: &str, to: &str) {
    let ns = Stage::shared().namespace(name);
    ns.grant(json!({"provisioners": ["local-exec"]}));
    let id_of = |hcl: &str| {
        ns.workspace("w", on_s3(hcl, &format!("{name}.tfstate"), json!({"apply": "Manual"})));
        text(&ns.held("w")["plan"]["id"]).to_owned()
    };
    let first = id_of(hcl);
    assert_eq!(id_of(&hcl.replace('\n', " # A comment\n\n")), first, "comments changed the id");
    assert_ne!(id_of(&hcl.replace(from, to)), first, "the edit left the id as it was");
}

#[test]
fn the_id_covers_where_an_unknown_value_comes_from() {
    let hcl = r#"
      resource "random_id" "a" { byte_length = 4 }
      resource "random_id" "b" { byte_length = 4 }
      resource "terraform_data" "x" {
        input = random_id.a.hex
      }
    "#;
    check("id-unknown", hcl, "random_id.a.hex", "random_id.b.hex");
}

#[test]
fn the_id_covers_a_provisioners_command() {
    let hcl = r#"
      resource "terraform_data" "x" {
        provisioner "local-exec" {
          command = "echo reviewed"
        }
      }
    "#;
    check("id-command", hcl, "echo reviewed", "echo something else");
}

#[test]
fn the_id_covers_the_providers_region() {
    // An IAM user has no `region` attribute, so the planned values are the same in every region.
    let hcl = r#"
      provider "aws" {
        region = "eu-west-1"
      }
      resource "aws_iam_user" "x" { name = "id-region" }
    "#;
    check("id-region", hcl, "eu-west-1", "us-west-2");
}
