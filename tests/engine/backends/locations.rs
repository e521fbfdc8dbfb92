//! States, locks and digests lie where OpenTofu puts them, however their paths are spelt.

use std::collections::BTreeSet;

use furrow::backend::s3_location;

use super::*;

/// Shows the locks while they are held: the apply waits for the file `go`.
const PAUSING: &str = r#"
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "touch started; until [ -e go ]; do sleep 0.05; done" }
}
output "id" { value = terraform_data.a.id }
"#;

const PLAIN: &str = r#"resource "terraform_data" "a" {}"#;

fn moto() -> &'static Moto {
    Moto::shared()
}

fn values(bucket: &str, key: &str) -> Value {
    json!({
        "bucket": bucket, "key": key, "dynamodb_table": LOCK_TABLE,
        "use_lockfile": true, "use_path_style": true,
    })
}

/// `values` as the arguments of a block or the attributes of an object.
fn arguments(values: &Value) -> String {
    values.as_object().unwrap().iter().map(|(name, value)| format!("{name} = {value}\n")).collect()
}

fn block(kind: &str, values: &Value) -> String {
    format!("terraform {{\nbackend {kind:?} {{\n{}}}\n}}\n", arguments(values))
}

/// A folder that `tool` has set up with this backend, in which `workspace` is selected.
fn folder(tool: &str, kind: &str, values: &Value, workspace: &str) -> Scratch {
    let scratch = Scratch::with_main(PLAIN).on(moto());
    run(&mut scratch.write("backend.tf", block(kind, values)).command(tool, "init")).ok();
    scratch.env("TF_WORKSPACE", workspace)
}

/// The bucket's keys, and the ids of the lock table's items for them, less the bucket's name.
fn contents(bucket: &str) -> BTreeSet<String> {
    let objects = moto().call("s3", "list_objects_v2", json!({"Bucket": bucket}));
    let keys = objects["Contents"].as_array().into_iter().flatten().map(|it| it["Key"].to_string());
    let items = moto().call("dynamodb", "scan", json!({"TableName": LOCK_TABLE}));
    let ids = items["Items"].as_array().unwrap().iter().filter_map(|item| {
        Some(format!("item {}", item["LockID"]["S"].as_str()?.strip_prefix(&format!("{bucket}/"))?))
    });
    keys.chain(ids).collect()
}

/// What the bucket and the table hold while `tool` applies, and afterwards.
fn traces(tool: &str, values: &Value, workspace: &str) -> [BTreeSet<String>; 2] {
    let bucket = values["bucket"].as_str().unwrap();
    moto().create_bucket(bucket);
    let scratch = folder(tool, "s3", values, workspace);
    let mut apply = scratch.write("main.tf", PAUSING).command(tool, "apply -auto-approve");
    let mut apply = Server::start(&mut apply);
    apply.wait_until(|| scratch.path("started").exists());
    let during = contents(bucket);
    scratch.write("go", "");
    assert!(apply.wait_for_exit().success());
    let after = contents(bucket);
    [&during - &after, after]
}

fn remote_state(values: &Value, workspace: &str) -> Scratch {
    let hcl = format!(
        "data \"terraform_remote_state\" \"it\" {{\nbackend = \"s3\"\nworkspace = {workspace:?}\n\
         config = {{\n{}}}\n}}\noutput \"id\" {{ value = data.terraform_remote_state.it.outputs.id }}",
        arguments(values)
    );
    Scratch::with_main(&hcl).on(moto())
}

#[test]
fn every_s3_location_is_the_one_that_tofu_computes() {
    let cases = [
        ("./net/terraform.tfstate", "env:", "dev"),
        ("./net//x/../terraform.tfstate", "env:", "default"),
        ("a/../net//서울 1.tfstate", "./x//y/z/..", "dev"),
        ("../../../net", "", "dev"),
        ("net", ".", "dev"),
    ];
    for (index, (key, prefix, workspace)) in cases.into_iter().enumerate() {
        let [theirs, ours] = ["tofu", "furrow"].map(|tool| {
            let mut values = values(&format!("spelt-{tool}-{index}"), key);
            values["workspace_key_prefix"] = json!(prefix);
            values
        });
        let [their_locks, their_state] = traces("tofu", &theirs, workspace);
        let [our_locks, our_state] = traces("furrow", &ours, workspace);
        assert_eq!(our_state, their_state, "{key} under {prefix}");
        assert!(their_locks.len() == 2 && our_locks.is_superset(&their_locks), "{our_locks:?}");

        let location = s3_location(&settings("s3", &theirs), workspace).unwrap();
        assert!(their_state.contains(&json!(location.splitn(4, '/').last()).to_string()));
        let scratch = folder("furrow", "s3", &theirs, workspace);
        scratch.write("main.tf", PAUSING).furrow("plan -detailed-exitcode").ok();
        let id = scratch.furrow("output -raw id").text();
        remote_state(&theirs, workspace).furrow("plan").ok().says(&id);
        // A key that climbs out of its workspace's folder has lost the workspace's name.
        if !key.starts_with("..") {
            scratch.furrow("workspace list").ok().says(&format!("* {workspace}"));
        }
    }
}

