//! A Workspace's Events. What a run tells its users also goes to the run's log and the operator's.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::ObjectMeta;
use kube::{Api, Client, Resource, ResourceExt};

use super::log::Log;
use crate::api::{Reason, is_namespace_terminating};
use crate::operator::fleet::{Watched, path_of};
use crate::operator::state::Notifier;
use crate::workspace::redact::Redactor;
use crate::workspace::text::shorten;

/// The API server's limit on the note of an Event, in bytes.
const MAX_NOTE: usize = 1024;

/// Where the messages of one run go.
pub struct Events {
    /// It knows the secrets that the run has met so far.
    pub redactor: Redactor,
    pub log: Log,
    client: Client,
    workspace: Arc<Watched>,
    /// It takes the Events of a Workspace whose own namespace is being deleted.
    operator_namespace: String,
}

impl Events {
    pub fn new(client: Client, workspace: Arc<Watched>, operator_namespace: String) -> Self {
        Self {
            redactor: Redactor::default(),
            log: Log::default(),
            client,
            workspace,
            operator_namespace,
        }
    }

    /// Sends an Event, and writes it to the run's log. `message` must be masked already.
    pub async fn announce(&self, is_warning: bool, reason: Reason, message: &str) {
        self.log.say(message);
        self.send(is_warning, reason, message).await;
    }

    /// Sends an Event. `note` must be masked already. A failure is only logged.
    ///
    /// kube's recorder is not used, because it folds Events with one reason and drops their notes.
    pub async fn send(&self, is_warning: bool, reason: Reason, note: &str) {
        let (workspace, now) = (path_of(&self.workspace), Timestamp::now());
        tracing::info!(workspace, %reason, "{}", shorten(note, 4 * MAX_NOTE));
        let name =
            format!("{}.{:x}", self.workspace.uid().unwrap_or_default(), now.as_nanosecond());
        let event = Event {
            metadata: ObjectMeta { name: Some(name), ..ObjectMeta::default() },
            regarding: Some(self.workspace.object_ref(&())),
            type_: Some(if is_warning { "Warning" } else { "Normal" }.into()),
            reason: Some(reason.to_string()),
            note: Some(shorten(note, MAX_NOTE)),
            action: Some("Reconcile".into()),
            event_time: Some(MicroTime(now)),
            reporting_controller: Some("furrow.dev/operator".into()),
            reporting_instance: Some("furrow".into()),
            ..Event::default()
        };
        let sent = match self.create(&self.workspace.namespace().unwrap_or_default(), &event).await
        {
            Err(error) if is_namespace_terminating(&error) => {
                self.create(&self.operator_namespace, &event).await
            }
            sent => sent,
        };
        if let Err(error) = sent {
            tracing::debug!(workspace, %error, "cannot send an Event");
        }
    }

    async fn create(&self, namespace: &str, event: &Event) -> Result<Event, kube::Error> {
        Api::namespaced(self.client.clone(), namespace).create(&Default::default(), event).await
    }
}

#[async_trait]
impl Notifier for Events {
    async fn tell(&self, reason: Reason, message: &str) {
        self.announce(false, reason, &self.redactor.text(message)).await;
    }

    async fn warn(&self, reason: Reason, message: &str) {
        self.announce(true, reason, &self.redactor.text(message)).await;
    }
}
