//! Changes made by hand show without waiting for the interval. Each test has a region to itself.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::rig::{Failure, Point, Rig, Service, Side, Step};
use crate::support::*;

const NETWORK: &str = r#"
resource "aws_vpc" "main" {
  cidr_block = "10.0.0.0/16"
  tags       = { Owner = "platform" }
}
resource "aws_subnet" "a" {
  vpc_id     = aws_vpc.main.id
  cidr_block = "10.0.1.0/24"
}
resource "aws_security_group" "web" {
  vpc_id  = aws_vpc.main.id
  ingress = []
}
output "ids" { value = [aws_vpc.main.id, aws_subnet.a.id, aws_security_group.web.id] }
"#;

struct Watch {
    rig: Rig,
    region: &'static str,
}

impl Watch {
    fn start(name: &str, region: &'static str) -> Self {
        Self { rig: Rig::start(name, "--drift-watch=1s"), region }
    }

    /// Applies a Workspace, and returns its ids once the watch has settled.
    fn network(&self, name: &str, provider: &str) -> Value {
        let hcl =
            format!("provider \"aws\" {{\nregion = {:?}\n{provider}\n}}{NETWORK}", self.region);
        let more = json!({"interval": "1h", "credentials": {"secretRef": {"name": "aws"}}});
        self.rig.ns.workspace(name, inline(&hcl, more));
        let ids = self.rig.ns.ready(name)["outputs"]["ids"].take();
        self.settle();
        ids
    }

    fn by_hand(&self, operation: &str, parameters: Value) -> Value {
        Moto::shared().try_call(self.region, "ec2", operation, parameters).unwrap()
    }

    fn tag(&self, id: &Value, owner: &str) {
        let tags = json!([{"Key": "Owner", "Value": owner}]);
        self.by_hand("create_tags", json!({"Resources": [id], "Tags": tags}));
    }

    /// Waits for two whole sweeps and what they start, and returns how many runs there have been.
    fn settle(&self) -> f64 {
        let metric = |name| self.rig.leader().metric(name);
        let sweeps = metric("furrow_sweeps_total");
        eventually("the watch to settle", || {
            let is_quiet = metric("furrow_runs_in_progress") + metric("furrow_runs_waiting") == 0.;
            (metric("furrow_sweeps_total") >= sweeps + 3. && is_quiet).then_some(())
        });
        metric("furrow_runs_total")
    }

    fn drift(&self, name: &str) -> Vec<String> {
        let status = self.rig.ns.status(name, |it| has_condition(it, "Drifted", "True"));
        actions(&status["drift"]["resources"])
    }

    fn until_no_drift(&self, name: &str) {
        self.rig.ns.status(name, |it| has_condition(it, "Drifted", "False"));
    }
}

#[test]
fn a_change_by_hand_checks_its_own_workspace_and_an_unmanaged_one_checks_none() {
    let watch = Watch::start("watched", "eu-north-1");
    let (ids, _) = (watch.network("a", ""), watch.network("b", ""));
    let runs = watch.settle();
    let stray = watch.by_hand("create_vpc", json!({"CidrBlock": "10.9.0.0/16"}));
    watch.tag(&stray["Vpc"]["VpcId"], "somebody");
    watch.by_hand("create_network_interface", json!({"SubnetId": ids[1]}));
    watch.rig.proxy.take_calls(Service::Cloud);
    let sweeps = watch.rig.leader().metric("furrow_sweeps_total");
    assert_eq!(watch.settle(), runs);
    let calls = watch.rig.proxy.take_calls(Service::Cloud);
    let sweeps = watch.rig.leader().metric("furrow_sweeps_total") - sweeps;
    let asked = calls.iter().filter(|it| *it == "DescribeVpcs").count();
    assert!(asked as f64 <= sweeps + 2., "two Workspaces share each sweep: {calls:?}");

    watch.tag(&ids[0], "somebody");
    assert_eq!(watch.drift("a"), ["Update aws_vpc.main"]);
    assert_eq!(watch.settle(), runs + 1.);
    // The repair is undone before any sweep can see it.
    let held = watch.rig.proxy.trap(Point(Side::Before, Step::Sweep, 1)).caught();
    watch.rig.ns.approve("a", &watch.rig.ns.reconcile("a"));
    watch.until_no_drift("a");
    watch.tag(&ids[0], "somebody");
    drop(held);
    assert_eq!(watch.drift("a"), ["Update aws_vpc.main"]);
    watch.tag(&ids[0], "platform");
    watch.until_no_drift("a");

    let ssh = json!({"GroupId": ids[2], "IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": "0.0.0.0/0"});
    watch.by_hand("authorize_security_group_ingress", ssh.clone());
    assert_eq!(watch.drift("a"), ["Update aws_security_group.web"]);
    watch.by_hand("revoke_security_group_ingress", ssh);
    watch.until_no_drift("a");
    watch.by_hand("delete_security_group", json!({"GroupId": ids[2]}));
    assert_eq!(watch.drift("a"), ["Create aws_security_group.web"]);
}

