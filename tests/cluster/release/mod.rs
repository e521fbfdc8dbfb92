//! An upgrade loses nothing: today's operator starts on what each release stored.
//!
//! Each folder here is one release, written by `./dev record`. `tests/stage/record.rs` shows how
//! each Workspace came to be as it is. Events are not recorded, so every Event is from today.

use std::path::Path;
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustix::process::Signal;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::chaos::estate::items;
use crate::chaos::round::interrupted;
use crate::fixtures::*;
use crate::plugin_user::User;
use crate::support::*;

/// The create that the crashes cut short.
const SECOND_OBJECT: &str = r#"terraform_data.x["b"]"#;

/// A cluster and an emulator that hold what a release stored, with today's operator running.
struct Upgraded<'a> {
    release: Release,
    ns: Namespace<'a>,
    moto: &'a Moto,
    user: User,
}

#[test]
fn every_workspace_that_a_release_left_goes_on() {
    let entries = fs::read_dir(repository("tests/cluster/release")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let folders: Vec<_> = paths.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty(), "no release is recorded");
    folders.iter().for_each(|folder| upgrade_from(folder));
}

fn upgrade_from(folder: &Path) {
    let Stage { mut operator, cluster, .. } = Stage::start(json!({}));
    operator.stop(Signal::TERM);
    let _port = reserve_release_port();
    let (release, moto) = (Release::load(folder), Moto::start_on(RELEASE_PORT));
    release.restore(&cluster, &moto);
    operator.resume_in_new_pod();
    let ns = Namespace::existing(&cluster, RELEASE_NAMESPACE);
    let user = User::of(cluster.kubeconfig().into());
    let upgraded = &Upgraded { release, ns, moto: &moto, user };

    // Each has a thread, so that one failure does not hide the others.
    thread::scope(|scope| {
        for check in [
            a_settled_workspace_is_in_sync_and_repeats_no_request,
            kept_runs_are_read_and_the_next_run_follows_them,
            a_dependent_gets_the_stored_outputs,
            a_held_plan_stays_held_and_masked_until_it_is_approved,
            drift_is_not_taken_for_an_edit,
            a_failed_apply_is_still_explained,
            a_destroy_uses_the_kept_inputs,
            a_state_at_an_untidy_location_is_found,
            interrupted_creates_are_reported_until_an_approval,
            a_dead_lock_is_reclaimed,
            a_parked_state_is_saved,
        ] {
            scope.spawn(move || check(upgraded));
        }
    });
    // The operator must not outlive the emulator, whose port another run of the tests may get.
    operator.stop(Signal::TERM);
}

fn a_settled_workspace_is_in_sync_and_repeats_no_request(upgraded: &Upgraded) {
    upgraded.assert_unchanged("migrated");
    let (ns, status) = (&upgraded.ns, upgraded.assert_unchanged("settled"));
    assert_eq!(status["state"], upgraded.recorded_status("settled")["state"]);
    let published = ns.get("configmap", "settled")["data"]["ids"].take();
    assert_eq!(published, status["outputs"]["ids"].to_string());

    // The operator still knows that it published the Secret, and so takes it away.
    ns.edit("settled", json!({"outputs": {"secretName": null}, "vars": {"text": "two"}}));
    let changed = ns.ready("settled");
    assert_says(&changed, "Applied", &["0 to add, 1 to change, 0 to destroy"]);
    assert_eq!(changed["outputs"], status["outputs"]);
    ns.kubectl("get secret settled").exits(1).says("NotFound");
}

