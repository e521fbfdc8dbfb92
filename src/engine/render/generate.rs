//! `resource` blocks for objects that are imported without one.

use super::hcl::{aligned, collection, enclosed, expression};
use super::schema_of;
use crate::config::Config;
use crate::engine::{Change, Plan};
use crate::provider::{Attribute, Block, Nesting};
use crate::value::{Step, Value, quote};

/// The file that `-generate-config-out` writes. It is empty if there is nothing to write.
pub fn generated_config(plan: &Plan, config: &Config) -> String {
    let blocks = plan.changes.iter().filter_map(|change| {
        let id = change.import.as_ref()?.shown();
        Some(format!("\n# Imported from {id}.\n{}\n", generated_block(plan, config, change)?))
    });
    match blocks.collect::<String>() {
        blocks if blocks.is_empty() => blocks,
        blocks => {
            format!("# Written by Furrow from what it found. Review it before use.\n{blocks}")
        }
    }
}

pub(super) fn generated_block(plan: &Plan, config: &Config, change: &Change) -> Option<String> {
    change.import.as_ref().filter(|import| import.generate)?;
    let resource = &change.address.resource;
    let schema = schema_of(&plan.schemas, &change.provider, resource).ok()?;
    let import = config.root().imports.iter().find(|it| it.to == change.address.config());
    let provider = import.and_then(|import| import.provider_name.as_ref());
    let mut lines = Vec::from_iter(provider.map(|name| format!("provider = {name}\n")));
    // The legacy SDK calls every `id` optional, and refuses any that is given.
    let settable_id = schema.block.attributes.get("id").is_some_and(|id| !id.computed);
    lines.extend(body(&schema.block, &change.before, &|name| name != "id" || settable_id));
    let header = format!("resource {} {} {{", quote(&resource.ty), quote(&resource.name));
    Some(enclosed(&header, &lines, "}"))
}

fn body(schema: &Block, object: &Value, wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
    let part =
        |name: &str| object.get(name).unwrap_or(&Value::NULL).clone().with_marks(object.marks());
    let settable =
        schema.attributes.iter().filter(|(name, it)| (it.required || it.optional) && wanted(name));
    let mut lines =
        aligned(settable.map(|(name, it)| (name.to_string(), argument(it, &part(name)))));
    for (name, nested) in &schema.blocks {
        let all = part(name);
        for (step, object) in nested.objects(&all).into_iter().filter(|(_, it)| !it.is_null()) {
            let label =
                step.as_ref().and_then(Step::name).filter(|_| nested.nesting == Nesting::Map);
            let label = label.map(|label| format!("{} ", quote(label))).unwrap_or_default();
            let inner = body(&nested.block, &object.clone().with_marks(all.marks()), &|_| true);
            lines.push(enclosed(&format!("{name} {label}{{"), &inner, "}"));
        }
    }
    lines
}

fn argument(attribute: &Attribute, value: &Value) -> String {
    // The legacy SDK reads an unset string back as empty, and then refuses that as an argument.
    if attribute.optional && value.as_str() == Some("") {
        return "null".to_owned();
    }
    match &attribute.nested {
        Some(nested) if !value.is_null() && !value.marks().hides() => {
            let object = |it: &Value| enclosed("{", &body(&nested.block, it, &|_| true), "}");
            if nested.nesting.is_single() { object(value) } else { collection(value, object) }
        }
        _ => expression(value),
    }
}
