//! The loop that takes a Repository's Workspaces from one commit of the branch to the next.
//!
//! Which folders have gone, and which commits came from pull requests, goes into the ledger together
//! with the commit. Only then are the Workspaces written and woken.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};

use super::managed::Managed;
use super::members::{Assignment, Sighting, assign};
use super::source::Snapshot;
use super::status::set_failed;
use super::{trace, workspaces};
use crate::api::condition::{PULL_REQUESTS_READY, READY, is_true};
use crate::api::{
    Failure, FoundWorkspace, OnMerge, Reason, SkippedFolder, WorkspaceStatus, answered,
};
use crate::operator::storage::{Head, Ledger, Merge};
use crate::workspace::discovery::Skipped;
use crate::workspace::text::shorten;

/// A burst of webhooks leads to one sync in this time.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const WRITES_AT_ONCE: usize = 8;
const MAX_SKIPPED: usize = 500;
const MAX_REASON: usize = 400;
/// Beyond this many, the oldest merges are folded into one that approves nothing.
const MAX_MERGES: usize = 100;

/// It never returns.
pub async fn keep_syncing(managed: &Managed<'_>) {
    let mut failures = 0;
    loop {
        let request = managed.last_request();
        let synced = sync(managed).await;
        failures = if synced.is_ok() { 0 } else { failures + 1 };
        managed
            .status
            .update(|status, at| {
                status.last_handled_reconcile_at = request;
                synced.as_ref().err().inspect(|failure| set_failed(status, at, failure));
            })
            .await;
        let pause = match synced {
            Err(failure) if !failure.reason.stalls() => managed.pause_after(failures, &failure),
            _ => managed.interval,
        };
        tokio::time::sleep(SHORTEST_PAUSE).await;
        let pause = pause.saturating_sub(SHORTEST_PAUSE);
        let _ = tokio::time::timeout(pause, managed.ledger.wanted.notified()).await;
    }
}

async fn sync(managed: &Managed<'_>) -> Result<(), Failure> {
    let (last, names) = (managed.base.borrow().clone(), (&*managed.namespace, &*managed.name));
    let snapshot =
        Arc::new(Snapshot::take(managed.cx, names, &managed.spec, last.as_deref()).await?);
    let before = managed.ledger.read().await?;
    let members = match before.head {
        Some(_) => before.members.clone(),
        None => workspaces::left_behind(managed),
    };
    if snapshot.discovery.found.is_empty() && !members.is_empty() {
        managed.base.send_replace(Some(snapshot.clone()));
        list(managed, &before, &snapshot.discovery.skipped).await;
        return Err(nothing_found(
            &snapshot,
            ". The Workspaces stay at the last commit that had any",
        ));
    }

    let top = snapshot.top();
    let is_in_doubt = |path: &str| snapshot.discovery.is_in_doubt(path, &top);
    let sighting = Sighting {
        commit: &snapshot.commit,
        last_merge: before.last_merge,
        is_in_doubt: &is_in_doubt,
    };
    let neighbours = workspaces::neighbours(managed, &members);
    let mut assignment = assign(&members, &snapshot.discovery, &neighbours, &sighting);
    let traced =
        trace::merges(managed, &before, &snapshot, &assignment.members, !members.is_empty()).await;
    let ledger = managed.update_ledger(|ledger| {
        advance(managed, ledger, &snapshot, &assignment, traced.as_ref().ok().cloned());
    });
    let ledger = ledger.await?;

    let written = write_workspaces(managed, &mut assignment).await;
    wake(managed, &before, &ledger);
    managed.base.send_replace(Some(snapshot.clone()));
    list(managed, &ledger, &assignment.skipped).await;
    written?;
    traced.map_err(|it| it.context("cannot tell which commits came from pull requests"))?;
    if snapshot.discovery.found.is_empty() {
        return Err(nothing_found(&snapshot, ""));
    }
    let (found, skipped) = (assignment.wanted.len(), assignment.skipped.len());
    let removed = ledger.members.values().filter(|member| member.is_removed).count();
    let message =
        format!("Workspaces: {found} found, {removed} removed. Folders skipped: {skipped}");
    managed
        .status
        .update(|status, at| {
            status.observed_generation = at.generation;
            at.set_ready(&mut status.conditions, Some(true), None, Reason::Discovered, &message);
        })
        .await;
    Ok(())
}

