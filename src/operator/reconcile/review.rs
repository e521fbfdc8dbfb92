//! The step that makes a plan, gathers the facts about it, and asks the gate what becomes of it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Resource;

use super::clearance::{self, Clearance};
use super::examine::{self, Made};
use super::gate::{self, Change, PlanFacts, Verdict, Vouching};
use super::inputs::Desired;
use super::merges::{self, Merges};
use super::run::{Report, Run};
use super::settled_inputs::{self, Evidence};
use super::{dependencies, destroy_inputs, drift_signals, remote_states, waiting};
use crate::api::{Cause, Failure, Reason};
use crate::back_off::{BackOff, jittered};
use crate::backend::Store;
use crate::engine::{self, Action, Plan, PlanMode};
use crate::operator::report::{Check, Examined, Findings, Footprint, Outcome};
use crate::operator::state::{had_earlier_object, list_interrupted};
use crate::operator::storage::{OpenRecord, Record, Retry};
use crate::policy::Judge;
use crate::state::State;
use crate::workspace::build_engine::Prepared;
use crate::workspace::causes::Upstreams;
use crate::workspace::digest::{Digest, plan_id};
use crate::workspace::location::StateHandle;
use crate::workspace::plan::{PlanRequest, Planned, RemoteStates, plan};
use crate::workspace::spec::{Replacements, replacements};
use crate::workspace::{blocking, changes, secret_names};

const APPLY_RETRY: BackOff = BackOff::new(Duration::from_secs(5), Duration::from_mins(10));

pub struct Review {
    pub plan: Arc<Plan>,
    pub examined: Arc<Examined>,
    pub upstreams: Upstreams,
    /// The state as it is stored.
    pub state: State,
    pub replacements: Replacements,
    pub check: Check,
    /// It is empty unless somebody has asked for a change.
    pub merges: Merges,
    /// Nobody has asked for any of the plan's changes.
    pub is_drift: bool,
    /// The inputs are not those that were settled when the run began.
    pub have_inputs_moved: bool,
    /// What the gate went by. It is absent for a plan without changes.
    pub clearance: Option<Clearance>,
    /// How the run ends. It is `None` if the plan is to be applied.
    pub outcome: Option<Outcome>,
}

pub async fn review(
    run: &Run<'_>,
    record: &mut OpenRecord,
    report: &mut Report,
    desired: &Desired,
    handle: &StateHandle,
    state: State,
) -> Result<Review, Failure> {
    let (mode, replacements) = match run.is_leaving {
        true => (PlanMode::Destroy, Replacements::new()),
        false => (PlanMode::Normal, replacements(&run.spec, &record.handled_requests)?),
    };
    let (Prepared { engine, loaded, .. }, reads) = (&desired.prepared, RemoteStates::default());
    let request = PlanRequest {
        mode,
        replacements: &replacements,
        secret_names: secret_names::recognise(&record.key, &record.secret_names, &state),
        time_limit: run.cx.args.plan_timeout,
        remote_states: reads.clone(),
    };
    let planning = plan(&desired.prepared, &state, request);
    let planned = waiting::for_engine(run, &mut report.status, engine, planning).await;
    let upstreams = remote_states::link(run, record, loaded, reads.take(), planned.is_ok()).await?;
    // A link that is new was not there yet to have this Workspace woken.
    if dependencies::is_overtaken(run, record) {
        run.cx.fleet.wake(&run.path);
    }
    let Planned { plan, warnings, secret_names } = planned?;
    record.secret_names = secret_names::digests(&record.key, &secret_names);
    record.secret_places.learn(&plan);
    report.status.warnings(warnings.join("\n")).await;
    destroy_inputs::keep(run, record, loaded).await?;
    report.found.footprint = Some(Footprint {
        revision: loaded.revision.clone(),
        package: loaded.checkout.as_ref().map(|it| it.dir.clone()),
        reads: loaded.directory.source.reads(),
    });

    let plan = Arc::new(plan);
    let examining = examine::examine(
        run,
        record,
        desired,
        Made { plan: &plan, state: &state, upstreams: &upstreams },
    );
    let (examined, is_asked) =
        waiting::for_engine(run, &mut report.status, engine, examining).await?;
    let (causes, examined) = (examined.attribution.causes(), Arc::new(examined));
    // A change without a cause is one that no person has made, such as an output's null turning empty.
    let has_changes = plan.needs_apply() && (is_asked || !causes.is_empty());
    let check = Check { plan: changes::nothing_to_do(), ..Check::default() };
    let is_drift = has_changes && !is_asked;
    let have_inputs_moved = record.settled_inputs.as_ref() != Some(&desired.digest);
    let mut merges = Merges::default();
    match has_changes && is_asked {
        true => merges = Merges::of(run, record, loaded).await,
        false => merges::settle_if_upstreams_have(run, record, &loaded.revision),
    }
    report.found.pull_requests = merges.pull_requests();
    let mut review = Review {
        plan,
        examined,
        upstreams,
        state,
        replacements,
        check,
        merges,
        is_drift,
        have_inputs_moved,
        clearance: None,
        outcome: None,
    };
    if is_drift {
        let evidence =
            if causes.contains(&Cause::Data) { Evidence::DataIsPending } else { Evidence::Checked };
        settled_inputs::keep(run, record, desired, (&review.plan, &review.upstreams), evidence)
            .await;
    }
    if has_changes || !record.pending_creates.is_empty() {
        if gate::allows_writes(&run.spec) {
            check_room(&handle.store, &review.plan).await?;
        }
        review.outcome = judge(run, record, &mut report.found, desired, &mut review).await?;
    } else if review.plan.needs_apply()
        || !needs_state_update(run, record, desired, &review)
        || !gate::allows(&run.spec, Change::StateUpdate)
    {
        review.outcome = Some(Outcome::InSync);
    }
    drift_signals::subscribe(run, desired, &review.state, false).await;
    let drifted = review.check.drift.as_deref_mut().unwrap_or_default();
    run.cx.drift_events.name_authors(&run.path, run.began, drifted);
    (report.found.check, report.found.plan) =
        (Some(review.check.clone()), Some(review.examined.clone()));
    Ok(review)
}

