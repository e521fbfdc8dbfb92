//! How an expression is put together, for code that edits its text.

use super::expr::{Access, Form, Operator, Piece};
use super::{Expr, Subject};
use crate::addr::Name;
use crate::value::{Step, Value};

/// The outermost layer of an expression.
pub enum Shape<'a> {
    Literal,
    /// Parentheses, or a template that holds one interpolation and nothing else.
    Wrapped(&'a Expr),
    /// A string in JSON that interpolates, with its template.
    Embedded(&'a Expr),
    Tuple(&'a [Expr]),
    Object(&'a [(Expr, Expr)]),
    Conditional {
        condition: &'a Expr,
        then: &'a Expr,
        otherwise: &'a Expr,
    },
    /// The operands of `&&` and `||`.
    Logic(Vec<&'a Expr>),
    Not(&'a Expr),
    Call(&'a str, &'a [Expr]),
    /// A name and the steps after it. The subject comes with the number of steps that spell it.
    Name {
        name: &'a Name,
        steps: Vec<Step>,
        subject: Option<(&'a Subject, usize)>,
    },
    /// Steps into the value of another expression.
    Part(&'a Expr, Vec<Step>),
    For(Repeat<'a>),
    Other,
}

/// A `for` expression that does not group.
pub struct Repeat<'a> {
    pub key_name: Option<&'a Name>,
    pub value_name: &'a Name,
    pub collection: &'a Expr,
    /// It is present if the result is an object.
    pub key: Option<&'a Expr>,
    pub value: &'a Expr,
    pub condition: Option<&'a Expr>,
}

impl Expr {
    /// `evaluate` gives the value of an index that is not a literal.
    pub fn shape(&self, evaluate: &dyn Fn(&Expr) -> Value) -> Shape<'_> {
        let steps = |accesses: &[Access]| -> Option<Vec<Step>> {
            let step = |access: &Access| match access {
                Access::Index(key, _) => step_of(&evaluate(key)),
                other => other.as_step(),
            };
            accesses.iter().map(step).collect()
        };
        match self.form() {
            Form::Literal(_) => Shape::Literal,
            Form::JsonString { template: Ok(inner), .. } if inner.as_string_literal().is_none() => {
                Shape::Embedded(inner)
            }
            Form::JsonString { .. } => Shape::Literal,
            Form::Parenthesised(inner) => Shape::Wrapped(inner),
            Form::Template(pieces) => match &pieces[..] {
                [Piece::Insert(inner)] => Shape::Wrapped(inner),
                _ => Shape::Other,
            },
            Form::Tuple(items) => Shape::Tuple(items),
            Form::Object(items) | Form::JsonObject(items) => Shape::Object(items),
            Form::Conditional { condition, then, otherwise } => {
                Shape::Conditional { condition, then, otherwise }
            }
            Form::Binary(first, rest)
                if matches!(rest.last(), Some((Operator::And | Operator::Or, _))) =>
            {
                Shape::Logic([first].into_iter().chain(rest.iter().map(|(_, it)| it)).collect())
            }
            Form::Not(inner) => Shape::Not(inner),
            Form::Call(call) if !call.expand => Shape::Call(&call.name, &call.args),
            Form::Variable { name, accesses, reference } => {
                let subject =
                    reference.as_ref().ok().map(|it| (&it.subject, it.subject.steps_taken(name)));
                steps(accesses).map_or(Shape::Other, |steps| Shape::Name { name, steps, subject })
            }
            Form::Postfix(base, accesses) => {
                steps(accesses).map_or(Shape::Other, |steps| Shape::Part(base, steps))
            }
            Form::For(it) if !it.grouped => Shape::For(Repeat {
                key_name: it.over.key.as_ref(),
                value_name: &it.over.value,
                collection: &it.over.collection,
                key: it.key.as_ref(),
                value: &it.value,
                condition: it.condition.as_ref(),
            }),
            _ => Shape::Other,
        }
    }
}

/// The step that an index with this value takes.
pub fn step_of(key: &Value) -> Option<Step> {
    let index = || key.as_number()?.as_usize().map(Step::Index);
    key.as_shared_str().cloned().map(Step::Key).or_else(index)
}
