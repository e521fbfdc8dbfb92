//! One term as the leader. Each starts from nothing, because another leader may have come between.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use backon::Retryable;
use futures::FutureExt;
use kube::api::ListParams;
use kube::runtime::reflector;
use kube::{Api, Client};
use tokio::sync::watch::Sender;
use tokio_util::sync::CancellationToken;

use super::crashes::CrashMarkers;
use super::error::Error;
use super::health::Role;
use super::orphans;
use super::runner::Runner;
use super::watch::{self, Feed};
use super::work_queue::WorkQueue;
use crate::api::answered;
use crate::aws::{Connections, Paces};
use crate::back_off::BackOff;
use crate::install::{Installer, own_environment};
use crate::operator::args::Args;
use crate::operator::drift::{DriftEvents, DriftWatch};
use crate::operator::fleet::{Fleet, Scope, Watched, api};
use crate::operator::guardrails::{Configured, Policies};
use crate::operator::leader::shard::Shard;
use crate::operator::leader::{Leadership, ShardLeases};
use crate::operator::reconcile::Context;
use crate::operator::report::Archive;
use crate::operator::state::{RetainedNotices, StateServices};
use crate::operator::storage::{BlobStore, Journals, Records};
use crate::operator::{notifications, repository};
use crate::provider::{Limits, Pool, Wait};
use crate::sandbox::Sandbox;
use crate::workspace::grants::{DefaultPolicy, Grants};
use crate::workspace::identity::Identities;
use crate::workspace::location::{DefaultBackend, DefaultBucket};
use crate::workspace::tenancy::{Tenancies, link_programs};

const START_RETRY: BackOff = BackOff::new(Duration::from_secs(1), Duration::from_secs(4));

/// What lasts as long as the process.
pub struct Process {
    pub args: Args,
    pub client: Client,
    /// The operator's own namespace.
    pub namespace: String,
    pub cache_dir: PathBuf,
    pub installer: Installer,
    /// The policies of `--plan-policies`.
    pub policies: Configured,
    pub role: Sender<Role>,
    /// See [`Context::interrupt`].
    pub interrupt: CancellationToken,
}

/// Runs the controllers until `stop` is cancelled, and then until every run has ended.
pub async fn lead(
    process: &Process,
    leadership: &Leadership,
    stop: &CancellationToken,
) -> Result<(), Error> {
    let starting = (|| start(process, leadership, stop)).retry(START_RETRY).when(Error::may_pass);
    let starting = starting.notify(|error, _| tracing::warn!("{error}"));
    let Some(started) = stop.run_until_cancelled(starting).await else { return Ok(()) };
    let (runner, feeds) = started?;
    let cx = &runner.cx;
    let ready = async {
        cx.fleet.until_listed().await;
        process.role.send_replace(Role::Leader(runner.clone()));
        tracing::info!(namespace = cx.namespace, "leading, and watching Workspaces");
    };
    let background = async {
        let releasing = orphans::keep_releasing(&runner);
        let drift = async { tokio::join!(cx.drift_watch.run(), cx.drift_events.run()) };
        let kinds = async { tokio::join!(repository::run(cx), notifications::run(cx)) };
        tokio::join!(ready, releasing, drift.boxed_local(), kinds.boxed_local())
    };
    tokio::join!(stop.run_until_cancelled(background), watch::run(&runner, feeds));
    process.role.send_replace(Role::Standby);
    cx.pool.shutdown().await;
    Ok(())
}

async fn start(
    process: &Process,
    leadership: &Leadership,
    stop: &CancellationToken,
) -> Result<(Arc<Runner>, Vec<Feed>), Error> {
    let Process { args, client, namespace, .. } = process;
    let secrets = Api::namespaced(client.clone(), namespace);
    let records = Records::list(secrets, leadership.id.clone(), args.shard.clone()).await;
    let records = Arc::new(records.map_err(|error| Error::Records(namespace.clone(), error))?);
    let (fleet, feeds) = fleet(client, args).await?;
    let leases = ShardLeases::new(Api::namespaced(client.clone(), namespace));
    let cx = context(process, Arc::new(fleet), records.clone(), leadership, stop);
    let pool = cx.pool.clone();
    let pool_waits = move || Wait::ALL.into_iter().map(|reason| pool.waiting(reason)).sum();
    let runner = Runner {
        shard: Shard { name: args.shard.clone(), client: client.clone(), records, leases },
        cx,
        queue: WorkQueue::new(args.concurrency.get(), pool_waits),
        first_checks: Default::default(),
        due: Default::default(),
        markers: CrashMarkers::read(
            process.cache_dir.join("running").join(format!("shard-{}", args.shard)),
        ),
        suspects: Default::default(),
        metrics: Default::default(),
    };
    Ok((Arc::new(runner), feeds))
}

