//! Finds the mistakes that need no state and no variable's value.

use super::eval::{Each, Expansion, Frame, Outcome, Pass, Phase};
use super::graph::{Graph, Node};
use super::{Engine, Schemas};
use crate::addr::{ConfigResource, InstanceKey, Mode, ModulePath};
use crate::config::{IgnoreChanges, Resource};
use crate::diag::{Diagnostic, Diagnostics};
use crate::provider::Block;
use crate::value::{Marks, Step, Type, Value};

/// Who judges the values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Depth {
    /// The schemas alone. A plan goes on to ask the providers about each instance.
    Schemas,
    Providers,
}

pub(super) async fn validate(
    engine: &Engine,
    graph: &Graph,
    schemas: &Schemas,
    depth: Depth,
) -> Diagnostics {
    let run = Pass::new(engine, graph, schemas, Phase::Validate);
    run.walk(&graph.needs, async |node| {
        if graph.mistaken.contains(&node) {
            return Err(Diagnostics::new());
        }
        let node = &graph.nodes[node];
        run.evaluate(node)?;
        match node {
            Node::Resource(block) => resource(&run, block, depth).await,
            Node::Provider(address) if depth == Depth::Providers => {
                run.validate_provider(address).await
            }
            Node::Complete(path) => removed(&run, path),
            _ => Ok(()),
        }
    })
    .await;
    run.finish().await
}

async fn resource(run: &Pass<'_>, block: &ConfigResource, depth: Depth) -> Outcome {
    let frames = run.frames(&block.module);
    let (Some(resource), Some(frame)) = (run.config.resource(block), frames.first()) else {
        return Ok(());
    };
    let schema = run.schema(block, &resource.provider)?;
    let key = InstanceKey::None;
    let expansion = run.scope(frame).expand(&resource.repetition)?;
    let scope = run.scope(frame).within(expansion.each(&key).unwrap_or_default());
    let this = Value::unknown(schema.block.implied_type().clone());

    let mut diagnostics = ignored_attributes(resource, &schema.block);
    let config = diagnostics.keep(scope.arguments(resource, &schema.block));
    diagnostics.keep(scope.preconditions(resource, &key));
    diagnostics.keep(scope.postconditions(resource, &key, &this));
    let connection = resource.connection.as_ref();
    diagnostics.keep(scope.with_self(this).check_provisioners(&resource.provisioners, connection));
    if let (Some(config), Depth::Providers) = (config, depth) {
        let address = resource.address.in_instance(&frame.address).instance(key);
        let _permit = run.permit().await?;
        diagnostics.keep(scope.subject(resource, address).await?.validate(&config).await);
    }
    if resource.address.mode == Mode::Ephemeral {
        stand_in_ephemeral(frame, resource);
    }
    run.pass_on(diagnostics)
}

fn stand_in_ephemeral(frame: &Frame<'_>, resource: &Resource) {
    frame.declare(&resource.address, &Type::Dynamic, Expansion::Single);
    let value = Value::DYNAMIC.with_marks(Marks::EPHEMERAL);
    frame.set_instance(&resource.address, &InstanceKey::None, value);
}

fn ignored_attributes(resource: &Resource, schema: &Block) -> Diagnostics {
    let IgnoreChanges::Paths(paths) = &resource.lifecycle.ignore_changes else {
        return Diagnostics::new();
    };
    let names = || schema.attributes.keys().chain(schema.blocks.keys());
    let problems = paths.iter().filter_map(|(path, span)| {
        let name = path.first()?.name()?;
        let problem = match (schema.implied_type().attribute(name), path.get(1)) {
            (None, _) => {
                let summary =
                    format!("{} has no attribute \"{name}\" to ignore", resource.address.ty);
                Diagnostic::error(summary).suggest(name, names())
            }
            (Some(Type::Map(_)), Some(Step::Attr(key))) => {
                Diagnostic::warning("This ignores nothing")
                    .detail(format!("A key of a map needs brackets here: {name}[\"{key}\"]."))
            }
            _ => return None,
        };
        Some(problem.at(span))
    });
    problems.collect()
}

/// The provisioners of `removed` blocks, whose objects may have had a key of either kind.
fn removed(run: &Pass<'_>, path: &ModulePath) -> Outcome {
    let frames = run.frames(path);
    let Some(frame) = frames.first() else { return Ok(()) };
    frame.module.removed.iter().try_for_each(|block| {
        let check = |each| {
            let scope = run.scope(frame).within(each).with_self(Value::DYNAMIC);
            scope.check_provisioners(&block.provisioners, block.connection.as_ref())
        };
        let entry = Each::Entry { key: Value::unknown(Type::String), value: Value::DYNAMIC };
        check(Each::Index(Value::unknown(Type::Number))).or_else(|_| check(entry))
    })
}
