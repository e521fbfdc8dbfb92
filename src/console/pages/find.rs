//! Which Workspace holds an object, by its id or its address.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::Query;
use maud::{Markup, html};
use regex::RegexBuilder;
use serde::Deserialize;

use super::parts::{Leaf, link, with_query};
use super::{Asker, Page, Result};
use crate::views::{Holdings, Workspace};
use crate::workspace::text::count;

const PAGE_SIZE: usize = 100;
/// No id in a list is longer.
const MAX_QUERY: usize = 512;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Search {
    pub q: String,
    page: String,
}

/// What the person may search: the lists of the Workspaces whose plans they may read.
pub struct Estate {
    pub lists: Vec<(Arc<Workspace>, Arc<Holdings>)>,
    /// How many of the Workspaces that they see have no such list.
    unlisted: usize,
}

pub async fn show(asker: Asker, Query(Search { q, page }): Query<Search>) -> Result {
    let (estate, wanted) = (Estate::read(&asker).await?, q.trim());
    let is_usable = (1..=MAX_QUERY).contains(&wanted.len());
    let pattern =
        is_usable.then(|| RegexBuilder::new(&regex::escape(wanted)).case_insensitive(true).build());
    let mut found = Vec::new();
    if let Some(Ok(pattern)) = pattern {
        for (workspace, holdings) in &estate.lists {
            let objects = holdings.list.objects.iter();
            let matching =
                objects.filter(|(address, id)| pattern.is_match(id) || pattern.is_match(address));
            found.extend(matching.map(|(address, id)| (workspace, address, id)));
        }
    }
    found.sort_by_key(|(_, _, id)| *id != wanted);
    let leaf = Leaf::of(&found, PAGE_SIZE, &page);
    let body = html! {
        .title { h1 { "Find a resource" } }
        form.filters role="search" action="/find" {
            label.wide {
                "Id or address"
                input type="search" name="q" value=(q)
                    placeholder="sg-0abc or aws_iam_role.deploy" autofocus[q.is_empty()];
            }
            button { "Find" }
        }
        #found data-live {
            @if wanted.is_empty() {
                p.note { "Enter a part of an id or an address, to see which Workspace holds it." }
            } @else if found.is_empty() {
                p.note {
                    "No id or address holds this. Try a shorter part. Other attributes, such as \
                     most ARNs, are not searched."
                }
            } @else {
                p.dim { (count(found.len(), "resource")) }
                table.rows {
                    thead { tr { th { "Id" } th { "Address" } th { "Workspace" } } }
                    tbody {
                        @for (workspace, address, id) in leaf.items {
                            tr {
                                td { code { (id) } }
                                td { code { (address) } } td { (link(workspace)) }
                            }
                        }
                    }
                }
                (leaf.links(|page| with_query("/find", &[("q", &q), ("page", page)])))
            }
            (estate.gaps())
        }
    };
    Ok(Page::new("Find", body))
}

impl Estate {
    pub async fn read(asker: &Asker) -> Result<Self> {
        let (fleet, holdings) =
            tokio::try_join!(asker.viewer.workspaces(), asker.viewer.holdings())?;
        // The namespace is part of the key, so that no ConfigMap can speak for another team.
        let by_owner = holdings.objects.iter().map(|it| ((&*it.namespace, &*it.owner), it));
        let by_owner = HashMap::<_, _>::from_iter(by_owner);
        let lists = Vec::from_iter(fleet.objects.iter().filter_map(|it| {
            let holdings = by_owner.get(&(&*it.namespace, it.meta().uid.as_deref()?))?;
            Some((Arc::clone(it), Arc::clone(holdings)))
        }));
        Ok(Self { unlisted: fleet.objects.len() - lists.len(), lists })
    }

    /// Says what was not searched, so that silence does not pass for "nowhere".
    pub fn gaps(&self) -> Markup {
        let omitted: usize = self.lists.iter().map(|(_, it)| it.list.omitted).sum();
        html! {
            p.dim {
                "This covers " (count(self.lists.len(), "Workspace")) "."
                @if self.unlisted > 0 {
                    " It leaves out " (self.unlisted)
                    " more, whose plans you may not read or which have not been planned yet."
                }
                @if omitted > 0 {
                    " It leaves out " (count(omitted, "resource")) " of very large states."
                }
            }
        }
    }
}
