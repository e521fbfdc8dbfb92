//! Which Workspaces a Repository has, and that nothing is destroyed because something went missing.

use std::fs;

use super::*;
use crate::plugin_user::User;
use crate::support::forges::Method;

fn resources(team: &Team, root: &str) -> usize {
    Moto::shared().state(&team.key(root))["resources"].as_array().unwrap().len()
}

#[test]
fn a_removed_folder_stays_until_it_is_destroyed_released_or_back() {
    let team = Team::new("repo-removed");
    let mut spec = team.spec();
    spec["workspaces"][0]["template"]["deletionPolicy"] = "Destroy".into();
    let gone = ["back", "deleted", "destroyed", "released"];
    team.start_with(&[&gone[..], &["stays"]].concat(), spec);
    let last = team.project.git("rev-parse HEAD");
    gone.iter().for_each(|root| _ = team.project.git(["rm", "-r", &format!("live/{root}")]));
    let number = team.open(&[]);
    team.comment(number, &["| 0 | 0 | **1** | removed folder", "Merging destroys nothing"]);
    team.commit_status(number, "success");
    team.project.merge(number, Method::Merge);

    let held = gone.map(|root| team.holds(root, "removed folder"));
    team.comment(number, &["`infra-live-back` | kept"]);
    let marked = team.ns.get("workspace", &workspace("back"));
    assert_eq!(marked["metadata"]["labels"]["furrow.dev/removed"], "true");
    assert_eq!(marked["spec"]["source"]["git"]["ref"], last);

    team.ns.delete("workspace", &workspace("deleted"));
    team.ns.kubectl("label workspace infra-live-released furrow.dev/repository-").ok();
    assert_eq!(reason(&team.ns.ready(&workspace("released"))), "InSync");
    team.push(&[team.root("back", &saying("one"))]);
    team.ns.until(&workspace("back"), "InSync");
    let back = team.ns.get("workspace", &workspace("back"));
    assert_eq!(
        (&back["spec"]["source"]["git"]["ref"], &back["spec"]["deletionPolicy"]),
        (&json!("main"), &json!("Destroy"))
    );
    assert_eq!(gone.map(|root| resources(&team, root)), [1; 4]);

    team.ns.approve(&workspace("destroyed"), &held[2]);
    team.ns.gone(&workspace("destroyed"));
    assert_eq!(resources(&team, "destroyed"), 0);
    team.status(|it| it["workspaces"].as_array().unwrap().len() == 2);
}

#[test]
fn an_outage_an_error_an_empty_result_and_deleting_the_repository_destroy_nothing() {
    let (team, site) = (Team::new("repo-outage"), Site::start());
    let git = Repository::new(&site, "infra");
    let roots = ["a", "b"].map(|root| team.root(root, &saying("one")));
    git.commit(&borrowed(&roots));
    let template = json!({"apply": "Auto", "deletionPolicy": "Destroy"});
    team.manage(json!({"git": {"url": git.url}, "interval": "1s", "workspaces": [Team::rule("live/*", template)]}));
    ["a", "b"].into_iter().for_each(|root| _ = team.says(root, "one"));
    let is_whole = || {
        let unmarked = team.ns.kubectl("get workspaces -l !furrow.dev/removed -o name").text();
        unmarked.lines().count() == 2 && resources(&team, "a") + resources(&team, "b") == 2
    };

    let away = git.dir.with_file_name("away");
    fs::rename(&git.dir, &away).unwrap();
    team.status(|it| reason(it) == "InstallFailed");
    assert!(is_whole() && reason(&team.ns.reconcile(&workspace("a"))) == "InSync");
    fs::rename(&away, &git.dir).unwrap();

    let status = team.at(&git.commit(&[("live/a/main.tf", "resource {")]));
    assert!(
        text(&status["skipped"][0]["reason"]).contains("cannot be read") && is_whole(),
        "{status:#}"
    );
    team.ns.until(&workspace("a"), "InvalidConfiguration");

    git.git("rm -r live");
    git.commit(&[("README.md", "")]);
    team.status(|it| reason(it) == "NothingFound");
    assert!(is_whole());

    team.at(&git.commit(&borrowed(&roots)));
    team.ns.until(&workspace("a"), "InSync");
    team.ns.delete("repository", "infra");
    git.commit(&borrowed(&[team.root("a", "")]));
    eventually("the hold", || {
        message(&team.ns.reconcile(&workspace("a"))).contains("no Repository").then_some(())
    });
    assert!(is_whole());
}

#[test]
fn a_renamed_folder_keeps_its_state_or_stalls() {
    let team = Team::new("repo-renamed");
    let mut spec = team.spec();
    let by_path =
        json!({"s3": {"bucket": BUCKET, "key": team.key("{{path.basename}}"), "region": REGION}});
    spec["workspaces"] =
        json!([Team::rule("keyed/*", json!({"backend": by_path})), spec["workspaces"][0]]);
    team.push(&[file("keyed/first/main.tf", DATA)]);
    team.start_with(&["old"], spec);
    team.ns.ready("infra-keyed-first");

    team.project.git("mv live/old live/new");
    team.project.git("mv keyed/first keyed/second");
    let number = team.open(&[]);
    team.comment(number, &["`infra-live-old` | 0 | 0 | 0 | no changes", "would stall"]);
    let commit = team.project.merge(number, Method::Merge);
    let status = team.ns.status(&workspace("old"), |it| {
        it["lastAppliedRevision"].as_str().is_some_and(|it| it.ends_with(&commit))
    });
    assert_eq!(
        (reason(&status), &team.ns.get("workspace", &workspace("old"))["spec"]["path"]),
        ("InSync", &json!("live/new"))
    );
    let location = team.ns.until("infra-keyed-first", "BackendChanged")["state"]["location"].take();
    assert_eq!(Moto::shared().object(&team.key("second")), None);
    assert_eq!(team.at(&commit)["workspaces"].as_array().unwrap().len(), 2);

    team.ns.edit("infra-keyed-first", json!({"backend": {"migrateFrom": location}}));
    team.ns.until("infra-keyed-first", "InSync");
    assert_eq!(resources(&team, "second"), 1);
}

