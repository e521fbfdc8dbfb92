//! Tells the sources of drift signals which objects a Workspace has.

use super::inputs::Desired;
use super::run::Run;
use crate::operator::drift::Subscriber;
use crate::state::State;

/// Has the objects of `state` watched for drift, in place of those that earlier runs found.
pub async fn subscribe(run: &Run<'_>, desired: &Desired, state: &State, has_applied: bool) {
    if let Some(tenancy) = desired.prepared.loaded.rights.tenancy() {
        let subscriber =
            Subscriber { path: &run.path, tenancy, checked_at: run.began, has_applied };
        run.cx.drift_watch.subscribe(subscriber, state);
        run.cx.drift_events.subscribe(&subscriber, state, &run.events.redactor).await;
    }
}
