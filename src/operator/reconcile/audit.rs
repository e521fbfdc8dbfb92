//! Leaves a record of each change: a line in the log at once, and the archive when the run is over.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, ResourceExt};

use super::context::Context;
use super::run::{Report, Run};
use crate::api::{Failure, Reason, RunStatus, run_key};
use crate::operator::fleet::Watched;
use crate::operator::report::{Archived, AuditRecord, Events};
use crate::operator::state::Notifier;

/// Tells of a window that a change overrides. Call it as the change begins.
pub async fn announce(run: &Run<'_>, record: &AuditRecord) {
    if let Some(name) = &record.authority.permit.window_overridden_by {
        let message = format!("{name} has overridden a closed window for: {}", record.summary);
        run.events.warn(Reason::WindowOverridden, &message).await;
    }
}

pub fn end(run: &Run<'_>, report: &mut Report, record: AuditRecord, failure: Option<&Failure>) {
    let record = record.end(failure, &run.events.redactor);
    record.log();
    report.audited.push(record);
}

/// What the archive gets of the changes that a run has made.
pub fn take_archived(report: &mut Report, events: &Events) -> Vec<Archived> {
    let archived = |record: AuditRecord| {
        let plan = record.run.map(|_| report.history.plan_text.clone()).unwrap_or_default();
        let log = match events.log.tail() {
            (log, 0) => log,
            (log, dropped) => {
                format!("(The first {dropped} bytes of this log were not kept.)\n{log}")
            }
        };
        Archived { record, plan, log }
    };
    std::mem::take(&mut report.audited).into_iter().map(archived).collect()
}

/// Records an apply in which the operator died, with the plan and the log that its ConfigMaps have.
pub async fn interrupted(cx: &Context, workspace: &Watched, run: &RunStatus) -> Archived {
    let record = AuditRecord::interrupted(workspace, run);
    record.log();
    let api =
        Api::<ConfigMap>::namespaced(cx.client.clone(), &workspace.namespace().unwrap_or_default());
    let mut archived = Archived { record, plan: String::new(), log: String::new() };
    for name in run.config_maps.iter().filter(|_| cx.archive.is_on()) {
        let mut data = api.get(name).await.ok().and_then(|it| it.data).unwrap_or_default();
        archived.plan.extend(data.remove(run_key::PLAN));
        archived.log.extend(data.remove(run_key::LOG));
    }
    archived
}
