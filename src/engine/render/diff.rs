//! Compares two values, and yields a tree that is ready to be drawn.
//!
//! No marked value reaches the tree: a mark on either side hides both.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::provider::{Block, Nested, Nesting};
use crate::value::{Kind, Path, Step, Str, Value, is_identifier, json, quote};

/// After this, the search for the shortest difference settles for a longer one.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Diff {
    pub sign: Sign,
    pub forces_replacement: bool,
    pub shape: Shape,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Same,
    Add,
    Remove,
    Change,
}

pub(super) enum Shape {
    Word(String),
    /// The old value as a whole, and the new.
    Becomes(Box<Diff>, Box<Diff>),
    /// A string of several lines.
    Lines(Vec<(Sign, String)>),
    /// A string that holds a JSON object or array.
    Json(Box<Diff>),
    List(Vec<Diff>),
    Set(Vec<Diff>),
    Map(Vec<(String, Diff)>),
    Object(Vec<(String, Diff)>),
    Block {
        attributes: Vec<(String, Diff)>,
        blocks: Vec<(String, Diff)>,
    },
    /// Blocks whose contents cannot be shown, and why.
    Opaque(&'static str),
}

const SENSITIVE: &str = "(sensitive value)";
const UNKNOWN: &str = "(known after apply)";

/// The same place in two values. `None` is a side that has no such place.
#[derive(Clone)]
struct Pair<'a> {
    before: Option<&'a Value>,
    after: Option<&'a Value>,
    /// What is left of each path that forces a replacement and leads through here.
    forcing: Vec<&'a [Step]>,
}

impl Diff {
    /// Of two objects of a resource, either of which may be null.
    pub fn of_objects(
        schema: Option<&Block>,
        before: &Value,
        after: &Value,
        replace_paths: &[Path],
    ) -> Self {
        let (before, after) = marked_alike(before, after);
        let forcing = replace_paths.iter().map(Path::steps).collect();
        Pair { before: Some(&before), after: Some(&after), forcing }.without_nulls().block(schema)
    }

    pub fn of_values(before: &Value, after: &Value) -> Self {
        let (before, after) = marked_alike(before, after);
        Pair::new(Some(&before), Some(&after)).without_nulls().value()
    }
}

fn marked_alike(one: &Value, other: &Value) -> (Value, Value) {
    (one.mark_paths(&other.marked_paths()), other.mark_paths(&one.marked_paths()))
}

impl<'a> Pair<'a> {
    fn new(before: Option<&'a Value>, after: Option<&'a Value>) -> Self {
        Self { before, after, forcing: Vec::new() }
    }

    fn sides(&self) -> impl Iterator<Item = &'a Value> + Clone + use<'a> {
        self.before.into_iter().chain(self.after)
    }

    /// Where null means unset.
    fn without_nulls(self) -> Self {
        let set = |side: Option<&'a Value>| side.filter(|value| !value.is_null());
        Self { before: set(self.before), after: set(self.after), ..self }
    }

    fn is_hidden(&self) -> bool {
        self.sides().any(|value| value.marks().hides())
    }

    fn sign(&self) -> Sign {
        match (self.before, self.after) {
            (None, None) => Sign::Same,
            (None, Some(_)) => Sign::Add,
            (Some(_), None) => Sign::Remove,
            (Some(before), Some(after)) if before.same_as(after) => Sign::Same,
            (Some(_), Some(_)) => Sign::Change,
        }
    }

    fn diff(&self, shape: Shape) -> Diff {
        let sign = self.sign();
        // Where nothing inside is compared, what lies inside counts for the whole.
        let whole = matches!(shape, Shape::Word(_) | Shape::Becomes(..) | Shape::Opaque(_));
        let forces = self.forcing.iter().any(|rest| whole || rest.is_empty());
        Diff { sign, forces_replacement: forces && sign != Sign::Same, shape }
    }

    fn value(&self) -> Diff {
        self.diff(self.shape())
    }

