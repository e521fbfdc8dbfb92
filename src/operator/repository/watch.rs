//! Watches the Repositories, and keeps the loops of this shard's running.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{AbortHandle, LocalBoxFuture, abortable};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kube::{Resource, ResourceExt};

use super::managed::{Managed, Shared, Watched};
use super::status::Status;
use super::{pull_requests, results, sync};
use crate::api::{REPOSITORY, REQUESTED_AT, Reason, RepositorySpec, SHARD, Source, WorkspaceSpec};
use crate::forge::is_same_repository;
use crate::operator::fleet::path_of;
use crate::operator::optional_kind::{self, Change, path};
use crate::operator::reconcile::Context;

const AFTER_PANIC: Duration = Duration::from_mins(1);

/// The Repositories of all shards, by `NAMESPACE/NAME`.
struct Known<'a> {
    cx: &'a Context,
    shared: &'a Shared,
    all: HashMap<String, Entry<'a>>,
    loops: FuturesUnordered<LocalBoxFuture<'a, ()>>,
}

struct Entry<'a> {
    object: Watched,
    /// It is absent for a Repository of another shard, and for one whose spec cannot be read.
    running: Option<(Arc<Managed<'a>>, AbortHandle)>,
}

/// It never returns. Dropping it ends all the loops.
pub async fn run(cx: &Context) {
    let shared = Shared::new(cx).await;
    let mut known = Known { cx, shared: &shared, all: HashMap::new(), loops: Default::default() };
    let mut changes = optional_kind::changes(&cx.client, &cx.fleet);
    cx.fleet.until_listed().await;
    loop {
        tokio::select! {
            Some(change) = changes.next() => match change {
                Change::Applied(object) => known.apply(object),
                Change::Deleted(object) => known.remove(&path(&object)),
                Change::Listed => cx.ledgers.listed.cancel(),
            },
            Some(()) = known.loops.next() => {}
        }
    }
}

impl Known<'_> {
    fn apply(&mut self, object: Watched) {
        let (cx, path) = (self.cx, path(&object));
        let request = object.annotations().get(REQUESTED_AT);
        let before = self.all.get(&path).map(|it| it.object.annotations().get(REQUESTED_AT));
        if before.is_some_and(|before| before != request) {
            wake_plain_workspaces(cx, &object);
        }
        let intent = |it: &Watched| (it.meta().generation, it.labels().get(SHARD).cloned());
        if let Some(entry) =
            self.all.get_mut(&path).filter(|it| intent(&it.object) == intent(&object))
        {
            entry.running.iter().for_each(|(managed, _)| managed.request(request));
            entry.object = object;
            return;
        }
        self.all.remove(&path).into_iter().flat_map(|it| it.running).for_each(|it| it.1.abort());
        let mut running = None;
        if object.labels().get(SHARD).map_or("", String::as_str) == cx.args.shard {
            let ledger = cx.ledgers.open(&path, &object.uid().unwrap_or_default(), &cx.blobs);
            match Managed::new(cx, self.shared, &object, ledger).map(Arc::new) {
                Ok(managed) => {
                    let (loops, handle) = abortable(keep_running(managed.clone()));
                    self.loops.push(loops.map(drop).boxed_local());
                    running = Some((managed, handle));
                }
                Err(failure) => {
                    let status = Status::new(cx, &object);
                    self.loops.push(async move { status.fail(&failure).await }.boxed_local());
                }
            }
        } else {
            cx.ledgers.close(&path);
        }
        self.all.insert(path, Entry { object, running });
    }

    /// The Workspaces stay as they are.
    fn remove(&mut self, path: &str) {
        self.all.remove(path).into_iter().flat_map(|it| it.running).for_each(|it| it.1.abort());
        if let Some(ledger) = self.cx.ledgers.close(path) {
            let deleting = async move {
                let deleted = ledger.delete().await;
                deleted.unwrap_or_else(|it| {
                    tracing::warn!("a deleted Repository's ledger remains: {it}")
                });
            };
            self.loops.push(deleting.boxed_local());
        }
    }
}

async fn keep_running(managed: Arc<Managed<'_>>) {
    loop {
        let loops = async {
            tokio::join!(
                sync::keep_syncing(&managed),
                pull_requests::keep_planning(&managed),
                results::keep_reporting(&managed),
            )
        };
        let _ = AssertUnwindSafe(loops).catch_unwind().await;
        let failure = Reason::InternalError.because("Furrow hit a bug; see the operator's log");
        managed.status.fail(&failure).await;
        tokio::time::sleep(AFTER_PANIC).await;
    }
}

/// Wakes the Workspaces that name the Repository's URL as their own source.
fn wake_plain_workspaces(cx: &Context, repository: &Watched) {
    let Ok(RepositorySpec { git, .. }) = repository.spec() else { return };
    cx.fleet.note_push();
    for workspace in cx.own_workspaces().iter().filter(|it| !it.labels().contains_key(REPOSITORY)) {
        if let Ok(WorkspaceSpec { source: Source::Git(own), .. }) = workspace.spec()
            && is_same_repository(&own.url, &git.url)
        {
            cx.fleet.wake_for_source(&path_of(workspace));
        }
    }
}
