//! On whose behalf a run acts, and what that means for the processes that it starts.

use std::path::Path;

use super::directory::Directory;
use super::inputs::Inputs;
use super::redact::Redactor;
use super::tenancy::Tenancy;
use crate::api::{Failure, Reason, WorkspaceSpec};
use crate::aws::{Identity, Options};
use crate::install::Environment;
use crate::provisioner::{self, Host};

/// The `PATH` of child processes when the operator has none itself.
const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

pub enum Rights {
    /// The operator plans for a namespace, within its grants and in a sandbox.
    Tenant(Box<Tenancy>),
    User(User),
}

/// A user who plans on their own machine.
#[derive(Clone)]
pub struct User {
    pub identity: Identity,
    /// It overrides the environment of child processes.
    pub child_env: Environment,
    /// The user has agreed that Terragrunt's hooks and `run_cmd` run here.
    pub allows_commands: bool,
}

impl Rights {
    pub fn tenancy(&self) -> Option<&Tenancy> {
        match self {
            Self::Tenant(tenancy) => Some(tenancy),
            Self::User(_) => None,
        }
    }

    pub fn identity(&self) -> Identity {
        match self {
            Self::Tenant(tenancy) => tenancy.identity.aws.clone(),
            Self::User(user) => user.identity.clone(),
        }
    }

    /// The same rights for `inputs`, which name another role or profile than those that they were
    /// made for. `redactor` learns the new keys.
    pub async fn for_inputs(
        &self,
        spec: &WorkspaceSpec,
        inputs: &Inputs,
        redactor: &Redactor,
    ) -> Result<Self, Failure> {
        match self {
            Self::Tenant(it) => {
                Ok(Self::Tenant(it.for_inputs(spec, inputs, redactor).await?.into()))
            }
            Self::User(user) => Ok(Self::User(user.for_inputs(inputs, redactor).await?)),
        }
    }

    /// Refuses `what`, which runs a command, unless that is allowed.
    pub fn check_commands(&self, what: &str) -> Result<(), Failure> {
        match self {
            Self::Tenant(tenancy) => tenancy.grants.check_commands(what),
            Self::User(user) if user.allows_commands => Ok(()),
            Self::User(_) => Err(Reason::NotAllowed.because(format!(
                "{what} would run a command on this machine. Read it, and then pass --allow-commands"
            ))),
        }
    }

    /// The whole environment of a child process. Only `PATH` comes from this process's own.
    pub fn child_env(&self, inputs: &Inputs, directory: &Directory) -> Environment {
        let mut path = std::env::var("PATH").unwrap_or(STANDARD_PATH.into());
        let (env, overrides) = match self {
            Self::Tenant(tenancy) => {
                path += &format!(":{}", tenancy.programs.display());
                (tenancy.identity.env(), Environment::new())
            }
            Self::User(user) => (inputs.env.clone(), user.child_env.clone()),
        };
        let fixed = [
            ("PATH", path),
            ("HOME", directory.home.display().to_string()),
            ("TMPDIR", directory.tmp.display().to_string()),
            // The instance's role is the operator's, and not the Workspace's.
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ];
        let fixed = fixed.map(|(name, value)| (name.into(), value));
        env.into_iter().chain(fixed).chain(overrides).collect()
    }

    /// Where commands run, starting in the folder `dir`.
    pub fn command_host(&self, inputs: &Inputs, directory: &Directory, dir: &Path) -> Host {
        let env = self.child_env(inputs, directory).into_iter();
        let host = Host {
            // A user's machine only plans, and a plan runs no provisioner.
            allowed: provisioner::Kind::ALL.into(),
            dir: dir.into(),
            confine: Some(directory.source.clone()),
            env: env.map(|(name, value)| (name.into(), value.into())).collect(),
            ..Host::default()
        };
        match self.tenancy() {
            Some(tenancy) => tenancy.confine_provisioners(host, directory),
            None => host,
        }
    }
}

impl User {
    /// A preview is short, so the keys are never renewed.
    async fn for_inputs(&self, inputs: &Inputs, redactor: &Redactor) -> Result<Self, Failure> {
        let (profile, role) = (inputs.env.get("AWS_PROFILE").cloned(), inputs.role.as_ref());
        if profile.is_none() && role.is_none() {
            return Ok(self.clone());
        }
        let region = Some(self.identity.sts_region(role.map_or("", |role| &role.arn), None));
        let assume_role = role.map(|role| super::identity::assuming(role, None));
        let options = Options { region, profile, assume_role, ..Options::default() };
        let issued = async { self.identity.clients(&options).await?.keys().await };
        let (keys, _) = issued.await.map_err(|error| Reason::CredentialsFailed.caused_by(error))?;
        let mut user = Self { identity: self.identity.with_keys(keys.clone()), ..self.clone() };
        user.child_env.insert("AWS_PROFILE".into(), String::new());
        for (name, value) in keys.variables() {
            value.iter().for_each(|value| redactor.add_whole(value));
            user.child_env.insert(name.into(), value.unwrap_or_default());
        }
        Ok(user)
    }
}
