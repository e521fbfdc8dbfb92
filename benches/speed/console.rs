//! How soon the console answers beside a thousand Workspaces, and what open pages cost the operator.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::ResourceExt;
use serde_json::json;
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::sleep;

use crate::client::Client;
use crate::support::{Stage, Ui, has_condition, request};
use crate::{measure, target};

const TEAMS: usize = 10;
const PER_TEAM: usize = 100;
const LIMIT: Duration = Duration::from_millis(200);
const TRIALS: usize = 20;
/// Each person has one of each of these open.
const PAGES: [&str; 5] =
    ["/", "/?q=w1", "/find?q=abc", "/workspaces/team-0/w0", "/workspaces/team-1/w1/runs/1"];
const PEOPLE: usize = 10;
/// How often the script in a page asks again.
const POLL: Duration = Duration::from_secs(2);
const CHECKS: usize = 100;
/// How much longer a check may take with the pages open.
const SLOWDOWN: f64 = 1.1;

const OBJECTS: &str = r#"
variable "size" { default = "small" }
resource "terraform_data" "part" {
  count = 20
  input = "${var.size} ${count.index}"
}"#;

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> bool {
    println!("\nThe console");
    let stage = Stage::start(json!({}));
    let client = Client::of(&stage).await;
    fill(&stage, &client).await;
    let start = || Ui::start(stage.cluster.kubeconfig(), "");

    let ui = start();
    println!("The very first page, while the watch starts, took {:.0?}", load(ui.at("/")).await);
    sleep(POLL).await;
    let mut met = true;
    for (name, page) in
        [("the first page", PAGES[0]), ("a search by name", PAGES[1]), ("a search by id", PAGES[2])]
    {
        let mut worst = Duration::ZERO;
        for _ in 0..TRIALS {
            worst = worst.max(load(ui.at(page)).await);
        }
        met &= target(&format!("{name} took {worst:.1?}, at worst ({LIMIT:?})"), worst < LIMIT);
    }
    drop(ui);

    let before = median_check(&client).await;
    let (people, mut pages) = (Vec::from_iter((0..PEOPLE).map(|_| start())), JoinSet::new());
    for (n, url) in people.iter().flat_map(|ui| PAGES.map(|page| ui.at(page))).enumerate() {
        load(url.clone()).await;
        pages.spawn(keep_open(url, POLL.mul_f64(n as f64 / (PEOPLE * PAGES.len()) as f64)));
    }
    sleep(POLL * 2).await;
    let pids = Vec::from_iter(people.iter().map(|it| it.process.pid()));
    let (cpu, began) = (measure::cpu(&pids), Instant::now());
    let during = median_check(&client).await;
    let cores = (measure::cpu(&pids) - cpu).div_duration_f64(began.elapsed());
    assert!(pages.try_join_next().is_none(), "a page has failed");
    let text = format!(
        "a check took {during:.1?} with {} pages open, and {before:.1?} with none ({SLOWDOWN} times). The consoles took {cores:.2} cores",
        pages.len()
    );
    met & target(&text, during < before.mul_f64(SLOWDOWN))
}

/// Every Workspace is applied, and then each tenth holds the plan of an edit.
async fn fill(stage: &Stage, client: &Client) {
    let teams = Vec::from_iter((0..TEAMS).map(|n| stage.namespace(&format!("team-{n}")).name));
    let spec = json!({"source": {"inline": {"main.tf": OBJECTS}}, "interval": "24h"});
    let mut edited = spec.clone();
    (edited["apply"], edited["vars"]) = (json!("Manual"), json!({"size": "large"}));
    for (spec, step, is_ready) in [(spec, 1, "True"), (edited, 10, "False")] {
        for (team, n) in
            teams.iter().flat_map(|it| (0..PER_TEAM).step_by(step).map(move |n| (it, n)))
        {
            client.apply(team, &format!("w{n}"), spec.clone()).await;
        }
        let (mut versions, mut settled) = (client.versions(), HashSet::new());
        while settled.len() < TEAMS * PER_TEAM / step {
            let workspace = versions.next().await.expect("a watcher has no end");
            settled.extend(
                workspace
                    .uid()
                    .filter(|_| has_condition(&json!(workspace.status), "Ready", is_ready)),
            );
        }
    }
    sleep(Duration::from_secs(10)).await;
}

async fn load(url: String) -> Duration {
    answer(url, &[]).await
}

async fn keep_open(url: String, delay: Duration) {
    sleep(delay).await;
    loop {
        answer(url.clone(), &[("Furrow-Poll", "page")]).await;
        sleep(POLL).await;
    }
}

async fn answer(url: String, headers: &'static [(&str, &str)]) -> Duration {
    let timed = spawn_blocking(move || {
        let began = Instant::now();
        let reply = request(&format!("GET {url}"), headers, "");
        assert_eq!(reply.status, 200, "{}", reply.body);
        began.elapsed()
    });
    timed.await.unwrap()
}

/// From a request for a check until the status answers it.
async fn median_check(client: &Client) -> Duration {
    let (mut statuses, mut times) = (client.statuses("team-9", "w99").await, Vec::new());
    for _ in 0..CHECKS {
        sleep(Duration::from_millis(230)).await;
        let (token, began) = (uuid::Uuid::new_v4().to_string(), Instant::now());
        client.annotate("team-9", "w99", furrow::api::REQUESTED_AT, &token).await;
        statuses.until(|it| it["lastHandledReconcileAt"] == token).await;
        times.push(began.elapsed());
    }
    times.sort();
    times[CHECKS / 2]
}
