//! A Git repository whose root modules each get a Workspace.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Credentials, ForgeKind, GitSource, NameRef, SourceCredentials, any_object};

/// Where the repository is, which of its folders get Workspaces, and how its pull requests are planned.
#[derive(CustomResource, Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1alpha1",
    kind = "Repository",
    plural = "repositories",
    namespaced,
    status = "RepositoryStatus",
    category = "furrow",
    doc = "A Git repository, with a Workspace for each root module and a plan for each pull request.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Revision","type":"string","priority":1,"jsonPath":".status.revision"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RepositorySpec {
    /// The repository, and the branch that is applied.
    pub git: GitSource,
    /// Credentials for the hosts that the repository, modules and providers are downloaded from.
    /// Every Workspace gets them too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub source_credentials: Vec<SourceCredentials>,
    /// The longest time between two looks for new commits and pull requests, such as `30s` or `5m`.
    #[serde(default = "default_interval")]
    pub interval: String,
    /// Which folders get Workspaces. The first rule that matches a folder wins.
    #[schemars(length(min = 1, max = 100))]
    pub workspaces: Vec<WorkspaceRule>,
    /// Lets the forge announce pushes and pull requests at `/hooks/NAMESPACE/NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<Webhook>,
    /// Plans the pull requests into the branch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_requests: Option<PullRequests>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkspaceRule {
    /// Patterns for the paths of folders, such as `live/prod/**`. `*` stays within one name, `**`
    /// spans any number, and `.` is the top of the repository.
    #[schemars(length(min = 1))]
    pub paths: Vec<String>,
    /// Patterns for folders that this rule does not match after all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
    /// Gives each folder several Workspaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub each: Option<Variants>,
    /// The name of a new Workspace, with placeholders. Default: the Repository's name, the folder's
    /// path and the variant, joined by dashes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The labels of the Workspaces. Their values may have placeholders.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The spec of the Workspaces, without `source` and `path`. Its texts may have the placeholders
    /// `{{path}}`, `{{path.basename}}`, `{{path[N]}}` and `{{variant}}`.
    #[serde(default, skip_serializing_if = "serde_json::Map::is_empty")]
    #[schemars(schema_with = "any_object")]
    pub template: serde_json::Map<String, serde_json::Value>,
    /// The AWS identity that plans pull requests for these folders. It should only be able to read.
    /// Default: `pullRequests.credentials`. Its texts may have placeholders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request_credentials: Option<Credentials>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Variants {
    /// One Workspace for each of these Terraform workspaces. `{{variant}}` is its name.
    Workspaces(Vec<String>),
    /// One Workspace for each file that this pattern matches in the folder, such as
    /// `envs/*.tfvars`. `{{variant}}` is the file's name without its ending.
    VarFiles(String),
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Webhook {
    /// A Secret whose key `token` holds the secret that the forge signs with.
    pub secret_ref: NameRef,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequests {
    /// The kind of service that hosts the repository.
    pub forge: ForgeKind,
    /// The address of the forge's API. Default: the usual one for the host of `git.url`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api_url: Option<String>,
    /// A Secret with `token`, or with a GitHub App's `appId` and `privateKey`.
    pub secret_ref: NameRef,
    /// The AWS identity that plans pull requests, for rules without their own. Whoever can open a
    /// pull request can use it, so it should only be able to read. Without one nothing is planned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials: Option<Credentials>,
    /// If true, these plans get the Workspaces' Secrets, except those of their AWS identities.
    /// Whoever can open a pull request can then read them.
    #[serde(default)]
    pub allow_secrets: bool,
    /// What a merge means. `ApplyReviewed` approves a plan that equals the one in the comment, and
    /// holds any other. Under `FollowApply` a merge approves nothing and holds nothing.
    #[serde(default)]
    pub on_merge: OnMerge,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
pub enum OnMerge {
    #[default]
    ApplyReviewed,
    FollowApply,
}

/// What was found in the repository, and what has become of its pull requests.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepositoryStatus {
    /// The generation that the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// `Ready`, `Reconciling`, `Stalled` and `PullRequestsReady`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The revision that the Workspaces run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The Workspaces that the Repository manages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workspaces: Vec<FoundWorkspace>,
    /// The first 500 folders that a rule matches, and that got no Workspace or no update.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<SkippedFolder>,
    /// The open pull requests.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_requests: Vec<OpenPullRequest>,
    /// The value of `reconcile.fluxcd.io/requestedAt` that this status answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct FoundWorkspace {
    /// The name of the Workspace.
    pub name: String,
    /// Its folder.
    pub path: String,
    /// The folder has gone, and the Workspace waits for somebody to destroy or release it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct SkippedFolder {
    /// The folder.
    pub path: String,
    /// Why it was skipped.
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct OpenPullRequest {
    /// Its number.
    pub number: u64,
    /// Its page on the forge.
    pub url: String,
    /// Its title.
    pub title: String,
    /// The commit that was planned.
    pub head: String,
    /// Its plans in one line, or why it has none.
    pub summary: String,
    /// The Workspaces that it affects.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workspaces: Vec<String>,
}

/// Gives a Repository's templates the fields of a Workspace's `spec`, so that the API server finds a
/// misspelt one. Rules on values are left out, since a text may be a placeholder.
pub(super) fn type_templates(spec: &mut serde_json::Value, mut workspace: serde_json::Value) {
    fn keep_only_types(schema: &mut serde_json::Value) {
        let Some(keywords) = schema.as_object_mut() else { return };
        keywords.retain(|name, _| !["description", "default", "oneOf"].contains(&name.as_str()));
        for (name, inner) in keywords {
            match (name.as_str(), inner.as_object_mut()) {
                ("properties", Some(fields)) => fields.values_mut().for_each(keep_only_types),
                ("items" | "additionalProperties", _) => keep_only_types(inner),
                _ => {}
            }
        }
    }
    keep_only_types(&mut workspace);
    let mut fields = workspace["properties"].as_object().cloned().unwrap_or_default();
    fields.retain(|name, _| name != "source" && name != "path");
    let template = &mut spec["properties"]["workspaces"]["items"]["properties"]["template"];
    let description = template["description"].take();
    *template =
        serde_json::json!({"type": "object", "description": description, "properties": fields});
}

fn default_interval() -> String {
    "1m".into()
}
