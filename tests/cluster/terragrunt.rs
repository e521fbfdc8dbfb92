//! Workspaces whose paths are Terragrunt units.

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::User;
use crate::support::*;

const NET: &str = r#"
variable "cidr" { type = string }
variable "tags" { type = map(string) }
resource "aws_vpc" "main" {
  cidr_block = var.cidr
  tags       = merge(var.tags, { Note = trimspace(file("note.txt")) })
}
output "vpc_id" { value = aws_vpc.main.id }
output "label" { value = var.tags.Label }
"#;

const APP: &str = r#"
variable "vpc_id" {}
variable "label" {}
variable "ports" { type = list(number) }
module "names" { source = "../names" }
resource "aws_security_group" "web" {
  name   = module.names.web
  vpc_id = var.vpc_id
  tags   = { Label = var.label, Ports = join(" ", var.ports), Dir = path.module }
}
output "word" { value = aws_security_group.web.tags.Label }
"#;

const APP_UNIT: &str = r#"
include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "../../modules//app" }
dependency "net" {
  config_path  = "../net"
  mock_outputs = { vpc_id = "vpc-mock", label = "mock" }
}
inputs = merge(dependency.net.outputs, { ports = [80, 443], undeclared = 1 })
"#;

const WORD: &str = "variable \"word\" {}\nresource \"terraform_data\" \"x\" { input = var.word }\n\
                    output \"word\" { value = terraform_data.x.output }";

fn root(prefix: &str) -> String {
    format!(
        r#"remote_state {{
          backend  = "s3"
          generate = {{ path = "backend.tf", if_exists = "overwrite_terragrunt" }}
          config = {{
            bucket         = "{BUCKET}"
            key            = "{prefix}/${{path_relative_to_include()}}/terraform.tfstate"
            region         = "{REGION}"
            dynamodb_table = "{LOCK_TABLE}"
            use_path_style = true
            s3_bucket_tags = {{ Owner = "platform" }}
          }}
        }}
        generate "provider" {{
          path      = "provider.tf"
          if_exists = "overwrite"
          contents  = "provider \"aws\" {{\n default_tags {{ tags = {{ Unit = \"${{path_relative_to_include()}}\" }} }}\n}}"
        }}"#
    )
}

fn net_unit(label: &str) -> String {
    format!(
        r#"include "root" {{ path = find_in_parent_folders("root.hcl") }}
        terraform {{ source = "${{get_repo_root()}}/modules//net" }}
        inputs = {{ cidr = "10.7.0.0/16", tags = {{ Label = "{label}", Odd = "$${{text}}" }} }}"#
    )
}

/// A repository with the units `live/net` and `live/app`, whose states lie under `prefix`.
fn stack(prefix: &str) -> Repository {
    let git = Repository::new(&Site::start(), "r");
    git.commit(&[
        (".gitignore", ".terragrunt-cache\n.terraform.lock.hcl"),
        ("live/root.hcl", &root(prefix)),
        ("live/net/terragrunt.hcl", &net_unit("one")),
        ("live/net/note.txt", "from the unit"),
        ("live/app/terragrunt.hcl", APP_UNIT),
        ("modules/net/main.tf", NET),
        ("modules/net/provider.tf", "This file is overwritten."),
        ("modules/app/main.tf", APP),
        ("modules/names/main.tf", "output \"web\" { value = \"web\" }"),
    ]);
    git
}

fn unit(git: &Repository, path: &str, mut more: Value) -> Value {
    more["path"] = path.into();
    more["credentials"] = json!({"secretRef": {"name": "aws"}});
    from_git(git, more)
}

/// A source with the unit `unit`, which has `hcl` and runs the module [`WORD`].
fn inline_unit(hcl: &str, mut more: Value) -> Value {
    more["path"] = "unit".into();
    more["source"]["inline"] = json!({"unit/terragrunt.hcl": hcl, "module/main.tf": WORD});
    more
}

