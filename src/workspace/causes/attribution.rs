//! Gives each changed attribute of a plan its causes, by comparing the plan with its replays.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::replays::Replays;
use crate::addr::{AbsInstance, DeposedKey, Mode, Name};
use crate::api::Cause;
use crate::engine::difference::{alike, differences, part_of};
use crate::engine::render::Grouping;
use crate::engine::{Action, Change, Drift, Plan, Reason};
use crate::lang::origin::Fingerprint;
use crate::value::{Path, Step, Value};

/// The managed objects and the outputs that a plan changes, in the plan's order.
#[derive(Clone, Default)]
pub struct Attribution(pub(super) BTreeMap<Subject, Item>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Object(AbsInstance, Option<DeposedKey>),
    Output(Name),
}

#[derive(Clone)]
pub struct Item {
    pub attributes: Vec<Attribute>,
    /// It is changed even with everything put back.
    pub(super) is_left: bool,
}

#[derive(Clone)]
pub struct Attribute {
    /// It is empty for a change to the whole, such as a create.
    pub path: Path,
    /// The value that it has now.
    pub found: Value,
    pub causes: BTreeSet<Cause>,
    /// Somebody has changed it outside, or has deleted the object.
    pub is_changed_outside: bool,
    /// It is unstable because something else keeps changing it back.
    pub is_fought_over: bool,
}

/// What one plan does to one subject.
#[derive(Clone, Copy)]
pub(super) struct Planned<'a> {
    pub action: Action,
    pub before: &'a Value,
    pub after: &'a Value,
    /// It is absent for an output.
    pub change: Option<&'a Change>,
    origin: Option<&'a Fingerprint>,
}

impl Attribution {
    /// An attribute that the replays do not explain has no cause yet.
    pub(super) fn of(replays: &Replays, are_inputs_known: bool) -> Self {
        let plan = &*replays.plan;
        let changes = plan.changes.iter().filter(|it| it.needs_apply());
        let objects =
            changes.filter(|it| it.address.resource.mode == Mode::Managed).map(Subject::of);
        let outputs = plan.outputs.iter().filter(|(_, it)| it.action != Action::NoOp);
        let subjects = objects.chain(outputs.map(|(name, _)| Subject::Output(name.clone())));
        let item =
            |subject: Subject| compare(replays, &subject, are_inputs_known).map(|it| (subject, it));
        Self(subjects.filter_map(item).collect())
    }

    /// Every change is asked for, as in a destroy.
    pub fn all_requested(plan: &Plan) -> Self {
        let attribute = Attribute::new(Path::root(), Value::NULL, [Cause::Request].into());
        let changes = plan.changes.iter().filter(|it| it.needs_apply());
        Self(
            changes
                .map(|it| {
                    (Subject::of(it), Item { attributes: vec![attribute.clone()], is_left: false })
                })
                .collect(),
        )
    }

    pub fn items(&self) -> impl Iterator<Item = (&Subject, &Item)> {
        self.0.iter()
    }

    pub fn get(&self, subject: &Subject) -> Option<&Item> {
        self.0.get(subject)
    }

    pub fn attributes_mut(&mut self) -> impl Iterator<Item = (&Subject, &mut Attribute)> {
        let items = self.0.iter_mut();
        items.flat_map(|(subject, item)| item.attributes.iter_mut().map(move |it| (subject, it)))
    }

    /// Has every edit count as drift too, where nobody can tell the two apart.
    pub fn doubt_edits(&mut self) {
        for (_, attribute) in
            self.attributes_mut().filter(|(_, it)| it.causes.contains(&Cause::Edit))
        {
            attribute.causes.insert(Cause::Drift);
        }
    }

    pub fn causes(&self) -> BTreeSet<Cause> {
        self.0.values().flat_map(Item::causes).collect()
    }

    pub fn causes_of(&self, change: &Change) -> BTreeSet<Cause> {
        self.get(&Subject::of(change)).map(Item::causes).unwrap_or_default()
    }

    /// Whether the change would undo something that was done outside.
    pub fn undoes_drift(&self, change: &Change) -> bool {
        let undoes = |it: &Attribute| {
            it.causes.contains(&Cause::Drift) || it.is_changed_outside && it.is_unstable()
        };
        self.get(&Subject::of(change)).is_some_and(|item| item.attributes.iter().any(undoes))
    }

    /// How the plan's text sets apart the changes that nobody has asked for.
    pub fn grouping(&self) -> Grouping {
        let mut grouping = Grouping::default();
        for (subject, item) in &self.0 {
            let Subject::Object(address, deposed) = subject else { continue };
            if item.attributes.iter().any(|it| it.is_changed_outside) {
                grouping.changed_outside.insert(address.clone());
            }
            let causes = item.causes();
            if !causes.iter().any(|cause| cause.follows_apply()) {
                let names = Vec::from_iter(causes.iter().map(ToString::to_string)).join(", ");
                grouping
                    .apart
                    .insert((address.clone(), deposed.clone()), format!("cause: {names}"));
            }
        }
        grouping
    }
}

