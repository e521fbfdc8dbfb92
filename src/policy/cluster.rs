//! Reads from the API server what policies are compiled from, and what they select by.

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{Api, Client, Resource};

use super::{ConfigMaps, Labels};
use crate::api::{Failure, Guarded, PlanPolicy, PlanPolicySpec, answered};
use crate::workspace::references::check_name;

/// The label that the API server gives to every namespace.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// The cluster's PlanPolicies. It is `None` only if their definition is not installed.
pub async fn plan_policies(client: &Client) -> Result<Option<Vec<Guarded<PlanPolicy>>>, Failure> {
    match Api::<Guarded<PlanPolicy>>::all(client.clone()).list(&Default::default()).await {
        Ok(list) => Ok(Some(list.items)),
        Err(error) if answered(&error, 404) => Ok(None),
        // Rights are checked first, so a kind that does not exist is forbidden too.
        Err(error) if answered(&error, 403) && is_undefined(client).await => Ok(None),
        Err(error) => Err(Failure::cluster("read the PlanPolicies", error)),
    }
}

/// The Rego ConfigMaps of `spec`. One that does not exist is left out, which is an error of the policy.
pub async fn config_maps(client: &Client, spec: &PlanPolicySpec) -> Result<ConfigMaps, Failure> {
    let mut found = ConfigMaps::new();
    for at in spec.rego.iter().map(|source| &source.config_map_ref) {
        if check_name(&at.namespace).and(check_name(&at.name)).is_err() {
            continue;
        }
        let api = Api::<ConfigMap>::namespaced(client.clone(), &at.namespace);
        let doing = format!("read the ConfigMap {}/{} of a PlanPolicy", at.namespace, at.name);
        let read = api.get_opt(&at.name).await.map_err(|error| Failure::cluster(doing, error))?;
        found.extend(read.map(|it| (at.clone(), it.data.unwrap_or_default())));
    }
    Ok(found)
}

pub async fn namespace_labels(client: &Client, namespace: &str) -> Result<Labels, Failure> {
    let read = Api::<Namespace>::all(client.clone()).get(namespace).await;
    let doing = format!("read the labels of the namespace {namespace}");
    Ok(read.map_err(|error| Failure::cluster(doing, error))?.metadata.labels.unwrap_or_default())
}

async fn is_undefined(client: &Client) -> bool {
    let served = client.list_api_group_resources(&PlanPolicy::api_version(&())).await;
    served.is_ok_and(|list| list.resources.iter().all(|it| it.name != PlanPolicy::plural(&())))
}
