//! Furrow's verdicts equal those of conftest 0.68.0 on the same plans.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use furrow::api::RuleAction;
use furrow::engine::render::plan_json;

use super::{Project, judged, rego_judge};
use crate::support::{Scratch, extra, repository, run};

const KOREAN: &str = "package main

# 소유자 태그는 영문으로 적어야 합니다.
deny contains msg if {
\tsome rc in input.resource_changes # 모든 변경
\tsome key, owner in rc.change.after.tags
\tkey == \"Owner\"
\tnot regex.match(`^[a-z]+$`, owner)
\tmsg := sprintf(\"%s: 소유자 %s\", [rc.address, owner])
}
";

type Verdicts = BTreeSet<(RuleAction, String)>;

fn conftest(work: &Scratch, name: &str, text: &str) -> Verdicts {
    work.write("policy/policy.rego", text);
    let version = if name.ends_with("_v0") || name.ends_with("_keywords") { "v0" } else { "v1" };
    let mut command = Command::new(extra("conftest-0.68.0").join("bin/conftest"));
    command.args(["test", "--no-fail", "--output", "json", "--rego-version", version, "plan.json"]);
    let report = run(command.current_dir(work.dir())).ok().json();
    let mut verdicts = Verdicts::new();
    for (key, action) in [("failures", RuleAction::Deny), ("warnings", RuleAction::Warn)] {
        let results = report[0][key].as_array().into_iter().flatten();
        verdicts.extend(results.map(|it| (action, it["msg"].as_str().unwrap().to_owned())));
    }
    verdicts
}

#[tokio::test]
async fn the_usual_kinds_of_policy_give_conftests_verdicts() {
    let project = Project::new();
    let named = |text: &str| text.replace("NAME", "conftest");
    let before = named(include_str!("before.tf"));
    project.work.write("disk/main.tf", include_str!("disk.tf"));
    let first = project.plan(&before, &Default::default()).await;
    let state = project.create(&before).await;
    let second = project.plan(&named(include_str!("after.tf")), &state).await;

    let files = fs::read_dir(repository("tests/engine/policies/rego")).unwrap();
    let mut policies: Vec<(String, String)> = (files.map(|it| it.unwrap().path()))
        .map(|it| (it.file_stem().unwrap().display().to_string(), fs::read_to_string(it).unwrap()))
        .collect();
    policies.push(("windows_editor".into(), format!("\u{feff}{}", KOREAN.replace('\n', "\r\n"))));
    assert!(policies.len() >= 12);

    let mut differences = Vec::new();
    for (name, text) in &policies {
        let judge = rego_judge(text);
        let [_, on_second] = [&first, &second].map(|planned| {
            project.work.write("plan.json", plan_json(&planned.1, &planned.0.config).unwrap());
            let results = judged(&judge, planned).results.into_iter();
            let ours: Verdicts = results.map(|it| (it.action, it.message)).collect();
            let theirs = conftest(&project.work, name, text);
            if ours != theirs {
                let (ours, theirs) = (&ours - &theirs, &theirs - &ours);
                differences
                    .push(format!("{name}: only Furrow says {ours:?}, only conftest {theirs:?}"));
            }
            theirs
        });
        assert!(!on_second.is_empty(), "{name} catches nothing");
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    let quoting = "package main
        deny contains sprintf(\"%s has %s\", [rc.address, upper(rc.change.after.password)]) if {
            some rc in input.resource_changes
        }";
    assert_eq!(
        judged(&rego_judge(quoting), &second).results[0].to_string(),
        "policy/deny on aws_db_instance.main: aws_db_instance.main has (sensitive)"
    );
    project.pool.shutdown().await;
}
