//! The loop that says, in the comment of each merged pull request, what has become of its Workspaces.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use kube::ResourceExt;

use super::comment::MergeResult;
use super::managed::Managed;
use super::posting::{render, write_comment};
use super::posts::Post;
use crate::api::condition::{READY, find};
use crate::api::{Failure, PullRequests, Reason, WorkspaceSpec, WorkspaceStatus};
use crate::operator::storage::{Ledger, Merge, Origin};

/// Looking costs no request.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Forges limit how often a comment may be written. While Workspaces still have to report, it is
/// written no more often than this.
const WHILE_WAITING: Duration = Duration::from_secs(20);

type Results = BTreeMap<String, MergeResult>;

/// It never returns.
pub async fn keep_reporting(managed: &Managed<'_>) {
    let Some(settings) = &managed.spec.pull_requests else { return std::future::pending().await };
    let (mut written, mut failures) = (HashMap::new(), 0);
    loop {
        let mut pause = LOOK_EVERY;
        match report_all(managed, settings, &mut written).await {
            Ok(()) => failures = 0,
            Err(failure) => {
                failures += 1;
                pause = pause.max(managed.pause_after(failures, &failure));
                managed.status.of_pull_requests(Err(&failure)).await;
            }
        }
        tokio::time::sleep(pause).await;
    }
}

/// `written` says when the comment of each merge was last written, or the merge first seen.
async fn report_all(
    managed: &Managed<'_>,
    settings: &PullRequests,
    written: &mut HashMap<u64, Instant>,
) -> Result<(), Failure> {
    let (ledger, mut result) = (managed.ledger.read().await?, Ok(()));
    written.retain(|order, _| ledger.merges.iter().any(|it| it.order == *order));
    for merge in ledger.merges.iter().filter(|merge| !merge.is_reported) {
        let Some(origin) = &merge.origin else { continue };
        let last = written.entry(merge.order).or_insert_with(Instant::now);
        let reported = report(managed, settings, &ledger, (merge, origin), last).await;
        result = result.and(reported.map_err(|it| it.context(format_args!("#{}", origin.number))));
    }
    result
}

async fn report(
    managed: &Managed<'_>,
    settings: &PullRequests,
    ledger: &Ledger,
    (merge, origin): (&Merge, &Origin),
    last_written: &mut Instant,
) -> Result<(), Failure> {
    let mut posts = managed.posts.lock().await;
    let before = posts.get(origin.number).await?;
    let results = Results::from_iter(merge.workspaces.iter().map(|name| {
        let earlier = before.results.get(name).cloned();
        let now = || result_of(managed, ledger, merge, name);
        let now =
            || now().filter(|now| !earlier.as_ref().is_some_and(|it| is_same_failure(it, now)));
        let result = earlier.clone().filter(MergeResult::is_final).or_else(now).or(earlier.clone());
        (name.clone(), result.unwrap_or(MergeResult::Waiting))
    }));
    let is_final = results.values().all(MergeResult::is_final);
    // Those that are held or have failed keep their dependents waiting, so they are told of at once.
    let is_stuck = |it: &MergeResult| matches!(it, MergeResult::Held(_) | MergeResult::Failed(_));
    let is_urgent = !results.values().any(|it| *it == MergeResult::Waiting)
        || results.values().any(is_stuck) && !before.results.values().any(is_stuck);
    if results != before.results && (is_urgent || last_written.elapsed() > WHILE_WAITING) {
        let (forge, post) =
            (managed.forge(settings).await?, Post { results, ..Post::clone(&before) });
        let text = render(managed, &*forge, &post, &origin.head).await?.text;
        let comment = write_comment(managed, &*forge, origin.number, &post, &text).await?;
        let comment = comment.map(|(comment, _)| comment).or(post.comment.clone());
        posts.update(origin.number, |it| *it = Post { comment, ..post }).await?;
        *last_written = Instant::now();
    }
    if is_final {
        let reported = |ledger: &mut Ledger| {
            let same = ledger.merges.iter_mut().filter(|it| it.order == merge.order);
            same.for_each(|it| it.is_reported = true);
        };
        managed.update_ledger(reported).await?;
        posts.delete(origin.number).await?;
    }
    Ok(())
}

/// It is `None` while the Workspace has yet to say anything of the latest commit.
fn result_of(
    managed: &Managed<'_>,
    ledger: &Ledger,
    merge: &Merge,
    name: &str,
) -> Option<MergeResult> {
    match ledger.members.get(name) {
        None => return Some(MergeResult::NothingToApply),
        Some(member) if member.is_removed => return Some(MergeResult::Removed),
        Some(_) => {}
    }
    let progress = managed.peek(name, |record| record.merges.clone())?;
    if progress.settled >= merge.order {
        let applied = progress.applied.get(&merge.order).cloned();
        return Some(applied.map_or(MergeResult::NothingToApply, MergeResult::Applied));
    }
    let workspace = managed.workspace(name)?;
    if workspace.spec::<WorkspaceSpec>().is_ok_and(|spec| spec.suspend) {
        return Some(MergeResult::Suspended);
    }
    let status = workspace.status::<WorkspaceStatus>();
    if status.last_attempted_revision.as_ref() != Some(&ledger.head.as_ref()?.revision) {
        return None;
    }
    let (ready, namespace) = (find(&status.conditions, READY)?, workspace.namespace()?);
    let is = |reason: Reason| ready.reason == reason.to_string();
    Some(if is(Reason::AwaitingApproval) {
        let approve = format!("kubectl furrow approve --namespace {namespace} {name}");
        MergeResult::Held(format!("{}\n\nTo read it and approve it: {approve}", ready.message))
    } else if is(Reason::OutsideWindow) || is(Reason::PolicyDenied) {
        MergeResult::Held(ready.message.clone())
    } else if is(Reason::Planned) {
        MergeResult::NeverApplies
    } else if ready.status == "False" && !is(Reason::DependencyNotReady) {
        MergeResult::Failed(format!("{}: {}", ready.reason, ready.message))
    } else {
        return None;
    })
}

/// The message of each attempt may have another request id, so only the reasons are compared.
fn is_same_failure(one: &MergeResult, other: &MergeResult) -> bool {
    let (MergeResult::Failed(one), MergeResult::Failed(other)) = (one, other) else { return false };
    one.split(':').next() == other.split(':').next()
}
