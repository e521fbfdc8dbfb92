//! The reasons of conditions and Events, and the failures that carry them.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crate::backend;
use crate::diag::Diagnostics;

/// The reason of a condition or an Event. It prints as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Progressing,
    Applying,
    InSync,
    Applied,
    Planned,
    AwaitingApproval,
    PolicyDenied,
    DeliveryFailed,
    OutsideWindow,
    WindowOverridden,
    Suspended,
    DriftDetected,
    DriftCorrected,
    NoDrift,
    Unstable,
    Parsed,
    Discovered,
    Watching,
    Migrated,
    LockReclaimed,
    RequestHandled,
    Destroyed,
    Retained,
    ConfigurationWarning,
    RunNotKept,
    RunNotArchived,
    Superseded,
    Interrupted,
    Queued,
    WaitingForProviders,
    CheckLate,

    InvalidSpec,
    InvalidConfiguration,
    InvalidRequest,
    NotAllowed,
    BackendChanged,
    StateLost,
    StateUnreadable,
    StateTooLarge,
    StateConflict,
    DestroyRefused,
    DependencyCycle,
    RecordTooNew,
    MemoryBudgetExceeded,
    CrashesOperator,
    NothingFound,

    DependencyNotReady,
    DependentsRemain,
    InputMissing,
    CredentialsFailed,
    InstallFailed,
    BackendFailed,
    StateLocked,
    StateInUse,
    StateNotSaved,
    PlanFailed,
    ApplyFailed,
    TimedOut,
    OutputsFailed,
    ForgeFailed,
    ClusterFailed,
    InternalError,
}

/// Why a step of a run failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub reason: Reason,
    /// The whole explanation for users, including what the cause says.
    pub message: String,
    /// The error that led to this failure. Secrets are masked in `message` only, so never show it.
    #[source]
    cause: Option<Arc<dyn Error + Send + Sync>>,
}

impl Reason {
    pub const WAITS: [Self; 3] =
        [Self::DependencyNotReady, Self::DependentsRemain, Self::StateInUse];

    /// A failure that Furrow has found by itself, so that no other error lies behind it.
    pub fn because(self, message: impl Into<String>) -> Failure {
        Failure { reason: self, message: message.into(), cause: None }
    }

    /// A failure that says what `cause` says, and keeps it.
    pub fn caused_by(self, cause: impl Error + Send + Sync + 'static) -> Failure {
        Failure { reason: self, message: cause.to_string(), cause: Some(Arc::new(cause)) }
    }

    /// Whether a failure lasts until somebody acts. Any other is tried again with back-off.
    pub fn stalls(self) -> bool {
        matches!(
            self,
            Self::InvalidSpec
                | Self::InvalidConfiguration
                | Self::InvalidRequest
                | Self::NotAllowed
                | Self::BackendChanged
                | Self::StateLost
                | Self::StateUnreadable
                | Self::StateTooLarge
                | Self::StateConflict
                | Self::DestroyRefused
                | Self::DependencyCycle
                | Self::RecordTooNew
                | Self::MemoryBudgetExceeded
                | Self::CrashesOperator
                | Self::NothingFound
        )
    }

    /// Whether a failure only says that another Workspace has to act first.
    pub fn waits(self) -> bool {
        Self::WAITS.contains(&self)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Failure {
    /// Has the reason `transient` if every error may pass by itself. Otherwise it asks for an edit.
    pub fn diagnosed(diagnostics: impl Into<Diagnostics>, transient: Reason) -> Self {
        let diagnostics = diagnostics.into();
        if diagnostics.errors().any(|error| error.over_budget) {
            return Reason::MemoryBudgetExceeded.caused_by(diagnostics);
        }
        let may_pass = diagnostics.errors().all(|error| error.transient);
        if may_pass { transient.caused_by(diagnostics) } else { diagnostics.into() }
    }

    /// A call to the API server failed. In the message, `doing` follows the word "cannot".
    pub fn cluster(doing: impl fmt::Display, error: kube::Error) -> Self {
        let answer = match &error {
            kube::Error::Api(status) => status.message.clone(),
            other => other.to_string(),
        };
        Reason::ClusterFailed.caused_by(error).reworded(|_| format!("cannot {doing}: {answer}"))
    }

    /// Makes a new message from the old one. The reason and the cause stay.
    pub fn reworded(self, reword: impl FnOnce(&str) -> String) -> Self {
        Self { message: reword(&self.message), ..self }
    }

    /// Puts `context` and a colon before the message.
    pub fn context(self, context: impl fmt::Display) -> Self {
        self.reworded(|message| format!("{context}: {message}"))
    }

    pub fn with_reason(self, reason: Reason) -> Self {
        Self { reason, ..self }
    }

    /// The error that led to this failure, if it is an `E`.
    pub fn cause<E: Error + 'static>(&self) -> Option<&E> {
        self.cause.as_deref()?.downcast_ref()
    }
}

impl From<Diagnostics> for Failure {
    fn from(diagnostics: Diagnostics) -> Self {
        let message = diagnostics.with_source_lines();
        Reason::InvalidConfiguration.caused_by(diagnostics).reworded(|_| message)
    }
}

impl From<backend::Error> for Failure {
    fn from(error: backend::Error) -> Self {
        use backend::Error;
        let reason = match error {
            Error::Locked { .. } | Error::UnreadableLock { .. } => Reason::StateLocked,
            Error::Unreadable { .. } => Reason::StateUnreadable,
            Error::Vanished { .. } => Reason::StateLost,
            Error::TooLarge { .. } => Reason::StateTooLarge,
            Error::Push { .. } | Error::TwoStates { .. } => Reason::StateConflict,
            Error::NoVersion { .. } => Reason::InvalidRequest,
            _ if error.is_transient() => Reason::BackendFailed,
            _ => Reason::InvalidSpec,
        };
        reason.caused_by(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_keeps_its_cause_through_every_rewording() {
        let failure = Failure::from(backend::Error::NoBucket("b".into()));
        let failure = failure.context("spec.backend").with_reason(Reason::InvalidSpec);
        assert_eq!(failure.to_string(), "spec.backend: the bucket \"b\" does not exist");
        assert!(matches!(failure.cause(), Some(backend::Error::NoBucket(_))));
    }
}
