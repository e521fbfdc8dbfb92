//! Where an expression's value will come from, as a [`Fingerprint`].
//!
//! Two unknown values look alike, although `random_id.a.hex` and `random_id.b.hex` will differ. So
//! a part that is [settled](is_settled) counts by its value, and any other part by how it is
//! computed from its own parts. Comments, layout and positions are not in the syntax tree's forms,
//! and so never count.

mod fingerprint;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

pub use fingerprint::Fingerprint;

use super::body::Item;
use super::expr::{Access, Call, Form, Loop, Piece};
use super::{Block, Body, Evaluator, Expr, Scope, Subject, parse_template};
use crate::addr::Name;
use crate::diag::{Diagnostics, Source, Span};
use crate::value::{Kind, Marks, Step, Value};

/// How many turns of loops one [`Tracer`] follows in order to find the files that they read.
const MAX_TURNS: usize = 10_000;
/// How many of those turns it costs to follow a template that reads further files.
const TEMPLATE_TURNS: usize = 100;
/// A longer path is not followed into the value. That bounds the work for a chain of references.
const MAX_PATH: usize = 16;
const RED_ZONE: usize = 256 << 10;
const STACK_SEGMENT: usize = 4 << 20;

/// Gives the origin of the part at a path of a subject's value, where that part is not settled.
pub type Follow<'a> = &'a dyn Fn(&Subject, &[Step]) -> Fingerprint;

/// The fingerprints found so far in one scope, by the expression's address in memory. Each entry
/// holds its expression, so that no other can take that address.
#[derive(Default)]
pub struct Traced(RefCell<HashMap<*const Form, (Expr, Fingerprint)>>);

#[derive(Clone)]
pub struct Tracer<'a> {
    scope: &'a dyn Scope,
    evaluator: Evaluator<'a>,
    follow: Follow<'a>,
    traced: &'a Traced,
    /// Says which names of arguments, blocks and attributes are left out.
    ignores: &'a dyn Fn(&str) -> bool,
    /// The names that loops bind, innermost last.
    bound: Vec<(Name, Fingerprint)>,
    turns_left: Rc<Cell<usize>>,
}

/// Whether a value says all there is to say. An ephemeral one differs from run to run, and a
/// sensitive one may: a data source gives a new token each time that it is read.
pub fn is_settled(value: &Value) -> bool {
    value.is_wholly_known() && !value.deep_marks().intersects(Marks::EPHEMERAL | Marks::SENSITIVE)
}

/// The part of `value` at `path`, with the marks of all that holds it. A set has no such parts.
pub fn part_at(value: &Value, path: &[Step]) -> Option<Value> {
    path.iter().try_fold(value.clone(), |whole, step| {
        let part = match (step, whole.kind()) {
            (Step::Index(index), Kind::List(items) | Kind::Tuple(items)) => items.get(*index),
            _ => whole.get(step.name()?),
        };
        Some(part?.clone().with_marks(whole.marks()))
    })
}

impl<'a> Tracer<'a> {
    pub fn new(scope: &'a dyn Scope, follow: Follow<'a>, traced: &'a Traced) -> Self {
        let (evaluator, turns_left) = (Evaluator::new(scope), Rc::new(Cell::new(MAX_TURNS)));
        Self {
            scope,
            evaluator,
            follow,
            traced,
            ignores: &|_| false,
            bound: Vec::new(),
            turns_left,
        }
    }

    #[must_use]
    pub fn ignoring(self, ignores: &'a dyn Fn(&str) -> bool) -> Self {
        Self { ignores, ..self }
    }

    /// The origin of the part at `path` of the expression's value. Other parts do not count, as
    /// far as the syntax shows which they are.
    pub fn part(&self, expr: &Expr, path: &[Step]) -> Fingerprint {
        stacker::maybe_grow(RED_ZONE, STACK_SEGMENT, || {
            let is_followed = (1..=MAX_PATH).contains(&path.len());
            let narrowed = is_followed.then(|| self.narrow(expr, path)).flatten();
            narrowed.unwrap_or_else(|| self.whole(expr).at(path))
        })
    }

    /// The origin of every argument and block, in whatever order the arguments are written.
    pub fn body(&self, body: &Body) -> Fingerprint {
        let mut items = body.with_dynamic_read();
        items.retain(|item| !(self.ignores)(item.makes()));
        items.sort_by(|a, b| a.makes().cmp(b.makes()));
        Fingerprint::new("body").and_all(items.iter().map(|item| self.item(item)))
    }

