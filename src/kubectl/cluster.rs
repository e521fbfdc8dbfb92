//! The API server that kubectl would use, and the Workspaces in it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ListParams, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::Value;

use super::workspace::{Stored, Workspace};
use super::{Error, Result, terminal};
use crate::workspace::references::{Reference, check_name};

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The namespace. Default: the context's
    #[arg(short, long, global = true, value_parser = name)]
    pub namespace: Option<String>,

    /// The kubeconfig context to use
    #[arg(long, global = true)]
    pub context: Option<String>,

    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER")]
    pub impersonate: Option<String>,
}

/// The one Workspace that a command is about.
#[derive(clap::Args)]
pub struct Named {
    /// The name of the Workspace
    #[arg(value_name = WORKSPACE, value_parser = workspace_name)]
    pub name: String,
}

/// Any number of Workspaces.
#[derive(clap::Args)]
pub struct Selection {
    /// The names of the Workspaces
    #[arg(value_name = WORKSPACE, value_parser = workspace_name)]
    #[arg(conflicts_with_all = ["selector", "all_namespaces"])]
    pub names: Vec<String>,

    /// Only Workspaces with these labels, such as env=prod
    #[arg(short = 'l', long)]
    pub selector: Option<String>,

    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
}

/// Flux takes over the fields of every manager whose name starts with `kubectl`, and would then undo
/// a suspension or an approval at its next sync.
const FIELD_MANAGER: &str = "furrow-cli";
/// What help calls an argument that names a Workspace. Completion looks for it.
pub const WORKSPACE: &str = "WORKSPACE";

pub struct Cluster {
    pub client: Client,
    pub namespace: String,
    /// Whether `-n` chose the namespace.
    pub namespace_is_given: bool,
}

impl Cluster {
    pub async fn connect(connection: &Connection) -> Result<Self> {
        let options =
            KubeConfigOptions { context: connection.context.clone(), ..Default::default() };
        let kubeconfig = match &connection.kubeconfig {
            Some(file) => Kubeconfig::read_from(file),
            None => Kubeconfig::read(),
        };
        let is_chosen = connection.kubeconfig.is_some() || connection.context.is_some();
        let mut config = match kubeconfig {
            Ok(it) => Config::from_custom_kubeconfig(it, &options).await.map_err(Error::new)?,
            Err(error) if is_chosen => return Err(Error::new(error)),
            Err(error) => Config::incluster().map_err(|_| Error::new(error))?,
        };
        if let Some(user) = &connection.impersonate {
            config.auth_info.impersonate = Some(user.clone());
        }
        Ok(Self {
            namespace: connection.namespace.clone().unwrap_or(config.default_namespace.clone()),
            namespace_is_given: connection.namespace.is_some(),
            client: crate::api::connect(config)?,
        })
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

    /// All that are in reach, if `selection` names none.
    pub async fn select(&self, selection: &Selection) -> Result<Vec<Workspace>> {
        if !selection.names.is_empty() {
            return try_join_all(selection.names.iter().map(|name| self.get(name))).await;
        }
        let scope = self.scope(selection.all_namespaces);
        let found = self.list(scope, selection.selector.as_deref()).await?;
        if found.is_empty() {
            let place = scope.map(|it| format!(" in {it} namespace")).unwrap_or_default();
            terminal::note(format_args!("No Workspaces found{place}."));
        }
        Ok(found)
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

pub fn name(text: &str) -> Result<String, String> {
    check_name(text).map(|()| text.into()).map_err(|failure| failure.message)
}

/// Takes `NAME`, or `workspace.furrow.dev/NAME` as `kubectl get -o name` prints it.
pub fn workspace_name(text: &str) -> Result<String, String> {
    let Some((kind, rest)) = text.split_once('/') else { return name(text) };
    match kind.to_lowercase().trim_end_matches(".furrow.dev") {
        "workspace" | "workspaces" => name(rest),
        _ => Err("give the name alone, and its namespace with -n".into()),
    }
}
