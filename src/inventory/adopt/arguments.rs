//! Which arguments an object's block starts with, and which values must not be written.

use super::draft::is_blank;
use crate::inventory::managed::identity_names;
use crate::inventory::{Kind, Object};
use crate::provider::Block;
use crate::value::Value;

/// What stands for a value that the provider demands, and that is secret or cannot be read.
pub const PLACEHOLDER: &str = "not-adopted";

/// Arguments that tell what an object is, although the provider would fill them in.
const TELLING: [(&str, &str); 7] = [
    ("aws_elb", "internal subnets security_groups"),
    ("aws_kms_key", "policy"),
    ("aws_lambda_function", "filename architectures"),
    ("aws_lb", "internal subnets security_groups"),
    ("aws_lb_listener", "protocol ssl_policy"),
    ("aws_lb_listener_rule", "priority"),
    ("aws_ssm_parameter", "value"),
];

/// The provider demands these or another in their place, although its schema calls them optional.
const DEMANDED: [(&str, &str); 2] =
    [("aws_lambda_function", "filename"), ("aws_ssm_parameter", "value")];

/// Arguments that often hold secrets, although the provider does not call them sensitive.
const OFTEN_SECRET: [(&str, &str); 11] = [
    ("aws_api_gateway_integration", "request_parameters"),
    ("aws_batch_job_definition", "container_properties"),
    ("aws_batch_job_definition", "ecs_properties"),
    ("aws_batch_job_definition", "env"),
    ("aws_batch_job_definition", "node_properties"),
    ("aws_codebuild_project", "environment_variable"),
    ("aws_cloudfront_distribution", "custom_header"),
    ("aws_ecs_task_definition", "container_definitions"),
    ("aws_glue_job", "default_arguments"),
    ("aws_lambda_function", "environment"),
    ("aws_launch_template", "user_data"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Written,
    /// It is left out, and named in `ignore_changes`.
    Ignored,
    /// It is written with placeholders for its secrets, and named in `ignore_changes`.
    Masked,
}

/// The first arguments for an object that the provider has listed: its names, what the provider
/// demands, and whatever is set that the provider would not fill in.
pub fn telling<'a>(object: &'a Object, block: &'a Block, value: &Value) -> Vec<&'a str> {
    let ty = object.kind.resource_type();
    let is_set = |name: &&str| value.get(name).is_some_and(|it| !is_blank(it));
    let identity = object.identity.iter().flat_map(identity_names).filter(|it| *it != "id");
    let names = ["name"].into_iter().chain(identity).chain(["description", "vpc_id"]);
    let names = names
        .filter(|name| block.attributes.get(*name).is_some_and(|it| it.optional || it.required));
    // A parameter's `arn` is optional only for old configurations.
    let names = names.filter(|name| *name != "arn").filter(is_set);
    let attributes = || block.attributes.iter().map(|(name, it)| (&**name, it));
    let required = attributes().filter(|(_, it)| it.required).map(|(name, _)| name);
    let chosen = attributes().filter(|(_, it)| it.optional && !it.computed && !it.deprecated);
    let chosen = chosen.map(|(name, _)| name).filter(|name| *name != "tags").filter(is_set);
    let own = TELLING.iter().filter(|it| it.0 == ty).flat_map(|it| it.1.split(' '));
    let own = own.filter(|name| is_set(name) || is_demanded(ty, value, name));
    let blocks = block.blocks.iter().filter(|(_, it)| it.min_items > 0).map(|(name, _)| &**name);
    names.chain(required).chain(own).chain(chosen).chain(blocks).collect()
}

/// How the argument `name` of the object `value` gets into the configuration.
pub fn treatment(kind: &Kind, block: &Block, value: &Value, name: &str) -> Treatment {
    let ty = kind.resource_type();
    let Some(part) = value.get(name) else { return Treatment::Written };
    // AWS does not know of arguments that only steer the provider, so an import leaves them null.
    let is_unread = kind.is_listed() && part.is_null();
    if !is_unread && !has_secret(ty, block, name, part) {
        return Treatment::Written;
    }
    let is_required = block.attributes.get(name).is_some_and(|it| it.required)
        || block.blocks.get(name).is_some_and(|it| it.min_items > 0);
    if is_required || is_demanded(ty, value, name) { Treatment::Masked } else { Treatment::Ignored }
}

/// Whether the whole of an argument or nested block is withheld.
pub fn is_secret(ty: &str, block: Option<&Block>, name: &str) -> bool {
    block.and_then(|it| it.attributes.get(name)).is_some_and(|it| it.sensitive)
        || OFTEN_SECRET.contains(&(ty, name))
}

fn has_secret(ty: &str, block: &Block, name: &str, value: &Value) -> bool {
    if is_secret(ty, Some(block), name) {
        return !is_blank(value);
    }
    block.nested(name).is_some_and(|nested| {
        let objects = nested.objects(value).into_iter().filter_map(|(_, it)| it.as_entries());
        objects.flatten().any(|(name, part)| has_secret(ty, &nested.block, name, part))
    })
}

fn is_demanded(ty: &str, value: &Value, name: &str) -> bool {
    DEMANDED.contains(&(ty, name)) && value.get("image_uri").is_none_or(is_blank)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::{Attribute, Nested, Nesting};
    use crate::value::Type;
    use crate::value::json::decode_plain;

    #[test]
    fn a_block_is_withheld_only_if_a_secret_in_it_is_set() {
        let secret = Attribute { sensitive: true, optional: true, ..Attribute::new(Type::String) };
        let login = Nested::new(Nesting::Set, Block::new([("password".into(), secret)], []));
        let check = |min_items, password: &str| {
            let block = Block::new([], [("login".into(), Nested { min_items, ..login.clone() })]);
            let value = decode_plain(&format!(r#"{{"login": [{{"password": "{password}"}}]}}"#));
            treatment(&Kind::Listed("aws_a".into()), &block, &value.unwrap(), "login")
        };
        assert_eq!(check(0, ""), Treatment::Written);
        assert_eq!(check(0, "hunter2"), Treatment::Ignored);
        assert_eq!(check(1, "hunter2"), Treatment::Masked);
    }
}
