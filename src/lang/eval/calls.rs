//! Function calls: built-in, a provider's, and `try` and `can`, which evaluate their own arguments.

use std::sync::Arc;

use super::limits::Budget;
use super::{CallFailure, Evaluation, ProviderCall, Scope};
use crate::diag::{Diagnostic, Diagnostics, Source, Span};
use crate::lang::expr::Call;
use crate::lang::functions::{self, Templates};
use crate::lang::{Expr, parse_template};
use crate::value::{Kind, Marks, Type, Value};

/// What reading and parsing a template counts for, in steps of a loop.
const TEMPLATE_STEPS: usize = 100;

impl Evaluation<'_> {
    pub(super) fn call(&mut self, call: &Call, span: &Span) -> Value {
        let Some(scope) = self.scope else {
            return self.error(
                span,
                "A function call is not allowed here",
                "This must be a constant.",
            );
        };
        match call.name.strip_prefix("core::").unwrap_or(&call.name) {
            "try" => self.call_with_exprs(Self::first_success, call, span),
            "can" => self.call_with_exprs(Self::succeeds, call, span),
            _ => self.call_with_values(scope, call, span),
        }
    }

    fn call_with_exprs(
        &mut self,
        function: fn(&mut Self, &[Expr], &Span) -> Value,
        call: &Call,
        span: &Span,
    ) -> Value {
        let Some((last, earlier)) = call.args.split_last().filter(|_| call.expand) else {
            return function(self, &call.args, span);
        };
        let Some(values) = self.expand(last) else { return Value::DYNAMIC };
        let literals = values.into_iter().map(|value| Expr::literal(value, last.span().clone()));
        function(self, &earlier.iter().cloned().chain(literals).collect::<Vec<_>>(), span)
    }

    fn call_with_values(&mut self, scope: &dyn Scope, call: &Call, span: &Span) -> Value {
        let function = functions::find(&call.name);
        let dialect = scope.dialect().filter(|it| it.has_function(&call.name));
        if function.is_none() && call.provider().is_none() && dialect.is_none() {
            let problem =
                Diagnostic::error(format!("There is no function named \"{}\"", call.name));
            let known = functions::names().chain(["try", "can"]);
            return self.fail(problem.suggest(&call.name, known).at(&call.name_span));
        }
        let Some(args) = self.arguments(call) else { return Value::DYNAMIC };
        let renderer = Renderer { scope, budget: self.budget, span };
        let result = match (dialect, function) {
            (Some(dialect), _) => match dialect.call(&call.name, &args) {
                Ok(value) => Ok(value),
                Err(CallFailure::Caught(message)) => {
                    Err(functions::Error { argument: None, message })
                }
                Err(CallFailure::Fatal(problems)) => return self.abort(problems, span),
            },
            (None, Some(function)) => function.call(args, scope.context(), &renderer),
            (None, None) => call_provider(scope, call, &args),
        };
        result.unwrap_or_else(|functions::Error { argument, message }| {
            let at = argument
                .and_then(|at| call.args.get(at).or(call.args.last().filter(|_| call.expand)));
            let detail = if self.veiled { HIDDEN.into() } else { message };
            let summary = match at {
                Some(_) => format!("Invalid argument to {}", call.name),
                None => format!("The call to {} failed", call.name),
            };
            self.error(at.map_or(span, Expr::span), summary, detail)
        })
    }

    /// `None` if an argument failed, or it is not yet known how many there are.
    fn arguments(&mut self, call: &Call) -> Option<Vec<Value>> {
        let before = self.errors.len();
        let (plain, expanded) = call.args.split_at(call.args.len() - usize::from(call.expand));
        let mut args = self.eval_each(plain);
        for expr in expanded {
            args.extend(self.expand(expr)?);
        }
        (self.errors.len() == before).then_some(args)
    }

    /// The arguments that `expr...` stands for.
    fn expand(&mut self, expr: &Expr) -> Option<Vec<Value>> {
        let value = self.eval(expr);
        let found = match value.kind() {
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
                return Some(items.iter().map(|it| it.clone().with_marks(value.marks())).collect());
            }
            Kind::Unknown(ty, _) if ty.is_dynamic() || ty.is_sequence() => return None,
            Kind::Null(_) => "null".into(),
            _ => value.ty().describe(),
        };
        let detail = "`...` takes a list, set or tuple.";
        self.error(expr.span(), format!("Cannot expand {found} into arguments"), detail);
        None
    }

    /// `try`. A value with unknown parts might yet fail, so the result is then wholly unknown.
    fn first_success(&mut self, args: &[Expr], span: &Span) -> Value {
        let Some((last, earlier)) = args.split_last() else {
            return self.error(span, "The call to try failed", "It needs at least one argument.");
        };
        let mut attempts = earlier.iter().map(|arg| self.quietly(|it| it.eval(arg)));
        let value = match attempts.find(|(_, succeeded)| *succeeded) {
            Some((value, _)) => value,
            None => {
                let (value, errors) = self.apart(|it| it.eval(last));
                if let Some(mut error) = errors.into_iter().next() {
                    error.detail += if error.detail.is_empty() { "" } else { " " };
                    error.detail += "No argument of try succeeded, and this is its last.";
                    return self.fail(error);
                }
                value
            }
        };
        if value.is_wholly_known() {
            return value;
        }
        Value::DYNAMIC.with_marks(value.deep_marks() & Marks::EPHEMERAL)
    }

    /// `can`.
    fn succeeds(&mut self, args: &[Expr], span: &Span) -> Value {
        let [only] = args else {
            return self.error(span, "The call to can failed", "It takes exactly one argument.");
        };
        match self.quietly(|it| it.eval(only)) {
            (value, true) if !value.is_wholly_known() => Value::unknown(Type::Bool),
            (_, succeeded) => succeeded.into(),
        }
    }
}

