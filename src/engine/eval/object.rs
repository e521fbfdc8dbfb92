//! One resource instance with its provider: the calls that planning and applying share, and its
//! values on their way in and out of the state.

use std::sync::Arc;
use std::time::Instant;

use super::providers::{Call, redact};
use super::{Expansion, Frame, Outcome, Pass, Phase, Scope};
use crate::addr::{AbsInstance, ConfigResource, DeposedKey, InstanceKey, Mode, ProviderConfig};
use crate::config::Resource;
use crate::diag::{Diagnostic, Diagnostics, Severity};
use crate::engine::{Event, Operation};
use crate::provider::contract::Breach;
use crate::provider::{self, Block, Provider, Reply, Schema};
use crate::state::{self, Attributes, Json};
use crate::value::{Marks, Path, Str, Value, json};

/// Shorter text is too likely to turn up by chance to be taken for an echo of a secret.
const SHORTEST_SECRET: usize = 4;

pub(in crate::engine) struct Subject<'r, 'a> {
    pub run: &'r Pass<'a>,
    pub address: AbsInstance,
    pub deposed: Option<DeposedKey>,
    /// `None` if the configuration no longer has it.
    pub block: Option<&'a Resource>,
    pub provider: ProviderConfig,
    provider_key: InstanceKey,
    pub schema: Arc<Schema>,
    pub client: Arc<dyn Provider>,
}

impl<'a> Pass<'a> {
    /// An object whose provider configuration and key the state gives. If the configuration still
    /// has its block, that block's provider counts.
    pub async fn subject(
        &self,
        address: AbsInstance,
        provider: &ProviderConfig,
        provider_key: &InstanceKey,
    ) -> Outcome<Subject<'_, 'a>> {
        let block = self.config.resource(&address.config());
        let provider = block.map_or(provider, |block| &block.provider).clone();
        let keyless = block.is_some_and(|block| block.provider_key.is_none());
        let provider_key = if keyless { InstanceKey::None } else { provider_key.clone() };
        let schema = self.schema(&address.config(), &provider)?;
        let client = match self.phase {
            Phase::Validate => self.providers.unconfigured(&provider.provider).await?,
            Phase::Plan | Phase::Apply => self.client(&provider, &provider_key).await?,
        };
        Ok(Subject {
            run: self,
            address,
            deposed: None,
            block,
            provider,
            provider_key,
            schema,
            client,
        })
    }

    pub fn schema(
        &self,
        block: &ConfigResource,
        provider: &ProviderConfig,
    ) -> Outcome<Arc<Schema>> {
        let all = self.provider_schema(&provider.provider)?;
        all.resource(block.resource.mode, &block.resource.ty).map_err(|unknown| {
            match self.config.resource(block) {
                Some(declared) => unknown.at(&declared.span).into(),
                None => unknown.about(block).into(),
            }
        })
    }

    /// Declares a resource with just the instances that `state` has, whatever its block asks for.
    pub fn declare_existing(
        &self,
        frame: &Frame<'_>,
        resource: &Resource,
        state: &state::State,
    ) -> Outcome {
        let address = resource.address.in_instance(&frame.address);
        let schema = self.schema(&address.config(), &resource.provider)?;
        let keys = state.resource(&address).into_iter().flat_map(|stored| stored.instances.keys());
        self.declare_stored(
            frame,
            resource,
            &schema,
            Expansion::covering(&resource.repetition, keys),
            state,
        );
        Ok(())
    }

    /// Declares a resource whose instances are as `state` has them, and otherwise unknown.
    pub fn declare_stored(
        &self,
        frame: &Frame<'_>,
        resource: &Resource,
        schema: &Schema,
        expansion: Expansion,
        state: &state::State,
    ) {
        let (keys, whole) = (expansion.keys(), resource.address.in_instance(&frame.address));
        frame.declare(&resource.address, schema.block.implied_type(), expansion);
        for key in keys {
            let value = self.recall(state, &whole.instance(key.clone()), schema);
            let unknown = || match key {
                InstanceKey::None => Value::DYNAMIC,
                _ => Value::unknown(schema.block.implied_type().clone()),
            };
            frame.set_instance(&resource.address, &key, value.unwrap_or_else(unknown));
        }
    }

