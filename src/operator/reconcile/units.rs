//! Links a Terragrunt unit to the Workspaces that run its dependencies.
//!
//! A dependency that no Workspace runs is only read. So is one whose Workspace is in another shard,
//! has not consented, or would close a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;

use super::dependencies;
use super::run::Run;
use crate::api::{Failure, Reason, WorkspaceSpec};
use crate::operator::fleet::{Watched, path_of, reference_to};
use crate::operator::leader::shard::shard_of;
use crate::operator::storage::Record;
use crate::workspace::files::inside;
use crate::workspace::unit::Staged;

/// The Workspaces of each unit, by the unit's path.
pub type Links = BTreeMap<String, Vec<Arc<Watched>>>;

/// Makes the Workspaces that run the units at `paths` the implied upstreams of this one.
pub fn link(
    run: &Run<'_>,
    record: &mut Record,
    paths: &BTreeSet<String>,
) -> Result<Links, Failure> {
    let mut links = Links::new();
    for other in if paths.is_empty() { Vec::new() } else { run.cx.fleet.all() } {
        if let Some(path) = unit_of(run, &other).filter(|path| paths.contains(path)) {
            links.entry(path).or_default().push(other);
        }
    }
    let upstreams = links.values().flatten().filter(|it| !dependencies::leads_back(run, it));
    let upstreams = upstreams.map(|it| path_of(it)).collect();
    // A destroy keeps the links that it had, and has already waited for its dependents.
    if !run.is_leaving && record.unit_upstreams != upstreams {
        record.unit_upstreams = upstreams;
        dependencies::follow(run, record)?;
    }
    Ok(links)
}

/// Refuses outputs that were read elsewhere than where the dependency's Workspace keeps its state.
/// What lies there may be a stale copy from before a migration.
pub fn check_locations(run: &Run<'_>, links: &Links, unit: &Staged) -> Result<(), Failure> {
    for read in &unit.reads {
        let located = links.get(&read.path).into_iter().flatten().filter_map(|workspace| {
            let location = |record: &Record| Some(record.state.as_ref()?.location.clone());
            Some((path_of(workspace), run.cx.records.peek(&workspace.uid()?, location)??))
        });
        let located = Vec::from_iter(located);
        if let Some((workspace, location)) = located.first()
            && !located.iter().any(|(_, location)| read.store.is_at(location))
        {
            return Err(Reason::InvalidSpec.because(format!(
                "Terragrunt's files put the state of {} at {}, but Workspace {workspace} keeps it at \
                 {location}. Make that unit's remote_state agree with its Workspace",
                read.path,
                read.store.location()
            )));
        }
    }
    Ok(())
}

/// The path that `other` runs, if it is in the same source and Terraform workspace, and may be linked.
fn unit_of(run: &Run<'_>, other: &Watched) -> Option<String> {
    let (object, spec) = (reference_to(other), other.spec::<WorkspaceSpec>().ok()?);
    let sources = ((&run.spec.source, &*run.namespace), (&spec.source, &*object.namespace));
    let may_link = dependencies::same_source(sources.0, sources.1)
        && spec.workspace == run.spec.workspace
        && shard_of(other) == shard_of(run.workspace)
        && object.check_consent(other, &run.namespace).is_ok();
    inside("", spec.path.as_deref().unwrap_or_default(), "").ok().filter(|_| may_link)
}
