//! The operator's reading and planning, done on a user's machine and with that user's rights.
//!
//! It takes no lock, and writes only to a temporary directory and the user's cache. It cannot read
//! the operator's records, so it goes by the live Workspace's status and latest run instead.

mod account;
mod checkout;
mod gather;
mod patch;
mod plan;
mod policies;
mod policy_trial;
mod profiles;
mod session;
mod sharers;
mod stack;
mod state;
mod trial;

pub use account::{held, identity};
pub use patch::{PatchRequest, Proposal, propose};
pub use policies::Policies;
pub use policy_trial::{Trial, try_on};
pub use session::{Preview, Supplied};
pub use stack::{Checkout, Outcome, Stack};
pub use state::{list, show};
