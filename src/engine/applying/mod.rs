//! Carries out a plan, in the order of [`super::order`], saving the state as it grows.

mod doubt;
mod ledger;
mod namesake;
mod steps;

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use ledger::Ledger;

use super::eval::{Outcome, Pass, Phase};
use super::graph::{Graph, Node};
use super::order::{Order, Task, merged, order};
use super::provider_use::ProviderUse;
use super::{Action, Applied, Change, Engine, Plan, PlanMode, Saver, Schemas};
use crate::addr::{AbsInstance, ConfigResource, DeposedKey, Mode, Name};
use crate::diag::{Diagnostic, Diagnostics};
use crate::state::State;
use crate::value::{Marks, Value};

/// Is asked about a change just before it is made, and may refuse it by giving a reason.
type Guard = dyn Fn(&Change) -> Result<(), String> + Send + Sync;

impl Engine {
    /// As [`Engine::apply`], but asks `guard` before each create, update and destroy.
    ///
    /// The guard gets the planned change with every value that is known by then, and with its marks;
    /// [`Change::as_json`] gives Terraform's form of it. A replacement is shown twice: as planned
    /// before the destroy, and with its values before the create. A refused change fails with the
    /// guard's reason, and blocks what depends on it. The guard runs on the apply's own thread.
    pub async fn apply_guarded(
        &self,
        plan: Arc<Plan>,
        saver: Arc<dyn Saver>,
        guard: impl Fn(&Change) -> Result<(), String> + Send + Sync + 'static,
    ) -> Applied {
        let untouched = plan.clone();
        let applied = self.on_own_thread(async move |engine| {
            let schemas = engine.schemas(&plan.prior).await?;
            Ok(apply_with(&engine, &plan, &schemas, &*saver, Some(&guard)).await)
        });
        let unstarted = |diagnostics| Applied { state: untouched.prior.clone(), diagnostics };
        applied.await.unwrap_or_else(unstarted)
    }
}

pub(super) async fn apply(
    engine: &Engine,
    plan: &Plan,
    schemas: &Schemas,
    saver: &dyn Saver,
) -> Applied {
    apply_with(engine, plan, schemas, saver, None).await
}

async fn apply_with(
    engine: &Engine,
    plan: &Plan,
    schemas: &Schemas,
    saver: &dyn Saver,
    guard: Option<&Guard>,
) -> Applied {
    let ledger = Ledger::new(plan.prior.clone());
    // Not even a fault of our own may lose what has been made.
    let work = carry_out(engine, plan, schemas, &ledger, saver, guard);
    let diagnostics = match AssertUnwindSafe(work).catch_unwind().await {
        Ok(Ok(diagnostics) | Err(diagnostics)) => diagnostics,
        Err(_) => super::internal_error().into(),
    };
    Applied { state: ledger.into_state(), diagnostics }
}

async fn carry_out(
    engine: &Engine,
    plan: &Plan,
    schemas: &Schemas,
    ledger: &Ledger,
    saver: &dyn Saver,
    guard: Option<&Guard>,
) -> Outcome<Diagnostics> {
    let (graph, _) = Graph::build(&engine.config, &plan.prior, schemas)?;
    let order = order(plan, &engine.config, &graph)?;
    let mut run = Pass::new(engine, &graph, schemas, Phase::Apply);
    let provider_use = ProviderUse::of_apply(plan, &graph, &order);
    run.providers = engine.providers.for_apply(&provider_use.expected());
    run.functions.plan_time = Some(plan.timestamp);
    run.recalling = plan.options.mode != PlanMode::Normal;
    let mut variables = (*engine.variables).clone();
    variables.extend(plan.variables.clone());
    run.variables = Arc::new(variables);

    let applier = Applier {
        run: &run,
        plan,
        order: &order,
        ledger,
        saver,
        guard,
        deposed: RefCell::default(),
    };
    ledger.edit_quietly(|state| applier.prepare(state));
    let work = run.walk(&order.needs, async |task| {
        provider_use.step(&run, task, applier.perform(order.tasks[task])).await
    });
    ledger.save_during(work, saver, &run).await;
    ledger.edit_quietly(|state| applier.conclude(state));
    Ok(run.finish().await)
}

