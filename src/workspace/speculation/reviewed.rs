//! What reviewers have seen of a plan, in a form that the plan after the merge can be held against.
//!
//! Two plans are the same if they take the same actions, and move the same attributes from and to the
//! same values. A value that was unknown may be anything by then. Attributes that a plan leaves alone
//! do not count, since AWS moves some of those by itself.
//!
//! The operator stores this, so a stored name never changes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::addr::Mode;
use crate::engine::{Action, Change, Plan};
use crate::value::{Kind, Value};
use crate::workspace::digest::short_digest;

/// The key is the address of an object or an output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewedPlan(BTreeMap<String, Reviewed>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Reviewed {
    action: Action,
    /// A digest of the provider, the earlier address and the id to import.
    context: String,
    /// For each attribute that changes, the digest of its old value and what its new one must be.
    attributes: BTreeMap<String, (String, Pattern)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Pattern {
    Any,
    Digest(String),
    Entries(BTreeMap<String, Pattern>),
    List(Vec<Pattern>),
    Set(Vec<Pattern>),
}

/// What a plan does with an object or an output, which may be nothing.
struct Planned {
    action: Action,
    is_notable: bool,
    context: String,
    before: Value,
    after: Value,
}

impl ReviewedPlan {
    pub fn of(plan: &Plan) -> Self {
        let changes = subjects(plan).into_iter().filter(|(_, it)| it.is_notable);
        Self(changes.map(|(address, planned)| (address, Reviewed::of(&planned))).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The address of the first change by which `plan` is not the reviewed one, if there is any.
    pub fn difference(&self, plan: &Plan) -> Option<String> {
        let all = subjects(plan);
        let differs = |(address, planned): &(&String, &Planned)| match self.0.get(*address) {
            Some(reviewed) => !reviewed.allows(planned),
            None => planned.is_notable,
        };
        let missing = || self.0.keys().find(|address| !all.contains_key(*address));
        all.iter().find(differs).map(|(address, _)| address).or_else(missing).cloned()
    }
}

impl Reviewed {
    fn of(planned: &Planned) -> Self {
        let attributes = planned.changed().map(|name| {
            let [before, after] = planned.attribute(&name);
            (name, (digest(before), Pattern::of(after)))
        });
        Self {
            action: planned.action,
            context: planned.context.clone(),
            attributes: attributes.collect(),
        }
    }

    fn allows(&self, planned: &Planned) -> bool {
        // An unknown value may turn out to be the present one, and then there is less to do.
        let had_unknowns =
            self.attributes.values().any(|(_, it)| !matches!(it, Pattern::Digest(_)));
        let is_milder = match planned.action {
            Action::NoOp => {
                matches!(self.action, Action::Update | Action::Create) || self.action.replaces()
            }
            Action::Update => self.action.replaces(),
            _ => false,
        };
        let fits = |name: &String| {
            let [before, after] = planned.attribute(name);
            self.attributes.get(name).is_some_and(|it| it.0 == digest(before) && it.1.fits(after))
        };
        // What a replacement would have reset stays as it is if nothing is replaced after all.
        let is_spared = self.action.replaces() && is_milder;
        (planned.action == self.action || is_milder && had_unknowns)
            && planned.context == self.context
            && planned.changed().all(|name| fits(&name))
            && (is_spared || self.attributes.keys().all(fits))
    }
}

impl Planned {
    /// The old and the new value.
    fn attribute(&self, name: &str) -> [&Value; 2] {
        static ABSENT: Value = Value::NULL;
        [&self.before, &self.after].map(|it| it.get(name).unwrap_or(&ABSENT))
    }

    fn changed(&self) -> impl Iterator<Item = String> {
        let entries = [&self.before, &self.after].into_iter().flat_map(Value::as_entries);
        let names = entries.flat_map(|it| it.keys()).map(ToString::to_string);
        // An object that goes is known by its id, whatever else has moved in it.
        let goes = matches!(self.action, Action::Delete | Action::Forget);
        names.filter(move |name| {
            let [before, after] = self.attribute(name);
            let differs = || !after.is_wholly_known() || canonical(before) != canonical(after);
            (!goes || name == "id") && differs()
        })
    }
}

impl Pattern {
    fn of(value: &Value) -> Self {
        let items = || value.children().iter().map(Self::of).collect();
        match value.kind() {
            _ if value.is_wholly_known() => Self::Digest(digest(value)),
            Kind::Map(entries) | Kind::Object(entries) => Self::Entries(
                entries.iter().map(|(key, it)| (key.to_string(), Self::of(it))).collect(),
            ),
            Kind::List(_) | Kind::Tuple(_) => Self::List(items()),
            Kind::Set(_) => Self::Set(items()),
            _ => Self::Any,
        }
    }

    fn fits(&self, value: &Value) -> bool {
        let items = value.children();
        match self {
            Self::Any => true,
            _ if value.is_unknown() => false,
            Self::Digest(expected) => value.is_wholly_known() && digest(value) == *expected,
            Self::Entries(patterns) => {
                let mut keys = value.as_entries().into_iter().flat_map(|it| it.keys());
                keys.all(|key| patterns.contains_key(&**key))
                    && patterns
                        .iter()
                        .all(|(key, it)| it.fits(value.get(key).unwrap_or(&Value::NULL)))
            }
            Self::List(patterns) => {
                patterns.len() == items.len()
                    && patterns.iter().zip(items).all(|(it, item)| it.fits(item))
            }
            // Two unknown members may turn out to be one.
            Self::Set(patterns) => {
                items.len() <= patterns.len()
                    && items.iter().all(|item| patterns.iter().any(|it| it.fits(item)))
                    && patterns.iter().all(|it| items.iter().any(|item| it.fits(item)))
            }
        }
    }
}

/// Data sources are left out: what they answer shows in the objects and outputs that use it.
fn subjects(plan: &Plan) -> BTreeMap<String, Planned> {
    let object = |it: &Change| {
        let deposed =
            it.deposed.as_ref().map(|key| format!(" (deposed {key})")).unwrap_or_default();
        let (moved_from, import) =
            (it.moved_from.as_ref().map(ToString::to_string), it.import.as_ref());
        let context = json!([it.provider.to_string(), moved_from, import.map(|it| &it.id)]);
        let planned = Planned {
            action: it.action,
            is_notable: it.is_notable(),
            context: short_digest("context", &context.to_string()),
            before: it.before.unmarked_deep(),
            after: it.after.unmarked_deep(),
        };
        (format!("{}{deposed}", it.address), planned)
    };
    let outputs = plan.outputs.iter().map(|(name, it)| {
        let [before, after] =
            [&it.before, &it.after].map(|it| Value::object([("value", it.unmarked_deep())]));
        let (action, context) = (it.action, String::new());
        let planned =
            Planned { action, is_notable: action != Action::NoOp, context, before, after };
        (format!("output.{name}"), planned)
    });
    let managed = plan.changes.iter().filter(|it| it.address.resource.mode == Mode::Managed);
    managed.map(object).chain(outputs).collect()
}

fn digest(value: &Value) -> String {
    short_digest("value", &canonical(value).to_string())
}

/// Leaves out the types. Providers on the legacy SDK turn null into empty and back as soon as a
/// neighbouring value is known, so those two are the same here.
fn canonical(value: &Value) -> Json {
    let items = || Vec::from_iter(value.children().iter().map(canonical));
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(..) => Json::Null,
        Kind::Bool(flag) => (*flag).into(),
        Kind::Number(number) => json!({"number": number.to_string()}),
        Kind::String(text) if text.is_empty() => Json::Null,
        Kind::String(text) => text.to_string().into(),
        _ if value.children().is_empty() => Json::Null,
        Kind::List(_) | Kind::Tuple(_) => items().into(),
        Kind::Set(_) => {
            let mut members = items();
            members.sort_by_cached_key(Json::to_string);
            members.into()
        }
        Kind::Map(entries) | Kind::Object(entries) => {
            json!({"entries": Json::from_iter(entries.iter().map(|(key, it)| (key.to_string(), canonical(it))))})
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{Type, json};

    /// In the JSON, `"?"` is unknown, and a list under the key `rules` is a set.
    fn planned((action, before, after): (Action, &str, &str)) -> Planned {
        fn read(name: &str, value: &Value) -> Value {
            let items = || value.children().iter().map(|it| read("", it));
            match value.kind() {
                Kind::String(text) if &**text == "?" => Value::unknown(Type::String),
                Kind::Object(all) => {
                    Value::object(all.iter().map(|(key, it)| (key.clone(), read(key, it))))
                }
                Kind::Tuple(_) if name == "rules" => {
                    Value::tuple(items()).convert(&Type::set(Type::Dynamic)).unwrap()
                }
                Kind::Tuple(_) => Value::tuple(items()),
                _ => value.clone(),
            }
        }
        let [before, after] = [before, after]
            .map(|it| read("", &json::decode_plain(&it.replace('\'', "\"")).unwrap()));
        Planned { action, is_notable: true, context: String::new(), before, after }
    }

    #[test]
    fn only_what_was_unknown_may_differ() {
        use Action::{Create, Delete, DeleteThenCreate as Replace, NoOp, Update};
        let create = (Create, "null", "{'id':'?','vpc':'?','tags':{'a':'?','b':'1'}}");
        let update = (Update, "{'size':1,'ip':'a'}", "{'size':2,'ip':'a'}");
        let secret = (Update, "{'size':1,'key':'k'}", "{'size':2,'key':'?'}");
        let replace = (Replace, "{'id':'1','vpc':'v'}", "{'id':'?','vpc':'?'}");
        let rules =
            (Create, "null", "{'rules':[{'from':'?','port':'22'},{'from':'x','port':'80'}]}");
        let delete = (Delete, "{'id':'1','ip':'a'}", "null");
        for (reviewed, real, is_same) in [
            (create, create, true),
            (create, (Create, "null", "{'id':'?','vpc':'v','tags':{'a':'x','b':'1'}}"), true),
            (create, (Create, "null", "{'id':'?','vpc':'v','tags':{'a':'x','b':'2'}}"), false),
            (create, (Create, "null", "{'id':'?','vpc':'v','tags':{'a':'x','b':'?'}}"), false),
            (
                create,
                (Create, "null", "{'id':'?','vpc':'v','tags':{'a':'x','b':'1','c':'1'}}"),
                false,
            ),
            (
                create,
                (Create, "null", "{'id':'?','vpc':'v','tags':{'a':'x','b':'1'},'open':true}"),
                false,
            ),
            (
                create,
                (Create, "null", "{'id':'?','vpc':'v','tags':{'a':'x','b':'1'},'note':''}"),
                true,
            ),
            (update, (Update, "{'size':1,'ip':'b'}", "{'size':2,'ip':'b'}"), true),
            (update, (Update, "{'size':5,'ip':'a'}", "{'size':2,'ip':'a'}"), false),
            (update, (Update, "{'size':1,'ip':'b'}", "{'size':2,'ip':'a'}"), false),
            (update, (Replace, "{'size':1,'ip':'a'}", "{'size':2,'ip':'a'}"), false),
            (update, (NoOp, "{'size':2,'ip':'a'}", "{'size':2,'ip':'a'}"), false),
            (secret, (Update, "{'size':1,'key':'k'}", "{'size':2,'key':'k'}"), true),
            (secret, (NoOp, "{'size':1,'key':'k'}", "{'size':1,'key':'k'}"), false),
            (replace, (Replace, "{'id':'1','vpc':'v'}", "{'id':'?','vpc':'w'}"), true),
            (replace, (Replace, "{'id':'2','vpc':'v'}", "{'id':'?','vpc':'w'}"), false),
            (replace, (NoOp, "{'id':'1','vpc':'v'}", "{'id':'1','vpc':'v'}"), true),
            (replace, (Delete, "{'id':'1','vpc':'v'}", "null"), false),
            (
                rules,
                (Create, "null", "{'rules':[{'from':'x','port':'80'},{'from':'y','port':'22'}]}"),
                true,
            ),
            (
                rules,
                (Create, "null", "{'rules':[{'from':'x','port':'80'},{'from':'y','port':'23'}]}"),
                false,
            ),
            (rules, (Create, "null", "{'rules':[{'from':'x','port':'80'}]}"), false),
            (delete, (Delete, "{'id':'1','ip':'b'}", "null"), true),
            (delete, (Delete, "{'id':'2','ip':'a'}", "null"), false),
        ] {
            let allows = Reviewed::of(&planned(reviewed)).allows(&planned(real));
            assert_eq!(allows, is_same, "{reviewed:?}, then {real:?}");
        }
    }
}
