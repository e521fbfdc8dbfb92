//! One Workspace: its state, its plan, its drift, its stack and its runs.

use axum::extract::{Path, Query};
use maud::{Markup, html};

use super::parts::{Sign, address, badge, time, with_query};
use super::plan::Excerpt;
use super::{Asker, Page, Result, approval, plan, run, stack};
use crate::api::condition::OVERDUE;
use crate::api::{DriftStatus, Reason, pages};
use crate::views::progress::Progress;
use crate::views::{Standing, Stored, Workspace, kept, short_revision};
use crate::workspace::text::count;

/// The shape of a page that shows a plan is this and the plan's id.
const WITH_PLAN: &str = "plan-";
/// A status lists no more drifted objects than this.
pub const MOST_DRIFTED: usize = 100;

pub async fn show(
    asker: Asker,
    Path((namespace, name)): Path<(String, String)>,
    Query(excerpt): Query<Excerpt>,
) -> Result {
    let workspace = asker.workspace(&namespace, &name).await?;
    // A page keeps to the plan that it was opened with, whatever becomes of that plan.
    let on_screen = asker.poll.as_deref().and_then(|it| it.strip_prefix(WITH_PLAN));
    let asked_for = Some(&*excerpt.plan).filter(|it| it.chars().all(|c| c.is_ascii_alphanumeric()));
    let shown = on_screen.or(asked_for.filter(|it| !it.is_empty())).or(workspace.plan_id());
    let may_edit = asker.viewer.may_change::<Stored>("patch", &namespace).await?;
    let body = html! {
        #head data-live { (head(&workspace, may_edit)) }
        #progress data-live { (progress(&asker, &workspace).await) }
        @if let Some(id) = shown { (review(&asker, &workspace, id, &excerpt).await?) }
        #drift data-live {
            @if let Some(drift) = &workspace.status.drift { (self::drift(&workspace, drift)) }
        }
        #stack data-live { (stack::section(&asker, &workspace).await) }
        section #runs data-live { (runs(&workspace)) }
    };
    let page = Page::new(&format!("{namespace}/{name}"), body);
    // A page that was opened without its plan is loaded again when that plan comes back.
    Ok(match shown.filter(|_| on_screen.is_some() || shown == workspace.plan_id()) {
        Some(id) => page.with_shape(format!("{WITH_PLAN}{id}")),
        None => page,
    })
}

fn head(workspace: &Workspace, may_edit: bool) -> Markup {
    let (status, namespace) = (&workspace.status, &workspace.namespace);
    let button = |action: &str, text: &str| {
        html! {
            form method="post" action={ (address(workspace)) "/" (action) } {
                button id=(action) { (text) }
            }
        }
    };
    html! {
        nav.trail aria-label="Where this is" {
            a href=(with_query("/", &[("namespace", namespace)])) { (namespace) }
            @if let Some(name) = workspace.repository() {
                a href=(pages::repository(namespace, name)) { (name) }
            }
            @if !workspace.folder.is_empty() { code { (workspace.folder) } }
        }
        .title {
            h1 { (workspace.name) }
            (badge(Standing::of(workspace)))
            @if may_edit {
                .buttons {
                    @if workspace.is_suspended() { (button("resume", "Resume")) }
                    @else { (button("reconcile", "Reconcile")) (button("suspend", "Suspend")) }
                }
            }
        }
        @if workspace.is_suspended() {
            p.note { "It is neither checked nor applied until somebody resumes it." }
        }
        @if workspace.has_failed() {
            pre.message { strong { (workspace.reason()) } "\n" (workspace.explanation()) }
        } @else {
            p.lead { (workspace.explanation()) }
        }
        @if let Some(overdue) = workspace.condition(OVERDUE) { p.note { (overdue.message) } }
        dl.figures {
            @if let Some(at) = status.plan.as_ref().and_then(|it| it.window_opens_at.as_ref()) {
                div {
                    dt { "The window opens" }
                    dd { (time(at)) span.dim { " (" (at.0.strftime("%a %F %R UTC")) ")" } }
                }
            }
            @if let Some(at) = &status.last_checked_at {
                div { dt { "Checked" } dd { (time(at)) } }
            }
            @if let Ok(spec) = workspace.spec() {
                div { dt { "Apply" } dd { (format!("{:?}", spec.apply)) } }
                div { dt { "Drift" } dd { (format!("{:?}", spec.drift)) } }
            }
            @if let Some(state) = &status.state {
                div { dt { "State" } dd { (count(state.resources as usize, "resource")) } }
            }
            @if workspace.revision().is_some() {
                div { dt { "Revision" } dd { code { (short_revision(workspace.revision())) } } }
            }
        }
    }
}

