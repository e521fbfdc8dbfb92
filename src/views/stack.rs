//! Which Workspaces depend on which.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Cluster, Error, Result, Workspace};
use crate::workspace::references::Reference;

/// A Workspace, or else the reason why it cannot be shown.
pub type Member = Result<Arc<Workspace>, String>;

/// It has a member for every upstream of its members.
pub struct Graph(pub BTreeMap<Reference, Member>);

impl Graph {
    /// The Workspaces that are `listed`, and the upstreams of those from the namespaces that
    /// `may_look` admits.
    pub async fn read(
        cluster: &Cluster,
        listed: impl IntoIterator<Item = Arc<Workspace>>,
        may_look: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let mut graph = Self(listed.into_iter().map(|it| (it.reference(), Ok(it))).collect());
        let mut wanted = Vec::from_iter(graph.0.keys().flat_map(|it| graph.upstreams(it)).cloned());
        while let Some(key) = wanted.pop() {
            if graph.0.contains_key(&key) {
                continue;
            }
            if !may_look(&key.namespace) {
                graph.0.insert(key, Err("Not shown".into()));
                continue;
            }
            let member = match cluster.find(&key).await {
                Ok(found) => found.map(Arc::new).ok_or("NotFound".into()),
                Err(Error::Server(status)) => Err(status.reason),
                Err(Error::Other(_)) => Err("Invalid".into()),
                Err(error) => return Err(error),
            };
            wanted.extend(member.iter().flat_map(|it| it.upstreams.clone()));
            graph.0.insert(key, member);
        }
        Ok(graph)
    }

    pub fn upstreams<'a>(
        &'a self,
        key: &Reference,
    ) -> impl Iterator<Item = &'a Reference> + use<'a> {
        self.0.get(key).into_iter().flatten().flat_map(|it| &it.upstreams)
    }

    pub fn dependents<'a>(&'a self, key: &'a Reference) -> impl Iterator<Item = &'a Reference> {
        let depends = |it: &Arc<Workspace>| it.upstreams.contains(key);
        self.0.iter().filter(move |(_, it)| it.as_ref().is_ok_and(depends)).map(|(key, _)| key)
    }

    pub fn keep_stack_of(&mut self, member: Reference) {
        let (mut stack, mut next) = (BTreeSet::new(), vec![member]);
        while let Some(key) = next.pop() {
            if stack.insert(key.clone()) {
                next.extend(self.upstreams(&key).chain(self.dependents(&key)).cloned());
            }
        }
        self.0.retain(|key, _| stack.contains(key));
    }

    /// The members in the order in which they apply. Those of one layer wait only for earlier layers,
    /// unless they are in a cycle, and each stands near its upstreams.
    pub fn layers(&self) -> Vec<Vec<&Reference>> {
        let (mut layers, mut rows) = (Vec::new(), BTreeMap::<&Reference, usize>::new());
        let mut left = Vec::from_iter(self.0.keys());
        while !left.is_empty() {
            let is_free =
                |key: &mut &Reference| self.upstreams(key).all(|it| rows.contains_key(it));
            let mut layer = Vec::from_iter(left.extract_if(.., is_free));
            if layer.is_empty() {
                layer.push(left.remove(0));
            }
            layer.sort_by_key(|key| {
                self.upstreams(key).filter_map(|it| rows.get(it)).min().copied()
            });
            rows.extend(layer.iter().copied().zip(0..));
            layers.push(layer);
        }
        layers
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::views::Stored;

    #[test]
    fn a_member_comes_after_its_upstreams_and_a_cycle_ends() {
        let members = [("app", "db net"), ("db", "net"), ("net", ""), ("x", "y"), ("y", "x")];
        let members = members.map(|(name, upstreams)| {
            let implied = Vec::from_iter(upstreams.split_whitespace().map(|it| format!("n/{it}")));
            let metadata = json!({"namespace": "n", "name": name});
            let object = json!({"metadata": metadata, "status": {"impliedUpstreams": implied}});
            let stored: Stored = serde_json::from_str(&object.to_string()).unwrap();
            let workspace = Workspace::from(stored);
            (workspace.reference(), Ok(Arc::new(workspace)))
        });
        let graph = Graph(members.into());
        let names = graph.layers().into_iter().map(|layer| layer[0].name.clone());
        assert_eq!(Vec::from_iter(names), ["net", "db", "app", "x", "y"]);
    }
}
