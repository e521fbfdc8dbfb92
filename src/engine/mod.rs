//! Plans and applies a configuration. It knows nothing of Workspaces, locks, installing or terminals.
//!
//! A configuration and a state yield a [`Plan`], which is plain data; a plan yields a new state.
//! Every entry point runs on a thread of its own that outlives the future awaiting it, so dropping
//! that future abandons the result but never a call in flight. To end a run, cancel [`Engine::stop`].

mod applying;
mod assumptions;
pub mod difference;
mod eval;
mod evaluation;
mod event;
mod graph;
mod inspect;
mod order;
mod origins;
mod plan;
pub mod plan_file;
mod planning;
mod propose;
mod provider_use;
pub mod render;
mod validate;
mod walk;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use assumptions::{Answer, Assumptions};
pub use evaluation::{DataRead, Evaluation, Site};
pub use event::{Event, Fate, Observer, Operation, Refusal, Saver};
pub use origins::Origins;
pub use plan::{
    Action, Change, Drift, Import, OutputChange, Plan, PlanMode, PlanOptions, Reason, Schemas,
};
pub use planning::Replay;

use crate::addr::{AbsInstance, Name, Provider};
use crate::config::Config;
use crate::diag::{Diagnostic, Diagnostics};
use crate::lang::Expr;
use crate::provider::{Admission, Providers};
use crate::provisioner::Host;
use crate::sandbox::SourceDir;
use crate::state::State;
use crate::value::Value;
use graph::Graph;
use validate::Depth;

/// Evaluation recurses as deep as the language's limits allow, and debug builds have large frames.
const STACK_SIZE: usize = 64 << 20;

/// One run's surroundings.
#[derive(Clone)]
pub struct Engine {
    pub config: Arc<Config>,
    /// Values for the root module's variables, not yet converted to their types. One that is absent
    /// takes its default. An apply reads only the ephemeral ones here, and the rest from its plan.
    pub variables: Arc<BTreeMap<Name, Value>>,
    pub providers: Arc<dyn Providers>,
    /// The root module's directory, against which relative paths are resolved.
    pub dir: PathBuf,
    /// A directory that file functions may not leave.
    pub confine: Option<Arc<SourceDir>>,
    /// `path.cwd`.
    pub cwd: PathBuf,
    /// `terraform.workspace`.
    pub workspace: String,
    /// The most instances that providers work on at once.
    pub parallelism: usize,
    /// How many bytes the values of a plan or an apply may take.
    pub memory_budget: Option<u64>,
    pub provisioners: Host,
    pub observer: Arc<dyn Observer>,
    /// Once cancelled, nothing new starts. Calls in flight finish, and their results are kept.
    pub stop: CancellationToken,
    /// As `stop`, and asks the provider calls and provisioners in flight to end early.
    pub interrupt: CancellationToken,
}

/// How far an apply got. The state must be stored whether or not there are errors.
#[must_use]
pub struct Applied {
    pub state: State,
    pub diagnostics: Diagnostics,
}

impl Engine {
    /// Checks the configuration with every variable unknown. No provider is configured.
    pub async fn validate(&self) -> Diagnostics {
        let checked = self.on_own_thread(async |engine| {
            let (graph, schemas, mut diagnostics) = engine.read_graph().await?;
            diagnostics
                .extend(validate::validate(&engine, &graph, &schemas, Depth::Providers).await);
            Ok(diagnostics)
        });
        checked.await.unwrap_or_else(|diagnostics| diagnostics)
    }

    /// Validates, refreshes and plans. Warnings come in [`Plan::warnings`], or beside the errors.
    pub async fn plan(&self, state: State, options: PlanOptions) -> Result<Plan, Diagnostics> {
        self.on_own_thread(async move |engine| {
            let schemas = engine.interrupt.run_until_cancelled(engine.schemas(&state)).await;
            let schemas = schemas.ok_or_else(Diagnostic::stopped)??;
            planning::plan(&engine, state, options, schemas, None).await
        })
        .await
    }

    /// Plans this engine's inputs against what an earlier plan has read, and without that plan's
    /// requests to replace. The result is only for comparing, and must never be applied: it lacks
    /// whatever has failed, and the errors are among its warnings.
    pub async fn replay(&self, replay: Replay) -> Result<Plan, Diagnostics> {
        self.on_own_thread(async move |engine| {
            let Plan { options, prior, schemas, .. } = Plan::clone(&replay.plan);
            let options = PlanOptions { skip_refresh: true, replace: Vec::new(), ..options };
            planning::plan(&engine, prior, options, schemas, Some(&replay)).await
        })
        .await
    }

