//! Which operator may work: the one that holds its shard's Lease, on that shard's Workspaces.

mod election;
mod process_identity;
pub mod shard;

pub use election::{Election, Leadership, ShardLeases};
