//! What people read of a cluster, as data, and the few things that they do to it.
//!
//! `kubectl furrow` and the console both show these. Every call is made with the rights of the person
//! who asks, and none goes to the operator.

pub mod actions;
mod cluster;
mod error;
mod holdings;
pub mod kept;
pub mod plan;
pub mod progress;
mod repository;
pub mod stack;
mod standing;
mod workspace;

pub use cluster::Cluster;
pub use error::{Error, Result};
pub use holdings::Holdings;
pub use repository::Repository;
pub use standing::Standing;
pub use workspace::{Stored, Workspace, short_revision};
