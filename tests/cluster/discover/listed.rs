//! The types that the AWS provider lists. IAM has no regions, so each test has its own emulator.

use serde_json::{Value, json};

use super::types;
use crate::fixtures::*;
use crate::plugin_user::*;
use crate::support::*;

/// Every secret in the estate has this in it.
const SECRET: &str = "hunter2";

/// Of the objects that [`build`] makes, in the order in which they are listed.
const TYPES: &str = "vpc subnet subnet cloudwatch_event_rule cloudwatch_event_target \
    cloudwatch_log_group cloudwatch_metric_alarm ecr_repository iam_policy iam_role \
    iam_role_policy iam_role_policy_attachment iam_user kms_alias kms_key lambda_function \
    lambda_permission lb lb_listener lb_target_group route53_record route53_zone \
    secretsmanager_secret sns_topic ssm_parameter";

fn policy(statement: Value) -> String {
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
}

fn tags() -> Value {
    json!([{"Key": "Team", "Value": "shop"}])
}

/// Makes a role with an inline policy, and returns its ARN.
fn make_role(moto: &Moto, name: &str, tags: Value) -> Value {
    let principal = json!({"Service": "lambda.amazonaws.com"});
    let trust =
        policy(json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": principal}));
    let role = json!({"RoleName": name, "AssumeRolePolicyDocument": trust, "Tags": tags});
    let arn = moto.call("iam", "create_role", role)["Role"]["Arn"].take();
    let inline = json!({"RoleName": name, "PolicyName": "own", "PolicyDocument": reading_own()});
    moto.call("iam", "put_role_policy", inline);
    arn
}

fn reading_own() -> String {
    let resource = "arn:aws:s3:::homes/${aws:username}";
    policy(json!({"Effect": "Allow", "Action": "s3:GetObject", "Resource": resource}))
}

/// Makes a network with a load balancer in it, and returns the VPC's id.
fn make_balancer(moto: &Moto) -> String {
    let vpc =
        moto.call("ec2", "create_vpc", json!({"CidrBlock": "10.8.0.0/16"}))["Vpc"]["VpcId"].take();
    let subnets = [("a", "10.8.1.0/24"), ("b", "10.8.2.0/24")].map(|(zone, cidr)| {
        let subnet =
            json!({"VpcId": vpc, "CidrBlock": cidr, "AvailabilityZone": format!("{REGION}{zone}")});
        moto.call("ec2", "create_subnet", subnet)["Subnet"]["SubnetId"].take()
    });
    let balancer =
        moto.call("elbv2", "create_load_balancer", json!({"Name": "front", "Subnets": subnets}));
    let group = json!({"Name": "web", "Protocol": "HTTP", "Port": 80, "VpcId": vpc});
    let group = moto.call("elbv2", "create_target_group", group);
    let listener = json!({
        "LoadBalancerArn": balancer["LoadBalancers"][0]["LoadBalancerArn"], "Protocol": "HTTP", "Port": 80,
        "DefaultActions": [{"Type": "forward", "TargetGroupArn": group["TargetGroups"][0]["TargetGroupArn"]}],
    });
    moto.call("elbv2", "create_listener", listener);
    text(&vpc).into()
}

fn make_zone(moto: &Moto) -> Value {
    let zone = json!({"Name": "shop.example", "CallerReference": "a"});
    moto.call("route53", "create_hosted_zone", zone)["HostedZone"]["Id"].take()
}

fn make_record(moto: &Moto, zone: &Value, name: &str) {
    let record =
        json!({"Name": name, "Type": "A", "TTL": 60, "ResourceRecords": [{"Value": "192.0.2.1"}]});
    let batch = json!({"Changes": [{"Action": "CREATE", "ResourceRecordSet": record}]});
    moto.call(
        "route53",
        "change_resource_record_sets",
        json!({"HostedZoneId": zone, "ChangeBatch": batch}),
    );
}

/// Makes the objects of [`TYPES`].
fn build(moto: &Moto) {
    let role = make_role(moto, "worker", tags());
    let shared = json!({"PolicyName": "read", "PolicyDocument": reading_own()});
    let shared = &moto.call("iam", "create_policy", shared)["Policy"]["Arn"];
    moto.call("iam", "attach_role_policy", json!({"RoleName": "worker", "PolicyArn": shared}));
    moto.call("iam", "create_user", json!({"UserName": "robot", "Path": "/ci/"}));
    make_balancer(moto);
    make_record(moto, &make_zone(moto), "www.shop.example");

    let topic = &moto.call("sns", "create_topic", json!({"Name": "news"}))["TopicArn"];
    moto.call(
        "events",
        "put_rule",
        json!({"Name": "nightly", "ScheduleExpression": "rate(1 day)"}),
    );
    moto.call(
        "events",
        "put_targets",
        json!({"Rule": "nightly", "Targets": [{"Id": "news", "Arn": topic}]}),
    );
    let alarm = json!({
        "AlarmName": "busy", "Namespace": "shop", "MetricName": "orders", "Statistic": "Sum", "Period": 60,
        "EvaluationPeriods": 2, "Threshold": 1.5, "ComparisonOperator": "GreaterThanThreshold",
        "AlarmActions": [topic],
    });
    moto.call("cloudwatch", "put_metric_alarm", alarm);
    moto.call("logs", "create_log_group", json!({"logGroupName": "/shop/web"}));
    moto.call(
        "logs",
        "put_retention_policy",
        json!({"logGroupName": "/shop/web", "retentionInDays": 7}),
    );
    moto.call("ecr", "create_repository", json!({"repositoryName": "web", "tags": tags()}));
    let key = &moto.call("kms", "create_key", json!({"KeyUsage": "ENCRYPT_DECRYPT"}))["KeyMetadata"]
        ["KeyId"];
    moto.call("kms", "create_alias", json!({"AliasName": "alias/shop", "TargetKeyId": key}));

    let function = json!({
        "FunctionName": "resize", "Role": role, "Runtime": "python3.12", "Handler": "a.handle",
        "Code": {"ZipFile": "code"}, "Environment": {"Variables": {"TOKEN": SECRET}},
    });
    moto.call("lambda", "create_function", function);
    let permission = json!({
        "FunctionName": "resize", "StatementId": "news", "Action": "lambda:InvokeFunction",
        "Principal": "sns.amazonaws.com", "SourceArn": topic,
    });
    moto.call("lambda", "add_permission", permission);
    moto.call("secretsmanager", "create_secret", json!({"Name": "db", "SecretString": SECRET}));
    moto.call(
        "ssm",
        "put_parameter",
        json!({"Name": "/shop/key", "Type": "SecureString", "Value": SECRET}),
    );
}

#[test]
fn an_adopted_workspace_imports_all_listed_types_and_changes_nothing() {
    let (stage, moto) = (Stage::shared(), Moto::start());
    moto.call("s3", "delete_bucket", json!({"Bucket": BUCKET}));
    moto.call("dynamodb", "delete_table", json!({"TableName": LOCK_TABLE}));
    build(&moto);
    let ns = stage.cluster.namespace("listing");
    // The provider gets only the Secret's variables, and none of its clients may leave this machine.
    let mut variables = moto.environment();
    variables.insert("HTTPS_PROXY".into(), environment()["HTTPS_PROXY"].clone());
    ns.secret("account", json!(variables));
    let discover = "discover --credentials account --states-in listing";
    let user = User::admin(&ns);
    let found = user.furrow(format!("{discover} -o json"));
    assert_eq!(types(&found), TYPES);
    // The emulator has no AppFlow.
    found.says("Cannot list aws_appflow_flow").omits(SECRET);

    let manifest = user.furrow(format!("{discover} --adopt"));
    manifest.ok().omits("is left out").omits("would still change").omits(SECRET);
    ns.apply(manifest.text());
    let held = ns.held("adopted");
    let summary =
        format!("{} to import, 0 to add, 0 to change, 0 to destroy", TYPES.split(' ').count());
    assert_eq!(held["plan"]["summary"], summary);

    let (cli, files) =
        (Scratch::new().on(&moto), ns.get("workspace", "adopted")["spec"]["source"].take());
    for (name, content) in files["inline"].as_object().unwrap() {
        cli.write(name, text(content));
    }
    let main = cli.read("main.tf");
    let references =
        ["= aws_iam_role.worker.name", "[aws_sns_topic.news.arn]", "= aws_lb.front.arn"];
    assert!(references.iter().all(|it| main.contains(it)), "{main}");
    cli.tofu("fmt -check -diff").ok();
    cli.tofu("init").ok();
    cli.tofu("plan -no-color").ok().says(&summary);

    ns.approve_and_wait("adopted", &held);
    assert_says(&ns.reconcile("adopted"), "InSync", &[]);
    user.furrow(discover).ok().says("0 unmanaged objects");
    let read = json!({"Name": "/shop/key", "WithDecryption": true});
    assert_eq!(moto.call("ssm", "get_parameter", read)["Parameter"]["Value"], SECRET);
}

#[test]
fn listed_types_obey_the_filters_and_the_states() {
    let moto = Moto::start();
    let cli = Scratch::new().on(&moto);
    let list = |flags: &str| types(&cli.furrow(format!("discover -json {flags}")));
    make_role(&moto, "worker", tags());
    make_role(&moto, "other", json!([]));
    assert_eq!(list("-tag Team=shop -type iam_role,iam_role_policy"), "iam_role iam_role_policy");
    let vpc = make_balancer(&moto);
    assert_eq!(list(&format!("-vpc {vpc}")), "vpc subnet subnet lb lb_listener lb_target_group");

    let zone = make_zone(&moto);
    make_record(&moto, &zone, "by-hand.shop.example");
    let zone = text(&zone).rsplit('/').next().unwrap();
    let written = format!(
        r#"
        resource "aws_route53_record" "www" {{
          zone_id = "{zone}"
          name    = "www"
          type    = "A"
          ttl     = 60
          records = ["192.0.2.2"]
        }}
        resource "aws_iam_role_policy" "more" {{
          role   = "other"
          policy = jsonencode({{Version = "2012-10-17", Statement = [{{Effect = "Deny", Action = "*", Resource = "*"}}]}})
        }}"#
    );
    cli.write("main.tf", &written);
    cli.furrow("init").ok();
    cli.furrow("apply -auto-approve").ok();
    assert_eq!(
        list("-type route53_record,iam_role_policy"),
        "iam_role_policy iam_role_policy route53_record"
    );
    // A zone comes with its NS and SOA records.
    assert_eq!(list("-all -type route53_record").split(' ').count(), 3);
}

#[test]
fn what_cannot_be_listed_or_adopted_is_named_and_does_not_stop_the_rest() {
    let moto = Moto::start();
    let cli = Scratch::new().on(&moto);
    make_role(&moto, "worker", tags());
    let some = cli.furrow("discover -type iam_role,securityhub_insight");
    some.ok().says("worker").says("Cannot list aws_securityhub_insight");
    cli.furrow("discover -type securityhub_insight").exits(1).says("Cannot list");
    cli.furrow("discover -type iam_rol").exits(1).says("Did you mean \"aws_iam_role\"?");

    // The provider does not import a queue by the emulator's URL.
    moto.call("sqs", "create_queue", json!({"QueueName": "jobs"}));
    let adopted = cli.furrow("discover -adopt -type iam_role,sqs_queue");
    adopted
        .ok()
        .says("/jobs is left out")
        .says("to = aws_iam_role.worker")
        .omits("aws_sqs_queue.jobs");

    // The provider crashes on the emulator's services, which have no network settings.
    moto.call("ecs", "create_cluster", json!({"clusterName": "main"}));
    let containers = json!([{"name": "web", "image": "web", "memory": 128}]);
    let task = json!({"family": "web", "containerDefinitions": containers});
    moto.call("ecs", "register_task_definition", task);
    let service = json!({"cluster": "main", "serviceName": "web", "taskDefinition": "web", "desiredCount": 0});
    moto.call("ecs", "create_service", service);
    let crashed =
        cli.furrow("discover -json -type ecs_service,ecs_task_definition,iam_role_policy");
    assert_eq!(types(&crashed), "ecs_task_definition iam_role_policy");
    crashed.says("Cannot list aws_ecs_service: The provider hashicorp/aws crashed");

    // This service accepts connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", silent.local_addr().unwrap());
    let slow = Scratch::new().on(&moto).env("AWS_ENDPOINT_URL_SNS", &url);
    let slow = slow.furrow("discover -type sns_topic,dynamodb_table -time-limit 1s");
    slow.ok().says(LOCK_TABLE).says("Cannot list aws_sns_topic: It took more than 1s");
}

#[test]
fn the_built_in_types_need_no_provider() {
    let moto = Moto::start();
    let cli = Scratch::new().on(&moto);
    let empty = cli.path("mirror");
    std::fs::create_dir(&empty).unwrap();
    let settings =
        format!("provider_installation {{\n  filesystem_mirror {{ path = {empty:?} }}\n}}\n");
    cli.write("settings.rc", &settings);
    let (settings, cache) = (cli.path("settings.rc"), cli.path("home"));
    let cli = cli
        .env("TF_CLI_CONFIG_FILE", settings.to_str().unwrap())
        .env("HOME", cache.to_str().unwrap());
    for flags in ["-quick", "-type dynamodb_table"] {
        cli.furrow(format!("discover {flags}")).ok().says(LOCK_TABLE).omits("Warning");
    }
    cli.furrow("discover")
        .ok()
        .says(LOCK_TABLE)
        .says("Cannot list the types that need the AWS provider");
    cli.furrow("discover -type iam_role").exits(1).says("hashicorp/aws");
}
