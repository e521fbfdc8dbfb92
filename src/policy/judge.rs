//! Tries the rules of a Workspace's policies on a plan, on one change, or on what exists.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use aho_corasick::{AhoCorasick, MatchKind};

use super::cel::{Answer, Caught, Evaluator, Totals};
use super::rego::Input;
use super::{Policy, Target, contained};
use crate::addr::Mode;
use crate::api::{Cause, PolicyResult, RuleAction};
use crate::config::Config;
use crate::diag::Diagnostic;
use crate::engine::render::plan_json;
use crate::engine::{Change, Plan, Schemas};
use crate::state::State;
use crate::value::Marks;
use crate::workspace::redact::Redactor;
use crate::workspace::text::{listed, shorten};

/// How long the CEL rules together may take for a plan, and how long each policy's Rego may.
pub const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Rego reads the whole plan again for each change that has gained values. So all of that together
/// has a limit for one apply, after which such changes are left to the next plan.
const RECHECK_LIMIT: Duration = Duration::from_mins(5);

const MAX_SHOWN: usize = 100;
const MAX_MESSAGE: usize = 1000;
const MAX_ADDRESS: usize = 300;

/// The policies of one Workspace, and what is needed to evaluate them.
#[derive(Clone)]
pub struct Judge {
    /// The policies that select the Workspace.
    pub policies: Vec<Arc<Policy>>,
    pub target: Target,
    /// Knows the run's Secrets. The marked values of whatever is judged are masked as well.
    pub redactor: Redactor,
    pub time_limit: Duration,
}

/// What the rules say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Judgement {
    /// Sorted, with the most severe first.
    pub results: Vec<PolicyResult>,
}

impl Judgement {
    pub fn denies(&self) -> bool {
        self.with_action(RuleAction::Deny).next().is_some()
    }

    pub fn holds(&self) -> bool {
        self.with_action(RuleAction::RequireApproval).next().is_some()
    }

    /// As many results as a status has room for.
    pub fn shown(&self) -> &[PolicyResult] {
        &self.results[..self.results.len().min(MAX_SHOWN)]
    }

    pub fn with_action(&self, action: RuleAction) -> impl Iterator<Item = &PolicyResult> {
        self.results.iter().filter(move |it| it.action == action)
    }
}

impl Judge {
    /// Judges a plan. One that has nothing to apply evaluates nothing.
    pub fn plan(
        &self,
        plan: &Plan,
        config: &Config,
        causes: &dyn Fn(&Change) -> BTreeSet<Cause>,
    ) -> Judgement {
        if !plan.needs_apply() {
            return Judgement::default();
        }
        let mut results = self.faults();
        results.extend(self.by_cel(&plan.changes, Totals::of(&plan.changes), causes));
        let input = LazyCell::new(|| Input::parse(plan_json(plan, config)));
        results.extend(self.by_rego(|| Result::clone(&input)));
        conclude(results, &plan.changes, || self.redactor_for(plan, config))
    }

    /// Judges the managed objects of a state as if one plan created them all. `schemas` may be empty.
    pub fn existing(&self, state: &State, schemas: &Schemas) -> Result<Judgement, Diagnostic> {
        let changes = (state.objects())
            .filter(|it| it.address.resource.mode == Mode::Managed && it.deposed.is_none())
            .map(|entry| Change::creating(&entry, schemas))
            .collect::<Result<Vec<_>, _>>()?;
        if changes.is_empty() {
            return Ok(Judgement::default());
        }
        let mut results = self.faults();
        results.extend(self.by_cel(&changes, Totals::of(&changes), &|_| [Cause::Edit].into()));
        let input = LazyCell::new(|| Input::parse(Change::bare_plan_json(&changes)));
        results.extend(self.by_rego(|| Result::clone(&input)));
        Ok(conclude(results, &changes, || {
            let redactor = self.redactor.detached();
            changes.iter().for_each(|it| redactor.add_value(&it.after, Marks::empty()));
            redactor
        }))
    }

