//! Expressions, and what can be read from them without evaluating.

use std::fmt;
use std::sync::Arc;

use super::Reference;
use crate::addr::{InstanceKey, Name, Part};
use crate::diag::{Diagnostic, Span};
use crate::value::{Step, Str, Value};

/// An expression in either syntax. It clones in constant time.
#[derive(Clone)]
pub struct Expr(Arc<(Form, Span)>);

pub(super) enum Form {
    Literal(Value),
    /// A name and what follows it. Unless a `for` binds the name, it starts the reference.
    Variable {
        name: Name,
        accesses: Vec<Access>,
        reference: Result<Reference, Box<Diagnostic>>,
    },
    /// Anything else, and what follows it.
    Postfix(Expr, Vec<Access>),
    Parenthesised(Expr),
    Tuple(Vec<Expr>),
    /// An object's key that is a bare name. It is that text, and refers to nothing.
    Key(Name),
    Object(Vec<(Expr, Expr)>),
    Template(Vec<Piece>),
    Call(Call),
    Negate(Expr),
    Not(Expr),
    /// Operators applied from left to right. A long sum is thus no deeper than a short one.
    Binary(Expr, Vec<(Operator, Expr)>),
    Conditional {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    For(Box<For>),
    /// A string in JSON, whose meaning depends on its place: a template, plain text or a name.
    JsonString {
        text: Str,
        template: Result<Expr, Box<Diagnostic>>,
    },
    /// An object in JSON. Unlike the native one, it may not repeat a key.
    JsonObject(Vec<(Expr, Expr)>),
}

pub(super) enum Access {
    Attr(Name, Span),
    Index(Expr, Span),
    /// `[*]` or `.*`, with the accesses that it makes on each element.
    Splat(Vec<Access>, Span),
}

pub(super) enum Piece {
    Text(String),
    Insert(Expr),
    If { condition: Expr, then: Vec<Piece>, otherwise: Vec<Piece> },
    For { over: Loop, body: Vec<Piece> },
}

pub(super) struct Call {
    /// With its namespace, as in `provider::aws::arn_parse`.
    pub name: Name,
    pub name_span: Span,
    pub args: Vec<Expr>,
    /// Whether the last argument is followed by `...`.
    pub expand: bool,
}

/// `for KEY, VALUE in COLLECTION`.
pub(super) struct Loop {
    pub key: Option<Name>,
    pub value: Name,
    pub collection: Expr,
}

pub(super) struct For {
    pub over: Loop,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub grouped: bool,
    pub condition: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

/// A name followed by attributes and literal indexes: `module.net["a"].aws_vpc.main`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Traversal {
    pub root: Name,
    pub steps: Vec<Step>,
    pub span: Span,
}

impl Traversal {
    /// The form that addresses are read from.
    pub fn parts(&self) -> Vec<Part> {
        let steps = self.steps.iter().map(|step| match step {
            Step::Attr(name) => Part::Name(name.clone()),
            Step::Key(key) => Part::Key(InstanceKey::Str(key.clone())),
            Step::Index(index) => Part::Key(InstanceKey::Int(*index as u64)),
        });
        [Part::Name(self.root.clone())].into_iter().chain(steps).collect()
    }

    /// The whole traversal as a path of attributes, as `ignore_changes` means it.
    pub fn path(&self) -> crate::value::Path {
        [Step::Attr(self.root.clone())].into_iter().chain(self.steps.iter().cloned()).collect()
    }
}

/// One step of [`Expr::as_keyed_traversal`].
#[derive(Clone, Debug)]
pub enum KeyedStep {
    Name(Name),
    Key(Expr),
}

impl Expr {
    pub(super) fn new(form: Form, span: Span) -> Self {
        Self(Arc::new((form, span)))
    }

    /// An expression that always gives `value`.
    pub fn literal(value: Value, span: Span) -> Self {
        Self::new(Form::Literal(value), span)
    }

    pub(super) fn form(&self) -> &Form {
        &self.0.0
    }

    pub fn span(&self) -> &Span {
        &self.0.1
    }

