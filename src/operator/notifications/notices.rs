//! What is news in a Workspace's status. It is a pure function of the status and of what was told before.
//!
//! A notice has names, reasons and counts, and no text that could quote a value. The operator stores
//! notices and what was told, so a stored name never changes.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::condition::{DRIFTED, READY, RECONCILING, STALLED, find, is_true};
use crate::api::{
    ChangedBy, ConsoleUrl, NotificationEvent as Kind, Reason, RuleAction, RunStatus,
    WorkspaceStatus, pages,
};
use crate::workspace::text::listed;

/// A failure is told again after this many others, if the Workspace does not recover in between.
const MAX_FAILURES: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub event: Kind,
    pub namespace: String,
    pub workspace: String,
    /// The reason of the condition behind it.
    pub reason: String,
    /// What has happened and why, in whole sentences.
    pub summary: String,
    /// What to run next.
    pub command: String,
    /// The page of the console that shows it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The first line of that commit's message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit_subject: Option<String>,
    /// The pages of the pull requests that have led to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_requests: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_by: Vec<ChangedBy>,
}

/// What has been told of one Workspace.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Told {
    /// The number of the last kept run that has ended.
    run: u64,
    /// Each is an event with its plan's id. They are forgotten once the Workspace has no plan.
    plans: BTreeSet<(Kind, String)>,
    /// Each is a reason with its revision. They are forgotten once the Workspace recovers.
    failures: BTreeSet<(String, String)>,
}

/// One Workspace as it is now.
pub struct Subject<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub status: &'a WorkspaceStatus,
    pub console: Option<&'a ConsoleUrl>,
}

impl Told {
    /// For a Workspace whose runs are no news if they began before `time`.
    pub fn starting_at(status: &WorkspaceStatus, time: Timestamp) -> Self {
        let last = ended_runs(status).rfind(|run| run.started_at.0 < time);
        Self { run: last.map_or(0, |run| run.number), ..Self::default() }
    }

    /// Returns what has not been told yet, and takes it as told.
    pub fn news(&mut self, subject: &Subject<'_>) -> Vec<Notice> {
        let (status, mut news) = (subject.status, Vec::new());
        // The runs have what came and went between two looks at the status.
        let last = self.run;
        for run in ended_runs(status).filter(|run| run.number > last) {
            self.run = run.number;
            if is(&run.outcome, Reason::Applied) {
                news.push(subject.applied(run));
            } else if [Reason::ApplyFailed, Reason::Interrupted]
                .iter()
                .any(|it| is(&run.outcome, *it))
            {
                news.extend(self.failure(subject, &run.outcome, Some(run)));
            }
        }
        let Some(ready) = find(&status.conditions, READY).filter(|it| it.status != "Unknown")
        else {
            return news;
        };
        let has_failed = [STALLED, RECONCILING].iter().any(|it| is_true(&status.conditions, it));
        if Reason::WAITS.iter().any(|it| is(&ready.reason, *it)) {
            return news;
        } else if has_failed && !is(&ready.reason, Reason::PolicyDenied) {
            let run = status.runs.first().filter(|run| run.outcome == ready.reason);
            news.extend(self.failure(subject, &ready.reason, run));
            return news;
        }
        if ready.status == "True"
            && !is(&ready.reason, Reason::Suspended)
            && !self.failures.is_empty()
        {
            self.failures.clear();
            news.push(subject.notice(
                Kind::Recovered,
                &ready.reason,
                "It works again.".into(),
                None,
            ));
        }
        let Some(id) = status.plan.as_ref().and_then(|plan| plan.id.clone()) else {
            self.plans.clear();
            return news;
        };
        self.plans.retain(|(_, earlier)| *earlier == id);
        let about_plan =
            subject.about_plan(&ready.reason, &ready.message).into_iter().chain(subject.drift());
        news.extend(about_plan.filter(|notice| self.plans.insert((notice.event, id.clone()))));
        news
    }

