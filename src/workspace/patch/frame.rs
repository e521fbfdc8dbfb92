//! What the names in an expression mean.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use super::literal::Syntax;
use crate::addr::{Mode, ModuleInstance, Name};
use crate::diag::{Diagnostics, Source};
use crate::engine::{Evaluation, Site};
use crate::lang::{self, Attribute, Evaluator, Expr, Subject};
use crate::value::{Kind, Step, Value};

#[derive(Clone)]
pub(super) struct Frame<'a> {
    pub names: Names<'a>,
    /// The names that loops and `dynamic` blocks bind, innermost last.
    bound: Vec<Rc<Binding<'a>>>,
    /// The expression stands inside a JSON string, where its text cannot be edited.
    pub is_embedded: bool,
}

#[derive(Clone)]
pub(super) enum Names<'a> {
    Module(Site<'a>),
    /// A Terragrunt file. Only its constants are evaluated.
    Unit(&'a UnitFile),
    /// A place that allows only constants, such as a file of variables.
    None,
}

pub(super) struct Binding<'a> {
    pub name: Name,
    pub value: Value,
    /// It is absent for a key, which no edit changes.
    pub element: Option<Element<'a>>,
    /// The name stands for an object of `key` and `value`.
    pub is_iterator: bool,
}

/// One turn of a loop.
#[derive(Clone)]
pub(super) struct Element<'a> {
    pub frame: Frame<'a>,
    pub collection: Expr,
    pub step: Step,
    pub key: Value,
    pub value: Value,
}

pub(super) struct UnitFile {
    pub inputs: Option<Expr>,
    pub locals: Vec<Attribute>,
}

impl<'a> Frame<'a> {
    pub fn new(names: Names<'a>) -> Self {
        Self { names, bound: Vec::new(), is_embedded: false }
    }

    pub fn at(site: Site<'a>) -> Self {
        Self::new(Names::Module(site))
    }

    pub fn embedded(&self) -> Self {
        Self { is_embedded: true, ..self.clone() }
    }

    pub fn with(&self, binding: Binding<'a>) -> Self {
        let mut inner = self.clone();
        inner.bound.push(Rc::new(binding));
        inner
    }

    pub fn binding(&self, name: &str) -> Option<&Binding<'a>> {
        self.bound.iter().rfind(|it| *it.name == *name).map(Rc::as_ref)
    }

    /// It is `None` if the expression fails.
    pub fn try_eval(&self, expr: &Expr) -> Option<Value> {
        let Names::Module(site) = &self.names else { return expr.constant().ok() };
        let bound = self.bound.iter();
        let evaluator = bound
            .fold(Evaluator::new(site), |inner, it| inner.bind(it.name.clone(), it.value.clone()));
        evaluator.eval(expr).ok()
    }

    /// It is unknown if the expression fails.
    pub fn eval(&self, expr: &Expr) -> Value {
        self.try_eval(expr).unwrap_or(Value::DYNAMIC)
    }

    /// The turns of a loop over `collection`.
    pub fn elements(&self, collection: &Expr) -> Vec<Element<'a>> {
        let whole = self.eval(collection);
        let element = |(step, value): (Step, &Value)| {
            let key = match (&step, whole.kind()) {
                (_, Kind::Set(_)) => value.clone(),
                (Step::Index(index), _) => (*index).into(),
                (Step::Attr(name) | Step::Key(name), _) => name.clone().into(),
            };
            let value = value.clone().with_marks(whole.marks());
            Element { frame: self.clone(), collection: collection.clone(), step, key, value }
        };
        whole.steps().map(element).collect()
    }

    pub fn syntax(&self, source: &Source) -> Syntax {
        Syntax::of(source, matches!(self.names, Names::None))
    }

    /// Names something that `expr` is computed from and that a literal must not replace: a managed
    /// resource, a module, another unit or a sensitive value.
    pub fn dependency_of(&self, expr: &Expr, evaluation: &'a Evaluation) -> Option<String> {
        let (mut pending, mut seen) =
            (vec![(self.clone(), expr.clone())], HashSet::<(ModuleInstance, Subject)>::new());
        while let Some((frame, expr)) = pending.pop() {
            for reference in expr.references(&mut Diagnostics::new()) {
                let subject = reference.subject;
                let Names::Module(site) = &frame.names else {
                    match &subject {
                        Subject::Resource(it) if &*it.ty == "dependency" => {
                            return Some(subject.to_string());
                        }
                        _ => continue,
                    }
                };
                // A name that a loop binds looks like a resource, and has no value here.
                let Some(value) = site.value(&subject) else { continue };
                let next = match &subject {
                    Subject::Resource(it) if it.mode == Mode::Managed => {
                        return Some(subject.to_string());
                    }
                    Subject::Module(_) => return Some(subject.to_string()),
                    _ if value.marks().hides() => return Some(subject.to_string()),
                    Subject::Local(name) => evaluation
                        .module(site.address)
                        .zip(site.module.locals.get(name).map(|it| &it.expr)),
                    Subject::Variable(name) => {
                        let call = evaluation.config.call(&site.address.path());
                        evaluation
                            .call(site.address)
                            .zip(call.and_then(|it| Some(&it.arguments.get(name)?.expr)))
                    }
                    _ => None,
                };
                if seen.insert((site.address.clone(), subject)) {
                    pending.extend(next.map(|(site, expr)| (Self::at(site), expr.clone())));
                }
            }
        }
        None
    }
}

impl UnitFile {
    pub fn parse(source: &Arc<Source>) -> Option<Self> {
        let mut ignored = Diagnostics::new();
        let labels = |name: &str| (name == "locals").then_some(0);
        let content = lang::parse_file(source).ok()?.content(labels, &mut ignored);
        let locals = content.blocks_of("locals").flat_map(|it| it.body.attributes(&mut ignored));
        Some(Self { inputs: content.expr("inputs").cloned(), locals: locals.collect() })
    }

    pub fn local(&self, name: &str) -> Option<&Expr> {
        self.locals.iter().find(|it| *it.name == *name).map(|it| &it.expr)
    }
}
