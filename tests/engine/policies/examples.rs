//! The files of `examples/policies`, as they are.

use std::fs;

use furrow::api::{Approval, ApprovalSpec, PlanPolicy};
use furrow::policy::{Asked, Consent, Decision, Judge, Judgement, Target, decide, select};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::{Project, caught, judge_with, judged};
use crate::support::repository;

fn example(name: &str) -> Judge {
    let text = fs::read_to_string(repository("examples/policies").join(name)).unwrap();
    judge_with(&serde_yaml::from_str::<PlanPolicy>(&text).unwrap().spec, Default::default())
}

#[test]
fn every_example_is_tested_here() {
    for file in fs::read_dir(repository("examples/policies")).unwrap() {
        let call = format!("example({:?})", file.unwrap().file_name());
        assert!(include_str!("examples.rs").contains(&call), "{call}");
    }
}

#[tokio::test]
async fn the_rules_catch_what_they_name_and_nothing_else() {
    let project = Project::new();
    let named = |text: &str| text.replace("NAME", "examples");
    project.work.write("disk/main.tf", include_str!("disk.tf"));
    let state = project.create(&named(include_str!("before.tf"))).await;
    let planned = project.plan(&named(include_str!("after.tf")), &state).await;

    assert_eq!(
        caught(&judged(&example("no-open-ingress.yaml"), &planned)),
        [
            "Deny aws_security_group.inline",
            "Deny aws_security_group_rule.open",
            "Deny aws_vpc_security_group_ingress_rule.port[\"postgres\"]"
        ]
    );
    assert_eq!(
        caught(&judged(&example("keep-data-stores.yaml"), &planned)),
        ["Deny aws_dynamodb_table.orders", "Deny aws_ebs_volume.old"]
    );
    let tags = example("required-tags.yaml");
    assert_eq!(caught(&judged(&tags, &planned)), ["Deny aws_vpc.main"]);

    let rego = super::rego_judge(include_str!("rego/required_tags.rego"));
    for schemas in [&planned.1.schemas, &Default::default()] {
        for judge in [&tags, &rego] {
            let existing = caught(&judge.existing(&state, schemas).unwrap());
            assert_eq!(existing, ["Deny aws_dynamodb_table.orders", "Deny aws_ebs_volume.old"]);
        }
    }

    let by_default = r#"
        provider "aws" {
          default_tags { tags = { Owner = "ann", Environment = "prod" } }
        }
        resource "aws_vpc" "main" { cidr_block = "10.8.0.0/16" }"#;
    let planned = project.plan(by_default, &Default::default()).await;
    assert_eq!(judged(&tags, &planned), Judgement::default());
    project.pool.shutdown().await;
}

#[test]
fn production_needs_two_people() {
    let policies = example("production-approvers.yaml").policies;
    let goes = |environment: &str, names: &[&str]| {
        let approvals = names.iter().map(|name| {
            let (workspace, plan_id, approver) = ("web".into(), "id".into(), name.to_string());
            let spec = ApprovalSpec { workspace, plan_id, approver, ..Default::default() };
            let mut approval = Approval::new(name, spec);
            approval.metadata.creation_timestamp = Some(Time(Timestamp::UNIX_EPOCH));
            approval
        });
        let consent = Consent {
            workspace: "web",
            plan_id: "id",
            approvals: &approvals.collect::<Vec<_>>(),
            verified_since: Some(Timestamp::UNIX_EPOCH),
            ..Default::default()
        };
        let namespace_labels = [("environment".into(), environment.into())].into();
        let selected = select(&policies, &Target { namespace_labels, ..Default::default() });
        let asked = Asked::Plan { judgement: &Judgement::default(), is_held: false };
        matches!(decide(&selected, asked, &consent, Timestamp::UNIX_EPOCH), Decision::Go(_))
    };
    assert!(goes("staging", &[]) && goes("production", &["ann", "bob"]));
    assert!(!goes("production", &["ann", "ann"]));
}
