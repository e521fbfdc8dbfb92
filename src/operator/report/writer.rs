//! The one place that writes to a Workspace itself: to its status and its finalizer.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::{Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde_json::json;

use super::events::Events;
use super::outcome::{Exchange, Findings, Footprint, Outcome};
use super::status::{self, Moment};
use crate::api::condition::{self, DRIFTED, READY, UNSTABLE};
use crate::api::{
    APPROVE, Failure, Guarded, REQUESTED_AT, Reason, RunStatus, WorkspaceStatus, answered,
};
use crate::operator::fleet::Watched;

const FINALIZER: &str = "furrow.dev/finalizer";

/// What one run of a Workspace leaves for the next. It is lost in a restart.
#[derive(Default)]
pub struct Memory {
    /// The status as it was last written. The watch may not have brought that back yet.
    status: WorkspaceStatus,
    /// How many runs of this generation have failed in a row.
    pub failures: u32,
    /// The warnings of the last plan.
    warnings: String,
    /// The note of the last Event about an outcome.
    last_event: String,
    /// What the last run read and exchanged, if its result holds for as long as none of that changes.
    pub last_check: Option<(Footprint, Exchange)>,
    /// When a run that applied last ended.
    pub applied_at: Option<Instant>,
}

/// What has led to a run.
pub struct Trigger {
    /// No earlier run has seen this generation of the spec.
    pub is_edit: bool,
    /// A user has asked for the run with the annotation.
    pub is_requested: bool,
    /// Nobody is waiting for the run.
    pub is_routine: bool,
    /// The id of the plan that the annotation approves.
    pub approval: Option<String>,
    /// The status reports drift.
    pub was_drifted: bool,
}

pub struct StatusWriter {
    client: Client,
    /// The Workspace as it was when the run began.
    workspace: Arc<Watched>,
    events: Arc<Events>,
    memory: Memory,
}

impl Memory {
    pub fn is_ready(&self) -> bool {
        condition::is_true(&self.status.conditions, READY)
    }

    pub fn has_held_plan(&self) -> bool {
        let ready = condition::find(&self.status.conditions, READY);
        let held = [Reason::AwaitingApproval, Reason::OutsideWindow].map(|it| it.to_string());
        ready.is_some_and(|it| held.contains(&it.reason))
    }

    /// The revision of the source that was last attempted.
    pub fn revision(&self) -> Option<String> {
        self.status.last_attempted_revision.clone()
    }
}

impl StatusWriter {
    pub fn new(
        client: Client,
        workspace: Arc<Watched>,
        events: Arc<Events>,
        memory: Option<Memory>,
    ) -> Self {
        let memory =
            memory.unwrap_or_else(|| Memory { status: workspace.status(), ..Memory::default() });
        Self { client, workspace, events, memory }
    }

    pub fn into_memory(self) -> Memory {
        self.memory
    }

