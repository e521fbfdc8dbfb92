//! Rego's built-in functions, where conftest's differ from the crate's.
//!
//! In conftest, a built-in function that fails is undefined, and so its rule passes. Here it is an
//! error, which denies. The exception is a function that is given null: every attribute that is not
//! set is null, and ordinary policies rely on passing over those.

use regorus::unstable::{BUILTINS, Expr, Ref, Span};
use regorus::{Engine, Value};

use super::one_line;

/// Gives back a collection, and is undefined for anything else.
pub const ITERABLE: &str = "__iterable";

/// The evaluator treats these in ways of its own.
const SPECIAL: [&str; 4] = ["print", "walk", "trace", "time.now_ns"];

/// Makes the function `name` available, or says that there is none. `call` is its first use.
pub fn provide(engine: &mut Engine, name: &str, call: &Span) -> Result<(), String> {
    if SPECIAL.contains(&name) {
        return Ok(());
    }
    // Rego v0 had this other name.
    let found = BUILTINS.get(if name == "re_match" { "regex.match" } else { name });
    let Some(&(function, arity)) = found else {
        return Err(one_line(call.error(&format!("the function {name} is not available"))));
    };
    // The crate's functions take their arguments' syntax only to say where an error is.
    let syntax = Ref::new(Expr::Null { span: call.clone(), value: Value::Null, eidx: 0 });
    let (syntax, call, is_sprintf) = (vec![syntax; arity.into()], call.clone(), name == "sprintf");
    let wrapped = move |mut arguments: Vec<Value>| {
        if is_sprintf {
            arguments = with_plain_verbs(&arguments).unwrap_or(arguments);
        }
        match function(&call, &syntax, &arguments, true) {
            Err(_) if arguments.contains(&Value::Null) => Ok(Value::Undefined),
            other => other,
        }
    };
    engine.add_extension(name.into(), arity, Box::new(wrapped)).map_err(one_line)
}

pub fn provide_iterable(engine: &mut Engine) -> Result<(), String> {
    let iterable = |mut arguments: Vec<Value>| match arguments.pop() {
        Some(it @ (Value::Array(_) | Value::Set(_) | Value::Object(_))) => Ok(it),
        _ => Ok(Value::Undefined),
    };
    engine.add_extension(ITERABLE.into(), 1, Box::new(iterable)).map_err(one_line)
}

/// The arguments of `sprintf` with `%v` in place of `%q` and `%t`, which the crate lacks.
fn with_plain_verbs(arguments: &[Value]) -> Option<Vec<Value>> {
    let [Value::String(format), Value::Array(values)] = arguments else { return None };
    let (mut plain, mut values) = (String::new(), values.to_vec());
    let (mut rest, mut next) = (&**format, 0);
    while let Some((before, after)) = rest.split_once('%') {
        let (verb, taken) = match after.chars().next() {
            Some('%') => ("%%", 1),
            Some('t') => ("%v", 1),
            Some('q') => {
                let value = values.get_mut(next)?;
                *value = serde_json::to_string(&*value).ok()?.into();
                ("%v", 1)
            }
            _ => ("%", 0),
        };
        next += usize::from(verb != "%%");
        plain.extend([before, verb]);
        rest = &after[taken..];
    }
    Some(vec![(plain + rest).into(), values.into()])
}