    fn shape(&self) -> Shape {
        if self.is_hidden() {
            return Shape::Word(SENSITIVE.to_owned());
        }
        if let Some(shape) = self.strings().or_else(|| self.collections()) {
            return shape;
        }
        match (self.before, self.after) {
            (Some(before), Some(after)) if self.sign() == Sign::Change => {
                let (old, new) = (Pair::new(Some(before), None), Pair::new(None, Some(after)));
                // Quoted, two strings show even a difference in blanks.
                let quoted = self.both(Value::as_str).is_some();
                let whole = |side: Pair<'_>, value: &Value| match quoted {
                    true => side.diff(Shape::Word(value.to_string())),
                    false => side.value(),
                };
                Shape::Becomes(whole(old, before).into(), whole(new, after).into())
            }
            _ => Shape::Word(self.sides().last().unwrap_or(&Value::NULL).to_string()),
        }
    }

    /// Both sides as `read` sees them, unless it refuses one. There is at least one.
    fn both<T>(&self, read: impl Fn(&'a Value) -> Option<T>) -> Option<(Option<T>, Option<T>)> {
        self.sides().next()?;
        let side = |it: Option<&'a Value>| it.map_or(Some(None), |value| read(value).map(Some));
        Some((side(self.before)?, side(self.after)?))
    }

    /// JSON is compared part by part. So is text of several lines, unless that would show no change.
    fn strings(&self) -> Option<Shape> {
        let changed = self.sign() == Sign::Change;
        if let Some((before, after)) = self.both(|value| embedded_json(value.as_str()?)) {
            return Some(Shape::Json(Pair::new(before.as_ref(), after.as_ref()).value().into()));
        }
        let (before, after) = self.both(|value| lines(value.as_str()?))?;
        let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
        if before == after && changed || before.len().max(after.len()) < 2 {
            return None;
        }
        let lines = align(&before, &after, |_, _| false).into_iter().map(|places| match places {
            Aligned::Both(_, at) => (Sign::Same, after[at]),
            Aligned::Before(at) => (Sign::Remove, before[at]),
            Aligned::After(at) => (Sign::Add, after[at]),
        });
        let sign = |sign| if changed { sign } else { Sign::Same };
        Some(Shape::Lines(lines.map(|(it, line)| (sign(it), line.to_owned())).collect()))
    }

    fn collections(&self) -> Option<Shape> {
        let is = |test: fn(&Kind) -> bool| self.sides().all(|value| test(value.kind()));
        if self.both(Value::as_items).is_some() {
            let items = self.items().iter().map(Pair::value).collect();
            let unordered = is(|kind| matches!(kind, Kind::Set(_)));
            return Some(if unordered { Shape::Set(items) } else { Shape::List(items) });
        }
        self.both(Value::as_entries)?;
        let is_map = is(|kind| matches!(kind, Kind::Map(_)));
        let entries = self.entries().map(|(key, pair)| {
            let key = if is_map || !is_identifier(key) { quote(key) } else { key.to_string() };
            (key, pair.value())
        });
        Some(if is_map { Shape::Map(entries.collect()) } else { Shape::Object(entries.collect()) })
    }

    fn entries(&self) -> impl Iterator<Item = (&'a Str, Pair<'a>)> {
        let keys = self.sides().filter_map(Value::as_entries).flat_map(|entries| entries.keys());
        keys.collect::<BTreeSet<_>>().into_iter().map(|key| {
            let part = |side: Option<&'a Value>| side?.get(key);
            let forcing = self.forcing_through(|step| step.name() == Some(key));
            (key, Pair { before: part(self.before), after: part(self.after), forcing })
        })
    }

    fn items(&self) -> Vec<Pair<'a>> {
        let items = |side: Option<&'a Value>| side.and_then(Value::as_items).unwrap_or_default();
        let (before, after) = (items(self.before), items(self.after));
        let ordered = !self.sides().any(|value| matches!(value.kind(), Kind::Set(_)));
        // An object in the place of another is most likely the same one, edited.
        let edited = |old: usize, new: usize| {
            let pair = Pair::new(before.get(old), after.get(new));
            ordered && (pair.is_hidden() || pair.both(Value::as_entries).is_some())
        };
        let plain = |items: &[Value]| items.iter().map(Value::unmarked_deep).collect::<Vec<_>>();
        let aligned = align(&plain(before), &plain(after), edited).into_iter().map(|places| {
            let (old, new) = match places {
                Aligned::Both(old, new) => (Some(old), Some(new)),
                Aligned::Before(old) => (Some(old), None),
                Aligned::After(new) => (None, Some(new)),
            };
            let here =
                |step: &Step| !ordered || Some(step) == new.or(old).map(Step::Index).as_ref();
            let forcing = self.forcing_through(here);
            Pair { before: old.map(|at| &before[at]), after: new.map(|at| &after[at]), forcing }
        });
        aligned.collect()
    }

    fn forcing_through(&self, test: impl Fn(&Step) -> bool) -> Vec<&'a [Step]> {
        let paths = self.forcing.iter().filter_map(|path| path.split_first());
        paths.filter(|(step, _)| test(step)).map(|(_, rest)| rest).collect()
    }

    fn opaque(&self) -> Option<Diff> {
        let unknown = self.sides().any(Value::is_unknown).then_some(UNKNOWN);
        let why = self.is_hidden().then_some(SENSITIVE).or(unknown)?;
        Some(self.diff(Shape::Opaque(why)))
    }

    fn block(&self, schema: Option<&Block>) -> Diff {
        if let Some(opaque) = self.opaque() {
            return opaque;
        }
        let (mut attributes, mut blocks) = (Vec::new(), Vec::new());
        for (name, pair) in self.entries() {
            let pair = pair.without_nulls();
            match schema.and_then(|schema| schema.blocks.get(name)) {
                _ if pair.sides().next().is_none() => {}
                Some(nested) => blocks.extend(pair.blocks(name, nested)),
                None => attributes.push((name.to_string(), pair.value())),
            }
        }
        self.diff(Shape::Block { attributes, blocks })
    }

    /// The blocks of one type, each with its header.
    fn blocks(&self, name: &str, nested: &Nested) -> Vec<(String, Diff)> {
        let unlabelled = |pair| (name.to_owned(), pair);
        let each: Vec<_> = match (self.opaque(), nested.nesting) {
            (Some(opaque), _) => return vec![(name.to_owned(), opaque)],
            (None, Nesting::Single | Nesting::Group) => vec![unlabelled(self.clone())],
            (None, Nesting::List | Nesting::Set) => {
                self.items().into_iter().map(unlabelled).collect()
            }
            (None, Nesting::Map) => {
                self.entries().map(|(key, pair)| (format!("{name} {}", quote(key)), pair)).collect()
            }
        };
        let all_force = self.forcing.iter().any(|rest| rest.is_empty());
        let compare = |(header, pair): (String, Pair<'_>)| {
            let mut diff = pair.block(Some(&nested.block));
            diff.forces_replacement |= all_force && diff.sign != Sign::Same;
            (header, diff)
        };
        each.into_iter().map(compare).collect()
    }
}

