//! An installation with Roles only, JSON logs and a network mirror, and a Prometheus that watches it.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::chart::rendered;
use crate::fixtures::*;
use crate::support::*;

struct Installation {
    operator: Operator,
    cluster: Cluster,
    mirror: Site,
}

static INSTALLATION: LazyLock<Installation> = LazyLock::new(|| {
    let (cluster, mirror) = (Cluster::start(), Site::start());
    let watched = ["shop", "monitored"].map(|name| cluster.namespace(name).name);
    let authority = json!({"ca.crt": fs::read_to_string(Site::ca_file()).unwrap()});
    cluster.namespace(OPERATOR_NAMESPACE).object("ConfigMap", "ca", "data", authority);
    cluster.install(&json!({
        "watchNamespaces": watched,
        "logFormat": "json",
        "providerMirror": {"url": mirror.url("/mirror")},
        // Nothing listens there, so all that works has gone round it.
        "proxy": {"http": "http://127.0.0.1:9", "https": "http://127.0.0.1:9"},
        "caBundle": {"configMapName": "ca"},
        "defaultPolicy": {"provisioners": ["local-exec"]},
        "planPolicies": {
            "denied": {"workspaceSelector": {"matchLabels": {"policy": "denied"}}, "rules": [{"name": "all"}]},
            "frozen": {"workspaceSelector": {"matchLabels": {"policy": "frozen"}}, "windows": [{"kind": "Deny"}]},
        },
    }));
    Installation { operator: Operator::start(&cluster), cluster, mirror }
});

fn namespace(name: &str) -> Namespace<'static> {
    Namespace::existing(&INSTALLATION.cluster, name)
}

