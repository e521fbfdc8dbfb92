//! GitLab, whose merge requests stand for pull requests and whose notes stand for comments.

use std::collections::BTreeSet;

use async_trait::async_trait;
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::address::commit_id;
use super::client::Client;
use super::error::if_found;
use super::{
    Comment, CommitState, CommitStatus, Error, Forge, PullRequest, Review, Standing, first_merged,
    fit, open_into,
};

/// A note holds a million characters. The rest is room for [`without_quick_actions`].
const COMMENT_LIMIT: usize = 500_000;
const STATUS_FIELD_LIMIT: usize = 255;

pub struct GitLab(pub Client);

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    title: String,
    web_url: String,
    author: Option<User>,
    /// It is `locked` while the merge is under way.
    state: String,
    /// It is missing until GitLab has prepared the merge request.
    sha: Option<String>,
    target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: u64,
    merged_at: Option<Timestamp>,
    updated_at: Timestamp,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    /// A number, followed by `+` if GitLab has dropped some files.
    changes_count: Option<String>,
}

#[derive(Deserialize)]
struct User {
    username: String,
}

#[derive(Deserialize)]
struct Diff {
    old_path: String,
    new_path: String,
}

#[derive(Deserialize)]
struct Approvals {
    approved_by: Vec<Approval>,
}

#[derive(Deserialize)]
struct Approval {
    user: User,
    /// Older versions leave this out.
    approved_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    author: User,
    body: String,
    /// Whether GitLab wrote it, to record something that the author did.
    system: bool,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct Commit {
    last_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    #[serde(rename = "ref")]
    git_ref: String,
}

impl From<MergeRequest> for PullRequest {
    fn from(request: MergeRequest) -> Self {
        Self {
            number: request.iid,
            title: request.title,
            url: request.web_url,
            author: request.author.map_or_else(|| "ghost".into(), |it| it.username),
            head: request.sha.unwrap_or_default(),
            base: request.target_branch,
            is_fork: request.source_project_id != Some(request.target_project_id),
            standing: match request.state.as_str() {
                "opened" | "locked" => Standing::Open,
                "merged" => {
                    Standing::Merged { at: request.merged_at.unwrap_or(request.updated_at) }
                }
                _ => Standing::Closed,
            },
        }
    }
}

impl GitLab {
    async fn merge_request(&self, number: u64) -> Result<MergeRequest, Error> {
        self.0.get(&format!("merge_requests/{number}")).await
    }

    async fn merge_requests_with(&self, commit: &str) -> Result<Vec<MergeRequest>, Error> {
        self.0.list(&format!("repository/commits/{}/merge_requests", commit_id(commit)?), &[]).await
    }