    /// An instance as `state` has it, without asking its provider. It is unknown if it was stored
    /// under another version of the schema.
    pub fn recall(
        &self,
        state: &state::State,
        address: &AbsInstance,
        schema: &Schema,
    ) -> Option<Value> {
        let object = state.current(address)?;
        let value = decode(object, schema);
        let value = value.unwrap_or_else(|| Value::unknown(schema.block.implied_type().clone()));
        Some(marked_like(&schema.block, &value.mark_each(&object.sensitive, Marks::SENSITIVE), &[]))
    }
}

impl<'r, 'a> Scope<'r, 'a> {
    /// The instance that this scope is within.
    pub async fn subject(
        &self,
        resource: &Resource,
        address: AbsInstance,
    ) -> Outcome<Subject<'r, 'a>> {
        self.run.subject(address, &resource.provider, &self.provider_key(resource)?).await
    }

    /// Evaluates a resource's body. What is ephemeral must stay out of the plan and the state.
    pub fn arguments(&self, resource: &Resource, schema: &Block) -> Outcome<Value> {
        let config = self.decode(&resource.body, schema)?;
        if resource.address.mode == Mode::Ephemeral
            || !config.deep_marks().contains(Marks::EPHEMERAL)
        {
            return Ok(config);
        }
        let write_only = schema.write_only_paths(&config);
        let stored = |path: &Path| !write_only.iter().any(|allowed| path.starts_with(allowed));
        let leaks = config.paths_marked(Marks::EPHEMERAL).into_iter().filter(stored).map(|path| {
            let span = super::body::locate(&resource.body, schema, &path);
            Diagnostic::error(format!("An ephemeral value is given to \"{path}\""))
                .detail("It would be stored in the state. Only a write-only argument may take one.")
                .at(span.as_ref().unwrap_or(&resource.span))
        });
        leaks.collect::<Diagnostics>().or(config)
    }
}

impl Subject<'_, '_> {
    pub fn ty(&self) -> &str {
        &self.address.resource.ty
    }

    pub fn null(&self) -> Value {
        Value::null(self.schema.block.implied_type().clone())
    }

    /// The value of a reply that has no error. `values` are what the call was given, with marks.
    pub fn settle<T>(&self, values: &[&Value], reply: Reply<T>) -> Outcome<T> {
        self.run.settle(&self.call(values), reply)
    }

    /// As [`Subject::settle`], for a call whose value counts even if it failed.
    pub fn sort_out<T>(&self, values: &[&Value], reply: Reply<T>) -> (Option<T>, Diagnostics) {
        self.run.sort_out(&self.call(values), reply)
    }

    pub async fn validate(&self, config: &Value) -> Outcome {
        let mode = self.address.resource.mode;
        self.settle(&[config], self.client.validate(mode, self.ty(), &config.unmarked_deep()).await)
    }

    /// A stored object as a value of today's schema, with its marks.
    pub async fn upgrade(&self, object: &state::Object) -> Outcome<provider::Object> {
        let value = self.settle(&[], self.client.upgrade(self.ty(), stored_form(object)).await)?;
        let identity = match &object.identity {
            Some(stored) => {
                self.settle(&[], self.client.upgrade_identity(self.ty(), stored).await)?
            }
            None => None,
        };
        Ok(self
            .revive(provider::Object { value, private: object.private.clone(), identity }, object))
    }

    /// `fresh` with the marks that the state remembers for `stored`.
    pub fn revive(&self, fresh: provider::Object, stored: &state::Object) -> provider::Object {
        let value = fresh.value.mark_each(&stored.sensitive, Marks::SENSITIVE);
        provider::Object { value: self.marked(&value, &[]), ..fresh }
    }

    /// The object as it is now, which is null if it is gone.
    pub async fn refresh(&self, prior: &provider::Object) -> Outcome<provider::Object> {
        let read = async {
            let reply = self.client.read(self.ty(), &unmarked(prior)).await;
            let found = self.settle(&[&prior.value], reply)?;
            self.require_known(&found.value)?;
            Ok(provider::Object { value: self.marked(&found.value, &[&prior.value]), ..found })
        };
        self.observed(Operation::Refresh, &prior.value, read, |found| Some(&found.value)).await
    }

