//! Many Workspaces on one large repository: what each of them can read, and what the cache holds.

use std::collections::HashMap;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use serde_json::json;
use walkdir::WalkDir;

use crate::fixtures::*;
use crate::rig::Rig;
use crate::support::*;

/// The disk space of each file and folder under `dir`, by its inode and the time of its last write.
fn disk_usage(dir: &Path) -> HashMap<(u64, i64, i64), u64> {
    let entries =
        WalkDir::new(dir).into_iter().flatten().flat_map(|it| it.path().symlink_metadata());
    entries.map(|it| ((it.ino(), it.mtime(), it.mtime_nsec()), it.blocks() * 512)).collect()
}

#[test]
fn two_hundred_workspaces_share_their_repository_and_a_commit_writes_only_what_it_changes() {
    const ROOTS: usize = 200;
    let (rig, git) = (Rig::start("monorepo", ""), Repository::new(&Site::plain(), "r"));
    let size = git.add_noise(40);
    let call = r#"module "m" { source = "../../modules/m" }"#;
    let roots = Vec::from_iter((0..ROOTS).map(|n| format!("live/w{n}/main.tf")));
    let mut files = Vec::from_iter(roots.iter().map(|name| (name.as_str(), call)));
    files.extend([("modules/m/main.tf", DATA), ("README.md", "one")]);
    git.commit(&files);
    let manifest = |n| {
        let spec = from_git(&git, json!({"path": format!("live/w{n}"), "apply": "Never"}));
        let metadata = json!({"name": format!("w{n}")});
        json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "Workspace", "metadata": metadata, "spec": spec})
    };
    let items = Vec::from_iter((0..ROOTS).map(manifest));
    rig.ns.apply(json!({"apiVersion": "v1", "kind": "List", "items": items}));
    let planned = || rig.leader().metric("furrow_runs_total{reason=\"Planned\"}");
    eventually("every plan", || (planned() >= ROOTS as f64).then_some(()));
    let before = disk_usage(&rig.leader().cache);
    let used: u64 = before.values().sum();
    assert!(used < 3 * size, "{used} bytes for a repository of {size}");

    let commit = git.commit(&[("README.md", "two")]);
    for name in ["w0", "w1", "w2", "w3"] {
        assert!(text(&rig.ns.reconcile(name)["lastAttemptedRevision"]).ends_with(&commit));
    }
    let after = disk_usage(&rig.leader().cache).into_iter();
    let written: u64 =
        after.filter(|(it, _)| !before.contains_key(it)).map(|(_, bytes)| bytes).sum();
    println!("The repository has {size} bytes, the cache {used}, and the commit wrote {written}");
    // Nearly all of this is the new commit's folders.
    assert!(written < size / 20, "{written} bytes for a commit to the README");
}

#[test]
fn functions_providers_and_provisioners_find_the_files_of_other_folders_at_each_commit() {
    let (ns, git) = (Stage::shared().namespace("far-files"), Repository::new(&Site::start(), "r"));
    ns.grant(json!({"provisioners": ["local-exec"], "providers": ["hashicorp/external"]}));
    let functions = r#"
      data "archive_file" "code" {
        type        = "zip"
        source_dir  = "../../lambda"
        output_path = "../../build/code.zip"
      }
      output "word" {
        value = join(" ", concat(
          [jsonencode(file("../../latest/text")), fileexists("../../flag"), data.archive_file.code.output_size > 150],
          sort(fileset("${path.module}/../..", "policies/*.json")),
        ))
      }"#;
    let program = r#"
      data "external" "it" { program = ["sh", "-c", "cd .. && cd .. && cat policies/a.json"] }
      output "word" { value = data.external.it.result.word }"#;
    let provisioner = r#"resource "terraform_data" "x" {
      provisioner "local-exec" { command = "cd ../.. && test -f v1/text" }
    }"#;
    symlink("v1", git.dir.join("latest")).unwrap();
    git.commit(&[
        ("live/functions/main.tf", functions),
        ("live/program/main.tf", program),
        ("live/provisioner/main.tf", provisioner),
        ("lambda/src/index.js", "exports.handler = async () => {}"),
        ("policies/a.json", r#"{"word": "found"}"#),
        ("policies/b.json", "{}"),
        ("v1/text", "one\n"),
    ]);
    for name in ["functions", "program", "provisioner"] {
        ns.workspace(
            name,
            from_git(&git, json!({"path": format!("live/{name}"), "apply": "Auto"})),
        );
    }
    ns.says("functions", r#""one\n" false true policies/a.json policies/b.json"#);
    ns.says("program", "found");
    assert_says(&ns.ready("provisioner"), "Applied", &["1 to add"]);

    // The attributes change how a file is written, although that file is the same.
    git.git("mv policies/b.json policies/c.json");
    git.commit(&[("flag", ""), (".gitattributes", "text eol=crlf")]);
    ns.reconcile("functions");
    ns.says("functions", r#""one\r\n" true true policies/a.json policies/c.json"#);
}
