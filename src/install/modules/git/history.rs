//! What needs a repository's whole history: merging a pull request, and listing a branch's new commits.
//!
//! That clone is kept apart from the shallow one which runs use, so that no run waits for it.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Git, Log, Submodules, cannot_get, check_ref};
use crate::diag::Diagnostic;
use crate::install::cache::Key;
use crate::install::error::{Error, Result};
use crate::install::tree::{self, Limits};

/// These tell the server what the clone has already.
const BRANCH: &str = "refs/furrow/branch";
const PULL_REQUEST: &str = "refs/furrow/pull-request";

/// The history that leads to the commit of a [`Log`]. Its methods block.
pub struct History<'a>(pub &'a Log);

pub enum Merged {
    /// The folder in the cache that has the result. Nothing may be written under it.
    Clean(PathBuf),
    /// The two commits conflict in these files.
    Conflict(Vec<String>),
}

impl History<'_> {
    /// The result of merging the commit `head`, which the server's `reference` leads to.
    pub fn merge(&self, reference: &str, head: &str) -> Result<Merged, Diagnostic> {
        let Log { session, clone, commit, .. } = self.0;
        let (key, mut conflicts) = (Key::new(&["merge", clone.as_str(), commit, head]), Vec::new());
        let built = session.installer.roots.get_or_build(&key, |files| {
            check_ref(reference).and(check_commit(head))?;
            conflicts = self.in_clone(|git| {
                git.fetch(reference, PULL_REQUEST)?;
                let conflicts = git.merge(commit, head)?;
                if conflicts.is_empty() {
                    git.check_out_submodules(".", Submodules::WhereAvailable, 0)?;
                    tree::share(&git.folder, files)?;
                }
                Ok(conflicts)
            })?;
            if !conflicts.is_empty() {
                return Err(Error::Git("the commits conflict".into()));
            }
            Limits::MODULE.check_folder(files)?;
            tree::withhold_unreadable(files)
        });
        match built {
            Err(_) if !conflicts.is_empty() => Ok(Merged::Conflict(conflicts)),
            built => built.map(Merged::Clean).map_err(|it| it.diagnose("Cannot merge".into())),
        }
    }

    /// The commits after `earlier` along first parents, the oldest first. It is `None` if there are
    /// more than `limit`, or if the branch was rewritten and no longer comes from `earlier`.
    pub fn since(&self, earlier: &str, limit: usize) -> Result<Option<Vec<String>>, Diagnostic> {
        if self.0.parent().as_deref() == Some(earlier) {
            return Ok(Some(vec![self.0.commit.clone()]));
        }
        let (count, commit) = (format!("--max-count={}", limit + 1), &self.0.commit);
        let log = ["log", "--first-parent", "-z", "--format=%H", &count, commit, "--"];
        let listed = self.in_clone(|git| git.list(&log));
        let mut commits = listed.map_err(|it| it.diagnose("Cannot list the new commits".into()))?;
        Ok(commits.iter().position(|it| it == earlier).map(|end| {
            commits.truncate(end);
            commits.reverse();
            commits
        }))
    }

    /// Does `work` in the clone, once that has the commit. Any failure drops the clone.
    fn in_clone<T>(&self, work: impl Fn(&Git) -> Result<T>) -> Result<T> {
        let (Log { session, clone, url, commit }, mut done) = (self.0, None);
        session.installer.roots.update(&Key::new(&["history", clone.as_str()]), |folder| {
            let mut git = session.git(url, folder)?;
            // A new hard link changes a file's ctime, which Git would take for an edit.
            git.set("core.trustctime", "false");
            git.set("user.name", "Furrow");
            git.set("user.email", "furrow@localhost");
            let worked = session.following(url, git, |git| {
                git.run(&["init", "--quiet", "--template="])?;
                git.fetch(commit, BRANCH)?;
                work(git)
            });
            done = Some(worked.map_err(cannot_get(url))?);
            forget_submodules(folder)
        })?;
        Ok(done.expect("the update has succeeded"))
    }
}

impl Git {
    fn fetch(&self, wanted: &str, kept_as: &str) -> Result<()> {
        let refspec = format!("+{wanted}:{kept_as}");
        let flags = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];
        self.run(&[&flags[..], &["origin", &refspec]].concat()).map(drop)
    }

    /// Leaves the merged files in the folder, and returns those that conflict.
    fn merge(&self, base: &str, head: &str) -> Result<Vec<String>> {
        self.run(&["checkout", "--quiet", "--force", "--detach", base])?;
        let Err(error) = self.run(&["merge", "--quiet", "--no-edit", head]) else {
            return Ok(Vec::new());
        };
        let conflicts = self.list(&["diff", "--name-only", "--diff-filter=U", "-z"])?;
        if conflicts.is_empty() { Err(error) } else { Ok(conflicts) }
    }
}

/// Git does not follow a submodule that has moved or gone, so of a clone that has any only the
/// history is kept.
fn forget_submodules(clone: &Path) -> Result<()> {
    if !clone.join(".gitmodules").exists() {
        return Ok(());
    }
    let entries = fs::read_dir(clone).map_err(Error::at(clone))?.flatten().map(|it| it.path());
    let files = entries.filter(|path| !path.ends_with(".git"));
    let of_git = ["modules", "index", "config"].map(|name| clone.join(".git").join(name));
    files.chain(of_git).try_for_each(|path| tree::remove(&path))
}

fn check_commit(id: &str) -> Result<()> {
    match id.len() >= 40 && id.bytes().all(|it| it.is_ascii_hexdigit()) {
        true => Ok(()),
        false => Err(Error::Refused(format!("{id:?} is not the id of a commit"))),
    }
}
