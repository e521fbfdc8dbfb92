//! Workspaces that depend on each other are applied in order, and destroyed in the reverse order.
//!
//! A check may always run. Only a change waits for the upstream Workspaces, so that a plan which is
//! held at the bottom of a stack does not hide drift in the rest of it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use kube::{Resource, ResourceExt};

use super::context::Context;
use super::run::Run;
use super::standings::Standing;
use crate::api::{Failure, Reason, SHARD, Source, WorkspaceSpec};
use crate::operator::fleet::{Fleet, Watched, path_of, reference_to};
use crate::operator::leader::shard::shard_of;
use crate::operator::report::Exchange;
use crate::operator::storage::{Blob, Record};
use crate::workspace::fetch::Outputs;
use crate::workspace::references::{self, Kind, Reference};
use crate::workspace::text::listed;

/// Why a Workspace's changes have to wait for an upstream Workspace.
pub struct Blocker {
    failure: Failure,
    /// The path of the upstream, if nothing else would make it run soon.
    to_wake: Option<String>,
}

/// Everything that a Workspace depends on, directly or through others, the nearest first.
#[derive(Default)]
struct Upstreams {
    found: Vec<Upstream>,
    missing: Vec<Reference>,
}

struct Upstream {
    object: Reference,
    workspace: Arc<Watched>,
    spec: Option<WorkspaceSpec>,
}

impl Blocker {
    /// Makes sure that the upstream will run, and returns the failure that ends this run.
    pub fn wait(self, fleet: &Fleet) -> Failure {
        self.to_wake.inspect(|path| fleet.wake(path));
        self.failure
    }
}

/// Has the Workspace woken by every object that it refers to, and records its upstreams.
pub fn follow(run: &Run<'_>, record: &mut Record) -> Result<(), Failure> {
    let fleet = &run.cx.fleet;
    let objects: BTreeSet<_> = references::refers_to(&run.spec, &run.namespace).collect();
    let mut seen = BTreeSet::new();
    let upstreams = walk(run.cx, run.workspace, &run.spec, &record.implied_upstreams, &mut seen);
    let unwatched = objects.iter().chain(&seen).find(|it| !fleet.watches(&it.namespace)).cloned();
    fleet.follow(&run.path, objects.into_iter().chain(seen).collect());
    if run.is_deleting {
        return Ok(());
    }
    if let Some(object) = unwatched {
        let message = format!("{object} is in a namespace that this operator does not watch");
        return Err(Reason::NotAllowed.because(message));
    }
    let Upstreams { found, missing } = upstreams?;
    let is_apart = |it: &&Upstream| shard_of(&it.workspace) != shard_of(run.workspace);
    if let Some(Upstream { object, .. }) = found.iter().find(is_apart) {
        return Err(Reason::NotAllowed.because(format!(
            "{} is in another shard. Give all of a stack the same label {SHARD}",
            object.seen_from(&run.namespace)
        )));
    }
    // Only this record still knows what a missing upstream depended on.
    if missing.is_empty() {
        record.upstreams.clear();
    }
    record.upstreams.extend(found.iter().map(|it| it.object.path()));
    Ok(())
}

/// Fails unless every upstream is ready. `revision` is that of this run's source, if it is known.
pub fn check_upstreams(
    run: &Run<'_>,
    record: &Record,
    revision: Option<&str>,
) -> Result<(), Failure> {
    blocker(run, record, revision).map_or(Ok(()), |blocker| Err(blocker.wait(&run.cx.fleet)))
}

/// The upstream that is furthest down and is missing, not ready, or behind its own inputs.
pub fn blocker(run: &Run<'_>, record: &Record, revision: Option<&str>) -> Option<Blocker> {
    if run.is_deleting {
        return None;
    }
    let Upstreams { found, missing } = match walk(
        run.cx,
        run.workspace,
        &run.spec,
        &record.implied_upstreams,
        &mut BTreeSet::new(),
    ) {
        Ok(upstreams) => upstreams,
        Err(failure) => return Some(Blocker { failure, to_wake: None }),
    };
    let missing = missing.iter().map(|object| (object, ("does not exist", false)));
    let behind =
        found.iter().rev().filter_map(|it| Some((&it.object, why_behind(run, it, revision)?)));
    let (object, (why, needs_waking)) = missing.chain(behind).next()?;
    let message = format!("Waiting for {}, which {why}", object.seen_from(&run.namespace));
    Some(Blocker {
        failure: Reason::DependencyNotReady.because(message),
        to_wake: needs_waking.then(|| object.path()),
    })
}

