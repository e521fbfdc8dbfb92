//! Module calls, variables, local values and outputs.

use super::checks::Checked;
use super::{Frame, Outcome, Pass, Phase};
use crate::addr::{ModulePath, Name};
use crate::config::{Module, Output, Variable};
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::state::{self, State};
use crate::value::{Marks, Value, json};

impl<'a> Pass<'a> {
    pub(super) fn expand_call(&self, path: &ModulePath) -> Outcome {
        let (Some((parent, name)), Some(call)) = (path.parent(), self.config.call(path)) else {
            return Ok(());
        };
        let mut frames = Vec::new();
        for caller in self.frames(&parent).iter() {
            caller.call(name, self.module(path), self.scope(caller).expand(&call.repetition)?);
            frames.extend(caller.children(name));
        }
        self.frames.borrow_mut().insert(path.clone(), frames.into());
        Ok(())
    }

    pub(super) fn variable(&self, path: &ModulePath, name: &Name) -> Outcome {
        let variable = &self.module(path).variables[name];
        let (Some((parent, call_name)), Some(call)) = (path.parent(), self.config.call(path))
        else {
            let given = match self.phase {
                Phase::Validate => Some(Value::unknown(variable.ty.without_optional())),
                Phase::Plan | Phase::Apply => self.variables.get(name).cloned(),
            };
            self.root.variables.set(name, accept(variable, given, &variable.span)?);
            return Ok(());
        };
        let argument = call.arguments.get(name).map(|argument| &argument.expr);
        let span = argument.map_or(&call.span, |expr| expr.span());
        for caller in self.frames(&parent).iter() {
            for frame in caller.children(call_name) {
                let scope = self.scope(caller).within(frame.each.clone());
                let given = argument.map(|expr| scope.eval(expr)).transpose()?;
                frame.variables.set(name, self.counted(accept(variable, given, span)?, span)?);
                if self.phase == Phase::Validate {
                    // Only its own rules see the value. The rest of the module must hold for any.
                    self.validation(path, name)?;
                    let any = Value::unknown(variable.ty.without_optional());
                    frame.variables.set(name, any.with_marks(own_marks(variable)));
                }
            }
        }
        Ok(())
    }

    pub(super) fn validation(&self, path: &ModulePath, name: &Name) -> Outcome {
        let variable = &self.module(path).variables[name];
        let argument = self.config.call(path).and_then(|call| call.arguments.get(name));
        let judged = self.in_each(path, Checked::Variable(name), |frame| {
            self.scope(frame).judge(Checked::Variable(name), &variable.validations)
        });
        // The mistake is where the value is given, and not in the rule.
        judged.map_err(|failures| match argument {
            Some(argument) => failures.into_iter().map(|it| it.at(argument.expr.span())).collect(),
            None => failures,
        })
    }

    pub(super) fn local(&self, path: &ModulePath, name: &Name) -> Outcome {
        let local = &self.module(path).locals[name];
        for frame in self.frames(path).iter() {
            let value = self.scope(frame).eval(&local.expr)?;
            frame.locals.set(name, self.counted(value, local.expr.span())?);
        }
        Ok(())
    }

    pub(super) fn output(&self, path: &ModulePath, name: &Name) -> Outcome {
        let output = &self.module(path).outputs[name];
        self.in_each(path, Checked::Output(name), |frame| {
            let scope = self.scope(frame);
            scope.judge(Checked::Output(name), &output.preconditions)?;
            let value = expose(output, scope.eval(&output.expr)?, path)?;
            if path.is_root() {
                self.count_object(&value, Some(&output.span))?;
            }
            frame.outputs.set(name, self.counted(value, &output.span)?);
            Ok(())
        })?;
        if let Some((parent, call)) = path.parent() {
            self.frames(&parent).iter().for_each(|caller| caller.publish_call(call));
        }
        Ok(())
    }

    pub(super) fn check_block(&self, path: &ModulePath, name: &Name) -> Outcome {
        let asserts = &self.module(path).checks[name].asserts;
        self.in_each(path, Checked::Block(name), |frame| {
            self.scope(frame).judge(Checked::Block(name), asserts)
        })
    }

