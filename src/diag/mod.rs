//! Located diagnostics, and how they print.
//!
//! A [`Diagnostic`] is a problem with what the user gave us. It carries its own source text, so it
//! can be printed anywhere. Failures of the machinery are each module's own error enum.

mod cause;
mod print;
mod span;

use std::collections::HashSet;

pub use cause::Cause;
pub use span::{Source, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    Error,
    Warning,
}

/// One problem. `Display` gives a single line; [`Diagnostic::render`] quotes the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    /// What is wrong, in a few words and without a full stop.
    pub summary: String,
    /// The cause and what to do about it, in sentences. May be empty.
    pub detail: String,
    pub span: Option<Span>,
    /// The resource instance or other object concerned.
    pub address: Option<Box<str>>,
    /// Whether the same input may succeed later, as when AWS refuses a call or a provider crashes.
    /// Anything else needs an edit.
    pub transient: bool,
    /// Whether the input is sound, and a policy is what refuses it.
    pub forbidden: bool,
    /// Whether the run was ended because it took more memory than it may.
    pub over_budget: bool,
    /// Whether the problem is only that a value is not known yet.
    pub awaits_value: bool,
}

impl Diagnostic {
    pub fn error(summary: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            summary: summary.into(),
            detail: String::new(),
            span: None,
            address: None,
            transient: false,
            forbidden: false,
            over_budget: false,
            awaits_value: false,
        }
    }

    /// For work that was told to end early.
    pub fn stopped() -> Self {
        Self::error("The run was stopped before it finished").transient()
    }

    pub fn warning(summary: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(summary) }
    }

    pub fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub fn at(self, span: &Span) -> Self {
        Self { span: Some(span.clone()), ..self }
    }

    /// Locates the diagnostic, unless it already has a more exact place.
    pub fn or_at(self, span: &Span) -> Self {
        if self.span.is_some() { self } else { self.at(span) }
    }

    pub fn about(self, address: impl ToString) -> Self {
        Self { address: Some(address.to_string().into()), ..self }
    }

    pub fn transient(self) -> Self {
        Self { transient: true, ..self }
    }

    pub fn forbidden(self) -> Self {
        Self { forbidden: true, ..self }
    }

    pub fn awaiting_value(self) -> Self {
        Self { awaits_value: true, ..self }
    }

    /// Adds "Did you mean ...?" to the detail, if one of `known` is close to `given`.
    pub fn suggest<S: AsRef<str>>(
        mut self,
        given: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        if let Some(name) = closest(given, known) {
            let gap = if self.detail.is_empty() { "" } else { " " };
            self.detail += &format!("{gap}Did you mean \"{}\"?", name.as_ref());
        }
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl std::error::Error for Diagnostic {}

/// The problems found so far, in the order they were found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnostics(Vec<Diagnostic>);

impl Diagnostics {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    /// Keeps the failure, if there is one, and hands back the success.
    pub fn keep<T>(&mut self, result: Result<T, impl Into<Diagnostics>>) -> Option<T> {
        result.map_err(|failure| self.extend(failure.into())).ok()
    }

    pub fn has_errors(&self) -> bool {
        self.errors().next().is_some()
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.iter().filter(|diagnostic| diagnostic.is_error())
    }

    /// `value` if there is no error. Warnings are dropped with success.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.has_errors() { Err(self) } else { Ok(value) }
    }

    /// Drops repeats: a mistake in a block with a thousand instances is still one mistake.
    pub fn deduplicated(mut self) -> Self {
        let mut seen = HashSet::new();
        self.0.retain(|it| {
            // A failed call is news about its own object, even when the words are the same.
            let address = it.address.clone().filter(|_| it.transient || it.span.is_none());
            seen.insert(Diagnostic { address, ..it.clone() })
        });
        self
    }
}

impl std::error::Error for Diagnostics {}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.0
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, more: I) {
        self.0.extend(more);
    }
}

impl FromIterator<Diagnostic> for Diagnostics {
    fn from_iter<I: IntoIterator<Item = Diagnostic>>(all: I) -> Self {
        Self(all.into_iter().collect())
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// The name in `known` that `given` is most likely a misspelling of.
pub fn closest<S: AsRef<str>>(given: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let length = given.chars().count();
    let tolerance = (length / 3).clamp(1, 3);
    known
        .into_iter()
        .filter(|name| length <= 256 && name.as_ref().chars().count().abs_diff(length) <= tolerance)
        .map(|name| (strsim::osa_distance(given, name.as_ref()), name))
        .filter(|(distance, _)| (1..=tolerance).contains(distance) && *distance < length)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_what_is_close() {
        let known = ["resource", "region", "b"];
        assert_eq!(closest("resuorce", known), Some("resource"));
        assert_eq!(closest("regoin", known), Some("region"));
        assert_eq!(closest("bucket", known), None);
        assert_eq!(closest("a", known), None);
    }

    #[test]
    fn one_mistake_in_many_instances_is_reported_once() {
        let span = Span::new(&Source::new("main.tf", "x = y"), 4..5);
        let each = |make: fn(Diagnostic) -> Diagnostic| {
            let about = |n| make(Diagnostic::error("No").at(&span).about(format!("a.b[{n}]")));
            (0..3).map(about).collect::<Diagnostics>().deduplicated().len()
        };
        assert_eq!(each(|mistake| mistake), 1);
        assert_eq!(each(Diagnostic::transient), 3);
    }
}
