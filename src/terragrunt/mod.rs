//! Terragrunt's configuration language: from a `terragrunt.hcl` to what it asks of a run.
//!
//! [`Unit::read`] evaluates one unit with the files that it includes. It writes nothing. Whatever
//! reaches beyond the source, such as a command or another unit's state, goes through the [`Host`].
//! `docs/guides/terragrunt.md` lists what is supported.

mod arguments;
mod block;
mod dependency;
mod exposed;
mod file;
mod functions;
mod generate;
mod hook;
mod merge;
mod outline;
mod remote_state;
mod scope;
#[cfg(test)]
mod tests;
mod tree;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::tree::Tree;
use crate::config::{Backend, Setting};
use crate::diag::{Diagnostic, Diagnostics, Source};
use crate::sandbox::SourceDir;
use crate::value::{Value, json};

pub use arguments::{Arguments, Assignment};
pub use generate::Generated;
pub use hook::{Hook, Moment};
pub use outline::Outline;

/// The file that makes a folder a unit.
pub const FILE_NAME: &str = "terragrunt.hcl";

type Result<T, E = Diagnostics> = std::result::Result<T, E>;

/// The Terragrunt command that a run stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// The run only reads the state.
    Output,
    /// The run makes a plan that can never be applied.
    Plan,
    Apply,
    Destroy,
}

/// The role in `iam_role`. Records store it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IamRole {
    pub arn: String,
    pub session_name: Option<String>,
    pub seconds: Option<u64>,
}

/// Who AWS takes a caller to be.
pub struct Caller {
    pub account: String,
    pub arn: String,
    pub user_id: String,
}

/// The world outside the source. An error from here ends the evaluation, even under `try`.
pub trait Host {
    /// An environment variable, which is marked if it is a secret.
    fn variable(&self, name: &str) -> Option<Value>;

    /// What a command prints. The inner error says how the command itself has failed.
    fn run(
        &self,
        words: &[String],
        dir: &Path,
        role: Option<&IamRole>,
    ) -> Result<Result<String, String>, Diagnostic>;

    fn caller(&self, role: Option<&IamRole>) -> Result<Caller, Diagnostic>;

    /// The outputs, as an object, in the state that the unit in the folder `dir` keeps in `backend`.
    /// The object is empty if there is no state.
    fn outputs(&self, dir: &Path, backend: &Backend, role: Option<&IamRole>) -> Result<Value>;
}

/// What all the files of one evaluation share.
pub struct Evaluation<'a> {
    host: &'a dyn Host,
    source: Arc<SourceDir>,
    command: Command,
    files_read: Cell<usize>,
    /// Each file that has been read, once and in the order of reading.
    files: RefCell<Vec<Arc<Source>>>,
    /// How many locals, dependencies and files are being evaluated, each for the one before.
    depth: Cell<usize>,
    /// Terragrunt runs a command once for each folder, however often it is called.
    printed: RefCell<BTreeMap<(PathBuf, Vec<String>), String>>,
    dependencies: RefCell<Option<BTreeSet<PathBuf>>>,
    is_prevented: Cell<bool>,
}

/// What a unit asks of a run, with its includes merged.
pub struct Unit {
    /// `terraform.source`. Without it, the module is in the unit's own folder.
    pub source: Option<Setting>,
    /// Patterns for hidden files of the unit's folder that are copied to the module all the same.
    pub include_in_copy: Vec<String>,
    pub exclude_from_copy: Vec<String>,
    /// An input that is made from a mock output is unknown, unless the run can never apply.
    pub inputs: BTreeMap<String, Value>,
    /// The `generate` blocks, and the file that `remote_state` generates.
    pub generated: Vec<Generated>,
    /// The settings of a `remote_state` that generates no file. They complete the module's block.
    pub backend: Option<Backend>,
    pub arguments: Arguments,
    pub hooks: Vec<Hook>,
    pub role: Option<IamRole>,
    /// `run_cmd` has run something, which may have written files.
    pub has_run_commands: bool,
    /// The Terragrunt files that were read, the unit's own first. Their names start at the source's top.
    pub files: Vec<Arc<Source>>,
}

