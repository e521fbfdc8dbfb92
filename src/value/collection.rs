//! The five kinds of value that hold others, and how to build and rebuild them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, OnceLock};

use super::{Kind, Marks, ObjectType, Step, Str, Type, Value, normalize, set_order};

/// The elements of a list, set or tuple. It dereferences to a slice.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Items(Arc<Contents<()>>);

/// The entries of a map or object, sorted by key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Entries(Arc<Contents<Arc<[Str]>>>);

struct Contents<Keys> {
    keys: Keys,
    values: Box<[Value]>,
    /// Given for a list, set or map. A tuple or object works it out when first asked.
    ty: OnceLock<Type>,
    summary: Summary,
}

/// What is true of a value and everything in it.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub unknown: bool,
    pub marks: Marks,
    pub depth: u16,
    pub size: u32,
}

impl<Keys> Contents<Keys> {
    fn new(keys: Keys, key_bytes: usize, values: Vec<Value>, ty: Option<Type>) -> Arc<Self> {
        let mut summary = Summary { depth: 1, ..Summary::leaf(key_bytes) };
        for inner in values.iter().map(Value::summary) {
            summary.unknown |= inner.unknown;
            summary.marks |= inner.marks;
            summary.depth = summary.depth.max(inner.depth.saturating_add(1));
            summary.size = summary.size.saturating_add(inner.size);
        }
        let ty = ty.map_or_else(OnceLock::new, OnceLock::from);
        Arc::new(Self { keys, values: values.into(), ty, summary })
    }

    /// The element type of a list, set or map, which its elements alone may not tell.
    fn element(&self) -> Option<&Type> {
        self.ty.get()?.element()
    }

    fn types(&self) -> impl Iterator<Item = Type> {
        self.values.iter().map(|value| value.ty().clone())
    }
}

impl Value {
    /// The part of [`Value::size`] that no other value shares, and that would be freed with this one.
    pub fn unshared_size(&self) -> usize {
        self.size_freed(&mut HashMap::new())
    }

    /// `met` counts how many of each shared part's holders the walk has come to.
    fn size_freed(&self, met: &mut HashMap<*const (), usize>) -> usize {
        let (address, holders) = match self.kind() {
            Kind::String(text) => (Arc::as_ptr(text).cast(), Arc::strong_count(text)),
            Kind::List(Items(it)) | Kind::Set(Items(it)) | Kind::Tuple(Items(it)) => {
                (Arc::as_ptr(it).cast(), Arc::strong_count(it))
            }
            Kind::Map(Entries(it)) | Kind::Object(Entries(it)) => {
                (Arc::as_ptr(it).cast(), Arc::strong_count(it))
            }
            Kind::Null(_) | Kind::Unknown(..) | Kind::Bool(_) | Kind::Number(_) => {
                return self.size();
            }
        };
        if holders > 1 && *met.entry(address).and_modify(|times| *times += 1).or_insert(1) < holders
        {
            return size_of::<Self>();
        }
        let children = self.children().iter();
        let own = self.size().saturating_sub(children.clone().map(Self::size).sum());
        own + children.map(|child| child.size_freed(met)).sum::<usize>()
    }
}

impl<Keys: Eq> PartialEq for Contents<Keys> {
    fn eq(&self, other: &Self) -> bool {
        self.keys == other.keys && self.values == other.values && self.element() == other.element()
    }
}

impl<Keys: Eq> Eq for Contents<Keys> {}

impl<Keys: Hash> Hash for Contents<Keys> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.keys.hash(state);
        self.values.hash(state);
    }
}

impl Summary {
    fn leaf(bytes: usize) -> Self {
        let size = u32::try_from(bytes + size_of::<Value>()).unwrap_or(u32::MAX);
        Self { unknown: false, marks: Marks::empty(), depth: 0, size }
    }
}

impl Items {
    fn new(values: Vec<Value>, ty: Option<Type>) -> Self {
        Self(Contents::new((), 0, values, ty))
    }

    pub(super) fn ty(&self) -> &Type {
        self.0.ty.get_or_init(|| Type::tuple(self.0.types()))
    }
}

impl std::ops::Deref for Items {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.values
    }
}

