//! Why a state could not be read, written or locked.

use std::path::PathBuf;

use super::LockInfo;
use crate::diag::{Cause, Diagnostic, Diagnostics};
use crate::state::{PushError, ReadError};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{location} is locked: {holder}")]
    Locked { location: String, holder: Box<LockInfo> },
    #[error("{location} has a lock that cannot be read; if nobody is at work, delete it by hand")]
    UnreadableLock { location: String },
    #[error("{location} is not locked")]
    NotLocked { location: String },
    #[error("the lock on {location} is not {id:?}, but {holder}")]
    OtherLock { location: String, id: String, holder: Box<LockInfo> },
    #[error("{location} is locked by a running process, and will be free when that ends")]
    LockedByProcess { location: String },

    /// Corrupt, encrypted or of another format. It is never overwritten.
    #[error("cannot use the state at {location}: {cause}")]
    Unreadable {
        location: String,
        #[source]
        cause: ReadError,
    },
    #[error(
        "the state at {location} has the digest {found}, but the lock table records {recorded}; \
         if the state is the right one, delete the table's item {item:?}"
    )]
    Digest { location: String, item: String, recorded: String, found: String },
    /// `item` is the lock table's record of the state's digest, if that is what shows the loss.
    #[error("the state at {location} is gone, {}", advice_when_gone(item.as_deref()))]
    Vanished { location: String, item: Option<String> },
    #[error(
        "there are two states for this workspace: {tidy}, which OpenTofu and Terraform use, and \
         {untidy}, which the first release of Furrow wrote. Each may list objects that the other lacks. Download \
         both and decide which to keep. Import into that one, or destroy, the objects that only \
         the other lists. Then delete the other state"
    )]
    TwoStates { tidy: String, untidy: String },
    #[error("somebody else changed the state at {location} since it was read")]
    Conflict { location: String },
    #[error("will not push over the state at {location}: {cause}")]
    Push {
        location: String,
        #[source]
        cause: PushError,
    },
    #[error("the state needs about {size} bytes at {location}, which can hold {limit}")]
    TooLarge { location: String, size: u64, limit: u64 },
    #[error("{location} has no version {id:?}")]
    NoVersion { location: String, id: String },

    #[error("the bucket {0:?} does not exist")]
    NoBucket(String),
    #[error("the DynamoDB table {0:?} does not exist")]
    NoTable(String),
    /// The credentials are missing, wrong, expired or not enough.
    #[error("not allowed to {step} {location}: {reason}")]
    Denied {
        step: &'static str,
        location: String,
        #[source]
        reason: Cause,
    },
    /// Any other failure of the network, the service or the disk.
    #[error("cannot {step} {location}: {reason}")]
    Failed {
        step: &'static str,
        location: String,
        #[source]
        reason: Cause,
    },

    /// The thread that parsed or serialised the state panicked, or the process is ending.
    #[error("the work on the state did not finish: {0}")]
    Unfinished(#[source] tokio::task::JoinError),

    #[error("the workspace {name:?} is refused: {why}")]
    Workspace { name: String, why: &'static str },
    #[error("{0:?} is outside the source")]
    Outside(PathBuf),
}

impl Error {
    /// Whether the same call may succeed later, without an edit or a repair of the state.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Locked { .. }
            | Self::UnreadableLock { .. }
            | Self::LockedByProcess { .. }
            | Self::Digest { .. }
            | Self::Conflict { .. }
            | Self::NoBucket(_)
            | Self::NoTable(_)
            | Self::Denied { .. }
            | Self::Failed { .. }
            | Self::Unfinished(_) => true,
            Self::NotLocked { .. }
            | Self::OtherLock { .. }
            | Self::Unreadable { .. }
            | Self::Vanished { .. }
            | Self::TwoStates { .. }
            | Self::Push { .. }
            | Self::TooLarge { .. }
            | Self::NoVersion { .. }
            | Self::Workspace { .. }
            | Self::Outside(_) => false,
        }
    }

    /// For an unlock of `id` that found `holder` instead.
    pub(super) fn not_held(location: String, id: &str, holder: Option<LockInfo>) -> Self {
        match holder {
            Some(holder) => Self::OtherLock { location, id: id.into(), holder: holder.into() },
            None => Self::NotLocked { location },
        }
    }
}

fn advice_when_gone(digest_item: Option<&str>) -> String {
    match digest_item {
        Some(item) => format!(
            "but the lock table still records its digest; restore the state or, to start afresh, \
             delete the table's item {item:?}"
        ),
        None => "although it was there before; restore it".into(),
    }
}

impl From<Error> for Diagnostic {
    fn from(error: Error) -> Self {
        let mut summary = error.to_string();
        let starts_with_location = matches!(
            error,
            Error::Locked { .. }
                | Error::UnreadableLock { .. }
                | Error::NotLocked { .. }
                | Error::LockedByProcess { .. }
                | Error::NoVersion { .. }
        );
        if starts_with_location {
            summary.insert_str(0, "The state at ");
        } else if let Some(first) = summary.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        Self { transient: error.is_transient(), ..Self::error(summary) }
    }
}

impl From<Error> for Diagnostics {
    fn from(error: Error) -> Self {
        Diagnostic::from(error).into()
    }
}
