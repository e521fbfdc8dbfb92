//! `kubectl furrow`: reviewing and steering Workspaces, with the rights of whoever runs it.
//!
//! It talks to the API server and never to the operator. See `docs/reference/kubectl.md`.

mod approve;
mod cluster;
mod complete;
mod control;
mod diff;
mod discover;
mod drift;
mod list;
mod local;
mod manifests;
mod markdown;
mod new;
mod outputs;
mod patch;
mod plan;
mod policy;
mod preview;
mod requests;
mod runs;
mod state;
mod table;
mod terminal;
mod tree;
mod ui;
mod wait;
mod why;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use discover::listing;

use cluster::Connection;

use crate::views::{Error, Result};

/// Reviews, approves and steers Furrow's Workspaces.
#[derive(Parser)]
#[command(name = "kubectl-furrow", bin_name = "kubectl furrow", version, args_override_self = true)]
struct Line {
    #[command(flatten)]
    connection: Connection,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List Workspaces, with their plans and drift
    #[command(visible_aliases = ["ls", "get"])]
    List(list::List),
    /// Open the web console on this machine, with your own rights
    Ui(ui::Ui),
    /// Show which Workspaces depend on which, and how each is doing
    Tree(tree::Tree),
    /// Show a Workspace's whole plan
    Plan(plan::Plan),
    /// Trace the changes of a plan back to what has caused them
    Why(why::Why),
    /// Show the plans that are held, ask, and approve them
    Approve(approve::Approve),
    /// Plan a changed manifest or a local checkout on this machine, and change nothing
    Diff(diff::Diff),
    /// Try PlanPolicies out
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Show what has changed outside Furrow
    Drift(drift::Drift),
    /// List what exists in AWS and is in no Workspace, or print one that adopts it
    Discover(discover::Discover),
    /// Ask for a run now
    Reconcile(control::Reconcile),
    /// Let no run start
    Suspend(control::Suspend),
    /// Take back a suspend
    Resume(control::Resume),
    /// Print the log of a run
    Logs(runs::Logs),
    /// List the runs that are kept
    History(runs::History),
    /// Show the root module's outputs
    #[command(alias = "output")]
    Outputs(outputs::Outputs),
    /// Read a Workspace's state
    #[command(subcommand)]
    State(state::State),
    /// Ask for resource instances to be replaced
    Replace(requests::Replace),
    /// Remove a state's lock whose holder has gone
    Unlock(requests::Unlock),
    /// Print the manifest of a Workspace for a Terraform folder, or of a Repository for a checkout
    New(new::New),
    /// Print a shell's completion script for kubectl-furrow
    Completion(complete::Completion),
}

/// Runs the plugin, if this process was started under one of the names that kubectl looks for.
pub fn run_if_named() -> Option<ExitCode> {
    let words: Vec<OsString> = std::env::args_os().collect();
    match Path::new(words.first()?).file_name()?.to_str()? {
        "kubectl-furrow" => Some(run(&words)),
        "kubectl_complete-furrow" => Some(finish(complete::offer(&words[1..]), ExitCode::FAILURE)),
        _ => None,
    }
}

fn run(words: &[OsString]) -> ExitCode {
    let failure = |is_diff| if is_diff { diff::FAILED.into() } else { ExitCode::FAILURE };
    match Line::try_parse_from(words) {
        Ok(Line { connection, command }) => {
            let failure = failure(matches!(command, Command::Diff(_)));
            finish(command.run(&connection), failure)
        }
        Err(usage) => {
            usage.print().ok();
            let is_diff = words.iter().any(|word| word == "diff");
            if usage.use_stderr() { failure(is_diff) } else { ExitCode::SUCCESS }
        }
    }
}

/// Drives a command to its end, and gives the status `failure` if that is an error.
fn finish(command: impl Future<Output = Result<ExitCode>>, failure: ExitCode) -> ExitCode {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let ended = runtime.map_err(Error::new).and_then(|runtime| {
        let ended = runtime.block_on(command);
        // An interrupted download is not worth waiting for.
        runtime.shutdown_background();
        ended
    });
    match ended {
        Ok(status) => status,
        Err(Error::PipeClosed) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::note(error);
            failure
        }
    }
}

impl Command {
    async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let cluster = || connection.connect();
        match self {
            Self::Diff(command) => return command.run(&cluster().await?).await,
            Self::List(command) => command.run(&cluster().await?).await,
            Self::Ui(command) => command.run(cluster().await?).await,
            Self::Tree(command) => command.run(&cluster().await?).await,
            Self::Plan(command) => command.run(&cluster().await?).await,
            Self::Why(command) => command.run(&cluster().await?).await,
            Self::Approve(command) => command.run(&cluster().await?).await,
            Self::Policy(command) => command.run(&cluster().await?).await,
            Self::Drift(command) => command.run(&cluster().await?).await,
            Self::Discover(command) => command.run(&cluster().await?).await,
            Self::Reconcile(command) => command.run(&cluster().await?).await,
            Self::Suspend(command) => command.run(&cluster().await?).await,
            Self::Resume(command) => command.run(&cluster().await?).await,
            Self::Logs(command) => command.run(&cluster().await?).await,
            Self::History(command) => command.run(&cluster().await?).await,
            Self::Outputs(command) => command.run(&cluster().await?).await,
            Self::State(command) => command.run(&cluster().await?).await,
            Self::Replace(command) => command.run(&cluster().await?).await,
            Self::Unlock(command) => command.run(&cluster().await?).await,
            Self::New(command) => command.run(connection.namespace.as_deref()),
            Self::Completion(command) => command.run(),
        }
        .map(|()| ExitCode::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_flags_of_a_command_clash() {
        <super::Line as clap::CommandFactory>::command().debug_assert();
    }
}
