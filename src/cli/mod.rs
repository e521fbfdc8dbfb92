//! The command line: Terraform's commands on the engine, and `operator` and `crds`.
//!
//! A command is a plain, blocking function of its flags and a [`Context`]. It locks, installs and
//! prints, none of which the engine does. See `docs/reference/cli.md`.

mod apply;
mod argv;
mod aws;
mod console;
mod context;
mod discover;
mod files;
mod flags;
mod import;
mod init;
mod inspect;
mod interrupt;
mod lock;
mod machine;
mod migrate;
mod output;
mod plan;
mod progress;
mod project;
mod record;
mod saved;
mod serve;
mod show;
mod state;
mod ui;
mod workspace;

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::environment::check_environment;
use crate::diag::{Diagnostic, Diagnostics};
use context::Context;
use flags::Common;
use ui::Ui;

type Environment = BTreeMap<String, String>;

/// How a command ended. Its errors are yet to be shown, and give the exit status 1.
type Outcome<T = ()> = Result<T, Diagnostics>;

/// Plans and applies Terraform configurations, here or as a Kubernetes operator.
#[derive(Parser)]
#[command(name = "furrow", args_override_self = true, disable_help_subcommand = true)]
struct Line {
    /// Work in this directory
    #[arg(long, value_name = "DIR")]
    chdir: Option<PathBuf>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Set up the backend, and install modules and providers
    Init(init::Init),
    /// Check the configuration, without a state or credentials
    Validate(inspect::Validate),
    /// Show what an apply would change
    Plan(plan::PlanCommand),
    /// Make the changes, or carry out a saved plan
    Apply(apply::Apply),
    /// Destroy everything that the state holds
    Destroy(apply::Destroy),
    /// Bring the state up to date with the real objects
    Refresh(apply::Refresh),
    /// Show the state or a saved plan
    Show(show::Show),
    /// Show the root module's outputs
    Output(output::Output),
    /// Evaluate expressions against the configuration and the state, or with -listen, serve the web console
    Console(console::Console),
    /// Print the resources' dependencies in Graphviz's DOT language
    Graph(inspect::Graph),
    /// Bind an existing object to a resource
    Import(import::Import),
    /// List what exists in AWS and is in no state, or write a configuration that adopts it
    Discover(discover::Discover),
    /// Have the next apply replace an instance
    Taint(state::Taint),
    /// Take back a taint
    Untaint(state::Taint),
    /// Read and edit the state
    #[command(subcommand)]
    State(state::StateCommand),
    /// Release a lock whose holder has gone
    ForceUnlock(lock::ForceUnlock),
    /// Keep several states for one configuration
    #[command(subcommand)]
    Workspace(workspace::Workspace),
    /// Show the versions of Furrow and of the providers in use
    Version(inspect::Version),
    /// Run the Kubernetes controller
    Operator(Box<crate::operator::Args>),
    /// Print the custom resource definitions
    Crds,
}

/// Runs the command that this process was started with. Under a name of the kubectl plugin's,
/// that is one of the plugin's commands, and under the name `aws` it is `aws eks get-token`.
pub fn main() -> ExitCode {
    if let Some(status) = crate::kubectl::run_if_named().or_else(aws::run_if_named) {
        return status;
    }
    let mut ui = Ui::default();
    start(&mut ui).unwrap_or_else(|errors| {
        ui.report(errors);
        ExitCode::FAILURE
    })
}

