//! `tree`: each Workspace, under those that it depends on.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::AnsiColor;
use serde_json::{Value, json};

use super::cluster::{Cluster, WORKSPACE, workspace_name};
use super::table::{self, Row, short_revision};
use super::terminal::{self, Output};
use super::workspace::Workspace;
use super::{Error, Result};
use crate::workspace::references::{Kind, Reference};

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

struct Node {
    /// Or else why it cannot be shown.
    workspace: Result<Workspace, String>,
    upstreams: BTreeSet<Reference>,
}

/// Has a node for every upstream of its nodes.
struct Graph(BTreeMap<Reference, Node>);

impl Tree {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let mut graph = Graph::read(cluster, self.all_namespaces).await?;
        if let Some(name) = &self.name {
            graph.keep_stack_of(cluster.get(name).await?.reference());
        }
        if let Some(format) = self.output.format {
            return format.print(&Vec::from_iter(graph.0.iter().map(data)));
        }
        if graph.0.is_empty() {
            terminal::note("No Workspaces found.");
        }
        table::print(graph.lines().into_iter().map(|Line { branch, key, remark }| {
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

impl Graph {
    async fn read(cluster: &Cluster, all_namespaces: bool) -> Result<Self> {
        let listed = cluster.list(cluster.scope(all_namespaces), None).await?.into_iter();
        let mut nodes: BTreeMap<Reference, Node> =
            listed.map(|it| (it.reference(), Node::new(Ok(it)))).collect();
        let mut wanted: Vec<Reference> =
            nodes.values().flat_map(|it| it.upstreams.clone()).collect();
        while let Some(key) = wanted.pop() {
            if nodes.contains_key(&key) {
                continue;
            }
            let node = Node::new(match cluster.find(&key).await {
                Ok(found) => found.ok_or("NotFound".into()),
                Err(Error::Server(status)) => Err(status.reason),
                Err(Error::Other(_)) => Err("Invalid".into()),
                Err(error) => return Err(error),
            });
            wanted.extend(node.upstreams.clone());
            nodes.insert(key, node);
        }
        Ok(Self(nodes))
    }

    fn dependents<'a>(&'a self, key: &'a Reference) -> impl Iterator<Item = &'a Reference> {
        self.0.iter().filter(|(_, node)| node.upstreams.contains(key)).map(|(key, _)| key)
    }

    fn keep_stack_of(&mut self, member: Reference) {
        let (mut stack, mut next) = (BTreeSet::new(), vec![member]);
        while let Some(key) = next.pop() {
            if let Some(node) = self.0.get(&key).filter(|_| stack.insert(key.clone())) {
                next.extend(node.upstreams.iter().chain(self.dependents(&key)).cloned());
            }
        }
        self.0.retain(|key, _| stack.contains(key));
    }

    fn lines(&self) -> Vec<Line<'_>> {
        let mut lines = Vec::new();
        let roots = self.0.iter().filter(|(_, node)| node.upstreams.is_empty());
        // A cycle has no root, so any Workspace that is still missing serves as one.
        for key in roots.map(|(key, _)| key).chain(self.0.keys()) {
            if !lines.iter().any(|line: &Line<'_>| line.key == key) {
                self.draw(key, String::new(), &mut Vec::new(), &mut lines);
            }
        }
        lines
    }

    fn draw<'a>(
        &'a self,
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
        let mut dependents = self.dependents(key).filter(|_| remark.is_empty()).peekable();
        above.push(key);
        while let Some(dependent) = dependents.next() {
            let fork = if dependents.peek().is_some() { "├── " } else { "└── " };
            self.draw(dependent, format!("{indent}{fork}"), above, lines);
        }
        above.pop();
    }
}

impl Node {
    fn new(workspace: Result<Workspace, String>) -> Self {
        let mut upstreams = BTreeSet::new();
        if let Ok(workspace) = &workspace
            && let Ok(spec) = workspace.spec()
        {
            let named = |it| Reference::shared(Kind::Workspace, &workspace.namespace, it);
            upstreams.extend(spec.upstreams().map(named));
            let implied =
                workspace.status.implied_upstreams.iter().flat_map(|it| it.split_once('/'));
            upstreams.extend(
                implied.map(|(namespace, name)| Reference::new(Kind::Workspace, namespace, name)),
            );
        }
        Self { workspace, upstreams }
    }

    fn reason(&self) -> &str {
        self.workspace.as_ref().map_or_else(String::as_str, Workspace::reason)
    }
}

fn row(name: String, node: &Node) -> Row {
    let found = node.workspace.as_ref().ok();
    let colour = found.map_or(AnsiColor::Red.on_default(), Workspace::colour);
    let revision = found.and_then(|it| it.revision());
    Row::default()
        .cell("NAME", name)
        .cell("READY", found.map_or("", Workspace::ready))
        .styled("REASON", node.reason(), colour)
        .cell("PLAN", found.map_or("", Workspace::plan_summary))
        .cell("REVISION", short_revision(revision))
}

fn data((key, node): (&Reference, &Node)) -> Value {
    json!({
        "namespace": key.namespace,
        "name": key.name,
        "ready": node.workspace.as_ref().is_ok_and(|it| it.ready() == "True"),
        "reason": node.reason(),
        "dependsOn": Vec::from_iter(node.upstreams.iter().map(Reference::path)),
    })
}
