//! The steps of one run, in order. Every way in which a run can end leads through [`reconcile`].

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use jiff::Timestamp;
use kube::{Resource, ResourceExt};

use super::context::Context;
use super::membership::{self, Membership};
use super::open_state::Opened;
use super::review::review;
use super::run::{Report, Run, Terms};
use super::standings::Standing;
use super::{
    apply, audit, deletion, dependencies, destroy_inputs, gate, inputs, open_state, settle,
    untouched, waiting,
};
use crate::api::{ALLOW_NAMESPACES, Failure, Reason, WorkspaceSpec, answered};
use crate::back_off::{BackOff, jittered};
use crate::operator::fleet::{Watched, path_of, reference_to};
use crate::operator::report::{
    Events, Findings, History, KeptRun, Outcome, Owned, StatusWriter, reason_of,
};
use crate::operator::state::{self, Notifier, StateSession, requests};
use crate::operator::storage::Record;
use crate::policy::Closed;
use crate::state::State;
use crate::workspace::blocking;
use crate::workspace::identity::explain_expiry;
use crate::workspace::load::Loaded;
use crate::workspace::location::StateHandle;
use crate::workspace::spec::interval;

const RUN_RETRY: BackOff = BackOff::new(Duration::from_secs(2), Duration::from_mins(5));
/// The pause after a run whose inputs changed while it was under way.
const AFTER_SUPERSEDED: Duration = Duration::from_secs(1);
/// A plan that has waited this long to be applied is made again, as AWS may have changed meanwhile.
const MAX_PLAN_AGE: Duration = Duration::from_secs(30);
/// The interval of a Workspace whose own interval cannot be read.
const DEFAULT_INTERVAL: Duration = Duration::from_mins(10);

/// How a run ended, for the controller to count and to schedule the next one.
pub struct Summary {
    /// The reason that `Ready` was given. It is `None` if the run left the conditions alone.
    pub reason: Option<Reason>,
    pub applied: bool,
    pub next: Next,
}

/// When the Workspace should run again, if nothing wakes it before.
pub enum Next {
    /// At its usual moment within this interval.
    Check(Duration),
    /// As `Check`, but after `limit` at the latest.
    CheckWithin {
        interval: Duration,
        limit: Duration,
    },
    /// When it was due before this run.
    AsBefore,
    After(Duration),
    Never,
}

/// Runs a Workspace of this shard once, and reports how that ended.
///
/// The caller must await this to its end even during a shutdown, so that an apply gets to save its
/// state and release its lock.
pub async fn reconcile(cx: &Context, workspace: Arc<Watched>, terms: Terms<'_>) -> Summary {
    let uid = workspace.uid().unwrap_or_default();
    let events = Arc::new(Events::new(cx.client.clone(), workspace.clone(), cx.namespace.clone()));
    let owned = Owned::new(cx.client.clone(), workspace.clone());
    let memory = cx.memories().remove(&uid);
    let mut report = Report {
        status: StatusWriter::new(cx.client.clone(), workspace.clone(), events.clone(), memory),
        history: History::new(owned.clone(), events.clone()),
        found: Findings::default(),
        audited: Vec::new(),
    };
    // Only an operator that died leaves a run without a duration.
    let unfinished = report.status.runs().first().filter(|it| it.duration.is_none()).cloned();
    let spec = workspace.spec::<WorkspaceSpec>();
    let interval =
        spec.as_ref().ok().and_then(|spec| interval(spec).ok()).unwrap_or(DEFAULT_INTERVAL);
    let attempt = async {
        let (began, is_deleted) = (Instant::now(), workspace.meta().deletion_timestamp.is_some());
        if is_deleted && !report.status.has_finalizer() {
            return Ok(Outcome::Released);
        }
        // The wakes are taken first, so that one for a later ledger than this leads to another run.
        let (is_only_for_source, trigger) =
            (cx.fleet.take_wakes(&path_of(&workspace)), report.status.trigger());
        let membership = Membership::of(cx, &workspace, trigger.is_requested).await;
        let run = Run {
            cx,
            workspace: &workspace,
            uid: uid.clone(),
            namespace: workspace.namespace().unwrap_or_default(),
            path: path_of(&workspace),
            spec: spec.map_err(|error| Reason::InvalidSpec.caused_by(error).context("spec"))?,
            interval,
            trigger,
            is_only_for_source,
            began,
            is_leaving: is_deleted || membership.as_ref().is_some_and(|it| it.is_removed),
            membership,
            namespace_is_terminating: is_deleted && owned.namespace_is_terminating().await,
            events: events.clone(),
            owned,
            terms,
        };
        in_session(&run, &mut report).await
    };
    let ended = AssertUnwindSafe(attempt).catch_unwind().await;
    let panicked = || Reason::InternalError.because("Furrow hit a bug; see the operator's log");
    let outcome = ended.unwrap_or_else(|_| Err(panicked())).unwrap_or_else(Outcome::Failed);
    let mut archived = audit::take_archived(&mut report, &events);
    let is_released = matches!(outcome, Outcome::Released);
    if let Some(run) =
        unfinished.filter(|it| is_released || report.status.runs().first() != Some(it))
    {
        archived.push(audit::interrupted(cx, &workspace, &run).await);
    }
    let (reason, applied) = (reason_of(&outcome), report.found.applied);
    let summary = match cx.leadership.is_held().await {
        true => Summary {
            reason,
            applied,
            next: conclude(cx, &workspace, report, outcome, interval).await,
        },
        // The status is the new leader's to write.
        false => Summary { reason: None, applied: false, next: Next::Never },
    };
    for each in archived {
        cx.archive.store(each, &events).boxed().await;
    }
    summary
}

