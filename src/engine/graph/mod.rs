//! What depends on what, read from the configuration without evaluating it.
//!
//! A node is a block, whatever instances it turns out to have. A module is no unit of ordering:
//! each of its variables, resources and outputs is a node of its own, so two modules may feed each
//! other.

mod references;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::Schemas;
use super::walk::{self, Needs};
use crate::addr::{
    ConfigResource, InstanceKey, ModuleInstance, ModulePath, Name, ProviderConfig, Target,
};
use crate::config::Config;
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::state::State;
pub(super) use references::check_reference;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    /// Finds a module's instances. All that is inside the module needs it.
    Call(ModulePath),
    /// Needs all that is inside a module. A reference to the whole call needs this.
    Complete(ModulePath),
    Variable(ModulePath, Name),
    /// A variable's rules. They may read other values, so they are apart from the variable.
    Validation(ModulePath, Name),
    Local(ModulePath, Name),
    Output(ModulePath, Name),
    Check(ModulePath, Name),
    Provider(ProviderConfig),
    Resource(ConfigResource),
    /// A resource that the state or an `import` block has, and the configuration does not.
    Undeclared(ConfigResource),
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub needs: Needs,
    /// The edges to a resource whose every reference has a literal key, with those keys.
    pub keyed: HashMap<(usize, usize), Vec<InstanceKey>>,
    /// What each call and resource lists in `depends_on`. For a data or ephemeral resource, also
    /// the managed resources that it names.
    waits: HashMap<usize, Vec<usize>>,
    index: HashMap<Node, usize>,
    /// The nodes that have a reference to nothing, and so cannot be evaluated.
    pub mistaken: HashSet<usize>,
}