impl Entries {
    fn new(keys: Arc<[Str]>, values: Vec<Value>, ty: Option<Type>) -> Self {
        let key_bytes = keys.iter().map(|key| key.len()).sum();
        Self(Contents::new(keys, key_bytes, values, ty))
    }

    pub(super) fn ty(&self) -> &Type {
        self.0.ty.get_or_init(|| {
            let (names, types) = (self.0.keys.clone(), self.0.types().collect());
            Type::Object(Arc::new(ObjectType { names, types, optional: Vec::new() }))
        })
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.position(key).map(|at| &self.0.values[at])
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    pub(super) fn position(&self, key: &str) -> Option<usize> {
        self.0.keys.binary_search_by(|it| (**it).cmp(key)).ok()
    }

    pub fn keys(&self) -> &[Str] {
        &self.0.keys
    }

    pub fn values(&self) -> &[Value] {
        &self.0.values
    }

    pub fn iter(&self) -> <&Self as IntoIterator>::IntoIter {
        self.into_iter()
    }

    pub fn len(&self) -> usize {
        self.0.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.values.is_empty()
    }
}

impl<'a> IntoIterator for &'a Entries {
    type Item = (&'a Str, &'a Value);
    type IntoIter = std::iter::Zip<std::slice::Iter<'a, Str>, std::slice::Iter<'a, Value>>;

    fn into_iter(self) -> Self::IntoIter {
        self.keys().iter().zip(self.values())
    }
}

impl Value {
    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        Self::of(Kind::Tuple(Items::new(items.into_iter().collect(), None)))
    }

