//! Holds a pass to the engine's memory budget, by counting the values that it keeps.
//!
//! The count is an estimate. It leaves out the stored state, and whatever one expression holds while
//! it is evaluated, for both of which there are limits of their own.

use bytesize::ByteSize;

use super::{Outcome, Pass};
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::value::Value;

/// How often an object is in memory at once, at most: as a value, in the plan's text, in the state,
/// and in the bytes of the state that are being written.
const COPIES_OF_OBJECT: u64 = 4;

impl Pass<'_> {
    /// Counts a resource instance or an output for the state, which the block at `span` declares if any block does.
    pub fn count_object(&self, value: &Value, span: Option<&Span>) -> Outcome {
        self.count(value.size() as u64 * COPIES_OF_OBJECT, span)
    }

    /// Counts a value that has just been worked out, and is kept under a name. What it shares with
    /// other values was counted with those.
    pub(super) fn counted(&self, value: Value, span: &Span) -> Outcome<Value> {
        self.count(value.unshared_size() as u64, Some(span)).map(|()| value)
    }

    /// Fails, without another message, once the budget has been exceeded.
    pub(super) fn within_budget(&self) -> Outcome {
        match self.engine.memory_budget {
            Some(budget) if self.memory.get() > budget => Err(Diagnostics::new()),
            _ => Ok(()),
        }
    }

    fn count(&self, bytes: u64, span: Option<&Span>) -> Outcome {
        let Some(budget) = self.engine.memory_budget else { return Ok(()) };
        self.within_budget()?;
        self.memory.update(|used| used + bytes);
        self.within_budget().inspect_err(|_| {
            let summary = format!("The run needs more than its memory budget of {}", ByteSize(budget));
            let detail = "It was reached at this block. Make the values smaller or the instances fewer, \
                          or split the Workspace. The operator's --run-memory sets the budget.";
            let error = Diagnostic::error(summary).detail(detail);
            self.report(Diagnostic { span: span.cloned(), over_budget: true, ..error });
        })
    }
}