/// The apply that is under way, if any.
async fn progress(asker: &Asker, workspace: &Workspace) -> Markup {
    let latest = workspace.status.runs.first();
    let Some(applying) =
        latest.filter(|it| it.duration.is_none() && workspace.is(Reason::Applying))
    else {
        return html! {};
    };
    let log = kept::log(&asker.viewer.cluster, workspace, applying).await;
    html! {
        section {
            h2 {
                "Applying " a href=(run::address(workspace, applying)) { "run " (applying.number) }
            }
            @match &log {
                Ok(log) => (run::steps(&Progress::read(log))),
                Err(error) => (run::unreadable(error)),
            }
        }
    }
}

/// The plan with the id `shown`, and beside it what a reviewer needs.
async fn review(
    asker: &Asker,
    workspace: &Workspace,
    shown: &str,
    excerpt: &Excerpt,
) -> Result<Markup> {
    let current = workspace.status.plan.as_ref().filter(|it| it.id.as_deref() == Some(shown));
    let changes = match current.filter(|_| asker.poll.is_none()) {
        Some(current) => plan::of_status(asker, workspace, current, excerpt).await,
        None => html! {},
    };
    Ok(html! {
        section #plan {
            h2 { "Plan " code { (shown) } }
            #stale data-live role="status" { @if current.is_none() { (stale(workspace, shown)) } }
            .review {
                .changes { (changes) }
                aside aria-label="Review" { (approval::panel(asker, workspace, shown).await?) }
            }
        }
    })
}

/// What has become of the plan `shown`.
fn stale(workspace: &Workspace, shown: &str) -> Markup {
    let run = workspace.status.runs.iter().find(|it| it.plan_id.as_deref() == Some(shown));
    html! {
        .stale {
            @match (workspace.plan_id(), run) {
                (Some(id), _) => {
                    p {
                        strong { "The plan has changed." }
                        " The one on this page can no longer be approved."
                    }
                    a.button href=(pages::plan(&workspace.namespace, &workspace.name, id)) {
                        "Read the new plan"
                    }
                }
                (None, Some(run)) if !workspace.is_behind() => {
                    p {
                        strong { "This plan no longer waits." }
                        " Its latest run is " (Sign::of_outcome(&run.outcome).with(&run.outcome))
                    }
                    a.button href=(run::address(workspace, run)) { "Open run " (run.number) }
                }
                _ if workspace.is_behind() => p {
                    strong { "Furrow is planning again." }
                    " This page will say whether the plan stays the same."
                },
                _ => {
                    p { strong { "This plan no longer waits." } }
                    a.button href=(address(workspace)) { "Show the Workspace as it is" }
                }
            }
        }
    }
}

fn drift(workspace: &Workspace, drift: &DriftStatus) -> Markup {
    html! {
        section {
            h2 { @if workspace.drifted() == "True" { "Drift" } @else { "Repaired drift" } }
            p.dim {
                "First seen " (time(&drift.detected_at)) ". " @if drift.resources.is_empty() {
                    "Only outputs differ."
                }
            }
            @if !drift.resources.is_empty() {
                table.rows {
                    thead { tr { th { "Resource" } th { "Attributes" } th { "Changed by" } } }
                    tbody {
                        @for change in &drift.resources {
                            tr {
                                td { code { (change.address) } }
                                td { (change.attributes.join(", ")) }
                                td {
                                    @if let Some(by) = &change.changed_by {
                                        (by.principal) br; span.dim {
                                            (by.call) ", " (time(&by.time))
                                        }
                                    } @else { span.dim { "Not known" } }
                                }
                            }
                        }
                    }
                }
            }
            @if drift.resources.len() >= MOST_DRIFTED {
                p.note { "There may be more. The plan has them all." }
            }
            @if workspace.drifted() == "True" {
                p.dim {
                    "To keep the change, put it into code: " code {
                        "kubectl furrow drift " (workspace.name) " -n " (workspace.namespace) " --patch"
                    }
                }
            }
        }
    }
}

fn runs(workspace: &Workspace) -> Markup {
    html! {
        h2 { "Runs" }
        @if workspace.status.runs.is_empty() {
            p.note { "No run is kept yet. One appears as soon as a plan has something to tell." }
        } @else {
            table.rows {
                thead {
                    tr {
                        th { "Run" }
                        th { "Outcome" }
                        th { "Summary" } th { "Commit" } th { "Approved by" } th { "Started" }
                    }
                }
                tbody {
                    @for it in &workspace.status.runs {
                        tr {
                            td.brief { a href=(run::address(workspace, it)) { "Run " (it.number) } }
                            td { (Sign::of_outcome(&it.outcome).with(&it.outcome)) }
                            td { (it.summary) }
                            td { @if let Some(commit) = &it.commit { (commit.subject) } }
                            td { (it.approvers.join(", ")) }
                            td.dim.brief { (time(&it.started_at)) }
                        }
                    }
                }
            }
        }
    }
}
