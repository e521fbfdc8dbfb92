//! What `show` prints: text against snapshots, and JSON against OpenTofu's.

use regex::Regex;
use serde_json::Value;

use crate::support::Scratch;

const BEFORE: &str = r#"
variable "password" {
  default   = "hunter-one"
  sensitive = true
}
resource "terraform_data" "edited" {
  input = {
    kept   = 1
    gone   = true
    list   = ["a", "b", "c", "d", "e", "f", "g"]
    map    = tomap({ a = "1", b = "2" })
    policy = jsonencode({ Version = 1, Actions = ["get", "put"] })
    rules  = [{ port = 22, open = true }, { port = 80, open = true }]
    script = "one\ntwo\nthree\n"
    set    = toset(["a", "b", "c"])
    shape  = "text"
  }
}
resource "terraform_data" "replaced" { triggers_replace = ["a", var.password] }
resource "terraform_data" "old_name" {}
resource "terraform_data" "forgotten" {}
module "child" {
  source = "./child"
  count  = 2
  names  = ["a"]
}
output "dropped" { value = { big = 123456789012345678901234567890 } }
output "grown" { value = 1 }
output "password" {
  value     = var.password
  sensitive = true
}
"#;

const AFTER: &str = r#"
variable "password" {
  default   = "hunter-two"
  sensitive = true
}
resource "terraform_data" "edited" {
  input = {
    kept    = 1
    "new !" = [terraform_data.replaced.id]
    list    = ["a", "b", "c", "X", "e", "f", "g"]
    map     = tomap({ a = "1", b = "9" })
    policy  = jsonencode({ Version = 1, Actions = ["get", "list"] })
    rules   = [{ port = 22, open = true }, { port = 443, open = true }]
    script  = "one\n2\nthree\n"
    set     = toset(["a", "b", "d"])
    shape   = { now = "an object" }
  }
}
resource "terraform_data" "replaced" { triggers_replace = ["b", var.password] }
resource "terraform_data" "new_name" {}
moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}
resource "terraform_data" "adopted" {}
import {
  to = terraform_data.adopted
  id = "found"
}
module "child" {
  source = "./child"
  count  = 1
  names  = ["a"]
}
output "grown" { value = [terraform_data.replaced.id, 1] }
output "password" {
  value     = var.password
  sensitive = true
}
"#;

const FORGET: &str = "removed {\nfrom = terraform_data.forgotten\nlifecycle { destroy = false }\n}";

const CHILD: &str = r#"
variable "names" {
  type        = list(string)
  description = "Who is there."
  validation {
    condition     = length(var.names) > 0
    error_message = "Name someone."
  }
}
resource "terraform_data" "inner" { triggers_replace = var.names }
output "id" { value = terraform_data.inner.id }
"#;

/// A folder in which `BEFORE` has been applied.
fn applied() -> Scratch {
    let folder = Scratch::with_main(BEFORE);
    folder.write("child/main.tf", CHILD);
    folder.furrow("init").ok();
    folder.furrow("apply -auto-approve").ok();
    folder
}

fn plan_text(folder: &Scratch, flags: &str) -> String {
    folder.furrow(format!("plan -out=saved {flags}")).ok();
    steady(&folder.furrow("show -no-color saved").text())
}

fn steady(text: &str) -> String {
    let uuid = Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap();
    uuid.replace_all(text, "UUID").into_owned()
}

#[test]
fn a_state_reads_as_blocks() {
    let folder = applied();
    folder.furrow("taint terraform_data.replaced").ok();
    insta::assert_snapshot!("state", steady(&folder.furrow("show -no-color").text()));
    let shown = folder.furrow("state show terraform_data.replaced");
    shown.ok().says("(sensitive value)").omits("hunter").omits("old_name");
}

#[test]
fn a_plan_shows_what_changes_and_counts_the_rest() {
    let folder = applied();
    folder.write("main.tf", AFTER).write("forget.tf", FORGET);
    insta::assert_snapshot!("plan", plan_text(&folder, ""));
}

#[test]
fn changes_made_outside_come_before_the_plan() {
    let folder = Scratch::with_main(
        r#"resource "local_sensitive_file" "key" {
          filename = "key"
          content  = "hunter"
        }
        data "local_file" "copy" { filename = local_sensitive_file.key.filename }"#,
    );
    folder.furrow("init").ok();
    folder.furrow("apply -auto-approve -target=local_sensitive_file.key").ok();
    std::fs::remove_file(folder.path("key")).unwrap();
    insta::assert_snapshot!("drift", plan_text(&folder, ""));
}

#[test]
fn json_is_what_opentofu_prints() {
    let folder = applied();
    folder.tofu("init").ok();
    let both = |args: &str| {
        let ours = folder.furrow(args.replace("TOOL", "furrow")).json();
        (ours, folder.tofu(args.replace("TOOL", "tofu")).json())
    };
    let (ours, theirs) = both("show -json");
    assert_same(&ours, &theirs, &["format_version", "values", "checks"]);

    folder.write("main.tf", AFTER);
    folder.furrow("plan -out=furrow").ok();
    folder.tofu("plan -out=tofu").ok();
    let (ours, theirs) = both("show -json TOOL");
    let parts = ["variables", "planned_values", "resource_changes", "output_changes", "checks"];
    assert_same(&ours, &theirs, &parts);
    assert_same(&ours, &theirs, &["format_version", "configuration", "errored"]);
    folder.furrow("show -json furrow").says("123456789012345678901234567890");
}

#[track_caller]
fn assert_same(ours: &Value, theirs: &Value, parts: &[&str]) {
    for part in parts {
        assert!(!theirs[part].is_null(), "{part}");
        assert_eq!(ours[part].to_string(), theirs[part].to_string(), "{part}");
    }
}

#[test]
fn generated_configuration_plans_no_change() {
    let folder = Scratch::with_main(
        r#"provider "random" { alias = "other" }
        import {
          to       = random_integer.die
          id       = "4,1,6"
          provider = random.other
        }"#,
    );
    folder.furrow("init").ok();
    folder.furrow("plan -generate-config-out=generated.tf").ok();
    insta::assert_snapshot!("generated", folder.read("generated.tf"));
    folder.furrow("plan -no-color").ok().says("1 to import, 0 to add, 0 to change, 0 to destroy");
}

#[test]
fn a_saved_plan_applies_the_files_as_they_were() {
    let folder = applied();
    folder.write("main.tf", AFTER);
    folder.furrow("plan -out=saved").ok();
    folder.write("main.tf", "not a configuration");
    std::fs::remove_dir_all(folder.path("child")).unwrap();
    folder.furrow("apply saved").ok();
    assert_eq!(folder.state()["outputs"]["password"]["value"], "hunter-two");
}

#[test]
fn json_that_only_changes_its_whitespace_is_not_shown_as_one_escaped_line() {
    let with = |json: &str| format!("resource \"terraform_data\" \"a\" {{ input = {json:?} }}");
    let folder = Scratch::with_main(&with(r#"{"a":[1,2]}"#));
    folder.furrow("apply -auto-approve").ok();
    folder.write("main.tf", with("{\n  \"a\": [1, 2]\n}\n"));
    let text = plan_text(&folder, "");
    assert!(text.contains("jsonencode( # only whitespace") && !text.contains("\\n"), "{text}");
}
