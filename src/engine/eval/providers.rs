//! A run's provider configurations, and what becomes of their replies.

use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::body::locate;
use super::object::marked_strings;
use super::{Outcome, Pass, Phase, Scope};
use crate::addr::{self, InstanceKey, ProviderConfig};
use crate::config::{ProviderKey, Resource};
use crate::diag::{Diagnostic, Diagnostics};
use crate::engine::quotable_parts;
use crate::lang::Body;
use crate::provider::{Block, Problem, Provider, ProviderSchema, Reply};
use crate::value::{Marks, Type, Value};

/// A configuration that has been evaluated. Its provider is started only if something needs it.
pub(super) struct Client {
    config: Value,
    /// `None` inside means that configuring failed.
    provider: OnceCell<Option<Arc<dyn Provider>>>,
}

/// What a call was about, so that its problems can be placed and cleared of secrets.
pub(super) struct Call<'c> {
    pub about: &'c dyn std::fmt::Display,
    pub body: Option<&'c Body>,
    pub schema: &'c Block,
    /// With their marks.
    pub values: &'c [&'c Value],
}

impl Pass<'_> {
    pub(super) fn prepare_provider(&self, address: &ProviderConfig) -> Outcome {
        let schema = &self.provider_schema(&address.provider)?.config;
        let frame = self.frames(&address.module).first().cloned();
        let add = |key, config| {
            let client = Rc::new(Client { config, provider: OnceCell::new() });
            self.clients.borrow_mut().insert((address.clone(), key), client);
        };
        let Some((block, frame)) = self.config.provider_block(address).zip(frame) else {
            if address.module.is_root() && address.alias.is_none() {
                add(InstanceKey::None, schema.empty_value());
            }
            return Ok(());
        };
        for (key, each) in self.scope(&frame).expand(&block.repetition)?.instances() {
            match block.body.is_empty() {
                true => add(key, schema.empty_value()),
                false => add(key, self.scope(&frame).within(each).decode(&block.body, schema)?),
            }
        }
        Ok(())
    }

    /// Has the provider check its block, without configuring it.
    pub async fn validate_provider(&self, address: &ProviderConfig) -> Outcome {
        let written = self.config.provider_block(address).is_some_and(|it| !it.body.is_empty());
        let Some(client) = self.prepared(address, &InstanceKey::None).filter(|_| written) else {
            return Ok(());
        };
        let provider = self.providers.unconfigured(&address.provider).await?;
        let reply = provider.validate_config(&client.config.unmarked_deep()).await;
        self.settle_configuring(address, &client, reply)
    }

    pub(super) async fn client(
        &self,
        address: &ProviderConfig,
        key: &InstanceKey,
    ) -> Outcome<Arc<dyn Provider>> {
        let client = self.prepared(address, key).ok_or_else(|| {
            let missing =
                Diagnostic::error(format!("The configuration of {address}{key} is missing"));
            let needed = "Objects that were made with it need it until they are destroyed.";
            match self.config.provider_block(address) {
                Some(block) => {
                    missing.detail(format!("Its for_each lacks that key. {needed}")).at(&block.span)
                }
                None => missing.detail(format!("Put its block back. {needed}")),
            }
        })?;
        let configure = async || {
            let config = client.config.unmarked_deep();
            if let Some(assumptions) = &self.assumptions {
                self.keep(assumptions.check_provider(address, &config).map_err(Into::into))?;
            }
            let reply = self.providers.configured(&address.provider, &config).await;
            self.keep(self.settle_configuring(address, &client, reply))
        };
        client.provider.get_or_init(configure).await.clone().ok_or_else(Diagnostics::new)
    }

    /// One instance of a provider's configuration, with its marks, once it has been evaluated.
    pub fn provider_config(&self, address: &ProviderConfig, key: &InstanceKey) -> Option<Value> {
        self.prepared(address, key).map(|client| client.config.clone())
    }

    /// The instances of provider configurations that have been evaluated so far.
    pub fn provider_instances(&self) -> Vec<(ProviderConfig, InstanceKey)> {
        self.clients.borrow().keys().cloned().collect()
    }

    /// Lets the pool have a configuration's process back. A later use configures it again.
    pub fn release_provider(&self, address: &ProviderConfig) {
        let mut clients = self.clients.borrow_mut();
        for (_, client) in clients.iter_mut().filter(|((config, _), _)| config == address) {
            *client = Rc::new(Client { config: client.config.clone(), provider: OnceCell::new() });
        }
    }

    pub(super) fn provider_schema(&self, provider: &addr::Provider) -> Outcome<&ProviderSchema> {
        let missing = || Diagnostic::error(format!("The provider {provider} is not installed"));
        Ok(self.schemas.get(provider).ok_or_else(missing)?)
    }

    /// Reports a reply's warnings. Its errors come back, beside whatever value it has.
    pub(super) fn sort_out<T>(&self, call: &Call<'_>, reply: Reply<T>) -> (Option<T>, Diagnostics) {
        let mut errors = Diagnostics::new();
        for Problem { mut diagnostic, path } in reply.problems {
            call.values.iter().for_each(|value| redact(&mut diagnostic, value));
            if let Some(body) = call.body {
                let exact = locate(body, call.schema, &path);
                diagnostic = diagnostic.or_at(exact.as_ref().unwrap_or(body.span()));
            }
            match diagnostic.is_error() {
                true => errors.push(diagnostic.about(call.about)),
                false => self.report(diagnostic.about(call.about)),
            }
        }
        if reply.value.is_none() && errors.is_empty() {
            errors.push(
                Diagnostic::error("The provider gave no answer").about(call.about).transient(),
            );
        }
        (reply.value, errors)
    }

    pub(super) fn settle<T>(&self, call: &Call<'_>, reply: Reply<T>) -> Outcome<T> {
        match self.sort_out(call, reply) {
            (Some(value), errors) if errors.is_empty() => Ok(value),
            (_, errors) => Err(errors),
        }
    }

    fn prepared(&self, address: &ProviderConfig, key: &InstanceKey) -> Option<Rc<Client>> {
        self.clients.borrow().get(&(address.clone(), key.clone())).cloned()
    }

    fn settle_configuring<T>(
        &self,
        address: &ProviderConfig,
        client: &Client,
        reply: Reply<T>,
    ) -> Outcome<T> {
        let body = self.config.provider_block(address).map(|block| &block.body);
        let schema = &self.provider_schema(&address.provider)?.config;
        let marked = super::marked_like(schema, &client.config, &[]);
        self.settle(&Call { about: address, body, schema, values: &[&marked] }, reply)
    }
}

