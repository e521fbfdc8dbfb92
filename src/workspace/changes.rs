//! A plan as the status shows it: addresses and the names of attributes, and never a value.

use super::causes::Attribution;
use super::redact::Redactor;
use super::text::shorten;
use crate::addr::Mode;
use crate::api::{ChangeAction, PlanStatus, ResourceChange};
use crate::engine::difference::differences;
use crate::engine::{Action, Change, Plan, render};
use crate::value::{Path, Step, Value};

const MAX_CHANGES: usize = 100;
const MAX_ATTRIBUTES: usize = 20;
const MAX_ADDRESS: usize = 512;
const MAX_PATH: usize = 128;

pub fn nothing_to_do() -> PlanStatus {
    PlanStatus { summary: "No changes".into(), ..PlanStatus::default() }
}

pub fn describe(
    plan: &Plan,
    id: String,
    attribution: &Attribution,
    redactor: &Redactor,
) -> PlanStatus {
    let (mut summary, changes) =
        (render::summary(plan), list(&plan.changes, attribution, redactor));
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
        ..PlanStatus::default()
    }
}

/// The first of the changes to managed objects. One that destroys something is the last to be left
/// out. Of those that are listed, the ones that somebody has asked for come first.
pub fn list<'a>(
    changes: impl IntoIterator<Item = &'a Change>,
    attribution: &Attribution,
    redactor: &Redactor,
) -> Vec<ResourceChange> {
    let shown = |it: &&Change| it.is_notable() && it.address.resource.mode == Mode::Managed;
    let is_asked = |it: &Change| attribution.causes_of(it).iter().any(|it| it.follows_apply());
    let mut changes: Vec<&Change> = changes.into_iter().filter(shown).collect();
    changes.sort_by_cached_key(|change| (!change.action.deletes(), !is_asked(change)));
    changes.truncate(MAX_CHANGES);
    changes.sort_by_cached_key(|change| !is_asked(change));
    changes.iter().map(|change| entry(change, attribution, redactor)).collect()
}

pub(super) fn entry(
    change: &Change,
    attribution: &Attribution,
    redactor: &Redactor,
) -> ResourceChange {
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
    let mut attributes: Vec<String> = paths
        .iter()
        .take(MAX_ATTRIBUTES)
        .map(|path| spell(path, [&change.before, &change.after], redactor))
        .collect();
    attributes.dedup();
    let deposed = change.deposed.as_ref().map(|key| format!(" (deposed {key})"));
    let address = redactor.address(&change.address) + &deposed.unwrap_or_default();
    let causes = attribution.causes_of(change).into_iter().collect();
    ResourceChange {
        address: shorten(&address, MAX_ADDRESS),
        action,
        attributes,
        causes,
        changed_by: None,
    }
}

/// `tags.Owner` or `rule[0].port`. It stops at a sensitive value, whose keys are as secret as it.
pub(super) fn spell(path: &Path, values: [&Value; 2], redactor: &Redactor) -> String {
    let mut text = String::new();
    for (depth, step) in path.iter().enumerate() {
        let hides = |value: &Value| value.at(&path[..depth]).is_some_and(|it| it.marks().hides());
        match step {
            Step::Attr(name) | Step::Key(name) if depth == 0 => text += name,
            _ if values.into_iter().any(hides) => break,
            Step::Attr(name) | Step::Key(name) => text += &format!(".{}", redactor.text(name)),
            Step::Index(index) => text += &format!("[{index}]"),
        }
    }
    shorten(&text, MAX_PATH)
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
        let listed = list(
            [&change("a.b", Action::Update, before, after)],
            &Attribution::default(),
            &Redactor::default(),
        );
        assert_eq!(listed[0].attributes, ["tags.Owner", "users"]);
    }

    #[test]
    fn the_list_is_capped_and_destruction_is_never_cut_off() {
        let action = |n| if n == 500 { Action::Delete } else { Action::Create };
        let each =
            (0..=500).map(|n| change(&format!("a.b[{n}]"), action(n), Value::NULL, Value::NULL));
        let listed = list(&each.collect::<Vec<_>>(), &Attribution::default(), &Redactor::default());
        assert_eq!((listed.len(), listed[0].address.as_str()), (MAX_CHANGES, "a.b[500]"));
    }
}