    /// A variable of the root module, once it has been evaluated.
    pub fn root_variable(&self, name: &str) -> Value {
        self.root.variables.get(name)
    }

    /// An output of the root module, once it has been evaluated.
    pub fn root_output(&self, name: &str) -> Value {
        self.root.outputs.get(name)
    }

    /// Stores an output of the root module. One that is unknown keeps its last value.
    pub fn store_output(&self, state: &mut State, name: &Name, value: &Value) {
        match self.config.root().outputs.get(name).filter(|_| !value.is_null()) {
            Some(_) if value.is_unknown() => {}
            Some(output) => {
                let (sensitive, deprecated) = (output.sensitive, output.deprecated.clone());
                let value = value.unknown_as_null();
                state.outputs.insert(name.clone(), state::Output { value, sensitive, deprecated });
            }
            None => drop(state.outputs.remove(name)),
        }
    }

    fn module(&self, path: &ModulePath) -> &'a Module {
        &self.config.modules[path]
    }

    /// Works on a block that has conditions in every instance of its module, whichever fail.
    fn in_each(
        &self,
        path: &ModulePath,
        checked: Checked<'_>,
        work: impl Fn(&Frame<'a>) -> Outcome,
    ) -> Outcome {
        self.checks.reach(path, checked);
        let mut failures = Diagnostics::new();
        for frame in self.frames(path).iter() {
            self.within_budget()?;
            failures.keep(work(frame));
        }
        failures.or(())
    }
}

/// The value that a variable takes when it is `given` this at `span`.
fn accept(variable: &Variable, given: Option<Value>, span: &Span) -> Result<Value, Diagnostic> {
    let Variable { name, default, .. } = variable;
    let refuse = |what: &str, detail: String| {
        Diagnostic::error(format!("The variable \"{name}\" {what}")).detail(detail).at(span)
    };
    let value = match (given, default) {
        (Some(given), None) if given.is_null() && !variable.nullable => {
            return Err(refuse(
                "may not be null",
                "It has `nullable = false` and no default.".into(),
            ));
        }
        (Some(given), Some(default)) if given.is_null() && !variable.nullable => default.clone(),
        (Some(given), _) => {
            let given = given.with_marks(own_marks(variable));
            let converted = variable.convert(&given);
            converted.map_err(|why| {
                refuse("has the wrong type", format!("The value does not fit: {why}."))
            })?
        }
        (None, Some(default)) => default.clone(),
        (None, None) => {
            return Err(refuse("has no value", "It has no default, so give it one.".into()));
        }
    };
    if !variable.ephemeral && value.deep_marks().contains(Marks::EPHEMERAL) {
        let detail = "Declare it with `ephemeral = true` to pass it this value.";
        return Err(refuse("is not ephemeral", detail.into()));
    }
    Ok(value.with_marks(own_marks(variable)))
}

fn own_marks(variable: &Variable) -> Marks {
    declared_marks(variable.sensitive, variable.ephemeral)
}

fn declared_marks(sensitive: bool, ephemeral: bool) -> Marks {
    let mut marks = Marks::empty();
    marks.set(Marks::SENSITIVE, sensitive);
    marks.set(Marks::EPHEMERAL, ephemeral);
    marks
}

/// The value of an output as its readers get it.
fn expose(output: &Output, value: Value, module: &ModulePath) -> Result<Value, Diagnostic> {
    let declared = declared_marks(output.sensitive, output.ephemeral);
    let undeclared = value.deep_marks() - declared;
    let (what, detail) = if undeclared.contains(Marks::EPHEMERAL) {
        ("an ephemeral", "Only a child module's output with `ephemeral = true` may.")
    } else if undeclared.contains(Marks::SENSITIVE) && module.is_root() {
        ("a sensitive", "If that is meant, add `sensitive = true`.")
    } else if module.is_root()
        && value.is_wholly_known()
        && json::encode(&value, value.ty()).is_err()
    {
        ("an infinite", "A state file cannot hold one.")
    } else {
        return Ok(value.with_marks(declared));
    };
    let summary = format!("The output \"{}\" holds {what} value", output.name);
    Err(Diagnostic::error(summary).detail(detail).at(&output.span))
}
