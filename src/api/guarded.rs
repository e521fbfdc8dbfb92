//! Objects that may not parse. One of them must not end the watch that brings all the others.

use std::borrow::Cow;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// An object of kind `K`, whose spec and status are read on demand.
///
/// kube's own guard parses the whole object first, and so fails on a value nested very deeply.
#[derive(Clone, Debug)]
pub struct Guarded<K> {
    parts: Parts,
    kind: std::marker::PhantomData<fn() -> K>,
}

#[derive(Clone, Debug, Deserialize)]
struct Parts {
    metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

impl<K> Guarded<K> {
    pub fn spec<S: DeserializeOwned>(&self) -> Result<S, serde_json::Error> {
        let spec = self.parts.spec.as_ref().ok_or(serde_json::Error::missing_field("spec"))?;
        serde_json::from_str(spec.get())
    }

    /// A status that does not parse counts as empty, and is overwritten.
    pub fn status<S: DeserializeOwned + Default>(&self) -> S {
        let status = self.parts.status.as_ref();
        status.and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default()
    }
}

impl<'de, K> Deserialize<'de> for Guarded<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { parts: Parts::deserialize(deserializer)?, kind: std::marker::PhantomData })
    }
}

impl<K: Resource> Resource for Guarded<K> {
    type DynamicType = K::DynamicType;
    type Scope = K::Scope;

    fn kind(ty: &K::DynamicType) -> Cow<'_, str> {
        K::kind(ty)
    }

    fn group(ty: &K::DynamicType) -> Cow<'_, str> {
        K::group(ty)
    }

    fn version(ty: &K::DynamicType) -> Cow<'_, str> {
        K::version(ty)
    }

    fn plural(ty: &K::DynamicType) -> Cow<'_, str> {
        K::plural(ty)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.parts.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.parts.metadata
    }
}

#[cfg(test)]
mod tests {
    use kube::ResourceExt;
    use kube::core::WatchEvent;

    use super::*;
    use crate::api::{Workspace, WorkspaceSpec};

    #[test]
    fn a_value_nested_too_deeply_spoils_its_own_object_alone() {
        let deep = format!("{}{}", "[".repeat(5000), "]".repeat(5000));
        let spec = format!(r#"{{"source": {{"inline": {{}}}}, "vars": {{"a": {deep}}}}}"#);
        let object = format!(r#"{{"metadata": {{"name": "a"}}, "spec": {spec}}}"#);
        let event = format!(r#"{{"type": "ADDED", "object": {object}}}"#);
        let event: WatchEvent<Guarded<Workspace>> = serde_json::from_str(&event).unwrap();
        let WatchEvent::Added(workspace) = event else { panic!("{event:?}") };
        assert_eq!(workspace.name_any(), "a");
        assert!(workspace.spec::<WorkspaceSpec>().is_err());
    }
}
