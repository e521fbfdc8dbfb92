//! Flux's sources, whose definitions a cluster may not have.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client};
use serde_json::Value;

use super::references::{Kind, Reference};
use crate::api::{Failure, FluxKind, FluxRef, Reason, answered};
use crate::config::Config;
use crate::diag::Diagnostic;
use crate::install::{Checkout, Remote};

/// With these, a configuration takes a file that is missing for one that was never there.
const LOOKS_AT_FOLDERS: [&str; 3] = ["fileset(", "fileexists(", "source_dir"];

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
                let has_default_exclusions =
                    source.kind != FluxKind::Bucket && found.data["spec"]["ignore"].is_null();
                Ok(Remote::Artifact { url, digest, revision, has_default_exclusions })
            }
            (Some(_), None) => Err(format!("the artifact of {name} has no digest")),
            (None, _) => Err(format!("{name} has no artifact yet")),
        });
    }
    Ok(Err(format!("{name} does not exist, or Flux is not installed")))
}

/// Warns a configuration that would not notice if Flux had left one of its files out.
pub fn warn_of_exclusions(checkout: &Checkout, config: &Config) -> Option<Diagnostic> {
    let is_default =
        matches!(checkout.pinned, Remote::Artifact { has_default_exclusions: true, .. });
    if !is_default || checkout.dir.join(".sourceignore").exists() {
        return None;
    }
    let mut uses = config.snapshot.texts().flat_map(|it| LOOKS_AT_FOLDERS.map(|word| (it, word)));
    let ((file, _), word) = uses.find(|((_, text), word)| text.contains(word))?;
    let summary =
        format!("{file} uses {}, and Flux may have left files out", word.trim_end_matches('('));
    Some(Diagnostic::warning(summary).detail(
        "By default an artifact lacks zips, tar.gz files and images. Set spec.ignore on the Flux \
         source to keep them.",
    ))
}

/// Adds to a mistake in a configuration from an artifact that a missing file may be Flux's doing.
pub fn explain_exclusions(failure: Failure, remote: Option<&Remote>) -> Failure {
    let may_lack_file =
        matches!(failure.reason, Reason::InvalidConfiguration | Reason::InvalidSpec);
    if !(may_lack_file && matches!(remote, Some(Remote::Artifact { .. }))) {
        return failure;
    }
    failure.reworded(|message| {
        format!(
            "{message}\nIf a file seems to be missing: a Flux artifact has no symbolic links, and by \
             default no zips or images."
        )
    })
}
