//! The objects and versions that a Workspace has published.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;

use crate::workspace::object_list::{KEY, ObjectList};

pub struct Holdings {
    pub namespace: String,
    /// The UID of the Workspace.
    pub owner: String,
    /// It is empty if the ConfigMap holds something else.
    pub list: ObjectList,
}

impl From<ConfigMap> for Holdings {
    fn from(stored: ConfigMap) -> Self {
        let text = stored.data.as_ref().and_then(|it| it.get(KEY));
        Self {
            namespace: stored.namespace().unwrap_or_default(),
            owner: stored.owner_references().first().map(|it| it.uid.clone()).unwrap_or_default(),
            list: text.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default(),
        }
    }
}
