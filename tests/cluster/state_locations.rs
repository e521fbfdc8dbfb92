//! A state's key is the one that OpenTofu computes, however the configuration spells it.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

/// Applies [`DATA`] with OpenTofu in the workspace `dev`, and returns the output `ids`.
fn apply_with_tofu(key: &str) -> Value {
    let cli = Scratch::with_main(&(Moto::backend_block(key) + DATA)).on(Moto::shared());
    cli.tofu("init").ok();
    cli.tofu("workspace new dev").ok();
    cli.tofu("apply -auto-approve").ok();
    cli.tofu("output -json ids").json()
}

fn in_dev(key: &str) -> Value {
    on_s3(DATA, key, json!({"workspace": "dev", "apply": "Auto"}))
}

#[test]
fn the_state_that_tofu_wrote_for_an_untidy_key_is_found() {
    let (ns, key) = (Stage::shared().namespace("untidy-key"), "./net/terraform.tfstate");
    let ids = apply_with_tofu(key);
    ns.workspace("w", in_dev(key));
    let status = ns.ready("w");
    assert_eq!((reason(&status), &status["outputs"]["ids"]), ("InSync", &ids));
    assert_eq!(status["state"]["location"], "s3://state/env:/dev/net/terraform.tfstate");
    assert_eq!(Moto::shared().object("env:/dev/./net/terraform.tfstate"), None);
}

#[test]
fn states_at_both_the_tidy_and_the_untidy_location_stall_the_workspace() {
    let (ns, moto) = (Stage::shared().namespace("two-states"), Moto::shared());
    let key = "./twice/terraform.tfstate";
    let locations = ["env:/dev/twice/terraform.tfstate", "env:/dev/./twice/terraform.tfstate"];
    apply_with_tofu(key);
    let other = Scratch::with_main(DATA);
    other.tofu("apply -auto-approve").ok();
    moto.put_object(locations[1], &other.read("terraform.tfstate"));
    let before = locations.map(|location| moto.state(location));

    ns.workspace("w", in_dev(key));
    let status = ns.reconcile("w");
    assert_says(&status, "StateConflict", &locations);
    assert!(has_condition(&status, "Stalled", "True"));
    assert_eq!(locations.map(|location| moto.state(location)), before);
}

#[test]
fn two_spellings_of_one_key_name_one_state() {
    let ns = Stage::shared().namespace("two-spellings");
    ns.workspace("first", in_dev("spelt/terraform.tfstate"));
    ns.ready("first");
    for (name, key) in
        [("dot", "./spelt/terraform.tfstate"), ("up", "a/../spelt/terraform.tfstate")]
    {
        ns.workspace(name, in_dev(key));
        assert_says(&ns.reconcile(name), "StateInUse", &["two-spellings/first"]);
    }
}