#[test]
fn a_workspace_that_somebody_wrote_is_never_taken_over_but_a_webhook_wakes_it() {
    let (stage, team) = (Stage::shared(), Team::new("repo-by-hand"));
    team.push(&["managed", "named", "own"].map(|root| team.root(root, &saying("one"))));
    let own = json!({
        "source": {"git": {"url": team.project.git_url.trim_end_matches(".git")}},
        "path": "live/own",
        "credentials": {"secretRef": {"name": "aws"}},
        "interval": "24h",
    });
    team.ns.workspace("own", own);
    team.ns.workspace(&workspace("named"), inline(&saying("mine"), json!({})));
    team.ns.says("own", "one");
    team.ns.secret("hook", json!({"token": "signing-key\n"}));
    let mut spec = team.spec();
    (spec["interval"], spec["webhook"]) = ("24h".into(), json!({"secretRef": {"name": "hook"}}));
    let status = team.manage(spec);
    assert_eq!(
        status["workspaces"],
        json!([{"name": "infra-live-managed", "path": "live/managed"}])
    );
    let reasons = status["skipped"].to_string();
    assert!(
        reasons.contains("infra-live-named exists already")
            && reasons.contains("own runs it already"),
        "{reasons}"
    );
    team.says("managed", "one");

    let receiver = format!("http://{}/hooks/repo-by-hand/infra", stage.operator.address());
    let forged = "import sys, urllib.request as web\n\
                  web.urlopen(web.Request(sys.argv[1], b'{}', {'X-Gitlab-Token': 'guess'}))";
    run(command("python3").args(["-c", forged, &receiver])).exits(1).says("401");
    assert_eq!(
        team.ns.get("repository", "infra")["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"],
        Value::Null
    );
    team.project.add_webhook(&receiver, "signing-key");
    team.push(&["managed", "named", "own"].map(|root| team.root(root, &saying("two"))));
    team.says("managed", "two");
    team.ns.says("own", "two");
    team.says("named", "mine");
}

#[test]
fn the_template_is_kept_up_and_leaves_other_fields_to_the_user() {
    let (team, name) = (Team::new("repo-template"), workspace("a"));
    let mut spec = team.spec();
    spec["workspaces"][0]["labels"] = json!({"root": "{{path.basename}}"});
    spec["workspaces"][0]["template"]["drift"] = "Correct".into();
    team.start_with(&["a"], spec.clone());
    team.ns.edit(&name, json!({"suspend": true, "apply": "Never"}));
    let live = team.ns.wait("workspace", &name, |it| it["spec"]["apply"] == "Auto");
    assert_eq!(
        (&live["spec"]["suspend"], &live["metadata"]["labels"]["root"]),
        (&json!(true), &json!("a"))
    );

    team.manage(team.spec());
    let live = team.ns.wait("workspace", &name, |it| it["spec"]["drift"] == "Report");
    assert_eq!(live["metadata"]["labels"]["root"], Value::Null);
    spec["workspaces"][0]["template"]["aply"] = "Never".into();
    let misspelt = json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "Repository", "metadata": {"name": "other"}, "spec": spec});
    team.ns.try_apply(misspelt).exits(1).says("template.aply");
}

#[test]
fn new_writes_a_repository_that_applies_nothing_and_says_what_it_lacks() {
    let team = Team::new("repo-new");
    let needy = "variable \"size\" {}\nprovider \"aws\" { profile = \"ops\" }\nmodule \"m\" { source = \"../../modules/m\" }\n";
    let module = "data \"http\" \"it\" { url = \"x\" }\nresource \"terraform_data\" \"x\" {\n provisioner \"local-exec\" { command = \"true\" }\n}\n";
    let on_windows =
        format!("\u{feff}# 설정\r\n{}", team.root("plain", &saying("one")).1.replace('\n', "\r\n"));
    team.push(&[
        file("live/plain/main.tf", &on_windows),
        team.root("needy", needy),
        file("live/needy/envs/prod.tfvars", "size = 1"),
        file("modules/m/main.tf", module),
    ]);
    let user = User::admin(&team.ns);
    let with_login = team.project.git_url.replace("//", "//alice:furrow-demo@");
    run(&mut user.command("git", ["clone", &with_login, "infra"])).ok();
    let new = user.furrow("new --repository infra");
    new.ok().omits("furrow-demo").says("Found 2 root modules").says("Skipped modules/m");
    for lack in ["ops", "size", "envs/prod.tfvars", "hashicorp/http", "local-exec"] {
        new.says(&format!("\n  {lack}: live/needy\n"));
    }
    team.ns.apply(&new.stdout);
    assert_eq!(reason(&team.ns.ready(&workspace("plain"))), "Planned");
}