/// Leaves in `ui` the manner in which errors are to be shown.
fn start(ui: &mut Ui) -> Outcome<ExitCode> {
    let environment = crate::install::own_environment();
    let words = env::args_os().skip(1).map(|word| word.into_string()).collect::<Result<_, _>>();
    let words = words.map_err(|word| Diagnostic::error(format!("{word:?} is not UTF-8 text")))?;
    let grammar = grammar();
    let words = argv::translate(&grammar, words, &environment)?;
    let matches = match grammar.no_binary_name(true).try_get_matches_from(&words) {
        Ok(matches) => matches,
        Err(usage) => return Ok(explain(&usage, &words)),
    };
    let misread = |error: clap::Error| Diagnostic::error(error.to_string());
    let line = Line::from_arg_matches(&matches).map_err(misread)?;
    match line.command {
        Command::Operator(args) => {
            check_own_environment()?;
            serve::operator(*args)?;
        }
        Command::Console(command) if command.web.listen.is_some() => serve::console(*command.web)?,
        Command::Crds => ui.print(crate::api::crds())?,
        command => {
            let common = Common::read(innermost(&matches)).map_err(misread)?;
            *ui = common.ui(&environment, command.streams_records());
            serve::trace(&environment);
            if !matches!(command, Command::Version(_)) {
                check_own_environment()?;
            }
            let context = Context::new(ui.clone(), environment, common.inputs, line.chdir)?;
            return command.run(&context);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A variable whose value is not UTF-8 text is set all the same, so it is checked too.
fn check_own_environment() -> Outcome {
    let text = |it: std::ffi::OsString| it.to_string_lossy().into_owned();
    check_environment(env::vars_os().map(|(name, value)| (text(name), text(value))))
}

impl Command {
    fn run(self, context: &Context) -> Outcome<ExitCode> {
        if self.streams_records() {
            inspect::announce(&context.ui);
        }
        match self {
            Self::Plan(command) => return command.run(context),
            Self::Validate(command) => return command.run(context),
            Self::Init(command) => command.run(context),
            Self::Apply(command) => command.run(context),
            Self::Destroy(command) => command.run(context),
            Self::Refresh(command) => command.run(context),
            Self::Show(command) => command.run(context),
            Self::Output(command) => command.run(context),
            Self::Console(command) => command.run(context),
            Self::Graph(command) => command.run(context),
            Self::Import(command) => command.run(context),
            Self::Discover(command) => command.run(context),
            Self::Taint(command) => command.taint(context),
            Self::Untaint(command) => command.untaint(context),
            Self::State(command) => command.run(context),
            Self::ForceUnlock(command) => command.run(context),
            Self::Workspace(command) => command.run(context),
            Self::Version(command) => command.run(context),
            Self::Operator(_) | Self::Crds => unreachable!("these run without a context"),
        }
        .map(|()| ExitCode::SUCCESS)
    }

    fn streams_records(&self) -> bool {
        match self {
            Self::Init(command) => command.json,
            Self::Plan(command) => command.planning.json,
            Self::Apply(command) => command.planning.json,
            Self::Destroy(command) => command.planning.json,
            Self::Refresh(command) => command.planning.json,
            _ => false,
        }
    }
}

/// Every command with its flags.
fn grammar() -> clap::Command {
    fn with_common(command: clap::Command) -> clap::Command {
        match command.get_name() {
            argv::OPERATOR | "crds" => command,
            _ if command.has_subcommands() => command.mut_subcommands(with_common),
            _ => Common::augment_args(command).hide_possible_values(true),
        }
    }
    Line::command().bin_name("furrow").mut_subcommands(with_common)
}

fn innermost(matches: &ArgMatches) -> &ArgMatches {
    matches.subcommand().map_or(matches, |(_, inner)| innermost(inner))
}

/// Prints help, or a mistake in the line. That gives status 1: to a script, 2 means "has changes".
fn explain(usage: &clap::Error, words: &[String]) -> ExitCode {
    let mut text = usage.render().to_string();
    if words.first().is_none_or(|first| first != argv::OPERATOR) {
        text = text.replace("-h, --help", "    --help").replace("      --", "  -");
        text = text.replace("'--", "'-").replace(" --", " -").replace(" <BOOL>", "=<BOOL>");
    }
    if usage.use_stderr() {
        eprint!("{text}");
        return ExitCode::FAILURE;
    }
    Ui::default().print(text).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// The text of another module's error, as a diagnostic's summary.
fn refusal(error: impl ToString) -> Diagnostic {
    let mut summary = error.to_string();
    let first_word = summary.split(' ').next().unwrap_or_default();
    // An address keeps its case.
    if !first_word.is_empty() && first_word.chars().all(|c| c.is_ascii_lowercase()) {
        summary[..1].make_ascii_uppercase();
    }
    Diagnostic::error(summary)
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_flags_of_a_command_clash() {
        super::grammar().debug_assert();
    }
}
