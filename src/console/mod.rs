//! The web console, on a person's own machine or in a cluster.
//!
//! It stores nothing, and makes every call as the person who asks. Pages are rendered here, and a
//! small script keeps them up to date by asking for them again.

mod access;
mod args;
mod cookies;
mod mirror;
mod oidc;
mod pages;
mod people;
mod server;
mod viewer;

use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use self::access::{Access, Site};
pub use self::args::Args;
use self::viewer::{Reach, Viewer};
use crate::views::{Cluster, Error, Result};

/// The console of `kubectl furrow ui`, which acts with the rights of one kubeconfig.
pub struct Local {
    listener: TcpListener,
    site: Site,
    address: String,
}

impl Local {
    pub async fn bind(cluster: Cluster, port: u16) -> Result<Self> {
        let name = crate::views::actions::user_name(&cluster).await?;
        let unusable = |error| Error::new(format!("cannot listen on 127.0.0.1:{port}: {error}"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unusable)?;
        let origin = format!("http://{}", listener.local_addr().map_err(unusable)?);
        let token = hex::encode(rand::random::<[u8; 24]>());
        let address = format!("{origin}/?token={token}");
        let namespaces = vec![cluster.namespace.clone()];
        let reach = match cluster.namespace_is_given {
            true => Reach::Only(namespaces),
            false => Reach::Any(namespaces),
        };
        let viewer = Arc::new(Viewer::new(Some(name), cluster, reach, Arc::default()));
        viewer.prepare();
        let site = Site::new(origin.parse().map_err(Error::new)?, Access::Token { token, viewer });
        Ok(Self { listener, site, address })
    }

    /// Where to open it. This holds the token.
    pub fn address(&self) -> String {
        self.address.clone()
    }

    pub async fn serve(self) -> std::io::Result<()> {
        axum::serve(self.listener, server::router(self.site)).await
    }
}

/// Serves the console in a cluster until the process is told to stop.
pub async fn run(args: Args) -> Result<(), String> {
    let listen = args.listen.ok_or("--listen is needed")?;
    let site = args.site().await?;
    let listener = crate::listener::bind(listen).await;
    let listener = listener.map_err(|error| format!("cannot listen on {listen}: {error}"))?;
    let mut terminate = signal(SignalKind::terminate()).map_err(|error| error.to_string())?;
    tracing::info!("serving {} on {listen}", site.url.origin());
    let server = axum::serve(listener, server::router(site));
    let stopped = async move { terminate.recv().await.unwrap_or_default() };
    server.with_graceful_shutdown(stopped).await.map_err(|error| error.to_string())
}
