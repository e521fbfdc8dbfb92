//! Diagnostics as text: one line for a status, or with the source quoted for a terminal.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{Diagnostic, Diagnostics, Severity, Span};

/// A longer line is not quoted in a status. Cut short, a secret in it could no longer be masked.
const MAX_QUOTED: usize = 200;

impl Diagnostic {
    /// The summary, the line with a caret under the place, and the detail. Ends with a line break.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR.with_name("Error"),
            Severity::Warning => Level::WARNING.with_name("Warning"),
        };
        let title = match (&self.span, &self.address) {
            (None, Some(address)) => format!("{} ({address})", self.summary),
            _ => self.summary.clone(),
        };
        let quote = self.span.as_ref().map(|span| quote(span, self.address.as_deref()));
        let group = Group::with_title(level.primary_title(title)).elements(quote);
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let head = renderer.render(&[group]);
        match self.detail.trim_end() {
            "" => format!("{head}\n"),
            detail => format!("{head}\n\n{detail}\n"),
        }
    }
}

impl Diagnostics {
    /// As `Display`, with the line of configuration under each error that has one. Lines of other
    /// files are not quoted, as those hold values which may be secrets.
    pub fn with_source_lines(&self) -> String {
        let quoted = |error: &Diagnostic| {
            let span = error.span.as_ref().filter(|span| {
                [".tf", ".tofu"].iter().any(|ending| span.source().name.ends_with(ending))
            });
            let line = span.and_then(|span| {
                let number = span.position().0;
                let line = span.source().text.lines().nth(number - 1)?.trim();
                (1..=MAX_QUOTED).contains(&line.len()).then(|| format!("\n  {number} | {line}"))
            });
            format!("{error}{}", line.unwrap_or_default())
        };
        Vec::from_iter(self.errors().map(quoted)).join("\n")
    }

    /// Each diagnostic rendered, with an empty line between them.
    pub fn render(&self, colour: bool) -> String {
        self.iter().map(|it| it.render(colour)).collect::<Vec<_>>().join("\n")
    }
}

/// Quotes the span's first line only: the rest of a long block would bury the message.
fn quote<'a>(
    span: &'a Span,
    label: Option<&'a str>,
) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let start = span.range().start;
    let end = start + span.text().lines().next().map_or(0, str::len);
    Snippet::source(&span.source().text)
        .path(&span.source().name)
        .annotation(AnnotationKind::Primary.span(start..end).label(label))
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(span) = &self.span {
            write!(f, "{span}: ")?;
        }
        if let Some(address) = &self.address {
            write!(f, "{address}: ")?;
        }
        f.write_str(&self.summary)?;
        let mut gap = ": ";
        for line in self.detail.lines().map(str::trim).filter(|line| !line.is_empty()) {
            write!(f, "{gap}{line}")?;
            gap = " ";
        }
        Ok(())
    }
}

/// One line for each error or, when there is none, for each warning.
impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors_only = self.has_errors();
        let shown = self.iter().filter(|it| it.is_error() || !errors_only);
        f.write_str(&shown.map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

#[cfg(test)]
mod tests {
    use crate::diag::{Diagnostic, Source, Span};

    fn mistake() -> Diagnostic {
        let source = Source::new("main.tf", "# 설정\r\nname = var.regoin\r\n");
        Diagnostic::error("Undeclared variable")
            .detail("There is no variable \"regoin\".")
            .suggest("regoin", ["region"])
            .at(&Span::new(&source, 17..27))
    }

    #[test]
    fn prints_on_one_line() {
        assert_eq!(
            mistake().to_string(),
            "main.tf:2:8: Undeclared variable: There is no variable \"regoin\". \
             Did you mean \"region\"?"
        );
    }

    #[test]
    fn quotes_the_line_with_a_caret() {
        insta::assert_snapshot!(mistake().render(false), @r#"
        Error: Undeclared variable
         --> main.tf:2:8
          |
        2 | name = var.regoin
          |        ^^^^^^^^^^

        There is no variable "regoin". Did you mean "region"?
        "#);
    }

    #[test]
    fn any_range_can_be_rendered() {
        let source = Source::new("a.tf", "한\n");
        for (start, end) in [(0, 0), (1, 2), (3, 4), (4, 4), (9, 2), (9, 99)] {
            let text = Diagnostic::error("No").at(&Span::new(&source, start..end)).render(false);
            assert!(text.contains("a.tf"), "{text}");
        }
    }
}
