//! `spec.profiles` and Terragrunt's `iam_role`: each part of a run acts as the identity that it names.

use super::identity::keys;
use super::*;
use crate::plugin_user::User;

const ROLE: &str = "arn:aws:iam::123456789012:role/deploy";

/// The backend, SNS and SQS each name a profile of their own, in files that only the author has.
fn three_profiles(key: &str) -> String {
    let backend =
        Moto::backend_block(key).replace("use_path_style", "profile = \"state\"\nuse_path_style");
    backend
        + &format!(
            r#"variable "stage" {{ default = "prod" }}
        provider "aws" {{
          profile                  = "shop-${{var.stage}}"
          shared_credentials_files = ["~/.aws/shop/credentials"]
        }}
        provider "aws" {{
          alias   = "shared"
          profile = "shared"
        }}
        resource "aws_sns_topic" "a" {{ name = "{key}" }}
        data "aws_sqs_queues" "all" {{ provider = aws.shared }}"#
        )
}

#[test]
fn each_profile_acts_as_its_own_identity() {
    let (stage, aws) = (stage(), Spy::before_aws());
    let ns = stage.cluster.namespace("profiles");
    for (name, key) in [("aws", "AKIABASE"), ("state", "AKIASTATE"), ("shared", "AKIASHARED")] {
        ns.secret(name, keys(&aws, key));
    }
    let more = json!({"credentials": {"secretRef": {"name": "aws"}}});
    ns.workspace("w", inline(&three_profiles("profiles"), more));
    let lacking = ["\"shared\": {roleArn", "\"shop-prod\": {roleArn", "\"state\": {roleArn"];
    assert_says(&ns.stalled("w"), "InvalidConfiguration", &lacking);
    let secret = |name| json!({"secretRef": {"name": name}});
    ns.edit("w", json!({"profiles": {"state": secret("state"), "shared": secret("shared")}}));
    let status = ns.stalled("w");
    assert_says(&status, "InvalidConfiguration", &lacking[1..2]);
    assert!(!message(&status).contains(lacking[0]) && aws.keys("sns").is_empty());

    ns.edit("w", json!({"profiles": {"shop-prod": {"roleArn": ROLE}}}));
    ns.until("w", "Applied");
    let assumed = &aws.calls("AssumeRole")[0];
    assert_eq!([&assumed.key, &assumed.form["RoleArn"]], ["AKIABASE", ROLE]);
    let signers = || ["s3", "dynamodb", "sqs", "sns"].map(|service| aws.keys(service).join(" "));
    assert_eq!(signers(), ["AKIASTATE", "AKIASTATE", "AKIASHARED", "ASIAISSUED0000000000"]);

    User::admin(&ns).furrow("diff w").exits(0).says("the AWS keys of its profiles");
    assert_eq!(signers()[..3], ["AKIASTATE", "AKIASTATE", "AKIASHARED"]);
    assert!(!ns.kubectl("get workspaces,configmaps,events -o yaml").text().contains("canary-"));
}

#[test]
fn a_profiles_own_region_and_endpoint_outrank_the_workspaces_and_are_part_of_the_plans_id() {
    let (stage, aws, other) = (stage(), Spy::before_aws(), Spy::before_aws());
    let ns = stage.cluster.namespace("profile-routes");
    ns.secret("aws", keys(&aws, "AKIABASE"));
    let far = |spy| {
        let mut data = keys(spy, "AKIAFAR");
        data["AWS_REGION"] = "ap-northeast-2".into();
        ns.secret("far", data);
    };
    far(&aws);
    let hcl = r#"provider "aws" {
          alias   = "far"
          profile = "far"
        }
        data "aws_region" "near" {}
        data "aws_region" "far" { provider = aws.far }
        output "word" { value = "${data.aws_region.near.region} ${data.aws_region.far.region}" }
        resource "aws_sns_topic" "a" { provider = aws.far }"#;
    let more = json!({"profiles": {"far": {"secretRef": {"name": "far"}}}, "apply": "Manual"});
    ns.workspace("w", on_s3(hcl, "profile-routes.tfstate", more));
    let held = ns.held("w");
    far(&other);
    let again = ns.reconcile("w");
    assert_says(&again, "AwaitingApproval", &[]);
    assert_ne!(again["plan"]["id"], held["plan"]["id"]);
    ns.edit("w", json!({"apply": "Auto"}));
    ns.says("w", &format!("{REGION} ap-northeast-2"));
    assert!(aws.keys("sns").is_empty() && other.keys("s3").is_empty());
    assert_eq!(other.keys("sns"), ["AKIAFAR"]);
    User::admin(&ns).furrow("diff w").exits(0);
}

