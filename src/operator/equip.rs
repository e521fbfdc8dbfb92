//! From a loaded configuration to an engine that is ready to plan. It needs no operator.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::context::blocking;
use super::directory::Directory;
use super::load::{Loaded, install_failed};
use super::outcome::{Failure, Reason};
use crate::addr::{Provider, Target};
use crate::api::WorkspaceSpec;
use crate::config::Constraint;
use crate::engine::Engine;
use crate::install::Environment;
use crate::provider::{self, Pool};
use crate::provisioner::{self, Host};
use crate::state::State;

/// As the CLIs have it.
const PARALLELISM: usize = 10;
/// For an operator that has no `PATH` itself.
const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// What an engine gets from the process that runs it.
pub struct Equipment<'a> {
    pub pool: &'a Pool,
    pub provisioners: BTreeSet<provisioner::Kind>,
    /// Has the last word on the providers' environment.
    pub overrides: BTreeMap<String, String>,
    pub stop: CancellationToken,
}

impl Loaded {
    /// The providers of the configuration and of `state`.
    pub fn providers(&self, state: &State) -> BTreeMap<Provider, Constraint> {
        let required = self.config.required_providers().into_iter();
        let mut wanted: BTreeMap<_, _> = required.map(|(it, needs)| (it, needs.version)).collect();
        for provider in state.providers() {
            wanted.entry(provider).or_default();
        }
        wanted
    }

    /// Installs the providers. The engine works for as long as what is returned with it lives.
    pub async fn equip(
        mut self,
        spec: &WorkspaceSpec,
        providers: BTreeMap<Provider, Constraint>,
        with: Equipment<'_>,
    ) -> Result<(Engine, Self), Failure> {
        let installed;
        (installed, self) = blocking(move || (self.session.providers(&providers), self)).await;
        let binaries = installed.map_err(install_failed)?;
        self.warnings.extend(self.session.warnings().clone());
        let Self { context, directory, inputs, .. } = &self;

        let tenancy = inputs.tenancy.as_ref();
        let env = tenancy.map_or_else(|| inputs.env.clone(), |it| it.identity.env());
        let env = environment(env, directory);
        let providers = with.pool.run(provider::RunSettings {
            binaries,
            env: env.clone().into_iter().chain(with.overrides).collect(),
            tenant: inputs.namespace.clone(),
            aws: context.identity.clone(),
            isolation: tenancy.map(|it| it.around_providers(directory)),
            traffic: tenancy.map(|it| it.traffic.clone()),
            directory: provider::Directory::Disposable {
                root: directory.source.clone(),
                dir: context.dir.clone(),
            },
        });
        let mut provisioners = Host {
            allowed: with.provisioners,
            dir: context.dir.clone(),
            confine: context.confine.clone(),
            env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
            ..Host::default()
        };
        if let Some(tenancy) = tenancy {
            provisioners = tenancy.around_commands(provisioners, directory);
        }
        let engine = Engine {
            config: self.config.clone(),
            variables: Arc::new(self.variables.clone()),
            providers,
            cwd: context.dir.clone(),
            dir: context.dir.clone(),
            confine: context.confine.clone(),
            workspace: spec.workspace.clone(),
            parallelism: PARALLELISM,
            provisioners,
            observer: Arc::new(()),
            stop: with.stop,
            interrupt: CancellationToken::new(),
        };
        Ok((engine, self))
    }
}

pub fn targets(spec: &WorkspaceSpec) -> Result<Vec<Target>, Failure> {
    let invalid = |error| Reason::InvalidSpec.because(format!("spec.targets: {error}"));
    spec.targets.iter().map(|target| target.parse().map_err(invalid)).collect()
}

/// The whole environment of a child process. Of the operator's own it has only the `PATH`.
fn environment(env: Environment, directory: &Directory) -> Environment {
    let fixed = [
        ("PATH", std::env::var("PATH").unwrap_or(STANDARD_PATH.into())),
        ("HOME", directory.home.display().to_string()),
        ("TMPDIR", directory.tmp.display().to_string()),
        // The instance's role is the operator's, and not the Workspace's.
        ("AWS_EC2_METADATA_DISABLED", "true".into()),
    ];
    env.into_iter().chain(fixed.map(|(name, value)| (name.into(), value))).collect()
}
