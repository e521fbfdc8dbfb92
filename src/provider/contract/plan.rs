//! A plan must do what the configuration says, and may decide only what it leaves to the provider.

use super::{Breach, Findings, alike, part};
use crate::provider::{Attribute, Block, Nested, Nesting};
use crate::value::Value;

/// The prior, configured and planned values of one attribute or block.
#[derive(Clone, Copy)]
struct Compared<'a> {
    prior: &'a Value,
    config: &'a Value,
    planned: &'a Value,
}

/// How `planned` departs from what the configuration asks for.
pub fn check_plan(block: &Block, prior: &Value, config: &Value, planned: &Value) -> Vec<Breach> {
    let mut findings = Findings::default();
    let config = &block.without_write_only(config);
    object(&mut findings, block, Compared { prior, config, planned });
    findings.finish(block)
}

fn object(findings: &mut Findings, block: &Block, compared: Compared<'_>) {
    if !has_inside(findings, compared) {
        return;
    }
    each_part(findings, compared, |findings, name, compared| {
        if let Some(schema) = block.attributes.get(name) {
            attribute(findings, schema, compared);
        } else if let Some(schema) = block.blocks.get(name) {
            nested(findings, schema, compared);
        }
    });
}

fn attribute(findings: &mut Findings, schema: &Attribute, compared: Compared<'_>) {
    let Compared { prior, config, planned } = compared;
    // Keeping the prior value is how a provider says that the new spelling means the same.
    let kept = || !prior.is_null() && !config.is_null() && alike(planned, prior);
    if (schema.computed && (config.is_null() || !schema.optional))
        || alike(planned, config)
        || kept()
    {
        return;
    }
    match &schema.nested {
        _ if config.is_null() => {
            findings.add("is neither configured nor computed, but has a value")
        }
        Some(inside) => nested(findings, inside, compared),
        None => findings.add("is planned as neither its configured nor its prior value"),
    }
}

fn nested(findings: &mut Findings, schema: &Nested, compared: Compared<'_>) {
    if schema.nesting.is_single() {
        return object(findings, &schema.block, compared);
    }
    if !has_inside(findings, compared) {
        return;
    }
    let Compared { config, planned, .. } = compared;
    let (wanted, count) = (config.children().len(), planned.children().len());
    if schema.nesting == Nesting::Set {
        // Elements cannot be told apart, and may turn out to repeat each other.
        if count > wanted || (count == 0 && wanted > 0) {
            findings.add(format!("is planned with {count} elements, and configured with {wanted}"));
        }
    } else if count != wanted {
        findings.add(format!("is planned with {count} elements, and configured with {wanted}"));
    } else {
        each_part(findings, compared, |findings, _, compared| {
            object(findings, &schema.block, compared)
        });
    }
}

/// Checks what is null and what is unknown, and says whether there is more to compare.
fn has_inside(findings: &mut Findings, Compared { config, planned, .. }: Compared<'_>) -> bool {
    let shape = |value: &Value| match value {
        _ if value.is_null() => "absent",
        _ if value.is_unknown() => "unknown",
        _ => "present",
    };
    if shape(config) != shape(planned) {
        findings.add(format!(
            "is planned as {}, and configured as {}",
            shape(planned),
            shape(config)
        ));
        return false;
    }
    config.is_known() && !config.is_null()
}

fn each_part(
    findings: &mut Findings,
    of: Compared<'_>,
    check: impl Fn(&mut Findings, &str, Compared<'_>),
) {
    for (step, config) in of.config.steps() {
        let compared =
            Compared { prior: part(of.prior, &step), config, planned: part(of.planned, &step) };
        let name = step.name().map_or("", |name| name);
        findings.within(step.clone(), |findings| check(findings, name, compared));
    }
}
