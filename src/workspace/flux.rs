//! Flux's sources, whose definitions a cluster may not have.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use serde_json::Value;

use super::references::{Kind, Reference};
use crate::api::{Failure, FluxKind, FluxRef, answered};
use crate::install::Remote;

pub const KINDS: [FluxKind; 3] =
    [FluxKind::GitRepository, FluxKind::OCIRepository, FluxKind::Bucket];

/// The ways to reach a kind, the one that newer releases of Flux serve first.
pub fn resources(kind: FluxKind) -> [ApiResource; 2] {
    let plural = match kind {
        FluxKind::GitRepository => "gitrepositories",
        FluxKind::OCIRepository => "ocirepositories",
        FluxKind::Bucket => "buckets",
    };
    ["v1", "v1beta2"].map(|version| {
        let kind = GroupVersionKind::gvk("source.toolkit.fluxcd.io", version, &format!("{kind:?}"));
        ApiResource::from_gvk_with_plural(&kind, plural)
    })
}

pub fn status_of_artifact(source: &DynamicObject) -> &Value {
    &source.data["status"]["artifact"]
}

/// The source's present artifact, or why there is none.
pub async fn artifact(
    client: &Client,
    source: &FluxRef,
    from: &str,
) -> Result<Result<Remote, String>, Failure> {
    let object = Reference::shared(Kind::Flux(source.kind), from, &source.object);
    object.check_names()?;
    let name = object.seen_from(from);
    for resource in resources(source.kind) {
        let api =
            Api::<DynamicObject>::namespaced_with(client.clone(), &object.namespace, &resource);
        let found = match api.get(&object.name).await {
            Ok(found) => found,
            Err(error) if answered(&error, 404) => continue,
            Err(error) => return Err(Failure::cluster(format_args!("read {name}"), error)),
        };
        object.check_consent(&found, from)?;
        let field = |key: &str| status_of_artifact(&found)[key].as_str().map(String::from);
        return Ok(match (field("url"), field("digest")) {
            (Some(url), Some(digest)) => {
                let revision = field("revision").unwrap_or(digest.clone());
                Ok(Remote::Artifact { url, digest, revision })
            }
            (Some(_), None) => Err(format!("the artifact of {name} has no digest")),
            (None, _) => Err(format!("{name} has no artifact yet")),
        });
    }
    Ok(Err(format!("{name} does not exist, or Flux is not installed")))
}
