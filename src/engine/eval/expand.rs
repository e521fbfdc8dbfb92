//! `count`, `for_each` and `enabled`: how many instances a block has, and what tells them apart.

use std::collections::BTreeMap;

use super::{Outcome, Phase, Scope};
use crate::addr::{InstanceKey, Name};
use crate::config::Repetition;
use crate::diag::Diagnostic;
use crate::lang::Expr;
use crate::value::{Kind, Marks, Type, Value};

/// The most instances of one resource or module call.
const MAX_INSTANCES: usize = 100_000;
/// The most instances of all resources and module calls together.
pub(super) const MAX_IN_RUN: usize = 500_000;

#[derive(Clone)]
pub(in crate::engine) enum Expansion {
    Single,
    Disabled,
    Count(u64),
    /// With the marks that each key carries.
    ForEach(BTreeMap<Name, Value>, Marks),
    /// One instance without a key stands for however many there may be.
    Unknown(Each),
}

/// What `count` or `each` means within one instance.
#[derive(Clone, Default)]
pub(in crate::engine) enum Each {
    #[default]
    None,
    Index(Value),
    Entry {
        key: Value,
        value: Value,
    },
}

impl Each {
    /// All that is left to know of an instance that is being destroyed.
    pub fn of_key(key: &InstanceKey) -> Self {
        match key {
            InstanceKey::None => Self::None,
            InstanceKey::Int(index) => Self::Index((*index).into()),
            InstanceKey::Str(key) => Self::Entry { key: key.clone().into(), value: Value::DYNAMIC },
        }
    }
}

impl Expansion {
    /// The expansion that has these keys, for a block that is not evaluated.
    pub fn covering<'k>(
        repetition: &Repetition,
        keys: impl Iterator<Item = &'k InstanceKey>,
    ) -> Self {
        let named = |key: &InstanceKey| match key {
            InstanceKey::Str(key) => Some((key.clone(), Value::DYNAMIC)),
            InstanceKey::None | InstanceKey::Int(_) => None,
        };
        let after = |key: &InstanceKey| match key {
            InstanceKey::Int(index) if *index < MAX_INSTANCES as u64 => index + 1,
            _ => 0,
        };
        match repetition {
            Repetition::Single | Repetition::Enabled(_) => Self::Single,
            Repetition::Count(_) => Self::Count(keys.map(after).max().unwrap_or(0)),
            Repetition::ForEach(_) => {
                Self::ForEach(keys.filter_map(named).collect(), Marks::empty())
            }
        }
    }

    pub fn keys(&self) -> Vec<InstanceKey> {
        match self {
            Self::Single | Self::Unknown(_) => vec![InstanceKey::None],
            Self::Disabled => Vec::new(),
            Self::Count(count) => (0..*count).map(InstanceKey::Int).collect(),
            Self::ForEach(entries, _) => entries.keys().cloned().map(InstanceKey::Str).collect(),
        }
    }

    /// `None` if there is no such instance.
    pub fn each(&self, key: &InstanceKey) -> Option<Each> {
        match (self, key) {
            (Self::Single, InstanceKey::None) => Some(Each::None),
            (Self::Unknown(each), InstanceKey::None) => Some(each.clone()),
            (Self::Count(count), InstanceKey::Int(index)) if index < count => {
                Some(Each::of_key(key))
            }
            (Self::ForEach(entries, marks), InstanceKey::Str(key)) => Some(Each::Entry {
                value: entries.get(key)?.clone(),
                key: Value::string(key.clone()).with_marks(*marks),
            }),
            _ => None,
        }
    }

    pub fn instances(&self) -> impl Iterator<Item = (InstanceKey, Each)> {
        self.keys().into_iter().filter_map(|key| self.each(&key).map(|each| (key, each)))
    }

    /// The value of the whole block, whose instances are of type `ty`. One that `-target` left out
    /// may be missing.
    pub fn assemble(&self, ty: &Type, values: &BTreeMap<InstanceKey, Value>) -> Value {
        let value = |key| values.get(&key).cloned().unwrap_or_else(|| Value::unknown(ty.clone()));
        match self {
            Self::Single => values.get(&InstanceKey::None).cloned().unwrap_or(Value::DYNAMIC),
            Self::Disabled => Value::null(ty.clone()),
            Self::Unknown(_) => Value::DYNAMIC,
            Self::Count(_) => match values.last_key_value() {
                Some((InstanceKey::Int(last), _)) => {
                    Value::tuple((0..=*last).map(InstanceKey::Int).map(value))
                }
                _ => Value::tuple([]),
            },
            Self::ForEach(..) => {
                Value::object(values.iter().filter_map(|(key, value)| match key {
                    InstanceKey::Str(key) => Some((key.clone(), value.clone())),
                    InstanceKey::None | InstanceKey::Int(_) => None,
                }))
            }
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Single | Self::Unknown(_) => 1,
            Self::Disabled => 0,
            Self::Count(count) => usize::try_from(*count).unwrap_or(usize::MAX),
            Self::ForEach(entries, _) => entries.len(),
        }
    }
}

