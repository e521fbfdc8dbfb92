//! The policies that `--plan-policies` gives, which the chart takes from its values.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::api::PlanPolicySpec;
use crate::operator::args::Args;
use crate::policy::cluster::NAMESPACE_NAME;
use crate::policy::parse_spec;

/// The specs, by name.
pub type Configured = BTreeMap<String, PlanPolicySpec>;

/// An error is a sentence about the file. The operator must not start after one.
pub fn read(args: &Args) -> Result<Configured, String> {
    let Some(file) = &args.plan_policies else { return Ok(Configured::new()) };
    let text = fs::read_to_string(file).map_err(|error| error.to_string());
    let parsed = text.and_then(|text| parse(&text, args.watch_namespaces.is_empty()));
    parsed.map_err(|why| format!("{}: {why}", file.display()))
}

fn parse(text: &str, can_read_namespaces: bool) -> Result<Configured, String> {
    let given: BTreeMap<String, Value> = serde_yaml::from_str(text).map_err(|it| it.to_string())?;
    let parsed = given.into_iter().map(|(name, spec)| {
        let spec = parse_spec(&spec).map_err(|why| format!("{name}: {why}"))?;
        let reads_labels =
            spec.rules.iter().find(|it| it.when.iter().any(|it| it.contains("namespaceLabels")));
        if let Some(rule) = reads_labels.filter(|_| !can_read_namespaces) {
            return Err(format!(
                "{name}: the rule {} reads namespaceLabels, but an operator with Roles only cannot \
                 read namespaces. Use workspace.namespace",
                rule.name
            ));
        }
        match other_namespace_label(&spec).filter(|_| !can_read_namespaces) {
            Some(label) => Err(format!(
                "{name}: namespaceSelector uses the label {label}, but an operator with Roles only \
                 cannot read namespaces. Select by {NAMESPACE_NAME}"
            )),
            None => Ok((name, spec)),
        }
    });
    parsed.collect()
}

fn other_namespace_label(spec: &PlanPolicySpec) -> Option<String> {
    let selector = spec.namespace_selector.as_ref()?;
    let keys = selector.match_labels.iter().flat_map(BTreeMap::keys);
    let mut keys = keys.chain(selector.match_expressions.iter().flatten().map(|it| &it.key));
    keys.find(|key| *key != NAMESPACE_NAME).cloned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selector_that_could_never_match_with_roles_only_is_refused() {
        let by = |label| format!("prod: {{namespaceSelector: {{matchLabels: {{{label}: a}}}}}}");
        assert!(parse(&by("env"), true).is_ok() && parse(&by(NAMESPACE_NAME), false).is_ok());
        let refusal = parse(&by("env"), false).unwrap_err();
        assert!(refusal.starts_with("prod: namespaceSelector uses the label env"), "{refusal}");
        let rule = "a: {rules: [{name: r, when: has(workspace.namespaceLabels.env)}]}";
        assert!(parse(rule, true).is_ok() && parse(rule, false).is_err());
        assert_eq!(parse("a: {rule: [1]}", true).unwrap_err(), "a: there is no field rule");
    }
}
