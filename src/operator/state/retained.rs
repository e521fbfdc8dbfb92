//! Notices of resources that have outlived their namespace, and with it their Workspace's Events.
//!
//! Each notice is a ConfigMap in the operator's namespace.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::ObjectMeta;

use crate::api::{Failure, answered};
use crate::operator::storage::Record;
use crate::workspace::digest::short_digest;

const LABEL: &str = "furrow.dev/retained";
const NOTE: &str = "The namespace was deleted, and the resources in this state still exist. A \
                    Workspace that names the state takes them over, and this notice is then removed.";

pub struct RetainedNotices(pub Api<ConfigMap>);

impl RetainedNotices {
    /// Says where the resources of the Workspace with this record are.
    pub async fn leave(&self, record: &Record, in_journal: Option<&str>) -> Result<(), Failure> {
        let Some(state) = &record.state else { return Ok(()) };
        let interrupted = record.pending_creates.iter().map(|it| format!("{}\n", it.shown));
        let facts = [
            ("workspace", record.workspace.clone()),
            ("state", state.location.clone()),
            ("interrupted", interrupted.collect()),
            ("unsaved", in_journal.unwrap_or_default().into()),
            ("deletedAt", format!("{:.0}", jiff::Timestamp::now())),
            ("note", NOTE.into()),
        ];
        let notice = ConfigMap {
            metadata: ObjectMeta {
                name: Some(name(&state.claim)),
                labels: Some([(LABEL.into(), "true".into())].into()),
                ..ObjectMeta::default()
            },
            data: Some(facts.map(|(key, text)| (key.into(), text)).into()),
            ..ConfigMap::default()
        };
        match self.0.create(&Default::default(), &notice).await {
            // The answer is 403 if the operator's own namespace is the one that is being deleted.
            Err(error) if !answered(&error, 409) && !answered(&error, 403) => {
                Err(Failure::cluster("leave a notice of the resources that remain", error))
            }
            _ => Ok(()),
        }
    }

    /// Removes the notice of a state that has been claimed again. A failure is ignored, because a
    /// notice that stays does no harm.
    pub async fn remove(&self, claim: &str) {
        let _ = self.0.delete_opt(&name(claim), &Default::default()).await;
    }
}

fn name(claim: &str) -> String {
    format!("furrow-retained-{}", short_digest("", claim))
}
