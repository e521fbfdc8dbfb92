//! The step that makes the state ready to plan from. It puts recovery, a migration and requests in
//! order, and asks the gate about each. Whatever could make Furrow build everything a second time
//! stalls here, before any plan.

use super::gate::{self, Change, Verdict};
use super::run::Run;
use crate::api::{Failure, Reason, Source, WorkspaceSpec};
use crate::backend;
use crate::operator::fleet::reference_to;
use crate::operator::state::StateSession;
use crate::operator::state::migration::{self, Origin};
use crate::operator::state::requests::Requests;
use crate::sandbox::SourceDir;
use crate::state::State;
use crate::workspace::directory::SOURCE;
use crate::workspace::fetch::Fetched;
use crate::workspace::inputs::Inputs;
use crate::workspace::load::Loaded;
use crate::workspace::location::{Opener, StateHandle};

/// Opens the state that the configuration names, and reads it once nothing else is due.
pub async fn open(
    run: &Run<'_>,
    session: &mut StateSession,
    loaded: &Loaded,
) -> Result<(StateHandle, State), Failure> {
    let opener = opener(run, loaded.context.clone());
    let handle = opener.open(opener.backend(loaded.settings.clone(), &run.spec.workspace)).await?;
    let migrate_from = run.spec.backend.as_ref().and_then(|it| it.migrate_from.as_deref());
    let origin = match migration::origin(&session.record, migrate_from, &handle)? {
        Some(Origin::Claimed(backend)) => Some(opener.open(backend).await?),
        Some(Origin::Named(location)) => Some(opener.open_origin(location, &handle.backend).await?),
        None => None,
    };
    let handles = Vec::from_iter(origin.iter().chain([&handle]));
    let are_allowed = gate::decide(&run.spec, Change::Request) == Verdict::Proceed;
    let requests = Requests { spec: &run.spec, are_allowed, notifier: &*run.events };

    session.wait_only_for(&handles);
    requests.skip_old_restores(session, &handle).await?;
    requests.force_unlock(session, &handles).await?;
    session.inherit(handles[0]).await?;
    match recover(session, &opener, &handles).await {
        // A parked state that is too large for its Secret is stored after the migration.
        Err(failure) if failure.reason == Reason::StateTooLarge && origin.is_some() => {}
        recovered => recovered?,
    }
    if let Some(origin) = &origin {
        migrate(run, session, origin, &handle).await?;
        session.recover(&[&handle]).await?;
    }
    requests.restore(session, &handle).await?;
    let mut state = session.read(&handle).await?;
    // The Workspace that had the state may have released it only a moment ago.
    if session.record.needs_recovery() {
        session.recover(&[&handle]).await?;
        state = session.read(&handle).await?;
    }
    let state = requests.untaint(session, &handle, state).await?;
    Ok((handle, state))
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

async fn migrate(
    run: &Run<'_>,
    session: &mut StateSession,
    origin: &StateHandle,
    destination: &StateHandle,
) -> Result<(), Failure> {
    if gate::decide(&run.spec, Change::Migration) != Verdict::Proceed {
        let message = "spec.backend.migrateFrom would write a state, but apply is Never";
        return Err(Reason::InvalidSpec.because(message));
    }
    migration::migrate(session, origin, destination, &*run.events).await
}

pub fn opener<'a>(run: &Run<'a>, context: backend::Context) -> Opener<'a> {
    Opener {
        default: &run.cx.default_backend,
        operator_identity: run.cx.connections.ambient(),
        owner: reference_to(run.workspace),
        context,
    }
}
