//! The evaluator.
//!
//! A part that fails reports once and gives an unknown value, and evaluation goes on. That
//! placeholder has a type where one is known, because the branch of a conditional that is not taken
//! may fail and still decide the type of the result.

mod access;
mod calls;
mod collections;
mod conditional;
mod limits;
mod operators;
mod template;

use self::limits::Budget;
use super::expr::{Access, Form};
use super::functions::{self, Context};
use super::{Expr, Reference};
use crate::addr::Name;
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::value::{Step, Type, Value, ValueError};

/// What an expression can see beyond itself.
pub trait Scope {
    /// The value of the reference's whole subject; the evaluator applies its steps. A module's value
    /// need hold only the output that [`Reference::attribute`] names, if it names one.
    ///
    /// `try` and `can` do not hide an error from here. For something that has already failed and
    /// been reported, give [`Value::DYNAMIC`].
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic>;

    fn context(&self) -> &Context;

    /// Whether the result is no longer wanted. Asked at each step of a loop.
    fn is_stopped(&self) -> bool {
        false
    }

    fn call_provider(&self, call: ProviderCall<'_>) -> Result<Value, functions::Error> {
        let message = format!("The functions of \"{}\" are not available here.", call.provider);
        Err(functions::Error { argument: None, message })
    }

    /// The language that the expression is written in, if that is not Terraform's.
    fn dialect(&self) -> Option<&dyn Dialect> {
        None
    }
}

/// A language with Terraform's expressions, but with other names and more functions.
pub trait Dialect {
    /// The value of a name. It need hold only what `path` leads to, which lists the attributes that
    /// follow the name. `try` and `can` do not hide an error from here.
    fn variable(&self, name: &str, path: &[Name]) -> Result<Value, Diagnostics>;

    /// Such a function takes the place of Terraform's of the same name.
    fn has_function(&self, name: &str) -> bool;

    fn call(&self, name: &str, args: &[Value]) -> Result<Value, CallFailure>;
}

/// Why a function of a [`Dialect`] has failed.
pub enum CallFailure {
    /// `try` and `can` catch this failure. It is told in whole sentences.
    Caught(String),
    Fatal(Diagnostics),
}

/// `provider::PROVIDER::FUNCTION(args)` or `provider::PROVIDER::ALIAS::FUNCTION(args)`.
pub struct ProviderCall<'a> {
    /// The provider's local name in the module.
    pub provider: &'a str,
    pub alias: Option<&'a str>,
    pub function: &'a str,
    /// Unmarked, but otherwise as evaluated: of any number and type, and perhaps unknown.
    pub args: Vec<Value>,
}

/// A scope, and the names bound on top of it.
#[derive(Clone)]
pub struct Evaluator<'a> {
    scope: &'a dyn Scope,
    bindings: Vec<(Name, Value)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: &'a dyn Scope) -> Self {
        Self { scope, bindings: Vec::new() }
    }

    /// An evaluator in which `name` is `value`, as for the iterator of a `dynamic` block.
    pub fn bind(&self, name: impl Into<Name>, value: Value) -> Self {
        let mut inner = self.clone();
        inner.bindings.push((name.into(), value));
        inner
    }

    pub fn eval(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        evaluate(Some(self.scope), self.bindings.clone(), expr)
    }

    /// Evaluates and converts. The result may be null, unknown or marked.
    pub fn eval_as(&self, expr: &Expr, ty: &Type) -> Result<Value, Diagnostics> {
        self.eval(expr)?.convert(ty).map_err(|error| unsuitable(&error).at(expr.span()).into())
    }

    /// On failure, reports and gives an unknown value, so that one mistake gives one message.
    pub fn eval_or_unknown(&self, expr: &Expr, diagnostics: &mut Diagnostics) -> Value {
        diagnostics.keep(self.eval(expr)).unwrap_or(Value::DYNAMIC)
    }
}

impl Expr {
    /// The value of an expression that may use no references and no functions. A JSON string is
    /// then plain text, not a template.
    pub fn constant(&self) -> Result<Value, Diagnostics> {
        evaluate(None, Vec::new(), self)
    }
}

fn evaluate(
    scope: Option<&dyn Scope>,
    bindings: Vec<(Name, Value)>,
    expr: &Expr,
) -> Result<Value, Diagnostics> {
    let budget = Budget::default();
    let result = Evaluation::new(scope, &budget, bindings).finish(expr);
    budget.into_fatal().map_or(result, |fatal| Err(fatal.into()))
}

/// One evaluation of one expression or template file.
struct Evaluation<'a> {
    /// `None` for a constant.
    scope: Option<&'a dyn Scope>,
    budget: &'a Budget,
    /// The innermost is last.
    bindings: Vec<(Name, Value)>,
    errors: Vec<Diagnostic>,
    /// Set while errors will be thrown away, so that no effort goes into suggestions.
    quiet: bool,
    /// Set inside a loop over a marked collection. Its elements carry no marks, yet no message may
    /// quote them.
    veiled: bool,
}

impl<'a> Evaluation<'a> {
    fn new(scope: Option<&'a dyn Scope>, budget: &'a Budget, bindings: Vec<(Name, Value)>) -> Self {
        Self { scope, budget, bindings, errors: Vec::new(), quiet: false, veiled: false }
    }

    fn finish(mut self, expr: &Expr) -> Result<Value, Diagnostics> {
        let value = self.eval(expr);
        self.errors.into_iter().collect::<Diagnostics>().or(value)
    }

    fn eval(&mut self, expr: &Expr) -> Value {
        match expr.form() {
            Form::Literal(value) => value.clone(),
            _ => self.budget.within_limits(expr, || self.eval_form(expr)),
        }
    }

