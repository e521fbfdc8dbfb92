//! Turns each reference in the configuration into an edge, and refuses those that lead nowhere.

use std::collections::{BTreeMap, HashSet};

use super::{Graph, Node};
use crate::addr::{self, InstanceKey, Mode, Name, ProviderConfig};
use crate::config::{Condition, Config, Import, Module, Repetition, Resource};
use crate::diag::{Diagnostic, Diagnostics};
use crate::engine::Schemas;
use crate::lang::{Expr, Reference, Subject};
use crate::provider::{Block, Nesting};
use crate::state::State;
use crate::value::Step;

/// Adds every block of `config` to `graph`.
pub(super) fn connect(
    graph: &mut Graph,
    config: &Config,
    state: &State,
    schemas: &Schemas,
) -> Diagnostics {
    let resources = config.modules.values().flat_map(|module| module.resources.values());
    let imports = config.root().imports.iter().map(|it| &it.provider);
    let stored = state.resources().values().map(|it| &it.provider);
    let used = resources.map(|it| &it.provider).chain(imports).chain(stored).collect();
    let (diagnostics, unkeyed) = Default::default();
    let mut builder = Builder { graph, config, schemas, used, diagnostics, unkeyed };
    config.modules.values().for_each(|module| builder.module(module));
    config.root().imports.iter().for_each(|import| builder.import(import));
    let Builder { graph, diagnostics, unkeyed, .. } = builder;
    graph.keyed.retain(|edge, _| !unkeyed.contains(edge));
    diagnostics
}

struct Builder<'a> {
    graph: &'a mut Graph,
    config: &'a Config,
    schemas: &'a Schemas,
    /// The provider configurations that something needs. Any other block is not even evaluated.
    used: HashSet<&'a ProviderConfig>,
    diagnostics: Diagnostics,
    /// The edges that need a resource as a whole.
    unkeyed: HashSet<(usize, usize)>,
}