    /// Prepares to judge the changes of a plan again while it is applied. It is `None` if no policy
    /// has a rule.
    pub fn recheck(
        &self,
        plan: Arc<Plan>,
        config: &Config,
        causes: &dyn Fn(&Change) -> BTreeSet<Cause>,
    ) -> Option<Recheck> {
        let has_rego = self.policies.iter().any(|it| it.rego.is_some());
        (has_rego || self.policies.iter().any(|it| !it.rules.is_empty())).then(|| Recheck {
            judge: Self { redactor: self.redactor_for(&plan, config), ..self.clone() },
            totals: Totals::of(&plan.changes),
            causes: plan.changes.iter().map(causes).collect(),
            input: has_rego.then(|| Input::parse(plan_json(&plan, config))),
            rego_time_left: Mutex::new(RECHECK_LIMIT),
            plan,
        })
    }

    fn faults(&self) -> Vec<PolicyResult> {
        self.policies.iter().filter_map(|it| it.fault()).collect()
    }

    fn by_cel(
        &self,
        changes: &[Change],
        totals: Totals,
        causes: &dyn Fn(&Change) -> BTreeSet<Cause>,
    ) -> Vec<PolicyResult> {
        let with_rules = || self.policies.iter().filter(|it| !it.rules.is_empty());
        if with_rules().next().is_none() {
            return Vec::new();
        }
        let evaluated = contained(|| {
            let mut evaluator =
                Evaluator::new(&self.policies, &self.target, totals, self.time_limit);
            let mut results = Vec::new();
            for change in changes {
                let caught = evaluator.evaluate(change, causes);
                let is_late = caught.iter().any(|it| matches!(it.answer, Answer::OutOfTime));
                results.extend(caught.into_iter().map(|it| self.result_of(it, change)));
                if is_late {
                    break;
                }
            }
            Ok(results)
        });
        evaluated.unwrap_or_else(|why| with_rules().map(|it| failure(it, None, &why)).collect())
    }

    fn result_of(
        &self,
        Caught { policy, rule, answer }: Caught<'_>,
        change: &Change,
    ) -> PolicyResult {
        let name = Some(rule.name.clone());
        let said =
            |action, message| PolicyResult { action, message, ..failure(policy, name.clone(), "") };
        let result = match answer {
            Answer::True => said(rule.action, rule.message.clone()),
            Answer::Unknown(attribute) => said(
                rule.action.max(RuleAction::RequireApproval),
                format!(
                    "The rule depends on {attribute}, which is known only during the apply: {}",
                    rule.message
                ),
            ),
            Answer::Error(why) => failure(policy, name.clone(), &why),
            Answer::OutOfTime => failure(policy, name.clone(), &super::too_slow(self.time_limit)),
        };
        PolicyResult { address: Some(change.address.to_string()), ..result }
    }

    fn by_rego(&self, input: impl Fn() -> Result<Input, String>) -> Vec<PolicyResult> {
        let mut results = Vec::new();
        for policy in &self.policies {
            let Some(rego) = &policy.rego else { continue };
            match contained(|| Ok(rego.evaluate(input()?, self.time_limit))) {
                Err(why) => results.push(failure(policy, None, &why)),
                Ok(findings) => {
                    results.extend(findings.into_iter().map(|found| match found.said {
                        Err(why) => failure(policy, Some(found.rule), &why),
                        Ok(said) => PolicyResult {
                            action: found.action,
                            policy: policy.name.clone(),
                            rule: Some(found.rule),
                            address: said.address,
                            message: said.message,
                        },
                    }))
                }
            }
        }
        results
    }

    /// Knows every hidden value that Terraform's JSON plan shows to a rule.
    fn redactor_for(&self, plan: &Plan, config: &Config) -> Redactor {
        let redactor = self.redactor.detached();
        redactor.add_state(&plan.prior);
        (plan.changes.iter().flat_map(|it| [&it.before, &it.after]))
            .chain(plan.drift.iter().flat_map(|it| [&it.before, &it.after]))
            .chain(plan.outputs.values().flat_map(|it| [&it.before, &it.after]))
            .for_each(|value| redactor.add_value(value, Marks::empty()));
        let data = plan.prior.objects().filter(|it| it.address.resource.mode == Mode::Data);
        for read in data.filter_map(|entry| Change::creating(&entry, &plan.schemas).ok()) {
            redactor.add_value(&read.after, Marks::empty());
        }
        for (name, value) in &plan.variables {
            let is_sensitive = config.root().variables.get(name).is_some_and(|it| it.sensitive);
            redactor.add_value(value, if is_sensitive { Marks::SENSITIVE } else { Marks::empty() });
        }
        redactor
    }
}

