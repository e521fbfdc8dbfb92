//! What all runs of one leader's term share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use kube::{Client, ResourceExt};
use prometheus_client::metrics::counter::Counter;
use tokio_util::sync::CancellationToken;

use super::standings::Standings;
use crate::aws::Connections;
use crate::install::Installer;
use crate::operator::args::Args;
use crate::operator::drift::{DriftEvents, DriftWatch};
use crate::operator::fleet::{Fleet, Watched, path_of, reference_to};
use crate::operator::guardrails::Policies;
use crate::operator::leader::Leadership;
use crate::operator::leader::shard::shard_of;
use crate::operator::report::{Archive, Memory, ObjectLists};
use crate::operator::state::StateServices;
use crate::operator::storage::{BlobStore, Ledgers, Records};
use crate::provider::Pool;
use crate::sandbox;
use crate::workspace::blocking;
use crate::workspace::digest::short_digest;
use crate::workspace::location::DefaultBackend;
use crate::workspace::tenancy::Tenancies;

pub struct Context {
    pub args: Args,
    pub client: Client,
    /// The operator's own namespace.
    pub namespace: String,
    /// The folder of the Workspaces' directories. Its path is absolute, and has no links.
    pub work_dir: PathBuf,
    pub default_backend: DefaultBackend,
    pub tenancies: Arc<Tenancies>,
    pub installer: Installer,
    pub pool: Pool,
    pub connections: Connections,
    pub fleet: Arc<Fleet>,
    pub records: Arc<Records>,
    pub blobs: BlobStore,
    pub ledgers: Ledgers,
    pub policies: Policies,
    pub archive: Archive,
    pub object_lists: ObjectLists,
    pub state_services: Arc<StateServices>,
    pub drift_watch: DriftWatch,
    pub drift_events: DriftEvents,
    pub standings: Standings,
    pub pull_request_plans: Counter,
    /// What each Workspace's last run has left for the next, by UID.
    pub memories: Mutex<HashMap<String, Memory>>,
    pub leadership: Leadership,
    /// It is cancelled when the term is over. Nothing new starts after that.
    pub stop: CancellationToken,
    /// It is cancelled when the process is about to be killed. Calls in flight are then cut short, so
    /// that states can still be saved.
    pub interrupt: CancellationToken,
}

impl Context {
    /// The path is short, because ssh and Ansible make sockets under it.
    pub fn directory_of(&self, workspace: &Watched) -> PathBuf {
        let namespace = workspace.namespace().unwrap_or_default();
        self.work_dir.join(short_digest(&namespace, &workspace.name_any()))
    }

    /// A failure is only logged, because it costs nothing but disk space.
    pub async fn remove_directory_of(&self, workspace: &Watched) {
        let dir = self.directory_of(workspace);
        if let Err(error) = blocking(move || sandbox::remove(&dir)).await {
            tracing::warn!(%error, "cannot remove a Workspace's directory");
        }
    }

    /// The Workspaces whose label names this shard.
    pub fn own_workspaces(&self) -> Vec<Arc<Watched>> {
        let mut all = self.fleet.all();
        all.retain(|workspace| shard_of(workspace) == self.args.shard);
        all
    }

    /// Drops what is in memory about a Workspace that has gone, or has moved to another shard.
    pub fn forget(&self, workspace: &Watched) {
        let path = path_of(workspace);
        self.memories().remove(&workspace.uid().unwrap_or_default());
        self.fleet.follow(&path, Default::default());
        self.fleet.take_wakes(&path);
        self.drift_watch.unsubscribe(&path);
        self.drift_events.forget(&path);
        self.object_lists.forget(&path);
        self.standings.set(&self.fleet, &reference_to(workspace), None);
    }

    pub fn stop_watching_for_drift(&self, path: &str) {
        self.drift_watch.unsubscribe(path);
        self.drift_events.unsubscribe(path);
    }

    pub fn memories(&self) -> MutexGuard<'_, HashMap<String, Memory>> {
        self.memories.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
