//! The whole way on the simulated GitHub and GitLab, and what happens while a forge fails.

use std::time::Duration;

use rustix::process::Signal;

use super::*;
use crate::support::forges::{APP_ID, Method, Simulated, app_key};

#[test]
fn github_and_gitlab_apply_what_was_reviewed_for_each_way_to_merge() {
    let (github, gitlab) = (Simulated::github(), Simulated::gitlab());
    for (name, server, method) in [
        ("repo-github", &github, Method::Squash),
        ("repo-github-app", &github, Method::Rebase),
        ("repo-gitlab", &gitlab, Method::Merge),
    ] {
        let team = Team::on(Stage::shared(), name, server.project(name));
        if name.ends_with("app") {
            team.ns.delete("secret", "forge");
            team.ns.secret("forge", json!({"appId": APP_ID, "privateKey": app_key()}));
        }
        let mut spec = team.spec();
        spec["workspaces"][0]["template"]["apply"] = "Manual".into();
        // Furrow has to find the default branch by itself.
        spec["git"]["ref"].take();
        team.manage_without_roots(spec);
        let number = team.propose("a", "one");
        team.project.merge(number, method);
        team.comment(number, &["`infra-live-a` | applied"]);
        team.says("a", "one");
        team.ns.delete("repository", "infra");
    }
}

#[test]
fn a_failing_forge_delays_comments_and_plans_and_loses_none_over_a_restart() {
    let mut stage =
        Stage::start(json!({"env": [{"name": "SSL_CERT_FILE", "value": Site::ca_file()}]}));
    let (server, cluster) = (Simulated::github(), &stage.cluster);
    let team = Team { ns: cluster.namespace("team"), project: server.project("infra") };
    ["aws", "reader"]
        .into_iter()
        .for_each(|name| team.ns.secret(name, json!(stage.moto.credentials())));
    team.ns.secret("forge", json!({"token": team.project.token}));
    team.start_with(&["a", "b", "c"], team.spec());
    let [reviewed, open] = [team.propose("a", "two"), team.propose("c", "two")];

    server.set_down(true);
    team.status(|it| has_condition(it, "PullRequestsReady", "False"));
    team.project.merge(reviewed, Method::Merge);
    team.push(&[team.root("b", &saying("two"))]);
    let later = team.open(&[file("live/b/more.tf", "resource \"terraform_data\" \"more\" {}")]);
    ["a", "b"].into_iter().for_each(|root| _ = team.holds(root, "until the forge says"));
    stage.operator.stop(Signal::KILL);
    stage.operator.resume_in_new_pod();
    let writes = server.comment_writes();
    server.rate_limit(Duration::from_secs(2));
    server.set_slow(Duration::from_millis(100));
    server.set_down(false);

    ["a", "b"].into_iter().for_each(|root| _ = team.says(root, "two"));
    team.comment(reviewed, &["`infra-live-a` | applied"]);
    team.comment(later, &["| 1 | 0 | 0 |"]);
    team.comment(open, &["`infra-live-c` | 0 | 1 | 0"]);
    team.status(|it| has_condition(it, "PullRequestsReady", "True"));
    // The open one was planned again for its new base, and its comment had nothing new to say. Each of
    // the others may first have said how things stood before the applies.
    assert!(server.comment_writes() - writes <= 4, "{}", server.comment_writes() - writes);
}

impl Team<'_> {
    fn manage_without_roots(&self, spec: Value) {
        self.ns.object("Repository", "infra", "spec", spec);
        self.status(|it| reason(it) == "NothingFound");
    }
}
