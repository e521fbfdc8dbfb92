//! What an administrator requires of plans before they are applied.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, LabelSelector, Time};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::ChangeAction;

/// What is required, and of whom. A plan must satisfy every policy that selects its Workspace.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1alpha1",
    kind = "PlanPolicy",
    plural = "planpolicies",
    status = "PlanPolicyStatus",
    category = "furrow",
    doc = "Restricts what some Workspaces may apply, who must approve it, and when.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PlanPolicySpec {
    /// The namespaces whose Workspaces the policy applies to. Default: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace_selector: Option<LabelSelector>,
    /// Narrows the policy to the Workspaces with these labels. Whoever may edit a Workspace can
    /// change its labels, and so leave the policy. Default: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace_selector: Option<LabelSelector>,
    /// Rules in CEL, each of which is tried on every change of its types and actions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<PlanRule>,
    /// Rego files with conftest's conventions, whose input is Terraform's JSON plan. All of them are
    /// loaded together.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rego: Vec<RegoSource>,
    /// Asks for approvals by named people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvals: Option<RequiredApprovals>,
    /// When an apply may start. A `Deny` window wins. With any `Allow` window, all other times are
    /// closed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<Window>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct PlanRule {
    /// The name that results give. No two rules of a policy may share it.
    pub name: String,
    /// The resource types that the rule is for. A `*` stands for any text: `aws_db_*`. Default: all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<String>,
    /// The actions that the rule is for. `Delete` does not include `Replace`. Default: `Create`,
    /// `Update` and `Replace`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<ChangeAction>,
    /// A CEL expression that is true for a change to catch. It can read `change`, which is that of
    /// Terraform's JSON plan, and `resource`, `causes`, `plan` and `workspace`. Default: `true`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<String>,
    /// What happens to a plan with such a change: `Deny`, `RequireApproval` or `Warn`. Default:
    /// `Deny`.
    #[serde(default)]
    pub action: RuleAction,
    /// What to tell the plan's author. Default: the expression.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

// The most severe sorts first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
pub enum RuleAction {
    #[default]
    Deny,
    RequireApproval,
    Warn,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RegoSource {
    /// A ConfigMap. Its keys that end in `.rego` are policies, and those that end in `.json`,
    /// `.yaml` or `.yml` are data.
    pub config_map_ref: NamespacedRef,
    /// The packages whose rules are evaluated, as with conftest's `--namespace`. Default: `main`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct NamespacedRef {
    /// The namespace of the object.
    pub namespace: String,
    /// The name of the object.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct RequiredApprovals {
    /// How many different people must approve. Default: 1.
    #[serde(default = "one")]
    #[schemars(range(min = 1))]
    pub minimum: u32,
    /// `AllPlans`, or `HeldPlans` for only those that a rule or the Workspace's own settings hold
    /// for approval. Default: `AllPlans`.
    #[serde(default)]
    pub r#for: ApprovalScope,
    /// The repositories, as `HOST/PATH` or as URLs, in which the reviewers of a merged pull request
    /// count as approvers. Default: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repositories: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ApprovalScope {
    #[default]
    AllPlans,
    HeldPlans,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// `Allow` or `Deny`.
    pub kind: WindowKind,
    /// The days on which the window starts, from `Mon` to `Sun`. Default: every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub days: Vec<Day>,
    /// The time of day at which it starts, as `HH:MM`. Default: `00:00`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<String>,
    /// The time of day at which it ends, which is on the next day if it is before `start`.
    /// Default: `24:00`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end: Option<String>,
    /// The zone of `days`, `start` and `end`, such as `Asia/Seoul`. Default: `UTC`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// The window covers no time before this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<Time>,
    /// The window covers no time from this one on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
    /// What the status of a Workspace that waits for the window says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum WindowKind {
    Allow,
    Deny,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// Whether the policy compiles. While it does not, it denies every change that it applies to.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanPolicyStatus {
    /// The generation that this status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, and `Stalled` while the policy does not compile.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The first 20 reasons why the policy does not compile, each with its field or its file and line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
}

fn one() -> u32 {
    1
}
