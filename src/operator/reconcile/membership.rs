//! A Workspace that a Repository manages runs the commit in that Repository's ledger. It does not ask
//! the Git server itself.

use std::sync::Arc;

use kube::api::{DeleteParams, Preconditions};
use kube::{Api, ResourceExt};

use super::context::Context;
use crate::api::{Failure, REMOVED, REPOSITORY, Source, WorkspaceSpec};
use crate::install::Remote;
use crate::operator::fleet::Watched;
use crate::operator::storage::Ledger;

pub struct Membership {
    pub repository: String,
    /// The Workspace's name.
    pub name: String,
    /// The Workspace has the label that says that its folder has gone.
    pub is_removed: bool,
    /// A failure ends the run only once it needs its source, so that it keeps no state from being saved.
    ledger: Result<Option<Arc<Ledger>>, Failure>,
}

impl Membership {
    /// If the run `is_requested`, the Repository is asked to look for new commits too.
    pub async fn of(cx: &Context, workspace: &Watched, is_requested: bool) -> Option<Self> {
        let (repository, name) =
            (workspace.labels().get(REPOSITORY)?.clone(), workspace.name_any());
        let path = format!("{}/{repository}", workspace.namespace()?);
        let ledger = async {
            let Some(cell) = cx.ledgers.get(&path).await? else { return Ok(None) };
            if is_requested {
                cell.wanted.notify_one();
            }
            Ok(Some(cell.read().await?).filter(|ledger| ledger.members.contains_key(&name)))
        };
        let (ledger, is_removed) = (ledger.await, workspace.labels().contains_key(REMOVED));
        Some(Self { repository, name, is_removed, ledger })
    }

    /// It is `None` if the Repository has gone, or does not know this Workspace.
    pub fn ledger(&self) -> Option<&Ledger> {
        self.ledger.as_ref().ok()?.as_deref()
    }

    /// The source to run in the place of the spec's, and the name of its revision.
    pub fn source(&self, spec: &WorkspaceSpec) -> Result<Option<(Remote, String)>, Failure> {
        let Some(ledger) = self.ledger.clone()? else { return Ok(None) };
        let (Some(head), member) = (&ledger.head, &ledger.members[&self.name]) else {
            return Ok(None);
        };
        let (url, commit, revision) = match (&spec.source, &member.last_found) {
            (Source::Git(own), Some(last)) if member.is_removed => {
                (&own.url, last, format!("sha1:{last}"))
            }
            _ => (&head.source.url, &head.commit, head.revision.clone()),
        };
        Ok(Some((Remote::Git { url: url.clone(), reference: Some(commit.clone()) }, revision)))
    }
}

/// Deletes a Workspace whose folder has gone, once its resources have been destroyed.
pub async fn delete(cx: &Context, workspace: &Watched) -> Result<(), Failure> {
    let api =
        Api::<Watched>::namespaced(cx.client.clone(), &workspace.namespace().unwrap_or_default());
    let preconditions = Some(Preconditions { uid: workspace.uid(), resource_version: None });
    let only_this = DeleteParams { preconditions, ..DeleteParams::default() };
    let deleted = api.delete_opt(&workspace.name_any(), &only_this).await;
    deleted.map(drop).map_err(|error| Failure::cluster("delete the Workspace", error))
}
