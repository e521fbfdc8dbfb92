//! Hooks: commands that run before and after the steps of a run.

use regex::Regex;

use super::Result;
use super::block::Settings;
use crate::addr::Name;
use crate::diag::{Diagnostic, Span};

pub struct Hook {
    pub name: Name,
    pub span: Span,
    /// The program and its arguments.
    pub execute: Vec<String>,
    pub working_dir: Option<String>,
    /// Its output is not to be shown.
    pub is_hidden: bool,
    moment: Moment,
    commands: Vec<String>,
    runs_on_error: bool,
    on_errors: Vec<Regex>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
    /// After a failure, once the hooks of [`Moment::After`] have run.
    Error,
}

impl Hook {
    pub fn is_for(&self, command: &str) -> bool {
        self.commands.iter().any(|it| it == command)
    }

    /// Whether the hook runs at this moment of `command`. `error` is what has failed so far.
    pub fn is_due(&self, moment: Moment, command: &str, error: Option<&str>) -> bool {
        let suits = match (moment, error) {
            (Moment::Error, None) => false,
            (Moment::Error, Some(error)) => self.on_errors.iter().any(|it| it.is_match(error)),
            (Moment::Before | Moment::After, _) => error.is_none() || self.runs_on_error,
        };
        self.moment == moment && self.is_for(command) && suits
    }
}

/// The hooks of these blocks, less those whose `if` is false.
pub(super) fn read(blocks: &[(Name, Settings)]) -> Result<Vec<Hook>> {
    let mut hooks = Vec::new();
    for (ty, block) in blocks {
        let plain = ["commands", "execute", "working_dir", "suppress_stdout"];
        block.allow(&[&plain[..], &["if", "run_on_error", "on_errors"]].concat())?;
        if block.flag("if")? == Some(false) {
            continue;
        }
        let invalid = |why: String| Diagnostic::error(why).at(&block.span);
        let execute = block.texts("execute")?;
        if execute.is_empty() {
            return Err(invalid("A hook needs a program in \"execute\"".into()).into());
        }
        let patterns = block.texts("on_errors")?;
        let on_errors = patterns.iter().map(|pattern| Regex::new(pattern));
        let on_errors = on_errors.collect::<Result<_, _>>();
        hooks.push(Hook {
            name: block.name.clone(),
            span: block.span.clone(),
            execute,
            working_dir: block.text("working_dir")?,
            is_hidden: block.flag("suppress_stdout")? == Some(true)
                || block.values["execute"].value.deep_marks().hides(),
            moment: match &**ty {
                "before_hook" => Moment::Before,
                "after_hook" => Moment::After,
                _ => Moment::Error,
            },
            commands: block.texts("commands")?,
            runs_on_error: block.flag("run_on_error")? == Some(true),
            on_errors: on_errors.map_err(|why| invalid(format!("Invalid on_errors: {why}")))?,
        });
    }
    Ok(hooks)
}
