//! Why the operator could not start.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::api::is_refusal;
use crate::diag::Diagnostic;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the cluster: {0}")]
    Connect(#[source] kube::Error),
    #[error("cannot list Workspaces; if their definition is missing, `furrow crds` prints it: {0}")]
    Workspaces(#[source] kube::Error),
    #[error("cannot take the Lease in the operator's namespace, {0}: {1}")]
    Lease(String, #[source] kube::Error),
    #[error("cannot list Secrets in the operator's namespace, {0}: {1}")]
    Records(String, #[source] kube::Error),
    #[error("cannot use {0} for the cache; choose another place with --cache-dir: {1}")]
    Cache(PathBuf, #[source] io::Error),
    #[error("cannot serve probes at {0}: {1}")]
    Probes(SocketAddr, #[source] io::Error),
    #[error("cannot use the policies of --plan-policies: {0}")]
    Policies(String),
    #[error("cannot listen for signals: {0}")]
    Signals(#[source] io::Error),
    #[error(transparent)]
    Installer(Box<Diagnostic>),
}

impl Error {
    /// Whether the same step may succeed if it is tried again.
    pub(super) fn may_pass(&self) -> bool {
        matches!(self, Self::Records(_, error) | Self::Workspaces(error) if !is_refusal(error))
    }
}
