//! The literal text of templates: escapes, strip markers and the indentation of heredocs.
//!
//! hcl-rs gives the sequences, `${ }` and `%{ }`. The text between them is read from the source.

use std::ops::Range;

use hcl::edit::template::{Directive, Element, Strip, Template};

use super::lower::{Lowered, Lowering, range};
use crate::lang::Expr;
use crate::lang::expr::{Form, Piece};
use crate::value::Value;

/// A template in the order written, without its nesting.
enum Segment {
    /// Strip markers and indentation work on one line at a time.
    Lines(Vec<String>),
    Sequence(Strip),
}

/// Which part of the source is a template's text, and how to read it.
struct Layout {
    content: Range<usize>,
    quoted: bool,
    indented: bool,
}

impl Lowering<'_> {
    pub(super) fn bare_template(self, template: &Template) -> Lowered {
        let content = 0..self.text.text.len();
        let layout = Layout { content: content.clone(), quoted: false, indented: false };
        Ok(Expr::new(self.template(Some(template), &layout)?, self.text.span(content)))
    }

    /// A quoted string or a heredoc. One with no sequences comes without a `template`.
    pub(super) fn string(self, at: Range<usize>, template: Option<&Template>) -> Lowered<Form> {
        let written = &self.text.text[at.clone()];
        let layout = match (written.find('\n'), written.rfind('\n')) {
            (Some(first), Some(last)) if written.starts_with("<<") => Layout {
                content: at.start + first + 1..at.start + last + 1,
                quoted: false,
                indented: written.starts_with("<<-"),
            },
            _ => Layout { content: at.start + 1..at.end - 1, quoted: true, indented: false },
        };
        self.template(template, &layout)
    }

    /// The text of a string that is all literal, quotes included in `at`.
    pub(super) fn quoted_text(self, at: Range<usize>) -> Lowered<String> {
        self.unescape(at.start + 1..at.end - 1)
    }

    fn template(self, template: Option<&Template>, layout: &Layout) -> Lowered<Form> {
        let mut segments = Vec::new();
        match template {
            Some(template) => self.flatten(template, layout, &mut segments)?,
            None => segments.push(self.lines(layout.content.clone(), layout)?),
        }
        strip(&mut segments);
        if layout.indented {
            dedent(&mut segments);
        }
        let mut texts = segments.into_iter().filter_map(|segment| match segment {
            Segment::Lines(lines) => Some(lines.concat()),
            Segment::Sequence(_) => None,
        });
        let Some(template) = template else {
            return Ok(Form::Literal(texts.collect::<String>().into()));
        };
        let pieces = self.pieces(template, &mut texts)?;
        Ok(match pieces.as_slice() {
            [] => Form::Literal(Value::string("")),
            [Piece::Text(text)] => Form::Literal(text.as_str().into()),
            _ => Form::Template(pieces),
        })
    }

    fn flatten(
        self,
        template: &Template,
        layout: &Layout,
        segments: &mut Vec<Segment>,
    ) -> Lowered<()> {
        for element in template.iter() {
            let mut part = |strip, inner: Option<&Template>| {
                segments.push(Segment::Sequence(strip));
                inner.map_or(Ok(()), |inner| self.flatten(inner, layout, segments))
            };
            match element {
                Element::Literal(_) => segments.push(self.lines(range(element), layout)?),
                Element::Interpolation(it) => part(it.strip, None)?,
                Element::Directive(directive) => match &**directive {
                    Directive::If(it) => {
                        part(it.if_expr.strip, Some(&it.if_expr.template))?;
                        if let Some(otherwise) = &it.else_expr {
                            part(otherwise.strip, Some(&otherwise.template))?;
                        }
                        part(it.endif_expr.strip, None)?;
                    }
                    Directive::For(it) => {
                        part(it.for_expr.strip, Some(&it.for_expr.template))?;
                        part(it.endfor_expr.strip, None)?;
                    }
                },
            }
        }
        Ok(())
    }

    /// `texts` gives the finished text of each literal, in the order written.
    fn pieces(
        self,
        template: &Template,
        texts: &mut impl Iterator<Item = String>,
    ) -> Lowered<Vec<Piece>> {
        let mut pieces = Vec::with_capacity(template.len());
        for element in template.iter() {
            pieces.push(match element {
                Element::Literal(_) => Piece::Text(texts.next().unwrap_or_default()),
                Element::Interpolation(it) => Piece::Insert(self.expr(&it.expr)?),
                Element::Directive(directive) => match &**directive {
                    Directive::If(it) => Piece::If {
                        condition: self.expr(&it.if_expr.cond_expr)?,
                        then: self.pieces(&it.if_expr.template, texts)?,
                        otherwise: match &it.else_expr {
                            Some(otherwise) => self.pieces(&otherwise.template, texts)?,
                            None => Vec::new(),
                        },
                    },
                    Directive::For(it) => {
                        let it = &it.for_expr;
                        let over =
                            self.looping(it.key_var.as_ref(), &it.value_var, &it.collection_expr)?;
                        Piece::For { over, body: self.pieces(&it.template, texts)? }
                    }
                },
            });
        }
        Ok(pieces)
    }

    fn lines(self, at: Range<usize>, layout: &Layout) -> Lowered<Segment> {
        let start = at.start.max(layout.content.start);
        let at = start..at.end.min(layout.content.end).max(start);
        if layout.quoted {
            return Ok(Segment::Lines(vec![self.unescape(at)?]));
        }
        Ok(Segment::Lines(self.text.text[at].split_inclusive('\n').map(unescape_markers).collect()))
    }

    fn unescape(self, at: Range<usize>) -> Lowered<String> {
        let mut rest = &self.text.text[at.clone()];
        let mut text = String::with_capacity(rest.len());
        while let Some((plain, escaped)) = rest.split_once('\\') {
            text += &unescape_markers(plain);
            let (c, length) = escape(escaped).ok_or_else(|| {
                let backslash = at.end - escaped.len() - 1;
                let detail = "The escapes are \\n, \\r, \\t, \\\", \\\\, \\uNNNN and \\UNNNNNNNN. \
                              For a backslash itself, write two.";
                self.text.error(backslash..backslash + 2, "Invalid escape", detail)
            })?;
            text.push(c);
            rest = &escaped[length..];
        }
        Ok(text + &unescape_markers(rest))
    }
}

