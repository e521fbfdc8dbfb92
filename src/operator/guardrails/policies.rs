//! The registry of compiled policies.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use kube::{Client, Resource, ResourceExt};
use tokio::sync::Notify;

use super::configured::Configured;
use crate::api::{Failure, Guarded, NamespacedRef, PlanPolicy, PlanPolicySpec, answered};
use crate::policy::cluster::{self, NAMESPACE_NAME};
use crate::policy::{ConfigMaps, Judge, Labels, Policy, TIME_LIMIT, Target, select};
use crate::workspace::blocking;
use crate::workspace::digest::Digest;
use crate::workspace::redact::Redactor;

pub struct Policies {
    pub(super) client: Client,
    /// It is false for an operator with Roles only.
    pub(super) is_cluster_wide: bool,
    configured: Configured,
    /// The policies as they were last read. Each is compiled again only when its sources change.
    compiled: tokio::sync::Mutex<Vec<Entry>>,
    config_maps: Mutex<BTreeSet<NamespacedRef>>,
    /// Is notified when a policy, or one of its ConfigMaps, may have changed.
    pub(super) edited: Notify,
}

/// A Workspace, which need not exist yet.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub labels: &'a Labels,
}

#[derive(Clone)]
pub(super) struct Entry {
    /// It is absent for a policy from `--plan-policies`.
    pub object: Option<Guarded<PlanPolicy>>,
    /// It is the same `Arc` for as long as the sources are the same.
    pub policy: Arc<Policy>,
    sources: Sources,
}

#[derive(Clone, PartialEq)]
struct Sources {
    name: String,
    /// The UID and the generation of the object.
    version: Option<(Option<String>, Option<i64>)>,
    config_maps: ConfigMaps,
}

impl Policies {
    pub fn new(client: Client, is_cluster_wide: bool, configured: Configured) -> Self {
        let (compiled, config_maps, edited) = Default::default();
        Self { client, is_cluster_wide, configured, compiled, config_maps, edited }
    }

    /// The policies that select `subject` now. It fails if any of them cannot be read.
    pub async fn judge_of(&self, subject: Subject<'_>) -> Result<Judge, Failure> {
        let all = self.read().await?;
        let mut target = Target {
            name: subject.name.into(),
            namespace: subject.namespace.into(),
            labels: subject.labels.clone(),
            namespace_labels: Labels::new(),
        };
        if !all.is_empty() {
            target.namespace_labels = self.namespace_labels(subject.namespace).await?;
        }
        let policies = select(all.iter().map(|entry| &entry.policy), &target);
        Ok(Judge { policies, target, redactor: Redactor::default(), time_limit: TIME_LIMIT })
    }

    /// It changes whenever any policy does.
    pub async fn digest(&self) -> Result<String, Failure> {
        let mut digest = Digest::new("", "policies");
        digest.json(&Vec::from_iter(self.configured.iter()));
        for Entry { sources, .. } in self.read().await? {
            digest.json(&(sources.name, sources.version, Vec::from_iter(sources.config_maps)));
        }
        Ok(digest.finish())
    }

    /// Tells the registry that a ConfigMap has changed, whether or not a policy names it.
    pub fn notice_config_map(&self, namespace: &str, name: &str) {
        let changed = NamespacedRef { namespace: namespace.into(), name: name.into() };
        if self.config_maps.lock().unwrap_or_else(PoisonError::into_inner).contains(&changed) {
            self.edited.notify_one();
        }
    }

    pub(super) async fn namespace_labels(&self, namespace: &str) -> Result<Labels, Failure> {
        match self.is_cluster_wide {
            true => cluster::namespace_labels(&self.client, namespace).await,
            false => Ok([(NAMESPACE_NAME.into(), namespace.into())].into()),
        }
    }

    /// Every policy, as the API server has it now.
    pub(super) async fn read(&self) -> Result<Vec<Entry>, Failure> {
        let objects = match self.is_cluster_wide {
            true => cluster::plan_policies(&self.client).await?.unwrap_or_default(),
            false => Vec::new(),
        };
        let configured = self.configured.iter().map(|(name, it)| (name.clone(), None, it.clone()));
        let listed = objects.into_iter().map(|object| {
            let spec = object.spec().unwrap_or_default();
            (object.name_any(), Some(object), spec)
        });
        let all: Vec<(_, _, PlanPolicySpec)> = configured.chain(listed).collect();
        // They are followed before they are read, so that no edit falls between the two.
        let named =
            all.iter().flat_map(|(.., spec)| &spec.rego).map(|it| it.config_map_ref.clone());
        *self.config_maps.lock().unwrap_or_else(PoisonError::into_inner) = named.collect();
        let mut read = Vec::new();
        for (name, object, spec) in all {
            let config_maps = match cluster::config_maps(&self.client, &spec).await {
                // That makes this policy deny where it applies, and leaves the others alone.
                Err(it) if it.cause().is_some_and(|error| answered(error, 403)) => {
                    ConfigMaps::new()
                }
                read => read?,
            };
            let version = object.as_ref().map(|it| (it.uid(), it.meta().generation));
            read.push((Sources { name, version, config_maps }, object, spec));
        }
        let (mut compiled, mut entries) = (self.compiled.lock().await, Vec::new());
        for (sources, object, spec) in read {
            let policy = match compiled.iter().find(|entry| entry.sources == sources) {
                Some(entry) => entry.policy.clone(),
                None => compile(sources.clone(), object.clone(), spec).await,
            };
            entries.push(Entry { object, policy, sources });
        }
        compiled.clone_from(&entries);
        Ok(entries)
    }
}

async fn compile(
    Sources { name, config_maps, .. }: Sources,
    object: Option<Guarded<PlanPolicy>>,
    spec: PlanPolicySpec,
) -> Arc<Policy> {
    let policy = blocking(move || match object {
        Some(object) => Policy::read(&object, &config_maps),
        None => Policy::compile(&name, &spec, &config_maps),
    });
    let policy = policy.await;
    for error in policy.errors() {
        tracing::warn!(policy = policy.name(), "the PlanPolicy denies every change: {error}");
    }
    Arc::new(policy)
}
