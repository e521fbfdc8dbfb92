//! The runs that are kept: a line in the status, and the plan and log in ConfigMaps.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use tokio_util::sync::CancellationToken;

use super::commits;
use super::events::Events;
use super::outcome::{Examined, Findings, Outcome};
use super::owned::{Owned, Texts};
use super::status::{self, Moment};
use crate::api::{MergedPullRequest, PlanStatus, Reason, RunStatus, run_key};
use crate::engine::Plan;
use crate::install::Log;
use crate::operator::fleet::path_of;
use crate::operator::state::Notifier;
use crate::operator::storage::Record;
use crate::policy::Permit;
use crate::workspace::text::shorten;
use crate::workspace::{blocking, json_plan, masking};

const MAX_RUNS: usize = 10;
/// The limit for all of a Workspace's runs together. Older runs are dropped early to keep to it.
const MAX_CONFIG_MAPS: usize = 24;
/// The most ConfigMaps that one plan takes.
const MAX_PARTS: usize = 16;
/// The first part is small, because it is written again whenever the log grows.
const FIRST_PART: usize = 128 << 10;
const PART: usize = 900 << 10;
/// The causes and the JSON plan each go into the first ConfigMap up to this size, and otherwise into
/// their own.
const SMALL: usize = 64 << 10;
const MAX_EXPLANATION: usize = 4 * PART;
/// A JSON plan that is larger when packed is not kept.
const MAX_JSON: usize = 4 * PART;
const MAX_SUMMARY: usize = 160;
const CUT_SHORT: &str = "\n(The plan is too long to keep, and ends here.)\n";

/// Keeps one run, if it is worth keeping. Its methods take the runs in the status, the latest first.
pub struct History {
    owned: Owned,
    events: Arc<Events>,
    began: Instant,
    started_at: Timestamp,
    /// Whether this run has been added, and so is the first in the status.
    is_added: bool,
    /// The name of the ConfigMap that takes the log, and what else that holds.
    first_part: Option<(String, Texts)>,
    /// The masked text of this run's plan, once the run has been added.
    pub plan_text: String,
}

/// What is kept of every run, besides its outcome and its plan.
pub struct KeptRun<'a> {
    pub record: &'a Record,
    pub revision: Option<String>,
    pub log: Option<Arc<Log>>,
    pub pull_requests: Vec<MergedPullRequest>,
    pub is_edit: bool,
}

impl History {
    pub fn new(owned: Owned, events: Arc<Events>) -> Self {
        let (began, started_at) = (Instant::now(), Moment::now(None).now);
        Self {
            owned,
            events,
            began,
            started_at,
            is_added: false,
            first_part: None,
            plan_text: String::new(),
        }
    }

    /// Keeps this run, from the start of its apply.
    pub async fn begin(
        &mut self,
        runs: &mut Vec<RunStatus>,
        kept: &KeptRun<'_>,
        plan: &Arc<Examined>,
        shown: &PlanStatus,
        permit: Permit,
    ) {
        self.add(runs, kept, Reason::Applying, shown, Some(plan.clone())).await;
        (runs[0].approvers, runs[0].window_overridden_by) =
            (permit.approvers, permit.window_overridden_by);
    }

