//! Plans that take the planned outputs of other Workspaces.

use super::*;
use crate::plugin_user::User;
use crate::support::forges::Method;

const ADDED: &str =
    "resource \"terraform_data\" \"new\" {}\noutput \"new\" { value = terraform_data.new.id }\n";

fn using_new(team: &Team, root: &str, argument: &str) -> String {
    let value = argument.replace("NEW", "data.terraform_remote_state.up.outputs.new");
    remote_state("up", &team.key(root))
        + &format!("resource \"terraform_data\" \"user\" {{ {value} }}\n")
}

#[test]
fn a_pull_request_may_add_an_output_and_use_it_even_in_new_folders() {
    let team = Team::new("repo-outputs");
    team.start_with(&["app", "net", "other"], team.spec());
    let number = team.open(&[
        file("live/net/new.tf", ADDED),
        file("live/app/user.tf", &using_new(&team, "net", "input = NEW")),
        team.root("base", ADDED),
        team.root("above", &using_new(&team, "base", "input = NEW")),
        team.root("counted", &using_new(&team, "net", "count = length(NEW) > 0 ? 1 : 0")),
    ]);
    let summary = team.commit_status(number, "success");
    assert_eq!(
        summary,
        "5 Workspaces: 4 to add, 0 to change, 0 to destroy, 1 cannot be planned yet"
    );
    let comment = team.comment(
        number,
        &["`infra-live-counted` | ? | ? | ? | new folder, **cannot be planned yet**"],
    );
    assert!(!comment.contains("no changes") && !comment.contains("infra-live-other"));

    team.project.merge(number, Method::Merge);
    let applied =
        ["above", "app", "base", "net"].map(|root| format!("`{}` | applied", workspace(root)));
    team.comment(number, &applied.each_ref().map(String::as_str));
    team.holds("counted", "not shown before the merge");
}

#[test]
fn only_workspaces_that_read_a_changed_file_are_planned_and_equal_plans_are_folded() {
    let team = Team::new("repo-reads");
    let calling = "module \"m\" { source = \"../../modules/m\" }\n";
    team.push(&[
        file("modules/m/main.tf", &saying("one")),
        file("data/word.txt", "one"),
        team.root("a", calling),
        team.root("b", calling),
        team.root("reader", &saying("${file(\"../../data/word.txt\")}")),
    ]);
    team.start_with(&["apart"], team.spec());
    ["a", "b", "reader"].into_iter().for_each(|root| _ = team.ns.ready(&workspace(root)));
    let planned = |files: &[(String, String)], state| {
        let number = team.open(files);
        (team.commit_status(number, state), team.project.comments(number).concat())
    };
    let (_, comment) = planned(&[file("modules/m/main.tf", &saying("two"))], "success");
    assert_eq!(planned_in(&comment), ["infra-live-a", "infra-live-b"]);
    assert!(comment.contains("The same holds for 1 more: `infra-live-b`"), "{comment}");
    assert_eq!(
        planned_in(&planned(&[file("data/word.txt", "two")], "success").1),
        ["infra-live-reader"]
    );
    let unread = planned(&[file("live/a/README.md", "Words")], "success");
    assert_eq!(unread, ("No Workspace is affected".into(), String::new()));
    let (_, comment) =
        planned(&[file("live/a/bad.tf", "resource {"), file("live/new/main.tf", "}")], "failure");
    assert_eq!(planned_in(&comment), ["infra-live-a", "live/new"]);
}

#[test]
fn diff_plans_downstream_and_previews_a_destroy() {
    let team = Team::new("repo-diff");
    let repeating = remote_state("up", &team.key("net"))
        + &saying("${data.terraform_remote_state.up.outputs.word}");
    team.start_with(&["net"], team.spec());
    team.push(&[team.root("app", &repeating)]);
    team.says("app", "one");
    let user = User::admin(&team.ns);
    run(&mut user.command("git", ["clone", &team.project.git_url, "infra"])).ok();
    let write = |(path, text): (String, String)| _ = user.dir.write(format!("infra/{path}"), text);
    let diff =
        |more: &str| user.furrow(format!("diff infra-live-net --source infra{more}").as_str());
    diff("").exits(0).omits("infra-live-app");

    write(team.root("net", &saying("two")));
    diff("")
        .exits(1)
        .says("# Workspace repo-diff/infra-live-app")
        .says("\"one\" -> (known after apply)");
    diff(" --no-downstream").exits(1).omits("infra-live-app");
    write(file("live/net/new.tf", ADDED));
    let counted = "resource \"terraform_data\" \"n\" { count = length(data.terraform_remote_state.up.outputs.new) }";
    write(file("live/app/counted.tf", counted));
    diff("").exits(1).says("It cannot be planned yet").omits("No changes");

    user.furrow("diff infra-live-app --destroy")
        .exits(1)
        .says("0 to add, 0 to change, 1 to destroy");
    std::fs::remove_dir_all(user.dir.path("infra/live/net")).unwrap();
    diff("").exits(1).says("0 to add, 0 to change, 1 to destroy");
    assert_eq!(team.ns.times(&workspace("app"), "Applying").len(), 1);
}
