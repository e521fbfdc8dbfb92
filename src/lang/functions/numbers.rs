//! Functions on numbers.

use dashu_int::IBig;

use super::call::{ANY, Call, Function, NUMBER, Param, Result, convert, failed, function, wrong};
use crate::value::{Number, Type, Value};

/// Terraform's own limit on the length of a `range`.
const MAX_RANGE: usize = 1024;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("abs", [NUMBER], Type::Number, |call| Ok(call.number(0).abs().into())),
        function("ceil", [NUMBER], Type::Number, |call| Ok(call.number(0).ceil().into())),
        function("floor", [NUMBER], Type::Number, |call| Ok(call.number(0).floor().into())),
        function("log", [NUMBER, NUMBER], Type::Number, |call| {
            // Not the platform's logarithm: its last digit differs, and `floor` would show that.
            from_float(libm::log(float(call, 0)?) / libm::log(float(call, 1)?))
        }),
        function("max", [NUMBER], Type::Number, |call| Ok(extreme(call, Ord::max)))
            .variadic(NUMBER),
        function("min", [NUMBER], Type::Number, |call| Ok(extreme(call, Ord::min)))
            .variadic(NUMBER),
        function("parseint", [Param::one_of(&["string"]), NUMBER], Type::Number, parse_int),
        function("pow", [NUMBER, NUMBER], Type::Number, |call| {
            from_float(power(float(call, 0)?, float(call, 1)?))
        }),
        function("range", [NUMBER], Type::list(Type::Number), range).optional(NUMBER, 2),
        function("signum", [NUMBER], Type::Number, |call| Ok(call.int(0)?.signum().into())),
        function("sum", [ANY.wholly_known()], Type::Number, sum),
    ]
}

fn extreme(call: &Call, pick: fn(Number, Number) -> Number) -> Value {
    (1..call.args.len()).map(|at| call.number(at)).fold(call.number(0), pick).into()
}

fn float(call: &Call, at: usize) -> Result<f64> {
    let float = call.number(at).to_f64();
    if float.is_infinite() && !call.number(at).is_infinite() {
        return Err(wrong(at, "The number is too large for a 64-bit float"));
    }
    Ok(float)
}

fn from_float(float: f64) -> Result {
    Number::from_f64(float).map(Value::from).ok_or_else(|| failed("The result is not a number"))
}

/// Squares and multiplies for the whole part of the exponent, which rounds as Terraform does.
fn power(base: f64, exponent: f64) -> f64 {
    let nearest = base.powf(exponent);
    if !nearest.is_normal() || !base.is_normal() || !exponent.is_finite() {
        return nearest;
    }
    if exponent.abs() == 0.5 {
        return if exponent < 0.0 { base.sqrt().recip() } else { base.sqrt() };
    }
    let whole = (exponent.abs() - 0.5).ceil();
    let fraction = exponent.abs() - whole;
    let mut product = if fraction == 0.0 { 1.0 } else { libm::exp(fraction * libm::log(base)) };
    let (mut square, mut bits) = (base, whole as u64);
    while bits != 0 {
        if bits & 1 == 1 {
            product *= square;
        }
        (square, bits) = (square * square, bits >> 1);
    }
    let product = if exponent < 0.0 { product.recip() } else { product };
    if product.is_normal() { product } else { nearest }
}

fn parse_int(call: &Call) -> Result {
    const MAX_DIGITS: usize = 40_000;
    let base = call.int(1)?;
    if !(2..=62).contains(&base) {
        return Err(call.refuse(1, "The base must be from 2 to 62"));
    }
    let digit = |letter: char| {
        let capital = if base > 36 && letter.is_ascii_uppercase() { 26 } else { 0 };
        Some(i64::from(letter.to_digit(36)?) + capital).filter(|digit| *digit < base)
    };
    let text = call.str(0);
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
    let magnitude = Some(digits)
        .filter(|digits| (1..=MAX_DIGITS).contains(&digits.len()))
        .and_then(|it| it.chars().try_fold(IBig::ZERO, |sum, it| Some(sum * base + digit(it)?)))
        .and_then(Number::from_bigint)
        .ok_or_else(|| call.refuse(0, "The text is not a whole number in that base"))?;
    Ok(if text.starts_with('-') { magnitude.neg() } else { magnitude }.into())
}

fn range(call: &Call) -> Result {
    let (mut next, end) = match call.args.len() {
        1 => (Number::ZERO, call.number(0)),
        _ => (call.number(0), call.number(1)),
    };
    let step = match call.args.len() {
        3 => call.number(2),
        _ => Number::from(if end < next { -1 } else { 1 }),
    };
    let ahead = |number: &Number| if step.is_negative() { *number > end } else { *number < end };
    if next != end && (step.is_zero() || !ahead(&next)) {
        return Err(wrong(2, "This step never leads from the start to the limit"));
    }
    let mut numbers = Vec::new();
    while ahead(&next) {
        if numbers.len() == MAX_RANGE {
            return Err(failed(format!("A range may have at most {MAX_RANGE} numbers")));
        }
        numbers.push(next.clone().into());
        next = next.checked_add(&step).ok_or_else(|| failed("The next value is not a number"))?;
    }
    Ok(Value::list(Type::Number, numbers))
}

fn sum(call: &Call) -> Result {
    // OpenTofu looks at the type only once the value is known.
    if call[0].as_items().is_none() {
        return Err(wrong(0, "It must be a list, set or tuple"));
    } else if call.items(0).is_empty() {
        return Err(wrong(0, "There are no numbers to add"));
    }
    let total = call.items(0).iter().try_fold(Number::ZERO, |total, item| {
        let item = convert(0, item, &Type::Number)?;
        let number = item.as_number().ok_or_else(|| wrong(0, "An element is null"))?;
        total.checked_add(number).ok_or_else(|| failed("The sum is not a number"))
    });
    Ok(total?.into())
}
