//! An operator with other chart values, which these tests stop and start.

use std::fs;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::start);

/// It has an AWS identity, a default bucket and a default policy, and installs from [`REGISTRY`].
fn stage() -> MutexGuard<'static, Stage> {
    static STAGE: LazyLock<Mutex<Stage>> = LazyLock::new(|| {
        let config = new_dir("config").join("cli.tfrc");
        let mirror = format!("filesystem_mirror {{ path = {:?} }}", mirror());
        fs::write(
            &config,
            format!("provider_installation {{\n{mirror}\n{}\n}}", REGISTRY.method()),
        )
        .unwrap();
        let mut env = Moto::shared().credentials();
        env.insert("TF_CLI_CONFIG_FILE".into(), config.display().to_string());
        env.insert("SSL_CERT_FILE".into(), Site::ca_file().display().to_string());
        Mutex::new(Stage::start(json!({
            "env": Value::from_iter(env.iter().map(|(name, value)| json!({"name": name, "value": value}))),
            "providerMirror": {},
            "defaultBucket": {"name": BUCKET, "region": REGION, "dynamodbTable": LOCK_TABLE},
            "defaultPolicy": {"provisioners": ["local-exec"], "providers": [REGISTRY.provider("*")]},
        })))
    });
    STAGE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn the_default_bucket_is_the_only_use_of_the_operators_identity() {
    let stage = stage();
    let ns = stage.cluster.namespace("default-bucket");
    ns.workspace("w", inline(DATA, json!({})));
    let key = "default-bucket/w.tfstate";
    let status = ns.ready("w");
    assert_eq!(status["state"]["location"], format!("s3://state/{key}"));
    assert_eq!(stage.moto.state(key)["outputs"]["ids"]["value"], status["outputs"]["ids"]);

    // These have the emulator's address and a region, but no keys.
    let env = json!([
        {"name": "AWS_ENDPOINT_URL", "value": stage.moto.url()},
        {"name": "AWS_REGION", "value": REGION},
    ]);
    let remote = format!(
        r#"data "terraform_remote_state" "r" {{
          backend = "s3"
          config  = {{ bucket = "{BUCKET}", key = "{key}" }}
        }}"#
    );
    for (name, hcl, mut more) in [
        ("backend", DATA, json!({"backend": {"s3": {"bucket": BUCKET, "key": key}}})),
        ("migrate", DATA, json!({"backend": {"migrateFrom": status["state"]["location"]}})),
        ("remote", remote.as_str(), json!({})),
        ("provider", "data \"aws_caller_identity\" \"me\" {}", json!({})),
    ] {
        more["env"] = env.clone();
        ns.workspace(name, inline(hcl, more));
        let failed = ns.status(name, |status| has_condition(status, "Ready", "False"));
        assert!(message(&failed).contains("credential"), "{failed:#}");
        ns.delete("workspace", name);
    }
}

#[test]
fn versions_stay_as_first_chosen_across_a_restart() {
    let mut stage = stage();
    let null = fs::read(provider_binary("null")).unwrap();
    let publish = |version: &str| {
        let output = format!("output \"version\" {{ value = {version:?} }}");
        REGISTRY.publish_module("net", version, &[("main.tf", &output)]);
        REGISTRY.publish_provider("null", version, &null);
    };
    let spec = |constraint: &str| {
        let hcl = format!(
            r#"terraform {{
              required_providers {{
                null = {{ source = "{}", version = "{constraint}" }}
              }}
            }}
            resource "null_resource" "n" {{}}
            module "net" {{
              source  = "{}"
              version = "{constraint}"
            }}
            output "version" {{ value = module.net.version }}"#,
            REGISTRY.provider("null"),
            REGISTRY.module("net"),
        );
        inline(&hcl, json!({"apply": "Auto", "drift": "Correct"}))
    };
    publish("1.0.0");
    let ns = stage.cluster.namespace("versions");
    ns.workspace("w", spec("~> 1.0"));
    let first = ns.ready("w");
    assert_eq!(first["outputs"]["version"], "1.0.0");
    let downloads = REGISTRY.site.requests("null/1.0.0/provider.zip");

    publish("1.1.0");
    assert!(stage.operator.stop(Signal::TERM).success());
    stage.operator.resume_in_new_pod();
    let ns = Namespace::existing(&stage.cluster, "versions");
    let after = ns.reconcile("w");
    assert_says(&after, "InSync", &[]);
    assert_eq!((&after["outputs"], &after["state"]), (&first["outputs"], &first["state"]));
    assert!(REGISTRY.site.requests("null/1.0.0/provider.zip") > downloads, "the cache was lost");
    assert_eq!(REGISTRY.site.requests("1.1.0"), 0);

    ns.workspace("w", spec(">= 1.0"));
    assert_eq!(ns.ready("w")["outputs"]["version"], "1.1.0");
    assert!(REGISTRY.site.requests("null/1.1.0/provider.zip") > 0);
    ns.delete("workspace", "w");
}

#[test]
fn a_private_module_needs_source_credentials() {
    let (stage, registry) = (stage(), Registry::start());
    registry.publish_module("private", "1.0.0", &[("main.tf", "output \"a\" { value = 1 }")]);
    registry.site.require("Bearer canary-registry-token");
    let hcl = format!(
        "module \"m\" {{ source = {:?} }}\noutput \"a\" {{ value = module.m.a }}",
        registry.module("private")
    );
    let ns = stage.cluster.namespace("private");
    ns.secret("registry", json!({"token": "canary-registry-token\n"}));
    let credentials = json!([{"host": registry.site.host(), "secretRef": {"name": "registry"}}]);
    ns.workspace("w", inline(&hcl, json!({"sourceCredentials": credentials})));
    assert_eq!(ns.ready("w")["outputs"]["a"], 1);
    ns.delete("workspace", "w");

    let other = stage.cluster.namespace("private-other");
    other.workspace("w", inline(&hcl, json!({})));
    let failed = other.status("w", |status| has_condition(status, "Ready", "False"));
    assert!(message(&failed).contains(&registry.site.host()), "{failed:#}");
    other.delete("workspace", "w");
}

#[test]
fn sigterm_lets_work_in_flight_finish_then_saves_and_unlocks() {
    let (mut stage, gate, key) = (stage(), Gate::default(), "sigterm/w.tfstate");
    let next = "resource \"terraform_data\" \"next\" { depends_on = [terraform_data.gate] }";
    let ns = stage.cluster.namespace("sigterm");
    ns.workspace("held", inline(DATA, json!({"apply": "Manual"})));
    let held = ns.held("held");
    ns.workspace("w", inline(&(gate.resource() + next), json!({})));
    gate.wait_until_reached();

    stage.operator.process().signal(Signal::TERM);
    eventually("the stop", || stage.operator.process().log().contains("stopping").then_some(()));
    assert!(stage.operator.passes("livenessProbe"));
    gate.open();
    assert!(stage.operator.wait_for_exit().success());
    let resources = stage.moto.state(key)["resources"].take();
    assert_eq!((resources.as_array().unwrap().len(), &resources[0]["name"]), (1, &json!("gate")));
    assert_eq!(resources[0]["instances"][0]["status"], Value::Null, "it is not tainted");
    assert_eq!(stage.moto.lock(key), None);

    stage.operator.resume();
    let ns = Namespace::existing(&stage.cluster, "sigterm");
    assert_says(&ns.ready("w"), "Applied", &["1 to add"]);
    ns.approve_and_wait("held", &held);
}
