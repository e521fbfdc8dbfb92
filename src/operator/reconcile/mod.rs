//! One run of one Workspace. `outline` has its steps in order, and each step has a file.

mod apply;
mod audit;
mod clearance;
mod context;
mod deletion;
mod dependencies;
mod destroy_inputs;
mod drift_signals;
mod examine;
mod gate;
mod inputs;
mod instability;
mod membership;
mod merges;
mod open_state;
mod outline;
mod remote_states;
mod review;
mod run;
mod settle;
mod settled_inputs;
mod standings;
mod units;
mod untouched;
mod waiting;

pub use context::Context;
pub use dependencies::stored_outputs;
pub use outline::{Next, Summary, reconcile};
pub use run::Terms;
pub use settled_inputs::load as load_settled_inputs;
pub use waiting::in_queue;
