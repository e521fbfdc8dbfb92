//! A Workspace as people see it.

use std::collections::BTreeSet;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, ObjectMeta, Time};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::{Error, Result};
use crate::api::condition::{DRIFTED, READY};
use crate::api::{self, Guarded, Reason, RunStatus, WorkspaceSpec, WorkspaceStatus};
use crate::workspace::references::{Kind, Reference};

pub type Stored = Guarded<api::Workspace>;

/// Its spec may not parse, and most commands do without. It prints as kubectl names it.
#[derive(Clone)]
pub struct Workspace {
    pub namespace: String,
    pub name: String,
    pub status: WorkspaceStatus,
    /// Its root module's folder in the source. It is empty for the top.
    pub folder: String,
    /// The Workspaces that it depends on, whether or not its spec names them.
    pub upstreams: BTreeSet<Reference>,
    is_suspended: bool,
    stored: Stored,
}

impl From<Stored> for Workspace {
    fn from(stored: Stored) -> Self {
        let (namespace, name) = (stored.namespace().unwrap_or_default(), stored.name_any());
        let (status, spec) =
            (stored.status::<WorkspaceStatus>(), stored.spec::<WorkspaceSpec>().ok());
        let named = spec.iter().flat_map(WorkspaceSpec::upstreams);
        let implied = status.implied_upstreams.iter().flat_map(|it| it.split_once('/'));
        let upstreams = (named.map(|it| Reference::shared(Kind::Workspace, &namespace, it)))
            .chain(
                implied.map(|(namespace, name)| Reference::new(Kind::Workspace, namespace, name)),
            )
            .collect();
        let is_suspended = spec.as_ref().is_some_and(|it| it.suspend);
        let folder = spec.and_then(|it| it.path).unwrap_or_default();
        Self { namespace, name, status, folder, upstreams, is_suspended, stored }
    }
}

impl Workspace {
    pub fn meta(&self) -> &ObjectMeta {
        self.stored.meta()
    }

    pub fn reference(&self) -> Reference {
        Reference::new(Kind::Workspace, &self.namespace, &self.name)
    }

    pub fn annotation(&self, key: &str) -> Option<&String> {
        self.stored.annotations().get(key)
    }

    pub fn spec(&self) -> Result<WorkspaceSpec> {
        let invalid =
            |error| Error::new(format!("the spec of {} is not valid: {error}", self.name));
        self.stored.spec().map_err(invalid)
    }

    /// As `kubectl get -o json` gives it. A spec that is nested too deeply to read is null.
    pub fn to_json(&self) -> Value {
        json!({
            "apiVersion": api::Workspace::api_version(&()),
            "kind": api::Workspace::kind(&()),
            "metadata": ObjectMeta { managed_fields: None, ..self.meta().clone() },
            "spec": self.stored.spec::<Value>().unwrap_or_default(),
            "status": self.stored.status::<Value>(),
        })
    }

    pub fn is_suspended(&self) -> bool {
        self.is_suspended
    }

    /// The name of the Repository that manages it.
    pub fn repository(&self) -> Option<&str> {
        self.stored.labels().get(api::REPOSITORY).map(String::as_str)
    }

    /// When `Ready`, or else `Drifted` if that is true, last changed its value.
    pub fn since(&self) -> Option<&Time> {
        let is_drift = self.ready() == "True" && self.drifted() == "True";
        self.condition(if is_drift { DRIFTED } else { READY }).map(|it| &it.last_transition_time)
    }

    /// Whether the status has yet to catch up with the spec.
    pub fn is_behind(&self) -> bool {
        self.status.observed_generation != self.meta().generation || self.is(Reason::Progressing)
    }

    pub fn is_running(&self) -> bool {
        self.is(Reason::Progressing) || self.is(Reason::Applying)
    }

    /// The revision that the reason is about: the one that was tried, unless the Workspace is ready.
    pub fn revision(&self) -> Option<&str> {
        let WorkspaceStatus {
            last_applied_revision: applied, last_attempted_revision: tried, ..
        } = &self.status;
        if self.ready() == "False" { tried } else { applied }.as_deref()
    }

    /// Whether the last run ended badly. A plan that waits for an approval or a window is no failure.
    pub fn has_failed(&self) -> bool {
        self.ready() == "False"
            && !self.is(Reason::AwaitingApproval)
            && !self.is(Reason::OutsideWindow)
    }

    pub fn is(&self, reason: Reason) -> bool {
        self.reason() == reason.to_string()
    }

    /// `True`, `False` or `Unknown`.
    pub fn ready(&self) -> &str {
        self.condition(READY).map_or("Unknown", |it| &it.status)
    }

    pub fn drifted(&self) -> &str {
        self.condition(DRIFTED).map_or("Unknown", |it| &it.status)
    }

    pub fn reason(&self) -> &str {
        self.condition(READY).map_or("Pending", |it| &it.reason)
    }

    pub fn message(&self) -> &str {
        self.condition(READY).map_or("The operator has not looked at it yet", |it| &it.message)
    }

    /// `NAME: REASON: MESSAGE`, less the advice on approving by hand, for which there is a command.
    pub fn verdict(&self) -> String {
        let message = match self.by_hand() {
            Some(by_hand) => {
                self.message().replace(&by_hand, &format!("run {}", self.command("approve")))
            }
            None => self.message().into(),
        };
        match message.starts_with(self.reason()) {
            true => format!("{}: {message}", self.name),
            false => format!("{}: {}: {message}", self.name, self.reason()),
        }
    }

    /// The message without that advice, for where there is a button.
    pub fn explanation(&self) -> String {
        let Some(by_hand) = self.by_hand() else { return self.message().into() };
        let starts = ["To apply it", "To approve it"].into_iter();
        starts
            .fold(self.message().into(), |text, it| text.replace(&format!(" {it}, {by_hand}"), ""))
    }

    /// The plugin's command `verb` for this Workspace, to be typed.
    pub fn command(&self, verb: &str) -> String {
        format!("`kubectl furrow {verb} {} -n {}`", self.name, self.namespace)
    }

    pub fn plan_id(&self) -> Option<&str> {
        self.status.plan.as_ref()?.id.as_deref()
    }

    pub fn plan_summary(&self) -> &str {
        self.status.plan.as_ref().map_or("", |plan| &plan.summary)
    }

    pub fn run(&self, number: u64) -> Result<&RunStatus> {
        self.status.runs.iter().find(|run| run.number == number).ok_or_else(|| {
            let history = self.command("history");
            Error::new(format!("no run {number} is kept; {history} lists those that are"))
        })
    }

    /// How the operator's message says to approve the plan.
    fn by_hand(&self) -> Option<String> {
        let plan = self.status.plan.as_ref()?;
        Some(match (plan.id.as_ref()?, plan.missing_approvals) {
            (id, Some(_)) => format!("create an Approval of the plan {id}"),
            (id, None) => format!("annotate with {}={id}", api::APPROVE),
        })
    }

    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        api::condition::find(&self.status.conditions, kind)
    }
}

impl fmt::Display for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "workspace.furrow.dev/{}", self.name)
    }
}

/// A revision with its digest cut to twelve digits.
pub fn short_revision(revision: Option<&str>) -> &str {
    let revision = revision.unwrap_or_default();
    match revision.rsplit_once(':') {
        Some((_, digest))
            if digest.len() > 12 && digest.bytes().all(|it| it.is_ascii_hexdigit()) =>
        {
            &revision[..revision.len() - digest.len() + 12]
        }
        _ => revision,
    }
}
