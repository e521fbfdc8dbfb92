use std::fs;

use serde_json::json;

use super::*;

const BACKEND: &str = "terraform {\n  backend \"s3\" {}\n}\n";
const RESOURCE: &str = "resource \"terraform_data\" \"it\" {}\n";
const REMOTE_STATE: &str =
    "remote_state {\n  backend = \"s3\"\n  config = { key = run_cmd(\"x\") }\n}\n";
const INCLUDE: &str = "include {\n  path = find_in_parent_folders()\n}\n";

/// Each Workspace with the `fields` of its spec, and then each folder that is skipped.
fn check(files: &[(&str, &str)], rules: Value, fields: &[&str]) -> String {
    let top = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::create_dir_all(top.path().join(name).parent().unwrap()).unwrap();
        fs::write(top.path().join(name), text).unwrap();
    }
    let spec = json!({"git": {"url": "https://git.test/infra"}, "workspaces": rules});
    let discovery = discover("infra", &serde_json::from_value(spec).unwrap(), top.path()).unwrap();
    let found = discovery.found.iter().map(|it| {
        let fields =
            fields.iter().filter_map(|name| Some(format!(" {name}={}", it.spec.get(*name)?)));
        format!("{} at {}{}\n", it.name, it.path, String::from_iter(fields))
    });
    let skipped = discovery.skipped.iter().map(|it| {
        format!("{} {}: {}\n", if it.is_error { "error in" } else { "skipped" }, it.path, it.reason)
    });
    found.chain(skipped).collect()
}

#[test]
fn only_folders_with_a_backend_are_roots_and_the_first_rule_wins() {
    let saved_on_windows = "\u{feff}# 네트워크\r\nterraform {\r\n  backend \"s3\" {}\r\n}\r\n";
    let files = [
        ("main.tf", BACKEND),
        ("live/prod/main.tf", BACKEND),
        ("live/prod/Net_Work/main.tf", saved_on_windows),
        ("live/prod/old/main.tf", BACKEND),
        ("live/dev/서울/main.tf.json", r#"{"terraform": {"backend": {"s3": {}}}}"#),
        ("live/dev/broken/main.tf", "resource {"),
        ("live/dev/example/main.tf", RESOURCE),
        ("live/dev/gcs/main.tf", "terraform {\n  backend \"gcs\" {}\n}\n"),
        ("live/dev/.terraform/modules/x/main.tf", BACKEND),
        ("elsewhere/main.tf", BACKEND),
    ];
    let rules = json!([
        {"paths": ["live/prod/**"], "exclude": ["**/old"], "template": {"apply": "Manual"}},
        {"paths": [".", "live/dev/*", "live/prod"]},
    ]);
    insta::assert_snapshot!(check(&files, rules, &["apply"]), @r#"
    infra at .
    infra-live-dev-3b4754 at live/dev/서울
    infra-live-prod at live/prod apply="Manual"
    infra-live-prod-net-work at live/prod/Net_Work apply="Manual"
    error in live/dev/broken: It cannot be read: main.tf:1:10: Invalid syntax: This `{` is never closed.
    skipped live/dev/example: It has no backend in its HCL, its Terragrunt or the template
    skipped live/dev/gcs: Its backend is "gcs", and the template names no state in S3
    skipped live/prod/old: The rule excludes it
    "#);
}

#[test]
fn a_template_that_names_the_state_makes_no_root_of_a_module() {
    let call = "module \"it\" {\n  source = \"../modules/vpc\"\n}\n";
    let files = [("app/main.tf", call), ("modules/vpc/main.tf", RESOURCE)];
    let rules =
        json!([{"paths": ["**"], "template": {"backend": {"s3": {"key": "{{path}}.tfstate"}}}}]);
    insta::assert_snapshot!(check(&files, rules.clone(), &["backend"]), @r#"
    infra-app at app backend={"s3":{"key":"app.tfstate"}}
    skipped modules/vpc: It is no root, because app uses it
    "#);
    let broken = format!("{call}resource {{");
    assert!(check(&[("app/main.tf", &broken), files[1]], rules, &[]).contains("app uses it"));
}

#[test]
fn units_are_roots_and_the_file_that_they_include_is_not() {
    let unit = format!("{INCLUDE}terraform {{\n  source = \"../../modules//app\"\n}}\n");
    let generating = "generate \"b\" {\n  path = \"b.tf\"\n  if_exists = \"skip\"\n  contents = <<EOF\nterraform {\n  backend \"s3\" {}\n}\nEOF\n}\n";
    let files = [
        ("live/terragrunt.hcl", REMOTE_STATE),
        ("live/app/terragrunt.hcl", &unit),
        ("live/mixed/terragrunt.hcl", INCLUDE),
        ("live/mixed/main.tf", RESOURCE),
        ("modules/app/main.tf", RESOURCE),
        ("own/terragrunt.hcl", generating),
        ("stateless/terragrunt.hcl", "inputs = {}\n"),
    ];
    insta::assert_snapshot!(check(&files, json!([{"paths": ["**"]}]), &["terragrunt"]), @r#"
    infra-live-app at live/app terragrunt=true
    infra-live-mixed at live/mixed terragrunt=true
    infra-own at own terragrunt=true
    skipped live: It is no root, because live/mixed uses it
    skipped modules/app: It has no backend in its HCL, its Terragrunt or the template
    skipped stateless: It has no backend in its HCL, its Terragrunt or the template
    "#);
}

#[test]
fn a_folder_gives_a_workspace_for_each_variant_that_has_a_state_of_its_own() {
    let files = ["a", "b", "c"].into_iter().flat_map(|it| {
        [("main.tf", BACKEND), ("envs/dev.tfvars", ""), ("envs/prod.tfvars.json", "{}")]
            .map(|(name, text)| (format!("{it}/{name}"), text))
    });
    let files = Vec::from_iter(files);
    let files = Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), *text)));
    let each = json!({"varFiles": "envs/*.tfvars*"});
    let rules = json!([
        {"paths": ["a"], "each": {"workspaces": ["blue", "green"]}, "name": "{{variant}}-{{path}}"},
        {"paths": ["b"], "each": each, "template": {"workspace": "{{variant}}", "varFiles": ["all"]}},
        {"paths": ["c"], "each": each},
    ]);
    insta::assert_snapshot!(check(&files, rules, &["workspace", "varFiles"]), @r#"
    blue-a at a workspace="blue"
    green-a at a workspace="green"
    infra-b-dev at b workspace="dev" varFiles=["all","envs/dev.tfvars"]
    infra-b-prod at b workspace="prod" varFiles=["all","envs/prod.tfvars.json"]
    error in c: Its variants would share one state. Put {{variant}} in the template's workspace or backend, and give each file a name of its own
    "#);
}

#[test]
fn a_sketch_tells_an_edited_folder_from_another() {
    let sketch = |lines: std::ops::Range<u32>| {
        Sketch::of(Vec::from_iter(lines.map(|it| format!("a = {it}"))).iter().map(String::as_str))
    };
    assert_eq!(sketch(0..10).likeness(&sketch(0..30)), 100);
    assert!(sketch(0..1000).likeness(&sketch(100..1100)) > 70);
    assert_eq!(sketch(0..1000).likeness(&sketch(1000..2000)), 0);
}
