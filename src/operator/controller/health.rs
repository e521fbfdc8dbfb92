//! Serves the probes, the metrics and the webhooks.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::IntoResponse;
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use tokio::net::TcpListener;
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
    let listener = listen(address).await?;
    Ok(AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future())))
}

/// A pod may have either kind of address, so "any" means both, unless the kernel has no IPv6.
async fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    if !address.ip().is_unspecified() {
        return TcpListener::bind(address).await;
    }
    let on_both = || {
        let socket = tokio::net::TcpSocket::new_v6()?;
        socket2::SockRef::from(&socket).set_only_v6(false)?;
        socket.set_reuseaddr(true)?;
        socket.bind((Ipv6Addr::UNSPECIFIED, address.port()).into())?;
        socket.listen(128)
    };
    match on_both() {
        Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await,
        listening => listening,
    }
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
