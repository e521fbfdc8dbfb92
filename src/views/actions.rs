//! Asking for a run, and approving a plan.

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::ObjectMeta;
use kube::{Api, Resource};
use serde_json::{Value, json};

use super::{Cluster, Error, Result, Workspace};
use crate::api::{
    self, APPROVE, ApplyMode, Approval, ApprovalSpec, PlanStatus, REQUESTED_AT, Reason, answered,
};

/// A plan that can be approved.
pub struct Offer {
    pub workspace: Workspace,
    pub plan: PlanStatus,
    pub id: String,
}

pub enum Approved {
    ByName(Box<Approval>),
    /// The person may not make an Approval. This is the Workspace with the annotation.
    ByAnnotation(Box<Workspace>),
}

/// `patch`, with a request for a run.
pub fn with_request(mut patch: Value) -> Value {
    patch["metadata"]["annotations"][REQUESTED_AT] = jiff::Timestamp::now().to_string().into();
    patch
}

/// The name under which the API server knows the person.
pub async fn user_name(cluster: &Cluster) -> kube::Result<String> {
    let reviews = Api::<SelfSubjectReview>::all(cluster.client.clone());
    let review = reviews.create(&Default::default(), &SelfSubjectReview::default()).await?;
    Ok(review.status.and_then(|it| it.user_info?.username).unwrap_or_default())
}

pub fn declined(why: &str) -> Error {
    Error::new(format!("nothing was approved: {why}"))
}

impl Offer {
    /// It fails if the Workspace has no plan that an approval could pass.
    pub fn of(workspace: Workspace) -> Result<Self> {
        let Some((plan, id)) =
            workspace.status.plan.clone().zip(workspace.plan_id().map(String::from))
        else {
            return Err(Error::new(format!("no plan to approve: {}", workspace.verdict())));
        };
        if workspace.spec()?.apply == ApplyMode::Never {
            return Err(declined("spec.apply is Never, which no approval overrides"));
        }
        if workspace.is(Reason::PolicyDenied) {
            return Err(declined(&workspace.verdict()));
        }
        Ok(Self { workspace, plan, id })
    }

    /// Makes an Approval, or else sets the annotation where that will do.
    pub async fn approve(
        &self,
        cluster: &Cluster,
        comment: &str,
        override_window: bool,
    ) -> Result<Approved> {
        let error = match self.create(cluster, comment, override_window).await {
            Ok(approval) => return Ok(Approved::ByName(approval.into())),
            Err(error) => error,
        };
        let needs_name = override_window || self.plan.missing_approvals.is_some();
        if needs_name && answered(&error, 404) {
            return Err(declined("it needs an Approval, and their definition is not installed"));
        } else if needs_name || !answered(&error, 403) && !answered(&error, 404) {
            return Err(error.into());
        }
        let patch = with_request(json!({"metadata": {"annotations": {APPROVE: self.id}}}));
        Ok(Approved::ByAnnotation(cluster.patch(&self.workspace, patch).await?.into()))
    }

    /// Makes an Approval in the person's own name, which goes when its Workspace does.
    async fn create(
        &self,
        cluster: &Cluster,
        comment: &str,
        override_window: bool,
    ) -> kube::Result<Approval> {
        let Self { workspace, id, .. } = self;
        let spec = ApprovalSpec {
            workspace: workspace.name.clone(),
            plan_id: id.clone(),
            approver: user_name(cluster).await?,
            comment: comment.into(),
            override_window,
        };
        let owner = OwnerReference {
            api_version: api::Workspace::api_version(&()).into(),
            kind: api::Workspace::kind(&()).into(),
            name: workspace.name.clone(),
            uid: workspace.meta().uid.clone().unwrap_or_default(),
            ..OwnerReference::default()
        };
        let metadata = ObjectMeta {
            generate_name: Some(format!("{:.50}-", workspace.name.replace('.', "-"))),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        };
        let approvals = Api::namespaced(cluster.client.clone(), &workspace.namespace);
        approvals.create(&Default::default(), &Approval { metadata, spec }).await
    }
}
