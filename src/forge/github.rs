//! GitHub and GitHub Enterprise.

use async_trait::async_trait;

use super::address::commit_id;
use super::client::Client;
use super::repos_api::{self, Pull};
use super::{Comment, CommitStatus, Error, Forge, PullRequest, Review, first_merged, open_into};

/// The list of a pull request's files ends here, without saying so.
const MAX_LISTED_FILES: usize = 3000;

pub struct GitHub(pub Client);

#[async_trait]
impl Forge for GitHub {
    async fn open_pull_requests(&self, base: &str) -> Result<Vec<PullRequest>, Error> {
        let pulls: Vec<Pull> = self.0.list("pulls", &[("state", "open"), ("base", base)]).await?;
        Ok(open_into(pulls.into_iter().map(Into::into), base))
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest, Error> {
        Ok(repos_api::pull(&self.0, number).await?.into())
    }

    async fn merged_by(&self, commit: &str, base: &str) -> Result<Option<PullRequest>, Error> {
        let path = format!("commits/{}/pulls", commit_id(commit)?);
        let pulls = self.0.list::<Pull>(&path, &[]).await?.into_iter();
        let pulls = pulls.map(|it| (it.merge_commit_sha.as_deref() == Some(commit), it.into()));
        Ok(first_merged(pulls, base))
    }

    async fn changed_files(&self, number: u64) -> Result<Option<Vec<String>>, Error> {
        match repos_api::pull(&self.0, number).await?.changed_files {
            Some(count) if count < MAX_LISTED_FILES => {
                repos_api::changed_files(&self.0, number, count).await
            }
            _ => Ok(None),
        }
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
