//! Strings with interpolations and directives.

use super::Evaluation;
use crate::diag::Span;
use crate::lang::expr::Piece;
use crate::value::{Marks, Type, Value};

/// How much of an unknown string's start is remembered, in bytes.
const MAX_PREFIX: usize = 128;

/// A string being built. Once a part is unknown, the text stops growing.
#[derive(Default)]
struct Output {
    text: String,
    unknown: bool,
    marks: Marks,
}

impl Output {
    fn push(&mut self, part: &Value) {
        self.marks |= part.marks();
        self.push_text(part.as_str());
    }

    fn push_text(&mut self, text: Option<&str>) {
        match text {
            Some(text) if !self.unknown => self.text += text,
            _ => self.unknown = true,
        }
    }

    fn finish(self) -> Value {
        match self.unknown {
            true => {
                Value::unknown_with_prefix(&self.text[..self.text.floor_char_boundary(MAX_PREFIX)])
            }
            false => self.text.into(),
        }
        .with_marks(self.marks)
    }
}

impl Evaluation<'_> {
    /// A template that is one interpolation and nothing else gives that value, whatever its type.
    pub(super) fn template(&mut self, pieces: &[Piece], span: &Span) -> Value {
        match pieces {
            [Piece::Insert(only)] => self.eval(only),
            _ => self.join(pieces, span),
        }
    }

    fn join(&mut self, pieces: &[Piece], span: &Span) -> Value {
        let mut output = Output::default();
        self.write(pieces, &mut output, span);
        output.finish()
    }

    fn write(&mut self, pieces: &[Piece], output: &mut Output, span: &Span) {
        for piece in pieces {
            match piece {
                Piece::Text(text) => {
                    self.budget.hold(text.len(), span);
                    output.push_text(Some(text));
                }
                Piece::Insert(expr) => {
                    let mut value = self.eval(expr);
                    if value.is_known() {
                        value =
                            self.require(&value, &Type::String, "value in a template", expr.span());
                    }
                    self.budget.hold(value.as_str().map_or(0, str::len), expr.span());
                    output.push(&value);
                }
                Piece::If { condition, then, otherwise } => {
                    let condition = self.eval_required(condition, &Type::Bool, "condition");
                    output.marks |= condition.marks();
                    output.unknown |= condition.is_unknown();
                    for (when, pieces) in [(true, then), (false, otherwise)] {
                        let taken = condition.as_bool() == Some(when);
                        let part = self.branch(taken, |it| it.join(pieces, span));
                        output.marks |= part.marks();
                        if taken {
                            output.push(&part);
                        }
                    }
                }
                Piece::For { over, body } => {
                    let mut all = Output::default();
                    let outcome = self.for_each(over, |run, _| run.write(body, &mut all, span));
                    output.marks |= outcome.marks | all.marks;
                    output.push_text(Some(&*all.text).filter(|_| outcome.known && !all.unknown));
                }
            }
        }
    }
}