/// The character that the text after a backslash stands for, and how many bytes that takes.
fn escape(text: &str) -> Option<(char, usize)> {
    let digits = match text.chars().next()? {
        'n' => return Some(('\n', 1)),
        'r' => return Some(('\r', 1)),
        't' => return Some(('\t', 1)),
        c @ ('"' | '\\') => return Some((c, 1)),
        'u' => 4,
        'U' => 8,
        _ => return None,
    };
    let hex = text.get(1..=digits).filter(|hex| hex.bytes().all(|it| it.is_ascii_hexdigit()))?;
    Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, digits + 1))
}

fn unescape_markers(text: &str) -> String {
    if text.contains('{') { text.replace("$${", "${").replace("%%{", "%{") } else { text.into() }
}

/// `~` trims the space beside it, but no further than the neighbouring line.
fn strip(segments: &mut [Segment]) {
    for at in 1..segments.len() {
        match &mut segments[at - 1..=at] {
            [Segment::Lines(lines), Segment::Sequence(strip)] if strip.strip_start() => {
                lines.last_mut().into_iter().for_each(|line| line.truncate(line.trim_end().len()));
            }
            [Segment::Sequence(strip), Segment::Lines(lines)] if strip.strip_end() => {
                lines.first_mut().into_iter().for_each(|line| *line = line.trim_start().into());
            }
            _ => {}
        }
    }
}

/// Removes the indentation common to the lines that are not blank. It runs after [`strip`], so a
/// line whose break was stripped no longer counts as starting a line.
fn dedent(segments: &mut [Segment]) {
    let mut starts_line = true;
    let mut indented = Vec::new();
    for segment in segments {
        let Segment::Lines(lines) = segment else {
            if starts_line {
                return;
            }
            continue;
        };
        for line in lines {
            let ends_line = line.ends_with('\n');
            if starts_line && !(ends_line && line.trim_start().is_empty()) {
                indented.push(line);
            }
            starts_line = ends_line;
        }
    }
    let indent = |line: &str| line.chars().take_while(|c| c.is_whitespace()).count();
    let common = indented.iter().map(|line| indent(line)).min().unwrap_or(0);
    for line in indented {
        *line = line.chars().skip(common).collect();
    }
}
