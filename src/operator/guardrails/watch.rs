//! Wakes Workspaces when a policy or an Approval changes, and writes the status of each policy.

use std::collections::HashMap;
use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::api::PartialObjectMeta;
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::policies::{Entry, Policies};
use crate::api::condition::STALLED;
use crate::api::{Approval, Failure, PlanPolicy, PlanPolicyStatus, Reason, WorkspaceStatus};
use crate::operator::fleet::{Fleet, Watched, api, path_of};
use crate::operator::leader::shard::shard_of;
use crate::operator::report::{Moment, write_status};
use crate::policy::{Policy, Target};

/// The policies are also read this often, for ConfigMaps in namespaces that are not watched.
const READ_EVERY: Duration = Duration::from_mins(1);
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// It never ends. The main shard, whose name is empty, writes the status.
pub async fn policies(policies: &Policies, fleet: &Fleet, shard: &str) {
    let watching = async {
        if policies.is_cluster_wide {
            let api = Api::<PartialObjectMeta<PlanPolicy>>::all(policies.client.clone());
            follow(api, "PlanPolicies", |_| policies.edited.notify_one()).await;
        }
    };
    let refreshing = async {
        let mut known = None;
        loop {
            let pause = match refresh(policies, fleet, shard, &mut known).await {
                Ok(()) => READ_EVERY,
                Err(failure) => {
                    tracing::warn!("{failure}");
                    RETRY_AFTER
                }
            };
            let _ = tokio::time::timeout(pause, policies.edited.notified()).await;
        }
    };
    tokio::join!(watching, refreshing);
}

/// It never ends. `namespace` is `None` for the whole cluster.
pub async fn approvals(client: &Client, fleet: &Fleet, namespace: Option<&str>) {
    let wake = |event: Event<Approval>| {
        // A new Approval may be here before the status that shows its plan.
        let (approval, is_new) = match event {
            Event::Apply(approval) => (approval, true),
            Event::InitApply(approval) | Event::Delete(approval) => (approval, false),
            Event::Init | Event::InitDone => return,
        };
        let path =
            format!("{}/{}", approval.namespace().unwrap_or_default(), approval.spec.workspace);
        let offered = fleet.get(&path).and_then(|workspace| plan_id_of(&workspace));
        if is_new || offered == Some(approval.spec.plan_id) {
            fleet.wake(&path);
        }
    };
    fleet.until_listed().await;
    follow(api(client, namespace), "Approvals", wake).await;
}

/// Watches a kind that may not be installed, and warns once for each time that the watch breaks.
async fn follow<K>(api: Api<K>, kind: &str, notice: impl Fn(Event<K>))
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let mut events = pin!(watcher(api, watcher::Config::default()).default_backoff());
    let mut has_warned = false;
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => {}
            Ok(event) => {
                has_warned = false;
                notice(event);
            }
            Err(_) if has_warned => {}
            Err(error) => {
                has_warned = true;
                tracing::warn!(
                    "cannot watch {kind}; if their definition is missing, that feature is off until \
                     it is installed, and `furrow crds` prints it: {}",
                    crate::aws::describe(&error)
                );
            }
        }
    }
}

/// `known` has the policies whose Workspaces have been woken. Every Workspace runs after a start, so
/// the first reading wakes none.
async fn refresh(
    policies: &Policies,
    fleet: &Fleet,
    shard: &str,
    known: &mut Option<Vec<Arc<Policy>>>,
) -> Result<(), Failure> {
    let entries = policies.read().await?;
    let now = Vec::from_iter(entries.iter().map(|entry| entry.policy.clone()));
    if let Some(before) = known {
        let is_in = |all: &[Arc<Policy>], one| all.iter().any(|it| Arc::ptr_eq(it, one));
        let edited = before.iter().chain(&now).filter(|it| !is_in(before, it) || !is_in(&now, it));
        wake_selected(policies, fleet, shard, &Vec::from_iter(edited)).await;
    }
    *known = Some(now);
    for entry in entries.iter().filter(|_| shard.is_empty()) {
        report(&policies.client, entry).await?;
    }
    Ok(())
}

async fn wake_selected(policies: &Policies, fleet: &Fleet, shard: &str, edited: &[&Arc<Policy>]) {
    let mut namespaces = HashMap::new();
    for workspace in fleet.all().iter().filter(|it| !edited.is_empty() && shard_of(it) == shard) {
        let namespace = workspace.namespace().unwrap_or_default();
        if !namespaces.contains_key(&namespace) {
            namespaces.insert(namespace.clone(), policies.namespace_labels(&namespace).await.ok());
        }
        // A Workspace whose namespace cannot be read may be selected.
        let is_selected = namespaces[&namespace].clone().is_none_or(|namespace_labels| {
            let (name, labels) = (workspace.name_any(), workspace.labels().clone());
            let target = Target { name, namespace, labels, namespace_labels };
            edited.iter().any(|policy| policy.selects(&target))
        });
        match plan_id_of(workspace) {
            Some(_) if is_selected => fleet.wake(&path_of(workspace)),
            None if is_selected => fleet.request_check(&path_of(workspace)),
            _ => {}
        }
    }
}

async fn report(client: &Client, Entry { object, policy, .. }: &Entry) -> Result<(), Failure> {
    let Some(object) = object else { return Ok(()) };
    let (before, at) = (object.status::<PlanPolicyStatus>(), Moment::now(object.meta().generation));
    let mut conditions = before.conditions.clone();
    match policy.errors().first() {
        None => {
            at.set_ready(&mut conditions, Some(true), None, Reason::Parsed, "The policy compiles")
        }
        Some(error) => {
            let message = format!("It denies every change until it is corrected: {error}");
            at.set_ready(
                &mut conditions,
                Some(false),
                Some(STALLED),
                Reason::InvalidSpec,
                &message,
            );
        }
    }
    let errors = policy.errors().to_vec();
    let status = PlanPolicyStatus { observed_generation: at.generation, conditions, errors };
    if status != before {
        let written = write_status(&Api::all(client.clone()), object, &status).await;
        let doing = format!("write the status of the PlanPolicy {}", policy.name());
        written.map_err(|error| Failure::cluster(doing, error))?;
    }
    Ok(())
}

fn plan_id_of(workspace: &Watched) -> Option<String> {
    workspace.status::<WorkspaceStatus>().plan?.id
}
