//! The main job on older versions of the AWS provider, and the identities that newer ones keep.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

const RULE: &str = r#"
variable "port" { default = 443 }
resource "aws_vpc" "main" { cidr_block = "10.9.0.0/16" }
resource "aws_security_group" "web" { vpc_id = aws_vpc.main.id }
resource "aws_vpc_security_group_ingress_rule" "web" {
  security_group_id = aws_security_group.web.id
  cidr_ipv4         = "10.0.0.0/8"
  ip_protocol       = "tcp"
  from_port         = 443
  to_port           = 443
}
resource "aws_ssm_parameter" "port" {
  name  = aws_vpc.main.id
  type  = "String"
  value = var.port
}
output "rule" { value = aws_vpc_security_group_ingress_rule.web.id }
output "group" { value = aws_security_group.web.id }
"#;

fn pinned(version: &str, hcl: &str) -> String {
    extra(&format!("terraform-provider-aws-{version}"));
    format!(
        "terraform {{\n required_providers {{ aws = {{ version = \"{version}\" }} }}\n}}\n{hcl}"
    )
}

fn instances(state: &mut Value) -> impl Iterator<Item = &mut Value> {
    state["resources"].as_array_mut().unwrap().iter_mut().map(|it| &mut it["instances"][0])
}

/// Returns whether the state had an identity for the rule.
fn main_job(version: &str) -> bool {
    let (name, moto) = (format!("aws-{}", version.replace('.', "-")), Stage::shared().moto);
    let (ns, key) = (Stage::shared().namespace(&name), &format!("{name}.tfstate"));
    ns.workspace("w", on_s3(&pinned(version, RULE), key, json!({"deletionPolicy": "Destroy"})));
    let mut status = ns.ready("w");
    let rule = status["outputs"]["rule"].clone();
    let has_identity = instances(&mut moto.state(key)).any(|it| it["identity"]["id"] == rule);
    assert_says(&ns.reconcile("w"), "InSync", &[]);
    ns.edit("w", json!({"vars": {"port": 8443}}));
    assert_says(&ns.ready("w"), "Applied", &["1 to change"]);

    // The second time, the state is as a writer without identities leaves it.
    for keeps_identities in [true, false] {
        if !keeps_identities {
            let cli =
                Scratch::with_main(&(Moto::backend_block(key) + &pinned(version, ""))).on(moto);
            cli.tofu("init").ok();
            cli.tofu("taint aws_ssm_parameter.port").ok();
            assert!(instances(&mut moto.state(key)).all(|it| it["identity"].is_null()));
        }
        let [group, rule] = ["group", "rule"].map(|name| &status["outputs"][name]);
        moto.call(
            "ec2",
            "revoke_security_group_ingress",
            json!({"GroupId": group, "SecurityGroupRuleIds": [rule]}),
        );
        let drifted = ns.reconcile("w");
        let created = "Create aws_vpc_security_group_ingress_rule.web".to_owned();
        assert!(actions(&drifted["plan"]["changes"]).contains(&created), "{drifted:#}");
        status = ns.approve_and_wait("w", &drifted);
    }
    ns.delete("workspace", "w");
    assert_eq!(moto.state(key)["resources"], json!([]));
    has_identity
}

#[test]
fn the_main_job_works_with_6_27_which_wants_identities() {
    assert!(main_job("6.27.0"));
}

#[test]
fn the_main_job_works_with_5_100_which_has_none() {
    assert!(!main_job("5.100.0"));
}

/// Before version 4, the schema requires `region` unless the provider's environment has one.
#[test]
fn a_cached_schema_is_not_used_in_an_environment_that_would_give_another() {
    let hcl = "provider \"aws\" { max_retries = 1 }\ndata \"aws_partition\" \"a\" {}";
    // This old package has only the program, and no folders of a mirror around it.
    let (mirror, program) = (Scratch::new(), "terraform-provider-aws_v3.74.1_x4");
    let folder = mirror.path("registry.opentofu.org/hashicorp/aws/3.74.1/linux_amd64");
    std::fs::create_dir_all(&folder).unwrap();
    let installed = extra("terraform-provider-aws-3.74.1").join("bin").join(program);
    std::os::unix::fs::symlink(installed, folder.join(program)).unwrap();
    let method = format!("filesystem_mirror {{ path = {:?} }}", mirror.dir());
    mirror.write("cli.tfrc", format!("provider_installation {{\n{method}\n}}"));
    for (region, code) in [("", 1), (REGION, 0), ("", 1)] {
        let cli = Scratch::with_main(&pinned("3.74.1", hcl));
        let cli = cli.env("TF_CLI_CONFIG_FILE", mirror.path("cli.tfrc").display());
        let cli = cli.env("AWS_REGION", region).env("AWS_DEFAULT_REGION", region);
        cli.furrow("init").ok();
        cli.furrow("validate").exits(code);
    }
}

#[test]
fn an_object_is_imported_by_its_identity_and_a_newer_identity_is_refused() {
    let moto = Moto::shared();
    moto.call("logs", "create_log_group", json!({"logGroupName": "by-identity"}));
    let importing = |identity: &str| {
        format!(
            "resource \"aws_cloudwatch_log_group\" \"a\" {{ name = \"by-identity\" }}\n\
             import {{\n to = aws_cloudwatch_log_group.a\n identity = {identity}\n}}"
        )
    };
    let cli = Scratch::with_main(&importing("{ nmae = \"by-identity\" }")).on(moto);
    cli.furrow("init").ok();
    cli.furrow("plan").exits(1).says("no attribute \"nmae\"");
    cli.write("main.tf", importing("{ name = \"by-identity\" }"));
    cli.furrow("apply -auto-approve").ok().says("1 to import, 0 to add");
    let mut state = cli.state();
    let stored = instances(&mut state).next().unwrap();
    assert_eq!(
        [&stored["identity"]["name"], &stored["identity"]["region"]],
        ["by-identity", REGION]
    );

    stored["identity_schema_version"] = 99.into();
    cli.write("terraform.tfstate", state.to_string());
    cli.furrow("plan").exits(1).says("identity version 99");
}