/// Judges each change of a plan that has passed the gate again, once its values are known.
pub struct Recheck {
    judge: Judge,
    plan: Arc<Plan>,
    totals: Totals,
    /// In the order of the plan's changes.
    causes: Vec<BTreeSet<Cause>>,
    input: Option<Result<Input, String>>,
    rego_time_left: Mutex<Duration>,
}

impl Recheck {
    /// Gives Rego another `limit` for the whole apply.
    pub fn within(self, limit: Duration) -> Self {
        Self { rego_time_left: Mutex::new(limit), ..self }
    }

    /// The guard for [`Engine::apply_guarded`](crate::engine::Engine::apply_guarded). It refuses a
    /// change that a rule now denies, or now holds for an approval that the plan did not ask for.
    pub fn check(&self, change: &Change) -> Result<(), String> {
        let Self { judge, plan, totals, causes, input, rego_time_left } = self;
        let key = (&change.address, &change.deposed);
        let at = plan.changes.binary_search_by(|it| (&it.address, &it.deposed).cmp(&key));
        let at = at.map_err(|_| "The change is not in the plan that the policies have judged.")?;
        let planned = &plan.changes[at];
        // Most changes gain nothing: what AWS chooses, such as an id, is as unknown as it was.
        if planned.after == change.after || planned.after.same_as(&change.after) {
            return Ok(());
        }
        let by_cel =
            |change| judge.by_cel(std::slice::from_ref(change), *totals, &|_| causes[at].clone());
        let approved = LazyCell::new(|| by_cel(planned));
        let mut results = by_cel(change);
        if let Some(input) = input {
            let mut left = rego_time_left.lock().unwrap_or_else(PoisonError::into_inner);
            if left.is_zero() {
                return Err(
                    "Rego has used up its time for judging the changes of this apply again. \
                     The next plan has this change, with the values that are known by then."
                        .into(),
                );
            }
            let started = Instant::now();
            results.extend(judge.by_rego(|| input.clone()?.with_change(at, change)));
            *left = left.saturating_sub(started.elapsed());
        }
        results.retain(|result| match result.action {
            RuleAction::Deny => true,
            RuleAction::RequireApproval => {
                !approved.iter().any(|it| (&it.policy, &it.rule) == (&result.policy, &result.rule))
            }
            RuleAction::Warn => false,
        });
        let Judgement { results } = conclude(results, &plan.changes, || {
            let redactor = judge.redactor.detached();
            redactor.add_value(&change.after, Marks::empty());
            redactor
        });
        if results.is_empty() {
            return Ok(());
        }
        let reasons = listed(results.iter().map(ToString::to_string));
        Err(format!("Its values are known now, and a PlanPolicy does not allow them. {reasons}"))
    }
}

fn failure(policy: &Policy, rule: Option<String>, why: &str) -> PolicyResult {
    let message = format!("The rule denies the plan, as it cannot be evaluated: {why}");
    let policy = policy.name.clone();
    PolicyResult { action: RuleAction::Deny, policy, rule, address: None, message }
}

/// Masks and sorts the results. One that has no address gets the first that its message mentions.
fn conclude(
    mut results: Vec<PolicyResult>,
    changes: &[Change],
    redactor: impl FnOnce() -> Redactor,
) -> Judgement {
    let redactor = LazyCell::new(redactor);
    let addresses = LazyCell::new(|| {
        let addresses = changes.iter().map(|it| it.address.to_string());
        AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(addresses).ok()
    });
    for PolicyResult { rule, address, message, .. } in &mut results {
        *address = match address.take() {
            // Rego may give any text as an address, and only a real one is safe to show by its names.
            Some(given) => Some(match addresses.as_ref().and_then(|it| it.find(&given)) {
                Some(found) if found.len() == given.len() => redactor.address(&given),
                _ => redactor.text(&given),
            }),
            None => (rule.as_ref().and_then(|_| addresses.as_ref()?.find(&*message)))
                .map(|found| redactor.address(&message[found.range()])),
        }
        .map(|address| shorten(&address, MAX_ADDRESS));
        *message = shorten(&redactor.text(message), MAX_MESSAGE);
    }
    results.sort();
    results.dedup();
    Judgement { results }
}
