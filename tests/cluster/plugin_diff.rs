//! `kubectl furrow diff` and `state`, which run on the user's machine.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::*;
use crate::support::*;

fn manifest(kind: &str, name: &str, field: &str, content: Value) -> String {
    let version = if field == "spec" { "furrow.dev/v1alpha1" } else { "v1" };
    let object =
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, field: content});
    format!("---\n{}", serde_yaml::to_string(&object).unwrap())
}

fn workspace(name: &str, spec: Value) -> String {
    manifest("Workspace", name, "spec", spec)
}

#[test]
fn diff_gives_the_operators_plan_and_changes_nothing() {
    let (ns, key) = (Stage::shared().namespace("diff-same"), "diff-same.tfstate");
    let (user, moto) = (User::admin(&ns), Stage::shared().moto);
    let spec = |vars| on_s3(DATA, key, json!({"vars": vars}));
    user.dir.write("w.yaml", workspace("w", spec(json!({}))));
    user.furrow("diff -f w.yaml").exits(1).says("Plan: 1 to add");
    assert_eq!((moto.object(key), user.furrow("list -o name").text()), (None, String::new()));

    ns.apply(user.dir.read("w.yaml"));
    ns.ready("w");
    user.furrow("diff -f w.yaml").exits(0).says("No changes");
    let info = json!({"S": json!({"ID": "theirs"}).to_string()});
    let item = json!({"LockID": {"S": format!("{BUCKET}/{key}")}, "Info": info});
    moto.call("dynamodb", "put_item", json!({"TableName": LOCK_TABLE, "Item": item}));
    let before = (moto.object(key), moto.lock(key), ns.get("workspace", "w"));
    let changed = workspace("w", spec(json!({"names": ["b"], "text": "```"})));
    let diff = user.answering(&changed, "diff -f -");
    diff.exits(1).says("1 to add, 0 to change, 1 to destroy");
    let comment = user.answering(&changed, "diff -f - -o markdown");
    comment.exits(1).says("### `diff-same/w`: 1 to add").says("\n````diff\n");
    let data = user.answering(&changed, "diff -f - -o json");
    let data: Value = serde_json::from_str(&data.exits(1).stdout).unwrap();
    assert_eq!(data[0]["plan"]["destroy"], 1);
    assert_eq!((moto.object(key), moto.lock(key), ns.get("workspace", "w")), before);

    ns.apply(changed);
    assert_eq!(ns.held("w")["plan"]["changes"], data[0]["plan"]["changes"]);
    assert_eq!(user.furrow("plan w").text(), diff.stdout);
}