    /// Writes the log as it grows, until `done` is cancelled. A longer log is written less often.
    pub async fn stream_log(&self, done: &CancellationToken) {
        let (log, mut written) = (&self.events.log, 0);
        loop {
            let pause = Duration::from_millis(1000 + log.tail().0.len() as u64 / 64);
            if done.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                return;
            }
            if written != log.length() {
                written = log.length();
                self.write_log().await;
            }
        }
    }

    /// Keeps this run if it applied, or if it has something to tell that the last kept run did not.
    /// A plan that is on offer in `found` is pointed to the ConfigMaps that hold its text.
    pub async fn end(
        &mut self,
        runs: &mut Vec<RunStatus>,
        kept: &KeptRun<'_>,
        found: &mut Findings,
        outcome: &Outcome,
    ) {
        let shown = found.offered();
        let readiness = status::readiness(outcome, &shown);
        let reason = readiness.as_ref().map_or(Reason::Superseded, |it| it.reason);
        if !self.is_added {
            // Only an operator that died leaves a run without a duration.
            if let Some(last) = runs.first_mut().filter(|it| it.duration.is_none()) {
                (last.outcome, last.duration) =
                    (Reason::Interrupted.to_string(), Some("unknown".into()));
            }
            if is_news(runs.first(), kept, outcome, reason, &shown)
                || self.has_lost_text(runs, &shown).await
            {
                let (shown, plan) = match outcome {
                    Outcome::Failed(failure) => (
                        PlanStatus { summary: failure.message.clone(), ..PlanStatus::default() },
                        None,
                    ),
                    _ => (shown, found.plan.take()),
                };
                self.add(runs, kept, reason, &shown, plan).await;
            }
        }
        if self.is_added {
            let message =
                readiness.map_or("An edit came first. Nothing was applied".into(), |it| it.message);
            let heading = format!("{reason}: ");
            self.events.log.say(&format!("{heading}{}", message.trim_start_matches(&heading)));
            self.write_log().await;
            let took = Duration::from_millis(self.began.elapsed().as_millis() as u64);
            let took = if took.as_secs() > 0 { Duration::from_secs(took.as_secs()) } else { took };
            runs[0].outcome = reason.to_string();
            runs[0].duration = Some(humantime::format_duration(took).to_string());
        }
        if let Some(plan) = found.request.as_mut().or(found.check.as_mut().map(|it| &mut it.plan))
            && let Some(run) = runs.iter().find(|it| it.plan_id.is_some() && it.plan_id == plan.id)
        {
            plan.config_maps = run.config_maps.clone();
        }
    }

    /// Whether the plan that is on offer cannot be read, because one of its ConfigMaps is missing.
    async fn has_lost_text(&self, runs: &mut Vec<RunStatus>, shown: &PlanStatus) -> bool {
        let last = runs.first().filter(|it| shown.id.is_some() && it.plan_id == shown.id);
        let Some(names) = last.map(|it| it.config_maps.clone()) else { return false };
        if names.is_empty() && !self.owned.namespace_is_terminating().await {
            // The next attempt to keep the plan takes this run's place, and so pushes no other out.
            runs.remove(0);
            return true;
        }
        for name in names {
            if self.owned.is_missing::<ConfigMap>(&name).await {
                return true;
            }
        }
        false
    }

    async fn add(
        &mut self,
        runs: &mut Vec<RunStatus>,
        kept: &KeptRun<'_>,
        outcome: Reason,
        shown: &PlanStatus,
        plan: Option<Arc<Examined>>,
    ) {
        let number = runs.first().map_or(1, |last| last.number.saturating_add(1));
        let (text, why, json) = match plan {
            Some(plan) => tokio::join!(
                self.masked(kept.record, plan.clone()),
                self.why(kept, &plan),
                self.json(kept.record, plan.clone())
            ),
            // A request has nothing to show but its summary.
            None if shown.id.is_some() => {
                (format!("{}.\n", shown.summary), String::new(), String::new())
            }
            None => Default::default(),
        };
        let commit = async { commits::head(kept.log.as_ref()?, &self.events.redactor).await }.await;
        let run = RunStatus {
            number,
            outcome: outcome.to_string(),
            summary: shorten(shown.summary.lines().next().unwrap_or_default(), MAX_SUMMARY),
            revision: kept.revision.clone(),
            commit,
            pull_requests: kept.pull_requests.clone(),
            plan_id: shown.id.clone(),
            approvers: Vec::new(),
            window_overridden_by: None,
            started_at: Time(self.started_at),
            duration: None,
            config_maps: self.write_plan(kept.record, number, contents(&text, &why, &json)).await,
        };
        runs.insert(0, run);
        let dropped = runs.split_off(how_many_fit(runs));
        self.delete_all(dropped.into_iter().flat_map(|run| run.config_maps).collect()).await;
        (self.is_added, self.plan_text) = (true, text);
    }

    /// Returns the names of the ConfigMaps that hold `contents`, or none if one could not be written.
    async fn write_plan(
        &mut self,
        record: &Record,
        number: u64,
        contents: Vec<Texts>,
    ) -> Vec<String> {
        let mut names = Vec::new();
        for (index, mut data) in contents.into_iter().enumerate() {
            let name = self.owned.name_with(&match index {
                0 => format!("run-{number}"),
                _ => format!("run-{number}-{}", index + 1),
            });
            if index == 0 {
                data.extend([
                    (run_key::VERSIONS.into(), serde_json::json!(record.selections).to_string()),
                    (
                        run_key::SECRET_PLACES.into(),
                        serde_json::json!(record.secret_places).to_string(),
                    ),
                    (run_key::LOG.into(), String::new()),
                ]);
                self.first_part = Some((name.clone(), data.clone()));
            }
            if let Err(failure) = self.owned.put::<ConfigMap>(&name, data).await {
                if !self.owned.namespace_is_terminating().await {
                    self.events.warn(Reason::RunNotKept, &failure.message).await;
                }
                // A part of a plan must not pass for the whole.
                self.first_part = None;
                self.delete_all(names).await;
                return Vec::new();
            }
            names.push(name);
        }
        names
    }

    async fn masked(&self, record: &Record, examined: Arc<Examined>) -> String {
        let (places, outputs) = (record.secret_places.clone(), record.secret_outputs.clone());
        let redactor = self.events.redactor.clone();
        blocking(move || {
            let (plan, grouping) = (Plan::clone(&examined.plan), examined.attribution.grouping());
            masking::plan_text(plan, &places, &outputs, &redactor, &grouping)
        })
        .await
    }

    /// Terraform's JSON plan, masked and packed. It is empty if it cannot be kept, or has no changes.
    async fn json(&self, record: &Record, examined: Arc<Examined>) -> String {
        let (places, outputs) = (record.secret_places.clone(), record.secret_outputs.clone());
        let redactor = self.events.redactor.clone();
        let packed = blocking(move || {
            let plan = examined.plan.needs_apply().then(|| Plan::clone(&examined.plan))?;
            let json = json_plan::masked(plan, &examined.config, &places, &outputs, &redactor);
            Some(json_plan::pack(&json.ok()?))
        });
        packed.await.filter(|it| it.len() <= MAX_JSON).unwrap_or_default()
    }

    /// The plan's causes and traces as JSON. It is empty if the plan has none.
    async fn why(&self, kept: &KeptRun<'_>, examined: &Examined) -> String {
        let mut explanation = examined.explanation.clone();
        if explanation.changes.is_empty() {
            return String::new();
        }
        if let Some((log, settled)) = kept.log.as_ref().zip(kept.record.settled_revision.as_ref()) {
            commits::credit(&mut explanation, log, settled, &self.events.redactor).await;
        }
        blocking(move || explanation.to_json(MAX_EXPLANATION)).await
    }

    /// A failure is only logged, because no apply is worth stopping for its log.
    async fn write_log(&self) {
        let Some((name, data)) = &self.first_part else { return };
        let (mut data, (log, dropped)) = (data.clone(), self.events.log.tail());
        data.insert(run_key::LOG.into(), log);
        data.extend((dropped > 0).then(|| (run_key::DROPPED.into(), dropped.to_string())));
        if let Err(failure) = self.owned.put::<ConfigMap>(name, data).await {
            tracing::warn!(workspace = path_of(&self.owned.owner), "{failure}");
        }
    }

    async fn delete_all(&self, names: Vec<String>) {
        for name in names {
            if let Err(failure) = self.owned.delete::<ConfigMap>(&name).await {
                tracing::warn!(workspace = path_of(&self.owned.owner), "{failure}");
            }
        }
    }
}

