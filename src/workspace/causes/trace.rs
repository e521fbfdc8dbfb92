//! Follows one value back through outputs, variables and locals, to where it is decided.
//!
//! With an earlier evaluation to compare, only what has moved is followed. Without one, everything is.

use std::collections::{BTreeSet, HashSet};

use super::attribution::overlap;
use crate::addr::{AbsInstance, InstanceKey, Mode, ModuleInstance, Name, Resource};
use crate::diag::Span;
use crate::engine::difference::{differences, part_of};
use crate::engine::{Evaluation, Site};
use crate::lang::functions::FileCall;
use crate::lang::{Body, Evaluator, Expr, Subject};
use crate::value::{Path, Step, Value};

/// How many expressions one trace looks at, and how many names it follows one inside the other.
const MAX_STEPS: usize = 2000;
const MAX_DEPTH: usize = 64;

/// One way back, from the value to an end.
pub(super) struct Found {
    /// The names on the way as they are written, each with the place that defines it.
    pub way: Vec<(String, Option<Span>)>,
    pub end: End,
    /// A value on the way must not be shown.
    pub is_hidden: bool,
}

pub(super) enum End {
    /// An expression that was edited, or any that refers to nothing if there is no earlier evaluation.
    Line {
        now: Span,
        then: Option<Span>,
    },
    /// An argument that is no longer there.
    Removed(Span),
    /// A variable of the root module, with its new and its old value.
    Variable {
        name: Name,
        values: Option<[Value; 2]>,
    },
    /// The default of a child module's variable.
    Default(Span),
    File(FileCall),
    Data {
        address: AbsInstance,
        values: Option<[Value; 2]>,
    },
    /// A part of a managed object.
    Object(AbsInstance, Vec<Step>),
    /// A function that gives a new value in every run.
    Volatile(Span),
}

/// The same thing in the evaluation that is traced, and in the earlier one if that has it.
pub(super) type Both<T> = (T, Option<T>);

pub(super) struct Tracer<'a> {
    pub now: &'a Evaluation,
    pub then: Option<&'a Evaluation>,
    way: Vec<(String, Option<Span>)>,
    is_hidden: bool,
    seen: HashSet<(ModuleInstance, Subject, Vec<Step>)>,
    steps: usize,
    found: Vec<Found>,
}

impl<'a> Tracer<'a> {
    pub fn new(now: &'a Evaluation, then: Option<&'a Evaluation>) -> Self {
        let (way, is_hidden, seen, steps, found) = Default::default();
        Self { now, then, way, is_hidden, seen, steps, found }
    }

    pub fn take(&mut self) -> Vec<Found> {
        std::mem::take(&mut self.found)
    }

    pub fn has_found(&self) -> bool {
        !self.found.is_empty()
    }

