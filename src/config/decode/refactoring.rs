//! `moved`, `removed` and `import` blocks.

use super::reader::{Reader, Shape};
use super::resource::{implied_provider, provisioning};
use crate::addr::{self, InstanceKey, Mode, ProviderConfig, Target};
use crate::config::{Import, Module, Moved, Removed, When};
use crate::lang::{Block, Expr, KeyedStep};

pub(super) fn moved(block: &Block, module: &mut Module, reader: &mut Reader) -> Option<()> {
    let content = reader.content(&block.body, Shape(&["from", "to"], &[]));
    let from = target(reader.required(&content, "from", block)?, reader)?;
    let to = target(reader.required(&content, "to", block)?, reader)?;
    if mode(&from) != mode(&to) || mode(&from) == Some(Mode::Ephemeral) {
        let detail = "Both must be modules, both resources, or both data sources.";
        return reader.error(format!("{from} cannot move to {to}"), detail, &block.span);
    }
    module.moved.push(Moved { from, to, span: block.span.clone() });
    Some(())
}

pub(super) fn removed(block: &Block, module: &mut Module, reader: &mut Reader) -> Option<()> {
    const REMOVED: Shape =
        Shape(&["from"], &[("lifecycle", 0), ("provisioner", 1), ("connection", 0)]);
    let content = reader.content(&block.body, REMOVED);
    let expr = reader.required(&content, "from", block)?;
    let from = target(expr, reader)?;
    let keyed = from.module().steps().iter().any(|step| step.key != InstanceKey::None);
    let managed = mode(&from).is_none_or(|mode| mode == Mode::Managed);
    if keyed || !managed || matches!(from, Target::Instance(_)) {
        let detail = "Name a whole module or managed resource, without keys.";
        return reader.error(format!("{from} cannot be removed in this way"), detail, expr.span());
    }
    let rules = reader.lifecycle(&content, Shape(&["destroy"], &[]));
    if rules.expr("destroy").is_none() {
        let detail = "Say which you mean with `lifecycle { destroy = false }`, or `true`.";
        reader.warn(format!("{from} will be forgotten, not destroyed"), detail, &block.span);
    }
    let destroy = reader.flag(&rules, "destroy").unwrap_or(false);
    let (provisioners, connection) = provisioning(&content, reader);
    for provisioner in &provisioners {
        if provisioner.when != When::Destroy || matches!(from, Target::Module(_)) {
            let detail = "It needs `when = destroy`, and a resource in `from`.";
            reader.refuse("This provisioner would never run", detail, &provisioner.span);
        }
    }
    let span = block.span.clone();
    module.removed.push(Removed { from, destroy, provisioners, connection, span });
    Some(())
}

pub(super) fn import(block: &Block, module: &mut Module, reader: &mut Reader) -> Option<()> {
    const IMPORT: Shape = Shape(&["to", "id", "identity", "for_each", "provider"], &[]);
    let content = reader.content(&block.body, IMPORT);
    let identity = content.expr("identity");
    if let Some((identity, _)) = identity.zip(content.expr("id")) {
        return reader.error(
            "An import takes an id or an identity",
            "Remove one.",
            identity.span(),
        );
    }
    let to = reader.required(&content, "to", block)?;
    let Some(Destination { calls, resource, key }) = destination(to) else {
        let detail = "Name an instance of a managed resource, as in `aws_vpc.main[each.key]`.";
        return reader.error("Nothing can be imported to this address", detail, to.span());
    };
    let (path, module_keys): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
    let provider = module.provider(&implied_provider(&resource).local);
    module.imports.push(Import {
        to: resource.in_module(&path.into_iter().collect()),
        module_keys,
        key,
        id: identity.or_else(|| reader.required(&content, "id", block))?.clone(),
        by_identity: identity.is_some(),
        for_each: content.expr("for_each").cloned(),
        provider: ProviderConfig::default_for(provider),
        provider_name: content.expr("provider").and_then(|expr| reader.provider_name(expr)),
        span: block.span.clone(),
    });
    Some(())
}

/// An instance's address, whose keys are still to be evaluated.
struct Destination {
    calls: Vec<(addr::Name, Option<Expr>)>,
    resource: addr::Resource,
    key: Option<Expr>,
}

fn destination(expr: &Expr) -> Option<Destination> {
    let mut steps = expr.as_keyed_traversal()?.into_iter().peekable();
    steps.next_if(|step| matches!(step, KeyedStep::Name(word) if &**word == "resource"));
    let mut calls = Vec::new();
    loop {
        let (KeyedStep::Name(ty), KeyedStep::Name(name)) = (steps.next()?, steps.next()?) else {
            return None;
        };
        let key = match steps.next_if(|step| matches!(step, KeyedStep::Key(_))) {
            Some(KeyedStep::Key(key)) => Some(key),
            _ => None,
        };
        match &*ty {
            "module" => calls.push((name, key)),
            "data" | "ephemeral" => return None,
            _ => {
                let resource = addr::Resource::new(Mode::Managed, ty, name);
                return steps.next().is_none().then_some(Destination { calls, resource, key });
            }
        }
    }
}

fn target(expr: &Expr, reader: &mut Reader) -> Option<Target> {
    let parts = reader.traversal(expr, "aws_vpc.main")?.parts();
    let refuse = |why| reader.refuse(format!("Invalid address: {why}"), "", expr.span());
    Target::from_parts(&parts).map_err(refuse).ok()
}

/// `None` for a module.
fn mode(target: &Target) -> Option<Mode> {
    match target {
        Target::Module(_) => None,
        Target::Resource(it) => Some(it.resource.mode),
        Target::Instance(it) => Some(it.resource.mode),
    }
}
