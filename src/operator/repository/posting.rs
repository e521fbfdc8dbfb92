//! Writes a pull request's comment and its commit status, each only when it has changed.

use jiff::Timestamp;

use super::comment::{self, Comment, Rendered};
use super::managed::{Managed, forge_failed};
use super::posts::{Post, Preview, Shown};
use crate::api::{Failure, OnMerge};
use crate::forge::{CommitState, CommitStatus, Forge, PullRequest, Standing};
use crate::workspace::digest::{Digest, short_digest};

/// Nobody reads a longer comment, whatever the forge would take.
const MAX_COMMENT: usize = 256 << 10;

/// Writes the comment if its text has changed, and records which plans it shows.
pub async fn post_plans(
    managed: &Managed<'_>,
    forge: &dyn Forge,
    open: &PullRequest,
) -> Result<(), Failure> {
    let mut posts = managed.posts.lock().await;
    let post = posts.get(open.number).await?;
    let Some(preview) = post.preview.as_ref().filter(|_| post.results.is_empty()) else {
        return Ok(());
    };
    if preview.entries.is_empty() && preview.obstacle.is_none() && post.comment.is_none() {
        return Ok(());
    }
    let Rendered { text, listed } = render(managed, forge, &post, &preview.head).await?;
    let Some((comment, at)) = write_comment(managed, forge, open.number, &post, &text).await?
    else {
        return Ok(());
    };
    let was_open =
        forge.pull_request(open.number).await.is_ok_and(|it| it.standing == Standing::Open);
    let mut plans = preview.plans.clone();
    plans.retain(|name, plan| listed.contains(name) || plan.is_empty());
    let shown = Shown { head: preview.head.clone(), plans, at, was_open };
    let recording = posts.update(open.number, |post| {
        post.comment = Some(comment);
        post.note_shown(shown);
    });
    recording.await.map(drop)
}

/// The comment as `post` has it. Its plans are left out unless they are for `head`.
pub async fn render(
    managed: &Managed<'_>,
    forge: &dyn Forge,
    post: &Post,
    head: &str,
) -> Result<Rendered, Failure> {
    let none = Preview::default();
    let preview = post.preview.as_ref().filter(|it| it.head == head).unwrap_or(&none);
    let mut fingerprint = Digest::new(&managed.ledger.read().await?.key, "plans");
    fingerprint.json(&preview.plans);
    let comment = Comment {
        repository: &managed.path_of(&managed.name),
        head,
        obstacle: preview.obstacle.as_deref(),
        entries: &preview.entries,
        fingerprint: &fingerprint.finish()[..8],
        approves: managed
            .spec
            .pull_requests
            .as_ref()
            .is_some_and(|it| it.on_merge == OnMerge::ApplyReviewed),
        results: &post.results,
        console: managed.cx.args.console_url.as_ref(),
    };
    Ok(comment.render(forge.comment_limit().min(MAX_COMMENT)))
}

/// Returns what `Post::comment` becomes, and the time of the write. It is `None` if the comment has
/// this text already.
pub async fn write_comment(
    managed: &Managed<'_>,
    forge: &dyn Forge,
    number: u64,
    post: &Post,
    text: &str,
) -> Result<Option<((u64, String), Timestamp)>, Failure> {
    let digest = short_digest("comment", text);
    if post.comment.as_ref().is_some_and(|(_, written)| *written == digest) {
        return Ok(None);
    }
    managed.cx.leadership.check().await?;
    let (known, marker) =
        (post.comment.as_ref().map(|it| it.0), comment::marker(&managed.path_of(&managed.name)));
    let written = forge.write_comment(number, known, &marker, text).await.map_err(forge_failed)?;
    Ok(Some(((written.id, digest), written.written_at)))
}

pub async fn set_status(
    managed: &Managed<'_>,
    forge: &dyn Forge,
    open: &PullRequest,
    state: CommitState,
    description: &str,
) -> Result<(), Failure> {
    let digest = Some(short_digest(&open.head, description));
    if managed.posts.lock().await.get(open.number).await?.status == digest {
        return Ok(());
    }
    let context = format!("furrow/{}", managed.path_of(&managed.name));
    let status = CommitStatus {
        context,
        state,
        description: description.into(),
        url: Some(open.url.clone()),
    };
    managed.cx.leadership.check().await?;
    forge.set_status(&open.head, &status).await.map_err(forge_failed)?;
    managed.posts.lock().await.update(open.number, |post| post.status = digest).await.map(drop)
}
