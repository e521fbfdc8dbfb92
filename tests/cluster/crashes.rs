//! Crashes, hangs and outages, each at one chosen point. `chaos` has them at random ones.

use std::net::{Ipv4Addr, TcpListener};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::chaos::estate::{Estate, items};
use crate::chaos::round::interrupted;
use crate::fixtures::*;
use crate::rig::Side::{After, Before};
use crate::rig::{Failure, Point, Rig, Service, Step, Trap};
use crate::support::*;

const VPC: &str = r#"aws_vpc.it["a"]"#;

/// Applies the Workspace `w`, with one object of each type, and holds the reply that its VPC is made.
fn until_the_vpc_is_made(rig: &Rig) -> (Estate, Trap) {
    let (estate, trap) = (Estate::new(&rig.ns.name), rig.proxy.trap(Point(After, Step::Create, 1)));
    let mut spec = estate.spec();
    spec["vars"] = json!({"keys": ["a"]});
    rig.ns.workspace("w", spec);
    let trap = trap.caught();
    eventually("the log group to be stored", || (estate.strays().len() == 1).then_some(()));
    (estate, trap)
}

/// The names of Furrow's own Secrets of one kind.
fn kept(rig: &Rig, kind: &str) -> Vec<String> {
    let names = rig.ns.kubectl("get secrets -o jsonpath={.items[*].metadata.name}").text();
    names
        .split(' ')
        .filter(|it| it.starts_with(&format!("furrow-{kind}-")))
        .map(Into::into)
        .collect()
}

#[test]
fn a_standby_does_nothing_until_the_leader_goes() {
    let mut rig = Rig::start("standby", "");
    rig.add_replica();
    rig.replicas[1].wait_until_it("stands by");
    let holder =
        |rig: &Rig| rig.ns.get("lease", "furrow-operator")["spec"]["holderIdentity"].take();
    let first = holder(&rig);
    rig.ns.workspace("w", inline(DATA, json!({})));
    let made = rig.ns.ready("w");
    assert!(!rig.replicas[1].process.log().contains("standby/w"));
    assert_eq!(holder(&rig), first);

    assert!(rig.end(0, Signal::TERM).success());
    assert_ne!(holder(&rig), first, "the Lease is given up");
    rig.ns.edit("w", json!({"vars": {"text": "two"}}));
    let changed = rig.ns.ready("w");
    assert_says(&changed, "Applied", &["0 to add, 1 to change"]);
    assert_eq!(changed["outputs"], made["outputs"]);
}

#[test]
fn a_kill_in_a_create_frees_the_lock_and_holds_the_plan_until_the_import() {
    let mut rig = Rig::start("killed", "");
    let (estate, trap) = until_the_vpc_is_made(&rig);
    assert!(estate.lock().is_some() && !rig.leader().providers().is_empty());
    // This waits for the providers to end, too.
    rig.crash(trap);
    let held = rig.ns.held("w");
    assert_says(&held, "AwaitingApproval", &[VPC, "import block", "approve the plan"]);
    assert_eq!((interrupted(&held), estate.lock()), (vec![VPC.into()], None));
    assert!(rig.ns.event_reasons("w").contains(&"LockReclaimed".into()));

    rig.end(0, Signal::KILL);
    rig.add_replica();
    assert_eq!(interrupted(&rig.ns.reconcile("w")), [VPC]);
    rig.ns.edit("w", Estate::importing(&estate.strays()));
    let applied = rig.ns.approve_and_wait("w", &rig.ns.held("w"));
    assert_says(&applied, "Applied", &["1 to import", "1 to add"]);
    assert!(interrupted(&applied).is_empty());
    assert_eq!((estate.objects().len(), estate.strays()), (3, vec![]));
}

#[test]
fn a_dead_lock_is_freed_without_the_source_and_while_suspended() {
    let mut rig = Rig::start("sourceless", "");
    let (estate, trap) = until_the_vpc_is_made(&rig);
    rig.end(0, Signal::KILL);
    trap.fail(Failure::Cut);
    let source = json!({"inline": null, "moduleRef": {"name": "absent"}});
    rig.ns.edit("w", json!({"suspend": true, "source": source}));
    assert!(estate.lock().is_some());
    rig.add_replica();
    let resting = rig.ns.until("w", "Suspended");
    assert_eq!((interrupted(&resting), estate.lock()), (vec![VPC.into()], None));
}

#[test]
fn a_lock_that_was_taken_before_the_apply_began_is_freed_when_the_workspace_goes() {
    let (mut rig, key) = (Rig::start("early", ""), "early.tfstate");
    let trap = rig.proxy.trap(Point(After, Step::Lock, 1));
    rig.ns.workspace("w", on_s3(DATA, key, json!({})));
    let trap = trap.caught();
    rig.end(0, Signal::KILL);
    trap.fail(Failure::Cut);
    rig.ns.kubectl("delete workspace w --wait=false").ok();
    assert!(Moto::shared().lock(key).is_some());
    rig.add_replica();
    rig.ns.gone("w");
    assert_eq!(Moto::shared().lock(key), None);
}

