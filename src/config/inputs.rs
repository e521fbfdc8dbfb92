//! Values for the root module's variables, from every source.

use std::collections::BTreeMap;
use std::path::Path;

use super::files::{Disk, read_file};
use super::{Module, Setting, Variable};
use crate::addr::Name;
use crate::diag::{Diagnostic, Diagnostics, Source, Span};
use crate::lang;
use crate::sandbox::{self, SourceDir};
use crate::value::{Marks, Value};

/// How many undeclared variables in files get a warning each.
const MAX_WARNINGS: usize = 3;

/// What was given for the root module's variables. What is added later wins, so Terraform's
/// precedence is: environment, automatic files, then files and flags in their order.
#[derive(Clone, Default)]
pub struct Inputs(BTreeMap<Name, Input>);

/// Where a variable's value was given.
#[derive(Clone, PartialEq)]
pub enum InputOrigin {
    /// A line in a file of variables.
    Line(Span),
    /// Any other source, as messages name it: `spec.vars`, `Secret db`.
    Named(String),
}

#[derive(Clone)]
struct Input {
    given: Given,
    /// Names the source in messages.
    origin: String,
    if_undeclared: Undeclared,
}

#[derive(Clone)]
enum Given {
    /// How it is read depends on the variable's type.
    Text(String, Marks),
    Value(Value),
}

#[derive(Clone)]
enum Undeclared {
    Pass,
    Warn(Span),
    Fail,
}

impl Inputs {
    /// Takes the `TF_VAR_` variables. One that is not declared is passed over.
    pub fn add_environment(&mut self, environment: impl IntoIterator<Item = (String, String)>) {
        for (key, text) in environment {
            if let Some(name) = key.strip_prefix("TF_VAR_") {
                self.add_text(name, &text, Marks::empty(), &key);
            }
        }
    }

    /// Takes `terraform.tfvars`, its JSON twin and every `*.auto.tfvars[.json]` in `dir`.
    pub fn add_automatic_files(
        &mut self,
        dir: &Path,
        confine: Option<&SourceDir>,
    ) -> Result<(), Diagnostics> {
        let names = Disk { base: dir, confine }.list(".")?;
        let fixed = ["terraform.tfvars", "terraform.tfvars.json"].map(|name| names.get(name));
        let automatic =
            |name: &&String| name.ends_with(".auto.tfvars") || name.ends_with(".auto.tfvars.json");
        // macOS writes a file's metadata beside it, under its name with this prefix.
        let names = names.iter().filter(|name| !name.starts_with("._"));
        let mut all = fixed.into_iter().flatten().chain(names.filter(automatic));
        all.try_for_each(|name| self.add_file(dir, name, confine))
    }

    /// Takes the file `name`, relative to `dir`. A variable that is not declared is a warning.
    pub fn add_file(
        &mut self,
        dir: &Path,
        name: &str,
        confine: Option<&SourceDir>,
    ) -> Result<(), Diagnostics> {
        let is_secret = sandbox::is_secret(&dir.join(name), confine);
        let marks = if is_secret { Marks::SECRET } else { Marks::empty() };
        for (variable, Setting { value, span }) in read_settings(dir, name, confine)? {
            self.add(
                &variable,
                Given::Value(value.with_marks(marks)),
                name,
                Undeclared::Warn(span),
            );
        }
        Ok(())
    }

    /// Takes the `NAME=VALUE` of a `-var` flag. A variable that is not declared is an error.
    pub fn add_flag(&mut self, assignment: &str) -> Result<(), Diagnostic> {
        let Some((name, text)) = assignment.split_once('=') else {
            let error = Diagnostic::error(format!("-var {assignment:?} gives no value"));
            return Err(error.detail("Write -var NAME=VALUE."));
        };
        self.add(name, Given::Text(text.to_owned(), Marks::empty()), "-var", Undeclared::Fail);
        Ok(())
    }

    /// Takes a key of a Secret or ConfigMap, which is read as the environment's values are. With
    /// `marks`, no message quotes it. `origin` names it in messages: `Secret db`.
    pub fn add_text(&mut self, name: &str, text: &str, marks: Marks, origin: &str) {
        self.add(name, Given::Text(text.to_owned(), marks), origin, Undeclared::Pass);
    }

