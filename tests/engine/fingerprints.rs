//! Which edits give a plan another fingerprint, and so another id, although its values look alike.

use std::sync::Arc;

use furrow::engine::PlanOptions;
use furrow::lang::origin::Fingerprint;
use furrow::provider::{Limits, Pool};
use furrow::state::State;

use self::Effect::{Changes, Keeps};
use crate::embedded::{engine, providers};
use crate::support::{Moto, Scratch};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Effect {
    Changes,
    Keeps,
}

/// Each edit replaces the first text with the second, in whichever file has it.
type Edit<'a> = (Effect, &'a str, &'a str);

const SOURCES: &str = r#"
resource "random_id" "a" { byte_length = 4 }
resource "random_id" "b" { byte_length = 4 }
"#;

/// Plans `files` from `state`, as they are and then with each edit alone.
async fn check(files: &[(&str, &str)], state: State, edits: &[Edit<'_>]) {
    let (work, pool) = (Scratch::new(), Pool::new(Limits::default(), None));
    let uses_aws = files.iter().any(|(_, text)| text.contains("\"aws\""));
    let providers = match uses_aws {
        true => providers(&pool, &work, &["random", "aws"], Moto::shared().environment()),
        false => providers(&pool, &work, &["random"], Default::default()),
    };
    work.write("sources.tf", SOURCES);
    let fingerprint = async |from: &str, to: &str| -> Fingerprint {
        for (name, text) in files {
            work.write(name, text.replace(from, to));
        }
        let plan =
            engine(&work, Arc::clone(&providers)).plan(state.clone(), PlanOptions::default()).await;
        plan.unwrap_or_else(|errors| panic!("with {to}: {errors}")).fingerprint()
    };
    let original = fingerprint("", "").await;
    let mut wrong = Vec::new();
    for edit @ (expected, from, to) in edits {
        assert!(files.iter().any(|(_, text)| text.contains(from)), "nothing has {from}");
        if (fingerprint(from, to).await == original) != (*expected == Keeps) {
            wrong.push(edit);
        }
    }
    assert!(wrong.is_empty(), "these edits have the opposite effect: {wrong:#?}");
    pool.shutdown().await;
}

#[tokio::test]
async fn an_unknown_value_counts_by_how_it_is_computed() {
    let main = r#"
variable "suffix" { default = "one" }
variable "unused" { default = "idle" }
locals {
  pair  = { used = random_id.a.b64_url, spare = "${random_id.a.b64_std}-spare" }
  files = ["first.tpl"]
  when  = plantimestamp()
}
resource "terraform_data" "direct" { input = random_id.a.hex }
resource "terraform_data" "it" {
  input = {
    called = upper("${random_id.a.id}-${var.suffix}")
    sum    = length(random_id.a.dec) + 1
    part   = local.pair.used
    chosen = true ? random_id.b.dec : "untaken"
    unsure = random_id.b.id == "" ? "yes" : "no"
    looped = [for letter in split("", random_id.b.hex) : "${letter}!" if letter != "f"]
    text   = "%{ for it in split("", random_id.b.b64_std) }${it};%{ endfor }"
    files  = [for name in local.files : templatefile(name, { id = random_id.a.id })]
    clock  = timestamp()
  }
}
resource "terraform_data" "each" {
  for_each = { k = { id = "${random_id.b.id}-each" } }
  input    = each.value.id
}
resource "random_id" "many" {
  count       = 2
  byte_length = 1
}
resource "terraform_data" "counted" {
  count = 2
  input = [random_id.many[count.index].hex, random_id.many[*].dec]
}
output "it" { value = "${random_id.a.id}-output" }
"#;
    let json = r#"{"resource": {"terraform_data": {"json": {"input": "${random_id.a.id}-json"}}}}"#;
    let files = [
        ("main.tf", main),
        ("more.tf.json", json),
        ("first.tpl", r#"${id} outer ${file("inner.txt")}"#),
        ("inner.txt", "innermost"),
    ];
    let edits = [
        (Changes, "random_id.a.hex", "random_id.b.hex"),
        (Changes, "random_id.a.hex", "random_id.a.dec"),
        (Changes, "upper(", "lower("),
        (Changes, r#""one""#, r#""two""#),
        (Changes, "+ 1", "- 1"),
        (Changes, "+ 1", "+ 2"),
        (Changes, "used = random_id.a", "used = random_id.b"),
        (Changes, r#""no""#, r#""never""#),
        (Changes, "}!", "}?"),
        (Changes, r#"!= "f""#, r#"!= "e""#),
        (Changes, "${it};", "${it},"),
        (Changes, " outer ", " other "),
        (Changes, "innermost", "edited"),
        (Changes, "= timestamp()", "= uuid()"),
        (Changes, "-each", "-every"),
        (Changes, "[count.index]", "[1 - count.index]"),
        (Changes, "[*].dec", "[*].id"),
        (Changes, "-output", "-result"),
        (Changes, "-json", "-yaml"),
        (Keeps, "resource \"terraform_data\"", "# 주석\n\n\nresource   \"terraform_data\""),
        (Keeps, "\n", "\r\n"),
        (Keeps, "input = random_id.a.hex", "input = ( /* why */ random_id.a.hex )"),
        (Keeps, "local.pair.used", "random_id.a.b64_url"),
        (Keeps, "letter", "sign"),
        (Keeps, "idle", "busy"),
        (Keeps, "-spare", "-extra"),
        (Keeps, "untaken", "passed over"),
        (
            Keeps,
            "sum    = length(random_id.a.dec) + 1\n    part   = local.pair.used",
            "part = local.pair.used\nsum = length(random_id.a.dec) + 1",
        ),
    ];
    check(&files, State::default(), &edits).await;
}

#[tokio::test]
async fn origins_are_followed_through_modules() {
    let main = r#"
module "outer" {
  source   = "./outer"
  for_each = { k = random_id.a.hex }
  given    = { id = each.value, spare = "${random_id.b.hex}-spare" }
}
resource "terraform_data" "it" { input = module.outer["k"].result }
"#;
    let outer = r#"
variable "given" { type = object({ id = optional(string, "fallback"), spare = string }) }
module "inner" {
  source = "../inner"
  id     = var.given.id
}
output "result" { value = module.inner.result }
output "other" { value = "${var.given.id}-other" }
"#;
    let inner = r#"
variable "id" { description = "words" }
locals { named = "${var.id}-x" }
output "result" { value = local.named }
"#;
    let files = [("main.tf", main), ("outer/main.tf", outer), ("inner/main.tf", inner)];
    let edits = [
        (Changes, "-x", "-y"),
        (Changes, "k = random_id.a.hex", "k = random_id.b.hex"),
        (Changes, "var.given.id\n", "var.given.spare\n"),
        (Changes, "fallback", "substitute"),
        (Changes, "].result", "].other"),
        (Keeps, "-other", "-another"),
        (Keeps, "-spare", "-extra"),
        (Keeps, "words", "better words"),
        (Keeps, "named", "renamed"),
    ];
    check(&files, State::default(), &edits).await;
}

#[tokio::test]
async fn provisioners_count_when_they_will_run() {
    let before = r#"
resource "terraform_data" "replaced" { triggers_replace = 1 }
resource "terraform_data" "updated" { input = 1 }
resource "terraform_data" "removed" {}
"#;
    let main = r#"
locals { greeting = "hello" }
resource "terraform_data" "replaced" {
  triggers_replace = 2
  connection { host = "first.invalid" }
  provisioner "local-exec" { command = "echo ${local.greeting} ${self.id}" }
  provisioner "remote-exec" {
    script     = "setup.sh"
    on_failure = fail
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo goodbye"
  }
}
resource "terraform_data" "updated" {
  input = 2
  provisioner "local-exec" { command = "echo never run" }
}
removed {
  from = terraform_data.removed
  lifecycle { destroy = true }
  provisioner "local-exec" {
    when    = destroy
    command = "echo farewell"
  }
}
"#;
    let applied = Scratch::with_main(before);
    applied.furrow("apply -auto-approve").ok();
    let state = State::from_bytes(applied.read("terraform.tfstate").as_bytes()).unwrap().unwrap();
    let edits = [
        (Changes, "hello", "howdy"),
        (Changes, "self.id", "self.output"),
        (Changes, "first.invalid", "second.invalid"),
        (Changes, "= fail", "= continue"),
        (Changes, "make install", "make clean"),
        (Changes, "goodbye", "so long"),
        (Changes, "farewell", "adieu"),
        (Keeps, "never run", "still not run"),
        (Keeps, "  provisioner", "  # A comment.\n  provisioner"),
    ];
    check(&[("main.tf", main), ("setup.sh", "make install")], state, &edits).await;
}

#[tokio::test]
async fn hidden_arguments_and_the_providers_identity_count_and_credentials_do_not() {
    let main = r#"
variable "session" {
  ephemeral = true
  default   = "session-one"
}
variable "role" {
  sensitive = true
  default   = "arn:aws:iam::111122223333:role/deploy"
}
provider "aws" {
  region      = "eu-west-1"
  access_key  = "first-key"
  secret_key  = "first-secret"
  token       = var.session
  max_retries = 3
  assume_role {
    role_arn     = var.role
    session_name = "monday"
  }
  endpoints { sqs = "http://127.0.0.1:9/queues" }
}
ephemeral "random_password" "it" { length = 20 }
resource "aws_ssm_parameter" "it" {
  name             = "fingerprint"
  type             = "SecureString"
  value_wo         = "${ephemeral.random_password.it.result}-written"
  value_wo_version = 1
}
data "aws_iam_policy_document" "later" {
  statement { sid = "${random_id.a.hex}deferred" }
}
resource "aws_security_group" "it" {
  dynamic "ingress" {
    for_each = split("-", random_id.b.hex)
    content {
      description = "${ingress.value} rule"
      from_port   = 22
      to_port     = 22
      protocol    = "tcp"
    }
  }
}
"#;
    let edits = [
        (Changes, "eu-west-1", "eu-west-2"),
        (Changes, "111122223333", "444455556666"),
        (Changes, "/queues", "/others"),
        (Changes, "length = 20", "length = 8"),
        (Changes, "-written", "-rewritten"),
        (Changes, "a.hex}deferred", "b.hex}deferred"),
        (Changes, r#"split("-""#, r#"split("_""#),
        (Changes, "= 22", "= 23"),
        (Keeps, "first-", "second-"),
        (Keeps, "session-one", "session-two"),
        (Keeps, "monday", "tuesday"),
        (Keeps, "max_retries = 3", "max_retries = 4"),
    ];
    check(&[("main.tf", main)], State::default(), &edits).await;
}

#[tokio::test]
async fn a_long_chain_of_shared_locals_is_traced_once() {
    let link = |at: usize| format!("l{} = max(local.l{at}, local.l{at})\n", at + 1);
    let main = format!(
        "locals {{\nl0 = length(random_id.a.hex)\n{}}}\noutput \"it\" {{ value = local.l3000 }}",
        String::from_iter((0..3000).map(link))
    );
    check(&[("main.tf", &main)], State::default(), &[(Changes, "a.hex", "b.hex")]).await;
}
