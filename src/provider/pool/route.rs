//! The route that each call of a provider configuration takes to a process.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio_util::task::AbortOnDropHandle;

use super::digest::Digest;
use super::phase::{Phase, RunContext};
use super::processes::{Hold, Order, Registration};
use super::table::{ConfigKey, Need};
use super::{CALLS, Directory, directory, reuse};
use crate::addr;
use crate::aws::{Observed, Pace};
use crate::config::Version;
use crate::diag::{Diagnostic, Diagnostics};
use crate::install::InstalledProvider;
use crate::provider::plugin::{self, Method, Transport};
use crate::provider::{Problem, ProviderSchema, interrupted};
use crate::value::Value;

/// The processes that a route has used are kept for it until its last clone is dropped.
#[derive(Clone)]
pub(super) struct Route {
    phase: Arc<Phase>,
    keeper: Arc<Registration>,
    provider: addr::Provider,
    binary: Digest,
    needs_schema_call: bool,
    /// The configuration's key, and the request that gives it to a process.
    config: Option<(ConfigKey, Bytes)>,
    /// Whether every call must be made in the run's directory.
    in_source: bool,
    /// Whether the provider may cache what it reads, so that no later phase may use its process.
    may_cache_reads: bool,
    pace: Option<Arc<Pace>>,
}

/// The route to the one process that has opened an ephemeral resource.
struct Pinned {
    phase: Arc<Phase>,
    hold: Arc<Hold>,
}

impl Route {
    /// A route for the calls that need no configuration.
    pub(super) fn new(
        phase: Arc<Phase>,
        provider: addr::Provider,
        binary: Digest,
        needs_schema_call: bool,
    ) -> Self {
        phase.run.directory.provide_for(&provider);
        let in_source = phase.lease.is_some()
            || phase.run.env_names_source_file
            || !directory::only_reads_files(&provider);
        let (keeper, config, may_cache_reads, pace) = (phase.keeper.clone(), None, false, None);
        Self {
            phase,
            keeper,
            provider,
            binary,
            needs_schema_call,
            config,
            in_source,
            may_cache_reads,
            pace,
        }
    }

    /// A route to the processes that have `config`, and an unconfigured one on which to validate it
    /// first. Both lead to the same family, so a process that validates can then be configured.
    pub(super) fn for_config(
        mut self,
        schema: &ProviderSchema,
        config: &Value,
    ) -> Result<(Self, Self), Problem> {
        let run = self.phase.run.clone();
        self.keeper = run.new_keeper();
        // A file that configures the provider may name further files.
        if run.directory.provide_named_in(&[config]) || run.env_names_source_file {
            run.directory.provide_all();
            self.in_source = true;
        }
        self.may_cache_reads =
            reuse::may_cache_reads(&self.provider, run.env_of(&self.provider), config);

        let request = plugin::configure_request(schema, config)?;
        let untagged = reuse::without_tags(&run.binaries[&self.provider], &schema.config, config);
        let untagged = untagged.map(|it| plugin::configure_request(schema, &it)).transpose()?;
        let digest = |request: &Bytes| Digest::of([&request[..]]);
        let key = ConfigKey { whole: digest(&request), untagged: untagged.as_ref().map(digest) };
        Ok((Self { config: Some((key, request)), ..self.clone() }, self))
    }

    /// Waits until a process has accepted `config`, which is the route's, and returns its warnings.
    pub(super) async fn configure(&mut self, config: &Value) -> Result<Vec<Problem>, Vec<Problem>> {
        let hold = self.phase.stoppable(self.hold(&[]));
        let warnings = detach(async move { Ok(hold.await?.warnings) }).await?;
        self.pace = self.phase.run.pace(&self.provider, config);
        Ok(warnings)
    }

