//! CloudTrail's events, through the emulator's SQS, start checks and name authors.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::User;
use crate::support::*;

const OBJECTS: &str = r#"
resource "aws_iam_role" "it" {
  name               = "evented-role"
  assume_role_policy = jsonencode({ Version = "2012-10-17", Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }] })
}
resource "aws_sqs_queue" "it" { name = "evented-queue" }
resource "aws_s3_bucket" "it" {
  bucket = "evented-bucket"
  tags   = { Owner = "platform" }
}
data "archive_file" "code" {
  type        = "zip"
  output_path = "code.zip"
  source {
    filename = "main.py"
    content  = "def handle(event, context): pass"
  }
}
resource "aws_lambda_function" "it" {
  function_name = "evented-function"
  role          = aws_iam_role.it.arn
  runtime       = "python3.12"
  handler       = "main.handle"
  filename      = data.archive_file.code.output_path
}
resource "aws_dynamodb_table" "it" {
  name         = "evented-table"
  hash_key     = "id"
  billing_mode = "PAY_PER_REQUEST"
  attribute {
    name = "id"
    type = "S"
  }
}
resource "aws_ssm_parameter" "it" {
  name  = "/evented/parameter"
  type  = "String"
  value = "one"
}
output "queue" { value = aws_sqs_queue.it.url }
"#;

fn hourly(hcl: &str) -> Value {
    inline(hcl, json!({"interval": "1h", "credentials": {"secretRef": {"name": "aws"}}}))
}

fn parameter(name: &str) -> String {
    format!(
        "resource \"aws_ssm_parameter\" \"it\" {{\n name = {name:?}\n type = \"String\"\n value = \"one\"\n}}\n"
    )
}

/// Waits until the object at `address` has drifted, by the hand of `person`, and returns `changedBy`.
#[track_caller]
fn drifted_by(ns: &Namespace, workspace: &str, address: &str, person: &str) -> Value {
    let author = |status: &Value| {
        let found =
            status["drift"]["resources"].as_array()?.iter().find(|it| it["address"] == address)?;
        Some(found["changedBy"].clone())
            .filter(|it| it["principal"].as_str().is_some_and(|it| it.ends_with(person)))
    };
    author(&ns.status(workspace, |it| has_condition(it, "Drifted", "True") && author(it).is_some()))
        .unwrap()
}

#[test]
fn a_change_to_any_type_shows_with_its_author_and_that_outlasts_a_restart() {
    let (moto, queue) = (Moto::shared(), Moto::shared().create_queue("drift-types"));
    let mut stage = Stage::with_aws(json!({"driftQueue": {"url": queue}}));
    let ns = stage.cluster.namespace("team");
    ns.credentials(moto);
    let mut spec = hourly(OBJECTS);
    spec["env"] =
        moto.proxy().iter().map(|(name, it)| json!({"name": name, "value": it})).collect();
    ns.workspace("w", spec);
    let url = ns.ready("w")["outputs"]["queue"].take();
    let real_url = format!("https://sqs.{REGION}.amazonaws.com/{ACCOUNT}/evented-queue");
    let tagging = json!({"TagSet": [{"Key": "Owner", "Value": "me"}]});
    let changes = [
        (
            "aws_iam_role",
            "iam:UpdateRole",
            "update_role",
            json!({"RoleName": "evented-role", "Description": "x"}),
            json!({"roleName": "evented-role"}),
        ),
        (
            "aws_sqs_queue",
            "sqs:SetQueueAttributes",
            "set_queue_attributes",
            json!({"QueueUrl": url, "Attributes": {"DelaySeconds": "5"}}),
            json!({"queueUrl": real_url}),
        ),
        (
            "aws_s3_bucket",
            "s3:PutBucketTagging",
            "put_bucket_tagging",
            json!({"Bucket": "evented-bucket", "Tagging": tagging}),
            json!({"bucketName": "evented-bucket"}),
        ),
        (
            "aws_lambda_function",
            "lambda:UpdateFunctionConfiguration20150331v2",
            "update_function_configuration",
            json!({"FunctionName": "evented-function", "Timeout": 9}),
            json!({"functionName": "evented-function"}),
        ),
        (
            "aws_dynamodb_table",
            "dynamodb:UpdateTable",
            "update_table",
            json!({"TableName": "evented-table", "DeletionProtectionEnabled": true}),
            json!({"tableName": "evented-table"}),
        ),
        (
            "aws_ssm_parameter",
            "ssm:PutParameter",
            "put_parameter",
            json!({"Name": "/evented/parameter", "Value": "two", "Overwrite": true}),
            json!({"name": "/evented/parameter"}),
        ),
    ];
    for (ty, call, operation, parameters, request) in changes {
        moto.call(call.split(':').next().unwrap(), operation, parameters);
        moto.send_message(&queue, "{ not JSON");
        moto.send_message(&queue, cloud_trail_event(call, ty, request));
        assert_eq!(drifted_by(&ns, "w", &format!("{ty}.it"), ty)["call"], call);
    }

    stage.operator.restart(Signal::TERM);
    ns.reconcile("w");
    let (user, author) = (
        User::admin(&ns),
        format!("arn:aws:sts::{ACCOUNT}:assumed-role/Admin/aws_iam_role (iam:UpdateRole at "),
    );
    user.furrow("drift").ok().says(&author);
    user.furrow("why w aws_iam_role.it").ok().says(&author).omits("Admin/aws_sqs_queue");
}

#[test]
fn each_shard_hears_only_of_its_own_objects_in_its_own_accounts() {
    let queues = ["drift-main", "drift-blue"].map(|it| Moto::shared().create_queue(it));
    let stage = Stage::with_aws(
        json!({"shards": ["blue"], "driftQueue": {"url": queues[0], "shards": {"blue": queues[1]}}}),
    );
    let (_blue, ns) =
        (Operator::of_deployment(&stage.cluster, "furrow-blue"), stage.namespace("team"));
    ns.workspace("main", hourly(&parameter("/sharded/main")));
    let metadata = json!({"name": "blue", "labels": {"furrow.dev/shard": "blue"}});
    let spec = hourly(&parameter("/sharded/blue"));
    ns.apply(json!({"apiVersion": "furrow.dev/v1alpha1", "kind": "Workspace", "metadata": metadata, "spec": spec}));
    for name in ["main", "blue"] {
        ns.ready(name);
        let request = json!({"name": format!("/sharded/{name}")});
        put_parameter(text(&request["name"]), "two");
        let own = cloud_trail_event("ssm:PutParameter", "alice", request.clone());
        let mut foreign = cloud_trail_event("ssm:PutParameter", "stranger", request);
        foreign["detail"]["recipientAccountId"] = "999999999999".into();
        foreign["detail"]["eventTime"] = "2099-01-01T00:00:00Z".into();
        queues.iter().for_each(|queue| {
            [&foreign, &own, &own].iter().for_each(|it| Moto::shared().send_message(queue, it))
        });
        drifted_by(&ns, name, "aws_ssm_parameter.it", "alice");
    }
    let count = |outcome: &str| {
        metric(
            &stage.operator.metrics(),
            &format!("furrow_drift_events_total{{outcome=\"{outcome}\"}}"),
        )
    };
    eventually("all events", || (count("unrelated") == 5.).then_some(()));
    assert_eq!(count("matched"), 1.);
}
