//! The local and S3 backends, on the emulator and taking turns with OpenTofu.

mod local;
mod locations;
mod s3;
mod settings;

use std::collections::BTreeMap;
use std::time::Duration;

use furrow::addr::{Provider, ProviderConfig};
use furrow::aws::Connections;
use furrow::backend::{Backend, Context, Error, LockInfo, Settings, Store};
use furrow::diag::Diagnostics;
use furrow::state::{Object, State};
use serde_json::{Value, json};

use crate::support::*;

const NOW: Duration = Duration::ZERO;

const RESOURCES: &str = r#"
resource "terraform_data" "a" {
  for_each = toset(["<x>", "서울"])
  input    = { secret = sensitive("s"), third = 1 / 3 }
}
resource "terraform_data" "b" { depends_on = [terraform_data.a] }
output "names" { value = toset(keys(terraform_data.a)) }
"#;

fn settings(kind: &str, values: &Value) -> Settings {
    let mut settings = Settings::new(kind);
    for (name, value) in values.as_object().unwrap() {
        settings.set(name, value.clone());
    }
    settings
}

/// As a Workspace has it: confined to its folder, and with no variables but these.
fn context(scratch: &Scratch, variables: BTreeMap<String, String>) -> Context {
    let identity = Connections::default().identity(variables);
    Context {
        dir: scratch.dir().into(),
        confine: Some(furrow::sandbox::SourceDir::complete(scratch.dir())),
        identity,
    }
}

fn holding(address: &str) -> State {
    let mut state = State::default();
    let provider = ProviderConfig::default_for(Provider::builtin());
    state.set(&address.parse().unwrap(), None, &provider, Object::default());
    state
}

/// `scratch` holds [`RESOURCES`], with the backend of `store`.
async fn take_turns(scratch: &Scratch, store: &Store) {
    scratch.tofu("init").ok();
    scratch.tofu("apply -auto-approve").ok();
    let theirs = scratch.tofu("state pull").json();

    let lock = LockInfo { info: r#"{"a":"<&>"}"#.into(), ..LockInfo::new("OperationTypeApply") };
    store.lock(&lock, NOW).await.unwrap();
    scratch.tofu("plan").exits(1).says(&lock.id);
    let mut state = store.read().await.unwrap().unwrap();
    assert!(!store.write(&state).await.unwrap().written);
    state.taint(&"terraform_data.b".parse().unwrap()).unwrap();
    assert_eq!(store.write(&state).await.unwrap().serial, state.serial + 1);
    scratch.tofu("plan -lock=false").ok().says("1 to add, 0 to change, 1 to destroy");
    scratch.tofu("untaint terraform_data.b").exits(1).says(&lock.id);
    store.unlock(&lock.id).await.unwrap();

    scratch.tofu("untaint terraform_data.b").ok();
    let ours = scratch.tofu("state pull").json();
    for field in ["lineage", "outputs", "resources"] {
        assert_eq!(ours[field], theirs[field]);
    }
    assert!(matches!(store.write(&holding("a.late")).await, Err(Error::Conflict { .. })));
    scratch.tofu("plan -detailed-exitcode").ok();
}

/// `scratch` names the backend of `store`.
async fn wait_for_tofu(scratch: &Scratch, store: &Store) {
    let waiting = r#"resource "terraform_data" "slow" {
      provisioner "local-exec" { command = "touch started; until [ -e go ]; do sleep 0.05; done" }
    }"#;
    scratch.write("slow.tf", waiting).tofu("init").ok();
    let mut tofu = Server::start(&mut scratch.command("tofu", "apply -auto-approve"));
    tofu.wait_until(|| scratch.path("started").exists());

    let lock = LockInfo::new("OperationTypePlan");
    let Err(Error::Locked { holder, .. }) = store.lock(&lock, Duration::from_millis(1)).await
    else {
        panic!("the state was not locked");
    };
    assert_eq!(holder.operation, "OperationTypeApply");
    assert_eq!(store.holder().await.unwrap(), Some(*holder));
    assert!(store.force_unlock("another").await.is_err());

    scratch.write("go", "");
    store.lock(&lock, DEADLINE).await.unwrap();
    assert_eq!(store.read().await.unwrap().unwrap().managed_count(), 1);
    store.unlock(&lock.id).await.unwrap();
    assert!(tofu.wait_for_exit().success());
    assert_eq!(store.holder().await.unwrap(), None);
}
