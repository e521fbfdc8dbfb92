//! `extra_arguments`: the flags and variables that Terragrunt would add to a command line.

use std::collections::BTreeMap;

use super::block::Settings;
use super::file::unsupported;
use super::{Command, Result};
use crate::diag::Diagnostic;
use crate::value::{Marks, Type, Value};

/// These flags only say how a command line talks, waits or keeps its files.
const WITHOUT_EFFECT: [&str; 13] = [
    "auto-approve",
    "compact-warnings",
    "concise",
    "detailed-exitcode",
    "input",
    "lock",
    "lock-timeout",
    "lockfile",
    "no-color",
    "out",
    "parallelism",
    "reconfigure",
    "upgrade",
];
/// Those among them whose value may be the next word.
const WITH_VALUE: [&str; 4] = ["lock-timeout", "lockfile", "out", "parallelism"];

#[derive(Default)]
pub struct Arguments {
    /// The last wins.
    pub assignments: Vec<Assignment>,
    /// `env_vars`. Each is a string, and is marked if it is made from a secret.
    pub env: BTreeMap<String, Value>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Assignment {
    /// `-var NAME=TEXT`.
    Variable { name: String, text: String, marks: Marks },
    /// `-var-file`. The path is absolute, or is taken from the module's folder.
    File { path: String, is_optional: bool },
}

impl Arguments {
    pub(super) fn read(blocks: &[Settings], command: Command) -> Result<Self> {
        let planned = || Self::of(blocks, &["plan"]);
        match command {
            Command::Output | Command::Plan => planned(),
            // A destroy must reach the same account and region as the applies before it.
            Command::Destroy => Self::of(blocks, &["apply", "destroy"]),
            Command::Apply => {
                let applied = Self::of(blocks, &["apply"])?;
                if applied.has_variables_of(&planned()?) {
                    return Ok(applied);
                }
                let summary = "extra_arguments gives \"plan\" other variables than \"apply\"";
                let detail = "Furrow applies the plan that it has made. Name both commands in each \
                              block that sets a variable.";
                Err(Diagnostic::error(summary).detail(detail).at(&blocks[0].span).into())
            }
        }
    }

    fn has_variables_of(&self, other: &Self) -> bool {
        let is_variable = |(name, _): &(&String, _)| name.starts_with("TF_VAR_");
        self.assignments == other.assignments
            && self.env.iter().filter(is_variable).eq(other.env.iter().filter(is_variable))
    }

    /// What the blocks that name one of `commands` add. Those for `init` add their `env_vars`.
    fn of(blocks: &[Settings], commands: &[&str]) -> Result<Self> {
        let (mut all, mut for_init) = (Self::default(), BTreeMap::new());
        for block in blocks {
            let files = [("required_var_files", false), ("optional_var_files", true)];
            block.allow(&["commands", "arguments", "env_vars", files[0].0, files[1].0])?;
            let env = block.typed("env_vars", &Type::map(Type::String))?;
            let env = env.iter().flat_map(|env| super::merge::entries(&env.value));
            let (env, named) =
                (env.map(|(name, value)| (name.to_string(), value)), block.texts("commands")?);
            if !named.iter().any(|it| commands.contains(&it.as_str())) {
                for_init.extend(env.filter(|_| named.iter().any(|it| it == "init")));
                continue;
            }
            all.env.extend(env);
            if let Some(words) = block.values.get("arguments") {
                let added = all.add_flags(block.texts("arguments")?, words.value.deep_marks());
                added.map_err(|problem| problem.at(&words.span))?;
            }
            for (name, is_optional) in files {
                let paths = block.texts(name)?.into_iter();
                all.assignments.extend(paths.map(|path| Assignment::File { path, is_optional }));
            }
        }
        all.env = for_init.into_iter().chain(all.env).collect();
        Ok(all)
    }

    fn add_flags(&mut self, words: Vec<String>, marks: Marks) -> Result<(), Diagnostic> {
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-');
            let (flag, attached) = flag.split_once('=').map_or((flag, None), |(a, b)| (a, Some(b)));
            let mut value =
                || attached.map(String::from).or_else(|| words.next()).unwrap_or_default();
            match flag {
                "var-file" => {
                    self.assignments.push(Assignment::File { path: value(), is_optional: false });
                }
                "var" => {
                    let assignment = value();
                    let (name, text) = (assignment.split_once('='))
                        .ok_or_else(|| Diagnostic::error("-var must be followed by NAME=VALUE"))?;
                    let (name, text) = (name.into(), text.into());
                    self.assignments.push(Assignment::Variable { name, text, marks });
                }
                _ if WITH_VALUE.contains(&flag) => drop(value()),
                _ if WITHOUT_EFFECT.contains(&flag) => {}
                _ => return Err(unsupported("extra argument", &format!("-{flag}"))),
            }
        }
        Ok(())
    }
}
