//! Repositories: discovery, plans on pull requests, and what follows a merge.

mod discovery;
mod downstream;
mod forges;
mod merges;
mod takeover;
mod walls;

use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::forges::{Gitea, Project};
use crate::support::*;

/// A namespace with the Repository `infra`, whose roots are the folders under `live`.
struct Team<'a> {
    ns: Namespace<'a>,
    project: Project,
}

impl Team<'static> {
    /// Its project is on the shared Gitea, and has the namespace's name.
    fn new(name: &str) -> Self {
        Self::on(Stage::shared(), name, Gitea::shared().project(name))
    }
}

impl<'a> Team<'a> {
    fn on(stage: &'a Stage, name: &str, project: Project) -> Self {
        let ns = stage.namespace(name);
        ns.secret("forge", json!({"token": project.token}));
        ns.secret("reader", json!(stage.moto.credentials()));
        Self { ns, project }
    }

    /// The key of the state of the root `live/NAME`.
    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.ns.name)
    }

    /// The path and the text of the root `live/NAME`.
    fn root(&self, name: &str, hcl: &str) -> (String, String) {
        (format!("live/{name}/main.tf"), Moto::backend_block(&self.key(name)) + hcl)
    }

    fn push(&self, files: &[(String, String)]) -> String {
        self.project.push(&borrowed(files))
    }

    fn open(&self, files: &[(String, String)]) -> u64 {
        self.project.open(&uuid::Uuid::new_v4().to_string(), &borrowed(files))
    }

    /// A rule for `paths`. Only a wake-up can run its Workspaces again within a test.
    fn rule(paths: &str, mut template: Value) -> Value {
        template["interval"] = "24h".into();
        template["credentials"] = json!({"secretRef": {"name": "aws"}});
        json!({"paths": [paths], "template": template})
    }

    /// The spec of a Repository whose Workspaces have `apply: Auto`.
    fn spec(&self) -> Value {
        json!({
            "git": {"url": self.project.git_url, "ref": "main"},
            "interval": "1s",
            "workspaces": [Self::rule("live/**", json!({"apply": "Auto"}))],
            "pullRequests": {
                "forge": self.project.kind,
                "apiUrl": self.project.api_url,
                "secretRef": {"name": "forge"},
                "credentials": {"secretRef": {"name": "reader"}},
            },
        })
    }

    /// Applies the Repository, and returns its status once it is ready.
    #[track_caller]
    fn manage(&self, spec: Value) -> Value {
        self.ns.object("Repository", "infra", "spec", spec);
        self.status(|it| has_condition(it, "Ready", "True"))
    }

    /// Pushes a root for each name that says "one", and waits until Furrow has applied them.
    #[track_caller]
    fn start_with(&self, names: &[&str], spec: Value) {
        self.push(&Vec::from_iter(names.iter().map(|name| self.root(name, &saying("one")))));
        self.manage(spec);
        names.iter().for_each(|name| _ = self.says(name, "one"));
    }

    /// Waits for a status of the Repository's present spec that is `wanted`.
    #[track_caller]
    fn status(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let is_it = |it: &Value| {
            it["status"]["observedGeneration"] == it["metadata"]["generation"]
                && wanted(&it["status"])
        };
        self.ns.wait("repository", "infra", is_it)["status"].take()
    }

    /// Waits until the Workspaces run `commit`, and returns the Repository's status.
    #[track_caller]
    fn at(&self, commit: &str) -> Value {
        self.status(|it| it["revision"].as_str().is_some_and(|it| it.ends_with(commit)))
    }

    #[track_caller]
    fn says(&self, root: &str, word: &str) -> Value {
        self.ns.says(&workspace(root), word)
    }

    /// Waits until the Workspace of `root` holds a plan, with a message that has `why`.
    #[track_caller]
    fn holds(&self, root: &str, why: &str) -> Value {
        self.ns.status(&workspace(root), |it| {
            reason(it) == "AwaitingApproval" && message(it).contains(why)
        })
    }

    /// Waits until the pull request's one comment has each of `parts`, and returns it.
    #[track_caller]
    fn comment(&self, number: u64, parts: &[&str]) -> String {
        let mut last = Vec::new();
        eventually(&format!("a comment with {parts:?}"), || {
            let comments = self.project.comments(number);
            assert!(comments.len() <= 1, "{comments:?}");
            if comments != last {
                println!("#{number} has the comment:\n{}", comments.concat());
                last = comments;
            }
            last.first().filter(|it| parts.iter().all(|part| it.contains(part))).cloned()
        })
    }

    /// Waits until the head of the pull request has a status that is `wanted`, and returns its description.
    #[track_caller]
    fn commit_status(&self, number: u64, wanted: &str) -> String {
        let head = self.project.head(number);
        eventually(&format!("the commit status {wanted}"), || {
            self.project.status(&head).filter(|(state, _)| state == wanted).map(|(_, words)| words)
        })
    }

    /// Opens a pull request in which `root` says `word`, and waits until its plan is posted.
    #[track_caller]
    fn propose(&self, root: &str, word: &str) -> u64 {
        let number = self.open(&[self.root(root, &saying(word))]);
        self.commit_status(number, "success");
        number
    }
}

impl Drop for Team<'_> {
    fn drop(&mut self) {
        self.ns.stop_polling();
    }
}

/// The name of the Workspace of the root `live/ROOT`.
fn workspace(root: &str) -> String {
    format!("infra-live-{}", root.replace('/', "-"))
}

fn file(path: &str, text: &str) -> (String, String) {
    (path.into(), text.into())
}

fn borrowed(files: &[(String, String)]) -> Vec<(&str, &str)> {
    files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect()
}

/// The Workspaces in a comment's table of plans, in order.
fn planned_in(comment: &str) -> Vec<&str> {
    let table = comment.lines().skip_while(|line| !line.starts_with("| Workspace | add")).skip(2);
    table.map_while(|row| row.strip_prefix("| `")?.split('`').next()).collect()
}