fn kept_runs_are_read_and_the_next_run_follows_them(upgraded: &Upgraded) {
    let recorded = &upgraded.recorded_status("settled")["runs"];
    let next = recorded[0]["number"].as_u64().unwrap() + 1;
    upgraded.ns.status("settled", |status| status["runs"][0]["number"] == next);
    let history = upgraded.plugin("history settled -o json").json();
    let outline = |run: &Value| [run["number"].clone(), run["summary"].clone()];
    assert!(items(&history).skip(1).map(outline).eq(items(recorded).map(outline)), "{history:#}");
    upgraded.plugin("plan settled --run 1").ok().says(r#"terraform_data.x["a"] will be created"#);
    upgraded.plugin("plan settled --run 2").ok().says("1 to add, 0 to change, 1 to destroy");
    upgraded.plugin("logs settled --run 2").ok().says("Creation complete");
}

fn a_dependent_gets_the_stored_outputs(upgraded: &Upgraded) {
    let ns = &upgraded.ns;
    upgraded.assert_unchanged("dependent");
    let outputs = r#"
      output "digest" { value = nonsensitive(sha256(var.password)) }
      output "sensitive" { value = [issensitive(var.password), issensitive(var.port)] }
    "#;
    ns.edit("dependent", json!({"source": {"inline": {"outputs.tf": outputs}}}));
    let password = ns.get("secret", "upstream")["data"]["password"].take();
    let digest = hex::encode(Sha256::digest(BASE64_STANDARD.decode(text(&password)).unwrap()));
    let expected = json!({"digest": digest, "sensitive": [true, false]});
    assert_eq!(ns.ready("dependent")["outputs"], expected);

    ns.edit("upstream", json!({"suspend": false}));
    upgraded.assert_unchanged("upstream");
}

fn a_held_plan_stays_held_and_masked_until_it_is_approved(upgraded: &Upgraded) {
    let (ns, held) = (&upgraded.ns, upgraded.assert_held("held"));
    assert_eq!(held["plan"]["summary"], upgraded.recorded_status("held")["plan"]["summary"]);
    upgraded.plugin("plan held").ok().says(r#"keyed["plain"] will be created"#);
    let applied = ns.approve_and_wait("held", &held);
    assert_says(&applied, "Applied", &["1 to add, 1 to change, 1 to destroy"]);
    let shown = ns.readable();
    assert!(!shown.to_lowercase().contains("canary-"), "a Secret's value is shown: {shown}");
}

fn drift_is_not_taken_for_an_edit(upgraded: &Upgraded) {
    let status = upgraded.ns.reconcile("drifted");
    assert!(has_condition(&status, "Drifted", "True"), "{status:#}");
    assert_eq!(actions(&status["drift"]["resources"]), [format!("Create {SECOND_OBJECT}")]);
    upgraded.assert_nothing_applied("drifted");
}

fn a_failed_apply_is_still_explained(upgraded: &Upgraded) {
    let held = upgraded.assert_held("failed");
    assert_says(&held, "AwaitingApproval", &["exit status 7"]);
}

fn a_destroy_uses_the_kept_inputs(upgraded: &Upgraded) {
    let ns = &upgraded.ns;
    assert_says(&ns.reconcile("doomed"), "InputMissing", &["doomed"]);
    assert_eq!(upgraded.stored_ids("doomed").len(), 2);
    ns.kubectl("delete workspace doomed --wait=false").ok();
    ns.gone("doomed");
    assert!(upgraded.stored_ids("doomed").is_empty());
}

fn a_state_at_an_untidy_location_is_found(upgraded: &Upgraded) {
    assert!(upgraded.release.bucket.contains_key("env:/dev/./net/terraform.tfstate"));
    let before = upgraded.assert_unchanged("untidy");
    upgraded.ns.edit("untidy", json!({"vars": {"text": "two"}}));
    assert_says(&upgraded.ns.ready("untidy"), "Applied", &["0 to add, 1 to change"]);
    let after = upgraded.ns.reconcile("untidy");
    assert_eq!((reason(&after), &after["outputs"]), ("InSync", &before["outputs"]));
}

/// The release had reported the create of `interrupted`. That of `killed` is in its record alone.
fn interrupted_creates_are_reported_until_an_approval(upgraded: &Upgraded) {
    for name in ["interrupted", "killed"] {
        let held = upgraded.assert_held(name);
        assert_eq!(interrupted(&held), [SECOND_OBJECT], "{name}");
        assert_eq!(upgraded.moto.lock(&format!("{name}.tfstate")), None, "{name}");
        let applied = upgraded.ns.approve_and_wait(name, &held);
        assert!(interrupted(&applied).is_empty(), "{applied:#}");
        upgraded.assert_has_both_objects(name);
    }
    assert!(upgraded.ns.event_reasons("killed").contains(&"LockReclaimed".into()));
}

fn a_dead_lock_is_reclaimed(upgraded: &Upgraded) {
    let status = upgraded.ns.reconcile("locked");
    assert!(has_condition(&status, "Ready", "True"), "{status:#}");
    assert!(upgraded.ns.event_reasons("locked").contains(&"LockReclaimed".into()));
    upgraded.assert_has_both_objects("locked");
}

fn a_parked_state_is_saved(upgraded: &Upgraded) {
    let status = upgraded.ns.reconcile("parked");
    assert_says(&status, "InSync", &[]);
    assert!(interrupted(&status).is_empty(), "{status:#}");
    upgraded.assert_nothing_applied("parked");
    upgraded.assert_has_both_objects("parked");
    let secrets = format!("get secrets -n {OPERATOR_NAMESPACE}");
    upgraded.ns.kubectl(secrets).ok().says("furrow-record-").omits("furrow-parked-");
}

impl Upgraded<'_> {
    fn recorded_status(&self, name: &str) -> &Value {
        let mut workspaces = self.release.workspaces.iter();
        &workspaces.find(|workspace| workspace["metadata"]["name"] == name).unwrap()["status"]
    }

    fn plugin(&self, args: &str) -> Outcome {
        self.user.furrow(format!("-n {RELEASE_NAMESPACE} {args}"))
    }

    /// The ids of the objects in a Workspace's state in the bucket.
    fn stored_ids(&self, name: &str) -> Vec<String> {
        ids_in(&self.moto.state(&format!("{name}.tfstate")))
    }

    /// Runs the Workspace, which must find the objects that it had, and returns its status.
    #[track_caller]
    fn assert_unchanged(&self, name: &str) -> Value {
        let (status, recorded) = (self.ns.reconcile(name), self.recorded_status(name));
        assert_says(&status, "InSync", &[]);
        assert_eq!(status["outputs"], recorded["outputs"], "{name}");
        assert_eq!(status["state"]["resources"], recorded["state"]["resources"], "{name}");
        self.assert_nothing_applied(name);
        status
    }

    /// Runs the Workspace, which must hold its plan, and returns its status.
    #[track_caller]
    fn assert_held(&self, name: &str) -> Value {
        let status = self.ns.reconcile(name);
        assert_says(&status, "AwaitingApproval", &[]);
        self.assert_nothing_applied(name);
        status
    }

    #[track_caller]
    fn assert_nothing_applied(&self, name: &str) {
        let events = self.ns.event_reasons(name);
        assert!(!events.contains(&"Applying".into()), "{name} has applied: {events:?}");
    }

    /// The state is unlocked, and has the object that the release stored and one more.
    #[track_caller]
    fn assert_has_both_objects(&self, name: &str) {
        let key = format!("{name}.tfstate");
        let recorded: Value = serde_json::from_str(&self.release.bucket[&key]).unwrap();
        let ids = self.stored_ids(name);
        assert_eq!((ids.len(), &ids[..1]), (2, &ids_in(&recorded)[..]), "{name}");
        assert_eq!(self.moto.state(&key)["lineage"], recorded["lineage"], "{name}");
        assert_eq!(self.moto.lock(&key), None, "{name}");
    }
}

fn ids_in(state: &Value) -> Vec<String> {
    let instances = items(&state["resources"]).flat_map(|resource| items(&resource["instances"]));
    instances.map(|instance| text(&instance["attributes"]["id"]).to_owned()).collect()
}