    /// The entries may come in any order. Of a repeated key, the last wins.
    pub fn object<K: Into<Str>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let (keys, values) = sorted_by_key(entries);
        Self::of(Kind::Object(Entries::new(keys, values, None)))
    }

    /// An object with the attributes of `ty`, whose names it shares: the cheap way to build many.
    pub fn object_of(ty: &ObjectType, mut attribute: impl FnMut(&Str, &Type) -> Value) -> Self {
        Self::object_in_order(ty, ty.iter().map(|(name, ty)| attribute(name, ty)).collect())
    }

    /// `values` holds one value for each attribute of `ty`.
    pub(super) fn object_in_order(ty: &ObjectType, values: Vec<Value>) -> Self {
        Self::of(Kind::Object(Entries::new(ty.names.clone(), values, None)))
    }

    /// The items must all have one type; where they may not, convert a tuple instead.
    ///
    /// `element` is the type of an empty list. Where it holds `Dynamic`, the items decide, and a
    /// null or unknown item with no type takes that of the others.
    pub fn list(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        let mut items: Vec<_> = items.into_iter().collect();
        let ty = Type::list(settle(element, &mut items));
        Self::of(Kind::List(Items::new(items, Some(ty))))
    }

    /// As [`Value::list`]. It sorts, drops known repeats, and moves all marks up to the set.
    pub fn set(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        let mut marks = Marks::empty();
        let unmark = |item: Value| {
            marks |= item.deep_marks();
            item.unmarked_deep()
        };
        let mut items: Vec<_> = items.into_iter().map(unmark).collect();
        let ty = Type::set(settle(element, &mut items));
        Self { kind: Kind::Set(Items::new(set_order::arrange(items), Some(ty))), marks }
    }

    /// As [`Value::list`], with keys as for [`Value::object`].
    pub fn map<K: Into<Str>>(element: Type, entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let (keys, values) = sorted_by_key(entries);
        Self::map_in_order(element, keys, values)
    }

    fn map_in_order(element: Type, keys: Arc<[Str]>, mut values: Vec<Value>) -> Self {
        let ty = Type::map(settle(element, &mut values));
        Self::of(Kind::Map(Entries::new(keys, values, Some(ty))))
    }

    /// A list of strings.
    pub fn strings<S: Into<Str>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::list(Type::String, items.into_iter().map(Self::string))
    }

    /// The same object or map with one entry set. Anything else is returned as it is.
    pub fn with_entry(&self, key: &str, value: Value) -> Self {
        let Some(entries) = self.as_entries() else { return self.clone() };
        if let Some(at) = entries.position(key) {
            let mut values = entries.values().to_vec();
            values[at] = value;
            return self.with_children(values);
        }
        let all = entries.iter().map(|(k, v)| (k.clone(), v.clone())).chain([(key.into(), value)]);
        match entries.0.element() {
            Some(element) => Self::map(element.clone(), all),
            None => Self::object(all),
        }
        .with_marks(self.marks)
    }

    /// The same kind of collection, with the same keys and marks, around changed children.
    pub fn map_children(&self, mut change: impl FnMut(Step, &Value) -> Value) -> Self {
        let Ok(changed) = self.try_map_children(|at, child| Ok::<_, Infallible>(change(at, child)));
        changed
    }

    pub fn try_map_children<E>(
        &self,
        mut change: impl FnMut(Step, &Value) -> Result<Value, E>,
    ) -> Result<Self, E> {
        let mut changed = Vec::with_capacity(self.children().len());
        for (step, child) in self.steps() {
            changed.push(change(step, child)?);
        }
        Ok(self.with_children(changed))
    }

    /// The children, each with the step that leads to it. A set's are numbered in its order.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = (Step, &Value)> {
        self.children().iter().enumerate().map(|(at, child)| (self.step_to(at), child))
    }

    pub(super) fn step_to(&self, child: usize) -> Step {
        match &self.kind {
            Kind::Object(entries) => Step::Attr(entries.keys()[child].clone()),
            Kind::Map(entries) => Step::Key(entries.keys()[child].clone()),
            _ => Step::Index(child),
        }
    }

    /// `children` holds one value for each of [`Value::children`].
    pub(super) fn with_children(&self, children: Vec<Value>) -> Self {
        if children.is_empty() {
            return self.clone();
        }
        let element = || self.ty().element().cloned().unwrap_or(Type::Dynamic);
        match &self.kind {
            Kind::List(_) => Self::list(element(), children),
            Kind::Set(_) => Self::set(element(), children),
            Kind::Tuple(_) => Self::tuple(children),
            Kind::Map(old) => Self::map_in_order(element(), old.0.keys.clone(), children),
            Kind::Object(old) => {
                Self::of(Kind::Object(Entries::new(old.0.keys.clone(), children, None)))
            }
            _ => self.clone(),
        }
        .with_marks(self.marks)
    }

    pub(super) fn summary(&self) -> Summary {
        let inner = match &self.kind {
            Kind::Null(_) | Kind::Bool(_) => Summary::leaf(0),
            Kind::Number(number) => Summary::leaf(number.bulk()),
            Kind::Unknown(..) => Summary { unknown: true, ..Summary::leaf(0) },
            Kind::String(text) => Summary::leaf(text.len()),
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => items.0.summary,
            Kind::Map(entries) | Kind::Object(entries) => entries.0.summary,
        };
        Summary { marks: inner.marks | self.marks, ..inner }
    }
}

/// The element type of a collection of `items`. Items that have no type yet are given it.
fn settle(declared: Type, items: &mut [Value]) -> Type {
    if !items.is_empty() && !declared.has_dynamic() && !items.iter().any(is_untyped) {
        return declared;
    }
    let element =
        items.iter().find(|item| !is_untyped(item)).map_or(declared, |it| it.ty().clone());
    for item in items {
        if let Kind::Null(ty @ Type::Dynamic) | Kind::Unknown(ty @ Type::Dynamic, _) =
            &mut item.kind
        {
            *ty = element.clone();
        }
    }
    element
}

pub(super) fn is_untyped(value: &Value) -> bool {
    matches!(value.kind, Kind::Null(Type::Dynamic) | Kind::Unknown(Type::Dynamic, _))
}

/// Normalised keys in order, and their values. Of a repeated key, the last wins.
pub(super) fn sorted_by_key<K: Into<Str>, V>(
    entries: impl IntoIterator<Item = (K, V)>,
) -> (Arc<[Str]>, Vec<V>) {
    let mut entries: Vec<_> = entries.into_iter().map(|(k, v)| (normalize(k.into()), v)).collect();
    if !entries.is_sorted_by(|a, b| a.0 < b.0) {
        entries.reverse();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|a, b| a.0 == b.0);
    }
    let (keys, values): (Vec<_>, _) = entries.into_iter().unzip();
    (keys.into(), values)
}