    /// The origin of the argument `name`, or of each block of that name in the order written.
    pub fn items(&self, body: &Body, name: &str) -> Vec<Fingerprint> {
        let items = body.with_dynamic_read();
        items.iter().filter(|item| item.makes() == name).map(|item| self.item(item)).collect()
    }

    /// The content of the file at `path`, if the file functions can read one there.
    pub fn file(&self, path: &Value, span: &Span) -> Fingerprint {
        Fingerprint::new("file").and_value(&self.call_on("filesha256", path, span))
    }

    fn item(&self, item: &Item) -> Fingerprint {
        Fingerprint::new("item").and(item.makes()).and(match item {
            Item::Attribute(it) | Item::Property(it) => self.expr(&it.expr),
            Item::Block(block) => self.block(block),
        })
    }

    fn block(&self, block: &Block) -> Fingerprint {
        let labels = block.labels.iter().map(|label| &*label.text);
        let plain = || Fingerprint::new("block").and_all(labels).and(self.body(&block.body));
        let ("dynamic", [label]) = (&*block.ty, block.labels.as_slice()) else { return plain() };
        let (outside, inside) = block.body.partition(|it| matches!(it, "for_each" | "iterator"));
        let outside = outside.content(|_| None, &mut Diagnostics::new());
        let Some(collection) = outside.expr("for_each") else { return plain() };
        let iterator = outside.expr("iterator").and_then(Expr::as_keyword);
        let iterator = iterator.unwrap_or_else(|| label.text.clone());
        self.each_turn(collection, inside.reads_files(), |key, value| {
            self.bind(&iterator, Value::object([("key", key), ("value", value)])).body(&inside)
        })
    }

    fn expr(&self, expr: &Expr) -> Fingerprint {
        self.part(expr, &[])
    }

    fn whole(&self, expr: &Expr) -> Fingerprint {
        let compute = || match self.settled(expr) {
            Some(value) => Fingerprint::new("value").and_value(&value),
            None => self.narrow(expr, &[]).unwrap_or_else(|| self.form(expr)),
        };
        if !self.bound.is_empty() {
            return compute();
        }
        let address = std::ptr::from_ref(expr.form());
        if let Some((_, known)) = self.traced.0.borrow().get(&address) {
            return *known;
        }
        let note = |it| self.traced.0.borrow_mut().insert(address, (expr.clone(), it));
        // This is what a reference finds if it leads back here.
        note(Fingerprint::new("cycle"));
        let fingerprint = compute();
        note(fingerprint);
        fingerprint
    }

    fn settled(&self, expr: &Expr) -> Option<Value> {
        self.evaluator.eval(expr).ok().filter(is_settled)
    }

    /// The origin of the part at `path`, if the expression only passes on a part of another value.
    fn narrow(&self, expr: &Expr, path: &[Step]) -> Option<Fingerprint> {
        match (expr.form(), path) {
            (Form::Parenthesised(inner) | Form::JsonString { template: Ok(inner), .. }, _) => {
                Some(self.part(inner, path))
            }
            (Form::Conditional { condition, then, otherwise }, _) => {
                let taken = if self.settled(condition)?.as_bool()? { then } else { otherwise };
                Some(self.part(taken, path))
            }
            (Form::Tuple(items), [Step::Index(index), rest @ ..]) => {
                Some(self.part(items.get(*index)?, rest))
            }
            (Form::Object(items) | Form::JsonObject(items), [step, rest @ ..]) => {
                for (key, value) in items.iter().rev() {
                    if self.settled(key)?.as_shared_str()? == step.name()? {
                        return Some(self.part(value, rest));
                    }
                }
                None
            }
            (Form::Postfix(base, accesses), _) => {
                Some(self.accessed(accesses, path, |path| self.part(base, path)))
            }
            (Form::Variable { name, accesses, reference }, _) => {
                if let Some((_, bound)) = self.bound.iter().rev().find(|(it, _)| it == name) {
                    return Some(self.accessed(accesses, path, |path| bound.at(path)));
                }
                let reference = reference.as_ref().ok()?;
                let accesses = &accesses[reference.subject.steps_taken(name)..];
                Some(self.accessed(accesses, path, |path| {
                    let value = self.scope.resolve(reference).ok();
                    match value.and_then(|it| part_at(&it, path)).filter(is_settled) {
                        Some(value) => Fingerprint::new("value").and_value(&value),
                        None => (self.follow)(&reference.subject, path),
                    }
                }))
            }
            _ => None,
        }
    }