    /// Takes a typed value. A variable that is not declared is an error if `strict`.
    pub fn add_value(&mut self, name: &str, value: Value, origin: &str, strict: bool) {
        let if_undeclared = if strict { Undeclared::Fail } else { Undeclared::Pass };
        self.add(name, Given::Value(value), origin, if_undeclared);
    }

    fn add(&mut self, name: &str, given: Given, origin: &str, if_undeclared: Undeclared) {
        self.0.insert(name.into(), Input { given, origin: origin.to_owned(), if_undeclared });
    }

    /// The winning value of each variable that has one, parsed but not converted, and any warnings.
    pub fn resolve(
        &self,
        root: &Module,
    ) -> Result<(BTreeMap<Name, Value>, Diagnostics), Diagnostics> {
        let (mut values, mut problems) = (BTreeMap::new(), Diagnostics::new());
        let mut strays = Vec::new();
        for (name, input) in &self.0 {
            let summary = || format!("{} sets \"{name}\", which is not a variable", input.origin);
            let explain = |it: Diagnostic| {
                it.detail("The root module does not declare it.")
                    .suggest(name, root.variables.keys())
            };
            match (root.variables.get(name), &input.if_undeclared) {
                (Some(variable), _) => {
                    problems.extend(variable.deprecation(&variable.span));
                    values.extend(problems.keep(input.read(variable)).map(|it| (name.clone(), it)));
                }
                (None, Undeclared::Pass) => {}
                // The place is given in words: quoting the line would show the value.
                (None, Undeclared::Warn(span)) => {
                    let summary = format!("{span} sets \"{name}\", which is not a variable");
                    strays.push(explain(Diagnostic::warning(summary)));
                }
                (None, Undeclared::Fail) => problems.push(explain(Diagnostic::error(summary()))),
            }
        }
        if strays.len() > MAX_WARNINGS {
            let more = strays.drain(MAX_WARNINGS - 1..).count();
            strays.push(Diagnostic::warning(format!("{more} more values are for no variable")));
        }
        problems.extend(strays);
        if problems.has_errors() { Err(problems) } else { Ok((values, problems)) }
    }

    /// Where the winning value of each variable was given.
    pub fn origins(&self) -> BTreeMap<Name, InputOrigin> {
        let origin = |input: &Input| match &input.if_undeclared {
            Undeclared::Warn(span) => InputOrigin::Line(span.clone()),
            Undeclared::Pass | Undeclared::Fail => InputOrigin::Named(input.origin.clone()),
        };
        self.0.iter().map(|(name, input)| (name.clone(), origin(input))).collect()
    }

    pub(super) fn value_of(&self, variable: &Variable) -> Result<Option<Value>, Diagnostics> {
        self.0.get(&variable.name).map(|input| input.read(variable)).transpose()
    }
}

impl Input {
    fn read(&self, variable: &Variable) -> Result<Value, Diagnostics> {
        let (text, marks) = match &self.given {
            Given::Value(value) => return Ok(value.clone()),
            Given::Text(text, marks) => (text.as_str(), *marks),
        };
        // Text is itself, unless the declared type calls for more than a primitive.
        if variable.type_expr.is_none() || variable.ty.is_primitive() {
            return Ok(Value::from(text).with_marks(marks));
        }
        let source = Source::new(format!("var.{} from {}", variable.name, self.origin), text);
        match lang::parse_expression(&source).and_then(|expr| expr.constant()) {
            Ok(value) => Ok(value.with_marks(marks)),
            Err(_) if marks.hides() || variable.sensitive || variable.ephemeral => {
                let error = Diagnostic::error(format!("Cannot read {}", source.name));
                let detail = format!("It must be a constant of the type {}, in HCL.", variable.ty);
                Err(error.detail(detail).at(&variable.span).into())
            }
            Err(problems) => Err(problems),
        }
    }
}

/// Reads a file of constant arguments, such as `-backend-config` names, relative to `dir`.
pub fn read_settings(
    dir: &Path,
    name: &str,
    confine: Option<&SourceDir>,
) -> Result<BTreeMap<Name, Setting>, Diagnostics> {
    let values = lang::parse_values(&read_file(dir, name, confine)?)?.into_iter();
    Ok(values.map(|(it, value)| (it.name, Setting { value, span: it.name_span })).collect())
}