    fn failure(
        &mut self,
        subject: &Subject<'_>,
        reason: &str,
        run: Option<&RunStatus>,
    ) -> Option<Notice> {
        let revision = run.map_or(&subject.status.last_attempted_revision, |run| &run.revision);
        if self.failures.len() >= MAX_FAILURES {
            self.failures.clear();
        }
        let is_new = self.failures.insert((reason.into(), revision.clone().unwrap_or_default()));
        let next = match is_true(&subject.status.conditions, STALLED) {
            true => "It stays so until somebody acts",
            false => "Furrow tries again",
        };
        is_new.then(|| {
            subject.notice(
                Kind::Failed,
                reason,
                format!("A run failed with {reason}. {next}."),
                run,
            )
        })
    }
}

impl Subject<'_> {
    fn applied(&self, run: &RunStatus) -> Notice {
        let summary = format!("Applied: {}.", run.summary);
        let mut notice = self.notice(Kind::Applied, &run.outcome, summary, Some(run));
        let drifted = find(&self.status.conditions, DRIFTED);
        let corrected = drifted.filter(|it| is(&it.reason, Reason::DriftCorrected));
        if let Some(corrected) = corrected.filter(|_| self.status.runs.first() == Some(run)) {
            notice.summary += &format!(" {}.", corrected.message);
            notice.changed_by = self.authors();
        }
        notice
    }

    fn authors(&self) -> Vec<ChangedBy> {
        let (drifted, mut authors) =
            (self.status.drift.iter().flat_map(|it| &it.resources), vec![]);
        for author in drifted.filter_map(|it| it.changed_by.as_ref()) {
            authors.extend((!authors.contains(author)).then(|| author.clone()));
        }
        authors
    }

    fn about_plan(&self, reason: &str, message: &str) -> Option<Notice> {
        let plan = self.status.plan.as_ref()?;
        let run = self.status.runs.iter().find(|run| run.plan_id == plan.id);
        if is(reason, Reason::AwaitingApproval) {
            // Its second sentence says why. What follows may quote a failure.
            let why =
                message.lines().next().and_then(|it| it.split(". ").nth(1)).unwrap_or("It is held");
            Some(self.notice(Kind::Held, reason, format!("Plan: {}. {why}.", plan.summary), run))
        } else if is(reason, Reason::PolicyDenied) {
            let denials = plan.policy_results.iter().filter(|it| it.action == RuleAction::Deny);
            let rules = denials.map(|it| match &it.rule {
                Some(rule) => format!("{}/{rule}", it.policy),
                None => it.policy.clone(),
            });
            let rules = listed(BTreeSet::from_iter(rules).into_iter());
            Some(self.notice(
                Kind::Denied,
                reason,
                format!("Plan: {}. It is denied by {rules}.", plan.summary),
                run,
            ))
        } else {
            None
        }
    }

    fn drift(&self) -> Option<Notice> {
        let condition = find(&self.status.conditions, DRIFTED).filter(|it| it.status == "True")?;
        let notice =
            self.notice(Kind::Drifted, &condition.reason, format!("{}.", condition.message), None);
        Some(Notice { changed_by: self.authors(), ..notice })
    }

    fn notice(
        &self,
        event: Kind,
        reason: &str,
        summary: String,
        run: Option<&RunStatus>,
    ) -> Notice {
        let Self { namespace, name, status, console } = self;
        let command = match event {
            Kind::Held => "kubectl furrow approve",
            Kind::Denied => "kubectl furrow plan",
            Kind::Failed => "kubectl describe workspace",
            Kind::Recovered => "kubectl furrow history",
            Kind::Drifted => "kubectl furrow drift",
            Kind::Applied => "kubectl furrow logs",
        };
        let has_plan = matches!(event, Kind::Held | Kind::Denied | Kind::Drifted);
        let on_offer = status.plan.as_ref().and_then(|plan| plan.id.clone()).filter(|_| has_plan);
        let page = match (&on_offer, run.filter(|_| !has_plan)) {
            (Some(id), _) => pages::plan(namespace, name, id),
            (None, Some(run)) => pages::run(namespace, name, run.number),
            (None, None) => pages::workspace(namespace, name),
        };
        Notice {
            event,
            url: console.map(|console| console.at(&page)),
            namespace: namespace.to_string(),
            workspace: name.to_string(),
            reason: reason.into(),
            summary,
            command: format!("{command} --namespace {namespace} {name}"),
            plan_id: on_offer.or(run.and_then(|run| run.plan_id.clone())),
            revision: run.map_or(&status.last_attempted_revision, |run| &run.revision).clone(),
            commit_subject: run.and_then(|run| Some(run.commit.as_ref()?.subject.clone())),
            pull_requests: run
                .iter()
                .flat_map(|run| &run.pull_requests)
                .map(|it| it.url.clone())
                .collect(),
            changed_by: Vec::new(),
        }
    }
}