    /// Call it before the run has written anything to the status.
    pub fn trigger(&self) -> Trigger {
        let (status, annotations) = (&self.memory.status, self.workspace.annotations());
        let (is_edit, token) = (self.is_edit(), annotations.get(REQUESTED_AT));
        let is_requested = token.is_some() && token != status.last_handled_reconcile_at.as_ref();
        let approval = annotations.get(APPROVE).map(|id| id.trim().to_owned());
        let is_approved =
            approval.is_some() && status.plan.as_ref().is_some_and(|it| it.id == approval);
        let was_drifted = condition::is_true(&status.conditions, DRIFTED);
        Trigger {
            is_edit,
            is_requested,
            is_routine: !is_edit && !is_requested && !is_approved,
            approval,
            was_drifted,
        }
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// The kept runs, the latest first. They are written with the next status.
    pub fn runs(&mut self) -> &mut Vec<RunStatus> {
        &mut self.memory.status.runs
    }

    /// Whether the spec and the approval are still those that this run began with.
    pub async fn is_current(&self) -> Result<bool, Failure> {
        let latest = self.api().get(&self.workspace.name_any()).await;
        Ok(self.is_like(&latest.map_err(|error| Failure::cluster("read the Workspace", error))?))
    }

    pub fn has_finalizer(&self) -> bool {
        self.workspace.finalizers().iter().any(|it| it == FINALIZER)
    }

    /// Says that a new generation is being planned. A routine check says nothing.
    pub async fn begin(&mut self) -> Result<(), Failure> {
        if self.is_edit() {
            self.memory.failures = 0;
            self.progress(Reason::Progressing, "Planning").await?;
        }
        Ok(())
    }

    /// Says that work is under way. Returns what [`Self::is_current`] would.
    pub async fn progress(&mut self, reason: Reason, message: &str) -> Result<bool, Failure> {
        let generation = self.workspace.meta().generation;
        status::progress(&mut self.memory.status, Moment::now(generation), reason, message);
        let latest = self.write(&self.memory.status).await;
        Ok(self.is_like(&latest.map_err(|error| Failure::cluster("write the status", error))?))
    }

    /// Shows what the run is `waiting` for, and whether its check is overdue. It writes only if that
    /// is news. After a failure the next call tries again.
    pub async fn delay(&mut self, waiting: Option<(Reason, String)>, interval: Duration) {
        let mut status = self.memory.status.clone();
        status::delay(
            &mut status,
            Moment::now(self.workspace.meta().generation),
            waiting,
            interval,
        );
        if status != self.memory.status && self.write(&status).await.is_ok() {
            self.memory.status = status;
        }
    }

    /// Logs a plan's warnings, and sends them as an Event unless the last plan had the same.
    pub async fn warnings(&mut self, warnings: String) {
        self.events.log.say(&warnings);
        if !warnings.is_empty() && warnings != self.memory.warnings {
            self.events.send(true, Reason::ConfigurationWarning, &warnings).await;
        }
        self.memory.warnings = warnings;
    }

    /// Turns the outcome into conditions and an Event, unless it leaves those to a later run.
    pub async fn conclude(
        &mut self,
        outcome: &Outcome,
        found: Findings,
    ) -> Result<(), kube::Error> {
        if matches!(outcome, Outcome::Superseded | Outcome::Released) {
            return Ok(());
        }
        let status = &mut self.memory.status;
        let unstable = |it: &WorkspaceStatus| {
            condition::find(&it.conditions, UNSTABLE).map(|it| it.message.clone())
        };
        let was_unstable = unstable(status);
        status::conclude(status, Moment::now(self.workspace.meta().generation), outcome, found);
        let token = self.workspace.annotations().get(REQUESTED_AT);
        if token.is_some() && !matches!(outcome, Outcome::Suspended) {
            status.last_handled_reconcile_at = token.cloned();
        }
        if let Some(why) = unstable(status).filter(|it| was_unstable.as_ref() != Some(it)) {
            self.events.send(true, Reason::Unstable, &why).await;
        }
        self.send_event(outcome).await;
        self.write(&self.memory.status).await.map(drop)
    }

    /// Helm leaves a definition alone that something else has installed, and the API server refuses
    /// a field that its definition lacks. The rest of the status must still be written then.
    async fn write(&self, status: &WorkspaceStatus) -> Result<Watched, kube::Error> {
        let written = write_status(&self.api(), &self.workspace, status).await;
        let older = written
            .as_ref()
            .is_err_and(|it| answered(it, 500))
            .then(|| status.clone().for_first_definition());
        let Some(older) = older.filter(|older| older != status) else { return written };
        write_status(&self.api(), &self.workspace, &older).await.inspect(|_| {
            tracing::warn!(
                "a status was written without its newer fields; upgrade the Workspace CRD"
            );
        })
    }

    /// Sends an Event about the outcome, unless the last one said the same.
    async fn send_event(&mut self, outcome: &Outcome) {
        let conditions = &self.memory.status.conditions;
        let message = |kind| condition::find(conditions, kind).map_or("", |it| &it.message);
        let (is_warning, note) = match outcome {
            Outcome::InSync | Outcome::Unstable => return self.memory.last_event.clear(),
            Outcome::Failed(failure) => (!failure.reason.waits(), message(READY).into()),
            Outcome::Denied(_) => (true, message(READY).into()),
            Outcome::Drifted => (true, format!("{}. {}", message(DRIFTED), message(READY))),
            _ => (false, message(READY).into()),
        };
        if let Some(reason) = status::reason_of(outcome)
            && (note != self.memory.last_event || reason == Reason::Applied)
        {
            self.events.send(is_warning, reason, &note).await;
            self.memory.last_event = note;
        }
    }

    fn is_edit(&self) -> bool {
        self.memory.status.observed_generation != self.workspace.meta().generation
    }

    fn is_like(&self, latest: &Watched) -> bool {
        let intent =
            |it: &Watched| (it.uid(), it.meta().generation, it.annotations().get(APPROVE).cloned());
        intent(latest) == intent(&self.workspace)
    }

    /// Adds or removes the finalizer, and leaves those of others alone.
    pub async fn set_finalizer(&self, wanted: bool) -> Result<(), Failure> {
        let (api, mut metadata) = (self.api(), self.workspace.meta().clone());
        let name = self.workspace.name_any();
        let attempts = async {
            loop {
                let mut finalizers = metadata.finalizers.take().unwrap_or_default();
                let is_there = finalizers.iter().any(|it| it == FINALIZER);
                if is_there == wanted || metadata.uid != self.workspace.meta().uid {
                    return Ok(());
                }
                finalizers.retain(|it| it != FINALIZER);
                finalizers.extend(wanted.then(|| FINALIZER.into()));
                let version = &metadata.resource_version;
                let patch =
                    json!({"metadata": {"finalizers": finalizers, "resourceVersion": version}});
                match api.patch(&name, &Default::default(), &Patch::Merge(patch)).await {
                    Err(error) if answered(&error, 409) => {
                        metadata = api.get(&name).await?.meta().clone();
                    }
                    done => return done.map(drop),
                }
            }
        };
        match attempts.await {
            Err(error) if wanted || !answered(&error, 404) => {
                Err(Failure::cluster("change the finalizer", error))
            }
            _ => Ok(()),
        }
    }

    fn api(&self) -> Api<Watched> {
        Api::namespaced(self.client.clone(), &self.workspace.namespace().unwrap_or_default())
    }
}

/// Replaces the status of `object`, and never that of a successor with its name.
pub async fn write_status<K: Resource<DynamicType = ()> + Clone + Debug>(
    api: &Api<Guarded<K>>,
    object: &Guarded<K>,
    status: &impl Serialize,
) -> Result<Guarded<K>, kube::Error> {
    let patch = json!({
        "apiVersion": K::api_version(&()),
        "kind": K::kind(&()),
        "metadata": {"uid": object.uid()},
        "status": status,
    });
    let params = PatchParams::apply("furrow").force();
    api.patch_status(&object.name_any(), &params, &Patch::Apply(patch)).await
}
