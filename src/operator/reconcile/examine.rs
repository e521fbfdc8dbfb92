//! The step that finds the causes of a plan's changes, and the second look straight after an apply.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::inputs::Desired;
use super::run::Run;
use super::{instability, settled_inputs};
use crate::api::{Cause, Failure};
use crate::engine::{Plan, PlanOptions};
use crate::operator::report::Examined;
use crate::operator::storage::Record;
use crate::state::State;
use crate::workspace::blocking;
use crate::workspace::causes::{
    self, Attribution, Causes, Explanation, Settled, Since, Surroundings, Upstreams,
};
use crate::workspace::plan::{find_causes, within_limit};

/// The dependents wait for the plan after an apply, so it gets less time than a check does.
const SECOND_LOOK_LIMIT: Duration = Duration::from_mins(5);

/// A plan that was made from `state`, and the links that it has read through.
#[derive(Clone, Copy)]
pub struct Made<'a> {
    pub plan: &'a Arc<Plan>,
    pub state: &'a State,
    pub upstreams: &'a Upstreams,
}

/// Returns the plan with its causes, and whether it follows `spec.apply` and not `spec.drift`.
pub async fn examine(
    run: &Run<'_>,
    record: &mut Record,
    desired: &Desired,
    made: Made<'_>,
) -> Result<(Examined, bool), Failure> {
    let (plan, loaded) = (made.plan.clone(), &desired.prepared.loaded);
    let config = desired.prepared.engine.config.clone();
    if run.is_leaving || !plan.needs_apply() {
        let mut attribution = Attribution::all_requested(&plan);
        instability::mark(record, &mut attribution, run.interval, Timestamp::now());
        return Ok((
            Examined { plan, config, attribution, explanation: Explanation::default() },
            run.is_leaving,
        ));
    }
    let (mut causes, are_inputs_known) = find(run, record, desired, made).await?;
    instability::mark(record, &mut causes.attribution, run.interval, Timestamp::now());
    let found = causes.attribution.causes();
    let has_same_digest = record.settled_inputs.as_ref() == Some(&desired.digest);
    let is_asked = match are_inputs_known {
        true => found.iter().any(|cause| cause.follows_apply()),
        // What release 0.1.0 has reported stays reported, and holds an edit that may contain it.
        false if has_same_digest && record.reported_repair.is_some() => {
            causes.attribution.doubt_edits();
            found.iter().any(|cause| cause.follows_apply())
        }
        // A commit may have changed a file that was read, and nobody can tell any more.
        false => !has_same_digest || found.iter().any(|it| *it != Cause::Drift),
    };
    let surroundings = Surroundings {
        dir: loaded.context.dir.clone(),
        source: loaded.context.confine.clone(),
        origins: loaded.origins.clone(),
        upstreams: made.upstreams.clone(),
        redactor: loaded.redactor.clone(),
    };
    let (places, state) = (record.secret_places.clone(), made.state.clone());
    let examined = blocking(move || {
        let redactor = places.redactor_for(&plan, &state, &surroundings.redactor);
        let explanation = causes::explain(&causes, &Surroundings { redactor, ..surroundings });
        Examined { plan, config, attribution: causes.attribution, explanation }
    });
    Ok((examined.await, is_asked))
}

/// Plans once more from the state that the apply of `applied.plan` has left, and notes what has not
/// lasted. A failure is passed over, because the next check will meet it too.
pub async fn after_apply(run: &Run<'_>, record: &mut Record, desired: &Desired, applied: Made<'_>) {
    let (engine, limit) =
        (&desired.prepared.engine, SECOND_LOOK_LIMIT.min(run.cx.args.plan_timeout));
    let options = PlanOptions { replace: Vec::new(), ..applied.plan.options.clone() };
    let (next, _) =
        within_limit(engine, "The plan", limit, engine.plan(applied.state.clone(), options)).await;
    let Some(next) = next.ok().filter(Plan::needs_apply).map(Arc::new) else { return };
    let Ok((causes, _)) = find(run, record, desired, Made { plan: &next, ..applied }).await else {
        return;
    };
    instability::note_planned_again(record, applied.plan, &next, &causes.attribution);
    // This run tells of its apply, and the next one of what has not lasted.
    if !record.planned_again.is_empty() {
        run.cx.fleet.wake(&run.path);
    }
}

/// The second result says whether the settled inputs are known.
async fn find(
    run: &Run<'_>,
    record: &Record,
    desired: &Desired,
    made: Made<'_>,
) -> Result<(Causes, bool), Failure> {
    let (Made { plan, state, upstreams }, loaded) = (made, &desired.prepared.loaded);
    let since = match settled_inputs::load(&run.cx.blobs, &run.uid, record).await? {
        Some(then) => {
            let now = Settled::of(&run.spec, loaded, plan, upstreams, &record.key).await;
            Since::between(then, &now, loaded, plan).await
        }
        // Release 0.1.0 kept only a digest and the revision.
        None => {
            let is_same_source = record.settled_revision.as_ref() == Some(&loaded.revision);
            (record.settled_inputs.as_ref() == Some(&desired.digest) && is_same_source)
                .then(Since::default)
        }
    };
    let (is_known, limit) = (since.is_some(), run.cx.args.plan_timeout);
    Ok((find_causes(&desired.prepared, plan.clone(), state, since, limit).await?, is_known))
}
