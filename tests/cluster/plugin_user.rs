//! Somebody at a shell, with `kubectl furrow` installed.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

/// Gives its arguments a terminal, and types its own input into that.
const ON_A_TERMINAL: &str =
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

pub struct User {
    /// The working directory. Its environment leads AWS clients nowhere.
    pub dir: Scratch,
    pub kubeconfig: PathBuf,
}

impl User {
    /// Somebody who has the `rules` of a Role in `ns`, which is their context's namespace.
    pub fn with_rules(ns: &Namespace, name: &str, rules: Value) -> Self {
        ns.kubectl(["create", "serviceaccount", name]).ok();
        let version = "rbac.authorization.k8s.io/v1";
        let metadata = json!({"name": name});
        ns.apply(
            json!({"apiVersion": version, "kind": "Role", "metadata": metadata, "rules": rules}),
        );
        ns.kubectl(format!(
            "create rolebinding {name} --role={name} --serviceaccount={}:{name}",
            ns.name
        ))
        .ok();
        Self::of(Stage::shared().cluster.kubeconfig_of(&ns.name, name))
    }

    /// An administrator, whose context's namespace is `ns`.
    pub fn admin(ns: &Namespace) -> Self {
        let kubeconfig = new_dir("kube").join("config");
        std::fs::copy(ns.cluster.kubeconfig(), &kubeconfig).unwrap();
        let user = Self::of(kubeconfig);
        run(&mut user
            .command("kubectl", format!("config set-context --current --namespace={}", ns.name)))
        .ok();
        user
    }

    pub fn of(kubeconfig: PathBuf) -> Self {
        let installed = Path::new(env!("CARGO_BIN_EXE_kubectl-furrow")).parent().unwrap();
        let path = format!("{}:{}", installed.display(), environment()["PATH"]);
        Self { dir: Scratch::new().env("PATH", path).env("TERM", "xterm"), kubeconfig }
    }

    pub fn furrow(&self, args: impl Args) -> Outcome {
        run(&mut self.plugin(args))
    }

    pub fn answering(&self, input: &str, args: impl Args) -> Outcome {
        run_with_input(&mut self.plugin(args), input)
    }

    pub fn on_a_terminal(&self, args: &str) -> Command {
        let mut command = self.command("python", ["-c", ON_A_TERMINAL, "kubectl", "furrow"]);
        command.args(args.words());
        command
    }

    pub fn plugin(&self, args: impl Args) -> Command {
        let mut command = self.command("kubectl", "furrow");
        command.args(args.words());
        command
    }

    pub fn command(&self, tool: &str, args: impl Args) -> Command {
        let mut command = self.dir.command(tool, args);
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }
}

/// The rule that lets somebody read these resources of Furrow's and of the core group.
pub fn reading(resources: &[&str]) -> Value {
    let verbs = ["get", "list", "watch"];
    json!({"apiGroups": ["", "furrow.dev"], "resources": resources, "verbs": verbs})
}

/// The lines of a table, with one space between the columns.
pub fn rows(outcome: &Outcome) -> Vec<String> {
    let row = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    outcome.text().lines().map(row).collect()
}
