//! Runs a unit's hooks. They count as the provisioner `local-exec`, and run as that does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::{Site, Terms};
use crate::api::{Failure, Reason};
use crate::config;
use crate::provisioner::{Host, Program};
use crate::terragrunt::{Command, Hook, Moment, input_text};
use crate::value::Value;

/// Terragrunt's own steps, whose hooks start in the unit's folder and not in the module's.
const UNIT_STEPS: [&str; 2] = ["terragrunt-read-config", "init-from-module"];

pub struct Hooks {
    hooks: Vec<Hook>,
    host: Host,
    unit_dir: PathBuf,
    /// The inputs, as `TF_VAR_` variables.
    env: Vec<(String, String)>,
}

/// Gets each line that a hook prints.
type Log<'a> = &'a (dyn Fn(&str) + Sync);

impl Hooks {
    /// Keeps the hooks that this run may come to, and refuses them unless commands are allowed.
    pub(super) fn new(
        site: &Site<'_>,
        mut hooks: Vec<Hook>,
        inputs: &BTreeMap<String, Value>,
    ) -> Result<Self, Failure> {
        let command = site.terms.command;
        let steps = [UNIT_STEPS[0], UNIT_STEPS[1], "init", "plan", command.name()];
        let runs_hooks = command != Command::Output && site.may_run_commands();
        hooks.retain(|hook| runs_hooks && steps.iter().any(|it| hook.is_for(it)));
        if let Some(hook) = hooks.first() {
            site.rights.check_commands(&format!("{}: the hook {:?}", hook.span, hook.name))?;
        }
        let env = inputs.iter().filter_map(|(name, value)| {
            let name = format!("TF_VAR_{name}");
            input_text(value).filter(|_| !site.inputs.env.contains_key(&name)).map(|it| (name, it))
        });
        Ok(Self {
            hooks,
            host: site.rights.command_host(site.inputs, site.directory, site.dir),
            unit_dir: site.dir.into(),
            env: env.collect(),
        })
    }

    /// Runs the hooks that come before the unit's files are copied, and says whether there are any.
    pub(super) async fn before_copying(&self, terms: &Terms) -> Result<bool, Failure> {
        within_terms(terms, "A hook", self.around(&UNIT_STEPS, terms)).await??;
        Ok(self.hooks.iter().any(|hook| UNIT_STEPS.iter().any(|step| hook.is_for(step))))
    }

    /// Runs the hooks up to those before `plan`. They come before the module is read, because they
    /// may write some of it.
    pub(super) async fn before_planning(
        &mut self,
        module_dir: &Path,
        terms: &Terms,
    ) -> Result<(), Failure> {
        self.host.dir = module_dir.into();
        let all = async {
            self.around(&["init"], terms).await?;
            self.before("plan", &|_| {}, &terms.stop).await.map_err(failed)
        };
        within_terms(terms, "A hook", all).await?
    }

    /// Runs the hooks before and after each of `steps`, in which Furrow itself has nothing to do.
    async fn around(&self, steps: &[&str], terms: &Terms) -> Result<(), Failure> {
        for step in steps {
            self.before(step, &|_| {}, &terms.stop).await.map_err(failed)?;
            self.after(step, None, &|_| {}, &terms.stop).await.map_err(failed)?;
        }
        Ok(())
    }

    /// Runs the hooks before an apply or a destroy. The plan is made by then, so it fails if they
    /// have changed the module's configuration or variables.
    pub async fn before_changes(
        &self,
        command: &str,
        log: Log<'_>,
        stop: &CancellationToken,
    ) -> Result<(), String> {
        let planned_from = self.module_files();
        self.before(command, log, stop).await?;
        match planned_from.symmetric_difference(&self.module_files()).next() {
            None => Ok(()),
            Some((name, _)) => Err(format!(
                "A hook before \"{command}\" has changed {name}, so the plan is out of date and \
                 nothing was applied. Add \"plan\" to that hook's commands"
            )),
        }
    }

    /// The name and the text of each file of configuration or variables in the module's folder.
    fn module_files(&self) -> BTreeSet<(String, Option<String>)> {
        let entries = std::fs::read_dir(&self.host.dir).into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        let is_input = |name: &String| {
            [".tf", ".tofu", ".tfvars"]
                .iter()
                .any(|it| name.trim_end_matches(".json").ends_with(it))
        };
        let with_text = |name: String| {
            let file = config::read_file(&self.host.dir, &name, self.host.confine.as_deref());
            (name, file.ok().map(|file| file.text.clone()))
        };
        names.filter(is_input).map(with_text).collect()
    }

    /// Runs the hooks before `command`. If one fails, so has the command, and the hooks after it run.
    async fn before(
        &self,
        command: &str,
        log: Log<'_>,
        stop: &CancellationToken,
    ) -> Result<(), String> {
        let Some(error) = self.run_due(Moment::Before, command, None, log, stop).await else {
            return Ok(());
        };
        let _ = self.after(command, Some(&error), log, stop).await;
        Err(error)
    }

    /// Runs the hooks after `command`, which has failed if there is an `error`. It fails if a hook does.
    pub async fn after(
        &self,
        command: &str,
        error: Option<&str>,
        log: Log<'_>,
        stop: &CancellationToken,
    ) -> Result<(), String> {
        let own = self.run_due(Moment::After, command, error, log, stop).await;
        let last = self.run_due(Moment::Error, command, error.or(own.as_deref()), log, stop).await;
        own.or(last).map_or(Ok(()), Err)
    }

    /// Returns how the first hook that failed did so.
    async fn run_due(
        &self,
        moment: Moment,
        command: &str,
        error: Option<&str>,
        log: Log<'_>,
        stop: &CancellationToken,
    ) -> Option<String> {
        let mut first: Option<String> = None;
        for hook in &self.hooks {
            if !hook.is_due(moment, command, error.or(first.as_deref())) {
                continue;
            }
            let start = if UNIT_STEPS.contains(&command) { &self.unit_dir } else { &self.host.dir };
            let own = [("TG_CTX_COMMAND", command), ("TG_CTX_HOOK_NAME", &hook.name)];
            let program = Program {
                words: hook.execute.iter().map(String::as_str).collect(),
                dir: start.join(hook.working_dir.as_deref().unwrap_or(".")),
                env: self.env.iter().map(|(name, text)| (&**name, &**text)).chain(own).collect(),
                stdout: None,
            };
            let output = |line: &str| log(&format!("hook {}: {line}", hook.name));
            if let Err(why) = self.host.execute(program, hook.is_hidden, &output, stop).await {
                first.get_or_insert(format!(
                    "{}: the hook {:?} failed. {why}",
                    hook.span, hook.name
                ));
            }
        }
        first
    }
}

fn failed(why: String) -> Failure {
    Reason::PlanFailed.because(why)
}

/// Awaits `work`, which runs commands, unless that takes longer than the terms allow.
pub(super) async fn within_terms<T>(
    terms: &Terms,
    what: &str,
    work: impl Future<Output = T>,
) -> Result<T, Failure> {
    tokio::time::timeout(terms.time_limit, work).await.map_err(|_| {
        let limit = humantime::format_duration(terms.time_limit);
        Reason::TimedOut.because(format!("{what} was stopped at its time limit of {limit}"))
    })
}
