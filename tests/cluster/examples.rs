//! The README's Workspace and the files of `examples/`, applied as they are.

use std::fs;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::*;

/// The namespace `default`, as `./dev up` leaves it.
fn namespace() -> &'static Namespace<'static> {
    static NAMESPACE: LazyLock<Namespace> = LazyLock::new(|| Stage::shared().playground());
    &NAMESPACE
}

fn moto() -> &'static Moto {
    Moto::shared()
}

fn example(name: &str) -> String {
    fs::read_to_string(repository("examples").join(name)).unwrap()
}

/// Waits for the Workspace, and sees that a second run finds nothing to do.
#[track_caller]
fn settles(name: &str) -> Value {
    let (first, second) = (namespace().ready(name), namespace().reconcile(name));
    assert!(has_condition(&second, "Ready", "True"), "{second:#}");
    assert!(!has_condition(&second, "Drifted", "True"), "{second:#}");
    assert_eq!(second["state"], first["state"]);
    second
}

fn cidr_of(region: &str, vpc: &Value) -> Value {
    let found = moto().try_call(region, "ec2", "describe_vpcs", json!({"VpcIds": [vpc]}));
    found.unwrap()["Vpcs"][0]["CidrBlock"].take()
}

#[test]
fn every_example_is_run_here() {
    for file in walkdir::WalkDir::new(repository("examples")).into_iter().map(Result::unwrap) {
        let name = file.path().strip_prefix(repository("examples")).unwrap();
        let call = format!("example({name:?})");
        // These folders have tests of their own, which use each whole.
        if ["gitops", "argocd-cm", "policies", "repository"].iter().any(|it| name.starts_with(it)) {
            continue;
        }
        assert!(file.path().is_dir() || include_str!("examples.rs").contains(&call), "{name:?}");
    }
}

#[test]
fn the_readme_has_a_valid_repository_and_makes_a_network() {
    let blocks = include_str!("../../README.md").split("```yaml").skip(1);
    let manifests = Vec::from_iter(blocks.map(|it| it.split_once("```").unwrap().0));
    let mut check = Stage::shared().cluster.command("kubectl", "apply --dry-run=server -f -");
    run_with_input(&mut check, manifests[0]).ok().says("repository.furrow.dev/infra");
    namespace().apply(manifests[1]);
    assert_eq!(cidr_of(REGION, &settles("network")["outputs"]["vpc_id"]), "10.0.0.0/16");
}

#[test]
fn a_web_server() {
    namespace().apply(example("web-server.yaml"));
    let status = settles("web");
    let ids = json!({"InstanceIds": [status["outputs"]["instance_id"]]});
    let found = moto().call("ec2", "describe_instances", ids);
    let address = found["Reservations"][0]["Instances"][0]["PublicIpAddress"].as_str().unwrap();
    assert_eq!(namespace().get("configmap", "web")["data"]["url"], format!("http://{address}"));
}

#[test]
fn a_shared_module() {
    namespace().apply(example("shared-module.yaml"));
    for (name, subnets) in [("staging", 1), ("production", 2)] {
        settles(&format!("network-{name}"));
        let state = moto().state(&format!("env:/{name}/network.tfstate"));
        assert_eq!(state["outputs"]["subnet_ids"]["value"].as_array().unwrap().len(), subnets);
    }
}

#[test]
fn adopting_what_exists() {
    let [ana, _] =
        ["ana", "bo"].map(|it| moto().call("iam", "create_user", json!({"UserName": it})));
    namespace().apply(example("adopt.yaml"));
    let held = namespace().held("adopt");
    assert_eq!([&held["plan"]["add"], &held["plan"]["destroy"]], [0, 0]);
    namespace().approve("adopt", &held);
    assert_eq!(settles("adopt")["state"]["resources"], 2);
    let adopted = &moto().state("adopt.tfstate")["resources"][0]["instances"][0];
    assert_eq!(adopted["attributes"]["unique_id"], ana["User"]["UserId"]);
}

#[test]
fn a_module_with_its_own_backend() {
    namespace().apply(example("own-backend.yaml"));
    assert_eq!(settles("own-backend")["state"]["location"], "s3://state/prod/logs.tfstate");
    let found =
        moto().call("logs", "describe_log_groups", json!({"logGroupNamePrefix": "/shop/prod"}));
    assert_eq!(found["logGroups"][0]["retentionInDays"], 90);
}

#[test]
fn bootstrapping_the_state_bucket() {
    namespace().apply(example("bootstrap/1-create.yaml"));
    let before = namespace().ready("bootstrap");
    let second = example("bootstrap/2-move.yaml");
    assert!(second.contains(before["state"]["location"].as_str().unwrap()), "{before:#}");
    namespace().apply(second);
    let after = settles("bootstrap");
    assert_eq!(after["state"]["location"], "s3://acme-state/bootstrap.tfstate");
    let object = json!({"Bucket": "acme-state", "Key": "bootstrap.tfstate"});
    let stored = moto().call("s3", "get_object", object);
    assert!(stored["Body"].as_str().unwrap().contains("aws_s3_bucket_versioning"));
}

#[test]
fn a_queue_of_cloud_trail_events() {
    namespace().apply(example("drift-events.yaml"));
    settles("drift-events");
    // The status hides this output here, as the Secret `proxy` holds the emulator's address.
    let queue = &moto().state("drift-events.tfstate")["outputs"]["queues"]["value"]["main"];
    let event = cloud_trail_event("sqs:PurgeQueue", "ana", json!({"queueUrl": "orders"}));
    let entry = json!({
        "Source": "aws.sqs", "DetailType": event["detail-type"], "Detail": event["detail"].to_string(),
    });
    moto().call("events", "put_events", json!({"Entries": [entry]}));
    let received = moto().call("sqs", "receive_message", json!({"QueueUrl": queue}));
    assert!(received["Messages"][0]["Body"].as_str().unwrap().contains("PurgeQueue"), "{received}");

    let targets = json!({"Rule": "furrow-drift"});
    let global = moto().try_call("us-east-1", "events", "list_targets_by_rule", targets).unwrap();
    let home_bus = format!("arn:aws:events:{REGION}:{ACCOUNT}:event-bus/default");
    assert_eq!(global["Targets"][0]["Arn"], home_bus);
}

#[test]
fn two_regions() {
    namespace().apply(example("two-regions.yaml"));
    let ids = &settles("two-regions")["outputs"]["vpc_ids"];
    assert_eq!(cidr_of("ap-northeast-2", &ids["primary"]), "10.11.0.0/16");
    assert_eq!(cidr_of("us-west-2", &ids["standby"]), "10.12.0.0/16");
}

#[test]
fn ansible_from_a_provisioner() {
    let sshd = Sshd::start();
    let known_hosts = format!("[127.0.0.1]:{} {}", sshd.port, sshd.keys.read("host.pub"));
    namespace().secret("ssh", json!({"id": sshd.keys.read("user"), "known_hosts": known_hosts}));
    namespace().kubectl("label namespace default example.com/provisioners=allowed").ok();
    let host = json!({"address": "127.0.0.1", "port": sshd.port, "user": sshd.user});
    let (manifest, made_up) =
        (example("provisioners.yaml"), "{address: web.example.com, user: ubuntu}");
    assert!(manifest.contains(made_up));
    namespace().apply(manifest.replace(made_up, &host.to_string()));
    settles("configure");
    assert_eq!(sshd.home.read("greeting.txt"), "Hello from Furrow\n");
}
