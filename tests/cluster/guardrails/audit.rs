//! The record of each apply, in the log and in the archive bucket.

use rustix::process::Signal;

use super::*;

/// The name and the text of each object that is archived for a Workspace, once there are `count`.
#[track_caller]
fn archived(workspace: &str, count: usize) -> Vec<(String, String)> {
    let query = json!({"Bucket": BUCKET, "Prefix": format!("audit/rail-audit/{workspace}/")});
    let listed = eventually("the archive", || {
        let listed = Moto::shared().call("s3", "list_objects_v2", query.clone());
        listed["Contents"].as_array().filter(|it| it.len() == count).cloned()
    });
    let read =
        |key: &str| (key.rsplit('/').next().unwrap().into(), Moto::shared().object(key).unwrap());
    listed.iter().map(|it| read(text(&it["Key"]))).collect()
}

#[test]
fn every_apply_leaves_a_record_that_outlives_its_workspace_and_its_operator() {
    let mut env = Moto::shared().credentials();
    env.insert("RUST_LOG".into(), "off".into());
    let mut stage = Stage::start(json!({
        "env": Value::from_iter(env.iter().map(|(name, value)| json!({"name": name, "value": value}))),
        "archiveBucket": {"name": BUCKET, "region": REGION, "prefix": "audit/"},
        "defaultPolicy": {"provisioners": ["local-exec"]},
    }));
    let ns = stage.cluster.namespace("rail-audit");
    ns.secret("text", json!({"text": "correct-horse"}));
    let more = json!({"varsFrom": [{"secretRef": {"name": "text"}}], "deletionPolicy": "Destroy"});
    ns.workspace("w", inline(DATA, more));
    ns.ready("w");
    ns.reconcile("w");
    ns.delete("workspace", "w");
    let logged = records(&stage.operator, "rail-audit", 2);
    for (record, kind, action) in
        [(&logged[0], "Apply", "Create"), (&logged[1], "Destroy", "Delete")]
    {
        let told = [
            &record["audit"],
            &record["workspace"],
            &record["outcome"],
            &record["changes"][0]["action"],
        ];
        assert_eq!(told, [kind, "w", "Applied", action]);
        assert!(record["changes"][0]["causes"][0].is_string() && record["finishedAt"].is_string());
    }
    let files = archived("w", 6);
    assert!(files.iter().all(|(_, text)| !text.contains("correct-horse")));
    for (at, name, part) in [
        (0, "log.txt", "Creation complete"),
        (1, "plan.txt", "will be created"),
        (5, "record.json", "Destroy"),
    ] {
        assert!(files[at].0 == name && files[at].1.contains(part), "{:?}", files[at]);
    }

    let gate = Gate::default();
    ns.workspace("killed", inline(&gate.resource(), json!({})));
    gate.wait_until_reached();
    stage.operator.restart(Signal::KILL);
    gate.open();
    let record = &records(&stage.operator, "rail-audit", 1)[0];
    assert_eq!([&record["workspace"], &record["outcome"]], ["killed", "Interrupted"]);
    let has_plan = |listed: Value| listed.to_string().contains("plan.txt").then_some(());
    let query = json!({"Bucket": BUCKET, "Prefix": "audit/rail-audit/killed/"});
    eventually("the plan", || {
        has_plan(Moto::shared().call("s3", "list_objects_v2", query.clone()))
    });
}
