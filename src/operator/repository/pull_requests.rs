//! The loop that plans a Repository's open pull requests, and keeps their comments and statuses current.
//!
//! Each step is recorded before the next, and each pass does whatever is still missing. So a forge that
//! fails, or a restart, only delays a comment.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};

use super::basis::States;
use super::comment;
use super::managed::{Managed, forge_failed};
use super::posting::{post_plans, set_status};
use super::posts::{Post, Preview};
use super::preview::preview;
use super::source::Snapshot;
use crate::api::{Failure, OpenPullRequest, PullRequests};
use crate::back_off::BackOff;
use crate::forge::{CommitState, Forge, PullRequest, Standing};
use crate::workspace::text::shorten;

const PULL_REQUESTS_AT_ONCE: usize = 3;
const REPLAN: BackOff = BackOff::new(Duration::from_secs(5), Duration::from_mins(30));
/// A head whose plans have begun this often without coming to an end may be what crashes the operator.
const MAX_UNFINISHED: u32 = 4;
/// How long the post of a merged pull request waits for a commit to be traced to it.
const KEEP_MERGED: SignedDuration = SignedDuration::from_hours(7 * 24);
const MAX_IN_STATUS: usize = 100;
const FORK: &str = "Not planned, because it comes from a fork";

/// It never returns.
pub async fn keep_planning(managed: &Managed<'_>) {
    let Some(settings) = &managed.spec.pull_requests else { return std::future::pending().await };
    let (mut base, mut failures) = (managed.base.subscribe(), 0);
    let _ = base.wait_for(Option::is_some).await;
    loop {
        base.mark_unchanged();
        let passed = pass(managed, settings).await;
        managed.status.of_pull_requests(passed.as_ref().map(drop)).await;
        failures = if passed.is_ok() { 0 } else { failures + 1 };
        let pause = passed.err().map_or(Duration::MAX, |it| managed.pause_after(failures, &it));
        let _ = tokio::time::timeout(pause, base.changed()).await;
    }
}

async fn pass(managed: &Managed<'_>, settings: &PullRequests) -> Result<(), Failure> {
    let (forge, branch) = (managed.forge(settings).await?, latest(managed).branch()?.to_owned());
    let mut open = forge.open_pull_requests(&branch).await.map_err(forge_failed)?;
    // Somebody waits for the plans of a new head. Plans that are only made again come after those.
    let mut planned = Vec::new();
    for it in &open {
        let post = managed.posts.lock().await.get(it.number).await?;
        planned.extend(post.preview.as_ref().filter(|old| old.head == it.head).map(|_| it.number));
    }
    open.sort_by_key(|it| (planned.contains(&it.number), it.number));
    let tending = open.iter().map(async |it| tend(managed, &*forge, it).await);
    let tended: Vec<_> =
        stream::iter(tending).buffer_unordered(PULL_REQUESTS_AT_ONCE).collect().await;
    list(managed, &open).await?;
    forget_closed(managed, &*forge, &open, &branch).await?;
    tended.into_iter().collect()
}

async fn tend(managed: &Managed<'_>, forge: &dyn Forge, open: &PullRequest) -> Result<(), Failure> {
    let about = |failure: Failure| failure.context(format_args!("#{}", open.number));
    if open.is_fork {
        return match set_status(managed, forge, open, CommitState::Pending, FORK).await {
            // A forge may keep a fork's commits from its parent's statuses.
            Err(it) if it.cause::<crate::forge::Error>().is_some_and(|it| !it.is_transient()) => {
                Ok(())
            }
            set => set.map_err(about),
        };
    }
    let tending = async {
        let post = managed.posts.lock().await.get(open.number).await?;
        let post = plan_if_due(managed, forge, open, post).await?;
        let Some(preview) = post.preview.as_ref().filter(|it| it.head == open.head) else {
            return Ok(());
        };
        post_plans(managed, forge, open).await?;
        let has_failed =
            preview.obstacle.is_some() || preview.entries.iter().any(|it| it.finding.is_failure());
        let state = if has_failed { CommitState::Failure } else { CommitState::Success };
        set_status(managed, forge, open, state, &summary(preview)).await
    };
    tending.await.map_err(about)
}

