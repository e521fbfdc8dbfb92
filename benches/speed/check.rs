//! A check of unchanged AWS resources in the running operator.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::client::Client;
use crate::measure::{self, Cost};
use crate::support::{DEADLINE, Moto, Scratch, Stage, has_condition};
use crate::target;

/// Five resources. Its output `ids` has theirs.
pub const NETWORK: &str = include_str!("network.tf");

const NAME: &str = "checked";
const CHECKS: u32 = 21;
const PLANS: usize = 3;

const VPC_MODULE: &str = "https://github.com/terraform-aws-modules/terraform-aws-vpc";
const VPC_COMMIT: &str = "82d1929e669efef4e2ad00611b8a68e7a56e049c";

pub struct Comparison {
    pub resources: u64,
    pub furrow: Cost,
    pub tofu: Cost,
    /// The part of Furrow's CPU time that is not its providers'.
    own_share: f64,
    /// Whether every check did its work.
    is_honest: bool,
}

pub fn five_resources() -> (bool, Comparison) {
    println!("\nA check of five unchanged AWS resources");
    let it = compare("five", [("main.tf".into(), NETWORK.into())].into());
    let (wall, cpu) =
        (it.furrow.times_faster_than(&it.tofu), it.tofu.cpu.div_duration_f64(it.furrow.cpu));
    let met =
        target(&format!("it takes {wall:.0} times less wall time (at least 30)"), wall >= 30.)
            & target(&format!("it takes {cpu:.0} times less CPU (at least 60)"), cpu >= 60.);
    (met & it.is_honest, it)
}

pub fn real_module() -> (bool, Comparison) {
    println!("\nA check of terraform-aws-modules/vpc");
    // This is the one thing here that needs the network, and so has the caller's environment.
    let (clone, origin) = (Scratch::new(), std::env::var("FURROW_VPC_MODULE"));
    let git = |args: &[&str]| {
        crate::support::run(std::process::Command::new("git").args(args).current_dir(clone.dir()))
            .text()
    };
    git(&["clone", "--quiet", "--bare", origin.as_deref().unwrap_or(VPC_MODULE), "."]);
    let names = git(&["ls-tree", "--name-only", VPC_COMMIT]);
    let names = names.lines().filter(|name| name.ends_with(".tf"));
    let files =
        names.map(|it| (format!("vpc/{it}"), git(&["show", &format!("{VPC_COMMIT}:{it}")])));
    let it = compare(
        "module",
        files.chain([("main.tf".into(), include_str!("vpc.tf").into())]).collect(),
    );
    let text = format!(
        "{} resources take {:.0} times less wall time, and {:.0}% of the CPU is Furrow's own (under 20%)",
        it.resources,
        it.furrow.times_faster_than(&it.tofu),
        it.own_share * 100.
    );
    (target(&text, it.own_share < 0.2) & it.is_honest, it)
}

pub fn own_tags() -> bool {
    println!("\nChecks of two Workspaces in turn, with the same default tags and with their own");
    let stage = Stage::start(json!({"awsCallRate": 10_000}));
    let [shared, own] = ["shared", "own"].map(|kind| {
        let (namespace, names) = (stage.namespace(kind), ["a", "b"]);
        for name in names {
            let tag = if kind == "own" { name } else { kind };
            let provider = format!(
                "provider \"aws\" {{\n default_tags {{ tags = {{ Root = {tag:?} }} }}\n}}\n"
            );
            let hcl = Moto::backend_block(&format!("{kind}-{name}")) + &provider + NETWORK;
            let credentials = json!({"secretRef": {"name": "aws"}});
            namespace.workspace(
                name,
                json!({"source": {"inline": {"main.tf": hcl}}, "credentials": credentials}),
            );
            namespace.ready(name);
            namespace.reconcile(name);
        }
        checks(&stage, kind, &names).0.cpu
    });
    let ratio = own.div_duration_f64(shared);
    let text = format!(
        "own tags take {own:.0?} of CPU, {ratio:.2} times the {shared:.0?} of shared ones (at most 3)"
    );
    target(&text, ratio <= 3.)
}

