//! The data that the steps of a run are given.

use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::Resource;

use super::context::Context;
use super::membership::Membership;
use crate::api::{Failure, WorkspaceSpec};
use crate::operator::fleet::Watched;
use crate::operator::report::{
    AuditRecord, Events, Findings, History, Owned, StatusWriter, Trigger,
};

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
    /// Nothing has woken the Workspace but what may be a new revision of its source.
    pub is_only_for_source: bool,
    pub began: Instant,
    /// The Workspace is being deleted, or its folder has gone from its Repository. Any plan is then
    /// one to destroy.
    pub is_leaving: bool,
    /// It is present if the Workspace has a Repository's label.
    pub membership: Option<Membership>,
    /// The Workspace is being deleted together with its namespace.
    pub namespace_is_terminating: bool,
    pub events: Arc<Events>,
    pub owned: Owned,
    pub terms: Terms<'a>,
}

/// What the controller adds to a run.
pub struct Terms<'a> {
    /// Tells the controller that the run has become an apply, and may take hours.
    pub on_apply: &'a (dyn Fn() + Sync),
    /// If this is set, the run does not load the source, and ends with this failure instead.
    pub refusal: Option<Failure>,
}

/// What a run has to show, which its steps add to.
pub struct Report {
    pub status: StatusWriter,
    pub history: History,
    pub found: Findings,
    /// The changes that the run has made, for the archive.
    pub audited: Vec<AuditRecord>,
}

impl Run<'_> {
    /// Whether somebody has deleted the Workspace itself.
    pub fn is_deleted(&self) -> bool {
        self.workspace.meta().deletion_timestamp.is_some()
    }

    /// Whether the Workspace has been edited, suspended or deleted since the run began. Each of those
    /// raises its generation.
    pub fn is_outdated(&self) -> bool {
        let latest = self.cx.fleet.find(&self.path, &self.uid);
        latest.is_none_or(|it| it.meta().generation > self.workspace.meta().generation)
    }
}
