//! The parts of a configuration: as one file has them, and merged over the unit's includes.

use std::collections::BTreeMap;

use super::block::{Settings, check_known};
use super::file::unsupported;
use super::scope::{FileScope, object_along};
use super::tree::{Strategy, Tree};
use super::{Result, dependency, generate, remote_state};
use crate::addr::Name;
use crate::diag::{Diagnostic, Diagnostics};
use crate::value::Value;

/// The parts that `include.NAME` and `read_terragrunt_config` give.
const PARTS: [&str; 7] =
    ["locals", "inputs", "terraform", "remote_state", "generate", "iam_role", "dependency"];

/// The `terraform` block.
pub(super) struct Terraform {
    pub settings: Settings,
    pub extra_arguments: Vec<Settings>,
    /// Each comes with the type of its block.
    pub hooks: Vec<(Name, Settings)>,
}

/// Settings that hold nothing but the top-level argument `name`, if any file sets it.
pub(super) fn attribute(tree: &Tree<'_>, name: &str) -> Result<Settings> {
    tree.merged(|scope| own_attribute(scope, name), |parent, child, _| Ok(overlaid(parent, child)))
}

pub(super) fn inputs(tree: &Tree<'_>) -> Result<Value> {
    tree.merged(own_inputs, |parent, child, strategy| Ok(values(&parent, &child, strategy)))
}

pub(super) fn terraform(tree: &Tree<'_>) -> Result<Terraform> {
    tree.merged(own_terraform, |parent, child, _| {
        Ok(Terraform {
            settings: overlaid(parent.settings, child.settings),
            extra_arguments: by_key(parent.extra_arguments, child.extra_arguments, |it| {
                it.name.clone()
            }),
            hooks: by_key(parent.hooks, child.hooks, |(ty, it)| (ty.clone(), it.name.clone())),
        })
    })
}

/// What `include.NAME` stands for, as far as `path` leads into it.
pub(super) fn exposed(scope: FileScope<'_>, path: &[Name]) -> Result<Value> {
    object_along(path, PARTS, |part, path| match part {
        "locals" => scope.locals(path),
        "inputs" => own_inputs(scope),
        "terraform" => Ok(own_terraform(scope)?.settings.to_object()),
        "remote_state" => Ok(remote_state::own(scope)?.map_or(Value::NULL, |it| it.to_object())),
        "generate" => Ok(by_name(&generate::own(scope)?)),
        "dependency" => dependency::values(scope.tree, path),
        _ => Ok(own_attribute(scope, part)?.to_object().get(part).cloned().unwrap_or("".into())),
    })
}

/// What `read_terragrunt_config` gives.
pub(super) fn whole(tree: &Tree<'_>) -> Result<Value> {
    object_along(&[], PARTS, |part, _| match part {
        "locals" => tree.own_scope().locals(&[]),
        "inputs" => inputs(tree),
        "terraform" => Ok(terraform(tree)?.settings.to_object()),
        "remote_state" => Ok(remote_state::merged(tree)?.map_or(Value::NULL, |it| it.to_object())),
        "generate" => Ok(by_name(&generate::merged(tree)?)),
        "dependency" => dependency::values(tree, &[]),
        _ => Ok(tree.role.as_ref().map_or("", |role| &role.arn).into()),
    })
}

/// Merges two objects. A deep merge also merges the maps inside them, and joins the lists.
pub(super) fn values(parent: &Value, child: &Value, strategy: Strategy) -> Value {
    let mut all: BTreeMap<_, _> = entries(parent).collect();
    for (name, value) in entries(child) {
        let merged = match all.get(&name).filter(|_| strategy == Strategy::Deep) {
            Some(below) => deeply(below, value),
            None => value,
        };
        all.insert(name, merged);
    }
    Value::object(all)
}

pub(super) fn deeply(parent: &Value, child: Value) -> Value {
    match (parent.as_items(), child.as_items()) {
        // Had a mock output been a real one, it might have been merged with the other value.
        _ if parent.is_unknown() && !child.ty().is_primitive() => Value::DYNAMIC,
        (Some(first), Some(second)) => Value::tuple(first.iter().chain(second).cloned())
            .with_marks(parent.marks() | child.marks()),
        _ if parent.as_entries().is_some() && child.as_entries().is_some() => {
            values(parent, &child, Strategy::Deep)
        }
        _ => child,
    }
}

/// The parent's items in their order, each replaced by the child's of the same key, and then the
/// child's others.
pub(super) fn by_key<T, K: PartialEq>(
    mut parent: Vec<T>,
    child: Vec<T>,
    key: impl Fn(&T) -> K,
) -> Vec<T> {
    for item in child {
        match parent.iter_mut().find(|it| key(it) == key(&item)) {
            Some(replaced) => *replaced = item,
            None => parent.push(item),
        }
    }
    parent
}

/// The entries of an object, each with the object's own marks.
pub(super) fn entries(object: &Value) -> impl Iterator<Item = (Name, Value)> {
    let entries = object.as_entries().into_iter().flatten();
    entries.map(|(name, value)| (name.clone(), value.clone().with_marks(object.marks())))
}

fn overlaid(mut parent: Settings, child: Settings) -> Settings {
    parent.values.extend(child.values);
    parent
}

fn by_name(blocks: &[Settings]) -> Value {
    Value::object(blocks.iter().map(|it| (it.name.clone(), it.to_object())))
}

fn own_attribute(scope: FileScope<'_>, name: &str) -> Result<Settings> {
    scope.attributes(Settings::empty(name, &scope.file.start), scope.file.content.attribute(name))
}

fn own_inputs(scope: FileScope<'_>) -> Result<Value> {
    let settings = own_attribute(scope, "inputs")?;
    let Some(inputs) = settings.values.get("inputs") else { return Ok(by_name(&[])) };
    check_known("inputs", inputs.value.is_known(), &inputs.span)?;
    if inputs.value.as_entries().is_none() {
        return Err(Diagnostic::error("\"inputs\" must be an object").at(&inputs.span).into());
    }
    Ok(Value::object(entries(&inputs.value)))
}

fn own_terraform(scope: FileScope<'_>) -> Result<Terraform> {
    const BLOCKS: [&str; 4] = ["extra_arguments", "before_hook", "after_hook", "error_hook"];
    let settings = Settings::empty("terraform", &scope.file.start);
    let mut terraform = Terraform { settings, extra_arguments: Vec::new(), hooks: Vec::new() };
    let Some(block) = scope.file.content.blocks_of("terraform").next() else {
        return Ok(terraform);
    };
    let mut problems = Diagnostics::new();
    let content = block.body.content(|ty| BLOCKS.contains(&ty).then_some(1), &mut problems);
    problems.or(())?;
    terraform.settings = scope.attributes(terraform.settings, &content.attributes)?;
    let supported = ["source", "include_in_copy", "exclude_from_copy", "copy_terraform_lock_file"];
    terraform.settings.allow(&supported)?;
    for inner in &content.blocks {
        match &*inner.ty {
            "extra_arguments" => terraform.extra_arguments.push(scope.block(inner)?),
            ty if BLOCKS.contains(&ty) => terraform.hooks.push((ty.into(), scope.block(inner)?)),
            ty => return Err(unsupported("block", ty).suggest(ty, BLOCKS).at(&inner.span).into()),
        }
    }
    Ok(terraform)
}
