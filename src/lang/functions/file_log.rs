//! What the functions that read files have answered, so that a later plan can get the same answers
//! although the files have changed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::call::{Call, Result, wrong};
use crate::value::Value;

/// A call of a function that reads a file or a folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileCall {
    pub function: String,
    pub path: String,
    /// It is empty for any function but `fileset`.
    pub pattern: String,
}

/// A call that failed has the answer null.
pub type FileAnswers = BTreeMap<FileCall, Value>;

#[derive(Debug, Default)]
pub struct FileLog {
    /// These are given in place of what is on disk.
    earlier: Arc<FileAnswers>,
    given: Mutex<FileAnswers>,
}

impl FileLog {
    pub fn repeating(earlier: Arc<FileAnswers>) -> Self {
        Self { earlier, given: Mutex::default() }
    }

    pub fn answers(&self) -> FileAnswers {
        self.given.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// The earlier answer of `function` to this call if there is one, and otherwise what `read` gives.
pub(super) fn logged(call: &Call, function: &str, read: impl FnOnce() -> Result) -> Result {
    let Some(log) = &call.context.file_log else { return read() };
    let pattern = call.args.get(1).and_then(Value::as_str).unwrap_or_default().into();
    let key = FileCall { function: function.into(), path: call.str(0).into(), pattern };
    let answer = match log.earlier.get(&key) {
        Some(earlier) if earlier.is_null() => Err(wrong(0, "The file could not be read")),
        Some(earlier) => Ok(earlier.clone()),
        None => read(),
    };
    let given = answer.as_ref().map_or(Value::NULL, Value::clone);
    log.given.lock().unwrap_or_else(PoisonError::into_inner).insert(key, given);
    answer
}
