//! One run's view of the pool, and the route that each of its calls takes to a process.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use super::digest::{Digest, Id};
use super::slots::{Hold, Want};
use super::{CALLS, Directory, Isolation, Pool, RunSettings, directory, lock};
use crate::diag::{Diagnostic, Diagnostics};
use crate::install::InstalledProvider;
use crate::provider::builtin::Builtin;
use crate::provider::plugin::{self, Client, Launch, Method, Transport};
use crate::provider::{Problem, Provider, ProviderSchema, Providers, Reply, interrupted};
use crate::value::Value;
use crate::{addr, aws};

const STOP_TIME: Duration = Duration::from_secs(10);
/// From asking a provider to stop until it is killed.
const KILL_TIME: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(super) struct View(Arc<Phase>);

/// A run's plan, or its apply. The lease ends when this is dropped.
struct Phase {
    run: Arc<Running>,
    lease: Option<Id>,
    /// Cancelled, and replaced, by each stop.
    stop: Mutex<CancellationToken>,
}

/// The processes in a run's own directory end when this is dropped.
struct Running {
    pool: Pool,
    id: Id,
    binaries: BTreeMap<addr::Provider, InstalledProvider>,
    env: Arc<BTreeMap<String, String>>,
    directory: Directory,
    empty_dir: Option<PathBuf>,
    isolation: Option<Isolation>,
    aws: aws::Identity,
    traffic: Option<Arc<aws::Traffic>>,
    builtin: Arc<Builtin>,
    /// Stands for the tenant and the environment.
    context: Digest,
    /// Stands for the tenant and the names in the environment.
    outline: Digest,
    env_means_source: bool,
    loaded: Mutex<HashMap<addr::Provider, (Digest, Arc<ProviderSchema>)>>,
}

/// The way to the processes of one provider configuration.
#[derive(Clone)]
struct Route {
    phase: Arc<Phase>,
    provider: addr::Provider,
    binary: Digest,
    prime: bool,
    config: Option<(Digest, Bytes)>,
    /// Every call must be made in the run's directory.
    in_source: bool,
    pace: Option<Arc<aws::Pace>>,
}

struct Pinned {
    phase: Arc<Phase>,
    hold: Arc<Hold>,
}

impl View {
    pub(super) fn new(pool: Pool, run: RunSettings) -> Self {
        let builtin = Arc::new(Builtin::new(&run, pool.runtime.clone()));
        let RunSettings { binaries, mut env, tenant, directory, mut isolation, aws, traffic } = run;
        isolation.iter_mut().for_each(|isolation| isolation.clear_homes(&mut env));
        let outline = Digest::of([&tenant].into_iter().chain(env.keys()).map(String::as_bytes));
        let aws_env = isolation.iter().flat_map(|isolation| &isolation.aws_env);
        let variables = env.iter().chain(aws_env).flat_map(|(name, value)| [name, value]);
        let context = Digest::of([&tenant].into_iter().chain(variables).map(String::as_bytes));
        let is_disposable = matches!(directory, Directory::Disposable { .. });
        let run = Running {
            env_means_source: directory.is_meant_by(env.values().map(String::as_str)),
            env: Arc::new(env),
            id: Id::new(),
            empty_dir: is_disposable.then(|| pool.empty_dir()).flatten().map(Path::to_owned),
            loaded: Mutex::default(),
            pool,
            binaries,
            directory,
            isolation,
            aws,
            traffic,
            builtin,
            context,
            outline,
        };
        Self(Arc::new(Phase { run: Arc::new(run), lease: None, stop: Mutex::default() }))
    }

    fn route(&self, provider: &addr::Provider, binary: Digest, prime: bool) -> Route {
        let Phase { run, lease, .. } = &*self.0;
        let in_source =
            lease.is_some() || run.env_means_source || !directory::only_reads_files(provider);
        let (phase, provider) = (self.0.clone(), provider.clone());
        Route { phase, provider, binary, prime, config: None, in_source, pace: None }
    }

