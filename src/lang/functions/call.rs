//! How a function is declared, and the one path by which all are called.

use std::fmt::Display;

use super::file_log::logged;
use super::{Context, Error, Templates};
use crate::value::{Kind, MAX_SIZE, Marks, Number, Type, Value};

pub(super) type Result<T = Value> = std::result::Result<T, Failure>;

/// One built-in function.
pub struct Function {
    pub name: &'static str,
    params: Vec<Param>,
    /// The parameter that takes any further arguments, and how many it takes at most.
    rest: Option<(Param, usize)>,
    returns: Returns,
    may_give_null: bool,
    body: fn(&Call) -> Result,
}

/// The type of the result when an argument is unknown, and so the body does not run.
pub(super) enum Returns {
    Fixed(Type),
    Rule(fn(&Call) -> Result<Type>),
}

impl From<Type> for Returns {
    fn from(ty: Type) -> Self {
        Self::Fixed(ty)
    }
}

/// Declares a function. A result that is unknown is still known not to be null.
pub(super) fn function(
    name: &'static str,
    params: impl Into<Vec<Param>>,
    returns: impl Into<Returns>,
    body: fn(&Call) -> Result,
) -> Function {
    let (params, returns) = (params.into(), returns.into());
    Function { name, params, rest: None, returns, may_give_null: false, body }
}

impl Function {
    pub(super) fn variadic(self, param: Param) -> Self {
        self.optional(param, usize::MAX)
    }

    pub(super) fn optional(self, param: Param, most: usize) -> Self {
        Self { rest: Some((param, most)), ..self }
    }

    pub(super) fn may_give_null(self) -> Self {
        Self { may_give_null: true, ..self }
    }

    /// Calls the function with arguments as they were evaluated: of any number and type, and
    /// perhaps null, unknown or marked.
    pub fn call(
        &self,
        args: Vec<Value>,
        context: &Context,
        templates: &dyn Templates,
    ) -> std::result::Result<Value, Error> {
        let hidden = args.iter().any(|arg| arg.deep_marks().hides());
        self.run(args, context, templates).map_err(|failure| failure.into_error(hidden))
    }

    fn run(&self, mut args: Vec<Value>, context: &Context, templates: &dyn Templates) -> Result {
        self.check_count(args.len())?;
        if self.rest.is_some() {
            check_size(args.iter().map(Value::size).sum())?;
        }
        let (mut marks, mut unknown, mut untyped) = (Marks::empty(), false, false);
        let rest = self.rest.iter().map(|(param, _)| param).cycle();
        for (at, (arg, param)) in args.iter_mut().zip(self.params.iter().chain(rest)).enumerate() {
            if !param.marked {
                marks |= arg.deep_marks();
                *arg = arg.unmarked_deep();
            }
            *arg = param.admit(at, arg)?;
            untyped |= !param.unknown && arg.is_unknown() && arg.ty().is_dynamic();
            unknown |= !param.unknown && arg.is_unknown() || param.whole && !arg.is_wholly_known();
        }
        let call = Call { args, context, templates };
        let result = match &self.returns {
            _ if untyped => Value::DYNAMIC,
            Returns::Fixed(ty) if unknown => Value::unknown(ty.clone()),
            Returns::Rule(rule) if unknown => Value::unknown(rule(&call)?),
            _ if self.name.starts_with("file") => logged(&call, self.name, || (self.body)(&call))?,
            _ => (self.body)(&call)?,
        };
        check_size(result.size())?;
        Ok(if self.may_give_null { result } else { result.not_null() }.with_marks(marks))
    }

    fn check_count(&self, given: usize) -> Result<()> {
        let least = self.params.len();
        let most = least.saturating_add(self.rest.as_ref().map_or(0, |(_, most)| *most));
        if (least..=most).contains(&given) {
            return Ok(());
        }
        let count = match most {
            usize::MAX => format!("at least {least}"),
            _ if most == least => least.to_string(),
            _ => format!("{least} to {most}"),
        };
        let plural = if least == 1 && matches!(most, 1 | usize::MAX) { "" } else { "s" };
        let message = format!("It takes {count} argument{plural}, not {given}");
        Err(Failure { argument: (given > most).then_some(most), message, cause: None })
    }
}

/// What a function takes in one position. By default that is a value that is converted to a type,
/// and is not null, not unknown at its outermost layer, and not marked anywhere.
#[derive(Clone)]
pub(super) struct Param {
    ty: Type,
    /// The kinds that are taken as they are, where no one type covers them.
    kinds: &'static [&'static str],
    null: bool,
    unknown: bool,
    whole: bool,
    marked: bool,
}

pub(super) const ANY: Param = Param::of(Type::Dynamic);
pub(super) const NUMBER: Param = Param::of(Type::Number);
pub(super) const STRING: Param = Param::of(Type::String);
pub(super) const MAPPING: Param = Param::one_of(&["map", "object"]);
pub(super) const ORDERED: Param = Param::one_of(&["list", "tuple"]);
pub(super) const SEQUENCE: Param = Param::one_of(&["list", "set", "tuple"]);

impl Param {
    pub const fn of(ty: Type) -> Self {
        Self { ty, kinds: &[], null: false, unknown: false, whole: false, marked: false }
    }

