//! Which shard runs a Workspace. Its label says which should, and its record which does.
//!
//! A shard hands a Workspace over by writing the record, between two runs. A shard takes a Workspace
//! by itself only from a shard that has no leader. Either write names the version that it replaces, so the
//! loser of a race can begin no apply.

use std::sync::Arc;

use kube::{Api, Client, ResourceExt};

use super::election::ShardLeases;
use crate::api::{Failure, SHARD};
use crate::operator::fleet::{Watched, path_of};
use crate::operator::storage::Records;

/// This operator's shard.
pub struct Shard {
    /// The main shard's name is empty.
    pub name: String,
    pub client: Client,
    pub records: Arc<Records>,
    pub leases: ShardLeases,
}

/// Which shard may run a Workspace now.
pub enum Assignment {
    /// This shard may. The Workspace is given as it is now.
    Ours(Arc<Watched>),
    /// The Workspace is meant for this shard, but another has yet to finish its run.
    Awaited,
    /// This shard has just given the Workspace to another.
    HandedOver,
    Theirs,
}

/// The shard that the Workspace's label names. It is empty for the main shard.
pub fn shard_of(workspace: &Watched) -> &str {
    workspace.labels().get(SHARD).map_or("", String::as_str)
}

impl Shard {
    /// Moves the Workspace towards the shard that its label names, as far as this shard can. It calls
    /// `forget` whenever what this process remembers of the Workspace may be out of date.
    pub async fn assign(
        &self,
        workspace: Arc<Watched>,
        forget: impl Fn(),
    ) -> Result<Assignment, Failure> {
        let (uid, path) = (workspace.uid().unwrap_or_default(), path_of(&workspace));
        let (here, wanted) = (&self.name, shard_of(&workspace));
        let was_ours = self.records.is_ours(&uid);
        if wanted != here && self.records.peek(&uid, |record| record.shard == *here) != Some(true) {
            return Ok(Assignment::Theirs);
        }
        let mut record = self.records.load(&uid, &path).await?;
        let is_here = record.shard == *here;
        // A parked state may be in this process's memory alone.
        if is_here && (wanted == here || record.parked.is_some()) {
            let is_new = workspace.finalizers().is_empty();
            if was_ours || is_new {
                return Ok(Assignment::Ours(workspace));
            }
            forget();
            return self.read_again(&workspace).await;
        } else if !is_here && wanted != here {
            return Ok(Assignment::Theirs);
        } else if !is_here && !self.leases.is_abandoned(&record.shard).await? {
            return Ok(Assignment::Awaited);
        }
        let from = std::mem::replace(&mut record.shard, wanted.into());
        forget();
        self.records.hand_over(&uid, &record).await?;
        tracing::info!(workspace = path, from, to = wanted, "moved to another shard");
        if is_here { Ok(Assignment::HandedOver) } else { self.read_again(&workspace).await }
    }

    /// Makes the record of a Workspace that has gone this shard's, unless another shard that has a
    /// leader has it. Returns whether it is this shard's now.
    pub async fn adopt_record(&self, uid: &str, path: &str) -> Result<bool, Failure> {
        let mut record = self.records.load(uid, path).await?;
        if record.shard == self.name {
            return Ok(true);
        } else if !self.leases.is_abandoned(&record.shard).await? {
            return Ok(false);
        }
        record.shard = self.name.clone();
        self.records.hand_over(uid, &record).await.map(|()| true)
    }

    /// The Workspace as the API server has it, unless it has gone or is another of the same name.
    pub async fn read_workspace(&self, path: &str, uid: &str) -> Result<Option<Watched>, Failure> {
        let (namespace, name) = path.split_once('/').unwrap_or_default();
        let latest = Api::<Watched>::namespaced(self.client.clone(), namespace).get_opt(name).await;
        let latest = latest.map_err(|error| Failure::cluster("read the Workspace", error))?;
        Ok(latest.filter(|it| it.uid().as_deref() == Some(uid)))
    }

    /// The watch may not have brought the status that the other shard wrote last.
    async fn read_again(&self, workspace: &Watched) -> Result<Assignment, Failure> {
        let latest =
            self.read_workspace(&path_of(workspace), &workspace.uid().unwrap_or_default()).await?;
        Ok(latest.map_or(Assignment::Theirs, |it| Assignment::Ours(it.into())))
    }
}
