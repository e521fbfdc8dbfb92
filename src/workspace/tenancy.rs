//! What confines one of the operator's runs: its namespace's grants, its AWS identity, a sandbox
//! and a memory budget.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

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
use crate::sandbox::{self, Sandbox};

/// What the tenancies of all runs are made from.
pub struct Tenancies {
    pub client: Client,
    /// What every namespace is granted.
    pub grants: Grants,
    pub sandbox: Sandbox,
    /// The folder that [`link_programs`] has filled. The sandbox must allow it.
    pub programs: PathBuf,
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
    /// A folder that comes last on the `PATH` of child processes.
    pub programs: PathBuf,
    /// This sandbox allows no writing. Each kind of child process adds the folders that it needs.
    sandbox: Sandbox,
    origin: Arc<Tenancies>,
}

impl Tenancies {
    /// Reads the namespace's policies, and gets AWS keys. `redactor` learns each key that is issued.
    pub async fn of(
        self: &Arc<Self>,
        spec: &WorkspaceSpec,
        inputs: &Inputs,
        redactor: &Redactor,
    ) -> Result<Tenancy, Failure> {
        let grants = self.grants.of(&self.client, &inputs.namespace).await?;
        let identity = self.identities.of(spec, inputs, &grants, redactor).await?;
        Ok(Tenancy {
            grants,
            traffic: Traffic::new(&self.paces),
            memory_budget: self.memory_budget,
            programs: self.programs.clone(),
            sandbox: self.sandbox.clone().reading(identity.folders()),
            identity,
            origin: self.clone(),
        })
    }
}

/// Puts this very program in the folder `dir`, under the name `aws`, for `aws eks get-token`. Returns
/// the paths that a child must be able to read in order to run it.
pub fn link_programs(dir: &Path) -> io::Result<[PathBuf; 2]> {
    let (program, link) = (std::env::current_exe()?, dir.join("aws"));
    fs::create_dir_all(dir)?;
    if !fs::read_link(&link).is_ok_and(|target| target == program) {
        sandbox::remove(&link).and_then(|()| std::os::unix::fs::symlink(&program, link))?;
    }
    Ok([dir.into(), program])
}

impl Tenancy {
    /// The tenancy of the same namespace for other inputs.
    pub async fn for_inputs(
        &self,
        spec: &WorkspaceSpec,
        inputs: &Inputs,
        redactor: &Redactor,
    ) -> Result<Self, Failure> {
        self.origin.of(spec, inputs, redactor).await
    }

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
