//! A root module on disk, and where its calls lead.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::early::Early;
use super::files::{self, Disk};
use super::source::{join_path, leads_out};
use super::tree::{self, Call, Folder, Located, Origin};
use super::{
    Backend, Config, Constraint, Inputs, Module, ModuleLoader, ModuleRequest, ModuleSource, decode,
};
use crate::diag::{Diagnostic, Diagnostics, Source};
use crate::lang::Expr;
use crate::sandbox::SourceDir;
use crate::value::{Marks, Type, Value};

/// Where a root module is, and what its module sources and backend block may refer to.
#[derive(Clone, Default)]
pub struct Options {
    pub dir: PathBuf,
    /// A directory that local modules, links and file functions may not leave.
    pub confine: Option<Arc<SourceDir>>,
    /// `terraform.workspace`.
    pub workspace: String,
    pub inputs: Inputs,
}

/// The root module, before its calls are followed.
pub struct Root {
    pub module: Module,
    files: Vec<Arc<Source>>,
    warnings: Diagnostics,
    options: Options,
}

impl Root {
    /// A directory with no configuration files yields an empty module; see [`Root::is_empty`].
    pub fn read(options: Options) -> Result<Self, Diagnostics> {
        let disk = Disk { base: &options.dir, confine: options.confine.as_deref() };
        let files = disk.module_files(".")?;
        let (module, warnings) = decode::module(&files)?;
        Ok(Self { module, files, warnings, options })
    }

    /// Whether the directory has no configuration file.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.name.as_str())
    }

    /// Evaluates the `backend` block, if there is one.
    pub fn backend(&self) -> Result<Option<Backend>, Diagnostics> {
        self.module.evaluate_backend(&self.options)
    }

    /// Evaluates an expression of the root module that needs no provider.
    pub fn evaluate(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        Early::new(&self.module, None, &self.options).eval(expr)
    }

    /// Reads every module that is called, asking `loader` for those that are not local.
    pub fn load(&self, loader: &mut dyn ModuleLoader) -> Result<Config, Diagnostics> {
        let Self { module, files, warnings, options } = self;
        let mut origin = OnDisk { options, loader };
        tree::build(module.clone(), files, warnings.clone(), &mut origin, options)
    }
}

impl Module {
    /// Reads one module from file names and texts, without following its calls. Files in
    /// subfolders, and those that are not configuration, are passed over.
    pub fn from_files(files: &BTreeMap<String, String>) -> Result<Self, Diagnostics> {
        let names = files.keys().map(String::as_str).filter(|name| !name.contains('/'));
        let files: Vec<_> =
            files::configuration_files(names).map(|name| Source::new(name, &files[name])).collect();
        decode::module(&files).map(|(module, _)| module)
    }

    /// Evaluates the `backend` block without files, and without values for the variables.
    pub fn constant_backend(&self) -> Result<Option<Backend>, Diagnostics> {
        let confine = Some(SourceDir::complete("/nonexistent"));
        self.evaluate_backend(&Options { confine, ..Options::default() })
    }

    /// The settings of a backend that Furrow cannot use are left out. They may need a variable that
    /// only HCP Terraform sets, and a manifest can still override such a backend.
    fn evaluate_backend(&self, options: &Options) -> Result<Option<Backend>, Diagnostics> {
        let Some(block) = &self.backend else { return Ok(None) };
        let settings = match &*block.kind {
            "cloud" | "remote" => BTreeMap::new(),
            _ => Early::new(self, None, options).settings(&block.body)?,
        };
        Ok(Some(Backend { kind: block.kind.clone(), settings, span: block.span.clone() }))
    }
}

struct OnDisk<'a> {
    options: &'a Options,
    loader: &'a mut dyn ModuleLoader,
}

