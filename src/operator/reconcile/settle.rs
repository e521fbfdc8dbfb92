//! What follows a plan or an apply: the record is brought up to date, and the outputs are published.

use jiff::Timestamp;

use super::examine::{self, Made};
use super::inputs::Desired;
use super::review::Review;
use super::run::{Report, Run};
use super::settled_inputs::{self, Evidence};
use super::{instability, waiting};
use crate::api::Failure;
use crate::engine::{Action, Plan};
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
        (record.last_failure, record.retry) = (None, None);
        settled_inputs::keep(
            run,
            record,
            desired,
            (&review.plan, &review.upstreams),
            Evidence::Checked,
        )
        .await;
    }
    publish_outputs(run, record, found, &review.plan, &review.state, is_in_sync).await?;
    Ok(outcome)
}

/// Records that the plan of `review` has been applied.
pub async fn mark_applied(run: &Run<'_>, record: &mut Record, desired: &Desired, review: &Review) {
    (record.last_failure, record.retry) = (None, None);
    record.planned_again.clear();
    if !review.is_drift && review.plan.needs_apply() {
        review.merges.mark_applied(run, record, &review.check.plan.summary);
    }
    if review.clearance.as_ref().is_some_and(|it| it.is_approved()) {
        record.corrections.clear();
    } else if review.is_drift {
        instability::count_corrections(
            record,
            &review.examined.attribution,
            review.have_inputs_moved,
            Timestamp::now(),
        );
    }
    settled_inputs::keep(
        run,
        record,
        desired,
        (&review.plan, &review.upstreams),
        Evidence::Applied,
    )
    .await;
}

/// Looks whether the apply of `review`, which has left `state`, lasts. Call it without the lock.
pub async fn look_again(
    run: &Run<'_>,
    record: &mut Record,
    report: &mut Report,
    desired: &Desired,
    review: &Review,
    state: &State,
) {
    if !run.is_leaving && review.plan.count(|action| action != Action::NoOp) > 0 {
        let applied = Made { plan: &review.plan, state, upstreams: &review.upstreams };
        let looking = examine::after_apply(run, record, desired, applied);
        waiting::for_engine(run, &mut report.status, &desired.prepared.engine, looking).await;
    }
}

/// Publishes the outputs and the objects of `state`, which `is_current` if it is what `plan` leads to.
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
    if !run.is_leaving {
        outputs::share(&run.cx.blobs, record, &all).await?;
        run.cx.object_lists.publish(&run.owned, record, (plan, state), &run.events.redactor).await;
    }
    found.outputs = Some(outputs::for_status(&all));
    // Pods that need an output should wait for it, and not start from an empty object.
    if run.is_leaving || state.lineage.is_empty() {
        return Ok(());
    }
    outputs::publish(&run.owned, run.spec.outputs.clone().unwrap_or_default(), record, &all).await
}
