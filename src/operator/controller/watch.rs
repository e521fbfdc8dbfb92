//! The controllers, and what wakes them.

use std::convert::Infallible;
use std::fmt::Debug;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::future::{BoxFuture, join_all};
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{DynamicObject, PartialObjectMeta};
use kube::runtime::controller::Action;
use kube::runtime::reflector;
use kube::runtime::reflector::store::Writer;
use kube::runtime::watcher::Event;
use kube::runtime::{Controller, PredicateConfig, WatchStreamExt, watcher};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::TaskTracker;

use super::changes::ChangeDetector;
use super::output_repair;
use super::runner::Runner;
use super::schedule::is_awaited;
use crate::api::condition::{READY, find};
use crate::api::{
    ALLOW_NAMESPACES, APPROVE, FluxKind, Guarded, Module, REMOVED, REPOSITORY, REQUESTED_AT,
    Reason, SHARD, WorkspacePolicy, WorkspaceStatus, answered,
};
use crate::operator::fleet::{Wake, Watched, api, path_of};
use crate::operator::guardrails::{watch_approvals, watch_policies};
use crate::operator::leader::shard::shard_of;
use crate::operator::reconcile::Context;
use crate::operator::report::modules;
use crate::operator::storage;
use crate::workspace::flux;
use crate::workspace::references::{Kind, Reference};
use crate::workspace::spec::LONGEST_INTERVAL;

const MODULE_RETRY: Duration = Duration::from_secs(10);
/// How long the first runs wait for the lists of inputs, each of which would wake them again.
const WAIT_FOR_LISTS: Duration = Duration::from_secs(10);
/// How often a kind of Flux's is looked for, while some Workspace wants it.
const FLUX_PAUSE: Duration = Duration::from_secs(3);

/// The other ends of a [`crate::operator::fleet::Scope`].
pub struct Feed {
    pub namespace: Option<String>,
    pub writer: Writer<Watched>,
    pub woken: UnboundedReceiver<Wake>,
}

/// Returns when the term has been stopped and every run has finished.
pub async fn run(runner: &Arc<Runner>, feeds: Vec<Feed>) {
    let (cx, lists) = (&runner.cx, TaskTracker::new());
    let (repair, to_repair) = tokio::sync::mpsc::unbounded_channel();
    let inputs = feeds.iter().flat_map(|feed| inputs(cx, feed.namespace.clone(), &lists, &repair));
    let others = [
        other_records(cx).boxed(),
        output_repair::keep_repairing(cx, to_repair).boxed(),
        watch_policies(&cx.policies, &cx.fleet, &cx.args.shard).boxed(),
    ];
    let inputs = join_all(inputs.chain(others).collect::<Vec<_>>());
    lists.close();
    let controllers = async {
        let _ = tokio::time::timeout(WAIT_FOR_LISTS, lists.wait()).await;
        join_all(feeds.into_iter().map(async |feed| {
            tokio::join!(module_statuses(cx, feed.namespace.clone()), workspaces(runner, feed));
        }))
        .await;
    };
    tokio::join!(cx.stop.run_until_cancelled(inputs), controllers);
}

async fn workspaces(runner: &Arc<Runner>, Feed { namespace, writer, woken }: Feed) {
    let (cx, store) = (&runner.cx, writer.as_reader());
    let edits = edits(api(&cx.client, namespace.as_deref()), writer).inspect_ok({
        let runner = runner.clone();
        move |workspace: &Watched| {
            if shard_of(workspace) == runner.cx.args.shard && is_awaited(workspace) {
                runner.queue.mark_urgent(&path_of(workspace));
            }
        }
    });
    let woken = woken.map({
        let runner = runner.clone();
        move |Wake { workspace, is_urgent }| {
            if is_urgent {
                let namespace = workspace.namespace.as_deref().unwrap_or_default();
                runner.queue.mark_urgent(&format!("{namespace}/{}", workspace.name));
            }
            workspace
        }
    });
    let run = |workspace: Arc<Watched>, runner: Arc<Runner>| async move {
        Ok::<_, Infallible>(runner.run(&workspace).await)
    };
    Controller::for_stream(edits, store)
        .reconcile_on(woken)
        .graceful_shutdown_on(cx.stop.clone().cancelled_owned())
        .run(run, |_, never, _| match *never {}, runner.clone())
        .for_each(async |result| log(result))
        .await;
}

