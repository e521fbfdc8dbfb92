//! A plan as text that anybody may read.
//!
//! Marks hide what the configuration says now. But tfstate has no mark for a value from a Secret,
//! so the stored side of a change would show an earlier one; and providers copy values from one
//! attribute to another.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::redact::Redactor;
use crate::addr::AbsInstance;
use crate::engine::Plan;
use crate::engine::render::{Grouping, Style, grouped_plan_text};
use crate::state::State;
use crate::value::{Marks, Path, Step, Value};

/// A place is remembered down to a key of a map, such as one tag.
const DEPTH: usize = 2;
/// With more places than this in one resource, whole attributes are remembered.
const MAX_PLACES: usize = 32;

/// Where each resource has ever held something from a Secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SecretPlaces(BTreeMap<String, BTreeSet<Vec<String>>>);

impl SecretPlaces {
    /// Adds the places that `plan` fills, and forgets resources that are gone.
    pub fn learn(&mut self, plan: &Plan) {
        for change in &plan.changes {
            let moved = change.moved_from.iter().flat_map(|from| self.0.get(&key(from))).flatten();
            let marked = change.after.paths_marked(Marks::SECRET);
            let marked = marked.iter().map(|path| {
                path.iter().map_while(Step::name).take(DEPTH).map(ToString::to_string).collect()
            });
            let found: Vec<Vec<String>> = moved.cloned().chain(marked).collect();
            if !found.is_empty() {
                let places = self.0.entry(key(&change.address)).or_default();
                places.extend(found);
                if places.len() > MAX_PLACES {
                    *places =
                        places.iter().map(|it| it.iter().take(1).cloned().collect()).collect();
                }
            }
        }
        if !self.0.is_empty() {
            let planned =
                plan.changes.iter().flat_map(|it| it.moved_from.iter().chain([&it.address]));
            let planned = planned.chain(plan.drift.iter().map(|it| &it.address)).map(key);
            let existing: BTreeSet<_> =
                planned.chain(plan.prior.instances().map(|(it, _)| key(&it))).collect();
            self.0.retain(|resource, _| existing.contains(resource));
        }
    }

    pub fn mark(&self, address: &AbsInstance, value: &Value) -> Value {
        let path =
            |names: &Vec<String>| names.iter().map(|it| Step::Key(it.as_str().into())).collect();
        let paths: Vec<Path> = self.0.get(&key(address)).into_iter().flatten().map(path).collect();
        value.mark_each(
            paths.iter().filter(|it| value.at(it).is_some_and(|it| !it.is_null())),
            Marks::SECRET,
        )
    }

    /// A redactor that knows what `redactor` does, and every hidden value of `plan` and of `state`.
    pub fn redactor_for(&self, plan: &Plan, state: &State, redactor: &Redactor) -> Redactor {
        let redactor = redactor.detached();
        redactor.add_state(state);
        self.reveal_to(&mut plan.clone(), &redactor);
        redactor
    }

    /// Marks the stored side of every change, and has `redactor` learn all that is marked.
    pub fn reveal_to(&self, plan: &mut Plan, redactor: &Redactor) {
        for change in &mut plan.changes {
            change.before = self.mark(&change.address, &change.before);
        }
        for drift in &mut plan.drift {
            drift.before = self.mark(&drift.address, &drift.before);
            drift.after = self.mark(&drift.address, &drift.after);
        }
        let changes = plan.changes.iter().flat_map(|it| [&it.before, &it.after]);
        let drift = plan.drift.iter().flat_map(|it| [&it.before, &it.after]);
        changes.chain(drift).for_each(|value| redactor.add_value(value, Marks::empty()));
    }
}

/// `secret_outputs` names the outputs whose stored values are from a Secret.
pub fn plan_text(
    mut plan: Plan,
    places: &SecretPlaces,
    secret_outputs: &BTreeSet<String>,
    redactor: &Redactor,
    grouping: &Grouping,
) -> String {
    let redactor = mark_stored(&mut plan, places, secret_outputs, redactor);
    if redactor.is_empty() {
        return grouped_plan_text(&plan, Style::Plain, grouping);
    }
    let changes = plan.changes.iter_mut().filter(|it| it.is_notable());
    let values = (changes.flat_map(|it| [&mut it.before, &mut it.after]))
        .chain(plan.drift.iter_mut().flat_map(|it| [&mut it.before, &mut it.after]))
        .chain(plan.outputs.values_mut().flat_map(|it| [&mut it.before, &mut it.after]));
    for value in values {
        *value = mark_copies(value, &redactor);
    }
    // The comments above a change quote keys and ids, which have no marks.
    let line = |line: &str| match line.find(['[', '"']).filter(|_| line.starts_with("  # ")) {
        Some(at) => format!("{}{}\n", &line[..at], redactor.text(&line[at..])),
        None => format!("{line}\n"),
    };
    grouped_plan_text(&plan, Style::Plain, grouping).lines().map(line).collect()
}

/// Marks what the state holds from Secrets, and returns a redactor that knows all marked values too.
pub(super) fn mark_stored(
    plan: &mut Plan,
    places: &SecretPlaces,
    secret_outputs: &BTreeSet<String>,
    redactor: &Redactor,
) -> Redactor {
    let redactor = redactor.detached();
    places.reveal_to(plan, &redactor);
    for (_, output) in plan.outputs.iter_mut().filter(|(name, _)| secret_outputs.contains(&***name))
    {
        output.before = output.before.clone().with_marks(Marks::SECRET);
    }
    redactor
}

pub(super) fn mark_copies(value: &Value, redactor: &Redactor) -> Value {
    let mut copies = Vec::new();
    find_copies(value, redactor, &mut Path::root(), &mut copies);
    value.mark_each(&copies, Marks::SECRET)
}

/// The unmarked parts of `value` that hold a text which `redactor` knows.
fn find_copies(value: &Value, redactor: &Redactor, path: &mut Path, found: &mut Vec<Path>) {
    if value.marks().hides() {
        return;
    }
    let keys = value.as_entries().into_iter().flat_map(|entries| entries.keys());
    let mut texts = (value.as_str().into_iter().flat_map(|it| [it.to_owned(), format!("{it:?}")]))
        .chain(value.as_number().map(ToString::to_string))
        .chain(keys.filter(|_| !path.is_empty()).map(|key| format!("[{key:?}]")));
    if texts.any(|text| redactor.finds(&text, Marks::all())) {
        return found.push(path.clone());
    }
    for (step, child) in value.steps() {
        path.push(step);
        find_copies(child, redactor, path, found);
        path.pop();
    }
}

fn key(address: &AbsInstance) -> String {
    address.config().to_string()
}
