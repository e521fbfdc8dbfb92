//! Where to tell people what happens to Workspaces.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::NameRef;

/// Which events of which Workspaces are sent, and where to.
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1alpha1",
    kind = "Notification",
    namespaced,
    status = "NotificationStatus",
    category = "furrow",
    doc = "Sends messages about the Workspaces of a namespace to Slack or to a webhook.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct NotificationSpec {
    /// The Workspaces of this namespace to tell about. Default: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace_selector: Option<LabelSelector>,
    /// What to tell: a plan is `Held` for approval or `Denied` by a policy, a run has `Failed`, a
    /// Workspace has `Recovered` from a failure or has `Drifted`, or a plan was `Applied`.
    /// Default: all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<NotificationEvent>,
    #[serde(flatten)]
    pub receiver: Receiver,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema,
)]
pub enum NotificationEvent {
    Held,
    Denied,
    Failed,
    Recovered,
    Drifted,
    Applied,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Receiver {
    /// An incoming webhook of Slack. The Secret has its `url`.
    Slack(ReceiverSecret),
    /// A server that takes signed JSON. The Secret has its `url`, and the `key` to sign with.
    Webhook(ReceiverSecret),
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReceiverSecret {
    /// A Secret in this namespace.
    pub secret_ref: NameRef,
}

/// Whether messages reach the receiver.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NotificationStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, which is false while messages cannot be delivered.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// When the receiver last accepted a message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_sent_at: Option<Time>,
}