    /// The remote object that `key` names, as a refresh finds it. The key is an id if it is a string,
    /// and otherwise an identity.
    pub async fn import(&self, key: &Value) -> Outcome<provider::Object> {
        let import = async {
            let reply = match key.as_str() {
                Some(id) => self.client.import(self.ty(), id).await,
                None => self.client.import_by_identity(self.ty(), key).await,
            };
            self.settle(&[], reply)
        };
        let stub =
            self.observed(Operation::Import, &Value::NULL, import, |it| Some(&it.value)).await?;
        let found = self.refresh(&stub).await?;
        if found.value.is_null() {
            let missing = Diagnostic::error("There is no such object to import")
                .detail("Check the id, and the provider's region and account.");
            return Err(self.blame(missing).into());
        }
        Ok(found)
    }

    /// Reads a data source whose `config` is wholly known.
    pub async fn read_data(&self, config: &Value) -> Outcome<Value> {
        let read = async {
            let reply = self.client.read_data(self.ty(), &config.unmarked_deep()).await;
            let value = self.settle(&[config], reply)?;
            self.require_known(&value)?;
            match value.is_null() {
                true => Err(self.fault("The provider returned no data", &[])),
                false => Ok(self.marked(&value, &[config])),
            }
        };
        self.observed(Operation::Read, &Value::NULL, read, |value| Some(value)).await
    }

    /// The data source of a `check` block cannot fail a run: its errors are warnings.
    pub fn excuse_check(&self, read: Outcome<Value>) -> Outcome<Option<Value>> {
        match read {
            Err(errors) if self.block.is_some_and(|block| block.check.is_some()) => {
                let warn = |error| Diagnostic { severity: Severity::Warning, ..error };
                self.run.report(errors.into_iter().map(warn).collect::<Diagnostics>());
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    /// `value` with the schema's marks, and those of each of `sources` at the same places.
    pub fn marked(&self, value: &Value, sources: &[&Value]) -> Value {
        marked_like(&self.schema.block, value, sources)
    }

    /// What a data source has read, as the state keeps it.
    pub fn store_data(&self, value: &Value) -> Outcome<state::Object> {
        self.store(&provider::Object::new(value.clone(), Vec::new()), Default::default())
    }

    /// `base` with the attributes, the private bytes and the identity of `object`.
    pub fn store(&self, object: &provider::Object, base: state::Object) -> Outcome<state::Object> {
        let (block, provider::Object { value, private, identity }) = (&self.schema.block, object);
        let text = json::encode(&block.without_write_only(value), block.implied_type());
        let text = text.map_err(|why| why.to_string());
        let text = text.and_then(|text| Json::new(&text).map_err(|why| why.to_string())).map_err(
            |why| {
                self.blame(
                    Diagnostic::error("The object cannot be stored").detail(format!("{why}.")),
                )
            },
        )?;
        let mut sensitive = value.paths_marked(Marks::SENSITIVE);
        // Another writer's order is no reason to write the state again.
        if sensitive.len() == base.sensitive.len()
            && sensitive.iter().all(|it| base.sensitive.contains(it))
        {
            sensitive.clone_from(&base.sensitive);
        }
        Ok(state::Object {
            schema_version: self.schema.version,
            attributes: Attributes::Json(text),
            sensitive,
            private: private.clone(),
            identity: identity.clone(),
            provider_key: self.provider_key.clone(),
            ..base
        })
    }

    /// Tells the observer of `work`. `result` picks the object's value out of its success.
    pub async fn observed<T>(
        &self,
        operation: Operation,
        before: &Value,
        work: impl Future<Output = Outcome<T>>,
        result: impl FnOnce(&T) -> Option<&Value>,
    ) -> Outcome<T> {
        let (observer, address, deposed) =
            (&self.run.engine.observer, &self.address, self.deposed.as_ref());
        observer.notice(Event::Started { address, deposed, operation, id: shown_id(before) });
        let started = Instant::now();
        let outcome = work.await;
        let id = outcome.as_ref().ok().and_then(result).and_then(shown_id);
        let (took, succeeded) = (started.elapsed(), outcome.is_ok());
        observer.notice(Event::Finished { address, deposed, operation, id, took, succeeded });
        outcome
    }

    /// Says whom a diagnostic is about, and where that is declared.
    pub fn blame(&self, diagnostic: Diagnostic) -> Diagnostic {
        let diagnostic = diagnostic.about(&self.address);
        self.block.iter().fold(diagnostic, |diagnostic, block| diagnostic.or_at(&block.span))
    }

    /// An answer that breaks the rules between Furrow and providers.
    pub fn fault(&self, summary: &str, breaches: &[Breach]) -> Diagnostics {
        let breaches: String = breaches.iter().map(|breach| format!("{breach}.\n")).collect();
        let detail = format!("{breaches}This is a fault in {}.", self.provider.provider.short());
        self.blame(Diagnostic::error(summary).detail(detail).transient()).into()
    }

    /// Fails on any breach, unless the provider's legacy SDK is known to commit them. `marked` is
    /// the value that was expected.
    pub fn enforce(
        &self,
        summary: &str,
        breaches: &[Breach],
        marked: &Value,
        legacy: bool,
    ) -> Outcome {
        if breaches.is_empty() {
            return Ok(());
        }
        if !legacy {
            let mut fault = Vec::from_iter(self.fault(summary, breaches));
            fault.iter_mut().for_each(|diagnostic| redact(diagnostic, marked));
            return Err(fault.into_iter().collect());
        }
        let paths: Vec<_> = breaches.iter().filter_map(|breach| breach.path.first()).collect();
        tracing::debug!(address = %self.address, ?paths, "tolerated from the legacy SDK: {summary}");
        Ok(())
    }

    pub fn require_known(&self, value: &Value) -> Outcome {
        match value.is_wholly_known() {
            true => Ok(()),
            false => Err(self.fault("The provider left a value unknown", &[])),
        }
    }

    fn call<'c>(&'c self, values: &'c [&'c Value]) -> Call<'c> {
        let body = self.block.map(|block| &block.body);
        Call { about: &self.address, body, schema: &self.schema.block, values }
    }
}

