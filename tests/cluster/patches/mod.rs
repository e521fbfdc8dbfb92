//! `kubectl furrow drift --patch`, which writes drift into the configuration.

mod cases;
mod seeded;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::plugin_user::User;
use crate::support::*;

/// A namespace, a repository, and a user who may read both.
struct Project {
    ns: Namespace<'static>,
    git: Repository,
    user: User,
}

impl Project {
    fn new(name: &str) -> Self {
        let ns = Stage::shared().namespace(name);
        let mut user = User::admin(&ns);
        user.dir = user.dir.env("SSL_CERT_FILE", Site::ca_file().display());
        Self { ns, git: Repository::new(&Site::start(), "r"), user }
    }

    /// Commits `files`, with the namespace's name in the place of `NS`.
    fn commit(&self, files: &[(&str, &str)]) {
        let texts = Vec::from_iter(files.iter().map(|(_, text)| text.replace("NS", &self.ns.name)));
        self.git
            .commit(&Vec::from_iter(files.iter().zip(&texts).map(|(it, text)| (it.0, &**text))));
    }

    /// Makes a Workspace of the repository, and waits until it has been applied.
    fn start(&self, name: &str, more: Value) {
        let spec = on_s3("", &format!("{}-{name}", self.ns.name), more);
        self.ns.workspace(name, from_git(&self.git, spec));
        self.ns.ready(name);
    }

    #[track_caller]
    fn apply(&self, patch: &Outcome) {
        self.user.dir.write("drift.patch", &patch.stdout);
        self.git.git(["apply", self.user.dir.path("drift.patch").to_str().unwrap()]);
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.git.dir.join(name)).unwrap()
    }

    /// Asserts that OpenTofu plans no change for the Workspace `name`, whose root module is at `path`.
    #[track_caller]
    fn assert_tofu_agrees(&self, name: &str, path: &str) {
        let copy = Scratch::new().on(Moto::shared());
        run(std::process::Command::new("cp").arg("-R").arg(self.git.dir.join(".")).arg(copy.dir()))
            .ok();
        let backend = Moto::backend_block(&format!("{}-{name}", self.ns.name));
        copy.write(format!("{path}/backend.tf"), backend);
        for command in ["init", "plan -detailed-exitcode -lock=false"] {
            run(copy.command("tofu", command).current_dir(copy.path(path))).exits(0);
        }
    }

    fn group(&self, name: &str) -> String {
        format!("{}-{name}", self.ns.name)
    }

    fn retain(&self, name: &str, days: u32) {
        let policy = json!({"logGroupName": self.group(name), "retentionInDays": days});
        Moto::shared().call("logs", "put_retention_policy", policy);
    }

    /// Sets or removes a tag of a log group.
    fn tag(&self, name: &str, key: &str, value: Option<&str>) {
        let (call, tags) = match value {
            Some(value) => ("tag_log_group", json!({key: value})),
            None => ("untag_log_group", json!([key])),
        };
        Moto::shared().call("logs", call, json!({"logGroupName": self.group(name), "tags": tags}));
    }
}
