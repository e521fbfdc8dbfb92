//! What a speculative plan assumes in the place of the world. Such a plan is only for reading, and
//! must never be applied.

use crate::addr::{AbsInstance, ProviderConfig};
use crate::diag::Diagnostic;
use crate::value::Value;

pub trait Assumptions: std::fmt::Debug + Send + Sync {
    /// What the data source at `address` gives for these `arguments`.
    fn answer(&self, address: &AbsInstance, arguments: &Value) -> Result<Answer, Diagnostic>;

    /// Refuses to have a provider configured with `config`.
    fn check_provider(&self, address: &ProviderConfig, config: &Value) -> Result<(), Diagnostic>;
}

pub enum Answer {
    /// Its provider reads it, as in any plan.
    Read,
    /// This is its whole value, parts of which may be unknown.
    Given(Value),
    /// It is not read, and all that it computes is unknown.
    Deferred,
}
