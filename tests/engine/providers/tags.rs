//! One process of the AWS provider serves plans with different tags, and never mixes them up.
//!
//! These tests are the evidence for each version that the pool configures a second time.

use furrow::state::State;
use furrow::value::Value;
use futures::{StreamExt, stream};

use super::fleet::{Fleet, create, plan};
use super::rig::address;
use crate::support::Moto;

/// As many as the operator runs at once by default.
const CONCURRENCY: usize = 8;

/// `aws_vpc` is built on the legacy SDK, and the rule on the plugin framework.
const SHOWS_ITS_PROVIDER: &str = r#"
data "aws_caller_identity" "me" {}
data "aws_region" "here" {}
resource "aws_vpc" "sdk" {
  cidr_block = "10.0.0.0/16"
  tags       = { own = "yes" }
}
resource "aws_vpc_security_group_egress_rule" "framework" {
  security_group_id = "sg-1"
  ip_protocol       = "-1"
  cidr_ipv4         = "10.0.0.0/16"
  tags              = { own = "yes" }
}
locals {
  tags = [aws_vpc.sdk.tags_all, aws_vpc_security_group_egress_rule.framework.tags_all]
}
output "seen" {
  value = join(" ", concat(
    [data.aws_caller_identity.me.account_id, data.aws_region.here.region, aws_vpc.sdk.region],
    [for tags in local.tags : join(",", [for name, value in tags : "${name}=${value}"])],
  ))
}
"#;

#[tokio::test]
async fn hundreds_of_interleaved_plans_each_see_their_own_tags_identity_and_region() {
    const PLANS: usize = 200;
    // The third differs from the first only in its namespace and its keys.
    const IDENTITIES: [(&str, &str); 3] =
        [("shop", "111111111111"), ("shop", "222222222222"), ("bank", "111111111111")];
    let fleet = Fleet::on_aws().await;
    let before = fleet.starts();
    let check = async |n: usize| {
        let (tenant, account) = IDENTITIES[n % 3];
        let region = ["eu-west-1", "us-east-2"][n % 2];
        let tagged = format!("default_tags {{\n tags = {{ plan = {n}, team = \"t{n}\" }}\n}}");
        let (blocks, tags) = match n % 5 {
            0 => (String::new(), "own=yes".to_owned()),
            1 => (
                format!("{tagged}\nignore_tags {{ keys = [\"team\"] }}"),
                format!("own=yes,plan={n}"),
            ),
            _ => (tagged, format!("own=yes,plan={n},team=t{n}")),
        };
        let role = format!("assume_role {{ role_arn = \"arn:aws:iam::{account}:role/deploy\" }}");
        let hcl = format!(
            "provider aws {{\n region = \"{region}\"\n{role}\n{blocks}\n}}\n{SHOWS_ITS_PROVIDER}"
        );
        let mut settings = fleet.settings.clone();
        settings.tenant = tenant.into();
        settings.env.insert("AWS_ACCESS_KEY_ID".into(), tenant.into());
        let plan = plan(&fleet.engine_with(&hcl, settings), State::default()).await;
        let expected = format!("{account} {region} {region} {tags} {tags}");
        assert_eq!(plan.outputs["seen"].after, Value::string(expected), "plan {n}");
    };
    stream::iter(0..PLANS).for_each_concurrent(CONCURRENCY, check).await;
    assert_eq!(fleet.starts() - before, 6, "one for each identity and region");
    assert!(fleet.pool.stats().reconfigured >= PLANS as u64 * 3 / 4);
}

fn parameter_with_own_tags(n: usize) -> String {
    format!(
        r#"provider "aws" {{
             default_tags {{ tags = {{ workspace = {n} }} }}
           }}
           resource "aws_ssm_parameter" "it" {{
             name  = "own-tags-{n}"
             type  = "String"
             value = {n}
             tags  = {{ own = "yes" }}
           }}"#
    )
}

#[tokio::test]
async fn thirty_workspaces_with_their_own_tags_start_a_process_to_apply_and_none_to_check() {
    // This test counts the emulator's requests, so it has an emulator of its own.
    let moto = Moto::start();
    let fleet = Fleet::new(&["aws"], moto.credentials()).await;
    plan(&fleet.engine(&parameter_with_own_tags(30)), State::default()).await;
    let before = fleet.starts();
    let apply = async |n| (n, create(&fleet.engine(&parameter_with_own_tags(n))).await);
    let states: Vec<_> =
        stream::iter(0..30).map(apply).buffer_unordered(CONCURRENCY).collect().await;
    assert_eq!(fleet.starts() - before, 30);

    let check = async |(n, state)| {
        let plan = plan(&fleet.engine(&parameter_with_own_tags(n)), state).await;
        let drift = Vec::from_iter(plan.drift.iter().map(|it| (&it.before, &it.after)));
        assert!(!plan.has_changes() && drift.is_empty(), "workspace {n}: {drift:?}");
        let tags = plan.changes[0].after.get("tags_all").unwrap().unmarked_deep();
        assert_eq!(tags.children(), ["yes", &n.to_string()].map(Value::string));
    };
    let requests = moto.requests();
    stream::iter(states).for_each_concurrent(CONCURRENCY, check).await;
    assert_eq!((fleet.starts() - before, fleet.pool.stats().running), (30, 1));
    // Reading a parameter takes three requests. Configuring asks twice who the caller is.
    let requests = moto.requests() - requests;
    assert!(requests <= 30 * (3 + 2), "{requests}");
}

#[tokio::test]
async fn a_version_that_has_not_been_tested_is_configured_only_once() {
    let mut fleet = Fleet::on_aws().await;
    fleet.settings.binaries.get_mut(&address("aws")).unwrap().version = "99.0.0".parse().unwrap();
    let before = fleet.starts();
    for n in 0..2 {
        plan(&fleet.engine(&parameter_with_own_tags(n)), State::default()).await;
    }
    assert_eq!((fleet.starts() - before, fleet.pool.stats().reconfigured), (2, 0));
}
