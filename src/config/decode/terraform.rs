//! `terraform` blocks: the language's version, the providers required and the backend.

use super::reader::{Reader, Shape};
use crate::addr::{Name, Provider};
use crate::config::{BackendBlock, Constraint, Module, Requirement, Version};
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::lang::{Attribute, Block, Content, Expr};

const TERRAFORM: Shape = Shape(
    &["required_version", "experiments", "language"],
    &[
        ("required_providers", 0),
        ("backend", 1),
        ("cloud", 0),
        ("provider_meta", 1),
        ("encryption", 0),
    ],
);

/// Checks the `required_version` arguments of the last layer that has any, and gives the warnings.
///
/// In a `.tf` file, the argument may be about Terraform's versions, which are numbered otherwise
/// than OpenTofu's. So only in a `.tofu` file is it an error if it excludes Furrow's.
pub(super) fn check_version(layers: &[Vec<Block>]) -> Result<Diagnostics, Diagnostics> {
    let mut reader = Reader::default();
    let mut in_force = Vec::new();
    for layer in layers {
        let bodies = layer.iter().map(|it| it.body.partition(|name| name == "required_version").0);
        let found: Vec<_> = bodies.flat_map(|body| body.attributes(&mut reader.problems)).collect();
        if !found.is_empty() {
            in_force = found;
        }
    }
    let ours = Version::language();
    for Attribute { name, expr, .. } in in_force {
        let Some(text) = reader.string(&expr, &name) else { continue };
        match Constraint::for_module(&text) {
            Ok(constraint) if constraint.allows(&ours) => {}
            Ok(_) => {
                let file = expr.span().source().name.trim_end_matches(".json");
                let summary = format!("This module requires version {text}");
                let problem = match file.ends_with(".tofu") {
                    true => Diagnostic::error(summary),
                    false => Diagnostic::warning(summary),
                };
                let detail = format!("Furrow reads the language of OpenTofu {ours}.");
                reader.problems.push(problem.detail(detail).at(expr.span()));
            }
            Err(why) => reader.refuse(format!("Invalid required_version: {why}"), "", expr.span()),
        }
    }
    if reader.problems.has_errors() { Err(reader.problems) } else { Ok(reader.problems) }
}

/// A later layer replaces the backend, and the requirements one by one.
pub(super) fn decode(layers: &[Vec<Block>], module: &mut Module, reader: &mut Reader) {
    for layer in layers {
        let mut all = Content::default();
        for block in layer {
            let content = reader.content(&block.body, TERRAFORM);
            refuse_unsupported(&content, reader);
            all.blocks.extend(content.blocks);
        }
        if let Some(block) = reader.single(&all, "required_providers") {
            for entry in block.body.attributes(&mut reader.problems) {
                module.requirements.extend(requirement(&entry, reader).map(|it| (entry.name, it)));
            }
        }
        let mut backends = all.blocks.iter().filter(|it| matches!(&*it.ty, "backend" | "cloud"));
        if let Some(Block { ty, labels, body, span }) = backends.next() {
            backends.for_each(|again| reader.repeated("The backend", span, &again.span));
            let kind = labels.first().map_or(ty, |label| &label.text).clone();
            module.backend = Some(BackendBlock { kind, body: body.clone(), span: span.clone() });
        }
    }
}

/// `provider_meta` passes: it only lets a provider count which modules use it.
fn refuse_unsupported(content: &Content, reader: &mut Reader) {
    for experiment in reader.list(content, "experiments") {
        let detail = "Remove it. Optional attributes no longer need one.";
        reader.refuse("Language experiments are not supported", detail, experiment.span());
    }
    if let Some(edition) = content.expr("language")
        && edition.as_keyword().as_deref() != Some("TF2021")
    {
        reader.refuse("Unknown edition of the language", "There is only TF2021.", edition.span());
    }
    for block in content.blocks_of("encryption") {
        let detail = "Furrow cannot read or write such a state. Use the backend's own encryption.";
        reader.refuse("OpenTofu's state encryption is not supported", detail, &block.span);
    }
}

fn requirement(entry: &Attribute, reader: &mut Reader) -> Option<Requirement> {
    const KEYS: [&str; 3] = ["source", "version", "configuration_aliases"];
    let mut requirement = Requirement {
        provider: provider(&entry.name, &entry.name_span, reader)?,
        version: Constraint::default(),
        aliases: Vec::new(),
        span: entry.name_span.clone(),
    };
    let Some(items) = entry.expr.as_map() else {
        return Some(Requirement {
            version: provider_version(&entry.expr, reader)?,
            ..requirement
        });
    };
    for (key, value) in items {
        match reader.string(key, "key")?.as_str() {
            "source" => {
                let source = reader.string(value, "source")?;
                requirement.provider = provider(&source, value.span(), reader)?;
            }
            "version" => requirement.version = provider_version(value, reader)?,
            "configuration_aliases" => requirement.aliases = aliases(&entry.name, value, reader)?,
            other => reader.problems.push(
                Diagnostic::error(format!("Unexpected key \"{other}\""))
                    .detail(format!("Allowed here: {}.", KEYS.join(", ")))
                    .suggest(other, KEYS)
                    .at(key.span()),
            ),
        }
    }
    Some(requirement)
}

fn provider(source: &str, span: &Span, reader: &mut Reader) -> Option<Provider> {
    let refuse = |why| reader.refuse(format!("Invalid provider: {why}"), "", span);
    let provider = source.parse::<Provider>().map_err(refuse).ok()?;
    if &*provider.namespace == "-" {
        return reader.error(
            "Invalid provider: its namespace is `-`",
            "Only old states have that.",
            span,
        );
    }
    Some(provider)
}

pub(super) fn provider_version(expr: &Expr, reader: &mut Reader) -> Option<Constraint> {
    let text = reader.string(expr, "version")?;
    let refuse = |why| reader.refuse(format!("Invalid version: {why}"), "", expr.span());
    Constraint::for_provider(&text).map_err(refuse).ok()
}

fn aliases(local: &Name, list: &Expr, reader: &mut Reader) -> Option<Vec<Name>> {
    const SUMMARY: &str = "Invalid configuration_aliases";
    let detail = format!("Write a list such as `[{local}.east]`.");
    let mut aliases = Vec::new();
    for item in list.as_list().or_else(|| reader.error(SUMMARY, &detail, list.span()))? {
        let name = reader.provider_name(item)?;
        if name.local != *local {
            return reader.error(SUMMARY, detail, item.span());
        }
        aliases.extend(name.alias);
    }
    Some(aliases)
}
