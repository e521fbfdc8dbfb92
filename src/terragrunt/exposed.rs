//! A configuration as an object, which `include.NAME` and `read_terragrunt_config` give.

use super::block::Settings;
use super::merge::{
    attribute, by_name, entries, inputs, own_attribute, own_inputs, own_terraform, terraform,
};
use super::scope::{FileScope, object_along};
use super::tree::Tree;
use super::{Result, dependency, generate, remote_state};
use crate::addr::Name;
use crate::value::Value;

/// The parts that `include.NAME` and `read_terragrunt_config` give, besides [`TEXTS`].
const PARTS: [&str; 10] = [
    "locals",
    "inputs",
    "terraform",
    "remote_state",
    "generate",
    "dependency",
    "dependencies",
    "feature",
    "iam_assume_role_duration",
    "prevent_destroy",
];
/// The parts that are empty texts if no file sets them.
const TEXTS: [&str; 7] = [
    "download_dir",
    "iam_assume_role_session_name",
    "iam_role",
    "iam_web_identity_token",
    "terraform_binary",
    "terraform_version_constraint",
    "terragrunt_version_constraint",
];
/// The parts that are absent if no file sets them. Any other is null then.
const OPTIONAL: [&str; 3] = ["terraform", "remote_state", "prevent_destroy"];

/// What `include.NAME` stands for, as far as `path` leads into it.
pub(super) fn included(scope: FileScope<'_>, path: &[Name]) -> Result<Value> {
    parts(path, |part, path| match part {
        "locals" | "dependency" | "feature" => unmerged(scope, part, path),
        "inputs" if scope.file.content.attribute(part).is_some() => own_inputs(scope),
        "terraform" => Ok(own_terraform(scope)?.to_object()),
        "remote_state" => Ok(remote_state::own(scope)?.map_or(Value::NULL, |it| it.to_object())),
        "generate" => Ok(by_name(&generate::own(scope)?)),
        "dependencies" => Ok(paths_object(dependency::own_paths(scope)?)),
        _ => Ok(value_in(&own_attribute(scope, part)?)),
    })
}

/// What `read_terragrunt_config` gives.
pub(super) fn whole(tree: &Tree<'_>) -> Result<Value> {
    parts(&[], |part, path| match part {
        "locals" | "dependency" | "feature" => unmerged(tree.own_scope(), part, path),
        "inputs" if !attribute(tree, part)?.values.is_empty() => inputs(tree),
        "terraform" => Ok(terraform(tree)?.to_object()),
        "remote_state" => Ok(remote_state::merged(tree)?.map_or(Value::NULL, |it| it.to_object())),
        "generate" => Ok(by_name(&generate::merged(tree)?)),
        "dependencies" => Ok(paths_object(dependency::paths(tree)?)),
        _ => Ok(value_in(&attribute(tree, part)?)),
    })
}

/// An object of all the parts. `value` gives null for one that is not set.
fn parts(path: &[Name], value: impl Fn(&str, &[Name]) -> Result<Value>) -> Result<Value> {
    let all = object_along(path, PARTS.into_iter().chain(TEXTS), value)?;
    Ok(Value::object(entries(&all).filter_map(|(name, value)| match value.is_null() {
        true if OPTIONAL.contains(&&*name) => None,
        true if TEXTS.contains(&&*name) => Some((name, "".into())),
        _ => Some((name, value)),
    })))
}

fn unmerged(scope: FileScope<'_>, part: &str, path: &[Name]) -> Result<Value> {
    match part {
        "locals" if scope.file.locals.is_empty() => Ok(Value::NULL),
        "locals" => scope.locals(path),
        "dependency" => dependency::values(scope.tree, path),
        _ => Ok(by_name([])),
    }
}

/// The value of the top-level argument that `settings` were read for, or null.
fn value_in(settings: &Settings) -> Value {
    settings.values.get(&settings.name).map_or(Value::NULL, |it| it.value.clone())
}

fn paths_object(paths: Vec<String>) -> Value {
    let list = Value::strings(paths.iter().map(String::as_str));
    if paths.is_empty() { Value::NULL } else { Value::object([("paths", list)]) }
}
