//! CEL rules on plans that are put together here.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::{policy, target};
use crate::addr::{Provider, ProviderConfig};
use crate::api::Cause;
use crate::config::{Config, LocalOnly, Options, Root};
use crate::engine::{Action, Change, Plan};
use crate::policy::{Judge, Judgement, TIME_LIMIT};
use crate::value::{Marks, Value, json};

const AFTER: &str = r#"{"port": 22, "ratio": 0.5, "cidr": "10.0.0.0/8", "none": null, "id": "?",
    "password": "!hunter2-hunter2", "tags": {"Owner": "ann", "Peer": "?"}, "blocks": ["a", "?"],
    "rules": [{"port": 22, "peer": "?"}, {"port": 80, "peer": "x"}]}"#;

/// The string `?` stands for an unknown value, and one that starts with `!` is sensitive.
fn value(text: &str) -> Value {
    fn convert(value: &Value) -> Value {
        match (value.as_str(), value.as_entries(), value.as_items()) {
            (Some("?"), ..) => Value::DYNAMIC,
            (Some(text), ..) if text.starts_with('!') => {
                Value::string(&text[1..]).with_marks(Marks::SENSITIVE)
            }
            (_, Some(all), _) => Value::object(all.iter().map(|(k, it)| (k.clone(), convert(it)))),
            (.., Some(items)) => Value::tuple(items.iter().map(convert)),
            _ => value.clone(),
        }
    }
    convert(&json::decode_plain(text).unwrap())
}

fn change(address: &str, action: Action, after: &str) -> Change {
    Change {
        address: address.parse().unwrap(),
        deposed: None,
        moved_from: None,
        provider: ProviderConfig::default_for(Provider::builtin()),
        action,
        reason: None,
        before: Value::NULL,
        after: value(after),
        replace_paths: Vec::new(),
        private: Vec::new(),
        import: None,
        dependencies: [].into(),
        create_before_destroy: false,
    }
}

fn plan(changes: Vec<Change>) -> (Arc<Plan>, Config) {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("main.tf"), "").unwrap();
    let root = Root::read(Options { dir: dir.path().into(), ..Options::default() });
    let plan = Plan {
        options: Default::default(),
        timestamp: Default::default(),
        variables: Default::default(),
        prior: Default::default(),
        changes,
        drift: Vec::new(),
        outputs: Default::default(),
        origins: Default::default(),
        evaluation: None,
        schemas: Default::default(),
        warnings: Default::default(),
    };
    (Arc::new(plan), root.and_then(|root| root.load(&mut LocalOnly)).unwrap())
}

fn judge(rules: &str) -> Judge {
    Judge {
        policies: vec![policy("p", &format!("rules: {rules}"))],
        target: target("prod", "db"),
        redactor: Default::default(),
        time_limit: TIME_LIMIT,
    }
}

fn causes(_: &Change) -> BTreeSet<Cause> {
    [Cause::Drift].into()
}

fn judged(judge: &Judge, changes: Vec<Change>) -> Judgement {
    let (plan, config) = plan(changes);
    judge.plan(&plan, &config, &causes)
}

/// Each result's action and message, for one rule on one create.
fn said(when: &str, action: &str) -> String {
    let judge = judge(&format!("[{{name: r, when: {when:?}, action: {action}, message: Caught}}]"));
    let results = judged(&judge, vec![change("aws_x.a", Action::Create, AFTER)]).results;
    results.iter().map(|it| format!("{:?}: {}", it.action, it.message)).collect()
}