    /// The origin of what `accesses` and then `path` take from a value. `base` gives the origin of
    /// a part of that value.
    fn accessed(
        &self,
        accesses: &[Access],
        path: &[Step],
        base: impl FnOnce(&[Step]) -> Fingerprint,
    ) -> Fingerprint {
        let step = |access: &Access| match access {
            Access::Index(key, _) => {
                let key = self.settled(key)?;
                let index = || key.as_number()?.as_usize().map(Step::Index);
                key.as_shared_str().cloned().map(Step::Key).or_else(index)
            }
            other => other.as_step(),
        };
        let steps: Vec<_> = accesses.iter().map_while(step).collect();
        match &accesses[steps.len()..] {
            [] => base(&[&steps, path].concat()),
            rest => base(&steps).and(self.accesses(rest)).at(path),
        }
    }

    fn accesses(&self, accesses: &[Access]) -> Fingerprint {
        Fingerprint::new("accesses").and_all(accesses.iter().map(|access| match access {
            Access::Attr(name, _) => Fingerprint::new("attribute").and(&**name),
            Access::Index(key, _) => Fingerprint::new("index").and(self.expr(key)),
            Access::Splat(each, _) => Fingerprint::new("splat").and(self.accesses(each)),
        }))
    }

    /// How an expression computes its value from its parts.
    fn form(&self, expr: &Expr) -> Fingerprint {
        let start = Fingerprint::new;
        match expr.form() {
            Form::Literal(value) => start("value").and_value(value),
            Form::Key(text) | Form::JsonString { text, .. } => start("text").and(&**text),
            Form::Variable { name, accesses, .. } => {
                start("name").and(&**name).and(self.accesses(accesses))
            }
            Form::Postfix(base, accesses) => self.expr(base).and(self.accesses(accesses)),
            Form::Parenthesised(inner) => self.expr(inner),
            Form::Tuple(items) => start("tuple").and_all(items.iter().map(|it| self.expr(it))),
            Form::Object(items) | Form::JsonObject(items) => self.object(items),
            Form::Template(pieces) => self.pieces(pieces),
            Form::Call(call) => self.call(call),
            Form::Negate(inner) => start("negate").and(self.expr(inner)),
            Form::Not(inner) => start("not").and(self.expr(inner)),
            Form::Binary(first, rest) => {
                let first = start("operators").and(self.expr(first));
                rest.iter()
                    .fold(first, |left, (it, right)| left.and(it.sign()).and(self.expr(right)))
            }
            Form::Conditional { condition, then, otherwise } => {
                start("conditional").and_all([condition, then, otherwise].map(|it| self.expr(it)))
            }
            Form::For(it) => self.looping(&it.over, expr.reads_files(), |inner| {
                let optional = |expr: &Option<Expr>| expr.as_ref().map(|it| inner.expr(it));
                let result = start("for").and([u8::from(it.grouped)]).and(inner.expr(&it.value));
                result.and_all(optional(&it.key)).and_all(optional(&it.condition))
            }),
        }
    }

    fn object(&self, items: &[(Expr, Expr)]) -> Fingerprint {
        let name = |key| self.settled(key).and_then(|it| it.as_shared_str().cloned());
        let mut entries: Vec<_> =
            items.iter().map(|(key, value)| (name(key), key, value)).collect();
        entries.retain(|(name, ..)| !name.as_deref().is_some_and(self.ignores));
        // The last of two equal keys wins, so order counts unless all keys are known.
        if entries.iter().all(|(name, ..)| name.is_some()) {
            entries.sort_by(|a, b| a.0.cmp(&b.0));
        }
        let entries =
            entries.into_iter().map(|(_, key, value)| self.expr(key).and(self.expr(value)));
        Fingerprint::new("object").and_all(entries)
    }

