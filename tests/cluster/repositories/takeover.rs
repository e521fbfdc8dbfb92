//! From a repository that others have applied to a merged pull request.

use std::fs;

use super::*;
use crate::plugin_user::User;
use crate::support::forges::Method;

/// An object that is replaced when `var.key` changes.
const MODULE: &str = r#"
variable "key" {}
resource "terraform_data" "it" { triggers_replace = var.key }
output "id" { value = terraform_data.it.id }
"#;

fn calling_module(key: &str) -> String {
    format!(
        "module \"it\" {{\n source = \"../../../modules/keyed\"\n key = {key}\n}}\n\
         output \"id\" {{ value = module.it.id }}\n"
    )
}

#[test]
fn a_monorepo_is_taken_over_and_a_destructive_change_goes_from_its_comment_to_its_applies() {
    let (team, moto) = (Team::new("repo-takeover"), Moto::shared());
    let reading = |root: &str| {
        remote_state("up", &team.key(root))
            + &calling_module("data.terraform_remote_state.up.outputs.id")
    };
    let remote_state = format!(
        "remote_state {{\n backend = \"s3\"\n generate = {{ path = \"backend.tf\", if_exists = \"overwrite\" }}\n \
         config = {{ bucket = \"{BUCKET}\", key = \"{}\", region = \"{REGION}\", use_path_style = true }}\n}}\n",
        team.key("${path_relative_to_include()}"),
    );
    let include = "include {\n path = find_in_parent_folders(\"root.hcl\")\n}\n";
    let site = "terraform {\n source = \"../../../modules/keyed\"\n}\n\
                dependency \"dns\" {\n config_path = \"../dns\"\n}\n\
                inputs = { key = dependency.dns.outputs.id }\n";
    let dns = reading("prod/network")
        .replace(&calling_module("data.terraform_remote_state.up.outputs.id"), "")
        + &MODULE
            .replace("variable \"key\" {}", "")
            .replace("var.key", "data.terraform_remote_state.up.outputs.id");
    let mut files = vec![
        file("modules/keyed/main.tf", MODULE),
        file("live/root.hcl", &remote_state),
        file("live/units/dns/terragrunt.hcl", include),
        file("live/units/dns/main.tf", &dns),
        file("live/units/site/terragrunt.hcl", &format!("{include}{site}")),
        file("live/examples/plain/main.tf", &calling_module("1")),
    ];
    for env in ["dev", "prod"] {
        files.extend([
            team.root(&format!("{env}/network"), &calling_module("1")),
            team.root(&format!("{env}/db"), &reading(&format!("{env}/network"))),
            team.root(
                &format!("{env}/app"),
                &format!("variable \"id\" {{}}\n{}", calling_module("var.id")),
            ),
        ]);
    }
    team.push(&files);

    let laptop = Scratch::new().on(moto);
    files.iter().for_each(|(path, text)| _ = laptop.write(path, text));
    let id = |root: &str| moto.state(&team.key(root))["outputs"]["id"]["value"].clone();
    let stack = ["network", "db", "app"];
    for (env, name) in ["dev", "prod"].into_iter().flat_map(|env| stack.map(|name| (env, name))) {
        let tofu = |args: &str| laptop.tofu(format!("-chdir=live/{env}/{name} {args}").as_str());
        let variable = if name == "app" {
            format!(" -var=id={}", text(&id(&format!("{env}/db"))))
        } else {
            "".into()
        };
        tofu("init").ok();
        tofu(&format!("apply -auto-approve{variable}")).ok();
    }
    for unit in ["dns", "site"] {
        let mut apply = terragrunt("apply -auto-approve");
        run(apply.envs(moto.credentials()).current_dir(laptop.path(format!("live/units/{unit}"))))
            .ok();
    }

    let mut spec = team.spec();
    let from_db = json!({"varsFrom": [{"workspaceRef": {"name": "infra-live-{{path[1]}}-db"}}]});
    spec["workspaces"] =
        json!([Team::rule("live/*/app", from_db), Team::rule("live/**", json!({}))]);
    let status = team.manage(spec);
    assert_eq!(status["workspaces"].as_array().unwrap().len(), 8);
    assert_eq!(status["skipped"][0]["path"], "live/examples/plain");
    let prod = ["prod/network", "prod/db", "prod/app", "units/dns", "units/site"];
    let all = || prod.into_iter().chain(["dev/network", "dev/db", "dev/app"]);
    all().for_each(|root| assert_eq!(reason(&team.ns.ready(&workspace(root))), "InSync"));
    // A reader that ran before its upstream had claimed the state finds its link in the next check.
    all().for_each(|root| _ = team.ns.reconcile(&workspace(root)));
    let before = Vec::from_iter(all().map(|root| moto.object(&team.key(root))));

    let number = team.open(&[team.root("prod/network", &calling_module("2"))]);
    let summary = team.commit_status(number, "success");
    assert_eq!(summary, "5 Workspaces: 5 to add, 0 to change, 5 to destroy");
    let comment =
        team.comment(number, &["-/+ module.it.terraform_data.it is replaced", "# Upstream"]);
    let mut expected = prod.map(workspace);
    expected.sort();
    assert_eq!(planned_in(&comment), expected);
    assert_eq!(Vec::from_iter(all().map(|root| moto.object(&team.key(root)))), before);

    let old_ids = prod.map(id);
    team.project.approve(number, "bob");
    team.project.merge(number, Method::Merge);
    let applied = prod.map(|root| format!("| `{}` | applied: 1 to add", workspace(root)));
    team.comment(number, &applied.each_ref().map(String::as_str));
    assert!(prod.into_iter().zip(old_ids).all(|(root, old)| id(root) != old));
    let began = |root: &str| team.ns.times(&workspace(root), "Applying");
    for order in
        [["prod/network", "prod/db", "prod/app"], ["prod/network", "units/dns", "units/site"]]
    {
        assert!(order.map(began).is_sorted() && order.iter().all(|root| began(root).len() == 1));
    }
    assert_eq!(began("dev/network"), [""; 0]);
    let status = team.ns.ready(&workspace("prod/app"));
    let named = &status["runs"][0]["pullRequests"][0];
    assert_eq!((&named["number"], &named["reviewers"]), (&json!(number), &json!(["bob"])));
    User::admin(&team.ns)
        .furrow("history infra-live-prod-app")
        .ok()
        .says(&format!("#{number} (bob)"));
}