fn unmarked(object: &provider::Object) -> provider::Object {
    provider::Object { value: object.value.unmarked_deep(), ..object.clone() }
}

/// A stored object's value, if it needs no upgrade.
pub(in crate::engine) fn decode(object: &state::Object, schema: &Schema) -> Option<Value> {
    match &object.attributes {
        Attributes::Json(text) if object.schema_version == schema.version => {
            json::decode(text.as_str(), schema.block.implied_type()).ok()
        }
        Attributes::Json(_) | Attributes::Flat(_) => None,
    }
}

pub(in crate::engine) fn stored_form(object: &state::Object) -> provider::Stored<'_> {
    let (json, flat) = match &object.attributes {
        Attributes::Json(text) => (text.as_str(), None),
        Attributes::Flat(flat) => ("", Some(flat)),
    };
    provider::Stored { schema_version: object.schema_version, json, flat }
}

/// `value` with the schema's marks, and those of each of `sources` at the same places.
///
/// Providers copy arguments into other attributes, as `tags` into `tags_all`. So text that holds
/// something from a Secret is marked as such wherever it turns up.
pub(in crate::engine) fn marked_like(schema: &Block, value: &Value, sources: &[&Value]) -> Value {
    if value.is_null() {
        return value.clone();
    }
    let mut marked = value.mark_each(&schema.sensitive_paths(value), Marks::SENSITIVE);
    for source in sources.iter().filter(|source| !source.deep_marks().is_empty()) {
        marked = marked.mark_paths(&source.without_marks_deep(Marks::EPHEMERAL).marked_paths());
        let secrets = marked_strings(source, Marks::SECRET);
        if !secrets.is_empty() {
            marked = mark_echoes(&marked, &secrets);
        }
    }
    marked
}

fn mark_echoes(value: &Value, secrets: &[Str]) -> Value {
    match value.as_str() {
        Some(text) if secrets.iter().any(|secret| text.contains(&**secret)) => {
            value.clone().with_marks(Marks::SECRET)
        }
        _ if value.children().is_empty() => value.clone(),
        _ => value.map_children(|_, child| mark_echoes(child, secrets)),
    }
}

/// The strings in `value` that have one of `marks`, or lie inside something that has; longest first.
pub(super) fn marked_strings(value: &Value, marks: Marks) -> Vec<Str> {
    let mut found = Vec::new();
    let mut pending = vec![(value, false)];
    while let Some((value, inside)) = pending.pop() {
        let inside = inside || value.marks().intersects(marks);
        if inside || value.deep_marks().intersects(marks) {
            found.extend(
                value.as_shared_str().filter(|text| text.len() >= SHORTEST_SECRET).cloned(),
            );
            pending.extend(value.children().iter().map(|child| (child, inside)));
        }
    }
    found.sort_by_key(|text| std::cmp::Reverse(text.len()));
    found
}

fn shown_id(object: &Value) -> Option<&str> {
    object.get("id").filter(|id| !(id.marks() | object.marks()).hides())?.as_str()
}
