//! A plan as the status shows it: addresses and the names of attributes, and never a value.

use std::collections::{BTreeMap, BTreeSet};

use super::redact::Redactor;
use super::text::shorten;
use crate::addr::Mode;
use crate::api::{ChangeAction, PlanStatus, ResourceChange};
use crate::engine::{Action, Change, Plan, Reason, render};
use crate::value::{Kind, Path, Step, Value};

const MAX_CHANGES: usize = 100;
const MAX_ATTRIBUTES: usize = 20;
const MAX_ADDRESS: usize = 512;
const MAX_PATH: usize = 128;

pub fn nothing_to_do() -> PlanStatus {
    PlanStatus { summary: "No changes".into(), ..PlanStatus::default() }
}

pub fn describe(plan: &Plan, id: String, redactor: &Redactor) -> PlanStatus {
    let (mut summary, changes) = (render::summary(plan), list(&plan.changes, redactor));
    let moves = plan.changes.iter().filter(|change| change.moved_from.is_some()).count();
    if moves > 0 {
        summary += &format!(", {moves} to move");
    } else if changes.is_empty() && plan.outputs.values().any(|it| it.action != Action::NoOp) {
        summary += ", new outputs";
    }
    PlanStatus {
        id: Some(id),
        summary,
        add: plan.count(Action::creates) as u32,
        change: plan.count(|action| action == Action::Update) as u32,
        destroy: plan.count(Action::deletes) as u32,
        changes,
        config_maps: Vec::new(),
    }
}

/// The first of the changes to managed objects, those that destroy something first.
pub fn list<'a>(
    changes: impl IntoIterator<Item = &'a Change>,
    redactor: &Redactor,
) -> Vec<ResourceChange> {
    let shown = |it: &&Change| it.is_notable() && it.address.resource.mode == Mode::Managed;
    let mut changes: Vec<&Change> = changes.into_iter().filter(shown).collect();
    changes.sort_by_key(|change| !change.action.deletes());
    changes.iter().take(MAX_CHANGES).map(|change| entry(change, redactor)).collect()
}

/// The changes that would undo something done outside.
pub fn reverting(plan: &Plan) -> Vec<&Change> {
    let drift: BTreeMap<_, _> = plan.drift.iter().map(|drift| (&drift.address, drift)).collect();
    let reverts = |change: &&Change| {
        let acts = change.action == Action::Update || change.action.creates();
        // What a failed create left was never stored whole, so it always seems to have changed.
        let is_tainted = change.reason == Some(Reason::ReplaceBecauseTainted);
        let drift = drift.get(&change.address).filter(|_| acts && !is_tainted);
        drift.is_some_and(|drift| undoes(&drift.before, &drift.after, &change.after))
    };
    plan.changes.iter().filter(reverts).collect()
}

/// Whether the plan does something, and nothing but bring objects back to how they are stored.
pub fn only_repairs(plan: &Plan) -> bool {
    let stored: BTreeMap<_, _> = plan.drift.iter().map(|it| (&it.address, &it.before)).collect();
    let repairs = |change: &Change| {
        let acts = change.action == Action::Update || change.action.creates();
        stored.get(&change.address).is_some_and(|stored| {
            acts && differences(stored, &change.after).iter().all(|path| {
                let [found, planned] = [&change.before, &change.after].map(|it| it.at(path));
                planned.is_some_and(|it| {
                    it.is_unknown() || found.is_some_and(|found| alike(found, it))
                })
            })
        })
    };
    let mut changes = plan.changes.iter().filter(|change| change.needs_apply()).peekable();
    changes.peek().is_some() && changes.all(repairs)
}

/// Whether `planned` takes back some of the step from `stored` to `found`.
fn undoes(stored: &Value, found: &Value, planned: &Value) -> bool {
    found.is_null()
        || differences(stored, found).iter().any(|path| {
            let [stored, found, planned] =
                [stored, found, planned].map(|it| it.at(path).cloned().unwrap_or(Value::NULL));
            // A third value for one attribute is a choice. A collection has no such single value.
            let is_collection = !found.children().is_empty() || !stored.children().is_empty();
            if is_collection {
                planned.is_known() && !alike(&planned, &found)
            } else {
                alike(&planned, &stored)
            }
        })
}

fn entry(change: &Change, redactor: &Redactor) -> ResourceChange {
    let (action, paths) = match change.action {
        Action::Create => (ChangeAction::Create, Vec::new()),
        Action::Update => (ChangeAction::Update, differences(&change.before, &change.after)),
        Action::DeleteThenCreate | Action::CreateThenDelete => {
            (ChangeAction::Replace, change.replace_paths.clone())
        }
        Action::Delete => (ChangeAction::Delete, Vec::new()),
        Action::Forget => (ChangeAction::Forget, Vec::new()),
        Action::NoOp | Action::Read if change.import.is_some() => {
            (ChangeAction::Import, Vec::new())
        }
        Action::NoOp | Action::Read => (ChangeAction::Move, Vec::new()),
    };
    let mut attributes: Vec<String> =
        paths.iter().take(MAX_ATTRIBUTES).map(|path| spell(path, change, redactor)).collect();
    attributes.dedup();
    let deposed = change.deposed.as_ref().map(|key| format!(" (deposed {key})"));
    let address = redactor.address(&change.address) + &deposed.unwrap_or_default();
    ResourceChange { address: shorten(&address, MAX_ADDRESS), action, attributes }
}

