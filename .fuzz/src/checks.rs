//! What several targets do.

use std::fmt::{Debug, Display};
use std::path::Path;
use std::str::FromStr;

use crate::diag::{Diagnostic, Diagnostics, Source};
use crate::lang::functions::Context;
use crate::lang::{Evaluator, Reference, Scope, Subject, parse_expression};
use crate::value::{Marks, Type, Value};

/// What parses must print as text that parses to the same.
pub fn survives_printing<T>(text: &str)
where
    T: FromStr<Err: Debug + PartialEq> + Display + Debug + PartialEq,
{
    if let Ok(parsed) = text.parse::<T>() {
        let printed = parsed.to_string();
        assert_eq!(printed.parse(), Ok(parsed), "{text:?} printed as {printed:?}");
    }
}

/// Evaluates with the variables of the language's tests, and no files but this package's.
pub fn evaluate(text: &str) -> Result<Value, Diagnostics> {
    let dir = Path::new(env!("CARGO_MANIFEST_DIR")).join("targets");
    let scope = Variables(Context {
        confine: Some(crate::sandbox::SourceDir::complete(&dir)),
        ..Context::new(dir)
    });
    Evaluator::new(&scope).eval(&parse_expression(&Source::new("input", text))?)
}

struct Variables(Context);

impl Scope for Variables {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        let Subject::Variable(name) = &reference.subject else { return Ok(Value::DYNAMIC) };
        Ok(match &**name {
            "id" => Value::unknown_not_null(Type::String),
            "flag" => Value::unknown(Type::Bool),
            "count" => Value::unknown(Type::Number),
            "names" => Value::unknown(Type::list(Type::String)),
            "password" => Value::string("hunter2").with_marks(Marks::SENSITIVE),
            _ => Value::DYNAMIC,
        })
    }

    fn context(&self) -> &Context {
        &self.0
    }
}
