//! What a preview's policies would say of a live Workspace.

use std::sync::Arc;

use super::session::Preview;
use super::{gather, plan, policies, state};
use crate::api::{Failure, PolicyResult};
use crate::engine::PlanMode;
use crate::policy::Judge;
use crate::workspace::references::Reference;
use crate::workspace::speculation::{Commands, Speculation};

#[derive(Default)]
pub struct Trial {
    /// The results for the plan that is pending, if there is one.
    pub plan: Vec<PolicyResult>,
    /// The results for the objects in the state, as if one plan created them all.
    pub existing: Vec<PolicyResult>,
}

/// It is `None` if no policy selects the Workspace. `mode` is that of its pending plan.
pub async fn try_on(
    preview: &Preview,
    workspace: &Reference,
    mode: PlanMode,
) -> Result<Option<Trial>, Failure> {
    let live = gather::live(preview, workspace).await?;
    let Some(judge) = policies::judge_of(preview, workspace, &live.labels).await else {
        return Ok(None);
    };
    let mut trial = Trial::default();
    if live.status.state.as_ref().is_some_and(|it| it.resources > 0) {
        let (stored, schemas, redactor) = state::with_schemas(preview, &live).await?;
        let judged = Judge { redactor, ..judge }.existing(&stored, &schemas);
        trial.existing = judged.map_err(crate::diag::Diagnostics::from)?.results;
    }
    let is_pending = live.status.plan.as_ref().is_some_and(|it| it.id.is_some());
    if let Some(spec) = live.spec.as_ref().filter(|_| is_pending) {
        let alone = Arc::new(Speculation::new(Default::default(), Commands::Allowed));
        trial.plan = plan::plan(preview, workspace, spec, None, mode, alone).await?.results;
    }
    Ok(Some(trial))
}
