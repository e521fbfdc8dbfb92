//! `plan`, and the steps that `apply` shares with it.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::{Map, json};

use super::flags::{Goal, Planning};
use super::lock::{Held, hold};
use super::project::{self, Installed, Project};
use super::ui::Ui;
use super::{Context, Outcome, files, machine, record, saved};
use crate::backend::Settings;
use crate::diag::Diagnostic;
use crate::engine::{Action, Engine, Plan, PlanMode, PlanOptions, render};
use crate::state::State;
use crate::value::Marks;
use crate::workspace::causes::{self, Surroundings};
use crate::workspace::masking::SecretPlaces;
use crate::workspace::redact::Redactor;

/// The exit status of `-detailed-exitcode` for a plan with changes.
const HAS_CHANGES: u8 = 2;

#[derive(clap::Args)]
pub struct PlanCommand {
    /// Save the plan, for `furrow apply FILE`
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,

    /// Exit with 2 if there are changes, 0 if there are none and 1 on an error
    #[arg(long)]
    detailed_exitcode: bool,

    /// Write blocks for imported resources that have none to this new file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["destroy", "refresh_only"])]
    generate_config_out: Option<PathBuf>,

    /// Also trace each change back to the lines, variables, data sources or changes outside that cause it
    #[arg(long, conflicts_with_all = ["destroy", "refresh_only", "json"])]
    why: bool,

    #[command(flatten)]
    goal: Goal,

    #[command(flatten)]
    pub planning: Planning,
}

/// A plan, with what it was made from.
pub struct Planned {
    pub plan: Arc<Plan>,
    pub engine: Engine,
    pub settings: Settings,
    pub installed: Installed,
}

impl PlanCommand {
    pub fn run(self, context: &Context) -> Outcome<ExitCode> {
        let mut options = self.planning.options(&self.goal)?;
        if let Some(path) = &self.generate_config_out {
            if path.symlink_metadata().is_ok() {
                let error = Diagnostic::error(format!("{} exists already", path.display()));
                return Err(error.detail("-generate-config-out writes only a new file.").into());
            }
            options.generate_config = true;
        }
        options.keep_evaluation = self.why;
        let keep = |planned, held: &Held<'_>| Ok((planned, held.current()));
        let (planned, stored) =
            plan_then(context, &self.planning, options, "OperationTypePlan", keep)?;
        present(&context.ui, &planned.plan);
        if self.why && planned.plan.needs_apply() {
            context.ui.say(format_args!("\n{}", why(context, &planned, &stored)?.trim_end()));
        }
        if let Some(path) = &self.generate_config_out {
            let text = render::generated_config(&planned.plan, &planned.engine.config);
            if !text.is_empty() {
                files::write(path, text.as_bytes(), 0o666)?;
                let path = path.display();
                context
                    .ui
                    .say(format_args!("\nWrote the imported resources to {path}. Review it."));
            }
        }
        if let Some(path) = &self.out {
            saved::write(path, &planned, self.planning.access.state.as_deref())?;
            let path = path.display();
            context.ui.say(format_args!("\nSaved the plan. To carry it out: furrow apply {path}"));
        }
        let has_changes = self.detailed_exitcode && planned.plan.has_changes();
        Ok(if has_changes { HAS_CHANGES.into() } else { ExitCode::SUCCESS })
    }
}

/// Plans the working directory, and does `next` before the lock is released.
pub fn plan_then<T>(
    context: &Context,
    planning: &Planning,
    options: PlanOptions,
    operation: &str,
    next: impl FnOnce(Planned, &Held<'_>) -> Outcome<T>,
) -> Outcome<T> {
    let project = Project::read(context)?;
    if options.mode != PlanMode::Destroy {
        project.require_files(context)?;
    }
    let settings = record::settings(context, &project)?;
    let config = project.load(context)?;
    let variables = project.ask_variables(context)?;
    let store = record::store(context, &settings, &planning.access)?;
    hold(context, store, &planning.access.locking, operation, |held| {
        held.mention_rescued();
        let state = held.current();
        let installed = project::installed(context, Some(&config), state.providers())?;
        let engine = project::engine(context, config, variables, &installed)?;
        let engine = Engine { parallelism: planning.parallelism.get(), ..engine };
        let plan = context.wait(engine.plan(state, options))??;
        if context.ui.stop.is_cancelled() {
            return Err(Diagnostic::error("Interrupted, and nothing was changed").into());
        }
        next(Planned { plan: Arc::new(plan), engine, settings, installed }, held)
    })
}

/// The plan by root cause. No earlier inputs are kept here, so an edit is traced to every line that it may be in.
fn why(
    context: &Context,
    Planned { plan, engine, .. }: &Planned,
    stored: &State,
) -> Outcome<String> {
    let engine = Engine { observer: Arc::new(()), ..engine.clone() };
    let causes = context.wait(causes::find(&engine, plan.clone(), stored, None))??;
    let surroundings = Surroundings {
        dir: context.dir.clone(),
        origins: project::inputs(context)?.origins(),
        redactor: SecretPlaces::default().redactor_for(plan, stored, &Redactor::default()),
        ..Surroundings::default()
    };
    Ok(causes::explain(&causes, &surroundings).by_root())
}

/// Shows a plan and its warnings.
pub fn present(ui: &Ui, plan: &Plan) {
    match ui.records {
        true => stream(ui, plan),
        false => ui.say(format_args!("\n{}", render::plan_text(plan, ui.style()).trim())),
    }
    ui.report(plan.warnings.clone());
}

/// The counts of a `change_summary` record.
pub fn counts(plan: &Plan, operation: &str) -> serde_json::Value {
    json!({"changes": {
        "add": plan.count(Action::creates),
        "change": plan.count(|action| action == Action::Update),
        "remove": plan.count(Action::deletes),
        "forget": plan.count(|action| action == Action::Forget),
        "import": imports(plan),
        "operation": operation,
    }})
}

pub fn imports(plan: &Plan) -> usize {
    plan.changes.iter().filter(|change| change.import.is_some()).count()
}

fn stream(ui: &Ui, plan: &Plan) {
    for drift in &plan.drift {
        let action = if drift.after.is_null() { "delete" } else { "update" };
        let change = json!({"resource": machine::resource(&drift.address), "action": action});
        let message = format!("{}: Changed outside ({action})", drift.address);
        ui.tell("resource_drift", &message, || json!({"change": change}));
    }
    for change in plan.changes.iter().filter(|change| change.is_notable()) {
        let fields = machine::change(change);
        let action = fields["action"].as_str().unwrap_or_default();
        let message = format!("{}: Plan to {action}", change.address);
        ui.tell("planned_change", &message, || json!({"change": fields}));
    }
    ui.tell("change_summary", &format!("Plan: {}.", render::summary(plan)), || {
        counts(plan, "plan")
    });
    let outputs = plan.outputs.iter().map(|(name, change)| {
        let sensitive = change.after.marks().contains(Marks::SENSITIVE);
        (
            name.to_string(),
            json!({"sensitive": sensitive, "action": machine::action(change.action)}),
        )
    });
    let outputs: Map<_, _> = outputs.collect();
    if !outputs.is_empty() {
        ui.tell("outputs", &format!("Outputs: {}", outputs.len()), || json!({"outputs": outputs}));
    }
}
