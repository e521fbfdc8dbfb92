//! Follows a part of an expression's value back, and gives an edit for each place that could change it.
//!
//! The edits come in order from where the value starts towards the resource. A wanted value that is
//! null asks for a key or an element to be taken out.

use std::collections::BTreeSet;

use super::draft::Editor;
use super::edit::{Edit, EditKind};
use super::frame::{Binding, Element, Frame, Names, UnitFile};
use super::literal::{Syntax, is_close, put, typed_like};
use super::splice::{Listing, Splice};
use super::variables;
use crate::addr::{InstanceKey, Mode, Name};
use crate::diag::Diagnostics;
use crate::engine::difference::{differences, part_of};
use crate::engine::{Evaluation, Site};
use crate::lang::{Expr, Repeat, Shape, Subject, step_of};
use crate::value::{Kind, Step, Value, json, quote};

/// How many expressions one trace looks at, and how many of them one inside the other.
const MAX_STEPS: usize = 2000;
const MAX_DEPTH: usize = 64;
/// These functions change only the type of their argument.
const CONVERSIONS: [&str; 6] = ["tobool", "tolist", "tomap", "tonumber", "toset", "tostring"];

pub(super) struct Tracer<'a> {
    pub evaluation: &'a Evaluation,
    pub editor: &'a Editor<'a>,
    /// The Terragrunt files, the unit's own first.
    pub unit_files: &'a [UnitFile],
    /// What the value comes from, if a literal must not take its place.
    pub dependency: Option<String>,
    /// The files on the way that are no part of the source.
    pub foreign_files: BTreeSet<String>,
    steps: usize,
    depth: usize,
}

impl<'a> Tracer<'a> {
    pub fn new(
        evaluation: &'a Evaluation,
        editor: &'a Editor<'a>,
        unit_files: &'a [UnitFile],
    ) -> Self {
        let (dependency, foreign_files, steps, depth) = Default::default();
        Self { evaluation, editor, unit_files, dependency, foreign_files, steps, depth }
    }

    /// The edits that might make the part at `path` of the expression's value `wanted`.
    pub fn follow(
        &mut self,
        frame: &Frame<'a>,
        expr: &Expr,
        path: &[Step],
        wanted: &Value,
    ) -> Vec<Edit> {
        self.steps += 1;
        if self.steps > MAX_STEPS || self.depth >= MAX_DEPTH {
            return Vec::new();
        }
        self.depth += 1;
        let shape = match expr.shape(&|key| frame.eval(key)) {
            Shape::Embedded(_) if matches!(frame.names, Names::None) => Shape::Literal,
            shape => shape,
        };
        let inside = stacker::maybe_grow(1 << 20, 8 << 20, || {
            self.inside(frame, expr, &shape, path, wanted)
        });
        let is_written_out = matches!(shape, Shape::Tuple(_) | Shape::Object(_));
        if (inside.is_none() || is_written_out && path.is_empty())
            && !part_of(&frame.eval(expr), path).is_null()
        {
            self.dependency =
                self.dependency.take().or_else(|| frame.dependency_of(expr, self.evaluation));
        }
        let mut edits = inside.unwrap_or_default();
        if self.dependency.is_none() && (path.is_empty() || !is_written_out) {
            edits.extend(self.in_place(frame, expr, &shape, path, wanted));
        }
        self.depth -= 1;
        edits
    }

    /// An edit of a file, if that file and that place can be edited.
    pub fn edit(&mut self, frame: &Frame<'a>, kind: EditKind, splices: Vec<Splice>) -> Vec<Edit> {
        let Some(source) =
            splices.first().map(|it| it.span.source()).filter(|_| !frame.is_embedded)
        else {
            return Vec::new();
        };
        if self.editor.name_of(source).is_none() {
            self.foreign_files.insert(source.name.clone());
            return Vec::new();
        }
        vec![Edit { kind, splices, vars: Vec::new() }]
    }

    /// Adds `name = value` to an object, a block or a file.
    pub fn add(
        &mut self,
        frame: &Frame<'a>,
        listing: &Listing,
        name: &str,
        value: &Value,
    ) -> Vec<Edit> {
        let syntax = frame.syntax(listing.source());
        self.edit(
            frame,
            EditKind::Addition,
            listing.add_entry(&syntax.key(name), &syntax.value(value)),
        )
    }

