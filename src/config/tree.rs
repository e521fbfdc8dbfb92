//! Follows module calls, and checks what lies between modules.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use super::early::Early;
use super::providers::{self, Caller};
use super::snapshot::Snapshot;
use super::{Config, Constraint, Module, ModuleCall, ModuleSource, Options, decode};
use crate::addr::{ModulePath, Name, Target};
use crate::diag::{Diagnostic, Diagnostics, Source, closest};

const MAX_DEPTH: usize = 32;

/// Counted over all calls, since a few small modules that each call the next twice make millions.
const MAX_BLOCKS: usize = 500_000;

/// Where modules come from: the disk, or a snapshot.
pub(super) trait Origin {
    fn locate(&mut self, call: &Call<'_>) -> Result<Located, Diagnostics>;
    fn files(&mut self, folder: &Folder) -> Result<Vec<Arc<Source>>, Diagnostics>;
}

pub(super) struct Call<'a> {
    /// Of the module that is called.
    pub path: &'a ModulePath,
    pub block: &'a ModuleCall,
    /// The caller's.
    pub folder: &'a Folder,
    pub scope: &'a Early<'a>,
}

pub(super) struct Located {
    pub source: ModuleSource,
    pub version: Constraint,
    pub folder: Folder,
}

pub(super) struct Folder {
    /// As in [`Module::dir`].
    pub dir: String,
    /// The downloaded package that the folder lies in.
    pub package: Option<PathBuf>,
}

impl Folder {
    pub fn root() -> Self {
        Self { dir: ".".to_owned(), package: None }
    }
}

struct Tree<'a> {
    origin: &'a mut dyn Origin,
    options: &'a Options,
    /// Each folder is read once, however often it is called. `None` if it has errors.
    folders: HashMap<String, Option<Module>>,
    modules: BTreeMap<ModulePath, Module>,
    snapshot: Snapshot,
    blocks: usize,
    problems: Diagnostics,
}

/// A limit is passed, and has been reported.
struct TooLarge;

/// Builds the tree under `root`, which was decoded from `files` with `warnings`.
pub(super) fn build(
    root: Module,
    files: &[Arc<Source>],
    warnings: Diagnostics,
    origin: &mut dyn Origin,
    options: &Options,
) -> Result<Config, Diagnostics> {
    let mut tree = Tree {
        origin,
        options,
        folders: HashMap::new(),
        modules: BTreeMap::new(),
        snapshot: Snapshot::default(),
        blocks: 0,
        problems: warnings,
    };
    tree.snapshot.add_folder(".", files);
    let complete = tree.visit(root, &Folder::root(), None).is_ok() && !tree.problems.has_errors();
    let Tree { modules, snapshot, mut problems, .. } = tree;
    let mut config = Config { modules, snapshot, warnings: Diagnostics::new() };
    if complete {
        problems.extend(misplaced(&config).chain(still_declared(&config)));
        bind_imports(&mut config, &mut problems);
    }
    match problems.deduplicated() {
        problems if problems.has_errors() => Err(problems),
        warnings => Ok(Config { warnings, ..config }),
    }
}

impl Tree<'_> {
    fn visit(
        &mut self,
        mut module: Module,
        folder: &Folder,
        caller: Option<(&Caller<'_>, &Early<'_>)>,
    ) -> Result<(), TooLarge> {
        let visible = providers::resolve(&mut module, caller.map(|it| it.0), &mut self.problems);
        let scope = Early::new(&module, caller.map(|(it, scope)| (scope, it.call)), self.options);
        let mut sources = Vec::new();
        for block in module.calls.values() {
            let path = module.path.child(block.name.clone());
            self.check_limits(&path, block)?;
            let call = Call { path: &path, block, folder, scope: &scope };
            let Some((child, located)) = self.open(&call) else { continue };
            let constrains = block.repetition.expr().is_some() || !block.depends_on.is_empty();
            let constrained_by =
                constrains.then_some(block).or(caller.and_then(|(it, _)| it.constrained_by));
            let caller = Caller { module: &module, call: block, visible: &visible, constrained_by };
            self.visit(child, &located.folder, Some((&caller, &scope)))?;
            sources.push((block.name.clone(), located));
        }
        drop(scope);
        for (name, Located { source, version, .. }) in sources {
            let call = module.calls.get_mut(&name).expect("the name came from these calls");
            (call.source, call.version) = (Some(source), version);
        }
        self.modules.insert(module.path.clone(), module);
        Ok(())
    }

    fn check_limits(&mut self, path: &ModulePath, call: &ModuleCall) -> Result<(), TooLarge> {
        let error = if path.calls().len() > MAX_DEPTH {
            Diagnostic::error(format!("Modules are nested more than {MAX_DEPTH} deep"))
                .detail("Does one call itself, directly or through others?")
        } else if self.blocks > MAX_BLOCKS {
            Diagnostic::error(format!("The configuration has more than {MAX_BLOCKS} blocks"))
                .detail("A module's blocks count once for each call.")
        } else {
            return Ok(());
        };
        self.problems.push(error.at(&call.span));
        Err(TooLarge)
    }

    fn open(&mut self, call: &Call<'_>) -> Option<(Module, Located)> {
        self.blocks += 1 + call.block.arguments.len();
        let located = self.origin.locate(call).map_err(|problems| at_source(problems, call));
        let located = self.problems.keep(located)?;
        self.snapshot.add_call(call.path, &located);
        let dir = &located.folder.dir;
        if !self.folders.contains_key(dir) {
            let module = self.read(&located.folder).map_err(|problems| at_source(problems, call));
            self.folders.insert(dir.clone(), self.problems.keep(module));
        }
        let child =
            Module { path: call.path.clone(), dir: dir.clone(), ..self.folders[dir].clone()? };
        self.blocks += size(&child);
        self.problems.extend(check_arguments(call.block, &child));
        Some((child, located))
    }

    fn read(&mut self, folder: &Folder) -> Result<Module, Diagnostics> {
        let files = self.origin.files(folder)?;
        self.snapshot.add_folder(&folder.dir, &files);
        let (module, warnings) = decode::module(&files)?;
        self.problems.extend(warnings);
        Ok(module)
    }
}

