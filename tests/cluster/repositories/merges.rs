//! Which plans a merge approves, and which it holds.

use super::*;
use crate::support::forges::Method;

#[test]
fn a_plan_that_has_changed_since_its_review_is_held_even_under_auto() {
    let team = Team::new("repo-changed");
    let with_suffix = |word: &str| {
        let hcl = saying(&format!("{word}${{var.suffix}}"));
        team.root("a", &format!("variable \"suffix\" {{ default = \"\" }}\n{hcl}"))
    };
    let mut spec = team.spec();
    spec["workspaces"][0]["template"]["varsFrom"] =
        json!([{"configMapRef": {"name": "vars", "optional": true}}]);
    team.start_with(&["a"], spec);
    let number = team.open(&[with_suffix("two")]);
    team.commit_status(number, "success");
    team.ns.object("ConfigMap", "vars", "data", json!({"suffix": "!"}));
    team.project.merge(number, Method::Merge);

    let held = team.holds("a", "differs from the plan that was reviewed");
    team.comment(number, &["**held**", "differs", "terraform_data.x", "kubectl furrow approve"]);
    // A later push does not slip the unreviewed change through.
    let commit = team.push(&[with_suffix("three")]);
    let is_later =
        |it: &Value| it["plan"]["id"].is_string() && it["plan"]["id"] != held["plan"]["id"];
    let held = team.ns.status(&workspace("a"), is_later);
    assert!(
        reason(&held) == "AwaitingApproval"
            && text(&held["lastAttemptedRevision"]).ends_with(&commit)
    );
    team.ns.approve(&workspace("a"), &held);
    team.comment(number, &["| applied: 0 to add, 1 to change"]);

    team.push(&[with_suffix("four")]);
    team.says("a", "four!");
}

#[test]
fn a_fork_is_not_planned_and_its_merge_is_held() {
    let team = Team::new("repo-fork");
    team.start_with(&["a"], team.spec());
    let number = team.project.open_from_fork(&borrowed(&[team.root("a", &saying("theirs"))]));
    let status = team.status(|it| it["pullRequests"][0]["number"] == number);
    assert_eq!(status["pullRequests"][0]["summary"], "Not planned, because it comes from a fork");
    assert_eq!(team.project.comments(number), [""; 0]);
    team.project.merge(number, Method::Merge);
    team.holds("a", "not shown before the merge");
    team.comment(number, &["Merged without a plan", "**held**"]);
}

#[test]
fn merges_and_a_push_between_two_checks_are_each_judged_by_themselves() {
    let team = Team::new("repo-several");
    let mut spec = team.spec();
    spec["interval"] = "24h".into();
    team.start_with(&["a", "b", "late", "pushed", "twice"], spec);
    let look = || {
        let annotations =
            json!({"reconcile.fluxcd.io/requestedAt": uuid::Uuid::new_v4().to_string()});
        team.ns.patch("repository", "infra", json!({"metadata": {"annotations": annotations}}));
    };
    let extra = |name: &str| {
        file(
            &format!("live/twice/{name}.tf"),
            &format!("resource \"terraform_data\" \"{name}\" {{}}"),
        )
    };
    let [rebased, squashed, late] =
        ["a", "b", "late"].map(|root| team.open(&[team.root(root, &saying("two"))]));
    // The last commit of this one touches no Workspace.
    team.project.update(rebased, &[("README.md", "More")]);
    let [first, second] = ["y", "z"].map(|name| team.open(&[extra(name)]));
    eventually("all plans", || {
        look();
        let planned = |number| {
            team.project.status(&team.project.head(number)).is_some_and(|it| it.0 == "success")
        };
        [rebased, squashed, late, first, second].into_iter().all(planned).then_some(())
    });
    let handled = team.ns.get("repository", "infra")["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"].take();
    team.status(|it| it["lastHandledReconcileAt"] == handled);

    team.project.update(late, &borrowed(&[team.root("late", &saying("unseen"))]));
    team.project.merge(late, Method::Merge);
    team.push(&[team.root("pushed", &saying("two"))]);
    for (number, method) in [
        (rebased, Method::Rebase),
        (squashed, Method::Squash),
        (first, Method::Merge),
        (second, Method::Merge),
    ] {
        team.project.merge(number, method);
    }
    look();
    ["a", "b", "pushed"].into_iter().for_each(|root| _ = team.says(root, "two"));
    team.holds("late", "not shown before the merge");
    team.holds("twice", &format!("merge of #{first}, #{second}"));
}

