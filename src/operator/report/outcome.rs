//! How a run can end. The steps return these, and [`super::status`] alone turns them into words.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::api::{
    Failure, Interrupted, MergedPullRequest, PlanStatus, PolicyResult, ResourceChange, StateStatus,
};
use crate::config::Config;
use crate::engine::Plan;
use crate::install::Log;
use crate::policy::Closed;
use crate::sandbox::Reads;
use crate::workspace::causes::{Attribution, Explanation};

#[derive(Clone, Debug)]
pub enum Outcome {
    InSync,
    Applied {
        summary: String,
    },
    /// There are changes, and `apply` is `Never`.
    Planned,
    /// The plan repairs drift, and is only offered.
    Drifted,
    /// The plan has only changes that do not last, and is only offered.
    Unstable,
    /// The source has a new revision, in which nothing that the last check read has changed.
    Untouched,
    Held {
        why: Hold,
        /// More to say, on lines of its own.
        details: String,
    },
    /// These results deny the plan, and no approval passes them.
    Denied(Vec<PolicyResult>),
    OutsideWindow(Closed),
    Suspended,
    /// An edit or a shutdown came before the apply began. The next run reports.
    Superseded,
    /// The Workspace is being deleted, and nothing is left to do for it.
    Released,
    Failed(Failure),
}

/// Why a plan waits for approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    Interrupted,
    Manual,
    Destroys,
    ForeignState,
    RevertsDrift,
    /// It destroys the resources of a folder that has gone from a Repository.
    Removed,
    /// It follows a merge, and no pull request has shown a plan for it.
    NotReviewed,
    DiffersFromReview,
    /// The plan that a pull request showed has had its one apply.
    ReviewSpent,
    /// The forge has yet to say whether the commit came from a pull request.
    OriginUnknown,
    RepositoryGone,
    /// A rule of a PlanPolicy asks for an approval.
    Rule,
    /// A PlanPolicy asks for approvals of every plan, or of every request.
    Policy,
}

/// What a run learnt on its way, however it ended. What is `None` stays as it was in the status.
#[derive(Default)]
pub struct Findings {
    pub state: Option<StateStatus>,
    pub outputs: Option<serde_json::Map<String, serde_json::Value>>,
    pub handled_requests: Option<Vec<String>>,
    pub interrupted: Option<Vec<Interrupted>>,
    pub check: Option<Check>,
    /// The plan that `check` describes.
    pub plan: Option<Arc<Examined>>,
    /// The requests, or the migration, that wait at the gate. They are shown in the plan's place.
    pub request: Option<PlanStatus>,
    pub revision: Option<String>,
    /// The history that leads to that revision.
    pub log: Option<Arc<Log>>,
    pub footprint: Option<Footprint>,
    /// The merged pull requests that have led to the plan.
    pub pull_requests: Vec<MergedPullRequest>,
    pub implied_upstreams: Option<Vec<String>>,
    pub exchange: Exchange,
    /// The run went as far as an apply.
    pub applied: bool,
    /// It takes the place of the usual pause after a failure.
    pub retry_in: Option<Duration>,
}

impl Findings {
    /// What the status offers for approval.
    pub fn offered(&self) -> PlanStatus {
        let planned = self.check.as_ref().map(|check| &check.plan);
        self.request.as_ref().or(planned).cloned().unwrap_or_default()
    }
}

/// A plan, with the causes of its changes.
pub struct Examined {
    pub plan: Arc<Plan>,
    pub config: Arc<Config>,
    pub attribution: Attribution,
    pub explanation: Explanation,
}

/// What a check has read of its source.
#[derive(Clone)]
pub struct Footprint {
    pub revision: String,
    /// That revision's folder in the cache. It is absent for a source in the cluster.
    pub package: Option<PathBuf>,
    pub reads: Reads,
}

/// The result of comparing the resources with the configuration.
#[derive(Clone, Debug, Default)]
pub struct Check {
    /// What is left to do.
    pub plan: PlanStatus,
    /// It is present if there is drift. It is empty if the drift touches only outputs.
    pub drift: Option<Vec<ResourceChange>>,
    /// It names the changes that do not last, each with its likely remedy, if there are any.
    pub unstable: Option<String>,
}

/// The digests of the outputs that a run has shared, and of those that it has taken.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exchange {
    pub gave: Option<String>,
    /// The key is the path of the Workspace that gave them.
    pub took: BTreeMap<String, Option<String>>,
}
