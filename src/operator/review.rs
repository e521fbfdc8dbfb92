//! Makes a plan, and finds what is to become of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use kube::Resource;

use super::changes;
use super::decision::{Decision, Facts, decide};
use super::digest::{Digest, plan_id};
use super::notes::Note;
use super::outcome::{Check, Failure, Outcome, Reason};
use super::place::Site;
use super::prepare::Prepared;
use super::reconcile::Run;
use super::record::Retry;
use super::requests::{self, Replacements};
use super::status::{APPLY_RETRY, jittered};
use crate::api::ApplyMode;
use crate::engine::{Action, Plan, PlanMode, PlanOptions};
use crate::state::State;

pub struct Review {
    pub plan: Arc<Plan>,
    /// As it is stored.
    pub state: State,
    pub replacements: Replacements,
    pub check: Check,
    /// The plan only repairs drift.
    pub is_drift: bool,
    /// How the run ends, unless the plan is to be applied.
    pub verdict: Option<Outcome>,
}

impl Run<'_, '_> {
    pub async fn review(
        &mut self,
        prepared: &Prepared,
        site: &Site,
        state: State,
    ) -> Result<Review, Failure> {
        let replacements =
            if self.report.is_deleting() { Replacements::new() } else { self.replacements()? };
        let plan = Arc::new(self.plan(prepared, &state, &replacements).await?);
        self.record.secret_places.learn(&plan);
        self.keep_inputs(prepared).await?;
        let check = Check { plan: changes::nothing_to_do(), drift: None };
        let mut review =
            Review { plan, state, replacements, check, is_drift: false, verdict: None };
        if review.plan.needs_apply() || !self.record.creating.is_empty() {
            if self.spec.apply != ApplyMode::Never {
                foresee(site, &review.plan).await?;
            }
            self.judge(prepared, &mut review)?;
        } else if !self.has_stale_notes(prepared, &review.plan, &review.state) {
            review.verdict = Some(Outcome::InSync);
        }
        (self.found.check, self.plan) = (Some(review.check.clone()), Some(review.plan.clone()));
        Ok(review)
    }

    /// For a plan that has changes, or that follows interrupted creates.
    fn judge(&mut self, prepared: &Prepared, review: &mut Review) -> Result<(), Failure> {
        let Review { plan, state, replacements, check, .. } = review;
        let (id, deleting) =
            (plan_id(&self.report.uid, &self.record, plan), self.report.is_deleting());
        let is_drift = plan.needs_apply()
            && !self.is_edit(prepared, plan, &id)
            && !deleting
            && replacements.is_empty();
        // Until then the state is somebody else's, and what differs from it may be their work.
        let has_matched = self.is_adopted() || self.record.settled_inputs.is_some();
        let reverting = if has_matched { changes::reverting(plan) } else { Vec::new() };
        let facts = Facts {
            approved: self.report.approves(&id),
            destroys: plan.count(Action::deletes) > 0,
            is_drift,
            reverts_drift: !reverting.is_empty(),
            foreign_state: state.managed_count() > 0
                && !self.is_adopted()
                && !(deleting && has_matched),
            deleting,
            // Its notice names them, and a namespace does not wait.
            interrupted: !self.record.creating.is_empty() && !self.is_ending,
        };
        self.record.repair = is_drift.then(|| id.clone());
        if is_drift {
            self.record.settled_revision = self.found.revision.clone();
        }
        check.plan = changes::describe(plan, id, &self.redactor);
        check.drift = match is_drift {
            true => Some(check.plan.changes.clone()),
            false => facts.reverts_drift.then(|| changes::list(reverting, &self.redactor)),
        };
        review.is_drift = is_drift;
        review.verdict = match decide(self.spec.apply, self.spec.drift, facts) {
            Decision::ReportDrift => Some(Outcome::Drifted),
            Decision::PlanOnly => Some(Outcome::Planned),
            // A plan is not offered while the ground under it may move.
            Decision::Hold(why) => {
                if !facts.interrupted {
                    self.check_upstreams()?;
                }
                Some(Outcome::Held { why, details: self.details_of_hold() })
            }
            Decision::Apply => {
                self.check_upstreams()?;
                if !facts.approved && !self.report.is_requested() {
                    self.check_retry(prepared)?;
                }
                None
            }
        };
        Ok(())
    }

    fn details_of_hold(&self) -> String {
        let taken = match self.record.creating.iter().any(Note::had_predecessor) {
            true => {
                ". An import is passed over where the state still has an older object: take that \
                     out first with `furrow state rm`, and delete it if it exists"
            }
            false => "",
        };
        let interrupted = self.name_interrupted().map(|names| {
            format!(
                "\nLook for each object in status.interrupted ({names}). If it exists, import it \
                 with an import block or the CLI, or it will be created twice. If none is left, \
                 approve the plan to go on{taken}"
            )
        });
        let failure =
            self.record.last_failure.as_ref().map(|it| format!("\nThe last apply failed: {it}"));
        interrupted.into_iter().chain(failure).collect()
    }

