//! Root modules from Git, a registry and a ConfigMap.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

#[track_caller]
fn failure(ns: &Namespace, name: &str) -> Value {
    ns.status(name, |status| has_condition(status, "Ready", "False"))
}

#[test]
fn a_git_ref_is_a_branch_a_tag_or_a_commit_and_only_a_branch_moves() {
    let (ns, git) = (Stage::shared().namespace("git-refs"), Repository::new(&Site::start(), "r"));
    let commit = |word| git.commit(&[("main.tf", &saying(word))]);
    let (pinned, tagged) = (commit("pinned"), commit("tagged"));
    git.git("tag -a v1 -m release");
    let branch = commit("branch");
    git.git("branch feature/a");
    let head = commit("head");
    let cases = [
        ("head", json!(null), format!("HEAD@sha1:{head}")),
        ("branch", json!("feature/a"), format!("feature/a@sha1:{branch}")),
        ("tagged", json!("v1"), format!("v1@sha1:{tagged}")),
        ("pinned", json!(pinned), format!("sha1:{pinned}")),
    ];
    for (word, git_ref, revision) in &cases {
        ns.workspace(word, json!({"source": {"git": {"url": git.url, "ref": git_ref}}}));
        let status = ns.says(word, word);
        assert_eq!(
            [&status["lastAttemptedRevision"], &status["lastAppliedRevision"]],
            [revision; 2]
        );
    }

    git.git("checkout feature/a");
    commit("moved");
    git.git("checkout main");
    let words = cases.map(|(name, ..)| ns.reconcile(name)["outputs"]["word"].take());
    assert_eq!(words, ["head", "moved", "tagged", "pinned"]);
}

#[test]
fn a_bad_ref_folder_or_commit_is_named_and_changes_nothing() {
    let (ns, git) = (Stage::shared().namespace("git-bad"), Repository::new(&Site::start(), "r"));
    let good = git.commit(&[("app/main.tf", &saying("good"))]);
    let spec = from_git(&git, json!({"path": "app", "apply": "Auto"}));
    ns.workspace("w", spec.clone());
    let before = ns.says("w", "good");
    for (edit, part) in [
        (json!({"source": {"git": {"ref": "typo"}}}), "typo"),
        (json!({"source": {"git": {"ref": "0".repeat(40)}}}), "0000000"),
        (json!({"source": {"git": {"url": format!("{}-gone", git.url)}}}), "r-gone"),
        (json!({"path": "elsewhere"}), "elsewhere"),
    ] {
        ns.edit("w", edit);
        let failed = failure(&ns, "w");
        assert!(message(&failed).contains(part), "{failed:#}");
        ns.edit("w", spec.clone());
        assert_eq!(ns.ready("w")["state"], before["state"]);
    }

    let broken = git.commit(&[("app/main.tf", "locals {\n  a =\n}\n")]);
    let stalled = ns.reconcile("w");
    assert_says(&stalled, "InvalidConfiguration", &["main.tf:2"]);
    assert_eq!(stalled["lastAttemptedRevision"], format!("main@sha1:{broken}"));
    assert_eq!(stalled["lastAppliedRevision"], format!("main@sha1:{good}"));

    // The mistake is taken back by rewriting the branch, and an editor on Windows saves the file.
    git.git(["reset", "--hard", &good]);
    let windows = format!("\u{feff}# 설명\n{}", saying("good")).replace('\n', "\r\n");
    git.commit(&[("app/main.tf", &windows)]);
    let mended = ns.reconcile("w");
    assert_eq!((reason(&mended), &mended["state"]), ("InSync", &before["state"]));
}

#[test]
fn a_ref_may_be_spelt_in_any_way_that_a_clone_understands() {
    let (ns, git) = (Stage::shared().namespace("git-spelt"), Repository::new(&Site::start(), "r"));
    for word in ["first", "second", "third"] {
        git.commit(&[("main.tf", &saying(word))]);
        git.git(format!("tag -a {word} -m release"));
    }
    git.git("branch stable second");
    let refs = [
        ("origin/stable", "second"),
        ("tags/first", "first"),
        ("second~0", "second"),
        ("main~2", "first"),
    ];
    for (n, (git_ref, word)) in refs.into_iter().enumerate() {
        ns.workspace(
            &format!("w{n}"),
            json!({"source": {"git": {"url": git.url, "ref": git_ref}}}),
        );
        ns.says(&format!("w{n}"), word);
    }
    git.commit(&[("main.tf", &saying("fourth"))]);
    assert_eq!(ns.reconcile("w3")["outputs"]["word"], "second");
}

