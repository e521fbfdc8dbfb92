//! Asks the forge which of a branch's new commits came from pull requests, and looks up what those
//! had shown before they were merged.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::managed::{Managed, forge_failed};
use super::members::Members;
use super::source::Snapshot;
use crate::api::{Failure, Reason};
use crate::forge::{Forge, PullRequest, Standing};
use crate::install::History;
use crate::operator::storage::{Ledger, Merge, Origin, Reviewer};
use crate::sandbox::Reads;
use crate::workspace::blocking;

/// Of more new commits than this, nobody asks where they came from.
const MAX_COMMITS: usize = 200;
/// How long a new commit is kept from the Workspaces for the forge's answer. After that they plan it,
/// and wait with their plans.
const PATIENCE: Duration = Duration::from_secs(15);
/// A forge moves the branch before it notes the merge. So one "no" does not settle it while any pull
/// request is open.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(2);
/// How long a forge may take, after it has noted a merge, to find that by its commit.
const LONGEST_LAG: SignedDuration = SignedDuration::from_mins(2);

/// The merges between the commit that `ledger` is traced to and the snapshot's. Their `order` is not set.
pub async fn merges(
    managed: &Managed<'_>,
    ledger: &Ledger,
    snapshot: &Snapshot,
    members: &Members,
    had_workspaces: bool,
) -> Result<Vec<Merge>, Failure> {
    let Some(settings) = &managed.spec.pull_requests else { return Ok(Vec::new()) };
    let earlier = match &ledger.traced_to {
        Some(earlier) if *earlier != snapshot.commit => earlier.clone(),
        // The Workspaces of an earlier Repository may have unreviewed merges waiting.
        None if ledger.head.is_none() && had_workspaces => return Ok(vec![untraceable()]),
        _ => return Ok(Vec::new()),
    };
    let tracing = async {
        let log = snapshot.log.clone();
        let commits = blocking(move || History(&log).since(&earlier, MAX_COMMITS)).await;
        let Some(commits) = commits.map_err(|it| Reason::InstallFailed.caused_by(it))? else {
            return Ok(vec![untraceable()]);
        };
        let (forge, mut merges) = (managed.forge(settings).await?, Vec::new());
        for merged in pull_requests_of(&*forge, ledger, snapshot.branch()?, &commits).await? {
            merges.push(describe(managed, &*forge, merged, snapshot, members).await?);
        }
        Ok(merges)
    };
    let is_new = ledger.head.as_ref().is_none_or(|head| head.commit != snapshot.commit);
    let limit = if is_new { PATIENCE } else { 20 * PATIENCE };
    let late = || Err(Reason::ForgeFailed.because("The forge is slow to answer"));
    tokio::time::timeout(limit, tracing).await.unwrap_or_else(|_| late())
}

/// Commits that may have changed anything, and that no review is known of.
pub fn untraceable() -> Merge {
    Merge { is_reported: true, ..Merge::default() }
}

async fn pull_requests_of(
    forge: &dyn Forge,
    ledger: &Ledger,
    branch: &str,
    commits: &[String],
) -> Result<Vec<PullRequest>, Failure> {
    let (mut found, mut pushed) = (Vec::new(), Vec::new());
    for commit in commits {
        let merged = forge.merged_by(commit, branch).await.map_err(forge_failed)?;
        pushed.extend(merged.is_none().then_some(commit));
        found.extend(merged);
    }
    if !pushed.is_empty() {
        let open = forge.open_pull_requests(branch).await.map_err(forge_failed)?;
        if !open.is_empty() {
            tokio::time::sleep(ASK_AGAIN_AFTER).await;
        }
        for commit in pushed {
            found.extend(forge.merged_by(commit, branch).await.map_err(forge_failed)?);
        }
        let traced = ledger.merges.iter().filter_map(|merge| Some(merge.origin.as_ref()?.number));
        let traced = BTreeSet::from_iter(traced.chain(found.iter().map(|it| it.number)));
        let is_open = |number: &&u64| open.iter().any(|it| it.number == **number);
        for number in ledger.pull_requests.difference(&traced).filter(|it| !is_open(it)) {
            check_not_just_merged(forge, *number, branch).await?;
        }
    }
    let mut seen = BTreeSet::new();
    found.retain(|merged| seen.insert(merged.number));
    Ok(found)
}

