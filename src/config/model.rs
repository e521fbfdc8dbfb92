//! What a configuration declares, as plain data.
//!
//! Every `span` is the header of its block, unless it says otherwise.

use std::collections::BTreeMap;

use super::{Constraint, ModuleSource, Snapshot};
use crate::addr::{self, ConfigResource, ModulePath, Name, Provider, ProviderConfig, Target};
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::lang::{Body, Expr, Reference};
use crate::value::{Defaults, Path, Type, Value};

/// The root module and all that it calls.
#[derive(Clone, Debug)]
pub struct Config {
    /// One entry for each call, so a module that is called twice is here twice. Callers sort
    /// before what they call.
    pub modules: BTreeMap<ModulePath, Module>,
    /// The files that it was read from.
    pub snapshot: Snapshot,
    pub warnings: Diagnostics,
}

/// The blocks of one directory, with override files merged in.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub path: ModulePath,
    /// `path.module`: `.` for the root, and relative to the root where it can be.
    pub dir: String,
    pub variables: BTreeMap<Name, Variable>,
    pub locals: BTreeMap<Name, Local>,
    pub outputs: BTreeMap<Name, Output>,
    /// Managed, data and ephemeral resources, with the data sources inside `check` blocks.
    pub resources: BTreeMap<addr::Resource, Resource>,
    pub calls: BTreeMap<Name, ModuleCall>,
    /// `required_providers`, by local name.
    pub requirements: BTreeMap<Name, Requirement>,
    /// The `provider` blocks, less those that only stand for a configuration of the caller's.
    pub providers: Vec<ProviderBlock>,
    /// The configuration that each local name and alias stands for, declared here or handed down.
    pub provider_configs: BTreeMap<ProviderName, ProviderConfig>,
    pub moved: Vec<Moved>,
    pub removed: Vec<Removed>,
    /// Only the root module has any.
    pub imports: Vec<Import>,
    pub checks: BTreeMap<Name, Check>,
    pub backend: Option<BackendBlock>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    pub description: Option<String>,
    pub ty: Type,
    /// Of the type's optional attributes.
    pub defaults: Defaults,
    /// Already converted. `None` means that a value is required.
    pub default: Option<Value>,
    pub nullable: bool,
    pub sensitive: bool,
    pub ephemeral: bool,
    /// What to tell a caller that sets it.
    pub deprecated: Option<String>,
    pub validations: Vec<Condition>,
    pub span: Span,
    /// The type as written.
    pub type_expr: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: Name,
    pub expr: Expr,
    /// Of the name.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: Name,
    pub description: Option<String>,
    pub expr: Expr,
    pub sensitive: bool,
    pub ephemeral: bool,
    /// What to tell a caller that uses it.
    pub deprecated: Option<String>,
    pub depends_on: Vec<Reference>,
    pub preconditions: Vec<Condition>,
    pub span: Span,
}

/// A `validation`, `precondition`, `postcondition` or `assert` block.
#[derive(Clone, Debug)]
pub struct Condition {
    pub condition: Expr,
    pub error_message: Expr,
    pub span: Span,
}

/// How many instances a resource or a module call has.
#[derive(Clone, Debug, Default)]
pub enum Repetition {
    #[default]
    Single,
    Count(Expr),
    ForEach(Expr),
    /// `lifecycle { enabled }`: one instance without a key, or none and the value null.
    Enabled(Expr),
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub address: addr::Resource,
    /// What the provider's schema describes: the block less its meta-arguments.
    pub body: Body,
    pub repetition: Repetition,
    pub depends_on: Vec<Reference>,
    pub provider: ProviderConfig,
    /// The provider as this module calls it: written, or implied by the type.
    pub provider_name: ProviderName,
    /// Chooses among the instances of a provider configuration with `for_each`.
    pub provider_key: Option<ProviderKey>,
    pub lifecycle: Lifecycle,
    pub provisioners: Vec<Provisioner>,
    pub connection: Option<Connection>,
    /// The `check` block that this data source lies in.
    pub check: Option<Name>,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    pub ignore_changes: IgnoreChanges,
    pub replace_triggered_by: Vec<Trigger>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default)]
