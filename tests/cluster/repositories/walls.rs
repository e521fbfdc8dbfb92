//! What a pull request's author can and cannot get at.

use super::*;
use crate::support::forges::Method;

const PASSWORD: &str = "correct-horse-battery";

#[test]
fn without_an_identity_nothing_is_planned_and_with_one_only_that_is_used() {
    let team = Team::new("repo-identity");
    let mut spec = team.spec();
    spec["pullRequests"]["credentials"].take();
    spec["workspaces"][0]["template"]["profiles"] = json!({"ops": {"secretRef": {"name": "aws"}}});
    team.start_with(&["a"], spec.clone());
    let asking = r#"
      provider "aws" { profile = "ops" }
      data "aws_caller_identity" "it" {}
      output "caller" { value = data.aws_caller_identity.it.arn }"#;
    let number = team.open(&[file("live/a/asking.tf", asking)]);
    team.comment(number, &["without an AWS identity for pull requests"]);
    team.commit_status(number, "failure");

    let moto = Moto::shared();
    moto.call("iam", "create_user", json!({"UserName": "repo-reader"}));
    let key =
        moto.call("iam", "create_access_key", json!({"UserName": "repo-reader"}))["AccessKey"]
            .take();
    team.ns.secret("own-reader", json!({"AWS_ACCESS_KEY_ID": key["AccessKeyId"], "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"]}));
    spec["workspaces"][0]["pullRequestCredentials"] = json!({"secretRef": {"name": "own-reader"}});
    team.manage(spec);
    team.comment(number, &["user/repo-reader"]);
}

#[test]
fn secrets_are_unknown_unless_allowed_and_never_shown() {
    let team = Team::new("repo-secrets");
    team.ns.secret("db", json!({"password": PASSWORD}));
    let holding = |size: u32| {
        let resource = format!(
            "resource \"terraform_data\" \"db\" {{ input = {{ size = {size}, password = var.password }} }}\n"
        );
        file("live/a/db.tf", &format!("variable \"password\" {{ type = string }}\n{resource}"))
    };
    team.push(&[holding(1)]);
    let mut spec = team.spec();
    spec["workspaces"][0]["template"]["varsFrom"] = json!([{"secretRef": {"name": "db"}}]);
    spec["workspaces"][0]["template"]["apply"] = "Safe".into();
    team.start_with(&["a"], spec.clone());

    let guessing = format!(
        "resource \"terraform_data\" \"guess\" {{ count = length(var.password) == {} ? 1 : 0 }}",
        PASSWORD.len()
    );
    let probe = team.open(&[file("live/a/guess.tf", &guessing)]);
    team.comment(probe, &["cannot be planned yet", "do not get these Secrets", "`db`"]);
    let number = team.open(&[holding(2)]);
    team.commit_status(number, "success");
    team.project.merge(number, Method::Merge);
    assert!(!team.comment(number, &["`infra-live-a` | applied"]).contains(PASSWORD));

    spec["pullRequests"]["allowSecrets"] = true.into();
    team.manage(spec);
    team.comment(probe, &["+ terraform_data.guess[0]"]);
    team.project.update(
        probe,
        &[("live/a/guess.tf", "output \"leak\" { value = \"@all ${var.password}\" }")],
    );
    assert!(!team.comment(probe, &["+ output.leak"]).contains(PASSWORD));
}

#[test]
fn the_name_of_a_new_folder_chooses_no_secret_and_no_identity() {
    let team = Team::new("repo-choosing");
    let (mut spec, by_name) = (team.spec(), json!({"secretRef": {"name": "{{path.basename}}"}}));
    let mut chosen_identity = Team::rule("live/by-identity/*", json!({}));
    chosen_identity["pullRequestCredentials"] = by_name.clone();
    spec["workspaces"] =
        json!([chosen_identity, Team::rule("live/*", json!({"varsFrom": [by_name]}))]);
    spec["pullRequests"]["allowSecrets"] = true.into();
    team.ns.secret("a", json!({"token": "allowed"}));
    team.start_with(&["a"], spec);
    let counting =
        "variable \"token\" {}\nresource \"terraform_data\" \"n\" { count = length(var.token) }";
    let number = team.open(&[team.root("forge", counting), team.root("by-identity/aws", "")]);
    team.comment(number, &["`infra-live-forge`: cannot be planned yet", "may not choose one"]);
}

#[test]
fn a_plan_runs_no_command_takes_no_lock_and_opens_no_other_workspaces_state() {
    let (team, site, moto) = (Team::new("repo-commands"), Site::plain(), Moto::shared());
    team.ns.grant(json!({"provisioners": true, "providers": ["hashicorp/external"]}));
    team.start_with(&["a"], team.spec());
    team.ns.workspace("theirs", on_s3(&saying("private-word"), &team.key("theirs"), json!({})));
    team.ns.ready("theirs");
    let lock = json!({"LockID": {"S": format!("{BUCKET}/{}", team.key("a"))}, "Info": {"S": json!({"ID": "cli"}).to_string()}});
    moto.call("dynamodb", "put_item", json!({"TableName": LOCK_TABLE, "Item": lock}));

    let call = json!(["git", "ls-remote", site.url("/ran")]).to_string();
    let unit = |name: &str, text: String| {
        [team.root(name, &saying("one")), file(&format!("live/{name}/terragrunt.hcl"), &text)]
    };
    let external = format!(
        "data \"external\" \"it\" {{ program = {call} }}\noutput \"it\" {{ value = data.external.it.result }}"
    );
    let hooked = unit(
        "hooked",
        format!(
            "terraform {{\n before_hook \"it\" {{\n commands = [\"plan\"]\n execute = {call}\n }}\n}}\n"
        ),
    );
    let calling =
        unit("calling", format!("inputs = {{ it = run_cmd({}) }}\n", &call[1..call.len() - 1]));
    let others = [file("live/a/external.tf", &external), team.root("theirs", "")];
    let number = team.open(&[&hooked[..], &calling, &others].concat());
    let comment = team.comment(
        number,
        &[
            "+ output.it",
            "`infra-live-hooked` | 1 | 0 | 0",
            "run_cmd would run a command",
            "Another Workspace has the state",
        ],
    );
    assert!(site.requests("/ran") == 0 && !comment.contains("private-word"));
    assert_eq!(moto.object(&team.key("hooked")), None);
}