impl Scope<'_, '_> {
    /// The instance of its provider configuration that a resource asks for in this scope.
    pub fn provider_key(&self, resource: &Resource) -> Outcome<InstanceKey> {
        let Some(ProviderKey { expr, call }) = &resource.provider_key else {
            return Ok(InstanceKey::None);
        };
        let frame_at = |depth: usize| {
            self.run.root.find(&self.frame.address.steps().iter().take(depth).cloned().collect())
        };
        let depth = call.as_ref().map(|call| call.calls().len());
        let key = match depth.and_then(|depth| frame_at(depth - 1).zip(frame_at(depth))) {
            Some((caller, called)) => {
                self.run.scope(&caller).within(called.each.clone()).eval_as(expr, &Type::String)?
            }
            None => self.eval_as(expr, &Type::String)?,
        };
        match key.as_shared_str() {
            _ if self.run.phase == Phase::Validate => Ok(InstanceKey::None),
            Some(text) if !key.marks().intersects(Marks::SENSITIVE | Marks::EPHEMERAL) => {
                Ok(InstanceKey::Str(text.clone()))
            }
            _ => Err(Diagnostic::error("Invalid key of a provider")
                .detail("It must be a string that is known while planning, and not sensitive.")
                .at(expr.span())
                .into()),
        }
    }
}

/// Takes whatever text is marked in `value` out of a message that was written without the marks.
pub(super) fn redact(diagnostic: &mut Diagnostic, value: &Value) {
    let secrets = marked_strings(value, Marks::all());
    let parts = secrets.iter().flat_map(|it| quotable_parts(it));
    for secret in secrets.iter().map(|it| &**it).chain(parts) {
        diagnostic.summary = diagnostic.summary.replace(secret, "(sensitive value)");
        diagnostic.detail = diagnostic.detail.replace(secret, "(sensitive value)");
    }
}
