//! A Workspace that hangs, waits or crashes the operator says so, and holds up nobody else.

use std::net::{Ipv4Addr, TcpListener};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::rig::{Failure, Rig, Service};
use crate::support::*;

const ASKS_AWS: &str = r#"
variable "text" { default = "one" }
data "aws_vpcs" "all" {}
"#;

fn until_true(ns: &Namespace, name: &str, kind: &str) -> Value {
    ns.wait("workspace", name, |it| has_condition(&it["status"], kind, "True"))["status"].take()
}

#[test]
fn a_check_that_gets_no_answer_shows_as_overdue_and_yields_to_an_edit_a_suspension_and_a_deletion()
{
    let rig = Rig::start("hanging", "--concurrency=1");
    let ns = &rig.ns;
    ns.workspace("w", on_s3(ASKS_AWS, "hanging.tfstate", json!({"interval": "1s"})));
    ns.ready("w");
    // The provider tries again for half an hour, which is far longer than a test waits.
    rig.proxy.fail(Service::Cloud, Failure::Throttled);
    assert!(has_condition(&until_true(ns, "w", "Overdue"), "Ready", "True"));
    let metric = || rig.leader().metric("furrow_workspace_overdue");
    eventually("the metric", || (metric() == 1.).then_some(()));
    ns.workspace("neighbour", inline(DATA, json!({})));
    ns.ready("neighbour");

    ns.edit("w", json!({"vars": {"text": "two"}}));
    assert!(condition(&ns.until("w", "Progressing"), "Overdue").is_null());
    ns.edit("w", json!({"suspend": true}));
    ns.until("w", "Suspended");
    ns.edit("w", json!({"suspend": false}));
    ns.until("w", "Progressing");
    ns.delete("workspace", "w");
    assert!(!ns.event_reasons("w").contains(&"PlanFailed".into()));
}

#[test]
fn an_apply_that_waits_for_a_provider_says_so_and_holds_no_lock() {
    let rig = Rig::start("waiting", "--max-providers=2 --grace-period=3s");
    let sleeping = |time| format!(r#"resource "time_sleep" "x" {{ create_duration = "{time}" }}"#);
    rig.ns.workspace("first", on_s3(&sleeping("1h"), "waiting-1.tfstate", json!({})));
    rig.ns.until("first", "Applying");
    rig.ns.workspace("second", on_s3(&sleeping("0s"), "waiting-2.tfstate", json!({})));
    let status = until_true(&rig.ns, "second", "Waiting");
    assert!(text(&condition(&status, "Waiting")["message"]).contains("maxProviders"), "{status}");
    assert_eq!((reason(&status), Moto::shared().lock("waiting-2.tfstate")), ("Progressing", None));
    assert_eq!(rig.leader().metric("furrow_provider_waits{reason=\"process_limit\"}"), 1.);

    rig.ns.edit("second", json!({"suspend": true}));
    assert!(condition(&rig.ns.until("second", "Suspended"), "Waiting").is_null());
    assert_eq!(rig.leader().metric("furrow_provider_waits"), 0.);
}

#[test]
fn a_workspace_that_is_running_at_every_crash_runs_alone_and_then_stalls_by_name() {
    let (mut rig, silent) =
        (Rig::start("culprit", ""), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let url = format!("http://{}", silent.local_addr().unwrap());
    let env = json!([{"name": "AWS_ENDPOINT_URL_EC2", "value": url}]);
    rig.ns.workspace("w", on_s3(ASKS_AWS, "culprit.tfstate", json!({"env": env})));
    for crash in 1..=3 {
        let _request = silent.accept().unwrap();
        let is_alone = rig.leader().process.log().contains("runs alone");
        assert_eq!(is_alone, crash == 3);
        rig.end(0, Signal::KILL);
        if crash == 2 {
            rig.ns.workspace("neighbour", inline(DATA, json!({})));
        }
        rig.add_replica();
    }
    assert_says(&rig.ns.stalled("w"), "CrashesOperator", &["3 runs of Workspace culprit/w"]);
    assert!(rig.log_of("w").contains("was running when the operator died"));
    rig.ns.ready("neighbour");
    rig.ns.edit("w", json!({"env": null}));
    rig.ns.ready("w");
}
