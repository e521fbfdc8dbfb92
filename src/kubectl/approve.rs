//! `approve`. The id that it writes is always that of the plan that it has shown.

use serde_json::json;

use super::cluster::{Cluster, Named};
use super::wait::{self, Waiting};
use super::workspace::Workspace;
use super::{Error, Result, plan, terminal};
use crate::api::{APPROVE, ApplyMode, Reason};

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    workspace: Named,

    /// Approve only if the plan has this id
    plan_id: Option<String>,

    /// Do not ask
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    waiting: Waiting<false>,
}

impl Approve {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let workspace = self.planned(cluster).await?;
        let Some((plan, id)) = workspace.status.plan.as_ref().zip(workspace.plan_id()) else {
            return Err(Error::new(format!("no plan to approve: {}", workspace.verdict())));
        };
        if workspace.spec()?.apply == ApplyMode::Never {
            return Err(declined("spec.apply is Never, which no approval overrides"));
        }
        if let Some(expected) = self.plan_id.as_ref().filter(|it| *it != id) {
            return Err(declined(&format!("the plan is {id}, and not {expected}")));
        }
        let (text, caveat) = plan::text_or_outline(cluster, &workspace, plan).await;
        plan::show(&text).map_err(|_| declined("the plan could not be shown"))?;
        // It comes after the outline, so that it is still on the screen at the prompt.
        caveat.into_iter().for_each(terminal::warn);
        if !self.yes {
            let name = workspace.reference().path();
            if !terminal::confirm(&format!("\nApprove plan {id} of {name}?"))? {
                return Err(declined("the answer was not yes"));
            }
            // The operator would refuse it too, but only the status would tell.
            if self.planned(cluster).await?.plan_id() != Some(id) {
                return Err(declined("the plan has changed since it was shown"));
            }
        }

        let approval = json!({"metadata": {"annotations": {APPROVE: id}}});
        let workspace = cluster.patch(&workspace, wait::with_request(approval)).await?;
        terminal::say(format_args!("{workspace} approved: plan {id}"));
        if self.waiting.wait {
            return self.follow(cluster, &workspace).await;
        }
        if workspace.is_suspended() {
            terminal::warn(wait::suspended(&workspace));
        }
        Ok(())
    }

    /// The Workspace, once its plan is that of its present spec.
    async fn planned(&self, cluster: &Cluster) -> Result<Workspace> {
        let workspace = cluster.get(&self.workspace.name).await?;
        if !workspace.is_behind() {
            return Ok(workspace);
        }
        terminal::note("Waiting for the plan of the last edit...");
        let planned = self.waiting.until(cluster, &workspace, |now| !now.is_behind()).await?;
        planned.ok_or_else(|| declined("the Workspace has been deleted"))
    }

    async fn follow(&self, cluster: &Cluster, workspace: &Workspace) -> Result {
        match self.waiting.for_run(cluster, workspace).await? {
            Some(now) if now.is(Reason::AwaitingApproval) || now.is(Reason::DriftDetected) => {
                Err(Error::new(format!("the plan is now another: {}", now.verdict())))
            }
            ended => wait::report(workspace, ended.as_ref()),
        }
    }
}

fn declined(why: &str) -> Error {
    Error::new(format!("nothing was approved: {why}"))
}
