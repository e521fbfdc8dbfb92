//! How a Workspace is doing, in one word.

use super::Workspace;
use crate::api::Reason;
use crate::api::condition::{self, OVERDUE};

/// The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Failed,
    Denied,
    Held,
    Drifted,
    /// It was in sync at its last check, and the next is late.
    Overdue,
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
            (
                is(Reason::OutsideWindow)
                    || is(Reason::DependencyNotReady)
                    || is(Reason::DependentsRemain),
                Self::Waiting,
            ),
            (workspace.has_failed(), Self::Failed),
            (workspace.drifted() == "True", Self::Drifted),
            (condition::is_true(&workspace.status.conditions, OVERDUE), Self::Overdue),
            (workspace.plan_id().is_some(), Self::Planned),
        ];
        cases.into_iter().find(|(holds, _)| *holds).map_or(Self::InSync, |(_, standing)| standing)
    }

    /// Whether it stays so until a person looks at it.
    pub fn needs_attention(self) -> bool {
        self <= Self::Overdue
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Failed => "Failed",
            Self::Denied => "Denied",
            Self::Held => "Held",
            Self::Drifted => "Drifted",
            Self::Overdue => "Overdue",
            Self::Applying => "Applying",
            Self::Planning => "Planning",
            Self::Waiting => "Waiting",
            Self::Suspended => "Suspended",
            Self::Planned => "Planned",
            Self::InSync => "In sync",
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::views::Stored;

    #[test]
    fn only_a_workspace_that_is_known_to_be_well_is_in_sync() {
        let cases = [
            ("True", "InSync", "Unstable", Standing::InSync),
            ("True", "InSync", "Overdue", Standing::Overdue),
            ("True", "DriftDetected", "Drifted", Standing::Drifted),
            ("False", "StateInUse", "Reconciling", Standing::Failed),
            ("False", "DependencyNotReady", "Reconciling", Standing::Waiting),
            ("False", "PolicyDenied", "Stalled", Standing::Denied),
            ("Unknown", "Progressing", "Reconciling", Standing::Planning),
        ];
        for (ready, reason, other, expected) in cases {
            let conditions = [("Ready", ready), (other, "True")].map(|(kind, status)| {
                json!({"type": kind, "status": status, "reason": reason, "message": "", "lastTransitionTime": "2027-01-01T00:00:00Z"})
            });
            let object = json!({"metadata": {}, "status": {"conditions": conditions}});
            let stored: Stored = serde_json::from_str(&object.to_string()).unwrap();
            assert_eq!(Standing::of(&stored.into()), expected, "{reason}, {other}");
        }
    }
}
