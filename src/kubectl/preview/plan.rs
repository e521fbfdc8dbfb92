//! The plan that the operator would make for a spec.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::session::Preview;
use super::{gather, policies, state};
use crate::api::{Failure, PlanStatus, PolicyResult, Source, WorkspaceSpec};
use crate::backend::s3_location;
use crate::engine::{Plan, PlanMode};
use crate::policy::{Judge, Judgement};
use crate::terragrunt::Command;
use crate::workspace::causes::Attribution;
use crate::workspace::plan::{PlanRequest, find_causes};
use crate::workspace::references::Reference;
use crate::workspace::spec::replacements;
use crate::workspace::speculation::{PlannedOutputs, Speculation};
use crate::workspace::{self, changes, json_plan, masking};

pub struct Planned {
    pub has_changes: bool,
    /// It has no id, because only the operator has the key for that.
    pub status: PlanStatus,
    /// The text as the operator would keep it.
    pub text: String,
    /// All results of the policies. `status` has only the first.
    pub results: Vec<PolicyResult>,
    /// Terraform's JSON plan, masked, if the preview asks for that.
    pub json: Option<String>,
    /// They are present if the plan changes any, and is no destroy.
    pub outputs: Option<PlannedOutputs>,
}

/// The plan that `workspace` would have with `spec`, and with `checkout` as its source.
pub async fn plan(
    preview: &Preview,
    workspace: &Reference,
    spec: &WorkspaceSpec,
    checkout: Option<&Path>,
    mode: PlanMode,
    speculation: Arc<Speculation>,
) -> Result<Planned, Failure> {
    let (live, mut spec) = (gather::live(preview, workspace).await?, spec.clone());
    if checkout.is_some() {
        spec.source = Source::Inline(Default::default());
    }
    let mut fetched = gather::fetch(preview, workspace, &mut spec).await?;
    fetched.outputs = state::upstream_outputs(preview, workspace, &spec, &speculation).await?;
    let terms = (Command::Plan, Some(speculation));
    let loaded = gather::load(preview, &live, &spec, fetched, checkout, terms).await?;
    let location = loaded.settings.as_ref().and_then(|it| s3_location(it, &spec.workspace));
    let replacements = match mode {
        PlanMode::Normal => replacements(&spec, &live.status.handled_requests)?,
        _ => Default::default(),
    };
    let (state, redactor) =
        (state::state_to_plan(preview, &live, &spec, &loaded).await?, loaded.redactor.clone());
    redactor.add_state(&state);
    let planning = async {
        let request = PlanRequest {
            mode,
            replacements: &replacements,
            secret_names: Default::default(),
            time_limit: Duration::MAX,
            remote_states: Default::default(),
        };
        let prepared = preview.build_engine(&spec, loaded, &state).await?;
        let planned = workspace::plan::plan(&prepared, &state, request).await?;
        planned.warnings.iter().for_each(|warning| preview.note(format!("Warning: {warning}")));
        let config = prepared.engine.config.clone();
        if mode == PlanMode::Destroy {
            let attribution = Attribution::all_requested(&planned.plan);
            return Ok((planned.plan, config, attribution));
        }
        // Only the operator has the settled inputs.
        let plan = Arc::new(planned.plan);
        let causes = find_causes(&prepared, plan.clone(), &state, None, Duration::MAX).await?;
        Ok((Plan::clone(&plan), config, causes.attribution))
    };
    let (plan, config, attribution) =
        planning.await.map_err(|failure| redactor.failure(failure))?;

    let mut places = live.secret_places.clone();
    let has_changes = plan.needs_apply();
    let mut status = match has_changes {
        true => PlanStatus {
            id: None,
            ..changes::describe(&plan, String::new(), &attribution, &redactor)
        },
        false => changes::nothing_to_do(),
    };
    let hidden = state
        .outputs
        .keys()
        .map(ToString::to_string)
        .filter(|name| live.hides_output(name))
        .collect();
    let outputs = PlannedOutputs::of(&plan, location).filter(|_| mode == PlanMode::Normal);
    places.learn(&plan);
    let mut judgement = Judgement::default();
    if has_changes && let Some(judge) = policies::judge_of(preview, workspace, &live.labels).await {
        let judge = Judge { redactor: places.redactor_for(&plan, &state, &redactor), ..judge };
        judgement = judge.plan(&plan, &config, &|change| attribution.causes_of(change));
    }
    status.policy_results = judgement.shown().to_vec();
    let json = preview
        .writes_json
        .then(|| json_plan::masked(plan.clone(), &config, &places, &hidden, &redactor));
    let json = json.transpose().map_err(crate::diag::Diagnostics::from)?;
    let text = masking::plan_text(plan, &places, &hidden, &redactor, &attribution.grouping());
    Ok(Planned { has_changes, status, text, results: judgement.results, json, outputs })
}
