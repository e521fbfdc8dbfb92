//! The causes of changes and the ways back to them, from an applied source to an edited one.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use furrow::api::WorkspaceSpec;
use furrow::aws::Connections;
use furrow::engine::{Plan, PlanMode, Refusal, Saver};
use furrow::install::Installer;
use furrow::provider::{Limits, Pool};
use furrow::state::State;
use furrow::terragrunt::Command;
use furrow::workspace::build_engine::{Cancellation, Prepared, build_engine};
use furrow::workspace::causes::{self, Settled, Since, Surroundings};
use furrow::workspace::fetch::{Content, Fetched};
use furrow::workspace::inputs::Inputs;
use furrow::workspace::load::{self, Setup};
use furrow::workspace::masking::SecretPlaces;
use furrow::workspace::plan::{PlanRequest, find_causes, plan};
use furrow::workspace::redact::Redactor;
use furrow::workspace::rights::{Rights, User};
use furrow::workspace::unit;
use insta::assert_snapshot;
use serde_json::json;

use crate::support::*;

struct Unsaved;

#[async_trait]
impl Saver for Unsaved {
    async fn save(&self, _: State) -> Result<(), Refusal> {
        Ok(())
    }
}

/// `source` is `main.tf`, and then further files, each after a line `--- NAME`.
async fn planned(work: &Scratch, source: &str, state: &State) -> (Prepared, Arc<Plan>, Settled) {
    let source = format!("main.tf\n{}", source.trim_start());
    let files = source.split("\n--- ").map(|it| it.split_once('\n').unwrap());
    let content = Content::of_texts(files.map(|(name, text)| (name.into(), text.into())).collect());
    let fetched = Fetched { source: Ok(content), objects: [].into(), outputs: [].into() };
    let spec: WorkspaceSpec = serde_json::from_value(json!({"source": {"inline": {}}})).unwrap();
    let (redactor, identity) = (Redactor::default(), Connections::default().identity([].into()));
    let setup = Setup {
        speculation: None,
        inputs: Inputs::new(&spec, "team", &fetched, &redactor).unwrap(),
        spec: spec.clone(),
        fetched: fetched.into(),
        rights: Rights::User(User { identity, child_env: environment(), allows_commands: false }),
        base: work.dir().canonicalize().unwrap().join("base"),
        local_source: None,
        selections: Default::default(),
        fresh_since: Instant::now(),
        redactor,
        unit_terms: unit::Terms::new(Command::Apply, Default::default(), Duration::MAX),
    };
    let installer = Installer::new(environment(), Some(&work.path("cache"))).unwrap();
    let loaded = load::load(load::download(&installer, setup).await.unwrap()).await.unwrap();
    let cancellation = Cancellation { stop: Default::default(), interrupt: Default::default() };
    let pool = Pool::new(Limits::default(), None);
    let prepared = build_engine(&pool, &spec, loaded, state, cancellation).await.unwrap();
    let request = PlanRequest {
        mode: PlanMode::Normal,
        replacements: &[].into(),
        secret_names: [].into(),
        time_limit: DEADLINE,
        remote_states: Default::default(),
    };
    let plan = Arc::new(plan(&prepared, state, request).await.unwrap().plan);
    let settled = Settled::of(&spec, &prepared.loaded, &plan, &[].into(), "key").await;
    (prepared, plan, settled)
}

/// Applies `source`, in which each `«OLD¦NEW»` is `OLD`, and explains the plan in which it is `NEW`.
fn why(source: &str) -> String {
    why_after(source, || {})
}

/// As [`why`], with something that happens between the apply and the plan.
#[tokio::main]
async fn why_after(source: &str, meanwhile: impl FnOnce()) -> String {
    let choice = regex::Regex::new("(?s)«(.*?)¦(.*?)»").unwrap();
    let ([old, new], work) =
        (["$1", "$2"].map(|it| choice.replace_all(source, it)), Scratch::new());
    let (prepared, plan, then) = planned(&work, &old, &State::default()).await;
    let applied = prepared.engine.apply(plan, Arc::new(Unsaved)).await;
    assert!(!applied.diagnostics.has_errors(), "{}", applied.diagnostics);
    drop(prepared);
    meanwhile();
    let (state, then) = (applied.state, serde_json::from_value(json!(then)).unwrap());

    let (prepared, plan, now) = planned(&work, &new, &state).await;
    let (loaded, places) = (&prepared.loaded, SecretPlaces::default());
    let since =
        Since::between(then, &now, loaded, &plan).await.expect("the settled inputs are read");
    let surroundings = Surroundings {
        dir: loaded.context.dir.clone(),
        source: loaded.context.confine.clone(),
        origins: loaded.origins.clone(),
        redactor: places.redactor_for(&plan, &state, &loaded.redactor),
        ..Surroundings::default()
    };
    let causes = find_causes(&prepared, plan, &state, Some(since), DEADLINE).await.unwrap();
    causes::explain(&causes, &surroundings).by_root()
}