    /// Waits until the provider pool has room to apply `plan`. Call it before taking the state's
    /// lock, and hold the result until the apply has ended. It is `None` if the run is ended first.
    pub async fn admit(&self, plan: &Plan) -> Option<Admission> {
        let providers = provider_use::changing_providers(plan);
        let admitting = self.stop.run_until_cancelled(self.providers.admit(&providers));
        self.interrupt.run_until_cancelled(admitting).await.flatten()
    }

    /// Carries out `plan`, which must come from this configuration and the state now stored.
    ///
    /// `saver` gets the state as it grows, one call at a time. The caller stores the final one.
    pub async fn apply(&self, plan: Arc<Plan>, saver: Arc<dyn Saver>) -> Applied {
        let untouched = plan.clone();
        let applied = self.on_own_thread(async move |engine| {
            let schemas = engine.schemas(&plan.prior).await?;
            Ok(applying::apply(&engine, &plan, &schemas, &*saver).await)
        });
        let unstarted = |diagnostics| Applied { state: untouched.prior.clone(), diagnostics };
        applied.await.unwrap_or_else(unstarted)
    }

    /// Returns `state` with the object `id` bound to `address`, and any warnings.
    pub async fn import(
        &self,
        state: State,
        address: AbsInstance,
        id: String,
    ) -> Result<(State, Diagnostics), Diagnostics> {
        self.on_own_thread(async move |engine| {
            let schemas = engine.schemas(&state).await?;
            planning::import_one(&engine, state, address, &id, &schemas).await
        })
        .await
    }

    /// Evaluates `expression` in the root module, with resources as `state` has them.
    pub async fn console(&self, state: State, expression: Expr) -> Result<Value, Diagnostics> {
        self.on_own_thread(async move |engine| {
            let schemas = engine.schemas(&state).await?;
            inspect::console(&engine, &state, &expression, &schemas).await
        })
        .await
    }

    /// The resources and what each depends on, in Graphviz's DOT language.
    pub async fn graph(&self) -> Result<String, Diagnostics> {
        self.on_own_thread(async |engine| Ok(inspect::dot(&engine.read_graph().await?.0))).await
    }

    /// The schemas of every provider that the configuration or `state` uses.
    pub async fn schemas(&self, state: &State) -> Result<Schemas, Diagnostics> {
        let mut wanted = state.providers();
        wanted.extend(self.config.required_providers().into_keys().chain([Provider::builtin()]));
        let loads = wanted.into_iter().map(|provider| async move {
            self.providers.schema(&provider).await.map(|schema| (provider, schema))
        });
        Ok(futures::future::try_join_all(loads).await?.into_iter().collect())
    }

    async fn read_graph(&self) -> Result<(Graph, Schemas, Diagnostics), Diagnostics> {
        let state = State::default();
        let schemas = self.schemas(&state).await?;
        let (graph, warnings) = Graph::build(&self.config, &state, &schemas)?;
        Ok((graph, schemas, warnings))
    }

    /// Evaluation is CPU-bound and reads files, so it stays off the runtime's workers. On one
    /// thread it needs no locks, and its futures need not be `Send`.
    async fn on_own_thread<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(Engine) -> Result<T, Diagnostics> + Send + 'static,
    ) -> Result<T, Diagnostics> {
        let (engine, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let (done, outcome) = tokio::sync::oneshot::channel();
        let thread = std::thread::Builder::new().name("engine".into()).stack_size(STACK_SIZE);
        let span = tracing::Span::current();
        let run = move || drop(done.send(span.in_scope(|| runtime.block_on(work(engine)))));
        thread.spawn(run).map_err(|cause| {
            Diagnostic::error("The run cannot start").detail(cause.to_string()).transient()
        })?;
        outcome.await.map_err(|_| internal_error())?
    }
}

/// A provider may take an id or an address apart, and quote the part that it dislikes. These are
/// the parts of a secret that are too long to be common words.
pub fn quotable_parts(secret: &str) -> impl Iterator<Item = &str> {
    secret.split(|c: char| c.is_whitespace() || ",:/@|".contains(c)).filter(|part| part.len() >= 8)
}

fn internal_error() -> Diagnostic {
    Diagnostic::error("Furrow ran into a fault of its own")
        .detail("Please report it, with the message that came just before in the log.")
        .transient()
}
