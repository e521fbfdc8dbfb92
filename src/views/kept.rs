//! What a Workspace's kept runs hold in their ConfigMaps: plans, causes and logs.

use futures::future::try_join_all;

use super::{Cluster, Error, Result, Workspace};
use crate::api::{PlanStatus, RunStatus, run_key};
use crate::workspace::causes::Explanation;

/// The end of a run's log.
pub struct Log {
    pub text: String,
    /// How many bytes came before it.
    pub dropped: usize,
    /// The start of the run's plan, which the same ConfigMap holds.
    pub plan: String,
}

/// The whole text of `plan`. If that cannot be had, what the status says of it, and a warning.
pub async fn text_or_outline(
    cluster: &Cluster,
    workspace: &Workspace,
    plan: &PlanStatus,
) -> (String, Option<String>) {
    let why = match stored(cluster, workspace, &plan.config_maps, run_key::PLAN).await {
        Ok(text) if !text.is_empty() => return (text, None),
        Ok(_) if plan.id.is_none() && plan.changes.is_empty() => {
            return (format!("{}.\n", plan.summary), None);
        }
        Ok(_) => "No ConfigMap holds it".into(),
        Err(Error::Server(status)) if status.code == 403 => format!(
            "You lack the right to get configmaps in the namespace {}, which hold the plans. The \
             roles furrow-view and furrow-edit do not give it, and Kubernetes' own role view does",
            workspace.namespace
        ),
        Err(error) => error.to_string(),
    };
    let caveat = format!("this is only an outline of the plan, without values. {why}");
    let lines = plan.changes.iter().map(|change| match &change.attributes[..] {
        [] => format!("  {:?} {}\n", change.action, change.address),
        names => format!("  {:?} {} ({})\n", change.action, change.address, names.join(", ")),
    });
    (format!("{}\nPlan: {}.\n", lines.collect::<String>(), plan.summary), Some(caveat))
}

/// What the ConfigMaps of one run hold under `key`, one after the other.
pub async fn stored(
    cluster: &Cluster,
    workspace: &Workspace,
    names: &[String],
    key: &str,
) -> Result<String> {
    let parts = try_join_all(names.iter().map(|name| cluster.config_map(workspace, name))).await?;
    Ok(parts.into_iter().filter_map(|mut data| data.remove(key)).collect())
}

/// The causes in the ConfigMaps of one run. It is `None` if they have none.
pub async fn explanation(
    cluster: &Cluster,
    workspace: &Workspace,
    names: &[String],
) -> Result<Option<Explanation>> {
    let json = stored(cluster, workspace, names, run_key::WHY).await?;
    if json.is_empty() {
        return Ok(None);
    }
    let unreadable = |error| Error::new(format!("the kept causes cannot be read: {error}"));
    serde_json::from_str(&json).map(Some).map_err(unreadable)
}

/// An event may come after the plan was kept, so the status knows best who has made the drift.
pub fn name_authors(explanation: &mut Explanation, workspace: &Workspace) {
    for change in workspace.status.drift.iter().flat_map(|it| &it.resources) {
        change.changed_by.iter().for_each(|it| explanation.name_author(&change.address, it));
    }
}

pub async fn log(cluster: &Cluster, workspace: &Workspace, run: &RunStatus) -> Result<Log> {
    let Some(name) = run.config_maps.first() else {
        return Err(Error::new(format!("no ConfigMap holds the log of run {}", run.number)));
    };
    let mut data = cluster.config_map(workspace, name).await?;
    let mut take = |key| data.remove(key).unwrap_or_default();
    let dropped = take(run_key::DROPPED).parse().unwrap_or(0);
    Ok(Log { text: take(run_key::LOG), dropped, plan: take(run_key::PLAN) })
}