/// Gives each attribute the causes that the replays show, and `Drift` where it undoes a change.
/// Unless the settled inputs `are_known`, an edit may be behind whatever is left.
fn compare(replays: &Replays, subject: &Subject, are_known: bool) -> Option<Item> {
    let planned = Planned::by(&replays.plan, subject)?;
    let unchanged = Planned {
        action: Action::NoOp,
        after: planned.before,
        change: None,
        origin: None,
        ..planned
    };
    let earlier = replays.earlier.iter().map(|(cause, plan)| {
        (*cause, plan.as_ref().and_then(|it| Planned::by(it, subject)).unwrap_or(unchanged))
    });
    let earlier = Vec::from_iter(earlier);
    let with_old_data = replays.with_old_data.as_ref().and_then(|it| Planned::by(it, subject));
    let drift = planned.change.and_then(|change| drift_of(&replays.plan, change));
    let outside = drift.map(Drift::changed_paths).unwrap_or_default();
    let attribute = |path: Path| {
        let (mut last, mut causes) = (planned, BTreeSet::new());
        for (cause, next) in &earlier {
            causes.extend((!last.agrees_with(next, &path, *cause)).then_some(*cause));
            last = *next;
        }
        // The new inputs want this whatever the data sources answer.
        let is_pinned =
            with_old_data.is_some_and(|it| planned.agrees_with(&it, &path, Cause::Data));
        if is_pinned && causes.remove(&Cause::Data) && causes.is_empty() {
            let inputs = earlier.iter().map(|(cause, _)| *cause);
            causes.extend(inputs.filter(|it| *it != Cause::Request).take(1));
        }
        let touched = Vec::from_iter(outside.iter().filter(|it| overlap(it, &path)));
        let is_left = !last.agrees_with(&unchanged, &path, Cause::Drift);
        let is_undone =
            drift.is_some_and(|drift| touched.iter().any(|it| undoes(drift, planned.after, it)));
        // Somebody who sets a third value has made a choice.
        let is_chosen = causes.iter().any(|it| matches!(it, Cause::Edit | Cause::Request));
        let is_as_stored = drift.is_some_and(|it| {
            it.after.is_null() || alike(&part_of(&it.before, &path), &part_of(planned.after, &path))
        });
        if !are_known && causes.is_empty() && !(is_undone && is_as_stored) {
            causes.insert(Cause::Edit);
        } else if !touched.is_empty() && is_left && !is_chosen {
            causes.insert(Cause::Drift);
        }
        causes.extend(is_undone.then_some(Cause::Drift));
        let found = part_of(planned.before, &path);
        Attribute { is_changed_outside: !touched.is_empty(), ..Attribute::new(path, found, causes) }
    };
    let (deciding, others) = planned.paths();
    let mut attributes = Vec::from_iter(deciding.into_iter().map(attribute));
    // A replacement changes much besides. That counts only where it has a cause of its own.
    let known = BTreeSet::from_iter(attributes.iter().flat_map(|it| it.causes.clone()));
    let is_own =
        |it: &Attribute| !it.causes.is_subset(&known) && (are_known || it.is_changed_outside);
    attributes.extend(others.into_iter().map(attribute).filter(is_own));
    let is_left = earlier.last().map_or(planned.action, |(_, it)| it.action) != Action::NoOp;
    Some(Item { attributes, is_left })
}

pub(super) fn drift_of<'a>(plan: &'a Plan, change: &Change) -> Option<&'a Drift> {
    let acts = change.action == Action::Update || change.action.creates();
    // What a failed create left was never stored whole, so it always seems to have changed.
    let counts = acts && change.reason != Some(Reason::ReplaceBecauseTainted);
    let at = plan.drift.binary_search_by(|it| it.address.cmp(&change.address)).ok();
    at.filter(|_| counts).map(|at| &plan.drift[at])
}

/// Whether `planned` takes back what somebody has changed at `path`.
fn undoes(drift: &Drift, planned: &Value, path: &Path) -> bool {
    let [stored, found, planned] =
        [&drift.before, &drift.after, planned].map(|it| part_of(it, path));
    // A collection has no single value, so any other content may drop what was added.
    match found.children().is_empty() && stored.children().is_empty() {
        _ if drift.after.is_null() => true,
        true => alike(&planned, &stored),
        false => planned.is_known() && !alike(&planned, &found),
    }
}

/// Whether one path leads to the other, or through it. An attribute and a key of one name are alike.
pub(super) fn overlap(one: &[Step], other: &[Step]) -> bool {
    one.iter().zip(other).all(|(a, b)| a == b || a.name().is_some() && a.name() == b.name())
}

