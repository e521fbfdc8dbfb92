//! Reads and writes a Repository's Workspaces in the cluster.
//!
//! They are written by server-side apply, so a field that the template does not have, such as `suspend`
//! or `requests`, stays the user's. They have no owner reference, so deleting the Repository deletes none.

use std::collections::BTreeMap;

use kube::api::{Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use serde_json::{Value, json};

use super::managed::Managed;
use super::members::{Members, Neighbours};
use crate::api::{
    Failure, REMOVED, REPOSITORY, Reason, SHARD, Source, VARIANT, Workspace, WorkspaceSpec,
    WorkspaceStatus,
};
use crate::forge::is_same_repository;
use crate::operator::fleet::Watched;
use crate::operator::storage::Member;
use crate::workspace::digest::short_digest;
use crate::workspace::discovery::{Found, TOP};
use crate::workspace::files::inside;

const MANAGER: &str = "furrow-repository";
/// It owns the fields that mark a removal, so that those go again if the folder comes back.
const REMOVAL_MANAGER: &str = "furrow-repository-removal";
/// An annotation with a digest of what was last applied, which tells when a field has to go.
const APPLIED: &str = "furrow.dev/applied-template";

pub fn neighbours(managed: &Managed<'_>, members: &Members) -> Neighbours {
    let mut neighbours = Neighbours::default();
    for workspace in in_namespace(managed) {
        let name = workspace.name_any();
        neighbours.uids.insert(name.clone(), workspace.uid().unwrap_or_default());
        if has_label(managed, &workspace) && members.contains_key(&name) {
            continue;
        }
        if let Ok(spec) = workspace.spec::<WorkspaceSpec>()
            && matches!(&spec.source, Source::Git(it) if is_same_repository(&it.url, &managed.spec.git.url))
        {
            neighbours.by_folder.insert((folder_of(&spec), spec.workspace), name.clone());
        }
        neighbours.foreign.insert(name);
    }
    neighbours
}

/// The Workspaces that an earlier Repository of this name has left, which a new ledger starts from.
pub fn left_behind(managed: &Managed<'_>) -> Members {
    let left = in_namespace(managed)
        .filter(|it| has_label(managed, it) && it.annotations().contains_key(APPLIED));
    let members = left.filter_map(|workspace| {
        let revision = workspace.status::<WorkspaceStatus>().last_attempted_revision;
        let member = Member {
            path: folder_of(&workspace.spec().ok()?),
            variant: workspace.annotations().get(VARIANT).cloned(),
            last_found: revision.and_then(|it| Some(it.rsplit_once("sha1:")?.1.into())),
            is_removed: workspace.labels().contains_key(REMOVED),
            ..Member::default()
        };
        Some((workspace.name_any(), member))
    });
    members.collect()
}

/// Makes the Workspace `name` what `found` asks for.
pub async fn apply(managed: &Managed<'_>, name: &str, found: &Found) -> Result<(), Failure> {
    let labels = labels_of(managed, found);
    let digest = short_digest("template", &json!([labels, found.variant, found.spec]).to_string());
    let mut annotations = BTreeMap::from([(APPLIED, digest.clone())]);
    annotations.extend(found.variant.clone().map(|variant| (VARIANT, variant)));
    let spec = Value::from(found.spec.clone());
    let is_as_wanted = |live: &Watched| {
        live.annotations().get(APPLIED) == Some(&digest)
            && !live.labels().contains_key(REMOVED)
            && includes(&json!(live.labels()), &json!(labels))
            && live.spec().is_ok_and(|live| includes(&live, &spec))
    };
    if managed.workspace(name).is_some_and(|live| is_as_wanted(&live)) {
        return Ok(());
    }
    let live = read_own(managed, name).await?;
    if let Some(live) = &live {
        // It is made again once it has gone.
        if live.meta().deletion_timestamp.is_some() {
            return Ok(());
        }
        if live.labels().contains_key(REMOVED) {
            patch(managed, REMOVAL_MANAGER, name, Some(live), json!({})).await?;
        }
    }
    let fields = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec});
    patch(managed, MANAGER, name, live.as_ref(), fields).await
}