/// Opens the Workspace's record, takes the steps, and saves the record however they end.
async fn in_session(run: &Run<'_>, report: &mut Report) -> Result<Outcome, Failure> {
    let cx = run.cx;
    let record = cx.records.open(&run.uid, &run.path).await?;
    if record.shard != cx.args.shard {
        return Ok(Outcome::Superseded);
    } else if record.released {
        return report.status.set_finalizer(false).await.map(|()| Outcome::Released);
    }
    let upstreams = record.upstreams.clone();
    let may_write = gate::allows_writes(&run.spec);
    let mut session =
        StateSession::new(cx.state_services.clone(), record, run.events.clone(), may_write);
    let outcome = match steps(run, &mut session, report).await {
        Ok(Outcome::Released) => Outcome::Released,
        outcome => close_session(run, &session, report, outcome).await,
    };
    dependencies::wake_those_being_deleted(&cx.fleet, &upstreams);
    Ok(outcome)
}

async fn steps(
    run: &Run<'_>,
    session: &mut StateSession,
    report: &mut Report,
) -> Result<Outcome, Failure> {
    // If this fails, a run that goes on tries again, with the settings that the source has now.
    let recovered = open_state::recover_without_source(run, session).await;
    if run.is_deleted() && !deletion::must_destroy(run, &session.record)? {
        if let Err(failure) = recovered {
            run.events
                .warn(failure.reason, &format!("The state may still be locked: {failure}"))
                .await;
        }
        return deletion::release(run, session, &report.status).await;
    }
    report.status.set_finalizer(true).await?;
    // Of two shards that both meet a new Workspace, the one that creates its record goes on.
    session.record.save().await?;
    if run.spec.suspend {
        return recovered.map(|()| Outcome::Suspended);
    }
    if let Some(refusal) = &run.terms.refusal {
        return Err(refusal.clone());
    }
    report.status.begin().await?;
    interval(&run.spec)?;
    dependencies::follow(run, &mut session.record)?;
    if run.is_leaving {
        destroy(run, session, report).await
    } else {
        update(run, session, report).await
    }
}

/// The run of a Workspace that stays.
async fn update(
    run: &Run<'_>,
    session: &mut StateSession,
    report: &mut Report,
) -> Result<Outcome, Failure> {
    // Implied upstreams are known only from the source, which may no longer name them.
    if session.record.state.is_none() {
        dependencies::check_upstreams(run, &Record::default(), None)?;
    }
    let outcome = async {
        let fetched = inputs::fetch(run, &mut report.found).await?;
        let downloaded = inputs::download(run, &session.record, fetched, &mut report.found).await?;
        if untouched::carry_over(run, &session.record, report, &downloaded).await {
            return Ok(Outcome::Untouched);
        }
        let copy = downloaded.copy.clone();
        let outcome = async {
            let loaded = inputs::load(run, &mut session.record, downloaded).await?;
            converge(run, session, report, loaded).await
        };
        let outcome = outcome.await;
        let reads = copy.get().map(|copy| copy.reads());
        untouched::keep_reads(run, &mut session.record, reads, report.found.footprint.is_some());
        outcome
    };
    let outcome = outcome.await;
    // An upstream may be about to provide the outputs or the objects that were missing.
    let may_be_early = [Reason::InputMissing, Reason::InvalidConfiguration, Reason::PlanFailed];
    if outcome.as_ref().is_err_and(|failure| may_be_early.contains(&failure.reason)) {
        dependencies::check_upstreams(run, &session.record, report.found.revision.as_deref())?;
    }
    outcome
}

