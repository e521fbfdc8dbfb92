//! Recovering from a failed apply never writes over another state, or in place of a lost one.

use std::thread;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::rig::Side::{After, Before};
use crate::rig::{Failure, Point, Rig, Step};
use crate::support::*;

/// A `terraform` block for the state under `key`, with `lock` in place of the DynamoDB table.
fn backend(key: &str, lock: &str) -> String {
    Moto::backend_block(key).replace(&format!("dynamodb_table = {LOCK_TABLE:?}"), lock)
}

fn spec(hcl: &str) -> Value {
    inline(hcl, json!({"apply": "Auto", "credentials": {"secretRef": {"name": "aws"}}}))
}

#[test]
fn a_parked_state_does_not_replace_what_tofu_wrote_at_the_same_serial() {
    let rig = Rig::start("same-serial", "--grant-provisioners=local-exec");
    let (moto, gate, key) = (Moto::shared(), Gate::default(), "same-serial.tfstate");
    let hcl = backend(key, "") + DATA;
    rig.ns.workspace("w", spec(&hcl));
    let next_serial = rig.ns.ready("w")["state"]["serial"].as_u64().unwrap() + 1;
    let cli = Scratch::with_main(&format!(r#"{hcl}resource "terraform_data" "by_tofu" {{}}"#));
    let cli = cli.env("AWS_ENDPOINT_URL", &rig.proxy.url);
    cli.tofu("init").ok();

    // Both start from one state. Furrow saves once, then tofu does, and then Furrow tries again.
    let furrows_second_write = thread::scope(|scope| {
        let tofus_write = rig.proxy.trap(Point(Before, Step::StateWrite, 1));
        scope.spawn(|| drop(cli.tofu("apply -auto-approve").text()));
        let _tofus_write = tofus_write.caught();
        let second_write = rig.proxy.trap(Point(Before, Step::StateWrite, 2));
        rig.ns.workspace("w", spec(&(hcl.clone() + &gate.resource())));
        let has_saved = || (moto.state(key)["serial"] == next_serial).then_some(());
        eventually("Furrow to save in the middle of its apply", has_saved);
        gate.open();
        second_write.caught()
    });
    let tofus = moto.state(key);
    assert!(tofus["serial"] == next_serial && tofus.to_string().contains("by_tofu"), "{tofus:#}");
    drop(furrows_second_write);
    assert_says(&rig.ns.stalled("w"), "StateConflict", &["furrow-parked-"]);

    let status = rig.ns.reconcile("w");
    assert_eq!(moto.state(key), tofus, "tofu's state was overwritten");
    assert_says(&status, "StateConflict", &["furrow-parked-"]);
}

#[test]
fn reclaiming_the_lock_of_a_state_that_is_gone_writes_no_state() {
    let (mut rig, moto, key) = (Rig::start("gone-state", ""), Moto::shared(), "gone-state.tfstate");
    rig.ns.workspace("w", spec(&(backend(key, "use_lockfile = true") + DATA)));
    rig.ns.ready("w");
    let trap = rig.proxy.trap(Point(After, Step::Lock, 1));
    rig.ns.edit("w", json!({"vars": {"text": "two"}}));
    let trap = trap.caught();
    rig.end(0, Signal::KILL);
    trap.fail(Failure::Cut);
    assert!(moto.object(&format!("{key}.tflock")).is_some());
    moto.call("s3", "delete_object", json!({"Bucket": BUCKET, "Key": key}));

    rig.add_replica();
    assert_says(&rig.ns.stalled("w"), "StateLost", &[key]);
    assert_says(&rig.ns.reconcile("w"), "StateLost", &[key]);
    assert_eq!(moto.object(key), None, "a state was written in place of the lost one");
}
