//! Searches for the edits that keep a Workspace's drift, and proves them by planning.
//!
//! The drifted attributes are taken one after another. For each, the first edit is kept whose plan has
//! lost that change and gained none, here or in another Workspace. Those trials share one reading of
//! the objects. A last plan of all the edits together reads them again.

use std::path::Path;

use super::session::Preview;
use super::sharers::Sharers;
use super::trial::{self, Subject, Trial};
use crate::api::REPOSITORY;
use crate::kubectl::{Error, Result};
use crate::views::{Cluster, Workspace};
use crate::workspace::patch::{Draft, Drifted, Editor, Originals, candidates, drifted};

/// How many edits are planned for one attribute, and for how many of them the refusal is told.
const MAX_TRIALS: usize = 24;
const MAX_TOLD: usize = 3;

pub struct PatchRequest<'a> {
    pub workspace: &'a Workspace,
    /// A folder that takes the place of the Workspace's source.
    pub checkout: Option<&'a Path>,
    /// The Workspaces that the proof leaves out.
    pub skipped: &'a [String],
}

/// All its texts are masked.
#[derive(Default)]
pub struct Proposal {
    pub diff: String,
    /// The new values in `spec.vars`.
    pub vars: serde_json::Map<String, serde_json::Value>,
    /// The attributes whose drift the patch keeps.
    pub kept: Vec<String>,
    pub refused: Vec<Refusal>,
    /// With the patch, the plan is still not empty.
    pub has_other_changes: bool,
}

pub struct Refusal {
    pub attribute: String,
    /// Sentences that say what stands in the way.
    pub reasons: Vec<String>,
    /// The place of the resource's block, and the entry for its `ignore_changes`.
    pub ignore: Option<(String, String)>,
}

struct Search<'a> {
    subject: Subject<'a>,
    sharers: Sharers<'a>,
    originals: Originals,
    may_set_vars: bool,
    /// The plan without any edit.
    first: Trial,
    draft: Draft,
    /// The plan of the draft, unless that is still empty.
    latest: Option<Trial>,
}

pub async fn propose(
    preview: &Preview,
    cluster: &Cluster,
    request: PatchRequest<'_>,
) -> Result<Proposal> {
    let PatchRequest { workspace, checkout, skipped } = request;
    let (reference, spec) = (workspace.reference(), workspace.spec()?);
    let checkout = checkout.map(trial::folder).transpose()?;
    let sharers = Sharers::find(preview, cluster, &reference, &spec.source, skipped).await?;
    let subject = Subject::open(preview, &reference, spec, checkout.is_some()).await?;
    let originals = match checkout {
        Some(checkout) => checkout,
        None => subject.originals().await?,
    };
    let first = subject.plan(&originals, &Draft::default()).await?;
    let reported = workspace.status.drift.as_ref().filter(|_| workspace.drifted() == "True");
    let all =
        drifted(&first.plan, reported.map_or(&[], |it| &it.resources), &first.loaded().redactor);
    // A Repository writes its Workspaces, and would take an edit to one back.
    let may_set_vars = !workspace.meta().labels.iter().any(|it| it.contains_key(REPOSITORY));
    let (draft, latest) = Default::default();
    let mut search = Search { subject, sharers, originals, may_set_vars, first, draft, latest };
    let mut reasons = Vec::new();
    for drifted in &all {
        reasons.push(search.keep(drifted).await);
    }
    search.prove(&all).await?;
    Ok(search.proposal(all.iter().zip(reasons)))
}