/// Moves the ledger to the snapshot's commit. `merges` is absent if the forge could not be asked.
fn advance(
    managed: &Managed<'_>,
    ledger: &mut Ledger,
    snapshot: &Snapshot,
    assignment: &Assignment,
    merges: Option<Vec<Merge>>,
) {
    let (revision, commit) = (snapshot.revision.clone(), snapshot.commit.clone());
    let on_merge = managed.spec.pull_requests.as_ref().map(|it| it.on_merge);
    ledger.head = Some(Head { source: managed.spec.git.clone(), revision, commit: commit.clone() });
    ledger.holds_unreviewed = on_merge == Some(OnMerge::ApplyReviewed);
    ledger.members = assignment.members.clone();
    if let Some(merges) = merges {
        ledger.traced_to = on_merge.map(|_| commit);
        for merge in merges {
            // A Workspace's record may outlive the ledger, so a new ledger must not start from one.
            let now = jiff::Timestamp::now().as_millisecond().unsigned_abs();
            ledger.last_merge = now.max(ledger.last_merge + 1);
            ledger.merges.push(Merge { order: ledger.last_merge, ..merge });
        }
    }

    let settled = ledger.members.iter().map(|(name, member)| {
        managed
            .peek(name, |record| record.merges.settled)
            .unwrap_or_default()
            .max(member.joined_after)
    });
    let settled = settled.min().unwrap_or(u64::MAX);
    ledger
        .merges
        .retain(|merge| on_merge.is_some() && !(merge.is_reported && merge.order <= settled));
    if let Some(last) = ledger.merges.len().checked_sub(MAX_MERGES).filter(|excess| *excess > 0) {
        let untraceable = Merge { order: ledger.merges[last].order, ..trace::untraceable() };
        ledger.merges.splice(..=last, [untraceable]);
    }
}

/// A Workspace that the API server refuses is listed as skipped. Any other failure is returned.
async fn write_workspaces(
    managed: &Managed<'_>,
    assignment: &mut Assignment,
) -> Result<(), Failure> {
    let Assignment { members, wanted, skipped } = assignment;
    let writes = members.iter().map(async |(name, member)| {
        let written = match wanted.get(name) {
            Some(found) => workspaces::apply(managed, name, found).await,
            None if member.is_removed => {
                workspaces::mark_removed(managed, name, member.last_found.as_deref()).await
            }
            None => Ok(()),
        };
        written.err().map(|failure| (member.path.clone(), failure))
    });
    let failures: Vec<_> = stream::iter(writes).buffered(WRITES_AT_ONCE).collect().await;
    let mut result = Ok(());
    for (path, failure) in failures.into_iter().flatten() {
        let refusal = |error| [400, 422].iter().any(|code| answered(error, *code));
        match failure.cause::<kube::Error>().is_some_and(refusal) {
            true => skipped.push(Skipped { path, reason: failure.message, is_error: true }),
            false => result = Err(failure),
        }
    }
    result
}

fn wake(managed: &Managed<'_>, before: &Ledger, ledger: &Ledger) {
    let is_waiting = |it: &Ledger| it.holds_unreviewed && it.has_untraced_commits();
    let may_end_holds = before.head.is_none()
        || is_waiting(before) && !is_waiting(ledger)
        || before.holds_unreviewed && !ledger.holds_unreviewed;
    // A new Workspace runs by itself.
    for name in ledger.members.keys().filter(|name| managed.peek(name, |_| ()).is_some()) {
        let status = || managed.workspace(name).map(|it| it.status::<WorkspaceStatus>());
        // One that has yet to report on the last commit may be about to hold its plan.
        let has_no_hold = |status: WorkspaceStatus| {
            is_true(&status.conditions, READY)
                && status.last_attempted_revision
                    == before.head.as_ref().map(|it| it.revision.clone())
        };
        if may_end_holds && !status().is_some_and(has_no_hold) {
            managed.cx.fleet.wake(&managed.path_of(name));
        } else if before.head != ledger.head || before.last_merge != ledger.last_merge {
            managed.cx.fleet.wake_for_source(&managed.path_of(name));
        }
    }
}

async fn list(managed: &Managed<'_>, ledger: &Ledger, skipped: &[Skipped]) {
    let mut skipped = skipped.to_vec();
    skipped.sort_by_key(|it| (!it.is_error, it.path.clone()));
    let skipped = skipped.into_iter().take(MAX_SKIPPED);
    let skipped =
        skipped.map(|it| SkippedFolder { path: it.path, reason: shorten(&it.reason, MAX_REASON) });
    let workspaces = ledger.members.iter().map(|(name, member)| FoundWorkspace {
        name: name.clone(),
        path: member.path.clone(),
        removed: member.is_removed,
    });
    managed
        .status
        .update(|status, _| {
            status.revision = ledger.head.as_ref().map(|head| head.revision.clone());
            (status.workspaces, status.skipped) = (workspaces.collect(), skipped.collect());
            if managed.spec.pull_requests.is_none() {
                status.pull_requests.clear();
                status.conditions.retain(|it| it.type_ != PULL_REQUESTS_READY);
            }
        })
        .await;
}

fn nothing_found(snapshot: &Snapshot, more: &str) -> Failure {
    let first = snapshot.discovery.skipped.first();
    let why = first.map_or("No rule's paths match a module".into(), |it| {
        format!("{} is skipped: {}", it.path, it.reason)
    });
    Reason::NothingFound.because(format!("{} has no root module. {why}{more}", snapshot.revision))
}
