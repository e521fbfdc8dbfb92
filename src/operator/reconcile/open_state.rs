//! The step that makes the state ready to plan from. It puts recovery, a migration and requests in
//! order, and asks the gate about each. Whatever could make Furrow build everything a second time
//! stalls here, before any plan.

use super::audit;
use super::clearance::{self, Clearance};
use super::gate::{Change, Verdict};
use super::run::{Report, Run};
use crate::api::{Failure, Operation, PlanStatus, Reason, Source, WorkspaceSpec};
use crate::backend;
use crate::operator::fleet::reference_to;
use crate::operator::report::{AuditKind, AuditRecord, Outcome};
use crate::operator::state::StateSession;
use crate::operator::state::migration::{self, Origin};
use crate::operator::state::requests::Requests;
use crate::operator::storage::Record;
use crate::sandbox::SourceDir;
use crate::state::State;
use crate::workspace::digest::Digest;
use crate::workspace::directory::SOURCE;
use crate::workspace::fetch::Fetched;
use crate::workspace::inputs::Inputs;
use crate::workspace::load::Loaded;
use crate::workspace::location::{Opener, StateHandle};
use crate::workspace::spec::pending_requests;

pub enum Opened {
    Ready(StateHandle, State),
    /// A request or a migration waits at the gate, and the run ends with `outcome`. The state is
    /// present if the resources can be checked meanwhile.
    Waiting {
        outcome: Outcome,
        state: Option<(StateHandle, State)>,
    },
}

/// What the gate makes of the pending requests and the migration, which pass it together.
enum Admission {
    /// There are none, or `apply` is `Never`.
    Nothing,
    Granted(Box<AuditRecord>),
    Waiting(Outcome),
}

/// Opens the state that the configuration names, and reads it once nothing else is due.
pub async fn open(
    run: &Run<'_>,
    session: &mut StateSession,
    report: &mut Report,
    loaded: &Loaded,
) -> Result<Opened, Failure> {
    let opener = opener(run, loaded.context.clone());
    let handle = opener.open(opener.backend(loaded.settings.clone(), &run.spec.workspace)).await?;
    let migrate_from = run.spec.backend.as_ref().and_then(|it| it.migrate_from.as_deref());
    let origin = match migration::origin(&session.record, migrate_from, &handle)? {
        Some(Origin::Claimed(backend)) => Some(opener.open(backend).await?),
        Some(Origin::Named(location)) => Some(opener.open_origin(location, &handle.backend).await?),
        None => None,
    };
    let handles = Vec::from_iter(origin.iter().chain([&handle]));
    let requests = |are_allowed| Requests { spec: &run.spec, are_allowed, notifier: &*run.events };
    session.wait_only_for(&handles);
    requests(false).skip_old_restores(session, &handle).await?;
    let state = match admit(run, &session.record, report, origin.as_ref(), &handle).await? {
        Admission::Nothing => carry_out(session, &opener, &handles, requests(false)).await?,
        Admission::Granted(record) => {
            audit::announce(run, &record).await;
            let done = carry_out(session, &opener, &handles, requests(true)).await;
            audit::end(run, report, *record, done.as_ref().err());
            done?
        }
        Admission::Waiting(outcome) => {
            // Whatever fails here may be just what the request is meant to mend.
            let present = &handles[..1];
            let state = match origin.is_none() || session.has_claimed(present[0]) {
                true => carry_out(session, &opener, present, requests(false)).await.ok(),
                false => None,
            };
            return Ok(Opened::Waiting {
                outcome,
                state: state.map(|it| (present[0].clone(), it)),
            });
        }
    };
    Ok(Opened::Ready(handle, state))
}

async fn admit(
    run: &Run<'_>,
    record: &Record,
    report: &mut Report,
    origin: Option<&StateHandle>,
    handle: &StateHandle,
) -> Result<Admission, Failure> {
    let mut asked = Vec::new();
    for request in pending_requests(&run.spec, &record.handled_requests) {
        let what = match &request.operation {
            Operation::Replace(_) => continue,
            Operation::Untaint(instances) => format!("untaint {}", instances.join(", ")),
            Operation::ForceUnlock(id) => format!("remove the lock {id}"),
            Operation::Restore(version) => format!("restore the version {version}"),
        };
        asked.push(format!("{what} (request {})", request.id));
    }
    let location = handle.store.location();
    asked.extend(
        origin.map(|it| format!("move the state from {} to {location}", it.store.location())),
    );
    if asked.is_empty() {
        return Ok(Admission::Nothing);
    }
    let mut digest = Digest::new(&record.key, "request");
    digest.add(&run.uid).json(&(record.applies_started, &record.migrated, &handle.claim, &asked));
    // The letter keeps YAML from ever reading an id as a number.
    let id = format!("r{}", digest.finish());
    let clearance = Clearance::read(run, &id).await?;
    let mut shown = PlanStatus { id: Some(id), summary: asked.join("; "), ..PlanStatus::default() };
    clearance.describe(&mut shown);
    let change = if origin.is_some() { Change::Migration } else { Change::Request };
    let outcome = match clearance.decide(run, change) {
        Verdict::Proceed(permit) => {
            let authority = clearance.authority(permit);
            let record = AuditRecord::begin(AuditKind::Request, run.workspace, &shown, authority);
            return Ok(Admission::Granted(Box::new(record)));
        }
        Verdict::Hold(why, shortfalls) => clearance.held(why, &shortfalls, "", &mut shown),
        Verdict::OutsideWindow(closed) => clearance::outside_window(closed, &mut shown),
        Verdict::Denied(results) => {
            shown.policy_results.clone_from(&results);
            Outcome::Denied(results)
        }
        Verdict::Forbidden
        | Verdict::ReportDrift
        | Verdict::ReportUnstable
        | Verdict::WaitForUpstream
        | Verdict::WaitForRetry => return Ok(Admission::Nothing),
    };
    report.found.request = Some(shown);
    Ok(Admission::Waiting(outcome))
}

