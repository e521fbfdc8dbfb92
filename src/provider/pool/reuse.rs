//! What is known about using one process of the AWS provider for several plans.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::directory::is_official;
use crate::addr;
use crate::install::InstalledProvider;
use crate::provider::Block;
use crate::provider::plugin::{self, Method};
use crate::value::{Type, Value};

/// The versions that follow new tags, and their absence, when they are configured again. The plugin
/// protocol promises no such thing. Add a version only after `tests/engine/providers/tags.rs` has
/// passed with it.
const RECONFIGURABLE_VERSIONS: [&str; 1] = ["6.46.0"];
const TAG_BLOCKS: [&str; 2] = ["default_tags", "ignore_tags"];

/// The provider's own variables begin with this.
const VARIABLE_PREFIX: &str = "TF_AWS_";
const TAG_VARIABLE_PREFIXES: [&str; 2] = ["TF_AWS_DEFAULT_TAGS_", "TF_AWS_IGNORE_TAGS_"];
/// With this argument, the provider reads the organisation's tag policy once, as it is configured.
const TAG_POLICY_ARGUMENT: &str = "tag_policy_compliance";

/// The resource types that upload a file, with the argument that names it. Only an apply opens the file.
const UPLOADS: [(&str, &str); 4] = [
    ("aws_lambda_function", "filename"),
    ("aws_lambda_layer_version", "filename"),
    ("aws_s3_bucket_object", "source"),
    ("aws_s3_object", "source"),
];

/// The `inputs` of a call, less the name of a file that the call will not open, if they have one. A plan
/// then needs no process in the source for it. Were a provider to open the file after all, it would not
/// find it there, and the plan would fail.
pub(super) fn without_upload(
    provider: &addr::Provider,
    method: Method,
    request: &Bytes,
    inputs: &[&Value],
) -> Option<Vec<Value>> {
    let is_set = |name| inputs.iter().any(|it| it.get(name).is_some_and(|it| !it.is_null()));
    let may_upload = matches!(method, Method::ValidateResource | Method::Read | Method::Plan)
        && is_official(provider, &["aws"])
        && UPLOADS.iter().any(|(_, name)| is_set(name));
    let ty = may_upload.then(|| plugin::resource_type(request))?;
    let (_, name) = UPLOADS.iter().find(|it| it.0 == ty)?;
    let without = |input: &&Value| match input.get(name) {
        Some(_) => input.with_entry(name, Value::null(Type::String)),
        None => (*input).clone(),
    };
    Some(inputs.iter().map(without).collect())
}

/// `config` without its tags, if a process of `binary` may be configured again with other tags.
/// All else in the block, such as the identity, the region and the endpoints, stays in the result.
pub(super) fn without_tags(
    binary: &InstalledProvider,
    schema: &Block,
    config: &Value,
) -> Option<Value> {
    let is_tested = is_official(&binary.provider, &["aws"])
        && RECONFIGURABLE_VERSIONS.contains(&binary.version.to_string().as_str());
    if !is_tested || !config.is_wholly_known() {
        return None;
    }
    let empty = schema.empty_value();
    TAG_BLOCKS.iter().try_fold(config.clone(), |config, name| {
        Some(config.with_entry(name, empty.get(name)?.clone()))
    })
}

/// Whether the provider may remember what it has read, and would hide drift from a later plan.
///
/// `TF_AWS_ROUTE53_RECORD_BATCH_READS` turns on such a cache. Later versions may add more, so every
/// variable of the provider's that is not known to be harmless counts.
pub(super) fn may_cache_reads(
    provider: &addr::Provider,
    env: &BTreeMap<String, String>,
    config: &Value,
) -> bool {
    let is_switch = |name: &String| {
        name.starts_with(VARIABLE_PREFIX)
            && !name.ends_with("_ENDPOINT")
            && !TAG_VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    };
    let tag_policy = config.get(TAG_POLICY_ARGUMENT).and_then(Value::as_str);
    &*provider.name == "aws"
        && (env.keys().any(is_switch) || tag_policy.is_some_and(|it| it != "disabled"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::json;

    #[test]
    fn a_switch_that_is_not_known_to_be_harmless_counts_as_a_cache() {
        for (provider, variable, config, caches) in [
            ("aws", "TF_AWS_ROUTE53_RECORD_BATCH_READS", "{}", true),
            ("aws", "TF_AWS_NOT_INVENTED_YET", "{}", true),
            ("aws", "AWS_REGION", r#"{"tag_policy_compliance": "error"}"#, true),
            ("aws", "AWS_REGION", r#"{"tag_policy_compliance": "disabled"}"#, false),
            ("aws", "TF_AWS_DEFAULT_TAGS_team", "{}", false),
            ("aws", "TF_AWS_S3_ENDPOINT", "{}", false),
            ("random", "TF_AWS_ROUTE53_RECORD_BATCH_READS", "{}", false),
        ] {
            let env = BTreeMap::from([(variable.into(), "1".into())]);
            let value = json::decode_plain(config).unwrap();
            let found = may_cache_reads(&provider.parse().unwrap(), &env, &value);
            assert_eq!(found, caches, "{provider} {variable} {config}");
        }
    }
}
