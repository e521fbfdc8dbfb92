//! What a plan changes, attribute by attribute.

use std::collections::BTreeMap;

use crate::addr::AbsInstance;
use crate::engine::difference::{differences, part_of};
use crate::engine::{Action, Plan};
use crate::value::{Kind, Path, Step, Value};

/// The planned value of each place, by the address of its object or output. The empty path stands for
/// the action. The values may be secrets, and are only compared.
pub struct Changes(BTreeMap<(String, Path), String>);

impl Changes {
    /// `work_dir` is left out of the values, because each plan is made in a folder of its own.
    pub fn of(plan: &Plan, work_dir: &str) -> Self {
        let text = |value: &Value| value.unmarked_deep().to_string().replace(work_dir, "");
        let mut all = BTreeMap::new();
        for change in plan.changes.iter().filter(|it| it.needs_apply() && it.action != Action::NoOp)
        {
            let deposed = change.deposed.iter().map(|key| format!(" (deposed {key})"));
            let address = change.address.to_string() + &String::from_iter(deposed);
            let paths = changed_paths(&change.before, &change.after);
            if change.action != Action::Update || paths.is_empty() {
                all.insert((address.clone(), Path::root()), format!("{:?}", change.action));
            }
            for path in
                paths.iter().filter(|it| !it.is_empty() && !follows_tags(it, &paths)).cloned()
            {
                let value = text(&part_of(&change.after, &path));
                all.insert((address.clone(), path), value);
            }
        }
        for (name, output) in plan.outputs.iter().filter(|(_, it)| it.action != Action::NoOp) {
            all.insert((format!("output.{name}"), Path::root()), text(&output.after));
        }
        Self(all)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether anything at, above or inside `path` changes. Every change is inside the empty path.
    pub fn touches(&self, address: &AbsInstance, path: &[Step]) -> bool {
        let address = address.to_string();
        let places = self.0.range((address.clone(), Path::root())..).map(|(place, _)| place);
        let mut places = places.take_while(|(it, _)| *it == address);
        places.any(|(_, it)| path.is_empty() || !it.is_empty() && overlap(it, path))
    }

    /// Names a change that `earlier` does not have, or has with another value. It may quote a secret key.
    pub fn beyond(&self, earlier: &Self) -> Option<String> {
        let (address, path) = self.0.iter().find(|(place, it)| earlier.0.get(place) != Some(it))?.0;
        Some(if path.is_empty() { address.clone() } else { format!("{path} of {address}") })
    }
}

/// Where two objects differ, spelled as `ignore_changes` takes it. No path leads into a hidden value.
pub(super) fn changed_paths(before: &Value, after: &Value) -> Vec<Path> {
    let mut paths = differences(before, after);
    // An empty string counts as no value there, but a tag may well be empty.
    for (one, other) in [(before, after), (after, before)] {
        for (name, map) in one.steps().filter(|(_, it)| matches!(it.kind(), Kind::Map(_))) {
            let empty = map.steps().filter(|(_, it)| it.as_str() == Some(""));
            let places = empty.map(|(key, _)| Path::from(vec![name.clone(), key]));
            paths.extend(places.filter(|it| part_of(other, it).is_null()));
        }
    }
    let spell = |path: &Path| {
        let step = |at: usize| {
            let holders = [before, after].map(|it| part_of(it, &path[..at]));
            let is_object = holders.iter().any(|it| matches!(it.kind(), Kind::Object(_)));
            let is_hidden = at > 0 && holders.iter().any(|it| it.marks().hides());
            (!is_hidden).then(|| match path[at].name() {
                Some(name) if is_object => Step::Attr(name.clone()),
                _ => path[at].clone(),
            })
        };
        (0..path.len()).map_while(step).collect()
    };
    let mut spelled: Vec<Path> = paths.iter().map(spell).collect();
    spelled.sort();
    spelled.dedup();
    spelled
}

/// The AWS provider computes `tags_all` from `tags`, and leaves all of it unknown while a tag is empty.
pub(super) fn follows_tags(path: &[Step], changed: &[Path]) -> bool {
    let [Step::Attr(top), rest @ ..] = path else { return false };
    let own = [&[Step::Attr("tags".into())], rest].concat();
    &**top == "tags_all" && changed.iter().any(|it| overlap(it, &own))
}

pub(super) fn overlap(one: &[Step], other: &[Step]) -> bool {
    one.iter().zip(other).all(|(a, b)| a == b || a.name().is_some() && a.name() == b.name())
}