/// It comes near files in Git LFS and a link that leads outside, but reads none of them.
const PASSING_BY: &str = r#"
data "archive_file" "a" {
  type        = "zip"
  source_dir  = "../code"
  excludes    = ["*.bin"]
  output_path = "a.zip"
}
resource "null_resource" "a" { triggers = { key = "logo" } }
output "found" { value = [fileset(".", "**/*.tf"), fileset("..", "c*/*.py")] }
"#;

#[test]
fn what_cannot_be_had_stops_only_the_workspaces_that_read_it() {
    let (ns, site) = (Stage::shared().namespace("git-withheld"), Site::start());
    let (git, library) = (Repository::new(&site, "r"), Repository::new(&site, "away"));
    let pinned = library.commit(&[("main.tf", &saying("submodule"))]);
    let zip = |dir| {
        format!(
            "data archive_file a {{\n type = \"zip\"\n source_dir = \"{dir}\"\n output_path = \"a.zip\"\n}}"
        )
    };
    let object = "resource aws_s3_object a {\n bucket = \"state\"\n key = \"lfs\"\n source = \"../code/big.bin\"\n}";
    let cases = [
        ("object", object.into(), "Git LFS"),
        ("zip", zip("../code"), "Git LFS"),
        ("tried", "output a { value = try(filemd5(\"../code/big.bin\"), 0) }".into(), "Git LFS"),
        ("listed", "output a { value = fileset(\"../code\", \"*.bin\") }".into(), "Git LFS"),
        (
            "searched",
            "output a { value = fileset(\"../docs\", \"**/*.html\") }".into(),
            "leads out",
        ),
        (
            "link",
            "output a { value = fileexists(\"../docs/site.v1/index\") }".into(),
            "\"docs/site.v1\" leads out",
        ),
        (
            "called",
            "module m { source = \"../library\" }\noutput word { value = module.m.word }".into(),
            "submodule \"library\"",
        ),
    ];
    for (name, hcl, _) in &cases {
        git.commit(&[(&format!("{name}/main.tf"), hcl)]);
    }
    std::fs::create_dir(git.dir.join("docs")).unwrap();
    std::os::unix::fs::symlink("../../sibling", git.dir.join("docs/site.v1")).unwrap();
    let modules =
        format!("[submodule \"library\"]\npath = library\nurl = {}", site.url("/git/library"));
    git.commit(&[
        ("infra/main.tf", &(saying("fine") + PASSING_BY)),
        ("infra/a.zip", LFS_POINTER),
        ("infra/logo", LFS_POINTER),
        ("code/small.py", ""),
        ("code/big.bin", LFS_POINTER),
        (".gitmodules", &modules),
    ]);
    git.git(format!("update-index --add --cacheinfo 160000,{pinned},library"));
    git.git("commit -m Submodule");

    let spec =
        |path| from_git(&git, json!({"path": path, "credentials": {"secretRef": {"name": "aws"}}}));
    ns.workspace("infra", spec("infra"));
    ns.says("infra", "fine");
    for (name, _, refusal) in cases {
        ns.workspace(name, spec(name));
        let failed = failure(&ns, name);
        assert!(message(&failed).contains(refusal), "{name}: {failed:#}");
    }
    assert_eq!(Stage::shared().moto.object("lfs"), None);
    std::fs::rename(&library.dir, site.repositories().join("library")).unwrap();
    ns.says("called", "submodule");
}

#[test]
fn a_module_from_hcp_terraform_runs_with_a_backend_in_its_manifest() {
    let ns = Stage::shared().namespace("from-hcp");
    let workspaces = "organization = \"acme\"\n workspaces { tags = [var.absent] }";
    for (name, block) in [("cloud", "cloud"), ("remote", "backend \"remote\"")] {
        let hcl = format!(
            "terraform {{\n required_version = \"~> 1.15\"\n {block} {{\n {workspaces}\n }}\n}}\n{}",
            saying(name)
        );
        ns.workspace(name, inline(&hcl, json!({})));
        assert_says(&ns.stalled(name), "InvalidConfiguration", &["spec.backend.s3"]);
        ns.edit(name, on_s3(&hcl, &format!("from-hcp/{name}"), json!({})));
        ns.says(name, name);
    }
}