impl IamRole {
    pub fn new(arn: &str) -> Self {
        Self { arn: arn.into(), session_name: None, seconds: None }
    }
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Output => "output",
            Self::Plan => "plan",
            Self::Apply => "apply",
            Self::Destroy => "destroy",
        }
    }
}

impl<'a> Evaluation<'a> {
    /// No file outside `source` is read.
    pub fn new(host: &'a dyn Host, source: Arc<SourceDir>, command: Command) -> Self {
        let (files_read, files, depth, printed, dependencies, is_prevented) = Default::default();
        Self {
            host,
            source,
            command,
            files_read,
            files,
            depth,
            printed,
            dependencies,
            is_prevented,
        }
    }

    /// The folders of the units that the unit depends on. They are known even if reading the unit
    /// has failed for want of their outputs.
    pub fn dependencies(&self) -> Option<BTreeSet<PathBuf>> {
        self.dependencies.borrow().clone()
    }

    /// Whether the command is a destroy, and the unit sets `prevent_destroy`. That too is known even
    /// if reading the rest has failed.
    pub fn is_prevented(&self) -> bool {
        self.is_prevented.get()
    }
}

impl Unit {
    /// Evaluates the unit in the folder `dir`, which is absolute.
    pub fn read(evaluation: &Evaluation<'_>, dir: &Path) -> Result<Self> {
        let tree = Tree::open(evaluation, &dir.join(FILE_NAME), dir)?;
        if evaluation.command == Command::Destroy {
            let prevents = merge::attribute(&tree, "prevent_destroy")?.flag("prevent_destroy")?;
            evaluation.is_prevented.set(prevents == Some(true));
        }
        evaluation.dependencies.replace(Some(dependency::folders(&tree)?));
        tree.evaluate_locals()?;
        let terraform = merge::terraform(&tree)?;
        let mut generated = generate::blocks(&tree)?;
        let mut backend = None;
        if let Some(state) = remote_state::read(&tree)? {
            match state.file {
                Some(file) => generated.push(file),
                None => backend = Some(state.backend),
            }
        }
        let inputs = merge::inputs(&tree)?;
        let inputs = inputs.as_entries().into_iter().flatten();
        Ok(Self {
            source: terraform.settings.located_text("source")?,
            include_in_copy: terraform.settings.texts("include_in_copy")?,
            exclude_from_copy: terraform.settings.texts("exclude_from_copy")?,
            inputs: inputs.map(|(name, value)| (name.to_string(), value.clone())).collect(),
            generated,
            backend,
            arguments: Arguments::read(&terraform.extra_arguments, evaluation.command)?,
            hooks: hook::read(&terraform.hooks)?,
            role: tree.role.clone(),
            has_run_commands: !evaluation.printed.borrow().is_empty(),
            files: evaluation.files.borrow().clone(),
        })
    }
}

/// The text of the `TF_VAR_` variable that carries an input. `None` if the input is null or unknown.
pub fn input_text(value: &Value) -> Option<String> {
    match value.as_str() {
        Some(text) => Some(text.into()),
        None if value.is_null() => None,
        // The JSON will be read as HCL, in which `${` would start an interpolation.
        None => Some(json::encode_plain(&value.unmarked_deep()).ok()?.replace("${", "$${")),
    }
}

/// The refusal of a value that is made from a mock output. `what` starts the sentence.
pub fn from_mock(what: &str) -> Diagnostic {
    let detail = "Mock outputs are never applied. Apply the dependency, and give it every output \
                  that this unit reads. If the block has skip_outputs or is not enabled, set the \
                  value in the Workspace's vars instead.";
    let error = Diagnostic::error(format!("{what} is made from a mock output"));
    error.detail(detail).transient().awaiting_value()
}
