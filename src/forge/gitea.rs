//! Gitea.

use async_trait::async_trait;
use http::Method;
use serde::Deserialize;

use super::address::commit_id;
use super::client::Client;
use super::error::if_found;
use super::repos_api::{self, Pull};
use super::{Comment, CommitStatus, Error, Forge, PullRequest, Review, Standing, open_into};

pub struct Gitea(pub Client);

#[derive(Deserialize)]
struct Reference {
    object: Object,
}

#[derive(Deserialize)]
struct Object {
    sha: String,
}

impl Gitea {
    /// The commit at `refs/pull/N/head`. It follows the branch after a delay, until the merge.
    async fn recorded_head(&self, number: u64) -> Result<String, Error> {
        let found: Vec<Reference> = self.0.get(&format!("git/refs/pull/{number}/head")).await?;
        found.into_iter().next().map(|it| it.object.sha).ok_or(Error::NotReady(number))
    }

    /// Gitea gives the tip of the branch as the head, even if that has moved on since the merge.
    async fn with_merged_head(&self, pull: Pull) -> Result<PullRequest, Error> {
        let mut pull = PullRequest::from(pull);
        if let Standing::Merged { .. } = pull.standing {
            pull.head = self.recorded_head(pull.number).await?;
        }
        Ok(pull)
    }
}

#[async_trait]
impl Forge for Gitea {
    async fn open_pull_requests(&self, base: &str) -> Result<Vec<PullRequest>, Error> {
        let query = [("state", "open"), ("base_branch", base)];
        let pulls: Vec<Pull> = self.0.list("pulls", &query).await?;
        Ok(open_into(pulls.into_iter().map(Into::into), base))
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest, Error> {
        self.with_merged_head(repos_api::pull(&self.0, number).await?).await
    }

    async fn merged_by(&self, commit: &str, base: &str) -> Result<Option<PullRequest>, Error> {
        let commit = commit_id(commit)?;
        let Some(pull) = if_found(self.0.get(&format!("commits/{commit}/pull")).await)? else {
            // The 404 means that there is none only if this login can see the commit.
            let brief = [("stat", "false"), ("files", "false"), ("verification", "false")];
            let url = self.0.url(&format!("git/commits/{commit}"), &brief);
            return self.0.send(Method::GET, &url, None).await.map(|_| None);
        };
        let pull = self.with_merged_head(pull).await?;
        Ok(super::first_merged([(true, pull)].into_iter(), base))
    }

    async fn changed_files(&self, number: u64) -> Result<Option<Vec<String>>, Error> {
        let recorded = self.recorded_head(number).await?;
        let pull = repos_api::pull(&self.0, number).await?;
        let (count, pull) = (pull.changed_files.unwrap_or(0), PullRequest::from(pull));
        // The list is made from the recorded head, but the count from the tip of the branch.
        let expected = match pull.standing {
            Standing::Open if pull.head == recorded => count,
            Standing::Open => return Err(Error::NotReady(number)),
            Standing::Closed | Standing::Merged { .. } => 0,
        };
        repos_api::changed_files(&self.0, number, expected).await
    }

    async fn approvals(&self, number: u64) -> Result<Vec<Review>, Error> {
        repos_api::approvals(&self.0, number).await
    }

    async fn write_comment(
        &self,
        number: u64,
        known: Option<u64>,
        marker: &str,
        body: &str,
    ) -> Result<Comment, Error> {
        repos_api::write_comment(&self.0, number, known, marker, body).await
    }

    async fn set_status(&self, commit: &str, status: &CommitStatus) -> Result<(), Error> {
        repos_api::set_status(&self.0, commit, status).await
    }

    fn repository(&self) -> &str {
        self.0.repository_identity()
    }

    fn head_ref(&self, number: u64) -> String {
        repos_api::head_ref(number)
    }

    fn comment_limit(&self) -> usize {
        repos_api::COMMENT_LIMIT
    }
}
