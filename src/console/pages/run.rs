//! One kept run: who let it go ahead, how far it has come, its log and its plan.

use axum::extract::{Path, Query};
use maud::{Markup, html};

use super::parts::{self, Sign, origin, time, with_query};
use super::plan::{Excerpt, Reading};
use super::{Asker, Page, Problem, Result};
use crate::api::{RunStatus, pages, run_key};
use crate::views::kept;
use crate::views::progress::{Phase, Progress};
use crate::views::{Error, Workspace};

const MOST_STEPS: usize = 200;

pub fn address(workspace: &Workspace, run: &RunStatus) -> String {
    pages::run(&workspace.namespace, &workspace.name, run.number)
}

pub async fn show(
    asker: Asker,
    Path((namespace, name, number)): Path<(String, String, String)>,
    Query(excerpt): Query<Excerpt>,
) -> Result {
    let workspace = asker.workspace(&namespace, &name).await?;
    let Some(run) = workspace.status.runs.iter().find(|it| it.number.to_string() == number) else {
        let (title, advice) =
            (format!("Run {number} is not kept"), "A Workspace keeps its last ten runs.");
        return Err(Problem::new(http::StatusCode::NOT_FOUND, title, advice)
            .back_to(parts::address(&workspace)));
    };
    let log = kept::log(&asker.viewer.cluster, &workspace, run).await;
    let body = html! {
        #head data-live { (head(&workspace, run)) }
        #log data-live {
            @match &log {
                Err(error) => (unreadable(error)),
                Ok(log) => {
                    @let progress = Progress::read(log);
                    @if progress.steps.iter().any(|it| it.phase != Phase::NotBegun) {
                        section { h2 { "Resources" } (steps(&progress)) }
                    }
                    section {
                        h2 { "Log" }
                        @if log.dropped > 0 {
                            p.note { "Its first " (log.dropped) " bytes were not kept." }
                        }
                        pre.log #log-text tabindex="0" data-follow { (log.text) }
                    }
                }
            }
        }
        @if asker.poll.is_none() && log.is_ok() { (plan(&asker, &workspace, run, &excerpt).await) }
    };
    let shape = format!("run-{}", log.is_ok());
    Ok(Page::new(&format!("Run {number} of {namespace}/{name}"), body).with_shape(shape))
}

fn head(workspace: &Workspace, run: &RunStatus) -> Markup {
    html! {
        nav.trail aria-label="Where this is" {
            a href=(with_query("/", &[("namespace", &workspace.namespace)])) {
                (workspace.namespace)
            }
            a href=(parts::address(workspace)) { (workspace.name) }
        }
        .title { h1 { "Run " (run.number) } (Sign::of_outcome(&run.outcome).with(&run.outcome)) }
        p.lead { (run.summary) }
        dl.facts {
            dt { "Started" }
            dd {
                (time(&run.started_at)) @if let Some(duration) = &run.duration {
                    ", and took " (duration)
                }
            }
            (origin(run))
            @if !run.approvers.is_empty() { dt { "Approved by" } dd { (run.approvers.join(", ")) } }
            @if let Some(name) = &run.window_overridden_by {
                dt { "Window overridden by" } dd { (name) }
            }
        }
    }
}

async fn plan(asker: &Asker, workspace: &Workspace, run: &RunStatus, excerpt: &Excerpt) -> Markup {
    let cluster = &asker.viewer.cluster;
    let (text, explanation) = tokio::join!(
        kept::stored(cluster, workspace, &run.config_maps, run_key::PLAN),
        kept::explanation(cluster, workspace, &run.config_maps)
    );
    let (text, explanation) = match text {
        Ok(text) => (text, explanation.ok().flatten().unwrap_or_default()),
        Err(error) => return unreadable(&error),
    };
    let reading =
        Reading { text: &text, explanation, results: &[], path: address(workspace, run), id: "" };
    html! {
        @if !text.is_empty() {
            section #plan {
                h2 { "Plan " @if let Some(id) = &run.plan_id { code { (id) } } }
                (reading.show(excerpt))
            }
        }
    }
}

/// Each object of an apply, with those that have failed or are under way first.
pub fn steps(Progress { steps, is_partial }: &Progress<'_>) -> Markup {
    let done = steps.iter().filter(|it| it.phase == Phase::Done).count();
    html! {
        @if *is_partial {
            p.note {
                "This apply is too long to list whole. These are the resources that its log still \
                 names."
            }
        } @else {
            p.meter {
                progress value=(done) max=(steps.len().max(1)) aria-label="Resources done" {}
                (done) " of " (steps.len()) " done"
            }
        }
        table.rows.steps {
            tbody {
                @for step in steps.iter().take(MOST_STEPS) {
                    tr {
                        td {
                            (match step.phase {
                                Phase::Failed => Sign::Bad.with("Failed"),
                                Phase::UnderWay => Sign::Busy.with("Under way"),
                                Phase::HalfDone => Sign::Raised.with("Half done"),
                                Phase::NotBegun => Sign::Waiting.with("Not begun"),
                                Phase::Done => Sign::Good.with("Done"),
                            })
                        }
                        td { code { (step.address) } }
                        td.dim { (step.news) }
                    }
                }
            }
        }
        @if steps.len() > MOST_STEPS {
            p.dim { "The log has the other " (steps.len() - MOST_STEPS) "." }
        }
    }
}

/// Why a run's log and plan are not shown.
pub fn unreadable(error: &Error) -> Markup {
    html! {
        p.note {
            @if error.is(403) {
                "You may not read plans and logs here. That takes the role furrow-approve, or \
                 another that can get ConfigMaps in this namespace."
            } @else {
                "A part of this run cannot be read. " (error)
            }
        }
    }
}