    /// Follows one element of a loop's collection.
    pub fn element(&mut self, element: &Element<'a>, path: &[Step], wanted: &Value) -> Vec<Edit> {
        let Element { frame, collection, step, .. } = element;
        let (whole, path) = (frame.eval(collection), joined(std::slice::from_ref(step), path));
        if !matches!(whole.kind(), Kind::Set(_)) {
            return self.follow(frame, collection, &path, wanted);
        }
        // A set's order is not that in which its elements are written.
        put(&whole, &path, wanted)
            .map_or_else(Vec::new, |it| self.follow(frame, collection, &[], &it))
    }

    /// The edits further back than `expr`. It is `None` if the way back is not known.
    fn inside(
        &mut self,
        frame: &Frame<'a>,
        expr: &Expr,
        shape: &Shape<'_>,
        path: &[Step],
        wanted: &Value,
    ) -> Option<Vec<Edit>> {
        Some(match shape {
            Shape::Literal | Shape::Other => return None,
            Shape::Wrapped(inner) => self.follow(frame, inner, path, wanted),
            Shape::Embedded(inner) => self.follow(&frame.embedded(), inner, path, wanted),
            Shape::Part(base, steps) => self.follow(frame, base, &joined(steps, path), wanted),
            Shape::Tuple(items) => self.tuple(frame, expr, items, path, wanted)?,
            Shape::Object(items) => self.object(frame, expr, items, path, wanted)?,
            Shape::Conditional { condition, then, otherwise } => {
                let holds = frame.eval(condition).as_bool()?;
                let (taken, other) = if holds { (then, otherwise) } else { (otherwise, then) };
                let mut edits = Vec::new();
                if is_close(&part_of(&frame.eval(other), path), wanted) {
                    edits = self.follow(frame, condition, &[], &Value::bool(!holds));
                    edits.retain(|it| it.kind != EditKind::Override);
                }
                edits.extend(self.follow(frame, taken, path, wanted));
                edits
            }
            Shape::Logic(operands) => {
                let is_wrong = |it: &&&Expr| frame.eval(it).as_bool() != wanted.as_bool();
                let wrong = operands.iter().filter(is_wrong);
                wrong.flat_map(|it| self.follow(frame, it, &[], wanted)).collect()
            }
            Shape::Not(inner) => self.follow(frame, inner, &[], &Value::bool(!wanted.as_bool()?)),
            Shape::Call(name, arguments) => self.call(frame, name, arguments, path, wanted)?,
            Shape::For(repeat) => self.repeat(frame, repeat, path, wanted)?,
            Shape::Name { name, steps, subject } => {
                let path = joined(steps, path);
                match (frame.binding(name), &frame.names) {
                    (Some(binding), _) => self.bound(binding, &path, wanted)?,
                    (None, Names::Unit(file)) => {
                        variables::unit_name(self, file, name, &path, wanted)?
                    }
                    (None, Names::Module(site)) => {
                        let (subject, taken) = (*subject)?;
                        self.subject(site, subject, path.get(taken..)?, wanted)?
                    }
                    (None, Names::None) => return None,
                }
            }
        })
    }

