//! `why`: the way back from each change of a plan to what has moved. It reads only the kept run.

use super::cluster::Named;
use super::terminal::{self, Output};
use super::{Error, Result};
use crate::views::{Cluster, Workspace, kept};

#[derive(clap::Args)]
pub struct Why {
    #[command(flatten)]
    workspace: Named,

    /// Only this resource, instance, module or output.NAME. Default: the whole plan, by root cause
    #[arg(conflicts_with = "format")]
    address: Option<String>,

    /// Explain the plan of this run, from `history`
    #[arg(long, value_name = "NUMBER")]
    run: Option<u64>,

    #[command(flatten)]
    output: Output,
}

impl Why {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let workspace = cluster.get(&self.workspace.name).await?;
        let kept = kept::explanation(cluster, &workspace, self.config_maps(&workspace)?).await?;
        let Some(mut explanation) = kept else {
            return Err(Error::new(format!(
                "no causes are kept for this plan. It has no changes, or is the destroy of a deleted \
                 Workspace, or is from an earlier release. {} shows it",
                workspace.command("plan")
            )));
        };
        if self.run.is_none() {
            kept::name_authors(&mut explanation, &workspace);
        }
        match (self.output.format, &self.address) {
            (Some(format), _) => format.print(&explanation),
            (None, None) => terminal::print(explanation.by_root()),
            (None, Some(address)) => {
                terminal::print(explanation.of_address(address).ok_or_else(|| {
                    let all = workspace.command("why");
                    Error::new(format!(
                        "the plan does not change {address}; {all} lists what it changes"
                    ))
                })?)
            }
        }
    }

    /// Those of the run that is named, or else of the plan on offer, or else of the last with changes.
    fn config_maps<'a>(&self, workspace: &'a Workspace) -> Result<&'a [String]> {
        if let Some(number) = self.run {
            return Ok(&workspace.run(number)?.config_maps);
        }
        if let Some(plan) = workspace.status.plan.as_ref().filter(|plan| plan.id.is_some()) {
            if workspace.is_behind() {
                terminal::warn("this plan is from before the last edit of the Workspace");
            }
            return Ok(&plan.config_maps);
        }
        let last = workspace.status.runs.iter().find(|run| run.plan_id.is_some());
        let last = last.ok_or_else(|| {
            Error::new(format!("no plan with changes is kept: {}", workspace.verdict()))
        })?;
        terminal::note(format_args!(
            "No plan is waiting. This is that of run {}, which ended as {}.",
            last.number, last.outcome
        ));
        Ok(&last.config_maps)
    }
}
