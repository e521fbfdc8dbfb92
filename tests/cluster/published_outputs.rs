//! The Secret and the ConfigMap that hold a Workspace's outputs are put back without a check being due.

use serde_json::json;

use crate::fixtures::*;
use crate::support::*;

/// Does `damage` to the object `out` of each kind, twice, and waits each time until it is whole.
#[track_caller]
fn check(name: &str, damage: impl Fn(&Namespace, &str)) {
    let ns = Stage::shared().namespace(name);
    let outputs = json!({"secretName": "out", "configMapName": "out"});
    ns.workspace("w", inline(&saying("hello"), json!({"interval": "24h", "outputs": outputs})));
    ns.ready("w");
    for kind in ["secret", "configmap", "configmap", "secret"] {
        let published = ns.get(kind, "out")["data"].take();
        damage(&ns, kind);
        ns.wait(kind, "out", |object| object["data"] == published);
    }
    assert_eq!(ns.times("w", "Applying").len(), 1);
}

#[test]
fn deleted_outputs_are_put_back_at_once() {
    check("outputs-deleted", |ns, kind| {
        ns.kubectl(["delete", kind, "out", "--wait=false"]).ok();
    });
}

#[test]
fn edited_outputs_are_put_back_at_once() {
    // The values are valid base64, so they suit a Secret too.
    let edit = json!({"data": {"word": "edit", "added": "more"}});
    check("outputs-edited", |ns, kind| ns.patch(kind, "out", edit.clone()));
}
