//! A run's dealings with its state. [`StateSession`] is the way in.
//!
//! Whenever the operator dies, each object that it has made is in the stored state, in the apply's
//! journal, in a parked state, or named by a pending create. Those and the lock belong to the state's
//! location: they outlive the Workspace, and the next Workspace that claims the state takes them over.

mod claims;
mod journal;
pub mod migration;
mod parking;
mod pending_creates;
pub mod requests;
mod retained;
mod saver;
mod services;
mod session;

pub use claims::heirs;
pub use pending_creates::{had_earlier_object, interrupted, list_interrupted};
pub use retained::RetainedNotices;
pub use services::{Notifier, StateServices};
pub use session::StateSession;

#[cfg(test)]
mod tests;