    async fn load(
        &self,
        provider: &addr::Provider,
    ) -> Result<(Route, Arc<ProviderSchema>), Diagnostics> {
        let run = &self.0.run;
        let loaded = lock(&run.loaded).get(provider).cloned();
        let (binary, schema) = match loaded {
            Some(loaded) => loaded,
            None => {
                let binary = run.identify(provider)?;
                let route = self.route(provider, binary, false);
                let schema = self.0.detach(async move { Ok(route.schema().await) }).await;
                let loaded = (binary, schema.map_err(diagnostics)??);
                lock(&run.loaded).insert(provider.clone(), loaded.clone());
                loaded
            }
        };
        Ok((self.route(provider, binary, !schema.capabilities.schema_call_optional), schema))
    }
}

#[async_trait]
impl Providers for View {
    async fn schema(&self, provider: &addr::Provider) -> Result<Arc<ProviderSchema>, Diagnostics> {
        if provider.is_builtin() {
            return Ok(Builtin::schema());
        }
        Ok(self.load(provider).await?.1)
    }

    async fn unconfigured(
        &self,
        provider: &addr::Provider,
    ) -> Result<Arc<dyn Provider>, Diagnostics> {
        if provider.is_builtin() {
            return Ok(self.0.run.builtin.clone());
        }
        let (route, schema) = self.load(provider).await?;
        Ok(Arc::new(Client { schema, transport: Arc::new(route) }))
    }

    async fn configured(
        &self,
        provider: &addr::Provider,
        config: &Value,
    ) -> Reply<Arc<dyn Provider>> {
        if provider.is_builtin() {
            return Reply::ok(self.0.run.builtin.clone());
        }
        let (mut route, schema) = match self.load(provider).await {
            Ok(loaded) => loaded,
            Err(errors) => return Vec::from_iter(errors.into_iter().map(Problem::from)).into(),
        };
        let tamed = self.0.run.isolation.as_ref().map(|_| Isolation::tame(config));
        let config = tamed.as_ref().unwrap_or(config);
        let request = match plugin::configure_request(&schema, config) {
            Ok(request) => request,
            Err(problem) => return problem.into(),
        };
        let mut client = Client { schema, transport: Arc::new(route.clone()) };
        let verdict = client.validate_config(config).await;
        if verdict.has_errors() {
            return verdict.problems.into();
        }
        route.in_source |= self.0.run.directory.is_meant_in(&[config]);
        route.config = Some((Digest::of([&request[..]]), request));
        let started = route.warm().await;
        route.pace = self.0.run.pace(provider, config).filter(|_| started.is_ok());
        client.transport = Arc::new(route);
        verdict.and_then(|()| match started {
            Ok(warnings) => Reply { value: Some(Arc::new(client) as _), problems: warnings },
            Err(problems) => problems.into(),
        })
    }

    fn leased(&self) -> Arc<dyn Providers> {
        let run = self.0.run.clone();
        Arc::new(Self(Arc::new(Phase { run, lease: Some(Id::new()), stop: Mutex::default() })))
    }

    async fn stop(&self) {
        std::mem::take(&mut *lock(&self.0.stop)).cancel();
        let slots = &self.0.run.pool.slots;
        let busy = self.0.lease.map(|lease| slots.retire_lease(lease)).unwrap_or_default();
        // On the command line a person decides how long to wait. In the operator nobody would.
        if matches!(self.0.run.directory, Directory::Disposable { .. }) {
            let busy: Vec<_> = busy.iter().map(Arc::downgrade).collect();
            CALLS.spawn(async move {
                tokio::time::sleep(KILL_TIME).await;
                busy.iter().filter_map(|it| it.upgrade()).for_each(|process| process.kill());
            });
        }
        let stops = busy.into_iter().map(|process| {
            CALLS.spawn(async move {
                tokio::time::timeout(STOP_TIME, process.call(Method::Stop, Bytes::new())).await
            })
        });
        // A provider that cannot be stopped finishes its calls, which is safe.
        futures::future::join_all(stops).await;
    }
}

