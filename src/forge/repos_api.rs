//! What GitHub and Gitea have in common under `/repos/OWNER/NAME`.

use std::collections::{BTreeMap, BTreeSet};

use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::address::commit_id;
use super::client::Client;
use super::error::if_found;
use super::{Comment, CommitState, CommitStatus, Error, PullRequest, Review, Standing, fit};

/// GitHub takes 65,536 characters, and Gitea more.
pub const COMMENT_LIMIT: usize = 65_535;

#[derive(Deserialize)]
pub struct Pull {
    number: u64,
    title: String,
    html_url: String,
    user: Option<User>,
    state: String,
    merged_at: Option<Timestamp>,
    pub merge_commit_sha: Option<String>,
    /// GitHub leaves this out of lists.
    pub changed_files: Option<usize>,
    head: Branch,
    base: Branch,
}

#[derive(Deserialize)]
struct Branch {
    #[serde(rename = "ref")]
    name: String,
    sha: String,
    repo: Option<Repository>,
}

#[derive(Deserialize, PartialEq)]
struct Repository {
    id: i64,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct ChangedFile {
    filename: String,
    previous_filename: Option<String>,
}

#[derive(Deserialize)]
struct PullReview {
    /// Gitea's word for a review by somebody who may write to the repository.
    official: Option<bool>,
    /// What the reviewer is to the repository, on GitHub.
    author_association: Option<String>,
    user: Option<User>,
    state: String,
    submitted_at: Option<Timestamp>,
    /// Gitea has this flag where GitHub has the state `DISMISSED`.
    #[serde(default)]
    dismissed: bool,
}

#[derive(Deserialize)]
struct IssueComment {
    id: u64,
    user: Option<User>,
    body: Option<String>,
    updated_at: Timestamp,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        Self {
            number: pull.number,
            title: pull.title,
            url: pull.html_url,
            author: pull.user.map_or_else(|| "ghost".into(), |it| it.login),
            is_fork: pull.head.repo.is_none() || pull.head.repo != pull.base.repo,
            head: pull.head.sha,
            base: pull.base.name,
            standing: match pull.merged_at {
                Some(at) => Standing::Merged { at },
                None if pull.state == "open" => Standing::Open,
                None => Standing::Closed,
            },
        }
    }
}

pub async fn pull(client: &Client, number: u64) -> Result<Pull, Error> {
    client.get(&format!("pulls/{number}")).await
}

/// `expected` is how many files the pull request says that it changes.
pub async fn changed_files(
    client: &Client,
    number: u64,
    expected: usize,
) -> Result<Option<Vec<String>>, Error> {
    let files: Vec<ChangedFile> = match client.list(&format!("pulls/{number}/files"), &[]).await {
        Err(Error::TooLarge { .. }) => return Ok(None),
        // The pull request was there a moment ago, so its diff is still being made.
        other => if_found(other)?.ok_or(Error::NotReady(number))?,
    };
    let is_whole = files.len() >= expected;
    let paths = files.into_iter().flat_map(|it| [Some(it.filename), it.previous_filename]);
    let paths: BTreeSet<_> = paths.flatten().filter(|it| !it.is_empty()).collect();
    Ok(is_whole.then(|| Vec::from_iter(paths)))
}

pub async fn approvals(client: &Client, number: u64) -> Result<Vec<Review>, Error> {
    let mut reviews: Vec<PullReview> = client.list(&format!("pulls/{number}/reviews"), &[]).await?;
    reviews.sort_by_key(|it| it.submitted_at);
    let mut standing = BTreeMap::new();
    for review in reviews {
        let association = review.author_association.as_deref();
        let is_member = review.official == Some(true)
            || matches!(association, Some("OWNER" | "MEMBER" | "COLLABORATOR"));
        let (Some(user), Some(at)) = (review.user, review.submitted_at) else { continue };
        match review.state.as_str() {
            "APPROVED" if !review.dismissed && is_member && !user.login.ends_with("[bot]") => {
                standing.insert(user.login, at)
            }
            "APPROVED" | "DISMISSED" | "CHANGES_REQUESTED" | "REQUEST_CHANGES" => {
                standing.remove(&user.login)
            }
            _ => None,
        };
    }
    Ok(standing.into_iter().map(|(reviewer, at)| Review { reviewer, at }).collect())
}

pub async fn write_comment(
    client: &Client,
    number: u64,
    known: Option<u64>,
    marker: &str,
    body: &str,
) -> Result<Comment, Error> {
    let (body, comments) = (&json!({"body": body}), format!("issues/{number}/comments"));
    let written = |it: IssueComment| Comment { id: it.id, written_at: it.updated_at };
    let edit = |id: u64| async move {
        client.write(Method::PATCH, &format!("issues/comments/{id}"), body).await.map(written)
    };
    if let Some(id) = known
        && let Some(comment) = if_found(edit(id).await)?
    {
        return Ok(comment);
    }
    let login = client.own_login().await?;
    let own = client.list::<IssueComment>(&comments, &[]).await?.into_iter().find(|it| {
        it.user.as_ref().is_some_and(|user| user.login == login)
            && it.body.as_ref().is_some_and(|text| text.starts_with(marker))
    });
    match own {
        Some(comment) => edit(comment.id).await,
        None => client.write(Method::POST, &comments, body).await.map(written),
    }
}

pub async fn set_status(client: &Client, commit: &str, status: &CommitStatus) -> Result<(), Error> {
    let body = json!({
        "context": fit(&status.context, 255),
        "description": fit(&status.description, 140),
        "target_url": status.url,
        "state": match status.state {
            CommitState::Pending => "pending",
            CommitState::Success => "success",
            CommitState::Failure => "failure",
        },
    });
    let path = format!("statuses/{}", commit_id(commit)?);
    client.write::<IgnoredAny>(Method::POST, &path, &body).await.map(drop)
}

pub fn head_ref(number: u64) -> String {
    format!("refs/pull/{number}/head")
}
