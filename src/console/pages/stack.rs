//! A Workspace's stack, drawn from left to right in the order in which it applies.

use std::collections::BTreeMap;
use std::sync::Arc;

use maud::{Markup, html};

use super::Asker;
use super::parts::Sign;
use crate::api::pages;
use crate::views::stack::{Graph, Member};
use crate::views::{Result, Standing, Workspace};
use crate::workspace::references::Reference;
use crate::workspace::text::shorten;

/// A member's box, and the distance from one box to the next.
const WIDTH: usize = 216;
const HEIGHT: usize = 52;
const ACROSS: usize = WIDTH + 56;
const DOWN: usize = HEIGHT + 14;
/// The bytes of a name that fit in a box.
const NAME_LENGTH: usize = 25;

/// It is empty for a Workspace that stands alone.
pub async fn section(asker: &Asker, workspace: &Workspace) -> Markup {
    let own = workspace.reference();
    let graph = match read(asker, workspace).await {
        Ok(graph) => graph,
        Err(error) => {
            return html! { section { h2 { "Stack" } p.note { "It cannot be drawn. " (error) } } };
        }
    };
    html! {
        @if graph.0.len() > 1 {
            section {
                h2 { "Stack" }
                p.dim { "Each Workspace waits for those that lead to it from the left." }
                .graph #graph tabindex="0" role="group" aria-label="The stack" {
                    (drawing(&graph, &own))
                }
            }
        }
    }
}

async fn read(asker: &Asker, workspace: &Workspace) -> Result<Graph> {
    let all =
        asker.viewer.workspaces().await?.objects.into_iter().chain([Arc::new(workspace.clone())]);
    let mut graph = Graph(all.map(|it| (it.reference(), Ok(it))).collect());
    graph.keep_stack_of(workspace.reference());
    let members = graph.0.into_values().flatten();
    Graph::read(&asker.viewer.cluster, members, |it| asker.viewer.shows(it)).await
}

fn drawing(graph: &Graph, own: &Reference) -> Markup {
    let layers = graph.layers();
    let rows = layers.iter().map(Vec::len).max().unwrap_or(1);
    let mut corners = BTreeMap::new();
    for (column, layer) in layers.iter().enumerate() {
        let corner = |row| (2 + column * ACROSS, 2 + row * DOWN);
        corners.extend(layer.iter().enumerate().map(|(row, key)| (*key, corner(row))));
    }
    html! {
        svg width=((layers.len() - 1) * ACROSS + WIDTH + 4) height=((rows - 1) * DOWN + HEIGHT + 4) {
            @for (key, (x, y)) in &corners {
                @for (from_x, from_y) in graph.upstreams(key).filter_map(|it| corners.get(it)) {
                    @let (from_x, from_y, y) = (from_x + WIDTH, from_y + HEIGHT / 2, y + HEIGHT / 2);
                    @let middle = from_x.midpoint(*x);
                    path.edge d=(format!("M{from_x} {from_y}C{middle} {from_y} {middle} {y} {x} {y}m-6 -4l6 4l-6 4")) {}
                }
            }
            @for key in layers.iter().flatten() {
                @let (x, y) = corners[key];
                g transform=(format!("translate({x} {y})")) { (member(graph, key, own)) }
            }
        }
    }
}

fn member(graph: &Graph, key: &Reference, own: &Reference) -> Markup {
    let standing = |member: &Member| member.as_deref().map(Standing::of).map_err(String::clone);
    let (sign, word) = match standing(&graph.0[key]) {
        Ok(standing) => (Sign::of(standing), standing.word().into()),
        Err(reason) => (Sign::Barred, reason),
    };
    let (class, strokes) = sign.look();
    let name = if key.namespace == own.namespace { key.name.clone() } else { key.path() };
    let upstreams = Vec::from_iter(graph.upstreams(key).map(Reference::path)).join(", ");
    let page = key.check_names().ok().map(|()| pages::workspace(&key.namespace, &key.name));
    html! {
        a.member.(class) href=[page] aria-current=[(key == own).then_some("true")] {
            title {
                (key.path()) ": " (word) @if !upstreams.is_empty() { ". It waits for " (upstreams) }
            }
            rect width=(WIDTH) height=(HEIGHT) rx="6" {}
            text.name x="12" y="21" { (shorten(&name, NAME_LENGTH)) }
            path.sign transform="translate(11 29) scale(.85)" d=(strokes) {}
            text x="30" y="41" { (word) }
        }
    }
}
