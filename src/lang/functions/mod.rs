//! The built-in functions, but for `try` and `can`, which need their arguments unevaluated.
//!
//! Each is declared as data, in the file of its family. One call path checks the arguments and
//! deals with nulls, unknowns and marks, so a typical body sees only known, plain values.

mod call;
mod charsets;
mod collections;
mod conversion;
mod crypto;
mod deflate;
mod encoding;
mod file_log;
mod files;
mod format;
mod glob;
mod lists;
mod networks;
mod numbers;
mod patterns;
mod re2;
mod sets;
mod strings;
mod templates;
#[cfg(test)]
mod tests;
mod tfvars;
mod time;
mod yaml_decode;
mod yaml_encode;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use crate::diag::{Diagnostics, Source};
use crate::sandbox::SourceDir;
use crate::value::Value;

pub use call::Function;
pub use file_log::{FileAnswers, FileCall, FileLog};
pub use files::{clean_path, relative_path};
pub use tfvars::{decode_tfvars, encode_expr, encode_tfvars};
pub use time::parse_duration;

/// What functions may learn of the world outside their arguments.
#[derive(Clone, Debug)]
pub struct Context {
    /// Where relative paths start.
    pub dir: PathBuf,
    /// A directory that file functions may not leave, not even through a link.
    pub confine: Option<Arc<SourceDir>>,
    pub phase: Phase,
    /// What `plantimestamp()` gives. While there is no plan, it is unknown.
    pub plan_time: Option<jiff::Timestamp>,
    pub file_log: Option<Arc<FileLog>>,
}

impl Context {
    /// A context for planning in `dir`, unconfined and with no plan yet.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into(), confine: None, phase: Phase::Plan, plan_time: None, file_log: None }
    }
}

/// `timestamp`, `uuid` and `bcrypt` differ from call to call, so they are unknown until apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Plan,
    Apply,
}

/// The evaluator, as `templatefile` and `templatestring` need it.
pub trait Templates {
    /// Parses `source` as a template and evaluates it, with the attributes of `variables` (a known,
    /// unmarked map or object) as the only names in scope, and the caller's functions.
    fn render(&self, source: Arc<Source>, variables: &Value) -> Result<Value, Diagnostics>;
}

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// The argument at fault, counted from 0 after `...` is expanded.
    pub argument: Option<usize>,
    /// Whole sentences, for a diagnostic's detail. They hold no part of a marked argument.
    pub message: String,
}

static REGISTRY: LazyLock<BTreeMap<&str, Function>> = LazyLock::new(|| {
    let families = [
        collections::functions(),
        conversion::functions(),
        crypto::functions(),
        encoding::functions(),
        files::functions(),
        format::functions(),
        lists::functions(),
        networks::functions(),
        numbers::functions(),
        patterns::functions(),
        sets::functions(),
        strings::functions(),
        templates::functions(),
        time::functions(),
    ];
    families.into_iter().flatten().map(|function| (function.name, function)).collect()
});

/// The function of that name, with or without `core::` before it.
pub fn find(name: &str) -> Option<&'static Function> {
    REGISTRY.get(name.strip_prefix("core::").unwrap_or(name))
}

/// Every function's name, for suggestions.
pub fn names() -> impl Iterator<Item = &'static str> {
    REGISTRY.keys().copied()
}