#[test]
fn a_stack_that_terragrunt_applied_is_taken_over_without_a_change() {
    let (ns, moto, git) =
        (Stage::shared().namespace("tg-over"), Stage::shared().moto, stack("over"));
    let in_unit = |name: &str, args| {
        run(terragrunt(args).current_dir(git.dir.join("live").join(name)).envs(moto.credentials()))
    };
    let keys = ["net", "app"].map(|name| {
        in_unit(name, "apply -auto-approve").ok();
        format!("over/{name}/terraform.tfstate")
    });
    let stored = keys.clone().map(|key| moto.object(&key));
    for (name, key) in ["net", "app"].iter().zip(&keys) {
        ns.workspace(name, unit(&git, &format!("live/{name}"), json!({"apply": "Auto"})));
        let status = ns.ready(name);
        assert_says(&status, "InSync", &[]);
        assert_eq!(status["state"]["location"], format!("s3://{BUCKET}/{key}"));
    }
    assert_eq!(keys.map(|key| moto.object(&key)), stored);

    // Only the upstream is asked to run. Its new output reaches the other unit by itself.
    git.commit(&[("live/net/terragrunt.hcl", &net_unit("two"))]);
    ns.reconcile("net");
    ns.says("app", "two");
    in_unit("app", "plan -detailed-exitcode").exits(0);
}

#[test]
fn a_new_stack_is_applied_and_destroyed_in_order_and_never_from_mocks() {
    let (ns, moto, git) = (Stage::shared().namespace("tg-new"), Stage::shared().moto, stack("new"));
    let more = json!({"apply": "Auto", "deletionPolicy": "Destroy"});
    ns.workspace("app", unit(&git, "live/app", more.clone()));
    assert_says(&ns.retrying("app"), "InputMissing", &["is made from a mock output"]);
    assert_eq!(moto.object("new/app/terraform.tfstate"), None);
    let mut user = User::admin(&ns);
    user.dir = user.dir.env("SSL_CERT_FILE", Site::ca_file().display());
    user.furrow("diff app").exits(1).says("vpc-mock");

    ns.workspace(
        "net",
        unit(&git, "live/net", json!({"apply": "Manual", "deletionPolicy": "Destroy"})),
    );
    ns.held("net");
    assert_says(&ns.reconcile("app"), "DependencyNotReady", &["Workspace net"]);
    ns.edit("net", more);
    ns.says("app", "one");

    ns.kubectl("delete workspace net --wait=false").ok();
    assert_says(&ns.until("net", "DependentsRemain"), "DependentsRemain", &["tg-new/app"]);
    ns.delete("workspace", "app");
    ns.kubectl("delete workspace net --ignore-not-found").ok();
    for name in ["net", "app"] {
        assert_eq!(moto.state(&format!("new/{name}/terraform.tfstate"))["resources"], json!([]));
    }
}

#[test]
fn outputs_are_not_taken_from_a_state_that_the_dependencys_workspace_has_left() {
    let (ns, git) = (Stage::shared().namespace("tg-moved"), stack("moved"));
    let elsewhere = json!({"apply": "Never", "backend": {"s3": {"key": "moved/elsewhere"}}});
    ns.workspace("net", unit(&git, "live/net", elsewhere));
    ns.ready("net");
    ns.workspace("app", unit(&git, "live/app", json!({"apply": "Never"})));
    assert_says(
        &ns.stalled("app"),
        "InvalidSpec",
        &["moved/net/terraform.tfstate", "moved/elsewhere"],
    );
}

#[test]
fn hooks_and_run_cmd_count_as_local_exec() {
    let ns = Stage::shared().namespace("tg-commands");
    let hooked = r#"terraform {
      source = "../module"
      before_hook "write" {
        commands = ["plan"]
        execute  = ["sh", "-c", "echo \"word = \\\"$0 $TF_VAR_word\\\"\" > hook.auto.tfvars", "$(not run)"]
      }
      before_hook "guard" {
        commands = ["apply"]
        execute  = ["sh", "-c", "test \"$TF_VAR_word\" != bad"]
      }
      after_hook "tell" {
        commands = ["apply"]
        execute  = ["echo", "after the apply"]
      }
      error_hook "complain" {
        commands  = ["apply"]
        execute   = ["echo", "after the error"]
        on_errors = ["guard"]
      }
    }
    inputs = { word = get_env("WORD", "hooked") }"#;
    let printing = "terraform { source = \"../module\" }\n\
                    inputs = { word = try(run_cmd(\"basename\", get_terragrunt_dir()), \"hidden\") }";
    for (name, hcl, what) in
        [("hooked", hooked, "the hook \"write\""), ("printing", printing, "run_cmd")]
    {
        ns.workspace(name, inline_unit(hcl, json!({"apply": "Auto"})));
        assert_says(&ns.stalled(name), "NotAllowed", &[what, "\nprovisioners: [local-exec]"]);
    }
    let user = User::admin(&ns);
    user.furrow("diff printing").exits(2).says("--allow-commands");
    user.furrow("diff printing --allow-commands").exits(1).says("\"unit\"");

    ns.grant(json!({"provisioners": ["local-exec"]}));
    assert_eq!(ns.until("printing", "Applied")["outputs"]["word"], "unit");
    let applied = ns.until("hooked", "Applied");
    assert_eq!(applied["outputs"]["word"], "$(not run) hooked");
    user.furrow("logs hooked").ok().says("hook tell: after the apply").omits("after the error");

    ns.edit("hooked", json!({"env": [{"name": "WORD", "value": "bad"}]}));
    let failed = ns.retrying("hooked");
    assert_says(&failed, "ApplyFailed", &["the hook \"guard\" failed"]);
    assert_eq!(failed["outputs"], applied["outputs"]);
    user.furrow("logs hooked").ok().says("after the error").omits("after the apply");
}

