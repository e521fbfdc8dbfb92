//! A change is judged again just before it is made.

use std::sync::{Arc, Mutex};

use furrow::engine::{Action, Change};
use furrow::state::State;
use serde_json::json;

use super::{Project, Unsaved, caught, judge_with, judged, rego_judge};
use crate::support::Moto;

/// The plan does not know either block.
const LATE_BLOCKS: &str = r#"
resource "aws_security_group" "it" {}
resource "terraform_data" "blocks" { input = { open = "0.0.0.0/0", closed = "10.0.0.0/8" } }
resource "aws_vpc_security_group_ingress_rule" "it" {
  for_each          = { open = 22, closed = 23 }
  security_group_id = aws_security_group.it.id
  ip_protocol       = "tcp"
  from_port         = each.value
  to_port           = each.value
  cidr_ipv4         = terraform_data.blocks.output[each.key]
}
"#;

const CEL: &str = r#"rules:
  - {name: open, types: [aws_vpc_security_group_*], when: 'change.after.cidr_ipv4 == "0.0.0.0/0"'}"#;

fn addresses(state: &State) -> Vec<String> {
    state.instances().map(|(address, _)| address.to_string()).collect()
}

#[tokio::test]
async fn a_value_that_a_rule_denies_is_refused_once_it_is_known() {
    let rego = |list, values| {
        rego_judge(&format!(
            "package main\ndeny contains it.address if {{
                some it in input.{list}; it.{values}.cidr_ipv4 == \"0.0.0.0/0\" }}"
        ))
    };
    let project = Project::new();
    for (judge, held) in [
        (judge_with(&serde_yaml::from_str(CEL).unwrap(), Default::default()), 2),
        (rego("resource_changes", "change.after"), 0),
        (rego("planned_values.root_module.resources", "values"), 0),
    ] {
        let planned = project.plan(LATE_BLOCKS, &State::default()).await;
        let judgement = judged(&judge, &planned);
        assert!(!judgement.denies() && caught(&judgement).len() == held, "{judgement:?}");

        let (engine, plan) = planned;
        let recheck = judge.recheck(plan.clone(), &engine.config, &|_| Default::default()).unwrap();
        let guard = move |change: &Change| recheck.check(change);
        let applied = engine.apply_guarded(plan, Arc::new(Unsaved), guard).await;
        let errors = applied.diagnostics.to_string();
        assert_eq!(applied.diagnostics.errors().count(), 1, "{errors}");
        assert!(errors.contains("on aws_vpc_security_group_ingress_rule.it[\"open\"]"), "{errors}");

        let (_, group) = applied.state.instances().next().unwrap();
        let furrow::state::Attributes::Json(group) = &group.current.as_ref().unwrap().attributes
        else {
            panic!("the group is not stored as JSON")
        };
        let group: serde_json::Value = serde_json::from_str(group.as_str()).unwrap();
        let query = json!({"GroupIds": [group["id"]]});
        let found = Moto::shared().call("ec2", "describe_security_groups", query);
        let rules = found["SecurityGroups"][0]["IpPermissions"].as_array().unwrap();
        assert_eq!(Vec::from_iter(rules.iter().map(|it| &it["FromPort"])), [23]);
    }
    project.pool.shutdown().await;
}

#[tokio::test]
async fn a_guard_is_asked_before_an_update_a_destroy_and_a_replacement() {
    let project = Project::new();
    let main = |value| {
        format!(
            r#"resource "terraform_data" "replaced" {{ triggers_replace = {value} }}
               resource "terraform_data" "updated" {{ input = {value} }}
               resource "terraform_data" "gone" {{ count = 2 - {value} }}"#
        )
    };
    let state = project.create(&main(1)).await;
    let (engine, plan) = project.plan(&main(2), &state).await;
    let asked = Arc::new(Mutex::new(Vec::new()));
    let guard = {
        let asked = asked.clone();
        move |change: &Change| {
            asked.lock().unwrap().push((change.address.to_string(), change.action));
            Err("Not today.".to_owned())
        }
    };
    let applied = engine.apply_guarded(plan, Arc::new(Unsaved), guard).await;
    assert_eq!(applied.diagnostics.to_string().matches("Not today.").count(), 3);
    assert_eq!(addresses(&applied.state), addresses(&state));
    let mut asked = asked.lock().unwrap().clone();
    asked.sort_by(|a, b| a.0.cmp(&b.0));
    let actions = Vec::from_iter(asked.iter().map(|it| it.1));
    assert_eq!(actions, [Action::Delete, Action::DeleteThenCreate, Action::Update]);
    project.pool.shutdown().await;
}

#[tokio::test]
async fn once_regos_time_is_used_up_a_change_that_gained_values_is_left_to_the_next_plan() {
    let main = r#"resource "terraform_data" "first" { input = "a" }
        resource "terraform_data" "second" { input = terraform_data.first.output }"#;
    let project = Project::new();
    let judge = rego_judge("package main\ndeny contains \"never\" if input.errored");
    let mut state = State::default();
    for (made, refusals) in [(1, 1), (2, 0)] {
        let (engine, plan) = project.plan(main, &state).await;
        let recheck = judge.recheck(plan.clone(), &engine.config, &|_| Default::default()).unwrap();
        let recheck = recheck.within(std::time::Duration::ZERO);
        let guard = move |change: &Change| recheck.check(change);
        let applied = engine.apply_guarded(plan, Arc::new(Unsaved), guard).await;
        assert_eq!(applied.diagnostics.to_string().matches("used up its time").count(), refusals);
        state = applied.state;
        assert_eq!(addresses(&state).len(), made);
    }
    project.pool.shutdown().await;
}
