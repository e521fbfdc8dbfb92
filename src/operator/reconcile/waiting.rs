//! The steps of a run that may take long without changing anything. The status shows the delay, and
//! an edit, a suspension or a deletion does not have to wait for them.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use tokio::time::timeout;

use super::context::Context;
use super::run::Run;
use crate::api::Reason;
use crate::engine::Engine;
use crate::operator::fleet::Watched;
use crate::operator::leader::shard::shard_of;
use crate::operator::report::{Events, StatusWriter};
use crate::workspace::spec::interval;

/// How often a step that has not ended is looked at. A shorter wait is never shown.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The same for a place in the queue. After a mass edit, each look may cost a write for everybody.
const LOOK_AT_QUEUE_EVERY: Duration = Duration::from_secs(5);

/// Awaits the engine's `work`, which must end when the engine is interrupted. It interrupts the
/// engine as soon as the run is [outdated](Run::is_outdated).
pub async fn for_engine<T>(
    run: &Run<'_>,
    status: &mut StatusWriter,
    engine: &Engine,
    work: impl Future<Output = T>,
) -> T {
    let (mut work, waiting) = (pin!(work), engine.providers.waiting());
    loop {
        if let Ok(done) = timeout(LOOK_EVERY, &mut work).await {
            return done;
        }
        if run.is_outdated() {
            engine.interrupt.cancel();
        } else if run.cx.leadership.is_held().await {
            let why = waiting.borrow().map(|it| (Reason::WaitingForProviders, it.to_string()));
            status.delay(why, run.interval).await;
        }
    }
}

/// Awaits the `turn` of a Workspace whose run has not begun.
pub async fn in_queue<T>(cx: &Context, path: &str, turn: impl Future<Output = T>) -> T {
    let mut turn = pin!(turn);
    loop {
        if let Ok(done) = timeout(LOOK_AT_QUEUE_EVERY, &mut turn).await {
            return done;
        }
        if let Some(workspace) = cx.fleet.get(path)
            && cx.leadership.is_held().await
        {
            show_queued(cx, workspace).await;
        }
    }
}

async fn show_queued(cx: &Context, workspace: Arc<Watched>) {
    let uid = workspace.uid().unwrap_or_default();
    let is_new = workspace.meta().finalizers.is_none() && shard_of(&workspace) == cx.args.shard;
    let interval = workspace.spec().ok().and_then(|spec| interval(&spec).ok());
    let Some(interval) = interval.filter(|_| is_new || cx.records.is_ours(&uid)) else { return };
    let events = Arc::new(Events::new(cx.client.clone(), workspace.clone(), cx.namespace.clone()));
    let memory = cx.memories().remove(&uid);
    let mut status = StatusWriter::new(cx.client.clone(), workspace, events, memory);
    let why = "The run waits for its turn, because the operator is busy with other Workspaces.";
    status.delay(Some((Reason::Queued, why.into())), interval).await;
    cx.memories().insert(uid, status.into_memory());
}
