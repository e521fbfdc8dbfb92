//! `remote_state`: where a unit keeps its state.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::block::{Settings, check_known};
use super::scope::FileScope;
use super::tree::Tree;
use super::{Generated, Result, generate};
use crate::config::{self, Backend, Module};
use crate::diag::Diagnostic;
use crate::lang::functions::encode_expr;
use crate::value::quote;

/// The starts of the settings with which Terragrunt creates a bucket and a table. Furrow creates
/// neither, and the backend itself does not know these.
const FOR_BOOTSTRAP: [&str; 9] = [
    "s3_bucket_tags",
    "dynamodb_table_tags",
    "accesslogging_",
    "skip_accesslogging_",
    "skip_bucket_",
    "bucket_sse_",
    "disable_bucket_update",
    "disable_aws_client_checksums",
    "enable_lock_table_ssencryption",
];

pub(super) struct RemoteState {
    pub backend: Backend,
    /// The file with the `backend` block, if one is to be generated.
    pub file: Option<Generated>,
}

pub(super) fn read(tree: &Tree<'_>) -> Result<Option<RemoteState>> {
    let Some(block) = merged(tree)? else { return Ok(None) };
    let plain = ["backend", "config", "generate"];
    block.allow(&[&plain[..], &["disable_init", "disable_dependency_optimization"]].concat())?;
    let mut settings = BTreeMap::new();
    if let Some(config) = block.values.get("config") {
        check_known("config", config.value.is_wholly_known(), &config.span)?;
        settings = Settings::from_object("config", &config.value, &config.span)?.values;
    }
    settings.retain(|name, _| !FOR_BOOTSTRAP.iter().any(|start| name.starts_with(start)));
    if let Some(table) = settings.remove("lock_table") {
        settings.entry("dynamodb_table".into()).or_insert(table);
    }
    let backend = Backend { kind: block.required("backend")?.into(), settings, span: block.span };
    let Some(generate) = block.values.get("generate") else {
        return Ok(Some(RemoteState { backend, file: None }));
    };
    let generate = Settings::from_object("generate", &generate.value, &generate.span)?;
    generate.allow(&["path", "if_exists"])?;
    let marks = backend.settings.values().map(|it| it.value.deep_marks()).collect();
    let file = Generated::new(&generate, &text(&backend)?, marks)?;
    Ok(Some(RemoteState { backend, file: Some(file) }))
}

/// The backend of a dependency. Without `remote_state`, that is the `backend` block among the files
/// that the unit generates or has in its own folder.
pub(super) fn backend_of(tree: &Tree<'_>) -> Result<Backend> {
    if let Some(state) = read(tree)? {
        return Ok(state.backend);
    }
    let own = config::read_module_files(tree.own.dir(), Some(&tree.evaluation.source))?;
    let mut files = BTreeMap::from_iter(own.iter().map(|it| (it.name.clone(), it.text.clone())));
    for file in generate::blocks(tree)? {
        let present = files.get(&file.path);
        if present.map_or(Ok(true), |present| file.replaces(present.as_bytes()))? {
            files.insert(file.path, file.contents);
        }
    }
    Module::from_files(&files)?.constant_backend()?.ok_or_else(|| {
        let summary = format!("{} does not say where its state is", tree.own.start.source().name);
        let detail = "A dependency needs remote_state, or a backend block that it generates or has \
                      in its own folder.";
        Diagnostic::error(summary).detail(detail).into()
    })
}

/// A unit's own block replaces an included one whole, even in a deep merge.
pub(super) fn merged(tree: &Tree<'_>) -> Result<Option<Settings>> {
    tree.merged(own, |parent, child, _| Ok(child.or(parent)))
}

pub(super) fn own(scope: FileScope<'_>) -> Result<Option<Settings>> {
    let content = &scope.file.content;
    match (content.blocks_of("remote_state").next(), content.attribute("remote_state")) {
        (Some(block), _) => scope.block(block).map(Some),
        (None, Some(it)) => {
            Settings::from_object("remote_state", &scope.eval(&it.expr)?, &it.name_span).map(Some)
        }
        (None, None) => Ok(None),
    }
}

fn text(backend: &Backend) -> Result<String> {
    let mut text = format!("terraform {{\n  backend {} {{\n", quote(&backend.kind));
    for (name, setting) in &backend.settings {
        let value = encode_expr(&setting.value.unmarked_deep()).ok();
        let value = value.filter(|_| crate::value::is_identifier(name)).ok_or_else(|| {
            Diagnostic::error(format!("{name:?} cannot be a backend's setting")).at(&setting.span)
        })?;
        let _ = writeln!(text, "    {name} = {}", value.as_str().unwrap_or_default());
    }
    Ok(text + "  }\n}\n")
}
