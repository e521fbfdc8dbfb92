//! The clone that is kept of a root module's repository, so that a commit costs only what it changes.
//!
//! Each commit's entry in the cache shares its files with that clone. Git replaces a file that it
//! changes, and never writes into it, so earlier entries stay as they are.

use std::path::Path;

use url::Url;

use super::log::{head_key, parent_key};
use super::{Git, Submodules, cannot_get};
use crate::install::Session;
use crate::install::cache::Key;
use crate::install::error::Result;
use crate::install::tree::{self, Limits};

/// Tells the server what the clone has already.
const LAST: &str = "refs/furrow/last";
/// The objects of past commits may take this much more than the files do, before the clone is dropped.
const MAX_LEFTOVERS: u64 = 16 << 20;

impl Session {
    /// Fills the empty folder `files` with a commit, which is given by its whole id. `clone` names
    /// the repository together with all that decides who may see it.
    pub(in crate::install::modules) fn share_commit(
        &self,
        clone: &Key,
        url: &Url,
        commit: &str,
        files: &Path,
    ) -> Result<()> {
        let roots = &self.installer.roots;
        let (head, parent) = (head_key(clone, commit), parent_key(clone, commit));
        roots.update(clone, |clone| {
            let is_kept = clone.exists();
            let mut git = self.git(url, clone)?;
            // A new hard link changes a file's ctime, which Git would take for an edit.
            git.set("core.trustctime", "false");
            let moved = self.following(url, git, |git| {
                git.move_to(commit, is_kept)?;
                // Only the raw form names a parent that the clone lacks.
                Ok((git.log_of("HEAD", &["-1"])?, git.log_of("HEAD", &["-1", "--format=raw"])?))
            });
            let (text, raw) = moved.map_err(cannot_get(url))?;
            roots.remember(&head, || Ok(text))?;
            roots.remember(&parent, || Ok(raw))?;
            tree::share(clone, files)?;
            if is_worth_keeping(clone)? { Ok(()) } else { tree::remove(clone) }
        })?;
        Limits::MODULE.check_folder(files)?;
        tree::withhold_unreadable(files)
    }
}

impl Git {
    /// Leaves the same files as a new clone of `commit` would have.
    fn move_to(&self, commit: &str, is_kept: bool) -> Result<()> {
        self.check_out(commit, Submodules::WhereAvailable)?;
        // Attributes may change how a file is written, such as its line ends.
        let same_attributes = ["diff", "--quiet", LAST, "HEAD", "--", ":(glob)**/.gitattributes"];
        if is_kept && self.run(&same_attributes).is_err() {
            self.run(&["read-tree", "--empty"])?;
            self.run(&["reset", "--quiet", "--hard"])?;
        }
        self.run(&["update-ref", LAST, "HEAD"]).map(drop)
    }
}

/// Git does not follow a submodule that has moved or gone, so a clone that has any is not kept.
fn is_worth_keeping(clone: &Path) -> Result<bool> {
    let (mut objects, mut files) = (0, 0);
    for (path, metadata) in tree::entries(clone)? {
        *(if path.starts_with(".git") { &mut objects } else { &mut files }) += metadata.len();
    }
    Ok(objects <= files + MAX_LEFTOVERS && !clone.join(".gitmodules").exists())
}
