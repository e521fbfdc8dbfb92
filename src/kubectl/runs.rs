//! `history` and `logs`: the runs that a Workspace keeps.

use std::time::Duration;

use super::cluster::Named;
use super::table::{self, Row, age};
use super::terminal::{self, Output};
use super::{Error, Result};
use crate::api::{Reason, RunStatus};
use crate::views::kept::{self, Log};
use crate::views::{Cluster, Workspace, short_revision};

/// The operator writes a log about once a second.
const PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct History {
    #[command(flatten)]
    workspace: Named,

    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Logs {
    #[command(flatten)]
    workspace: Named,

    /// Keep printing until the apply in progress, or else the next, has ended
    #[arg(short, long)]
    follow: bool,

    /// The run, from `history`. Default: the latest
    #[arg(long, value_name = "NUMBER")]
    run: Option<u64>,
}

impl History {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let workspace = cluster.get(&self.workspace.name).await?;
        let runs = &workspace.status.runs;
        if let Some(format) = self.output.format {
            return format.print(runs);
        }
        if runs.is_empty() {
            terminal::note(no_runs(&workspace));
        }
        let has_commits = runs.iter().any(|run| run.commit.is_some());
        let has_merges = runs.iter().any(|run| !run.pull_requests.is_empty());
        table::print(runs.iter().map(|run| {
            let merged = run.pull_requests.iter().map(|it| match it.reviewers.join(", ") {
                reviewers if reviewers.is_empty() => format!("#{}", it.number),
                reviewers => format!("#{} ({reviewers})", it.number),
            });
            Row::default()
                .cell("RUN", run.number)
                .cell("OUTCOME", &run.outcome)
                .cell("AGE", age(&run.started_at))
                .cell("DURATION", run.duration.as_deref().unwrap_or_default())
                .cell("REVISION", short_revision(run.revision.as_deref()))
                .cell("PLAN", run.plan_id.as_deref().unwrap_or_default())
                .cell("SUMMARY", &run.summary)
                .cell_if(has_merges, "PULL REQUEST", Vec::from_iter(merged).join(", "))
                .cell_if(has_commits, "AUTHOR", run.commit.as_ref().map_or("", |it| &it.author))
                .cell_if(has_commits, "COMMIT", run.commit.as_ref().map_or("", |it| &it.subject))
        }))
    }
}

impl Logs {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let workspace = cluster.get(&self.workspace.name).await?;
        let run = match self.run {
            Some(number) => Some(workspace.run(number)?),
            None => workspace.status.runs.first(),
        };
        let mut tail = Tail { cluster, number: run.map_or(0, |run| run.number), printed: 0 };
        match run {
            Some(run) if self.follow && run.duration.is_none() => {
                return tail.follow(workspace).await;
            }
            Some(run) => tail.print(&workspace, run).await?,
            None if self.follow => {}
            None => return Err(Error::new(no_runs(&workspace))),
        }
        if !self.follow || self.run.is_some() {
            return Ok(());
        }
        terminal::note("Waiting for the next apply...");
        (tail.number, tail.printed) = (tail.number + 1, 0);
        tail.follow(workspace).await
    }
}

/// A place in a Workspace's logs.
struct Tail<'a> {
    cluster: &'a Cluster,
    /// Of the run, which may be yet to come.
    number: u64,
    /// Bytes of its log, counting those that the operator has dropped.
    printed: usize,
}

impl Tail<'_> {
    /// Prints this run and those after it, until one that applied has ended.
    async fn follow(mut self, mut workspace: Workspace) -> Result {
        let mut saw_applying = false;
        loop {
            let runs = workspace.status.runs.iter().rev();
            let first = self.number;
            for run in runs.filter(|run| run.number >= first) {
                // The status was read first: if it says that the run has ended, the log is whole.
                match self.print(&workspace, run).await {
                    // The ConfigMap is yet to be made, or has gone with the Workspace.
                    Err(Error::Server(status)) if status.code == 404 => {}
                    printed => printed?,
                }
                let is = |outcome: Reason| run.outcome == outcome.to_string();
                if is(Reason::Applying) {
                    saw_applying = true;
                    break;
                }
                if saw_applying || is(Reason::Applied) || is(Reason::ApplyFailed) {
                    return Ok(());
                }
                (self.number, self.printed) = (run.number + 1, 0);
            }
            tokio::time::sleep(PAUSE).await;
            match self.cluster.find(&workspace.reference()).await? {
                Some(now) if now.meta().uid == workspace.meta().uid => workspace = now,
                _ => {
                    terminal::note(format_args!("{workspace} deleted"));
                    return Ok(());
                }
            }
        }
    }

    /// Prints what is new in the log of `run`.
    async fn print(&mut self, workspace: &Workspace, run: &RunStatus) -> Result {
        let Log { text: log, dropped, .. } = kept::log(self.cluster, workspace, run).await?;
        if dropped > self.printed {
            terminal::warn(format_args!(
                "{} bytes of the log were not kept",
                dropped - self.printed
            ));
        }
        let new = &log[log.ceil_char_boundary(self.printed.saturating_sub(dropped))..];
        self.printed = dropped.saturating_add(log.len());
        // Provisioners' colours would only be clutter when spelt out.
        terminal::print(anstream::adapter::strip_str(new).to_string())
    }
}

fn no_runs(workspace: &Workspace) -> String {
    format!("no run has been kept yet: {}", workspace.verdict())
}
