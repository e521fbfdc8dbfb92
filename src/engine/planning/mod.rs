//! Makes a plan: one walk over the graph, in which each resource is refreshed and then compared
//! with its configuration.

mod data;
mod destroy;
mod imports;
mod leftovers;
mod managed;
mod moves;
mod outputs;
mod refresh;
mod replay;

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

pub(super) use imports::import_one;
pub(super) use leftovers::destroy_provisioners;
use moves::Moves;
pub use replay::Replay;

use super::eval::{Each, Frame, Outcome, Pass, Phase, Subject};
use super::graph::{Graph, Node};
use super::provider_use::ProviderUse;
use super::validate::{Depth, validate};
use super::{
    Action, Change, DataRead, Drift, Engine, Evaluation, Plan, PlanMode, PlanOptions, Schemas,
    origins,
};
use crate::addr::{
    AbsInstance, AbsResource, ConfigResource, DeposedKey, InstanceKey, Mode, ModuleInstance,
    ProviderConfig,
};
use crate::config::Resource;
use crate::diag::{Diagnostic, Diagnostics};
use crate::lang::functions::FileLog;
use crate::state::{Entry, State};
use crate::value::Value;

/// How many instances take long to plan.
const LARGE_BLOCK: usize = 1000;

/// A `replay` does not fail where a block does. It only lacks that block, and all that needs it.
pub(super) async fn plan(
    engine: &Engine,
    mut state: State,
    options: PlanOptions,
    schemas: Schemas,
    replay: Option<&Replay>,
) -> Outcome<Plan> {
    check_options(&options)?;
    let moves = Moves::apply(&engine.config, &mut state, &options)?;
    let (graph, mut diagnostics) = Graph::despite_mistakes(&engine.config, &state, &schemas)?;
    if replay.is_none() {
        diagnostics.extend(validate(engine, &graph, &schemas, Depth::Schemas).await);
    }
    if diagnostics.has_errors() {
        return Err(diagnostics.deduplicated());
    }

    let timestamp = replay.map_or_else(jiff::Timestamp::now, |it| it.plan.timestamp);
    let mut run = Pass::new(engine, &graph, &schemas, Phase::Plan);
    run.providers = engine.providers.for_plan(&ProviderUse::of_plan(&graph).expected());
    run.functions.plan_time = Some(timestamp);
    run.recalling = options.mode == PlanMode::Destroy;
    run.assumptions.clone_from(&options.assumptions);
    run.advisory = options.mode != PlanMode::Normal || replay.is_some();
    let files = replay.map(|it| it.files.clone()).unwrap_or_default();
    run.functions.file_log = options.keep_evaluation.then(|| FileLog::repeating(files).into());
    run.report(diagnostics);
    let planner = Planner { replay, ..Planner::new(&run, &options, &state, &moves) };
    match options.mode {
        PlanMode::Normal | PlanMode::RefreshOnly => planner.walk(&planner.included).await,
        PlanMode::Destroy => planner.destroy().await,
    }
    run.report(moves.review(&run));
    run.report(planner.review_options());
    let outputs = planner.outputs();
    let warnings = run.finish().await;
    if warnings.has_errors() && replay.is_none() {
        return Err(warnings);
    }

    let kept = engine.config.root().variables.values().filter(|variable| !variable.ephemeral);
    let variables = kept.map(|it| (it.name.clone(), run.root_variable(&it.name))).collect();
    let mut prior = planner.prior.take();
    prior.checks = run.checks.results();
    let changes: Vec<_> = planner.changes.take().into_values().collect();
    let has_changes = changes.iter().any(Change::needs_apply)
        || outputs.values().any(|output| output.action != Action::NoOp);
    let evaluation = options.keep_evaluation.then(|| planner.evaluation(has_changes).into());
    let origins = origins::trace(&run, &prior, &changes, &outputs);
    let drift = planner.drift.take().into_values().collect();
    let (options, schemas) = (options.clone(), schemas.clone());
    Ok(Plan {
        options,
        timestamp,
        variables,
        prior,
        changes,
        drift,
        outputs,
        origins,
        evaluation,
        schemas,
        warnings,
    })
}

struct Planner<'r, 'a> {
    run: &'r Pass<'a>,
    options: &'r PlanOptions,
    /// The state as it was read, with its objects at their new addresses.
    stored: &'r State,
    stored_blocks: HashMap<ConfigResource, Vec<&'r AbsResource>>,
    moves: &'r Moves<'a>,
    /// For each node, whether the targets take it in.
    included: Vec<bool>,
    /// For each node, whether it has `create_before_destroy` or something that has depends on it.
    creates_first: Vec<bool>,
    prior: RefCell<State>,
    changes: RefCell<BTreeMap<(AbsInstance, Option<DeposedKey>), Change>>,
    /// Where in each block something is to happen.
    pending: RefCell<HashMap<ConfigResource, HashSet<ModuleInstance>>>,
    /// The resources that have an instance to update or replace.
    altered: RefCell<HashSet<AbsResource>>,
    drift: RefCell<BTreeMap<AbsInstance, Drift>>,
    reads: RefCell<BTreeMap<AbsInstance, DataRead>>,
    replay: Option<&'r Replay>,
}

