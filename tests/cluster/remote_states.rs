//! A Workspace that reads another's state with `terraform_remote_state` depends on it.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::{User, rows};
use crate::support::*;

/// A module that says the word of the state under `key`.
fn repeating(key: &str) -> String {
    remote_state("up", key) + &saying("${data.terraform_remote_state.up.outputs.word}")
}

/// Only a wake-up can run such a Workspace again within a test.
fn spec(hcl: &str, key: &str) -> Value {
    on_s3(hcl, key, json!({"interval": "24h", "deletionPolicy": "Destroy"}))
}

#[test]
fn a_reader_waits_for_its_upstream_is_woken_by_it_and_is_destroyed_before_it() {
    let (ns, git) = (Stage::shared().namespace("read-stack"), Repository::new(&Site::start(), "r"));
    let in_git = |name: &str| {
        let mut spec = from_git(&git, spec("", &format!("read-stack/{name}")));
        spec["path"] = name.into();
        spec["apply"] = if name == "network" { "Manual" } else { "Safe" }.into();
        spec
    };
    git.commit(&[
        ("network/main.tf", &saying("one")),
        ("app/main.tf", &repeating("read-stack/network")),
    ]);
    ns.workspace("network", in_git("network"));
    let held = ns.held("network");
    ns.workspace("app", in_git("app"));
    assert_says(&ns.until("app", "DependencyNotReady"), "DependencyNotReady", &["network"]);
    ns.approve("network", &held);
    assert_eq!(ns.says("app", "one")["impliedUpstreams"], json!(["read-stack/network"]));
    let user = User::admin(&ns);
    assert!(rows(&user.furrow("tree")).iter().any(|row| row.starts_with("└── app")));

    let commit = git.commit(&[("network/main.tf", &saying("two"))]);
    ns.approve("network", &ns.reconcile("network"));
    let status = ns.says("app", "two");
    assert!(text(&status["lastAppliedRevision"]).ends_with(&commit));
    let why = r#"Upstream: An output of Workspace read-stack/network has changed, "one" → "two""#;
    user.furrow("why app").ok().says(why);

    ns.edit("network", json!({"apply": "Auto"}));
    ns.kubectl("delete workspace network --wait=false").ok();
    assert_says(&ns.until("network", "DependentsRemain"), "DependentsRemain", &["read-stack/app"]);
    ns.delete("workspace", "app");
    ns.gone("network");
}

#[test]
fn without_consent_there_is_no_link_and_consent_applies_nothing_that_was_reported() {
    let [theirs, ours] = ["read-theirs", "read-ours"].map(|name| Stage::shared().namespace(name));
    theirs.workspace("up", spec(&saying("one"), "read-theirs/up"));
    theirs.ready("up");
    ours.workspace("w", spec(&repeating("read-theirs/up"), "read-ours/w"));
    assert_eq!(ours.says("w", "one")["impliedUpstreams"], Value::Null);
    let change_to = |word| {
        theirs.edit("up", inline(&saying(word), json!({})));
        theirs.says("up", word);
    };
    change_to("two");
    assert_eq!(causes(&ours.reconcile("w")["drift"]["resources"]), ["terraform_data.x: Data"]);

    theirs.kubectl("annotate workspace up furrow.dev/allow-namespaces=read-ours").ok();
    theirs.reconcile("up");
    ours.reconcile("w");
    let reported = ours.reconcile("w");
    assert_eq!(
        (reason(&reported), &reported["impliedUpstreams"]),
        ("DriftDetected", &json!(["read-theirs/up"]))
    );
    ours.approve_and_wait("w", &reported);
    change_to("three");
    ours.says("w", "three");
}

#[test]
fn its_own_state_a_circle_and_an_upstream_with_a_mistake_stall_nobody() {
    let ns = Stage::shared().namespace("read-circle");
    let key = |name: &str| format!("read-circle/{name}");
    for name in ["a", "b", "own", "broken", "reader"] {
        ns.workspace(name, spec(&saying("one"), &key(name)));
        ns.ready(name);
    }
    let read = |name: &str, other: &str| {
        ns.edit(name, inline(&(remote_state("other", &key(other)) + &saying("one")), json!({})));
        ns.until(name, "InSync");
    };
    for (name, other) in [("a", "b"), ("b", "a"), ("own", "own"), ("reader", "broken")] {
        read(name, other);
    }
    ns.edit("broken", json!({"dependsOn": [{"name": "broken"}]}));
    ns.until("broken", "DependencyCycle");
    assert_says(&ns.reconcile("reader"), "InSync", &[]);
    for name in ["a", "b", "own"] {
        ns.edit(
            name,
            json!({"source": {"inline": {"more.tf": r#"resource "terraform_data" "more" {}"#}}}),
        );
        let status = ns.status(name, |it| it["state"]["resources"] == 2);
        assert_eq!(status["impliedUpstreams"], Value::Null, "{name}");
    }

    // A dependency that the spec names wins over one in the other direction that is only read.
    ns.edit("broken", json!({"dependsOn": [{"name": "reader"}]}));
    ns.until("broken", "InSync");
    let status = ns.reconcile("reader");
    assert_eq!((reason(&status), &status["impliedUpstreams"]), ("InSync", &Value::Null));
}