#[test]
fn diff_takes_modules_and_secrets_from_the_files_and_masks_the_secrets() {
    let ns = Stage::shared().namespace("diff-objects");
    let user = User::admin(&ns);
    let module = |hcl: &str| manifest("Module", "m", "spec", json!({"files": {"main.tf": hcl}}));
    ns.apply(module(DATA));
    ns.secret("s", json!({"text": "old-hunter2"}));
    let source = json!({"moduleRef": {"name": "m"}});
    ns.workspace("one", json!({"source": source, "varsFrom": [{"secretRef": {"name": "s"}}]}));
    ns.workspace(
        "two",
        json!({"source": source, "varsFrom": [{"configMapRef": {"name": "c", "optional": true}}]}),
    );
    ns.ready("one");
    ns.ready("two");

    let secret = manifest("Secret", "s", "stringData", json!({"text": "new-hunter2"}));
    let other = manifest("Service", "passed-over", "status", json!({}));
    user.answering(&(secret + &other), "diff -f -").exits(1).says("1 to change").omits("hunter2");
    let map = manifest("ConfigMap", "c", "data", json!({"text": "from-map"}));
    user.answering(&map, "diff -f -").exits(1).says(r#""one" -> "from-map""#);
    let emptied = user.answering(&module("variable \"text\" { default = 1 }"), "diff -f -");
    emptied.exits(1).says("# Workspace diff-objects/one").says("diff-objects/two").omits("hunter2");
    let without_secret = workspace("one", json!({"source": source}));
    user.answering(&without_secret, "diff -f -").exits(1).says("1 to change").omits("hunter2");
    user.furrow(["state", "show", "one", "terraform_data.x[\"a\"]"])
        .ok()
        .says("input")
        .omits("hunter2");
}

#[test]
fn diff_fails_above_one_and_says_why() {
    let ns = Stage::shared().namespace("diff-errors");
    let user = User::admin(&ns);
    ns.workspace("w", inline(DATA, json!({})));
    ns.ready("w");
    let changed = |more| workspace("w", inline(DATA, more));
    let cases = [
        ("a: [".to_owned(), "line 1"),
        ("a: 1".into(), "no apiVersion"),
        (String::new(), "no Workspace"),
        (changed(json!({"var": {"text": "x"}})), "unknown field \"spec.var\""),
        (changed(json!({"varsFrom": [{"secretRef": {"name": "absent"}}]})), "Secret absent"),
        (workspace("w", inline("locals {\n  a = (\n}", json!({}))), "main.tf:"),
        (workspace("w", on_s3(DATA, "diff-moved.tfstate", json!({}))), "migrateFrom"),
    ];
    for (manifest, cause) in cases {
        user.answering(&manifest, "diff -f -").exits(2).says(cause);
    }
    user.furrow("diff -f absent.yaml").exits(2).says("absent.yaml");
    user.furrow("diff --no-such-flag").exits(2);
    let mut moved = on_s3(DATA, "diff-moved.tfstate", json!({}));
    moved["backend"]["migrateFrom"] = ns.ready("w")["state"]["location"].clone();
    user.answering(&workspace("w", moved), "diff -f -").exits(0);

    // A bare `yes` is true to kubectl.
    let typed = changed(json!({"vars": {"text": "WORD"}})).replace("WORD", "yes # 예");
    let saved_on_windows = format!("\u{feff}{}", typed.replace('\n', "\r\n"));
    user.answering(&saved_on_windows, "diff -f -").exits(1).says("-> true");
}

#[test]
fn diff_plans_a_checkout_and_leaves_it_as_it_is() {
    let ns = Stage::shared().namespace("diff-checkout");
    let user = User::admin(&ns);
    let root = "module \"m\" { source = \"../../m\" }";
    let files = json!({"envs/prod/main.tf": root, "m/main.tf": DATA});
    ns.workspace("w", json!({"source": {"inline": files}, "path": "envs/prod"}));
    ns.ready("w");
    user.dir.write("repo/envs/prod/main.tf", root).write("repo/m/main.tf", DATA);
    user.furrow("diff w --source repo").exits(0);
    user.dir.write("repo/m/main.tf", DATA.replace("\"one\"", "\"edited\""));
    user.furrow("diff w --source repo").exits(1).says(r#""one" -> "edited""#);
    assert_eq!(walkdir::WalkDir::new(user.dir.path("repo")).into_iter().count(), 6);

    // What Git ignores would never reach the operator.
    user.dir.write("repo/.gitignore", "*_override.tf\n").write("repo/m/my_override.tf", "not HCL");
    user.furrow("diff w --source repo").exits(2).says("my_override.tf");
    assert!(
        std::process::Command::new("git")
            .args(["init", "-q"])
            .arg(user.dir.path("repo"))
            .status()
            .unwrap()
            .success()
    );
    user.furrow("diff w --source repo").exits(1).says("edited");
    user.furrow("diff w --source absent").exits(2).says("absent");
}

#[test]
fn diff_takes_an_upstreams_outputs_with_their_types_and_sensitivity() {
    let ns = Stage::shared().namespace("diff-upstream");
    let outputs = r#"output "names" { value = toset(["p", "q"]) }
      output "text" {
        value     = "hunter2"
        sensitive = true
      }"#;
    ns.workspace("up", inline(outputs, json!({})));
    ns.ready("up");
    let hcl = DATA.replace("toset(var.names)", "var.names");
    let down =
        workspace("down", inline(&hcl, json!({"varsFrom": [{"workspaceRef": {"name": "up"}}]})));
    let diff = User::admin(&ns).answering(&down, "diff -f -");
    diff.exits(1).says(r#"x["q"]"#).says("(sensitive").omits("hunter2");
}

#[test]
fn who_may_not_read_the_credentials_uses_their_own() {
    let (ns, moto) = (Stage::shared().namespace("diff-rights"), Stage::shared().moto);
    let spec = |text| on_s3(DATA, "diff-rights.tfstate", json!({"vars": {"text": text}}));
    ns.workspace("w", spec("one"));
    ns.ready("w");
    let mut user =
        User::with_rules(&ns, "reviewer", json!([reading(&["workspaces", "configmaps"])]));
    user.dir = user.dir.on(moto);
    let diff = user.answering(&workspace("w", spec("two")), "diff -f -");
    diff.exits(1).says(r#""one" -> "two""#).says("your own");
    assert_eq!(user.furrow("state list w").text(), "terraform_data.x[\"a\"]\n");

    let mut admin = User::admin(&ns);
    admin.dir = admin.dir.on(moto);
    admin.furrow("diff w").exits(0).says("Secret aws").omits("your own");
    admin.dir = admin.dir.env("AWS_CA_BUNDLE", Site::ca_file().display());
    admin.furrow("diff w --own-credentials").exits(0).says("your own");
    admin.furrow("state list w --own-credentials").ok().says("terraform_data.x");
    admin.dir.write("all/deep/w.yaml", workspace("w", spec("two")));
    admin.furrow("diff -f all").exits(2).says("hold no Workspace");
    admin.furrow("diff -R -f all").exits(1).says("1 to change");
}

#[test]
fn state_is_listed_and_shown_even_when_the_source_is_broken() {
    let ns = Stage::shared().namespace("plugin-state");
    let user = User::admin(&ns);
    let hcl = format!("{DATA}resource \"random_password\" \"p\" {{ length = 12 }}");
    ns.workspace("w", on_s3(&hcl, "plugin-state.tfstate", json!({})));
    ns.ready("w");
    let stored = Stage::shared().moto.state("plugin-state.tfstate");
    let password = text(&stored["resources"][0]["instances"][0]["attributes"]["result"]);
    let check = || {
        assert_eq!(
            user.furrow("state list w").text(),
            "random_password.p\nterraform_data.x[\"a\"]\n"
        );
        assert_eq!(
            user.furrow("state list w terraform_data.x -o json").json(),
            json!(["terraform_data.x[\"a\"]"])
        );
        user.furrow("state show w random_password.p").ok().says("length").omits(password);
    };
    check();
    user.furrow("state show w random_password.q").exits(1).says("no random_password.q");
    user.furrow("state list w module.m").exits(1).says("no module.m");
    ns.edit("w", inline("not HCL", json!({})));
    ns.stalled("w");
    check();
}
