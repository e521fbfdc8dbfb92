//! The PlanPolicies that a preview is judged by.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::{Client, ResourceExt};

use super::session::{Preview, Supplied};
use crate::api::{Failure, PlanPolicySpec};
use crate::policy::cluster::{self, NAMESPACE_NAME};
use crate::policy::{Judge, Labels, Policy, TIME_LIMIT, Target, select};
use crate::workspace::redact::Redactor;
use crate::workspace::references::{Kind, Reference};

#[derive(Default)]
pub struct Policies {
    pub all: Vec<Arc<Policy>>,
    /// The labels that manifests give to Workspaces, in the place of the cluster's.
    pub labels: BTreeMap<Reference, Labels>,
    /// A warning for each policy that could not be read.
    pub gaps: Vec<String>,
}

impl Policies {
    /// Adds a policy, whose ConfigMaps are those that are `supplied`, or else the cluster's.
    pub async fn add(
        &mut self,
        client: &Client,
        name: &str,
        spec: &PlanPolicySpec,
        supplied: &Supplied,
    ) -> Result<(), Failure> {
        let (mut elsewhere, mut config_maps) = (PlanPolicySpec::default(), BTreeMap::new());
        for source in &spec.rego {
            let at = &source.config_map_ref;
            match supplied.get(&Reference::new(Kind::ConfigMap, &at.namespace, &at.name)) {
                Some(data) => {
                    let texts = data
                        .iter()
                        .map(|(key, it)| (key.clone(), String::from_utf8_lossy(&it.0).into()));
                    config_maps.insert(at.clone(), texts.collect());
                }
                None => elsewhere.rego.push(source.clone()),
            }
        }
        config_maps.extend(cluster::config_maps(client, &elsewhere).await?);
        self.all.push(Arc::new(Policy::compile(name, spec, &config_maps)));
        Ok(())
    }

    /// Adds the cluster's policies, but for those with the name of one that is here already.
    pub async fn add_installed(&mut self, client: &Client, supplied: &Supplied) {
        let listed = cluster::plan_policies(client).await.unwrap_or_else(|failure| {
            self.gaps
                .push(format!("Warning: the cluster's PlanPolicies are not evaluated: {failure}"));
            None
        });
        for object in listed.unwrap_or_default() {
            let name = object.name_any();
            if self.all.iter().any(|it| it.name() == name) {
                continue;
            }
            let Ok(spec) = object.spec() else {
                self.all.push(Arc::new(Policy::read(&object, &Default::default())));
                continue;
            };
            if let Err(failure) = self.add(client, &name, &spec, supplied).await {
                self.gaps
                    .push(format!("Warning: the PlanPolicy {name} is not evaluated: {failure}"));
            }
        }
    }
}

/// The judge of a Workspace that has `live_labels` in the cluster. It is `None` if no policy selects it.
pub async fn judge_of(
    preview: &Preview,
    workspace: &Reference,
    live_labels: &Labels,
) -> Option<Judge> {
    let Policies { all, labels, gaps } = &preview.policies;
    gaps.iter().for_each(|gap| preview.note(gap.clone()));
    if all.is_empty() {
        return None;
    }
    let read = cluster::namespace_labels(&preview.client, &workspace.namespace).await;
    let namespace_labels = read.unwrap_or_else(|failure| {
        preview.note(format!(
            "Warning: a PlanPolicy that selects by them is not evaluated: {failure}"
        ));
        [(NAMESPACE_NAME.into(), workspace.namespace.clone())].into()
    });
    let target = Target {
        name: workspace.name.clone(),
        namespace: workspace.namespace.clone(),
        labels: labels.get(workspace).unwrap_or(live_labels).clone(),
        namespace_labels,
    };
    let judge = Judge {
        policies: select(all, &target),
        target,
        redactor: Redactor::default(),
        time_limit: TIME_LIMIT,
    };
    Some(judge).filter(|it| !it.policies.is_empty())
}
