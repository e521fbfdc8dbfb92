//! The first page: what needs somebody, and below that every Workspace.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{Leaf, Sign, address, badge, link, time, with_query};
use super::workspace::MOST_DRIFTED;
use super::{Asker, Page, Result};
use crate::api::{PlanStatus, pages};
use crate::views::{Standing, Workspace};
use crate::workspace::text::{count, shorten};

const MOST_URGENT: usize = 12;
const PAGE_SIZE: usize = 100;
/// The value of `state` for all that need attention.
const ATTENTION: &str = "attention";

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    q: String,
    namespace: String,
    repository: String,
    state: String,
    page: String,
}

pub type Row<'a> = (Standing, &'a Workspace);

pub async fn show(asker: Asker, Query(filter): Query<Filter>) -> Result {
    if !filter.namespace.is_empty() {
        asker.enter(&filter.namespace).await?;
    }
    let fleet = asker.viewer.workspaces().await?;
    if fleet.objects.is_empty() {
        return Ok(nothing(fleet.namespaces.as_deref()));
    }
    let words = Vec::from_iter(filter.q.split_whitespace().map(str::to_lowercase));
    let found = fleet.objects.iter().filter(|it| filter.admits(it, &words));
    let mut rows = Vec::from_iter(found.map(|it| (Standing::of(it), &**it)));
    let tally = tally(&rows, &filter);
    rows.retain(|(it, _)| {
        ["", &key(*it)].contains(&&*filter.state)
            || filter.state == ATTENTION && it.needs_attention()
    });
    rows.sort_by_key(|(_, it)| (&it.namespace, it.repository(), &it.folder, &it.name));
    let leaf = Leaf::of(&rows, PAGE_SIZE, &filter.page);
    let namespaces = BTreeSet::from_iter(fleet.objects.iter().map(|it| &*it.namespace));
    let repositories = BTreeSet::from_iter(fleet.objects.iter().filter_map(|it| it.repository()));
    let body = html! {
        .title { h1 { "Workspaces" } #tally data-live { (tally) } }
        section #attention data-live { (attention(&rows, &filter)) }
        section {
            h2 { "The fleet" }
            form.filters role="search" action="/" {
                label.wide {
                    "Search"
                    input type="search" name="q" value=(filter.q) placeholder="Name, folder or label";
                }
                (choice("Namespace", "namespace", &filter.namespace, namespaces))
                (choice("Repository", "repository", &filter.repository, repositories))
                @if !filter.state.is_empty() {
                    input type="hidden" name="state" value=(filter.state);
                }
                button { "Filter" }
            }
            #fleet data-live {
                @if rows.is_empty() {
                    p.note {
                        "No Workspace matches. " a href="/" { "Clear the filters" }
                        @if !words.is_empty() {
                            ", or " a href=(with_query("/find", &[("q", &filter.q)])) {
                                "look for a resource with this id"
                            }
                        }
                        "."
                    }
                } @else {
                    (table(leaf.items))
                    (leaf.links(|page| Filter { page: page.into(), ..filter.clone() }.address()))
                }
            }
        }
    };
    Ok(Page::new("Workspaces", body))
}

impl Filter {
    fn admits(&self, workspace: &Workspace, words: &[String]) -> bool {
        let repository = workspace.repository().unwrap_or_default();
        let has = |word: &String| {
            let labels =
                workspace.meta().labels.iter().flatten().map(|(key, it)| format!("{key}={it}"));
            let mut texts =
                [workspace.reference().path(), workspace.folder.clone()].into_iter().chain(labels);
            texts.any(|it| it.to_lowercase().contains(word))
        };
        ["", &workspace.namespace].contains(&&*self.namespace)
            && ["", repository].contains(&&*self.repository)
            && words.iter().all(has)
    }

    fn in_state(&self, state: &str) -> String {
        Self { state: state.into(), page: String::new(), ..self.clone() }.address()
    }

    fn address(&self) -> String {
        let Self { q, namespace, repository, state, page } = self;
        let names = ["q", "namespace", "repository", "state", "page"];
        let values = [q, namespace, repository, state, page].map(String::as_str);
        with_query("/", &Vec::from_iter(names.into_iter().zip(values)))
    }
}

fn key(standing: Standing) -> String {
    standing.word().to_lowercase().replace(' ', "-")
}

