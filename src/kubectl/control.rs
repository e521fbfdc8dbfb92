//! `reconcile`, `suspend` and `resume`.

use futures::future::join_all;
use serde_json::{Value, json};

use super::cluster::Selection;
use super::wait::{self, Waiting};
use super::{Error, Result, terminal};
use crate::views::{Cluster, Workspace, actions};

#[derive(clap::Args)]
pub struct Reconcile {
    #[command(flatten)]
    targets: Targets,

    #[command(flatten)]
    waiting: Waiting<false>,
}

#[derive(clap::Args)]
pub struct Suspend {
    #[command(flatten)]
    targets: Targets,
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    targets: Targets,

    #[command(flatten)]
    waiting: Waiting<false>,
}

/// Workspaces to change. It takes a flag to mean them all.
#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("which").required(true).args(["names", "selector", "all"])))]
pub struct Targets {
    #[command(flatten)]
    pub selection: Selection,

    /// Every Workspace of the namespace
    #[arg(long)]
    all: bool,
}

impl Reconcile {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let reconcile = async |workspace: Workspace| {
            if workspace.is_suspended() {
                return Err(Error::new(wait::suspended(&workspace)));
            }
            start(cluster, &workspace, json!({}), "reconcile requested", &self.waiting).await
        };
        self.targets.each(cluster, reconcile).await
    }
}

impl Suspend {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let suspend = async |workspace: Workspace| {
            cluster.patch(&workspace, json!({"spec": {"suspend": true}})).await?;
            terminal::say(format_args!("{workspace} suspended"));
            Ok(())
        };
        self.targets.each(cluster, suspend).await
    }
}

impl Resume {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let resume = async |workspace: Workspace| {
            let patch = json!({"spec": {"suspend": false}});
            start(cluster, &workspace, patch, "resumed", &self.waiting).await
        };
        self.targets.each(cluster, resume).await
    }
}

impl Targets {
    /// Acts on all at once. A failure with one does not keep it from the others.
    async fn each(&self, cluster: &Cluster, act: impl AsyncFn(Workspace) -> Result) -> Result {
        let all = self.selection.of(cluster).await?;
        let results = join_all(all.into_iter().map(|workspace| act(workspace))).await;
        all_of(results)
    }
}

/// Prints every error but the last, which it returns.
pub fn all_of(results: Vec<Result>) -> Result {
    let mut errors: Vec<Error> = results.into_iter().filter_map(Result::err).collect();
    let last = errors.pop();
    errors.into_iter().for_each(terminal::note);
    last.map_or(Ok(()), Err)
}

/// Sends `patch` with a request for a run, and says that it is `done`.
async fn start(
    cluster: &Cluster,
    workspace: &Workspace,
    patch: Value,
    done: &str,
    waiting: &Waiting<false>,
) -> Result {
    let workspace = cluster.patch(workspace, actions::with_request(patch)).await?;
    terminal::say(format_args!("{workspace} {done}"));
    if !waiting.wait {
        return Ok(());
    }
    wait::report(&workspace, waiting.for_run(cluster, &workspace).await?.as_ref())
}
