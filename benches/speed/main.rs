//! Furrow beside `tofu plan`, on the same machine in the same run. See `docs/reference/performance.md`.
//!
//! It runs the parts that are named, or all. `FURROW_BINARY` names another binary to measure. The
//! exit status is 1 if a target is missed.

#[path = "../../tests/support/mod.rs"]
pub mod support;

#[path = "../../tests/engine/embedded.rs"]
mod embedded;

mod chart;
mod check;
mod client;
mod commit;
mod console;
mod drift_events;
mod fleet;
mod measure;
mod neighbours;
mod policy;
mod pull_request;
mod scale;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Line {
    /// Any of check, module, tags, commit, pull-request, policy, drift-events, console, neighbours, scale and fleet, and how many instances `scale` should plan
    #[arg(value_parser = word)]
    words: Vec<Word>,

    /// How long `fleet` watches its thousand Workspaces
    #[arg(long, default_value = "30", value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,

    /// Draw `check` and `module` into this SVG file
    #[arg(long)]
    chart: Option<PathBuf>,

    /// Cargo adds this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy)]
enum Word {
    Part(Part),
    Size(usize),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Check,
    Module,
    Tags,
    Commit,
    PullRequest,
    DriftEvents,
    Policy,
    Console,
    Neighbours,
    Scale,
    Fleet,
}

fn main() -> ExitCode {
    let line = Line::parse();
    let (mut parts, mut sizes) = (Vec::new(), Vec::new());
    for word in &line.words {
        match *word {
            Word::Part(part) => parts.push(part),
            Word::Size(size) => sizes.push(size),
        }
    }
    if sizes.is_empty() {
        sizes = vec![1_000, 10_000];
    }
    let wanted = |part| parts.is_empty() || parts.contains(&part);
    let cores = std::thread::available_parallelism().map_or(0, usize::from);
    println!("{} on {cores} cores", support::tool("furrow").display());

    let checks =
        [(Part::Check, check::five_resources as fn() -> _), (Part::Module, check::real_module)];
    let checks = checks.into_iter().filter(|(part, _)| wanted(*part)).map(|(_, run)| run());
    let (mut met, comparisons): (Vec<bool>, Vec<_>) = checks.unzip();
    if let Some(file) = &line.chart {
        std::fs::write(file, chart::draw(&comparisons)).unwrap();
    }
    met.extend(wanted(Part::Tags).then(check::own_tags));
    met.extend(wanted(Part::Commit).then(commit::run));
    met.extend(wanted(Part::PullRequest).then(pull_request::run));
    met.extend(wanted(Part::DriftEvents).then(drift_events::run));
    met.extend(wanted(Part::Policy).then(policy::run));
    met.extend(wanted(Part::Console).then(console::run));
    met.extend(wanted(Part::Neighbours).then(neighbours::run));
    met.extend(wanted(Part::Scale).then(|| scale::run(&sizes)));
    met.extend(wanted(Part::Fleet).then(|| fleet::run(line.minutes)));
    if met.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

fn word(text: &str) -> Result<Word, String> {
    let size =
        text.parse().ok().filter(|it: &usize| *it > 0 && it.is_multiple_of(scale::PER_MODULE));
    let word = Part::from_str(text, false).ok().map(Word::Part).or(size.map(Word::Size));
    word.ok_or(format!("it is neither a part nor a multiple of {}", scale::PER_MODULE))
}

/// Prints how a target stands, and passes that on.
fn target(text: &str, met: bool) -> bool {
    println!("{} {text}", if met { "met:   " } else { "MISSED:" });
    met
}
