//! Looks at a configuration without planning it: the console, and the graph of its resources.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::sync::Arc;

use super::eval::{Outcome, Pass, Phase};
use super::graph::{Graph, Node, check_reference};
use super::{Engine, Schemas};
use crate::addr::ConfigResource;
use crate::diag::Diagnostics;
use crate::lang::{Expr, functions};
use crate::state::State;
use crate::value::{Value, quote};

pub(super) async fn console(
    engine: &Engine,
    state: &State,
    expr: &Expr,
    schemas: &Schemas,
) -> Outcome<Value> {
    let root = engine.config.root();
    let mut problems = Diagnostics::new();
    for reference in expr.references(&mut problems) {
        problems.keep(check_reference(root, schemas, &reference));
    }
    problems.or(())?;
    let (graph, _) = Graph::build(&engine.config, state, schemas)?;
    let run = recalled(engine, &graph, state, schemas, functions::Phase::Apply).await;
    run.finish().await.or(())?;
    run.scope(&run.root).eval(expr)
}

/// Stores the outputs that can be computed from `state` alone, and leaves the others as they are.
pub(super) async fn update_outputs(
    engine: &Engine,
    graph: &Graph,
    state: &mut State,
    schemas: &Schemas,
) {
    let run = recalled(engine, graph, state, schemas, functions::Phase::Plan).await;
    for name in engine.config.root().outputs.keys() {
        let value = run.root_output(name);
        if value.is_wholly_known() {
            run.store_output(state, name, &value);
        }
    }
}

/// Evaluates all that it can, with resources as `state` has them.
async fn recalled<'a>(
    engine: &'a Engine,
    graph: &'a Graph,
    state: &State,
    schemas: &'a Schemas,
    phase: functions::Phase,
) -> Pass<'a> {
    let root = engine.config.root();
    let mut run = Pass::new(engine, graph, schemas, Phase::Plan);
    run.functions.phase = phase;
    (run.recalling, run.advisory) = (true, true);
    // A variable that has been given no value is merely unknown here.
    let unset = root.variables.values().filter(|it| it.default.is_none());
    let unset = unset.map(|it| (it.name.clone(), Value::unknown(it.ty.without_optional())));
    run.variables = Arc::new(unset.chain((*engine.variables).clone()).collect());
    run.walk(&graph.needs, async |node| match &graph.nodes[node] {
        Node::Resource(block) => recall(&run, state, block),
        Node::Provider(_) | Node::Check(..) => Ok(()),
        other => run.evaluate(other),
    })
    .await;
    run
}

fn recall(run: &Pass<'_>, state: &State, block: &ConfigResource) -> Outcome {
    let Some(resource) = run.config.resource(block) else { return Ok(()) };
    let schema = run.schema(block, &resource.provider)?;
    for frame in run.frames(&block.module).iter() {
        let expansion = run.scope(frame).expand(&resource.repetition)?;
        run.declare_stored(frame, resource, &schema, expansion, state);
    }
    Ok(())
}

/// An arrow goes from a resource to each that it depends on, unless other arrows lead there.
pub(super) fn dot(graph: &Graph) -> String {
    let resources = graph.nodes.iter().enumerate().filter_map(|(node, it)| match it {
        Node::Resource(block) => Some((block, graph.dependencies(node))),
        _ => None,
    });
    let resources: BTreeMap<_, _> = resources.collect();
    let name = |block: &ConfigResource| quote(&block.to_string());
    let mut text = String::from("digraph G {\n  rankdir = \"RL\";\n  node [shape = rect];\n");
    for (block, dependencies) in &resources {
        let further =
            dependencies.iter().filter_map(|it| resources.get(it)).flat_map(|it| it.iter());
        let further: BTreeSet<_> = further.collect();
        let _ = writeln!(text, "  {};", name(block));
        for dependency in dependencies.iter().filter(|it| !further.contains(it)) {
            let _ = writeln!(text, "  {} -> {};", name(block), name(dependency));
        }
    }
    text + "}\n"
}