    fn eval_form(&mut self, expr: &Expr) -> Value {
        match expr.form() {
            Form::Literal(value) => value.clone(),
            Form::Key(name) => name.clone().into(),
            Form::Variable { name, accesses, reference } => {
                self.variable(expr, name, accesses, reference)
            }
            Form::Postfix(base, accesses) => {
                let base = self.eval(base);
                self.access_all(base, accesses)
            }
            Form::Parenthesised(inner) => self.eval(inner),
            Form::Tuple(items) => Value::tuple(self.eval_each(items)),
            Form::Object(items) => self.object(items, false),
            Form::JsonObject(items) => self.object(items, true),
            Form::Template(pieces) => self.template(pieces, expr.span()),
            Form::Call(call) => self.call(call, expr.span()),
            Form::Negate(operand) => self.negate(operand),
            Form::Not(operand) => self.not(operand),
            Form::Binary(first, rest) => self.binary(first, rest),
            Form::Conditional { condition, then, otherwise } => {
                self.conditional(condition, then, otherwise)
            }
            Form::For(it) => self.for_expr(it),
            Form::JsonString { text, .. } if self.scope.is_none() => text.clone().into(),
            Form::JsonString { template: Ok(template), .. } => self.eval(template),
            Form::JsonString { template: Err(problem), .. } => self.fail((**problem).clone()),
        }
    }

    fn variable(
        &mut self,
        expr: &Expr,
        name: &Name,
        accesses: &[Access],
        reference: &Result<Reference, Box<Diagnostic>>,
    ) -> Value {
        if let Some((_, value)) = self.bindings.iter().rfind(|(bound, _)| bound == name) {
            return self.access_all(value.clone(), accesses);
        }
        let Some(scope) = self.scope else {
            return self.fail(
                Diagnostic::error("A reference is not allowed here")
                    .detail("This must be a constant. If it is meant as text, put it in quotes.")
                    .at(expr.span()),
            );
        };
        if let Some(dialect) = scope.dialect() {
            let path = accesses.iter().map_while(|access| match access.as_step()? {
                Step::Attr(name) | Step::Key(name) => Some(name),
                Step::Index(_) => None,
            });
            return match dialect.variable(name, &Vec::from_iter(path)) {
                Ok(value) => self.access_all(value, accesses),
                Err(problems) => self.abort(problems, expr.span()),
            };
        }
        let resolved = match reference {
            Ok(reference) => scope
                .resolve(reference)
                .map(|value| (value, reference.subject.steps_taken(name)))
                .map_err(|problem| problem.or_at(&reference.span)),
            Err(problem) => {
                Err((**problem).clone().suggest(name, self.bindings.iter().map(|(it, _)| it)))
            }
        };
        match resolved {
            Ok((value, taken)) => self.access_all(value, &accesses[taken..]),
            Err(problem) => self.budget.abort(problem),
        }
    }

    /// Counts a step of a loop, and says whether to go on.
    fn step(&self, span: &Span) -> bool {
        if self.scope.is_some_and(Scope::is_stopped) {
            self.budget.abort(Diagnostic::stopped());
        }
        self.budget.spend(1, span)
    }

    /// Ends the whole evaluation with the first of `problems`.
    fn abort(&self, problems: Diagnostics, span: &Span) -> Value {
        let first = problems.into_iter().find(Diagnostic::is_error);
        self.budget.abort(first.unwrap_or_else(Diagnostic::stopped).or_at(span))
    }

    fn fail(&mut self, problem: Diagnostic) -> Value {
        self.errors.push(problem);
        Value::DYNAMIC
    }

    fn error(
        &mut self,
        span: &Span,
        summary: impl Into<String>,
        detail: impl Into<String>,
    ) -> Value {
        self.fail(Diagnostic::error(summary).detail(detail).at(span))
    }

    /// Runs `part` and hands back its errors, for the caller to keep or drop.
    fn apart(&mut self, part: impl FnOnce(&mut Self) -> Value) -> (Value, Vec<Diagnostic>) {
        let before = self.errors.len();
        let value = part(self);
        (value, self.errors.split_off(before))
    }

    /// Runs `part` and drops its errors, saying only whether there were none.
    fn quietly(&mut self, part: impl FnOnce(&mut Self) -> Value) -> (Value, bool) {
        let was_quiet = std::mem::replace(&mut self.quiet, true);
        let (value, errors) = self.apart(part);
        self.quiet = was_quiet;
        (value, errors.is_empty())
    }

    /// Converts a value that may not be null. On failure, reports it as an invalid `role`.
    fn require(&mut self, value: &Value, ty: &Type, role: &str, span: &Span) -> Value {
        let converted = match value.is_null() {
            true => Err(ValueError::new(format!("expected {}, found null", ty.describe()))),
            false => value.convert(ty),
        };
        converted.unwrap_or_else(|error| {
            self.error(span, format!("Invalid {role}"), sentence(&error));
            Value::unknown(ty.clone()).with_marks(value.marks())
        })
    }

    fn eval_required(&mut self, expr: &Expr, ty: &Type, role: &str) -> Value {
        let value = self.eval(expr);
        self.require(&value, ty, role, expr.span())
    }

    /// Whether a message may quote the value.
    fn may_show(&self, value: &Value) -> bool {
        !self.veiled && !value.marks().hides()
    }
}

fn unsuitable(error: &ValueError) -> Diagnostic {
    Diagnostic::error("The value has the wrong type").detail(sentence(error))
}

/// The error with a capital and a full stop.
pub(super) fn sentence(error: &ValueError) -> String {
    let mut text = format!("{error}.");
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    text
}
