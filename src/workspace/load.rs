//! From what was fetched to a configuration on disk, with the modules that it calls.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use sha2::{Digest, Sha256};

use super::directory::Directory;
use super::fetch::{Content, Data, Fetched};
use super::files::{Files, inside};
use super::inputs::{Given, Inputs};
use super::redact::Redactor;
use super::references::Kind;
use super::rights::Rights;
use super::speculation::Speculation;
use super::unit::{self, Site, Staged};
use super::{blocking, flux, location, profiles};
use crate::addr::Name;
use crate::api::{Failure, Reason, WorkspaceSpec};
use crate::backend::{self, Settings};
use crate::config::{self, Config, InputOrigin, Root};
use crate::diag::{Diagnostic, Diagnostics};
use crate::install::{Access, Checkout, Hosts, Installer, Mode, Selections, Session};
use crate::sandbox::{self, Extent, SourceDir};
use crate::value::{Marks, Value, json};

/// Everything that a configuration is loaded from.
pub struct Setup {
    pub spec: WorkspaceSpec,
    pub fetched: Arc<Fetched>,
    pub inputs: Inputs,
    pub rights: Rights,
    /// The folder that receives the Workspace's [`Directory`]. No other run may be using it.
    pub base: PathBuf,
    /// A copy of a user's checkout, which the source's files are added to.
    pub local_source: Option<PathBuf>,
    /// The versions of modules and providers to keep, where the constraints still allow them.
    pub selections: Selections,
    /// An answer that a Git server gave after this moment is recent enough to use again.
    pub fresh_since: Instant,
    /// It learns the secrets among the files and variables, even if loading then fails.
    pub redactor: Redactor,
    pub unit_terms: unit::Terms,
    /// It is present if the plan is only for reading, and assumes that other plans are applied first.
    pub speculation: Option<Arc<Speculation>>,
}

/// A source that is at hand, but has not been read yet.
pub struct Downloaded {
    pub revision: String,
    pub setup: Setup,
    session: Session,
    pub checkout: Option<Checkout>,
    /// It is set to the copy of the source, which knows what has been read, even if loading then fails.
    pub copy: Arc<OnceLock<Arc<SourceDir>>>,
}

/// A configuration on disk, with its modules but not yet its providers.
pub struct Loaded {
    /// `None` if the state goes to the default location.
    pub settings: Option<Settings>,
    /// The root module's directory, the top of the source, and the Workspace's AWS identity.
    pub context: backend::Context,
    pub directory: Directory,
    /// It is present if the source came from outside the cluster.
    pub checkout: Option<Checkout>,
    pub revision: String,
    pub files: Files,
    pub fetched: Arc<Fetched>,
    pub inputs: Inputs,
    pub rights: Rights,
    pub config: Arc<Config>,
    pub variables: BTreeMap<Name, Value>,
    /// Where each of those was given.
    pub origins: BTreeMap<Name, InputOrigin>,
    pub warnings: Diagnostics,
    pub session: Session,
    pub redactor: Redactor,
    /// It is present if the Workspace's path is a Terragrunt unit.
    pub unit: Option<Staged>,
    pub speculation: Option<Arc<Speculation>>,
}

/// Brings a source from outside the cluster into the cache, and finds the source's revision.
pub async fn download(installer: &Installer, mut setup: Setup) -> Result<Downloaded, Failure> {
    let (aws, tenancy) = (setup.rights.identity(), setup.rights.tenancy());
    let credentials = std::mem::take(&mut setup.inputs.source_credentials);
    // Only a user may download with this process's own Git configuration and tokens.
    let access = match tenancy.is_none() && credentials.is_empty() {
        true => Access::Owner { aws },
        false => Access::Tenant { name: setup.inputs.namespace.clone(), credentials, aws },
    };
    let hosts = tenancy.map(|it| it.grants.hosts()).transpose()?.unwrap_or_default();
    let installer = installer.clone();
    blocking(move || {
        let session = installer.session(&setup.base, access, setup.selections.clone(), Mode::Keep);
        let mut session = session.with_hosts(hosts);
        let (revision, checkout) = match &setup.fetched.source {
            Err(missing) => return Err(Reason::InputMissing.because(missing)),
            Ok(Content::Files(files)) => (revision(files), None),
            Ok(Content::Remote(remote)) => {
                let checkout =
                    session.check_out(remote, setup.fresh_since).map_err(download_failed)?;
                (checkout.revision.clone(), Some(checkout))
            }
        };
        Ok(Downloaded { revision, setup, session, checkout, copy: Arc::default() })
    })
    .await
}

