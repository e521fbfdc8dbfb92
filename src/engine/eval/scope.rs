//! What names mean at one place in the configuration.

use super::{Each, Frame, Outcome, Pass, Phase};
use crate::diag::Diagnostic;
use crate::engine::evaluation::Values;
use crate::lang::{self, Evaluator, Expr, ProviderCall, Reference, Subject, functions};
use crate::provider::Parameter;
use crate::value::{Marks, Type, Value};

#[derive(Clone)]
pub(in crate::engine) struct Scope<'r, 'a> {
    pub run: &'r Pass<'a>,
    pub frame: &'r Frame<'a>,
    each: Each,
    this: Option<Value>,
}

impl<'a> Pass<'a> {
    pub fn scope<'r>(&'r self, frame: &'r Frame<'a>) -> Scope<'r, 'a> {
        Scope { run: self, frame, each: Each::None, this: None }
    }
}

impl Scope<'_, '_> {
    /// The scope inside one instance of a block.
    pub fn within(&self, each: Each) -> Self {
        Self { each, ..self.clone() }
    }

    /// The scope in which `self` is `value`.
    pub fn with_self(&self, value: Value) -> Self {
        Self { this: Some(value), ..self.clone() }
    }

    pub fn eval(&self, expr: &Expr) -> Outcome<Value> {
        Evaluator::new(self).eval(expr)
    }

    pub fn eval_as(&self, expr: &Expr, ty: &Type) -> Outcome<Value> {
        Evaluator::new(self).eval_as(expr, ty)
    }

    /// The value of every name of the module instance.
    pub fn values(&self) -> Values {
        let module = self.frame.module;
        let subjects = (module.variables.keys().cloned().map(Subject::Variable))
            .chain(module.locals.keys().cloned().map(Subject::Local))
            .chain(module.resources.keys().cloned().map(Subject::Resource))
            .chain(module.calls.keys().cloned().map(Subject::Module))
            .chain([Subject::PathModule, Subject::PathRoot, Subject::PathCwd, Subject::Workspace]);
        let named =
            subjects.filter_map(|subject| self.value(&subject).ok().map(|it| (subject, it)));
        let (expansions, each) = (self.frame.expansions(), self.frame.each.clone());
        Values { named: named.collect(), expansions, each }
    }

    /// The error says in which place alone the subject has a meaning.
    fn value(&self, subject: &Subject) -> Result<Value, &'static str> {
        let Self { run, frame, .. } = self;
        Ok(match (subject, &self.each) {
            (Subject::Variable(name), _) => frame.variables.get(name),
            (Subject::Local(name), _) => frame.locals.get(name),
            (Subject::Resource(resource), _) => frame.resource(resource),
            (Subject::Module(name), _) => frame.module_value(name),
            (Subject::CountIndex, Each::Index(value))
            | (Subject::EachKey, Each::Entry { key: value, .. })
            | (Subject::EachValue, Each::Entry { value, .. }) => value.clone(),
            (Subject::CountIndex, _) => return Err("a block that has `count`"),
            (Subject::EachKey | Subject::EachValue, _) => {
                return Err("a block that has `for_each`");
            }
            (Subject::This, _) => {
                self.this.clone().ok_or("a provisioner, connection or postcondition")?
            }
            (Subject::PathModule, _) => frame.module.dir.as_str().into(),
            (Subject::PathRoot, _) => run.config.root().dir.as_str().into(),
            (Subject::PathCwd, _) => run.engine.cwd.to_string_lossy().as_ref().into(),
            (Subject::Workspace, _) => run.engine.workspace.as_str().into(),
            (Subject::Applying, _) => match run.phase {
                Phase::Validate => Value::unknown(Type::Bool),
                phase => Value::bool(phase == Phase::Apply),
            }
            .with_marks(Marks::EPHEMERAL),
        })
    }
}

impl lang::Scope for Scope<'_, '_> {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        self.value(&reference.subject).map_err(|place| {
            let summary = format!("`{}` has no meaning here", reference.subject);
            Diagnostic::error(summary)
                .detail(format!("It can be used only in {place}."))
                .at(&reference.span)
        })
    }

    /// An apply finishes its expressions, as an object may be waiting to be recorded.
    fn is_stopped(&self) -> bool {
        self.run.phase != Phase::Apply && self.run.engine.interrupt.is_cancelled()
    }

    fn context(&self) -> &functions::Context {
        &self.run.functions
    }

    fn call_provider(&self, call: ProviderCall<'_>) -> Result<Value, functions::Error> {
        let fail = |message| functions::Error { argument: None, message };
        let ProviderCall { provider: local, function: name, args, .. } = call;
        let provider = self.frame.module.provider(local);
        let declared = provider.is_builtin() || self.frame.module.requirements.contains_key(local);
        let schema = self.run.schemas.get(&provider).filter(|_| declared).ok_or_else(|| {
            fail(format!("The module must list \"{local}\" in required_providers to call it."))
        })?;
        let function = schema.functions.get(name).ok_or_else(|| {
            let missing = Diagnostic::error("")
                .detail(format!("The provider {} has no function \"{name}\".", provider.short()));
            fail(missing.suggest(name, schema.functions.keys()).detail)
        })?;
        let fixed = function.parameters.len();
        if args.len() < fixed || (args.len() > fixed && function.variadic.is_none()) {
            let more = if function.variadic.is_some() { " or more" } else { "" };
            return Err(fail(format!("It takes {fixed}{more} arguments, not {}.", args.len())));
        }
        let parameters = function.parameters.iter().chain(function.variadic.iter().cycle());
        let fitted =
            args.iter().zip(parameters.clone()).enumerate().map(|(at, (value, parameter))| {
                fit(value, parameter)
                    .map_err(|message| functions::Error { argument: Some(at), message })
            });
        let args = fitted.collect::<Result<Vec<_>, _>>()?;
        if args
            .iter()
            .zip(parameters)
            .any(|(it, wants)| !wants.allow_unknown && !it.is_wholly_known())
        {
            return Ok(Value::unknown(function.returns.clone()));
        }
        // Evaluation is synchronous. The work is done on the pool's threads, so this one may wait.
        futures::executor::block_on(tokio::task::unconstrained(async {
            let client = self.run.providers.unconfigured(&provider).await;
            let result =
                client.map_err(|failure| fail(failure.to_string()))?.call(name, &args).await;
            result.map_err(|it| functions::Error { argument: it.argument, message: it.message })
        }))
    }
}

fn fit(value: &Value, parameter: &Parameter) -> Result<Value, String> {
    let name = &parameter.name;
    if value.is_null() && !parameter.allow_null {
        return Err(format!("The argument \"{name}\" may not be null."));
    }
    value
        .convert(&parameter.ty)
        .map_err(|why| format!("The argument \"{name}\" does not fit: {why}."))
}
