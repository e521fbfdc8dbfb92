//! Plans the Workspaces that a user has chosen, and then the live ones that take their new outputs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::plan::{Planned, plan};
use super::session::Preview;
use crate::api::{REPOSITORY, WorkspaceSpec};
use crate::engine::PlanMode;
use crate::kubectl::{Error, terminal};
use crate::views::Cluster;
use crate::workspace::references::{self, Kind, Reference};
use crate::workspace::speculation::{Commands, Member, PlannedOutputs, Speculation, plan_stack};

/// How many Workspaces are planned at the same time.
const AT_ONCE: usize = 8;

/// A folder that takes the place of the sources `of` some Workspaces.
#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub dir: &'a Path,
    pub of: &'a [&'a Reference],
}

pub enum Outcome {
    Planned(Box<Planned>),
    /// It needs a value that is known only once its upstream has been applied.
    NotYet(String),
    Failed(Error),
}

/// The key is the Workspace's `NAMESPACE/NAME`.
pub struct Stack<'a> {
    candidates: BTreeMap<String, Candidate<'a>>,
    /// Why the Workspaces of some namespaces could not be listed.
    gaps: Vec<String>,
}

struct Candidate<'a> {
    workspace: Reference,
    spec: WorkspaceSpec,
    is_chosen: bool,
    checkout: Option<&'a Path>,
    mode: PlanMode,
    /// The upstreams that only the operator's runs have shown.
    implied_upstreams: Vec<String>,
    /// Where its state is, as far as its status says.
    location: Option<String>,
}

impl<'a> Stack<'a> {
    /// Adds the other Workspaces in the namespaces of the `chosen`, if those are to `follow_outputs`.
    pub async fn gather(
        cluster: &Cluster,
        chosen: &BTreeMap<Reference, WorkspaceSpec>,
        checkout: Option<Checkout<'a>>,
        mode: PlanMode,
        follow_outputs: bool,
    ) -> Self {
        let candidate = |workspace: &Reference, spec: &WorkspaceSpec, is_chosen| {
            let takes_checkout = |it: &Checkout<'_>| match is_chosen {
                true => it.of.contains(&workspace),
                false => it.of.iter().any(|other| chosen[other].source == spec.source),
            };
            let candidate = Candidate {
                workspace: workspace.clone(),
                spec: spec.clone(),
                is_chosen,
                checkout: checkout.filter(takes_checkout).map(|it| it.dir),
                mode: if is_chosen { mode } else { PlanMode::Normal },
                implied_upstreams: Vec::new(),
                location: None,
            };
            (workspace.path(), candidate)
        };
        let candidates = chosen.iter().map(|(workspace, spec)| candidate(workspace, spec, true));
        let mut stack = Self { candidates: candidates.collect(), gaps: Vec::new() };
        for namespace in BTreeSet::from_iter(chosen.keys().map(|it| &it.namespace)) {
            let listed = cluster.list(Some(namespace), None).await.unwrap_or_else(|error| {
                stack.gaps.push(format!(
                    "Warning: Workspaces of {namespace} may take the new outputs. {error}"
                ));
                Vec::new()
            });
            for live in listed {
                let (workspace, status) = (live.reference(), &live.status);
                if let Some(spec) =
                    live.spec().ok().filter(|_| follow_outputs && !chosen.contains_key(&workspace))
                {
                    stack.candidates.extend([candidate(&workspace, &spec, false)]);
                }
                let Some(known) = stack.candidates.get_mut(&workspace.path()) else { continue };
                known.implied_upstreams.clone_from(&status.implied_upstreams);
                known.location = status.state.as_ref().map(|state| state.location.clone());
                // A Repository offers the destroy of a folder that goes, from the last source that has it.
                let folder = known
                    .checkout
                    .map(|dir| dir.join(known.spec.path.as_deref().unwrap_or_default()));
                let is_managed = live.meta().labels.iter().any(|it| it.contains_key(REPOSITORY));
                if is_managed && folder.is_some_and(|it| !it.exists()) {
                    (known.checkout, known.mode) = (None, PlanMode::Destroy);
                    if known.is_chosen {
                        terminal::note(format_args!(
                            "The checkout lacks the folder of {}, so this shows its destroy. If the \
                             folder was renamed, the Workspace moves along instead.",
                            live.name
                        ));
                    }
                }
            }
        }
        stack.gaps.retain(|_| follow_outputs);
        stack
    }

    pub async fn plan(&self, preview: &Preview) -> Vec<(Reference, Outcome)> {
        let members = self.candidates.iter().map(|(path, it)| {
            let inputs = references::of_inputs(&it.spec, &it.workspace.namespace);
            let givers = inputs.iter().filter(|it| it.kind == Kind::Workspace).map(Reference::path);
            let upstreams = givers.chain(it.implied_upstreams.iter().cloned()).collect();
            (path.clone(), Member { is_touched: it.is_chosen, upstreams })
        });
        let plan = async |path: String, speculation| {
            self.plan_one(preview, &self.candidates[&path], speculation).await
        };
        let planned = plan_stack(&members.collect(), Commands::Allowed, AT_ONCE, plan).await;
        planned.into_values().collect()
    }

    async fn plan_one(
        &self,
        preview: &Preview,
        candidate: &Candidate<'_>,
        speculation: Arc<Speculation>,
    ) -> ((Reference, Outcome), Option<PlannedOutputs>) {
        let Candidate { workspace, spec, checkout, mode, location, .. } = candidate;
        let unplanned = Some(PlannedOutputs { location: location.clone(), values: None });
        let (outcome, outputs) =
            match plan(preview, workspace, spec, *checkout, *mode, speculation.clone()).await {
                Ok(mut planned) => {
                    let outputs = planned.outputs.take();
                    self.gaps
                        .iter()
                        .filter(|_| outputs.is_some())
                        .for_each(|gap| preview.note(gap.clone()));
                    (Outcome::Planned(Box::new(planned)), outputs)
                }
                Err(failure) if speculation.excuses(&failure) => {
                    (Outcome::NotYet(failure.message), unplanned)
                }
                Err(failure) => (Outcome::Failed(failure.into()), unplanned),
            };
        ((workspace.clone(), outcome), outputs)
    }
}