    /// The expression as a name with attributes and literal indexes. In JSON, that is a string.
    pub fn as_traversal(&self) -> Option<Traversal> {
        let span = self.span().clone();
        match self.native()?.form() {
            Form::Variable { name, accesses, .. } => {
                let steps = accesses.iter().map(Access::as_step).collect::<Option<_>>()?;
                Some(Traversal { root: name.clone(), steps, span })
            }
            Form::Key(name) => Some(Traversal { root: name.clone(), steps: Vec::new(), span }),
            // `null`, `true` and `false` are names too, as in `providers = { null = null }`.
            Form::Literal(value) if value.is_null() || value.as_bool().is_some() => {
                Some(Traversal { root: value.to_string().into(), steps: Vec::new(), span })
            }
            Form::Postfix(base, accesses) if matches!(base.form(), Form::Literal(_)) => {
                let steps = accesses.iter().map(Access::as_step).collect::<Option<_>>()?;
                Some(Traversal { root: base.as_traversal()?.root, steps, span })
            }
            _ => None,
        }
    }

    /// As [`Expr::as_traversal`], but an index may be any expression, as in `import`'s `to` and
    /// `replace_triggered_by`. The first step is the root.
    pub fn as_keyed_traversal(&self) -> Option<Vec<KeyedStep>> {
        let native = self.native()?;
        let (name, accesses) = match native.form() {
            Form::Variable { name, accesses, .. } => (name.clone(), accesses),
            Form::Postfix(base, accesses) if matches!(base.form(), Form::Literal(_)) => {
                (base.as_keyword()?, accesses)
            }
            _ => return None,
        };
        let steps = accesses.iter().map(|access| match access {
            Access::Attr(name, _) => Some(KeyedStep::Name(name.clone())),
            Access::Index(key, _) => Some(KeyedStep::Key(key.clone())),
            Access::Splat(..) => None,
        });
        [Some(KeyedStep::Name(name))].into_iter().chain(steps).collect()
    }

    /// The expression as one bare name: `all`, `destroy`. In JSON, that is a string.
    pub fn as_keyword(&self) -> Option<Name> {
        self.as_traversal().filter(|it| it.steps.is_empty()).map(|it| it.root)
    }

    /// The elements, if the expression is written as `[...]`.
    pub fn as_list(&self) -> Option<&[Expr]> {
        if let Form::Tuple(items) = self.form() { Some(items) } else { None }
    }

    /// The keys and values, if the expression is written as `{...}`. A key that is a bare name
    /// answers to both [`Expr::as_traversal`] and [`Expr::constant`].
    pub fn as_map(&self) -> Option<&[(Expr, Expr)]> {
        match self.form() {
            Form::Object(items) | Form::JsonObject(items) => Some(items),
            _ => None,
        }
    }

    /// The text of a quoted string that interpolates nothing.
    pub fn as_string_literal(&self) -> Option<&str> {
        match self.form() {
            Form::Literal(value) => value.as_str(),
            Form::JsonString { template, .. } => template.as_ref().ok()?.as_string_literal(),
            _ => None,
        }
    }

    /// What a JSON string holds, read as native syntax. A native expression is itself.
    pub fn native(&self) -> Option<Expr> {
        match self.form() {
            Form::JsonString { text, .. } => super::syntax::parse_embedded(text, self.span()).ok(),
            _ => Some(self.clone()),
        }
    }
}

impl Access {
    pub(super) fn span(&self) -> &Span {
        match self {
            Self::Attr(_, span) | Self::Index(_, span) | Self::Splat(_, span) => span,
        }
    }

    /// The step, if it is an attribute or a literal key.
    pub(super) fn as_step(&self) -> Option<Step> {
        match self {
            Self::Attr(name, _) => Some(Step::Attr(name.clone())),
            Self::Index(key, _) => {
                let Form::Literal(key) = key.form() else { return None };
                match key.as_shared_str() {
                    Some(key) => Some(Step::Key(key.clone())),
                    None => key.as_number()?.as_usize().map(Step::Index),
                }
            }
            Self::Splat(..) => None,
        }
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expression at {}", self.span())
    }
}

impl Operator {
    pub(super) fn sign(self) -> &'static str {
        match self {
            Self::Or => "||",
            Self::And => "&&",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Modulo => "%",
        }
    }
}

impl Call {
    /// Whether the first argument names a file or folder that the function reads.
    pub(super) fn reads_file(&self) -> bool {
        let name = self.name.strip_prefix("core::").unwrap_or(&self.name);
        name.starts_with("file") || name == "templatefile"
    }

    /// Whether the function gives a new value in every run.
    pub(super) fn is_volatile(&self) -> bool {
        let name = self.name.strip_prefix("core::").unwrap_or(&self.name);
        matches!(name, "bcrypt" | "plantimestamp" | "timestamp" | "uuid")
    }

    /// The provider's local name and the function's own, for `provider::NAME::FUNCTION`.
    pub(super) fn provider(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix("provider::")?.split_once("::")
    }
}