    /// The edit of `expr` itself.
    fn in_place(
        &mut self,
        frame: &Frame<'a>,
        expr: &Expr,
        shape: &Shape<'_>,
        path: &[Step],
        wanted: &Value,
    ) -> Vec<Edit> {
        let (span, old) = (expr.span(), frame.eval(expr));
        let syntax = frame.syntax(span.source());
        let mut problems = Diagnostics::new();
        let is_constant = matches!(shape, Shape::Literal)
            || matches!(shape, Shape::Other | Shape::Embedded(_))
                && expr.references(&mut problems).is_empty()
                && !problems.has_errors();
        let text = match (shape, path) {
            (Shape::Call("jsonencode", _), []) => {
                let decoded = wanted.as_str().and_then(|it| json::decode_plain(it).ok());
                Some(decoded.map_or_else(
                    || syntax.value(wanted),
                    |it| format!("jsonencode({})", syntax.value(&it)),
                ))
            }
            (_, []) => Some(
                heredoc(span.text(), wanted)
                    .unwrap_or_else(|| syntax.value(&typed_like(wanted, &old))),
            ),
            _ if is_constant => {
                put(&old, path, wanted).filter(|_| !wanted.is_null()).map(|it| syntax.value(&it))
            }
            (Shape::Call("merge", arguments), [Step::Attr(key) | Step::Key(key)])
                if !wanted.is_null() =>
            {
                let added =
                    Syntax::Native.on_one_line(&Value::object([(key.clone(), wanted.clone())]));
                return self.edit(
                    frame,
                    EditKind::Override,
                    Listing::of_items(expr, arguments).add(&[added]),
                );
            }
            (_, [Step::Attr(key) | Step::Key(key)])
                if !old.ty().is_primitive() && !old.ty().is_sequence() =>
            {
                overlaid(span.text(), syntax, key, wanted)
            }
            _ => None,
        };
        let kind = if is_constant { EditKind::AtStart } else { EditKind::Override };
        // Lines that are taken over from the file have their indentation already.
        let splice = text.map(|text| {
            match text.starts_with("<<") || text.contains(span.text()) && !is_constant {
                true => Splice::verbatim(span, &text),
                false => Splice::replacing(span, &text),
            }
        });
        self.edit(frame, kind, Vec::from_iter(splice))
    }

    fn tuple(
        &mut self,
        frame: &Frame<'a>,
        expr: &Expr,
        items: &[Expr],
        path: &[Step],
        wanted: &Value,
    ) -> Option<Vec<Edit>> {
        let listing = Listing::of_items(expr, items);
        if let [Step::Index(index), rest @ ..] = path {
            let item = items.get(*index)?;
            return Some(match rest.is_empty() && wanted.is_null() {
                true => self.edit(frame, EditKind::AtStart, listing.remove(*index)),
                false => self.follow(frame, item, rest, wanted),
            });
        }
        let new = wanted.as_items().filter(|_| path.is_empty())?;
        let old = Vec::from_iter(items.iter().map(|it| frame.eval(it)));
        let lacks = |all: &[Value], item: &Value| !all.iter().any(|it| is_close(it, item));
        let mut come = new.iter().filter(|it| lacks(&old, it));
        let mut parts = Vec::new();
        for index in (0..items.len()).filter(|index| lacks(new, &old[*index])) {
            parts.push(match come.next() {
                Some(value) => self.follow(frame, &items[index], &[], value),
                None => self.edit(frame, EditKind::AtStart, listing.remove(index)),
            });
        }
        let syntax = frame.syntax(listing.source());
        let added = Vec::from_iter(come.map(|it| syntax.value(it)));
        if !added.is_empty() {
            parts.push(self.edit(frame, EditKind::AtStart, listing.add(&added)));
        }
        Some(Edit::together(parts))
    }

    fn object(
        &mut self,
        frame: &Frame<'a>,
        expr: &Expr,
        items: &[(Expr, Expr)],
        path: &[Step],
        wanted: &Value,
    ) -> Option<Vec<Edit>> {
        let Some((step, rest)) = path.split_first() else {
            return self.each_difference(frame, expr, wanted);
        };
        let (name, listing) = (step.name()?, Listing::of_object(expr, items));
        let Some(index) = items
            .iter()
            .rposition(|(key, _)| is_close(&Value::string(name.clone()), &frame.eval(key)))
        else {
            let value = put(&Value::NULL, rest, wanted).filter(|_| !wanted.is_null());
            return Some(value.map_or_else(Vec::new, |it| self.add(frame, &listing, name, &it)));
        };
        Some(match rest.is_empty() && wanted.is_null() {
            true => self.edit(frame, EditKind::AtStart, listing.remove(index)),
            false => self.follow(frame, &items[index].1, rest, wanted),
        })
    }

    /// Edits only the parts in which the expression's value differs from `wanted`.
    fn each_difference(
        &mut self,
        frame: &Frame<'a>,
        expr: &Expr,
        wanted: &Value,
    ) -> Option<Vec<Edit>> {
        let paths = differences(&frame.try_eval(expr)?, wanted);
        if paths.iter().any(|it| it.is_empty()) {
            return None;
        }
        let parts = paths.iter().map(|path| self.follow(frame, expr, path, &part_of(wanted, path)));
        Some(Edit::together(parts.collect()))
    }