/// Marks the Workspace of a folder that has gone, and keeps it at the `commit` that last had the folder.
/// From then on, deleting it destroys nothing.
pub async fn mark_removed(
    managed: &Managed<'_>,
    name: &str,
    commit: Option<&str>,
) -> Result<(), Failure> {
    if managed.workspace(name).is_none_or(|live| live.labels().contains_key(REMOVED)) {
        return Ok(());
    }
    let live = read_own(managed, name).await?;
    let Some(live) = live.filter(|it| it.meta().deletion_timestamp.is_none()) else {
        return Ok(());
    };
    let mut fields =
        json!({"metadata": {"labels": {REMOVED: "true"}}, "spec": {"deletionPolicy": "Retain"}});
    if let Some(commit) = commit {
        fields["spec"]["source"] = json!({"git": {"ref": commit}});
    }
    patch(managed, REMOVAL_MANAGER, name, Some(&live), fields).await
}

/// The watch may lag, so only the API server can say that a name is free, or still the Repository's.
async fn read_own(managed: &Managed<'_>, name: &str) -> Result<Option<Watched>, Failure> {
    let live = api(managed).get_opt(name).await;
    match live.map_err(|error| Failure::cluster(format_args!("read Workspace {name}"), error))? {
        Some(live) if !has_label(managed, &live) => Err(Reason::InvalidSpec
            .because(format!("Workspace {name} exists already, and is not this Repository's"))),
        live => Ok(live),
    }
}

/// Without a `live` Workspace it forces nothing, and so fails on one that has just appeared.
async fn patch(
    managed: &Managed<'_>,
    manager: &str,
    name: &str,
    live: Option<&Watched>,
    mut fields: Value,
) -> Result<(), Failure> {
    managed.cx.leadership.check().await?;
    (fields["apiVersion"], fields["kind"]) =
        (json!(Workspace::api_version(&())), json!(Workspace::kind(&())));
    fields["metadata"]["name"] = name.into();
    if let Some(live) = live {
        fields["metadata"]["uid"] = json!(live.uid());
    }
    let params = PatchParams { force: live.is_some(), ..PatchParams::apply(manager) };
    let patched = api(managed).patch(name, &params, &Patch::Apply(fields)).await;
    patched
        .map(drop)
        .map_err(|error| Failure::cluster(format_args!("write Workspace {name}"), error))
}

/// Whether `live` has all that `wanted` has. The API server adds defaults.
fn includes(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().all(|(name, it)| includes(&live[name], it))
        }
        (Value::Array(live), Value::Array(wanted)) => {
            wanted.iter().all(|wanted| live.iter().any(|live| includes(live, wanted)))
        }
        _ => live == wanted,
    }
}

fn folder_of(spec: &WorkspaceSpec) -> String {
    let path =
        inside("", spec.path.as_deref().unwrap_or_default(), "spec.path").unwrap_or_default();
    if path.is_empty() { TOP.into() } else { path }
}

fn in_namespace(managed: &Managed<'_>) -> impl Iterator<Item = std::sync::Arc<Watched>> {
    managed
        .cx
        .fleet
        .all()
        .into_iter()
        .filter(|it| it.meta().namespace.as_ref() == Some(&managed.namespace))
}

fn has_label(managed: &Managed<'_>, workspace: &Watched) -> bool {
    workspace.labels().get(REPOSITORY) == Some(&managed.name)
}

fn api(managed: &Managed<'_>) -> Api<Watched> {
    Api::namespaced(managed.cx.client.clone(), &managed.namespace)
}

/// The labels that the Repository gives the Workspace of `found`.
pub fn labels_of(managed: &Managed<'_>, found: &Found) -> BTreeMap<String, String> {
    let mut labels = found.labels.clone();
    labels.insert(REPOSITORY.into(), managed.name.clone());
    labels.extend(managed.shard.clone().map(|shard| (SHARD.into(), shard)));
    labels
}