    async fn notes(&self, number: u64) -> Result<Vec<Note>, Error> {
        self.0.list(&format!("merge_requests/{number}/notes"), &[("sort", "asc")]).await
    }
}

/// GitLab gives such names to the users behind access tokens and service accounts.
fn is_bot(name: &str) -> bool {
    name.starts_with("service_account_")
        || name.contains("_bot") && ["project_", "group_"].iter().any(|it| name.starts_with(it))
}

#[async_trait]
impl Forge for GitLab {
    async fn open_pull_requests(&self, base: &str) -> Result<Vec<PullRequest>, Error> {
        let query = [("state", "opened"), ("target_branch", base)];
        let requests = self.0.list::<MergeRequest>("merge_requests", &query).await?.into_iter();
        Ok(open_into(requests.filter(|it| it.sha.is_some()).map(Into::into), base))
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest, Error> {
        let request = self.merge_request(number).await?;
        if request.sha.is_none() && request.state == "opened" {
            return Err(Error::NotReady(number));
        }
        Ok(request.into())
    }

    async fn merged_by(&self, commit: &str, base: &str) -> Result<Option<PullRequest>, Error> {
        let requests = self.merge_requests_with(commit).await?;
        let merging = requests.iter().find(|it| it.state == "locked" && it.target_branch == base);
        if let Some(request) = merging {
            return Err(Error::NotReady(request.iid));
        }
        let requests = requests.into_iter().map(|it| {
            // A fast-forward makes no commit of its own.
            let last =
                [&it.merge_commit_sha, &it.squash_commit_sha, &it.sha].into_iter().flatten().next();
            (last.is_some_and(|last| last == commit), it.into())
        });
        Ok(first_merged(requests, base))
    }

    async fn changed_files(&self, number: u64) -> Result<Option<Vec<String>>, Error> {
        // The count is missing both for an empty diff and for one that is still being made.
        let count = self.merge_request(number).await?.changes_count;
        let Some(count) = count.and_then(|it| it.parse::<usize>().ok()) else { return Ok(None) };
        let path = format!("merge_requests/{number}/diffs");
        let diffs: Vec<Diff> = match self.0.list(&path, &[]).await {
            Err(Error::TooLarge { .. }) => return Ok(None),
            other => other?,
        };
        let is_whole = diffs.len() >= count;
        let paths =
            BTreeSet::from_iter(diffs.into_iter().flat_map(|it| [it.old_path, it.new_path]));
        Ok(is_whole.then(|| Vec::from_iter(paths)))
    }

    async fn approvals(&self, number: u64) -> Result<Vec<Review>, Error> {
        let Approvals { approved_by } =
            self.0.get(&format!("merge_requests/{number}/approvals")).await?;
        let lacks_times = approved_by.iter().any(|it| it.approved_at.is_none());
        let notes = if lacks_times { self.notes(number).await? } else { Vec::new() };
        let people = approved_by.into_iter().filter(|it| !is_bot(&it.user.username));
        let reviews = people.map(|Approval { user, approved_at }| {
            let noted = notes.iter().rfind(|it| {
                it.system
                    && it.author.username == user.username
                    && it.body == "approved this merge request"
            });
            let at =
                approved_at.or(noted.map(|it| it.created_at)).ok_or(Error::NotReady(number))?;
            Ok(Review { reviewer: user.username, at })
        });
        let mut reviews = reviews.collect::<Result<Vec<_>, Error>>()?;
        reviews.sort_by(|a, b| a.reviewer.cmp(&b.reviewer));
        Ok(reviews)
    }

    async fn write_comment(
        &self,
        number: u64,
        known: Option<u64>,
        marker: &str,
        body: &str,
    ) -> Result<Comment, Error> {
        let body = &json!({"body": without_quick_actions(body)});
        let notes = &format!("merge_requests/{number}/notes");
        let written = |it: Note| Comment { id: it.id, written_at: it.updated_at };
        let edit = |id: u64| async move {
            self.0.write(Method::PUT, &format!("{notes}/{id}"), body).await.map(written)
        };
        if let Some(id) = known
            && let Some(comment) = if_found(edit(id).await)?
        {
            return Ok(comment);
        }
        let login = self.0.own_login().await?;
        let is_own =
            |it: &Note| !it.system && it.author.username == login && it.body.starts_with(marker);
        match self.notes(number).await?.into_iter().find(is_own) {
            Some(note) => edit(note.id).await,
            None => self.0.write(Method::POST, notes, body).await.map(written),
        }
    }

    async fn set_status(&self, commit: &str, status: &CommitStatus) -> Result<(), Error> {
        let commit = commit_id(commit)?;
        let mut body = json!({
            "name": fit(&status.context, STATUS_FIELD_LIMIT),
            "description": fit(&status.description, STATUS_FIELD_LIMIT),
            "state": match status.state {
                CommitState::Pending => "pending",
                CommitState::Success => "success",
                CommitState::Failure => "failed",
            },
        });
        if let Some(url) = status.url.as_ref().filter(|it| it.len() <= STATUS_FIELD_LIMIT) {
            body["target_url"] = json!(url);
        }
        // A status outside the commit's pipeline would start a second one, which hides the first.
        let Commit { last_pipeline } = self.0.get(&format!("repository/commits/{commit}")).await?;
        if let Some(Pipeline { id, git_ref }) = last_pipeline {
            body["pipeline_id"] = id.into();
            body["ref"] = git_ref.into();
        }
        let path = format!("statuses/{commit}");
        let mut result = self.0.write::<IgnoredAny>(Method::POST, &path, &body).await;
        // GitLab looks for a branch that holds the commit, and a fork's commit is on none.
        if result.as_ref().is_err_and(|it| it.has_status(404))
            && let Some(request) = self.merge_requests_with(commit).await?.first()
        {
            body["ref"] = self.head_ref(request.iid).into();
            result = self.0.write(Method::POST, &path, &body).await;
        }
        match result {
            // A status that is already pending cannot be set to pending, and keeps its description.
            Err(Error::Status { message, .. })
                if status.state == CommitState::Pending
                    && message.starts_with("Cannot transition status") =>
            {
                Ok(())
            }
            other => other.map(drop),
        }
    }

    fn repository(&self) -> &str {
        self.0.repository_identity()
    }

    fn head_ref(&self, number: u64) -> String {
        format!("refs/merge-requests/{number}/head")
    }

    fn comment_limit(&self) -> usize {
        COMMENT_LIMIT
    }
}

/// GitLab runs a line such as `/merge` as a command of the note's author, and a plan can quote
/// text that anybody wrote. An indented line is only text.
fn without_quick_actions(body: &str) -> String {
    body.replace('\r', "").replace("\n/", "\n /")
}
