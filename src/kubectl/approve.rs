//! `approve`. The id that it writes is always that of the plan that it has shown.

use futures::future::{join_all, try_join_all};
use kube::ResourceExt;

use super::control::{Targets, all_of};
use super::wait::{self, Waiting};
use super::{Error, Result, plan, terminal};
use crate::api::Reason;
use crate::views::actions::{Approved, Offer, declined};
use crate::views::{Cluster, Workspace, kept};

#[derive(clap::Args)]
#[command(after_help = "`approve WORKSPACE PLAN_ID` approves only if the plan has that id.")]
pub struct Approve {
    #[command(flatten)]
    targets: Targets,

    /// A note for the record of the apply
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,

    /// Let the plan be applied while a window is closed; this needs a right of its own
    #[arg(long)]
    override_window: bool,

    /// Do not ask
    #[arg(short, long)]
    yes: bool,

    #[command(flatten)]
    waiting: Waiting<false>,
}

impl Approve {
    pub async fn run(mut self, cluster: &Cluster) -> Result {
        let expected = self.take_plan_id(cluster).await;
        let offers = self.offers(cluster).await?;
        for Offer { workspace, plan, id } in &offers {
            if let Some(expected) = expected.as_ref().filter(|it| *it != id) {
                return Err(declined(&format!("the plan is {id}, and not {expected}")));
            }
            let (text, caveat) = kept::text_or_outline(cluster, workspace, plan).await;
            let mut text = plan::with_results(&text, &plan.policy_results);
            if offers.len() > 1 {
                text = format!("# {}\n\n{text}\n", workspace.reference());
            }
            plan::show(&text).map_err(|_| declined("the plan could not be shown"))?;
            // It comes after the outline, so that it is still on the screen at the prompt.
            caveat.into_iter().for_each(terminal::warn);
        }
        if !self.yes {
            self.confirm(cluster, &offers).await?;
        }
        all_of(join_all(offers.iter().map(|offer| self.approve(cluster, offer))).await)
    }

    /// The second of two words is a plan's id if it looks like one, and names no Workspace.
    async fn take_plan_id(&mut self, cluster: &Cluster) -> Option<String> {
        let names = &mut self.targets.selection.names;
        let [_, word] = &names[..] else { return None };
        let mut digits = word.strip_prefix(['p', 'r']).unwrap_or(word).chars();
        let is_id = digits.all(|c| c.is_ascii_hexdigit()) && cluster.get(word).await.is_err();
        names.pop_if(|_| is_id)
    }

    /// Every Workspace that is named must have a plan. Of the others, only those count that wait.
    async fn offers(&self, cluster: &Cluster) -> Result<Vec<Offer>> {
        let selection = &self.targets.selection;
        let mut chosen = selection.of(cluster).await?;
        if selection.names.is_empty() {
            chosen.retain(|it| {
                it.is(Reason::AwaitingApproval)
                    || self.override_window && it.is(Reason::OutsideWindow)
            });
        }
        if chosen.is_empty() {
            return Err(Error::new("no plan to approve: none of these Workspaces waits for that"));
        }
        let planned = try_join_all(chosen.into_iter().map(|it| self.planned(cluster, it))).await?;
        planned.into_iter().map(Offer::of).collect()
    }

    /// The Workspace, once its plan is that of its present spec.
    async fn planned(&self, cluster: &Cluster, workspace: Workspace) -> Result<Workspace> {
        if !workspace.is_behind() {
            return Ok(workspace);
        }
        terminal::note("Waiting for the plan of the last edit...");
        let planned = self.waiting.until(cluster, &workspace, |now| !now.is_behind()).await?;
        planned.ok_or_else(|| declined("the Workspace has been deleted"))
    }

    async fn confirm(&self, cluster: &Cluster, offers: &[Offer]) -> Result {
        let each = offers
            .iter()
            .map(|it| format!("plan {} of {}", it.id, it.workspace.reference().path()));
        let despite = if self.override_window { ", even while a window is closed" } else { "" };
        if !terminal::confirm(&format!("\nApprove {}{despite}?", Vec::from_iter(each).join(", ")))?
        {
            return Err(declined("the answer was not yes"));
        }
        // The operator would refuse it too, but only the status would tell.
        for Offer { workspace, id, .. } in offers {
            let now = cluster.workspaces(&workspace.namespace).get(&workspace.name).await?;
            if self.planned(cluster, now.into()).await?.plan_id() != Some(id) {
                return Err(declined("the plan has changed since it was shown"));
            }
        }
        Ok(())
    }

    async fn approve(&self, cluster: &Cluster, offer: &Offer) -> Result {
        let (Offer { workspace, id, .. }, comment) = (offer, self.comment.as_deref());
        let approving = offer.approve(cluster, comment.unwrap_or_default(), self.override_window);
        let approval = match approving.await? {
            Approved::ByName(approval) => approval,
            Approved::ByAnnotation(now) => {
                return self.after_annotation(cluster, offer, &now).await;
            }
        };
        terminal::say(format_args!(
            "{workspace} approved: plan {id}, by {}",
            approval.spec.approver
        ));
        if workspace.is_suspended() {
            let suspended = wait::suspended(workspace);
            if self.waiting.wait {
                return Err(Error::new(suspended));
            }
            terminal::warn(suspended);
        }
        if !self.waiting.wait {
            return Ok(());
        }
        let is_answered = |now: &Workspace| {
            let is_seen =
                now.status.plan.iter().any(|it| it.approvals.contains(&approval.name_any()));
            (is_seen || now.plan_id() != Some(id))
                && !now.is_running()
                && !now.is(Reason::DependencyNotReady)
        };
        conclude(offer, self.waiting.until(cluster, workspace, is_answered).await?)
    }

    async fn after_annotation(
        &self,
        cluster: &Cluster,
        offer: &Offer,
        workspace: &Workspace,
    ) -> Result {
        terminal::say(format_args!("{workspace} approved: plan {}", offer.id));
        terminal::note(
            "You cannot make an Approval here, so the annotation was set, which records no \
             name and no comment.",
        );
        if self.waiting.wait {
            return conclude(offer, self.waiting.for_run(cluster, workspace).await?);
        }
        if workspace.is_suspended() {
            terminal::warn(wait::suspended(workspace));
        }
        Ok(())
    }
}

/// Says how the run after an approval has `ended`. A plan that needs further people is no failure.
fn conclude(offer: &Offer, ended: Option<Workspace>) -> Result {
    match ended {
        Some(now)
            if (now.is(Reason::AwaitingApproval) || now.is(Reason::DriftDetected))
                && now.plan_id() != Some(&offer.id) =>
        {
            Err(Error::new(format!("the plan is now another: {}", now.verdict())))
        }
        ended => wait::report(&offer.workspace, ended.as_ref()),
    }
}