#[test]
fn roles_are_enough_and_other_namespaces_are_left_alone() {
    let Installation { operator, cluster, .. } = &*INSTALLATION;
    cluster.kubectl("get clusterroles,clusterrolebindings").ok().omits("furrow");
    let (shop, other) = (namespace("shop"), cluster.namespace("other"));
    other.workspace("w", inline(DATA, json!({})));

    let hcl = r#"variable "names" { type = list(string) }
        resource "terraform_data" "x" {
          count = length(var.names)
          provisioner "local-exec" { command = "true" }
        }"#;
    shop.secret("names", json!({"names": r#"["a"]"#}));
    let more = json!({
        "varsFrom": [{"secretRef": {"name": "names"}}],
        "outputs": {"secretName": "w", "configMapName": "w"},
        "interval": "1d",
        "deletionPolicy": "Destroy",
    });
    shop.workspace("w", inline(hcl, more));
    assert_eq!(shop.ready("w")["state"]["resources"], 1);
    shop.secret("names", json!({"names": r#"["a", "b"]"#}));
    shop.status("w", |status| status["state"]["resources"] == 2);
    shop.delete("workspace", "w");

    // A WorkspacePolicy grants nothing here, and is not asked for.
    shop.grant(json!({"providers": ["hashicorp/external"]}));
    shop.workspace("more", inline(r#"data "external" "e" { program = ["true"] }"#, json!({})));
    assert_says(&shop.stalled("more"), "NotAllowed", &["hashicorp/external", "defaultPolicy"]);

    let untouched = other.get("workspace", "w");
    assert_eq!(untouched["status"], json!({"observedGeneration": -1}));
    assert_eq!(untouched["metadata"]["finalizers"], Value::Null);
    let log = operator.process().log();
    assert!(!log.to_lowercase().contains("forbidden"), "{log}");
}

#[test]
fn each_line_of_the_log_is_json() {
    let shop = namespace("shop");
    shop.workspace("logged", inline(DATA, json!({})));
    shop.ready("logged");
    let log = eventually("the Workspace to be logged", || {
        let log = INSTALLATION.operator.process().log();
        (log.contains("logged") && log.ends_with('\n')).then_some(log)
    });
    for line in log.lines() {
        let entry: Value = serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}"));
        assert!(entry["level"].is_string() && entry["timestamp"].is_string(), "{line}");
    }
}

#[test]
fn providers_come_from_a_network_mirror_with_its_own_authority() {
    let (mirror, base) = (&INSTALLATION.mirror, "/mirror/registry.opentofu.org/hashicorp/null");
    let executable = fs::read(provider_binary("null")).unwrap();
    let archives = json!({"archives": {format!("linux_{ARCH}"): {"url": "null.zip"}}});
    mirror.put(&format!("{base}/index.json"), json!({"versions": {"3.3.0": {}}}).to_string());
    mirror.put(&format!("{base}/3.3.0.json"), archives.to_string());
    mirror.put(&format!("{base}/null.zip"), zip(&[("terraform-provider-null", executable)]));
    let shop = namespace("shop");
    shop.workspace("mirrored", inline(r#"resource "null_resource" "x" {}"#, json!({})));
    assert_eq!(shop.ready("mirrored")["state"]["resources"], 1);
    assert_eq!(mirror.requests("null.zip"), 1);
}

#[test]
fn each_alert_finds_its_workspace_and_each_panel_has_data() {
    workspaces_in_every_state(&namespace("monitored"));
    let values = "metrics.alerts.enabled=true,metrics.job=mine";
    let rules = rendered(values, "PrometheusRule")[0]["spec"].take();
    let prometheus = Prometheus::start("mine", &INSTALLATION.operator.address(), &rules);
    let alerts = rules["groups"][0]["rules"].as_array().unwrap();
    let query_of = |name| text(&alerts.iter().find(|it| it["alert"] == name).unwrap()["expr"]);
    let found = |query: &str| -> Vec<String> {
        let series = prometheus.query(query).into_iter();
        let ours = series.filter(|it| it["namespace"] == "monitored");
        ours.map(|it| text(&it["name"]).to_owned()).collect()
    };
    let finds = |query: &str, name| eventually(query, || (found(query) == [name]).then_some(()));

    finds(query_of("FurrowWorkspaceStalled"), "stalled");
    finds(query_of("FurrowWorkspaceNotReady"), "failing");
    finds(query_of("FurrowWorkspaceDrifted"), "drifted");
    finds(query_of("FurrowWorkspaceUnstable"), "unstable");
    finds(query_of("FurrowApprovalWaiting"), "held");
    finds(query_of("FurrowPolicyDenied"), "denied");
    finds(query_of("FurrowWindowWaiting"), "frozen");
    let archive = query_of("FurrowArchiveFailing");
    eventually(archive, || prometheus.query(&archive.replace("> 0", "== 0")).pop());
    let overdue = query_of("FurrowCheckOverdue");
    assert_eq!(found(overdue), [""; 0]);
    finds(&overdue.replace("time()", "time() + 4 * 3600"), "hourly");
    let down = query_of("FurrowDown");
    assert!(prometheus.query(down).is_empty());
    assert_eq!(prometheus.query(&down.replace("mine", "another")).len(), 1);

    let dashboard = fs::read_to_string(repository("charts/furrow/files/dashboard.json")).unwrap();
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    for panel in dashboard["panels"].as_array().unwrap() {
        for target in panel["targets"].as_array().unwrap() {
            let query = text(&target["expr"]).replace("$__rate_interval", "1m");
            let query = query.replace("$job", "mine").replace("$namespace", "monitored");
            eventually(&query, || prometheus.query(&query).pop());
        }
    }
}

#[test]
fn the_metrics_that_are_served_are_those_that_are_documented() {
    let shop = namespace("shop");
    shop.workspace("counted", inline(DATA, json!({})));
    shop.ready("counted");
    shop.reconcile("counted");
    let names = |pattern, text: &str| -> BTreeSet<String> {
        Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()).collect()
    };
    let served = INSTALLATION.operator.metrics();
    assert_eq!(
        names(r"(?m)^(furrow_\w+?)(?:_bucket|_sum|_count)?[{ ]", &served),
        names(r"`(furrow_\w+)`", include_str!("../../docs/reference/monitoring.md")),
    );
}

fn workspaces_in_every_state(ns: &Namespace) {
    let publish = |word| {
        let outputs = json!({"word": {"type": "string", "value": word}});
        let state = json!({"version": 4, "serial": 1, "lineage": "l", "outputs": outputs});
        Moto::shared().put_object("monitored", &state.to_string());
    };
    publish("one");
    ns.credentials(Moto::shared());
    let drifting = remote_state("up", "monitored")
        + r#"resource "terraform_data" "x" { input = data.terraform_remote_state.up.outputs.word }"#;
    let restless = r#"resource "terraform_data" "x" { input = uuid() }"#;
    for (name, hcl, mut more) in [
        ("hourly", DATA, json!({"interval": "1h"})),
        ("stalled", "locals {", json!({})),
        ("suspended", "locals {", json!({})),
        ("held", DATA, json!({"apply": "Manual"})),
        ("failing", DATA, json!({"varsFrom": [{"secretRef": {"name": "absent"}}]})),
        ("unstable", restless, json!({})),
        ("drifted", &drifting, json!({"credentials": {"secretRef": {"name": "aws"}}})),
    ] {
        more.as_object_mut().unwrap().entry("interval").or_insert(json!("1d"));
        ns.workspace(name, inline(hcl, more));
    }
    for name in ["denied", "frozen"] {
        let mut workspace = manifest("Workspace", name, inline(DATA, json!({})));
        workspace["metadata"]["labels"] = json!({"policy": name});
        ns.apply(workspace);
    }
    ns.stalled("suspended");
    ns.edit("suspended", json!({"suspend": true}));
    ns.ready("drifted");
    publish("two");
    ns.reconcile("drifted");
}