    /// The provider's schema, from the cache or else from a process.
    pub(super) async fn schema(self) -> Result<Arc<ProviderSchema>, Diagnostics> {
        let load = async move {
            let run = &self.phase.run;
            let ask = async {
                let hold = self.hold(&[]).await.map_err(diagnostics)?;
                let reply = async {
                    let schemas = hold.call(Method::Schema, Bytes::new()).await?;
                    let identities = hold.call(Method::IdentitySchemas, Bytes::new()).await?;
                    Ok::<_, Diagnostic>(plugin::with_identities(&schemas, &identities))
                };
                let reply = reply.await;
                let protocol = hold.process.protocol();
                // Building a schema can double a provider's memory, so that process does not stay.
                if reply.is_err() || matches!(run.directory, Directory::Disposable { .. }) {
                    hold.retire();
                }
                Ok((protocol, reply?))
            };
            let key = match has_fixed_schema(&run.binaries[&self.provider]) {
                true => self.binary,
                false => Digest::of([&self.binary.0[..], &run.env_names_digest.0]),
            };
            Ok(run.pool.schemas.get(&self.provider, key, ask).await)
        };
        detach(load).await.map_err(diagnostics)?
    }

    /// Describes the process for a call whose request holds `inputs`.
    fn order(&self, inputs: &[&Value]) -> Order {
        let Phase { run, lease, account, .. } = &*self.phase;
        let in_source = run.directory.provide_named_in(inputs) || self.in_source;
        let shared_dir = run.empty_dir.as_ref().filter(|_| !in_source);
        let dir = shared_dir.map_or(run.directory.path(), |dir| dir.as_path());
        let in_disposable_source =
            shared_dir.is_none() && matches!(run.directory, Directory::Disposable { .. });
        let owner = match self.may_cache_reads {
            true => Some(self.phase.owner.id),
            false => in_disposable_source.then_some(run.owner.id),
        };
        let owner_bytes = owner.map(|id| id.0.to_le_bytes());
        let family = Digest::of([
            &self.binary.0[..],
            &run.env_digest.0,
            dir.as_os_str().as_bytes(),
            owner_bytes.as_slice().as_flattened(),
        ]);
        // Only a process that stays warm for plans is configured again. An apply may want any other.
        let stays_warm = shared_dir.is_some() && owner.is_none();
        let config = self
            .config
            .as_ref()
            .map(|(key, _)| ConfigKey { untagged: key.untagged.filter(|_| stays_warm), ..*key });
        let need = Need {
            provider: self.provider.clone(),
            tenant: run.tenant.clone(),
            family,
            config,
            owner,
            lease: *lease,
            keeper: self.keeper.id,
            run: run.owner.id,
            account: account.as_ref().map(|account| account.id),
        };
        let (run, provider, dir) = (run.clone(), self.provider.clone(), dir.to_owned());
        Order {
            need,
            configure: self.config.as_ref().map(|(_, request)| request.clone()),
            launch: Box::new(move || run.launch(&provider, &dir, in_disposable_source)),
            needs_schema_call: self.needs_schema_call,
        }
    }

    fn hold(&self, inputs: &[&Value]) -> impl Future<Output = Result<Hold, Vec<Problem>>> + use<> {
        let (order, phase, keeper) = (self.order(inputs), self.phase.clone(), self.keeper.clone());
        async move {
            // A claim in the name of a keeper that has been released would keep its process for ever.
            let _keeper = keeper;
            phase.run.pool.processes.take(&order, &phase.run.wait_report).await
        }
    }

    /// The key under which the reply is remembered, if the request only asks whether a block is valid.
    fn validation_key(&self, method: Method, request: &[u8], inputs: &[&Value]) -> Option<Digest> {
        let RunContext { directory, env_digest, .. } = &*self.phase.run;
        let is_repeatable = match method {
            Method::ValidateProvider => true,
            Method::ValidateResource | Method::ValidateData => {
                directory::only_reads_files(&self.provider)
            }
            _ => false,
        };
        let config = self.config.as_ref().map_or(&[][..], |(key, _)| &key.whole.0);
        let parts = [&self.binary.0[..], &env_digest.0, config, &[method as u8], request];
        (is_repeatable && !directory.provide_named_in(inputs)).then(|| Digest::of(parts))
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
        let schemas = &self.phase.run.pool.schemas;
        let key = self.validation_key(method, &request, inputs);
        if let Some(reply) = key.and_then(|key| schemas.validation(key)) {
            return Ok(reply);
        }
        if matches!(method, Method::ValidateResource | Method::ValidateData) {
            let checked = super::withheld::check(&self.phase.run.directory, &self.provider, inputs);
            let refusal = |why| Diagnostic::error(format!("Cannot read a file: {why}")).transient();
            checked.map_err(|why| vec![refusal(why).into()])?;
        }
        let pace = self.pace.as_ref().filter(|_| method.is_remote());
        let charge = pace.map(|pace| pace.charge(plugin::call_kind(method, &request)));
        // A change is counted but never delayed, because the permission to send it soon expires.
        let delayed = charge.as_ref().filter(|_| method != Method::Apply);
        let pause = delayed.map_or(Duration::ZERO, |charge| charge.pause());
        let hold = match reuse::without_upload(&self.provider, method, &request, inputs) {
            Some(rest) => self.hold(&Vec::from_iter(&rest)),
            None => self.hold(inputs),
        };
        let hold = async move {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            hold.await.map(Arc::new)
        };
        let (reply, observed) = call(&self.phase, hold, method, request, charge.is_some()).await?;
        if let Some(charge) = charge {
            charge.settle(observed, plugin::complaints(method, &reply));
        }
        let is_accepted = || {
            reply.is_empty() || method == Method::ValidateProvider && plugin::accepts_config(&reply)
        };
        if let Some(key) = key.filter(|_| is_accepted()) {
            schemas.remember_validation(key, &reply);
        }
        Ok(reply)
    }

