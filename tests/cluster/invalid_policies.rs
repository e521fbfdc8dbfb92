//! A WorkspacePolicy that the operator cannot read must not lift the limit that it was meant to set.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

/// `policy` has a mistake that the API server lets through. Such a policy may hold up every
/// namespace, so each test has a cluster of its own.
#[track_caller]
fn check(mut policy: Value) {
    let stage = Stage::start(json!({"env": [{"name": "SSL_CERT_FILE", "value": Site::ca_file()}]}));
    let (ns, site) = (stage.namespace("limited"), Site::start());
    let git = Repository::new(&site, "infra");
    git.commit(&[("main.tf", &saying("hello"))]);
    policy["sourceHosts"] = json!(["git.example.com"]);
    ns.object("WorkspacePolicy", "approved-hosts", "spec", policy);

    ns.workspace("w", from_git(&git, json!({})));
    assert_says(&ns.reconcile("w"), "NotAllowed", &["approved-hosts"]);
    assert_eq!(site.requests(""), 0);

    ns.object("WorkspacePolicy", "approved-hosts", "spec", json!({"sourceHosts": [site.host()]}));
    assert_eq!(ns.until("w", "Applied")["outputs"]["word"], "hello");
}

#[test]
fn a_policy_with_a_field_of_the_wrong_type_stops_downloads_until_it_is_fixed() {
    check(json!({"provisioners": {"local-exec": true}}));
}

#[test]
fn a_policy_with_an_invalid_selector_stops_downloads_until_it_is_fixed() {
    let name = "kubernetes.io/metadata.name";
    let requirement = json!({"key": name, "operator": "Equals", "values": ["limited"]});
    check(json!({"namespaceSelector": {"matchExpressions": [requirement]}}));
}
