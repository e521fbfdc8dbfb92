//! A Workspace whose path is a Terragrunt unit: from its `terragrunt.hcl` to a root module on disk.

mod hooks;
mod host;
mod module;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use self::host::UnitHost;
use super::directory::Directory;
use super::files::Files;
use super::inputs::Inputs;
use super::redact::Redactor;
use super::rights::Rights;
use super::speculation::Speculation;
use crate::addr::{Mode, Name};
use crate::api::{Failure, Reason, WorkspaceSpec};
use crate::backend::Store;
use crate::config::{self, Backend, Root};
use crate::diag::Diagnostic;
use crate::install::Session;
use crate::lang::functions::clean_path;
use crate::sandbox::{self, Extent, SourceDir};
use crate::state::State;
use crate::terragrunt::{self, Assignment, Command, Evaluation, FILE_NAME, Unit, input_text};
use crate::value::{Marks, Value};

pub use hooks::Hooks;

/// What a run tells the unit that it may find, and what it learns in return.
#[derive(Clone)]
pub struct Terms {
    pub command: Command,
    /// Cancelling it ends a hook or a `run_cmd` that runs while the unit is loaded.
    pub stop: CancellationToken,
    /// How long each of those may take.
    pub time_limit: Duration,
    /// The Workspace's path has been run as a unit so far.
    pub was_unit: bool,
    /// It is set to the paths of the units that the Workspace depends on, as `spec.path` would
    /// spell them, even if loading then fails.
    pub dependencies: Arc<OnceLock<BTreeSet<String>>>,
}

/// The parts of a run that a unit reads or changes.
pub(super) struct Site<'a> {
    pub spec: &'a WorkspaceSpec,
    pub terms: &'a Terms,
    pub speculation: Option<&'a Speculation>,
    pub files: &'a Files,
    pub redactor: &'a Redactor,
    /// The unit's folder.
    pub dir: &'a Path,
    /// The folder that `spec.path` starts at.
    pub top: &'a Path,
    pub fresh_since: Instant,
    pub directory: &'a mut Directory,
    pub inputs: &'a mut Inputs,
    pub rights: &'a mut Rights,
    pub session: &'a mut Session,
}

/// A unit whose root module has been written out.
pub struct Staged {
    pub hooks: Hooks,
    /// The states that the unit's dependencies were read from.
    pub reads: Vec<StateRead>,
    pub(super) module_dir: PathBuf,
    /// The revision of the module, if it was downloaded.
    pub(super) module_revision: Option<String>,
    unit: Unit,
}

pub struct StateRead {
    /// The dependency's path, as `spec.path` would spell it.
    pub path: String,
    pub store: Store,
    pub(super) outputs: Value,
}

impl Terms {
    pub fn new(command: Command, stop: CancellationToken, time_limit: Duration) -> Self {
        Self { command, stop, time_limit, was_unit: false, dependencies: Arc::default() }
    }
}

/// Whether the folder `dir` is run as a unit. If it might be but is not, a warning comes with that.
pub(super) fn is_unit(
    spec: &WorkspaceSpec,
    terms: &Terms,
    dir: &Path,
    source: &SourceDir,
) -> Result<(bool, Option<Diagnostic>), Failure> {
    let has_file = dir.join(FILE_NAME).symlink_metadata().is_ok();
    match spec.terragrunt {
        Some(true) if !has_file => {
            Err(Reason::InvalidSpec
                .because(format!("spec.terragrunt: spec.path has no {FILE_NAME}")))
        }
        Some(is_unit) => Ok((is_unit, None)),
        None if has_file && config::has_module(dir, Some(source)).map_err(invalid)? => {
            // Taken for the whole module, one new file would plan to destroy all that the unit has made.
            if terms.was_unit {
                return Err(Reason::InvalidSpec.because(format!(
                    "spec.path now has a .tf file beside its {FILE_NAME}. Set spec.terragrunt to true \
                     to go on running it as a unit, or to false to run that file alone"
                )));
            }
            let warning = Diagnostic::warning(format!("{FILE_NAME} is ignored"));
            let detail = "The folder also has a module. Set spec.terragrunt to true or false.";
            Ok((false, Some(warning.detail(detail))))
        }
        None => Ok((has_file, None)),
    }
}

