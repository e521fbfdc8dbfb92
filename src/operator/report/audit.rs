//! The record of who changed what, why, when, and with what outcome.

use std::io::Write;

use jiff::Timestamp;
use kube::ResourceExt;
use serde::Serialize;

use crate::api::{
    ApprovalSpec, CommitStatus, Failure, MergedPullRequest, PlanStatus, PolicyResult, Reason,
    ResourceChange, RunStatus,
};
use crate::operator::fleet::Watched;
use crate::policy::Permit;
use crate::workspace::redact::Redactor;
use crate::workspace::text::shorten;

const MAX_ERROR: usize = 2048;

/// It holds no value of any attribute.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditRecord {
    pub audit: AuditKind,
    pub namespace: String,
    pub workspace: String,
    pub uid: String,
    pub run: Option<u64>,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub outcome: String,
    pub error: Option<String>,
    pub plan_id: Option<String>,
    pub summary: String,
    pub revision: Option<String>,
    pub commit: Option<CommitStatus>,
    pub pull_requests: Vec<MergedPullRequest>,
    #[serde(flatten)]
    pub authority: Authority,
    pub changes: Vec<ResourceChange>,
    pub policy_results: Vec<PolicyResult>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub enum AuditKind {
    #[default]
    Apply,
    Destroy,
    /// A `forceUnlock`, `restore`, `untaint` or migration.
    Request,
}

/// Who and what has let a change through the gate.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Authority {
    #[serde(flatten)]
    pub permit: Permit,
    /// Every Approval of the plan. Only the names in `permit` are proven.
    pub approvals: Vec<ApprovalSpec>,
    pub approved_by_annotation: bool,
    pub approved_by_merge: bool,
    /// The names of the PlanPolicies that select the Workspace.
    pub policies: Vec<String>,
}

impl AuditRecord {
    /// The record of a change that begins now.
    pub fn begin(
        audit: AuditKind,
        workspace: &Watched,
        shown: &PlanStatus,
        authority: Authority,
    ) -> Self {
        Self {
            audit,
            namespace: workspace.namespace().unwrap_or_default(),
            workspace: workspace.name_any(),
            uid: workspace.uid().unwrap_or_default(),
            started_at: Timestamp::now(),
            plan_id: shown.id.clone(),
            summary: shown.summary.clone(),
            authority,
            changes: shown.changes.clone(),
            policy_results: shown.policy_results.clone(),
            ..Self::default()
        }
    }

    /// What the status still knows of an apply in which the operator died.
    pub fn interrupted(workspace: &Watched, run: &RunStatus) -> Self {
        let RunStatus { plan_id: id, summary, approvers, window_overridden_by, .. } = run.clone();
        let permit = Permit { approvers, window_overridden_by };
        let shown = PlanStatus { id, summary, ..PlanStatus::default() };
        let authority = Authority { permit, ..Authority::default() };
        let record = Self::begin(AuditKind::Apply, workspace, &shown, authority).of_run(run);
        Self { started_at: run.started_at.0, outcome: Reason::Interrupted.to_string(), ..record }
    }

    /// Adds where the change came from.
    pub fn of_run(self, run: &RunStatus) -> Self {
        let RunStatus { number, revision, commit, pull_requests, .. } = run.clone();
        Self { run: Some(number), revision, commit, pull_requests, ..self }
    }

    pub fn end(self, failure: Option<&Failure>, redactor: &Redactor) -> Self {
        Self {
            finished_at: Some(Timestamp::now()),
            outcome: failure.map_or(Reason::Applied, |it| it.reason).to_string(),
            error: failure.map(|it| shorten(&redactor.text(&it.message), MAX_ERROR)),
            ..self
        }
    }

    /// Writes the record to the operator's log, whatever the format and the level of that are.
    pub fn log(&self) {
        let mut entry = serde_json::json!(self);
        // Every line of the JSON log has these two.
        (entry["timestamp"], entry["level"]) = (Timestamp::now().to_string().into(), "INFO".into());
        // There is nowhere else to say that standard error cannot be written.
        let _ = std::io::stderr().lock().write_all(format!("{entry}\n").as_bytes());
    }
}
