//! State in a Secret, taking turns with OpenTofu's `kubernetes` backend.

use std::time::Duration;

use furrow::backend::{Backend, Error, LockInfo};
use furrow::state::{Output, State};
use furrow::value::Value;
use kube::config::Kubeconfig;

use crate::support::*;

async fn backend(suffix: &str) -> Backend {
    let kubeconfig = Kubeconfig::read_from(Stage::shared().cluster.kubeconfig()).unwrap();
    Backend::kubernetes(kube::Client::try_from(kubeconfig).unwrap(), "default", suffix)
}

#[tokio::test]
async fn tofu_and_furrow_take_turns_on_a_secret() {
    let scratch = Scratch::with_main(&format!(
        r#"terraform {{
          backend "kubernetes" {{
            secret_suffix = "turns"
            config_path   = {:?}
          }}
        }}
        resource "terraform_data" "a" {{}}"#,
        Stage::shared().cluster.kubeconfig()
    ));
    let backend = backend("turns").await;
    backend.create_workspace("ours").await.unwrap();
    scratch.tofu("init").ok();
    scratch.tofu("workspace select ours").ok();
    scratch.tofu("apply -auto-approve").ok();
    assert_eq!(backend.workspaces().await.unwrap(), ["default", "ours"]);

    let (store, lock) = (backend.store("ours").unwrap(), LockInfo::new("OperationTypeApply"));
    store.lock(&lock, Duration::ZERO).await.unwrap();
    scratch.tofu("plan").exits(1).says(&lock.id);
    let second = store.lock(&LockInfo::new("OperationTypePlan"), Duration::ZERO).await;
    assert!(matches!(second, Err(Error::Locked { holder, .. }) if *holder == lock));
    let mut state = store.read().await.unwrap().unwrap();
    state.taint(&"terraform_data.a".parse().unwrap()).unwrap();
    store.write(&state).await.unwrap();
    scratch.tofu(["force-unlock", "-force", &lock.id]).ok();

    scratch.tofu("untaint terraform_data.a").ok();
    assert!(matches!(store.write(&State::default()).await, Err(Error::Conflict { .. })));
    backend.delete_workspace("ours").await.unwrap();
    assert_eq!(backend.workspaces().await.unwrap(), ["default"]);
}

#[tokio::test]
async fn what_is_foreseen_to_fit_a_secret_does() {
    let store = backend("large").await.store("default").unwrap();
    for (bytes, fits) in [(800_000, true), (1_100_000, false)] {
        let noise: Vec<u8> = std::iter::repeat_with(rand::random).take(bytes).collect();
        let value = Value::string(hex::encode(noise));
        let mut state = State::default();
        assert_eq!(store.foresee(&state, Vec::new(), vec![value.clone()]).await.is_ok(), fits);
        state.outputs.insert("a".into(), Output { value, sensitive: false, deprecated: None });
        match store.write(&state).await {
            Ok(_) => assert!(fits),
            Err(error) => assert!(!fits && matches!(error, Error::TooLarge { .. }), "{error}"),
        }
    }
}
