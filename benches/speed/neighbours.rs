//! How long a Workspace waits beside others whose applies take long, or whose plans hang.

use std::net::{Ipv4Addr, TcpListener};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::client::Client;
use crate::support::{Stage, condition, has_condition};
use crate::target;

const APPLIES: usize = 50;
const HANGING: usize = 12;
const INTERVAL: u64 = 10;

/// An apply that uses two providers at once, and a third for `SLEEP`.
const SLEEPS: &str = r#"
resource "random_id" "a" { byte_length = 4 }
resource "null_resource" "b" { triggers = { id = random_id.a.hex } }
resource "time_sleep" "c" {
  create_duration = "SLEEP"
  triggers        = { id = null_resource.b.id }
}
"#;

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> bool {
    println!("\nBeside {APPLIES} long applies, and beside plans that hang in {HANGING} namespaces");
    let stage = Stage::start(json!({}));
    let client = Client::of(&stage).await;
    beside_applies(&stage, &client).await & beside_hanging_plans(&stage, &client).await
}

async fn beside_applies(stage: &Stage, client: &Client) -> bool {
    let (busy, other) = (stage.namespace("busy").name, stage.namespace("other").name);
    for name in (0..APPLIES).map(|n| format!("w{n}")) {
        time(client, &busy, &name, spec(&SLEEPS.replace("SLEEP", "1h")), is("Applying")).await;
    }
    let took = time(client, &other, "w", spec(&SLEEPS.replace("SLEEP", "0s")), is("Applied")).await;
    target(
        &format!("another namespace's apply started and ended within {took:.2?} (2 s)"),
        took.as_secs() < 2,
    )
}

async fn beside_hanging_plans(stage: &Stage, client: &Client) -> bool {
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let mut hanging = spec(r#"data "aws_vpcs" "all" {}"#);
    let mut healthy = hanging.clone();
    healthy["interval"] = format!("{INTERVAL}s").into();
    let url = format!("http://{}", silent.local_addr().unwrap());
    hanging["env"] = json!([{"name": "AWS_ENDPOINT_URL_EC2", "value": url}]);
    let neighbour = stage.namespace("healthy").name;
    time(client, &neighbour, "w", healthy, |it| has_condition(it, "Ready", "True")).await;

    let namespaces =
        Vec::from_iter((0..HANGING).map(|n| stage.namespace(&format!("hanging-{n}")).name));
    let mut statuses = client.statuses(&neighbour, "w").await;
    let mut checked = statuses.until(|_| true).await["lastCheckedAt"].take();
    let (mut last, mut gap) = (Instant::now(), Duration::ZERO);
    for namespace in &namespaces {
        client.apply(namespace, "w", hanging.clone()).await;
    }
    for _ in 0..6 {
        checked = statuses.until(|it| it["lastCheckedAt"] != checked).await["lastCheckedAt"].take();
        gap = gap.max(std::mem::replace(&mut last, Instant::now()).elapsed());
    }

    let (mut edited, mut suspended) = (hanging.clone(), hanging);
    (edited["env"], suspended["suspend"]) = (json!([]), true.into());
    let is_planning_again = |it: &Value| it["observedGeneration"] == 2;
    let edit = time(client, &namespaces[0], "w", edited, is_planning_again).await;
    let suspension = time(client, &namespaces[1], "w", suspended, is("Suspended")).await;
    let began = Instant::now();
    crate::support::Namespace::existing(&stage.cluster, &namespaces[2]).delete("workspace", "w");
    let deletion = began.elapsed();
    let ended = format!(
        "an edit ended a plan in {edit:.1?}, a suspension in {suspension:.1?}, and a deletion in {deletion:.1?} (5 s)"
    );
    let on_time = format!(
        "at most {gap:.1?} passed between two checks at an interval of {INTERVAL} s (15 s)"
    );
    target(&on_time, gap.as_secs() < INTERVAL + 5)
        & target(&ended, edit.max(suspension).max(deletion).as_secs() < 5)
}

/// Applies a Workspace, and returns how long it takes until its status is as `wanted`.
async fn time(
    client: &Client,
    namespace: &str,
    name: &str,
    spec: Value,
    wanted: impl Fn(&Value) -> bool,
) -> Duration {
    let (mut statuses, began) = (client.statuses(namespace, name).await, Instant::now());
    client.apply(namespace, name, spec).await;
    statuses.until(wanted).await;
    began.elapsed()
}

fn is(reason: &'static str) -> impl Fn(&Value) -> bool {
    move |status| condition(status, "Ready")["reason"] == reason
}

fn spec(hcl: &str) -> Value {
    json!({"source": {"inline": {"main.tf": hcl}}, "credentials": {"secretRef": {"name": "aws"}}})
}
