//! What a search has found, and what it could not look at.

use std::fmt::Display;

use super::{Error, Object};
use crate::diag::{Diagnostic, Diagnostics};

#[derive(Default)]
pub struct Findings {
    pub objects: Vec<Object>,
    /// One for each type that could not be listed, or not to its end.
    pub warnings: Diagnostics,
    /// Whether any type that was asked for could be listed.
    pub(super) has_answer: bool,
}

impl Findings {
    /// Takes the outcome of listing `types`.
    pub(super) fn add(&mut self, types: impl Display, outcome: Result<Vec<Object>, Error>) {
        match outcome {
            Ok(objects) => self.extend(Self { objects, has_answer: true, ..Self::default() }),
            Err(error) => self.fail(types, error),
        }
    }

    pub(super) fn fail(&mut self, types: impl Display, cause: impl Display) {
        let warning = Diagnostic::warning(format!("Cannot list {types}"));
        self.warnings.push(warning.detail(cause.to_string()));
    }

    pub(super) fn extend(&mut self, more: Self) {
        self.objects.extend(more.objects);
        self.warnings.extend(more.warnings);
        self.has_answer |= more.has_answer;
    }
}
