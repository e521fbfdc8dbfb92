//! One way to act as the people who use a repository, whichever forge holds it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use furrow::api::ForgeKind;
use furrow::forge::{Login, Settings};

use crate::support::{Args, Repository, environment, eventually, new_dir};

/// The user that Furrow logs in as.
pub const BOT: &str = "furrow";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Merge,
    Squash,
    Rebase,
}

/// A public repository whose branch `main` starts with a `README.md`. Alice opens and merges its
/// pull requests, and Bob opens those from forks. Nobody can approve their own.
///
/// Each method returns once the forge shows its effect.
pub struct Project {
    pub kind: ForgeKind,
    pub git_url: String,
    pub api_url: String,
    /// The token of [`BOT`].
    pub token: String,
    /// A checkout, which is on the current `main` between calls.
    pub dir: PathBuf,
    branches: Mutex<BTreeMap<u64, Branch>>,
    host: Box<dyn Host>,
}

#[derive(Clone)]
pub(super) struct Branch {
    pub name: String,
    pub is_in_fork: bool,
}

/// What differs between forges.
pub(super) trait Host: Send + Sync {
    /// Where Git can push to, with the right to do so.
    fn remote(&self, is_fork: bool) -> String;
    fn open(&self, branch: &Branch, base: &str) -> u64;
    /// Tells the forge that the pull request's branch has moved, if it does not notice by itself.
    fn pushed(&self, _number: u64) {}
    fn review(&self, number: u64, user: &str, approves: bool);
    fn merge(&self, number: u64, method: Method);
    fn close(&self, number: u64);
    fn comment(&self, user: &str, number: u64, text: &str);
    fn delete_comment(&self, id: u64);
    fn comments(&self, number: u64) -> Vec<String>;
    fn status(&self, commit: &str) -> Option<(String, String)>;
    fn add_webhook(&self, url: &str, secret: &str);
}

impl Project {
    pub(super) fn new(
        kind: ForgeKind,
        git_url: String,
        api_url: String,
        token: String,
        host: impl Host + 'static,
    ) -> Self {
        let (dir, branches) = (new_dir("checkout"), Mutex::default());
        let this = Self { kind, git_url, api_url, token, dir, branches, host: Box::new(host) };
        this.git(["clone", &this.host.remote(false), "."]);
        this
    }

    /// What a client needs in order to log in as [`BOT`].
    pub fn settings(&self) -> Settings {
        Settings {
            kind: self.kind,
            git_url: self.git_url.clone(),
            api_url: Some(self.api_url.clone()),
            login: Login::Token(self.token.clone()),
            hosts: Default::default(),
            environment: environment(),
        }
    }

    #[track_caller]
    pub fn git(&self, args: impl Args) -> String {
        self.checkout().git(args)
    }

    /// Commits `files`, and whatever else has changed in `dir`, straight to `main`.
    pub fn push(&self, files: &[(&str, &str)]) -> String {
        self.pull();
        let commit = self.checkout().commit(files);
        self.git("push origin main");
        commit
    }

    /// Commits as [`push`](Self::push) does, but to a new branch, and opens a pull request.
    pub fn open(&self, branch: &str, files: &[(&str, &str)]) -> u64 {
        self.open_into("main", branch, files)
    }

    /// As [`open`](Self::open), into the branch `base`, which must have been pushed.
    pub fn open_into(&self, base: &str, branch: &str, files: &[(&str, &str)]) -> u64 {
        self.open_branch(Branch { name: branch.into(), is_in_fork: false }, base, files)
    }

    pub fn open_from_fork(&self, files: &[(&str, &str)]) -> u64 {
        let name = format!("fork-{}", self.branches.lock().unwrap().len());
        self.open_branch(Branch { name, is_in_fork: true }, "main", files)
    }

    /// Adds a commit to an open pull request.
    pub fn update(&self, number: u64, files: &[(&str, &str)]) -> String {
        let branch = self.branches.lock().unwrap()[&number].clone();
        self.git(["checkout", &branch.name]);
        let commit = self.commit_to(&branch, files);
        self.host.pushed(number);
        eventually("the pull request to follow its branch", || {
            (self.head(number) == commit).then_some(())
        });
        commit
    }

    pub fn approve(&self, number: u64, user: &str) {
        self.host.review(number, user, true);
    }

    pub fn request_changes(&self, number: u64, user: &str) {
        self.host.review(number, user, false);
    }

    /// Returns the commit that `main` is at afterwards.
    pub fn merge(&self, number: u64, method: Method) -> String {
        self.host.merge(number, method);
        self.pull();
        self.git("rev-parse HEAD")
    }

    pub fn close(&self, number: u64) {
        self.host.close(number);
    }

    pub fn comment_as(&self, user: &str, number: u64, text: &str) {
        self.host.comment(user, number, text);
    }

    pub fn delete_comment(&self, id: u64) {
        self.host.delete_comment(id);
    }

    /// The comments of [`BOT`] or of the App, oldest first.
    pub fn comments(&self, number: u64) -> Vec<String> {
        self.host.comments(number)
    }

    /// The state (`pending`, `success` or `failure`) and description of the latest status.
    pub fn status(&self, commit: &str) -> Option<(String, String)> {
        self.host.status(commit)
    }

    /// The commit that the forge serves under the pull request's ref.
    pub fn head(&self, number: u64) -> String {
        let listed = self.git(["ls-remote", "origin", &head_ref(self.kind, number)]);
        listed.split('\t').next().unwrap().to_owned()
    }

    /// Has Gitea send push and pull request events to `url`.
    pub fn add_webhook(&self, url: &str, secret: &str) {
        self.host.add_webhook(url, secret);
    }

    fn checkout(&self) -> Repository {
        Repository { dir: self.dir.clone(), url: self.git_url.clone() }
    }

    fn pull(&self) {
        self.git("pull --ff-only origin main");
    }

    fn open_branch(&self, branch: Branch, base: &str, files: &[(&str, &str)]) -> u64 {
        self.pull();
        self.git(["checkout", "-B", &branch.name]);
        self.commit_to(&branch, files);
        let number = self.host.open(&branch, base);
        self.branches.lock().unwrap().insert(number, branch);
        number
    }

    fn commit_to(&self, branch: &Branch, files: &[(&str, &str)]) -> String {
        let commit = self.checkout().commit(files);
        self.git(["push", "--force", &self.host.remote(branch.is_in_fork), &branch.name]);
        self.git("checkout main");
        commit
    }
}

pub(super) fn head_ref(kind: ForgeKind, number: u64) -> String {
    let folder = if kind == ForgeKind::GitLab { "merge-requests" } else { "pull" };
    format!("refs/{folder}/{number}/head")
}
