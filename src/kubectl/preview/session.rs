//! What all the previews of one command share.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use kube::Client;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::policies::Policies;
use crate::api::{Failure, Reason, WorkspaceSpec};
use crate::aws::Identity;
use crate::install::{Environment, Installer, own_environment};
use crate::inventory::Adopter;
use crate::provider::{Limits, Pool};
use crate::state::State;
use crate::workspace::build_engine::{Cancellation, Prepared, build_engine};
use crate::workspace::fetch::Data;
use crate::workspace::load::{Loaded, cannot_write};
use crate::workspace::references::Reference;

/// Secrets, ConfigMaps and Modules that take the place of the cluster's.
pub type Supplied = BTreeMap<Reference, Data>;

pub struct Preview {
    pub(super) client: Client,
    pub(super) supplied: Supplied,
    pub(super) own_credentials: bool,
    /// Terragrunt's hooks and `run_cmd` may run on this machine.
    pub allows_commands: bool,
    /// They judge each plan.
    pub policies: Policies,
    /// Each plan is also written as Terraform's JSON.
    pub writes_json: bool,
    /// The user's environment.
    pub(super) environment: Environment,
    pub(super) installer: Installer,
    pub(super) work_dir: TempDir,
    pool: Pool,
    pub(super) stop: CancellationToken,
    tell: fn(&str),
    told: RefCell<BTreeSet<String>>,
}

impl Preview {
    /// `tell` gets notes for the user, each once. Call [`Preview::close`] afterwards.
    pub fn new(
        client: Client,
        supplied: Supplied,
        own_credentials: bool,
        tell: fn(&str),
    ) -> Result<Self, Failure> {
        let environment = own_environment();
        let installer = Installer::new(environment.clone(), None);
        let installer = installer.map_err(|error| Reason::InstallFailed.caused_by(error))?;
        let temp_dir = std::env::temp_dir().canonicalize();
        Ok(Self {
            client,
            supplied,
            own_credentials,
            allows_commands: false,
            policies: Policies::default(),
            writes_json: false,
            environment,
            pool: Pool::new(Limits::default(), Some(installer.cache_dir().join("schemas"))),
            installer,
            work_dir: temp_dir.and_then(TempDir::new_in).map_err(cannot_write)?,
            stop: CancellationToken::new(),
            tell,
            told: RefCell::default(),
        })
    }

    pub async fn close(self) {
        self.stop.cancel();
        self.pool.shutdown().await;
    }

    pub fn adopter<'a>(
        &'a self,
        identity: &'a Identity,
        environment: Environment,
        region: String,
    ) -> Adopter<'a> {
        let (installer, pool, stop) = (&self.installer, &self.pool, self.stop.child_token());
        Adopter { installer, pool, identity, environment, region, stop }
    }

    pub(super) async fn build_engine(
        &self,
        spec: &WorkspaceSpec,
        loaded: Loaded,
        state: &State,
    ) -> Result<Prepared, Failure> {
        let cancellation =
            Cancellation { stop: self.stop.child_token(), interrupt: CancellationToken::new() };
        build_engine(&self.pool, spec, loaded, state, cancellation).await
    }

    /// Tells the user, unless the same note has been given before.
    pub(super) fn note(&self, note: String) {
        if self.told.borrow_mut().insert(note.clone()) {
            (self.tell)(&note);
        }
    }
}
