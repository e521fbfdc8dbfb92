//! What the pool holds for one run, and for each plan and apply of that run.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use tokio_util::sync::CancellationToken;

use super::budget::Purpose;
use super::digest::{Digest, Id};
use super::processes::Registration;
use super::table::Table;
use super::waiting::WaitReport;
use super::{Directory, Isolation, Pool, RunSettings, directory, lock};
use crate::diag::Diagnostic;
use crate::install::InstalledProvider;
use crate::provider::builtin::Builtin;
use crate::provider::plugin::Launch;
use crate::provider::{Problem, ProviderSchema, interrupted};
use crate::value::Value;
use crate::{addr, aws};

/// What all the phases of one run share.
pub(super) struct RunContext {
    pub(super) pool: Pool,
    /// Owns the processes in the run's disposable directory, which end when it is dropped.
    pub(super) owner: Registration,
    pub(super) tenant: Arc<str>,
    pub(super) binaries: BTreeMap<addr::Provider, InstalledProvider>,
    env: Arc<BTreeMap<String, String>>,
    pub(super) directory: Directory,
    /// Where shared processes start, if the run's directory is disposable.
    pub(super) empty_dir: Option<PathBuf>,
    pub(super) isolation: Option<Isolation>,
    pub(super) aws: aws::Identity,
    traffic: Option<Arc<aws::Traffic>>,
    pub(super) builtin: Arc<Builtin>,
    /// Stands for the tenant and the whole environment.
    pub(super) env_digest: Digest,
    /// Stands for the tenant and the names of the variables that are not empty.
    pub(super) env_names_digest: Digest,
    pub(super) env_names_source_file: bool,
    /// The digest of each provider's binary, and its schema.
    pub(super) loaded: Mutex<HashMap<addr::Provider, (Digest, Arc<ProviderSchema>)>>,
    pub(super) wait_report: WaitReport,
    /// The account of the apply that has been admitted in advance, while its admission is held.
    pub(super) admitted_apply: Mutex<Weak<Registration>>,
}

/// One plan or one apply of a run, or else the calls that the run makes outside of those.
pub(super) struct Phase {
    pub(super) run: Arc<RunContext>,
    /// Owns the processes that no later phase may use, which end when it is dropped.
    pub(super) owner: Registration,
    /// Keeps the unconfigured processes that the phase uses.
    pub(super) keeper: Arc<Registration>,
    /// Only an apply has a lease.
    pub(super) lease: Option<Id>,
    /// A phase without an account never waits for memory.
    pub(super) account: Option<Arc<Registration>>,
    /// Each stop cancels this token, and replaces it.
    stop: Mutex<CancellationToken>,
}

impl RunContext {
    pub(super) fn new(pool: Pool, settings: RunSettings) -> Self {
        let builtin = Arc::new(Builtin::new(&settings, pool.runtime.clone()));
        let RunSettings { binaries, mut env, tenant, directory, mut isolation, aws, traffic } =
            settings;
        isolation.iter_mut().for_each(|isolation| isolation.clear_homes(&mut env));
        let with_tenant = |texts: &mut dyn Iterator<Item = &String>| {
            Digest::of([tenant.as_bytes()].into_iter().chain(texts.map(|text| text.as_bytes())))
        };
        let aws_env = isolation.iter().flat_map(|isolation| &isolation.aws_env);
        let env_digest =
            with_tenant(&mut env.iter().chain(aws_env).flat_map(|(name, value)| [name, value]));
        let env_names_digest =
            with_tenant(&mut env.iter().filter(|(_, value)| !value.is_empty()).map(|it| it.0));
        let is_disposable = matches!(directory, Directory::Disposable { .. });
        Self {
            owner: pool.processes.register(Id::new(), Table::retire_owned_by),
            tenant: tenant.into(),
            env_names_source_file: directory.provide_named_by(env.values().map(String::as_str)),
            env: Arc::new(env),
            empty_dir: is_disposable.then(|| pool.empty_dir()).flatten().map(Path::to_owned),
            loaded: Mutex::default(),
            wait_report: WaitReport::new(pool.wait_counts.clone()),
            admitted_apply: Mutex::default(),
            pool,
            binaries,
            directory,
            isolation,
            aws,
            traffic,
            builtin,
            env_digest,
            env_names_digest,
        }
    }

