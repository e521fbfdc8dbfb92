//! Makes a plan, and learns from it what must not be shown.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::build_engine::Prepared;
use super::causes::{self, Causes, Since};
use super::flux;
use super::secret_names::Collector;
use super::spec::Replacements;
use crate::addr::AbsInstance;
use crate::api::{Failure, Reason};
use crate::diag::Diagnostic;
use crate::engine::{Engine, Event, Observer, Plan, PlanMode, PlanOptions};
use crate::state::State;
use crate::value::Value;

pub struct PlanRequest<'a> {
    pub mode: PlanMode,
    pub replacements: &'a Replacements,
    /// The keys and ids in the state that are known to have come from a Secret.
    pub secret_names: BTreeSet<String>,
    pub time_limit: Duration,
    /// It learns what the plan reads, even if the plan then fails.
    pub remote_states: RemoteStates,
}

/// The arguments of each `terraform_remote_state` that a plan has set out to read.
#[derive(Clone, Default)]
pub struct RemoteStates(Arc<Mutex<BTreeMap<AbsInstance, Value>>>);

struct Listener {
    secret_names: Collector,
    remote_states: RemoteStates,
}

pub struct Planned {
    pub plan: Plan,
    /// The warnings of loading and planning, with secrets masked.
    pub warnings: Vec<String>,
    /// The request's secret names, and those that the plan has computed from a Secret.
    pub secret_names: BTreeSet<String>,
}

/// Takes no lock and writes no state. Mask the message of a failure before showing it.
pub async fn plan(
    prepared: &Prepared,
    state: &State,
    request: PlanRequest<'_>,
) -> Result<Planned, Failure> {
    let redactor = &prepared.loaded.redactor;
    let secret_names = Collector::new(redactor.clone(), request.secret_names);
    let listener = Arc::new(Listener { secret_names, remote_states: request.remote_states });
    let engine = Engine { observer: listener.clone(), ..prepared.engine.clone() };
    let options = PlanOptions {
        mode: request.mode,
        targets: prepared.targets.clone(),
        replace: request.replacements.values().flatten().cloned().collect(),
        keep_evaluation: request.mode == PlanMode::Normal,
        assumptions: prepared.loaded.speculation.clone().map(|it| it as _),
        ..PlanOptions::default()
    };
    let planning = async {
        let plan = engine.plan(state.clone(), options).await;
        let Some(unit) = &prepared.loaded.unit else { return plan };
        let error = plan.as_ref().err().map(ToString::to_string);
        let hooks = unit.hooks.after("plan", error.as_deref(), &|_| {}, &engine.interrupt).await;
        plan.and_then(|plan| {
            Ok(hooks.map(|()| plan).map_err(|it| Diagnostic::error(it).transient())?)
        })
    };
    let (plan, timed_out) = within_limit(&engine, "The plan", request.time_limit, planning).await;
    // A provider's message may quote a sensitive attribute. A plan without any is spared the work.
    let plan = plan.map_err(|diagnostics| {
        redactor.add_state(state);
        let failure =
            timed_out.unwrap_or_else(|| Failure::diagnosed(diagnostics, Reason::PlanFailed));
        flux::explain_exclusions(failure, prepared.loaded.checkout.as_ref().map(|it| &it.pinned))
    })?;
    check_replacements(&plan, request.replacements)?;
    let mut warnings = prepared.loaded.warnings.clone();
    warnings.extend(plan.warnings.clone());
    if !warnings.is_empty() {
        redactor.add_state(state);
    }
    let warnings = warnings.deduplicated();
    let warnings = warnings.iter().map(|warning| redactor.text(&warning.to_string())).collect();
    Ok(Planned { plan, warnings, secret_names: listener.secret_names.names() })
}

/// As [`causes::find`], for a plan that [`plan`] has made from `state`.
pub async fn find_causes(
    prepared: &Prepared,
    plan: Arc<Plan>,
    state: &State,
    since: Option<Since>,
    time_limit: Duration,
) -> Result<Causes, Failure> {
    // Earlier inputs may make other names of a Secret.
    let collector = Collector::new(prepared.loaded.redactor.clone(), BTreeSet::new());
    let engine = Engine { observer: Arc::new(collector), ..prepared.engine.clone() };
    let finding = causes::find(&engine, plan, state, since);
    let (found, timed_out) = within_limit(&engine, "The plan", time_limit, finding).await;
    found.map_err(|stopped| timed_out.unwrap_or_else(|| Reason::PlanFailed.caused_by(stopped)))
}

/// Awaits the engine's `work`, and interrupts the engine if that takes longer than `limit`. In that
/// case a failure that says so comes with the result.
pub async fn within_limit<T>(
    engine: &Engine,
    what: &str,
    limit: Duration,
    work: impl Future<Output = T>,
) -> (T, Option<Failure>) {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = tokio::time::timeout(limit, &mut work).await {
        return (done, None);
    }
    engine.interrupt.cancel();
    let limit = humantime::format_duration(limit);
    let message = format!("{what} was stopped at its time limit of {limit}");
    (work.await, Some(Reason::TimedOut.because(message)))
}

/// Refuses a `replace` request that names an instance which the plan does not create.
fn check_replacements(plan: &Plan, replacements: &Replacements) -> Result<(), Failure> {
    let creating = plan.changes.iter().filter(|change| change.action.creates());
    let created: BTreeSet<_> = creating.map(|change| &change.address).collect();
    for (id, instances) in replacements {
        if let Some(stray) = instances.iter().find(|it| !created.contains(it)) {
            let message = format!("request {id}: the plan has no instance {stray}");
            return Err(Reason::InvalidRequest.because(message));
        }
    }
    Ok(())
}

impl RemoteStates {
    pub fn take(&self) -> BTreeMap<AbsInstance, Value> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Observer for Listener {
    fn notice(&self, _: Event<'_>) {}

    fn unmarked(&self, secret: &str) {
        self.secret_names.unmarked(secret);
    }

    fn reading(&self, address: &AbsInstance, arguments: &Value) {
        if &*address.resource.ty == "terraform_remote_state" {
            let mut all = self.remote_states.0.lock().unwrap_or_else(PoisonError::into_inner);
            all.insert(address.clone(), arguments.unmarked_deep());
        }
    }
}
