//! The Repositories, and one of them with its pull requests and its Workspaces.

use axum::extract::{Path, Query};
use kube::Api;
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{Leaf, Sign, outside_link, with_query};
use super::{Asker, Page, Problem, Result, fleet};
use crate::api::condition::{PULL_REQUESTS_READY, READY};
use crate::api::{self, Guarded, pages};
use crate::views::{Error, Repository, Standing, short_revision};
use crate::workspace::references::check_name;
use crate::workspace::text::count;

const PAGE_SIZE: usize = 100;

#[derive(Deserialize)]
pub struct Paging {
    #[serde(default)]
    page: String,
}

pub async fn list(asker: Asker) -> Result {
    let repositories = asker.viewer.repositories().await?.objects;
    let body = html! {
        .title { h1 { "Repositories" } }
        #repositories data-live {
            @if repositories.is_empty() {
                p.note {
                    "There is no Repository that you may list. One gives each root module a \
                     Workspace, and each pull request a plan. "
                    code { "kubectl furrow new --repository ." } " writes one for a checkout."
                }
            } @else {
                table.rows {
                    thead {
                        tr {
                            th { "State" }
                            th { "Repository" }
                            th { "Source" } th { "Workspaces" } th { "Pull requests" }
                        }
                    }
                    tbody {
                        @for it in &repositories {
                            tr {
                                td { (readiness(it)) }
                                td {
                                    a href=(pages::repository(&it.namespace, &it.name)) {
                                        span.dim { (it.namespace) "/" } (it.name)
                                    }
                                }
                                td { @if let Some(url) = &it.url { code { (url) } } }
                                td { (count(it.status.workspaces.len(), "Workspace")) }
                                td { (it.status.pull_requests.len()) " open" }
                            }
                        }
                    }
                }
            }
        }
    };
    Ok(Page::new("Repositories", body))
}

pub async fn show(
    asker: Asker,
    Path((namespace, name)): Path<(String, String)>,
    Query(Paging { page }): Query<Paging>,
) -> Result {
    check_name(&namespace).and(check_name(&name)).map_err(|_| Problem::no_page())?;
    asker.enter(&namespace).await?;
    let api = Api::<Guarded<api::Repository>>::namespaced(
        asker.viewer.cluster.client.clone(),
        &namespace,
    );
    let found = api.get_opt(&name).await.map_err(Error::from)?.map(Repository::from);
    let repository =
        found.ok_or_else(|| Problem::gone(&format!("Repository {namespace}/{name}")))?;
    let fleet = asker.viewer.workspaces().await?.objects;
    let managed =
        fleet.iter().filter(|it| it.namespace == namespace && it.repository() == Some(&name));
    let mut rows = Vec::from_iter(managed.map(|it| (Standing::of(it), &**it)));
    rows.sort_by_key(|(_, it)| (&it.folder, &it.name));
    let (leaf, status) = (Leaf::of(&rows, PAGE_SIZE, &page), &repository.status);
    let body = html! {
        #head data-live {
            nav.trail aria-label="Where this is" {
                a href="/repositories" { "Repositories" } span { (namespace) }
            }
            .title { h1 { (name) } (readiness(&repository)) }
            @if let Some(ready) = repository.condition(READY) { p.lead { (ready.message) } }
            dl.figures {
                @if let Some(url) = &repository.url {
                    div { dt { "Source" } dd { code { (url) } } }
                }
                @if status.revision.is_some() {
                    div {
                        dt { "Revision" }
                        dd { code { (short_revision(status.revision.as_deref())) } }
                    }
                }
            }
        }
        section #pull-requests data-live { (pull_requests(&repository)) }
        section #fleet data-live {
            h2 { "Workspaces" }
            @if rows.is_empty() {
                p.note { "It has none that you may list. Check the paths in its rules." }
            } @else {
                (fleet::table(leaf.items))
            }
            (leaf.links(|page| with_query(&pages::repository(&namespace, &name), &[("page", page)])))
        }
        section #skipped data-live {
            @if !status.skipped.is_empty() {
                h2 { "Skipped folders" }
                table.rows {
                    tbody {
                        @for it in &status.skipped {
                            tr { td { code { (it.path) } } td { (it.reason) } }
                        }
                    }
                }
            }
        }
    };
    Ok(Page::new(&format!("{namespace}/{name}"), body))
}

fn readiness(repository: &Repository) -> Markup {
    match repository.condition(READY).map(|it| (&*it.status, &it.reason)) {
        Some(("True", _)) => Sign::Good.with("Ready"),
        Some(("False", reason)) => Sign::Bad.with(reason),
        _ => Sign::Busy.with("Reading"),
    }
}

fn pull_requests(repository: &Repository) -> Markup {
    let (open, watching) =
        (&repository.status.pull_requests, repository.condition(PULL_REQUESTS_READY));
    let planned = |name: &String| repository.status.workspaces.iter().any(|it| it.name == *name);
    html! {
        h2 { "Open pull requests" }
        @match watching {
            None => p.note {
                "Furrow does not plan its pull requests. Set " code { "spec.pullRequests" }
                " for that."
            },
            Some(it) if it.status != "True" => pre.message { (it.message) },
            Some(_) if open.is_empty() => p.note {
                "None is open. Each gets a plan in a comment, and a line here."
            },
            Some(_) => {}
        }
        @if !open.is_empty() {
            table.rows {
                thead { tr { th { "Pull request" } th { "Plans" } th { "Workspaces" } } }
                tbody {
                    @for request in open {
                        tr {
                            td {
                                (outside_link(&request.url, &format!("#{} {}", request.number, request.title)))
                            }
                            td { (request.summary) }
                            td.names {
                                @for name in &request.workspaces {
                                    @if planned(name) {
                                        a href=(pages::workspace(&repository.namespace, name)) {
                                            (name)
                                        }
                                        " "
                                    } @else {
                                        span { (name) " (new)" } " "
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