/// Makes sure that Workspaces can be listed, and prepares a watch for each scope.
async fn fleet(client: &Client, args: &Args) -> Result<(Fleet, Vec<Feed>), Error> {
    // `None` stands for the whole cluster.
    let namespaces: BTreeSet<_> = match &args.watch_namespaces[..] {
        [] => [None].into(),
        chosen => chosen.iter().cloned().map(Some).collect(),
    };
    let (mut scopes, mut feeds) = (Vec::new(), Vec::new());
    for namespace in namespaces {
        let workspaces = api::<Watched>(client, namespace.as_deref());
        let is_readable = match workspaces.list_metadata(&ListParams::default().limit(1)).await {
            Ok(_) => true,
            // One of the chosen namespaces may be missing, and with it the operator's Role there.
            Err(error) if args.watch_namespaces.len() > 1 && answered(&error, 403) => {
                tracing::warn!(namespace, %error, "cannot list Workspaces");
                false
            }
            Err(error) => return Err(Error::Workspaces(error)),
        };
        let ((store, writer), (wake, woken)) =
            (reflector::store(), futures::channel::mpsc::unbounded());
        scopes.push(Scope { namespace: namespace.clone(), store, wake, is_readable });
        feeds.push(Feed { namespace, writer, woken });
    }
    Ok((Fleet::new(scopes), feeds))
}

fn context(
    process: &Process,
    fleet: Arc<Fleet>,
    records: Arc<Records>,
    leadership: &Leadership,
    stop: &CancellationToken,
) -> Context {
    let Process { args, client, namespace, cache_dir, interrupt, .. } = process;
    let (work_dir, blobs) = (cache_dir.join("work"), BlobStore::new(client.clone(), namespace));
    let (connections, paces) = (Connections::default(), Paces::new(args.aws_call_rate));
    let policy = DefaultPolicy {
        providers: &args.grant_providers,
        provisioners: &args.grant_provisioners,
        operator_identity: args.grant_operator_identity,
        source_hosts: &args.source_hosts,
    };
    let programs = cache_dir.join("programs");
    let linked = link_programs(&programs)
        .inspect_err(|error| tracing::warn!(%error, "`aws eks get-token` will not be available"));
    let sandbox = Sandbox::new(&own_environment(), cache_dir).reading(&args.sandbox_read);
    let tenancies = Tenancies {
        client: client.clone(),
        grants: Grants::common(policy, args.watch_namespaces.is_empty()),
        sandbox: sandbox.reading(linked.into_iter().flatten()),
        programs,
        identities: Identities::new(
            client.clone(),
            connections.clone(),
            namespace.clone(),
            work_dir.join("identities"),
        ),
        paces: paces.clone(),
        memory_budget: args.run_memory,
    };
    let bucket = args.default_bucket.clone().map(|name| DefaultBucket {
        name,
        region: args.default_bucket_region.clone(),
        table: args.default_bucket_table.clone(),
    });
    let state_services = StateServices {
        records: records.clone(),
        blobs: blobs.clone(),
        journals: Journals::new(client.clone(), namespace),
        notices: RetainedNotices(Api::namespaced(client.clone(), namespace)),
        fleet: fleet.clone(),
        leadership: leadership.clone(),
        interrupt: interrupt.clone(),
        claiming: Default::default(),
    };
    let limits = Limits {
        processes: args.max_providers.map(Into::into),
        memory_budget: args.provider_memory,
        ..Limits::default()
    };
    Context {
        args: args.clone(),
        client: client.clone(),
        namespace: namespace.clone(),
        work_dir,
        default_backend: DefaultBackend {
            client: client.clone(),
            namespace: namespace.clone(),
            bucket,
        },
        tenancies: tenancies.into(),
        installer: process.installer.clone(),
        pool: Pool::new(limits, Some(cache_dir.join("schemas"))),
        policies: Policies::new(
            client.clone(),
            args.watch_namespaces.is_empty(),
            process.policies.clone(),
        ),
        object_lists: Default::default(),
        archive: Archive::new(args, connections.ambient()),
        drift_events: DriftEvents::new(
            args.drift_queue.clone(),
            connections.ambient(),
            fleet.clone(),
        ),
        connections,
        drift_watch: DriftWatch::new(args.drift_watch, fleet.clone(), paces),
        fleet,
        records,
        blobs,
        state_services: Arc::new(state_services),
        ledgers: Default::default(),
        pull_request_plans: Default::default(),
        standings: Default::default(),
        memories: Default::default(),
        leadership: leadership.clone(),
        stop: stop.clone(),
        interrupt: interrupt.clone(),
    }
}
