//! Rules, windows and approvals, as pure functions.
//!
//! A [`Policy`] is compiled once. A [`Judge`] tries the rules of the policies that select a Workspace
//! on its plan, and [`decide`] then says whether the change may go ahead. Whatever cannot be compiled
//! or evaluated denies. Only [`cluster`] does I/O.
//!
//! Compiling and judging are CPU-bound, so keep them off the async workers.

mod approvals;
mod cel;
pub mod cluster;
mod compiled;
mod decision;
mod judge;
mod manifest;
mod rego;
#[cfg(test)]
mod tests;
mod windows;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use approvals::{Consent, PullRequestReviews, Review, Shortfall};
pub use compiled::{ConfigMaps, Labels, Policy, Target, select};
pub use decision::{Asked, Decision, Permit, decide};
pub use judge::{Judge, Judgement, Recheck, TIME_LIMIT};
pub use manifest::parse_spec;
pub use windows::Closed;

/// The parsers and evaluators recurse as deep as a policy's limits allow. Only the pages that are
/// used take memory.
const STACK_SIZE: usize = 256 << 20;

/// Runs a parser or an evaluator with enough stack, and turns its panic into an error.
fn contained<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(|| stacker::grow(STACK_SIZE, work)))
        .unwrap_or_else(|_| Err("the evaluator ran into a fault of its own".into()))
}

fn too_slow(limit: std::time::Duration) -> String {
    format!("it takes longer than the limit of {}", humantime::format_duration(limit))
}