struct Applier<'r, 'a> {
    run: &'r Pass<'a>,
    plan: &'r Plan,
    order: &'r Order,
    ledger: &'r Ledger,
    saver: &'r dyn Saver,
    guard: Option<&'r Guard>,
    /// Where each replacement that creates first has set its old object aside.
    deposed: RefCell<HashMap<usize, DeposedKey>>,
}

impl Applier<'_, '_> {
    /// Makes the changes that need no provider and no order.
    fn prepare(&self, state: &mut State) {
        for Change { address, deposed, action, dependencies, .. } in &self.plan.changes {
            if *action == Action::Forget {
                state.remove(address, deposed.as_ref());
            } else if *action != Action::NoOp && deposed.is_none() && self.order.strict {
                // If the apply ends early, the next one must respect both.
                if let Some(object) = state.current_mut(address) {
                    object.dependencies = merged(&object.dependencies, dependencies);
                }
            }
        }
        for (name, change) in &self.plan.outputs {
            if change.action == Action::Delete || self.plan.options.mode == PlanMode::RefreshOnly {
                self.run.store_output(state, name, &change.after);
            }
        }
    }

    fn conclude(&self, state: &mut State) {
        match self.plan.options.mode {
            PlanMode::RefreshOnly => return,
            PlanMode::Destroy if !self.run.has_failed() => {
                let data = self.plan.prior.instances().map(|(address, _)| address);
                for address in data.filter(|address| address.resource.mode == Mode::Data) {
                    if self.plan.options.names(&address) {
                        state.remove_instance(&address);
                    }
                }
            }
            PlanMode::Destroy | PlanMode::Normal => {}
        }
        state.checks = self.run.checks.results();
    }

    async fn perform(&self, task: Task) -> Outcome {
        let nodes = &self.run.graph.nodes;
        match task {
            Task::Gate => Ok(()),
            Task::Begin(node) => match &nodes[node] {
                Node::Resource(block) => Box::pin(self.begin(block)).await,
                Node::Output(path, name) if path.is_root() => self.root_output(node, name),
                other => self.run.evaluate(other),
            },
            Task::End(node) => match &nodes[node] {
                Node::Resource(block) => self.end(block),
                _ => Ok(()),
            },
            Task::Make(at) => {
                let _permit = self.run.permit().await?;
                Box::pin(self.make(at)).await
            }
            Task::Destroy(at) => {
                let _permit = self.run.permit().await?;
                Box::pin(self.destroy(at)).await
            }
        }
    }

    /// Waits for the saver's leave to send a change.
    async fn admit(&self, creating: Option<&AbsInstance>) -> Outcome {
        self.run.check_source()?;
        match self.run.halt.run_until_cancelled(self.saver.admit(creating)).await {
            Some(Ok(())) => Ok(()),
            Some(Err(cause)) => {
                self.run.halt.cancel();
                let refused = Diagnostic::error("The apply cannot go on safely");
                Err(refused.detail(cause.to_string()).transient().into())
            }
            None => self.run.go_on(),
        }
    }

    fn root_output(&self, node: usize, name: &Name) -> Outcome {
        let graph = self.run.graph;
        for &need in graph.needs[node].iter().filter(|&&need| self.order.tasks[need] == Task::Gate)
        {
            if let Node::Resource(untargeted) = &graph.nodes[need]
                && let Some(resource) = self.run.config.resource(untargeted)
            {
                self.run.declare_existing(&self.run.root, resource, &self.plan.prior)?;
            }
        }
        self.run.evaluate(&graph.nodes[node])?;
        let planned = self.plan.outputs.get(name).map(|it| it.after.deep_marks() & Marks::SECRET);
        let value = self.run.root_output(name).with_marks(planned.unwrap_or_default());
        self.ledger.edit_quietly(|state| self.run.store_output(state, name, &value));
        Ok(())
    }

