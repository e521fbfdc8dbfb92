//! What follows a plan or an apply: the record is brought up to date, the outputs are published, and
//! the objects are watched for drift.

use super::inputs::Desired;
use super::review::Review;
use super::run::Run;
use crate::api::Failure;
use crate::engine::Plan;
use crate::operator::drift::Subscriber;
use crate::operator::report::{Findings, Outcome, outputs};
use crate::operator::storage::{OpenRecord, Record};
use crate::state::State;

/// Ends with `outcome` a run that applies nothing.
pub async fn without_apply(
    run: &Run<'_>,
    record: &mut OpenRecord,
    found: &mut Findings,
    desired: &Desired,
    review: &Review,
    outcome: Outcome,
) -> Result<Outcome, Failure> {
    let is_in_sync = matches!(outcome, Outcome::InSync);
    if is_in_sync {
        mark_in_sync(record, desired);
    }
    publish_outputs(run, record, found, &review.plan, &review.state, is_in_sync).await?;
    Ok(outcome)
}

/// Records that the resources match the inputs.
pub fn mark_in_sync(record: &mut Record, desired: &Desired) {
    record.settled_inputs = Some(desired.digest.clone());
    record.settled_revision = Some(desired.prepared.loaded.revision.clone());
    (record.last_failure, record.retry, record.repair) = (None, None, None);
}

/// Publishes the outputs of `state`, which `is_current` if it is what `plan` leads to.
pub async fn publish_outputs(
    run: &Run<'_>,
    record: &mut OpenRecord,
    found: &mut Findings,
    plan: &Plan,
    state: &State,
    is_current: bool,
) -> Result<(), Failure> {
    outputs::find_secrets(record, &run.events.redactor, plan, state, is_current);
    let all = outputs::classify(record, plan, state);
    if !run.is_deleting {
        outputs::share(&run.cx.blobs, record, &all).await?;
    }
    found.outputs = Some(outputs::for_status(&all));
    // Pods that need an output should wait for it, and not start from an empty object.
    if run.is_deleting || state.lineage.is_empty() {
        return Ok(());
    }
    outputs::publish(&run.owned, run.spec.outputs.clone().unwrap_or_default(), record, &all).await
}

/// Has the objects of `state` watched for drift, in place of those that earlier runs found.
pub fn watch_for_drift(run: &Run<'_>, desired: &Desired, state: &State, has_applied: bool) {
    if let Some(tenancy) = desired.prepared.loaded.rights.tenancy() {
        let subscriber =
            Subscriber { path: &run.path, tenancy, checked_at: run.began, has_applied };
        run.cx.drift_watch.subscribe(subscriber, state);
    }
}