pub enum IgnoreChanges {
    #[default]
    Nothing,
    All,
    /// As written, so `tags.Name` has an attribute step where the schema has a map.
    Paths(Vec<(Path, Span)>),
}

/// One entry of `replace_triggered_by`: a managed resource of the same module, or a part of it.
#[derive(Clone, Debug)]
pub struct Trigger {
    pub resource: addr::Resource,
    /// A constant, `count.index` or `each.key`.
    pub key: Option<Expr>,
    /// Empty for the whole resource or instance.
    pub path: Path,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Provisioner {
    /// `local-exec`, `remote-exec` or `file`.
    pub kind: Name,
    /// Less `when`, `on_failure` and `connection`.
    pub body: Body,
    pub when: When,
    pub on_failure: OnFailure,
    /// Overrides the resource's, setting by setting.
    pub connection: Option<Connection>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Create,
    Destroy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Fail,
    Continue,
}

#[derive(Clone, Debug)]
pub struct Connection {
    pub body: Body,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct ModuleCall {
    pub name: Name,
    /// `None` only in a module that was read alone, whose calls are not followed.
    pub source: Option<ModuleSource>,
    pub source_expr: Expr,
    pub version: Constraint,
    pub version_expr: Option<Expr>,
    /// Each names a variable of the child, and every required variable is here.
    pub arguments: BTreeMap<Name, Argument>,
    pub repetition: Repetition,
    pub depends_on: Vec<Reference>,
    /// The `providers` map, if there is one.
    pub providers: Option<Vec<PassedProvider>>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub expr: Expr,
    /// Of the name.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct PassedProvider {
    pub in_child: ProviderName,
    pub in_parent: ProviderName,
    /// The `KEY` of `aws.by_region[KEY]`.
    pub key: Option<Expr>,
    pub span: Span,
}

/// The `KEY` of `aws.by_region[KEY]`.
#[derive(Clone, Debug)]
pub struct ProviderKey {
    pub expr: Expr,
    /// The module whose call has it in `providers`. `None` if it is in the resource's own block.
    pub call: Option<ModulePath>,
}

/// A provider configuration as one module calls it: `aws` or `aws.east`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderName {
    pub local: Name,
    pub alias: Option<Name>,
}

/// An entry of `required_providers`.
#[derive(Clone, Debug)]
pub struct Requirement {
    pub provider: Provider,
    pub version: Constraint,
    /// `configuration_aliases`.
    pub aliases: Vec<Name>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct ProviderBlock {
    pub name: ProviderName,
    pub address: ProviderConfig,
    /// Less `alias`, `for_each` and `version`.
    pub body: Body,
    /// `Single` or `ForEach`.
    pub repetition: Repetition,
    /// The old way to constrain the version.
    pub version: Constraint,
    pub span: Span,
}

/// Both addresses are relative to the module that holds the block. Either both name modules, or
/// both name resources of one mode.
#[derive(Clone, Debug)]
pub struct Moved {
    pub from: Target,
    pub to: Target,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Removed {
    /// A module or a managed resource, without keys and relative to the module that holds the
    /// block. The configuration no longer declares it.
    pub from: Target,
    /// Otherwise the objects are forgotten.
    pub destroy: bool,
    /// All of them run at destroy time.
    pub provisioners: Vec<Provisioner>,
    pub connection: Option<Connection>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Import {
    /// The block that is imported into. It may not exist, if one is to be generated.
    pub to: ConfigResource,
    /// The key of each call in `to.module`.
    pub module_keys: Vec<Option<Expr>>,
    pub key: Option<Expr>,
    /// The argument `id`, or else `identity`.
    pub id: Expr,
    pub by_identity: bool,
    pub for_each: Option<Expr>,
    /// The resource's own, if it has a block.
    pub provider: ProviderConfig,
    /// The `provider` argument, if there is one.
    pub provider_name: Option<ProviderName>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: Name,
    /// Its own data source, which is in [`Module::resources`] but hidden from other blocks.
    pub data: Option<addr::Resource>,
    pub asserts: Vec<Condition>,
    pub span: Span,
}

/// A `backend` block as written; a `cloud` block has the kind `cloud`. [`super::Root::backend`]
/// evaluates it.
#[derive(Clone, Debug)]
pub struct BackendBlock {
    pub kind: Name,
    pub body: Body,
    pub span: Span,
}

/// A backend and its settings. A nested block is an object.
#[derive(Clone, Debug)]
pub struct Backend {
    pub kind: Name,
    pub settings: BTreeMap<Name, Setting>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub value: Value,
    /// Of the name.
    pub span: Span,
}

/// What the whole configuration asks of one provider.
#[derive(Clone, Debug)]
pub struct Required {
    pub version: Constraint,
    /// A block that needs it.
    pub span: Span,
}

impl Config {
    pub fn root(&self) -> &Module {
        &self.modules[&ModulePath::root()]
    }

    pub fn module(&self, path: &ModulePath) -> Option<&Module> {
        self.modules.get(path)
    }

    /// The block that calls the module at `path`.
    pub fn call(&self, path: &ModulePath) -> Option<&ModuleCall> {
        let (parent, name) = path.parent()?;
        self.module(&parent)?.calls.get(name)
    }

    pub fn resource(&self, address: &ConfigResource) -> Option<&Resource> {
        self.module(&address.module)?.resources.get(&address.resource)
    }

    /// `None` for a default configuration that has no block, and so no arguments.
    pub fn provider_block(&self, address: &ProviderConfig) -> Option<&ProviderBlock> {
        self.module(&address.module)?.providers.iter().find(|block| block.address == *address)
    }

    /// Every provider that is declared or implied, but for the built-in one.
    pub fn required_providers(&self) -> BTreeMap<Provider, Required> {
        let any = Constraint::default();
        let declared = self.modules.values().flat_map(|module| module.requirements.values());
        let declared = declared.map(|it| (&it.provider, &it.version, &it.span));
        let used = self.modules.values().flat_map(|module| {
            let blocks = module.providers.iter().map(|it| (&it.address, &it.version, &it.span));
            let resources = module.resources.values().map(|it| (&it.provider, &any, &it.span));
            let imports = module.imports.iter().map(|it| (&it.provider, &any, &it.span));
            blocks.chain(resources).chain(imports)
        });
        let used = used.map(|(config, version, span)| (&config.provider, version, span));
        let mut all = BTreeMap::new();
        for (provider, version, span) in declared.chain(used).filter(|it| !it.0.is_builtin()) {
            let first = || Required { version: Constraint::default(), span: span.clone() };
            let required = all.entry(provider.clone()).or_insert_with(first);
            required.version = std::mem::take(&mut required.version).and(version);
        }
        all
    }
}

impl Module {
    /// The provider that a local name stands for, as in `provider::NAME::function()`.
    pub fn provider(&self, local_name: &str) -> Provider {
        let declared = self.requirements.get(local_name).map(|it| it.provider.clone());
        declared.unwrap_or_else(|| Provider::implied(local_name))
    }
}

impl Resource {
    /// The bodies of the provisioners that run at its creation, and of their connections.
    pub fn creation_bodies(&self) -> impl Iterator<Item = &Body> {
        self.provisioners.iter().filter(|it| it.when == When::Create).flat_map(|provisioner| {
            let connections = self.connection.iter().chain(&provisioner.connection);
            connections.map(|connection| &connection.body).chain([&provisioner.body])
        })
    }
}

impl Variable {
    /// The warning for whoever sets the variable at `span`, if it is deprecated.
    pub fn deprecation(&self, span: &Span) -> Option<Diagnostic> {
        let summary = format!("The variable \"{}\" is deprecated", self.name);
        Some(Diagnostic::warning(summary).detail(self.deprecated.as_ref()?).at(span))
    }

    /// Fills in the defaults of optional attributes and converts to the type. The error is a clause.
    pub fn convert(&self, value: &Value) -> Result<Value, String> {
        self.defaults
            .apply(value)
            .and_then(|it| it.convert(&self.ty))
            .map_err(|why| why.to_string())
    }
}

impl Repetition {
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) | Self::Enabled(expr) => Some(expr),
        }
    }
}

impl std::fmt::Display for ProviderName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.local)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}