/// What all instances of one block share.
struct Shared<'a> {
    resource: &'a Resource,
    dependencies: Arc<[ConfigResource]>,
    creates_first: bool,
    /// The blocks whose pending changes put off a read.
    awaited: Vec<ConfigResource>,
    imports: imports::Wanted<'a>,
}

/// An instance that the configuration declares.
struct Declared<'a> {
    frame: Rc<Frame<'a>>,
    address: AbsInstance,
    each: Each,
}

impl<'r, 'a> Planner<'r, 'a> {
    fn new(
        run: &'r Pass<'a>,
        options: &'r PlanOptions,
        stored: &'r State,
        moves: &'r Moves<'a>,
    ) -> Self {
        let mut stored_blocks = HashMap::<_, Vec<_>>::new();
        for address in stored.resources().keys() {
            stored_blocks.entry(address.config()).or_default().push(address);
        }
        let included = run.graph.targeted(&options.targets);
        let asking = run.graph.select(|node| match node {
            Node::Resource(block) => {
                run.config.resource(block).is_some_and(|it| it.lifecycle.create_before_destroy)
            }
            _ => false,
        });
        let creates_first = run.graph.closure(asking.filter(|&node| included[node]));
        let (changes, pending, altered, drift, reads, replay) = Default::default();
        let prior = RefCell::new(stored.clone());
        Self {
            run,
            options,
            stored,
            stored_blocks,
            moves,
            included,
            creates_first,
            prior,
            changes,
            pending,
            altered,
            drift,
            reads,
            replay,
        }
    }

    /// What only a replay needs is left out, unless the plan `has_changes`.
    fn evaluation(&self, has_changes: bool) -> Evaluation {
        let (run, mut reads) = (self.run, self.reads.take());
        for (address, read) in reads.iter_mut().filter(|_| has_changes) {
            let schema = run.schema(&address.config(), &read.provider).ok();
            read.stored = schema.and_then(|schema| {
                replay::stored_answer(run, self.stored, address, &schema, &read.arguments)
            });
        }
        Evaluation::of(run, reads, origins::identities(run, |_| has_changes))
    }

    async fn walk(&self, included: &[bool]) {
        let graph = self.run.graph;
        let visit = async |node: usize| match &graph.nodes[node] {
            _ if !included[node] => Ok(()),
            Node::Resource(block) => Box::pin(self.resource(node, block)).await,
            Node::Undeclared(block) => Box::pin(self.undeclared(block)).await,
            Node::Provider(address) if let Some(replay) = self.replay => {
                self.run.evaluate(&graph.nodes[node])?;
                replay.admit(self.run, address)
            }
            other => self.run.evaluate(other),
        };
        // A destroy plan makes most of its calls after this walk, so it releases nothing early.
        if self.options.mode == PlanMode::Destroy {
            return self.run.walk(&graph.needs, visit).await;
        }
        let provider_use = ProviderUse::of_plan(graph);
        let visit = async |node| provider_use.step(self.run, node, visit(node)).await;
        self.run.walk(&graph.needs, visit).await;
    }

    /// Walks only as far as these nodes, and the root's variables.
    async fn reach(&self, nodes: impl IntoIterator<Item = usize>) {
        let graph = self.run.graph;
        let variables = graph.select(|node| {
            matches!(node, Node::Variable(path, _) | Node::Validation(path, _) if path.is_root())
        });
        self.walk(&graph.closure(nodes.into_iter().chain(variables))).await;
    }

    async fn resource(&self, node: usize, block: &ConfigResource) -> Outcome {
        let run = self.run;
        let Some(resource) = run.config.resource(block) else { return Ok(()) };
        let instances = self.expand(block, resource)?;
        if instances.len() > LARGE_BLOCK {
            // The other blocks are counted first, as together they may be refused.
            tokio::task::yield_now().await;
        }
        let dependencies = run.graph.dependencies(node);
        let shared = Shared {
            resource,
            awaited: self.awaited(node, block, resource, &dependencies),
            dependencies,
            creates_first: self.creates_first[node],
            imports: self.imports_into(block)?,
        };
        self.require_declared(&shared.imports)?;
        let declared = run.for_each(instances, async |instance| match block.resource.mode {
            Mode::Managed => self.managed(&shared, instance).await,
            Mode::Data => self.data(&shared, instance).await,
            Mode::Ephemeral => {
                let Declared { frame, address, each } = instance;
                let deferred = self.awaits_change(&shared, &address);
                run.open(&frame, resource, (address.key, each), deferred).await
            }
        });
        let (declared, leftovers) = futures::join!(declared, self.leftovers(block));
        for frame in run.frames(&block.module).iter() {
            frame.publish(&block.resource);
            // Nothing is created or destroyed, so the instances are those that exist.
            let refreshing = self.options.mode == PlanMode::RefreshOnly && !run.recalling;
            if refreshing && block.resource.mode == Mode::Managed {
                run.declare_existing(frame, resource, &self.prior.borrow())?;
            }
        }
        declared.and(leftovers)
    }

