//! What a large apply writes, and what is left of it after a crash.

use std::time::Instant;

use rustix::process::Signal;
use serde_json::json;

use crate::chaos::round::interrupted;
use crate::fixtures::*;
use crate::rig::{Failure, Point, Rig, Side, Step};
use crate::support::*;

/// Three objects, each of which is made after the one before.
const CHAIN: &str = r#"
resource "terraform_data" "a" {}
resource "terraform_data" "b" { input = terraform_data.a.id }
resource "terraform_data" "c" { input = terraform_data.b.id }
"#;

fn state_writes(rig: &Rig) -> usize {
    rig.proxy.take_journal().iter().filter(|it| it.step == Step::StateWrite).count()
}

#[test]
fn two_thousand_creates_write_the_whole_state_only_every_ten_seconds() {
    let (rig, key, began) = (Rig::start("journal", ""), "journal.tfstate", Instant::now());
    // Ten at a time, this takes a minute. Each object takes a kilobyte, most of which is random.
    let hcl = r#"resource "time_sleep" "x" {
      count           = 2000
      create_duration = "300ms"
      triggers        = { for n in range(9) : n => base64sha512("${count.index} ${n}") }
    }"#;
    rig.ns.workspace("w", on_s3(hcl, key, json!({})));
    assert_eq!(rig.ns.ready("w")["state"]["resources"], 2000);
    let (seconds, writes) = (began.elapsed().as_secs() as usize, state_writes(&rig));
    let size = Moto::shared().object(key).unwrap().len();
    let steps = [Some(Step::StateWrite), Some(Step::JournalWrite), Some(Step::RecordWrite), None];
    let [states, journal, record, rest] = steps.map(|step| rig.proxy.bytes_sent(step));
    println!("In {seconds} s, a state of {size} bytes took {writes} writes and {states} bytes.");
    println!("The journal took {journal}, pending creates {record}, the plan and the log {rest}.");
    assert!(size > 1_950_000 && writes <= seconds / 10 + 2);
    assert!(states + journal < 20_000_000 * seconds.max(60) / 60);
}

#[test]
fn after_a_kill_the_journal_is_replayed_unless_somebody_else_has_written_the_state() {
    let (mut rig, moto) = (Rig::start("replay", "--grant-provisioners=local-exec"), Moto::shared());
    for (name, is_overwritten) in [("replayed", false), ("overwritten", true)] {
        let (gate, key) = (Gate::default(), format!("{name}.tfstate"));
        let last = gate.resource().replacen('{', "{\ninput = terraform_data.c.id", 1);
        // The first write is of the whole state. Holding the next leaves the rest to the journal.
        let second = rig.proxy.trap(Point(Side::Before, Step::StateWrite, 2));
        rig.ns.workspace(name, on_s3(&format!("{CHAIN}{last}"), &key, json!({"apply": "Auto"})));
        let second = second.caught();
        rig.end(0, Signal::KILL);
        second.fail(Failure::Cut);
        gate.open();
        assert!(!moto.object(&key).unwrap().contains(r#""name":"gate""#));
        if is_overwritten {
            let folder = Scratch::with_main(&Moto::backend_block(&key)).on(moto);
            folder.tofu("init").ok();
            folder.tofu("state rm -lock=false terraform_data.a").ok();
        }
        let stored = moto.object(&key);
        rig.add_replica();
        if is_overwritten {
            let stalled = rig.ns.stalled(name);
            assert_says(&stalled, "StateConflict", &["terraform_data.gate", "furrow-journal-"]);
            assert_eq!((moto.object(&key), moto.lock(&key)), (stored, None));
        } else {
            let status = rig.ns.ready(name);
            // Its provisioner was cut short, so the last object is tainted.
            assert_says(&status, "Applied", &["1 to add, 0 to change, 1 to destroy"]);
            assert!(interrupted(&status).is_empty());
        }
    }
}

#[test]
fn without_a_lock_every_change_goes_to_the_state_itself() {
    let (rig, gate) = (Rig::start("lockless", "--grant-provisioners=local-exec"), Gate::default());
    let last = gate.resource().replacen('{', "{\ninput = terraform_data.c.id", 1);
    let mut spec = on_s3(&format!("{CHAIN}{last}"), "lockless.tfstate", json!({}));
    spec["backend"]["s3"].as_object_mut().unwrap().remove("dynamodbTable");
    rig.ns.workspace("w", spec);
    gate.wait_until_reached();
    rig.ns.kubectl("get secrets").ok().omits("furrow-journal-");
    let has_all = || Moto::shared().object("lockless.tfstate").filter(|it| it.contains("tainted"));
    eventually("the last object to be stored", has_all);
    gate.open();
    rig.ns.ready("w");
}
