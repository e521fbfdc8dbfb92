//! The last commits of a root module's repository: who made each, and which files it changed.

use std::fs;
use std::path::Path;

use url::Url;

use super::Git;
use crate::install::Session;
use crate::install::cache::Key;
use crate::install::error::{Error, Result};
use crate::install::tree;

/// How many commits back an edit is looked for.
const DEPTH: usize = 30;

/// The history that leads to one commit. Its methods block, and give nothing if Git fails.
pub struct Log {
    pub(in crate::install::modules) session: Session,
    /// The key of the repository's kept clone.
    pub(in crate::install::modules) clone: Key,
    pub(in crate::install::modules) url: Url,
    /// Its whole id.
    pub(in crate::install::modules) commit: String,
}

pub struct Commit {
    pub id: String,
    pub author: String,
    pub subject: String,
    pub files: Vec<String>,
}

impl Log {
    /// The commit itself. It asks no server, unless the cache has dropped it.
    pub fn head(&self) -> Option<Commit> {
        let entry = self.session.installer.roots.get(&head_key(&self.clone, &self.commit));
        let kept = entry.and_then(|entry| fs::read_to_string(entry.join("text")).ok());
        kept.map_or_else(|| self.recent(), |text| parse(&text)).into_iter().next()
    }

    /// Asks the server for the name of the repository's default branch.
    pub fn default_branch(&self) -> Option<String> {
        let stage = self.session.installer.cache.stage().ok()?;
        let git = self.session.git(&self.url, &stage.path().join("files")).ok()?;
        self.session.following(&self.url, git, Git::default_branch).ok()?
    }

    /// The id of its first parent. It asks no server.
    pub fn parent(&self) -> Option<String> {
        let entry = self.session.installer.roots.get(&parent_key(&self.clone, &self.commit))?;
        let raw = fs::read_to_string(entry.join("text")).ok()?;
        let mut header = raw.lines().take_while(|line| !line.is_empty());
        header.find_map(|line| line.strip_prefix("parent ")).map(String::from)
    }

    /// The last commits on the way along first parents, the newest first. They are fetched once.
    pub fn recent(&self) -> Vec<Commit> {
        let (roots, key) =
            (&self.session.installer.roots, Key::new(&["log", self.clone.as_str(), &self.commit]));
        let text = roots.remember(&key, || {
            let mut text = Err(Error::Git("it has no log".into()));
            // A failure inside would drop the kept clone.
            roots.update(&self.clone, |clone| {
                let is_kept = clone.exists();
                text = self.fetch(clone);
                if is_kept { Ok(()) } else { tree::remove(clone) }
            })?;
            text
        });
        let mut commits = parse(&text.unwrap_or_default());
        // The oldest has no parent here, and so seems to have made every file.
        commits.last_mut().into_iter().for_each(|oldest| oldest.files.clear());
        commits
    }

    fn fetch(&self, clone: &Path) -> Result<String> {
        self.session.following(&self.url, self.session.git(&self.url, clone)?, |git| {
            git.run(&["init", "--quiet", "--template="])?;
            let depth = format!("--depth={}", DEPTH + 1);
            git.run(&[
                "fetch",
                "--quiet",
                &depth,
                "--no-tags",
                "--no-recurse-submodules",
                "origin",
                &self.commit,
            ])?;
            git.log_of(&self.commit, &["--name-only", "--no-renames", "--diff-merges=first-parent"])
        })
    }
}

impl Commit {
    /// Whether it has changed the file at `path`, or anything in the folder there.
    pub fn touches(&self, path: &str) -> bool {
        self.files.iter().any(|file| Path::new(file).starts_with(path))
    }
}

impl Git {
    pub(super) fn log_of(&self, commit: &str, more: &[&str]) -> Result<String> {
        let path = self.folder.with_file_name("commits");
        let (output, count) = (format!("--output={}", path.display()), format!("-{}", DEPTH + 1));
        let fixed =
            ["log", "--first-parent", "-z", "--format=%x00%H%x00%an>%x00%s>", &output, &count];
        self.run(&[&fixed, more, &[commit, "--"]].concat())?;
        Ok(String::from_utf8_lossy(&fs::read(&path).map_err(Error::at(&path))?).into_owned())
    }
}

pub(super) fn head_key(clone: &Key, commit: &str) -> Key {
    Key::new(&["commit", clone.as_str(), commit])
}

pub(super) fn parent_key(clone: &Key, commit: &str) -> Key {
    Key::new(&["parent", clone.as_str(), commit])
}

/// No field is empty, as the format ends the two that might be with `>`. So an empty one starts a commit.
fn parse(text: &str) -> Vec<Commit> {
    let fields = Vec::from_iter(text.split('\0').map(|field| field.trim_start_matches('\n')));
    let commit = |fields: &[&str]| {
        let [id, author, subject, files @ ..] = fields else { return None };
        let plain = |text: &str| text.strip_suffix('>').map(|it| it.replace(char::is_control, " "));
        let files = files.iter().map(ToString::to_string).collect();
        Some(Commit { id: id.to_string(), author: plain(author)?, subject: plain(subject)?, files })
    };
    fields.split(|field| field.is_empty()).filter_map(commit).collect()
}
