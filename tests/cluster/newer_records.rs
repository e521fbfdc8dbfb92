//! After a rollback, an operator meets records in a later format. It says so, and changes nothing.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::chaos::estate::items;
use crate::fixtures::*;
use crate::rig::Rig;
use crate::support::*;

/// Rewrites the record of the Workspace `w` as a later Furrow might, and returns the Workspace's UID.
fn make_record_newer(ns: &Namespace) -> String {
    let uid = text(&ns.get("workspace", "w")["metadata"]["uid"]).to_owned();
    let name = format!("furrow-record-{uid}");
    let stored = BASE64_STANDARD.decode(text(&ns.get("secret", &name)["data"]["record.json"]));
    let mut record: Value = serde_json::from_slice(&stored.unwrap()).unwrap();
    record["formatVersion"] = 99.into();
    record["fromTheFuture"] = json!({"worth": "keeping"});
    ns.patch("secret", &name, json!({"stringData": {"record.json": record.to_string()}}));
    uid
}

/// The name and version of each Secret that the operator keeps for a Workspace, its record included.
fn secrets_of(ns: &Namespace, uid: &str) -> Vec<String> {
    let list = ns.kubectl("get secrets -o json").json();
    let all = items(&list["items"]).map(|secret| &secret["metadata"]);
    let all = all.map(|it| format!("{} at {}", text(&it["name"]), text(&it["resourceVersion"])));
    all.filter(|secret| secret.contains(uid)).collect()
}

#[test]
fn a_workspace_with_a_newer_record_is_neither_applied_nor_destroyed() {
    let (mut rig, logs, key) = (Rig::start("newer", ""), Logs("newer"), "newer.tfstate");
    let more = json!({"apply": "Auto", "deletionPolicy": "Destroy"});
    rig.ns.workspace("w", on_s3(&logs.hcl(7), key, more));
    rig.ns.ready("w");
    rig.end(0, Signal::TERM);
    let uid = make_record_newer(&rig.ns);
    let before = (secrets_of(&rig.ns, &uid), Moto::shared().object(key), Some(7));
    rig.add_replica();

    let ns = &rig.ns;
    let assert_is_left_alone = |after: &str| {
        let status = ns.until("w", "RecordTooNew");
        assert!(has_condition(&status, "Ready", "False"), "after {after}: {status:#}");
        let now = (secrets_of(ns, &uid), Moto::shared().object(key), logs.days());
        assert_eq!(now, before, "after {after}");
    };
    assert_is_left_alone("the restart");
    ns.edit("w", inline(&logs.hcl(14), json!({})));
    assert_is_left_alone("an edit");
    ns.kubectl("delete workspace w --wait=false").ok();
    assert_is_left_alone("the deletion");
    assert_eq!(items(&ns.get("workspace", "w")["metadata"]["finalizers"]).count(), 1);
}

#[test]
fn a_newer_record_without_a_workspace_is_not_swept() {
    let mut rig = Rig::start("newer-orphan", "");
    rig.ns.workspace("w", inline(DATA, json!({"deletionPolicy": "Destroy"})));
    rig.ns.ready("w");
    rig.end(0, Signal::TERM);
    let uid = make_record_newer(&rig.ns);
    let before = secrets_of(&rig.ns, &uid);
    rig.ns.patch("workspace", "w", json!({"metadata": {"finalizers": null}}));
    rig.ns.delete("workspace", "w");

    rig.add_replica();
    // An operator sweeps before it runs any Workspace.
    rig.ns.workspace("unrelated", inline(DATA, json!({})));
    rig.ns.ready("unrelated");
    assert_eq!(secrets_of(&rig.ns, &uid), before);
}
