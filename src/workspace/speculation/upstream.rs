//! What one speculative plan assumes: that the plans of the Workspaces before it have been applied.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::addr::{AbsInstance, Mode, Name, ProviderConfig};
use crate::api::{Failure, Reason, WorkspaceSpec};
use crate::backend::{DEFAULT_WORKSPACE, Settings, s3_location};
use crate::config::Config;
use crate::diag::{Diagnostic, Diagnostics};
use crate::engine::{Action, Answer, Assumptions, Plan};
use crate::value::{Marks, Value};
use crate::workspace::causes::Upstreams;
use crate::workspace::fetch::{Output, Outputs};
use crate::workspace::references::{self, Kind};

/// The types whose reading runs a program of the configuration's choice.
const RUN_COMMANDS: [&str; 2] = ["external", "local_command"];

/// The outputs of a Workspace whose plan changes them, or could not be made.
#[derive(Clone, Debug, PartialEq)]
pub struct PlannedOutputs {
    /// Where its state is, if that is known.
    pub location: Option<String>,
    /// `None` if there is no plan.
    pub values: Option<BTreeMap<Name, Value>>,
}

/// Whether the configuration may choose programs to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commands {
    /// As far as the run's rights allow it.
    Allowed,
    Refused,
}

#[derive(Debug)]
pub struct Speculation {
    /// The key is the Workspace's `NAMESPACE/NAME`.
    upstreams: BTreeMap<String, PlannedOutputs>,
    commands: Commands,
    /// The paths and the locations whose outputs the plan has asked for.
    asked: Mutex<BTreeSet<String>>,
    /// The `terraform_remote_state` sources that got planned outputs.
    answered: Mutex<Upstreams>,
    has_unknown_inputs: AtomicBool,
}

impl PlannedOutputs {
    /// It is `None` if the plan leaves every output as it is.
    pub fn of(plan: &Plan, location: Option<String>) -> Option<Self> {
        plan.outputs.values().find(|output| output.action != Action::NoOp)?;
        // A plan with targets leaves some of the stored outputs out.
        let stored =
            plan.prior.outputs.iter().filter(|(name, _)| !plan.outputs.contains_key(*name));
        let stored = stored.map(|(name, it)| {
            let marks = if it.sensitive { Marks::SENSITIVE } else { Marks::empty() };
            (name.clone(), it.value.clone().with_marks(marks))
        });
        // No state holds an output that is null.
        let planned = plan.outputs.iter().filter(|(_, output)| !output.after.is_null());
        let values = stored.chain(planned.map(|(name, it)| (name.clone(), it.after.clone())));
        Some(Self { location, values: Some(values.collect()) })
    }

    fn values(&self, path: &str) -> Result<&BTreeMap<Name, Value>, Diagnostic> {
        let error =
            || Diagnostic::error(format!("It needs the outputs of {path}, which has no plan"));
        self.values.as_ref().ok_or_else(|| error().awaiting_value())
    }
}

impl Speculation {
    pub fn new(upstreams: BTreeMap<String, PlannedOutputs>, commands: Commands) -> Self {
        let (asked, answered, has_unknown_inputs) = Default::default();
        Self { upstreams, commands, asked, answered, has_unknown_inputs }
    }

    /// The planned outputs for the `workspaceRef` entries of `spec`, keyed as `Fetched::outputs` is.
    pub fn outputs_for(
        &self,
        spec: &WorkspaceSpec,
        namespace: &str,
    ) -> Result<BTreeMap<String, Outputs>, Failure> {
        let mut givers = references::of_inputs(spec, namespace);
        givers.retain(|it| it.kind == Kind::Workspace);
        lock(&self.asked).extend(givers.iter().map(|giver| giver.path()));
        let mut all = BTreeMap::new();
        for giver in givers {
            let Some(planned) = self.upstreams.get(&giver.path()) else { continue };
            let values = planned.values(&giver.path()).map_err(not_yet)?.iter();
            let outputs = values.map(|(name, it)| (name.to_string(), Output::planned(it.clone())));
            all.insert(giver.to_string(), outputs.collect());
        }
        Ok(all)
    }

    /// The outputs, as an object, that the state at `location` is going to have, if a plan changes
    /// them. A sensitive one is marked as a secret, which hides it and changes no plan.
    pub fn outputs_at(&self, location: &str) -> Result<Option<Value>, Diagnostic> {
        lock(&self.asked).insert(location.into());
        let Some((path, planned)) = self.upstream_at(location) else { return Ok(None) };
        let outputs = Value::object(planned.values(path)?.iter().map(|(name, value)| {
            let marks = if value.deep_marks().hides() { Marks::SECRET } else { Marks::empty() };
            (name.clone(), value.unmarked_deep().with_marks(marks))
        }));
        self.note_input(&outputs);
        Ok(Some(outputs))
    }

    /// Whether the plan has taken any planned outputs.
    pub fn has_taken_outputs(&self) -> bool {
        self.taken_from(&self.upstreams).next().is_some()
    }

    /// Whether the plan would have got the same answers from `upstreams`.
    pub(super) fn agrees_with(&self, upstreams: &BTreeMap<String, PlannedOutputs>) -> bool {
        self.taken_from(&self.upstreams).eq(self.taken_from(upstreams))
    }

