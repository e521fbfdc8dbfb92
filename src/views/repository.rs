//! A Repository as people see it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use url::Url;

use crate::api::{self, Guarded, RepositorySpec, RepositoryStatus, condition};
use crate::install::redacted;

pub struct Repository {
    pub namespace: String,
    pub name: String,
    /// Its address without any login. It is `None` if the spec does not parse.
    pub url: Option<String>,
    pub status: RepositoryStatus,
}

impl From<Guarded<api::Repository>> for Repository {
    fn from(stored: Guarded<api::Repository>) -> Self {
        let url = stored.spec::<RepositorySpec>().ok().map(|it| it.git.url);
        Self {
            namespace: stored.namespace().unwrap_or_default(),
            name: stored.name_any(),
            // The form USER@HOST:PATH is no URL, and has no room for a password.
            url: url.map(|it| Url::parse(&it).map_or(it, |url| redacted(&url))),
            status: stored.status(),
        }
    }
}

impl Repository {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        condition::find(&self.status.conditions, kind)
    }
}
