//! What `show -json` prints, in Terraform's formats.
//!
//! The documents are built as [`Value`]s, so that no number passes through a float.

use std::collections::BTreeMap;

use super::generate::generated_block;
use super::state::stored_value;
use super::{config_json, schema_of};
use crate::addr::{AbsInstance, ConfigResource, InstanceKey, ModuleInstance, ProviderConfig};
use crate::config::Config;
use crate::diag::Diagnostic;
use crate::engine::{Action, Change, Drift, OutputChange, Plan, Schemas};
use crate::state::{
    Attributes, CheckResult, CheckedObject, Entry, Object, State, TERRAFORM_VERSION,
};
use crate::value::{Kind, Marks, Path, Step, Str, Value, json};

/// A JSON object in the making.
#[derive(Default)]
pub(super) struct Fields(Vec<(&'static str, Value)>);

impl Fields {
    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.0.push((name, value.into()));
        self
    }

    pub fn maybe(mut self, name: &'static str, value: Option<impl Into<Value>>) -> Self {
        self.0.extend(value.map(|value| (name, value.into())));
        self
    }

    pub fn flag(self, name: &'static str, set: bool) -> Self {
        self.maybe(name, set.then_some(true))
    }

    /// An array, unless it would be empty.
    pub fn list(
        self,
        name: &'static str,
        items: impl IntoIterator<Item = impl Into<Value>>,
    ) -> Self {
        self.unless_empty(name, Value::tuple(items.into_iter().map(Into::into)))
    }

    /// An object, unless it would be empty.
    pub fn map(
        self,
        name: &'static str,
        entries: impl IntoIterator<Item = (impl Into<Str>, impl Into<Value>)>,
    ) -> Self {
        self.unless_empty(
            name,
            Value::object(entries.into_iter().map(|(key, it)| (key, it.into()))),
        )
    }

    pub fn unless_empty(self, name: &'static str, value: Value) -> Self {
        self.maybe(name, Some(value).filter(|value| !value.children().is_empty()))
    }

    /// Something that serde can write, and that holds no number of the user's.
    pub fn serialised(self, name: &'static str, value: &impl serde::Serialize) -> Self {
        let text = serde_json::to_string(value).unwrap_or_default();
        self.maybe(name, json::decode_plain(&text).ok().filter(|value| !value.is_null()))
    }

    fn text(self) -> Result<String, Diagnostic> {
        json::encode_plain(&self.into())
            .map_err(|why| Diagnostic::error(format!("Cannot write JSON: {why}")))
    }
}

impl From<Fields> for Value {
    fn from(fields: Fields) -> Self {
        Self::object(fields.0)
    }
}

pub fn plan_json(plan: &Plan, config: &Config) -> Result<String, Diagnostic> {
    let variables = plan.variables.iter();
    let variables =
        variables.map(|(name, it)| (name.clone(), Fields::default().with("value", known(it))));
    let changes = plan
        .changes
        .iter()
        .map(|change| resource_change(change, generated_block(plan, config, change)));
    let prior = (!plan.prior.is_empty()).then(|| state(&plan.prior, &plan.schemas)).transpose()?;
    document("1.2")
        .map("variables", variables)
        .with("planned_values", planned_values(plan)?)
        .list("resource_drift", plan.drift.iter().map(drift))
        .list("resource_changes", changes)
        .map(
            "output_changes",
            plan.outputs.iter().map(|(name, it)| (name.clone(), output_change(it))),
        )
        .maybe("prior_state", prior)
        .with("configuration", config_json::configuration(config, &plan.schemas))
        .list("checks", plan.prior.checks.iter().map(check))
        .with("timestamp", plan.timestamp.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
        .with("applyable", plan.has_changes())
        .with("complete", plan.options.targets.is_empty())
        .with("errored", false)
        .text()
}

pub fn state_json(stored: &State, schemas: &Schemas) -> Result<String, Diagnostic> {
    state(stored, schemas)?.list("checks", stored.checks.iter().map(check)).text()
}

impl Change {
    /// The change as an entry of `resource_changes`. It has no marks, and so hides nothing.
    pub fn as_json(&self) -> Value {
        resource_change(self, None).into()
    }

    /// The change that would create a stored object as it is. Without the provider's schema, only
    /// what the state calls sensitive is marked.
    pub fn creating(entry: &Entry<'_>, schemas: &Schemas) -> Result<Self, Diagnostic> {
        let after = match schemas.contains_key(&entry.provider.provider) {
            true => stored_value(
                entry.object,
                &*schema_of(schemas, entry.provider, &entry.address.resource)?,
            ),
            false => untyped_value(entry.object),
        };
        Ok(Self {
            address: entry.address.clone(),
            deposed: entry.deposed.cloned(),
            moved_from: None,
            provider: entry.provider.clone(),
            action: Action::Create,
            reason: None,
            before: Value::NULL,
            after: after.map_err(|it| it.about(&entry.address))?,
            replace_paths: Vec::new(),
            private: Vec::new(),
            import: None,
            dependencies: [].into(),
            create_before_destroy: false,
        })
    }

    /// A JSON plan that has only `resource_changes` and `planned_values`.
    pub fn bare_plan_json(changes: &[Self]) -> Result<String, Diagnostic> {
        let mut modules = Modules::default();
        for Self { address, provider, after, .. } in changes.iter().filter(|it| !it.after.is_null())
        {
            modules.add(&address.module, object(address, provider, 0, after));
        }
        document("1.2")
            .with("planned_values", Fields::default().with("root_module", modules.nested()))
            .list("resource_changes", changes.iter().map(Self::as_json))
            .text()
    }
}

fn untyped_value(object: &Object) -> Result<Value, Diagnostic> {
    let Attributes::Json(text) = &object.attributes else {
        return Err(Diagnostic::error("A stored object cannot be read without its provider")
            .detail("It is in the flat form of Terraform 0.11, until the next apply."));
    };
    let value = json::decode_plain(text.as_str())
        .map_err(|why| Diagnostic::error(format!("A stored object is not valid: {why}")))?;
    Ok(value.mark_each(&object.sensitive, Marks::SENSITIVE))
}

fn document(format: &str) -> Fields {
    Fields::default().with("format_version", format).with("terraform_version", TERRAFORM_VERSION)
}

fn state(state: &State, schemas: &Schemas) -> Result<Fields, Diagnostic> {
    if state.is_empty() {
        return Ok(document("1.0"));
    }
    let mut modules = Modules::default();
    for entry in state.objects() {
        let schema = schema_of(schemas, entry.provider, &entry.address.resource)?;
        let value = stored_value(entry.object, &schema).map_err(|it| it.about(&entry.address))?;
        let fields = object(&entry.address, entry.provider, entry.object.schema_version, &value)
            .list("depends_on", entry.object.dependencies.iter().map(ToString::to_string))
            .flag("tainted", entry.object.tainted)
            .maybe("deposed_key", entry.deposed.map(ToString::to_string));
        modules.add(&entry.address.module, fields);
    }
    let outputs = state.outputs.iter().map(|(name, it)| {
        (
            name.clone(),
            output(&it.value, it.sensitive).maybe("deprecated", it.deprecated.as_deref()),
        )
    });
    let values = Fields::default().map("outputs", outputs).with("root_module", modules.nested());
    Ok(document("1.0").with("values", values))
}

fn planned_values(plan: &Plan) -> Result<Fields, Diagnostic> {
    let mut modules = Modules::default();
    for Change { address, provider, after, .. } in
        plan.changes.iter().filter(|it| !it.after.is_null())
    {
        let version = schema_of(&plan.schemas, provider, &address.resource)?.version;
        modules.add(&address.module, object(address, provider, version, after));
    }
    let outputs = plan.outputs.iter().filter(|(_, it)| it.action != Action::Delete);
    let outputs = outputs.map(|(name, it)| (name.clone(), output(&it.after, is_sensitive(it))));
    Ok(Fields::default().map("outputs", outputs).with("root_module", modules.nested()))
}

/// The resources of each module instance.
#[derive(Default)]
struct Modules(BTreeMap<ModuleInstance, Vec<Fields>>);

impl Modules {
    fn add(&mut self, module: &ModuleInstance, resource: Fields) {
        self.0.entry(module.clone()).or_default().push(resource);
    }

    /// The root, with each module inside its caller. The deepest sort last, and are built first.
    fn nested(mut self) -> Fields {
        let mut children = BTreeMap::<ModuleInstance, Vec<Fields>>::new();
        while let Some((module, resources)) = self.0.pop_last() {
            let inner = children.remove(&module).unwrap_or_default().into_iter().rev();
            let fields =
                Fields::default().list("resources", resources).list("child_modules", inner);
            let Some((parent, _)) = module.parent() else { return fields };
            self.0.entry(parent.clone()).or_default();
            children.entry(parent).or_default().push(fields.with("address", module.to_string()));
        }
        Fields::default()
    }
}

fn instance(address: &AbsInstance, provider: &ProviderConfig) -> Fields {
    Fields::default()
        .with("address", address.to_string())
        .with("mode", address.resource.mode.name())
        .with("type", address.resource.ty.clone())
        .with("name", address.resource.name.clone())
        .maybe("index", key(&address.key))
        .with("provider_name", provider.provider.to_string())
}

fn object(address: &AbsInstance, provider: &ProviderConfig, version: u64, value: &Value) -> Fields {
    instance(address, provider)
        .with("schema_version", version)
        .with("values", known(value))
        .with("sensitive_values", sensitive_mask(value))
}

fn output(value: &Value, sensitive: bool) -> Fields {
    let fields = Fields::default().with("sensitive", sensitive);
    match value.is_wholly_known() {
        true => fields.with("value", known(value)).serialised("type", value.ty()),
        false => fields,
    }
}

fn changed(address: &AbsInstance, from: Option<&AbsInstance>, provider: &ProviderConfig) -> Fields {
    instance(address, provider)
        .maybe("module_address", module(&address.module))
        .maybe("previous_address", from.map(ToString::to_string))
}

fn resource_change(change: &Change, generated: Option<String>) -> Fields {
    let importing = change.import.as_ref().map(|import| import.field());
    let importing = importing.map(|(field, value)| Fields::default().serialised(field, &value));
    let inner = object_change(change.action, &change.before, &change.after)
        .list("replace_paths", change.replace_paths.iter().map(path))
        .maybe("importing", importing)
        .maybe("generated_config", generated);
    changed(&change.address, change.moved_from.as_ref(), &change.provider)
        .maybe("deposed", change.deposed.as_ref().map(ToString::to_string))
        .serialised("action_reason", &change.reason)
        .with("change", inner)
}

fn drift(drift: &Drift) -> Fields {
    let action = drift.action();
    changed(&drift.address, drift.moved_from.as_ref(), &drift.provider)
        .with("change", object_change(action, &drift.before, &drift.after))
}

fn object_change(action: Action, before: &Value, after: &Value) -> Fields {
    change(action, before, after, Fields::default().into())
        .with("before_sensitive", sensitive_mask(before))
        .with("after_sensitive", sensitive_mask(after))
}

fn output_change(output: &OutputChange) -> Fields {
    change(output.action, &output.before, &output.after, false.into())
        .with("before_sensitive", is_sensitive(output))
        .with("after_sensitive", is_sensitive(output))
}

fn is_sensitive(output: &OutputChange) -> bool {
    (output.before.deep_marks() | output.after.deep_marks()).hides()
}

fn change(action: Action, before: &Value, after: &Value, none_unknown: Value) -> Fields {
    let actions: &[&str] = match action {
        Action::NoOp => &["no-op"],
        Action::Create => &["create"],
        Action::Read => &["read"],
        Action::Update => &["update"],
        Action::DeleteThenCreate => &["delete", "create"],
        Action::CreateThenDelete => &["create", "delete"],
        Action::Delete => &["delete"],
        Action::Forget => &["forget"],
    };
    let unknown = |value: &Value| value.is_unknown().then_some(true.into());
    Fields::default()
        .list("actions", actions.iter().copied())
        .with("before", known(before))
        .maybe("after", after.is_known().then(|| known(after)))
        .with(
            "after_unknown",
            if after.is_wholly_known() { none_unknown } else { mask(after, &unknown) },
        )
}

fn check(result: &CheckResult) -> Fields {
    let (kind, text) = (result.object_kind.as_str(), result.config_addr.as_str());
    let address = Fields::default().with("to_display", text);
    let address = match text.parse::<ConfigResource>() {
        Ok(ConfigResource { module, resource }) if kind == "resource" => address
            .with("mode", resource.mode.name())
            .with("type", resource.ty)
            .with("name", resource.name)
            .maybe("module", (!module.is_root()).then(|| module.to_string())),
        _ => address.maybe("name", text.rsplit('.').next()).maybe("module", module_of(text)),
    };
    Fields::default()
        .with("address", address.with("kind", if kind == "output" { "output_value" } else { kind }))
        .serialised("status", &result.status)
        .list("instances", result.objects.iter().map(|it| checked_object(kind, it)))
}

fn checked_object(kind: &str, object: &CheckedObject) -> Fields {
    let text = object.object_addr.as_str();
    let address = Fields::default().with("to_display", text);
    let address = match text.parse::<AbsInstance>() {
        Ok(it) if kind == "resource" => {
            address.maybe("module", module(&it.module)).maybe("instance_key", key(&it.key))
        }
        _ => address.maybe("module", module_of(text)),
    };
    let problems = object.failure_messages.iter();
    Fields::default()
        .with("address", address)
        .serialised("status", &object.status)
        .list("problems", problems.map(|it| Fields::default().with("message", it.as_str())))
}

/// What comes before `var.NAME`, `output.NAME` or `check.NAME`.
fn module_of(address: &str) -> Option<&str> {
    address.rsplitn(3, '.').nth(2)
}

fn module(module: &ModuleInstance) -> Option<String> {
    (!module.is_root()).then(|| module.to_string())
}

fn key(key: &InstanceKey) -> Option<Value> {
    match key {
        InstanceKey::None => None,
        InstanceKey::Int(index) => Some((*index).into()),
        InstanceKey::Str(key) => Some(key.clone().into()),
    }
}

fn path(path: &Path) -> Value {
    Value::tuple(path.iter().map(|step| match step {
        Step::Attr(name) | Step::Key(name) => name.clone().into(),
        Step::Index(index) => (*index).into(),
    }))
}

/// The value without its unknown parts: an entry is left out, and an element becomes null.
fn known(value: &Value) -> Value {
    match value.as_entries() {
        _ if value.is_wholly_known() => value.unmarked_deep(),
        _ if value.is_unknown() => Value::NULL,
        Some(entries) => {
            let entries = entries.iter().filter(|(_, it)| it.is_known());
            Value::object(entries.map(|(key, it)| (key.clone(), known(it))))
        }
        None => Value::tuple(value.children().iter().map(known)),
    }
}

fn sensitive_mask(value: &Value) -> Value {
    mask(value, &|value| match value.kind() {
        _ if value.marks().hides() => Some(true.into()),
        Kind::Unknown(ty, _) if ty.is_sequence() => Some(Value::tuple([])),
        Kind::Unknown(ty, _) if ty.is_mapping() => Some(Fields::default().into()),
        _ => None,
    })
}

/// The shape of `value`, with false for each leaf that `special` passes over. An object leaves
/// those out.
fn mask(value: &Value, special: &impl Fn(&Value) -> Option<Value>) -> Value {
    special(value).unwrap_or_else(|| match (value.as_entries(), value.as_items()) {
        (Some(entries), _) => {
            let entries = entries.iter().map(|(key, it)| (key.clone(), mask(it, special)));
            Value::object(entries.filter(|(_, it)| it.as_bool() != Some(false)))
        }
        (_, Some(items)) => Value::tuple(items.iter().map(|it| mask(it, special))),
        _ => false.into(),
    })
}
