//! A Repository as people see it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;

use crate::api::{self, GitSource, Guarded, RepositorySpec, RepositoryStatus, condition};

pub struct Repository {
    pub namespace: String,
    pub name: String,
    /// It is `None` if the spec does not parse.
    pub git: Option<GitSource>,
    pub status: RepositoryStatus,
}

impl From<Guarded<api::Repository>> for Repository {
    fn from(stored: Guarded<api::Repository>) -> Self {
        Self {
            namespace: stored.namespace().unwrap_or_default(),
            name: stored.name_any(),
            git: stored.spec::<RepositorySpec>().ok().map(|it| it.git),
            status: stored.status(),
        }
    }
}

impl Repository {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        condition::find(&self.status.conditions, kind)
    }
}
