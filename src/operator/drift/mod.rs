//! The signals that have a Workspace checked for drift before its interval is over.

mod events;
mod subscriber;
mod sweeps;

pub use events::DriftEvents;
pub use subscriber::Subscriber;
pub use sweeps::DriftWatch;