impl Phase {
    /// Starts `work` on the pool's runtime, where it goes on even if nobody polls for the result.
    /// A caller that blocks its own thread thus never keeps a process from being given back.
    async fn detach<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T, Vec<Problem>>> + Send + 'static,
    ) -> Result<T, Vec<Problem>> {
        CALLS.spawn(work).await.unwrap_or_else(|_| Err(interrupted()))
    }

    /// `work`, unless a stop comes first.
    fn stoppable<T, F>(&self, work: F) -> impl Future<Output = F::Output> + use<T, F>
    where
        F: Future<Output = Result<T, Vec<Problem>>>,
    {
        let stop = lock(&self.stop).clone();
        async move { stop.run_until_cancelled(work).await.unwrap_or_else(|| Err(interrupted())) }
    }

    /// A stop cancels this one call, unless it is an apply: that must be heard to its end, and is
    /// stopped through its process.
    async fn call(
        self: &Arc<Self>,
        hold: impl Future<Output = Result<Arc<Hold>, Vec<Problem>>> + Send + 'static,
        method: Method,
        request: Bytes,
    ) -> Result<Bytes, Vec<Problem>> {
        let (hold, phase) = (self.stoppable(hold), self.clone());
        let call = async move {
            let _lease = phase;
            let hold = hold.await?;
            hold.process.call(method, request).await.map_err(|error| vec![error.into()])
        };
        // It is large, and each wrapper would copy it.
        let call = Box::pin(call);
        match method {
            Method::Apply | Method::Close => self.detach(call).await,
            _ => self.detach(self.stoppable(call)).await,
        }
    }
}

impl Drop for Phase {
    fn drop(&mut self) {
        if let Some(lease) = self.lease {
            self.run.pool.slots.end_lease(lease);
        }
    }
}

impl Running {
    fn pace(&self, provider: &addr::Provider, config: &Value) -> Option<Arc<aws::Pace>> {
        let traffic =
            self.traffic.as_ref().filter(|_| directory::is_official(provider, &["aws"]))?;
        Some(traffic.to(aws::Reach::of(&self.aws, config)?))
    }

    fn launch(&self, provider: &addr::Provider, dir: &Path, in_source: bool) -> Launch {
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

    fn identify(&self, provider: &addr::Provider) -> Result<Digest, Diagnostic> {
        let missing =
            || Diagnostic::error(format!("The provider {} is not installed", provider.short()));
        let binary = &self.binaries.get(provider).ok_or_else(missing)?.executable;
        Digest::of_binary(binary).map_err(|error| {
            missing().detail(format!("Cannot read {}: {error}.", binary.display())).transient()
        })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.pool.slots.end_run(self.id);
    }
}

impl Route {
    fn want(&self, inputs: &[&Value]) -> Want {
        let run = &self.phase.run;
        let in_source = self.in_source || run.directory.is_meant_in(inputs);
        let (dir, owner) = match &run.directory {
            Directory::Lasting(dir) => (&**dir, None),
            Directory::Disposable { dir, .. } => match &run.empty_dir {
                Some(empty) if !in_source => (&**empty, None),
                _ => (&**dir, Some(run.id)),
            },
        };
        let owner_bytes = owner.map(|id| id.0.to_le_bytes());
        let place = [dir.as_os_str().as_bytes(), owner_bytes.as_slice().as_flattened()];
        let launch = {
            let (run, provider, dir) = (run.clone(), self.provider.clone(), dir.to_owned());
            Box::new(move || run.launch(&provider, &dir, owner.is_some()))
        };
        Want {
            family: Digest::of([&self.binary.0[..], &run.context.0].into_iter().chain(place)),
            config: self.config.clone(),
            run: owner,
            lease: self.phase.lease,
            prime: self.prime,
            launch,
        }
    }

    fn hold(&self, inputs: &[&Value]) -> impl Future<Output = Result<Hold, Vec<Problem>>> + use<> {
        let (want, phase) = (self.want(inputs), self.phase.clone());
        async move { phase.run.pool.slots.take(&want).await }
    }

