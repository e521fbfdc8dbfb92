//! Finds the files that a root module needs.
//!
//! A file's name can be computed, so this cannot be exact. It errs on the side of taking a file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use walkdir::{DirEntry, WalkDir};

use crate::config::{self, Module, ModuleSource, Root};
use crate::kubectl::{Error, Result, terminal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It lies beside a module.
    Possible,
    /// It is configuration, or the configuration names it or its folder.
    Certain,
}

/// All paths are absolute, and have no `..`.
pub struct Folder {
    pub root: PathBuf,
    /// The root module and the local ones that it calls, by directory.
    pub modules: BTreeMap<PathBuf, Module>,
    pub files: BTreeMap<PathBuf, Need>,
}

impl Folder {
    /// `also` are files that are needed besides, relative to `root`.
    pub fn read<'a>(root: PathBuf, also: impl Iterator<Item = &'a String>) -> Result<Self> {
        let mut folder = Self { modules: modules(&root)?, root, files: BTreeMap::new() };
        let dirs: Vec<PathBuf> = folder.modules.keys().cloned().collect();
        dirs.iter().for_each(|dir| folder.take(dir, Need::Possible));
        folder.files.extend(also.map(|name| (join(&folder.root, name), Need::Certain)));
        for (path, _) in folder.files.clone() {
            let dir = path.parent().unwrap_or(&path);
            let is_read = folder.files[&path] == Need::Certain && is_tfvars(&path)
                || is_configuration(&path) && folder.modules.contains_key(dir);
            if is_read {
                folder.files.insert(path.clone(), Need::Certain);
                folder.take_named(dir, &fs::read_to_string(&path).unwrap_or_default());
            }
        }
        Ok(folder)
    }

    /// The way from the root module to `path`.
    pub fn way_to(&self, path: &Path) -> String {
        let mut ancestors = self.root.ancestors().enumerate();
        let way = ancestors.find_map(|(up, dir)| Some((up, path.strip_prefix(dir).ok()?)));
        let (up, down) = way.unwrap_or((0, path));
        format!("{}{}", "../".repeat(up), down.display())
    }

    /// Takes whatever the strings in `text`, a file of the module in `dir`, name on disk.
    fn take_named(&mut self, dir: &Path, text: &str) {
        static PATH: LazyLock<Regex> = LazyLock::new(|| {
            let start =
                r#"\$\{path\.(?<base>module|root|cwd)\}/|(?<call>file\w*\((pathexpand\()?)?""#;
            Regex::new(&format!(r#"(?:{start})(?<path>[^"$%*\s]*( [^"$%*\s]+)*)"#))
                .expect("it is valid")
        });
        for found in PATH.captures_iter(text) {
            let (path, base) = (&found["path"], found.name("base").map(|it| it.as_str()));
            if base.is_none() && path.starts_with(['/', '~']) && found.name("call").is_some() {
                terminal::warn(format_args!(
                    "{path} is read from this machine. Supply it with spec.filesFrom, and \
                     change the path"
                ));
            }
            if path.starts_with('/') || base.is_none() && path.chars().all(|c| "./".contains(c)) {
                continue;
            }
            if Path::new(path).ancestors().any(is_private) {
                continue;
            }
            let is_whole = !text[found.get_match().end()..].starts_with(['$', '%', '*']);
            let (path, need) = match path.rsplit_once('/') {
                _ if is_whole => (path, Need::Certain),
                Some((folder, _)) => (folder, Need::Possible),
                None => continue,
            };
            // A plain string may be put after either.
            for (from, name) in [(dir.to_owned(), "module"), (self.root.clone(), "root")] {
                let path = join(&from, path);
                let applies = base.is_none_or(|it| (it == "module") == (name == "module"));
                if applies && path.exists() && !self.modules.contains_key(&path) {
                    self.take(&path, need);
                }
            }
        }
    }

    /// Takes a file, or the files under a folder.
    fn take(&mut self, path: &Path, need: Need) {
        let is_wanted = |entry: &DirEntry| {
            let is_taken_whole = entry.depth() == 0 || need == Need::Certain;
            !is_private(entry.path()) && (is_taken_whole || !is_clutter(entry))
        };
        for entry in WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_wanted) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    let known = self.files.entry(entry.into_path()).or_insert(need);
                    *known = need.max(*known);
                }
                Ok(_) => {}
                Err(error) => terminal::warn(format_args!("left out: {error}")),
            }
        }
    }
}

fn modules(root: &Path) -> Result<BTreeMap<PathBuf, Module>> {
    let (mut modules, mut next) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(dir) = next.pop() {
        if modules.contains_key(&dir) {
            continue;
        }
        let failed =
            |why: &dyn std::fmt::Display| Error::new(format!("in {}: {why}", dir.display()));
        let read = Root::read(config::Options { dir: dir.clone(), ..Default::default() });
        let read = read.map_err(|diagnostics| failed(&diagnostics))?;
        if read.is_empty() && dir == root {
            return Err(failed(&"there is no .tf file"));
        }
        for call in read.module.calls.values() {
            let source = call.source_expr.constant().ok();
            match source.as_ref().and_then(|it| it.as_str()?.parse().ok()) {
                Some(ModuleSource::Local(path)) => next.push(join(&dir, &path)),
                Some(_) => {}
                None => terminal::warn(format_args!(
                    "the source of module {:?} is computed. If it is local, check that its \
                     files are there",
                    &*call.name
                )),
            }
        }
        modules.insert(dir, read.module);
    }
    Ok(modules)
}

/// What no manifest may hold, whatever names it.
fn is_private(path: &Path) -> bool {
    let name = name(path);
    name.contains(".tfstate") || [".git", ".terraform", ".terragrunt-cache"].contains(&&*name)
}

/// What lies beside modules, and is no part of them.
fn is_clutter(entry: &DirEntry) -> bool {
    let name = name(entry.path()).to_lowercase();
    if entry.file_type().is_dir() {
        // Another module, such as an example. If it is called, it is taken in its own right.
        let mut inside = fs::read_dir(entry.path()).into_iter().flatten().flatten();
        return name.starts_with('.') || inside.any(|it| is_configuration(&it.path()));
    }
    name.starts_with('.') && name != ".terraform.lock.hcl"
        || ["readme", "license", "changelog"].iter().any(|it| name.starts_with(it))
        || ["~", ".tfplan", ".tftest.hcl", "crash.log"].iter().any(|it| name.ends_with(it))
}

pub fn is_configuration(path: &Path) -> bool {
    let name = name(path);
    [".tf", ".tofu"].iter().any(|it| name.trim_end_matches(".json").ends_with(it))
}

pub fn is_tfvars(path: &Path) -> bool {
    name(path).trim_end_matches(".json").ends_with(".tfvars")
}

pub fn name(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// Links are not followed: the manifest has a copy in the place of each.
pub fn join(dir: &Path, way: &str) -> PathBuf {
    let mut path = dir.to_owned();
    for step in Path::new(way).components() {
        match step {
            Component::ParentDir => drop(path.pop()),
            Component::CurDir => {}
            step => path.push(step),
        }
    }
    path
}
