//! What Furrow remembers about a Repository: the commit that its Workspaces run, which Workspaces
//! those are, and the merges that they have yet to carry out.
//!
//! A run takes its commit and its merges from one copy of the ledger. So no Workspace ever meets a
//! commit before Furrow has asked where it came from. A stored name never changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::blob_store::{Blob, BlobStore};
use crate::api::{Failure, GitSource, Reason};
use crate::workspace::discovery::Sketch;
use crate::workspace::speculation::ReviewedPlan;

/// How long a run waits for the first list of the Repositories.
const WAIT_FOR_LIST: Duration = Duration::from_secs(20);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Ledger {
    /// The key of the digests that comments show.
    pub key: String,
    /// It is absent until the repository has been read.
    pub head: Option<Head>,
    /// `onMerge` is `ApplyReviewed`.
    pub holds_unreviewed: bool,
    /// The last commit of which it is known whether a pull request made it. It is absent without
    /// `pullRequests`.
    pub traced_to: Option<String>,
    /// The key is the Workspace's name.
    pub members: BTreeMap<String, Member>,
    /// The oldest comes first.
    pub merges: Vec<Merge>,
    /// The highest `order` that a merge has had.
    pub last_merge: u64,
    /// The numbers of the pull requests that have a blob.
    pub pull_requests: BTreeSet<u64>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Head {
    pub source: GitSource,
    pub revision: String,
    pub commit: String,
}

/// A Workspace that the Repository manages.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Member {
    pub path: String,
    pub variant: Option<String>,
    /// These two tell the folder again after a rename.
    pub state: Option<String>,
    pub sketch: Sketch,
    /// The last commit in which the folder was a root.
    pub last_found: Option<String>,
    pub is_removed: bool,
    /// The merges up to this `order` came before the Workspace did.
    pub joined_after: u64,
    pub uid: Option<String>,
    /// The Workspace was deleted and made again after the merges up to this `order`. Its record no
    /// longer says which of their reviews have had their apply, so none of those counts.
    pub remade_after: u64,
}

/// Commits on the branch that need a review behind them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Merge {
    /// It rises from merge to merge, also from one ledger to the next.
    pub order: u64,
    /// It is absent for commits whose origin nobody can tell any more.
    pub origin: Option<Origin>,
    /// The files that it changed. Without them, it may have changed any.
    pub files: Option<Vec<String>>,
    /// The Workspaces that it is known to affect, downstream ones included.
    pub workspaces: BTreeSet<String>,
    /// Those among them that only depend on the others, and that the comment did not list.
    pub bystanders: BTreeSet<String>,
    /// The plans that the comment showed before the merge, by the Workspace's name.
    pub reviewed: BTreeMap<String, ReviewedPlan>,
    /// The comment says what has become of every Workspace.
    pub is_reported: bool,
}

/// The pull request behind a merge.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Origin {
    /// `HOST/PATH`, by the forge that has named the reviewers.
    pub repository: String,
    pub number: u64,
    pub url: String,
    pub head: String,
    pub author: String,
    pub reviewers: Vec<Reviewer>,
    /// When the reviewed plans were posted, by the forge's clock.
    pub posted_at: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Reviewer {
    pub name: String,
    pub approved_at: Timestamp,
}

/// The ledgers of the Repositories that exist, by `NAMESPACE/NAME`.
#[derive(Default)]
pub struct Ledgers {
    cells: Mutex<HashMap<String, Arc<LedgerCell>>>,
    /// It is cancelled once the Repositories have been listed.
    pub listed: CancellationToken,
}

/// One Repository's ledger, which is read from its blob when it is first needed.
pub struct LedgerCell {
    blobs: BlobStore,
    pub uid: String,
    ledger: tokio::sync::Mutex<Option<Arc<Ledger>>>,
    /// Somebody wants the Repository to look for new commits now.
    pub wanted: Notify,
}

impl Ledger {
    /// The merges that the Workspace `name` has yet to carry out, if it has `settled` those before.
    pub fn merges_after(&self, name: &str, settled: u64) -> impl Iterator<Item = &Merge> {
        let joined = self.members.get(name).map_or(0, |member| member.joined_after);
        self.merges.iter().filter(move |merge| merge.order > settled.max(joined))
    }

    /// Whether the branch has commits that may or may not have come from pull requests.
    pub fn has_untraced_commits(&self) -> bool {
        self.head.as_ref().zip(self.traced_to.as_ref()).is_some_and(|(head, it)| head.commit != *it)
    }
}

impl Ledgers {
    /// It is `None` if there is no such Repository.
    pub async fn get(&self, path: &str) -> Result<Option<Arc<LedgerCell>>, Failure> {
        let listed = tokio::time::timeout(WAIT_FOR_LIST, self.listed.cancelled()).await;
        listed.map_err(|_| Reason::ClusterFailed.because("cannot list the Repositories"))?;
        Ok(self.cells().get(path).cloned())
    }

    /// Returns the cell of the Repository with this UID, which takes the place of any other at `path`.
    pub fn open(&self, path: &str, uid: &str, blobs: &BlobStore) -> Arc<LedgerCell> {
        let mut cells = self.cells();
        let known = cells.get(path).filter(|cell| cell.uid == uid).cloned();
        let cell = known.unwrap_or_else(|| {
            let (ledger, wanted) = Default::default();
            Arc::new(LedgerCell { blobs: blobs.clone(), uid: uid.into(), ledger, wanted })
        });
        cells.insert(path.into(), cell.clone());
        cell
    }

    pub fn close(&self, path: &str) -> Option<Arc<LedgerCell>> {
        self.cells().remove(path)
    }

    fn cells(&self) -> MutexGuard<'_, HashMap<String, Arc<LedgerCell>>> {
        self.cells.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl LedgerCell {
    pub async fn read(&self) -> Result<Arc<Ledger>, Failure> {
        self.loaded(&mut *self.ledger.lock().await).await
    }

    /// Runs see the edit only once it is stored.
    pub async fn update(&self, edit: impl FnOnce(&mut Ledger)) -> Result<Arc<Ledger>, Failure> {
        let mut kept = self.ledger.lock().await;
        let before = self.loaded(&mut kept).await?;
        let mut ledger = Ledger::clone(&before);
        edit(&mut ledger);
        if ledger != *before {
            self.blobs.put_json(Blob::Ledger, &self.uid, &ledger).await?;
        }
        Ok(kept.insert(Arc::new(ledger)).clone())
    }

    /// The name of a pull request's blob.
    pub fn blob_of(&self, number: u64) -> String {
        format!("{}-{number}", self.uid)
    }

    /// Deletes all that is stored for the Repository.
    pub async fn delete(&self) -> Result<(), Failure> {
        for number in self.read().await.iter().flat_map(|ledger| &ledger.pull_requests) {
            self.blobs.delete(Blob::PullRequest, &self.blob_of(*number)).await?;
        }
        self.blobs.delete(Blob::Ledger, &self.uid).await
    }

    async fn loaded(&self, kept: &mut Option<Arc<Ledger>>) -> Result<Arc<Ledger>, Failure> {
        if let Some(ledger) = kept {
            return Ok(ledger.clone());
        }
        let new = || Ledger { key: hex::encode(rand::random::<[u8; 32]>()), ..Ledger::default() };
        let stored = self.blobs.get_json(Blob::Ledger, &self.uid).await?;
        Ok(kept.insert(Arc::new(stored.unwrap_or_else(new))).clone())
    }
}