    async fn pin(self: Arc<Self>, inputs: &[&Value]) -> Result<Arc<dyn Transport>, Vec<Problem>> {
        let hold = self.phase.stoppable(self.hold(inputs));
        let hold = detach(async move { Ok(hold.await?.pinned()) }).await?;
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
        let hold = std::future::ready(Ok(self.hold.clone()));
        Ok(call(&self.phase, hold, method, request, false).await?.0)
    }

    async fn pin(self: Arc<Self>, _: &[&Value]) -> Result<Arc<dyn Transport>, Vec<Problem>> {
        Ok(self)
    }
}

/// Makes one call on the process that `hold` yields. If it `is_metered`, the result also says
/// whether the provider used the network meanwhile.
///
/// Stopping the phase cancels the call, unless it makes a change or closes an ephemeral resource.
/// The reply to a change must always be heard, so a change is stopped through its process.
async fn call(
    phase: &Arc<Phase>,
    hold: impl Future<Output = Result<Arc<Hold>, Vec<Problem>>> + Send + 'static,
    method: Method,
    request: Bytes,
    is_metered: bool,
) -> Result<(Bytes, Observed), Vec<Problem>> {
    let (hold, account_holder) = (phase.stoppable(hold), phase.clone());
    let call = async move {
        let _account_holder = account_holder;
        let hold = hold.await?;
        let meter = hold.process.meter();
        let reading = is_metered.then(|| meter.before(&request)).flatten();
        let reply = hold.call(method, request).await.map_err(|error| vec![error.into()])?;
        Ok((reply, reading.and_then(|it| meter.since(it)).unwrap_or(Observed::Unknown)))
    };
    // The future is large, and each wrapper would copy it.
    let call = Box::pin(call);
    match method {
        Method::Apply | Method::Close => detach(call).await,
        // A listing can go on for very long, so it ends when its caller stops waiting.
        Method::List => {
            let listing = AbortOnDropHandle::new(CALLS.spawn(phase.stoppable(call)));
            listing.await.unwrap_or_else(|_| Err(interrupted()))
        }
        _ => detach(phase.stoppable(call)).await,
    }
}

/// Runs `work` on the pool's runtime, where it goes on even if nobody polls for the result.
/// So a caller that blocks its own thread never keeps a process from being given back.
async fn detach<T: Send + 'static>(
    work: impl Future<Output = Result<T, Vec<Problem>>> + Send + 'static,
) -> Result<T, Vec<Problem>> {
    CALLS.spawn(work).await.unwrap_or_else(|_| Err(interrupted()))
}

/// Whether the schema is the same in every environment. A provider on the legacy SDK calls an argument
/// optional if a variable gives its default, as the AWS provider before version 4 does with `region`.
fn has_fixed_schema(binary: &InstalledProvider) -> bool {
    let provider = &binary.provider;
    if directory::is_official(provider, &["aws"]) {
        return binary.version >= Version::new(4, 0, 0);
    }
    directory::only_reads_files(provider) || directory::is_official(provider, &["archive", "local"])
}

fn diagnostics(problems: Vec<Problem>) -> Diagnostics {
    problems.into_iter().map(|problem| problem.diagnostic).collect()
}
