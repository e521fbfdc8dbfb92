//! How soon an event shows its drift, and what a flood of unrelated events costs beside a fleet.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use futures::StreamExt;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::client::Client;
use crate::support::{Moto, Stage, cloud_trail_event, has_condition, metric};
use crate::{measure, target};

const WORKSPACES: usize = 200;
const TRIALS: usize = 10;
const FLOOD: f64 = 1000.;
const FLOOD_FOR: Duration = Duration::from_secs(30);

/// A stand-in for SQS, since the emulator cannot serve a thousand messages a second.
#[derive(Default)]
struct Flood {
    waiting: VecDeque<String>,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> bool {
    println!("\nDrift events");
    let moto = Moto::shared();
    let url = moto.create_queue("bench");
    let (stage, client) = fleet(&url, moto.url(), TRIALS).await;
    let send = |body: String| moto.send_message(&url, body);
    let quiet = worst_wait(&client, "quiet", send).await;
    drop(stage);

    let flood = Arc::new(Mutex::new(Flood::default()));
    let (stage, client) = fleet(&url, &serve(flood.clone()).await, WORKSPACES).await;
    let cpu = || measure::cpu(&measure::with_descendants(stage.operator.process().pid()));
    let counter = |name| metric(&stage.operator.metrics(), name);
    let flooding = tokio::spawn(keep_flooding(flood.clone()));
    let (cpu_before, runs_before) = (cpu(), counter("furrow_runs_total"));
    sleep(FLOOD_FOR).await;
    let (cores, runs) = (
        (cpu() - cpu_before).div_duration_f64(FLOOD_FOR),
        counter("furrow_runs_total") - runs_before,
    );
    let rate = counter("furrow_drift_events_total") / FLOOD_FOR.as_secs_f64();
    let busy =
        worst_wait(&client, "busy", |body| flood.lock().unwrap().waiting.push_back(body)).await;
    flooding.abort();

    let limit = Duration::from_secs(2);
    let cost = format!(
        "{rate:.0} unrelated events a second beside {WORKSPACES} Workspaces took {cores:.2} cores, and started {runs} runs (none)"
    );
    target(
        &format!(
            "through the emulator's SQS, drift showed {quiet:.2?} after its event, at worst (2 s)"
        ),
        quiet < limit,
    ) & target(&cost, runs == 0. && rate > 0.95 * FLOOD)
        & target(
            &format!("within that flood it showed after {busy:.2?}, at worst (2 s)"),
            busy < limit,
        )
}

/// A stage whose operator reads `queue` from the SQS at `endpoint`, with Workspaces that each have a parameter.
async fn fleet(queue: &Value, endpoint: &str, size: usize) -> (Stage, Client) {
    let env = [
        ("AWS_ENDPOINT_URL", Moto::shared().url()),
        ("AWS_ENDPOINT_URL_SQS", endpoint),
        ("AWS_ACCESS_KEY_ID", "operator"),
        ("AWS_SECRET_ACCESS_KEY", "operator"),
    ];
    let env = env.map(|(name, value)| json!({"name": name, "value": value}));
    let stage = Stage::start(json!({"driftQueue": {"url": queue}, "env": env}));
    let (client, _) = (Client::of(&stage).await, stage.namespace("fleet"));
    for n in 0..size {
        let hcl = format!(
            "resource \"aws_ssm_parameter\" \"it\" {{\n name = \"/w{n}\"\n type = \"String\"\n value = \"one\"\n overwrite = true\n}}"
        );
        let spec = json!({"source": {"inline": {"main.tf": hcl}}, "credentials": {"secretRef": {"name": "aws"}}, "interval": "24h"});
        client.apply("fleet", &format!("w{n}"), spec).await;
    }
    let (mut versions, mut ready) = (client.versions(), HashSet::new());
    while ready.len() < size {
        let workspace = versions.next().await.expect("a watcher has no end");
        ready.extend(
            has_condition(&json!(workspace.status), "Ready", "True").then(|| workspace.name_any()),
        );
    }
    sleep(Duration::from_secs(5)).await;
    (stage, client)
}

/// The longest time from sending an event until the status has the drift with its author.
async fn worst_wait(client: &Client, value: &str, send: impl Fn(String)) -> Duration {
    let mut worst = Duration::ZERO;
    for n in 0..TRIALS {
        let (name, mut statuses) =
            (format!("/w{n}"), client.statuses("fleet", &format!("w{n}")).await);
        Moto::shared().call(
            "ssm",
            "put_parameter",
            json!({"Name": name, "Value": value, "Overwrite": true}),
        );
        let sent = Instant::now();
        send(cloud_trail_event("ssm:PutParameter", "alice", json!({"name": name})).to_string());
        statuses.until(|it| it["drift"]["resources"][0]["changedBy"].is_object()).await;
        worst = worst.max(sent.elapsed());
    }
    worst
}

async fn keep_flooding(flood: Arc<Mutex<Flood>>) {
    let (began, mut sent) = (Instant::now(), 0.);
    loop {
        while sent < began.elapsed().as_secs_f64() * FLOOD {
            let request = json!({"resourcesSet": {"items": [{"resourceId": format!("i-{sent}")}]}, "tagSet": {"items": [{"key": "Name", "value": "batch"}]}});
            flood
                .lock()
                .unwrap()
                .waiting
                .push_back(cloud_trail_event("ec2:CreateTags", "robot", request).to_string());
            sent += 1.;
        }
        sleep(Duration::from_millis(10)).await;
    }
}

/// Returns the stand-in's address. It answers as far as the operator needs.
async fn serve(flood: Arc<Mutex<Flood>>) -> String {
    let answer = move |headers: HeaderMap| {
        let flood = flood.clone();
        async move {
            // A request to SQS takes about this long.
            sleep(Duration::from_millis(15)).await;
            if !headers["x-amz-target"].as_bytes().ends_with(b"ReceiveMessage") {
                return json!({"Successful": [], "Failed": []}).to_string();
            }
            let waiting = &mut flood.lock().unwrap().waiting;
            let messages = waiting
                .drain(..waiting.len().min(10))
                .map(|it| json!({"Body": it, "ReceiptHandle": "r"}));
            json!({"Messages": Vec::from_iter(messages)}).to_string()
        }
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    address
}
