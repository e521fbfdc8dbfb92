//! The Workspaces in a cluster, as one person may reach them.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::Value;

use super::Result;
use super::workspace::{Stored, Workspace};
use crate::workspace::references::{Reference, check_name};

/// Flux takes over the fields of every manager whose name starts with `kubectl`, and would then undo
/// a suspension or an approval at its next sync.
const FIELD_MANAGER: &str = "furrow-cli";

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    pub namespace: String,
    /// Whether `-n` chose the namespace.
    pub namespace_is_given: bool,
}

impl Cluster {
    pub fn new(client: Client) -> Self {
        Self { namespace: client.default_namespace().into(), namespace_is_given: false, client }
    }

    pub fn workspaces(&self, namespace: &str) -> Api<Stored> {
        Api::namespaced(self.client.clone(), namespace)
    }

    pub async fn get(&self, name: &str) -> Result<Workspace> {
        Ok(self.workspaces(&self.namespace).get(name).await?.into())
    }

    /// `None` if there is no such Workspace.
    pub async fn find(&self, workspace: &Reference) -> Result<Option<Workspace>> {
        workspace.check_names()?;
        Ok(self
            .workspaces(&workspace.namespace)
            .get_opt(&workspace.name)
            .await?
            .map(Workspace::from))
    }

    /// The namespace to look in, or `None` for all.
    pub fn scope(&self, all_namespaces: bool) -> Option<&str> {
        (!all_namespaces).then_some(&self.namespace)
    }

    pub async fn list(&self, scope: Option<&str>, labels: Option<&str>) -> Result<Vec<Workspace>> {
        let api = scope.map_or_else(|| Api::all(self.client.clone()), |it| self.workspaces(it));
        let params = ListParams { label_selector: labels.map(String::from), ..Default::default() };
        Ok(api.list(&params).await?.into_iter().map(Workspace::from).collect())
    }

    /// Sends a merge patch to `workspace`, and never to a successor with its name.
    pub async fn patch(&self, workspace: &Workspace, mut patch: Value) -> Result<Workspace> {
        patch["metadata"]["uid"] = workspace.meta().uid.clone().into();
        let params =
            PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        let api = self.workspaces(&workspace.namespace);
        Ok(api.patch(&workspace.name, &params, &Patch::Merge(patch)).await?.into())
    }

    /// The data of a ConfigMap that the status or the spec of `owner` names.
    pub async fn config_map(
        &self,
        owner: &Workspace,
        name: &str,
    ) -> Result<BTreeMap<String, String>> {
        check_name(name)?;
        let api = Api::<ConfigMap>::namespaced(self.client.clone(), &owner.namespace);
        Ok(api.get(name).await?.data.unwrap_or_default())
    }
}
