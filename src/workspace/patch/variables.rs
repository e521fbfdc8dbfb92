//! The places that give a variable its value: a module's call, a file of variables, Terragrunt's
//! `inputs`, `spec.vars`, or the variable's default.

use super::edit::{Edit, EditKind};
use super::frame::{Frame, Names, UnitFile};
use super::literal::put;
use super::splice::Listing;
use super::trace::{Tracer, joined};
use crate::addr::Name;
use crate::config::{InputOrigin, Variable};
use crate::diag::{Diagnostics, Span};
use crate::engine::Site;
use crate::engine::difference::part_of;
use crate::lang::{self, Body};
use crate::value::{Step, Value};

/// The origins of variables, as `load` and `unit` name them.
const SPEC_VARS: &str = "spec.vars";
const UNIT_INPUTS: &str = "Terragrunt's inputs";

/// Follows the variable `name` of the module at `site`.
pub(super) fn follow<'a>(
    tracer: &mut Tracer<'a>,
    site: &Site<'a>,
    name: &Name,
    path: &[Step],
    wanted: &Value,
) -> Option<Vec<Edit>> {
    let variable = site.module.variables.get(name).filter(|it| !it.sensitive && !it.ephemeral)?;
    if site.address.is_root() {
        return Some(of_root(tracer, variable, path, wanted));
    }
    let call = tracer.evaluation.config.call(&site.address.path())?;
    let caller = Frame::at(tracer.evaluation.call(site.address)?);
    if let Some(argument) = call.arguments.get(name) {
        return Some(tracer.follow(&caller, &argument.expr, path, wanted));
    }
    // A default is for every caller, so an argument in this call is the smaller change.
    let whole = put(variable.default.as_ref()?, path, wanted);
    let added = whole.zip(written_body(&call.span));
    let mut edits = added.map_or_else(Vec::new, |(whole, body)| {
        tracer.add(&caller, &Listing::of_arguments(&body), name, &whole)
    });
    let defaults = default(tracer, variable, path, wanted).into_iter();
    edits.extend(defaults.map(|it| Edit { kind: EditKind::Override, ..it }));
    Some(edits)
}

/// Follows a name in a Terragrunt file. `path` starts with the steps that are written after it.
pub(super) fn unit_name<'a>(
    tracer: &mut Tracer<'a>,
    file: &'a UnitFile,
    name: &str,
    path: &[Step],
    wanted: &Value,
) -> Option<Vec<Edit>> {
    let is = |step: &Step, name: &str| step.name().is_some_and(|it| **it == *name);
    // `include` and `read_terragrunt_config` give another file. Only a plan tells which one that is.
    let part = path.iter().take(2).position(|it| is(it, "locals") || is(it, "inputs"));
    match (name, part) {
        ("include" | "local", Some(at)) if name == "include" || at == 1 => {
            let others = tracer.unit_files.iter().filter(|it| !std::ptr::eq(*it, file));
            let (is_input, rest) = (is(&path[at], "inputs"), &path[at + 1..]);
            let follow = |other| match is_input {
                true => inputs(tracer, other, rest, wanted),
                false => unit_name(tracer, other, "local", rest, wanted).unwrap_or_default(),
            };
            Some(others.flat_map(follow).collect())
        }
        ("local", _) => {
            let (first, rest) = path.split_first()?;
            Some(tracer.follow(
                &Frame::new(Names::Unit(file)),
                file.local(first.name()?)?,
                rest,
                wanted,
            ))
        }
        _ => None,
    }
}

/// The body of the top-level block whose header is at `header`, with all that is written in it.
pub(super) fn written_body(header: &Span) -> Option<Body> {
    let labels = |name: &str| match name {
        "resource" => Some(2),
        "module" | "variable" => Some(1),
        _ => None,
    };
    let content = lang::parse_file(header.source()).ok()?.content(labels, &mut Diagnostics::new());
    content.blocks.into_iter().find(|it| it.span == *header).map(|it| it.body)
}