const HIDDEN: &str = "The reason is not shown, as it might reveal a sensitive value.";

fn call_provider(
    scope: &dyn Scope,
    call: &Call,
    args: &[Value],
) -> Result<Value, functions::Error> {
    let (provider, rest) = call.provider().unwrap_or_default();
    let (alias, function) =
        rest.split_once("::").map_or((None, rest), |(alias, it)| (Some(alias), it));
    let marks = args.iter().map(Value::deep_marks).collect::<Marks>();
    let args = args.iter().map(Value::unmarked_deep).collect();
    match scope.call_provider(ProviderCall { provider, alias, function, args }) {
        Ok(value) => Ok(value.with_marks(marks)),
        Err(error) if marks.hides() => Err(functions::Error { message: HIDDEN.into(), ..error }),
        Err(error) => Err(error),
    }
}

/// Evaluates templates for `templatefile` and `templatestring`, on the caller's budget.
struct Renderer<'a> {
    scope: &'a dyn Scope,
    budget: &'a Budget,
    span: &'a Span,
}

impl Templates for Renderer<'_> {
    fn render(&self, source: Arc<Source>, variables: &Value) -> Result<Value, Diagnostics> {
        if !self.budget.spend(TEMPLATE_STEPS + source.text.len() / 256, self.span) {
            return Ok(Value::DYNAMIC);
        }
        let template = parse_template(&source)?;
        let given = variables.as_entries().into_iter().flatten();
        let bindings: Vec<_> = given.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut used = template.free_names().into_iter();
        if let Some((name, span)) = used.find(|(name, _)| variables.get(name).is_none()) {
            let problem = Diagnostic::error(format!("The template is not given \"{name}\""))
                .detail("A template sees only the variables that are passed to it.")
                .suggest(&name, bindings.iter().map(|(given, _)| given));
            return Err(problem.at(&span).into());
        }
        Evaluation::new(Some(self.scope), self.budget, bindings).finish(&template)
    }
}
