//! The parts of a configuration: as one file has them, and merged over the unit's includes.

use std::collections::BTreeMap;

use super::Result;
use super::block::{Settings, check_known};
use super::file::unsupported;
use super::scope::FileScope;
use super::tree::{Strategy, Tree};
use crate::addr::Name;
use crate::diag::{Diagnostic, Diagnostics};
use crate::value::Value;

const COPY_LISTS: [&str; 2] = ["include_in_copy", "exclude_from_copy"];
const ARGUMENTS: [&str; 4] = ["source", COPY_LISTS[0], COPY_LISTS[1], "copy_terraform_lock_file"];
const BLOCKS: [&str; 4] = ["extra_arguments", "before_hook", "after_hook", "error_hook"];

/// The `terraform` block.
pub(super) struct Terraform {
    pub settings: Settings,
    pub extra_arguments: Vec<Settings>,
    /// Each comes with the type of its block.
    pub hooks: Vec<(Name, Settings)>,
    /// Some file has the block.
    is_written: bool,
}

impl Terraform {
    pub fn to_object(&self) -> Value {
        let set = self.settings.to_object();
        let arguments = ARGUMENTS.map(|name| (name, set.get(name).cloned().unwrap_or(Value::NULL)));
        let blocks = BLOCKS.map(|ty| {
            let hooks = self.hooks.iter().filter(|(kind, _)| **kind == *ty).map(|it| &it.1);
            (ty, by_name(hooks.chain(self.extra_arguments.iter().filter(|_| ty == BLOCKS[0]))))
        });
        if self.is_written {
            Value::object(arguments.into_iter().chain(blocks))
        } else {
            Value::NULL
        }
    }
}

/// Settings that hold nothing but the top-level argument `name`, if any file sets it.
pub(super) fn attribute(tree: &Tree<'_>, name: &str) -> Result<Settings> {
    tree.merged(
        |scope| own_attribute(scope, name),
        |parent, mut child, _| {
            // To Terragrunt, an empty text is one that is not set.
            child.values.retain(|_, it| it.value.as_str() != Some(""));
            Ok(overlaid(parent, child))
        },
    )
}

pub(super) fn inputs(tree: &Tree<'_>) -> Result<Value> {
    tree.merged(own_inputs, |parent, child, strategy| Ok(values(&parent, &child, strategy)))
}

pub(super) fn terraform(tree: &Tree<'_>) -> Result<Terraform> {
    tree.merged(own_terraform, |parent, mut child, strategy| {
        // Terragrunt joins these lists in a deep merge, and otherwise keeps only the parent's.
        for name in COPY_LISTS.into_iter().filter(|_| parent.is_written) {
            let own = child.settings.values.remove(name).filter(|_| strategy == Strategy::Deep);
            if let Some(mut own) = own {
                if let Some(below) = parent.settings.values.get(name) {
                    own.value = deeply(&own.value, below.value.clone());
                }
                child.settings.values.insert(name.into(), own);
            }
        }
        Ok(Terraform {
            is_written: parent.is_written || child.is_written,
            settings: overlaid(parent.settings, child.settings),
            extra_arguments: by_key(parent.extra_arguments, child.extra_arguments, |it| {
                it.name.clone()
            }),
            hooks: by_key(parent.hooks, child.hooks, |(ty, it)| (ty.clone(), it.name.clone())),
        })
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

pub(super) fn by_name<'a>(blocks: impl IntoIterator<Item = &'a Settings>) -> Value {
    Value::object(blocks.into_iter().map(|it| (it.name.clone(), it.to_object())))
}

pub(super) fn own_attribute(scope: FileScope<'_>, name: &str) -> Result<Settings> {
    scope.attributes(Settings::empty(name, &scope.file.start), scope.file.content.attribute(name))
}

pub(super) fn own_inputs(scope: FileScope<'_>) -> Result<Value> {
    let settings = own_attribute(scope, "inputs")?;
    let Some(inputs) = settings.values.get("inputs") else { return Ok(by_name([])) };
    check_known("inputs", inputs.value.is_known(), &inputs.span)?;
    if inputs.value.as_entries().is_none() {
        return Err(Diagnostic::error("\"inputs\" must be an object").at(&inputs.span).into());
    }
    Ok(Value::object(entries(&inputs.value)))
}

pub(super) fn own_terraform(scope: FileScope<'_>) -> Result<Terraform> {
    let settings = Settings::empty("terraform", &scope.file.start);
    let block = scope.file.content.blocks_of("terraform").next();
    let (extra_arguments, hooks, is_written) = (Vec::new(), Vec::new(), block.is_some());
    let mut terraform = Terraform { settings, extra_arguments, hooks, is_written };
    let Some(block) = block else { return Ok(terraform) };
    let mut problems = Diagnostics::new();
    let content = block.body.content(|ty| BLOCKS.contains(&ty).then_some(1), &mut problems);
    problems.or(())?;
    terraform.settings = scope.attributes(terraform.settings, &content.attributes)?;
    terraform.settings.allow(&ARGUMENTS)?;
    for inner in &content.blocks {
        match &*inner.ty {
            "extra_arguments" => terraform.extra_arguments.push(scope.block(inner)?),
            ty if BLOCKS.contains(&ty) => terraform.hooks.push((ty.into(), scope.block(inner)?)),
            ty => return Err(unsupported("block", ty).suggest(ty, BLOCKS).at(&inner.span).into()),
        }
    }
    Ok(terraform)
}
