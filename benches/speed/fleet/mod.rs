//! A thousand Workspaces of mixed shapes, from one Git repository and over ten accounts, on the
//! chart's defaults.

mod repository;
mod team;

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::sleep;

use self::repository::{Root, Shape};
use self::team::{Pattern, Team};
use crate::client::Client;
use crate::measure::{self, Footprint};
use crate::support::{
    DEADLINE, Repository, Stage, command, condition, has_condition, metric, run as run_command,
};
use crate::target;

const TEAMS: usize = 10;
const PER_TEAM: usize = 100;
const INTERVAL: Duration = Duration::from_mins(10);
/// A status gives the time of a check's end, in whole seconds.
const LATE: Duration = Duration::from_secs(5);
const MEMORY: u64 = 2 << 10;
/// How much more than before still counts as level.
const LEVEL: f64 = 1.2;

struct Fleet {
    stage: Stage,
    client: Client,
    teams: Vec<Team>,
    repository: Repository,
    roots: Vec<Root>,
    /// When each Workspace of a team was last found in sync, in seconds of Unix time.
    checked: RefCell<HashMap<String, i64>>,
    /// The longest time between two of those.
    longest_gap: RefCell<i64>,
}

/// The operator's counters, and the CPU time of it and its providers.
struct Reading {
    checks: f64,
    starts: f64,
    cpu: Duration,
    emulator_cpu: Duration,
    at: Instant,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(minutes: u32) -> bool {
    println!("\nA mixed fleet of Workspaces from one repository, over {TEAMS} accounts\n");
    let stage = Stage::start(json!({"driftWatch": {}}));
    let root = |n: usize| {
        let (team, number) = (n % TEAMS, n / TEAMS);
        Root {
            team,
            name: format!("w{number}"),
            shape: Shape::MIX[(number + team) % Shape::MIX.len()],
        }
    };
    let roots = Vec::from_iter((0..TEAMS * PER_TEAM).map(root));
    let [pattern, hourly] =
        ["pattern", "hourly"].map(|name| Root { team: 0, name: name.into(), shape: Shape::Plain });
    let repository = repository::publish(roots.iter().chain([&pattern, &hourly]));
    let (pattern, client) =
        (Pattern::apply(&stage, &repository, &pattern), Client::of(&stage).await);
    let mut teams = Vec::new();
    for number in 0..TEAMS {
        teams.push(Team::new(&stage, number).await);
    }
    let (checked, longest_gap) = Default::default();
    let fleet = Fleet { stage, client, teams, repository, roots, checked, longest_gap };
    tokio::select! {
        met = fleet.measure(&pattern, &hourly, minutes) => met,
        () = fleet.follow() => false,
    }
}

impl Fleet {
    async fn measure(&self, pattern: &Pattern, hourly: &Root, minutes: u32) -> bool {
        let vpc = self.teams[hourly.team].seed(pattern, hourly).await;
        for root in &self.roots {
            self.teams[root.team].seed(pattern, root).await;
        }
        let began = Instant::now();
        self.add(hourly, "1h").await;
        for root in &self.roots {
            self.add(root, "10m").await;
        }
        while self.checked.borrow().len() < self.roots.len() {
            assert!(began.elapsed() < INTERVAL * 3, "the Workspaces do not come to be in sync");
            sleep(Duration::from_secs(1)).await;
        }
        println!("All were in sync {:.0?} after the first was applied.", began.elapsed());
        // The checks that fell due meanwhile have had to wait for the first runs.
        while metric(&self.stage.operator.metrics(), "furrow_runs_waiting") > 0. {
            sleep(Duration::from_secs(1)).await;
        }
        sleep(Duration::from_secs(20)).await;
        self.longest_gap.replace(0);
        let before = self.read();
        let (samples, waits) = tokio::join!(self.sample(minutes), self.probe(&vpc, minutes));
        let oldest = self.checked.borrow().values().min().copied().unwrap_or_default();
        self.longest_gap
            .replace_with(|gap| (jiff::Timestamp::now().as_second() - oldest).max(*gap));
        let cpu = self.report(&before);
        self.judge(self.tofu_cpu() / cpu, &samples, waits)
    }

    async fn add(&self, root: &Root, interval: &str) {
        let (team, spec) = (&self.teams[root.team], root.spec(&self.repository, interval));
        self.client.apply(&team.namespace, &root.name, spec).await;
    }

    /// The mean CPU seconds of `tofu plan` over ten roots in a row, which have the fleet's mix.
    fn tofu_cpu(&self) -> f64 {
        let plan = |root: &Root| {
            let tofu = |args: &str| {
                let mut tofu = command("tofu");
                tofu.args(args.split(' ')).envs(self.stage.moto.credentials());
                tofu.current_dir(self.repository.dir.join(root.path()));
                tofu
            };
            run_command(&mut tofu("init")).ok();
            let plan = tofu("plan -no-color -lock=false -detailed-exitcode");
            let cpu = measure::command(plan, "No changes", DEADLINE).cpu.as_secs_f64();
            println!("`tofu plan` takes {cpu:.2} s of CPU for the shape {:?}.", root.shape);
            cpu
        };
        self.roots[..Shape::MIX.len()].iter().map(plan).sum::<f64>() / Shape::MIX.len() as f64
    }

    /// Notes every check that finds a team's Workspace in sync, and never ends.
    async fn follow(&self) {
        let mut versions = self.client.versions();
        while let Some(workspace) = versions.next().await {
            let (name, status) = (workspace.name_any(), json!(workspace.status));
            let at = workspace.status.as_ref().and_then(|it| it.last_checked_at.as_ref());
            if let Some(at) = at.map(|it| it.0.as_second())
                && name.starts_with('w')
                && condition(&status, "Ready")["reason"]
                    .as_str()
                    .is_some_and(|it| ["InSync", "Applied"].contains(&it))
            {
                let path = format!("{}/{name}", workspace.namespace().unwrap());
                let gap = self.checked.borrow_mut().insert(path, at).map_or(0, |last| at - last);
                self.longest_gap.replace_with(|longest| gap.max(*longest));
            }
        }
    }