#[test]
fn a_private_repository_needs_credentials_even_when_another_has_fetched_it() {
    let (stage, site) = (Stage::shared(), Site::start());
    let (ns, other) = (stage.namespace("git-login"), stage.namespace("git-no-login"));
    let [git, library] = ["r", "library"].map(|name| Repository::new(&site, name));
    library.commit(&[("main.tf", &saying("private"))]);
    let calling = format!(
        "module \"m\" {{ source = \"git::{}\" }}\noutput \"word\" {{ value = module.m.word }}",
        library.url
    );
    let commit = git.commit(&[("main.tf", &calling)]);
    site.require(&format!("Basic {}", BASE64_STANDARD.encode("bot:canary-right")));
    let login = json!([{"host": site.host(), "secretRef": {"name": "git"}}]);

    ns.secret("git", json!({"username": "bot", "password": "canary-wrong"}));
    ns.workspace("w", from_git(&git, json!({"sourceCredentials": login})));
    assert_says(&ns.retrying("w"), "InstallFailed", &[&site.host()]);
    ns.secret("git", json!({"username": "bot", "password": "canary-right"}));
    ns.says("w", "private");
    assert!(!(ns.readable() + &stage.operator.process().log()).contains("canary-"));

    // A commit needs no look at the refs, so only the cache stands in the way.
    other.workspace("w", json!({"source": {"git": {"url": git.url, "ref": commit}}}));
    let refused = other.retrying("w");
    assert_says(&refused, "InstallFailed", &[&git.url]);
    other.delete("workspace", "w");
}

#[test]
fn git_over_ssh_takes_a_key_and_checks_the_host() {
    let (ns, git) = (Stage::shared().namespace("git-ssh"), Repository::new(&Site::start(), "r"));
    git.commit(&[("main.tf", &saying("over ssh"))]);
    let Sshd { port, user, keys, .. } = &Sshd::start();
    let trust = |host: &str| {
        let known_hosts = format!("[127.0.0.1]:{port} {}", keys.read(format!("{host}.pub")));
        ns.secret("git", json!({"identity": keys.read("user"), "known_hosts": known_hosts}));
    };
    trust("stranger");
    let spec = json!({
        "source": {"git": {"url": format!("ssh://{user}@127.0.0.1:{port}{}", git.dir.display())}},
        "sourceCredentials": [{"host": "127.0.0.1", "secretRef": {"name": "git"}}],
    });
    ns.workspace("w", spec);
    assert_says(&ns.retrying("w"), "InstallFailed", &["Host key verification failed"]);
    trust("host");
    ns.says("w", "over ssh");
    ns.delete("workspace", "w");
}

#[test]
fn a_shared_repository_is_fetched_once_for_each_commit() {
    let (stage, site) = (Stage::shared(), Site::start());
    let git = Repository::new(&site, "r");
    let teams = ["git-shared-a", "git-shared-b"].map(|name| stage.namespace(name));
    let names = ["one", "two", "three"];
    let commit = |word| {
        let root =
            "module \"m\" { source = \"../../lib\" }\noutput \"word\" { value = module.m.word }";
        git.commit(&[("envs/all/main.tf", root), ("lib/main.tf", &saying(word))])
    };
    commit("first");
    let spec = from_git(&git, json!({"path": "envs/all"}));
    let items = names.map(|name| manifest("Workspace", name, spec.clone()));
    for ns in &teams {
        ns.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));
    }
    let each = || teams.iter().flat_map(|ns| names.map(|name| (ns, name)));
    for (ns, name) in each() {
        ns.says(name, "first");
        ns.reconcile(name);
    }
    assert_eq!(site.packs(), 1);

    commit("second");
    for (ns, name) in each() {
        assert_eq!(ns.reconcile(name)["outputs"]["word"], "second");
    }
    assert_eq!(site.packs(), 2);
}

