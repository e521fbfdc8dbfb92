//! What the operator stores for each Workspace, in Secrets of the operator's own namespace.

mod blob_store;
mod journal;
mod record;
mod records;

pub use blob_store::{Blob, BlobStore};
pub use journal::{Journal, Journals, OpenJournal, Written};
pub use record::{ClaimedState, LockStatus, Parked, PendingCreate, ReadError, Record, Retry};
pub use records::{LABEL, OpenRecord, Records};