    /// Whether the user has changed something since the world last matched the inputs.
    ///
    /// Most commits to a repository are about other things. One that leaves the configuration alone
    /// is no edit if its plan is no more than the repair of drift.
    fn is_edit(&self, prepared: &Prepared, plan: &Plan, id: &str) -> bool {
        let is_repair = || self.record.repair.as_deref() == Some(id) || changes::only_repairs(plan);
        self.record.settled_inputs.as_ref() != Some(&prepared.inputs)
            || self.record.settled_revision != self.found.revision && !is_repair()
    }

    /// Fails, as the last apply did, until it is time to try the same again.
    fn check_retry(&mut self, prepared: &Prepared) -> Result<(), Failure> {
        let retry = self.record.retry.as_ref().filter(|it| it.attempt == self.attempt(prepared));
        let left =
            retry.and_then(|it| Timestamp::now().duration_until(it.not_before).try_into().ok());
        let Some(left) = left else { return Ok(()) };
        self.found.retry_in = Some(left);
        Err(Reason::ApplyFailed.because(self.record.last_failure.as_deref().unwrap_or_default()))
    }

    /// Notes that an apply has failed.
    pub fn back_off(&mut self, prepared: &Prepared) {
        let attempt = self.attempt(prepared);
        let before = self.record.retry.take().filter(|it| it.attempt == attempt);
        let failures = before.map_or(1, |it| it.failures.saturating_add(1));
        let pause = jittered(APPLY_RETRY.after(failures));
        self.found.retry_in = Some(pause);
        self.record.retry = Some(Retry { attempt, failures, not_before: Timestamp::now() + pause });
    }

    fn attempt(&self, prepared: &Prepared) -> String {
        let mut digest = Digest::new(&self.record.key, "attempt");
        digest.json(&(
            self.report.workspace.meta().generation,
            &prepared.fetched,
            &self.found.revision,
        ));
        digest.finish()
    }

    async fn plan(
        &mut self,
        prepared: &Prepared,
        state: &State,
        replacements: &Replacements,
    ) -> Result<Plan, Failure> {
        let options = PlanOptions {
            mode: if self.report.is_deleting() { PlanMode::Destroy } else { PlanMode::Normal },
            targets: prepared.targets.clone(),
            replace: replacements.values().flatten().cloned().collect(),
            ..PlanOptions::default()
        };
        let limit = self.cx.args.plan_timeout;
        let planning = self.plan_discreetly(&prepared.engine, state, options);
        let (plan, late) = prepared.in_time("The plan", limit, planning).await;
        let plan = plan.map_err(|diagnostics| {
            self.redactor.add_state(state);
            late.unwrap_or_else(|| Failure::diagnosed(diagnostics, Reason::PlanFailed))
        })?;
        let mut warnings = prepared.loaded.warnings.clone();
        warnings.extend(plan.warnings.clone());
        if !warnings.is_empty() {
            self.redactor.add_state(state);
        }
        let warnings = self.redactor.text(&warnings.deduplicated().to_string());
        self.log.say(&warnings);
        self.report.warnings(warnings).await;
        let creating = plan.changes.iter().filter(|change| change.action.creates());
        let created: BTreeSet<_> = creating.map(|change| &change.address).collect();
        for (id, instances) in replacements {
            if let Some(stray) = instances.iter().find(|it| !created.contains(it)) {
                return Err(requests::invalid(id, format!("the plan has no instance {stray}")));
            }
        }
        Ok(plan)
    }

    /// Whether an edit that changes no object must still reach the state: it changed the order of
    /// a later destroy, or it accepted drift, which would otherwise look like a hotfix for ever.
    fn has_stale_notes(&self, prepared: &Prepared, plan: &Plan, state: &State) -> bool {
        let reordered = || {
            plan.changes.iter().any(|change| {
                state.current(&change.address).is_some_and(|stored| {
                    stored.create_before_destroy != change.create_before_destroy
                        || BTreeSet::from_iter(&*stored.dependencies)
                            != BTreeSet::from_iter(&*change.dependencies)
                })
            })
        };
        matches!(self.spec.apply, ApplyMode::Auto | ApplyMode::Safe)
            && self.is_adopted()
            && self.record.settled_inputs.as_ref() != Some(&prepared.inputs)
            && (self.report.was_drifted() || reordered())
    }

    fn is_adopted(&self) -> bool {
        self.record.home.as_ref().is_some_and(|home| home.adopted)
    }
}

async fn foresee(site: &Site, plan: &Plan) -> Result<(), Failure> {
    let objects = plan.changes.iter().filter(|change| change.is_notable());
    let outputs = plan.outputs.values().filter(|output| output.action != Action::NoOp);
    let objects = objects.map(|change| (change.address.clone(), change.after.clone())).collect();
    let outputs = outputs.map(|output| output.after.clone()).collect();
    site.store.foresee(&plan.prior, objects, outputs).await.map_err(|error| {
        Reason::StateTooLarge.because(format!(
            "{error}. Nothing was applied. Name a bucket in spec.backend.s3, and if there are \
             resources already, set spec.backend.migrateFrom to \"{}\"",
            site.store.location()
        ))
    })
}