#[test]
fn an_unrelated_commit_leaves_drift_as_drift() {
    let (ns, git) = (Stage::shared().namespace("git-drift"), Repository::new(&Site::start(), "r"));
    let logs = Logs("git-drift");
    git.commit(&[("logs/main.tf", &logs.hcl(7))]);
    let more = json!({"path": "logs", "apply": "Auto"});
    ns.workspace("w", from_git(&git, on_s3("", "git-drift.tfstate", more)));
    ns.ready("w");
    logs.set_days(30);
    let drifted = ns.reconcile("w");
    assert_says(&drifted, "DriftDetected", &[]);

    let commit = git.commit(&[("README.md", "Hello"), ("other/main.tf", DATA)]);
    let still = ns.reconcile("w");
    assert_says(&still, "DriftDetected", &[text(&drifted["plan"]["id"])]);
    assert_eq!(still["drift"], drifted["drift"]);
    assert_eq!(still["lastAttemptedRevision"], format!("main@sha1:{commit}"));

    git.commit(&[("logs/more.tf", DATA)]);
    assert_says(&ns.reconcile("w"), "AwaitingApproval", &["undo changes made outside"]);
    git.commit(&[("logs/main.tf", &logs.hcl(30))]);
    let accepted = ns.reconcile("w");
    assert_says(&accepted, "Applied", &["1 to add, 0 to change"]);
    assert_eq!((logs.days(), &accepted["drift"]), (Some(30), &Value::Null));
}

#[test]
fn a_commit_to_a_file_that_the_module_reads_is_an_edit() {
    let (ns, git) = (Stage::shared().namespace("git-file"), Repository::new(&Site::start(), "r"));
    let hcl = saying("${file(\"../shared/word.txt\")}");
    git.commit(&[("app/main.tf", &hcl), ("shared/word.txt", "first")]);
    ns.workspace("w", from_git(&git, json!({"path": "app"})));
    ns.says("w", "first");
    git.commit(&[("shared/word.txt", "second")]);
    let status = ns.reconcile("w");
    assert_eq!((reason(&status), text(&status["outputs"]["word"])), ("Applied", "second"));
}

#[test]
fn a_registry_module_stays_at_its_version_until_the_constraint_changes() {
    let (ns, registry) = (Stage::shared().namespace("from-registry"), Registry::start());
    let publish = |version| {
        let files = [("main.tf", &*saying(version)), ("modules/a/main.tf", &*saying("inner"))];
        registry.publish_module("net", version, &files);
    };
    ["1.0.0", "1.1.0", "2.0.0"].into_iter().for_each(publish);
    registry.site.require("Bearer token");
    ns.secret("registry", json!({"token": "token"}));
    let spec = json!({
        "source": {"registry": {"module": registry.module("net"), "version": "~> 1.0"}},
        "sourceCredentials": [{"host": registry.site.host(), "secretRef": {"name": "registry"}}],
    });
    ns.workspace("w", spec);
    assert_eq!(ns.says("w", "1.1.0")["lastAppliedRevision"], "1.1.0");
    publish("1.2.0");
    assert_eq!(ns.reconcile("w")["lastAttemptedRevision"], "1.1.0");

    ns.edit("w", json!({"source": {"registry": {"version": "> 2.0"}}}));
    assert!(message(&failure(&ns, "w")).contains("the newest is 2.0.0"));
    ns.edit("w", json!({"source": {"registry": {"version": "~> 1.2"}}}));
    assert_eq!(ns.says("w", "1.2.0")["lastAppliedRevision"], "1.2.0");
    ns.edit("w", json!({"path": "modules/a"}));
    ns.says("w", "inner");
}

#[test]
fn each_key_of_a_config_map_is_a_file() {
    let ns = Stage::shared().namespace("from-config-map");
    ns.workspace("w", json!({"source": {"configMapRef": {"name": "files"}}}));
    assert_says(&ns.retrying("w"), "InputMissing", &["ConfigMap files"]);
    ns.apply(json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "files"},
        "data": {"main.tf": saying("${filebase64(\"blob\")}")},
        "binaryData": {"blob": "/wD+"},
    }));
    let status = ns.says("w", "/wD+");
    let digits = text(&status["lastAppliedRevision"]).strip_prefix("sha256:");
    assert_eq!(digits.map(str::len), Some(12));
}
