//! The attributes that a plan would put back after somebody has changed them.

use super::changes::{changed_paths, follows_tags, overlap};
use crate::addr::{AbsInstance, Mode};
use crate::api::ResourceChange;
use crate::engine::difference::part_of;
use crate::engine::{Action, Change, Plan};
use crate::value::{Marks, Path, Step, Value};
use crate::workspace::redact::Redactor;

pub struct Drifted {
    pub address: AbsInstance,
    /// It is empty for an object that has been deleted.
    pub path: Path,
    /// Why no edit is tried, as a sentence.
    pub obstacle: Option<&'static str>,
}

const DELETED: &str = "It was deleted outside. To let it go, take it out of the configuration.";
const SENSITIVE: &str =
    "Its value is sensitive or holds a secret, and is never written to a patch.";
const DEFAULT_TAG: &str = "It is one of the provider's default_tags, which other resources share.";

/// `reported` is the drift in the Workspace's status. The operator knows the inputs that were last
/// applied, and so also sees drift that the state has taken in. `redactor` must know the plan's secrets.
pub fn drifted(plan: &Plan, reported: &[ResourceChange], redactor: &Redactor) -> Vec<Drifted> {
    let changes = plan.changes.iter().filter(|it| it.address.resource.mode == Mode::Managed);
    let changes = changes.filter(|it| it.deposed.is_none());
    changes.flat_map(|change| of_change(plan, change, reported, redactor)).collect()
}

fn of_change(
    plan: &Plan,
    change: &Change,
    reported: &[ResourceChange],
    redactor: &Redactor,
) -> Vec<Drifted> {
    let Change { address, before, after, action, .. } = change;
    let item =
        |path: &Path, obstacle| Drifted { address: address.clone(), path: path.clone(), obstacle };
    let drift = plan.drift.iter().find(|it| it.address == *address);
    if *action == Action::Create && drift.is_some_and(|it| it.after.is_null()) {
        return vec![item(&Path::root(), Some(DELETED))];
    } else if *action != Action::Update && !action.replaces() {
        return Vec::new();
    }
    let mut outside = drift.map(|it| it.changed_paths()).unwrap_or_default();
    let empty_tags = drift.iter().flat_map(|it| changed_paths(&it.before, &it.after));
    outside.extend(empty_tags.filter(|path| {
        [before, after].iter().any(|it| part_of(it, path).as_str() == Some("")) && path.len() > 1
    }));
    let name = address.to_string();
    let reported = Vec::from_iter(reported.iter().filter(|it| it.address == name));
    let is_outside = |path: &&Path| {
        outside.iter().any(|it| overlap(it, path))
            || reported.iter().any(|it| it.attributes.contains(&dotted(path)))
    };
    let schema = plan.schemas.get(&change.provider.provider);
    let schema = schema.and_then(|it| it.resource(Mode::Managed, &address.resource.ty).ok());
    let paths = changed_paths(before, after);
    let judge = |path: &Path| {
        let (top, found, planned) =
            (path.first()?.name()?, part_of(before, path), part_of(after, path));
        let attribute = schema.as_ref().and_then(|it| it.block.attributes.get(top));
        // What the provider computes follows from the arguments.
        if planned.is_unknown() || attribute.is_some_and(|it| !it.optional && !it.required) {
            return None;
        }
        if &**top == "tags_all" {
            return (!follows_tags(path, &paths)).then(|| item(path, Some(DEFAULT_TAG)));
        }
        let is_hidden = (found.deep_marks() | planned.deep_marks()).hides()
            || holds_secret(&found, redactor)
            || path[1..].iter().flat_map(Step::name).any(|key| redactor.finds(key, Marks::all()));
        Some(item(path, is_hidden.then_some(SENSITIVE)))
    };
    paths.iter().filter(is_outside).filter_map(judge).collect()
}

/// Somebody may have pasted a secret into an attribute that is not marked.
fn holds_secret(value: &Value, redactor: &Redactor) -> bool {
    let keys = value.as_entries().filter(|_| value.ty().is_collection());
    let mut texts = keys.iter().flat_map(|it| it.keys()).map(|it| &**it).chain(value.as_str());
    texts.any(|text| redactor.finds(text, Marks::all()))
        || value.children().iter().any(|it| holds_secret(it, redactor))
}

/// A path as the status spells it: `tags.Owner` or `rule[0].port`.
fn dotted(path: &Path) -> String {
    let steps = path.iter().map(|step| match step {
        Step::Attr(name) | Step::Key(name) => format!(".{name}"),
        Step::Index(index) => format!("[{index}]"),
    });
    String::from_iter(steps).trim_start_matches('.').to_owned()
}