/// Fails while a Workspace that depends on this one has resources.
pub fn check_dependents(run: &Run<'_>, own: &Record) -> Result<(), Failure> {
    let (cx, this) = (run.cx, reference_to(run.workspace));
    let mut dependents = cx.records.workspaces_where(&cx.fleet, &run.uid, |record| {
        record.upstreams.contains(&run.path)
            && record.has_resources()
            // The two records may be from before and after a dependency was turned round.
            && !own.upstreams.contains(&record.workspace)
    });
    // A Workspace whose record cannot be read may well have resources.
    dependents.extend(cx.fleet.all().into_iter().filter(|other| {
        let mut seen = BTreeSet::new();
        if cx.records.is_unreadable(&other.uid().unwrap_or_default())
            && let Ok(spec) = other.spec()
        {
            let _ = walk(cx, other, &spec, &BTreeSet::new(), &mut seen);
        }
        seen.contains(&this)
    }));
    if dependents.is_empty() {
        return Ok(());
    }
    let paths: BTreeSet<_> = dependents.iter().map(|it| path_of(it)).collect();
    Err(Reason::DependentsRemain.because(format!(
        "Nothing is destroyed while these Workspaces depend on this one and have resources: {}. \
         Delete them, or take the dependency away",
        listed(paths.into_iter())
    )))
}

/// Whether `other` is this Workspace, or depends on it.
pub fn leads_back(run: &Run<'_>, other: &Watched) -> bool {
    let (this, mut seen) = (reference_to(run.workspace), BTreeSet::from([reference_to(other)]));
    if let Ok(spec) = other.spec() {
        let _ = walk(run.cx, other, &spec, &implied_upstreams(run.cx, other), &mut seen);
    }
    seen.contains(&this)
}

/// The digest of the outputs of each Workspace at `paths`.
pub fn digests_of(cx: &Context, paths: &BTreeSet<String>) -> Vec<(String, Option<String>)> {
    paths.iter().map(|path| (path.clone(), outputs_digest(cx, path))).collect()
}

/// Wakes those of a Workspace's `upstreams` whose destroy may have been waiting for it.
pub fn wake_those_being_deleted(fleet: &Fleet, upstreams: &BTreeSet<String>) {
    let is_deleting =
        |path: &&String| fleet.get(path).is_some_and(|it| it.meta().deletion_timestamp.is_some());
    upstreams.iter().filter(is_deleting).for_each(|path| fleet.wake(path));
}

/// The outputs of each Workspace in `varsFrom` that has any.
pub async fn upstream_outputs(
    run: &Run<'_>,
) -> Result<(BTreeMap<String, Outputs>, Exchange), Failure> {
    let (cx, mut all, mut exchange) = (run.cx, BTreeMap::new(), Exchange::default());
    let inputs = references::of_inputs(&run.spec, &run.namespace);
    for object in inputs.into_iter().filter(|it| it.kind == Kind::Workspace) {
        let Some(upstream) = cx.fleet.get(&object.path()) else { continue };
        object.check_consent(&*upstream, &run.namespace)?;
        // The digest is read first. If the outputs change in between, another run follows.
        let digest = outputs_digest(cx, &object.path());
        let outputs = cx.blobs.get_json(Blob::Outputs, &upstream.uid().unwrap_or_default()).await?;
        all.extend(outputs.map(|outputs| (object.to_string(), outputs)));
        exchange.took.insert(object.path(), digest);
    }
    Ok((all, exchange))
}