    fn call(
        &mut self,
        frame: &Frame<'a>,
        name: &str,
        arguments: &[Expr],
        path: &[Step],
        wanted: &Value,
    ) -> Option<Vec<Edit>> {
        Some(match (name, arguments) {
            (_, [only]) if CONVERSIONS.contains(&name) => self.follow(frame, only, path, wanted),
            ("merge", _) => self.merge(frame, arguments, path, wanted)?,
            ("jsonencode", [only]) => {
                self.each_difference(frame, only, &json::decode_plain(wanted.as_str()?).ok()?)?
            }
            ("element", [list, index]) => {
                let index = frame.eval(index).as_number()?.as_usize()?;
                let step = Step::Index(index.checked_rem(frame.eval(list).children().len())?);
                self.follow(frame, list, &joined(&[step], path), wanted)
            }
            ("lookup", [map, key, default @ ..]) => {
                let step = step_of(&frame.eval(key))?;
                let default = default.first().filter(|_| frame.eval(map).child(&step).is_none());
                let mut edits = self.follow(frame, map, &joined(&[step], path), wanted);
                edits.extend(
                    default.into_iter().flat_map(|it| self.fallback(frame, it, path, wanted)),
                );
                edits
            }
            ("try" | "coalesce", _) => {
                let is_taken =
                    |it: &Expr| frame.try_eval(it).is_some_and(|it| name == "try" || !it.is_null());
                let taken = arguments.iter().position(is_taken)?;
                let mut edits = self.follow(frame, &arguments[0], path, wanted);
                edits.extend(
                    arguments[1..=taken]
                        .iter()
                        .flat_map(|it| self.fallback(frame, it, path, wanted)),
                );
                edits
            }
            _ => return None,
        })
    }

    /// Follows a default. To give the value that it stands in for is the smaller change, and comes first.
    fn fallback(
        &mut self,
        frame: &Frame<'a>,
        expr: &Expr,
        path: &[Step],
        wanted: &Value,
    ) -> Vec<Edit> {
        let mut edits = self.follow(frame, expr, path, wanted);
        edits.iter_mut().for_each(|it| it.kind = it.kind.max(EditKind::Addition));
        edits
    }

    fn merge(
        &mut self,
        frame: &Frame<'a>,
        maps: &[Expr],
        path: &[Step],
        wanted: &Value,
    ) -> Option<Vec<Edit>> {
        let step = path.first()?;
        let has_key = |map: &&Expr| frame.eval(map).child(step).is_some();
        if path.len() == 1 && wanted.is_null() && maps.iter().any(|it| has_key(&it)) {
            let parts = maps.iter().filter(has_key).map(|it| self.follow(frame, it, path, wanted));
            return Some(Edit::together(parts.collect()));
        }
        // The last map that has the key decides, and only a later one can take that over.
        let deciding = maps.iter().rposition(|it| has_key(&it));
        let mut edits =
            deciding.map_or_else(Vec::new, |at| self.follow(frame, &maps[at], path, wanted));
        if self.dependency.is_none() {
            for map in maps[deciding.map_or(0, |at| at + 1)..].iter().rev() {
                // One more argument reads better than a second `merge` around this one.
                let wraps_map = |it: &Edit| {
                    it.kind == EditKind::Override
                        && it.splices.iter().any(|it| it.span == *map.span())
                };
                edits.extend(
                    self.follow(frame, map, path, wanted).into_iter().filter(|it| !wraps_map(it)),
                );
            }
        }
        Some(edits)
    }

    fn repeat(
        &mut self,
        frame: &Frame<'a>,
        repeat: &Repeat<'_>,
        path: &[Step],
        wanted: &Value,
    ) -> Option<Vec<Edit>> {
        let (step, rest) = path.split_first()?;
        let turns = frame.elements(repeat.collection).into_iter().map(|element| {
            let bind = |name: &Name, value: &Value, element| Binding {
                name: name.clone(),
                value: value.clone(),
                element,
                is_iterator: false,
            };
            let inner = frame.with(bind(repeat.value_name, &element.value, Some(element.clone())));
            (
                repeat
                    .key_name
                    .map_or(inner.clone(), |it| inner.with(bind(it, &element.key, None))),
                element,
            )
        });
        let mut turns = turns.filter(|(inner, _)| {
            repeat.condition.is_none_or(|it| inner.eval(it).as_bool() == Some(true))
        });
        let (inner, element) = match (repeat.key, step) {
            (None, Step::Index(index)) => turns.nth(*index)?,
            (Some(key), Step::Attr(name) | Step::Key(name)) => {
                turns.find(|(inner, _)| is_close(&Value::string(name.clone()), &inner.eval(key)))?
            }
            _ => return None,
        };
        Some(match rest.is_empty() && wanted.is_null() {
            true => self.element(&element, rest, wanted),
            false => self.follow(&inner, repeat.value, rest, wanted),
        })
    }