/// Writes the source out, reads it, and downloads the modules that it calls.
pub async fn load(downloaded: Downloaded) -> Result<Loaded, Failure> {
    let remote = downloaded.checkout.as_ref().map(|it| it.pinned.clone());
    let loaded = blocking(move || read_source(downloaded)).await;
    loaded.map_err(|failure| flux::explain_exclusions(failure, remote.as_ref()))
}

fn read_source(downloaded: Downloaded) -> Result<Loaded, Failure> {
    let Downloaded { setup, checkout, .. } = &downloaded;
    let in_cluster = match &setup.fetched.source {
        Ok(Content::Files(files)) => files,
        Ok(Content::Remote(_)) | Err(_) => &Data::new(),
    };
    let top = checkout.as_ref().map_or("", |it| &it.subdir);
    let files = Files::new(&setup.spec, &setup.inputs.namespace, &setup.fetched, in_cluster, top)?;
    for file in files.all.values().filter(|file| file.secret) {
        setup.redactor.add(&String::from_utf8_lossy(&file.content));
    }
    let package = checkout.as_ref().map(|it| it.dir.as_path()).or(setup.local_source.as_deref());
    let mut directory =
        Directory::prepare(&setup.base, package, &files.all).map_err(cannot_write)?;
    directory.retries.extend(checkout.as_ref().and_then(|it| it.retry.clone()));
    let source = downloaded.copy.get_or_init(|| directory.source.clone()).clone();
    let loaded = read_directory(downloaded, files, directory);
    // A withheld entry explains whatever else has gone wrong, and is an error even if nothing has.
    match source.withheld() {
        None => loaded,
        Some(it) if it.is_forbidden() => Err(Reason::NotAllowed.caused_by(it.clone())),
        Some(it) if it.may_pass() => Err(Reason::InstallFailed.caused_by(it.clone())),
        Some(it) => Err(Reason::InvalidConfiguration.caused_by(it.clone())),
    }
}

