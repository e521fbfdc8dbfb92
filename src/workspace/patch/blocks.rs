//! From a drifted attribute to the argument or the nested blocks that make it.

use super::changes::changed_paths;
use super::draft::Editor;
use super::drifted::Drifted;
use super::edit::{Edit, EditKind};
use super::frame::{Binding, Element, Frame, UnitFile};
use super::literal::{Syntax, assignments, is_close, put};
use super::splice::{Listing, Splice};
use super::trace::Tracer;
use super::variables::written_body;
use crate::addr::{Mode, Name};
use crate::diag::Diagnostics;
use crate::engine::Plan;
use crate::engine::difference::{alike, part_of};
use crate::engine::render::hcl::enclosed;
use crate::lang::{Block, Body, Content, Expr};
use crate::provider;
use crate::value::{Step, Value};

#[derive(Default)]
pub struct Candidates {
    /// They are in the order in which to try them.
    pub edits: Vec<Edit>,
    /// Sentences that say which places were left out, and why.
    pub notes: Vec<String>,
}

/// A resource or one of its nested blocks, with its object as found and as planned.
struct Place<'a, 'b> {
    frame: Frame<'a>,
    body: Body,
    /// The body as it stands in its file, with meta-arguments and without override files.
    written: Body,
    /// It is absent inside an attribute that is written as blocks, such as a security group's rules.
    schema: Option<&'b provider::Block>,
    found: Value,
    planned: Value,
}

/// One nested block, or one turn of a `dynamic` block.
struct Nested<'a> {
    frame: Frame<'a>,
    body: Body,
    element: Option<Element<'a>>,
}

/// The edits that might keep `drifted`. `plan` must be of the editor's configuration.
pub fn candidates(plan: &Plan, editor: &Editor<'_>, drifted: &Drifted) -> Candidates {
    find(plan, editor, drifted).unwrap_or_default()
}

fn find(plan: &Plan, editor: &Editor<'_>, drifted: &Drifted) -> Option<Candidates> {
    let (evaluation, address) = (plan.evaluation.as_deref()?, &drifted.address);
    let change = plan.changes.iter().find(|it| it.address == *address && it.deposed.is_none())?;
    let schema = plan.schemas.get(&change.provider.provider)?;
    let schema = schema.resource(Mode::Managed, &address.resource.ty).ok()?;
    let resource = evaluation.config.resource(&address.config())?;
    let unit_files = editor.loaded.unit.iter().flat_map(|it| it.files());
    let unit_files = Vec::from_iter(unit_files.filter_map(UnitFile::parse));
    let mut tracer = Tracer::new(evaluation, editor, &unit_files);
    let place = Place {
        frame: Frame::at(evaluation.instance(address)?),
        body: resource.body.clone(),
        written: written_body(&resource.span)?,
        schema: Some(&schema.block),
        found: change.before.clone(),
        planned: change.after.clone(),
    };
    let mut edits = place.follow(&mut tracer, &drifted.path)?;
    edits.sort_by_key(|it| it.kind);
    let dependency = tracer
        .dependency
        .iter()
        .map(|it| format!("Its value comes from {it}, and a literal would cut that tie."));
    let foreign =
        tracer.foreign_files.iter().map(|it| format!("{it} is not one of the source's own files."));
    Some(Candidates { edits, notes: dependency.chain(foreign).collect() })
}

