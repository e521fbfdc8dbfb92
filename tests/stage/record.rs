//! Makes a released operator store one of everything that it can, and then kills it.
//!
//! Each Workspace is named for the condition in which it is left. `tests/cluster/release` starts
//! today's operator on the result, and has a check for each.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::cluster::fixtures::*;
use crate::cluster::rig::Side::{After, Before};
use crate::cluster::rig::{Failure, Point, Proxy, Service, Step, Trap};
use crate::support::*;

const DATABASE: &str = r#"
resource "random_password" "admin" { length = 16 }
output "port" { value = 5432 }
output "password" {
  value     = random_password.admin.result
  sensitive = true
}
"#;

const DEPENDENT: &str = r#"
variable "port" {}
variable "password" {}
resource "terraform_data" "x" { input = [var.port, var.password] }
"#;

/// The variable ends up in an attribute, a key and an output. Each spells it differently, so that
/// masking one does not mask the others.
const SPREADS_A_VARIABLE: &str = r#"
variable "word" {}
resource "terraform_data" "x" { input = title(var.word) }
resource "terraform_data" "keyed" { for_each = toset([var.word]) }
output "word" { value = upper(var.word) }
"#;

const FAILS: &str = r#"
resource "terraform_data" "x" {
  provisioner "local-exec" { command = "exit 7" }
}
"#;

pub fn record() -> Release {
    let _port = reserve_release_port();
    let Stage { mut operator, cluster, moto } = Stage::start(json!({}));
    let emulator = moto.url().replace("http://", "");
    // The operator reaches the API server directly, so everything here is for the emulator.
    let proxy = Proxy::start_on(RELEASE_PORT, emulator.clone(), emulator);
    let ns = cluster.namespace(RELEASE_NAMESPACE);
    let mut credentials = moto.credentials();
    credentials.insert("AWS_ENDPOINT_URL".into(), proxy.url.clone());
    ns.secret("aws", json!(credentials));

    let first_crash = hold_an_apply(&ns, &proxy, "interrupted", Point(Before, Step::StateWrite, 1));
    operator.restart(Signal::KILL);
    first_crash.fail(Failure::Cut);
    ns.held("interrupted");

    settled(&ns);
    dependent(&ns);
    held(&ns);
    drifted(&ns, moto);
    failed(&ns);
    migrated(&ns);
    doomed(&ns);
    ns.workspace("untidy", on_s3(DATA, "./net/terraform.tfstate", json!({"workspace": "dev"})));
    ns.ready("untidy");

    let killed = hold_an_apply(&ns, &proxy, "killed", Point(Before, Step::StateWrite, 1));
    let locked = hold_an_apply(&ns, &proxy, "locked", Point(After, Step::Lock, 1));
    let parked = hold_an_apply(&ns, &proxy, "parked", Point(Before, Step::StateWrite, 1));
    proxy.fail(Service::S3, Failure::Expired);
    drop(parked);
    ns.until("parked", "StateNotSaved");
    operator.stop(Signal::KILL);
    killed.fail(Failure::Cut);
    locked.fail(Failure::Cut);

    // These go only now, so that the next operator has nothing but the release's copy of them.
    ns.kubectl("delete configmap/doomed secret/doomed").ok();
    Release::capture(&cluster, moto)
}

/// Applies the object `a`, then asks for `b` too, and holds that apply at `point`.
fn hold_an_apply(ns: &Namespace, proxy: &Proxy, name: &str, point: Point) -> Trap {
    ns.workspace(name, in_bucket(DATA, name, json!({})));
    ns.ready(name);
    let trap = proxy.trap(point);
    ns.edit(name, json!({"vars": {"names": ["a", "b"]}}));
    trap.caught()
}

/// Its state is in the default Secret. It has published outputs, two runs and a handled request.
fn settled(ns: &Namespace) {
    let outputs = json!({"secretName": "settled", "configMapName": "settled"});
    ns.workspace("settled", inline(DATA, json!({"apply": "Auto", "outputs": outputs})));
    ns.ready("settled");
    ns.edit(
        "settled",
        json!({"requests": [{"id": "r1", "replace": [r#"terraform_data.x["a"]"#]}]}),
    );
    ns.ready("settled");
}

/// Its upstream is suspended, so that the next operator cannot write the outputs afresh.
fn dependent(ns: &Namespace) {
    ns.workspace("upstream", inline(DATABASE, json!({"outputs": {"secretName": "upstream"}})));
    ns.ready("upstream");
    let more = json!({"varsFrom": [{"workspaceRef": {"name": "upstream"}}]});
    ns.workspace("dependent", in_bucket(DEPENDENT, "dependent", more));
    ns.ready("dependent");
    ns.edit("upstream", json!({"suspend": true}));
    ns.ready("upstream");
}

/// The plan takes a Secret's value out of the state, and only the record knows that it was one.
fn held(ns: &Namespace) {
    ns.secret("held", json!({"word": "canary-word"}));
    let more = json!({"apply": "Manual", "varsFrom": [{"secretRef": {"name": "held"}}]});
    ns.workspace("held", in_bucket(SPREADS_A_VARIABLE, "held", more));
    ns.approve_and_wait("held", &ns.held("held"));
    ns.edit("held", json!({"varsFrom": null, "vars": {"word": "plain"}}));
    ns.held("held");
    ns.delete("secret", "held");
}

/// An object has gone while the inputs stayed. Taken for an edit, that would be applied at once.
fn drifted(ns: &Namespace, moto: &Moto) {
    let more = json!({"apply": "Auto", "vars": {"names": ["a", "b"]}});
    ns.workspace("drifted", in_bucket(DATA, "drifted", more));
    ns.ready("drifted");
    let cli = Scratch::with_main(&Moto::backend_block("drifted.tfstate")).on(moto);
    cli.tofu("init").ok();
    cli.tofu(r#"state rm terraform_data.x["b"]"#).ok();
    assert!(has_condition(&ns.reconcile("drifted"), "Drifted", "True"));
}

/// Its apply has failed, and the replacement of the tainted object is held.
fn failed(ns: &Namespace) {
    ns.grant(json!({"provisioners": ["local-exec"]}));
    ns.workspace("failed", inline(FAILS, json!({})));
    ns.until("failed", "ApplyFailed");
    assert_says(&ns.reconcile("failed"), "AwaitingApproval", &["The last apply failed"]);
}

/// Its state has moved to the bucket, and `migrateFrom` is still in its spec.
fn migrated(ns: &Namespace) {
    ns.workspace("migrated", inline(DATA, json!({})));
    let from = ns.ready("migrated")["state"]["location"].take();
    ns.edit("migrated", in_bucket(DATA, "migrated", json!({"backend": {"migrateFrom": from}})));
    ns.ready("migrated");
}

/// It is to be destroyed on deletion, and so its ConfigMap and its Secret are copied.
fn doomed(ns: &Namespace) {
    ns.object("ConfigMap", "doomed", "data", json!({"main.tf": SPREADS_A_VARIABLE}));
    ns.secret("doomed", json!({"word": "kept-word"}));
    let more =
        json!({"deletionPolicy": "Destroy", "varsFrom": [{"secretRef": {"name": "doomed"}}]});
    let mut spec = in_bucket("", "doomed", more);
    spec["source"] = json!({"configMapRef": {"name": "doomed"}});
    ns.workspace("doomed", spec);
    ns.ready("doomed");
}

fn in_bucket(hcl: &str, name: &str, more: Value) -> Value {
    on_s3(hcl, &format!("{name}.tfstate"), more)
}