/// The first of the module's `ids` must have the tag `Owner`.
fn compare(name: &str, mut files: BTreeMap<String, String>) -> Comparison {
    let key = format!("{name}.tfstate");
    files.insert("backend.tf".into(), Moto::backend_block(&key));
    // Checks with no pause between them are far beyond what the limit is there to allow.
    let stage = Stage::start(json!({"awsCallRate": 10_000}));
    let namespace = stage.namespace("bench");
    let credentials = json!({"secretRef": {"name": "aws"}});
    namespace.workspace(NAME, json!({"source": {"inline": files}, "credentials": credentials}));
    let status = namespace.ready(NAME);
    let resources = status["state"]["resources"].as_u64().unwrap();
    namespace.reconcile(NAME);

    let serial = stage.moto.state(&key)["serial"].clone();
    let (furrow, own_cpu, fewest_requests) = checks(&stage, &namespace.name, &[NAME]);
    println!("\n{}\n| Furrow, in the operator | {furrow} |", Cost::HEADING);
    assert_eq!(stage.moto.state(&key)["serial"], serial);

    let scratch = Scratch::new().on(stage.moto);
    for (name, text) in &files {
        scratch.write(name, text);
    }
    scratch.tofu("init").ok();
    let before = stage.moto.requests();
    let plan = || scratch.command("tofu", "plan -no-color -lock=false -detailed-exitcode");
    let tofu =
        measure::median((0..PLANS).map(|_| measure::command(plan(), "No changes", DEADLINE)));
    println!("| `tofu plan` | {tofu} |\n\nOf Furrow's CPU time, {own_cpu:.1?} is its own.");
    let tofu_requests = (stage.moto.requests() - before) / PLANS;

    let tags = json!([{"Key": "Owner", "Value": "x"}]);
    let tag = json!({"Resources": [status["outputs"]["ids"][0]], "Tags": tags});
    stage.moto.call("ec2", "create_tags", tag);
    let noticed = has_condition(&namespace.reconcile(NAME), "Drifted", "True");
    let read =
        format!("each check sent AWS at least {fewest_requests} requests (tofu: {tofu_requests})");
    let is_honest = target(&read, fewest_requests as u64 > resources)
        & target("the next check found a tag that was changed outside", noticed);
    Comparison {
        resources,
        own_share: own_cpu.div_duration_f64(furrow.cpu),
        furrow,
        tofu,
        is_honest,
    }
}

/// The cost of one check, the operator's part of its CPU time, and the fewest requests that the
/// emulator got in any. The Workspaces of these `names` take turns.
#[tokio::main(flavor = "current_thread")]
async fn checks(stage: &Stage, namespace: &str, names: &[&str]) -> (Cost, Duration, usize) {
    let (client, pid) = (Client::of(stage).await, stage.operator.process().pid());
    let family = || measure::with_descendants(pid);
    let (cpu_before, own_before) = (measure::cpu(&family()), measure::own_cpu(pid));
    let (mut walls, mut fewest_requests) = (Vec::<Duration>::new(), usize::MAX);
    for round in 0..CHECKS {
        let (token, name) = (format!("bench-{round}"), names[round as usize % names.len()]);
        let mut statuses = client.statuses(namespace, name).await;
        let (requests_before, start) = (stage.moto.requests(), Instant::now());
        client.annotate(namespace, name, "reconcile.fluxcd.io/requestedAt", &token).await;
        let status = statuses.until(|status| status["lastHandledReconcileAt"] == token).await;
        walls.push(start.elapsed());
        let in_sync =
            has_condition(&status, "Ready", "True") && !has_condition(&status, "Drifted", "True");
        assert!(in_sync, "{status:#}");
        fewest_requests = fewest_requests.min(stage.moto.requests() - requests_before);
    }
    walls.sort();
    let cost = Cost {
        wall: walls[walls.len() / 2],
        cpu: (measure::cpu(&family()) - cpu_before) / CHECKS,
        memory: measure::memory(&family()),
        cut_short: false,
    };
    (cost, (measure::own_cpu(pid) - own_before) / CHECKS, fewest_requests)
}
