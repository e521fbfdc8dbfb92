//! The flags that choose the API server, as kubectl's do, and the Workspaces in it.

use std::path::PathBuf;

use futures::future::try_join_all;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::{Error, Result, terminal};
use crate::views::{Cluster, Workspace};
use crate::workspace::references::check_name;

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

/// What help calls an argument that names a Workspace. Completion looks for it.
pub const WORKSPACE: &str = "WORKSPACE";

impl Connection {
    pub async fn connect(&self) -> Result<Cluster> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let kubeconfig = match &self.kubeconfig {
            Some(file) => Kubeconfig::read_from(file),
            None => Kubeconfig::read(),
        };
        let is_chosen = self.kubeconfig.is_some() || self.context.is_some();
        let mut config = match kubeconfig {
            Ok(it) => Config::from_custom_kubeconfig(it, &options).await.map_err(Error::new)?,
            Err(error) if is_chosen => return Err(Error::new(error)),
            Err(error) => Config::incluster().map_err(|_| Error::new(error))?,
        };
        if let Some(user) = &self.impersonate {
            config.auth_info.impersonate = Some(user.clone());
        }
        Ok(Cluster {
            namespace: self.namespace.clone().unwrap_or(config.default_namespace.clone()),
            namespace_is_given: self.namespace.is_some(),
            client: crate::api::connect(config)?,
        })
    }
}

impl Selection {
    /// All that are in reach, if it names none.
    pub async fn of(&self, cluster: &Cluster) -> Result<Vec<Workspace>> {
        if !self.names.is_empty() {
            return try_join_all(self.names.iter().map(|name| cluster.get(name))).await;
        }
        let scope = cluster.scope(self.all_namespaces);
        let found = cluster.list(scope, self.selector.as_deref()).await?;
        if found.is_empty() {
            let place = scope.map(|it| format!(" in {it} namespace")).unwrap_or_default();
            terminal::note(format_args!("No Workspaces found{place}."));
        }
        Ok(found)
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
