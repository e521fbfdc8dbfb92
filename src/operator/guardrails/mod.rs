//! The PlanPolicies and Approvals that the gate goes by.
//!
//! Every decision reads them afresh from the API server, because a watch could be late with a freeze
//! or with a withdrawn Approval. The watches only wake Workspaces and write the policies' status.

pub mod approvals;
mod configured;
mod policies;
mod watch;

pub use configured::{Configured, read as read_configured};
pub use policies::{Policies, Subject};
pub use watch::{approvals as watch_approvals, policies as watch_policies};
