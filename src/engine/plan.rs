//! A plan: everything an apply will do, as plain data.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Evaluation, Origins};
use crate::addr::{
    AbsInstance, ConfigResource, DeposedKey, Mode, Name, Provider, ProviderConfig, Target,
};
use crate::diag::Diagnostics;
use crate::lang::origin::Fingerprint;
use crate::provider::ProviderSchema;
use crate::state::State;
use crate::value::{Path, Value};

/// The schemas of the providers that a plan or a state uses.
pub type Schemas = BTreeMap<Provider, Arc<ProviderSchema>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum PlanMode {
    #[default]
    Normal,
    Destroy,
    /// Brings the state and outputs up to date, and changes no object.
    RefreshOnly,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PlanOptions {
    pub mode: PlanMode,
    /// Trusts the state, and reads no managed object.
    pub skip_refresh: bool,
    /// Plans only these and what they need. Empty means everything.
    pub targets: Vec<Target>,
    pub replace: Vec<AbsInstance>,
    /// Lets an `import` block name a resource that has no block yet; see [`Import::generate`].
    pub generate_config: bool,
    /// Gives the plan its [`Plan::evaluation`].
    #[serde(skip)]
    pub keep_evaluation: bool,
    /// Makes the plan a speculative one.
    #[serde(skip)]
    pub assumptions: Option<Arc<dyn super::Assumptions>>,
}

impl PlanOptions {
    /// Whether a target names the instance. With no target, all are named.
    pub(super) fn names(&self, address: &AbsInstance) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|target| target.contains(address))
    }
}

#[derive(Clone)]
pub struct Plan {
    pub options: PlanOptions,
    /// What `plantimestamp()` returns.
    pub timestamp: jiff::Timestamp,
    /// The root module's variables, less the ephemeral ones.
    pub variables: BTreeMap<Name, Value>,
    /// The state that an apply starts from: moved, refreshed, with imports and data sources read,
    /// and with the results of checks as planned. Its lineage and serial are those that were read.
    pub prior: State,
    /// Sorted. Every managed instance that was planned is here, changed or not; a data source only
    /// if it is read during the apply.
    pub changes: Vec<Change>,
    /// Managed objects that the refresh found changed or gone. Sorted.
    pub drift: Vec<Drift>,
    /// The root module's outputs, changed or not.
    pub outputs: BTreeMap<Name, OutputChange>,
    /// Not saved with the plan, as a saved plan holds the configuration itself.
    pub origins: Origins,
    /// It is present if the options ask for it. Not saved with the plan.
    pub evaluation: Option<Arc<Evaluation>>,
    /// Not saved with the plan, as the providers have them.
    pub schemas: Schemas,
    /// Not saved with the plan.
    pub warnings: Diagnostics,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    NoOp,
    Create,
    /// A data source that is read during the apply.
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    Delete,
    /// Leaves the state, and lives on.
    Forget,
}

impl Action {
    /// Plan ids depend on these words, so changing one withdraws every approval that is waiting.
    fn name(self) -> &'static str {
        match self {
            Self::NoOp => "no-op",
            Self::Create => "create",
            Self::Read => "read",
            Self::Update => "update",
            Self::DeleteThenCreate => "delete, create",
            Self::CreateThenDelete => "create, delete",
            Self::Delete => "delete",
            Self::Forget => "forget",
        }
    }

    pub fn replaces(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    pub fn creates(self) -> bool {
        self == Self::Create || self.replaces()
    }

    pub fn deletes(self) -> bool {
        self == Self::Delete || self.replaces()
    }
}

/// Why an action was chosen, where the values do not show it. Serialises as in a JSON plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ReplaceBecauseTainted,
    ReplaceBecauseCannotUpdate,
    ReplaceByRequest,
    ReplaceByTriggers,
    DeleteBecauseNoResourceConfig,
    DeleteBecauseNoModule,
    DeleteBecauseWrongRepetition,
    DeleteBecauseCountIndex,
    DeleteBecauseEachKey,
    DeleteBecauseEnabledFalse,
    DeleteBecauseNoMoveTarget,
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
}

/// What happens to one object.
#[derive(Clone, Debug)]
pub struct Change {
    pub address: AbsInstance,
    pub deposed: Option<DeposedKey>,
    /// Its address in the stored state, if that is another.
    pub moved_from: Option<AbsInstance>,
    pub provider: ProviderConfig,
    pub action: Action,
    pub reason: Option<Reason>,
    /// Of the schema's type, and marked wherever the schema or the configuration says sensitive.
    /// Null for a create.
    pub before: Value,
    /// Likewise. Null for a delete or forget.
    pub after: Value,
    /// The attributes that force a replacement.
    pub replace_paths: Vec<Path>,
    /// The provider's own bytes for this change.
    pub private: Vec<u8>,
    pub import: Option<Import>,
    /// The resources that the block depends on, directly or not. Empty if the instance has left it.
    pub dependencies: Arc<[ConfigResource]>,
    /// Declared, inherited from a dependent, or remembered by the state.
    pub create_before_destroy: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    pub id: String,
    /// The object is named by its identity, which `id` then holds as JSON.
    #[serde(default)]
    pub by_identity: bool,
    /// The resource has no block, and one is to be written from [`Change::before`].
    pub generate: bool,
}