/// Fails if a pull request has just been merged, although no commit is said to be its own.
async fn check_not_just_merged(
    forge: &dyn Forge,
    number: u64,
    branch: &str,
) -> Result<(), Failure> {
    match forge.pull_request(number).await {
        Ok(PullRequest { standing: Standing::Merged { at }, base, .. })
            if base == branch && Timestamp::now().duration_since(at) < LONGEST_LAG =>
        {
            let message = format!("#{number} is merged, and the forge has yet to name its commits");
            Err(Reason::ForgeFailed.because(message))
        }
        // A pull request that was deleted has not been merged.
        Err(error) if error.is_transient() => Err(forge_failed(error)),
        _ => Ok(()),
    }
}

async fn describe(
    managed: &Managed<'_>,
    forge: &dyn Forge,
    merged: PullRequest,
    snapshot: &Snapshot,
    members: &Members,
) -> Result<Merge, Failure> {
    let asked =
        tokio::try_join!(forge.changed_files(merged.number), forge.approvals(merged.number));
    let (files, reviews) = asked.map_err(forge_failed)?;
    let post = managed.posts.lock().await.get(merged.number).await?;
    let shown = post.shown_before_merge(&merged);
    let mut workspaces = affected(managed, snapshot, members, files.clone()).await;
    let previewed =
        post.preview.iter().filter(|it| it.head == merged.head).flat_map(|it| &it.entries);
    workspaces
        .extend(previewed.map(|it| it.name.clone()).filter(|name| members.contains_key(name)));
    let mut bystanders = &dependents(managed, members, &workspaces) - &workspaces;
    workspaces.extend(bystanders.iter().cloned());
    bystanders.retain(|_| shown.is_some());
    let reviewers =
        reviews.into_iter().map(|it| Reviewer { name: it.reviewer, approved_at: it.at });
    let origin = Origin {
        repository: forge.repository().into(),
        number: merged.number,
        reviewers: reviewers.collect(),
        posted_at: shown.map(|it| it.at),
        url: merged.url.clone(),
        head: merged.head.clone(),
        author: merged.author.clone(),
    };
    let reviewed = shown.map(|it| it.plans.clone()).unwrap_or_default();
    Ok(Merge { origin: Some(origin), files, workspaces, bystanders, reviewed, ..Merge::default() })
}

/// The Workspaces that read any of `files`. One that has yet to plan is taken to read its folder.
async fn affected(
    managed: &Managed<'_>,
    snapshot: &Snapshot,
    members: &Members,
    files: Option<Vec<String>>,
) -> BTreeSet<String> {
    let Some(files) = files else { return members.keys().cloned().collect() };
    let mut reads = BTreeMap::from_iter(members.iter().map(|(name, member)| {
        let known = managed.peek(name, |record| record.reads.clone()).flatten();
        (name.clone(), known.unwrap_or_else(|| Reads::of_folder(&snapshot.subdir, &member.path)))
    }));
    let package = snapshot.package.clone();
    blocking(move || {
        reads.retain(|_, reads| reads.include_any(&files, &package));
        reads.into_keys().collect()
    })
    .await
}

/// What an upstream's apply brings a dependent to do follows from the merge too.
fn dependents(
    managed: &Managed<'_>,
    members: &Members,
    workspaces: &BTreeSet<String>,
) -> BTreeSet<String> {
    let paths = BTreeSet::from_iter(workspaces.iter().map(|name| managed.path_of(name)));
    let depends =
        |name: &&String| managed.peek(name, |it| !it.upstreams.is_disjoint(&paths)) == Some(true);
    members.keys().filter(depends).cloned().collect()
}