/// Records that an apply has failed, and returns how long the same inputs must wait.
pub fn back_off(run: &Run<'_>, record: &mut Record, desired: &Desired) -> Duration {
    let attempt = attempt(run, record, desired);
    let before = record.retry.take().filter(|it| it.attempt == attempt);
    let failures = before.map_or(1, |it| it.failures.saturating_add(1));
    let pause = jittered(APPLY_RETRY.after(failures));
    record.retry = Some(Retry { attempt, failures, not_before: Timestamp::now() + pause });
    pause
}

/// Describes the plan in `review`, and returns how the run ends unless the plan is applied.
async fn judge(
    run: &Run<'_>,
    record: &mut Record,
    found: &mut Findings,
    desired: &Desired,
    review: &mut Review,
) -> Result<Option<Outcome>, Failure> {
    let (plan, redactor) = (&*review.plan, &run.events.redactor);
    let mut scope = Digest::new(&record.key, "plan");
    scope.add(&run.uid).add(record.applies_started.to_be_bytes()).json(&record.pending_creates);
    let (credentials, inputs) = (run.spec.credentials.as_ref(), &desired.prepared.loaded.inputs);
    scope.json(&(&run.spec.profiles, inputs.role.as_ref().map(|role| &role.arn)));
    scope.json(&Vec::from_iter(inputs.profile_settings()));
    let id = plan_id(scope, plan, &record.selections, credentials, &inputs.env);
    let mut clearance = Clearance::read(run, &id).await?;
    if !clearance.judge.policies.is_empty() {
        let (judge, places) = (clearance.judge, record.secret_places.clone());
        let (examined, state, redactor) =
            (review.examined.clone(), review.state.clone(), redactor.clone());
        (clearance.judgement, clearance.judge) = blocking(move || {
            let Examined { plan, config, attribution, .. } = &*examined;
            let judge = Judge { redactor: places.redactor_for(plan, &state, &redactor), ..judge };
            (judge.plan(plan, config, &|change| attribution.causes_of(change)), judge)
        })
        .await;
    }
    let (Examined { attribution, explanation, .. }, is_drift) =
        (&*review.examined, review.is_drift);
    // Until it has matched once, the state is somebody else's, and what differs may be their work.
    let has_matched = record.has_adopted_state() || record.settled_inputs.is_some();
    let reverting = plan.changes.iter().filter(|it| has_matched && attribution.undoes_drift(it));
    let is_unstable = is_drift && attribution.causes().iter().all(|it| *it == Cause::Unstable);
    let blocker = dependencies::blocker(run, record, found.revision.as_deref());
    let retry_in = time_until_retry(run, record, desired);
    let (vouching, about_merges) = match is_drift {
        true => Default::default(),
        false => review.merges.vouch(run, record, plan),
    };
    let facts = PlanFacts {
        approved: clearance.is_approved(),
        vouching,
        destroys: plan.count(Action::deletes) > 0,
        is_drift,
        is_unstable,
        reverts_drift: reverting.clone().next().is_some(),
        foreign_state: review.state.managed_count() > 0
            && !record.has_adopted_state()
            && !(run.is_leaving && has_matched),
        deleting: run.is_leaving,
        // A namespace that is being deleted does not wait. The notice that is left names them.
        interrupted: !record.pending_creates.is_empty() && !run.namespace_is_terminating,
        upstream_not_ready: blocker.is_some(),
        backing_off: retry_in.is_some() && !run.trigger.is_requested,
    };
    let has_drifted = |change: &&engine::Change| {
        attribution.causes_of(change).iter().any(|it| matches!(it, Cause::Drift | Cause::Data))
    };
    review.check = Check {
        plan: changes::describe(plan, id, attribution, redactor),
        drift: match is_drift {
            true => (!is_unstable).then(|| {
                changes::list(plan.changes.iter().filter(has_drifted), attribution, redactor)
            }),
            false => facts.reverts_drift.then(|| changes::list(reverting, attribution, redactor)),
        },
        unstable: explanation.instabilities(),
    };
    clearance.facts = facts;
    if vouching == Vouching::Reviewed {
        clearance.reviews = review.merges.reviews(run);
    }
    let (clearance, shown) = (review.clearance.insert(clearance), &mut review.check.plan);
    clearance.describe(shown);
    match clearance.decide_plan(run) {
        Verdict::Proceed(_) => Ok(None),
        Verdict::Hold(why, shortfalls) => {
            let details = about_merges + &details_of_hold(record);
            Ok(Some(clearance.held(why, &shortfalls, &details, shown)))
        }
        Verdict::Denied(results) => Ok(Some(Outcome::Denied(results))),
        Verdict::OutsideWindow(closed) => Ok(Some(clearance::outside_window(closed, shown))),
        Verdict::Forbidden => Ok(Some(Outcome::Planned)),
        Verdict::ReportDrift => Ok(Some(Outcome::Drifted)),
        Verdict::ReportUnstable => Ok(Some(Outcome::Unstable)),
        Verdict::WaitForUpstream => {
            Err(blocker.expect("the gate waits only if it is told to").wait(&run.cx.fleet))
        }
        Verdict::WaitForRetry => {
            found.retry_in = retry_in;
            Err(Reason::ApplyFailed.because(record.last_failure.as_deref().unwrap_or_default()))
        }
    }
}

