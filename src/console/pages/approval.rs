//! What stands beside a plan: where it comes from, what the policies say, and who has approved it.

use kube::Api;
use maud::{Markup, html};

use super::parts::{Sign, address, origin, time};
use super::{Asker, Result};
use crate::api::{Approval, PlanStatus, PolicyResult, Reason, RuleAction, is_refusal};
use crate::views::actions::Offer;
use crate::views::{Error, Stored, Workspace};
use crate::workspace::text::count;

pub async fn panel(asker: &Asker, workspace: &Workspace, shown: &str) -> Result<Markup> {
    let current = workspace.status.plan.as_ref().filter(|it| it.id.as_deref() == Some(shown));
    let run = workspace.status.runs.iter().find(|it| it.plan_id.as_deref() == Some(shown));
    let (viewer, namespace) = (&asker.viewer, &workspace.namespace);
    let may_name = viewer.may_change::<Approval>("create", namespace).await?;
    let may_annotate = viewer.may_change::<Stored>("patch", namespace).await?;
    let may_override = viewer.may_change::<Approval>("override-window", namespace).await?;
    let approvals = approvals(asker, workspace, shown).await?;
    let has_approved = approvals.iter().any(|it| Some(&it.spec.approver) == viewer.name.as_ref());
    let obstacle = current.and_then(|plan| {
        if workspace.is(Reason::PolicyDenied) {
            Some("A policy denies this plan, and no approval passes that. Change the code.")
        } else if Offer::of(workspace.clone()).is_err() {
            Some("This Workspace only plans. To apply, change its spec.apply.")
        } else if workspace.is(Reason::OutsideWindow) {
            (!(may_name && may_override)).then_some("This plan is applied when the window opens.")
        } else if !(may_name || may_annotate && plan.missing_approvals.is_none()) {
            Some("You may not approve here. That takes the role furrow-approve in this namespace.")
        } else {
            None
        }
    });
    Ok(html! {
        #verdict data-live {
            @if let Some(plan) = current { p.summary.harm[plan.destroy > 0] { (plan.summary) } }
            @if let Some(run) = run { dl.facts { (origin(run)) } }
            @if let Some(plan) = current { (results(&plan.policy_results)) }
            (people(&approvals, current))
            // The button stays, as an Approval from before the admission policy must be given again.
            @if has_approved && current.is_some() {
                p.note { "You have approved this plan. A person counts once." }
            }
            @if let Some(obstacle) = obstacle { p.note.obstacle { (obstacle) } }
            @if workspace.is(Reason::OutsideWindow) { p.closed hidden {} }
        }
        // It is not live, so that a comment survives while it is typed. The style sheet hides it while
        // the page says that it is of no use.
        @if current.is_some() && (may_name || may_annotate) {
            form.approve method="post" action={ (address(workspace)) "/approve" } {
                input type="hidden" name="plan" value=(shown);
                @if may_name {
                    label { "Comment" textarea name="comment" rows="2" maxlength="1024" {} }
                }
                @if may_override {
                    label.override {
                        input type="checkbox" name="override" value="true";
                        " Apply it although the window is closed"
                    }
                }
                button.primary #approve { "Approve this plan" }
            }
        }
    })
}

/// The Approvals of the plan `id`, the oldest first. There are none for somebody who may not list them.
async fn approvals(asker: &Asker, workspace: &Workspace, id: &str) -> Result<Vec<Approval>> {
    let api =
        Api::<Approval>::namespaced(asker.viewer.cluster.client.clone(), &workspace.namespace);
    let mut all = match api.list(&Default::default()).await {
        Err(error) if is_refusal(&error) => Vec::new(),
        listed => listed.map_err(Error::from)?.items,
    };
    all.retain(|it| it.spec.workspace == workspace.name && it.spec.plan_id == id);
    all.retain(|it| it.metadata.deletion_timestamp.is_none());
    all.sort_by_key(|it| it.metadata.creation_timestamp.clone());
    Ok(all)
}

fn people(approvals: &[Approval], plan: Option<&PlanStatus>) -> Markup {
    let missing = plan.and_then(|it| it.missing_approvals).filter(|it| *it > 0);
    html! {
        @if !approvals.is_empty() || missing.is_some() {
            h3 { "Approvals" }
            ul.list {
                @for Approval { metadata, spec } in approvals {
                    li {
                        (Sign::Good.with(&spec.approver))
                        @if let Some(at) = &metadata.creation_timestamp {
                            " " span.dim { (time(at)) }
                        }
                        @if spec.override_window { p { "Overrides a closed window." } }
                        @if !spec.comment.is_empty() { p { q { (spec.comment) } } }
                    }
                }
                @if let Some(missing) = missing {
                    li {
                        (Sign::Raised.with(&format!("Needs {}", count(missing as usize, "more approval"))))
                    }
                }
            }
        }
    }
}

fn results(results: &[PolicyResult]) -> Markup {
    html! {
        @if !results.is_empty() {
            h3 { "Policy" }
            ul.list.results {
                @for result in results {
                    li {
                        (severity(result.action)) " " (result.message)
                        p.dim {
                            (result.policy) @if let Some(rule) = &result.rule { "/" (rule) }
                            @if let Some(address) = &result.address { " on " code { (address) } }
                        }
                    }
                }
            }
        }
    }
}

pub fn severity(action: RuleAction) -> Markup {
    match action {
        RuleAction::Deny => Sign::Barred.with("Denied"),
        RuleAction::RequireApproval => Sign::Raised.with("Needs approval"),
        RuleAction::Warn => Sign::Idle.with("Warning"),
    }
}