/// The object or array that `text` holds, unless it is empty.
pub(super) fn embedded_json(text: &str) -> Option<Value> {
    let value = text.starts_with(['{', '[']).then(|| json::decode_plain(text))?.ok()?;
    (!value.children().is_empty()).then_some(value)
}

/// `None` if the text has characters that would steer a terminal.
fn lines(text: &str) -> Option<Vec<&str>> {
    let harmless = |c: char| !c.is_control() || c == '\n' || c == '\t';
    text.chars().all(harmless).then(|| text.lines().collect())
}

/// Places in two sequences.
enum Aligned {
    Both(usize, usize),
    Before(usize),
    After(usize),
}

/// Matches equal elements, and of the rest those that `edited` takes for one.
fn align<T: Eq + std::hash::Hash>(
    before: &[T],
    after: &[T],
    edited: impl Fn(usize, usize) -> bool,
) -> Vec<Aligned> {
    let mut known = HashMap::new();
    let mut number = |item| {
        let next = known.len();
        *known.entry(item).or_insert(next)
    };
    let old: Vec<usize> = before.iter().map(&mut number).collect();
    let new: Vec<usize> = after.iter().map(&mut number).collect();
    let deadline = Some(Instant::now() + PATIENCE);
    let mut aligned = Vec::new();
    for run in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let (tag, old, new) = run.as_tag_tuple();
        let facing = old.clone().zip(new.clone());
        let matched = facing.clone().take_while(|(a, b)| tag == DiffTag::Equal || edited(*a, *b));
        let matched = matched.count();
        aligned.extend(facing.take(matched).map(|(old, new)| Aligned::Both(old, new)));
        aligned.extend(old.skip(matched).map(Aligned::Before));
        aligned.extend(new.skip(matched).map(Aligned::After));
    }
    aligned
}