#[track_caller]
fn check(expected: &str, cases: &[&str]) {
    let matches = |said: &str| said.starts_with(expected) && said.is_empty() == expected.is_empty();
    let answers = cases.iter().map(|when| (when, said(when, "Deny")));
    let wrong: Vec<_> = answers.filter(|(_, said)| !matches(said)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_rule_reads_the_change_the_plan_and_the_workspace() {
    let cases = [
        "change.after.port == 22 && change.after.ratio < 1 && change.after.none == null",
        "change.actions == ['create'] && change.before == null && change.after_unknown.id",
        "change.after_sensitive.password && change.after.password.startsWith('hunter')",
        "resource.address == 'aws_x.a' && resource.type == 'aws_x' && resource.action == 'Create'",
        "causes == ['Drift'] && plan.add == 1 && plan.change == 0 && plan.destroy == 0",
        "workspace.name == 'web' && workspace.namespace == 'shop'",
        "workspace.labels.tier == 'db' && workspace.namespaceLabels['env'] == 'prod'",
        "cidr(change.after.cidr).containsIP('10.1.2.3') && change.after.cidr.matches('/8$')",
        "sets.contains(['a', 'b'], ['a']) && math.greatest(1, 2) == 2 && 'A'.lowerAscii() == 'a'",
        "cel.bind(it, change.after, it.port == 22) && type(change.after.cidr) == string",
        "change.after.?absent.orValue(1) == 1 && dyn(1) == 1 && int('1') == 1",
    ];
    check("Deny: Caught", &cases);
}

#[test]
fn an_unknown_value_holds_the_plan_if_the_answer_depends_on_it() {
    let cases = [
        "change.after.id == 'x'",
        "'x' != change.after.id",
        "change.after.id == null",
        "change.after['id'].startsWith('x')",
        "change.after.?id.orValue('') == 'x'",
        "change.after.id",
        "!change.after.id ? true : false",
        "has(change.after.id.part)",
        "size(change.after.id) > 1",
        "change.after.id + 'x' == 'xx'",
        "change.after.id.exists(it, it == 1)",
        "change.after.id in ['x']",
        "'x' in change.after.id",
        "'x' in change.after.blocks",
        "[change.after.id] == ['x']",
        "change.after.tags == {'Owner': 'ann', 'Peer': 'x'}",
        "change.after.blocks.exists(it, it == 'x')",
        "change.after.blocks.filter(it, it == 'x').size() > 0",
        "change.after.rules.map(it, it.peer) == ['x', 'x']",
        "change.after.port == 22 && change.after.id == 'x'",
        "cel.bind(it, change.after.id, it == 'x')",
    ];
    check("RequireApproval: The rule depends on ", &cases);
    assert_eq!(
        said("change.after.tags.Peer == 'x'", "Warn"),
        "Warn: The rule depends on tags, which is known only during the apply: Caught"
    );
}

#[test]
fn an_unknown_value_that_cannot_change_the_answer_is_passed_over() {
    let passes = [
        "change.after.id == 'x' && change.after.port == 443",
        "change.after.tags == null || !('Owner' in change.after.tags)",
        "change.after.rules.exists(it, it.peer == 'y' && it.port == 443)",
        "size(change.after.blocks) > 2",
        "!has(change.after_unknown.id) && change.after.id == 'x'",
    ];
    check("", &passes);
    let denies = [
        "change.after.id == 'x' || change.after.port == 22",
        "change.after.rules.exists(it, it.peer == 'x')",
        "change.after.rules.map(it, it.port) == [22, 80]",
    ];
    check("Deny: Caught", &denies);
}

#[test]
fn an_error_denies_even_in_a_warning_and_quotes_no_value() {
    for (when, expected) in [
        ("change.after.prot == 22", "there is no key \"prot\""),
        ("change.before.port == 22", "a value of type null_type"),
        ("change.after.port", "neither true nor false"),
        ("1 / (change.after.port - 22) == 1", "divides by zero"),
        ("int(change.after.password) == 1", "the function int"),
        ("change.after.password - 1 == 1", "the operator sub"),
        ("change.after.tags[change.after.password] == ''", "there is no key \"(sensitive)\""),
    ] {
        let said = said(when, "Warn");
        assert!(said.starts_with("Deny: ") && said.contains(expected), "{when} gives {said}");
        assert!(!said.contains("hunter2"), "{said}");
    }
}

#[test]
fn a_rule_that_runs_out_of_time_denies_once() {
    let endless = format!("{}false{}", "lists.range(1000).exists(it, ".repeat(5), ")".repeat(5));
    let judge = judge(&format!("[{{name: r, action: Warn, when: '{endless}'}}]"));
    let judge = Judge { time_limit: Duration::from_millis(50), ..judge };
    let changes = ["a.a", "a.b"].map(|address| change(address, Action::Create, "{}"));
    let judgement = judged(&judge, changes.into());
    assert!(judgement.denies() && judgement.results.len() == 1, "{judgement:?}");
    assert!(judgement.results[0].message.ends_with("longer than the limit of 50ms"));
}

#[test]
fn a_rule_is_tried_only_on_its_types_and_actions() {
    let moved = change("aws_vpc.moved", Action::NoOp, "{}");
    let changes = vec![
        change("aws_db_instance.gone", Action::Delete, "null"),
        change("aws_db_instance.new", Action::Create, "{}"),
        change("aws_vpc.again", Action::CreateThenDelete, "{}"),
        change("aws_vpc.same", Action::NoOp, "{}"),
        change("data.aws_vpc.read", Action::Read, "{}"),
        Change { moved_from: Some("aws_vpc.old".parse().unwrap()), ..moved },
    ];
    for (fields, expected) in [
        ("", "aws_db_instance.new aws_vpc.again"),
        ("types: [aws_db_*]", "aws_db_instance.new"),
        ("types: [aws_db]", ""),
        ("actions: [Delete]", "aws_db_instance.gone"),
        ("actions: [Replace, Move]", "aws_vpc.again aws_vpc.moved"),
    ] {
        let results = judged(&judge(&format!("[{{name: r, {fields}}}]")), changes.clone()).results;
        let addresses: Vec<_> = results.into_iter().filter_map(|it| it.address).collect();
        assert_eq!(addresses.join(" "), expected, "{fields}");
    }
}

#[test]
fn a_policy_that_does_not_compile_denies_any_plan_but_an_empty_one() {
    let judge = judge("[{name: r, types: [other], when: '('}]");
    assert!(judged(&judge, vec![change("a.b", Action::Create, "{}")]).denies());
    assert_eq!(judged(&judge, vec![change("a.b", Action::NoOp, "{}")]), Judgement::default());
}

#[test]
fn a_change_is_judged_again_with_its_values() {
    let hidden_hold = "!has(change.after_unknown.id) && change.after.id == 'bad'";
    for (when, action, id, is_refused) in [
        ("change.after.id == 'bad'", "Deny", "bad", true),
        ("change.after.id == 'bad'", "Deny", "good", false),
        ("change.after.arn == 'bad'", "Deny", "good", false),
        ("change.after.id == 'bad'", "RequireApproval", "bad", false),
        (hidden_hold, "RequireApproval", "bad", true),
        ("change.after.id == 'bad'", "Warn", "bad", false),
        ("int(change.after.id) == 1", "Warn", "bad", true),
    ] {
        let create =
            |id| change("a.b", Action::Create, &format!(r#"{{"id": "{id}", "arn": "?"}}"#));
        let (plan, config) = plan(vec![create("?")]);
        let judge = judge(&format!("[{{name: r, when: {when:?}, action: {action}}}]"));
        let checked = judge.recheck(plan, &config, &causes).unwrap().check(&create(id));
        assert_eq!(checked.is_err(), is_refused, "{when} with {action}: {checked:?}");
    }
}
