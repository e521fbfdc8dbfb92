//! From text to trees. hcl-rs parses native syntax, once [`mend`] has put it in a form that hcl-rs
//! reads as Terraform does; serde_json parses JSON.

mod json;
mod lower;
mod mend;
mod template;

use std::ops::Range;
use std::sync::Arc;

use hcl::edit::parser;

use self::lower::Lowering;
use self::mend::Start;
use super::{Attribute, Body, Expr};
use crate::diag::{Diagnostic, Diagnostics, Source, Span};
use crate::value::Value;

/// The longest text that is parsed, in bytes.
pub const MAX_FILE_SIZE: usize = 16 << 20;

/// How deep blocks, brackets and templates may nest in a text.
const MAX_NESTING: usize = 64;

/// The stack that hcl-rs needs, unoptimised, for a text nested as deeply as it allows.
const PARSER_STACK: usize = 8 << 20;

/// A file's body. It is JSON if the name ends in `.json`.
pub fn parse_file(source: &Arc<Source>) -> Result<Body, Diagnostics> {
    if source.name.ends_with(".json") { parse_json(source) } else { parse_native(source) }
}

pub fn parse_native(source: &Arc<Source>) -> Result<Body, Diagnostics> {
    let text = Text::whole(source)?;
    let body = text.parse(Start::Body, parser::parse_body, |lowering, body| {
        lowering.body(body, text.span(0..0))
    });
    Ok(body?)
}

pub fn parse_json(source: &Arc<Source>) -> Result<Body, Diagnostics> {
    Ok(json::body(Text::whole(source)?)?)
}

/// A lone expression, as in `-var` or the console. It may span lines.
pub fn parse_expression(source: &Arc<Source>) -> Result<Expr, Diagnostics> {
    Ok(Text::whole(source)?.expression()?)
}

/// A template with no quotes around it, as in a file for `templatefile`.
pub fn parse_template(source: &Arc<Source>) -> Result<Expr, Diagnostics> {
    Ok(Text::whole(source)?.template()?)
}

/// A `.tfvars` file in either syntax: each attribute, with its value.
pub fn parse_values(source: &Arc<Source>) -> Result<Vec<(Attribute, Value)>, Diagnostics> {
    let mut diagnostics = Diagnostics::new();
    let attributes = parse_file(source)?.attributes(&mut diagnostics);
    let evaluate = |attribute: Attribute| {
        diagnostics.keep(attribute.expr.constant()).map(|value| (attribute, value))
    };
    let values = attributes.into_iter().filter_map(evaluate).collect();
    diagnostics.or(values)
}

/// The contents of the JSON string at `span`, as an expression.
pub(super) fn parse_embedded(contents: &str, span: &Span) -> Result<Expr, Diagnostic> {
    Text::embedded(contents, span).expression()
}

/// A text to parse, and how its offsets become spans.
#[derive(Clone, Copy)]
struct Text<'a> {
    text: &'a str,
    source: &'a Arc<Source>,
    position: Position<'a>,
}

#[derive(Clone, Copy)]
enum Position<'a> {
    /// The text stands in the source, from this offset.
    From(usize),
    /// The text is a JSON string whose escapes have shifted it, so every span is the whole string.
    Within(&'a Span),
}

impl<'a> Text<'a> {
    /// All of the source but a byte-order mark.
    fn whole(source: &'a Arc<Source>) -> Result<Self, Diagnostic> {
        if source.text.len() > MAX_FILE_SIZE {
            return Err(Diagnostic::error(format!("{} is too large", source.name))
                .detail(format!("The limit is {} MiB.", MAX_FILE_SIZE >> 20)));
        }
        let text = source.text.strip_prefix('\u{feff}').unwrap_or(&source.text);
        Ok(Self { text, source, position: Position::From(source.text.len() - text.len()) })
    }

