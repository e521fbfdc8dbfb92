//! A create whose name is taken is a plain failure, unless a lost reply may have made the object.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use furrow::addr::AbsInstance;
use furrow::engine::{Applied, Fate, PlanOptions, Refusal, Saver};
use furrow::provider::{Limits, Pool};
use furrow::state::State;
use serde_json::json;

use crate::embedded::{engine, providers};
use crate::support::{Moto, Scratch};

const ROLE: &str = r#"
resource "aws_iam_role" "it" {
  name               = local.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "ec2.amazonaws.com" } }]
  })
}
"#;

const OTHERS: &str = r#"
data "aws_vpc" "default" { default = true }
resource "aws_iam_user" "it" { name = local.name }
resource "aws_iam_group" "it" { name = local.name }
resource "aws_iam_instance_profile" "it" { name = local.name }
resource "aws_iam_policy" "it" {
  name   = local.name
  path   = "/team/"
  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "s3:GetObject", Resource = "*" }]
  })
}
resource "aws_s3_bucket" "it" { bucket = local.name }
resource "aws_ecr_repository" "it" { name = local.name }
resource "aws_secretsmanager_secret" "it" { name = local.name }
resource "aws_launch_template" "it" { name = local.name }
resource "aws_cloudwatch_log_group" "elsewhere" {
  name   = local.name
  region = "eu-west-1"
}
resource "aws_security_group" "it" {
  name   = local.name
  vpc_id = data.aws_vpc.default.id
}
resource "aws_ssm_parameter" "it" {
  name  = local.name
  type  = "String"
  value = "text"
}
resource "aws_dynamodb_table" "it" {
  name         = local.name
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "id"
  attribute {
    name = "id"
    type = "S"
  }
}
"#;

/// Hears what came of each create, and runs `before_create` just before each is sent.
struct Listener {
    fates: Mutex<BTreeMap<String, Fate>>,
    before_create: fn(),
}

#[async_trait::async_trait]
impl Saver for Listener {
    async fn save(&self, _: State) -> Result<(), Refusal> {
        Ok(())
    }

    async fn admit(&self, _: Option<&AbsInstance>) -> Result<(), Refusal> {
        (self.before_create)();
        Ok(())
    }

    fn created(&self, address: &AbsInstance, fate: Fate) {
        self.fates.lock().unwrap().insert(address.to_string(), fate);
    }
}

/// Applies `resources` from an empty state, each with this `name`.
async fn apply(
    name: &str,
    resources: &str,
    before_create: fn(),
) -> (Applied, BTreeMap<String, Fate>) {
    let work = Scratch::with_main(&format!("locals {{ name = {name:?} }}\n{resources}"));
    work.write("provider.tf", "provider \"aws\" { s3_use_path_style = true }");
    let pool = Pool::new(Limits::default(), None);
    let engine = engine(&work, providers(&pool, &work, &["aws"], Moto::shared().environment()));
    let plan = engine.plan(State::default(), PlanOptions::default()).await;
    let listener = Arc::new(Listener { fates: Mutex::default(), before_create });
    let plan = plan.unwrap_or_else(|errors| panic!("{errors}"));
    let applied = engine.apply(plan.into(), listener.clone()).await;
    pool.shutdown().await;
    (applied, std::mem::take(&mut listener.fates.lock().unwrap()))
}

#[tokio::test]
async fn a_name_that_was_taken_before_the_create_is_a_plain_failure() {
    let resources = [ROLE, OTHERS].concat();
    let (first, made) = apply("taken-before", &resources, || ()).await;
    assert!(!first.diagnostics.has_errors(), "{}", first.diagnostics);
    let (second, refused) = apply("taken-before", &resources, || ()).await;
    let expected = BTreeMap::from_iter(made.into_keys().map(|address| (address, Fate::NotMade)));
    assert_eq!(refused, expected, "{}", second.diagnostics);
    assert!(second.diagnostics.errors().all(|it| it.detail.contains("before this create began")));
}

/// To the provider, this is what a lost reply looks like: the role appears during the create.
#[tokio::test]
async fn an_object_that_appears_during_the_create_stays_in_doubt() {
    let appear = || {
        let role = json!({"RoleName": "taken-during", "AssumeRolePolicyDocument": "{}"});
        Moto::shared().call("iam", "create_role", role);
    };
    let (applied, fates) = apply("taken-during", ROLE, appear).await;
    assert!(applied.diagnostics.to_string().contains("EntityAlreadyExists"));
    assert_eq!(fates["aws_iam_role.it"], Fate::Unknown);
}