/// The run of a Workspace that is being deleted, and whose resources must be destroyed first. One whose
/// folder has gone takes the same steps, and is deleted only after an approved destroy.
async fn destroy(
    run: &Run<'_>,
    session: &mut StateSession,
    report: &mut Report,
) -> Result<Outcome, Failure> {
    dependencies::check_dependents(run, &session.record)?;
    let outcome = match destroy_inputs::load(run, &mut session.record, &mut report.found).await {
        // Nobody can put the input back into a namespace that is being deleted.
        Err(failure) if run.namespace_is_terminating && failure.reason == Reason::InputMissing => {
            run.events.warn(failure.reason, &format!("Nothing is destroyed: {failure}")).await;
            Outcome::InSync
        }
        loaded => converge(run, session, report, loaded?).await?,
    };
    match outcome {
        Outcome::InSync | Outcome::Applied { .. } if run.is_deleted() => {
            deletion::release(run, session, &report.status).await
        }
        Outcome::Applied { .. } => {
            membership::delete(run.cx, run.workspace).await.map(|()| outcome)
        }
        outcome => Ok(outcome),
    }
}

/// Opens the state, builds the engine, plans, asks the gate, and applies if the gate allows it.
///
/// The first plan takes no lock, so that a check never gets in the way of somebody's CLI. Nor is the
/// lock held while the apply waits for the provider pool.
async fn converge(
    run: &Run<'_>,
    session: &mut StateSession,
    report: &mut Report,
    loaded: Loaded,
) -> Result<Outcome, Failure> {
    let (handle, state) = match open_state::open(run, session, report, &loaded).boxed().await? {
        Opened::Ready(handle, state) => (handle, state),
        Opened::Waiting { outcome, state } => {
            if let Some((handle, state)) = state {
                check_only(run, session, report, loaded, &handle, state).boxed().await;
            }
            return Ok(outcome);
        }
    };
    let desired = inputs::prepare(run, &mut session.record, loaded, &state).await?;
    let mut reviewed = review(run, &mut session.record, report, &desired, &handle, state).await?;
    if let Some(outcome) = reviewed.outcome.take() {
        return settle::without_apply(
            run,
            &mut session.record,
            &mut report.found,
            &desired,
            &reviewed,
            outcome,
        )
        .await;
    }
    let (engine, planned_at) = (&desired.prepared.engine, Instant::now());
    let admitting = engine.admit(&reviewed.plan);
    let Some(admission) = waiting::for_engine(run, &mut report.status, engine, admitting).await
    else {
        return Ok(Outcome::Superseded);
    };
    let is_recent = planned_at.elapsed() < MAX_PLAN_AGE;
    if run.is_leaving && deletion::leaves_state_to_heir(run, &session.record).await? {
        return Ok(Outcome::InSync);
    }
    let under_lock = async |session: &mut StateSession| {
        let state = session.read(&handle).await?;
        let (now, planned_on) = (state.clone(), reviewed.state.clone());
        let is_same = move || now.lineage == planned_on.lineage && now.same_content(&planned_on);
        if is_recent && blocking(is_same).await {
            reviewed.state = state;
        } else {
            reviewed = review(run, &mut session.record, report, &desired, &handle, state).await?;
        }
        match reviewed.outcome.take() {
            Some(outcome) => settle::without_apply(
                run,
                &mut session.record,
                &mut report.found,
                &desired,
                &reviewed,
                outcome,
            )
            .await
            .map(|outcome| (outcome, None)),
            None => apply::apply(run, session, report, &desired, &handle, &reviewed).await,
        }
    };
    let (outcome, applied) = session.with_lock(&handle, "Apply", under_lock).boxed().await?;
    drop(admission);
    if let Some(state) = applied {
        settle::look_again(run, &mut session.record, report, &desired, &reviewed, &state)
            .boxed()
            .await;
    }
    Ok(outcome)
}

/// Looks for drift while a request waits at the gate. The plan is not offered, since the request may
/// change it. A failure only goes to the log, so that the request can still be approved.
async fn check_only(
    run: &Run<'_>,
    session: &mut StateSession,
    report: &mut Report,
    loaded: Loaded,
    handle: &StateHandle,
    state: State,
) {
    let checking = async {
        let desired = inputs::prepare(run, &mut session.record, loaded, &state).await?;
        review(run, &mut session.record, report, &desired, handle, state).await.map(drop)
    };
    if let Err(failure) = checking.await {
        run.events.log.say(&run.events.redactor.text(&failure.message));
    }
    report.found.plan = None;
}

