//! Arithmetic, comparison and logic.

use std::cmp::Ordering;

use super::Evaluation;
use crate::diag::{Diagnostic, Span};
use crate::lang::Expr;
use crate::lang::expr::Operator;
use crate::value::{Bound, Number, Type, Value};

/// A value, the errors met in working it out, and where it is written.
struct Operand {
    value: Value,
    errors: Vec<Diagnostic>,
    span: Span,
}

impl Evaluation<'_> {
    pub(super) fn negate(&mut self, operand: &Expr) -> Value {
        let value = self.eval_required(operand, &Type::Number, "operand");
        known_or(value.as_number().map(Number::neg), Type::Number).with_marks(value.marks())
    }

    pub(super) fn not(&mut self, operand: &Expr) -> Value {
        let value = self.eval_required(operand, &Type::Bool, "operand");
        known_or(value.as_bool().map(|it| !it), Type::Bool).with_marks(value.marks())
    }

    pub(super) fn binary(&mut self, first: &Expr, rest: &[(Operator, Expr)]) -> Value {
        let mut left = self.operand(first);
        for (operator, right) in rest {
            let right = self.operand(right);
            let span = left.span.to(&right.span);
            let (value, errors) = self.apart(|it| it.operate(*operator, left, right, &span));
            left = Operand { value, errors, span };
        }
        self.errors.extend(left.errors);
        left.value
    }

    fn operand(&mut self, expr: &Expr) -> Operand {
        let (value, errors) = self.apart(|it| it.eval(expr));
        Operand { value, errors, span: expr.span().clone() }
    }

    fn operate(&mut self, operator: Operator, left: Operand, right: Operand, span: &Span) -> Value {
        let marks = left.value.marks() | right.value.marks();
        let arithmetic = match operator {
            Operator::Or => return self.logic(true, left, right).with_marks(marks),
            Operator::And => return self.logic(false, left, right).with_marks(marks),
            Operator::Equal | Operator::NotEqual => {
                self.errors.extend(left.errors.into_iter().chain(right.errors));
                let equal = left.value.equals(&right.value);
                let answer = equal.as_bool().map(|it| it == (operator == Operator::Equal));
                return known_or(answer, Type::Bool).with_marks(equal.marks());
            }
            Operator::Less => Err((Ordering::Less, true)),
            Operator::LessOrEqual => Err((Ordering::Greater, false)),
            Operator::Greater => Err((Ordering::Greater, true)),
            Operator::GreaterOrEqual => Err((Ordering::Less, false)),
            Operator::Add => Ok(Number::checked_add as fn(&Number, &Number) -> Option<Number>),
            Operator::Subtract => Ok(Number::checked_sub as _),
            Operator::Multiply => Ok(Number::checked_mul as _),
            Operator::Divide => Ok(Number::checked_div as _),
            Operator::Modulo => Ok(Number::checked_rem as _),
        };
        let (a, b) = (self.convert(left, &Type::Number), self.convert(right, &Type::Number));
        match arithmetic {
            Ok(calculate) => self.calculate(calculate, &a, &b, span),
            Err((order, is)) => known_or(compare(&a, &b).map(|it| (it == order) == is), Type::Bool),
        }
        .with_marks(marks)
    }

    fn convert(&mut self, operand: Operand, ty: &Type) -> Value {
        self.errors.extend(operand.errors);
        self.require(&operand.value, ty, "operand", &operand.span)
    }

    fn calculate(
        &mut self,
        calculate: fn(&Number, &Number) -> Option<Number>,
        a: &Value,
        b: &Value,
        span: &Span,
    ) -> Value {
        let Some((a, b)) = a.as_number().zip(b.as_number()) else {
            return Value::unknown_not_null(Type::Number);
        };
        calculate(a, b).map(Value::from).unwrap_or_else(|| {
            let detail = "It is either undefined, as 0 / 0 is, or beyond 1e10000 or 1e-10000.";
            self.error(span, "The result is not a number", detail);
            Value::unknown(Type::Number)
        })
    }

    /// `||` if `decisive` is true, and `&&` if it is false. A side with the decisive value settles
    /// the result, even if the other side is unknown or fails.
    fn logic(&mut self, decisive: bool, left: Operand, right: Operand) -> Value {
        let (a, left_errors) = self.truth(left, decisive);
        let (b, right_errors) = self.truth(right, decisive);
        let (answer, errors) = match (a.as_bool(), b.as_bool()) {
            (Some(a), _) if a == decisive => (Some(decisive), left_errors),
            (_, Some(b)) if b == decisive => (Some(decisive), right_errors),
            // The left side may yet be the guard that keeps the right from mattering.
            (None, _) if left_errors.is_empty() => (None, left_errors),
            (a, b) => (a.and(b), [left_errors, right_errors].concat()),
        };
        self.errors.extend(errors);
        known_or(answer, Type::Bool)
    }

    /// One side of `&&` or `||`, and the errors that the other side may excuse. A value of the wrong
    /// type is never excused. In Terraform null is false for `&&`, and an error for `||`.
    fn truth(&mut self, side: Operand, decisive: bool) -> (Value, Vec<Diagnostic>) {
        match (side.value.is_null(), decisive) {
            (true, false) => (false.into(), side.errors),
            (true, true) => self.apart(|it| it.convert(side, &Type::Bool)),
            (false, _) => {
                (self.require(&side.value, &Type::Bool, "operand", &side.span), side.errors)
            }
        }
    }
}

fn known_or(known: Option<impl Into<Value>>, ty: Type) -> Value {
    known.map_or_else(|| Value::unknown_not_null(ty), Into::into)
}

/// The order of two numbers. Unknown ones have an order only if their ranges lie apart.
fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    if let Some((a, b)) = a.as_number().zip(b.as_number()) {
        return Some(a.cmp(b));
    }
    let (a, b) = (a.refinements(), b.refinements());
    let below = |max: Option<Bound>, min: Option<Bound>| {
        max.zip(min).is_some_and(|(max, min)| max.value < min.value)
    };
    if below(a.max, b.min) {
        return Some(Ordering::Less);
    }
    below(b.max, a.min).then_some(Ordering::Greater)
}
