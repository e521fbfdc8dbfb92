//! The Secrets and ConfigMaps that a Workspace owns. Nobody else's is ever overwritten.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use k8s_openapi::{ByteString, NamespaceResourceScope};
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::api::{Failure, Reason, answered, is_namespace_terminating};
use crate::operator::fleet::Watched;
use crate::workspace::digest::short_digest;
use crate::workspace::references::check_name;

/// Its value is the owner's name, if a label can hold that.
const LABEL: &str = "furrow.dev/workspace";

/// The API server's limits, in bytes.
const MAX_KEY: usize = 253;
const MAX_DATA: usize = 1 << 20;

pub type Texts = BTreeMap<String, String>;

/// Writes objects in the namespace of one Workspace, with that Workspace as their owner.
#[derive(Clone)]
pub struct Owned {
    client: Client,
    pub owner: Arc<Watched>,
    /// A further label of what it writes.
    label: Option<&'static str>,
}

impl Owned {
    pub fn new(client: Client, owner: Arc<Watched>) -> Self {
        Self { client, owner, label: None }
    }

    #[must_use]
    pub fn labelled(&self, label: &'static str) -> Self {
        Self { label: Some(label), ..self.clone() }
    }

    /// A name for an object: the owner's, shortened if need be, and then `ending`.
    pub fn name_with(&self, ending: &str) -> String {
        joined(&self.owner.namespace().unwrap_or_default(), &self.owner.name_any(), ending)
    }

    /// Makes the object hold `data`.
    pub async fn put<K: DataObject>(&self, name: &str, data: Texts) -> Result<(), Failure> {
        match self.replace::<K>(name, self.get(name).await?, data.clone()).await {
            // The object was being repaired at the same moment.
            Err(failure) if failure.cause().is_some_and(|error| answered(error, 409)) => {
                self.replace::<K>(name, self.get(name).await?, data).await
            }
            written => written,
        }
    }

    pub async fn get<K: DataObject>(&self, name: &str) -> Result<Option<K>, Failure> {
        check_name(name)?;
        self.api().get_opt(name).await.map_err(|error| failed::<K>(name, error))
    }

    /// Whether the API server says that the object does not exist.
    pub async fn is_missing<K: DataObject>(&self, name: &str) -> bool {
        matches!(self.api::<K>().get_metadata_opt(name).await, Ok(None))
    }

    /// Makes the object hold `data`, unless it has changed since it was read as `present`.
    pub async fn replace<K: DataObject>(
        &self,
        name: &str,
        present: Option<K>,
        data: Texts,
    ) -> Result<(), Failure> {
        check_data::<K>(name, &data)?;
        let (api, owner) = (self.api::<K>(), self.owner.name_any());
        if present.as_ref().is_some_and(|it| !self.owns(it)) {
            return Err(Reason::OutputsFailed.because(format!(
                "{} {name} exists and is not this Workspace's; delete it or choose another name",
                K::kind(&())
            )));
        }
        let mut object = present.clone().unwrap_or_default();
        object.meta_mut().name = Some(name.into());
        if owner.len() <= 63 {
            object.labels_mut().insert(LABEL.into(), owner);
        }
        object.labels_mut().extend(self.label.map(|it| (it.into(), "true".into())));
        object.owner_references_mut().retain(|owner| !self.has_same_name(owner));
        object.owner_references_mut().extend(self.owner.controller_owner_ref(&()));
        object.set_data(data);
        match present {
            None => api.create(&Default::default(), &object).await.map(drop),
            Some(present) if present == object => Ok(()),
            Some(_) => api.replace(name, &Default::default(), &object).await.map(drop),
        }
        .map_err(|error| failed::<K>(name, error))
    }

    pub async fn delete<K: DataObject>(&self, name: &str) -> Result<(), Failure> {
        if self.get::<K>(name).await?.is_some_and(|it| self.owns(&it)) {
            let deleted = self.api::<K>().delete_opt(name, &Default::default()).await;
            deleted.map_err(|error| failed::<K>(name, error))?;
        }
        Ok(())
    }

    /// Whether the Workspace's namespace is being deleted. A dry run of a create tells, and needs
    /// no right to read namespaces.
    pub async fn namespace_is_terminating(&self) -> bool {
        let metadata =
            ObjectMeta { generate_name: Some("furrow-".into()), ..ObjectMeta::default() };
        let (trial, object) = (
            PostParams { dry_run: true, ..PostParams::default() },
            ConfigMap { metadata, ..ConfigMap::default() },
        );
        self.api()
            .create(&trial, &object)
            .await
            .is_err_and(|error| is_namespace_terminating(&error))
    }

    fn owns(&self, object: &impl Resource) -> bool {
        object.owner_references().iter().any(|owner| self.has_same_name(owner))
    }

    /// Whether `owner` is this Workspace, or an earlier one of the same name whose objects have not
    /// been collected yet.
    fn has_same_name(&self, owner: &OwnerReference) -> bool {
        owner.kind == "Workspace"
            && owner.api_version.starts_with("furrow.dev/")
            && owner.name == self.owner.name_any()
    }

    fn api<K: DataObject>(&self) -> Api<K> {
        Api::namespaced(self.client.clone(), &self.owner.namespace().unwrap_or_default())
    }
}

/// A Secret or a ConfigMap.
pub trait DataObject:
    Resource<DynamicType = (), Scope = NamespaceResourceScope>
    + Clone
    + Debug
    + Default
    + PartialEq
    + Serialize
    + DeserializeOwned
{
    const MAY_HOLD_SECRETS: bool;

    fn set_data(&mut self, data: Texts);
}

impl DataObject for Secret {
    const MAY_HOLD_SECRETS: bool = true;

    fn set_data(&mut self, data: Texts) {
        let data = data.into_iter().map(|(key, text)| (key, ByteString(text.into_bytes())));
        self.data = Some(BTreeMap::from_iter(data)).filter(|data| !data.is_empty());
    }
}

impl DataObject for ConfigMap {
    const MAY_HOLD_SECRETS: bool = false;

    fn set_data(&mut self, data: Texts) {
        self.data = Some(data).filter(|data| !data.is_empty());
    }
}

fn joined(namespace: &str, name: &str, ending: &str) -> String {
    match name.get(..200).filter(|_| name.len() > 220) {
        Some(start) => format!("{start}{}-{ending}", short_digest(namespace, name)),
        None => format!("{name}-{ending}"),
    }
}

/// Refuses what the API server would, however often it is asked.
fn check_data<K: DataObject>(name: &str, data: &Texts) -> Result<(), Failure> {
    let is_fit = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let problem = match data.keys().find(|key| key.len() > MAX_KEY || !key.chars().all(is_fit)) {
        Some(key) => format!("the output {key:?}: a key has at most {MAX_KEY} ASCII characters"),
        None if data.values().map(String::len).sum::<usize>() > MAX_DATA => {
            format!("the outputs: they take more than {} MiB", MAX_DATA >> 20)
        }
        None => return Ok(()),
    };
    let kind = K::kind(&());
    Err(Reason::InvalidSpec.because(format!("spec.outputs: {kind} {name} cannot hold {problem}")))
}

fn failed<K: DataObject>(name: &str, error: kube::Error) -> Failure {
    Failure::cluster(format_args!("write {} {name}", K::kind(&())), error)
        .with_reason(Reason::OutputsFailed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_name_leaves_room_for_a_run() {
        let name = joined("ns", &"a.".repeat(127)[..253], &format!("run-{}-24", u64::MAX));
        assert!(check_name(&name).is_ok(), "{name}");
    }
}
