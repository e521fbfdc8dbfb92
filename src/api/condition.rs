//! The types of condition that a status can have, and how to look one up.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

pub const READY: &str = "Ready";
pub const RECONCILING: &str = "Reconciling";
pub const STALLED: &str = "Stalled";
pub const DRIFTED: &str = "Drifted";
pub const UNSTABLE: &str = "Unstable";
pub const WAITING: &str = "Waiting";
pub const OVERDUE: &str = "Overdue";
pub const PULL_REQUESTS_READY: &str = "PullRequestsReady";

pub fn find<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == kind)
}

/// Whether the condition of this type is present and has the status `True`.
pub fn is_true(conditions: &[Condition], kind: &str) -> bool {
    find(conditions, kind).is_some_and(|condition| condition.status == "True")
}