impl<'a> Planned<'a> {
    pub fn by(plan: &'a Plan, subject: &Subject) -> Option<Self> {
        match subject {
            Subject::Object(address, deposed) => {
                let order = |it: &Change| (&it.address, &it.deposed).cmp(&(address, deposed));
                let it = &plan.changes[plan.changes.binary_search_by(order).ok()?];
                let origin = plan.origins.changes.get(&(address.clone(), deposed.clone()));
                Some(Self {
                    action: it.action,
                    before: &it.before,
                    after: &it.after,
                    change: Some(it),
                    origin,
                })
            }
            Subject::Output(name) => {
                let (it, origin) = (plan.outputs.get(name)?, plan.origins.outputs.get(name));
                Some(Self {
                    action: it.action,
                    before: &it.before,
                    after: &it.after,
                    change: None,
                    origin,
                })
            }
        }
    }

    /// The paths that decide the action, and the others that change with it.
    fn paths(&self) -> (Vec<Path>, Vec<Path>) {
        let Some(change) = self.change else { return (vec![Path::root()], Vec::new()) };
        let changed = || differences(self.before, self.after);
        let (mut deciding, mut others) = match self.action {
            Action::Update => (changed(), Vec::new()),
            action if action.replaces() => (change.replace_paths.clone(), changed()),
            _ => (Vec::new(), Vec::new()),
        };
        let is_forced =
            self.action.replaces() && change.reason != Some(Reason::ReplaceBecauseCannotUpdate);
        if deciding.is_empty() || is_forced || self.is_rebound() {
            deciding.insert(0, Path::root());
        }
        others.retain(|path| !deciding.iter().any(|it| !it.is_empty() && overlap(it, path)));
        (deciding, others)
    }

    fn is_rebound(&self) -> bool {
        self.change.is_some_and(|it| it.moved_from.is_some() || it.import.is_some())
    }

    /// Whether the two do the same at `path`. `step` is the cause that the `earlier` one lacks.
    fn agrees_with(&self, earlier: &Self, path: &Path, step: Cause) -> bool {
        let [ours, theirs] = [self, earlier].map(|it| part_of(it.after, path).unmarked_deep());
        let is_same_value = ours == theirs || alike(&ours, &theirs) && self.change.is_some();
        // A step may change only where an unknown value comes from, or what a provisioner runs.
        let is_same_plan = self.action == earlier.action
            && self.after.unmarked_deep() == earlier.after.unmarked_deep();
        let is_redone =
            is_same_plan && self.action != Action::NoOp && self.origin != earlier.origin;
        let is_rebound = step == Cause::Edit && path.is_empty() && self.is_rebound();
        if is_rebound || is_redone && step != Cause::Drift {
            return false;
        }
        match path.is_empty() {
            true => self.action == earlier.action && (is_same_value || self.action.replaces()),
            false => is_same_value,
        }
    }
}

impl Subject {
    pub fn of(change: &Change) -> Self {
        Self::Object(change.address.clone(), change.deposed.clone())
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(address, None) => address.fmt(f),
            Self::Object(address, Some(key)) => write!(f, "{address} (deposed {key})"),
            Self::Output(name) => write!(f, "output.{name}"),
        }
    }
}

impl Item {
    pub fn causes(&self) -> BTreeSet<Cause> {
        self.attributes.iter().flat_map(|it| &it.causes).copied().collect()
    }
}

impl Attribute {
    fn new(path: Path, found: Value, causes: BTreeSet<Cause>) -> Self {
        Self { path, found, causes, is_changed_outside: false, is_fought_over: false }
    }

    pub fn is_unstable(&self) -> bool {
        self.causes.contains(&Cause::Unstable)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::addr::{Provider, ProviderConfig};
    use crate::value::json::decode_plain;

    #[test]
    fn a_plan_undoes_drift_only_where_it_takes_the_change_back() {
        let check = |found: &str, planned: &str| {
            let drift = Drift {
                address: "a.b".parse().unwrap(),
                moved_from: None,
                provider: ProviderConfig::default_for(Provider::builtin()),
                before: decode_plain(r#"{"a": 1, "b": [1]}"#).unwrap(),
                after: decode_plain(found).unwrap(),
            };
            let planned = decode_plain(planned).unwrap();
            drift.changed_paths().iter().any(|path| undoes(&drift, &planned, path))
        };
        assert!(check(r#"{"a": 2, "b": [1]}"#, r#"{"a": 1, "b": [5]}"#));
        assert!(check(r#"{"a": 1, "b": [1, 2]}"#, r#"{"a": 1, "b": [1, 3]}"#));
        assert!(check("null", r#"{"a": 1, "b": [1]}"#));
        assert!(!check(r#"{"a": 2, "b": [1]}"#, r#"{"a": 2, "b": [5]}"#));
        assert!(!check(r#"{"a": 2, "b": [1]}"#, r#"{"a": 3, "b": [1]}"#));
    }
}
