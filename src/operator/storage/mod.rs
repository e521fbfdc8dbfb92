//! What the operator stores for each Workspace, in Secrets of the operator's own namespace.

mod blob_store;
mod journal;
mod record;
mod records;

pub use blob_store::{Blob, BlobStore};
pub use journal::{Journal, Journals, OpenJournal, Written};
pub use record::{
    ClaimedState, Corrections, LockStatus, Parked, PendingCreate, ReadError, Record, Retry,
    SettledCopy,
};
pub use records::{LABEL, OpenRecord, Records};
