//! How a Workspace is doing, in one word.

use super::Workspace;
use crate::api::Reason;

/// The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Failed,
    Denied,
    Held,
    Drifted,
    Applying,
    Planning,
    /// It waits for a window, or for another Workspace.
    Waiting,
    Suspended,
    /// It has a plan that is only offered.
    Planned,
    InSync,
}

impl Standing {
    pub fn of(workspace: &Workspace) -> Self {
        let is = |reason| workspace.is(reason);
        let cases = [
            (is(Reason::Applying), Self::Applying),
            (workspace.is_suspended(), Self::Suspended),
            (workspace.is_behind() || workspace.ready() == "Unknown", Self::Planning),
            (is(Reason::PolicyDenied), Self::Denied),
            (is(Reason::AwaitingApproval), Self::Held),
            (is(Reason::OutsideWindow) || Reason::WAITS.into_iter().any(is), Self::Waiting),
            (workspace.has_failed(), Self::Failed),
            (workspace.drifted() == "True", Self::Drifted),
            (workspace.plan_id().is_some(), Self::Planned),
        ];
        cases.into_iter().find(|(holds, _)| *holds).map_or(Self::InSync, |(_, standing)| standing)
    }

    /// Whether it stays so until a person looks at it.
    pub fn needs_attention(self) -> bool {
        self <= Self::Drifted
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "Failed",
            Self::Denied => "Denied",
            Self::Held => "Held",
            Self::Drifted => "Drifted",
            Self::Applying => "Applying",
            Self::Planning => "Planning",
            Self::Waiting => "Waiting",
            Self::Suspended => "Suspended",
            Self::Planned => "Planned",
            Self::InSync => "In sync",
        }
    }
}