/// Recovers, carries out what is allowed, and reads the state at the last of `handles`. One before
/// that is the origin of a migration.
async fn carry_out(
    session: &mut StateSession,
    opener: &Opener<'_>,
    handles: &[&StateHandle],
    requests: Requests<'_>,
) -> Result<State, Failure> {
    let (handle, origin) =
        (handles[handles.len() - 1], handles.first().filter(|_| handles.len() > 1));
    requests.force_unlock(session, handles).await?;
    session.inherit(handles[0]).await?;
    match recover(session, opener, handles).await {
        // A parked state that is too large for its Secret is stored after the migration.
        Err(failure) if failure.reason == Reason::StateTooLarge && origin.is_some() => {}
        recovered => recovered?,
    }
    if let Some(origin) = origin {
        if !requests.are_allowed {
            let message = "spec.backend.migrateFrom would write a state, but apply is Never";
            return Err(Reason::InvalidSpec.because(message));
        }
        migration::migrate(session, origin, handle, requests.notifier).await?;
        session.recover(&[handle]).await?;
    }
    requests.restore(session, handle).await?;
    let mut state = session.read(handle).await?;
    // The Workspace that had the state may have released it only a moment ago.
    if session.record.needs_recovery() {
        session.recover(&[handle]).await?;
        state = session.read(handle).await?;
    }
    requests.untaint(session, handle, state).await
}

/// Stores the state and releases the lock of an apply that did neither. It needs no source, so that
/// it waits neither for a Git server nor for the Workspace to be resumed.
pub async fn recover_without_source(
    run: &Run<'_>,
    session: &mut StateSession,
) -> Result<(), Failure> {
    session.persist_parked().await;
    let Some(claimed) = session.record.state.clone().filter(|_| session.record.needs_recovery())
    else {
        return Ok(());
    };
    let spec = WorkspaceSpec {
        source: Source::Inline(Default::default()),
        source_credentials: Vec::new(),
        vars_from: Vec::new(),
        ..run.spec.clone()
    };
    let (cx, redactor) = (run.cx, &run.events.redactor);
    let fetched = Fetched::read(&cx.client, &run.namespace, &spec).await?;
    let mut inputs = Inputs::new(&spec, &run.namespace, &fetched, redactor)?;
    inputs.role = session.record.unit_role.clone();
    inputs.env.extend(session.record.unit_profile.clone().map(|it| ("AWS_PROFILE".into(), it)));
    let tenancy = cx.tenancies.of(&spec, &inputs, redactor).await?;
    let dir = cx.directory_of(run.workspace).join(SOURCE);
    let context = backend::Context {
        confine: Some(SourceDir::complete(&dir)),
        dir,
        identity: tenancy.identity.aws.clone(),
    };
    session.recover_claimed(&opener(run, context).open(claimed.backend).await?).await
}

/// Recovers at `handles`, and at the claimed state too if that is not among them and has an unsaved
/// apply. Where it is among them, the newer settings are used: they may be what mends it.
async fn recover(
    session: &mut StateSession,
    opener: &Opener<'_>,
    handles: &[&StateHandle],
) -> Result<(), Failure> {
    let is_elsewhere =
        session.record.has_unsaved_apply() && !handles.iter().any(|it| session.has_claimed(it));
    if let Some(claimed) = session.record.state.clone().filter(|_| is_elsewhere) {
        session.recover_claimed(&opener.open(claimed.backend).await?).await?;
    }
    session.recover(handles).await
}

pub fn opener<'a>(run: &Run<'a>, context: backend::Context) -> Opener<'a> {
    Opener {
        default: &run.cx.default_backend,
        operator_identity: run.cx.connections.ambient(),
        owner: reference_to(run.workspace),
        context,
    }
}
