//! One pass over the graph, and all that validating, planning and applying have in common.
//!
//! A [`Pass`] lives on one thread. No borrow of its cells is held across an `await`.

mod body;
mod checks;
mod ephemeral;
mod expand;
mod frame;
mod memory;
mod named;
mod object;
mod providers;
mod provision;
mod scope;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

pub(super) use checks::Checks;
pub(super) use expand::{Each, Expansion};
pub(super) use frame::Frame;
pub(super) use object::{Subject, decode, marked_like, stored_form};
pub(super) use scope::Scope;

use super::graph::{Graph, Node};
use super::walk::{Needs, walk};
use super::{Engine, Schemas};
use crate::addr::{InstanceKey, ModuleInstance, ModulePath, Name, ProviderConfig};
use crate::config::Config;
use crate::diag::{Diagnostic, Diagnostics};
use crate::lang::functions;
use crate::provider::Providers;
use crate::value::Value;

/// A failure with no diagnostics is one that has been reported already.
pub(super) type Outcome<T = ()> = Result<T, Diagnostics>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// Every variable and resource is unknown, and every block has one instance.
    Validate,
    Plan,
    Apply,
}

pub(super) struct Pass<'a> {
    pub engine: &'a Engine,
    pub config: &'a Config,
    pub graph: &'a Graph,
    pub schemas: &'a Schemas,
    pub phase: Phase,
    /// Resources are as the state has them, so even `count` and `for_each` may be unknown.
    pub recalling: bool,
    /// A resource's or an output's condition that fails is only a warning.
    pub advisory: bool,
    pub assumptions: Option<Arc<dyn super::Assumptions>>,
    pub providers: Arc<dyn Providers>,
    pub variables: Arc<BTreeMap<Name, Value>>,
    pub functions: functions::Context,
    pub checks: Checks,
    /// The engine's `stop`, which the run may also cancel for itself.
    pub halt: CancellationToken,
    pub root: Rc<Frame<'a>>,
    frames: RefCell<HashMap<ModulePath, Rc<[Rc<Frame<'a>>]>>>,
    clients: RefCell<HashMap<(ProviderConfig, InstanceKey), Rc<providers::Client>>>,
    opened: ephemeral::Opened,
    instances: Cell<usize>,
    /// The bytes that count against the engine's memory budget.
    memory: Cell<u64>,
    permits: Semaphore,
    diagnostics: RefCell<Diagnostics>,
}

impl<'a> Pass<'a> {
    pub fn new(engine: &'a Engine, graph: &'a Graph, schemas: &'a Schemas, phase: Phase) -> Self {
        let root = Rc::new(Frame::new(ModuleInstance::root(), engine.config.root(), Each::None));
        let mut functions = functions::Context::new(&engine.dir);
        functions.confine.clone_from(&engine.confine);
        if phase == Phase::Apply {
            functions.phase = functions::Phase::Apply;
        }
        Self {
            engine,
            config: &engine.config,
            graph,
            schemas,
            phase,
            recalling: false,
            advisory: false,
            assumptions: None,
            providers: engine.providers.clone(),
            variables: engine.variables.clone(),
            functions,
            checks: Checks::declared_in(&engine.config),
            halt: engine.stop.child_token(),
            frames: RefCell::new([(ModulePath::root(), [root.clone()].into())].into()),
            root,
            clients: RefCell::default(),
            opened: ephemeral::Opened::default(),
            instances: Cell::new(0),
            memory: Cell::new(0),
            permits: Semaphore::new(engine.parallelism.clamp(1, MAX_PARALLELISM)),
            diagnostics: RefCell::default(),
        }
    }

    /// Visits each node once all that it needs has succeeded, and reports those that fail.
    pub async fn walk(&self, needs: &Needs, visit: impl AsyncFn(usize) -> Outcome) {
        let work = walk(needs, self.width(), async |node| {
            self.go_on().is_ok() && self.keep(visit(node).await).is_some()
        });
        let interrupt = async {
            self.engine.interrupt.cancelled().await;
            self.halt.cancel();
            self.providers.stop().await;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = work => {}
            () = interrupt => {}
            () = self.keep_renewing() => {}
        }
    }