/// Saves the record, masks the outcome, and keeps the run if it is worth keeping.
async fn close_session(
    run: &Run<'_>,
    session: &StateSession,
    report: &mut Report,
    outcome: Result<Outcome, Failure>,
) -> Outcome {
    let (cx, record, found) = (run.cx, &session.record, &mut report.found);
    found.state = session.status();
    found.handled_requests = Some(requests::handled(record, &run.spec));
    found.interrupted = Some(state::interrupted(record));
    found.implied_upstreams = Some(record.implied_upstreams().into_iter().collect());
    found.exchange.gave = record.shared_outputs.clone();
    let saved = record.save().await;
    if !cx.records.is_ours(&run.uid) {
        return Outcome::Superseded;
    }
    let outcome = match outcome.and_then(|outcome| saved.map(|()| outcome)) {
        Ok(outcome) => outcome,
        // A plan that a shutdown or an edit cut short says nothing about the Workspace.
        Err(failure)
            if failure.reason == Reason::PlanFailed
                && (cx.stop.is_cancelled() || run.is_outdated()) =>
        {
            Outcome::Superseded
        }
        Err(failure) => Outcome::Failed(run.events.redactor.failure(explain_expiry(failure))),
    };
    if cx.leadership.is_held().await {
        let (revision, log) = (found.revision.clone(), found.log.clone());
        let (pull_requests, is_edit) = (found.pull_requests.clone(), run.trigger.is_edit);
        let kept = KeptRun { record, revision, log, pull_requests, is_edit };
        report.history.end(report.status.runs(), &kept, found, &outcome).await;
    }
    outcome
}

/// Writes the outcome to the status, tells the dependents, and decides when to run again.
async fn conclude(
    cx: &Context,
    workspace: &Watched,
    report: Report,
    outcome: Outcome,
    interval: Duration,
) -> Next {
    let (Report { mut status, found, .. }, path) = (report, path_of(workspace));
    // Such a Workspace runs again by itself or when somebody acts, and may have lost its rights.
    if matches!(outcome, Outcome::Failed(_) | Outcome::Suspended) {
        cx.stop_watching_for_drift(&path);
    }
    let (retry_in, exchange) = (found.retry_in, found.exchange.clone());
    let (footprint, has_applied) = (found.footprint.clone(), found.applied);
    let written = status.conclude(&outcome, found).await;
    if matches!(outcome, Outcome::Released) || written.as_ref().is_err_and(|it| answered(it, 404)) {
        cx.forget(workspace);
        return Next::Never;
    }
    if let Err(error) = &written {
        tracing::warn!(workspace = path, %error, "cannot write the status");
    }
    let (uid, mut memory) = (workspace.uid().unwrap_or_default(), status.into_memory());
    let lasts = written.is_ok() && !matches!(outcome, Outcome::Failed(_) | Outcome::Superseded);
    memory.last_check = footprint.filter(|_| lasts).map(|it| (it, exchange.clone()));
    memory.applied_at = has_applied.then(Instant::now).or(memory.applied_at);
    let next = if matches!(outcome, Outcome::Superseded) {
        Next::After(AFTER_SUPERSEDED)
    } else {
        let standing = Standing {
            uid: uid.clone(),
            generation: workspace.meta().generation,
            consent: workspace.annotations().get(ALLOW_NAMESPACES).cloned(),
            ready: memory.is_ready(),
            revision: memory.revision(),
            exchange,
            applied_at: memory.applied_at,
        };
        cx.standings.set(&cx.fleet, &reference_to(workspace), Some(standing));
        let retries =
            written.is_err() || matches!(&outcome, Outcome::Failed(it) if !it.reason.stalls());
        memory.failures = if retries { memory.failures.saturating_add(1) } else { 0 };
        match outcome {
            _ if retries => {
                Next::After(retry_in.unwrap_or(jittered(RUN_RETRY.after(memory.failures))))
            }
            Outcome::Suspended if workspace.meta().deletion_timestamp.is_none() => Next::Never,
            Outcome::Untouched => Next::AsBefore,
            Outcome::OutsideWindow(Closed { opens_at: Some(time), .. }) => {
                let limit = Timestamp::now().duration_until(time).try_into().unwrap_or_default();
                Next::CheckWithin { interval, limit }
            }
            _ => Next::Check(interval),
        }
    };
    cx.memories().insert(uid, memory);
    next
}