#[test]
fn a_change_before_the_first_sweep_or_during_a_restart_is_not_missed() {
    let mut watch = Watch::start("unswept", "eu-west-3");
    let earlier = watch.network("earlier", "");
    watch.rig.end(0, Signal::KILL);
    watch.tag(&earlier[0], "somebody");
    watch.rig.add_replica();
    assert_eq!(watch.drift("earlier"), ["Update aws_vpc.main"]);

    let held = watch.rig.proxy.trap(Point(Side::Before, Step::Sweep, 1));
    let held = held.caught();
    let mut spec = watch.rig.ns.get("workspace", "earlier")["spec"].take();
    spec["workspace"] = "later".into();
    watch.rig.ns.workspace("later", spec);
    watch.tag(&watch.rig.ns.ready("later")["outputs"]["ids"][0], "somebody");
    drop(held);
    assert_eq!(watch.drift("later"), ["Update aws_vpc.main"]);
}

#[test]
fn the_watch_follows_a_role_and_without_the_permission_says_so_once() {
    let watch = Watch::start("refused", "ca-central-1");
    let role = "assume_role { role_arn = \"arn:aws:iam::123456789012:role/deploy\" }";
    let (ids, rig) = (watch.network("w", role), &watch.rig);
    let failed = || rig.leader().metric("furrow_sweeps_total{outcome=\"failed\"}");
    rig.proxy.fail(Service::Cloud, Failure::Denied);
    eventually("three sweeps to fail", || (failed() >= 3.).then_some(()));
    assert_eq!(rig.log_of("w").matches("lacks the permission ec2:Describe").count(), 1);
    assert!(has_condition(&rig.ns.get("workspace", "w")["status"], "Ready", "True"));

    watch.tag(&ids[0], "somebody");
    rig.proxy.heal();
    assert_eq!(watch.drift("w"), ["Update aws_vpc.main"]);
    rig.proxy.fail(Service::Cloud, Failure::Throttled);
    let has_slowed = || rig.leader().process.log().contains("slowing to 10.0 calls a second");
    eventually("the pace to halve", || has_slowed().then_some(()));
}

#[test]
fn sessions_of_one_role_share_one_sweep() {
    let watch = Watch::start("sessions", "ap-south-1");
    let role = |n| {
        let arn = "arn:aws:iam::123456789012:role/deploy";
        format!("assume_role {{\nrole_arn = {arn:?}\nsession_name = \"run-{n}\"\n}}")
    };
    let ids = Vec::from_iter((0..6).map(|n| watch.network(&format!("w{n}"), &role(n))));
    let (began, sweeps) =
        (std::time::Instant::now(), || watch.rig.leader().metric("furrow_sweeps_total"));
    let before = sweeps();
    let count = eventually("six sweeps", || Some(sweeps() - before).filter(|it| *it >= 6.));
    assert!(count <= began.elapsed().as_secs_f64() + 2., "more than one sweep in each period");
    watch.tag(&ids[5][0], "somebody");
    assert_eq!(watch.drift("w5"), ["Update aws_vpc.main"]);
}
