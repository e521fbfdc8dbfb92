//! PlanPolicies, Approvals, windows and the audit record. Each policy selects only its test's namespace.

mod approvers;
mod audit;
mod installations;
mod merges;
mod plugin;
mod requests;
mod rules;
mod windows;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::User;
use crate::support::*;

/// A namespace in which Ann and Bob have the role `furrow-approve`.
struct Team<'a> {
    ns: Namespace<'a>,
    admin: User,
}

impl Team<'static> {
    fn new(name: &str) -> Self {
        Self::on(Stage::shared(), name)
    }
}

impl<'a> Team<'a> {
    fn on(stage: &'a Stage, name: &str) -> Self {
        let ns = stage.namespace(name);
        let team = Self { admin: User::admin(&ns), ns };
        team.bind("ann", "furrow-approve", "create approvals");
        team.bind("bob", "furrow-approve", "create approvals");
        team
    }

    /// Gives `user` a ClusterRole in the namespace, and waits until that lets them do `what`.
    fn bind(&self, user: &str, role: &str, what: &str) {
        self.ns
            .kubectl(format!("create rolebinding {user}-{role} --clusterrole={role} --user={user}"))
            .ok();
        let can = || self.ns.kubectl(format!("auth can-i {what} --as={user}")).code == Some(0);
        eventually("a role to be bound", || can().then_some(()));
    }

    /// Applies a Workspace that only a wake-up can run again within a test.
    fn workspace(&self, name: &str, hcl: &str, mut more: Value) {
        more["interval"] = "24h".into();
        self.ns.workspace(name, inline(hcl, more));
    }

    fn policy(&self, spec: Value) {
        self.ns.restrict(spec);
    }

    /// Runs the plugin as `user`.
    fn by(&self, user: &str, line: &str) -> Outcome {
        self.admin.furrow(format!("{line} --as {user}"))
    }

    /// Has `user` create an Approval by hand, for the plan that `status` shows.
    fn approval(&self, user: &str, status: &Value, mut spec: Value) -> Outcome {
        spec["planId"] = status["plan"]["id"].clone();
        let approval = manifest("Approval", &uuid::Uuid::new_v4().to_string(), spec);
        let line = format!("create -f - --as {user}");
        run_with_input(&mut self.admin.command("kubectl", line), &approval.to_string())
    }
}

/// A rule that catches each `terraform_data` whose input is `word`.
fn against(word: &str, action: &str) -> Value {
    let when = format!("change.after.input == '{word}'");
    json!({"name": format!("no-{word}"), "when": when, "action": action, "message": "Not that word"})
}

fn freeze() -> Value {
    json!({"windows": [{"kind": "Deny", "reason": "Holiday"}]})
}

/// The records that the operator has logged for a namespace, once there are `count` of them.
#[track_caller]
fn records(operator: &Operator, namespace: &str, count: usize) -> Vec<Value> {
    let found = eventually("audit records", || {
        let log = operator.process().log();
        let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let found = Vec::from_iter(
            lines.filter(|it| it["audit"].is_string() && it["namespace"] == namespace),
        );
        (found.len() >= count).then_some(found)
    });
    assert_eq!(found.len(), count, "{found:#?}");
    found
}