fn at_source(problems: Diagnostics, call: &Call<'_>) -> Diagnostics {
    problems.into_iter().map(|it| it.or_at(call.block.source_expr.span())).collect()
}

fn size(it: &Module) -> usize {
    let values = it.variables.len() + it.locals.len() + it.outputs.len() + it.checks.len();
    let statements = it.moved.len() + it.removed.len() + it.imports.len();
    values + statements + it.resources.len() + it.providers.len() + it.requirements.len()
}

fn check_arguments(call: &ModuleCall, child: &Module) -> Vec<Diagnostic> {
    let unset = || child.variables.values().filter(|it| !call.arguments.contains_key(&it.name));
    let unset_names = || unset().map(|variable| &variable.name);
    let unknown = || call.arguments.iter().filter(|(name, _)| !child.variables.contains_key(*name));
    let mut problems = Vec::from_iter(unknown().map(|(name, argument)| {
        Diagnostic::error(format!("module.{} has no variable \"{name}\"", call.name))
            .suggest(name, unset_names())
            .at(&argument.span)
    }));
    // A misspelt argument is one mistake, not a stray and a missing one.
    let meant: Vec<&Name> =
        unknown().filter_map(|(name, _)| closest(name, unset_names())).collect();
    let missing = unset().filter(|it| it.default.is_none() && !meant.contains(&&it.name));
    problems.extend(missing.map(|variable| {
        Diagnostic::error(format!("module.{} needs a value for \"{}\"", call.name, variable.name))
            .detail(format!("The variable at {} has no default.", variable.span))
            .at(&call.span)
    }));
    problems
}

/// What only the root module may hold, and what only a child may.
fn misplaced(config: &Config) -> impl Iterator<Item = Diagnostic> {
    let ephemeral = config.root().outputs.values().filter(|output| output.ephemeral).map(|it| {
        Diagnostic::error(format!("The root module's output \"{}\" is ephemeral", it.name))
            .detail("Its outputs are kept in the state, so only a child's can be.")
            .at(&it.span)
    });
    let children = config.modules.values().filter(|module| !module.path.is_root());
    ephemeral.chain(children.flat_map(|module| {
        let imports = module.imports.iter().map(|it| {
            Diagnostic::error("Only the root module can import")
                .detail("Move it there.")
                .at(&it.span)
        });
        imports.chain(module.backend.iter().map(|it| {
            let warning = Diagnostic::warning("This backend is not used");
            warning.detail("Only the root module's counts.").at(&it.span)
        }))
    }))
}

fn still_declared(config: &Config) -> impl Iterator<Item = Diagnostic> {
    let all =
        config.modules.values().flat_map(|it| it.removed.iter().map(move |block| (it, block)));
    all.filter_map(|(module, removed)| {
        let below = removed.from.module().path();
        let path: ModulePath = module.path.calls().iter().chain(below.calls()).cloned().collect();
        let span = match &removed.from {
            Target::Module(_) => &config.call(&path)?.span,
            Target::Resource(it) => &config.resource(&it.resource.in_module(&path))?.span,
            Target::Instance(_) => return None,
        };
        let error = Diagnostic::error(format!("{} is removed, but still declared", removed.from));
        Some(error.detail(format!("Delete its block at {span}, or this one.")).at(&removed.span))
    })
}

/// An object is imported through the provider configuration of its resource.
fn bind_imports(config: &mut Config, problems: &mut Diagnostics) {
    let mut imports = config.root().imports.clone();
    for import in &mut imports {
        let Some(resource) = config.resource(&import.to) else { continue };
        if import.provider_name.is_some() && import.provider != resource.provider {
            let error = Diagnostic::error(format!("{} has another provider", import.to));
            let detail = "Remove \"provider\" here: the resource's own block decides.";
            problems.push(error.detail(detail).at(&import.span));
        }
        import.provider = resource.provider.clone();
    }
    config.modules.entry(ModulePath::root()).or_default().imports = imports;
}
