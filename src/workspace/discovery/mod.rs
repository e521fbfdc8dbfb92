//! Finds the root modules and Terragrunt units in a checkout, and the Workspaces that a Repository's
//! rules make of them. It reads only the checkout, and it blocks.

mod folder;
mod rule;
mod template;
#[cfg(test)]
mod tests;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use walkdir::WalkDir;

pub use self::folder::{Folder, Sketch};
use self::rule::Rule;
pub use self::rule::with_digest;
use crate::api::{Credentials, Failure, Reason, RepositorySpec, WorkspaceSpec};
use crate::config::has_module;
use crate::sandbox::{SourceDir, Withheld};
use crate::terragrunt::FILE_NAME;

/// The path of the top of a repository.
pub const TOP: &str = ".";
const MAX_WORKSPACES: usize = 2000;

#[derive(Default)]
pub struct Discovery {
    pub found: Vec<Found>,
    pub skipped: Vec<Skipped>,
}

/// A Workspace that a rule asks for.
#[derive(Clone)]
pub struct Found {
    /// The name for a new Workspace. One that exists keeps its own.
    pub name: String,
    pub path: String,
    pub variant: Option<String>,
    pub labels: BTreeMap<String, String>,
    /// The whole spec, as the manifest has it. It parses as a Workspace's.
    pub spec: Map<String, Value>,
    pub pull_request_credentials: Option<Credentials>,
    /// It is equal for two that name the same state. It is absent if only a run can tell.
    pub state: Option<String>,
    pub sketch: Sketch,
}

#[derive(Clone)]
pub struct Skipped {
    pub path: String,
    /// A sentence without its full stop.
    pub reason: String,
    /// The folder may well be a root, so a Workspace that it has stays as it is.
    pub is_error: bool,
}

/// `name` is the Repository's, and `top` is the absolute path of the checkout.
pub fn discover(name: &str, spec: &RepositorySpec, top: &Path) -> Result<Discovery, Failure> {
    let rules = spec.workspaces.iter().enumerate().map(|(index, rule)| {
        Rule::new(name, spec, rule)
            .map_err(|it| it.context(format_args!("spec.workspaces[{index}]")))
    });
    let (rules, source) = (rules.collect::<Result<Vec<_>, _>>()?, SourceDir::complete(top));
    let (mut discovery, paths) = (Discovery::default(), folders_with_configuration(top)?);
    // Most repositories need no look at the folders that no rule matches.
    let users = LazyCell::new(|| {
        let uses = |path| folder::uses_of(&source, &dir_of(top, path)).into_iter();
        let uses = paths.iter().flat_map(|path| uses(path).map(move |used| (used, path)));
        BTreeMap::<PathBuf, &String>::from_iter(uses)
    });
    for path in &paths {
        let (dir, mut skip) = (dir_of(top, path), |reason, is_error| {
            discovery.skipped.push(Skipped { path: path.clone(), reason, is_error })
        });
        if let Some(withheld) = Withheld::on_the_way_to(&dir) {
            skip(withheld.to_string(), true);
            continue;
        }
        let Some(rule) = rules.iter().find(|rule| rule.matches(path)) else {
            if rules.iter().any(|rule| rule.lists(path)) {
                skip("The rule excludes it".into(), false);
            }
            continue;
        };
        let folder = match Folder::read(&source, &dir) {
            Ok(folder) => folder,
            Err(problems) => {
                skip(format!("It cannot be read: {problems}"), true);
                continue;
            }
        };
        // A file that only other units include often has the name of a unit's own.
        let may_be_part = folder.backend.is_none() && rule.names_state()
            || folder.unit.as_ref().is_some_and(|unit| unit.includes.is_empty());
        match folder.backend.as_deref() {
            _ if may_be_part && users.contains_key(&dir) => {
                skip(format!("It is no root, because {} uses it", users[&dir]), false);
            }
            None if !rule.names_state() => {
                skip("It has no backend in its HCL, its Terragrunt or the template".into(), false);
            }
            Some(kind) if kind != "s3" && !rule.names_state() => {
                skip(
                    format!("Its backend is {kind:?}, and the template names no state in S3"),
                    false,
                );
            }
            _ => match rule.workspaces(path, &dir, &folder) {
                Ok(found) if found.is_empty() => {
                    skip("No file matches each.varFiles".into(), false)
                }
                Ok(found) => discovery.found.extend(found),
                Err(reason) => skip(reason, true),
            },
        }
        if discovery.found.len() > MAX_WORKSPACES {
            return Err(Reason::InvalidSpec.because(format!(
                "The rules make more than {MAX_WORKSPACES} Workspaces. Divide them among several Repositories"
            )));
        }
    }
    Ok(discovery)
}

impl Found {
    pub fn parsed_spec(&self) -> WorkspaceSpec {
        serde_json::from_value(self.spec.clone().into()).expect("it parsed when it was found")
    }
}

impl Discovery {
    /// Whether an error leaves it open if the folder at `path` is still a root.
    pub fn is_in_doubt(&self, path: &str, top: &Path) -> bool {
        self.skipped.iter().any(|it| it.is_error && it.path == path)
            || Withheld::on_the_way_to(&dir_of(top, path)).is_some()
    }
}

/// The paths of the folders that have a module or a `terragrunt.hcl`, and of the submodules that could
/// not be fetched, in order. Hidden folders and links are passed over.
pub fn folders_with_configuration(top: &Path) -> Result<Vec<String>, Failure> {
    let is_visible = |it: &walkdir::DirEntry| {
        it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut paths = Vec::new();
    for entry in WalkDir::new(top).into_iter().filter_entry(is_visible) {
        let entry = entry
            .map_err(|it| Reason::InputMissing.caused_by(it).context("cannot list the folders"))?;
        let (dir, is_dir) = (entry.path(), entry.file_type().is_dir());
        let counts = match is_dir {
            true => {
                dir.join(FILE_NAME).symlink_metadata().is_ok()
                    || has_module(dir, None).unwrap_or(true)
            }
            false => {
                entry.path_is_symlink()
                    && Withheld::on_the_way_to(dir).is_some_and(|it| it.may_pass())
            }
        };
        let path = entry.relative_path().to_string_lossy();
        paths.extend(counts.then(|| if path.is_empty() { TOP.into() } else { path.into_owned() }));
    }
    paths.sort();
    Ok(paths)
}

pub fn dir_of(top: &Path, path: &str) -> PathBuf {
    if path == TOP { top.into() } else { top.join(path) }
}
