//! The evaluated arguments of a block, and reading them by name and type.

use std::collections::BTreeMap;

use super::Result;
use super::file::unsupported;
use crate::addr::Name;
use crate::config::Setting;
use crate::diag::{Diagnostic, Span};
use crate::value::{Type, Value};

/// A null argument counts as one that is not set.
#[derive(Clone)]
pub(super) struct Settings {
    /// The block's label, or else its type.
    pub name: Name,
    pub span: Span,
    pub values: BTreeMap<Name, Setting>,
}

impl Settings {
    pub fn empty(name: &str, span: &Span) -> Self {
        Self { name: name.into(), span: span.clone(), values: BTreeMap::new() }
    }

    /// Reads an object that is written in the place of a block, as in `remote_state = { ... }`.
    pub fn from_object(name: &str, object: &Value, span: &Span) -> Result<Self> {
        check_known(name, object.is_known(), span)?;
        let Some(entries) = object.as_entries() else {
            return Err(Diagnostic::error(format!("\"{name}\" must be an object")).at(span).into());
        };
        let mut settings = Self::empty(name, span);
        for (name, value) in entries {
            settings.set(name, value.clone().with_marks(object.marks()), span);
        }
        Ok(settings)
    }

    pub fn set(&mut self, name: &Name, value: Value, span: &Span) {
        if !value.is_null() {
            self.values.insert(name.clone(), Setting { value, span: span.clone() });
        }
    }

    /// Refuses the first argument that is not among `supported`.
    pub fn allow(&self, supported: &[&str]) -> Result<()> {
        match self.values.iter().find(|(name, _)| !supported.contains(&&***name)) {
            None => Ok(()),
            Some((name, Setting { span, .. })) => {
                Err(unsupported("argument", name).suggest(name, supported).at(span).into())
            }
        }
    }

    pub fn to_object(&self) -> Value {
        Value::object(self.values.iter().map(|(name, it)| (name.clone(), it.value.clone())))
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        Ok(self.located_text(name)?.and_then(|it| it.value.as_str().map(String::from)))
    }

    pub fn located_text(&self, name: &str) -> Result<Option<Setting>> {
        self.typed(name, &Type::String)
    }

    pub fn required(&self, name: &str) -> Result<String> {
        let summary = || format!("\"{}\" needs the argument \"{name}\"", self.name);
        self.text(name)?.ok_or_else(|| Diagnostic::error(summary()).at(&self.span).into())
    }

    /// The one of `choices` that the argument names. The first is the default.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let Some(given) = self.located_text(name)? else { return Ok(choices[0].1) };
        let found = choices.iter().find(|(choice, _)| given.value.as_str() == Some(choice));
        found.map(|it| it.1).ok_or_else(|| {
            let all = Vec::from_iter(choices.iter().map(|it| it.0)).join(", ");
            Diagnostic::error(format!("\"{name}\" must be one of {all}")).at(&given.span).into()
        })
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        Ok(self.typed(name, &Type::Bool)?.and_then(|it| it.value.as_bool()))
    }

    pub fn texts(&self, name: &str) -> Result<Vec<String>> {
        let list = self.typed(name, &Type::list(Type::String))?;
        let items = list.iter().flat_map(|it| it.value.children());
        Ok(items.map(|it| it.as_str().unwrap_or_default().into()).collect())
    }

    /// The argument, wholly known and converted to `ty`.
    pub fn typed(&self, name: &str, ty: &Type) -> Result<Option<Setting>> {
        let Some(Setting { value, span }) = self.values.get(name) else { return Ok(None) };
        check_known(name, value.is_wholly_known(), span)?;
        let wrong =
            |why| Diagnostic::error(format!("\"{name}\" has the wrong type: {why}")).at(span);
        Ok(Some(Setting { value: value.convert(ty).map_err(wrong)?, span: span.clone() }))
    }
}

/// Only a mock output is ever unknown.
pub(super) fn check_known(name: &str, is_known: bool, span: &Span) -> Result<()> {
    if is_known { Ok(()) } else { Err(super::from_mock(&format!("\"{name}\"")).at(span).into()) }
}
