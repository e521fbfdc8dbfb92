//! Knows which provider configurations a walk still needs, so that each is released at its last call.
//!
//! A mistake here costs time and never changes a result: a configuration that is needed after its
//! release is simply configured again.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::eval::Pass;
use super::graph::{Graph, Node};
use super::order::{Order, Task};
use super::{Action, Plan};
use crate::addr::{Mode, Provider, ProviderConfig};

pub(super) struct ProviderUse<'a> {
    /// The configurations that each step of the walk may call.
    by_step: Vec<Vec<&'a ProviderConfig>>,
    steps_left: RefCell<BTreeMap<&'a ProviderConfig, usize>>,
}

impl<'a> ProviderUse<'a> {
    /// The steps of a plan are the nodes of its graph.
    pub fn of_plan(graph: &'a Graph) -> Self {
        Self::new((0..graph.nodes.len()).map(|node| called_by(graph, node)).collect())
    }

    /// The steps of an apply are the tasks of its order.
    pub fn of_apply(plan: &'a Plan, graph: &'a Graph, order: &Order) -> Self {
        let is_ephemeral = |node: usize| match &graph.nodes[node] {
            Node::Resource(block) => block.resource.mode == Mode::Ephemeral,
            _ => false,
        };
        let called = order.tasks.iter().map(|task| match *task {
            Task::Make(at) | Task::Destroy(at) => vec![&plan.changes[at].provider],
            Task::Begin(node) if is_ephemeral(node) => called_by(graph, node),
            Task::Begin(_) | Task::End(_) | Task::Gate => Vec::new(),
        });
        Self::new(called.collect())
    }

    fn new(by_step: Vec<Vec<&'a ProviderConfig>>) -> Self {
        let mut steps_left = BTreeMap::new();
        by_step.iter().flatten().for_each(|config| *steps_left.entry(*config).or_default() += 1);
        Self { by_step, steps_left: RefCell::new(steps_left) }
    }

    /// The provider of each configuration that the walk may call.
    pub fn expected(&self) -> Vec<Provider> {
        self.steps_left.borrow().keys().map(|config| config.provider.clone()).collect()
    }

    /// Does the `work` of one step, and then releases the configurations that no other step needs.
    pub async fn step<T>(&self, run: &Pass<'_>, step: usize, work: impl Future<Output = T>) -> T {
        let result = work.await;
        for config in &self.by_step[step] {
            if let Some(left) = self.steps_left.borrow_mut().get_mut(config) {
                *left = left.saturating_sub(1);
                if *left == 0 {
                    run.release_provider(config);
                }
            }
        }
        result
    }
}

/// The provider of each configuration that has a change to make.
pub(super) fn changing_providers(plan: &Plan) -> Vec<Provider> {
    let changes = plan.changes.iter();
    let changes = changes.filter(|it| !matches!(it.action, Action::NoOp | Action::Forget));
    let configs = BTreeSet::from_iter(changes.map(|change| &change.provider));
    configs.into_iter().map(|config| config.provider.clone()).collect()
}

fn called_by(graph: &Graph, node: usize) -> Vec<&ProviderConfig> {
    if !matches!(graph.nodes[node], Node::Resource(_) | Node::Undeclared(_)) {
        return Vec::new();
    }
    let provider = |need: &usize| match &graph.nodes[*need] {
        Node::Provider(config) => Some(config),
        _ => None,
    };
    graph.needs[node].iter().filter_map(provider).collect()
}
