//! From the working directory to an engine: variables, modules and providers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::flags::Input;
use super::progress::Progress;
use super::{Context, Outcome};
use crate::addr::{Name, Provider};
use crate::config::{Config, Constraint, Inputs, Module, Options, Root, Variable};
use crate::diag::Diagnostic;
use crate::engine::{Engine, Schemas};
use crate::install::{Access, InstalledProvider, Mode, Selections, Session};
use crate::provider::{Directory, Providers, RunSettings};
use crate::provisioner::Host;
use crate::value::{Marks, Value};

/// For the commands that have no `-parallelism`.
const PARALLELISM: usize = 10;

pub type Variables = BTreeMap<Name, Value>;
pub type Installed = BTreeMap<Provider, InstalledProvider>;

/// The root module, and what was given for its variables.
pub struct Project {
    pub root: Root,
    pub inputs: Inputs,
    pub workspace: String,
}

impl Project {
    pub fn read(context: &Context) -> Outcome<Self> {
        let (inputs, workspace) = (inputs(context)?, context.workspace()?);
        let root = Root::read(Options {
            dir: context.dir.clone(),
            confine: None,
            workspace: workspace.clone(),
            inputs: inputs.clone(),
        })?;
        Ok(Self { root, inputs, workspace })
    }

    /// Fails in a directory with no configuration, where a plan would destroy everything.
    pub fn require_files(&self, context: &Context) -> Result<(), Diagnostic> {
        if self.root.is_empty() {
            let summary = format!("{} has no configuration files", context.dir.display());
            return Err(Diagnostic::error(summary)
                .detail("To destroy everything that the state holds, run `furrow destroy`."));
        }
        Ok(())
    }

    /// The whole configuration, with the modules that `init` installed.
    pub fn load(&self, context: &Context) -> Outcome<Arc<Config>> {
        let config = self.root.load(&mut session(context, Mode::Frozen)?)?;
        context.ui.report(config.warnings.clone());
        Ok(Arc::new(config))
    }

    /// The values that were given, and those of required variables that the user gives when asked.
    pub fn ask_variables(&self, context: &Context) -> Outcome<Variables> {
        ask_variables(context, self.inputs.clone(), &self.root.module, |_| true)
    }
}

/// Every source of variables, in rising precedence.
pub fn inputs(context: &Context) -> Outcome<Inputs> {
    let mut inputs = Inputs::default();
    inputs.add_environment(context.environment.clone());
    inputs.add_automatic_files(&context.dir, None)?;
    with_flags(context, inputs)
}

pub fn with_flags(context: &Context, mut inputs: Inputs) -> Outcome<Inputs> {
    for input in &context.inputs {
        match input {
            Input::Assignment(text) => inputs.add_flag(text)?,
            Input::File(name) => inputs.add_file(&context.dir, name, None)?,
        }
    }
    Ok(inputs)
}

/// Resolves `inputs`, and asks for each required variable that is `wanted` and has no value. One
/// that gets no answer is left for the engine to report.
pub fn ask_variables(
    context: &Context,
    mut inputs: Inputs,
    root: &Module,
    wanted: impl Fn(&Variable) -> bool,
) -> Outcome<Variables> {
    let (given, warnings) = inputs.resolve(root)?;
    context.ui.report(warnings);
    let mut answered = false;
    for (name, variable) in &root.variables {
        if variable.default.is_some() || given.contains_key(name) || !wanted(variable) {
            continue;
        }
        let about = variable.description.as_ref().map(|text| format!("\n  {}", text.trim_end()));
        let question = format!("var.{name}{}\n  Enter a value", about.unwrap_or_default());
        let secret = variable.sensitive || variable.ephemeral;
        let Some(answer) = context.ui.ask(&question, secret) else { break };
        inputs.add_text(name, &answer, Marks::empty(), "the answer");
        answered = true;
    }
    Ok(if answered { inputs.resolve(root)?.0 } else { given })
}

pub fn session(context: &Context, mode: Mode) -> Outcome<Session> {
    session_after(context, Selections::read(context.data_dir())?, mode)
}

pub fn session_after(context: &Context, previous: Selections, mode: Mode) -> Outcome<Session> {
    let access = Access::Owner { aws: context.aws.clone() };
    let session = context.installer()?.session(&context.dir, access, previous, mode);
    Ok(session.with_data_dir(context.data_dir()))
}

/// The providers of a configuration, and `others` that only a state still needs.
pub fn requirements(
    config: Option<&Config>,
    others: BTreeSet<Provider>,
) -> BTreeMap<Provider, Constraint> {
    let declared = config.into_iter().flat_map(Config::required_providers);
    let mut all: BTreeMap<_, _> = declared.map(|(provider, it)| (provider, it.version)).collect();
    for provider in others {
        all.entry(provider).or_default();
    }
    all
}

/// Finds what `init` installed for those [`requirements`].
pub fn installed(
    context: &Context,
    config: Option<&Config>,
    others: BTreeSet<Provider>,
) -> Outcome<Installed> {
    let mut session = session(context, Mode::Frozen)?;
    let installed = session.providers(&requirements(config, others))?;
    context.ui.report(session.warnings().clone());
    Ok(installed)
}

pub fn providers(context: &Context, installed: &Installed) -> Outcome<Arc<dyn Providers>> {
    Ok(context.pool()?.run(RunSettings {
        binaries: installed.clone(),
        env: context.environment.clone(),
        tenant: String::new(),
        aws: context.aws.clone(),
        directory: Directory::Lasting(context.dir.clone()),
        isolation: None,
        traffic: None,
    }))
}

/// The schemas of the `installed` providers, and of the built-in one.
pub fn schemas(context: &Context, installed: &Installed) -> Outcome<Schemas> {
    let providers = providers(context, installed)?;
    let each =
        installed.keys().cloned().chain([Provider::builtin()]).map(async |provider| {
            providers.schema(&provider).await.map(|schema| (provider, schema))
        });
    Ok(context.wait(futures::future::try_join_all(each))??.into_iter().collect())
}

pub fn engine(
    context: &Context,
    config: Arc<Config>,
    variables: Variables,
    installed: &Installed,
) -> Outcome<Engine> {
    Ok(Engine {
        config,
        variables: Arc::new(variables),
        providers: providers(context, installed)?,
        dir: context.dir.clone(),
        confine: None,
        cwd: context.cwd.clone(),
        workspace: context.workspace()?,
        parallelism: PARALLELISM,
        memory_budget: None,
        provisioners: Host::local(&context.dir),
        observer: context.finish(async { Progress::start(context.ui.clone()) }),
        stop: context.ui.stop.clone(),
        interrupt: context.ui.stop.clone(),
    })
}
