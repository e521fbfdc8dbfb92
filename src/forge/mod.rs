//! GitHub, GitLab and Gitea behind one trait.
//!
//! A client never waits for a forge to recover: the caller retries, guided by
//! [`Error::is_transient`] and [`Error::retry_after`]. Keep a client between calls, because it
//! remembers rate limits, an App's token and the replies that make polling free.

mod address;
mod app;
mod client;
mod error;
mod gitea;
mod github;
mod gitlab;
mod rate_limit;
mod replies;
mod repos_api;
mod transport;
pub mod webhook;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;

pub use address::is_same_repository;
pub use error::Error;

use crate::api::ForgeKind;
use crate::install::{Environment, Hosts};
use address::Address;
use client::Client;

/// Which repository to talk about, and as whom.
#[derive(Clone)]
pub struct Settings {
    pub kind: ForgeKind,
    pub git_url: String,
    /// By default it is derived from `git_url`.
    pub api_url: Option<String>,
    pub login: Login,
    /// The API's host must be among these.
    pub hosts: Hosts,
    /// Gives the proxies and `SSL_CERT_FILE`.
    pub environment: Environment,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Login {
    Token(String),
    /// A GitHub App. The key is in PKCS#1 or PKCS#8 PEM.
    App {
        id: String,
        private_key: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub url: String,
    pub author: String,
    /// A commit id. For a merged pull request, it is the head that was merged.
    pub head: String,
    /// The branch that it is to be merged into.
    pub base: String,
    /// This also holds if the head's repository is gone.
    pub is_fork: bool,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Open,
    Closed,
    Merged { at: Timestamp },
}

/// An approval that still stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Review {
    pub reviewer: String,
    pub at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Comment {
    pub id: u64,
    /// The time of its last edit, by the forge's clock.
    pub written_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommitStatus {
    pub context: String,
    pub state: CommitState,
    pub description: String,
    pub url: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitState {
    Pending,
    Success,
    Failure,
}

/// One repository on a forge. Any call may be cancelled or repeated.
#[async_trait]
pub trait Forge: Send + Sync {
    /// All open pull requests into the branch `base`, by rising number.
    ///
    /// If one closes while the pages are read, another may be missed. So ask
    /// [`pull_request`](Self::pull_request) before concluding that one has closed.
    async fn open_pull_requests(&self, base: &str) -> Result<Vec<PullRequest>, Error>;

    async fn pull_request(&self, number: u64) -> Result<PullRequest, Error>;

    /// The pull request whose merge put `commit` on the branch `base`, or `None` if the forge says
    /// that there is none. Gitea knows only the last commit of each merge.
    ///
    /// A forge moves the branch a moment before it records the merge.
    async fn merged_by(&self, commit: &str, base: &str) -> Result<Option<PullRequest>, Error>;

    /// Every path that it changes, sorted, with the old names of renamed files. It is `None` if
    /// the forge cut the list short.
    async fn changed_files(&self, number: u64) -> Result<Option<Vec<String>>, Error>;

    /// Each person's approval, unless it was dismissed or followed by a request for changes.
    /// Those of bots, and of people who are strangers to the repository, are left out.
    async fn approvals(&self, number: u64) -> Result<Vec<Review>, Error>;

    /// Edits the comment `known`. Without one, or if it was deleted, edits the comment by our own
    /// login that starts with `marker`, or else makes one. `body` must start with the marker.
    async fn write_comment(
        &self,
        number: u64,
        known: Option<u64>,
        marker: &str,
        body: &str,
    ) -> Result<Comment, Error>;

    /// Fields are cut to the forge's limits.
    async fn set_status(&self, commit: &str, status: &CommitStatus) -> Result<(), Error>;

    /// The repository as `HOST/PATH`, such as `github.com/acme/infra`. The host is that of the API,
    /// which vouches for reviews, and not that of the Git URL.
    fn repository(&self) -> &str;

    /// The ref under which the base repository serves the pull request's head.
    fn head_ref(&self, number: u64) -> String;

    /// A comment of this many bytes is certain to fit.
    fn comment_limit(&self) -> usize;
}

/// Checks the settings and makes a client, without using the network.
pub fn connect(settings: Settings) -> Result<Arc<dyn Forge>, Error> {
    let address = Address::new(settings.kind, &settings.git_url, settings.api_url.as_deref())?;
    address.check(&settings.hosts)?;
    let client = Client::new(&settings, address)?;
    Ok(match settings.kind {
        ForgeKind::GitHub => Arc::new(github::GitHub(client)),
        ForgeKind::GitLab => Arc::new(gitlab::GitLab(client)),
        ForgeKind::Gitea => Arc::new(gitea::Gitea(client)),
    })
}

/// `text` as a field of a commit status: one line of at most `limit` characters. Characters of
/// four bytes are replaced, because GitHub refuses them there.
fn fit(text: &str, limit: usize) -> String {
    let plain = text.chars().map(|it| match it {
        _ if it.is_control() => ' ',
        _ if it.len_utf8() == 4 => char::REPLACEMENT_CHARACTER,
        _ => it,
    });
    if text.chars().count() <= limit {
        return plain.collect();
    }
    plain.take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// Of the merged pull requests that hold a commit, the one that put it on the branch: the one
/// whose merge ended in that commit, as the flag says, or else the first to be merged.
fn first_merged(
    candidates: impl Iterator<Item = (bool, PullRequest)>,
    base: &str,
) -> Option<PullRequest> {
    let merged = candidates.filter_map(|(is_last_commit, it)| match it.standing {
        Standing::Merged { at } if it.base == base => Some(((!is_last_commit, at), it)),
        Standing::Merged { .. } | Standing::Open | Standing::Closed => None,
    });
    merged.min_by_key(|(rank, _)| *rank).map(|(_, it)| it)
}

/// The open ones into `base`, in order, and once each even if the pages shifted.
fn open_into(listed: impl Iterator<Item = PullRequest>, base: &str) -> Vec<PullRequest> {
    let mut open: Vec<_> =
        listed.filter(|it| it.base == base && it.standing == Standing::Open).collect();
    open.sort_by_key(|it| it.number);
    open.dedup_by_key(|it| it.number);
    open
}
