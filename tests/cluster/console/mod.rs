//! The web console, in headless Chromium.

mod approving;
mod in_cluster;
mod reading;
mod walls;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

/// Gives a user or a group, written as `user=NAME` or `group=NAME`, a ClusterRole in the namespace.
fn bind(ns: &Namespace, subject: &str, role: &str) {
    let name = uuid::Uuid::new_v4();
    ns.kubectl(format!("create rolebinding {name} --clusterrole={role} --{subject}")).ok();
}

/// The console of `user`, who has these roles in the namespace and no right elsewhere.
fn ui_of(ns: &Namespace, user: &str, roles: &[&str]) -> Ui {
    roles.iter().for_each(|role| bind(ns, &format!("user={user}"), role));
    let can = || ns.kubectl(format!("auth can-i list workspaces --as={user}")).code == Some(0);
    eventually("a role to be bound", || can().then_some(()));
    Ui::start(ns.cluster.kubeconfig(), format!("-n {} --as {user}", ns.name))
}

/// The path of a Workspace's page.
fn page(ns: &Namespace, name: &str) -> String {
    format!("/workspaces/{}/{name}", ns.name)
}

/// Applies a Workspace that holds every plan, and returns its status once it holds one.
fn held(ns: &Namespace, name: &str, hcl: &str) -> Value {
    ns.workspace(name, inline(hcl, json!({"apply": "Manual", "interval": "24h"})));
    ns.held(name)
}

/// Sends a form from the open page, whatever that page offers.
fn submit(browser: &Browser, action: &str, plan: &Value) {
    browser.script(&format!(
        "const form = Object.assign(document.createElement('form'), {{method: 'post', action: '{action}'}});
         form.append(Object.assign(document.createElement('input'), {{name: 'plan', value: {plan}}}));
         document.documentElement.append(form);
         form.requestSubmit();"
    ));
}

#[track_caller]
fn assert_nothing_is_approved(ns: &Namespace, name: &str) {
    assert_eq!(ns.kubectl("get approvals -o name").text(), "");
    assert_eq!(
        ns.get("workspace", name)["metadata"]["annotations"]["furrow.dev/approve"],
        Value::Null
    );
}
