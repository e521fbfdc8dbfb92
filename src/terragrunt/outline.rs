//! What a unit's files say before any run: enough to tell whether its folder is a root.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::generate;
use super::scope::FileScope;
use super::tree::Tree;
use super::{Caller, Command, Evaluation, FILE_NAME, Host, IamRole, Result};
use crate::config::Backend;
use crate::diag::{Diagnostic, Diagnostics};
use crate::lang::functions::clean_path;
use crate::sandbox::SourceDir;
use crate::value::Value;

pub struct Outline {
    /// The unit has `remote_state`, or generates a `backend` block.
    pub has_backend: bool,
    /// The files that it includes.
    pub includes: Vec<PathBuf>,
    /// `terraform.source`, if that can be worked out without a run.
    pub source: Option<String>,
    /// It has a hook, or calls `run_cmd`.
    pub runs_commands: bool,
    /// The text of its own file, and of each that it includes.
    pub texts: Vec<String>,
}

/// Has no variables, and answers nothing.
struct Offline;

impl Outline {
    /// Reads the unit in the folder `dir`, which is absolute.
    pub fn read(source: Arc<SourceDir>, dir: &Path) -> Result<Self> {
        static BACKEND: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"\bbackend\s+\\?"s3"#).expect("it is valid"));
        static COMMAND: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^[^#]*\b(run_cmd\(|(before|after|error)_hook\s)").expect("it is valid")
        });
        let evaluation = Evaluation::new(&Offline, source, Command::Output);
        let tree = Tree::without_role(&evaluation, &dir.join(FILE_NAME), dir)?;
        let has_remote_state = |scope: FileScope<'_>| {
            let content = &scope.file.content;
            Ok(content.blocks_of("remote_state").count() > 0
                || content.attribute("remote_state").is_some())
        };
        let source = tree.merged(
            |scope| {
                let terraform = scope.file.content.blocks_of("terraform").next();
                let content =
                    terraform.map(|it| it.body.content(|_| None, &mut Diagnostics::new()));
                content
                    .as_ref()
                    .and_then(|it| it.expr("source"))
                    .map(|it| scope.eval(it))
                    .transpose()
            },
            |parent, child, _| Ok(child.or(parent)),
        );
        let included = || tree.includes.iter().map(|include| include.file.start.source());
        let texts = Vec::from_iter(
            [tree.own.start.source()].into_iter().chain(included()).map(|it| it.text.clone()),
        );
        // What only a run can generate is judged by how it is written.
        let generates_backend = match generate::blocks(&tree) {
            Ok(files) => files.iter().any(|file| BACKEND.is_match(&file.contents)),
            Err(_) => texts.iter().any(|text| BACKEND.is_match(text)),
        };
        Ok(Self {
            has_backend: generates_backend
                || tree.merged(has_remote_state, |a, b, _| Ok(a || b))?,
            includes: included()
                .map(|it| clean_path(&evaluation.source.top().join(&it.name)))
                .collect(),
            source: source.ok().flatten().and_then(|it| it.as_str().map(String::from)),
            runs_commands: texts.iter().any(|text| COMMAND.is_match(text)),
            texts,
        })
    }
}

impl Host for Offline {
    fn variable(&self, _: &str) -> Option<Value> {
        None
    }

    fn run(
        &self,
        _: &[String],
        _: &Path,
        _: Option<&IamRole>,
    ) -> Result<Result<String, String>, Diagnostic> {
        Err(needs_a_run("run_cmd"))
    }

    fn caller(&self, _: Option<&IamRole>) -> Result<Caller, Diagnostic> {
        Err(needs_a_run("the AWS identity"))
    }

    fn outputs(&self, _: &Path, _: &Backend, _: Option<&IamRole>) -> Result<Value> {
        Err(needs_a_run("a dependency's outputs").into())
    }
}

fn needs_a_run(what: &str) -> Diagnostic {
    Diagnostic::error(format!("The path of an include cannot use {what} in a Repository"))
}