#[test]
fn a_local_state_is_where_tofu_puts_it() {
    let scratch = folder("tofu", "local", &json!({"workspace_dir": "absent/../states"}), "dev");
    scratch.tofu("apply -auto-approve").ok();
    assert!(scratch.path("states/dev/terraform.tfstate").exists());
    scratch.furrow("init").ok();
    scratch.furrow("state list").ok().says("terraform_data.a");
    scratch.furrow("plan -detailed-exitcode").ok();
    scratch.furrow("workspace list").ok().says("* dev");
}

#[test]
fn a_local_state_behind_a_link_is_still_found() {
    let scratch = folder("furrow", "local", &json!({"workspace_dir": "link/../states"}), "dev");
    let mut state = State::default();
    state.lineage = "old".into();
    scratch.write("far/away/file", "").write("far/states/dev/terraform.tfstate", state.to_bytes());
    std::os::unix::fs::symlink("far/away", scratch.path("link")).unwrap();
    scratch.furrow("apply -auto-approve").ok();
    assert!(scratch.read("far/states/dev/terraform.tfstate").contains("terraform_data"));
    assert!(!scratch.path("states/dev/terraform.tfstate").exists());
}

/// The default workspace's key is taken as written, so this reaches an untidy location by itself.
fn folder_at(key: &str) -> Scratch {
    folder("furrow", "s3", &values(BUCKET, key), "default")
}

async fn store(key: &str, workspace: &str) -> Store {
    let context = context(&Scratch::new(), moto().credentials());
    let backend = Backend::open(&settings("s3", &values(BUCKET, key)), &context).await;
    backend.unwrap().store(workspace).unwrap()
}

#[test]
fn a_state_at_the_untidy_location_is_found_and_can_be_moved() {
    folder_at("env:/dev/./old").furrow("apply -auto-approve").ok();
    let scratch = folder("furrow", "s3", &values(BUCKET, "./old"), "dev");
    scratch.furrow("workspace list").ok().says("* dev");
    scratch.write("more.tf", r#"output "id" { value = "found" }"#);
    scratch.furrow("apply -auto-approve").ok().says("0 added");
    assert_eq!(moto().object("env:/dev/old"), None);
    remote_state(&values(BUCKET, "./old"), "dev").furrow("plan").ok().says("found");

    scratch.write("backend.tf", block("s3", &values(BUCKET, "old")));
    scratch.furrow("init -migrate-state -force-copy").ok();
    assert_eq!(moto().state("env:/dev/old")["outputs"]["id"]["value"], "found");
    assert!(["env:/dev/old", "env:/dev/./old"].iter().all(|key| moto().lock(key).is_none()));
}

#[test]
fn two_states_are_refused_until_one_is_deleted() {
    let both = ["env:/dev/two", "env:/dev/./two"];
    for key in both {
        folder_at(key).furrow("apply -auto-approve").ok();
    }
    let before = both.map(|key| moto().object(key));
    let scratch = folder("furrow", "s3", &values(BUCKET, "./two"), "dev");
    let reader = remote_state(&values(BUCKET, "./two"), "dev");
    for outcome in [scratch.furrow("apply -auto-approve"), reader.furrow("plan")] {
        outcome.exits(1).says("s3://state/env:/dev/two").says("s3://state/env:/dev/./two");
    }
    assert_eq!(both.map(|key| moto().object(key)), before);
    moto().call("s3", "delete_object", json!({"Bucket": BUCKET, "Key": both[1]}));
    scratch.furrow("plan -detailed-exitcode").ok();
}

#[tokio::test]
async fn a_lock_at_either_location_excludes_and_can_be_taken_back() {
    let both = store("./locked", "dev").await;
    for key in ["env:/dev/locked", "env:/dev/./locked"] {
        let single = store(key, "default").await;
        assert!(both.is_at(&single.location()));
        let (dead, ours) = (LockInfo::new("Apply"), LockInfo::new("Apply"));
        single.lock(&dead, NOW).await.unwrap();
        assert!(matches!(both.lock(&ours, NOW).await, Err(Error::Locked { .. })));
        assert_eq!(both.holder().await.unwrap().unwrap().id, dead.id);
        both.force_unlock(&dead.id).await.unwrap();
        assert_eq!(both.holder().await.unwrap(), None);

        both.lock(&ours, NOW).await.unwrap();
        assert!(matches!(single.lock(&dead, NOW).await, Err(Error::Locked { .. })));
        both.unlock(&ours.id).await.unwrap();
    }
}

#[tokio::test]
async fn a_state_that_vanishes_from_the_untidy_location_is_missed_and_restored() {
    let (old, both) = (store("env:/dev/./gone", "default").await, store("./gone", "dev").await);
    old.write(&holding("a.a")).await.unwrap();
    both.fence(true).await.unwrap();
    assert_eq!(both.found_at(), old.location());
    assert!(matches!(old.write(&holding("a.b")).await, Err(Error::Conflict { .. })));

    moto().call("s3", "delete_object", json!({"Bucket": BUCKET, "Key": "env:/dev/./gone"}));
    assert!(matches!(both.read().await, Err(Error::Vanished { .. })));
    both.restore(&both.versions().await.unwrap()[0].id).await.unwrap();
    assert!(old.read().await.unwrap().unwrap().same_content(&holding("a.a")));
}
