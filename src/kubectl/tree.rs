//! `tree`: each Workspace, under those that it depends on.

use std::sync::Arc;

use anstyle::AnsiColor;
use serde_json::{Value, json};

use super::Result;
use super::cluster::{WORKSPACE, workspace_name};
use super::table::{self, Row};
use super::terminal::{self, Output};
use crate::views::stack::{Graph, Member};
use crate::views::{Cluster, Workspace, short_revision};
use crate::workspace::references::Reference;

#[derive(clap::Args)]
pub struct Tree {
    /// Only the stack that this Workspace is part of
    #[arg(value_name = WORKSPACE, value_parser = workspace_name)]
    name: Option<String>,

    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,

    #[command(flatten)]
    output: Output,
}

impl Tree {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let listed = cluster.list(cluster.scope(self.all_namespaces), None).await?;
        let mut graph = Graph::read(cluster, listed.into_iter().map(Arc::new), |_| true).await?;
        if let Some(name) = &self.name {
            graph.keep_stack_of(cluster.get(name).await?.reference());
        }
        if let Some(format) = self.output.format {
            return format
                .print(&Vec::from_iter(graph.0.iter().map(|(key, it)| data(&graph, key, it))));
        }
        if graph.0.is_empty() {
            terminal::note("No Workspaces found.");
        }
        table::print(lines(&graph).into_iter().map(|Line { branch, key, remark }| {
            let is_local = key.namespace == cluster.namespace && !self.all_namespaces;
            let name = if is_local { key.name.clone() } else { key.path() };
            row(format!("{branch}{name}{remark}"), &graph.0[key])
        }))
    }
}

struct Line<'a> {
    branch: String,
    key: &'a Reference,
    remark: &'static str,
}

fn lines(graph: &Graph) -> Vec<Line<'_>> {
    let mut lines = Vec::new();
    let roots = graph.0.keys().filter(|key| graph.upstreams(key).next().is_none());
    // A cycle has no root, so any Workspace that is still missing serves as one.
    for key in roots.chain(graph.0.keys()) {
        if !lines.iter().any(|line: &Line<'_>| line.key == key) {
            draw(graph, key, String::new(), &mut Vec::new(), &mut lines);
        }
    }
    lines
}

fn draw<'a>(
    graph: &'a Graph,
    key: &'a Reference,
    branch: String,
    above: &mut Vec<&'a Reference>,
    lines: &mut Vec<Line<'a>>,
) {
    let remark = match lines.iter().any(|line| line.key == key) {
        true if above.contains(&key) => " (cycle)",
        true => " (again)",
        false => "",
    };
    let indent = branch.replace("├── ", "│   ").replace("└── ", "    ");
    lines.push(Line { branch, key, remark });
    let mut dependents = graph.dependents(key).filter(|_| remark.is_empty()).peekable();
    above.push(key);
    while let Some(dependent) = dependents.next() {
        let fork = if dependents.peek().is_some() { "├── " } else { "└── " };
        draw(graph, dependent, format!("{indent}{fork}"), above, lines);
    }
    above.pop();
}

fn reason(member: &Member) -> &str {
    member.as_deref().map_or_else(String::as_str, Workspace::reason)
}

fn row(name: String, member: &Member) -> Row {
    let found = member.as_deref().ok();
    let colour = found.map_or(AnsiColor::Red.on_default(), table::colour);
    let revision = found.and_then(|it| it.revision());
    Row::default()
        .cell("NAME", name)
        .cell("READY", found.map_or("", Workspace::ready))
        .styled("REASON", reason(member), colour)
        .cell("PLAN", found.map_or("", Workspace::plan_summary))
        .cell("REVISION", short_revision(revision))
}

fn data(graph: &Graph, key: &Reference, member: &Member) -> Value {
    json!({
        "namespace": key.namespace,
        "name": key.name,
        "ready": member.as_ref().is_ok_and(|it| it.ready() == "True"),
        "reason": reason(member),
        "dependsOn": Vec::from_iter(graph.upstreams(key).map(Reference::path)),
    })
}
