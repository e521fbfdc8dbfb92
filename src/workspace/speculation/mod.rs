//! Speculative plans: what would happen if a change were merged. They are read, and never applied.
//!
//! | file | job |
//! | --- | --- |
//! | `upstream` | gives one plan the outputs that other plans lead to, unknown ones included |
//! | `stack` | plans several Workspaces in the order that their outputs need |
//! | `withhold` | keeps a Workspace's identity and Secrets from a pull request's author |
//! | `shown` | turns a plan into the masked text that reviewers read |
//! | `reviewed` | tells whether a later, real plan is the one that they read |

mod reviewed;
mod shown;
mod stack;
mod upstream;
pub mod withhold;

pub use reviewed::ReviewedPlan;
pub use shown::ShownPlan;
pub use stack::{Member, plan_stack};
pub use upstream::{Commands, PlannedOutputs, Speculation, awaits_value, not_yet, refuse_command};