impl Builder<'_> {
    fn module(&mut self, module: &Module) {
        let path = &module.path;
        let call = self.graph.add(Node::Call(path.clone()));
        let complete = self.graph.add(Node::Complete(path.clone()));
        self.graph.needs[complete].push(call);
        let caller = path.parent().and_then(|(parent, _)| self.config.module(&parent));
        let caller = caller.zip(self.config.call(path));
        if let Some((parent, block)) = caller {
            self.graph.need(call, Node::Call(parent.path.clone()));
            let outer = self.graph.add(Node::Complete(parent.path.clone()));
            self.graph.needs[outer].push(complete);
            self.exprs(call, parent, block.repetition.expr());
            let passed = block.providers.iter().flatten();
            self.exprs(call, parent, passed.filter_map(|it| it.key.as_ref()));
            self.depends_on(call, parent, &block.depends_on);
        }
        let member = |builder: &mut Self, node: Node| {
            let node = builder.graph.add(node);
            builder.graph.needs[node].push(call);
            builder.graph.needs[complete].push(node);
            node
        };
        for (name, variable) in &module.variables {
            let value = member(self, Node::Variable(path.clone(), name.clone()));
            if let Some((parent, block)) = caller {
                let argument = block.arguments.get(name);
                self.exprs(value, parent, argument.map(|it| &it.expr));
                self.diagnostics.extend(argument.and_then(|it| variable.deprecation(&it.span)));
            }
            if !variable.validations.is_empty() {
                let node = member(self, Node::Validation(path.clone(), name.clone()));
                self.graph.needs[node].push(value);
                self.exprs(node, module, expressions(&variable.validations));
            }
        }
        for (name, local) in &module.locals {
            let node = member(self, Node::Local(path.clone(), name.clone()));
            self.exprs(node, module, [&local.expr]);
        }
        for (name, output) in &module.outputs {
            let node = member(self, Node::Output(path.clone(), name.clone()));
            self.exprs(node, module, expressions(&output.preconditions).chain([&output.expr]));
            self.depends_on(node, module, &output.depends_on);
        }
        for (name, check) in &module.checks {
            let node = member(self, Node::Check(path.clone(), name.clone()));
            self.exprs(node, module, expressions(&check.asserts));
        }
        for block in &module.providers {
            if !self.used.contains(&block.address) {
                continue;
            }
            let node = member(self, Node::Provider(block.address.clone()));
            self.exprs(node, module, block.repetition.expr());
            let references = block.body.references(&mut self.diagnostics);
            self.references(node, module, &references);
        }
        for resource in module.resources.values() {
            let node = member(self, Node::Resource(resource.address.in_module(path)));
            self.resource(node, module, resource);
        }
    }

    fn resource(&mut self, node: usize, module: &Module, resource: &Resource) {
        let Resource { lifecycle, address, .. } = resource;
        self.graph.need(node, Node::Provider(resource.provider.clone()));
        self.exprs(node, module, resource.repetition.expr());
        let own_key = resource.provider_key.iter().filter(|key| key.call.is_none());
        self.exprs(node, module, own_key.map(|key| &key.expr));
        self.exprs(node, module, expressions(&lifecycle.preconditions));
        self.exprs(node, module, expressions(&lifecycle.postconditions));
        let references = resource.body.references(&mut self.diagnostics);
        self.references(node, module, &references);
        self.depends_on(node, module, &resource.depends_on);
        if address.mode != Mode::Managed {
            let nodes = &self.graph.nodes;
            let named = self.graph.needs[node].iter();
            let named = named.filter(|&&need| matches!(nodes[need], Node::Resource(_)));
            self.graph.waits.entry(node).or_default().extend(named);
        }
        for trigger in &lifecycle.replace_triggered_by {
            let subject = Subject::Resource(trigger.resource.clone());
            let whole = Reference { subject, steps: Vec::new(), span: trigger.span.clone() };
            self.references(node, module, &[whole]);
        }

        // What runs at destroy time may name nothing but its own object.
        let bodies = resource.creation_bodies();
        let mut references: Vec<_> =
            bodies.flat_map(|body| body.references(&mut self.diagnostics)).collect();
        references.retain(|it| !matches!(&it.subject, Subject::Resource(own) if own == address));
        self.references(node, module, &references);
    }

    fn import(&mut self, import: &Import) {
        let node = self.graph.add(match self.config.resource(&import.to) {
            Some(_) => Node::Resource(import.to.clone()),
            None => Node::Undeclared(import.to.clone()),
        });
        self.graph.need(node, Node::Provider(import.provider.clone()));
        let keys = import.module_keys.iter().chain([&import.key, &import.for_each]).flatten();
        self.exprs(node, self.config.root(), keys.chain([&import.id]));
    }

    fn exprs<'e>(&mut self, node: usize, module: &Module, all: impl IntoIterator<Item = &'e Expr>) {
        for expr in all {
            let references = expr.references(&mut self.diagnostics);
            self.references(node, module, &references);
        }
    }

    fn depends_on(&mut self, node: usize, module: &Module, references: &[Reference]) {
        let before = self.graph.needs[node].len();
        self.references(node, module, references);
        if !references.is_empty() {
            self.graph.waits.insert(node, self.graph.needs[node][before..].to_vec());
        }
    }

    fn references(&mut self, node: usize, module: &Module, references: &[Reference]) {
        for reference in references {
            let checked = check_reference(module, self.schemas, reference);
            let checked = checked.and_then(|()| self.check_visible(node, module, reference));
            self.graph.mistaken.extend(checked.is_err().then_some(node));
            if self.diagnostics.keep(checked).is_some()
                && let Some(needed) = self.node_for(node, module, reference)
            {
                let needed = self.graph.need(node, needed);
                match (&reference.subject, reference.key()) {
                    (Subject::Resource(_), InstanceKey::None) => {
                        self.unkeyed.insert((node, needed));
                    }
                    (Subject::Resource(_), key) => {
                        self.graph.keyed.entry((node, needed)).or_default().push(key);
                    }
                    _ => {}
                }
            }
        }
    }

    fn node_for(&mut self, from: usize, module: &Module, reference: &Reference) -> Option<Node> {
        let path = module.path.clone();
        Some(match &reference.subject {
            Subject::Variable(name) => {
                let in_rule = matches!(self.graph.nodes[from], Node::Validation(..));
                match in_rule || module.variables[name].validations.is_empty() {
                    true => Node::Variable(path, name.clone()),
                    false => Node::Validation(path, name.clone()),
                }
            }
            Subject::Local(name) => Node::Local(path, name.clone()),
            Subject::Resource(resource) => Node::Resource(resource.in_module(&path)),
            Subject::Module(name) => {
                let child = self.config.module(&path.child(name.clone()))?;
                let Some(output) = reference.attribute().and_then(|it| child.outputs.get(it))
                else {
                    return Some(Node::Complete(child.path.clone()));
                };
                self.diagnostics.extend(output.deprecated.iter().map(|advice| {
                    let summary = format!("The output \"{}\" is deprecated", output.name);
                    Diagnostic::warning(summary).detail(advice).at(&reference.span)
                }));
                Node::Output(child.path.clone(), output.name.clone())
            }
            _ => return None,
        })
    }

    /// The data source inside a `check` block is for that block alone.
    fn check_visible(
        &self,
        from: usize,
        module: &Module,
        reference: &Reference,
    ) -> Result<(), Diagnostic> {
        let Subject::Resource(address) = &reference.subject else { return Ok(()) };
        let Some(check) = &module.resources[address].check else { return Ok(()) };
        if matches!(&self.graph.nodes[from], Node::Check(_, name) if name == check) {
            return Ok(());
        }
        Err(Diagnostic::error(format!("{address} belongs to the check \"{check}\""))
            .detail("Nothing outside that block can use it. Declare it at the top level instead.")
            .at(&reference.span))
    }
}