fn read_directory(
    downloaded: Downloaded,
    files: Files,
    mut directory: Directory,
) -> Result<Loaded, Failure> {
    let Downloaded { revision, setup, mut session, checkout, .. } = downloaded;
    let speculation = setup.speculation.clone();
    let Setup { spec, fetched, mut inputs, mut rights, redactor, unit_terms, fresh_since, .. } =
        setup;
    let source = directory.source.clone();
    let path_dir = root_dir(&source, &files.root)?;
    let (is_unit, about_unit) = unit::is_unit(&spec, &unit_terms, &path_dir, &source)?;
    let site = Site {
        spec: &spec,
        terms: &unit_terms,
        speculation: speculation.as_deref(),
        files: &files,
        redactor: &redactor,
        dir: &path_dir,
        top: &source.top().join(checkout.as_ref().map_or("", |it| &it.subdir)),
        fresh_since,
        directory: &mut directory,
        inputs: &mut inputs,
        rights: &mut rights,
        session: &mut session,
    };
    let unit = is_unit.then(|| unit::stage(site)).transpose()?;
    unit_terms.dependencies.get_or_init(Default::default);

    // The manifest's files start at `spec.path`, even where a unit has its module elsewhere.
    let mut context = backend::Context {
        dir: path_dir,
        confine: Some(source.clone()),
        identity: rights.identity(),
    };
    let manifest = spec.backend.clone().unwrap_or_default();
    check_files("spec.varFiles", &spec.var_files, &context)?;
    check_files("spec.backend.configFiles", &manifest.config_files, &context)?;
    let (root, given) = read_root(&spec, &inputs, &files.root, &context, unit.as_ref())?;
    let (variables, mut warnings) = resolve_variables(&root.module, &inputs, &given, &redactor)?;
    match &speculation {
        Some(speculation) => variables.values().for_each(|value| speculation.note_input(value)),
        None => unit::check_mocks(&variables)?,
    }
    let block = root.backend()?;
    let block = unit.as_ref().map_or(block.clone(), |unit| unit.backend(block));
    let settings = location::settings(block, &manifest, &context)?;
    if let Some(unit) = &unit {
        context.dir = unit.module_dir.clone();
    }
    let mut session = session.with_root(&context.dir).confined_to(source);
    let config = Arc::new(root.load(&mut session).map_err(install_failed)?);
    speculation.as_ref().map(|it| it.check_commands_in(&config)).transpose()?;
    let mut resources = config.modules.values().flat_map(|module| module.resources.values());
    if resources.any(|resource| !resource.provisioners.is_empty()) {
        directory.source.note_read(&context.dir, Extent::Tree);
    }
    let profiles = profiles::named_in(&root, &config, settings.as_ref());
    context.identity = context.identity.expecting_profiles(profiles);
    warnings.extend(about_unit);
    warnings.extend(checkout.as_ref().and_then(|it| flux::warn_of_exclusions(it, &config)));
    Ok(Loaded {
        settings,
        context,
        directory,
        checkout,
        revision,
        files,
        fetched,
        inputs,
        rights,
        config,
        variables,
        origins: given.origins(),
        warnings,
        session,
        redactor,
        unit,
        speculation,
    })
}

/// The values of the root module's variables. `redactor` learns those that must not be shown.
fn resolve_variables(
    root: &config::Module,
    inputs: &Inputs,
    given: &config::Inputs,
    redactor: &Redactor,
) -> Result<(BTreeMap<Name, Value>, Diagnostics), Failure> {
    for variable in inputs.variables.iter().filter(|it| it.from.kind == Kind::Secret) {
        if let Given::Text(text) = &variable.given
            && root.variables.contains_key(&*variable.name)
        {
            redactor.add(text);
        }
    }
    let (variables, warnings) = given.resolve(root)?;
    for (name, variable) in &root.variables {
        let hidden = variable.sensitive || variable.ephemeral;
        let marks = if hidden { Marks::SENSITIVE } else { Marks::empty() };
        if let Some(value) = variables.get(name).or(variable.default.as_ref()) {
            redactor.add_value(value, marks);
        }
    }
    Ok((variables, warnings))
}

/// The revision of a source in the cluster, which has none of its own.
fn revision(files: &Data) -> String {
    let mut digest = Sha256::new();
    for part in files.iter().flat_map(|(path, content)| [path.as_bytes(), &content.0]) {
        digest.update((part.len() as u64).to_be_bytes());
        digest.update(part);
    }
    format!("sha256:{}", hex::encode(&digest.finalize()[..6]))
}

fn root_dir(source: &SourceDir, root: &str) -> Result<PathBuf, Failure> {
    let dir = if root.is_empty() { source.top().into() } else { source.top().join(root) };
    source.provide(&dir).map_err(cannot_write)?;
    sandbox::check_not_withheld(&dir, Some(source)).map_err(cannot_write)?;
    if dir.is_dir() {
        return Ok(dir);
    }
    Err(Reason::InvalidSpec.because(format!("spec.path: the source has no directory {root:?}")))
}