    pub const fn one_of(kinds: &'static [&'static str]) -> Self {
        let mut param = Self::of(Type::Dynamic);
        param.kinds = kinds;
        param
    }

    pub fn list(element: Type) -> Self {
        Self::of(Type::list(element))
    }

    /// The body is given nulls too.
    pub fn or_null(self) -> Self {
        Self { null: true, ..self }
    }

    /// The body is given unknown values too.
    pub fn or_unknown(self) -> Self {
        Self { unknown: true, ..self }
    }

    /// The result is unknown if anything inside the argument is.
    pub fn wholly_known(self) -> Self {
        Self { whole: true, ..self }
    }

    /// The body is given the marks, and must put them on its result.
    pub fn with_marks(self) -> Self {
        Self { marked: true, ..self }
    }

    fn admit(&self, at: usize, arg: &Value) -> Result {
        if arg.is_null() && !self.null {
            return Err(wrong(at, "The argument cannot be null"));
        }
        if let [others @ .., last] = self.kinds {
            let found = keyword(arg);
            if found != "any" && !self.kinds.contains(&found) {
                let or = if others.is_empty() { "" } else { " or " };
                let (others, found) = (others.join(", "), arg.ty().describe());
                return Err(wrong(at, format!("Expected a {others}{or}{last}, found {found}")));
            }
        }
        if self.ty.is_dynamic() { Ok(arg.clone()) } else { convert(at, arg, &self.ty) }
    }
}

/// The arguments as a body gets them, with its surroundings. The accessors are for arguments whose
/// declaration makes them known and not null, and give an empty value for anything else.
pub(super) struct Call<'a> {
    pub args: Vec<Value>,
    pub context: &'a Context,
    pub templates: &'a dyn Templates,
}

impl std::ops::Index<usize> for Call<'_> {
    type Output = Value;

    fn index(&self, at: usize) -> &Value {
        &self.args[at]
    }
}

impl Call<'_> {
    pub fn str(&self, at: usize) -> &str {
        self[at].as_str().unwrap_or_default()
    }

    pub fn number(&self, at: usize) -> Number {
        self[at].as_number().cloned().unwrap_or(Number::ZERO)
    }

    pub fn int(&self, at: usize) -> Result<i64> {
        self[at].as_i64().ok_or_else(|| self.refuse(at, "Expected a whole number of 64 bits"))
    }

    pub fn count(&self, at: usize) -> Result<usize> {
        self.int(at)?.try_into().map_err(|_| self.refuse(at, "The number cannot be negative"))
    }

    pub fn items(&self, at: usize) -> &[Value] {
        self[at].children()
    }

    /// The elements of a known list of strings, none of which may be null.
    pub fn strings(&self, at: usize) -> Result<Vec<&str>> {
        let all = self.items(at).iter().enumerate().map(|(index, item)| {
            item.as_str().ok_or_else(|| wrong(at, format!("Element {index} is null")))
        });
        all.collect()
    }

    /// The element type of a list, set or map.
    pub fn element(&self, at: usize) -> Type {
        self[at].ty().element().cloned().unwrap_or(Type::Dynamic)
    }

    /// The marks on the outermost layers of all arguments.
    pub fn marks(&self) -> Marks {
        self.args.iter().map(Value::marks).collect()
    }

    /// A failure that quotes the argument.
    pub fn refuse(&self, at: usize, message: impl Into<String>) -> Failure {
        wrong(at, message).because(format_args!("found {}", self[at]))
    }
}

/// Why a body failed. Only the cause may hold anything taken from an argument.
#[derive(Debug)]
pub(super) struct Failure {
    argument: Option<usize>,
    message: String,
    cause: Option<String>,
}

/// A failure that one argument is to blame for. The message is a sentence less its full stop.
pub(super) fn wrong(argument: usize, message: impl Into<String>) -> Failure {
    Failure { argument: Some(argument), ..failed(message) }
}

pub(super) fn failed(message: impl Into<String>) -> Failure {
    Failure { argument: None, message: message.into(), cause: None }
}

impl Failure {
    /// Adds details, which are shown only if no argument is marked.
    pub fn because(self, cause: impl Display) -> Self {
        const MAX_CAUSE: usize = 600;
        let mut cause = cause.to_string();
        if cause.len() > MAX_CAUSE {
            let [start, end] = [MAX_CAUSE / 2, cause.len() - MAX_CAUSE / 2];
            cause.replace_range(
                cause.floor_char_boundary(start)..cause.ceil_char_boundary(end),
                "…",
            );
        }
        Self { cause: Some(cause), ..self }
    }

    pub fn into_error(self, hidden: bool) -> Error {
        let Self { argument, message, cause } = self;
        let message = match cause {
            None => format!("{message}."),
            Some(_) if hidden => {
                format!("{message}. An argument is sensitive, so no more is shown.")
            }
            Some(cause) => format!("{message}: {}.", cause.trim_end_matches('.')),
        };
        Error { argument, message }
    }
}

/// Refuses a result of `bytes`. Whatever can grow much calls this before it allocates.
pub(super) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_SIZE {
        return Err(failed(format!(
            "The result would be over the limit of {} MiB",
            MAX_SIZE >> 20
        )));
    }
    Ok(())
}

/// As [`check_size`], for a result of `count` values.
pub(super) fn check_count(count: usize) -> Result<()> {
    check_size(count.saturating_mul(size_of::<Value>()))
}

/// Converts argument `at`, or a part of it.
pub(super) fn convert(at: usize, value: &Value, ty: &Type) -> Result {
    value.convert(ty).map_err(|error| wrong(at, "Wrong type").because(error))
}

/// [`Type::keyword`], without working out the whole type of a large tuple or object.
pub(super) fn keyword(value: &Value) -> &'static str {
    match value.kind() {
        Kind::Tuple(_) => "tuple",
        Kind::Object(_) => "object",
        _ => value.ty().keyword(),
    }
}
