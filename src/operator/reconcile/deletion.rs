//! A Workspace that is being deleted: whether its resources are destroyed, and how it is let go.

use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};

use super::gate::{self, Change};
use super::run::Run;
use crate::api::{DeletionPolicy, Failure, Reason, WorkspaceSpec, WorkspaceStatus, condition};
use crate::operator::fleet::{Watched, path_of, reference_to};
use crate::operator::report::{Outcome, StatusWriter};
use crate::operator::state::{self, Notifier, StateSession};
use crate::operator::storage::{ClaimedState, Record};
use crate::workspace::location::{BackendKind, secret_store};

/// How long, at most, a destroy waits for new Workspaces to open their states.
const WAIT_FOR_NEW_WORKSPACES: Duration = Duration::from_secs(30);
const POLL_EVERY: Duration = Duration::from_millis(250);

/// Whether resources are to be destroyed before the Workspace goes.
pub fn must_destroy(run: &Run<'_>, record: &Record) -> Result<bool, Failure> {
    let is_retained = run.spec.deletion_policy == DeletionPolicy::Retain;
    if is_retained || !record.has_resources() || !heirs(run, record).is_empty() {
        return Ok(false);
    }
    let is_allowed = gate::allows(&run.spec, Change::Destroy);
    // Such a Workspace would never destroy, and so would hold up its whole namespace.
    if run.namespace_is_terminating && (run.spec.suspend || !is_allowed) {
        return Ok(false);
    }
    if !is_allowed {
        return Err(Reason::DestroyRefused.because(
            "deletionPolicy is Destroy, but apply is Never. Set deletionPolicy to Retain to keep \
             the resources, or change apply to destroy them",
        ));
    }
    Ok(true)
}

/// Whether another Workspace waits to inherit the state, so that the destroy must be skipped.
///
/// Renaming a Workspace in Git creates one and deletes the other within moments. So this first gives
/// new Workspaces time to open their states. It fails while one that has yet to do so seems to name
/// this state: that one may be waiting for a Secret or an upstream, and would then be the heir.
pub async fn leaves_state_to_heir(run: &Run<'_>, record: &Record) -> Result<bool, Failure> {
    let has_heir = || !heirs(run, record).is_empty();
    let waiting = async {
        while !has_heir() && without_state(run).iter().any(|it| awaits_first_result(it)) {
            tokio::time::sleep(POLL_EVERY).await;
        }
    };
    let _ = tokio::time::timeout(WAIT_FOR_NEW_WORKSPACES, waiting).await;
    // This is read before the heirs, because a Workspace leaves this list by becoming an heir.
    let undecided = without_state(run);
    if has_heir() {
        return Ok(true);
    }
    let is_in_bucket =
        record.state.as_ref().is_some_and(|it| matches!(it.backend.kind, BackendKind::S3(_)));
    let may_be_heir = |other: &&Arc<Watched>| {
        is_in_bucket
            && other.meta().deletion_timestamp.is_none()
            && !goes_with_namespace(run, other)
            && other.spec().is_ok_and(|theirs| seem_to_share_a_state(&run.spec, &theirs))
    };
    let Some(other) = undecided.iter().find(may_be_heir) else { return Ok(false) };
    Err(Reason::StateInUse.because(format!(
        "Nothing is destroyed while Workspace {} seems to name this state, and has yet to open \
         it. Mend or delete that one",
        path_of(other)
    )))
}

/// Says what remains, deletes what is stored for the Workspace, and removes its finalizer. Every
/// step can be repeated.
pub async fn release(
    run: &Run<'_>,
    session: &mut StateSession,
    status: &StatusWriter,
) -> Result<Outcome, Failure> {
    let (cx, heirs) = (run.cx, heirs(run, &session.record));
    let in_journal = session.only_in_journal().await?;
    match &session.record.state {
        Some(claimed) if claimed.has_resources => {
            let heir = heirs.first().map(|it| format!(", for Workspace {}", path_of(it)));
            let message =
                format!("Resources remain in {}{}", claimed.location, heir.unwrap_or_default());
            run.events.tell(Reason::Retained, &message).await;
            if run.namespace_is_terminating && heirs.is_empty() {
                cx.state_services.notices.leave(&session.record, in_journal.as_deref()).await?;
            }
        }
        Some(claimed) if gate::allows_writes(&run.spec) => {
            delete_if_empty_secret(run, claimed).await?
        }
        Some(_) | None => {}
    }
    if let Some(names) = state::list_interrupted(&session.record) {
        let message = format!(
            "These may exist, and are in no state: {names}. The next Workspace on this state will be told of them"
        );
        run.events.warn(Reason::Interrupted, &message).await;
    }
    if let Some(changes) = in_journal {
        let message = format!("{changes}. The next Workspace on this state will store them");
        run.events.warn(Reason::StateNotSaved, &message).await;
    }
    if let Some(place) = session.parked_in() {
        let message = format!("A state that was never saved remains in {place}");
        run.events.warn(Reason::StateNotSaved, &message).await;
    }
    cx.remove_directory_of(run.workspace).await;
    session.record.release(&cx.blobs).await?;
    heirs.iter().for_each(|heir| cx.fleet.wake(&path_of(heir)));
    status.set_finalizer(false).await?;
    Ok(Outcome::Released)
}

async fn delete_if_empty_secret(run: &Run<'_>, claimed: &ClaimedState) -> Result<(), Failure> {
    if claimed.backend.kind == BackendKind::Secret {
        let (cx, owner) = (run.cx, reference_to(run.workspace));
        let store = secret_store(&cx.client, &cx.namespace, &owner, &claimed.backend.workspace)?;
        if store.read().await.is_ok_and(|it| it.is_none_or(|it| it.managed_count() == 0)) {
            store.delete().await?;
        }
    }
    Ok(())
}

fn heirs(run: &Run<'_>, record: &Record) -> Vec<Arc<Watched>> {
    let mut heirs = state::heirs(&run.cx.state_services, &run.uid, record);
    heirs.retain(|heir| !goes_with_namespace(run, heir));
    heirs
}

/// The Workspaces that have neither claimed a state nor begun to wait for one.
fn without_state(run: &Run<'_>) -> Vec<Arc<Watched>> {
    let has_state = |record: &Record| record.state.is_some() || record.waits_for.is_some();
    let mut all = run.cx.fleet.all();
    all.retain(|it| run.cx.records.peek(&it.uid().unwrap_or_default(), has_state) != Some(true));
    all
}

fn goes_with_namespace(run: &Run<'_>, other: &Watched) -> bool {
    run.namespace_is_terminating && other.namespace().as_ref() == Some(&run.namespace)
}

/// It goes by the bucket and the key in the manifests, or else by the files that would name those.
fn seem_to_share_a_state(one: &WorkspaceSpec, other: &WorkspaceSpec) -> bool {
    let [a, b] = [one, other].map(|spec| spec.backend.clone().unwrap_or_default());
    let [a_s3, b_s3] = [a.s3, b.s3].map(|s3| s3.map_or((None, None), |it| (it.bucket, it.key)));
    let files =
        (&one.source, &one.path, a.config_files) == (&other.source, &other.path, b.config_files);
    one.workspace == other.workspace && a_s3 == b_s3 && (a_s3.1.is_some() || files)
}

/// Whether no run of this Workspace has come to an end yet.
fn awaits_first_result(workspace: &Watched) -> bool {
    let conditions = workspace.status::<WorkspaceStatus>().conditions;
    let ready = condition::find(&conditions, condition::READY);
    ready.is_none_or(|ready| ready.reason == Reason::Progressing.to_string())
}
