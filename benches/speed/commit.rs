//! What a commit to the README costs 200 Workspaces that have one repository as their Flux source.

use std::collections::HashSet;
use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::check::NETWORK;
use crate::client::Client;
use crate::support::{FluxSource, Moto, Stage, metric};
use crate::{measure, target};

const ROOTS: usize = 200;
const COMMITS: usize = 3;

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> bool {
    println!("\nA commit that none of {ROOTS} Workspaces reads");
    let stage = Stage::start(json!({}));
    let (client, ns) = (Client::of(&stage).await, stage.namespace("monorepo"));
    let source = FluxSource::create(&ns, "v1", "GitRepository");
    let root = |n| {
        let call = "module \"network\" { source = \"../../modules/network\" }";
        (format!("live/w{n}/main.tf"), Moto::backend_block(&format!("w{n}")) + call)
    };
    let roots = Vec::from_iter((0..ROOTS).map(root));
    let commit = |number: usize| {
        let readme = number.to_string();
        let mut files =
            Vec::from_iter(roots.iter().map(|(path, hcl)| (path.as_str(), hcl.as_str())));
        files.extend([("modules/network/main.tf", NETWORK), ("README.md", &readme)]);
        source.pack(&readme, &files)
    };
    let first = commit(0);
    source.announce(&first);
    for n in 0..ROOTS {
        let spec = json!({
            "source": {"fluxRef": {"kind": "GitRepository", "name": "infra"}},
            "path": format!("live/w{n}"),
            "credentials": {"secretRef": {"name": "aws"}},
            "apply": "Never",
            "interval": "24h",
        });
        client.apply(&ns.name, &format!("w{n}"), spec).await;
    }
    until_all_are_at(&client, &first).await;
    // The start of the watch on the source has asked for a second check of the first Workspaces.
    while metric(&stage.operator.metrics(), "furrow_runs_waiting") > 0. {
        sleep(Duration::from_secs(1)).await;
    }
    sleep(Duration::from_secs(5)).await;

    let cpu = || measure::cpu(&measure::with_descendants(stage.operator.process().pid()));
    let plans = || metric(&stage.operator.metrics(), "furrow_runs_total");
    let (plans_before, mut most) = (plans(), Duration::ZERO);
    for artifact in (1..=COMMITS).map(commit) {
        let before = cpu();
        source.announce(&artifact);
        until_all_are_at(&client, &artifact).await;
        most = most.max(cpu().saturating_sub(before));
    }
    let plans = plans() - plans_before;
    target(&format!("{COMMITS} commits started {plans} plans (none)"), plans == 0.)
        & target(&format!("the dearest took {most:.2?} of CPU in all (2 s)"), most.as_secs() < 2)
}

async fn until_all_are_at(client: &Client, artifact: &Value) {
    let (mut versions, mut arrived) = (client.versions(), HashSet::new());
    while arrived.len() < ROOTS {
        let workspace = versions.next().await.expect("a watcher has no end");
        if json!(workspace.status)["lastAttemptedRevision"] == artifact["revision"] {
            arrived.insert(workspace.name_any());
        }
    }
}