#[test]
fn an_heir_is_held_for_the_interrupted_creates_of_the_workspace_before_it() {
    let mut rig = Rig::start("bequest", "");
    let (estate, trap) = until_the_vpc_is_made(&rig);
    rig.crash(trap);
    rig.ns.held("w");
    rig.ns.workspace("heir", rig.ns.get("workspace", "w")["spec"].take());
    rig.ns.until("heir", "StateInUse");
    rig.ns.delete("workspace", "w");
    assert_eq!(interrupted(&rig.ns.held("heir")), [VPC]);
    assert_eq!(estate.objects().len(), 2);
}

#[test]
fn a_state_that_a_silent_backend_will_not_take_is_parked_within_the_grace_period() {
    let mut rig = Rig::start("silent", "--grace-period=3s");
    let traps = [1, 2].map(|nth| rig.proxy.trap(Point(Before, Step::StateWrite, nth)));
    rig.ns.workspace("w", on_s3(DATA, "silent.tfstate", json!({})));
    let [first, second] = traps;
    let first = first.caught();
    assert!(rig.end(0, Signal::TERM).success());
    assert_eq!(kept(&rig, "parked").len(), 1);
    first.fail(Failure::Cut);
    second.fail(Failure::Cut);
    rig.add_replica();
    assert_says(&rig.ns.ready("w"), "InSync", &[]);
}

#[test]
fn at_most_64_creates_are_unsaved_and_an_approval_clears_their_names() {
    let mut rig = Rig::start("many", "");
    let trap = rig.proxy.trap(Point(Before, Step::StateWrite, 1));
    let hcl = r#"resource "terraform_data" "x" { count = 150 }"#;
    rig.ns.workspace("w", on_s3(hcl, "many.tfstate", json!({"apply": "Auto"})));
    let (trap, record) = (trap.caught(), kept(&rig, "record").remove(0));
    rig.ns.wait("secret", &record, |secret| {
        let record = BASE64_STANDARD.decode(text(&secret["data"]["record.json"])).unwrap();
        items(&serde_json::from_slice::<Value>(&record).unwrap()["creating"]).count() >= 64
    });
    rig.crash(trap);
    let held = rig.ns.held("w");
    assert_eq!(interrupted(&held).len(), 64);
    let applied = rig.ns.approve_and_wait("w", &held);
    assert_eq!((&applied["state"]["resources"], interrupted(&applied).len()), (&json!(150), 0));
}

#[test]
fn a_lock_that_somebody_else_took_after_a_crash_is_left_alone() {
    let (mut rig, moto, key) = (Rig::start("foreign", ""), Moto::shared(), "foreign.tfstate");
    let trap = rig.proxy.trap(Point(After, Step::DigestWrite, 1));
    rig.ns.workspace("w", on_s3(DATA, key, json!({})));
    let trap = trap.caught();
    rig.end(0, Signal::KILL);
    drop(trap);
    // As a Workspace of the same name in another cluster would hold it.
    let uid = rig.ns.get("workspace", "w")["metadata"]["uid"].take();
    let mut theirs = moto.lock(key).unwrap();
    theirs["Info"] = text(&theirs["Info"]).replace(text(&uid), "another").into();
    theirs["ID"] = "theirs".into();
    let id = json!({"S": format!("{BUCKET}/{key}")});
    let item = json!({"LockID": id, "Info": {"S": theirs.to_string()}});
    moto.call("dynamodb", "put_item", json!({"TableName": LOCK_TABLE, "Item": item}));
    let stored = moto.object(key);

    rig.add_replica();
    assert_says(&rig.ns.reconcile("w"), "StateLocked", &["forceUnlock: theirs"]);
    assert_eq!((moto.lock(key), moto.object(key)), (Some(theirs), stored));
    moto.call("dynamodb", "delete_item", json!({"TableName": LOCK_TABLE, "Key": {"LockID": id}}));
    assert_eq!(rig.ns.ready("w")["state"]["resources"], 1);
}

#[test]
fn a_provider_that_crashes_or_hangs_fails_its_run_and_the_create_is_named() {
    for (name, signal, why) in
        [("crashed", Signal::KILL, "SIGKILL"), ("hung", Signal::STOP, "hung, and was killed")]
    {
        let rig = Rig::start(name, "");
        let (estate, _trap) = until_the_vpc_is_made(&rig);
        rig.leader().signal_providers(signal);
        let held = rig.ns.held("w");
        assert_says(&held, "AwaitingApproval", &[VPC, "The last apply failed", why]);
        assert_eq!(estate.lock(), None);

        let import = format!("import -var keys=[\"a\"] {VPC} {}", estate.strays()[0].1);
        estate.cli("furrow", &rig.proxy.url, "init").ok();
        estate.cli("furrow", &rig.proxy.url, &import).ok();
        let applied = rig.ns.reconcile("w");
        assert_says(&applied, "Applied", &["1 to add"]);
        assert_eq!((estate.objects().len(), estate.strays()), (3, vec![]));
    }
}