impl Search<'_> {
    fn latest(&self) -> &Trial {
        self.latest.as_ref().unwrap_or(&self.first)
    }

    fn editor(&self) -> Editor<'_> {
        let Self { originals, draft, may_set_vars, .. } = self;
        Editor { originals, draft, loaded: self.latest().loaded(), may_set_vars: *may_set_vars }
    }

    /// Adds an edit for `drifted` to the draft, or says why there is none.
    async fn keep(&mut self, drifted: &Drifted) -> Vec<String> {
        if let Some(obstacle) = drifted.obstacle {
            return vec![obstacle.into()];
        } else if !remains(drifted, self.latest()) {
            return Vec::new();
        }
        let editor = self.editor();
        let found = candidates(&self.latest().plan, &editor, drifted);
        let mut drafts: Vec<(Draft, String)> = Vec::new();
        for (draft, place) in found.edits.iter().filter_map(|it| editor.apply(it)) {
            if drafts.len() < MAX_TRIALS && drafts.iter().all(|(other, _)| *other != draft) {
                drafts.push((draft, place));
            }
        }
        let mut reasons = Vec::new();
        for (draft, place) in drafts {
            match self.attempt(drifted, &draft).await {
                Ok(trial) => {
                    (self.draft, self.latest) = (draft, Some(trial));
                    return Vec::new();
                }
                Err(why) => {
                    let reason =
                        format!("An edit at {place} {}.", why.trim_end().trim_end_matches('.'));
                    if reasons.len() < MAX_TOLD && !reasons.contains(&reason) {
                        reasons.push(reason);
                    }
                }
            }
        }
        reasons.extend(found.notes);
        if reasons.is_empty() {
            reasons.push(
                "Furrow finds no place in the configuration that could give it this value.".into(),
            );
        }
        reasons
    }

    /// The error is the end of a sentence about the edit.
    async fn attempt(&mut self, drifted: &Drifted, draft: &Draft) -> Result<Trial, String> {
        let trial = self.subject.plan_again(&self.first, &self.originals, draft).await;
        let trial = trial.map_err(|it| format!("would make the plan fail: {}", it.message))?;
        if remains(drifted, &trial) {
            return Err("would not give it this value".into());
        } else if let Some(change) = trial.changes.beyond(&self.latest().changes) {
            return Err(format!("would also change {change}"));
        }
        if draft.files != self.draft.files
            && let Some(objection) = self.sharers.objection(&self.originals, draft).await
        {
            return Err(objection);
        }
        Ok(trial)
    }

    /// Plans the whole draft as the operator will, from the stored state and with every object read.
    async fn prove(&self, all: &[Drifted]) -> Result {
        let Some(latest) = &self.latest else { return Ok(()) };
        let proof = self.subject.plan(&self.originals, &self.draft).await?;
        let returned = all.iter().find(|it| remains(it, &proof) && !remains(it, latest));
        match returned.map(name).or_else(|| proof.changes.beyond(&self.first.changes)) {
            None => Ok(()),
            Some(change) => Err(Error::new(format!(
                "no patch is offered, because its last plan changes {}. If somebody is changing \
                 the objects right now, try again",
                self.first.loaded().redactor.text(&change)
            ))),
        }
    }

    fn proposal<'d>(&self, outcomes: impl Iterator<Item = (&'d Drifted, Vec<String>)>) -> Proposal {
        let (redactor, latest) = (&self.first.loaded().redactor, self.latest());
        let mut proposal = Proposal {
            diff: self.draft.diff(&self.originals, redactor),
            vars: self.draft.vars.clone().into_iter().collect(),
            has_other_changes: !latest.changes.is_empty(),
            ..Proposal::default()
        };
        for (drifted, reasons) in outcomes {
            let attribute = redactor.address(name(drifted));
            if !remains(drifted, latest) {
                proposal.kept.push(attribute);
                continue;
            }
            let block = latest.loaded().config.resource(&drifted.address.config());
            let ignore = block.filter(|_| !drifted.path.is_empty()).and_then(|block| {
                let file = self.editor().name_of(block.span.source())?;
                Some((
                    format!("{file}:{}", block.span.position().0),
                    redactor.address(&drifted.path),
                ))
            });
            let reasons = reasons.iter().map(|it| redactor.text(it)).collect();
            proposal.refused.push(Refusal { attribute, reasons, ignore });
        }
        proposal
    }
}

fn remains(drifted: &Drifted, trial: &Trial) -> bool {
    trial.changes.touches(&drifted.address, &drifted.path)
}

fn name(Drifted { address, path, .. }: &Drifted) -> String {
    if path.is_empty() { address.to_string() } else { format!("{address}.{path}") }
}