#[test]
fn a_units_module_may_be_downloaded_and_the_manifest_overrides_its_inputs() {
    let (ns, site) = (Stage::shared().namespace("tg-remote"), Site::start());
    let (modules, live) = (Repository::new(&site, "modules"), Repository::new(&site, "live"));
    modules.commit(&[("word/main.tf", WORD)]);
    modules.git("tag v1");
    modules.commit(&[("word/main.tf", "broken {")]);
    live.commit(&[("old/main.tf", &saying("at the tag"))]);
    live.git("tag deployed");
    let remote = format!(
        r#"terraform {{
          source = "git::{}//word?ref=v1"
          extra_arguments "vars" {{
            commands           = get_terraform_commands_that_need_vars()
            optional_var_files = ["${{get_terragrunt_dir()}}/../stage.tfvars"]
          }}
        }}
        inputs = {{ word = "input" }}"#,
        modules.url
    );
    live.commit(&[
        ("remote/terragrunt.hcl", &remote),
        ("pinned/terragrunt.hcl", "terraform { source = \"git::..//old?ref=deployed\" }"),
        ("old/main.tf", &saying("at the head")),
        ("lost/terragrunt.hcl", "terraform { source = \"../absent\" }"),
        (
            "hollow/terragrunt.hcl",
            &format!("terraform {{ source = \"../docs\" }}\n{}", root("hollow")),
        ),
        ("docs/README.md", "The module has moved."),
        ("both/terragrunt.hcl", "inputs = { word = \"from terragrunt\" }"),
        ("both/main.tf", &WORD.replace("{}", "{ default = \"plain\" }")),
    ]);
    for name in ["remote", "pinned", "lost", "hollow", "both"] {
        ns.workspace(name, from_git(&live, json!({"path": name, "apply": "Auto"})));
    }
    ns.says("remote", "input");
    ns.says("pinned", "at the tag");
    assert_says(&ns.stalled("lost"), "InvalidSpec", &["no directory \"absent\""]);
    assert_says(&ns.stalled("hollow"), "InvalidSpec", &["besides the generated ones"]);
    ns.says("both", "plain");
    ns.edit("both", json!({"terragrunt": true}));
    ns.says("both", "from terragrunt");

    live.commit(&[("stage.tfvars", "word = \"file\"")]);
    assert_eq!(ns.reconcile("remote")["outputs"]["word"], "file");
    ns.edit("remote", json!({"vars": {"word": "manifest"}}));
    ns.says("remote", "manifest");

    live.commit(&[("remote/moved.tf", "")]);
    assert_says(&ns.reconcile("remote"), "InvalidSpec", &["Set spec.terragrunt"]);
}

