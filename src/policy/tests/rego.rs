//! Rego's conventions and failures. `tests/engine/policies.rs` compares verdicts with conftest's.

use std::time::Duration;

use crate::api::{NamespacedRef, RegoSource};
use crate::policy::TIME_LIMIT;
use crate::policy::rego::{Input, Rego};

fn compile(files: &[(&str, &str)], packages: &[&str]) -> Result<Rego, String> {
    let reference = NamespacedRef { namespace: "ns".into(), name: "cm".into() };
    let files = files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect();
    let packages = packages.iter().map(ToString::to_string).collect();
    let source = RegoSource { config_map_ref: reference.clone(), packages };
    Rego::compile(&[source], &[(reference, files)].into())
}

fn findings(rego: Result<Rego, String>, limit: Duration) -> String {
    let input = Input::parse(Ok::<_, _>(r#"{"none": null, "list": ["a", "b"]}"#.into())).unwrap();
    let findings = match rego {
        Ok(rego) => rego.evaluate(input, limit),
        Err(why) => return format!("compile: {why}"),
    };
    let lines = findings.into_iter().map(|it| match it.said {
        Ok(said) => format!("{:?} {}: {}", it.action, it.rule, said.message),
        Err(why) => format!("error in {}: {why}", it.rule),
    });
    lines.collect::<Vec<_>>().join("; ")
}

/// An expectation that ends in `…` is the start of what is found.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let mut wrong = Vec::new();
    for (rules, expected) in cases {
        let rego = compile(&[("a.rego", &format!("package main\n{rules}"))], &[]);
        let found = findings(rego, TIME_LIMIT);
        if !expected.strip_suffix('…').map_or(found == *expected, |it| found.starts_with(it)) {
            wrong.push((rules, found));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn rules_are_found_by_their_names_in_either_syntax() {
    check(&[
        ("deny contains m if { some m in input.list }", "Deny deny: a; Deny deny: b"),
        ("deny[m] { m := input.list[0] }", "Deny deny: a"),
        ("import future.keywords\ndeny[m] if { m := \"x\" }", "Deny deny: x"),
        ("violation_x contains {\"msg\": \"m\"} if true", "Deny violation_x: m"),
        ("warn_a_b contains \"w\"\ndenying contains \"no\"", "Warn warn_a_b: w"),
        ("deny[\"x\"] { re_match(\"^a\", input.list[0]) }", "Deny deny: x"),
        (r#"deny contains sprintf("%q %t 1%% %d", ["a", true, 2])"#, "Deny deny: \"a\" true 1% 2"),
        (
            "deny_a contains \"a\"\ndeny_b contains \"b\"\nexception contains [\"a\"]",
            "Deny deny_b: b",
        ),
    ]);
}

#[test]
fn null_is_passed_over() {
    check(&[
        ("deny contains \"x\" if startswith(input.none, \"a\")", ""),
        ("deny contains \"x\" if not startswith(input.none, \"a\")", "Deny deny: x"),
        ("deny contains m if { some m in input.none }", ""),
        ("deny contains m if { m := input.none[_] }", ""),
        ("deny contains m if { some m in object.get(input, \"none\", []) }", ""),
        ("deny contains m if { \"한글\" != \"\"; some _, m in input[\"none\"] }", ""),
    ]);
}

#[test]
fn a_head_that_is_undefined_once_keeps_its_other_results() {
    let items = r#"items := [{}, {"n": "a"}, {}]"#;
    for rules in [
        "deny contains it.n if { some it in items }",
        "deny contains it.n if some it in items",
        "deny contains items[i].n if items[i] != \"\"",
        "deny contains items[_].n",
        "deny[items[_].n]",
        "deny[it.n] { it := items[_] }",
        "deny[{\"msg\": it.n}] {\n it := items[_] # A comment.\n}",
        "deny contains concat(\"\", [\n it.n, # A comment.\n `` ]) if {\n some it in items; \"\" == ``\n}",
        "by[it.n] := it.n if some it in items\ndeny contains by.a",
        "one := it.n if { some it in items } else := \"b\"\ndeny contains one",
    ] {
        check(&[(&format!("{items}\n{rules}"), "Deny deny: a")]);
    }
}

#[test]
fn nothing_that_fails_passes() {
    let nested = format!("deny contains 1 if {{ {}{} }}", "[".repeat(5000), "]".repeat(5000));
    check(&[
        ("deny contains m if {\n m := \n}", "compile: ns/cm/a.rego:3: …"),
        ("deny[m] {\n m := \n}", "compile: ns/cm/a.rego:2: expecting…"),
        ("deny[m] { m := \"a\" } { m := \"b\" }", "compile: ns/cm/a.rego:2: …"),
        ("f(x) = 1 { x } { not x }", "compile: ns/cm/a.rego:2: a rule with a value…"),
        ("deny contains m if { m == n }", "compile: ns/cm/a.rego:2: …"),
        ("allow := true", "compile: the package main has no deny, violation or warn rule"),
        (
            "deny contains 1 if { input.absent; http.send({}) }",
            "compile: ns/cm/a.rego:2: the function http.send is not available",
        ),
        ("f(x) := g(x)\ng(x) := f(x)\ndeny contains f(1)", "compile: the function data.main.…"),
        (&nested, "compile: ns/cm/a.rego:2: brackets are nested more than 12 deep"),
        ("warn contains \"x\" if to_number(\"abc\")", "error in warn: ns/cm/a.rego:2: …"),
        ("deny contains \"x\" if 1 / 0", "error in deny: ns/cm/a.rego:2: …"),
        ("f(_) := 1\nf(x) := 1 if upper(x)\ndeny contains \"x\" if f(1) == 2", "error in deny: …"),
        ("a if b\nb if a\ndeny contains \"x\" if a", "error in deny: …"),
        ("deny := true", "error in deny: its value is not a set of messages"),
        ("deny contains 1", "error in deny: a result is neither…"),
        ("deny contains \"x\" if false\nexception contains [upper(1)]", "error in exception: …"),
    ]);
}

#[test]
fn a_rule_that_runs_out_of_time_is_an_error() {
    let text = "package main\nall := numbers.range(1, 5000)
        warn contains \"x\" if { some a in all; some b in all; some c in all; a + b + c < 0 }";
    let found = findings(compile(&[("a.rego", text)], &[]), Duration::from_millis(50));
    assert_eq!(found, "error in warn: it takes longer than the limit of 50ms");
}

#[test]
fn files_share_functions_and_data_and_only_the_named_packages_count() {
    let files = [
        ("README.md", "Not Rego."),
        (
            "a.rego",
            "package aws.s3\nimport data.lib as l\ndeny contains loud(data.word)\nloud(x) := l.loud(x)",
        ),
        ("a_test.rego", "package aws.s3\ntest_it if parse_config(\"json\", \"1\")"),
        ("data.yaml", "word: hey"),
        ("lib.rego", "package lib\nloud(x) = y { y := upper(x) }\ndeny[\"unasked\"] { true }"),
    ];
    assert_eq!(findings(compile(&files, &["aws.s3"]), TIME_LIMIT), "Deny aws.s3.deny: HEY");
}
