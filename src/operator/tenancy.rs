//! The walls around a run: what its namespace is granted, who it is to AWS, and its sandbox.

use std::path::Path;
use std::sync::Arc;

use super::Args;
use super::directory::Directory;
use super::identity::{Holders, Identity};
use super::inputs::Inputs;
use super::outcome::Failure;
use super::policy::Grants;
use super::reconcile::Run;
use crate::aws::Traffic;
use crate::install::own_environment;
use crate::provider::Isolation;
use crate::provisioner::Host;
use crate::sandbox::Sandbox;

/// What the walls of all runs are built from.
pub struct Tenancies {
    grants: Grants,
    sandbox: Sandbox,
    pub holders: Holders,
}

pub struct Tenancy {
    pub grants: Grants,
    pub identity: Identity,
    pub traffic: Arc<Traffic>,
    /// It allows no writing yet.
    sandbox: Sandbox,
}

impl Tenancies {
    pub fn new(args: &Args, cache_dir: &Path) -> Self {
        let sandbox = Sandbox::new(&own_environment(), cache_dir).reading(&args.sandbox_read);
        Self { grants: Grants::common(args), sandbox, holders: Holders::default() }
    }
}

impl Run<'_, '_> {
    pub async fn tenancy(&self, inputs: &Inputs) -> Result<Tenancy, Failure> {
        let common = &self.cx.tenancies;
        let grants = common.grants.of(&self.cx.client, &inputs.namespace).await?;
        let identity = self.identify(&inputs.env, inputs.secret_keys.as_ref(), &grants).await?;
        let sandbox = common.sandbox.clone().reading(identity.folder());
        Ok(Tenancy { grants, identity, traffic: Traffic::new(&self.cx.paces), sandbox })
    }
}

impl Tenancy {
    pub fn around_providers(&self, directory: &Directory) -> Isolation {
        Isolation {
            sandbox: self.sandbox.clone(),
            home: directory.home.clone(),
            tmp: directory.tmp.clone(),
            aws_env: self.identity.provider_env(),
        }
    }

    pub fn around_commands(&self, host: Host, directory: &Directory) -> Host {
        let Directory { source, home, tmp, .. } = directory;
        let sandbox = self.sandbox.clone().writing([source, home, tmp]).with_semaphores();
        Host { keys: self.identity.command_keys(), sandbox: Some(sandbox), ..host }
    }
}