/// Whether a run that did not apply has something to tell that the `last` kept run did not.
fn is_news(
    last: Option<&RunStatus>,
    kept: &KeptRun<'_>,
    outcome: &Outcome,
    reason: Reason,
    shown: &PlanStatus,
) -> bool {
    if reason.waits()
        || matches!(
            outcome,
            Outcome::Suspended | Outcome::Superseded | Outcome::Released | Outcome::Untouched
        )
    {
        return false;
    }
    let Some(last) = last else { return true };
    let is_same = last.outcome == reason.to_string();
    match outcome {
        Outcome::Failed(_) => !is_same || kept.is_edit || last.revision != kept.revision,
        Outcome::InSync | Outcome::Applied { .. } => {
            !is_same && last.outcome != Reason::Applied.to_string()
        }
        _ => !is_same || last.plan_id != shown.id || last.pull_requests != kept.pull_requests,
    }
}

/// What each of a run's ConfigMaps holds of its plan's `text`, of the JSON that says `why`, and of
/// the packed `json` plan.
fn contents(text: &str, why: &str, json: &str) -> Vec<Texts> {
    let holding = |part| Texts::from([(run_key::PLAN.into(), part)]);
    let mut contents = Vec::from_iter(parts(text).into_iter().map(holding));
    for (key, mut left) in [(run_key::WHY, why), (run_key::JSON, json)] {
        let is_small = left.len() <= SMALL;
        while !left.is_empty() {
            let (part, rest) = left.split_at(left.floor_char_boundary(PART));
            contents.extend((!is_small).then(|| holding(String::new())));
            let at = if is_small { 0 } else { contents.len() - 1 };
            contents[at].insert(key.into(), part.into());
            left = rest;
        }
    }
    contents
}