    /// One footprint for each minute: the greatest of six.
    async fn sample(&self, minutes: u32) -> Vec<Footprint> {
        println!(
            "\n| minute | PSS | open files | processes | checks | starts |\n| --- | --- | --- | --- | --- | --- |"
        );
        let mut samples = Vec::new();
        for minute in 1..=minutes {
            let (before, mut most) = (self.read(), Footprint::default());
            for _ in 0..6 {
                sleep(Duration::from_secs(10)).await;
                most = most.max(Footprint::of(&self.family()));
            }
            let now = self.read();
            let (checks, starts) = (now.checks - before.checks, now.starts - before.starts);
            println!("| {minute} | {most} | {checks} | {starts} |");
            samples.push(most);
        }
        samples
    }

    /// The longest waits: for a new Workspace's run, for an approved apply, and for drift to show.
    async fn probe(&self, vpc: &str, minutes: u32) -> [Duration; 3] {
        let (client, team) = (&self.client, &self.teams[0]);
        let (namespace, mut longest) = (&team.namespace, [Duration::ZERO; 3]);
        let is =
            |reason: &'static str| move |it: &Value| condition(it, "Ready")["reason"] == reason;
        for round in 0..minutes.div_ceil(2) {
            let (name, began) = (format!("probe-{round}"), tokio::time::Instant::now());
            let mut statuses = client.statuses(namespace, &name).await;
            let source = json!({"inline": {"main.tf": "resource \"terraform_data\" \"a\" {}"}});
            let start = Instant::now();
            client
                .apply(
                    namespace,
                    &name,
                    json!({"source": source, "apply": "Manual", "interval": "24h"}),
                )
                .await;
            statuses.until(is("Progressing")).await;
            longest[0] = longest[0].max(start.elapsed());

            let held = statuses.until(is("AwaitingApproval")).await;
            let (id, start) = (held["plan"]["id"].as_str().unwrap(), Instant::now());
            client.annotate(namespace, &name, "furrow.dev/approve", id).await;
            statuses.until(is("Applying")).await;
            longest[1] = longest[1].max(start.elapsed());

            let mut statuses = client.statuses(namespace, "hourly").await;
            for (owner, drifted) in [("somebody", "True"), ("platform", "False")] {
                // The second change comes just after a sweep, which is the worst moment.
                team.tag(vpc, owner).await;
                let start = Instant::now();
                statuses.until(|it| has_condition(it, "Drifted", drifted)).await;
                longest[2] = longest[2].max(start.elapsed());
            }
            tokio::time::sleep_until(began + Duration::from_secs(113)).await;
        }
        longest
    }

    fn judge(&self, saving: f64, samples: &[Footprint], waits: [Duration; 3]) -> bool {
        let gap = *self.longest_gap.borrow();
        let most = |samples: &[Footprint]| {
            samples.iter().copied().fold(Footprint::default(), Footprint::max)
        };
        let third = samples.len().div_ceil(3);
        let (first, last) = (most(&samples[..third]), most(&samples[samples.len() - third..]));
        let ([new, approved, drift], megabytes) = (waits, most(samples).megabytes);
        let lines = [
            (
                format!("at most {gap} s passed between two checks of one Workspace"),
                gap as u64 <= (INTERVAL + LATE).as_secs(),
            ),
            (
                format!("the operator and its providers took at most {megabytes} MB (2,048)"),
                megabytes <= MEMORY,
            ),
            (
                format!("a check takes {saving:.1} times less CPU than `tofu plan` (at least 30)"),
                saving >= 30.,
            ),
            (
                format!("the first third peaked at {first}, and the last at {last}"),
                last.is_within(LEVEL, first),
            ),
            (format!("a new Workspace's run started within {new:.2?} (2 s)"), new.as_secs() < 2),
            (
                format!("an approved apply started within {approved:.2?} (2 s)"),
                approved.as_secs() < 2,
            ),
            (
                format!("a tag changed by hand showed within {drift:.1?} (35 s)"),
                drift.as_secs() < 35,
            ),
        ];
        lines.iter().fold(true, |all, (text, met)| target(text, *met) & all)
    }

    /// Prints the costs since `before`, and returns the CPU seconds for each check.
    fn report(&self, before: &Reading) -> f64 {
        let now = self.read();
        let (checks, cpu, took) =
            (now.checks - before.checks, now.cpu - before.cpu, now.at - before.at);
        let cores = |cpu: Duration| cpu.div_duration_f64(took);
        println!(
            "\n{checks} checks in {took:.0?} started {} providers, and took {:.3} s of CPU each, sweeps \
             included. That is {:.2} cores; the emulator took {:.2}. Now {}.\n",
            now.starts - before.starts,
            cpu.as_secs_f64() / checks,
            cores(cpu),
            cores(now.emulator_cpu - before.emulator_cpu),
            Footprint::of(&self.family()),
        );
        cpu.as_secs_f64() / checks
    }

    fn read(&self) -> Reading {
        let page = self.stage.operator.metrics();
        Reading {
            checks: metric(&page, "furrow_runs_total"),
            starts: metric(&page, "furrow_provider_starts_total"),
            cpu: measure::cpu(&self.family()),
            emulator_cpu: measure::own_cpu(self.stage.moto.pid()),
            at: Instant::now(),
        }
    }

    fn family(&self) -> Vec<u32> {
        measure::with_descendants(self.stage.operator.process().pid())
    }
}
