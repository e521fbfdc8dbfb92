//! Types and values: null, unknown and marked, with conversion and the wire formats.
//!
//! A [`Value`] is immutable and clones in constant time. Each collection remembers whether anything
//! inside it is unknown or marked, so those questions never walk the value.
//!
//! | to | use |
//! | --- | --- |
//! | build or inspect | [`Value`]'s constructors, `as_*` and [`Value::kind`] |
//! | convert | [`Value::convert`], [`unify`], [`Defaults::apply`] |
//! | compare | `==` (same structure, types and marks), [`Value::equals`] (the language's `==`) |
//! | take marks off and put them back | [`Value::unmark_with_paths`], [`Value::mark_paths`] |
//! | talk to providers | [`msgpack::encode`], [`msgpack::decode`] |
//! | read and write state | [`json::encode`], [`json::decode`], and serde on [`Type`] |
//! | show | `Display`: `{}` on one line, `{:#}` as the console does; both redact |

mod collection;
mod convert;
mod defaults;
mod display;
mod equality;
pub mod json;
mod marks;
pub mod msgpack;
mod number;
mod path;
mod refinements;
mod set_order;
#[cfg(test)]
mod tests;
mod types;
mod unify;
mod wire;

use std::sync::Arc;

use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use collection::{Entries, Items};
pub use defaults::Defaults;
pub use display::{is_identifier, quote};
pub use marks::{MarkedPaths, Marks};
pub use number::Number;
pub use path::{Path, Step, ValueError};
pub use refinements::{Bound, Refinements};
pub use types::{ObjectType, Type};
pub use unify::unify;

/// A string, a map key or an attribute name.
pub type Str = Arc<str>;

/// How many collections deep a value or a type may be.
pub const MAX_DEPTH: usize = 100;

/// The largest [`Value::size`] that an expression may produce.
pub const MAX_SIZE: usize = 256 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Value {
    kind: Kind,
    marks: Marks,
}

/// What a value holds, apart from its marks.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kind {
    Null(Type),
    /// Known only after apply. It may turn out null, unless it is refined.
    Unknown(Type, Option<Arc<Refinements>>),
    Bool(bool),
    Number(Number),
    /// In Unicode normal form C.
    String(Str),
    List(Items),
    /// In Terraform's order. Nothing inside is marked: marks move up to the set.
    Set(Items),
    Tuple(Items),
    Map(Entries),
    Object(Entries),
}

impl Value {
    /// The null that the keyword gives: it has no type yet.
    pub const NULL: Self = Self::of(Kind::Null(Type::Dynamic));
    /// Unknown, and of unknown type. It also stands in for an expression that failed.
    pub const DYNAMIC: Self = Self::of(Kind::Unknown(Type::Dynamic, None));

    const fn of(kind: Kind) -> Self {
        Self { kind, marks: Marks::empty() }
    }

    pub fn null(ty: Type) -> Self {
        Self::of(Kind::Null(ty))
    }

    pub fn unknown(ty: Type) -> Self {
        Self::of(Kind::Unknown(ty, None))
    }

    pub fn bool(value: bool) -> Self {
        Self::of(Kind::Bool(value))
    }

    pub fn number(value: impl Into<Number>) -> Self {
        Self::of(Kind::Number(value.into()))
    }

    pub fn string(text: impl Into<Str>) -> Self {
        Self::of(Kind::String(normalize(text.into())))
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn ty(&self) -> &Type {
        match &self.kind {
            Kind::Null(ty) | Kind::Unknown(ty, _) => ty,
            Kind::Bool(_) => &Type::Bool,
            Kind::Number(_) => &Type::Number,
            Kind::String(_) => &Type::String,
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => items.ty(),
            Kind::Map(entries) | Kind::Object(entries) => entries.ty(),
        }
    }

    /// False for an unknown value.
    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null(_))
    }

    /// Whether the outermost layer is known. A null is.
    pub fn is_known(&self) -> bool {
        !self.is_unknown()
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, Kind::Unknown(..))
    }

    /// Whether nothing in the value is unknown. Constant time.
    pub fn is_wholly_known(&self) -> bool {
        !self.summary().unknown
    }

    /// How many collections deep the value or its type goes.
    pub fn depth(&self) -> usize {
        self.summary().depth.into()
    }

    /// Roughly the bytes that the value would take if no part of it were shared. Constant time.
    pub fn size(&self) -> usize {
        self.summary().size as usize
    }

    /// Like every `as_*`, this looks through marks, and is `None` for null and unknown.
    pub fn as_bool(&self) -> Option<bool> {
        if let Kind::Bool(value) = self.kind { Some(value) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Kind::Number(number) = &self.kind { Some(number) } else { None }
    }

    /// The number, if it is whole and fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_shared_str().map(|text| &**text)
    }

    pub fn as_shared_str(&self) -> Option<&Str> {
        if let Kind::String(text) = &self.kind { Some(text) } else { None }
    }

    /// The elements of a list, set or tuple. They do not carry the collection's own marks.
    pub fn as_items(&self) -> Option<&[Value]> {
        match &self.kind {
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// The entries of a map or object. They do not carry the collection's own marks.
    pub fn as_entries(&self) -> Option<&Entries> {
        match &self.kind {
            Kind::Map(entries) | Kind::Object(entries) => Some(entries),
            _ => None,
        }
    }

    /// An attribute of an object or an element of a map, without the collection's own marks.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_entries()?.get(key)
    }

    /// The values directly inside: none for a primitive, a null or an unknown.
    pub fn children(&self) -> &[Value] {
        self.as_items().or_else(|| self.as_entries().map(Entries::values)).unwrap_or_default()
    }

    /// Every string inside, each with the nearest key or attribute that holds it.
    pub fn named_strings(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut pending = vec![("", self)];
        let parts = std::iter::from_fn(move || {
            let (name, part) = pending.pop()?;
            match part.as_entries() {
                Some(entries) => pending.extend(entries.iter().map(|(name, it)| (&**name, it))),
                None => pending.extend(part.children().iter().map(|it| (name, it))),
            }
            Some((name, part))
        });
        parts.filter_map(|(name, part)| Some((name, part.as_str()?)))
    }

    /// The same value with a typed null in place of every unknown.
    pub fn unknown_as_null(&self) -> Value {
        match &self.kind {
            Kind::Unknown(ty, _) => Value::null(ty.clone()).with_marks(self.marks),
            _ if self.is_wholly_known() => self.clone(),
            _ => self.map_children(|_, child| child.unknown_as_null()),
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::bool(value)
    }
}

macro_rules! value_from {
    ($make:ident: $($source:ty),*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                Self::$make(source)
            }
        }
    )*};
}

value_from!(number: Number, i32, i64, u32, u64, usize);
value_from!(string: &str, String, Str);

/// The text in Unicode normal form C, as every string and key is kept.
pub fn normalize(text: Str) -> Str {
    if text.is_ascii() || is_nfc(&text) { text } else { text.nfc().collect::<String>().into() }
}
