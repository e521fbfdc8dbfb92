//! What the operator stores for each Workspace and Repository, in Secrets of the operator's own namespace.

mod blob_store;
mod journal;
mod ledger;
mod record;
mod records;

pub use blob_store::{Blob, BlobStore};
pub use journal::{Journal, Journals, OpenJournal, Written};
pub use ledger::{Head, Ledger, LedgerCell, Ledgers, Member, Merge, Origin, Reviewer};
pub use record::{
    ClaimedState, Corrections, LockStatus, Parked, PendingCreate, ReadError, Record, Retry,
    SettledCopy,
};
pub use records::{LABEL, OpenRecord, Records};
