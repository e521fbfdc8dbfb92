//! A small estate for `./dev estate`, with a Workspace in each state that the console shows.

use serde_json::{Value, json};

use crate::cluster::fixtures::*;
use crate::support::forges::Project;
use crate::support::*;

const NETWORK: &str = r#"
resource "aws_vpc" "main" {
  cidr_block = "10.20.0.0/16"
  tags       = { Name = "main" }
}
resource "aws_subnet" "private" {
  count      = 3
  vpc_id     = aws_vpc.main.id
  cidr_block = cidrsubnet(aws_vpc.main.cidr_block, 8, count.index)
}
output "vpc_id" { value = aws_vpc.main.id }
"#;

const ORDERS: &str = r#"
variable "key" { default = "id" }
variable "retention" { default = 3600 }
resource "aws_dynamodb_table" "orders" {
  name         = "orders"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = var.key
  attribute {
    name = var.key
    type = "S"
  }
}
resource "aws_ssm_parameter" "table" {
  name           = "/shop/orders/table"
  type           = "String"
  insecure_value = aws_dynamodb_table.orders.arn
}
resource "aws_ssm_parameter" "retention" {
  name           = "/shop/orders/retention"
  type           = "String"
  insecure_value = var.retention
}
"#;

const SERVICE: &str = r#"
variable "vpc_id" {}
variable "name" {}
variable "port" { default = 443 }
resource "aws_security_group" "service" {
  name   = var.name
  vpc_id = var.vpc_id
}
resource "aws_vpc_security_group_ingress_rule" "public" {
  security_group_id = aws_security_group.service.id
  cidr_ipv4         = "0.0.0.0/0"
  ip_protocol       = "tcp"
  from_port         = var.port
  to_port           = var.port
}
"#;

const LOGS: &str = r#"
variable "name" {}
variable "days" { default = 30 }
resource "aws_cloudwatch_log_group" "main" {
  name              = var.name
  retention_in_days = var.days
}
"#;

/// `queue` is the operator's drift queue. With a `project`, the example's Repository joins in.
pub fn fill(stage: &Stage, queue: &Value, project: Option<&Project>) {
    let [shop, platform, finance] = ["shop", "platform", "finance"].map(|it| stage.namespace(it));
    let service = |name: &str| json!({"varsFrom": [{"workspaceRef": {"name": "network"}}], "vars": {"name": name}});
    let mut api = service("api");
    api["dependsOn"] = json!([{"name": "orders"}]);
    let members = [
        (&shop, "network", NETWORK, json!({})),
        (&shop, "orders", ORDERS, json!({"dependsOn": [{"name": "network"}]})),
        (&shop, "storefront", SERVICE, service("storefront")),
        (&shop, "api", SERVICE, api),
        (&platform, "network", NETWORK, json!({})),
        (&platform, "bastion", SERVICE, service("bastion")),
        (&platform, "audit-logs", LOGS, json!({"vars": {"name": "audit"}})),
        (&platform, "build-logs", LOGS, json!({"vars": {"name": "builds"}})),
        (&finance, "ledger", LOGS, json!({"vars": {"name": "ledger"}})),
        (&finance, "old-reports", LOGS, json!({"vars": {"name": "reports"}})),
    ];
    for (ns, name, hcl, more) in &members {
        ns.workspace(name, on_s3(hcl, &format!("{}/{name}.tfstate", ns.name), more.clone()));
    }
    members.iter().for_each(|(ns, name, ..)| drop(ns.ready(name)));

    let rule = json!({"name": "keep-tables", "types": ["aws_dynamodb_table"], "actions": ["Replace", "Delete"], "action": "RequireApproval", "message": "This deletes the table's data"});
    shop.restrict(json!({"rules": [rule], "approvals": {"minimum": 2, "for": "HeldPlans"}}));
    shop.edit("orders", json!({"vars": {"key": "order_id", "retention": 86400}}));
    let plan = shop.held("orders")["plan"]["id"].take();
    shop.kubectl("create rolebinding alice --clusterrole=furrow-approve --user=alice").ok();
    let spec = json!({"workspace": "orders", "planId": plan, "approver": "alice", "comment": "The table is restored from its export."});
    let approval = manifest("Approval", "orders-alice", spec).to_string();
    run_with_input(
        &mut stage.cluster.command("kubectl", "create -n shop --as=alice -f -"),
        &approval,
    )
    .ok();

    let example = std::fs::read_to_string(repository("examples/policies/no-open-ingress.yaml"));
    platform.restrict(serde_yaml::from_str::<Value>(&example.unwrap()).unwrap()["spec"].take());
    platform.edit("bastion", json!({"vars": {"port": 22}}));
    platform.edit("build-logs", json!({"vars": {"days": 45}}));
    let retention = json!({"logGroupName": "audit", "retentionInDays": 1});
    stage.moto.call("logs", "put_retention_policy", retention.clone());
    stage.moto.send_message(queue, cloud_trail_event("logs:PutRetentionPolicy", "bob", retention));

    finance.restrict(json!({"windows": [{"kind": "Deny", "until": jiff::Timestamp::now() + jiff::SignedDuration::from_hours(72), "reason": "The books are being closed"}]}));
    finance.edit("ledger", json!({"vars": {"days": 365}}));
    finance.edit("old-reports", json!({"suspend": true}));

    if let Some(project) = project {
        let (ns, example) = (
            Namespace::existing(&stage.cluster, "default"),
            repository("examples/repository/repository.yaml"),
        );
        let example = std::fs::read_to_string(example).unwrap();
        ns.apply(example.replace("https://gitea.example.com/acme/infra.git", &project.git_url));
        ns.ready("infra-live-dev-app");
        let path = "modules/network/main.tf";
        let module = std::fs::read_to_string(project.dir.join(path)).unwrap();
        project.open(
            "tag-the-networks",
            &[(path, &module.replace("Name = var.name", "Name = var.name, Team = \"platform\""))],
        );
    }
    platform.status("audit-logs", |it| has_condition(it, "Drifted", "True"));
}