    fn bound(&mut self, binding: &Binding<'a>, path: &[Step], wanted: &Value) -> Option<Vec<Edit>> {
        let path = match path.split_first() {
            _ if !binding.is_iterator => path,
            Some((first, rest)) if &**first.name()? == "value" => rest,
            _ => return None,
        };
        Some(self.element(binding.element.as_ref()?, path, wanted))
    }

    fn subject(
        &mut self,
        site: &Site<'a>,
        subject: &Subject,
        path: &[Step],
        wanted: &Value,
    ) -> Option<Vec<Edit>> {
        let module = Frame::at(self.evaluation.module(site.address)?);
        Some(match subject {
            Subject::Local(name) => {
                self.follow(&module, &site.module.locals.get(name)?.expr, path, wanted)
            }
            Subject::Variable(name) => variables::follow(self, site, name, path, wanted)?,
            Subject::EachValue => {
                let (InstanceKey::Str(key), for_each) = site.repetition.clone()? else {
                    return None;
                };
                module.eval(for_each).as_entries()?;
                self.follow(&module, for_each, &joined(&[Step::Key(key)], path), wanted)
            }
            Subject::Module(name) => {
                let mut children = self.evaluation.children(site.address, name);
                let child = children
                    .find(|it| it.steps().last().is_some_and(|it| it.key == InstanceKey::None))?;
                let (child, (output, rest)) = (self.evaluation.module(child)?, path.split_first()?);
                let output = child.module.outputs.get(output.name()?)?;
                self.follow(&Frame::at(child), &output.expr, rest, wanted)
            }
            Subject::Resource(resource) if resource.mode == Mode::Data => Vec::new(),
            _ => return None,
        })
    }
}

pub(super) fn joined(first: &[Step], second: &[Step]) -> Vec<Step> {
    [first, second].concat()
}

/// The expression `written`, with one key of its value set or left out.
fn overlaid(written: &str, syntax: Syntax, key: &str, wanted: &Value) -> Option<String> {
    let native = match syntax {
        Syntax::Native => written.to_owned(),
        _ => serde_json::from_str::<String>(written)
            .ok()?
            .strip_prefix("${")?
            .strip_suffix('}')?
            .to_owned(),
    };
    let text = match wanted.is_null() {
        true => format!("{{ for key, value in {native} : key => value if key != {} }}", quote(key)),
        false => format!(
            "merge({native}, {})",
            Syntax::Native.on_one_line(&Value::object([(key, wanted.clone())]))
        ),
    };
    Some(if syntax == Syntax::Native {
        text
    } else {
        Syntax::JsonText.value(&format!("${{{text}}}").as_str().into())
    })
}

/// `wanted` as a heredoc with the markers and the indentation of `written`, if that is one and can hold it.
fn heredoc(written: &str, wanted: &Value) -> Option<String> {
    let lines = Vec::from_iter(written.trim_end().lines());
    let [opening, old @ .., closing] = &lines[..] else { return None };
    let text = wanted.as_str().filter(|it| opening.starts_with("<<") && it.ends_with('\n'))?;
    let is_plain = !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
    if !is_plain || written.contains('\r') || text.lines().any(|it| it.trim() == closing.trim()) {
        return None;
    }
    let indents = old
        .iter()
        .filter(|it| !it.trim().is_empty())
        .map(|it| &it[..it.len() - it.trim_start().len()]);
    let indent =
        indents.min_by_key(|it| it.len()).filter(|_| opening.starts_with("<<-")).unwrap_or("");
    let line = |line: &str| format!("{}{line}\n", if line.is_empty() { "" } else { indent });
    let body = String::from_iter(text.replace("${", "$${").replace("%{", "%%{").lines().map(line));
    Some(format!("{opening}\n{body}{closing}"))
}