    /// Finds a resource's instances again, and gives each the value that the plan expects.
    async fn begin(&self, block: &ConfigResource) -> Outcome {
        let run = self.run;
        let Some(resource) = run.config.resource(block) else { return Ok(()) };
        let schema = run.schema(block, &resource.provider)?;
        run.checks.reach_resource(&block.module, resource);
        let mut ephemeral = Vec::new();
        for frame in run.frames(&block.module).iter() {
            let expansion = run.scope(frame).expand(&resource.repetition)?;
            let instances: Vec<_> = expansion.instances().collect();
            frame.declare(&block.resource, schema.block.implied_type(), expansion);
            for (key, each) in instances {
                let address = block.resource.in_instance(&frame.address).instance(key);
                let value = match self.change(&address) {
                    Some(change) if change.after.is_null() => Some(change.before.clone()),
                    Some(change) => Some(change.after.clone()),
                    None => run.recall(&self.plan.prior, &address, &schema),
                };
                if let Some(value) = value.or(run.recalling.then_some(Value::DYNAMIC)) {
                    frame.set_instance(&block.resource, &address.key, value);
                } else if block.resource.mode != Mode::Ephemeral
                    && self.plan.options.targets.is_empty()
                {
                    return Err(out_of_step(&address).at(&resource.span).into());
                }
                if block.resource.mode == Mode::Ephemeral {
                    ephemeral.push((frame.clone(), (address.key, each)));
                }
            }
        }
        run.for_each(ephemeral, async |(frame, instance)| {
            run.open(&frame, resource, instance, false).await
        })
        .await
    }

    /// Publishes a resource's values, and judges the conditions of the instances that had no work.
    fn end(&self, block: &ConfigResource) -> Outcome {
        let frames = self.run.frames(&block.module);
        frames.iter().for_each(|frame| frame.publish(&block.resource));
        let Some(resource) = self.run.config.resource(block) else { return Ok(()) };
        let lifecycle = &resource.lifecycle;
        let unconditional =
            lifecycle.preconditions.is_empty() && lifecycle.postconditions.is_empty();
        if unconditional || self.run.recalling || block.resource.mode == Mode::Ephemeral {
            return Ok(());
        }
        let mut failures = Diagnostics::new();
        for frame in frames.iter() {
            let instances =
                frame.expansion(&block.resource, |it| it.instances().collect::<Vec<_>>());
            for (key, each) in instances.into_iter().flatten() {
                let address = block.resource.in_instance(&frame.address).instance(key);
                let idle = match self.change(&address) {
                    Some(change) => change.action == Action::NoOp,
                    None => block.resource.mode == Mode::Data,
                };
                if let Some(value) = frame.instance(&block.resource, &address.key).filter(|_| idle)
                {
                    let scope = self.run.scope(frame).within(each);
                    failures.keep(scope.preconditions(resource, &address.key));
                    failures.keep(scope.postconditions(resource, &address.key, &value));
                }
            }
        }
        failures.or(())
    }

    /// The change to an instance's current object.
    fn change(&self, address: &AbsInstance) -> Option<&Change> {
        let changes = &self.plan.changes;
        let found =
            changes.binary_search_by(|it| (&it.address, &it.deposed).cmp(&(address, &None)));
        found.ok().map(|at| &changes[at])
    }
}

fn out_of_step(address: &AbsInstance) -> Diagnostic {
    Diagnostic::error(format!(
        "The plan and the configuration disagree on whether {address} exists"
    ))
    .detail("A `count` or `for_each` has come out differently since the plan. Plan again.")
    .transient()
}