impl<'a> Place<'a, '_> {
    fn follow(&self, tracer: &mut Tracer<'a>, path: &[Step]) -> Option<Vec<Edit>> {
        let (step, rest) = path.split_first()?;
        let (name, content) = (step.name()?, content(&self.body));
        let (inner, whole) = (self.inner_schema(name), part_of(&self.found, &path[..1]));
        let wanted = match rest {
            [] if inner.is_some() => arguments_only(&whole, inner),
            _ => part_of(&self.found, path),
        };
        if let Some(expr) = content.expr(name) {
            // JSON may write a single block without the array around it.
            let is_single = inner.is_some() && expr.as_map().is_some();
            let rest = rest.strip_prefix(&[Step::Index(0)]).filter(|_| is_single).unwrap_or(rest);
            return Some(tracer.follow(&self.frame, expr, rest, &wanted));
        }
        let blocks = Vec::from_iter(content.blocks.iter().filter(|it| makes(it) == name));
        let is_native = self.frame.syntax(self.written.span().source()) == Syntax::Native;
        if is_native && (inner.is_some() || !blocks.is_empty()) {
            return self.blocks(tracer, name, &blocks, rest);
        }
        let value = put(&Value::NULL, rest, &wanted).unwrap_or(whole);
        if value.deep_marks().hides() {
            return None;
        }
        Some(tracer.add(&self.frame, &Listing::of_arguments(&self.written), name, &value))
    }

    fn blocks(
        &self,
        tracer: &mut Tracer<'a>,
        name: &Name,
        blocks: &[&Block],
        path: &[Step],
    ) -> Option<Vec<Edit>> {
        let all = Vec::from_iter(blocks.iter().flat_map(|it| expand(&self.frame, it)));
        let [found, planned] =
            [&self.found, &self.planned].map(|it| objects(it.get(name).unwrap_or(&Value::NULL)));
        let inside = |nested: &Nested<'a>, found: &Value, planned: &Value| Place {
            frame: nested.frame.clone(),
            body: nested.body.clone(),
            written: nested.body.clone(),
            schema: self.inner_schema(name),
            found: found.clone(),
            planned: planned.clone(),
        };
        let (index, rest) = match path {
            [Step::Index(index), rest @ ..] => (*index, rest),
            _ => (0, path),
        };
        if !rest.is_empty() && found.len() == planned.len() {
            return inside(all.get(index)?, found.get(index)?, planned.get(index)?)
                .follow(tracer, rest);
        }
        let lacking = |from: &[Value], other: &[Value]| {
            Vec::from_iter(
                from.iter().filter(|it| !other.iter().any(|other| is_close(it, other))).cloned(),
            )
        };
        let (gone, come) = (lacking(&planned, &found), lacking(&found, &planned));
        // A whole block holds more than the attribute that has drifted.
        if part_of(&self.found, &[Step::Attr(name.clone())]).deep_marks().hides() {
            return None;
        }
        let makers: Vec<_> = gone.iter().map(|it| maker(&all, it)).collect::<Option<_>>()?;
        let mut edits = Vec::new();
        if gone.len() == come.len() {
            let (mut parts, mut unpaired) = (Vec::new(), come.clone());
            for (old, nested) in gone.iter().zip(&makers) {
                unpaired.sort_by_key(|new| std::cmp::Reverse(changed_paths(new, old).len()));
                let place = inside(nested, &unpaired.pop()?, old);
                let mut paths = changed_paths(&place.found, old);
                paths.retain(|it| {
                    !part_of(old, it).is_unknown()
                        && !is_close(&part_of(old, it), &part_of(&place.found, it))
                });
                parts.extend(
                    paths.iter().map(|path| place.follow(tracer, path).unwrap_or_default()),
                );
            }
            edits = Edit::together(parts);
        }
        let mut parts = Vec::from_iter(makers.iter().map(|nested| match &nested.element {
            Some(element) => tracer.element(element, &[], &Value::NULL),
            None => {
                let removal = nested.body.whole().map(Splice::removing_block);
                tracer.edit(&self.frame, EditKind::Addition, Vec::from_iter(removal))
            }
        }));
        parts.extend(self.additions(tracer, name, blocks, &come, found.is_empty()));
        edits.extend(Edit::together(parts));
        Some(edits)
    }

    /// The edit that adds a block for each of `objects`, if anything needs adding.
    fn additions(
        &self,
        tracer: &mut Tracer<'a>,
        name: &Name,
        blocks: &[&Block],
        objects: &[Value],
        is_emptied: bool,
    ) -> Option<Vec<Edit>> {
        let (listing, schema) = (Listing::of_arguments(&self.written), self.inner_schema(name));
        // Without any block, such an attribute would no longer be managed at all.
        if is_emptied && schema.is_none() && blocks.iter().all(|it| it.ty == *name) {
            return Some(tracer.add(&self.frame, &listing, name, &Value::tuple([])));
        }
        let texts = objects
            .iter()
            .map(|it| format!("\n{}", block_text(name, &arguments_only(it, schema), schema)));
        let texts = Vec::from_iter(texts);
        let listing = listing.after_block(blocks.last().and_then(|it| it.body.whole()));
        (!texts.is_empty())
            .then(|| tracer.edit(&self.frame, EditKind::Addition, listing.add(&texts)))
    }

    fn inner_schema(&self, name: &str) -> Option<&provider::Block> {
        self.schema?.blocks.get(name).map(|it| &it.block)
    }
}

