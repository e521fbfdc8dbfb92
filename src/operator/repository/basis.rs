//! Tells when a pull request has to be planned again: its head, its base, a state or a policy has moved.

use std::collections::BTreeMap;

use kube::Resource;
use serde_json::{Value, json};

use super::managed::Managed;
use super::posts::Preview;
use super::source::Snapshot;
use crate::api::{Failure, WorkspaceStatus};
use crate::workspace::digest::Digest;

/// How the Repository's Workspaces stand at one moment.
pub struct States {
    /// A digest of what they all read, which decides which of them a pull request affects, and of the
    /// policies.
    reads: String,
    /// The generation and the state of each, by its path.
    states: BTreeMap<String, Value>,
}

impl States {
    pub async fn now(managed: &Managed<'_>) -> Result<Self, Failure> {
        let (mut reads, mut states) = (Digest::new("", "reads"), BTreeMap::new());
        for name in managed.ledger.read().await?.members.keys() {
            managed
                .peek(name, |record| _ = reads.json(&(&record.reads, record.implied_upstreams())));
            let live = managed.workspace(name);
            let live = live.map(|it| (it.meta().generation, it.status::<WorkspaceStatus>().state));
            states.insert(managed.path_of(name), json!(live));
        }
        reads.add(managed.cx.policies.digest().await?);
        Ok(Self { reads: reads.finish(), states })
    }

    /// A digest of all that the plans of `preview` come from.
    pub fn basis(&self, managed: &Managed<'_>, base: &Snapshot, preview: &Preview) -> String {
        let mut digest = Digest::new("", "basis");
        digest.json(&(&preview.head, &base.commit, managed.generation, &self.reads));
        for entry in &preview.entries {
            let upstreams =
                managed.peek(&entry.name, |it| it.upstreams.clone()).unwrap_or_default();
            for path in upstreams.into_iter().chain([managed.path_of(&entry.name)]) {
                digest.json(&self.states.get(&path));
            }
        }
        digest.finish()
    }
}