/// Reports a missing file as a mistake in the spec. A destroy then falls back on its kept inputs,
/// which it must not do for a mistake inside a file.
fn check_files(field: &str, names: &[String], context: &backend::Context) -> Result<(), Failure> {
    let is_absent = |name: &&String| {
        let found = sandbox::confined(&context.dir.join(name), context.confine.as_deref());
        found.is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
    };
    let absent = |name| Reason::InvalidSpec.because(format!("{field}: {name} does not exist"));
    names.iter().find(is_absent).map_or(Ok(()), |name| Err(absent(name)))
}

/// The root module, and what was given for its variables in rising precedence.
fn read_root(
    spec: &WorkspaceSpec,
    inputs: &Inputs,
    root: &str,
    context: &backend::Context,
    unit: Option<&Staged>,
) -> Result<(Root, config::Inputs), Failure> {
    let (dir, confine) =
        (unit.map_or(&context.dir, |it| &it.module_dir), context.confine.as_deref());
    let mut given = config::Inputs::default();
    unit.inspect(|unit| unit.add_inputs(&mut given));
    for (name, text) in &inputs.env {
        if let Some(variable) = name.strip_prefix("TF_VAR_") {
            given.add_text(variable, text, marks(inputs.secret_env.contains(name)), name);
        }
    }
    given.add_automatic_files(dir, confine)?;
    if let Some((unit, source)) = unit.zip(confine) {
        unit.add_arguments(&mut given, source)?;
    }
    for file in &spec.var_files {
        inside(root, file, "spec.varFiles: the path")?;
        given.add_file(&context.dir, file, confine)?;
    }
    for it in &inputs.variables {
        let origin = it.from.seen_from(&inputs.namespace);
        match &it.given {
            Given::Text(text) => {
                given.add_text(&it.name, text, marks(it.from.kind == Kind::Secret), &origin);
            }
            Given::Output(value) => given.add_value(&it.name, value.clone(), &origin, false),
        }
    }
    for (name, value) in &spec.vars {
        let invalid =
            |error| Reason::InvalidSpec.caused_by(error).context(format_args!("spec.vars.{name}"));
        let value = json::decode_plain(&value.to_string()).map_err(invalid)?;
        given.add_value(name, value, "spec.vars", true);
    }
    let place = if root.is_empty() { "at its top" } else { "in spec.path" };
    let root = Root::read(config::Options {
        dir: dir.clone(),
        confine: context.confine.clone(),
        workspace: spec.workspace.clone(),
        inputs: given.clone(),
    })?;
    // An empty configuration would plan to destroy everything, and is far more likely a wrong path.
    if root.is_empty() {
        return Err(Reason::InvalidSpec.because(format!("the source has no .tf file {place}")));
    }
    unit.map(|unit| unit.check_not_empty(&root)).transpose()?;
    let declared = &root.module.variables;
    if let Some(it) =
        inputs.variables.iter().find(|it| it.listed && !declared.contains_key(&*it.name))
    {
        let error = Diagnostic::error(format!("spec.varsFrom: there is no variable {:?}", it.name));
        return Err(Reason::InvalidSpec.caused_by(error.suggest(&it.name, declared.keys())));
    }
    Ok((root, given))
}

fn marks(secret: bool) -> Marks {
    if secret { Marks::SECRET } else { Marks::empty() }
}

pub(super) fn download_failed(error: Diagnostic) -> Failure {
    let reason = match error.transient {
        true => Reason::InstallFailed,
        false if Hosts::refused(&error) => Reason::NotAllowed,
        false => Reason::InvalidSpec,
    };
    reason.caused_by(error)
}

pub fn install_failed(diagnostics: Diagnostics) -> Failure {
    if diagnostics.errors().any(Hosts::refused) {
        return Reason::NotAllowed.caused_by(diagnostics);
    }
    Failure::diagnosed(diagnostics, Reason::InstallFailed)
}

pub fn cannot_write(error: std::io::Error) -> Failure {
    Reason::InternalError.caused_by(error).context("cannot write to the operator's cache")
}