fn content(body: &Body) -> Content {
    body.content(|_| None, &mut Diagnostics::new())
}

/// The name of the blocks that `block` stands for.
fn makes(block: &Block) -> &Name {
    block.labels.first().filter(|_| &*block.ty == "dynamic").map_or(&block.ty, |it| &it.text)
}

fn expand<'a>(frame: &Frame<'a>, block: &Block) -> Vec<Nested<'a>> {
    if &*block.ty != "dynamic" {
        return vec![Nested { frame: frame.clone(), body: block.body.clone(), element: None }];
    }
    let content = content(&block.body);
    let Some((collection, inner)) =
        content.expr("for_each").zip(content.blocks_of("content").next())
    else {
        return Vec::new();
    };
    let name =
        content.expr("iterator").and_then(Expr::as_keyword).unwrap_or_else(|| makes(block).clone());
    let turn = |element: Element<'a>| {
        let value = Value::object([("key", element.key.clone()), ("value", element.value.clone())]);
        let binding = Binding {
            name: name.clone(),
            value,
            element: Some(element.clone()),
            is_iterator: true,
        };
        Nested { frame: frame.with(binding), body: inner.body.clone(), element: Some(element) }
    };
    frame.elements(collection).into_iter().map(turn).collect()
}

/// The block that makes `object`. A set keeps no order, so that is the one which agrees with it most.
fn maker<'n, 'a>(all: &'n [Nested<'a>], object: &Value) -> Option<&'n Nested<'a>> {
    all.iter().max_by_key(|nested| {
        let attributes = content(&nested.body).attributes;
        let agreeing = attributes.iter().filter(|it| {
            is_close(&nested.frame.eval(&it.expr), object.get(&it.name).unwrap_or(&Value::NULL))
        });
        let agreeing = agreeing.count();
        (agreeing == attributes.len(), agreeing)
    })
}

/// The object of each block, whether the schema allows one or several.
fn objects(value: &Value) -> Vec<Value> {
    if value.as_entries().is_some() { vec![value.clone()] } else { value.children().to_vec() }
}

/// The objects of blocks, without what is empty or what only the provider may set.
fn arguments_only(value: &Value, schema: Option<&provider::Block>) -> Value {
    let Some(entries) = value.as_entries() else {
        return Value::tuple(value.children().iter().map(|it| arguments_only(it, schema)));
    };
    let argument = |(name, value): (&Name, &Value)| {
        let inner = schema.and_then(|it| it.blocks.get(name));
        let is_wanted = match schema.map(|it| it.attributes.get(name)) {
            Some(Some(it)) => {
                it.required || it.optional && !it.deprecated && !alike(value, &Value::NULL)
            }
            _ => !alike(value, &Value::NULL) && value.as_bool() != Some(false),
        };
        let value =
            inner.map_or_else(|| value.clone(), |it| arguments_only(value, Some(&it.block)));
        is_wanted.then(|| (name.clone(), value))
    };
    Value::object(entries.iter().filter_map(argument))
}

fn block_text(name: &str, object: &Value, schema: Option<&provider::Block>) -> String {
    let (mut arguments, mut blocks) = (Vec::new(), Vec::new());
    for (name, value) in object.as_entries().into_iter().flatten() {
        match schema.and_then(|it| it.blocks.get(name)) {
            Some(inner) => blocks
                .extend(objects(value).iter().map(|it| block_text(name, it, Some(&inner.block)))),
            None => arguments.push((name.to_string(), Syntax::Native.value(value))),
        }
    }
    enclosed(&format!("{name} {{"), &[assignments(&arguments), blocks].concat(), "}")
}
