//! One run of one Workspace. `outline` has its steps in order, and each step has a file.

mod apply;
mod context;
mod deletion;
mod dependencies;
mod destroy_inputs;
mod gate;
mod inputs;
mod open_state;
mod outline;
mod review;
mod run;
mod settle;
mod standings;
mod units;
mod waiting;

pub use context::Context;
pub use outline::{Next, Summary, reconcile};
pub use run::Terms;
pub use waiting::in_queue;