#[test]
fn an_edit_to_a_units_module_is_applied_wherever_the_module_lies() {
    let (ns, site) = (Stage::shared().namespace("tg-edit"), Site::start());
    let (modules, live) = (Repository::new(&site, "modules"), Repository::new(&site, "live"));
    let hcl = |word: &str| format!(r#"resource "terraform_data" "x" {{ input = "{word}" }}"#);
    let source = |source: &str| format!(r#"terraform {{ source = "{source}" }}"#);
    modules.commit(&[("main.tf", &hcl("one"))]);
    live.commit(&[
        ("module/main.tf", &hcl("one")),
        ("near/terragrunt.hcl", &source("../module")),
        ("far/terragrunt.hcl", &source(&format!("git::{}", modules.url))),
    ]);
    for (name, git, path) in [("near", &live, "module/main.tf"), ("far", &modules, "main.tf")] {
        ns.workspace(name, from_git(&live, json!({"path": name, "apply": "Auto"})));
        ns.ready(name);
        git.commit(&[(path, &hcl("two"))]);
        assert_says(&ns.reconcile(name), "Applied", &["1 to change"]);
    }
}

#[test]
fn a_units_module_has_the_files_that_terragrunt_copies_and_that_its_hooks_write() {
    let (ns, git) = (Stage::shared().namespace("tg-copy"), Repository::new(&Site::start(), "r"));
    ns.grant(json!({"provisioners": ["local-exec"]}));
    let hcl = |source: &str| {
        format!(
            r#"terraform {{
              {source}
              include_in_copy   = ["**/.wanted"]
              exclude_from_copy = ["**/dev.tf", "*.txt"]
              after_hook "write" {{
                commands = ["terragrunt-read-config"]
                execute  = ["sh", "-c", "mkdir -p site && touch site/hooked"]
              }}
            }}"#
        )
    };
    let listing =
        "output \"word\" { value = join(\" \", fileset(\"site\", \"{.hidden,.wanted,[a-z]*}\")) }";
    git.commit(&[
        ("apart/terragrunt.hcl", &hcl("source = \"../modules//web\"")),
        ("apart/site/own.txt", ""),
        ("within/terragrunt.hcl", &hcl("")),
    ]);
    for (name, module) in [("apart", "modules/web"), ("within", "within")] {
        let files = ["main.tf", "dev.tf", "site/.hidden", "site/.wanted", "site/page.txt"];
        let files = files.map(|file| format!("{module}/{file}"));
        let texts = [listing, "broken {", "", "", ""];
        git.commit(&Vec::from_iter(files.iter().map(String::as_str).zip(texts)));
        let spec = json!({"path": name, "terragrunt": true, "apply": "Auto"});
        ns.workspace(name, from_git(&git, spec));
        let status = ns.ready(name);
        let in_unit = |args| run(terragrunt(args).current_dir(git.dir.join(name)));
        in_unit("apply -auto-approve").ok();
        assert_eq!(status["outputs"]["word"], in_unit("output -raw word").stdout, "{name}");
        git.git("clean -fdx");
    }

    let late = r#"terraform {
      source = "../module"
      before_hook "late" {
        commands = ["apply"]
        execute  = ["sh", "-c", "echo 'word = \"hooked\"' > late.auto.tfvars"]
      }
    }
    inputs = { word = "input" }"#;
    ns.workspace("late", inline_unit(late, json!({"apply": "Auto"})));
    assert_says(&ns.retrying("late"), "ApplyFailed", &["has changed late.auto.tfvars"]);
    assert_eq!(ns.reconcile("late")["outputs"]["word"], "hooked");
}

#[test]
fn prevent_destroy_holds_and_a_secret_in_an_input_is_not_shown() {
    let ns = Stage::shared().namespace("tg-guards");
    ns.secret("token", json!({"TOKEN": "canary-in-secret"}));
    let hcl = "terraform { source = \"../module\" }\nprevent_destroy = true\n\
               inputs = { word = base64encode(get_env(\"TOKEN\")) }";
    let more = json!({"deletionPolicy": "Destroy", "envFrom": [{"secretRef": {"name": "token"}}]});
    ns.workspace("w", inline_unit(hcl, more));
    assert_eq!(ns.ready("w")["outputs"]["word"], Value::Null);
    ns.kubectl("get configmaps,workspaces,events -o yaml").ok().omits("Y2FuYXJ5LWluLXNlY3JldA");
    ns.kubectl("delete workspace w --wait=false").ok();
    assert_says(&ns.stalled("w"), "DestroyRefused", &["prevent_destroy"]);

    // The revision that sets it never loads, so the inputs that are kept for a destroy lack it.
    let plain = "terraform { source = \"../module\" }\ninputs = { word = \"kept\" }";
    ns.workspace("later", inline_unit(plain, json!({"deletionPolicy": "Destroy"})));
    ns.says("later", "kept");
    let guarded = "terraform { source = \"../absent\" }\nprevent_destroy = true\n\
                   dependency \"d\" {\nconfig_path = \".\"\nenabled = false\nmock_outputs = { m = 1 }\n}\n\
                   inputs = { (dependency.d.outputs.m) = 1 }";
    ns.edit("later", inline_unit(guarded, json!({})));
    assert_says(&ns.retrying("later"), "InputMissing", &["mock output"]);
    ns.kubectl("delete workspace later --wait=false").ok();
    assert_says(&ns.stalled("later"), "DestroyRefused", &["prevent_destroy"]);
}