/// Watches the records for the other shards' claims, and for the Workspaces that they hand over.
async fn other_records(cx: &Context) {
    let those = watcher::Config::default().labels(storage::LABEL);
    let secrets = Api::<Secret>::namespaced(cx.client.clone(), &cx.namespace);
    let mut events = pin!(watcher(secrets, those).default_backoff());
    while let Some(event) = events.next().await {
        let arrived = match event {
            Ok(Event::Apply(secret) | Event::InitApply(secret)) => {
                cx.records.observe(&secret, false)
            }
            Ok(Event::Delete(secret)) => cx.records.observe(&secret, true),
            Ok(Event::Init | Event::InitDone) => None,
            Err(error) => {
                tracing::warn!("{}", crate::aws::describe(&error));
                None
            }
        };
        arrived.inspect(|path| cx.fleet.wake(path));
    }
}

/// Modules belong to no shard, and the main one reports on them.
async fn module_statuses(cx: &Context, namespace: Option<String>) {
    if !cx.args.shard.is_empty() {
        return;
    }
    let (store, writer) = reflector::store();
    let (client, retry) = (Arc::new(cx.client.clone()), Action::requeue(MODULE_RETRY));
    Controller::for_stream(edits(api(&cx.client, namespace.as_deref()), writer), store)
        .graceful_shutdown_on(cx.stop.clone().cancelled_owned())
        .run(modules::reconcile, move |_, _, _| retry.clone(), client)
        .for_each(async |result| log(result))
        .await;
}

/// Every object of a kind, and again whenever a user changes it. Our own writes are passed over.
fn edits<K: Resource<DynamicType = ()> + Clone + Debug + 'static>(
    api: Api<Guarded<K>>,
    writer: Writer<Guarded<K>>,
) -> impl Stream<Item = Result<Guarded<K>, watcher::Error>> + Send + use<K> {
    watcher(api, watcher::Config::default())
        .default_backoff()
        .reflect(writer)
        .applied_objects()
        .predicate_filter(
            |object: &Guarded<K>| Some(intent(object)),
            PredicateConfig::default().ttl(2 * LONGEST_INTERVAL),
        )
}

/// The watches of all that the Workspaces in a scope may refer to. None of them ends.
fn inputs<'a>(
    cx: &'a Context,
    namespace: Option<String>,
    lists: &TaskTracker,
    repair: &UnboundedSender<Reference>,
) -> Vec<BoxFuture<'a, ()>> {
    let (client, scope) = (&cx.client, namespace.as_deref());
    let wake = |kind| {
        let repair = repair.clone();
        move |namespace: &str, name: &str, is_news| {
            let object = Reference::new(kind, namespace, name);
            changed(cx, &object, is_news);
            if kind == Kind::ConfigMap {
                cx.policies.notice_config_map(namespace, name);
            }
            if is_news && kind != Kind::Module && output_repair::is_output(cx, &object) {
                // Nobody listens once the term is over.
                let _ = repair.send(object);
            }
        }
    };
    let mut watches = vec![
        forever(
            api::<PartialObjectMeta<Secret>>(client, scope),
            version,
            wake(Kind::Secret),
            lists,
        ),
        forever(
            api::<PartialObjectMeta<ConfigMap>>(client, scope),
            version,
            wake(Kind::ConfigMap),
            lists,
        ),
        forever(api::<PartialObjectMeta<Module>>(client, scope), intent, wake(Kind::Module), lists),
    ];
    if namespace.is_none() {
        let policies = Api::<PartialObjectMeta<WorkspacePolicy>>::all(client.clone());
        watches.push(forever(policies, intent, |_, _, _| wake_those_not_allowed(cx), lists));
    }
    let scope = namespace.clone();
    watches.push(async move { watch_approvals(client, &cx.fleet, scope.as_deref()).await }.boxed());
    watches.extend(flux::KINDS.map(|kind| flux_sources(cx, namespace.clone(), kind).boxed()));
    watches
}