    /// Waits until the process is ready, and gives it back at once.
    async fn warm(&self) -> Result<Vec<Problem>, Vec<Problem>> {
        let hold = self.phase.stoppable(self.hold(&[]));
        self.phase.detach(async move { Ok(hold.await?.warnings) }).await
    }

    async fn schema(self) -> Result<Arc<ProviderSchema>, Diagnostics> {
        let run = &self.phase.run;
        let ask = async {
            let hold = self.hold(&[]).await.map_err(diagnostics)?;
            let reply = hold.process.call(Method::Schema, Bytes::new()).await;
            let protocol = hold.process.protocol();
            // Building a schema can double a provider's memory, which matters if it is to stay.
            if reply.is_err() || matches!(run.directory, Directory::Disposable { .. }) {
                hold.retire();
            }
            Ok((protocol, reply?))
        };
        let key = match run.isolation.is_none() || Isolation::shares_schema(&self.provider) {
            true => self.binary,
            false => Digest::of([&self.binary.0[..], &run.outline.0]),
        };
        run.pool.schemas.get(&self.provider, key, ask).await
    }
}

#[async_trait]
impl Transport for Route {
    async fn send(
        &self,
        method: Method,
        request: Bytes,
        inputs: &[&Value],
    ) -> Result<Bytes, Vec<Problem>> {
        let Running { pool, directory, context, .. } = &*self.phase.run;
        let repeatable = match method {
            Method::ValidateProvider => true,
            Method::ValidateResource | Method::ValidateData => {
                directory::only_reads_files(&self.provider)
            }
            _ => false,
        };
        let repeatable = repeatable && !directory.is_meant_in(inputs);
        let config = self.config.as_ref().map_or(&[][..], |(digest, _)| &digest.0);
        let parts = [&self.binary.0[..], &context.0, config, &[method as u8], &request];
        let key = repeatable.then(|| Digest::of(parts));
        if let Some(verdict) = key.and_then(|key| pool.schemas.verdict(key)) {
            return Ok(verdict);
        }
        let pace = self.pace.as_ref().filter(|_| method.is_remote());
        // A change is counted, but goes out at once: leave to send it does not keep.
        let pause =
            pace.map(|pace| pace.reserve()).filter(|it| !it.is_zero() && method != Method::Apply);
        let hold = self.hold(inputs);
        let hold = async move {
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            hold.await.map(Arc::new)
        };
        let reply = self.phase.call(hold, method, request).await?;
        if let Some(pace) = pace {
            plugin::complaints(method, &reply).for_each(|text| pace.heed(&text));
        }
        let is_accepted = || {
            reply.is_empty() || method == Method::ValidateProvider && plugin::accepts_config(&reply)
        };
        if let Some(key) = key.filter(|_| is_accepted()) {
            pool.schemas.keep_verdict(key, &reply);
        }
        Ok(reply)
    }

    async fn pin(self: Arc<Self>, inputs: &[&Value]) -> Result<Arc<dyn Transport>, Vec<Problem>> {
        let hold = self.phase.stoppable(self.hold(inputs));
        let hold = self.phase.detach(async move { Ok(hold.await?.pinned()) }).await?;
        Ok(Arc::new(Pinned { phase: self.phase.clone(), hold: Arc::new(hold) }))
    }
}

#[async_trait]
impl Transport for Pinned {
    async fn send(
        &self,
        method: Method,
        request: Bytes,
        _: &[&Value],
    ) -> Result<Bytes, Vec<Problem>> {
        self.phase.call(std::future::ready(Ok(self.hold.clone())), method, request).await
    }

    async fn pin(self: Arc<Self>, _: &[&Value]) -> Result<Arc<dyn Transport>, Vec<Problem>> {
        Ok(self)
    }
}

fn diagnostics(problems: Vec<Problem>) -> Diagnostics {
    problems.into_iter().map(|problem| problem.diagnostic).collect()
}
