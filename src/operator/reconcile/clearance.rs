//! Gathers what the gate needs to know of policies and approvals, for one plan or request.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::gate::{self, Change, Guardrails, PlanFacts, Verdict, Vouching};
use super::run::Run;
use crate::api::{Approval, Failure, PlanStatus, RuleAction};
use crate::operator::guardrails::{Subject, approvals};
use crate::operator::report::{Authority, Hold, Outcome};
use crate::policy::{Closed, Consent, Judge, Judgement, Permit, PullRequestReviews, Shortfall};
use crate::workspace::text::listed;

const MAX_APPROVALS: usize = 20;

/// The policies and the approvals of one plan or request, as they were at one moment.
pub struct Clearance {
    id: String,
    pub judge: Judge,
    /// All that name the Workspace, whichever plan they are for.
    pub approvals: Vec<Approval>,
    verified_since: Option<Timestamp>,
    is_annotated: bool,
    /// The reviews of the merged pull request that showed this very plan.
    pub reviews: Option<PullRequestReviews>,
    /// These two are empty for a request.
    pub facts: PlanFacts,
    pub judgement: Judgement,
}

impl Clearance {
    /// Reads the policies of the Workspace, and the approvals of the plan or request `id`.
    pub async fn read(run: &Run<'_>, id: &str) -> Result<Self, Failure> {
        let (cx, name) = (run.cx, run.workspace.name_any());
        let subject =
            Subject { namespace: &run.namespace, name: &name, labels: run.workspace.labels() };
        let (judge, approvals) = tokio::try_join!(
            cx.policies.judge_of(subject),
            approvals::of(&cx.client, &run.namespace, &name)
        )?;
        let do_names_matter = !judge.policies.is_empty() || !approvals.is_empty();
        let verified_since = match cx.args.admission_policy.as_ref().filter(|_| do_names_matter) {
            Some(policy) => approvals::verified_since(&cx.client, policy).await?,
            None => None,
        };
        Ok(Self {
            id: id.into(),
            judge,
            approvals,
            verified_since,
            is_annotated: run.trigger.approval.as_deref() == Some(id),
            reviews: None,
            facts: PlanFacts::default(),
            judgement: Judgement::default(),
        })
    }

    /// Whether the annotation or any Approval has the id.
    pub fn is_approved(&self) -> bool {
        self.consent().is_approved()
    }

    /// Adds what the rules say, and the Approvals that have been seen.
    pub fn describe(&self, shown: &mut PlanStatus) {
        let mut seen = Vec::from_iter(self.consent().for_this_plan());
        seen.sort_by_key(|it| Reverse(it.creation_timestamp()));
        shown.approvals = seen.iter().take(MAX_APPROVALS).map(|it| it.name_any()).collect();
        shown.policy_results = self.judgement.shown().to_vec();
    }

    pub fn decide(&self, run: &Run<'_>, change: Change<'_>) -> Verdict {
        let (policies, consent) = (&self.judge.policies[..], self.consent());
        gate::decide(&run.spec, change, Guardrails { policies, consent, now: Timestamp::now() })
    }

    pub fn decide_plan(&self, run: &Run<'_>) -> Verdict {
        let facts = PlanFacts { approved: self.is_approved(), ..self.facts };
        self.decide(run, Change::Plan(facts, &self.judgement))
    }

    /// Asks the gate about the plan again, because a run may have waited since. It is `None` if a
    /// policy has been edited, an Approval withdrawn or a window closed.
    pub async fn confirm(&self, run: &Run<'_>) -> Result<Option<Authority>, Failure> {
        let (reviews, facts, judgement) =
            (self.reviews.clone(), self.facts, self.judgement.clone());
        let now = Self { reviews, facts, judgement, ..Self::read(run, &self.id).await? };
        let (before, after) = (&self.judge.policies, &now.judge.policies);
        let is_same = before.iter().map(Arc::as_ptr).eq(after.iter().map(Arc::as_ptr));
        Ok(match now.decide_plan(run) {
            Verdict::Proceed(permit) if is_same => Some(now.authority(permit)),
            _ => None,
        })
    }

    pub fn authority(&self, permit: Permit) -> Authority {
        Authority {
            permit,
            approvals: self.consent().for_this_plan().map(|it| it.spec.clone()).collect(),
            approved_by_annotation: self.is_annotated,
            approved_by_merge: self.facts.vouching == Vouching::Reviewed,
            policies: self.judge.policies.iter().map(|it| it.name().into()).collect(),
        }
    }

    /// The outcome of a change that is held. `details` are further lines for its message.
    pub fn held(
        &self,
        why: Hold,
        shortfalls: &[Shortfall],
        details: &str,
        shown: &mut PlanStatus,
    ) -> Outcome {
        let missing = |it: &Shortfall| it.minimum.saturating_sub(it.approvers.len() as u32);
        shown.missing_approvals = shortfalls.iter().map(missing).max();
        let mut lines: String = shortfalls.iter().map(|it| format!("\n{it}")).collect();
        if self.judgement.holds() {
            let holding = self.judgement.with_action(RuleAction::RequireApproval);
            lines += &format!("\n{}", listed(holding.map(ToString::to_string)));
        }
        Outcome::Held { why, details: lines + details }
    }

    fn consent(&self) -> Consent<'_> {
        Consent {
            workspace: &self.judge.target.name,
            plan_id: &self.id,
            approvals: &self.approvals,
            verified_since: self.verified_since,
            is_approved_without_name: self.is_annotated,
            pull_request: self.reviews.as_ref(),
        }
    }
}

/// The outcome of a change that waits for a window.
pub fn outside_window(closed: Closed, shown: &mut PlanStatus) -> Outcome {
    shown.window_opens_at = closed.opens_at.map(Time);
    Outcome::OutsideWindow(closed)
}
