//! What a simulated forge knows about one repository, and what people do to it.

use std::sync::{Arc, Mutex};

use furrow::api::ForgeKind;
use furrow::forge::Standing;
use jiff::Timestamp;

use super::project::{BOT, Branch, Host, Method, head_ref};
use crate::support::{Repository, new_dir};

pub struct Records {
    pub kind: ForgeKind,
    /// The bare repository that is served.
    pub git: Repository,
    /// Bob's bare repository, which all forks' branches are in.
    fork: Repository,
    pub pulls: Vec<Pull>,
    /// A note's id is its place here, counted from one. A deleted one leaves a gap.
    notes: Vec<Option<Note>>,
    pub statuses: Vec<Status>,
}

pub struct Pull {
    pub number: u64,
    pub branch: Branch,
    pub base: String,
    pub head: String,
    pub standing: Standing,
    /// The commits of its branch.
    pub commits: Vec<String>,
    /// The commits that its merge added to the base, newest first.
    pub landed: Vec<String>,
    pub method: Option<Method>,
    /// Each file's old and new path.
    pub files: Vec<(String, String)>,
    /// Who reviewed, whether they approved, and when.
    pub reviews: Vec<(String, bool, Timestamp)>,
}

#[derive(Clone)]
pub struct Note {
    pub id: u64,
    pub number: u64,
    pub author: String,
    pub body: String,
    pub is_system: bool,
    pub updated_at: Timestamp,
}

pub struct Status {
    pub commit: String,
    pub context: String,
    pub state: String,
    pub description: String,
}

impl Pull {
    pub fn author(&self) -> &'static str {
        if self.branch.is_in_fork { "bob" } else { "alice" }
    }

    pub fn merged_at(&self) -> Option<Timestamp> {
        if let Standing::Merged { at } = self.standing { Some(at) } else { None }
    }
}

impl Records {
    pub fn new(kind: ForgeKind, git: Repository) -> Self {
        let (fork, first) = (scratch_repository(), scratch_repository());
        git.git("init --bare -b main");
        fork.git("init --bare -b main");
        first.git("init -b main");
        first.commit(&[("README.md", "# Infrastructure\n")]);
        first.git(["push", git.dir.to_str().unwrap(), "main"]);
        Self { kind, git, fork, pulls: vec![], notes: vec![], statuses: vec![] }
    }

    pub fn pull(&self, number: &str) -> Option<&Pull> {
        self.pulls.iter().find(|it| it.number.to_string() == number)
    }

    pub fn has_commit(&self, commit: &str) -> bool {
        self.git.git("rev-list --all").lines().any(|it| it == commit)
    }

    pub fn notes(&self, number: u64) -> impl Iterator<Item = &Note> {
        self.notes.iter().flatten().filter(move |it| it.number == number)
    }

    pub fn add_note(&mut self, number: u64, author: &str, body: &str) -> &mut Note {
        let (id, updated_at) = (self.notes.len() as u64 + 1, self.now());
        let (author, body) = (author.into(), body.into());
        self.notes.push(Some(Note { id, number, author, body, is_system: false, updated_at }));
        self.notes.last_mut().unwrap().as_mut().unwrap()
    }

    pub fn edit_note(&mut self, id: &str, body: &str) -> Option<&Note> {
        let now = self.now();
        let note = self.notes.iter_mut().flatten().find(|it| it.id.to_string() == id)?;
        if note.body != body {
            (note.body, note.updated_at) = (body.into(), now);
        }
        Some(note)
    }

    /// GitHub's times have whole seconds, and GitLab's milliseconds.
    fn now(&self) -> Timestamp {
        let now = Timestamp::now().as_millisecond();
        let dropped = if self.kind == ForgeKind::GitHub { now % 1000 } else { 0 };
        Timestamp::from_millisecond(now - dropped).unwrap()
    }

    fn at(&mut self, number: u64) -> &mut Pull {
        &mut self.pulls[number as usize - 1]
    }