    /// The processes that are claimed in the name of the result are kept until it is dropped.
    pub(super) fn new_keeper(&self) -> Arc<Registration> {
        Arc::new(self.pool.processes.register(Id::new(), Table::release_keeper))
    }

    /// Opens an account in the budget, which is closed when the result is dropped.
    pub(super) fn new_account(
        &self,
        purpose: Purpose,
        expected: &[addr::Provider],
    ) -> Arc<Registration> {
        let (id, share) = (Id::new(), (purpose, self.tenant.clone()));
        self.pool.processes.update(|table| table.budget.open(id, share, plugins(expected)));
        Arc::new(self.pool.processes.register(id, |table, id| table.budget.close(id)))
    }

    /// The variables that a process of `provider` gets.
    pub(super) fn env_of(&self, provider: &addr::Provider) -> &BTreeMap<String, String> {
        self.isolation.as_ref().and_then(|it| it.own_env(provider)).unwrap_or(&self.env)
    }

    pub(super) fn pace(&self, provider: &addr::Provider, config: &Value) -> Option<Arc<aws::Pace>> {
        let traffic =
            self.traffic.as_ref().filter(|_| directory::is_official(provider, &["aws"]))?;
        Some(traffic.to(aws::Reach::of(&self.aws, config)?))
    }

    pub(super) fn launch(&self, provider: &addr::Provider, dir: &Path, in_source: bool) -> Launch {
        let mut launch = Launch {
            provider: provider.clone(),
            binary: self.binaries[provider].executable.clone(),
            env: self.env.clone(),
            dir: dir.into(),
            sandbox: None,
            starts_programs: false,
        };
        if let Some(isolation) = &self.isolation {
            isolation.enclose(&mut launch, in_source.then_some(&self.directory));
        }
        launch
    }

    pub(super) fn binary_digest(&self, provider: &addr::Provider) -> Result<Digest, Diagnostic> {
        let missing =
            || Diagnostic::error(format!("The provider {} is not installed", provider.short()));
        let binary = &self.binaries.get(provider).ok_or_else(missing)?.executable;
        Digest::of_binary(binary).map_err(|error| {
            missing().detail(format!("Cannot read {}: {error}.", binary.display())).transient()
        })
    }
}

impl Phase {
    pub(super) fn new(
        run: Arc<RunContext>,
        lease: Option<Id>,
        account: Option<Arc<Registration>>,
    ) -> Self {
        let owner = run.pool.processes.register(Id::new(), Table::retire_owned_by);
        Self { keeper: run.new_keeper(), run, owner, lease, account, stop: Mutex::default() }
    }

    /// Does `work`, unless the phase is stopped first.
    pub(super) fn stoppable<T, F>(&self, work: F) -> impl Future<Output = F::Output> + use<T, F>
    where
        F: Future<Output = Result<T, Vec<Problem>>>,
    {
        let stop = lock(&self.stop).clone();
        async move { stop.run_until_cancelled(work).await.unwrap_or_else(|| Err(interrupted())) }
    }

    /// Cancels all the [`stoppable`](Self::stoppable) work that exists so far.
    pub(super) fn stop(&self) {
        std::mem::take(&mut *lock(&self.stop)).cancel();
    }
}

/// Those of `providers` that need a process.
pub(super) fn plugins(providers: &[addr::Provider]) -> Vec<addr::Provider> {
    providers.iter().filter(|provider| !provider.is_builtin()).cloned().collect()
}