/// Plans the pull request unless its preview still holds, and returns its post as it is then.
async fn plan_if_due(
    managed: &Managed<'_>,
    forge: &dyn Forge,
    open: &PullRequest,
    post: Arc<Post>,
) -> Result<Arc<Post>, Failure> {
    let (base, before) = (latest(managed), post.preview.as_ref().filter(|it| it.head == open.head));
    let states = States::now(managed).await?;
    let is_same = |it: &&Preview| it.basis == states.basis(managed, &base, it);
    let retry = before.filter(is_same).map(|it| it.retry);
    if retry.is_some_and(|retry| retry.is_none_or(|(_, due)| Timestamp::now() < due)) {
        return Ok(post);
    }
    if before.is_none() {
        set_status(managed, forge, open, CommitState::Pending, "Planning").await?;
    }
    let unfinished = post.unfinished.as_ref().filter(|it| it.0 == open.head).map_or(0, |it| it.1);
    let (mut preview, may_pass) = if unfinished < MAX_UNFINISHED {
        let begun = Some((open.head.clone(), unfinished + 1));
        managed.posts.lock().await.update(open.number, |post| post.unfinished = begun).await?;
        let planned = preview(managed, &base, forge.head_ref(open.number), &open.head).await;
        planned.unwrap_or_else(|failure| (obstructed(open, failure.message), true))
    } else {
        let why =
            "The operator has stopped each time it planned this commit. Push another to try again.";
        (obstructed(open, why.into()), false)
    };
    let failures = retry.flatten().map_or(1, |(failures, _)| failures + 1);
    preview.retry = may_pass.then(|| (failures, Timestamp::now() + REPLAN.after(failures)));
    preview.basis = states.basis(managed, &base, &preview);

    // Once it is merged, its plans would be made from a base that has the change already.
    let mut posts = managed.posts.lock().await;
    let now = forge.pull_request(open.number).await;
    let is_current =
        now.as_ref().is_ok_and(|it| it.standing == Standing::Open && it.head == open.head);
    let post = posts.update(open.number, |post| {
        post.unfinished.take_if(|_| unfinished < MAX_UNFINISHED);
        if is_current {
            post.preview = Some(preview);
        }
    });
    let post = post.await?;
    now.map(|_| post).map_err(forge_failed)
}

/// Drops the posts of pull requests that were closed without a merge. A merged one's post goes once its
/// results are reported.
async fn forget_closed(
    managed: &Managed<'_>,
    forge: &dyn Forge,
    open: &[PullRequest],
    branch: &str,
) -> Result<(), Failure> {
    let ledger = managed.ledger.read().await?;
    let merging =
        ledger.merges.iter().filter(|it| !it.is_reported).filter_map(|it| it.origin.as_ref());
    let kept = Vec::from_iter(merging.map(|it| it.number).chain(open.iter().map(|it| it.number)));
    for number in ledger.pull_requests.iter().filter(|it| !kept.contains(it)) {
        let is_needed = match forge.pull_request(*number).await {
            Ok(PullRequest { standing: Standing::Merged { at }, base, .. }) => {
                base == branch && Timestamp::now().duration_since(at) < KEEP_MERGED
            }
            Ok(other) => other.standing == Standing::Open && other.base == branch,
            Err(error) if error.is_transient() => return Err(forge_failed(error)),
            Err(_) => false,
        };
        if !is_needed {
            managed.posts.lock().await.delete(*number).await?;
        }
    }
    Ok(())
}

async fn list(managed: &Managed<'_>, open: &[PullRequest]) -> Result<(), Failure> {
    let mut listed = Vec::new();
    for it in open.iter().take(MAX_IN_STATUS) {
        let post = managed.posts.lock().await.get(it.number).await?;
        let preview = post.preview.as_ref().filter(|preview| preview.head == it.head);
        let entries = preview.iter().flat_map(|it| &it.entries).take(MAX_IN_STATUS);
        listed.push(OpenPullRequest {
            number: it.number,
            url: it.url.clone(),
            title: shorten(&it.title, 200),
            head: it.head.clone(),
            summary: preview
                .map_or(if it.is_fork { FORK } else { "Not planned yet" }.into(), summary),
            workspaces: entries.map(|entry| entry.name.clone()).collect(),
        });
    }
    listed.sort_by_key(|it| it.number);
    managed.status.update(|status, _| status.pull_requests = listed).await;
    Ok(())
}

fn summary(preview: &Preview) -> String {
    match preview.obstacle {
        Some(_) => "Nothing was planned. The comment says why".into(),
        None => comment::summary(&preview.entries),
    }
}

fn obstructed(open: &PullRequest, why: String) -> Preview {
    Preview { head: open.head.clone(), obstacle: Some(why), ..Preview::default() }
}

fn latest(managed: &Managed<'_>) -> Arc<Snapshot> {
    managed.base.borrow().clone().expect("pull requests are looked at only after the first sync")
}