    /// The instances to plan. Those that the targets leave out get their value from the state.
    fn expand(&self, block: &ConfigResource, resource: &Resource) -> Outcome<Vec<Declared<'a>>> {
        let run = self.run;
        let schema = run.schema(block, &resource.provider)?;
        run.checks.reach_resource(&block.module, resource);
        let mut instances = Vec::new();
        for frame in run.frames(&block.module).iter() {
            let expansion = run.scope(frame).expand(&resource.repetition)?;
            let all: Vec<(InstanceKey, Each)> = expansion.instances().collect();
            frame.declare(&block.resource, schema.block.implied_type(), expansion);
            let whole = block.resource.in_instance(&frame.address);
            for (key, each) in all {
                let address = whole.instance(key);
                if run.recalling || self.is_targeted(&address) {
                    instances.push(Declared { frame: frame.clone(), address, each });
                } else if let Some(value) = run.recall(self.stored, &address, &schema) {
                    frame.set_instance(&block.resource, &address.key, value);
                }
            }
        }
        Ok(instances)
    }

    /// A block that a target only depends on is planned whole.
    fn is_targeted(&self, address: &AbsInstance) -> bool {
        self.options.names(address) || {
            let block = address.config();
            !self.options.targets.iter().any(|target| target.touches(&block))
        }
    }

    /// Every stored object of a block.
    fn stored_objects(&self, block: &ConfigResource) -> impl Iterator<Item = Entry<'r>> {
        let stored = self.stored;
        self.stored_blocks.get(block).into_iter().flatten().flat_map(move |&address| {
            let resource = &stored.resources()[address];
            resource.instances.iter().flat_map(move |(key, instance)| {
                instance.objects().map(move |(deposed, object)| {
                    let address = address.instance(key.clone());
                    Entry { address, deposed, provider: &resource.provider, object }
                })
            })
        })
    }

    /// A replay's inputs were valid when they were planned.
    async fn validate(&self, subject: &Subject<'_, '_>, config: &Value) -> Outcome {
        if self.replay.is_some() { Ok(()) } else { subject.validate(config).await }
    }

    /// A change that does nothing, to start from.
    fn no_change(&self, address: &AbsInstance, provider: &ProviderConfig, value: Value) -> Change {
        Change {
            address: address.clone(),
            deposed: None,
            moved_from: self.moves.origin(address).map(|origin| origin.address.clone()),
            provider: provider.clone(),
            action: Action::NoOp,
            reason: None,
            before: value.clone(),
            after: value,
            replace_paths: Vec::new(),
            private: Vec::new(),
            import: None,
            dependencies: Arc::default(),
            create_before_destroy: false,
        }
    }

    fn record(&self, change: Change) -> Outcome {
        let Change { address, action, before, after, .. } = &change;
        let span = self.run.config.resource(&address.config()).map(|block| &block.span);
        self.run.count_object(std::cmp::max_by_key(before, after, |it| it.size()), span)?;
        if action.deletes() && change.deposed.is_none() && self.replay.is_none() {
            self.check_protection(&change)?;
        }
        if *action != Action::NoOp && address.resource.mode == Mode::Managed {
            let mut pending = self.pending.borrow_mut();
            pending.entry(address.config()).or_default().insert(address.module.clone());
        }
        if *action == Action::Update || action.replaces() {
            self.altered.borrow_mut().insert(address.abs_resource());
        }
        self.changes.borrow_mut().insert((address.clone(), change.deposed.clone()), change);
        Ok(())
    }

    fn check_protection(&self, Change { address, action, .. }: &Change) -> Outcome {
        let block = self.run.config.resource(&address.config());
        let Some(block) = block.filter(|block| block.lifecycle.prevent_destroy) else {
            return Ok(());
        };
        let verb = if action.replaces() { "replace" } else { "destroy" };
        Err(Diagnostic::error(format!("{address} may not be destroyed"))
            .detail(format!(
                "It has `prevent_destroy`, and this plan would {verb} it. Undo what causes that, \
                 or remove the setting."
            ))
            .at(&block.span)
            .into())
    }

    fn review_options(&self) -> Diagnostics {
        let mut warnings = Diagnostics::new();
        if !self.options.targets.is_empty() {
            warnings.push(Diagnostic::warning("Only the targets are planned").detail(
                "The rest of the configuration may have changes too. Plan without targets to see them.",
            ));
        }
        let changes = self.changes.borrow();
        let missed =
            self.options.replace.iter().filter(|&it| !changes.contains_key(&(it.clone(), None)));
        warnings.extend(missed.map(|address| {
            Diagnostic::warning(format!("There is no {address} to replace"))
                .detail("Name one instance, with its key if it has one.")
        }));
        warnings
    }
}

fn check_options(options: &PlanOptions) -> Result<(), Diagnostic> {
    if options.mode == PlanMode::RefreshOnly && options.skip_refresh {
        return Err(Diagnostic::error("A refresh-only plan cannot skip the refresh"));
    }
    if options.mode != PlanMode::Normal && !options.replace.is_empty() {
        return Err(Diagnostic::error("A destroy or refresh-only plan cannot replace anything"));
    }
    Ok(())
}
