//! Makes a plan, and learns from it what must not be shown.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::build_engine::Prepared;
use super::flux;
use super::secret_names::Collector;
use super::spec::Replacements;
use crate::api::{Failure, Reason};
use crate::diag::Diagnostic;
use crate::engine::{Engine, Plan, PlanMode, PlanOptions};
use crate::state::State;

pub struct PlanRequest<'a> {
    pub mode: PlanMode,
    pub replacements: &'a Replacements,
    /// The keys and ids in the state that are known to have come from a Secret.
    pub secret_names: BTreeSet<String>,
    pub time_limit: Duration,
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
    let collector = Arc::new(Collector::new(redactor.clone(), request.secret_names));
    let engine = Engine { observer: collector.clone(), ..prepared.engine.clone() };
    let options = PlanOptions {
        mode: request.mode,
        targets: prepared.targets.clone(),
        replace: request.replacements.values().flatten().cloned().collect(),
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
    Ok(Planned { plan, warnings, secret_names: collector.names() })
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
