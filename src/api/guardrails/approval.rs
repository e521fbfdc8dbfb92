//! One person's consent to one plan.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who approves which plan. It cannot be edited: delete the Approval to withdraw it.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1alpha1",
    kind = "Approval",
    namespaced,
    category = "furrow",
    doc = "One person's approval of one plan of a Workspace.",
    printcolumn = r#"{"name":"Workspace","type":"string","jsonPath":".spec.workspace"}"#,
    printcolumn = r#"{"name":"Plan","type":"string","jsonPath":".spec.planId"}"#,
    printcolumn = r#"{"name":"Approver","type":"string","jsonPath":".spec.approver"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self == oldSelf",
    "message": "an Approval cannot be edited: delete it and make another",
}]))]
#[serde(rename_all = "camelCase")]
pub struct ApprovalSpec {
    /// The name of a Workspace in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub workspace: String,
    /// The id of the plan, from the Workspace's `status.plan.id`.
    #[schemars(length(min = 1, max = 253))]
    pub plan_id: String,
    /// The Kubernetes user name of whoever creates this Approval, as `kubectl auth whoami` prints it.
    #[schemars(length(min = 1, max = 1024))]
    pub approver: String,
    /// A note for the record of the apply.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 1024))]
    pub comment: String,
    /// Lets the plan be applied while a window is closed. Setting it needs a right of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub override_window: bool,
}
