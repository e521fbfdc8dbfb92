//! From a loaded configuration to an engine that is ready to plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::load::{Loaded, install_failed};
use super::{blocking, spec};
use crate::addr::Target;
use crate::api::{Failure, WorkspaceSpec};
use crate::engine::Engine;
use crate::provider::{self, Pool};
use crate::state::State;

/// How many calls to providers run at once. It is the default of the CLIs.
const PARALLELISM: usize = 10;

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
    let tenancy = rights.tenancy();
    let providers = pool.run(provider::RunSettings {
        binaries,
        env: rights.child_env(inputs, directory),
        // Speculative plans have processes and a share of the pool of their own, so no run waits for them.
        tenant: match loaded.speculation {
            Some(_) => format!("{} (speculative)", inputs.namespace),
            None => inputs.namespace.clone(),
        },
        aws: context.identity.clone(),
        isolation: tenancy.map(|it| it.confine_providers(directory)),
        traffic: tenancy.map(|it| it.traffic.clone()),
        directory: provider::Directory::Disposable {
            root: directory.source.clone(),
            dir: context.dir.clone(),
        },
    });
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
        provisioners: rights.command_host(inputs, directory, &context.dir),
        observer: Arc::new(()),
        stop: cancellation.stop,
        interrupt: cancellation.interrupt,
    };
    Ok(Prepared { engine, targets, loaded })
}
