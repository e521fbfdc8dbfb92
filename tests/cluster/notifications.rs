//! Messages to Slack and to a webhook, with a server on loopback in the place of each.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

#[derive(Clone, Default)]
pub struct Inbox {
    /// The signature and the body of each request that was accepted.
    accepted: Arc<Mutex<Vec<(String, String)>>>,
    is_down: Arc<AtomicBool>,
}

impl Inbox {
    /// Starts a server, and creates the Notification `name` for it. `kind` is `slack` or `webhook`.
    pub fn of(ns: &Namespace, name: &str, kind: &str, mut spec: Value) -> Self {
        let (inbox, listener) =
            (Self::default(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("http://{}/private-path\n", listener.local_addr().unwrap());
        let this = inbox.clone();
        let receive = move |headers: HeaderMap, body: String| {
            let signature = headers.get("X-Furrow-Signature").map_or("", |it| it.to_str().unwrap());
            let is_down = this.is_down.load(Ordering::SeqCst);
            this.accepted.lock().unwrap().extend((!is_down).then(|| (signature.into(), body)));
            async move {
                (if is_down { StatusCode::IM_A_TEAPOT } else { StatusCode::OK }, "private reply")
            }
        };
        listener.set_nonblocking(true).unwrap();
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
                async {
                    let routes = axum::Router::new().fallback(receive);
                    axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await
                },
            )
        });
        ns.secret(name, json!({"url": url, "key": "signing-key"}));
        spec[kind] = json!({"secretRef": {"name": name}});
        ns.object("Notification", name, "spec", spec);
        inbox
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.accepted
            .lock()
            .unwrap()
            .iter()
            .map(|it| serde_json::from_str(&it.1).unwrap())
            .collect()
    }

    /// Waits for the event `last`, and returns all that a webhook has got, as `Event workspace`.
    #[track_caller]
    pub fn events_until(&self, last: &str) -> Vec<String> {
        eventually(last, || {
            let bodies = self.bodies();
            let events = bodies.iter().flat_map(|it| it["events"].as_array().unwrap());
            let events = Vec::from_iter(
                events.map(|it| format!("{} {}", text(&it["event"]), text(&it["workspace"]))),
            );
            events.iter().any(|it| it == last).then_some(events)
        })
    }
}

#[test]
fn each_message_is_sent_once_over_restarts_and_a_receiver_that_is_down_delays_no_run() {
    let mut stage = Stage::start(json!({}));
    let ns = stage.cluster.namespace("team");
    let inbox = Inbox::of(&ns, "hook", "webhook", json!({}));
    ns.workspace("w", inline(&saying("a-value"), json!({"apply": "Manual"})));
    let held = ns.held("w");
    assert_eq!(inbox.events_until("Held w"), ["Held w"]);
    ns.wait("notification", "hook", |it| it["status"]["lastSentAt"].is_string());
    let (signature, body) = inbox.accepted.lock().unwrap()[0].clone();
    let expected =
        Hmac::<sha2::Sha256>::new_from_slice(b"signing-key").unwrap().chain_update(&body);
    assert_eq!(signature, format!("sha256={}", hex::encode(expected.finalize().into_bytes())));
    let event = &inbox.bodies()[0]["events"][0];
    assert_eq!(event["planId"], held["plan"]["id"]);
    assert_eq!(event["command"], "kubectl furrow approve --namespace team w");
    assert!(text(&event["summary"]).ends_with("as apply is Manual."), "{event}");

    stage.operator.restart(Signal::KILL);
    inbox.is_down.store(true, Ordering::SeqCst);
    ns.approve_and_wait("w", &ns.reconcile("w"));
    let down =
        ns.wait("notification", "hook", |it| reason(&it["status"]) == "DeliveryFailed").to_string();
    assert!(["private", "418 ", "teapot"].iter().all(|it| !down.contains(it)), "{down}");
    stage.operator.restart(Signal::KILL);
    inbox.is_down.store(false, Ordering::SeqCst);
    inbox.events_until("Applied w");

    let failing = format!("{}output \"n\" {{ value = tonumber(\"a-value\") }}", saying("a-value"));
    ns.edit("w", inline(&failing, json!({})));
    ns.stalled("w");
    inbox.events_until("Failed w");
    ns.reconcile("w");
    ns.edit("w", inline(&saying("a-value"), json!({})));
    assert_eq!(
        inbox.events_until("Recovered w"),
        ["Held w", "Applied w", "Failed w", "Recovered w"]
    );
    assert!(!json!(inbox.bodies()).to_string().contains("a-value"));
}

#[test]
fn a_burst_is_one_message_in_slack_and_the_host_obeys_the_namespaces_policy() {
    let ns = Stage::shared().namespace("notify-burst");
    for name in ["a", "b", "c", "unselected"] {
        ns.workspace(name, inline(&saying("one"), json!({"apply": "Manual"})));
        ns.held(name);
    }
    ns.kubectl("label workspace a b c env=prod").ok();
    let selector = json!({"matchLabels": {"env": "prod"}});
    let inbox = Inbox::of(
        &ns,
        "slack",
        "slack",
        json!({"workspaceSelector": selector, "events": ["Held"]}),
    );
    let first = eventually("a message", || inbox.bodies().pop());
    assert!(
        text(&first["text"]).starts_with("Furrow: 3 Held\n")
            && !text(&first["text"]).contains("unselected")
    );

    ns.grant(json!({"sourceHosts": ["git.test"]}));
    ns.edit("a", inline(&saying("two"), json!({})));
    let refused = ns.wait("notification", "slack", |it| reason(&it["status"]) == "NotAllowed");
    assert!(!refused["status"].to_string().contains("private-path") && inbox.bodies().len() == 1);
}
