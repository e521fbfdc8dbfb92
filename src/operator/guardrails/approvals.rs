//! Reads a Workspace's Approvals, and whether the API server has verified their names.

use jiff::Timestamp;
use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
};
use kube::{Api, Client, ResourceExt};

use crate::api::{Approval, Failure, answered};

/// How many of a Workspace's Approvals outlast an apply.
const MAX_KEPT: usize = 20;

/// The Approvals of a Workspace. There are none if their kind is not installed or may not be read,
/// which lets nothing through. The watch warns of both.
pub async fn of(
    client: &Client,
    namespace: &str,
    workspace: &str,
) -> Result<Vec<Approval>, Failure> {
    match Api::<Approval>::namespaced(client.clone(), namespace).list(&Default::default()).await {
        Ok(list) => Ok(list.into_iter().filter(|it| it.spec.workspace == workspace).collect()),
        Err(error) if is_unavailable(&error) => Ok(Vec::new()),
        Err(error) => Err(Failure::cluster("read the Approvals", error)),
    }
}

/// Since when the admission policy with this name has refused forged names, if it does so now.
pub async fn verified_since(client: &Client, name: &str) -> Result<Option<Timestamp>, Failure> {
    let policies = Api::<ValidatingAdmissionPolicy>::all(client.clone());
    let bindings = Api::<ValidatingAdmissionPolicyBinding>::all(client.clone());
    let (policy, binding) = match tokio::try_join!(policies.get(name), bindings.get(name)) {
        Ok(both) => both,
        Err(error) if is_unavailable(&error) => return Ok(None),
        Err(error) => {
            return Err(Failure::cluster("read the admission policy for Approvals", error));
        }
    };
    let fails_closed =
        policy.spec.as_ref().is_some_and(|it| it.failure_policy.as_deref() == Some("Fail"));
    let denies = serde_json::json!(binding.spec);
    let denies = denies["policyName"] == name
        && denies["validationActions"].as_array().is_some_and(|it| it.contains(&"Deny".into()));
    let created = policy.creation_timestamp().zip(binding.creation_timestamp());
    Ok(created.map(|(one, other)| one.0.max(other.0)).filter(|_| fails_closed && denies))
}

/// Deletes the oldest of `spent`, which are a Workspace's Approvals from before an apply. A failure
/// is only logged, because the plans that they name never come again.
pub async fn prune(client: &Client, spent: &[Approval]) {
    let mut spent = Vec::from_iter(spent);
    spent.sort_by_key(|it| std::cmp::Reverse(it.creation_timestamp()));
    for approval in spent.into_iter().skip(MAX_KEPT) {
        let api =
            Api::<Approval>::namespaced(client.clone(), &approval.namespace().unwrap_or_default());
        if let Err(error) = api.delete_opt(&approval.name_any(), &Default::default()).await {
            tracing::warn!(approval = approval.name_any(), %error, "cannot delete a spent Approval");
        }
    }
}

fn is_unavailable(error: &kube::Error) -> bool {
    answered(error, 403) || answered(error, 404)
}
