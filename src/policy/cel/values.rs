//! The variables of a rule, and the values among them that are not known yet.
//!
//! Using an unknown value is an error of a kind of its own. CEL's `&&`, `||`, `all` and `exists` pass
//! over an error wherever the rest decides, so the error comes out only if the answer depends on it.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};

use cel::ExecutionError;
use cel::common::traits::Indexer;
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelOptional, CelString, Type,
};
use cel::common::value::{CowVal, StaticVal, Val};
use cel::context::VariableResolver;

use crate::addr::Mode;
use crate::api::{Cause, ChangeAction};
use crate::engine::{Action, Change};
use crate::policy::{Labels, Target};
use crate::value::{Kind, Str, Value};

pub const NAMES: [&str; 5] = ["change", "resource", "causes", "plan", "workspace"];

/// The function that an error about an unknown value names. No rule can spell it.
const UNKNOWN: &str = "@unknown";
static UNKNOWN_TYPE: Type = Type::new_unspecified_type("unknown");

type Boxed = Box<dyn Val>;
type Checked<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// How many managed objects a plan creates, updates and destroys.
#[derive(Clone, Copy)]
pub struct Totals([usize; 3]);

impl Totals {
    pub fn of(changes: &[Change]) -> Self {
        let managed = || changes.iter().filter(|it| it.address.resource.mode == Mode::Managed);
        let tests: [fn(Action) -> bool; 3] =
            [Action::creates, |it| it == Action::Update, Action::deletes];
        Self(tests.map(|test| managed().filter(|it| test(it.action)).count()))
    }
}

pub struct Variables(Vec<(&'static str, Boxed)>);

impl Variables {
    pub fn of_plan(target: &Target, Totals(totals): Totals) -> Self {
        let labels = |labels: &Labels| map(labels.iter().map(|(key, it)| (&**key, string(it))));
        let workspace = map([
            ("name", string(&target.name)),
            ("namespace", string(&target.namespace)),
            ("labels", labels(&target.labels)),
            ("namespaceLabels", labels(&target.namespace_labels)),
        ]);
        let totals = totals.map(|it| Box::new(CelInt::from(it as i64)) as Boxed);
        let plan = map(["add", "change", "destroy"].into_iter().zip(totals));
        Self(vec![("workspace", workspace), ("plan", plan)])
    }

    pub fn of_change(change: &Change, action: ChangeAction, causes: &BTreeSet<Cause>) -> Self {
        let json = change.as_json();
        let unnamed = Str::from("");
        let others = |object: &Value, left_out: &str| -> Vec<(String, Boxed)> {
            let entries = object.as_entries().into_iter().flat_map(|it| it.iter());
            (entries.filter(|(key, _)| &***key != left_out))
                .map(|(key, it)| (key.to_string(), convert(it, &unnamed)))
                .collect()
        };
        let mut resource = others(&json, "change");
        resource.push(("action".into(), string(&format!("{action:?}"))));
        // Terraform leaves unknown values out of `after`, where a rule would take them for absent.
        let mut inner = others(json.get("change").unwrap_or(&Value::NULL), "after");
        let after = match change.after.as_entries() {
            Some(all) => map(all.iter().map(|(name, it)| (&**name, convert(it, name)))),
            None => convert(&change.after, &"the object".into()),
        };
        inner.push(("after".into(), after));
        let causes: Vec<Boxed> = causes.iter().map(|it| string(&it.to_string())).collect();
        Self(vec![
            ("change", map(inner)),
            ("resource", map(resource)),
            ("causes", Box::new(CelList::from(causes))),
        ])
    }
}

/// The variables of one change, and those that all changes of its plan share.
pub struct Scope<'a> {
    pub own: &'a Variables,
    pub shared: &'a Variables,
}

impl VariableResolver for Scope<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        let mut all = self.own.0.iter().chain(&self.shared.0);
        all.find(|(name, _)| *name == variable).map(|(_, value)| CowVal::Borrowed(&**value))
    }
}

/// The attribute whose unknown value has caused `error`, if that is the cause.
pub fn unknown_attribute(error: &ExecutionError) -> Option<&str> {
    match error {
        ExecutionError::FunctionError { function, message } if function == UNKNOWN => Some(message),
        _ => None,
    }
}

/// Gives its argument back, unless that is unknown.
pub fn known<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Checked<'b, 'v> {
    checked(arguments, |value| value.downcast_ref::<Unknown>().map(Unknown::error))
}

/// Gives its argument back, unless any part of that is unknown.
pub fn wholly_known<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Checked<'b, 'v> {
    checked(arguments, first_unknown)
}

/// As [`wholly_known`], for the right side of `in`, which does not look at the values of a map.
pub fn members_known<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Checked<'b, 'v> {
    checked(arguments, |value| match value.downcast_ref::<CelMap>() {
        Some(_) => None,
        None => first_unknown(value),
    })
}

fn checked<'b, 'v>(
    mut arguments: Vec<CowVal<'b, 'v>>,
    find: fn(&dyn Val) -> Option<ExecutionError>,
) -> Checked<'b, 'v> {
    let value = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    find(&*value).map_or(Ok(value), Err)
}

fn first_unknown(value: &dyn Val) -> Option<ExecutionError> {
    if let Some(list) = value.downcast_ref::<CelList>() {
        list.iter().find_map(|it| first_unknown(&**it))
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        // A map has no order, and the message must be the same each time.
        map.values().filter_map(|it| first_unknown(&**it)).min_by_key(ToString::to_string)
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.inner().and_then(first_unknown)
    } else {
        value.downcast_ref::<Unknown>().map(Unknown::error)
    }
}

/// A value that is not known yet, with the name of the attribute that it is in.
#[derive(Clone, Debug)]
struct Unknown(Str);

impl Unknown {
    fn error(&self) -> ExecutionError {
        ExecutionError::function_error(UNKNOWN, &self.0)
    }
}

impl StaticVal for Unknown {}

impl Val for Unknown {
    fn get_type(&self) -> &Type {
        &UNKNOWN_TYPE
    }

    fn cel_type() -> &'static Type {
        &UNKNOWN_TYPE
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Indexer for Unknown {
    fn get<'b, 'v>(&'b self, _: &dyn Val) -> Checked<'b, 'v>
    where
        Self: 'v,
    {
        Err(self.error())
    }

    fn steal<'v>(self: Box<Self>, _: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Err(self.error())
    }
}

fn convert(value: &Value, attribute: &Str) -> Boxed {
    match value.kind() {
        Kind::Null(_) => Box::new(CelNull),
        Kind::Unknown(..) => Box::new(Unknown(attribute.clone())),
        Kind::Bool(flag) => Box::new(CelBool::from(*flag)),
        Kind::Number(number) => match number.as_i64() {
            Some(integer) => Box::new(CelInt::from(integer)),
            None => Box::new(CelDouble::from(number.to_f64())),
        },
        Kind::String(text) => string(text),
        Kind::List(_) | Kind::Set(_) | Kind::Tuple(_) => {
            let items = value.children().iter().map(|it| convert(it, attribute));
            Box::new(CelList::from(items.collect::<Vec<_>>()))
        }
        Kind::Map(entries) | Kind::Object(entries) => {
            map(entries.iter().map(|(key, it)| (&**key, convert(it, attribute))))
        }
    }
}

fn string(text: &str) -> Boxed {
    Box::new(CelString::from(text.to_owned()))
}

fn map(entries: impl IntoIterator<Item = (impl Into<String>, Boxed)>) -> Boxed {
    let entries = entries.into_iter().map(|(key, it)| (CelMapKey::from(key.into()), it));
    Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
}
