//! What a user asks for in a Workspace.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Backend, Source, SourceCredentials, WorkspaceStatus, any_object};

/// A Terraform root module, its inputs, and the rules for applying it.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1alpha1",
    kind = "Workspace",
    namespaced,
    status = "WorkspaceStatus",
    category = "furrow",
    doc = "A Terraform root module and its state, kept in step with the world.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Plan","type":"string","jsonPath":".status.plan.summary"}"#,
    printcolumn = r#"{"name":"Drift","type":"string","jsonPath":".status.conditions[?(@.type==\"Drifted\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Revision","type":"string","priority":1,"jsonPath":".status.lastAppliedRevision"}"#,
    printcolumn = r#"{"name":"State","type":"string","priority":1,"jsonPath":".status.state.location"}"#,
    printcolumn = r#"{"name":"Message","type":"string","priority":1,"jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceSpec {
    /// Where the Terraform files come from: exactly one of the fields.
    pub source: Source,
    /// Credentials for the hosts that the source, modules and providers are downloaded from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_credentials: Vec<SourceCredentials>,
    /// The directory of the root module inside the source. Default: the top of the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// Whether `path` is run as a Terragrunt unit. Default: true if it has a `terragrunt.hcl` and
    /// no module.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terragrunt: Option<bool>,
    /// Secrets and ConfigMaps whose keys become files beside the root module.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files_from: Vec<FilesFrom>,
    /// The value of `terraform.workspace`. Each name has a state of its own.
    #[serde(default = "default_workspace")]
    pub workspace: String,
    /// Where the state is kept. Merged over the module's own `backend` block.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<Backend>,
    /// Variable files, relative to the root module. They override its automatic ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub var_files: Vec<String>,
    /// Secrets, ConfigMaps and other Workspaces' outputs that set variables. They override
    /// `varFiles`; the last wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vars_from: Vec<VarsFrom>,
    /// Values of variables, of any type. They override all other sources.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub vars: serde_json::Map<String, serde_json::Value>,
    /// The AWS identity of the providers and the backend. Without it the Workspace has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials: Option<Credentials>,
    /// The identity behind each name that a provider block or a backend gives as its `profile`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub profiles: BTreeMap<String, Profile>,
    /// Environment variables of providers and provisioners. `LD_*`, `PATH` and `TF_CLI_*` are
    /// refused.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// Secrets and ConfigMaps whose keys become environment variables. `env` overrides them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<EnvFrom>,
    /// Which plans are applied without approval. `Auto`: all. `Safe`: those that destroy and
    /// replace nothing, except the first change to a state that someone else wrote. `Manual`:
    /// none. `Never` changes no resource and no state, approved or not.
    #[serde(default)]
    pub apply: ApplyMode,
    /// What to do about changes made outside. `Report` offers the repair for approval; `Correct`
    /// repairs under the rules of `apply`.
    #[serde(default)]
    pub drift: DriftMode,
    /// The longest time between checks, such as `30s`, `10m` or `1h30m`. At least one second.
    #[serde(default = "default_interval")]
    pub interval: String,
    /// While true, no run starts.
    #[serde(default)]
    pub suspend: bool,
    /// Limits plans to these resources or modules and what they depend on, as `-target` does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Workspaces that must be ready before this one changes anything, and that are destroyed only
    /// after it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<SharedRef>,
    /// Where to publish the root module's outputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<Outputs>,
    /// One-off operations. Each id runs once, so a request can stay in Git.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 100),
        extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["id"])
    )]
    pub requests: Vec<Request>,
    /// What deleting the Workspace does to its resources. `Retain` leaves them and their state.
    /// `Destroy` destroys them first.
    #[serde(default)]
    pub deletion_policy: DeletionPolicy,
}