#[test]
fn a_profile_may_be_a_web_identity() {
    let (stage, aws) = (stage(), Spy::before_aws());
    let ns = stage.cluster.namespace("profile-web");
    ns.secret("aws", keys(&aws, "AKIABASE"));
    ns.kubectl("create serviceaccount deployer").ok();
    let web = json!({"webIdentity": {"serviceAccountName": "deployer", "roleArn": ROLE}});
    let hcl = "provider \"aws\" { profile = \"web\" }\nresource \"aws_sns_topic\" \"a\" {}";
    ns.workspace("w", on_s3(hcl, "profile-web.tfstate", json!({"profiles": {"web": web}})));
    ns.ready("w");
    assert_eq!([aws.keys("s3"), aws.keys("sns")], [["AKIABASE"], ["ASIAISSUED0000000000"]]);
}

#[test]
fn a_profile_has_no_more_rights_than_credentials_have() {
    let (stage, aws) = (stage(), Spy::before_aws());
    let ns = stage.cluster.namespace("profile-walls");
    let mut injected = keys(&aws, "AKIAINJECTED");
    injected["AWS_REGION"] = "eu-west-1\ncredential_process = true".into();
    ns.secret("injected", injected);
    for (name, profiles, refusal) in [
        ("operator", json!({"a": {"operator": {}}}), "\noperatorIdentity: true"),
        ("no-base", json!({"a": {"roleArn": ROLE}}), "no credentials to assume it"),
        ("name", json!({"a]\n[default": {"roleArn": ROLE}}), "must be a name"),
        ("value", json!({"a": {"secretRef": {"name": "injected"}}}), "has several lines"),
        ("absent", json!({"a": {"secretRef": {"name": "absent"}}}), "Secret absent does not exist"),
    ] {
        ns.workspace(name, inline(DATA, json!({"profiles": profiles})));
        fails(&ns, name, refusal);
    }
    assert!(aws.notes().requests.is_empty());
}

#[test]
fn a_unit_acts_as_its_iam_role_which_the_profile_in_its_environment_assumes() {
    let (stage, aws) = (stage(), Spy::before_aws());
    let ns = stage.cluster.namespace("unit-role");
    ns.secret("aws", keys(&aws, "AKIABASE"));
    ns.secret("prod", keys(&aws, "AKIAPROD"));
    let unit = format!(
        r#"iam_role = "{ROLE}"
        terraform {{
          extra_arguments "profile" {{
            commands = ["init", "plan", "apply"]
            env_vars = {{ AWS_PROFILE = "prod" }}
          }}
        }}"#
    );
    let profiles = json!({"prod": {"secretRef": {"name": "prod"}}});
    let hcl = "resource \"aws_sns_topic\" \"a\" { name = \"unit-role\" }";
    let mut spec =
        on_s3(hcl, "unit-role.tfstate", json!({"terragrunt": true, "profiles": profiles}));
    spec["source"]["inline"]["terragrunt.hcl"] = unit.into();
    ns.workspace("w", spec);
    ns.ready("w");
    let assumed = aws.calls("AssumeRole");
    assert_eq!(Vec::from_iter(assumed.iter().map(|it| &it.key)), ["AKIAPROD"]);
    for service in ["s3", "dynamodb", "sns"] {
        assert_eq!(aws.keys(service), ["ASIAISSUED0000000000"], "{service}");
    }
}
