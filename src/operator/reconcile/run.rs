//! The data that the steps of a run are given.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::Context;
use crate::api::WorkspaceSpec;
use crate::operator::fleet::Watched;
use crate::operator::report::{Events, Findings, History, Owned, StatusWriter, Trigger};

/// What a run knows from its start. No step changes it.
pub struct Run<'a> {
    pub cx: &'a Context,
    pub workspace: &'a Watched,
    pub uid: String,
    pub namespace: String,
    /// The Workspace's `NAMESPACE/NAME`.
    pub path: String,
    pub spec: WorkspaceSpec,
    pub interval: Duration,
    pub trigger: Trigger,
    pub began: Instant,
    pub is_deleting: bool,
    /// The Workspace is being deleted together with its namespace.
    pub namespace_is_terminating: bool,
    pub events: Arc<Events>,
    pub owned: Owned,
    /// Tells the controller that the run has become an apply, and may take hours.
    pub on_apply: &'a (dyn Fn() + Sync),
}

/// What a run has to show, which its steps add to.
pub struct Report {
    pub status: StatusWriter,
    pub history: History,
    pub found: Findings,
}