impl Graph {
    /// Fails on a reference to nothing, and on a cycle. Warnings come beside the graph.
    pub fn build(
        config: &Config,
        state: &State,
        schemas: &Schemas,
    ) -> Result<(Self, Diagnostics), Diagnostics> {
        let (graph, diagnostics) = Self::despite_mistakes(config, state, schemas)?;
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok((graph, diagnostics)) }
    }

    /// As [`Graph::build`], but a reference to nothing only lacks its edge, and its error comes beside
    /// the graph. Such a graph is good for finding the other mistakes, and for nothing else.
    pub fn despite_mistakes(
        config: &Config,
        state: &State,
        schemas: &Schemas,
    ) -> Result<(Self, Diagnostics), Diagnostics> {
        let mut graph = Self::default();
        let mut diagnostics = references::connect(&mut graph, config, state, schemas);
        for (address, resource) in state.resources() {
            let block = address.config();
            if config.resource(&block).is_none() {
                let node = graph.add(Node::Undeclared(block));
                graph.need(node, Node::Provider(resource.provider.clone()));
            }
        }
        for needs in &mut graph.needs {
            needs.sort_unstable();
            needs.dedup();
        }
        let groups = walk::components(&graph.needs);
        let cycles = groups.iter().filter_map(|group| walk::cycle(&graph.needs, group));
        let cycles: Diagnostics = cycles.map(|cycle| graph.describe(config, &cycle)).collect();
        if cycles.is_empty() {
            return Ok((graph, diagnostics));
        }
        diagnostics.extend(cycles);
        Err(diagnostics)
    }

    pub fn find(&self, node: &Node) -> Option<usize> {
        self.index.get(node).copied()
    }

    /// The nodes that pass `test`.
    pub fn select(&self, test: impl Fn(&Node) -> bool) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(move |&node| test(&self.nodes[node]))
    }

    /// Marks `from` and all that it needs.
    pub fn closure(&self, from: impl IntoIterator<Item = usize>) -> Vec<bool> {
        walk::closure(&self.needs, from)
    }

    /// The resources that `node` depends on, directly or not, as the state lists them.
    pub fn dependencies(&self, node: usize) -> Arc<[ConfigResource]> {
        self.resources_behind(&self.needs[node]).into_iter().cloned().collect()
    }

    /// The resources whose pending changes keep the data source at `node` from being read yet.
    pub fn awaited_by(&self, node: usize, module: &ModulePath) -> BTreeSet<&ConfigResource> {
        let modules = std::iter::successors(Some(module.clone()), |it| Some(it.parent()?.0));
        let calls = modules.filter_map(|path| self.find(&Node::Call(path)));
        let listed = calls.chain([node]).filter_map(|it| self.waits.get(&it)).flatten();
        let found = listed.flat_map(|&wait| match &self.nodes[wait] {
            Node::Resource(block) => BTreeSet::from([block]),
            _ => self.resources_behind(&[wait]),
        });
        found.collect()
    }

    /// Marks what `-target` takes in: the targets, what they need, the root module's variables, and
    /// its outputs that need nothing else. With no target, that is everything.
    pub fn targeted(&self, targets: &[Target]) -> Vec<bool> {
        if targets.is_empty() {
            return vec![true; self.nodes.len()];
        }
        let named = |node: &Node| match node {
            Node::Resource(block) | Node::Undeclared(block) => {
                targets.iter().any(|target| target.touches(block))
            }
            Node::Complete(path) => targets.iter().any(|target| match target {
                Target::Module(module) => ModuleInstance::path(module).contains(path),
                Target::Resource(_) | Target::Instance(_) => false,
            }),
            Node::Variable(path, _) => path.is_root(),
            _ => false,
        };
        let taken = self.closure(self.select(named));
        let settled = |&output: &usize| {
            let behind = self.resources_behind(&self.needs[output]);
            !behind.is_empty() && behind.into_iter().all(|block| self.is_among(&taken, block))
        };
        self.closure(self.select(named).chain(self.root_outputs().filter(settled)))
    }

    /// As [`Graph::targeted`], for an apply. That also brings an output up to date if the other
    /// resources in it are named directly, as their values can be had from the state.
    pub fn targeted_by_apply(&self, targets: &[Target]) -> Vec<bool> {
        let mut taken = self.targeted(targets);
        for output in self.root_outputs().filter(|&output| !taken[output]).collect::<Vec<_>>() {
            let others = self.needs[output].iter().copied();
            let others: Vec<_> =
                others.filter(|&it| !matches!(self.nodes[it], Node::Resource(_))).collect();
            let is_taken = |block| self.is_among(&taken, block);
            if self.resources_behind(&self.needs[output]).into_iter().any(is_taken)
                && self.resources_behind(&others).into_iter().all(is_taken)
            {
                taken[output] = true;
                taken.iter_mut().zip(self.closure(others)).for_each(|(taken, too)| *taken |= too);
            }
        }
        taken
    }

    fn root_outputs(&self) -> impl Iterator<Item = usize> {
        self.select(|node| matches!(node, Node::Output(path, _) if path.is_root()))
    }

    fn is_among(&self, marked: &[bool], block: &ConfigResource) -> bool {
        self.find(&Node::Resource(block.clone())).is_some_and(|node| marked[node])
    }

    fn resources_behind(&self, from: &[usize]) -> BTreeSet<&ConfigResource> {
        let mut seen = HashSet::new();
        let mut found = BTreeSet::new();
        let mut pending = from.to_vec();
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                pending.extend(&self.needs[node]);
                if let Node::Resource(block) = &self.nodes[node] {
                    found.insert(block);
                }
            }
        }
        found
    }

    fn add(&mut self, node: Node) -> usize {
        *self.index.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.needs.push(Vec::new());
            self.nodes.len() - 1
        })
    }

    fn need(&mut self, node: usize, needed: Node) -> usize {
        let needed = self.add(needed);
        self.needs[node].push(needed);
        needed
    }

    fn describe(&self, config: &Config, cycle: &[usize]) -> Diagnostic {
        let nodes = cycle.iter().map(|&node| &self.nodes[node]);
        let mut names: Vec<String> = nodes.clone().map(Node::to_string).collect();
        names.dedup();
        let first = names.first().cloned().unwrap_or_default();
        let diagnostic = Diagnostic::error(format!("{first} depends on itself")).detail(format!(
            "The cycle is {} -> {first}. Remove one of these references.",
            names.join(" -> ")
        ));
        Diagnostic {
            span: nodes.filter_map(|node| node.span(config)).next().cloned(),
            ..diagnostic
        }
    }
}

impl Node {
    fn span<'a>(&self, config: &'a Config) -> Option<&'a Span> {
        Some(match self {
            Self::Call(path) | Self::Complete(path) => &config.call(path)?.span,
            Self::Variable(path, name) | Self::Validation(path, name) => {
                let argument = config.call(path).and_then(|call| call.arguments.get(name));
                argument.map_or(&config.module(path)?.variables.get(name)?.span, |it| &it.span)
            }
            Self::Local(path, name) => &config.module(path)?.locals.get(name)?.span,
            Self::Output(path, name) => &config.module(path)?.outputs.get(name)?.span,
            Self::Check(path, name) => &config.module(path)?.checks.get(name)?.span,
            Self::Provider(address) => &config.provider_block(address)?.span,
            Self::Resource(block) | Self::Undeclared(block) => &config.resource(block)?.span,
        })
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, kind, name) = match self {
            Self::Call(path) | Self::Complete(path) => return path.fmt(f),
            Self::Provider(address) => return address.fmt(f),
            Self::Resource(block) | Self::Undeclared(block) => return block.fmt(f),
            Self::Variable(path, name) | Self::Validation(path, name) => (path, "var", name),
            Self::Local(path, name) => (path, "local", name),
            Self::Output(path, name) => (path, "output", name),
            Self::Check(path, name) => (path, "check", name),
        };
        write!(f, "{path}{}{kind}.{name}", if path.is_root() { "" } else { "." })
    }
}