/// How many are in each state. Each count is also the filter for that state.
fn tally(rows: &[Row<'_>], filter: &Filter) -> Markup {
    let mut counts = BTreeMap::<_, usize>::new();
    rows.iter().for_each(|(standing, _)| *counts.entry(*standing).or_default() += 1);
    let current = |state: &str| (filter.state == state).then_some("true");
    html! {
        nav.tally aria-label="States" {
            a href=(filter.in_state("")) aria-current=[current("")] {
                span.badge { "All " (rows.len()) }
            }
            @for (standing, number) in counts {
                a href=(filter.in_state(&key(standing))) aria-current=[current(&key(standing))] {
                    (Sign::of(standing).with(&format!("{} {number}", standing.word())))
                }
            }
        }
    }
}

/// Of those in one state, a plan that destroys comes first, and then what has waited longest.
fn attention(rows: &[Row<'_>], filter: &Filter) -> Markup {
    let mut urgent = Vec::from_iter(rows.iter().filter(|(it, _)| it.needs_attention()));
    urgent.sort_by_key(|(standing, it)| (*standing, destroyed(it) == 0, it.since().map(|it| it.0)));
    let further = urgent.len().saturating_sub(MOST_URGENT);
    html! {
        h2 { "Needs attention" }
        @if urgent.is_empty() {
            p.note { "Nothing here is held, denied, failed or drifted." }
        }
        ol.urgent {
            @for (standing, workspace) in urgent.into_iter().take(MOST_URGENT) {
                li.(Sign::of(*standing).look().0) {
                    (badge(*standing))
                    div { strong { (link(workspace)) } p { (news(*standing, workspace)) } }
                    span.dim { @if let Some(since) = workspace.since() { (time(since)) } }
                }
            }
        }
        @if further > 0 && filter.state != ATTENTION {
            p {
                a href={ (filter.in_state(ATTENTION)) "#fleet" } {
                    "List these and " (further) " more"
                }
            }
        }
    }
}

/// `rows` must be in the order of their namespaces and Repositories.
pub fn table(rows: &[Row<'_>]) -> Markup {
    let together = |(_, a): &Row<'_>, (_, b): &Row<'_>| {
        (&a.namespace, a.repository()) == (&b.namespace, b.repository())
    };
    html! {
        table.rows.fleet {
            thead {
                tr {
                    th { "State" }
                    th { "Workspace" } th { "Folder" } th { "Latest" } th { "Checked" }
                }
            }
            @for group in rows.chunk_by(together) {
                @let first = group[0].1;
                tbody {
                    tr.group { th colspan="5" scope="rowgroup" {
                        (first.namespace)
                        @if let Some(name) = first.repository() {
                            span.dim { " / " }
                            a href=(pages::repository(&first.namespace, name)) { (name) }
                        }
                    } }
                    @for (standing, workspace) in group {
                        tr {
                            td { (badge(*standing)) }
                            td { a href=(address(workspace)) { (workspace.name) } }
                            td { code { (workspace.folder) } }
                            td.dim { (news(*standing, workspace)) }
                            td.dim {
                                @if let Some(at) = &workspace.status.last_checked_at { (time(at)) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// What has last happened, in one line.
fn news(standing: Standing, workspace: &Workspace) -> Markup {
    let plan = workspace.status.plan.as_ref();
    let drifted = workspace.status.drift.as_ref().map_or(&[][..], |it| &it.resources);
    html! {
        @match (standing, plan, drifted) {
            (Standing::Held | Standing::Planned, Some(plan), _) => {
                span.harm[plan.destroy > 0] { (plan.summary) }
                @if let Some(missing) = plan.missing_approvals {
                    ". It needs " (count(missing as usize, "more approval"))
                }
            }
            (Standing::Denied, Some(plan), _) if !plan.policy_results.is_empty() => {
                (shorten(&plan.policy_results[0].to_string(), 200))
            }
            (Standing::Drifted, _, [first, others @ ..]) => {
                code { (first.address) }
                @if let Some(author) = &first.changed_by { " by " (author.principal) }
                @if !others.is_empty() {
                    ", and " @if drifted.len() >= MOST_DRIFTED { "at least " }
                    (others.len()) " more"
                }
            }
            (Standing::Waiting, Some(PlanStatus { window_opens_at: Some(at), .. }), _) => {
                "The window opens " (time(at))
            }
            (Standing::InSync, ..) => {
                (count(workspace.status.state.as_ref().map_or(0, |it| it.resources as usize), "resource"))
            }
            (Standing::Overdue, ..) => "Its check is late, so drift may have gone unseen",
            (Standing::Suspended, ..) => "It is neither checked nor applied",
            _ => (shorten(workspace.explanation().lines().next().unwrap_or_default(), 200)),
        }
    }
}

fn destroyed(workspace: &Workspace) -> u32 {
    workspace.status.plan.as_ref().map_or(0, |it| it.destroy)
}

fn choice<'a>(label: &str, name: &str, chosen: &'a str, mut options: BTreeSet<&'a str>) -> Markup {
    options.insert(chosen);
    html! {
        label {
            (label)
            select name=(name) {
                option value="" { "All" }
                @for option in options.into_iter().filter(|it| !it.is_empty()) {
                    option selected[option == chosen] { (option) }
                }
            }
        }
    }
}

/// `namespaces` are those that the person may read, if that is not all.
fn nothing(namespaces: Option<&[String]>) -> Page {
    let body = html! {
        .empty {
            @if let Some([]) = namespaces {
                h1 { "You cannot list Workspaces here" }
                p {
                    "If you have a role in one namespace, enter its name. Otherwise ask an \
                     administrator for the role furrow-view."
                }
            } @else {
                h1 { "There are no Workspaces yet" }
                p {
                    "Apply a Workspace or a Repository"
                    @if let Some(names) = namespaces { " in " (names.join(" or ")) }
                    ", and it appears here. " code { "kubectl furrow new --repository ." }
                    " writes one for a checkout."
                }
            }
            @if namespaces.is_some() {
                form.filters action="/" {
                    label { "Namespace" input name="namespace" required; }
                    button { "Look there" }
                }
            }
        }
    };
    Page::new("Workspaces", body).with_shape("empty".into())
}