    fn embedded(text: &'a str, span: &'a Span) -> Self {
        let verbatim = span.text().len() == text.len() + 2;
        let position =
            if verbatim { Position::From(span.range().start + 1) } else { Position::Within(span) };
        Self { text, source: span.source(), position }
    }

    fn span(self, range: Range<usize>) -> Span {
        match self.position {
            Position::From(start) => Span::new(self.source, start + range.start..start + range.end),
            Position::Within(span) => span.clone(),
        }
    }

    fn error(self, range: Range<usize>, summary: &str, detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error(summary).detail(detail).at(&self.span(range))
    }

    fn too_deep(self, range: Range<usize>) -> Diagnostic {
        let detail = format!("The limit is {MAX_NESTING} levels. Move a part into a local value.");
        self.error(range, "Nested too deeply", detail)
    }

    fn expression(self) -> Result<Expr, Diagnostic> {
        self.parse(Start::Expression, parser::parse_expr, |lowering, expr| lowering.expr(expr))
    }

    fn template(self) -> Result<Expr, Diagnostic> {
        self.parse(Start::Template, parser::parse_template, |lowering, template| {
            lowering.bare_template(template)
        })
    }

    fn parse<Tree, T>(
        self,
        start: Start,
        parse: impl FnOnce(&str) -> Result<Tree, parser::Error>,
        lower: impl FnOnce(Lowering<'_>, &Tree) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        let mended = mend::mend(self, start)?;
        // hcl-rs takes no space around a lone expression.
        let (text, mended) = match start {
            Start::Expression => {
                let skipped = mended.len() - mended.trim_start().len();
                (self.after(skipped), mended.trim())
            }
            Start::Body | Start::Template => (self, &*mended),
        };
        stacker::maybe_grow(PARSER_STACK, PARSER_STACK, || {
            let tree = parse(mended).map_err(|error| text.explain(&error))?;
            lower(Lowering { text, mended }, &tree)
        })
    }

    fn after(self, skipped: usize) -> Self {
        let position = match self.position {
            Position::From(start) => Position::From(start + skipped),
            within @ Position::Within(_) => within,
        };
        Self { text: &self.text[skipped..], position, ..self }
    }

    /// Words an error of hcl-rs in terms of the text as it was written.
    fn explain(self, error: &parser::Error) -> Diagnostic {
        let at = self.text.floor_char_boundary(error.location().offset());
        let rest = &self.text[at..];
        let word = mend::identifier(rest);
        let length = word.len().max(rest.chars().next().map_or(0, char::len_utf8));
        let found = match rest.chars().next() {
            None => "the end of the text".into(),
            Some('\r' | '\n' | '#') => "the end of the line".into(),
            Some('"') => "a string".into(),
            Some(_) => format!("`{}`", &rest[..length]),
        };
        let message = error.message();
        let (label, expected) = message.split_once("expected ").unwrap_or((message, ""));
        let expected = match label.trim_start_matches("invalid ").trim_end_matches("; ") {
            "nesting depth" => return self.too_deep(at..at + length),
            "binary operation" => {
                let detail = "The limit is 128 in one expression. Move some into a local value.";
                return self.error(at..at + length, "Too many operators", detail);
            }
            _ if message.contains("redefined") => {
                let summary = format!("The argument \"{word}\" is set twice");
                return self.error(at..at + length, &summary, "Remove one of the two.");
            }
            "expression" => "an expression",
            "structure" => "`=` after an argument's name, or `{` after a block's",
            "traversal operator" => "an attribute's name",
            "block body" => "`}`, or an argument or block on a line of its own",
            _ if expected.starts_with("newline") => "the end of the line",
            _ if expected.starts_with("`]`") || expected.starts_with("`)`") => {
                "a comma or the closing bracket"
            }
            _ => expected,
        };
        let detail = match expected {
            "" => format!("Did not expect {found} here."),
            _ => format!("Expected {expected}, but found {found}."),
        };
        self.error(at..at + length, "Invalid syntax", detail)
    }
}
