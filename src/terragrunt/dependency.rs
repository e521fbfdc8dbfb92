//! `dependency` and `dependencies`: other units, their outputs, and mocks in the place of those.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::block::Settings;
use super::scope::{FileScope, object_along};
use super::tree::{Strategy, Tree, located};
use super::{Command, FILE_NAME, Result, merge, remote_state};
use crate::addr::Name;
use crate::diag::Diagnostic;
use crate::lang::functions::clean_path;
use crate::value::Value;

const ALLOWED_COMMANDS: &str = "mock_outputs_allowed_terraform_commands";
const MERGE_STRATEGY: &str = "mock_outputs_merge_strategy_with_state";
/// The older way to say that the strategy is `shallow`.
const MERGE: &str = "mock_outputs_merge_with_state";

/// The folders of the units that this one comes after.
pub(super) fn folders(tree: &Tree<'_>) -> Result<BTreeSet<PathBuf>> {
    let mut paths = paths(tree)?;
    for name in names(tree)? {
        let block = merged(tree, &name)?;
        if block.flag("enabled")? != Some(false) {
            paths.push(block.required("config_path")?);
        }
    }
    Ok(paths.iter().map(|path| unit_at(tree, path).0).collect())
}

/// The paths in the `dependencies` blocks of all files.
pub(super) fn paths(tree: &Tree<'_>) -> Result<Vec<String>> {
    tree.merged(own_paths, |parent, child, _| Ok([parent, child].concat()))
}

pub(super) fn own_paths(scope: FileScope<'_>) -> Result<Vec<String>> {
    let Some(block) = scope.file.content.blocks_of("dependencies").next() else {
        return Ok(Vec::new());
    };
    let settings = scope.block(block)?;
    settings.allow(&["paths"]).and_then(|()| settings.texts("paths"))
}

/// What `dependency` stands for, as far as `path` leads into it.
pub(super) fn values(tree: &Tree<'_>, path: &[Name]) -> Result<Value> {
    object_along(path, names(tree)?, |name, _| {
        if let Some(known) = tree.dependencies.borrow().get(name) {
            return Ok(known.clone());
        }
        let block = merged(tree, name)?;
        let outputs = outputs(tree, &block).map_err(|it| located(it, &block.span))?;
        let value = Value::object(outputs.map(|outputs| ("outputs", outputs)));
        tree.dependencies.borrow_mut().insert(name.into(), value.clone());
        Ok(value)
    })
}

fn names(tree: &Tree<'_>) -> Result<BTreeSet<Name>> {
    let own = |scope: FileScope<'_>| {
        let mut names = BTreeSet::new();
        for block in scope.file.content.blocks_of("dependency") {
            if !names.insert(block.labels[0].text.clone()) {
                let error = Diagnostic::error("Two \"dependency\" blocks have the same label");
                return Err(error.at(&block.span).into());
            }
        }
        Ok(names)
    };
    tree.merged(own, |parent, child, _| Ok(&parent | &child))
}

fn merged(tree: &Tree<'_>, name: &str) -> Result<Settings> {
    let own = |scope: FileScope<'_>| {
        let mut blocks = scope.file.content.blocks_of("dependency");
        blocks.find(|it| *it.labels[0].text == *name).map(|it| scope.block(it)).transpose()
    };
    let block = tree.merged(own, |parent, child, strategy| {
        Ok(match (parent, child) {
            (Some(mut parent), Some(child)) if strategy == Strategy::Deep => {
                for (name, mut setting) in child.values {
                    if let Some(below) = parent.values.get(&name) {
                        setting.value = merge::deeply(&below.value, setting.value);
                    }
                    parent.values.insert(name, setting);
                }
                Some(parent)
            }
            (parent, child) => child.or(parent),
        })
    })?;
    let block = block.expect("the name was found in the same files");
    let plain = ["config_path", "enabled", "skip_outputs", "mock_outputs"];
    block.allow(&[&plain[..], &[ALLOWED_COMMANDS, MERGE_STRATEGY, MERGE]].concat())?;
    Ok(block)
}

/// `None` if the block asks for no outputs and has no mocks.
fn outputs(tree: &Tree<'_>, block: &Settings) -> Result<Option<Value>> {
    let (command, allowed) = (tree.evaluation.command, block.texts(ALLOWED_COMMANDS)?);
    let is_enabled = block.flag("enabled")? != Some(false);
    let may_mock =
        !is_enabled || allowed.is_empty() || allowed.iter().any(|it| it == command.name());
    let mocks = block.values.get("mock_outputs").filter(|_| may_mock).map(|it| &it.value);
    // A run that may apply sees which outputs are mocked, but never a mock's value.
    let shows_mocks = matches!(command, Command::Output | Command::Plan);
    if !is_enabled || block.flag("skip_outputs")? == Some(true) {
        let none = Value::object::<Name>([]);
        return Ok(mocks.map(|mocks| filled_in(&none, mocks, Strategy::Shallow, shows_mocks)));
    }
    let strategies = [
        ("no_merge", Strategy::NoMerge),
        ("shallow", Strategy::Shallow),
        ("deep_map_only", Strategy::Deep),
    ];
    let strategy = match block.flag(MERGE)? {
        Some(true) if !block.values.contains_key(MERGE_STRATEGY) => Strategy::Shallow,
        _ => block.choice(MERGE_STRATEGY, &strategies)?,
    };
    let real = real_outputs(tree, block)?;
    let is_applied = !real.children().is_empty();
    match mocks.filter(|_| !is_applied || strategy != Strategy::NoMerge) {
        Some(mocks) => Ok(Some(filled_in(&real, mocks, strategy, shows_mocks))),
        None if is_applied => Ok(Some(real)),
        None => {
            let summary = format!("The dependency \"{}\" has no outputs yet", block.name);
            let detail = format!("Apply the unit in {} first.", block.required("config_path")?);
            Err(Diagnostic::error(summary).detail(detail).transient().into())
        }
    }
}

fn real_outputs(tree: &Tree<'_>, block: &Settings) -> Result<Value> {
    let (dir, path) = unit_at(tree, &block.required("config_path")?);
    let other = Tree::open(tree.evaluation, &path, &dir)?;
    tree.evaluation.host.outputs(&dir, &remote_state::backend_of(&other)?, other.role.as_ref())
}

/// The folder and the file that a `config_path` leads to.
fn unit_at(tree: &Tree<'_>, config_path: &str) -> (PathBuf, PathBuf) {
    let path = clean_path(&tree.own.dir().join(config_path));
    match path.parent().filter(|_| config_path.ends_with(".hcl")) {
        Some(dir) => (dir.into(), path.clone()),
        None => (path.clone(), path.join(FILE_NAME)),
    }
}

/// The real outputs, and the mocks that they lack. `Deep` also fills in the maps among them.
fn filled_in(real: &Value, mocks: &Value, strategy: Strategy, shows_mocks: bool) -> Value {
    let filled = merge::entries(mocks).map(|(name, mock)| {
        let value = match real.get(&name) {
            None if shows_mocks => mock,
            None => Value::DYNAMIC,
            Some(map) if strategy == Strategy::Deep && map.as_entries().is_some() => {
                // Even the key of a mock could reach a plan, so a map that has one is unknown.
                let map = filled_in(map, &mock, strategy, shows_mocks);
                if map.is_wholly_known() { map } else { Value::DYNAMIC }
            }
            Some(value) => value.clone(),
        };
        (name, value)
    });
    merge::values(real, &Value::object(filled), Strategy::Shallow).with_marks(real.marks())
}