/// What to add, on lines of its own, to the message of a held plan.
fn details_of_hold(record: &Record) -> String {
    let mut details = String::new();
    if let Some(names) = list_interrupted(record) {
        details += &format!(
            "\nLook for each object in status.interrupted ({names}). If it exists, compare its \
             creation time, or its creator in CloudTrail, with the apply that was interrupted: an \
             older object is somebody else's. If that apply made it, import it with an import \
             block or the CLI, or it will be created twice. If none is left, approve the plan to \
             go on"
        );
    }
    if had_earlier_object(record) {
        details += ". An import is skipped where the state still has an older object at the \
                    address: remove that first with `furrow state rm`, and delete it if it exists";
    }
    if let Some(failure) = &record.last_failure {
        details += &format!("\nThe last apply failed: {failure}");
    }
    details
}

/// How long it is until an apply that has failed with these very inputs may be tried again.
fn time_until_retry(run: &Run<'_>, record: &Record, desired: &Desired) -> Option<Duration> {
    let retry = record.retry.as_ref().filter(|it| it.attempt == attempt(run, record, desired))?;
    Timestamp::now().duration_until(retry.not_before).try_into().ok()
}

/// A digest of the spec and of everything that it refers to.
fn attempt(run: &Run<'_>, record: &Record, desired: &Desired) -> String {
    let (mut digest, loaded) = (Digest::new(&record.key, "attempt"), &desired.prepared.loaded);
    digest.json(&(run.workspace.meta().generation, &loaded.fetched, &loaded.revision));
    digest.finish()
}

/// Whether an edit that changes no object must still reach the state. It may have changed the order
/// of a later destroy, or accepted drift, which would otherwise look like a hotfix for ever.
fn needs_state_update(run: &Run<'_>, record: &Record, desired: &Desired, review: &Review) -> bool {
    let is_reordered = || {
        review.plan.changes.iter().any(|change| {
            review.state.current(&change.address).is_some_and(|stored| {
                stored.create_before_destroy != change.create_before_destroy
                    || BTreeSet::from_iter(&*stored.dependencies)
                        != BTreeSet::from_iter(&*change.dependencies)
            })
        })
    };
    record.has_adopted_state()
        && record.settled_inputs.as_ref() != Some(&desired.digest)
        && (run.trigger.was_drifted || is_reordered())
}

/// Refuses a plan whose result would be too large for the state's Secret.
async fn check_room(store: &Store, plan: &Plan) -> Result<(), Failure> {
    let objects = plan.changes.iter().filter(|change| change.is_notable());
    let objects = objects.map(|change| (change.address.clone(), change.after.clone())).collect();
    let outputs = plan.outputs.values().filter(|output| output.action != Action::NoOp);
    let outputs = outputs.map(|output| output.after.clone()).collect();
    store.foresee(&plan.prior, objects, outputs).await.map_err(|error| {
        Failure::from(error).reworded(|error| {
            format!(
                "{error}. Nothing was applied. Name a bucket in spec.backend.s3, and if there are \
             resources already, set spec.backend.migrateFrom to \"{}\"",
                store.location()
            )
        })
    })
}