fn of_root(
    tracer: &mut Tracer<'_>,
    variable: &Variable,
    path: &[Step],
    wanted: &Value,
) -> Vec<Edit> {
    let (loaded, name) = (tracer.editor.loaded, &variable.name);
    let given = loaded.variables.get(name).or(variable.default.as_ref()).cloned();
    let given = given.unwrap_or(Value::NULL);
    let given = given.clone().with_marks(given.deep_marks());
    let whole =
        put(&given, path, wanted).filter(|it| it.is_wholly_known() && !given.marks().hides());
    let (origin, constants) = (loaded.origins.get(name), Frame::new(Names::None));
    let in_inputs = joined(&[Step::Attr(name.clone())], path);
    let mut edits = match origin {
        None => default(tracer, variable, path, wanted),
        Some(InputOrigin::Line(span)) => {
            let content = lang::parse_file(span.source())
                .map(|it| it.content(|_| None, &mut Diagnostics::new()));
            let expr = content.ok().and_then(|it| it.expr(name).cloned());
            expr.map_or_else(Vec::new, |it| tracer.follow(&constants, &it, path, wanted))
        }
        Some(InputOrigin::Named(origin)) if origin == UNIT_INPUTS => {
            let files = tracer.unit_files.iter();
            files.flat_map(|file| inputs(tracer, file, &in_inputs, wanted)).collect()
        }
        Some(InputOrigin::Named(origin)) if origin == SPEC_VARS => Vec::new(),
        Some(InputOrigin::Named(origin)) => {
            if !part_of(&given, path).is_null() {
                tracer.dependency = Some(format!("{origin}, by way of var.{name}"));
            }
            return Vec::new();
        }
    };
    let Some(whole) = whole.filter(|_| tracer.dependency.is_none()) else { return edits };
    // Other Workspaces may share that place. These are more likely to be this one's own.
    let is_given_in_spec = matches!(origin, Some(InputOrigin::Named(it)) if it == SPEC_VARS);
    if !is_given_in_spec {
        let mut files = Vec::from_iter(loaded.origins.values().filter_map(|it| match it {
            InputOrigin::Line(span) => Some(span.source()),
            InputOrigin::Named(_) => None,
        }));
        files.sort_by_key(|it| &it.name);
        files.dedup_by_key(|it| &it.name);
        for body in files.into_iter().filter_map(|it| lang::parse_file(it).ok()) {
            if body.content(|_| None, &mut Diagnostics::new()).attribute(name).is_none() {
                edits.extend(tracer.add(&constants, &Listing::of_arguments(&body), name, &whole));
            }
        }
        if let Some(own) = tracer.unit_files.first() {
            let set = inputs(tracer, own, &in_inputs[..1], &whole);
            edits.extend(set.into_iter().filter(|it| it.kind == EditKind::Addition));
        }
    }
    if tracer.editor.may_set_vars {
        let kind = if is_given_in_spec { EditKind::AtStart } else { EditKind::InManifest };
        edits.push(Edit { kind, splices: Vec::new(), vars: vec![(name.clone(), whole)] });
    }
    edits
}

fn inputs<'a>(
    tracer: &mut Tracer<'a>,
    file: &'a UnitFile,
    path: &[Step],
    wanted: &Value,
) -> Vec<Edit> {
    let frame = Frame::new(Names::Unit(file));
    file.inputs.iter().flat_map(|it| tracer.follow(&frame, it, path, wanted)).collect()
}

fn default(
    tracer: &mut Tracer<'_>,
    variable: &Variable,
    path: &[Step],
    wanted: &Value,
) -> Vec<Edit> {
    let content =
        written_body(&variable.span).map(|it| it.content(|_| None, &mut Diagnostics::new()));
    let expr = content.as_ref().and_then(|it| it.expr("default"));
    expr.map_or_else(Vec::new, |it| tracer.follow(&Frame::new(Names::None), it, path, wanted))
}
