//! From a loaded configuration to an engine that is ready to plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::directory::Directory;
use super::load::{Loaded, Rights, install_failed};
use super::{blocking, spec};
use crate::addr::Target;
use crate::api::{Failure, WorkspaceSpec};
use crate::engine::Engine;
use crate::install::Environment;
use crate::provider::{self, Pool};
use crate::provisioner::{self, Host};
use crate::state::State;

/// How many calls to providers run at once. It is the default of the CLIs.
const PARALLELISM: usize = 10;
/// The `PATH` of child processes when the operator has none itself.
const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// An engine, together with the files and the AWS keys that must outlive it.
pub struct Prepared {
    pub engine: Engine,
    pub targets: Vec<Target>,
    pub loaded: Loaded,
}

/// How the process that runs an engine can end its work.
pub struct Cancellation {
    /// The engine starts nothing new, and lets the calls in flight finish.
    pub stop: CancellationToken,
    /// The engine cuts the calls in flight short.
    pub interrupt: CancellationToken,
}

/// Installs the providers of the configuration and of `state`, if the grants allow them.
pub async fn build_engine(
    pool: &Pool,
    spec: &WorkspaceSpec,
    mut loaded: Loaded,
    state: &State,
    cancellation: Cancellation,
) -> Result<Prepared, Failure> {
    let targets = spec::targets(spec)?;
    let required = loaded.config.required_providers().into_iter();
    let mut wanted: BTreeMap<_, _> = required.map(|(it, needs)| (it, needs.version)).collect();
    for provider in state.providers() {
        wanted.entry(provider).or_default();
    }
    if let Some(tenancy) = loaded.rights.tenancy() {
        tenancy.grants.check(&loaded.config, &Vec::from_iter(wanted.keys().cloned()))?;
    }
    let installed;
    (installed, loaded) = blocking(move || (loaded.session.providers(&wanted), loaded)).await;
    let binaries = installed.map_err(install_failed)?;
    loaded.warnings.extend(loaded.session.warnings().clone());

    let Loaded { context, directory, inputs, rights, .. } = &loaded;
    let (env, overrides) = match rights {
        Rights::Tenant(tenancy) => (tenancy.identity.env(), Environment::new()),
        Rights::User { provider_env, .. } => (inputs.env.clone(), provider_env.clone()),
    };
    let (env, tenancy) = (environment(env, directory), rights.tenancy());
    let providers = pool.run(provider::RunSettings {
        binaries,
        env: env.clone().into_iter().chain(overrides).collect(),
        tenant: inputs.namespace.clone(),
        aws: context.identity.clone(),
        isolation: tenancy.map(|it| it.confine_providers(directory)),
        traffic: tenancy.map(|it| it.traffic.clone()),
        directory: provider::Directory::Disposable {
            root: directory.source.clone(),
            dir: context.dir.clone(),
        },
    });
    let mut provisioners = Host {
        // A user's machine only plans, and a plan runs no provisioner.
        allowed: provisioner::Kind::ALL.into(),
        dir: context.dir.clone(),
        confine: context.confine.clone(),
        env: env.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        ..Host::default()
    };
    if let Some(tenancy) = tenancy {
        provisioners = tenancy.confine_provisioners(provisioners, directory);
    }
    let engine = Engine {
        config: loaded.config.clone(),
        variables: Arc::new(loaded.variables.clone()),
        providers,
        cwd: context.dir.clone(),
        dir: context.dir.clone(),
        confine: context.confine.clone(),
        workspace: spec.workspace.clone(),
        parallelism: PARALLELISM,
        memory_budget: tenancy.map(|it| it.memory_budget),
        provisioners,
        observer: Arc::new(()),
        stop: cancellation.stop,
        interrupt: cancellation.interrupt,
    };
    Ok(Prepared { engine, targets, loaded })
}

/// The whole environment of a child process. Only `PATH` comes from the operator's own.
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