    /// Looks the same thing up in both evaluations.
    pub fn both<T>(&self, find: impl Fn(&'a Evaluation) -> Option<T>) -> Option<Both<T>> {
        Some((find(self.now)?, self.then.and_then(find)))
    }

    /// Follows the arguments of a resource that make the part of its object at `path`.
    pub fn instance(&mut self, address: &AbsInstance, path: &[Step]) -> Option<()> {
        let sites = self.both(|it| it.instance(address))?;
        let bodies = self.both(|it| Some(&it.config.resource(&address.config())?.body))?;
        // Only the schema says which arguments are sensitive, and it marks the object alone.
        let object = sites.0.value(&Subject::Resource(address.resource.clone()));
        let object = object.map(|it| part_of(&part_of(&it, &step_to(&address.key)), path));
        let hides = object.is_some_and(|it| it.deep_marks().hides());
        self.hiding(hides, |it| it.body(&sites, bodies, path));
        Some(())
    }

    pub fn body(&mut self, sites: &Both<Site<'a>>, (now, then): Both<&Body>, path: &[Step]) {
        let (now, mut then) = (now.arguments(), then.map(Body::arguments).unwrap_or_default());
        for (names, expr) in now {
            let Some(rest) = rest_after(&names, path) else { continue };
            // Of several blocks of one name, one that is written alike is most likely the same block.
            let alike =
                then.iter().position(|(it, old)| *it == names && is_written_alike(old, &expr));
            let at = alike.or_else(|| then.iter().position(|(it, _)| *it == names));
            let old = at.map(|at| then.remove(at).1);
            self.expression(sites, (&expr, old.as_ref()), rest);
        }
        for (_, old) in then.iter().filter(|(names, _)| rest_after(names, path).is_some()) {
            self.end(End::Removed(old.span().clone()));
        }
    }

    /// Follows the part at `path` of an expression's value.
    pub fn expression(&mut self, sites: &Both<Site<'a>>, (now, then): Both<&Expr>, path: &[Step]) {
        self.steps += 1;
        let earlier = sites.1.as_ref().zip(then);
        let value = part_of(&sites.0.eval(now), path);
        let old_value = earlier.map(|(site, expr)| part_of(&site.eval(expr), path));
        // Two unknown values may still come from different places.
        let is_rewritten =
            !value.is_wholly_known() && then.is_some_and(|it| !is_written_alike(now, it));
        let is_unchanged =
            !is_rewritten && old_value.as_ref().is_some_and(|old| is_same(old, &value));
        if self.steps > MAX_STEPS || is_unchanged {
            return;
        }
        let hides = [&value].into_iter().chain(&old_value).any(|it| it.deep_marks().hides());
        let was_hidden = self.is_hidden;
        self.is_hidden |= hides;
        let part = now.part(path, &Evaluator::new(&sites.0));
        let old = earlier.map(|(site, expr)| expr.part(path, &Evaluator::new(site)));
        let before = self.found.len();
        let old_choices =
            old.iter().flat_map(|it| &it.choices).map(Some).chain(std::iter::repeat(None));
        for (choice, old) in part.choices.iter().zip(old_choices).filter(|(_, old)| old.is_some()) {
            self.expression(sites, (choice, old), &[]);
        }
        // Where another piece was chosen, the choice alone has changed the value.
        if self.found.len() == before {
            let is_edited = then.is_none_or(|then| !is_written_alike(now, then))
                && old.as_ref().is_none_or(|old| !is_written_alike(&part.expr, &old.expr));
            let is_end = if self.then.is_some() { is_edited } else { part.sources.is_empty() };
            if is_end {
                let then = old.as_ref().map(|it| it.expr.span().clone());
                self.end(End::Line { now: part.expr.span().clone(), then });
            }
            self.calls(sites, &part.expr);
            // A key that has left one of the merged maps is found only from the earlier side.
            let old_sources = old.iter().filter(|_| !is_edited).flat_map(|it| &it.sources);
            let is_narrower =
                |subject| old_sources.clone().any(|(it, to)| it == subject && !to.is_empty());
            let sources = part.sources.iter().filter(|(it, to)| !to.is_empty() || !is_narrower(it));
            sources.chain(old_sources.clone()).for_each(|(it, path)| self.follow(sites, it, path));
        }
        self.is_hidden = was_hidden;
    }

    /// Finds the ends among the functions that `expr` calls.
    fn calls(&mut self, sites: &Both<Site<'a>>, expr: &Expr) {
        if let Some(span) = expr.volatile_call().filter(|_| self.then.is_none()) {
            self.end(End::Volatile(span));
        }
        let answers = expr.reads_files().then(|| self.now.files_read_by(&sites.0, expr));
        for (call, answer) in answers.into_iter().flatten() {
            if self
                .then
                .is_none_or(|it| it.files.get(&call).is_some_and(|old| !is_same(old, &answer)))
            {
                self.end(End::File(call));
            }
        }
    }

    fn follow(&mut self, sites: &Both<Site<'a>>, subject: &Subject, path: &[Step]) {
        let site = &sites.0;
        let part = |site: &Site<'_>| site.value(subject).map(|it| part_of(&it, path));
        let Some(value) = part(site) else { return };
        let old = sites.1.as_ref().and_then(part);
        // What was not there before has not moved. The expression that now uses it was edited.
        let has_moved = self.then.is_none() || old.as_ref().is_some_and(|it| !is_same(it, &value));
        let key = (site.address.clone(), subject.clone(), path.to_vec());
        if has_moved && self.way.len() < MAX_DEPTH && self.seen.insert(key) {
            self.enter(sites, subject, path, old.map(|old| [value, old]));
        }
    }

    fn enter(
        &mut self,
        sites: &Both<Site<'a>>,
        subject: &Subject,
        path: &[Step],
        values: Option<[Value; 2]>,
    ) -> Option<()> {
        let module = sites.0.address;
        let in_module = self.both(|it| it.module(module))?;
        match subject {
            Subject::Local(name) => {
                let (now, then) = self.both(|it| it.module(module)?.module.locals.get(name))?;
                let exprs = (&now.expr, then.map(|it| &it.expr));
                self.by_way_of(subject, Some(&now.span), |it| {
                    it.expression(&in_module, exprs, path)
                });
            }
            Subject::Variable(name) if module.is_root() => {
                self.by_way_of(subject, None, |it| {
                    it.end(End::Variable { name: name.clone(), values })
                });
            }
            Subject::Variable(name) => {
                let span = &sites.0.module.variables.get(name)?.span;
                self.by_way_of(subject, Some(span), |it| it.argument(module, name, span, path));
            }
            Subject::EachValue => {
                let (InstanceKey::Str(key), now) = sites.0.repetition.clone()? else { return None };
                let then = sites.1.as_ref().and_then(|it| Some(it.repetition.as_ref()?.1));
                let path = [&[Step::Key(key)], path].concat();
                self.by_way_of(subject, Some(now.span()), |it| {
                    it.expression(&in_module, (now, then), &path)
                });
            }
            Subject::Module(name) => {
                for child in self.now.children(module, name) {
                    if let Some(path) = inside(&child.steps().last()?.key, path) {
                        self.outputs(child, path);
                    }
                }
            }
            Subject::Resource(resource) => self.resource(&in_module, resource, path),
            _ => {}
        }
        Some(())
    }

    /// Follows what the caller of `module` gives its variable, which is declared at `span`.
    fn argument(&mut self, module: &ModuleInstance, name: &Name, span: &Span, path: &[Step]) {
        let argument =
            |it: &'a Evaluation| Some(&it.config.call(&module.path())?.arguments.get(name)?.expr);
        match (self.both(|it| it.call(module)), self.both(argument), self.then.and_then(argument)) {
            (Some(sites), Some(exprs), _) => self.expression(&sites, exprs, path),
            (_, _, Some(removed)) => self.end(End::Removed(removed.span().clone())),
            _ => self.end(End::Default(span.clone())),
        }
    }

    /// Follows the output of `module` that `path` starts with, or all of them.
    pub fn outputs(&mut self, module: &ModuleInstance, path: &[Step]) -> Option<()> {
        let sites = self.both(|it| it.module(module))?;
        let outputs = sites.0.module.outputs.iter();
        for (name, output) in
            outputs.filter(|(name, _)| path.first().is_none_or(|it| it.name() == Some(name)))
        {
            let then = sites.1.as_ref().and_then(|it| it.module.outputs.get(name));
            let (exprs, path) =
                ((&output.expr, then.map(|it| &it.expr)), path.get(1..).unwrap_or_default());
            let follow = |it: &mut Self| it.expression(&sites, exprs, path);
            self.hiding(output.sensitive, |it| match module.steps().last() {
                None => follow(it),
                Some(call) => {
                    it.by_way_of(
                        format!("module.{}.{name}", call.name),
                        Some(&output.span),
                        follow,
                    );
                }
            });
        }
        Some(())
    }

    fn resource(&mut self, sites: &Both<Site<'a>>, resource: &Resource, path: &[Step]) {
        let old_keys = sites.1.iter().flat_map(|site| site.keys(resource));
        for key in BTreeSet::from_iter(sites.0.keys(resource).into_iter().chain(old_keys)) {
            let Some(rest) = inside(&key, path) else { continue };
            let whole = |site: &Site<'_>| site.value(&Subject::Resource(resource.clone()));
            let part = |site| Some(part_of(&part_of(&whole(site)?, &step_to(&key)), rest));
            let values =
                part(&sites.0).zip(sites.1.as_ref().and_then(part)).map(<[Value; 2]>::from);
            if values.as_ref().is_some_and(|[now, then]| is_same(now, then)) {
                continue;
            }
            let address = resource.in_instance(sites.0.address).instance(key);
            // Further steps may be keys of a sensitive map.
            let name = rest
                .first()
                .and_then(Step::name)
                .map_or(resource.to_string(), |it| format!("{resource}.{it}"));
            self.by_way_of(name, None, |it| match resource.mode {
                Mode::Managed => it.end(End::Object(address, rest.to_vec())),
                Mode::Data => it.data(address, values),
                Mode::Ephemeral => {}
            });
        }
    }

    /// A data source is an end only if it was asked the same. Otherwise its arguments are followed.
    fn data(&mut self, address: AbsInstance, values: Option<[Value; 2]>) {
        let before = self.found.len();
        self.instance(&address, &[]);
        if self.found.len() == before {
            self.end(End::Data { address, values });
        }
    }

    pub fn by_way_of(
        &mut self,
        name: impl ToString,
        span: Option<&Span>,
        work: impl FnOnce(&mut Self),
    ) {
        self.way.push((name.to_string(), span.cloned()));
        work(self);
        self.way.pop();
    }

    /// If it `hides`, no value that `work` comes to is quoted.
    pub fn hiding(&mut self, hides: bool, work: impl FnOnce(&mut Self)) {
        let was_hidden = self.is_hidden;
        self.is_hidden |= hides;
        work(self);
        self.is_hidden = was_hidden;
    }

    fn end(&mut self, end: End) {
        self.found.push(Found { way: self.way.clone(), end, is_hidden: self.is_hidden });
    }
}

/// The two values at the one place where they differ, if there is just one.
pub(super) fn narrowed([now, then]: &[Value; 2]) -> [Value; 2] {
    let paths = differences(then, now);
    let path = if let [only] = &paths[..] { only.clone() } else { Path::root() };
    [now, then].map(|it| part_of(it, &path))
}

/// What is left of `path` inside the argument that `names` lead to. `None` if it leads elsewhere.
fn rest_after<'p>(names: &[Name], mut path: &'p [Step]) -> Option<&'p [Step]> {
    for name in names {
        // The number of a block is not in how it is written.
        while let [Step::Index(_), rest @ ..] = path {
            path = rest;
        }
        let Some((step, rest)) = path.split_first() else { break };
        path = (step.name() == Some(name)).then_some(rest)?;
    }
    Some(path)
}

/// What is left of `path` inside the instance with this key. `None` if it leads to another.
fn inside<'p>(key: &InstanceKey, path: &'p [Step]) -> Option<&'p [Step]> {
    let own = step_to(key);
    overlap(&own, path).then(|| path.get(own.len()..).unwrap_or_default())
}

fn step_to(key: &InstanceKey) -> Vec<Step> {
    match key {
        InstanceKey::None => Vec::new(),
        InstanceKey::Int(index) => vec![Step::Index(*index as usize)],
        InstanceKey::Str(key) => vec![Step::Key(key.clone())],
    }
}

/// Two unknown values count as the same.
fn is_same(one: &Value, other: &Value) -> bool {
    one.same_as(other) || !one.is_wholly_known() && one.unmarked_deep() == other.unmarked_deep()
}

fn is_written_alike(one: &Expr, other: &Expr) -> bool {
    one.span().text().split_whitespace().eq(other.span().text().split_whitespace())
}
