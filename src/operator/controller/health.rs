//! Serves the probes, the metrics and the webhooks.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::sync::watch::Receiver;
use tokio_util::task::AbortOnDropHandle;

use super::metrics;
use super::runner::Runner;
use crate::workspace::blocking;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone)]
pub enum Role {
    Starting,
    /// It counts as ready, or a Deployment with a spare replica would never be.
    Standby,
    Leader(Arc<Runner>),
}

/// Serves until the handle is dropped.
pub async fn serve(
    address: SocketAddr,
    role: Receiver<Role>,
    client: kube::Client,
) -> std::io::Result<AbortOnDropHandle<std::io::Result<()>>> {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(page))
        .with_state(role)
        .merge(super::webhook::routes(client));
    let listener = crate::listener::bind(address).await?;
    Ok(AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future())))
}

async fn readiness(State(role): State<Receiver<Role>>) -> (StatusCode, &'static str) {
    match *role.borrow() {
        Role::Starting => (StatusCode::SERVICE_UNAVAILABLE, "starting\n"),
        Role::Standby => (StatusCode::OK, "ok, standing by\n"),
        Role::Leader(_) => (StatusCode::OK, "ok\n"),
    }
}

async fn page(State(role): State<Receiver<Role>>) -> impl IntoResponse {
    let leader = match &*role.borrow() {
        Role::Leader(runner) => Some(runner.clone()),
        Role::Starting | Role::Standby => None,
    };
    let render =
        move || metrics::render(leader.as_deref().map(|it| (&it.cx, &it.metrics, &it.queue)));
    ([(CONTENT_TYPE, OPEN_METRICS)], blocking(render).await)
}
