//! Evaluates what is needed before there is a plan: module sources and the backend's settings.
//!
//! These may use variables, locals, `path.*` and `terraform.workspace`, but nothing that a provider
//! gives. Only what an expression refers to is evaluated.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Module, ModuleCall, Options, Setting, Variable};
use crate::addr::Name;
use crate::diag::{Diagnostic, Diagnostics};
use crate::lang::functions::Context;
use crate::lang::{Body, Evaluator, Expr, Reference, Scope, Subject};
use crate::value::{Marks, Value};

/// One module's scope.
pub(super) struct Early<'a> {
    module: &'a Module,
    /// The calling module's scope, and the call.
    caller: Option<(&'a Early<'a>, &'a ModuleCall)>,
    options: &'a Options,
    context: Context,
    known: RefCell<HashMap<Subject, Value>>,
}

impl<'a> Early<'a> {
    pub fn new(
        module: &'a Module,
        caller: Option<(&'a Early<'a>, &'a ModuleCall)>,
        options: &'a Options,
    ) -> Self {
        let context = Context { confine: options.confine.clone(), ..Context::new(&options.dir) };
        Self { module, caller, options, context, known: RefCell::default() }
    }

    pub fn eval(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        self.prepare(expr)?;
        let value = Evaluator::new(self).eval(expr)?;
        match value.is_wholly_known() {
            true => Ok(value),
            false => Err(too_early("This value").at(expr.span()).into()),
        }
    }

    /// The arguments of a backend's body, with each nested block as an object.
    pub fn settings(&self, body: &Body) -> Result<BTreeMap<Name, Setting>, Diagnostics> {
        let mut problems = Diagnostics::new();
        let content = body.content(|_| None, &mut problems);
        let mut settings = BTreeMap::new();
        for it in content.attributes {
            let value = problems.keep(self.eval(&it.expr));
            settings.extend(value.map(|value| (it.name, Setting { value, span: it.name_span })));
        }
        for it in content.blocks {
            let inner = problems.keep(self.settings(&it.body)).unwrap_or_default();
            let value = Value::object(inner.into_iter().map(|(name, it)| (name, it.value)));
            if settings.insert(it.ty.clone(), Setting { value, span: it.span.clone() }).is_some() {
                problems
                    .push(Diagnostic::error(format!("\"{}\" is set twice", it.ty)).at(&it.span));
            }
        }
        problems.deduplicated().or(settings)
    }

    /// Evaluates the variables and locals that `expr` needs, each after those that it needs in
    /// turn. The stack is explicit, as a chain of locals may be of any length.
    fn prepare(&self, expr: &Expr) -> Result<(), Diagnostics> {
        let mut stack = references(expr)?;
        let mut waiting = HashSet::new();
        while let Some(reference) = stack.pop() {
            let subject = reference.subject.clone();
            let value = match &subject {
                _ if self.is_known(&reference) => continue,
                Subject::Variable(name) => {
                    self.variable(declared(&self.module.variables, name, &reference)?)?
                }
                Subject::Local(name) => {
                    let local = declared(&self.module.locals, name, &reference)?;
                    let mut needed = references(&local.expr)?;
                    needed.retain(|it| !self.is_known(it));
                    if needed.is_empty() {
                        Evaluator::new(self).eval(&local.expr)?
                    } else if waiting.insert(name.clone()) {
                        stack.push(reference);
                        stack.extend(needed);
                        continue;
                    } else {
                        let error = Diagnostic::error(format!("{subject} depends on itself"));
                        return Err(error.at(&local.span).into());
                    }
                }
                Subject::PathModule => self.module.dir.as_str().into(),
                Subject::PathRoot => ".".into(),
                Subject::PathCwd => {
                    let dir = std::path::absolute(&self.options.dir).unwrap_or_default();
                    dir.to_string_lossy().trim_end_matches('/').into()
                }
                Subject::Workspace if self.options.workspace.is_empty() => "default".into(),
                Subject::Workspace => self.options.workspace.as_str().into(),
                _ => return Err(too_early(&subject.to_string()).at(&reference.span).into()),
            };
            self.known.borrow_mut().insert(subject, value);
        }
        Ok(())
    }

    fn is_known(&self, reference: &Reference) -> bool {
        self.known.borrow().contains_key(&reference.subject)
    }

    fn variable(&self, variable: &Variable) -> Result<Value, Diagnostics> {
        let given = match self.caller {
            None => self.options.inputs.value_of(variable)?,
            Some((caller, call)) => {
                call.arguments.get(&variable.name).map(|it| caller.eval(&it.expr)).transpose()?
            }
        };
        let error = |summary: &str, detail: String| {
            let summary = format!("var.{} {summary}", variable.name);
            Diagnostic::error(summary).detail(detail).at(&variable.span)
        };
        let value = match given.filter(|value| variable.nullable || !value.is_null()) {
            Some(value) => variable.convert(&value).map_err(|why| {
                error("has an invalid value", format!("It is not of its type: {why}."))
            })?,
            None => variable.default.clone().ok_or_else(|| {
                error("has no value", "A module's source or the backend needs it.".to_owned())
            })?,
        };
        let mut marks = Marks::empty();
        marks.set(Marks::SENSITIVE, variable.sensitive);
        marks.set(Marks::EPHEMERAL, variable.ephemeral);
        Ok(value.with_marks(marks))
    }
}

impl Scope for Early<'_> {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        let value = self.known.borrow().get(&reference.subject).cloned();
        value.ok_or_else(|| too_early(&reference.subject.to_string()).at(&reference.span))
    }

    fn context(&self) -> &Context {
        &self.context
    }
}

fn references(expr: &Expr) -> Result<Vec<Reference>, Diagnostics> {
    let mut problems = Diagnostics::new();
    let references = expr.references(&mut problems);
    problems.or(references)
}

fn declared<'a, T>(
    all: &'a BTreeMap<Name, T>,
    name: &str,
    reference: &Reference,
) -> Result<&'a T, Diagnostic> {
    all.get(name).ok_or_else(|| {
        let error = Diagnostic::error(format!("{} is not declared", reference.subject));
        error.suggest(name, all.keys()).at(&reference.span)
    })
}

fn too_early(what: &str) -> Diagnostic {
    Diagnostic::error(format!("{what} is not known early enough")).awaiting_value().detail(
        "A module's source and version, and the backend's settings, are needed before any plan. \
         They may use only variables, locals, path.* and terraform.workspace.",
    )
}