impl Scope<'_, '_> {
    pub fn expand(&self, repetition: &Repetition) -> Outcome<Expansion> {
        let unknown_entry =
            || Each::Entry { key: Value::unknown(Type::String), value: Value::DYNAMIC };
        let (name, expr, found, stand_in) = match repetition {
            Repetition::Single => return self.admit(Expansion::Single, None),
            Repetition::Count(expr) => {
                let found = count(&self.eval_as(expr, &Type::Number)?);
                ("count", expr, found, Each::Index(Value::unknown(Type::Number)))
            }
            Repetition::ForEach(expr) => {
                let entries = self.run.counted(self.eval(expr)?, expr.span())?;
                ("for_each", expr, for_each(&entries), unknown_entry())
            }
            Repetition::Enabled(expr) => {
                ("enabled", expr, enabled(&self.eval_as(expr, &Type::Bool)?), Each::None)
            }
        };
        let invalid =
            |why| Diagnostic::error(format!("Invalid `{name}`")).detail(why).at(expr.span());
        match found.map_err(invalid)? {
            _ if self.run.phase == Phase::Validate => Ok(Expansion::Unknown(stand_in)),
            Some(expansion) => self.admit(expansion, Some(expr)),
            None if self.run.recalling => Ok(Expansion::Unknown(stand_in)),
            None => Err(Diagnostic::error(format!("`{name}` is not known until apply"))
                .detail(
                    "The instances must be known while planning. Base it on values that are, or \
                     first apply what it depends on with -target.",
                )
                .awaiting_value()
                .at(expr.span())
                .into()),
        }
    }

    fn admit(&self, expansion: Expansion, expr: Option<&Expr>) -> Outcome<Expansion> {
        if let Expansion::ForEach(entries, marks) = &expansion
            && marks.contains(Marks::SECRET)
        {
            entries.keys().for_each(|key| self.run.engine.observer.unmarked(key));
        }
        let total = self.run.instances.get().saturating_add(expansion.len());
        let detail = if expansion.len() > MAX_INSTANCES {
            format!("One block may have {MAX_INSTANCES} at most.")
        } else if total > MAX_IN_RUN {
            self.run.instances.set(total);
            format!("All resources and modules together may have {MAX_IN_RUN} at most.")
        } else {
            self.run.instances.set(total);
            return Ok(expansion);
        };
        let span = expr.map(|expr| expr.span().clone());
        Err(Diagnostic { span, ..Diagnostic::error("Too many instances").detail(detail) }.into())
    }
}

/// `None` stands for unknown, and the error is a sentence.
type Found = Result<Option<Expansion>, String>;

fn count(value: &Value) -> Found {
    refuse_marks(value.marks() - Marks::SENSITIVE)?;
    if value.is_unknown() {
        return Ok(None);
    }
    let whole = value.as_number().filter(|number| number.is_integer() && !number.is_negative());
    let whole =
        whole.ok_or_else(|| format!("It must be a whole number from 0 up, not {value}."))?;
    Ok(Some(Expansion::Count(whole.as_usize().map_or(u64::MAX, |count| count as u64))))
}

fn enabled(value: &Value) -> Found {
    refuse_marks(value.marks())?;
    match value.as_bool() {
        Some(true) => Ok(Some(Expansion::Single)),
        Some(false) => Ok(Some(Expansion::Disabled)),
        None if value.is_unknown() => Ok(None),
        None => Err("It must be true or false, not null.".into()),
    }
}

fn for_each(value: &Value) -> Found {
    let marks = value.marks();
    refuse_marks(marks)?;
    let wrong = |found: &str| format!("It must be a map or a set of strings, not {found}.");
    let entries = match value.kind() {
        Kind::Null(_) => return Err(wrong("null")),
        Kind::Unknown(ty, _) if ty.is_dynamic() || ty.is_mapping() => return Ok(None),
        Kind::Unknown(Type::Set(_), _) => return Ok(None),
        Kind::Map(entries) | Kind::Object(entries) => {
            entries.iter().map(|(key, it)| (key.clone(), it.clone().with_marks(marks))).collect()
        }
        Kind::Set(_) if !value.is_wholly_known() => return Ok(None),
        Kind::Set(items) => {
            let entry = |item: &Value| match item.as_shared_str() {
                Some(key) => Ok((key.clone(), item.clone().with_marks(marks))),
                None if item.is_null() => Err(wrong("a set that holds null")),
                None => Err(wrong(&value.ty().describe())),
            };
            items.iter().map(entry).collect::<Result<_, _>>()?
        }
        _ if value.ty().is_sequence() => {
            return Err(wrong(&value.ty().describe()) + " `toset(...)` turns a list into a set.");
        }
        _ => return Err(wrong(&value.ty().describe())),
    };
    Ok(Some(Expansion::ForEach(entries, marks)))
}

fn refuse_marks(marks: Marks) -> Result<(), String> {
    match marks.intersects(Marks::SENSITIVE | Marks::EPHEMERAL) {
        true => {
            Err("It is sensitive or ephemeral, and would show in the instances' addresses.".into())
        }
        false => Ok(()),
    }
}