    /// Evaluates a node that is not a resource.
    pub fn evaluate(&self, node: &Node) -> Outcome {
        match node {
            Node::Call(path) => self.expand_call(path),
            Node::Variable(path, name) => self.variable(path, name),
            Node::Validation(path, name) => self.validation(path, name),
            Node::Local(path, name) => self.local(path, name),
            Node::Output(path, name) => self.output(path, name),
            Node::Check(path, name) => self.check_block(path, name),
            Node::Provider(address) => self.prepare_provider(address),
            Node::Complete(_) | Node::Resource(_) | Node::Undeclared(_) => Ok(()),
        }
    }

    /// Works on all of `items`, several at a time, and fails if any does.
    pub async fn for_each<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        work: impl AsyncFn(T) -> Outcome,
    ) -> Outcome {
        use futures::StreamExt;
        let failed = Cell::new(false);
        let one = async |item| {
            let done = match self.permit().await {
                Ok(_permit) => work(item).await,
                Err(stopped) => Err(stopped),
            };
            failed.set(self.keep(done).is_none() || failed.get());
        };
        futures::stream::iter(items).for_each_concurrent(self.width(), one).await;
        if failed.get() { Err(Diagnostics::new()) } else { Ok(()) }
    }

    /// Waits for a turn to work on an instance. Fails if the run has been stopped meanwhile.
    pub async fn permit(&self) -> Outcome<SemaphorePermit<'_>> {
        let permit = self.permits.acquire().await.map_err(|_| Diagnostics::new())?;
        self.go_on().map(|()| permit)
    }

    /// The instances of a module whose call has been expanded.
    pub fn frames(&self, path: &ModulePath) -> Rc<[Rc<Frame<'a>>]> {
        self.frames.borrow().get(path).cloned().unwrap_or_default()
    }

    pub fn report(&self, diagnostics: impl Into<Diagnostics>) {
        self.diagnostics.borrow_mut().extend(diagnostics.into());
    }

    /// Reports a failure, and hands back a success.
    pub fn keep<T>(&self, outcome: Outcome<T>) -> Option<T> {
        self.diagnostics.borrow_mut().keep(outcome)
    }

    /// Fails if there is an error, and otherwise reports the warnings.
    pub fn pass_on(&self, diagnostics: Diagnostics) -> Outcome {
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.report(diagnostics);
        Ok(())
    }

    pub fn has_failed(&self) -> bool {
        self.diagnostics.borrow().has_errors()
    }

    /// Closes what the run opened, and returns all that was reported.
    pub async fn finish(&self) -> Diagnostics {
        self.close_all().await;
        self.keep(self.check_source());
        self.diagnostics.take().deduplicated()
    }

    /// Fails if a file of the source could not be had, as it may then have seemed to be absent.
    pub fn check_source(&self) -> Outcome {
        let Some(source) = &self.engine.confine else { return Ok(()) };
        let (why, transient) = match (source.check(), source.withheld()) {
            (Err(why), _) => (why.to_string(), true),
            (Ok(()), Some(withheld)) => (withheld.to_string(), withheld.may_pass()),
            (Ok(()), None) => return Ok(()),
        };
        let error = Diagnostic::error(format!("The run cannot go on: {why}"));
        Err(Diagnostic { transient, ..error }.into())
    }

    pub fn go_on(&self) -> Outcome {
        self.within_budget()?;
        if self.phase == Phase::Plan && self.instances.get() > expand::MAX_IN_RUN {
            return Err(Diagnostics::new());
        }
        if !self.halt.is_cancelled() {
            return Ok(());
        }
        let stopped = Diagnostic::stopped();
        let mut reported = self.diagnostics.borrow_mut();
        if reported.last() != Some(&stopped) {
            reported.push(stopped);
        }
        Err(Diagnostics::new())
    }

    /// Enough waiting work to keep every permit busy, without a future for each of thousands.
    fn width(&self) -> usize {
        self.engine.parallelism.clamp(1, MAX_PARALLELISM) * 4
    }
}

const MAX_PARALLELISM: usize = 1024;
