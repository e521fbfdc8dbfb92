//! What Furrow reports about a Workspace.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PolicyResult, any_object};

/// What the last run found and did.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceStatus {
    /// The generation that the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, `Reconciling`, `Stalled`, `Drifted`, `Unstable`, `Waiting` and `Overdue`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// What the last plan left to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanStatus>,
    /// The objects that have moved away from what was applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<DriftStatus>,
    /// The state, as last read or written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<StateStatus>,
    /// The creates whose outcome is not known: each object may exist, and the state lacks it. While
    /// there is any, every plan is held.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub interrupted: Vec<Interrupted>,
    /// The root module's outputs, less those that are sensitive, come from a Secret or are large.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub outputs: serde_json::Map<String, serde_json::Value>,
    /// The revision of the source that the last run read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_attempted_revision: Option<String>,
    /// The revision of the source that the resources last matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_applied_revision: Option<String>,
    /// The Workspaces, as `NAMESPACE/NAME`, that this one depends on although its spec does not say
    /// so: it reads their states, or they run the dependencies of its Terragrunt unit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub implied_upstreams: Vec<String>,
    /// The last 10 runs that had something new to tell, the latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<RunStatus>,
    /// The ids in `spec.requests` that have run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub handled_requests: Vec<String>,
    /// When the resources were last read and compared with the configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_checked_at: Option<Time>,
    /// The value of `reconcile.fluxcd.io/requestedAt` that this status answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanStatus {
    /// The value for an Approval's `planId`, or for `furrow.dev/approve`. Absent when there is
    /// nothing to apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The plan in one line.
    pub summary: String,
    /// How many objects it creates.
    pub add: u32,
    /// How many objects it updates in place.
    pub change: u32,
    /// How many objects it destroys.
    pub destroy: u32,
    /// Up to 100 changes, those that an edit asks for first. One that destroys something is the last
    /// to be left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<ResourceChange>,
    /// The ConfigMaps whose `plan` keys, one after the other, are the whole plan as text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config_maps: Vec<String>,
    /// The first 100 results of the PlanPolicies' rules, the most severe first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policy_results: Vec<PolicyResult>,
    /// The names of the latest 20 Approvals of this plan that the last run has seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvals: Vec<String>,
    /// How many more people must approve by name. Absent unless a PlanPolicy holds the plan for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing_approvals: Option<u32>,
    /// When the window that the plan waits for opens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window_opens_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// Counts this Workspace's kept runs from 1.
    pub number: u64,
    /// The reason of `Ready` when the run ended. `Applying` until then, and `Interrupted` if the
    /// operator died first.
    pub outcome: String,
    /// The plan in one line, or the start of the failure's message.
    pub summary: String,
    /// The revision of the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The commit at that revision, if the source is Git.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitStatus>,
    /// The merged pull requests that have led to the run's plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_requests: Vec<MergedPullRequest>,
    /// The id of the run's plan, if that had changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<String>,
    /// The people whose Approvals or reviews let it apply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    /// The person who let it apply while a window was closed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window_overridden_by: Option<String>,
    /// When the run began.
    pub started_at: Time,
    /// How long it took, such as `1m 20s`. Absent until it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duration: Option<String>,
    /// The ConfigMaps whose `plan` keys are the run's plan. The first also has its `log`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub config_maps: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct CommitStatus {
    /// The first line of its message.
    pub subject: String,
    /// The name of its author.
    pub author: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct MergedPullRequest {
    /// Its number.
    pub number: u64,
    /// Its page on the forge.
    pub url: String,
    /// The people who had approved it on the forge.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reviewers: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Interrupted {
    /// The address of the resource instance.
    pub address: String,
}

/// The keys of a run's ConfigMaps. All but `PLAN`, `WHY` and `JSON` are in the first alone.
pub mod run_key {
    /// A part of the plan's text, cut at the end of a line.
    pub const PLAN: &str = "plan";
    /// A part of the plan's changes with their causes and traces, as JSON.
    pub const WHY: &str = "why";
    /// A part of Terraform's JSON plan, masked, then gzipped, then in Base64.
    pub const JSON: &str = "json";
    /// The end of the log. It grows while the run applies.
    pub const LOG: &str = "log";
    /// How many bytes have been dropped from the start of the log, if any.
    pub const DROPPED: &str = "logDropped";
    /// The versions of providers and modules, as JSON.
    pub const VERSIONS: &str = "versions";
    /// Which attributes have held something from a Secret, as JSON, for `diff` to mask them too.
    pub const SECRET_PLACES: &str = "secretPlaces";
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceChange {
    /// The address of the resource instance.
    pub address: String,
    /// What happens to it. `Create`, `Update` in place, `Replace` or `Delete` act on the object.
    /// The others change only the state: `Import` adds an object that exists, `Move` gives one a
    /// new address, and `Forget` drops one without destroying it.
    pub action: ChangeAction,
    /// The first 20 attributes concerned. Their values are never shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<String>,
    /// Why it is in the plan. `Edit`, `Request` and `Upstream` follow `spec.apply`. `Data` and
    /// `Drift` follow `spec.drift`. `Unstable` is not applied by itself.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// The last call that CloudTrail saw name a drifted object. It needs `--drift-queue`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_by: Option<ChangedBy>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct ChangedBy {
    /// Who made the call: an ARN, or the name of an AWS service.
    pub principal: String,
    /// The service and the operation, as in `sqs:SetQueueAttributes`.
    pub call: String,
    /// When AWS received the call.
    pub time: Time,
}

impl std::fmt::Display for ChangedBy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({} at {})", self.principal, self.call, self.time.0)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
pub enum Cause {
    Edit,
    Request,
    Upstream,
    Data,
    Drift,
    Unstable,
}

impl Cause {
    /// Whether somebody has asked for such a change, so that `spec.apply` decides on it.
    pub fn follows_apply(self) -> bool {
        matches!(self, Self::Edit | Self::Request | Self::Upstream)
    }
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

impl WorkspaceStatus {
    /// The same without the fields that the definition of release 0.1.0 lacks.
    pub fn for_first_definition(mut self) -> Self {
        self.implied_upstreams.clear();
        for run in &mut self.runs {
            (run.commit, run.pull_requests) = (None, Vec::new());
            (run.approvers, run.window_overridden_by) = (Vec::new(), None);
        }
        if let Some(plan) = &mut self.plan {
            (plan.policy_results, plan.approvals) = Default::default();
            (plan.missing_approvals, plan.window_opens_at) = (None, None);
        }
        let planned = self.plan.iter_mut().flat_map(|plan| &mut plan.changes);
        let drifted = self.drift.iter_mut().flat_map(|drift| &mut drift.resources);
        planned.chain(drifted).for_each(|it| (it.causes, it.changed_by) = (Vec::new(), None));
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ChangeAction {
    Create,
    Update,
    Replace,
    Delete,
    Import,
    Move,
    Forget,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriftStatus {
    /// When the drift was first seen.
    pub detected_at: Time,
    /// The first 100 objects, each with the action that repairs it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceChange>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct StateStatus {
    /// Where the state is kept.
    pub location: String,
    /// Its serial. Absent until it is first written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial: Option<u64>,
    /// How many managed resource instances it holds.
    pub resources: u32,
}
