//! What is known about using one process of the AWS provider for several plans.

use std::collections::BTreeMap;

use super::directory::is_official;
use crate::addr;
use crate::install::InstalledProvider;
use crate::provider::Block;
use crate::value::Value;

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
