//! Short ways to write a spec and to read a status.

mod gitops;

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::{Value, json};

pub use self::gitops::*;
use crate::support::*;

/// One `terraform_data` for each name in `var.names`, all holding `var.text`.
pub const DATA: &str = r#"
variable "names" { default = ["a"] }
variable "text" { default = "one" }
resource "terraform_data" "x" {
  for_each = toset(var.names)
  input    = var.text
}
output "ids" { value = { for name, it in terraform_data.x : name => it.id } }
"#;

/// A spec whose `main.tf` is `hcl`, with the fields of `more`.
pub fn inline(hcl: &str, mut more: Value) -> Value {
    more["source"]["inline"]["main.tf"] = hcl.into();
    more
}

/// As [`inline`], with the emulator's credentials and the state under `key`.
pub fn on_s3(hcl: &str, key: &str, mut more: Value) -> Value {
    more["credentials"] = json!({"secretRef": {"name": "aws"}});
    more["backend"]["s3"] =
        json!({"bucket": BUCKET, "key": key, "region": REGION, "dynamodbTable": LOCK_TABLE});
    inline(hcl, more)
}

pub fn reason(status: &Value) -> &str {
    condition(status, "Ready")["reason"].as_str().unwrap_or_default()
}

pub fn message(status: &Value) -> &str {
    condition(status, "Ready")["message"].as_str().unwrap_or_default()
}

/// Asserts the reason of `Ready`, and that its message holds each of `parts`.
#[track_caller]
pub fn assert_says(status: &Value, expected: &str, parts: &[&str]) {
    let holds_all = parts.iter().all(|part| message(status).contains(part));
    assert!(reason(status) == expected && holds_all, "not {expected} with {parts:?}: {status:#}");
}

/// A list of changes in a status, as `Action address`.
pub fn actions(changes: &Value) -> Vec<String> {
    let each = changes.as_array().into_iter().flatten();
    each.map(|it| format!("{} {}", text(&it["action"]), text(&it["address"]))).collect()
}

/// A list of changes in a status, as `address: Cause Cause`.
pub fn causes(changes: &Value) -> Vec<String> {
    let line = |change: &Value| {
        let causes = change["causes"].as_array().into_iter().flatten().map(text);
        format!("{}: {}", text(&change["address"]), Vec::from_iter(causes).join(" "))
    };
    changes.as_array().into_iter().flatten().map(line).collect()
}

/// A data source `terraform_remote_state.NAME` that reads the state under `key`.
pub fn remote_state(name: &str, key: &str) -> String {
    format!(
        r#"data "terraform_remote_state" "{name}" {{
          backend = "s3"
          config  = {{ bucket = "{BUCKET}", key = "{key}", region = "{REGION}", use_path_style = true }}
        }}
        "#
    )
}

/// Sets an SSM parameter behind Furrow's back.
pub fn put_parameter(name: &str, value: &str) {
    let parameter = json!({"Name": name, "Value": value, "Type": "String", "Overwrite": true});
    Moto::shared().call("ssm", "put_parameter", parameter);
}

/// Tags an EC2 object behind Furrow's back.
pub fn tag(id: &Value, key: &str, value: &str) {
    Moto::shared().call(
        "ec2",
        "create_tags",
        json!({"Resources": [id], "Tags": [{"Key": key, "Value": value}]}),
    );
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

/// The selector of one namespace.
pub fn only(namespace: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}})
}

impl Namespace<'_> {
    /// Merges `changes` into a Workspace's spec.
    #[track_caller]
    pub fn edit(&self, name: &str, changes: Value) {
        self.patch("workspace", name, json!({"spec": changes}));
    }

    /// Waits until `Ready` has this reason, through stalls of other reasons.
    #[track_caller]
    pub fn until(&self, name: &str, expected: &str) -> Value {
        let mut found = self.wait("workspace", name, |it| {
            let is_current = it["status"]["observedGeneration"] == it["metadata"]["generation"];
            is_current && reason(&it["status"]) == expected
        });
        found["status"].take()
    }

    /// Waits for a failure that will be tried again.
    #[track_caller]
    pub fn retrying(&self, name: &str) -> Value {
        self.status(name, |status| {
            has_condition(status, "Ready", "False") && has_condition(status, "Reconciling", "True")
        })
    }

    /// Approves the plan in `status`, and waits until it is applied.
    #[track_caller]
    pub fn approve_and_wait(&self, name: &str, status: &Value) -> Value {
        self.approve(name, status);
        self.status(name, |now| reason(now) == "Applied" && now["state"] != status["state"])
    }

    #[track_caller]
    pub fn object(&self, kind: &str, name: &str, field: &str, content: Value) {
        let version = if kind == "ConfigMap" { "v1" } else { "furrow.dev/v1alpha1" };
        let metadata = json!({"name": name});
        self.apply(
            json!({"apiVersion": version, "kind": kind, "metadata": metadata, field: content}),
        );
    }

    /// Grants this namespace what `spec` lists.
    #[track_caller]
    pub fn grant(&self, mut spec: Value) {
        spec["namespaceSelector"] = only(&self.name);
        self.object("WorkspacePolicy", &self.name, "spec", spec);
    }

    /// Applies a PlanPolicy that has this namespace's name, and selects only this namespace.
    #[track_caller]
    pub fn restrict(&self, mut spec: Value) {
        spec["namespaceSelector"] = only(&self.name);
        self.object("PlanPolicy", &self.name, "spec", spec);
    }

    /// Stops the Repository `infra`, if there is one, from polling beside all later tests.
    pub fn stop_polling(&self) {
        let patch = json!({"spec": {"interval": "24h"}}).to_string();
        let _ = self.kubectl(["patch", "repository", "infra", "--type=merge", "-p", &patch]);
    }

    pub fn event_reasons(&self, name: &str) -> Vec<String> {
        self.events(name).iter().map(|event| text(&event["reason"]).to_owned()).collect()
    }
}

/// Holds an apply in the middle, inside a provisioner. That has only the network in common with us.
pub struct Gate {
    port: u16,
    reached: Arc<AtomicBool>,
    open: Arc<AtomicBool>,
}

impl Default for Gate {
    fn default() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let gate = Self { port, reached: Arc::default(), open: Arc::default() };
        let (reached, open) = (gate.reached.clone(), gate.open.clone());
        thread::spawn(move || {
            for mut caller in listener.incoming().flatten() {
                reached.store(true, Ordering::SeqCst);
                // The caller may have been killed.
                writeln!(caller, "{}", open.load(Ordering::SeqCst)).ok();
            }
        });
        gate
    }
}

impl Gate {
    /// A shell command that lasts until the gate opens.
    pub fn command(&self) -> String {
        let ask = format!("bash -c 'read a < /dev/tcp/127.0.0.1/{}; echo $a'", self.port);
        format!("while [ $({ask}) = false ]; do sleep 0.05; done")
    }

    /// The resource `terraform_data.gate`, whose creation lasts until the gate opens.
    pub fn resource(&self) -> String {
        let command = self.command();
        format!(
            r#"resource "terraform_data" "gate" {{
              provisioner "local-exec" {{ command = "{command}" }}
            }}
            "#
        )
    }

    pub fn wait_until_reached(&self) {
        let is_reached = || self.reached.load(Ordering::SeqCst).then_some(());
        eventually("an apply to reach the gate", is_reached);
    }

    pub fn open(&self) {
        self.open.store(true, Ordering::SeqCst);
    }
}