#[test]
fn a_merge_approves_one_apply_and_no_second() {
    let team = Team::new("repo-once");
    team.ns.grant(json!({"provisioners": true}));
    team.start_with(&["a"], team.spec());
    let failing = "resource \"terraform_data\" \"y\" {\n provisioner \"local-exec\" { command = \"false\" }\n}\n";
    let number = team.open(&[file("live/a/y.tf", failing)]);
    team.commit_status(number, "success");
    team.project.merge(number, Method::Merge);
    team.holds("a", "has had its one apply");
    assert_eq!(team.ns.times(&workspace("a"), "Applying").len(), 2);
}

#[test]
fn under_follow_apply_a_merge_approves_nothing_and_holds_nothing() {
    let team = Team::new("repo-follow");
    let mut spec = team.spec();
    spec["pullRequests"]["onMerge"] = "FollowApply".into();
    spec["workspaces"][0]["template"]["apply"] = "Safe".into();
    team.start_with(&["a", "b"], spec);
    let destroying = team.open(&[team.root("a", "")]);
    team.commit_status(destroying, "success");
    team.project.merge(destroying, Method::Merge);
    team.holds("a", "destroys or replaces");
    let unseen = team.project.open_from_fork(&borrowed(&[team.root("b", &saying("two"))]));
    team.project.merge(unseen, Method::Merge);
    team.comment(unseen, &["`infra-live-b` | applied"]);
}

#[test]
fn a_pull_request_is_planned_as_merged_and_again_when_its_base_or_a_state_moves() {
    let team = Team::new("repo-moves");
    let mut spec = team.spec();
    spec["workspaces"][0]["template"]["apply"] = "Safe".into();
    team.start_with(&["a", "b"], spec);
    let number = team.propose("a", "two");
    let conflicting = team.propose("b", "two");
    let added = file("live/a/more.tf", "resource \"terraform_data\" \"more\" {}\n");
    team.push(&[added, team.root("b", &saying("pushed"))]);
    team.comment(conflicting, &["conflicts with its base in live/b/main.tf"]);
    team.commit_status(conflicting, "failure");
    team.ns.status(&workspace("a"), |it| it["state"]["resources"] == 2);

    team.project.git("rm live/a/more.tf");
    team.push(&[]);
    let held = team.holds("a", "destroys");
    team.comment(number, &["| 0 | 1 | **1** |"]);
    team.ns.approve_and_wait(&workspace("a"), &held);
    team.comment(number, &["| 0 | 1 | 0 |"]);
}

#[test]
fn a_merge_stays_open_downstream_while_its_upstream_is_suspended() {
    let team = Team::new("repo-suspended");
    let reading = remote_state("up", &team.key("net"))
        + &saying("${data.terraform_remote_state.up.outputs.word}");
    team.start_with(&["net"], team.spec());
    team.push(&[team.root("app", &reading)]);
    team.says("app", "one");
    let number = team.propose("net", "two");
    team.ns.patch("workspace", &workspace("net"), json!({"spec": {"suspend": true}}));
    team.ns.status(&workspace("net"), |it| reason(it) == "Suspended");
    let commit = team.project.merge(number, Method::Merge);
    team.ns.status(&workspace("app"), |it| text(&it["lastAttemptedRevision"]).ends_with(&commit));
    team.ns.patch("workspace", &workspace("net"), json!({"spec": {"suspend": false}}));
    team.comment(number, &["`infra-live-app` | applied", "`infra-live-net` | applied"]);
}

#[test]
fn the_comment_has_what_policies_say_and_follows_their_edits() {
    let team = Team::new("repo-policy");
    team.start_with(&["a"], team.spec());
    let number = team.propose("a", "two");
    let restrict = |action: &str| {
        let when = "change.after.input == 'two'";
        let rule = json!({"name": "no-two", "when": when, "action": action, "message": "Ask @ana"});
        let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": team.ns.name}});
        let spec = json!({"namespaceSelector": selector, "rules": [rule]});
        team.ns.object("PlanPolicy", "repo-policy", "spec", spec);
    };
    restrict("Warn");
    team.comment(number, &["a policy warns", "Warn: repo-policy/no-two on terraform_data.x"]);
    restrict("Deny");
    assert!(team.commit_status(number, "failure").ends_with("1 denied by policy"));
    team.comment(number, &["**denied by policy**", "terraform_data.x: Ask @ana\n```"]);
    team.project.merge(number, Method::Merge);
    team.comment(number, &["`infra-live-a` | **held**"]);
    assert_eq!(reason(&team.ns.get("workspace", &workspace("a"))["status"]), "PolicyDenied");
}