impl WorkspaceSpec {
    /// The Workspaces that this one depends on, by `dependsOn` or by taking their outputs.
    pub fn upstreams(&self) -> impl Iterator<Item = &SharedRef> {
        let givers = self.vars_from.iter().filter_map(|entry| match &entry.from {
            VarsRef::WorkspaceRef(workspace) => Some(workspace),
            VarsRef::SecretRef(_) | VarsRef::ConfigMapRef(_) => None,
        });
        self.depends_on.iter().chain(givers)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct NameRef {
    /// The name of the object.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SharedRef {
    /// The name of the object.
    pub name: String,
    /// Its namespace. Default: this one. An object in another must list this one in its annotation
    /// `furrow.dev/allow-namespaces`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum DataRef {
    /// A Secret in this namespace. Furrow never shows its values.
    SecretRef(OptionalRef),
    /// A ConfigMap in this namespace.
    ConfigMapRef(OptionalRef),
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct OptionalRef {
    /// The name of the object.
    pub name: String,
    /// If true, a missing object counts as empty.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct FilesFrom {
    #[serde(flatten)]
    pub from: DataRef,
    /// The directory that receives the files, relative to the root module. Default: that module's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum VarsRef {
    /// A Secret in this namespace. Furrow never shows its values.
    SecretRef(OptionalRef),
    /// A ConfigMap in this namespace.
    ConfigMapRef(OptionalRef),
    /// A Workspace, whose outputs keep their types and sensitivity. It implies `dependsOn`.
    WorkspaceRef(SharedRef),
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct VarsFrom {
    #[serde(flatten)]
    pub from: VarsRef,
    /// The keys to take. Default: every key that names a variable of the module.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<KeyMapping>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct KeyMapping {
    /// The key in the Secret or ConfigMap, or the name of the output.
    pub from: String,
    /// The variable that it sets. Default: the key's own name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Credentials {
    /// A Secret of `AWS_*` variables, such as `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY`,
    /// `AWS_REGION` and `AWS_ENDPOINT_URL`.
    SecretRef(NameRef),
    /// A role that trusts a ServiceAccount of this namespace.
    WebIdentity(WebIdentity),
    /// The operator's own identity, if a policy grants `operatorIdentity`.
    Operator(OperatorIdentity),
}

impl Credentials {
    pub fn secret(&self) -> Option<&NameRef> {
        match self {
            Self::SecretRef(secret) => Some(secret),
            Self::WebIdentity(_) | Self::Operator(_) => None,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Profile {
    /// A role that is assumed with `spec.credentials`.
    RoleArn(String),
    /// A Secret with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`, and perhaps
    /// `AWS_SESSION_TOKEN`, `AWS_REGION` and `AWS_ENDPOINT_URL`.
    SecretRef(NameRef),
    /// A role that trusts a ServiceAccount of this namespace.
    WebIdentity(WebIdentity),
    /// The operator's own identity, if a policy grants `operatorIdentity`.
    Operator(OperatorIdentity),
}

impl Profile {
    pub fn secret(&self) -> Option<&NameRef> {
        if let Self::SecretRef(secret) = self { Some(secret) } else { None }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WebIdentity {
    /// The ServiceAccount whose token is exchanged for the role.
    pub service_account_name: String,
    /// The role. Default: the ServiceAccount's annotation `eks.amazonaws.com/role-arn`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role_arn: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperatorIdentity {
    /// A role that the operator assumes for this Workspace. Default: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role_arn: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EnvVar {
    /// The name of the variable.
    pub name: String,
    /// Its value, taken literally.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Where to read its value, in place of `value`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueFrom>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ValueFrom {
    /// A key of a Secret in this namespace.
    SecretKeyRef(KeyRef),
    /// A key of a ConfigMap in this namespace.
    ConfigMapKeyRef(KeyRef),
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct KeyRef {
    /// The name of the object.
    pub name: String,
    /// The key in it.
    pub key: String,
    /// If true, a missing object or key leaves the variable unset.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct EnvFrom {
    #[serde(flatten)]
    pub from: DataRef,
    /// Text to put before each key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prefix: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum ApplyMode {
    Auto,
    #[default]
    Safe,
    Manual,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum DriftMode {
    #[default]
    Report,
    Correct,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum DeletionPolicy {
    #[default]
    Retain,
    Destroy,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// A Secret to hold every output, the sensitive ones too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_name: Option<String>,
    /// A ConfigMap to hold the outputs that are not sensitive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_name: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
pub struct Request {
    /// Any name not used before in this Workspace.
    #[schemars(length(min = 1, max = 63))]
    pub id: String,
    #[serde(flatten)]
    pub operation: Operation,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    /// Plans to replace these resource instances. The plan is applied or held like any other.
    Replace(Vec<String>),
    /// Clears the tainted mark of these resource instances.
    Untaint(Vec<String>),
    /// Removes the state lock that has this id.
    ForceUnlock(String),
    /// Makes the S3 object version that has this id the current state.
    Restore(String),
}

fn default_workspace() -> String {
    "default".into()
}

fn default_interval() -> String {
    "10m".into()
}