    fn pieces(&self, pieces: &[Piece]) -> Fingerprint {
        Fingerprint::new("template").and_all(pieces.iter().map(|piece| match piece {
            Piece::Text(text) => Fingerprint::new("text").and(text),
            Piece::Insert(expr) => self.expr(expr),
            Piece::If { condition, then, otherwise } => Fingerprint::new("if").and_all([
                self.expr(condition),
                self.pieces(then),
                self.pieces(otherwise),
            ]),
            Piece::For { over, body } => {
                self.looping(over, Piece::read_files(body), |inner| inner.pieces(body))
            }
        }))
    }

    fn call(&self, call: &Call) -> Fingerprint {
        let name = call.name.strip_prefix("core::").unwrap_or(&call.name);
        let called = Fingerprint::new("call").and(name).and([u8::from(call.expand)]);
        let called = called.and_all(call.args.iter().map(|it| self.expr(it)));
        let Some(first) = call.args.first().filter(|_| call.reads_file()) else { return called };
        let path = self.evaluator.eval(first).unwrap_or(Value::DYNAMIC);
        let variables = call.args.get(1).filter(|_| name == "templatefile");
        let nested = variables.and_then(|variables| self.files_in_template(&path, variables));
        called.and(self.file(&path, first.span())).and_all(nested)
    }

    /// Covers the files that the template at `path` reads in its turn.
    fn files_in_template(&self, path: &Value, variables: &Expr) -> Option<Fingerprint> {
        let text = self.call_on("file", path, variables.span());
        let template = parse_template(&Source::new("template", text.as_str()?)).ok()?;
        if !template.reads_files() || !self.spend(TEMPLATE_TURNS) {
            return None;
        }
        let given = self.evaluator.eval(variables).unwrap_or(Value::DYNAMIC);
        let inner = template.free_names().iter().fold(self.clone(), |inner, (name, _)| {
            let value = part_at(&given, &[Step::Attr(name.clone())]);
            inner.bind(name, value.unwrap_or(Value::DYNAMIC))
        });
        Some(inner.expr(&template))
    }

    /// What a function gives for one argument. It is unknown if the function fails.
    fn call_on(&self, function: &str, argument: &Value, span: &Span) -> Value {
        let args = vec![Expr::literal(argument.clone(), span.clone())];
        let call = Call { name: function.into(), name_span: span.clone(), args, expand: false };
        self.evaluator.eval(&Expr::new(Form::Call(call), span.clone())).unwrap_or(Value::DYNAMIC)
    }

    fn looping(
        &self,
        over: &Loop,
        reads_files: bool,
        inside: impl Fn(&Self) -> Fingerprint,
    ) -> Fingerprint {
        self.each_turn(&over.collection, reads_files, |key, value| {
            let inner = self.bind(&over.value, value);
            inside(&over.key.as_ref().map_or_else(|| inner.clone(), |name| inner.bind(name, key)))
        })
    }

    /// A loop's collection and its inside. One turn with an unknown key and value stands for all
    /// turns, unless the inside reads files, because then each turn may read another.
    fn each_turn(
        &self,
        collection: &Expr,
        reads_files: bool,
        turn: impl Fn(Value, Value) -> Fingerprint,
    ) -> Fingerprint {
        let value = reads_files.then(|| self.evaluator.eval(collection).ok()).flatten();
        let value = value.filter(|it| it.is_known() && !it.marks().contains(Marks::EPHEMERAL));
        let turns = match value.filter(|it| self.spend(it.children().len())) {
            Some(value) => Vec::from_iter(value.steps().map(|(step, element)| {
                let key = match (step, value.kind()) {
                    (_, Kind::Set(_)) => element.clone(),
                    (Step::Index(index), _) => index.into(),
                    (Step::Attr(name) | Step::Key(name), _) => name.into(),
                };
                turn(key.with_marks(value.marks()), element.clone().with_marks(value.marks()))
            })),
            None => vec![turn(Value::DYNAMIC, Value::DYNAMIC)],
        };
        Fingerprint::new("loop").and(self.expr(collection)).and_all(turns)
    }

    /// A bound name counts by its position among the bound names, and not by its spelling.
    fn bind(&self, name: &Name, value: Value) -> Self {
        let mut inner =
            Self { evaluator: self.evaluator.bind(name.clone(), value), ..self.clone() };
        inner
            .bound
            .push((name.clone(), Fingerprint::new("bound").and(self.bound.len().to_string())));
        inner
    }

    fn spend(&self, turns: usize) -> bool {
        let left = self.turns_left.get().checked_sub(turns);
        left.inspect(|left| self.turns_left.set(*left)).is_some()
    }
}
