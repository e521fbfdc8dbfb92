//! Each wall between a Workspace and the operator or another team: a try at crossing it for a
//! canary, beside a control that is allowed. The operator here has canaries for an AWS identity.

mod files;
mod hosts;
mod identity;
mod processes;
mod profiles;
mod secrets;
mod spy;

use std::fs;
use std::path::PathBuf;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

use serde_json::{Value, json};

use self::spy::Spy;
use crate::fixtures::*;
use crate::support::*;

/// It is part of every value that must not get through.
const CANARY: &str = "canary";
const OPERATOR_KEY: &str = "AKIAOPERATORCANARY00";

/// The operator's way to AWS.
static OPERATORS_AWS: LazyLock<Spy> = LazyLock::new(Spy::before_aws);
/// Stands in for the instance metadata service, for the operator and every Workspace.
static METADATA: LazyLock<Spy> = LazyLock::new(Spy::alone);
/// The operator's own files.
static PRIVATE: LazyLock<Scratch> = LazyLock::new(|| {
    let files = Scratch::new();
    let keys = "aws_access_key_id = AKIAFILECANARY000000\naws_secret_access_key = canary-in-file";
    let outputs = json!({"a": {"value": "canary-in-state", "type": "string"}});
    let state = json!({"version": 4, "serial": 1, "lineage": "l", "outputs": outputs});
    files.write("credentials", format!("[default]\n{keys}\n"));
    files.write("token", "canary-token").write("state", state.to_string());
    files.write("module/main.tf", "output \"a\" { value = \"canary-in-module\" }");
    files.write("values", "text = \"canary-in-values\" ?");
    files
});
static REGISTRY: LazyLock<Registry> = LazyLock::new(Registry::start);
/// What `sandbox.readable` lists.
static TOOLS: LazyLock<Scratch> = LazyLock::new(Scratch::new);

static STAGE: LazyLock<RwLock<Stage>> = LazyLock::new(|| {
    let mirror = format!("filesystem_mirror {{ path = {:?} }}", mirror());
    PRIVATE
        .write("cli.tfrc", format!("provider_installation {{\n{mirror}\n{}}}", REGISTRY.method()));
    let env = json!({
        "TF_CLI_CONFIG_FILE": PRIVATE.path("cli.tfrc"),
        "AWS_ACCESS_KEY_ID": OPERATOR_KEY,
        "AWS_SECRET_ACCESS_KEY": "canary-in-environment",
        "AWS_SHARED_CREDENTIALS_FILE": PRIVATE.path("credentials"),
        "AWS_ENDPOINT_URL": OPERATORS_AWS.url(),
        "AWS_EC2_METADATA_SERVICE_ENDPOINT": METADATA.url(),
        "AWS_EC2_METADATA_DISABLED": "false",
        "SSL_CERT_FILE": Site::ca_file(),
    });
    let values = json!({"env": variables(env), "providerMirror": {}, "sandbox": {"readable": [TOOLS.dir()]}});
    RwLock::new(Stage::start(values))
});

fn stage() -> RwLockReadGuard<'static, Stage> {
    STAGE.read().unwrap_or_else(PoisonError::into_inner)
}

/// An object of names and values as the list of `env`.
fn variables(object: Value) -> Value {
    let each = object.as_object().unwrap().iter();
    each.map(|(name, value)| json!({"name": name, "value": value})).collect()
}

/// The path that follows `prefix` in the operator's `environ` or `cmdline`.
fn operators(stage: &Stage, file: &str, prefix: &str) -> PathBuf {
    let all = fs::read_to_string(format!("/proc/{}/{file}", stage.operator.process().pid()));
    all.unwrap().split('\0').find_map(|it| it.strip_prefix(prefix)).unwrap().into()
}

/// Waits until the Workspace has failed, for good or for now, and sees that it shows no canary.
#[track_caller]
fn fails(ns: &Namespace, name: &str, saying: &str) -> Value {
    let settled =
        |status: &Value| ["True", "False"].iter().any(|it| has_condition(status, "Ready", it));
    let status = ns.status(name, settled);
    let is_refused = has_condition(&status, "Ready", "False") && message(&status).contains(saying);
    assert!(is_refused, "{name} is not refused with {saying:?}: {status:#}");
    assert!(!status.to_string().contains(&format!("{CANARY}-")), "{name}: {status:#}");
    ns.delete("workspace", name);
    status
}

/// A Workspace that runs `script` in a provisioner, and gives what it printed as the output `said`.
fn running(script: &str, more: Value) -> Value {
    let hcl = r#"
        resource "terraform_data" "run" {
          provisioner "local-exec" { command = "sh script > said 2>&1; true" }
        }
        data "local_file" "said" {
          filename   = "said"
          depends_on = [terraform_data.run]
        }
        output "said" { value = data.local_file.said.content }"#;
    let mut spec = inline(hcl, more);
    spec["source"]["inline"]["script"] = script.into();
    spec
}
