//! kubectl in one namespace, and waiting for what the operator reports there.

use std::io::BufReader;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

use super::{Args, Cluster, DEADLINE, Moto, Outcome, run, run_with_input};

pub struct Namespace<'a> {
    pub cluster: &'a Cluster,
    pub name: String,
}

impl<'a> Namespace<'a> {
    pub fn existing(cluster: &'a Cluster, name: &str) -> Self {
        Self { cluster, name: name.to_owned() }
    }

    pub fn kubectl(&self, args: impl Args) -> Outcome {
        run(&mut self.command(args))
    }

    /// Applies a manifest, in YAML or JSON.
    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) {
        self.try_apply(manifest).ok();
    }

    pub fn try_apply(&self, manifest: impl ToString) -> Outcome {
        run_with_input(&mut self.command("apply -f -"), &manifest.to_string())
    }

    /// Applies a Secret, given its keys and their text.
    #[track_caller]
    pub fn secret(&self, name: &str, data: Value) {
        let metadata = json!({"name": name});
        self.apply(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}),
        );
    }

    /// Applies the Secret `aws`, with credentials for `moto`.
    #[track_caller]
    pub fn credentials(&self, moto: &Moto) {
        self.secret("aws", json!(moto.credentials()));
    }

    /// Applies a Workspace.
    #[track_caller]
    pub fn workspace(&self, name: &str, spec: Value) {
        self.apply(json!({
            "apiVersion": "furrow.dev/v1alpha1",
            "kind": "Workspace",
            "metadata": {"name": name},
            "spec": spec,
        }));
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        self.kubectl(["get", kind, name, "-o", "json"]).json()
    }

    /// Sends a JSON merge patch.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) {
        self.kubectl(["patch", kind, name, "--type=merge", "-p", &patch.to_string()]).ok();
    }

    /// Deletes an object, and waits until its finalizers have let it go.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        self.kubectl(["delete", kind, name]).ok();
    }

    /// Watches an object, which need not exist yet, until `wanted` holds, and returns it.
    #[track_caller]
    pub fn wait(&self, kind: &str, name: &str, mut wanted: impl FnMut(&Value) -> bool) -> Value {
        let selector = format!("--field-selector=metadata.name={name}");
        let mut watch = self.command(["get", kind, &selector, "--watch", "-o", "json"]);
        let mut watch = watch.stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(watch.stdout.take().unwrap());
        let (sender, versions) = mpsc::channel();
        thread::spawn(move || {
            let objects = serde_json::Deserializer::from_reader(output).into_iter::<Value>();
            objects.map_while(Result::ok).try_for_each(|object| sender.send(object))
        });
        let (start, mut last, mut found) = (Instant::now(), Value::Null, false);
        while !found
            && let Ok(next) = versions.recv_timeout(DEADLINE.saturating_sub(start.elapsed()))
        {
            found = wanted(&next);
            last = next;
        }
        watch.kill().unwrap();
        watch.wait().unwrap();
        assert!(found, "gave up waiting for {kind} {name}, with the status {:#}", last["status"]);
        last
    }

    /// Waits for a status of the Workspace's present spec that satisfies `wanted`, and returns it.
    /// A Workspace that stalls instead fails the test at once.
    #[track_caller]
    pub fn status(&self, name: &str, mut wanted: impl FnMut(&Value) -> bool) -> Value {
        let mut found = false;
        let mut workspace = self.wait("workspace", name, |workspace| {
            let status = &workspace["status"];
            let current = status["observedGeneration"] == workspace["metadata"]["generation"];
            found = current && wanted(status);
            found || current && has_condition(status, "Stalled", "True")
        });
        assert!(found, "the Workspace {name} stalled: {:#}", workspace["status"]);
        workspace["status"].take()
    }

    /// Waits for `Ready=True`, and returns the status.
    #[track_caller]
    pub fn ready(&self, name: &str) -> Value {
        self.status(name, |status| has_condition(status, "Ready", "True"))
    }

    /// Waits for `Stalled=True`, and returns the status.
    #[track_caller]
    pub fn stalled(&self, name: &str) -> Value {
        self.status(name, |status| has_condition(status, "Stalled", "True"))
    }

    /// Waits for a plan that is held for approval, and returns the status.
    #[track_caller]
    pub fn held(&self, name: &str) -> Value {
        self.status(name, |status| condition(status, "Ready")["reason"] == "AwaitingApproval")
    }

    /// Asks for a run now, and returns the status that it ends with.
    #[track_caller]
    pub fn reconcile(&self, name: &str) -> Value {
        let token = uuid::Uuid::new_v4().to_string();
        self.annotate(name, "reconcile.fluxcd.io/requestedAt", &token);
        let handled = |workspace: &Value| workspace["status"]["lastHandledReconcileAt"] == token;
        self.wait("workspace", name, handled)["status"].take()
    }

    /// Approves the plan that `status` shows.
    #[track_caller]
    pub fn approve(&self, name: &str, status: &Value) {
        let id = status["plan"]["id"].as_str().expect("the status shows a plan");
        self.annotate(name, "furrow.dev/approve", id);
    }

    /// The Events about an object.
    #[track_caller]
    pub fn events(&self, name: &str) -> Vec<Value> {
        let selector = format!("--field-selector=involvedObject.name={name}");
        let list = self.kubectl(["get", "events", &selector, "-o", "json"]).json();
        list["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn annotate(&self, name: &str, key: &str, value: &str) {
        self.patch("workspace", name, json!({"metadata": {"annotations": {key: value}}}));
    }

    fn command(&self, args: impl Args) -> Command {
        let mut command = self.cluster.command("kubectl", ["-n", &self.name]);
        command.args(args.words());
        command
    }
}

/// The condition of type `kind` in a status, or null.
pub fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn has_condition(status: &Value, kind: &str, value: &str) -> bool {
    condition(status, kind)["status"] == value
}