#[test]
fn each_outage_is_reported_and_passes_by_itself() {
    let rig = Rig::start("outages", "");
    let (estate, trap) = until_the_vpc_is_made(&rig);
    rig.proxy.fail(Service::ApiServer, Failure::Cut);
    rig.proxy.cut_watches();
    drop(trap);
    eventually("the VPC to be stored", || estate.strays().is_empty().then_some(()));
    let complains = || rig.leader().process.log().matches("cannot renew the Lease").count() > 1;
    eventually("the operator to miss its Lease", || complains().then_some(()));
    assert_eq!(estate.objects().len(), 2, "what cannot be noted is not created");
    rig.proxy.heal();
    assert_eq!(rig.ns.ready("w")["state"]["resources"], 3);

    for (service, failure, reason, why) in [
        (Service::S3, Failure::ServerError, "BackendFailed", "InternalError"),
        (Service::S3, Failure::Expired, "CredentialsFailed", "ExpiredToken"),
        (Service::DynamoDb, Failure::Cut, "BackendFailed", "cannot read the digest"),
        (Service::Cloud, Failure::Throttled, "PlanFailed", "ThrottlingException"),
    ] {
        rig.proxy.fail(service, failure);
        let failed = rig.ns.reconcile("w");
        assert_says(&failed, reason, &[why]);
        assert!(has_condition(&failed, "Reconciling", "True"));
        rig.proxy.heal();
        assert_says(&rig.ns.ready("w"), "InSync", &[]);
    }
}

#[test]
fn a_plan_and_an_apply_end_at_their_time_limits() {
    let flags = "--plan-timeout=3s --apply-timeout=4s --grant-provisioners=local-exec";
    let (rig, gate, key) = (Rig::start("limits", flags), Gate::default(), "limits.tfstate");
    let (ns, silent) = (&rig.ns, TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let url = format!("http://{}", silent.local_addr().unwrap());
    let env = json!([{"name": "AWS_ENDPOINT_URL_STS", "value": url}]);
    let asking = r#"data "aws_caller_identity" "me" {}"#;
    ns.workspace("plan", on_s3(asking, "limits-plan.tfstate", json!({"env": env})));
    ns.workspace("apply", on_s3(&gate.resource(), key, json!({"apply": "Auto"})));

    assert_says(&ns.retrying("plan"), "TimedOut", &["The plan was stopped", "limit of 3s"]);
    ns.edit("plan", json!({"env": null}));
    let stopped = ns.status("apply", |it| message(it).contains("The apply was stopped"));
    assert_says(&stopped, "TimedOut", &["limit of 4s"]);
    assert_eq!(Moto::shared().state(key)["resources"][0]["name"], "gate");
    gate.open();
    ns.ready("apply");
    ns.ready("plan");
    assert_eq!(Moto::shared().lock(key), None);
}

#[test]
fn a_call_that_outlasts_the_grace_period_is_cut_short_and_named() {
    let mut rig = Rig::start("grace", "--grace-period=3s");
    let (estate, _trap) = until_the_vpc_is_made(&rig);
    assert!(rig.end(0, Signal::TERM).success());
    assert_eq!((estate.lock(), estate.objects().len()), (None, 2));
    rig.add_replica();
    assert_eq!(interrupted(&rig.ns.held("w")), [VPC]);
    assert!(!rig.ns.event_reasons("w").contains(&"LockReclaimed".into()));
}

#[test]
fn a_large_state_is_parked_across_a_restart_and_nothing_starts_meanwhile() {
    let (mut rig, moto, key) = (Rig::start("parked", ""), Moto::shared(), "parked-large.tfstate");
    // Hashes, so that it is over 1 MiB even when compressed.
    let hcl = r#"
      resource "terraform_data" "large" {
        input = sensitive(join("", [for it in setproduct(range(100), range(100)) : base64sha512(jsonencode(it))]))
      }
      output "id" { value = terraform_data.large.id }
    "#;
    let trap = rig.proxy.trap(Point(Before, Step::StateWrite, 1));
    rig.ns.workspace("w", on_s3(hcl, key, json!({})));
    let trap = trap.caught();
    rig.proxy.fail(Service::S3, Failure::Expired);
    drop(trap);
    assert_says(&rig.ns.retrying("w"), "StateNotSaved", &["furrow-parked-"]);
    assert!(kept(&rig, "parked").len() > 1 && moto.lock(key).is_some());

    rig.end(0, Signal::KILL);
    rig.add_replica();
    rig.ns.edit("w", inline(&format!("{hcl}{DATA}"), json!({})));
    assert_says(&rig.ns.retrying("w"), "StateNotSaved", &["furrow-parked-"]);
    assert_eq!(rig.log_of("w").matches("reason=Applying").count(), 1);
    rig.proxy.heal();
    let applied = rig.ns.ready("w");
    assert_says(&applied, "Applied", &["1 to add, 0 to change"]);
    assert_eq!(applied["state"]["resources"], 2);
    assert_eq!((kept(&rig, "parked"), moto.lock(key)), (vec![], None));
}
