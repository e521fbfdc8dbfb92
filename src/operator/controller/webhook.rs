//! Receives the forges' webhooks.
//!
//! A request only says that something has happened, and nothing in its body is believed. Whichever
//! replica gets it annotates the Repository, and the leaders of all shards see that.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use kube::api::Patch;
use kube::{Api, Client};
use serde_json::json;
use tokio::sync::Semaphore;

use crate::api::{Failure, Guarded, REQUESTED_AT, Repository, RepositorySpec};
use crate::forge::webhook::{MAX_BODY_BYTES, is_signed};
use crate::workspace::fetch;
use crate::workspace::references::{Kind, Reference, check_name};

/// Anybody may send requests, so this limits the memory and the calls to the API server that they take.
const AT_ONCE: usize = 4;
/// GitHub and GitLab give up after this long.
const TIME_LIMIT: Duration = Duration::from_secs(10);

type Reply = (StatusCode, &'static str);

/// It is the same whether or not the Repository exists.
const REFUSED: Reply =
    (StatusCode::UNAUTHORIZED, "No Repository here has a webhook with this signature.\n");
const UNAVAILABLE: Reply = (StatusCode::SERVICE_UNAVAILABLE, "Try again later.\n");

struct Receiver {
    client: Client,
    turns: Semaphore,
}

pub fn routes(client: Client) -> Router {
    let receiver = Arc::new(Receiver { client, turns: Semaphore::new(AT_ONCE) });
    Router::new().route("/hooks/{namespace}/{name}", post(receive)).with_state(receiver)
}

async fn receive(
    State(receiver): State<Arc<Receiver>>,
    Path((namespace, name)): Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Reply {
    let handling = async {
        let _turn = receiver.turns.acquire().await;
        handle(&receiver.client, &namespace, &name, &headers, body).await
    };
    match tokio::time::timeout(TIME_LIMIT, handling).await {
        Ok(Ok(reply)) => reply,
        Ok(Err(failure)) => {
            tracing::warn!(namespace, repository = name, "a webhook is dropped: {failure}");
            UNAVAILABLE
        }
        Err(_) => UNAVAILABLE,
    }
}

async fn handle(
    client: &Client,
    namespace: &str,
    name: &str,
    headers: &HeaderMap,
    body: Body,
) -> Result<Reply, Failure> {
    if check_name(namespace).and(check_name(name)).is_err() {
        return Ok(REFUSED);
    }
    let api = Api::<Guarded<Repository>>::namespaced(client.clone(), namespace);
    let repository =
        api.get_opt(name).await.map_err(|it| Failure::cluster("read the Repository", it))?;
    let Some(webhook) = repository.and_then(|it| it.spec::<RepositorySpec>().ok()?.webhook) else {
        return Ok(REFUSED);
    };
    let secret = Reference::new(Kind::Secret, namespace, &webhook.secret_ref.name);
    let token = fetch::data(client, &secret).await?.and_then(|mut it| it.remove("token"));
    let Ok(body) = to_bytes(body, MAX_BODY_BYTES).await else {
        return Ok((StatusCode::PAYLOAD_TOO_LARGE, "The body is too large, or incomplete.\n"));
    };
    if !token.is_some_and(|token| is_signed(headers, &body, token.0.trim_ascii())) {
        return Ok(REFUSED);
    }
    let patch = json!({"metadata": {"annotations": {REQUESTED_AT: jiff::Timestamp::now()}}});
    let patched = api.patch(name, &Default::default(), &Patch::Merge(patch)).await;
    patched.map_err(|error| Failure::cluster("annotate the Repository", error))?;
    Ok((StatusCode::ACCEPTED, "Accepted.\n"))
}
