//! The step that applies a plan which has passed the gate. The state's lock is held throughout.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::inputs::{self, Desired};
use super::review::{self, Review};
use super::run::{Report, Run};
use super::{audit, dependencies, drift_signals, merges, settle};
use crate::api::{DriftMode, Failure, Reason};
use crate::diag::Diagnostic;
use crate::engine::{Applied, Engine, Plan, Saver};
use crate::operator::guardrails::approvals;
use crate::operator::report::{
    ApplyProgress, AuditKind, AuditRecord, Authority, Check, KeptRun, MAX_MESSAGE, Outcome, outputs,
};
use crate::operator::state::{Notifier, StateSession, requests};
use crate::operator::storage::Record;
use crate::policy::{Permit, Recheck};
use crate::state::State;
use crate::terragrunt::Command;
use crate::workspace::location::StateHandle;
use crate::workspace::plan::within_limit;
use crate::workspace::text::{listed, shorten};
use crate::workspace::unit::Staged;
use crate::workspace::{blocking, changes};

/// The state that the apply has left comes with the outcome, unless it never began.
pub async fn apply(
    run: &Run<'_>,
    session: &mut StateSession,
    report: &mut Report,
    desired: &Desired,
    handle: &StateHandle,
    review: &Review,
) -> Result<(Outcome, Option<State>), Failure> {
    report.found.check = None;
    let recheck = prepare_recheck(review).await;
    let authority = match &review.clearance {
        Some(clearance) => clearance.confirm(run).await?,
        None => Some(Authority::default()),
    };
    let Some(authority) = authority else { return Ok((Outcome::Superseded, None)) };
    if is_superseded(run, &session.record, report, desired).await?
        || !begin(run, session, report, handle, review, authority.permit.clone()).await?
    {
        return Ok((Outcome::Superseded, None));
    }
    let kind = if run.is_leaving { AuditKind::Destroy } else { AuditKind::Apply };
    let audited = AuditRecord::begin(kind, run.workspace, &review.check.plan, authority)
        .of_run(&report.status.runs()[0]);
    audit::announce(run, &audited).await;
    let unit = desired.prepared.loaded.unit.as_ref().filter(|_| review.plan.needs_apply());
    let (Review { plan, state, replacements, check, .. }, redactor) =
        (review, &run.events.redactor);
    let progress = Arc::new(ApplyProgress::new(run.path.clone(), run.events.clone()));
    let engine = Engine { observer: progress.clone(), ..desired.prepared.engine.clone() };
    let history = &report.history;
    let work = |saver: Arc<dyn Saver>| async {
        let done = CancellationToken::new();
        let applying = async {
            let _done = done.drop_guard_ref();
            let limit = run.cx.args.apply_timeout;
            let changing = async {
                match recheck {
                    Some(it) => {
                        engine
                            .apply_guarded(plan.clone(), saver, move |change| it.check(change))
                            .await
                    }
                    None => engine.apply(plan.clone(), saver).await,
                }
            };
            let applying = with_hooks(run, unit, &engine, state, changing);
            within_limit(&engine, "The apply", limit, applying).await
        };
        let ((Applied { state, diagnostics }, timed_out), ()) =
            tokio::join!(applying, history.stream_log(&done));
        redactor.add_state(&state);
        run.events.log.mask(|line| redactor.text(line));
        let failure = diagnostics.has_errors().then(|| match timed_out {
            Some(late) => {
                late.reason.caused_by(diagnostics).reworded(|errors| format!("{late}. {errors}"))
            }
            None => Reason::ApplyFailed.caused_by(diagnostics),
        });
        (state, failure)
    };
    let (stored, failure) = session.apply(handle, [state, &plan.prior], redactor, work).await;
    if let Some(clearance) = &review.clearance {
        audit::end(run, report, audited, stored.as_ref().err().or(failure.as_ref()));
        approvals::prune(&run.cx.client, &clearance.approvals).await;
    }

    let record = &mut session.record;
    for (id, instances) in replacements {
        if failure.is_none() || instances.iter().any(|it| progress.has_touched(it)) {
            run.events.tell(Reason::RequestHandled, &format!("Request {id}: applied")).await;
        } else {
            record.handled_requests.retain(|handled| handled != id);
        }
    }
    let state = stored?;
    drift_signals::subscribe(run, desired, &state, true).await;
    if let Some(failure) = failure {
        record.last_failure = Some(shorten(&redactor.text(&failure.message), MAX_MESSAGE));
        report.found.retry_in = Some(review::back_off(run, record, desired));
        outputs::find_secrets(record, redactor, plan, &state, false);
        return Err(failure);
    }
    let summary = check.plan.summary.clone();
    if run.is_leaving {
        run.events.tell(Reason::Destroyed, &format!("Applied: {summary}")).await;
    }
    settle::mark_applied(run, record, desired, review).await;
    // Whoever approved a repair has seen the drift. Nobody has yet seen drift that was corrected.
    let drift = check.drift.clone().filter(|_| run.spec.drift == DriftMode::Correct);
    report.found.check = Some(Check { plan: changes::nothing_to_do(), drift, unstable: None });
    settle::publish_outputs(run, record, &mut report.found, plan, &state, true).await?;
    let outcome = if plan.needs_apply() { Outcome::Applied { summary } } else { Outcome::InSync };
    Ok((outcome, Some(state)))
}