/// What keeps an upstream from counting as ready, and whether it must be woken to catch up.
fn why_behind(
    run: &Run<'_>,
    upstream: &Upstream,
    revision: Option<&str>,
) -> Option<(&'static str, bool)> {
    let Upstream { object, workspace, spec } = upstream;
    if workspace.meta().deletion_timestamp.is_some() {
        return Some(("is being deleted", false));
    }
    // Its first check under this leader may be minutes away.
    let Some(standing) = run.cx.standings.get(&object.path()) else {
        return Some(("is not ready", true));
    };
    let Standing { uid, generation, ready, exchange, .. } = &standing;
    let is_current =
        workspace.meta().uid.as_ref() == Some(uid) && workspace.meta().generation == *generation;
    let Some(spec) = spec.as_ref().filter(|_| *ready && is_current) else {
        return Some(("is not ready", false));
    };
    if spec.suspend {
        return None;
    }
    if exchange.took.iter().any(|(giver, digest)| outputs_digest(run.cx, giver) != *digest) {
        return Some(("has yet to take new outputs", false));
    }
    let is_shared =
        same_source((&run.spec.source, &run.namespace), (&spec.source, &object.namespace));
    let is_elsewhere = is_shared && revision.is_some() && standing.revision.as_deref() != revision;
    is_elsewhere.then_some(("is at another revision of the source", true))
}

fn outputs_digest(cx: &Context, path: &str) -> Option<String> {
    cx.records.peek(&cx.fleet.get(path)?.uid()?, |record| record.shared_outputs.clone())?
}

fn implied_upstreams(cx: &Context, workspace: &Watched) -> BTreeSet<String> {
    let uid = workspace.uid().unwrap_or_default();
    cx.records.peek(&uid, |record| record.implied_upstreams.clone()).unwrap_or_default()
}

/// Follows the dependencies of `start`, and puts each Workspace that it comes to in `seen`, even if it fails.
///
/// An implied dependency is only as recent as the last run. So one is passed over if its Workspace
/// has gone or may no longer be linked, or if it leads back to `start`.
fn walk(
    cx: &Context,
    start: &Watched,
    spec: &WorkspaceSpec,
    implied: &BTreeSet<String>,
    seen: &mut BTreeSet<Reference>,
) -> Result<Upstreams, Failure> {
    let (fleet, shard, start) = (&cx.fleet, shard_of(start), reference_to(start));
    let edges = |from: &Reference,
                 spec: &WorkspaceSpec,
                 implied: &BTreeSet<String>,
                 way: Vec<Reference>| {
        let named =
            spec.upstreams().map(|it| Reference::shared(Kind::Workspace, &from.namespace, it));
        let implied = implied.iter().filter_map(|path| {
            let (workspace, to) = fleet.get(path).map(|it| (it.clone(), reference_to(&it)))?;
            let may_link = to.check_consent(&*workspace, &from.namespace).is_ok();
            (may_link && to != start && shard_of(&workspace) == shard).then_some(to)
        });
        Vec::from_iter(named.chain(implied).map(|to| (to, way.clone())))
    };
    let mut upstreams = Upstreams::default();
    let mut queue = VecDeque::from(edges(&start, spec, implied, vec![start.clone()]));
    while let Some((object, mut way)) = queue.pop_front() {
        let is_new = object != start && seen.insert(object.clone());
        let from = way.last().map(|it| it.namespace.clone()).unwrap_or_default();
        way.push(object.clone());
        let Some(workspace) = fleet.get(&object.path()) else {
            upstreams.missing.push(object);
            continue;
        };
        object.check_consent(&*workspace, &from)?;
        if object == start {
            let name = |it: &Reference| {
                if it.namespace == start.namespace { it.name.clone() } else { it.path() }
            };
            let cycle = way.iter().map(name).collect::<Vec<_>>().join(" -> ");
            return Err(Reason::DependencyCycle
                .because(format!("These Workspaces depend on each other: {cycle}")));
        }
        if is_new {
            let spec = workspace.spec::<WorkspaceSpec>().ok();
            let implied = implied_upstreams(cx, &workspace);
            queue.extend(spec.iter().flat_map(|spec| edges(&object, spec, &implied, way.clone())));
            upstreams.found.push(Upstream { object, workspace, spec });
        }
    }
    Ok(upstreams)
}

/// Whether two sources, each with the namespace it is written in, always have the same revision.
pub fn same_source((one, here): (&Source, &str), (other, there): (&Source, &str)) -> bool {
    match Reference::of_source(one, here) {
        Some(object) => Reference::of_source(other, there) == Some(object),
        None => matches!(one, Source::Git(_)) && one == other,
    }
}
