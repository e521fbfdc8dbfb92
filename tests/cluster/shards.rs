//! Two shards, as the chart sets them up, and Workspaces that move between them.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

fn label(ns: &Namespace, name: &str, shard: Option<&str>) {
    ns.patch("workspace", name, json!({"metadata": {"labels": {"furrow.dev/shard": shard}}}));
}

fn in_blue(name: &str, spec: Value) -> Value {
    let mut manifest = manifest("Workspace", name, spec);
    manifest["metadata"]["labels"] = json!({"furrow.dev/shard": "blue"});
    manifest
}

/// How many applies of a Workspace an operator has begun.
fn applies(operator: &Operator, path: &str) -> usize {
    operator.process().log().matches(&format!("workspace=\"{path}\" reason=Applying")).count()
}

#[test]
fn a_workspace_is_run_by_one_shard_at_a_time() {
    let stage = Stage::start(json!({"shards": ["blue"], "defaultPolicy": {"provisioners": true}}));
    let blue = Operator::of_deployment(&stage.cluster, "furrow-blue");
    let own = Namespace::existing(&stage.cluster, OPERATOR_NAMESPACE);
    own.kubectl("get lease furrow-operator furrow-operator-blue").ok();
    it_moves_between_two_runs(&stage, &blue);
    a_state_and_a_stack_belong_to_one_shard(&stage);
    it_is_taken_from_a_shard_that_has_frozen(&stage, &blue);
}

fn it_moves_between_two_runs(stage: &Stage, blue: &Operator) {
    let (ns, gate, main) = (stage.namespace("moving"), Gate::default(), &stage.operator);
    ns.workspace("w", on_s3(&format!("{DATA}{}", gate.resource()), "moving.tfstate", json!({})));
    gate.wait_until_reached();
    let lock = stage.moto.lock("moving.tfstate");
    label(&ns, "w", Some("blue"));
    // Blue has seen the label by the time that it has run a later Workspace.
    ns.apply(in_blue("later", inline(DATA, json!({}))));
    ns.ready("later");
    assert_eq!((applies(blue, "moving/later"), applies(main, "moving/later")), (1, 0));
    assert!(!blue.process().log().contains("moving/w\""));
    assert!(lock.is_some() && stage.moto.lock("moving.tfstate") == lock);

    gate.open();
    let moved = ns.until("w", "InSync");
    assert_eq!(
        (&moved["state"]["resources"], &moved["runs"][0]["outcome"]),
        (&json!(2), &json!("Applied"))
    );
    ns.edit("w", json!({"vars": {"text": "two"}}));
    assert_eq!(ns.ready("w")["outputs"], moved["outputs"]);
    assert_eq!((applies(main, "moving/w"), applies(blue, "moving/w")), (1, 1));
    assert!(blue.metrics().contains("name=\"w\"") && !main.metrics().contains("name=\"w\""));

    label(&ns, "w", Some("nobody"));
    eventually("blue to let go", || blue.process().log().contains("to=\"nobody\"").then_some(()));
    label(&ns, "w", None);
    ns.edit("w", json!({"vars": {"text": "three"}}));
    ns.ready("w");
    assert_eq!((applies(main, "moving/w"), applies(blue, "moving/w")), (2, 1));
}

fn a_state_and_a_stack_belong_to_one_shard(stage: &Stage) {
    let ns = stage.namespace("apart");
    let spec = on_s3(DATA, "apart.tfstate", json!({"deletionPolicy": "Destroy"}));
    ns.workspace("first", spec.clone());
    let made = ns.ready("first");
    ns.apply(in_blue("second", spec));
    ns.until("second", "StateInUse");
    ns.apply(in_blue("dependent", inline(DATA, json!({"dependsOn": [{"name": "first"}]}))));
    assert_says(&ns.stalled("dependent"), "NotAllowed", &["first", "another shard"]);
    label(&ns, "first", Some("blue"));
    ns.until("dependent", "Applied");
    ns.delete("workspace", "dependent");
    label(&ns, "first", None);
    ns.reconcile("first");
    ns.delete("workspace", "first");
    assert_eq!(ns.reconcile("second")["outputs"], made["outputs"]);
}

fn it_is_taken_from_a_shard_that_has_frozen(stage: &Stage, blue: &Operator) {
    let (ns, gate, key) = (stage.namespace("frozen"), Gate::default(), "frozen.tfstate");
    let next = "resource \"terraform_data\" \"next\" { depends_on = [terraform_data.gate] }";
    ns.apply(in_blue("w", on_s3(&(gate.resource() + next), key, json!({"apply": "Manual"}))));
    ns.approve("w", &ns.held("w"));
    gate.wait_until_reached();
    blue.process().signal(Signal::STOP);
    label(&ns, "w", None);
    let held = ns.reconcile("w");
    assert_says(&held, "AwaitingApproval", &[]);
    assert_eq!(stage.moto.lock(key), None);
    let stored = stage.moto.object(key);

    gate.open();
    blue.process().signal(Signal::CONT);
    let terms = || blue.process().log().matches("leading, and watching").count();
    eventually("blue to end its run and lead again", || (terms() == 2).then_some(()));
    assert!(!blue.process().log().contains("terraform_data.next: Creating"));
    assert_eq!(stage.moto.object(key), stored);
    assert_eq!(ns.approve_and_wait("w", &ns.reconcile("w"))["state"]["resources"], 2);
}
