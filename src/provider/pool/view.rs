//! The pool as the engine sees it: the [`Providers`] of one run, or of one of its phases.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio::sync::watch;

use super::budget::Purpose;
use super::digest::Id;
use super::phase::{Phase, RunContext, plugins};
use super::processes::Registration;
use super::route::Route;
use super::{CALLS, Directory, Isolation, Pool, RunSettings, Wait, lock, profiles};
use crate::addr;
use crate::diag::Diagnostics;
use crate::provider::builtin::Builtin;
use crate::provider::plugin::{Client, Method};
use crate::provider::{Problem, Provider, ProviderSchema, Providers, Reply};
use crate::value::Value;

/// How long a provider has to answer a request to stop.
const STOP_TIME: Duration = Duration::from_secs(10);
/// The time from asking a provider to stop until it is killed.
const KILL_TIME: Duration = Duration::from_secs(15);

pub(super) struct View(Arc<Phase>);

/// Room in the pool for one run's apply. See [`Providers::admit`]. Dropping it frees the room.
#[must_use]
pub struct Admission {
    _account: Arc<Registration>,
}

impl View {
    pub(super) fn new(pool: Pool, settings: RunSettings) -> Self {
        Self(Arc::new(Phase::new(Arc::new(RunContext::new(pool, settings)), None, None)))
    }

    /// The provider's schema, and a route for the calls that need no configuration.
    async fn load(
        &self,
        provider: &addr::Provider,
    ) -> Result<(Route, Arc<ProviderSchema>), Diagnostics> {
        let run = &self.0.run;
        let route = |binary, needs_schema_call| {
            Route::new(self.0.clone(), provider.clone(), binary, needs_schema_call)
        };
        let loaded = lock(&run.loaded).get(provider).cloned();
        let (binary, schema) = match loaded {
            Some(loaded) => loaded,
            None => {
                let binary = run.binary_digest(provider)?;
                let loaded = (binary, route(binary, false).schema().await?);
                lock(&run.loaded).insert(provider.clone(), loaded.clone());
                loaded
            }
        };
        Ok((route(binary, !schema.capabilities.schema_call_optional), schema))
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
        let (route, schema) = match self.load(provider).await {
            Ok(loaded) => loaded,
            Err(errors) => return Vec::from_iter(errors.into_iter().map(Problem::from)).into(),
        };
        let restricted = self.0.run.isolation.as_ref().map(|_| Isolation::restrict_config(config));
        let config = restricted.as_ref().unwrap_or(config);
        let config = &attempt!(profiles::resolve(&self.0.run, provider, config));
        let (mut route, unconfigured) = attempt!(route.for_config(&schema, config));
        let validator = Client { schema: schema.clone(), transport: Arc::new(unconfigured) };
        let validation = validator.validate_config(config).await;
        if validation.has_errors() {
            return validation.problems.into();
        }
        let configured = route.configure(config).await;
        let client = Client { schema, transport: Arc::new(route) };
        validation.and_then(|()| match configured {
            Ok(warnings) => Reply { value: Some(Arc::new(client) as _), problems: warnings },
            Err(problems) => problems.into(),
        })
    }

    fn for_plan(&self, expected: &[addr::Provider]) -> Arc<dyn Providers> {
        let run = self.0.run.clone();
        // A run whose apply is admitted may hold a state lock, so its plans must not wait.
        let is_admitted = lock(&run.admitted_apply).strong_count() > 0;
        let account = (!is_admitted).then(|| run.new_account(Purpose::Plan, expected));
        Arc::new(Self(Arc::new(Phase::new(run, None, account))))
    }

    fn for_apply(&self, expected: &[addr::Provider]) -> Arc<dyn Providers> {
        let run = self.0.run.clone();
        let admitted = lock(&run.admitted_apply).upgrade();
        let account = admitted.unwrap_or_else(|| run.new_account(Purpose::Apply, &[]));
        // The plan may have been made again since the admission, with other changes.
        run.pool.processes.update(|table| table.budget.expect(account.id, plugins(expected)));
        Arc::new(Self(Arc::new(Phase::new(run, Some(Id::new()), Some(account)))))
    }

    async fn admit(&self, expected: &[addr::Provider]) -> Admission {
        let run = &self.0.run;
        // A run that queued behind its own admission would wait for ever.
        let admitted = lock(&run.admitted_apply).upgrade();
        if let Some(account) = admitted {
            return Admission { _account: account };
        }
        let account = run.new_account(Purpose::Apply, expected);
        run.pool.processes.admit(account.id, &run.wait_report).await;
        *lock(&run.admitted_apply) = Arc::downgrade(&account);
        Admission { _account: account }
    }

    fn waiting(&self) -> watch::Receiver<Option<Wait>> {
        self.0.run.wait_report.subscribe()
    }

    async fn stop(&self) {
        self.0.stop();
        let processes = &self.0.run.pool.processes;
        let busy = self.0.lease.map(|lease| processes.retire_busy(lease)).unwrap_or_default();
        // On the command line a person decides how long to wait. The operator has no such person.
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
