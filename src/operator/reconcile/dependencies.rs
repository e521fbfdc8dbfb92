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
use crate::api::{Failure, REMOVED, Reason, SHARD, Source, WorkspaceSpec};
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
    /// Every step to it is named in a spec.
    is_declared: bool,
}

/// Gives the Workspaces that a record's Workspace is taken to depend on, besides those in its spec.
type Links = fn(&Record) -> BTreeSet<String>;

impl Blocker {
    /// Makes sure that the upstream will run, and returns the failure that ends this run.
    pub fn wait(self, fleet: &Fleet) -> Failure {
        self.to_wake.inspect(|path| fleet.wake_for_source(path));
        self.failure
    }
}

/// Has the Workspace woken by every object that it refers to, and records its upstreams.
pub fn follow(run: &Run<'_>, record: &mut Record) -> Result<(), Failure> {
    let fleet = &run.cx.fleet;
    let objects: BTreeSet<_> = references::refers_to(&run.spec, &run.namespace).collect();
    let mut seen = BTreeSet::new();
    let upstreams =
        walk(run.cx, (run.workspace, &run.spec, record), Record::implied_upstreams, &mut seen);
    let missing = upstreams.iter().flat_map(|it| &it.missing);
    let unwatched = objects.iter().chain(missing).find(|it| !fleet.watches(&it.namespace)).cloned();
    fleet.follow(&run.path, objects.into_iter().chain(seen).collect());
    if run.is_leaving {
        return Ok(());
    }
    if let Some(object) = unwatched {
        let message = format!("{object} is in a namespace that this operator does not watch");
        return Err(Reason::NotAllowed.because(message));
    }
    let Upstreams { found, missing } = upstreams?;
    let is_apart =
        |it: &&Upstream| it.is_declared && shard_of(&it.workspace) != shard_of(run.workspace);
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
    if run.is_leaving {
        return None;
    }
    let start = (run.workspace, &run.spec, record);
    let Upstreams { found, missing } =
        match walk(run.cx, start, Record::implied_upstreams, &mut BTreeSet::new()) {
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
            let _ =
                walk(cx, (other, &spec, &Record::default()), Record::implied_upstreams, &mut seen);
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

/// Whether `other` is this Workspace, or depends on it, or would but for the circle that this makes.
pub fn leads_back(run: &Run<'_>, other: &Watched) -> bool {
    let (this, mut seen) = (reference_to(run.workspace), BTreeSet::from([reference_to(other)]));
    let record =
        run.cx.records.peek(&other.uid().unwrap_or_default(), Record::clone).unwrap_or_default();
    if let Ok(spec) = other.spec() {
        let _ = walk(
            run.cx,
            (other, &spec, &record),
            |it| &it.implied_upstreams() | &it.circular_reads,
            &mut seen,
        );
    }
    seen.contains(&this)
}

/// Whether a Workspace whose state this run has read has ended an apply since the run began.
pub fn is_overtaken(run: &Run<'_>, record: &Record) -> bool {
    let mut standings = record.state_upstreams.iter().flat_map(|path| run.cx.standings.get(path));
    standings.any(|standing| standing.applied_at > Some(run.began))
}

/// The digest of the outputs of each Workspace at `paths`.
pub fn digests_of(cx: &Context, paths: &BTreeSet<String>) -> Vec<(String, Option<String>)> {
    paths.iter().map(|path| (path.clone(), outputs_digest(cx, path))).collect()
}

/// Wakes those of a Workspace's `upstreams` whose destroy may have been waiting for it.
pub fn wake_those_being_deleted(fleet: &Fleet, upstreams: &BTreeSet<String>) {
    let is_leaving = |it: Arc<Watched>| {
        it.meta().deletion_timestamp.is_some() || it.labels().contains_key(REMOVED)
    };
    upstreams
        .iter()
        .filter(|path| fleet.get(path).is_some_and(is_leaving))
        .for_each(|path| fleet.wake(path));
}

/// The outputs of each Workspace in `varsFrom` that has any.
pub async fn stored_outputs(
    cx: &Context,
    spec: &WorkspaceSpec,
    namespace: &str,
) -> Result<(BTreeMap<String, Outputs>, Exchange), Failure> {
    let (mut all, mut exchange) = (BTreeMap::new(), Exchange::default());
    let inputs = references::of_inputs(spec, namespace);
    for object in inputs.into_iter().filter(|it| it.kind == Kind::Workspace) {
        let Some(upstream) = cx.fleet.get(&object.path()) else { continue };
        object.check_consent(&*upstream, namespace)?;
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
    let Upstream { object, workspace, spec, .. } = upstream;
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

/// Follows the dependencies of a Workspace, and puts each that it comes to in `seen`, even if it fails.
///
/// An implied dependency is only as recent as the last run. So one is passed over if its Workspace
/// has gone or may no longer be linked, or if it leads back to the start. And a mistake beyond one is
/// left to the Workspace that has made it, which is then not ready.
fn walk(
    cx: &Context,
    (start, spec, record): (&Watched, &WorkspaceSpec, &Record),
    links: Links,
    seen: &mut BTreeSet<Reference>,
) -> Result<Upstreams, Failure> {
    let (fleet, shard, start) = (&cx.fleet, shard_of(start), reference_to(start));
    // With each comes the way to it, for as long as every step of that is named in a spec.
    let edges = |from: &Reference,
                 spec: &WorkspaceSpec,
                 implied: BTreeSet<String>,
                 way: Option<Vec<Reference>>| {
        let named = spec
            .upstreams()
            .map(|it| (Reference::shared(Kind::Workspace, &from.namespace, it), way.clone()));
        let implied = implied.iter().filter_map(|path| {
            let (workspace, to) = fleet.get(path).map(|it| (it.clone(), reference_to(&it)))?;
            (to != start && shard_of(&workspace) == shard).then_some((to, None))
        });
        Vec::from_iter(named.chain(implied).map(|(to, way)| (from.namespace.clone(), to, way)))
    };
    let mut upstreams = Upstreams::default();
    let mut queue = VecDeque::from(edges(&start, spec, links(record), Some(vec![start.clone()])));
    while let Some((from, object, mut way)) = queue.pop_front() {
        let workspace = fleet.get(&object.path());
        let consent = workspace.as_ref().map(|it| object.check_consent(&**it, &from));
        if way.is_none() && (object == start || !matches!(consent, Some(Ok(())))) {
            continue;
        }
        let is_new = object != start && seen.insert(object.clone());
        way.iter_mut().for_each(|way| way.push(object.clone()));
        let Some(workspace) = workspace else {
            upstreams.missing.push(object);
            continue;
        };
        consent.transpose()?;
        if let Some(way) = way.as_ref().filter(|_| object == start) {
            let name = |it: &Reference| {
                if it.namespace == start.namespace { it.name.clone() } else { it.path() }
            };
            let cycle = way.iter().map(name).collect::<Vec<_>>().join(" -> ");
            return Err(Reason::DependencyCycle
                .because(format!("These Workspaces depend on each other: {cycle}")));
        }
        if is_new {
            let (spec, is_declared) = (workspace.spec::<WorkspaceSpec>().ok(), way.is_some());
            let implied =
                cx.records.peek(&workspace.uid().unwrap_or_default(), links).unwrap_or_default();
            // What the specs name is followed first, so that no mistake in them goes unnoticed.
            queue.extend(
                spec.as_ref().map(|spec| edges(&object, spec, implied, way)).unwrap_or_default(),
            );
            queue.make_contiguous().sort_by_key(|(_, _, way)| way.is_none());
            upstreams.found.push(Upstream { object, workspace, spec, is_declared });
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
