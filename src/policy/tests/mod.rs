//! Tables of policies, and what they say.

mod cel;
mod gate;
mod rego;
mod windows;

use std::sync::Arc;

use super::*;
use crate::api::{Guarded, PlanPolicy};

fn policy(name: &str, spec: &str) -> Arc<Policy> {
    Arc::new(Policy::compile(name, &serde_yaml::from_str(spec).unwrap(), &ConfigMaps::new()))
}

fn target(namespace_label: &str, label: &str) -> Target {
    Target {
        name: "web".into(),
        namespace: "shop".into(),
        labels: [("tier".into(), label.into())].into(),
        namespace_labels: [("env".into(), namespace_label.into())].into(),
    }
}

#[test]
fn a_policy_applies_where_both_selectors_match_and_a_bad_selector_matches_all() {
    let prod = "namespaceSelector: {matchLabels: {env: prod}}";
    let policies = [
        policy("prod", prod),
        policy("db", &format!("{prod}\nworkspaceSelector: {{matchLabels: {{tier: db}}}}")),
        policy("all", "namespaceSelector: {}"),
        policy("bad", "namespaceSelector: {matchExpressions: [{key: env, operator: Near}]}"),
    ];
    for (env, tier, expected) in [
        ("dev", "db", "all bad"),
        ("prod", "web", "all bad prod"),
        ("prod", "db", "all bad db prod"),
    ] {
        let selected = select(&policies, &target(env, tier));
        assert_eq!(Vec::from_iter(selected.iter().map(|it| it.name())).join(" "), expected);
    }
    assert!(policies[3].errors()[0].starts_with("namespaceSelector: "));
}

#[test]
fn a_spec_that_does_not_parse_keeps_its_selectors_and_has_an_error() {
    let object = r#"{"metadata": {"name": "odd"}, "spec": {
        "namespaceSelector": {"matchLabels": {"env": "prod"}}, "rules": [{"action": "Explode"}]}}"#;
    let object: Guarded<PlanPolicy> = serde_json::from_str(object).unwrap();
    let policy = Policy::read(&object, &ConfigMaps::new());
    assert!(policy.errors()[0].starts_with("spec: unknown variant `Explode`"));
    assert!(policy.selects(&target("prod", "")) && !policy.selects(&target("dev", "")));
}

#[test]
fn a_mistake_in_a_spec_is_named_with_its_place() {
    let when = |text: &str| format!("rules: [{{name: a, when: '{text}'}}]");
    for (spec, expected) in [
        (when("change.after.x =="), "rules[0] (a): when: line 1, column 18"),
        (when("chnage.after.x"), "there is no variable chnage"),
        (when("[1].all(it, true) && it"), "there is no variable it"),
        (when("resource.name.beginsWith(1)"), "there is no function beginsWith"),
        (when(&format!("{}true{}", "(".repeat(4000), ")".repeat(4000))), "when: "),
        (when(&format!("{}1 > 0", "1+".repeat(4000))), "when: "),
        (when(&"1".repeat(10_001)), "longer than 10000 bytes"),
        ("rules: [{name: a}, {name: a}]".into(), "rules[1] (a): an earlier rule"),
        ("rules: [{name: a, types: ['aws_vpc, aws_subnet']}]".into(), "is not a resource type"),
        ("approvals: {minimum: 0}".into(), "approvals: minimum must be"),
        ("approvals: {repositories: [acme/infra]}".into(), "must be HOST/PATH"),
        ("windows: [{kind: Allow, start: '9:00'}]".into(), "windows[0]: start must be a time"),
        ("windows: [{kind: Allow, end: '24:01'}]".into(), "end must be a time"),
        ("windows: [{kind: Allow, start: '09:00', end: '09:00'}]".into(), "are the same"),
        ("windows: [{kind: Deny, timeZone: Asia/Busan}]".into(), "\"Asia/Busan\""),
        (
            "windows: [{kind: Deny, from: '2027-02-02T00:00:00Z', until: '2027-02-01T00:00:00Z'}]"
                .into(),
            "from must be before until",
        ),
        ("rego: [{configMapRef: {namespace: a, name: b}}]".into(), "there is no ConfigMap a/b"),
    ] {
        let errors = policy("p", &spec).errors().join("\n");
        assert!(errors.contains(expected), "{spec:.80} gives {errors:?}");
    }
}