#[test]
fn forty_changes_are_one_edit() {
    let text = why(r#"
resource "terraform_data" "x" {
  count = 40
  input = "«web¦app»-${count.index}"
}"#);
    assert_snapshot!(Vec::from_iter(text.lines().take(5)).join("\n"), @r#"
    40 changes from 1 cause.

    Edit: input of terraform_data.x was edited: main.tf:3, "web-${count.index}" → "app-${count.index}"
      terraform_data.x[0] is updated, because input changes
      terraform_data.x[1] is updated, because input changes
    "#);
}

#[test]
fn only_the_key_that_has_moved_is_followed_through_merges_and_instances() {
    assert_snapshot!(why(r#"
variable "team" { default = "«a¦b»" }
locals {
  common = { Team = var.team, Stage = "prod" }
  sites  = { web = { size = «1¦2» }, db = { size = 1 } }
}
resource "terraform_data" "tags" { input = merge(local.common, { Name = "x" }) }
resource "terraform_data" "site" {
  for_each = local.sites
  input    = each.value.size
}"#), @r#"
    2 changes from 2 causes.

    Edit: local.sites was edited: main.tf:4, 1 → 2
      terraform_data.site["web"] is updated, because input changes
        input ← each.value (main.tf:8) ← local.sites (main.tf:4)

    Edit: var.team was edited: its default at main.tf:1, "a" → "b"
      terraform_data.tags is updated, because input.Team changes
        input.Team ← local.common (main.tf:3) ← var.team
    "#);
}

#[test]
fn a_condition_that_has_turned_is_the_cause_and_not_the_branch() {
    assert_snapshot!(why(r#"
variable "large" { type = bool }
resource "terraform_data" "x" { input = var.large ? "big" : "small" }
resource "terraform_data" "spare" { count = var.large ? 1 : 0 }
--- terraform.tfvars
large = «false¦true»"#), @r#"
    2 changes from 1 cause.

    Edit: var.large was edited: terraform.tfvars:1, false → true
      terraform_data.spare[0] is created
        count (main.tf:3) ← var.large
      terraform_data.x is updated, because input changes
        input ← var.large
    "#);
}

#[test]
fn blocks_that_come_go_and_move_are_edits() {
    assert_snapshot!(why(r#"
«resource "terraform_data" "old" {}¦module "new" { source = "./m" }»
resource "terraform_data" "«a¦b»" {}
«¦moved {
  from = terraform_data.a
  to   = terraform_data.b
}»
--- m/main.tf
resource "terraform_data" "one" {}
resource "terraform_data" "two" {}"#), @r#"
    4 changes from 3 causes.

    Edit: terraform_data.a has moved to terraform_data.b
      terraform_data.b gets a new address

    Edit: terraform_data.old was removed: main.tf:1
      terraform_data.old is destroyed

    Edit: module.new was added: main.tf:1
      module.new.terraform_data.one is created
      module.new.terraform_data.two is created
    "#);
}

#[test]
fn files_that_functions_read_are_edits_even_if_they_were_missing_or_are_large() {
    let source = r#"
resource "terraform_data" "template" { input = templatefile("a.tpl", { n = 1 }) }
resource "terraform_data" "optional" { input = try(file("extra"), "none") }
resource "terraform_data" "large" { input = sha1(file("large")) }
resource "terraform_data" "same" { input = file("same") }
--- same
text
--- a.tpl
«old¦new» ${n}«¦
--- extra
more»
--- large
«a¦b»"#;
    assert_snapshot!(why(&(source.to_owned() + &"x".repeat(300_000))), @r#"
    3 changes from 3 causes.

    Edit: large was edited
      terraform_data.large is updated, because input changes

    Edit: extra was edited
      terraform_data.optional is updated, because input changes

    Edit: a.tpl was edited
      terraform_data.template is updated, because input changes
    "#);
}

#[test]
fn a_data_source_that_reads_an_edited_file_is_an_edit() {
    assert_snapshot!(why(r#"
data "archive_file" "code" {
  type        = "zip"
  source_dir  = "code"
  output_path = "code.zip"
}
resource "terraform_data" "function" { input = filemd5(data.archive_file.code.output_path) }
resource "terraform_data" "hash" { input = data.archive_file.code.output_md5 }
--- code/index.js
«one¦two»"#), @r#"
    2 changes from 2 causes.

    Edit: code.zip is made with other content
      terraform_data.function is updated, because input changes

    Edit: A file in code was edited
      terraform_data.hash is updated, because input changes
        input ← data.archive_file.code.output_md5
    "#);
}

/// As [`why`], with `data.http.region` as the first line. It answers `eu`, and then `us`.
fn why_with_new_answer(source: &str) -> String {
    let site = Site::plain();
    site.put("/region", "eu");
    let data = format!(r#"data "http" "region" {{ url = "{}" }}"#, site.url("/region"));
    why_after(&(data + source), || site.put("/region", "us"))
}

#[test]
fn pinning_what_a_data_source_now_answers_is_an_edit() {
    assert_snapshot!(why_with_new_answer(r#"
resource "terraform_data" "x" { input = «data.http.region.response_body¦"us"» }"#), @r#"
    1 change from 1 cause.

    Edit: input of terraform_data.x was edited: main.tf:2, data.http.region.response_body → "us"
      terraform_data.x is updated, because input changes
    "#);
}

#[test]
fn a_zip_of_a_data_sources_answer_changes_with_that_and_not_with_a_comment() {
    assert_snapshot!(why_with_new_answer(r#"«¦ # A comment.»
data "archive_file" "code" {
  type                    = "zip"
  source_content          = data.http.region.response_body
  source_content_filename = "region"
  output_path             = "${path.module}/code.zip"
}
resource "terraform_data" "function" { input = filemd5(data.archive_file.code.output_path) }"#), @r#"
    1 change from 1 cause.

    Data: ./code.zip is made with other content
      terraform_data.function is updated, because input changes
    "#);
}

#[test]
fn an_edit_that_changes_no_plan_takes_no_blame_for_what_a_data_source_does() {
    let text = why_with_new_answer(
        r#"
locals { images = { eu = "a", us = "b"«¦, ap = "c"» } }
resource "terraform_data" "x" { input = lookup(local.images, data.http.region.response_body) }"#,
    );
    assert_snapshot!(text, @r#"
    1 change from 1 cause.

    Data: data.http.region answers otherwise
      terraform_data.x is updated, because input changes
        input ← data.http.region.response_body
    "#);
}

#[test]
fn an_unknown_value_from_elsewhere_is_an_edit_and_a_timestamp_is_not() {
    assert_snapshot!(why(r#"
resource "terraform_data" "stamped" { input = timestamp() }
resource "terraform_data" "edited" { input = «timestamp¦uuid»() }
resource "terraform_data" "triggered" {
  lifecycle { replace_triggered_by = [terraform_data.edited] }
}"#), @r#"
    3 changes from 2 causes.

    Edit: input of terraform_data.edited was edited: main.tf:2, timestamp() → uuid()
      terraform_data.edited is updated, because input changes
      terraform_data.triggered is replaced, because terraform_data.edited changes

    Unstable: input of terraform_data.stamped is new in every plan, because of timestamp() at main.tf:1. Use a value that stays, such as that of a time_static resource, or list the attribute in ignore_changes
      terraform_data.stamped is updated, because input changes
    "#);
}

#[test]
fn nothing_sensitive_is_quoted_wherever_on_the_way_it_becomes_so() {
    let text = why(r#"
variable "declared" { sensitive = true }
variable "plain" {}
locals { literal = "canary-«a¦b»" }
module "m" {
  source = "./m"
  secret = var.plain
}
resource "terraform_data" "x" {
  input = [sha1(nonsensitive(var.declared)), sha1(var.plain), sensitive(local.literal)]
}
--- m/main.tf
variable "secret" { sensitive = true }
resource "terraform_data" "y" { input = { (var.secret) = 1 } }
--- terraform.tfvars
declared = "canary-«c¦d»"
plain    = "canary-«e¦f»""#);
    assert!(
        text.contains("var.declared was edited") && text.contains("var.plain was edited"),
        "{text}"
    );
    assert!(text.contains("local.literal was edited") && !text.contains("canary"), "{text}");
}

#[test]
fn the_command_line_traces_to_where_values_are_set_and_tells_data_and_drift_apart() {
    let work = Scratch::with_main(
        r#"variable "size" {}
data "local_file" "answer" { filename = "answer" }
resource "terraform_data" "edited" { input = var.size }
resource "terraform_data" "data" { input = data.local_file.answer.content }
resource "local_file" "deleted" {
  filename = "deleted"
  content  = "text"
}"#,
    );
    work.write("answer", "one").write("terraform.tfvars", "size = 1");
    work.furrow("init").ok();
    work.furrow("apply -auto-approve").ok();
    work.write("answer", "two").write("terraform.tfvars", "size = 2");
    std::fs::remove_file(work.path("deleted")).unwrap();
    let text = work.furrow("plan -why").text();
    assert_snapshot!(text[text.find("3 changes from").expect(&text)..], @r#"
    3 changes from 3 causes.

    Edit: var.size is set by terraform.tfvars:1
      terraform_data.edited is updated, because input changes
        input ← var.size

    Data: data.local_file.answer answers otherwise, "one" → "two"
      terraform_data.data is updated, because input changes
        input ← data.local_file.answer.content

    Drift: local_file.deleted was deleted outside
      local_file.deleted is created
    "#);
    work.furrow("plan -why -json").exits(1).says("-why");
}