/// Evaluates the unit, takes on its identity, writes out its module, and runs the hooks that come
/// before a plan. It blocks, and needs a runtime.
pub(super) fn stage(mut site: Site<'_>) -> Result<Staged, Failure> {
    site.directory.source.note_read(site.dir, Extent::Tree);
    let host = UnitHost::new(&site);
    let evaluation = Evaluation::new(&host, site.directory.source.clone(), site.terms.command);
    let unit = Unit::read(&evaluation, site.dir);
    if let Some(folders) = evaluation.dependencies() {
        let _ = site.terms.dependencies.set(folders.iter().map(|it| site.path_of(it)).collect());
    }
    if evaluation.is_prevented() {
        return Err(Reason::DestroyRefused.because(format!(
            "{FILE_NAME} sets prevent_destroy. Remove that, or set deletionPolicy to Retain"
        )));
    }
    let mut unit = unit.map_err(|problems| host.failure(problems))?;
    let reads = host.into_reads();
    for (name, value) in &unit.arguments.env {
        site.inputs.set_env(name, value.as_str().unwrap_or_default(), value.marks().hides())?;
    }
    site.inputs.check_env(site.spec)?;
    site.inputs.role = unit.role.clone();
    if site.inputs.role.is_some() || !unit.arguments.env.is_empty() {
        let changed = site.rights.for_inputs(site.spec, site.inputs, site.redactor);
        *site.rights = Handle::current().block_on(changed)?;
    }
    let mut hooks = Hooks::new(&site, std::mem::take(&mut unit.hooks), &unit.inputs)?;
    let has_run_hooks = Handle::current().block_on(hooks.before_copying(site.terms))?;
    let (module_dir, module_revision) =
        module::write_out(&mut site, &unit, has_run_hooks || unit.has_run_commands)?;
    Handle::current().block_on(hooks.before_planning(&module_dir, site.terms))?;
    Ok(Staged { hooks, reads, module_dir, module_revision, unit })
}

impl Site<'_> {
    fn may_run_commands(&self) -> bool {
        self.speculation.is_none_or(Speculation::may_run_commands)
    }

    fn path_of(&self, dir: &Path) -> String {
        dir.strip_prefix(self.top).unwrap_or(dir).to_string_lossy().into_owned()
    }
}

impl Staged {
    /// Whether every dependency still has the outputs that were read.
    pub async fn is_current(&self) -> Result<bool, Failure> {
        for read in &self.reads {
            if outputs_of(read.store.read().await?) != read.outputs {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The Terragrunt files that were read, the unit's own first.
    pub(super) fn files(&self) -> &[Arc<crate::diag::Source>] {
        &self.unit.files
    }

    /// Adds the unit's `inputs`, which every other source overrides.
    pub(super) fn add_inputs(&self, given: &mut config::Inputs) {
        for (name, value) in &self.unit.inputs {
            match input_text(value) {
                Some(text) => {
                    given.add_text(name, &text, value.deep_marks(), "Terragrunt's inputs")
                }
                None => given.add_value(name, value.clone(), "Terragrunt's inputs", false),
            }
        }
    }

    /// Adds the variables of `extra_arguments`.
    pub(super) fn add_arguments(
        &self,
        given: &mut config::Inputs,
        source: &SourceDir,
    ) -> Result<(), Failure> {
        for assignment in &self.unit.arguments.assignments {
            match assignment {
                Assignment::Variable { name, text, marks } => {
                    given.add_text(name, text, *marks, "Terragrunt's extra_arguments");
                }
                Assignment::File { path, is_optional } => {
                    let path = self.module_dir.join(path);
                    let found = sandbox::confined(&path, Some(source));
                    let is_absent =
                        found.is_err_and(|it| it.kind() == std::io::ErrorKind::NotFound);
                    if !(*is_optional && is_absent) {
                        let name = path.strip_prefix(source.top()).unwrap_or(&path);
                        given.add_file(source.top(), &name.to_string_lossy(), Some(source))?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Refuses a module of generated files that manage nothing. Its source has most likely gone, and
    /// its plan would destroy everything.
    pub(super) fn check_not_empty(&self, root: &Root) -> Result<(), Failure> {
        let is_generated = |name: &str| {
            self.unit.generated.iter().any(|file| clean_path(file.path.as_ref()) == Path::new(name))
        };
        let manages = !root.module.calls.is_empty()
            || root.module.resources.keys().any(|it| it.mode == Mode::Managed);
        if manages || !root.file_names().all(is_generated) {
            return Ok(());
        }
        let message =
            "terraform.source: the unit's module has no .tf file besides the generated ones";
        Err(Reason::InvalidSpec.because(message))
    }

    /// The module's `backend` block, completed by a `remote_state` that generates none.
    pub(super) fn backend(&self, block: Option<Backend>) -> Option<Backend> {
        let Some(mut own) = self.unit.backend.clone() else { return block };
        let below = block.filter(|it| it.kind == own.kind).map(|it| it.settings);
        own.settings = below.into_iter().flatten().chain(own.settings).collect();
        Some(own)
    }
}

/// Refuses a variable whose value is unknown, which only a mock output makes it.
pub(super) fn check_mocks(values: &BTreeMap<Name, Value>) -> Result<(), Failure> {
    match values.iter().find(|(_, value)| !value.is_wholly_known()) {
        None => Ok(()),
        Some((name, _)) => {
            Err(Reason::InputMissing.caused_by(terragrunt::from_mock(&format!("The input {name}"))))
        }
    }
}

/// A sensitive output is marked as a secret. Like one, it is never shown, and no module has to know.
fn outputs_of(state: Option<State>) -> Value {
    let outputs = state.iter().flat_map(|state| state.outputs.iter()).map(|(name, output)| {
        let marks = if output.sensitive { Marks::SECRET } else { Marks::empty() };
        (name.clone(), output.value.unmarked_deep().with_marks(marks))
    });
    Value::object(outputs)
}

fn invalid(problem: Diagnostic) -> Failure {
    Reason::InvalidConfiguration.caused_by(problem)
}
