//! Which versions of providers and modules are in use, and where.

use std::collections::{BTreeMap, BTreeSet};

use axum::extract::Query;
use maud::{Markup, html};

use super::find::{Estate, Search};
use super::parts::link;
use super::{Asker, Page, Result};
use crate::workspace::object_list::ObjectList;
use crate::workspace::text::count;

pub async fn show(asker: Asker, Query(search): Query<Search>) -> Result {
    let (estate, wanted) = (Estate::read(&asker).await?, search.q.trim().to_lowercase());
    let body = html! {
        .title { h1 { "Versions in use" } }
        form.filters role="search" action="/versions" {
            label.wide {
                "Source or version"
                input type="search" name="q" value=(search.q) placeholder="hashicorp/aws 5.";
            }
            button { "Filter" }
        }
        #versions data-live {
            section { h2 { "Providers" } (table(&estate, &wanted, |it| &it.providers)) }
            section { h2 { "Modules" } (table(&estate, &wanted, |it| &it.modules)) }
            (estate.gaps())
        }
    };
    Ok(Page::new("Versions", body))
}

fn table(estate: &Estate, wanted: &str, used: fn(&ObjectList) -> &[(String, String)]) -> Markup {
    let mut users = BTreeMap::<_, BTreeSet<usize>>::new();
    for (at, (_, holdings)) in estate.lists.iter().enumerate() {
        for (source, version) in used(&holdings.list) {
            let order = semver::Version::parse(version).ok();
            users.entry((source, order, version)).or_default().insert(at);
        }
    }
    users.retain(|(source, _, version), _| {
        format!("{source} {version}").to_lowercase().contains(wanted)
    });
    html! {
        @if users.is_empty() {
            p.note {
                "None is in use that matches. Local modules have no version, and are not listed."
            }
        } @else {
            table.rows.versions {
                thead { tr { th { "Source" } th { "Version" } th { "Used by" } } }
                tbody {
                    @for ((source, _, version), users) in users {
                        tr {
                            td { code { (source) } }
                            td { code { (version) } }
                            td {
                                details id={ (source) " " (version) } open[users.len() <= 5] {
                                    summary { (count(users.len(), "Workspace")) }
                                    p.names { @for at in users { (link(&estate.lists[at].0)) " " } }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}
