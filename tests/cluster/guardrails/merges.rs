//! What a merged pull request is worth at the gate.

use std::thread;
use std::time::Duration;

use super::*;
use crate::support::forges::{Gitea, Method, Project};

const WORKSPACE: &str = "infra-live";

/// Has a Repository apply a root that says "one".
fn manage(team: &Team) -> Project {
    let (ns, project) = (&team.ns, Gitea::shared().project(&team.ns.name));
    ns.secret("forge", json!({"token": project.token}));
    ns.secret("reader", json!(Moto::shared().credentials()));
    project.push(&[("live/main.tf", &root(team, "one"))]);
    let template =
        json!({"apply": "Auto", "interval": "24h", "credentials": {"secretRef": {"name": "aws"}}});
    let spec = json!({
        "git": {"url": project.git_url, "ref": "main"},
        "interval": "1s",
        "workspaces": [{"paths": ["live"], "template": template}],
        "pullRequests": {
            "forge": project.kind,
            "apiUrl": project.api_url,
            "secretRef": {"name": "forge"},
            "credentials": {"secretRef": {"name": "reader"}},
        },
    });
    ns.object("Repository", "infra", "spec", spec);
    ns.says(WORKSPACE, "one");
    project
}

fn root(team: &Team, word: &str) -> String {
    Moto::backend_block(&team.ns.name) + &saying(word)
}

/// Merges a pull request in which the root says `word`, after Bob has approved its posted plan.
fn merge(team: &Team, project: &Project, word: &str) {
    let number = project.open(word, &[("live/main.tf", &root(team, word))]);
    let head = project.head(number);
    eventually("the plan to be posted", || project.status(&head).filter(|it| it.0 != "pending"));
    // The forge counts in seconds, and a review must be later than the plan.
    thread::sleep(Duration::from_secs(1));
    project.approve(number, "bob");
    project.merge(number, Method::Merge);
}

#[test]
fn a_merge_passes_no_denial() {
    let team = Team::new("rail-merge");
    let project = manage(&team);
    team.policy(json!({"rules": [against("open", "Deny")]}));
    merge(&team, &project, "open");
    assert_eq!(team.ns.until(WORKSPACE, "PolicyDenied")["outputs"]["word"], "one");
    team.ns.stop_polling();
}

#[test]
fn reviewers_count_only_in_a_listed_repository_and_outlast_a_freeze() {
    let team = Team::new("rail-reviewers");
    let project = manage(&team);
    team.policy(json!({"approvals": {"repositories": ["github.com/acme/rail-reviewers"]}}));
    merge(&team, &project, "two");
    let held = team.ns.held(WORKSPACE);
    assert_eq!(held["plan"]["missingApprovals"], 1, "{held:#}");

    let mut policy = freeze();
    policy["approvals"] = json!({"repositories": [project.git_url]});
    team.policy(policy.clone());
    team.ns.until(WORKSPACE, "OutsideWindow");
    assert_eq!(reason(&team.ns.reconcile(WORKSPACE)), "OutsideWindow");
    policy["windows"] = json!([]);
    team.policy(policy);
    assert_eq!(team.ns.says(WORKSPACE, "two")["runs"][0]["approvers"], json!(["bob"]));
    let record = &records(&Stage::shared().operator, "rail-reviewers", 2)[1];
    assert!(
        record["approvedByMerge"] == true && record["pullRequests"][0]["number"] == 1,
        "{record:#}"
    );
    team.ns.stop_polling();
}