/// Splits `text` into at least one part, at the ends of lines where there are any.
fn parts(mut text: &str) -> Vec<String> {
    let mut parts = Vec::new();
    while parts.is_empty() || !text.is_empty() {
        let room = text.floor_char_boundary(if parts.is_empty() { FIRST_PART } else { PART });
        let line_end = text[..room].rfind('\n').filter(|_| room < text.len());
        let (part, rest) = text.split_at(line_end.map_or(room, |at| at + 1));
        let is_cut = parts.len() + 1 == MAX_PARTS && !rest.is_empty();
        parts.push(format!("{part}{}", if is_cut { CUT_SHORT } else { "" }));
        text = if is_cut { "" } else { rest };
    }
    parts
}

fn how_many_fit(runs: &[RunStatus]) -> usize {
    let mut used = 0;
    let fits = |run: &&RunStatus| {
        used += run.config_maps.len();
        used <= MAX_CONFIG_MAPS
    };
    runs.iter().take(MAX_RUNS).take_while(fits).count().max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_cut_between_lines_and_says_so_if_it_is_cut_short() {
        assert_eq!(parts(""), [""]);
        let text = "한 줄\n".repeat(200_000);
        let cut = parts(&text);
        assert!(cut.len() == 3 && cut.iter().all(|it| it.ends_with('\n')) && cut.concat() == text);
        let cut = parts(&"한".repeat(6 << 20));
        assert!(cut.len() == MAX_PARTS && cut[MAX_PARTS - 1].ends_with(CUT_SHORT));
    }

    #[test]
    fn a_long_explanation_gets_config_maps_of_its_own() {
        assert_eq!(contents("plan", "why", "json").len(), 1);
        let why = "한".repeat(PART / 2);
        let all = contents("plan", &why, "");
        let whole = |key| String::from_iter(all.iter().flat_map(|it| it.get(key).cloned()));
        assert!(all.len() == 3 && whole(run_key::PLAN) == "plan" && whole(run_key::WHY) == why);
    }
}