fn expressions(conditions: &[Condition]) -> impl Iterator<Item = &Expr> {
    conditions.iter().flat_map(|it| [&it.condition, &it.error_message])
}

/// Whether `module` declares what `reference` names, down to a resource's attributes.
pub(in crate::engine) fn check_reference(
    module: &Module,
    schemas: &Schemas,
    reference: &Reference,
) -> Result<(), Diagnostic> {
    let checked = match &reference.subject {
        Subject::Variable(name) => declared("variable", name, &module.variables),
        Subject::Local(name) => declared("local value", name, &module.locals),
        Subject::Module(name) => declared("module call", name, &module.calls),
        Subject::Resource(address) => match module.resources.get(address) {
            Some(resource) => check_resource(resource, schemas, &reference.steps),
            None => Err(undeclared_resource(module, address)),
        },
        _ => Ok(()),
    };
    checked.map_err(|problem| problem.at(&reference.span))
}

fn declared<T>(kind: &str, name: &str, all: &BTreeMap<Name, T>) -> Result<(), Diagnostic> {
    if all.contains_key(name) {
        return Ok(());
    }
    let summary = format!("This module declares no {kind} \"{name}\"");
    Err(Diagnostic::error(summary).suggest(name, all.keys()))
}

fn undeclared_resource(module: &Module, address: &addr::Resource) -> Diagnostic {
    let diagnostic = Diagnostic::error(format!("This module declares no {address}"));
    let mut known = module.resources.keys();
    match known.clone().find(|it| (&it.ty, &it.name) == (&address.ty, &address.name)) {
        Some(other_mode) => diagnostic.detail(format!("Did you mean \"{other_mode}\"?")),
        None => diagnostic.suggest(&address.to_string(), known.by_ref().map(ToString::to_string)),
    }
}

fn check_resource(
    resource: &Resource,
    schemas: &Schemas,
    steps: &[Step],
) -> Result<(), Diagnostic> {
    let address = &resource.address;
    let steps = match (&resource.repetition, steps) {
        (Repetition::Count(_), [Step::Attr(name), ..]) => {
            return Err(Diagnostic::error(format!("{address} has `count`, so it needs an index"))
                .detail(format!("Write {address}[0].{name}, or {address}[*].{name} for all.")));
        }
        // An attribute step may be a key of `for_each`.
        (Repetition::Count(_) | Repetition::ForEach(_), [_, rest @ ..]) => rest,
        _ => steps,
    };
    let schema = schemas.get(&resource.provider.provider);
    // An unknown type is reported at the resource's own block.
    match schema.and_then(|it| it.resource(address.mode, &address.ty).ok()) {
        Some(schema) => check_steps(&address.ty, &schema.block, steps),
        None => Ok(()),
    }
}

fn check_steps(owner: &str, block: &Block, steps: &[Step]) -> Result<(), Diagnostic> {
    let [Step::Attr(name), rest @ ..] = steps else { return Ok(()) };
    if block.attributes.contains_key(name) {
        return Ok(());
    }
    let Some(nested) = block.blocks.get(name) else {
        return Err(Diagnostic::error(format!("{owner} has no attribute \"{name}\""))
            .suggest(name, block.attributes.keys().chain(block.blocks.keys())));
    };
    match (nested.nesting, rest) {
        (_, []) => Ok(()),
        (Nesting::Single | Nesting::Group, _) => check_steps(name, &nested.block, rest),
        (Nesting::Set, _) => Err(Diagnostic::error(format!("The \"{name}\" blocks are a set"))
            .detail(
                "A set has no index. Use a `for` expression, or `one(...)` for its only block.",
            )),
        (Nesting::List, [Step::Attr(inner), ..]) => {
            Err(Diagnostic::error(format!("The \"{name}\" blocks are a list"))
                .detail(format!("Write {name}[0].{inner}, or {name}[*].{inner} for all.")))
        }
        (Nesting::List | Nesting::Map, [_, rest @ ..]) => check_steps(name, &nested.block, rest),
    }
}