impl Import {
    /// The id in quotes, or the identity.
    pub fn shown(&self) -> String {
        if self.by_identity { self.id.clone() } else { crate::value::quote(&self.id) }
    }

    /// The field that names the object in Terraform's JSON, and its value.
    pub fn field(&self) -> (&'static str, serde_json::Value) {
        match self.by_identity {
            true => ("identity", serde_json::from_str(&self.id).unwrap_or_default()),
            false => ("id", self.id.as_str().into()),
        }
    }
}

/// A change made outside.
#[derive(Clone, Debug)]
pub struct Drift {
    pub address: AbsInstance,
    pub moved_from: Option<AbsInstance>,
    pub provider: ProviderConfig,
    /// As stored, and marked like [`Change::before`].
    pub before: Value,
    /// As found. Null if the object is gone.
    pub after: Value,
}

#[derive(Clone, Debug)]
pub struct OutputChange {
    /// `NoOp`, `Create`, `Update` or `Delete`.
    pub action: Action,
    /// The whole value is marked if the output was sensitive.
    pub before: Value,
    /// The whole value is marked if the output is sensitive. Parts may carry the secret mark.
    pub after: Value,
}

impl Drift {
    /// `Delete`, `Update`, or `NoOp` for an object that only moved in a refresh-only plan.
    pub fn action(&self) -> Action {
        if self.after.is_null() {
            Action::Delete
        } else if self.before.same_as(&self.after) {
            Action::NoOp
        } else {
            Action::Update
        }
    }
}

impl Change {
    /// Whether it is worth showing: it acts, moves or imports.
    pub fn is_notable(&self) -> bool {
        self.action != Action::NoOp || self.moved_from.is_some() || self.import.is_some()
    }

    /// As [`Change::is_notable`], but for the data source of a `check` block, which every plan reads again.
    pub fn needs_apply(&self) -> bool {
        self.is_notable() && self.reason != Some(Reason::ReadBecauseCheckNested)
    }
}

impl Plan {
    /// Whether the plan has anything to show, as `-detailed-exitcode` tells it.
    pub fn has_changes(&self) -> bool {
        self.needs_apply() || self.changes.iter().any(Change::is_notable)
    }

    /// As [`Plan::has_changes`], but going by [`Change::needs_apply`].
    pub fn needs_apply(&self) -> bool {
        let drifted = self.drift.iter().any(|drift| drift.action() != Action::NoOp);
        let refreshed = self.options.mode == PlanMode::RefreshOnly && drifted;
        refreshed
            || self.changes.iter().any(Change::needs_apply)
            || self.outputs.values().any(|output| output.action != Action::NoOp)
    }

    /// Equal for two plans whose applies would do the same: the same changes, with unknown values
    /// from the same origins, the same provisioners, and providers that are configured for the same
    /// account, region and endpoint. The engine knows neither the providers' versions nor their
    /// environment, so the caller must add those.
    pub fn fingerprint(&self) -> Fingerprint {
        let changes = self.changes.iter().filter(|change| change.needs_apply()).map(|it| {
            Fingerprint::new(it.action.name())
                .and(it.address.to_string())
                .and_all(it.deposed.iter().map(ToString::to_string))
                .and_all(it.moved_from.iter().map(ToString::to_string))
                .and_all(it.import.iter().map(|import| &import.id))
                .and(it.provider.to_string())
                .and_value(&it.before)
                .and_value(&it.after)
                .and_all(self.origins.changes.get(&(it.address.clone(), it.deposed.clone())))
        });
        let outputs = self.outputs.iter().filter(|(_, output)| output.action != Action::NoOp);
        let outputs = outputs.map(|(name, it)| {
            let values = Fingerprint::new(name).and_value(&it.before).and_value(&it.after);
            values.and_all(self.origins.outputs.get(name))
        });
        Fingerprint::new("plan").and_all(changes).and_all(outputs)
    }

    /// How many managed objects have an action that passes `test`, such as [`Action::creates`].
    pub fn count(&self, test: impl Fn(Action) -> bool) -> usize {
        let managed = self.changes.iter().filter(|it| it.address.resource.mode == Mode::Managed);
        managed.filter(|change| test(change.action)).count()
    }
}