#[test]
fn the_example_follows_webhooks_from_a_pull_request_to_its_revert() {
    let (stage, team) = (Stage::shared(), Team::new("repo-example"));
    stage.example_repository(&team.ns, &team.project);
    let manifest = fs::read_to_string(repository("examples/repository/repository.yaml")).unwrap();
    let manifest =
        manifest.replace("https://gitea.example.com/acme/infra.git", &team.project.git_url);
    team.ns.apply(manifest + "  interval: 24h\n");
    for root in ["prod/network", "prod/app"].map(workspace) {
        team.ns.approve_and_wait(&root, &team.ns.held(&root));
    }
    team.ns.ready(&workspace("dev/app"));

    let path = "live/prod/network/main.tf";
    let original = fs::read_to_string(team.project.dir.join(path)).unwrap();
    for (text, cidr) in
        [(original.replace("10.2.", "10.3."), "10.3.0.0/16"), (original, "10.2.0.0/16")]
    {
        let number = team.open(&[file(path, &text)]);
        team.comment(number, &["`infra-live-prod-app` | 1 | 0 | **1** | downstream", cidr]);
        team.commit_status(number, "success");
        team.project.merge(number, Method::Squash);
        team.comment(
            number,
            &["`infra-live-prod-app` | applied", "`infra-live-prod-network` | applied"],
        );
    }
}
