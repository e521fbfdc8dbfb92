//! What has been planned for each pull request, and what of that has been posted.
//!
//! This record, and never a comment's text, says what was reviewed. A stored name never changes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::comment::{Entry, MergeResult};
use crate::api::Failure;
use crate::forge::{PullRequest, Standing};
use crate::operator::storage::{Blob, BlobStore, LedgerCell};
use crate::workspace::speculation::ReviewedPlan;

/// The posts of one Repository, by the pull request's number.
pub struct Posts {
    blobs: BlobStore,
    ledger: Arc<LedgerCell>,
    known: HashMap<u64, Arc<Post>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Post {
    pub preview: Option<Preview>,
    /// The head that is being planned, and how often that has begun without coming to an end.
    pub unfinished: Option<(String, u32)>,
    /// The id of the comment, and a digest of its text.
    pub comment: Option<(u64, String)>,
    /// A digest of the commit status that was last set, with its commit.
    pub status: Option<String>,
    /// The last two versions of the comment that showed plans. The later may have come too late.
    pub shown: Vec<Shown>,
    /// What has become of each Workspace since the merge.
    pub results: BTreeMap<String, MergeResult>,
}

/// The plans for one head of a pull request.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Preview {
    pub head: String,
    /// A digest of all that the plans were made from. They are made again when it changes.
    pub basis: String,
    /// Why nothing could be planned.
    pub obstacle: Option<String>,
    pub entries: Vec<Entry>,
    pub plans: BTreeMap<String, ReviewedPlan>,
    /// After failures that may pass: how many there have been in a row, and when to try again.
    pub retry: Option<(u32, Timestamp)>,
}

/// The plans whose every change one version of the comment listed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Shown {
    pub head: String,
    pub plans: BTreeMap<String, ReviewedPlan>,
    /// By the forge's clock, which counts whole seconds.
    pub at: Timestamp,
    /// The pull request was still open after that.
    pub was_open: bool,
}

impl Posts {
    pub fn new(blobs: BlobStore, ledger: Arc<LedgerCell>) -> Self {
        Self { blobs, ledger, known: HashMap::new() }
    }

    /// It is empty for a pull request that has none yet.
    pub async fn get(&mut self, number: u64) -> Result<Arc<Post>, Failure> {
        if !self.ledger.read().await?.pull_requests.contains(&number) {
            return Ok(Arc::default());
        }
        if !self.known.contains_key(&number) {
            let stored =
                self.blobs.get_json(Blob::PullRequest, &self.ledger.blob_of(number)).await?;
            self.known.insert(number, Arc::new(stored.unwrap_or_default()));
        }
        Ok(self.known[&number].clone())
    }

    pub async fn update(
        &mut self,
        number: u64,
        edit: impl FnOnce(&mut Post),
    ) -> Result<Arc<Post>, Failure> {
        let mut post = Post::clone(&*self.get(number).await?);
        edit(&mut post);
        self.ledger.update(|ledger| _ = ledger.pull_requests.insert(number)).await?;
        self.blobs.put_json(Blob::PullRequest, &self.ledger.blob_of(number), &post).await?;
        Ok(self.known.entry(number).insert_entry(Arc::new(post)).get().clone())
    }

    pub async fn delete(&mut self, number: u64) -> Result<(), Failure> {
        self.known.remove(&number);
        self.blobs.delete(Blob::PullRequest, &self.ledger.blob_of(number)).await?;
        self.ledger.update(|ledger| _ = ledger.pull_requests.remove(&number)).await.map(drop)
    }
}

impl Post {
    pub fn note_shown(&mut self, shown: Shown) {
        self.shown.drain(..self.shown.len().saturating_sub(1));
        self.shown.push(shown);
    }

    /// What the comment showed at the moment of the merge, if that was for the head that was merged.
    pub fn shown_before_merge(&self, merged: &PullRequest) -> Option<&Shown> {
        let Standing::Merged { at } = merged.standing else { return None };
        let in_time = |it: &&Shown| it.was_open || it.at.as_second() < at.as_second();
        self.shown.iter().rfind(in_time).filter(|it| it.head == merged.head)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_posted_for_the_merged_head_before_the_merge_counts() {
        let second = |it| Timestamp::from_second(it).unwrap();
        let (title, url, author, base) = Default::default();
        let (head, standing) = ("new".into(), Standing::Merged { at: second(10) });
        let merged =
            PullRequest { number: 1, title, url, author, head, base, is_fork: false, standing };
        type Posted<'a> = (&'a str, i64, bool);
        let cases: [(&[Posted<'_>], _); 6] = [
            (&[("old", 1, true), ("new", 5, true)], Some(5)),
            (&[("new", 5, true), ("new", 11, false)], Some(5)),
            (&[("new", 10, true)], Some(10)),
            (&[("new", 10, false)], None),
            (&[("old", 5, true), ("new", 11, false)], None),
            (&[("new", 1, true), ("old", 5, true)], None),
        ];
        for (versions, expected) in cases {
            let mut post = Post::default();
            for &(head, at, was_open) in versions {
                post.note_shown(Shown {
                    head: head.into(),
                    plans: [].into(),
                    at: second(at),
                    was_open,
                });
            }
            assert_eq!(
                post.shown_before_merge(&merged).map(|it| it.at.as_second()),
                expected,
                "{versions:?}"
            );
        }
    }
}