fn forever<'a, K: Resource + Clone + Debug + DeserializeOwned + Send + 'static>(
    api: Api<K>,
    fingerprint: fn(&K) -> u64,
    changed: impl Fn(&str, &str, bool) + Send + 'a,
    lists: &TaskTracker,
) -> BoxFuture<'a, ()> {
    let mut listing = Some(lists.token());
    async move {
        let mut detector = ChangeDetector::default();
        let mut events = pin!(watcher(api, watcher::Config::default()).default_backoff());
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::InitDone) => drop(listing.take()),
                Err(ref error) => tracing::warn!("{}", crate::aws::describe(error)),
                Ok(_) => {}
            }
            event.into_iter().for_each(|event| detector.notice(event, fingerprint, &changed));
        }
    }
    .boxed()
}

/// Asks nothing of the cluster until a Workspace names the kind, as Flux may not be there.
async fn flux_sources(cx: &Context, namespace: Option<String>, kind: FluxKind) {
    let fingerprint = |it: &DynamicObject| {
        hash((flux::status_of_artifact(it), it.annotations().get(ALLOW_NAMESPACES)))
    };
    let changed = |namespace: &str, name: &str, is_news| {
        changed(cx, &Reference::new(Kind::Flux(kind), namespace, name), is_news)
    };
    let mut detector = ChangeDetector::default();
    loop {
        tokio::time::sleep(FLUX_PAUSE).await;
        for resource in
            flux::resources(kind).iter().filter(|_| cx.fleet.follows_any(Kind::Flux(kind)))
        {
            let api = match &namespace {
                Some(it) => Api::namespaced_with(cx.client.clone(), it, resource),
                None => Api::all_with(cx.client.clone(), resource),
            };
            let mut events = pin!(watcher(api, watcher::Config::default()).default_backoff());
            while let Some(event) = events.next().await {
                match event {
                    Ok(event) => detector.notice(event, fingerprint, changed),
                    Err(
                        watcher::Error::InitialListFailed(it)
                        | watcher::Error::WatchStartFailed(it),
                    ) if answered(&it, 404) => break,
                    Err(watcher::Error::WatchError(it)) if it.code == 404 => break,
                    Err(error) => tracing::warn!("{}", crate::aws::describe(&error)),
                }
            }
        }
    }
}

/// A fingerprint of what users can ask of an object, which leaves out its status and finalizers.
fn intent<K: Resource>(object: &K) -> u64 {
    let (metadata, annotations) = (object.meta(), object.annotations());
    let asked = [APPROVE, REQUESTED_AT, ALLOW_NAMESPACES].map(|name| annotations.get(name));
    let labels = [SHARD, REPOSITORY, REMOVED].map(|name| object.labels().get(name));
    hash((&metadata.uid, metadata.generation, metadata.deletion_timestamp.is_some(), labels, asked))
}

fn version<K: Resource>(object: &K) -> u64 {
    hash(&object.meta().resource_version)
}

fn hash(parts: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(parts)
}

fn changed(cx: &Context, input: &Reference, is_news: bool) {
    for path in cx.fleet.followers(input) {
        if is_news {
            cx.standings.mark_not_ready(&path);
            match input.kind {
                Kind::Flux(_) => cx.fleet.wake_for_source(&path),
                _ => cx.fleet.wake(&path),
            }
        } else {
            cx.fleet.request_check(&path);
        }
    }
}

/// Wakes the Workspaces that lack a grant, or may be about to find that they do.
fn wake_those_not_allowed(cx: &Context) {
    let reasons = [Reason::NotAllowed, Reason::Progressing].map(|reason| reason.to_string());
    for workspace in cx.own_workspaces() {
        let conditions = workspace.status::<WorkspaceStatus>().conditions;
        if find(&conditions, READY).is_some_and(|ready| reasons.contains(&ready.reason)) {
            cx.fleet.wake(&path_of(&workspace));
        }
    }
}

fn log<T, E: std::error::Error>(
    result: Result<T, kube::runtime::controller::Error<E, watcher::Error>>,
) {
    use kube::runtime::controller::Error;
    match result {
        Ok(_) | Err(Error::ObjectNotFound(_)) => {}
        Err(error) => tracing::warn!("{}", crate::aws::describe(&error)),
    }
}
