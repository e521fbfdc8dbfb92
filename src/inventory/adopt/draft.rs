//! What each adopted object is called, and which of its arguments are written.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::arguments::{self, Treatment};
use crate::addr::Mode;
use crate::engine::{Action, Change, Plan};
use crate::inventory::Object;
use crate::provider::Schema;
use crate::value::{Value, is_identifier, quote};

const MAX_NAME: usize = 60;

pub struct Draft<'a> {
    pub object: &'a Object,
    pub name: String,
    /// As the provider has imported it.
    pub read: Option<(Arc<Schema>, Value)>,
    /// In the order in which they are written.
    pub arguments: Vec<String>,
    /// The arguments for `ignore_changes`, whose true values are not written.
    pub ignored: Vec<String>,
    /// The arguments that the provider has refused beside another, and that are not tried again.
    pub refused: Vec<String>,
    /// The provider does not take its id, so it is imported by its identity.
    pub by_identity: bool,
}

/// Names follow the objects' own, and differ within a type.
pub fn of<'a>(objects: &'a [Object]) -> Vec<Draft<'a>> {
    let names: HashMap<_, _> = objects.iter().map(|it| (&it.id, &it.name)).collect();
    let mut taken = HashSet::new();
    let draft = |object: &'a Object| {
        let Object { kind, id, name, parent, .. } = object;
        let parent = parent.as_ref().filter(|_| !kind.is_listed()).and_then(|id| names.get(id));
        let parent = parent.filter(|it| **it != name);
        let own = format!("{} {name}", parent.map_or("", |it| it));
        let stem = identifier(&own).or(identifier(id)).unwrap_or("it".into());
        let mut names = (1..).map(|n| if n == 1 { stem.clone() } else { format!("{stem}_{n}") });
        let name = names.find(|name| taken.insert((kind, name.clone()))).unwrap_or_default();
        Draft {
            object,
            name,
            read: None,
            arguments: Vec::new(),
            ignored: Vec::new(),
            refused: Vec::new(),
            by_identity: false,
        }
    };
    objects.iter().map(draft).collect()
}

/// Takes each object's value from the plan that imports it.
pub fn fill(drafts: &mut [Draft], plan: &Plan) {
    for (draft, change) in changes(drafts, plan) {
        let schemas = &plan.schemas[&change.provider.provider];
        let Ok(schema) = schemas.resource(Mode::Managed, &change.address.resource.ty) else {
            continue;
        };
        // The schema says what is secret. A mark may be on a whole set, for a secret that is not set.
        let value = change.before.unmarked_deep();
        draft.read = Some((schema.clone(), value.clone()));
        if draft.object.kind.is_listed() {
            draft.add(arguments::telling(draft.object, &schema.block, &value).into_iter());
        }
        let is_set = |name: &&str| value.get(name).is_some_and(|it| !is_blank(it));
        let required = schema.block.attributes.iter().filter(|(_, it)| it.required);
        draft.add(draft.object.kind.telling_arguments().filter(is_set));
        draft.add(required.map(|(name, _)| &**name));
    }
}

/// Adds the arguments that `plan` would change. False if none is new.
pub fn widen(drafts: &mut [Draft], plan: &Plan) -> bool {
    let mut has_grown = false;
    for (draft, change) in changes(drafts, plan).filter(|(_, it)| it.action != Action::NoOp) {
        // Any update makes other arguments look changed too, so those that an import leaves null go first.
        let is_unread = |name: &&str| change.before.get(name).is_some_and(Value::is_null);
        let unread = differences(change).filter(is_unread);
        has_grown |=
            draft.object.kind.is_listed() && draft.add(unread) || draft.add(differences(change));
    }
    has_grown
}

/// The arguments that lead to a change. A replacement alters many more.
pub fn differences(change: &Change) -> impl Iterator<Item = &str> {
    let forces = |name: &str| {
        change
            .replace_paths
            .iter()
            .any(|path| path.first().and_then(|it| it.name()).is_some_and(|it| **it == *name))
    };
    let entries = change.after.as_entries().into_iter().flatten();
    let differing = entries.filter(move |(name, after)| match change.action.replaces() {
        true => forces(name),
        false => after.is_known() && change.before.get(name).is_none_or(|it| !it.same_as(after)),
    });
    differing.map(|(name, _)| &**name).filter(|name| *name != "tags_all")
}

/// Null, empty, false or zero.
pub fn is_blank(value: &Value) -> bool {
    let is_collection = value.as_items().is_some() || value.as_entries().is_some();
    value.is_null()
        || is_collection && value.children().is_empty()
        || value.as_str() == Some("")
        || value.as_bool() == Some(false)
        || value.as_i64() == Some(0)
}

impl Draft<'_> {
    pub fn address(&self) -> String {
        format!("{}.{}", self.object.kind, self.name)
    }

    /// The line that opens its `resource` block.
    pub fn header(&self) -> String {
        format!("resource \"{}\" {} {{", self.object.kind, quote(&self.name))
    }

    /// Has each of these arguments written, or else ignored. False if none is new.
    pub fn add<'n>(&mut self, names: impl Iterator<Item = &'n str>) -> bool {
        let Some((schema, value)) = self.read.clone() else { return false };
        let mut has_grown = false;
        for name in names.filter(|name| value.get(name).is_some()) {
            if self.has_tried(name) {
                continue;
            }
            let treatment = arguments::treatment(&self.object.kind, &schema.block, &value, name);
            if treatment != Treatment::Ignored {
                self.arguments.push(name.into());
            }
            if treatment != Treatment::Written {
                self.ignored.push(name.into());
            }
            has_grown = true;
        }
        has_grown
    }

    pub fn has_tried(&self, name: &str) -> bool {
        self.arguments.iter().chain(&self.ignored).chain(&self.refused).any(|it| it == name)
    }
}

fn changes<'d, 'o, 'p>(
    drafts: &'d mut [Draft<'o>],
    plan: &'p Plan,
) -> impl Iterator<Item = (&'d mut Draft<'o>, &'p Change)> {
    let all: HashMap<_, _> = plan.changes.iter().map(|it| (it.address.to_string(), it)).collect();
    drafts.iter_mut().filter_map(move |draft| {
        let change = *all.get(&draft.address())?;
        Some((draft, change))
    })
}

/// The words of `text` in snake case, if it has any.
fn identifier(text: &str) -> Option<String> {
    let text: String = text.to_lowercase().chars().take(MAX_NAME).collect();
    let is_gap = |c: char| !c.is_alphanumeric() || !is_identifier(&format!("a{c}"));
    let name = Vec::from_iter(text.split(is_gap).filter(|word| !word.is_empty())).join("_");
    (!name.is_empty()).then(|| if is_identifier(&name) { name } else { format!("_{name}") })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::Kind;

    #[test]
    fn every_name_is_an_identifier_of_its_own() {
        let names = ["Web (prod)", "web-prod", "2024 \"${x}\"", "서울 망", "!!", "web_prod_2"];
        let subnet =
            |name| Object::new(Kind::Subnet, "subnet-1", Default::default()).or_named(name);
        let objects = names.map(subnet);
        let found = Vec::from_iter(of(&objects).into_iter().map(|draft| draft.name));
        assert_eq!(
            found,
            ["web_prod", "web_prod_2", "_2024_x", "서울_망", "subnet_1", "web_prod_2_2"]
        );
    }
}