    /// The Workspace whose planned outputs each `terraform_remote_state` got.
    pub fn answered(&self) -> Upstreams {
        lock(&self.answered).clone()
    }

    pub fn may_run_commands(&self) -> bool {
        self.commands == Commands::Allowed
    }

    /// Refuses an ephemeral resource that runs a command, unless commands are allowed. A data source
    /// that does is left unknown instead.
    pub fn check_commands_in(&self, config: &Config) -> Result<(), Failure> {
        let mut resources = config.modules.values().flat_map(|module| module.resources.values());
        let found = resources.find(|it| {
            it.address.mode == Mode::Ephemeral && RUN_COMMANDS.contains(&&*it.address.ty)
        });
        match found.filter(|_| !self.may_run_commands()) {
            Some(it) => Err(refuse_command(&format!("{}: {}", it.span, it.address))),
            None => Ok(()),
        }
    }

    pub fn note_input(&self, value: &Value) {
        self.has_unknown_inputs.fetch_or(!value.is_wholly_known(), Ordering::Relaxed);
    }

    /// Whether the plan has failed only for want of what the real one will have. Without an unknown
    /// input, a `count` that is unknown now will be so then too.
    pub fn excuses(&self, failure: &Failure) -> bool {
        let lacks_something = self.has_unknown_inputs() || self.has_taken_outputs();
        awaits_value(failure) && (lacks_something || failure.reason == Reason::InputMissing)
    }

    /// Whether the plan was given a value that the real one will know.
    fn has_unknown_inputs(&self) -> bool {
        self.has_unknown_inputs.load(Ordering::Relaxed)
    }

    fn upstream_at(&self, location: &str) -> Option<(&String, &PlannedOutputs)> {
        self.upstreams.iter().find(|(_, it)| it.location.as_deref() == Some(location))
    }

    fn taken_from<'a>(
        &self,
        upstreams: &'a BTreeMap<String, PlannedOutputs>,
    ) -> impl Iterator<Item = (&'a String, &'a PlannedOutputs)> + use<'a> {
        let asked = lock(&self.asked).clone();
        upstreams.iter().filter(move |(path, it)| {
            asked.contains(*path) || it.location.as_ref().is_some_and(|it| asked.contains(it))
        })
    }
}

impl Assumptions for Speculation {
    fn answer(&self, address: &AbsInstance, arguments: &Value) -> Result<Answer, Diagnostic> {
        let ty = &*address.resource.ty;
        if RUN_COMMANDS.contains(&ty) && !self.may_run_commands() {
            self.note_input(&Value::DYNAMIC);
            return Ok(Answer::Deferred);
        }
        let location = (ty == "terraform_remote_state").then(|| location_of(arguments)).flatten();
        let Some(location) = location else { return Ok(Answer::Read) };
        let Some(planned) = self.outputs_at(&location)? else { return Ok(Answer::Read) };
        let giver = self.upstream_at(&location).map(|(path, _)| (address.clone(), path.clone()));
        lock(&self.answered).extend(giver);
        let layers = arguments.get("defaults").into_iter().chain([&planned]);
        let outputs = layers.flat_map(Value::as_entries).flatten();
        let outputs = Value::object(outputs.map(|(name, value)| (name.clone(), value.clone())));
        Ok(Answer::Given(arguments.with_entry("outputs", outputs)))
    }

    fn check_provider(&self, address: &ProviderConfig, config: &Value) -> Result<(), Diagnostic> {
        // A provider takes an unknown setting for an absent one, and might look in the wrong account.
        if self.has_unknown_inputs() && !config.is_wholly_known() {
            let summary = format!("The configuration of {address} is not known yet");
            return Err(Diagnostic::error(summary).awaiting_value());
        }
        // The `aws` on a provider's PATH is Furrow itself, which only issues a token for EKS.
        let mut programs = config.named_strings().filter(|(name, _)| *name == "command");
        match programs.any(|(_, program)| program != "aws") && !self.may_run_commands() {
            true => Err(command_refused(&format!("The configuration of {address}"))),
            false => Ok(()),
        }
    }
}

/// The failure of a plan that is only too early.
pub fn not_yet(problem: Diagnostic) -> Failure {
    Reason::InputMissing.caused_by(problem)
}

pub fn refuse_command(what: &str) -> Failure {
    not_yet(command_refused(what))
}

/// Whether all that is wrong is that some value is not known yet.
pub fn awaits_value(failure: &Failure) -> bool {
    match failure.cause::<Diagnostics>() {
        Some(all) => all.errors().all(|error| error.awaits_value),
        None => failure.cause::<Diagnostic>().is_some_and(|error| error.awaits_value),
    }
}

fn command_refused(what: &str) -> Diagnostic {
    Diagnostic::error(format!("{what} would run a command, which no pull request may"))
        .awaiting_value()
}

/// The state that a `terraform_remote_state` with these arguments reads, if it is in a bucket.
fn location_of(arguments: &Value) -> Option<String> {
    let arguments = arguments.unmarked_deep();
    let kind = arguments.get("backend")?.as_str().filter(|kind| *kind == "s3")?;
    let workspace = arguments.get("workspace").and_then(Value::as_str);
    let settings = Settings::from_value(kind, arguments.get("config")?).ok()?;
    s3_location(&settings, workspace.unwrap_or(DEFAULT_WORKSPACE))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