impl Origin for OnDisk<'_> {
    fn locate(&mut self, call: &Call<'_>) -> Result<Located, Diagnostics> {
        let source = text(call, &call.block.source_expr)?;
        let version = call.block.version_expr.as_ref().map(|it| text(call, it)).transpose()?;
        let version = version.unwrap_or(Value::NULL);
        let located = self.follow(call, source.as_str().unwrap_or_default(), version.as_str());
        if !(source.marks() | version.marks()).hides() {
            return Ok(located?);
        }
        // The error of a later reading would quote the folder's name.
        let Options { dir, confine, .. } = self.options;
        let disk = Disk { base: dir, confine: confine.as_deref() };
        located.and_then(|it| disk.list(&it.folder.dir).map(|_| it)).map_err(|error| {
            let summary = format!("Cannot load {}", call.path);
            let detail = "The cause is hidden, as the source comes from a Secret.".to_owned();
            Diagnostic { summary, detail, ..error }.into()
        })
    }

    fn files(&mut self, folder: &Folder) -> Result<Vec<Arc<Source>>, Diagnostics> {
        let Options { dir, confine, .. } = self.options;
        Disk { base: dir, confine: confine.as_deref() }.module_files(&folder.dir)
    }
}

impl OnDisk<'_> {
    fn follow(
        &mut self,
        call: &Call<'_>,
        source: &str,
        version: Option<&str>,
    ) -> Result<Located, Diagnostic> {
        let source: ModuleSource = source
            .parse()
            .map_err(|why| Diagnostic::error(format!("Invalid source for {}: {why}", call.path)))?;
        let version = match version.zip(call.block.version_expr.as_ref()) {
            Some((text, expr)) => constraint(text, &source).map_err(|it| it.at(expr.span()))?,
            None => Constraint::default(),
        };
        let folder = match &source {
            ModuleSource::Local(path) => self.local(call.folder, path)?,
            source => {
                let request = ModuleRequest { path: call.path, source, version: &version };
                let loaded = self.loader.load(&request)?;
                let dir = loaded.dir.strip_prefix(&self.options.dir).unwrap_or(&loaded.dir);
                let package = Some(self.options.dir.join(&loaded.package));
                Folder { dir: join_path(&dir.to_string_lossy(), ""), package }
            }
        };
        Ok(Located { source, version, folder })
    }

    fn local(&self, from: &Folder, path: &str) -> Result<Folder, Diagnostic> {
        let (base, dir) = (&self.options.dir, join_path(&from.dir, path));
        let Some(package) = &from.package else {
            if let Some(source) = &self.options.confine {
                let provided = source.provide(&base.join(&dir));
                provided.map_err(|why| {
                    Diagnostic::error(format!("Cannot read {path}: {why}")).transient()
                })?;
            }
            return Ok(Folder { dir: through_links(base, &dir).unwrap_or(dir), package: None });
        };
        if leads_out(&relative(package, &base.join(&dir))) {
            return Err(Diagnostic::error(format!("{path} leads out of the downloaded package")));
        }
        Ok(Folder { dir, package: Some(package.clone()) })
    }
}

/// A call's `source` or `version`: a string, or null.
fn text(call: &Call<'_>, expr: &Expr) -> Result<Value, Diagnostics> {
    let refuse = |why: String| {
        Diagnostic::error(format!("Invalid source or version for {}: {why}", call.path))
            .at(expr.span())
    };
    let value = call.scope.eval(expr)?;
    if value.deep_marks().intersects(Marks::SENSITIVE | Marks::EPHEMERAL) {
        return Err(refuse("it may be neither sensitive nor ephemeral".to_owned()).into());
    }
    Ok(value.convert(&Type::String).map_err(|why| refuse(why.to_string()))?)
}

fn constraint(text: &str, source: &ModuleSource) -> Result<Constraint, Diagnostic> {
    if !matches!(source, ModuleSource::Registry(_)) {
        return Err(Diagnostic::error("Only a registry's modules have a version")
            .detail("Remove it. For Git, put ?ref=TAG in the source."));
    }
    Constraint::for_module(text).map_err(|why| Diagnostic::error(format!("Invalid version: {why}")))
}

/// Where `dir` really is, if a link lies on the way: the CLIs give that as `path.module`.
fn through_links(base: &Path, dir: &str) -> Option<String> {
    let base = base.canonicalize().ok()?;
    let real = base.join(dir).canonicalize().ok()?;
    (Path::new(&join_path(base.to_str()?, dir)) != real).then(|| relative(&base, &real))
}

/// The way from one folder to another, without asking the file system.
fn relative(from: &Path, to: &Path) -> String {
    let [from, to] = [from, to].map(|path| join_path(&path.to_string_lossy(), ""));
    let [from, to] = [&from, &to].map(|path| path.split_terminator('/').collect::<Vec<_>>());
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    join_path(&"../".repeat(from.len() - shared), &to[shared..].join("/"))
}