    /// Moves the pull request's ref to the tip of its branch, and works out what it changes.
    fn follow_branch(&mut self, number: u64) {
        let Self { kind, git, fork, pulls, .. } = self;
        let (pull, name) = (&mut pulls[number as usize - 1], head_ref(*kind, number));
        let source = if pull.branch.is_in_fork { &fork.dir } else { &git.dir };
        git.git(["fetch", source.to_str().unwrap(), &format!("+{}:{name}", pull.branch.name)]);
        pull.head = git.git(["rev-parse", &name]);
        pull.commits = lines(&git.git(format!("rev-list {}..{name}", pull.base)));
        let diff = format!("-c core.quotePath=off diff -M --name-status {}...{name}", pull.base);
        let paths = |line: &str| {
            let fields: Vec<_> = line.split('\t').collect();
            (fields[1].to_owned(), fields[fields.len() - 1].to_owned())
        };
        pull.files = git.git(diff).lines().map(paths).collect();
    }
}

impl Host for Arc<Mutex<Records>> {
    fn remote(&self, is_fork: bool) -> String {
        let records = self.lock().unwrap();
        if is_fork { &records.fork } else { &records.git }.dir.display().to_string()
    }

    fn open(&self, branch: &Branch, base: &str) -> u64 {
        let mut records = self.lock().unwrap();
        let number = records.pulls.len() as u64 + 1;
        records.pulls.push(Pull {
            number,
            branch: branch.clone(),
            base: base.into(),
            head: String::new(),
            standing: Standing::Open,
            commits: vec![],
            landed: vec![],
            method: None,
            files: vec![],
            reviews: vec![],
        });
        records.follow_branch(number);
        number
    }

    fn pushed(&self, number: u64) {
        self.lock().unwrap().follow_branch(number);
    }

    fn review(&self, number: u64, user: &str, approves: bool) {
        let mut records = self.lock().unwrap();
        assert_ne!(records.at(number).author(), user, "nobody can review their own pull request");
        let now = records.now();
        records.at(number).reviews.push((user.into(), approves, now));
        if records.kind == ForgeKind::GitLab {
            let text = if approves { "approved this merge request" } else { "requested changes" };
            records.add_note(number, user, text).is_system = true;
        }
    }

    fn merge(&self, number: u64, method: Method) {
        let mut records = self.lock().unwrap();
        let (work, origin) = (scratch_repository(), records.git.dir.display().to_string());
        let now = records.now();
        let pull = records.at(number);
        assert_eq!(pull.standing, Standing::Open);
        work.git(["clone", "--shared", "--branch", &pull.base, &origin, "."]);
        work.git("config committer.name Forge");
        let (before, head) = (work.git("rev-parse HEAD"), &pull.head);
        let steps = match method {
            Method::Merge => vec![format!("merge --no-ff -m Merge {head}")],
            Method::Squash => vec![format!("merge --squash {head}"), "commit -m Squash".into()],
            Method::Rebase => vec![format!("rebase --force-rebase {before} {head}")],
        };
        for step in steps {
            work.git(step);
        }
        work.git(format!("push origin HEAD:{}", pull.base));
        pull.landed = lines(&work.git(format!("rev-list --topo-order {before}..HEAD")));
        (pull.standing, pull.method) = (Standing::Merged { at: now }, Some(method));
        // GitLab rebases the branch itself, and then fast-forwards.
        if method == Method::Rebase && records.kind == ForgeKind::GitLab {
            work.git(format!("push origin +HEAD:{}", head_ref(records.kind, number)));
            let pull = records.at(number);
            (pull.head, pull.commits) = (pull.landed[0].clone(), pull.landed.clone());
        }
    }

    fn close(&self, number: u64) {
        self.lock().unwrap().at(number).standing = Standing::Closed;
    }

    fn comment(&self, user: &str, number: u64, text: &str) {
        self.lock().unwrap().add_note(number, user, text);
    }

    fn delete_comment(&self, id: u64) {
        self.lock().unwrap().notes[id as usize - 1] = None;
    }

    fn comments(&self, number: u64) -> Vec<String> {
        let records = self.lock().unwrap();
        let own = records.notes(number).filter(|it| it.author.starts_with(BOT) && !it.is_system);
        own.map(|it| it.body.clone()).collect()
    }

    fn status(&self, commit: &str) -> Option<(String, String)> {
        let records = self.lock().unwrap();
        let latest = records.statuses.iter().rfind(|it| it.commit == commit)?;
        Some((latest.state.replace("failed", "failure"), latest.description.clone()))
    }

    fn add_webhook(&self, _: &str, _: &str) {
        panic!("only Gitea sends webhooks");
    }
}

fn scratch_repository() -> Repository {
    Repository { dir: new_dir("repository"), url: String::new() }
}

fn lines(text: &str) -> Vec<String> {
    text.lines().map(String::from).collect()
}
