//! `plan`, and showing a plan's text for the other commands.

use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use regex::{Captures, Regex};
use serde_json::json;

use super::cluster::Named;
use super::terminal::{self, Format, harmless, painted};
use super::{Error, Result, markdown};
use crate::api::{ApplyMode, PlanStatus, PolicyResult, Reason, run_key};
use crate::views::kept::{stored, text_or_outline};
use crate::views::{Cluster, Workspace};
use crate::workspace::json_plan;
use crate::workspace::text::escape;

#[derive(clap::Args)]
pub struct Plan {
    #[command(flatten)]
    workspace: Named,

    /// Show the plan of this run, from `history`
    #[arg(long, value_name = "NUMBER")]
    run: Option<u64>,

    /// The form of the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Form,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Form {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
    Yaml,
    /// What `terraform show -json` prints, masked
    TerraformJson,
}

impl Plan {
    pub async fn run(self, cluster: &Cluster) -> Result {
        let workspace = cluster.get(&self.workspace.name).await?;
        let (mut data, summary, text, maps, results) = match self.run {
            Some(number) => {
                let run = workspace.run(number)?;
                let text = stored(cluster, &workspace, &run.config_maps, run_key::PLAN).await?;
                if text.is_empty() {
                    return Err(Error::new(format!("run {number} has no plan: {}", run.summary)));
                }
                (json!(run), &run.summary, text, &run.config_maps, &[][..])
            }
            None => {
                let plan = workspace.status.plan.as_ref();
                let plan = plan.ok_or(Error::new(format!("no plan: {}", workspace.verdict())))?;
                if workspace.is_behind() {
                    terminal::warn("this plan is from before the last edit of the Workspace");
                }
                let text = text(cluster, &workspace, plan).await;
                (json!(plan), &plan.summary, text, &plan.config_maps, &plan.policy_results[..])
            }
        };
        data["text"] = text.as_str().into();
        let text = with_results(&text, results);
        match self.output {
            Form::TerraformJson => print_json(&stored_json(cluster, &workspace, maps).await?),
            Form::Json => Format::Json.print(&data),
            Form::Yaml => Format::Yaml.print(&data),
            Form::Markdown => {
                let (name, summary) = (workspace.reference().path(), summary.clone());
                terminal::print(markdown::comment(&[markdown::Section { name, summary, text }]))
            }
            Form::Text => {
                show(&text)?;
                let can_apply = workspace.spec().is_ok_and(|it| it.apply != ApplyMode::Never)
                    && !workspace.is(Reason::PolicyDenied)
                    && !workspace.is(Reason::OutsideWindow);
                if let Some(id) = workspace.plan_id().filter(|_| can_apply && self.run.is_none()) {
                    let approve = workspace.command("approve");
                    terminal::note(format_args!(
                        "\nThis is plan {id}. To apply it, run {approve}."
                    ));
                }
                Ok(())
            }
        }
    }
}

/// A plan's text, followed by what the policies say of the plan.
pub fn with_results(text: &str, results: &[PolicyResult]) -> String {
    let lines: String = results.iter().map(|it| format!("  {:?}: {it}\n", it.action)).collect();
    if lines.is_empty() { text.into() } else { format!("{text}\nPolicy results:\n{lines}") }
}

/// Prints Terraform's JSON plan on one line, with JSON's own escapes for what could steer a terminal.
pub fn print_json(json: &str) -> Result {
    terminal::print_exactly(escape(json, |c| format!("\\u{:04x}", c as u32)) + "\n")
}

async fn stored_json(cluster: &Cluster, workspace: &Workspace, maps: &[String]) -> Result<String> {
    let packed = stored(cluster, workspace, maps, run_key::JSON).await?;
    if packed.is_empty() {
        return Err(Error::new(format!(
            "no JSON plan is kept: this plan has no changes, is too large, or is from an earlier \
             release. {} with -o terraform-json makes one here",
            workspace.command("diff")
        )));
    }
    json_plan::unpack(&packed)
        .map_err(|why| Error::new(format!("the kept JSON plan is damaged: {why}")))
}

/// The whole text of `plan`. If that cannot be had, a warning and what the status says of it.
pub async fn text(cluster: &Cluster, workspace: &Workspace, plan: &PlanStatus) -> String {
    let (text, caveat) = text_or_outline(cluster, workspace, plan).await;
    caveat.into_iter().for_each(terminal::warn);
    text
}

/// Prints a plan's text, which is kept plain, in the colours that the command line gives it.
pub fn show(text: &str) -> Result {
    static MARKED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?m)^( *)(?:(-/\+|\+/-|<=|[-+~]) |(# [^(\n].*|Plan:|Changes to Outputs:))";
        Regex::new(pattern).expect("it is valid")
    });
    let sign = |sign: char| {
        let colour = match sign {
            '+' => AnsiColor::Green,
            '-' => AnsiColor::Red,
            '~' => AnsiColor::Yellow,
            '/' => return sign.to_string(),
            _ => AnsiColor::Cyan,
        };
        painted(colour.on_default(), &sign.to_string())
    };
    let text = harmless(text);
    let text = MARKED.replace_all(&text, |found: &Captures<'_>| match found.get(2) {
        Some(signs) => {
            format!("{}{} ", &found[1], String::from_iter(signs.as_str().chars().map(sign)))
        }
        None => format!("{}{}", &found[1], painted(Style::new().bold(), &found[3])),
    });
    terminal::print_exactly(&*text)
}
