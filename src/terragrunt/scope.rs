//! The names that an expression in one file may use: `local`, `include` and `dependency`.
//!
//! Each is evaluated only as far as an expression reads it. So finding a dependency's state runs
//! no command and reads no other state, unless its backend needs them.

use std::ptr;

use super::block::Settings;
use super::file::File;
use super::tree::{Include, Tree};
use super::{Result, dependency, exposed, functions};
use crate::addr::Name;
use crate::diag::{Diagnostic, Diagnostics};
use crate::lang::functions::Context;
use crate::lang::{Attribute, Block, CallFailure, Dialect, Evaluator, Expr, Reference, Scope};
use crate::value::Value;

#[derive(Clone, Copy)]
pub(super) struct FileScope<'a> {
    pub tree: &'a Tree<'a>,
    pub file: &'a File,
}

impl<'a> FileScope<'a> {
    pub fn eval(&self, expr: &Expr) -> Result<Value> {
        Evaluator::new(self).eval(expr)
    }

    /// Evaluates a block that holds only arguments.
    pub fn block(&self, block: &Block) -> Result<Settings> {
        let mut problems = Diagnostics::new();
        let attributes = block.body.attributes(&mut problems);
        problems.or(())?;
        let name = block.labels.first().map_or(&block.ty, |label| &label.text);
        self.attributes(Settings::empty(name, &block.span), &attributes)
    }

    /// Evaluates `attributes` into `settings`.
    pub fn attributes<'b>(
        &self,
        mut settings: Settings,
        attributes: impl IntoIterator<Item = &'b Attribute>,
    ) -> Result<Settings> {
        for Attribute { name, name_span, expr } in attributes {
            settings.set(name, self.eval(expr)?, name_span);
        }
        Ok(settings)
    }

    /// The block by which the unit includes this file. It is `None` in the unit's own file.
    pub fn included_by(&self) -> Option<&'a Include> {
        self.tree.includes.iter().find(|include| ptr::eq(&include.file, self.file))
    }

    pub fn locals(&self, path: &[Name]) -> Result<Value> {
        object_along(path, self.file.locals.keys(), |name, _| self.local(name))
    }

    fn local(&self, name: &str) -> Result<Value> {
        let (local, evaluated) = (&self.file.locals[name], &self.file.evaluated);
        match evaluated.borrow().get(name) {
            Some(Some(value)) => return Ok(value.clone()),
            Some(None) => {
                let error = Diagnostic::error(format!("local.{name} depends on itself"));
                return Err(error.at(&local.name_span).into());
            }
            None => {}
        }
        evaluated.borrow_mut().insert(name.into(), None);
        let value = self.tree.evaluation.deeper(|| self.eval(&local.expr));
        match &value {
            Ok(value) => evaluated.borrow_mut().insert(name.into(), Some(value.clone())),
            Err(_) => evaluated.borrow_mut().remove(name),
        };
        value
    }

    fn includes(&self, path: &[Name]) -> Result<Value> {
        let exposed = Vec::from_iter(self.tree.includes.iter().filter(|it| it.is_exposed));
        let expose = |name: &str, path: &[Name]| {
            let include = exposed.iter().find(|it| *it.name == *name).expect("it was listed");
            self.tree.evaluation.deeper(|| exposed::included(self.tree.scope_of(include), path))
        };
        match exposed[..] {
            [only] if only.name.is_empty() => expose("", path),
            _ => object_along(path, exposed.iter().map(|it| &it.name), expose),
        }
    }
}

/// An object with the attributes `names`. If `path` leads into one of them, only that one is worked
/// out, and `value` is given the rest of the path.
pub(super) fn object_along<S: AsRef<str>>(
    path: &[Name],
    names: impl IntoIterator<Item = S>,
    value: impl Fn(&str, &[Name]) -> Result<Value>,
) -> Result<Value> {
    let entry = |name: S| {
        let name = name.as_ref();
        let value = match path.split_first() {
            None => value(name, &[])?,
            Some((first, rest)) if **first == *name => value(name, rest)?,
            Some(_) => Value::NULL,
        };
        Ok((Name::from(name), value))
    };
    Ok(Value::object(names.into_iter().map(entry).collect::<Result<Vec<_>>>()?))
}

impl Scope for FileScope<'_> {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        Err(unknown_name(&reference.subject.to_string()))
    }

    fn context(&self) -> &Context {
        &self.file.context
    }

    fn dialect(&self) -> Option<&dyn Dialect> {
        Some(self)
    }
}

impl Dialect for FileScope<'_> {
    fn variable(&self, name: &str, path: &[Name]) -> Result<Value> {
        match name {
            "local" => self.locals(path),
            "include" if self.included_by().is_none() => self.includes(path),
            "dependency" => self.tree.evaluation.deeper(|| dependency::values(self.tree, path)),
            _ => Err(unknown_name(name).into()),
        }
    }

    fn has_function(&self, name: &str) -> bool {
        functions::exists(name)
    }

    fn call(&self, name: &str, args: &[Value]) -> Result<Value, CallFailure> {
        functions::call(*self, name, args)
    }
}

fn unknown_name(name: &str) -> Diagnostic {
    Diagnostic::error(format!("Nothing is named \"{name}\" here")).detail(
        "Furrow supports local and dependency in a Terragrunt file, and include in a unit's own \
         file.",
    )
}