/// `tags.Owner` or `rule[0].port`. It stops at a sensitive value, whose keys are as secret as it.
fn spell(path: &Path, change: &Change, redactor: &Redactor) -> String {
    let mut text = String::new();
    for (depth, step) in path.iter().enumerate() {
        let hides = |value: &Value| value.at(&path[..depth]).is_some_and(|it| it.marks().hides());
        match step {
            Step::Attr(name) | Step::Key(name) if depth == 0 => text += name,
            _ if hides(&change.before) || hides(&change.after) => break,
            Step::Attr(name) | Step::Key(name) => text += &format!(".{}", redactor.text(name)),
            Step::Index(index) => text += &format!("[{index}]"),
        }
    }
    shorten(&text, MAX_PATH)
}

/// The deepest places at which two values differ.
fn differences(before: &Value, after: &Value) -> Vec<Path> {
    let mut found = Vec::new();
    collect(before, after, &mut Path::root(), &mut found);
    found
}

fn collect(before: &Value, after: &Value, path: &mut Path, found: &mut Vec<Path>) {
    if alike(before, after) {
        return;
    }
    let is_keyed = |value: &Value| value.as_entries().is_some() || value.is_null();
    let steps: Vec<Step> = match (before.kind(), after.kind()) {
        (Kind::List(old), Kind::List(new)) if old.len() == new.len() => {
            (0..old.len()).map(Step::Index).collect()
        }
        _ if is_keyed(before) && is_keyed(after) => {
            let entries = [before, after].into_iter().filter_map(Value::as_entries);
            let keys: BTreeSet<_> = entries.flat_map(|it| it.keys().iter().cloned()).collect();
            keys.into_iter().map(Step::Key).collect()
        }
        _ => return found.push(path.clone()),
    };
    for step in steps {
        let [before, after] =
            [before, after].map(|it| it.child(&step).cloned().unwrap_or(Value::NULL));
        path.push(step);
        collect(&before, &after, path, found);
        path.pop();
    }
}

/// Providers swap null and empty at will, so the two count as the same.
fn alike(a: &Value, b: &Value) -> bool {
    let is_blank = |value: &Value| {
        value.is_null()
            || value.as_str() == Some("")
            || value.as_items().is_some_and(<[Value]>::is_empty)
            || value.as_entries().is_some_and(|entries| entries.is_empty())
    };
    a.same_as(b) || is_blank(a) && is_blank(b)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::addr::{Provider, ProviderConfig};
    use crate::value::{Marks, json};

    fn value(text: &str) -> Value {
        json::decode_plain(text).unwrap()
    }

    fn change(name: &str, action: Action, before: Value, after: Value) -> Change {
        Change {
            address: name.parse().unwrap(),
            deposed: None,
            moved_from: None,
            provider: ProviderConfig::default_for(Provider::builtin()),
            action,
            reason: None,
            before,
            after,
            replace_paths: Vec::new(),
            private: Vec::new(),
            import: None,
            dependencies: [].into(),
            create_before_destroy: false,
        }
    }

    #[test]
    fn attributes_are_named_down_to_the_key_but_not_into_a_sensitive_map() {
        let before = value(r#"{"tags": null, "users": {"ann": 1}, "empty": null, "same": 1}"#);
        let after =
            value(r#"{"tags": {"Owner": "me"}, "users": {"bob": 1}, "empty": [], "same": 1}"#);
        let after = after.mark_each([&Path::attr("users")], Marks::SECRET);
        let listed = list([&change("a.b", Action::Update, before, after)], &Redactor::default());
        assert_eq!(listed[0].attributes, ["tags.Owner", "users"]);
    }

    #[test]
    fn the_list_is_capped_and_destruction_is_never_cut_off() {
        let action = |n| if n == 500 { Action::Delete } else { Action::Create };
        let each =
            (0..=500).map(|n| change(&format!("a.b[{n}]"), action(n), Value::NULL, Value::NULL));
        let listed = list(&each.collect::<Vec<_>>(), &Redactor::default());
        assert_eq!((listed.len(), listed[0].address.as_str()), (MAX_CHANGES, "a.b[500]"));
    }

    #[test]
    fn a_plan_undoes_drift_only_where_it_takes_the_change_back() {
        let check = |found, planned| {
            undoes(&value(r#"{"a": 1, "b": [1]}"#), &value(found), &value(planned))
        };
        assert!(check(r#"{"a": 2, "b": [1]}"#, r#"{"a": 1, "b": [5]}"#));
        assert!(check(r#"{"a": 1, "b": [1, 2]}"#, r#"{"a": 1, "b": [1, 3]}"#));
        assert!(check("null", r#"{"a": 1, "b": [1]}"#));
        assert!(!check(r#"{"a": 2, "b": [1]}"#, r#"{"a": 2, "b": [5]}"#));
        assert!(!check(r#"{"a": 2, "b": [1]}"#, r#"{"a": 3, "b": [1]}"#));
    }
}