/// The oldest comes first.
fn ended_runs(status: &WorkspaceStatus) -> impl DoubleEndedIterator<Item = &RunStatus> {
    status.runs.iter().rev().filter(|run| run.duration.is_some())
}

fn is(text: &str, reason: Reason) -> bool {
    text == reason.to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each step is the reason of `Ready`, and after a space a plan's id, or the outcome of a new run.
    fn told(steps: &[&str]) -> String {
        let (mut told, mut runs, mut all) = (Told::default(), Vec::new(), Vec::new());
        for step in steps {
            let (reason, more) = step.split_once(' ').unwrap_or((step, ""));
            let at = "2027-01-01T00:00:00Z";
            let condition = |kind: &str, status: &str| json!({"type": kind, "status": status, "reason": reason, "message": "A. Why. Value", "lastTransitionTime": at});
            let conditions = match reason {
                "Progressing" => {
                    vec![condition("Ready", "Unknown"), condition("Reconciling", "True")]
                }
                "InSync" | "Applied" => vec![condition("Ready", "True")],
                "DriftDetected" => vec![condition("Ready", "True"), condition("Drifted", "True")],
                "AwaitingApproval" | "PolicyDenied" => vec![condition("Ready", "False")],
                _ => vec![condition("Ready", "False"), condition("Reconciling", "True")],
            };
            let id = Some(more).filter(|it| it.starts_with('p'));
            if id.is_none() && !more.is_empty() {
                runs.insert(0, json!({"number": runs.len() + 1, "outcome": more, "summary": "", "startedAt": at, "duration": "1s"}));
            }
            let plan = json!({"id": id, "summary": "", "add": 0, "change": 0, "destroy": 0});
            let status = json!({"conditions": conditions, "plan": plan, "runs": runs, "drift": {"detectedAt": at}});
            let status = &serde_json::from_value(status).unwrap();
            all.extend(told.news(&Subject { namespace: "n", name: "w", status, console: None }));
        }
        assert!(all.iter().all(|it| it.event == Kind::Drifted || !it.summary.contains("Value")));
        Vec::from_iter(all.iter().map(|it| format!("{:?}", it.event))).join(" ")
    }

    #[test]
    fn each_plan_and_each_failure_is_told_once() {
        let cases: [(&[&str], &str); 6] = [
            (
                &[
                    "AwaitingApproval p1",
                    "Progressing",
                    "AwaitingApproval p1",
                    "AwaitingApproval p2",
                ],
                "Held Held",
            ),
            (
                &[
                    "PolicyDenied p1",
                    "PolicyDenied p1",
                    "AwaitingApproval p1",
                    "Applied Applied",
                    "InSync",
                ],
                "Denied Held Applied",
            ),
            (
                &[
                    "PlanFailed",
                    "Progressing",
                    "BackendFailed",
                    "PlanFailed",
                    "InSync",
                    "InSync",
                    "PlanFailed",
                ],
                "Failed Failed Recovered Failed",
            ),
            (
                &["Progressing ApplyFailed", "ApplyFailed ApplyFailed", "Applied Applied"],
                "Failed Applied Recovered",
            ),
            (
                &[
                    "DriftDetected p1",
                    "DependencyNotReady",
                    "DriftDetected p1",
                    "InSync",
                    "DriftDetected p1",
                ],
                "Drifted Drifted",
            ),
            (&["DependencyNotReady", "InSync InSync"], ""),
        ];
        for (steps, expected) in cases {
            assert_eq!(told(steps), expected, "{steps:?}");
        }
    }
}
