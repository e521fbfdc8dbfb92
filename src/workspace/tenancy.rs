//! What confines one of the operator's runs: its namespace's grants, its AWS identity, a sandbox
//! and a memory budget.

use std::sync::Arc;

use kube::Client;

use super::directory::Directory;
use super::grants::Grants;
use super::identity::{Identities, Identity};
use super::inputs::Inputs;
use super::redact::Redactor;
use crate::api::{Failure, WorkspaceSpec};
use crate::aws::{Paces, Traffic};
use crate::provider::Isolation;
use crate::provisioner::Host;
use crate::sandbox::Sandbox;

/// What the tenancies of all runs are made from.
pub struct Tenancies {
    pub client: Client,
    /// What every namespace is granted.
    pub grants: Grants,
    pub sandbox: Sandbox,
    pub identities: Identities,
    pub paces: Arc<Paces>,
    /// How many bytes the values of one run may take.
    pub memory_budget: u64,
}

/// The confinement of one run.
pub struct Tenancy {
    pub grants: Grants,
    pub identity: Identity,
    pub traffic: Arc<Traffic>,
    pub memory_budget: u64,
    /// This sandbox allows no writing. Each kind of child process adds the folders that it needs.
    sandbox: Sandbox,
}

impl Tenancies {
    /// Reads the namespace's policies, and gets AWS keys. `redactor` learns each key that is issued.
    pub async fn of(
        &self,
        spec: &WorkspaceSpec,
        inputs: &Inputs,
        redactor: &Redactor,
    ) -> Result<Tenancy, Failure> {
        let grants = self.grants.of(&self.client, &inputs.namespace).await?;
        let identity = self.identities.of(spec, inputs, &grants, redactor).await?;
        let sandbox = self.sandbox.clone().reading(identity.folder());
        let (traffic, memory_budget) = (Traffic::new(&self.paces), self.memory_budget);
        Ok(Tenancy { grants, identity, traffic, memory_budget, sandbox })
    }
}

impl Tenancy {
    pub fn confine_providers(&self, directory: &Directory) -> Isolation {
        Isolation {
            sandbox: self.sandbox.clone(),
            home: directory.home.clone(),
            tmp: directory.tmp.clone(),
            aws_env: self.identity.provider_env(),
        }
    }

    pub fn confine_provisioners(&self, host: Host, directory: &Directory) -> Host {
        let Directory { source, home, tmp, .. } = directory;
        let sandbox = self.sandbox.clone().writing([source.top(), home, tmp]).with_semaphores();
        let allowed = self.grants.provisioners.clone();
        Host { allowed, keys: self.identity.command_keys(), sandbox: Some(sandbox), ..host }
    }
}
