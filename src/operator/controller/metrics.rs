//! What `/metrics` serves.

use std::sync::atomic::AtomicI64;
use std::time::Duration;

use kube::ResourceExt;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::work_queue::WorkQueue;
use crate::api::condition::{DRIFTED, OVERDUE, READY, STALLED, UNSTABLE, find, is_true};
use crate::api::{Reason, WorkspaceSpec, WorkspaceStatus};
use crate::operator::reconcile::Context;
use crate::provider::Wait;
use crate::workspace::spec::interval;

const SECONDS: [f64; 12] = [0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 60., 300., 900., 3600.];

type Labels = Vec<(&'static str, String)>;
type Reading = fn(&WorkspaceSpec, &WorkspaceStatus) -> Option<i64>;

/// The gauges that each Workspace has besides `ready`: name, help, and how to read it.
const GAUGES: [(&str, &str, Reading); 11] = [
    ("stalled", "1 if it needs somebody to act", |_, it| {
        Some(is_true(&it.conditions, STALLED).into())
    }),
    ("drifted", "1 if drift is reported", |_, it| Some(is_true(&it.conditions, DRIFTED).into())),
    ("unstable", "1 if it has changes that do not last", |_, it| {
        Some(is_true(&it.conditions, UNSTABLE).into())
    }),
    ("overdue", "1 if its check is overdue", |_, it| Some(is_true(&it.conditions, OVERDUE).into())),
    ("awaiting_approval", "1 if a plan is held", |_, it| {
        Some((reason(it) == Reason::AwaitingApproval.to_string()).into())
    }),
    ("policy_denied", "1 if a PlanPolicy denies its plan", |_, it| {
        Some((reason(it) == Reason::PolicyDenied.to_string()).into())
    }),
    ("outside_window", "1 if a plan waits for a window", |_, it| {
        Some((reason(it) == Reason::OutsideWindow.to_string()).into())
    }),
    ("suspended", "1 if it is suspended", |spec, _| Some(spec.suspend.into())),
    ("resources", "The managed instances in its state", |_, it| {
        Some(it.state.as_ref()?.resources.into())
    }),
    ("last_check_timestamp_seconds", "When its resources were last read", |_, it| {
        Some(it.last_checked_at.as_ref()?.0.as_second())
    }),
    ("interval_seconds", "The time between its checks", |spec, _| {
        interval(spec).ok()?.as_secs().try_into().ok()
    }),
];

pub struct Metrics {
    runs: Family<Labels, Counter>,
    durations: Family<Labels, Histogram>,
    pub in_progress: Gauge,
}

impl Default for Metrics {
    fn default() -> Self {
        let durations =
            Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(SECONDS));
        Self { runs: Family::default(), durations, in_progress: Gauge::default() }
    }
}

impl Metrics {
    pub fn count(&self, reason: Reason, applied: bool, took: Duration) {
        self.runs.get_or_create(&vec![("reason", reason.to_string())]).inc();
        let kind = vec![("kind", if applied { "apply" } else { "check" }.into())];
        self.durations.get_or_create(&kind).observe(took.as_secs_f64());
    }
}

/// The page in the OpenMetrics format. A standby passes no `leader`, and has little to report.
pub fn render(leader: Option<(&Context, &Metrics, &WorkQueue)>) -> String {
    let mut registry = Registry::with_prefix("furrow");
    let version = vec![("version", env!("CARGO_PKG_VERSION").into())];
    family(&mut registry, "build_info", "Always 1").get_or_create(&version).set(1);
    gauge(
        &mut registry,
        "leader",
        "1 in the operator that holds the Lease",
        leader.is_some().into(),
    );
    if let Some((cx, metrics, queue)) = leader {
        add_work(&mut registry, cx, metrics, queue);
        add_workspaces(&mut registry, cx);
    }
    let mut page = String::new();
    text::encode(&mut page, &registry).expect("writing to memory cannot fail");
    page
}