/// What judges each change again once its values are known, if any rule applies.
async fn prepare_recheck(review: &Review) -> Option<Recheck> {
    let judge =
        review.clearance.as_ref().map(|it| &it.judge).filter(|it| !it.policies.is_empty())?;
    let (judge, examined) = (judge.clone(), review.examined.clone());
    let prepare = move || {
        let causes = |change: &_| examined.attribution.causes_of(change);
        judge.recheck(examined.plan.clone(), &examined.config, &causes)
    };
    blocking(prepare).await
}

/// Awaits `apply` between the hooks of a Terragrunt unit. If a hook before it fails, `state` stays.
async fn with_hooks(
    run: &Run<'_>,
    unit: Option<&Staged>,
    engine: &Engine,
    state: &State,
    apply: impl Future<Output = Applied>,
) -> Applied {
    let Some(Staged { hooks, .. }) = unit else { return apply.await };
    let command = if run.is_leaving { Command::Destroy } else { Command::Apply }.name();
    let log = |line: &str| run.events.log.say(&run.events.redactor.text(line));
    if let Err(why) = hooks.before_changes(command, &log, &engine.interrupt).await {
        return Applied { state: state.clone(), diagnostics: Diagnostic::error(why).into() };
    }
    let mut applied = apply.await;
    let error = applied.diagnostics.has_errors().then(|| applied.diagnostics.to_string());
    let hooked = hooks.after(command, error.as_deref(), &log, &engine.interrupt).await;
    applied.diagnostics.extend(hooked.err().map(Diagnostic::error));
    applied
}

/// Whether anything that the plan was made from has changed since. The watches may lag, so this asks
/// the API server.
async fn is_superseded(
    run: &Run<'_>,
    record: &Record,
    report: &mut Report,
    desired: &Desired,
) -> Result<bool, Failure> {
    let cx = run.cx;
    if !cx.leadership.is_held().await
        || cx.stop.is_cancelled()
        || !report.status.is_current().await?
    {
        return Ok(true);
    }
    if let Some(unit) = &desired.prepared.loaded.unit
        && !unit.is_current().await?
    {
        return Ok(true);
    }
    if run.is_leaving {
        return dependencies::check_dependents(run, record).map(|()| false);
    }
    if dependencies::is_overtaken(run, record) {
        return Ok(true);
    }
    // A namespace that is being deleted may lose an optional input before it loses the Workspace.
    Ok(inputs::fetch(run, &mut report.found).await? != *desired.prepared.loaded.fetched
        || run.owned.namespace_is_terminating().await)
}

/// Announces the apply and records it. Returns false if the Workspace was edited at the last moment.
async fn begin(
    run: &Run<'_>,
    session: &mut StateSession,
    report: &mut Report,
    handle: &StateHandle,
    review: &Review,
    permit: Permit,
) -> Result<bool, Failure> {
    let (shown, revision) = (&review.check.plan, report.found.revision.clone());
    if review.plan.needs_apply() {
        dependencies::check_upstreams(run, &session.record, revision.as_deref())?;
    }
    run.cx.standings.mark_not_ready(&run.path);
    let kept = KeptRun {
        record: &session.record,
        revision,
        log: report.found.log.clone(),
        pull_requests: report.found.pull_requests.clone(),
        is_edit: run.trigger.is_edit,
    };
    report.history.begin(report.status.runs(), &kept, &review.examined, shown, permit).await;
    if !report.status.progress(Reason::Applying, &shown.summary).await? {
        return Ok(false);
    }
    session
        .begin_apply(handle, |record| {
            // Whoever approved this plan has answered for the interrupted creates.
            if !run.namespace_is_terminating {
                record.pending_creates.clear();
            }
            if review.plan.needs_apply() && !review.is_drift {
                merges::spend(run, record);
            }
            // What half an edit leaves behind is no drift, even if the edit is then taken back.
            record.settled_inputs.take_if(|_| !review.is_drift);
            review.replacements.keys().for_each(|id| requests::mark_handled(record, &run.spec, id));
        })
        .await?;
    report.found.applied = true;
    (run.terms.on_apply)();
    run.cx.drift_events.begin_apply(&run.path);
    let each = shown.changes.iter().map(|it| format!("{:?} {}", it.action, it.address));
    let message = format!("Applying {}. {}", shown.summary, listed(each));
    run.events.announce(false, Reason::Applying, message.trim_end()).await;
    session.record.secret_places.reveal_to(&mut Plan::clone(&review.plan), &run.events.redactor);
    Ok(true)
}
