//! The language: syntax trees, references, and a synchronous evaluator.
//!
//! [`parse_file`] gives a [`Body`] of attributes and blocks, from native syntax or JSON. An
//! [`Expr`] lists its [`Reference`]s without being run, and an [`Evaluator`] turns it into a value,
//! asking a [`Scope`] for whatever it refers to. Nothing here knows of modules or providers.

mod body;
mod constraint;
mod eval;
mod expr;
pub mod functions;
pub mod origin;
mod part;
mod reference;
mod shape;
mod syntax;
#[cfg(test)]
mod tests;

pub use body::{Attribute, Block, Body, Content, Label};
pub use constraint::TypeConstraint;
pub use eval::{CallFailure, Dialect, Evaluator, ProviderCall, Scope};
pub use expr::{Expr, KeyedStep, Traversal};
pub use part::Part;
pub use reference::{Reference, Subject};
pub use shape::{Repeat, Shape, step_of};
pub use syntax::{
    MAX_FILE_SIZE, parse_expression, parse_file, parse_json, parse_native, parse_template,
    parse_values,
};
