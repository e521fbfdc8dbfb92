//! The plugin's commands for guardrails.

use super::*;

#[test]
fn many_plans_are_approved_at_once_and_an_editor_falls_back_to_the_annotation() {
    let team = Team::new("rail-many");
    let ns = &team.ns;
    for name in ["a", "db", "c", "d"] {
        team.workspace(name, &saying("one"), json!({"apply": "Manual"}));
        ns.held(name);
    }
    team.admin
        .answering("no\n", "approve --all --as ann")
        .exits(1)
        .says("rail-many/db")
        .says("not yes");
    team.by("ann", "approve a db -y --wait").ok().says("a: Applied").says("db: Applied");

    team.bind("eve", "furrow-edit", "patch workspaces");
    team.by("eve", "approve c -y --wait").ok().says("annotation was set").says("Applied");
    team.policy(json!({"approvals": {}}));
    ns.status("d", |it| it["plan"]["missingApprovals"] == 1);
    team.by("eve", "approve d -y").exits(1).says("Forbidden");
    team.by("bob", "approve --all -y --wait").ok().says("d: Applied").omits("db");
    team.by("bob", "approve --all -y").exits(1).says("no plan to approve");
}

#[test]
fn a_new_policy_is_tried_on_plans_and_on_what_exists() {
    let team = Team::new("rail-trial");
    team.workspace("applied", &saying("open"), json!({}));
    team.workspace("pending", &saying("open"), json!({"apply": "Manual"}));
    team.workspace("fine", &saying("shut"), json!({}));
    let _ = (team.ns.ready("applied"), team.ns.held("pending"), team.ns.ready("fine"));
    let test = |spec: Value, more: &str| {
        let line = format!("policy test -f - -n rail-trial {more}");
        team.admin.answering(&(manifest("PlanPolicy", "new", spec).to_string()), line.trim())
    };
    let table =
        crate::plugin_user::rows(test(json!({"rules": [against("open", "Deny")]}), "").ok());
    assert_eq!(
        table[1..],
        [
            "rail-trial applied State Deny new/no-open terraform_data.x Not that word",
            "rail-trial pending Plan Deny new/no-open terraform_data.x Not that word",
        ]
    );
    let elsewhere = json!({"namespaceSelector": only("other"), "rules": [against("open", "Deny")]});
    assert_eq!(test(elsewhere, "-o json").json(), json!([]));
    test(json!({"rules": [{"name": "a", "when": "1 +"}]}), "").exits(1).says("rules[0] (a): when");
    test(json!({"rule": [{"name": "a"}]}), "").exits(1).says("there is no field rule");

    let rego = "package main\ndeny contains it.address if { some it in input.resource_changes; it.change.after.input == \"shut\" }";
    let metadata = json!({"name": "rules", "namespace": "security"});
    let rules = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a.rego": rego}});
    team.admin.dir.write("rules.json", rules.to_string());
    let caught =
        test(json!({"rego": [{"configMapRef": metadata}]}), "-f rules.json -o json").json();
    assert_eq!((&caught[0]["workspace"], &caught[1]), (&json!("fine"), &Value::Null));
}

#[test]
fn plan_and_diff_show_the_results_and_a_masked_json_plan() {
    let team = Team::new("rail-json");
    let ns = &team.ns;
    let hcl = r#"
        variable "token" {}
        variable "password" {
          default   = "battery-staple"
          sensitive = true
        }
        variable "pin" {
          default   = 739173917
          sensitive = true
        }
        resource "terraform_data" "x" {
          input = { token = var.token, password = var.password, pin = var.pin, plain = "in-the-open" }
        }
        resource "terraform_data" "keyed" { for_each = toset([var.token]) }
        output "token" { value = var.token }"#;
    ns.secret("vars", json!({"token": "correct-horse"}));
    team.workspace("w", hcl, json!({"varsFrom": [{"secretRef": {"name": "vars"}}]}));
    ns.ready("w");
    team.admin.furrow("plan w -o terraform-json").exits(1).says("no JSON plan is kept");
    team.policy(
        json!({"rules": [{"name": "look", "action": "RequireApproval", "message": "Look twice"}]}),
    );
    ns.secret("vars", json!({"token": "another-mare"}));
    ns.held("w");

    for (command, code) in [("plan w", 0), ("diff w", 1)] {
        let result = "RequireApproval: rail-json/look on terraform_data.x: Look twice";
        team.admin.furrow(command).exits(code).says(result);
        team.admin.furrow(format!("{command} -o markdown")).exits(code).says(result);
        let printed = team.admin.furrow(format!("{command} -o terraform-json"));
        printed
            .exits(code)
            .omits("correct-horse")
            .omits("another-mare")
            .omits("battery-staple")
            .omits("739173917");
        let plan: Value = serde_json::from_str(&printed.stdout).unwrap();
        let changes = plan["resource_changes"].as_array().unwrap();
        let change =
            &changes.iter().find(|it| it["address"] == "terraform_data.x").unwrap()["change"];
        assert_eq!(change["actions"], json!(["update"]));
        assert_eq!(change["after"]["input"]["plain"], "in-the-open");
        assert_eq!(change["after"]["input"]["token"], "(sensitive)");
        assert_eq!(change["after_sensitive"]["input"]["token"], true);
        assert_eq!(plan["variables"]["pin"]["value"], "(sensitive)");
        assert!(plan["configuration"]["root_module"]["resources"].is_array());
    }
    assert!(team.admin.furrow("plan w -o json").json()["text"].is_string());
}

#[test]
fn a_json_plan_keeps_a_providers_keys_to_itself() {
    let team = Team::new("rail-keys");
    let provider = format!(
        "provider \"aws\" {{\n region = \"{REGION}\"\n access_key = \"written\"\n secret_key = \"in-the-source\"\n}}\n"
    );
    let more = json!({"apply": "Manual"});
    team.ns.workspace("w", on_s3(&(provider + &Logs("rail-keys").hcl(7)), "rail-keys", more));
    team.ns.held("w");
    let printed = team.admin.furrow("plan w -o terraform-json");
    let plan = printed.omits("in-the-source").json();
    let settings = &plan["configuration"]["provider_config"]["aws"]["expressions"];
    assert_eq!(settings["region"]["constant_value"], REGION);
    assert_eq!(plan["resource_changes"][0]["change"]["after"]["retention_in_days"], 7);
}