fn add_work(registry: &mut Registry, cx: &Context, metrics: &Metrics, queue: &WorkQueue) {
    let (Metrics { runs, durations, in_progress }, pool) = (metrics, cx.pool.stats());
    registry.register("runs", "Runs, by the reason that they ended with", runs.clone());
    registry.register("run_duration_seconds", "How long runs took", durations.clone());
    registry.register("runs_in_progress", "Runs under way", in_progress.clone());
    let help = "Plans of Workspaces that were made for pull requests";
    registry.register("pull_request_plans", help, cx.pull_request_plans.clone());
    let help = "Records of changes that could not be written to the archive bucket";
    registry.register("archive_failures", help, cx.archive.failures.clone());
    let waiting = queue.waiting() as i64;
    gauge(registry, "runs_waiting", "Runs that are due, and wait for their turn", waiting);
    let waits =
        family(registry, "provider_waits", "Runs that wait for the provider pool, by reason");
    for reason in Wait::ALL {
        let labels = vec![("reason", reason.label().into())];
        waits.get_or_create(&labels).set(cx.pool.waiting(reason) as i64);
    }
    let sweeps = Family::<Labels, Counter>::default();
    for (outcome, count) in ["done", "failed"].into_iter().zip(cx.drift_watch.sweeps()) {
        sweeps.get_or_create(&vec![("outcome", outcome.into())]).inc_by(count);
    }
    registry.register("sweeps", "Sweeps of the drift watch", sweeps);
    // A series that starts at zero lets `increase` see its first event.
    for outcome in ["matched", "unrelated", "no_change", "malformed", "unreachable"] {
        cx.drift_events.counts.get_or_create(&[("outcome", outcome)]).inc_by(0);
    }
    let help = "Messages of the drift queue, by what came of them";
    registry.register("drift_events", help, cx.drift_events.counts.clone());
    gauge(
        registry,
        "provider_processes",
        "Provider processes that are running",
        pool.running as i64,
    );
    gauge(registry, "provider_memory_bytes", "The memory of those processes", pool.memory as i64);
    counter(registry, "provider_starts", "Provider processes started", pool.started);
    let help = "Provider processes that were given other tags, which saved a start";
    counter(registry, "provider_reconfigurations", help, pool.reconfigured);
}

/// These are read from the statuses each time, so that none outlives its Workspace.
fn add_workspaces(registry: &mut Registry, cx: &Context) {
    let ready = family(registry, "workspace_ready", "1 if it is ready, with the reason either way");
    let gauges = GAUGES
        .map(|(name, help, read)| (family(registry, &format!("workspace_{name}"), help), read));
    for workspace in cx.own_workspaces() {
        let (spec, status) = (workspace.spec::<WorkspaceSpec>(), workspace.status());
        let mut labels = vec![
            ("namespace", workspace.namespace().unwrap_or_default()),
            ("name", workspace.name_any()),
        ];
        for (gauge, read) in &gauges {
            if let Some(value) = spec.as_ref().ok().and_then(|spec| read(spec, &status)) {
                gauge.get_or_create(&labels).set(value);
            }
        }
        labels.push(("reason", reason(&status).into()));
        ready.get_or_create(&labels).set(is_true(&status.conditions, READY).into());
    }
}

fn gauge(registry: &mut Registry, name: &str, help: &str, value: i64) {
    let gauge = Gauge::<i64, AtomicI64>::default();
    gauge.set(value);
    registry.register(name, help, gauge);
}

fn counter(registry: &mut Registry, name: &str, help: &str, value: u64) {
    let counter = Counter::<u64>::default();
    counter.inc_by(value);
    registry.register(name, help, counter);
}

fn family(registry: &mut Registry, name: &str, help: &str) -> Family<Labels, Gauge> {
    let family = Family::default();
    registry.register(name, help, family.clone());
    family
}

/// Anybody with the right may write a status, and the encoder escapes nothing.
fn reason(status: &WorkspaceStatus) -> &str {
    let reason = find(&status.conditions, READY).map_or("", |it| &it.reason);
    if reason.chars().all(|c| c.is_ascii_alphanumeric()) { reason } else { "" }
}
