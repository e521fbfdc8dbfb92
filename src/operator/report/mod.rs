//! What users see of a run: the status, Events, the kept runs with their logs, and the outputs.

mod archive;
mod audit;
mod commits;
mod events;
mod history;
mod log;
pub mod modules;
mod object_lists;
mod outcome;
pub mod outputs;
mod owned;
mod progress;
mod status;
mod writer;

pub use archive::{Archive, Archived};
pub use audit::{AuditKind, AuditRecord, Authority};
pub use events::Events;
pub use history::{History, KeptRun};
pub use object_lists::ObjectLists;
pub use outcome::{Check, Examined, Exchange, Findings, Footprint, Hold, Outcome};
pub use owned::Owned;
pub use progress::ApplyProgress;
pub use status::{MAX_MESSAGE, Moment, reason_of};
pub use writer::{Memory, StatusWriter, Trigger, write_status};
