//! Checks out submodules one at a time, so that each address is seen before it is used.

use std::fs;

use super::Git;
use crate::install::error::{Error, Result};
use crate::sandbox::Withheld;

const MAX_DEPTH: usize = 16;

/// What becomes of a submodule that cannot be fetched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Submodules {
    /// The whole checkout fails, as that of a called module does in OpenTofu.
    Required,
    /// It is withheld. A Workspace's source is often a repository of which it reads very little.
    WhereAvailable,
}

impl Git {
    /// Checks out the submodules of the repository at `path`, and theirs in turn.
    pub(super) fn check_out_submodules(
        &self,
        path: &str,
        mode: Submodules,
        depth: usize,
    ) -> Result<()> {
        if !self.folder.join(path).join(".gitmodules").exists() {
            return Ok(());
        }
        if depth == MAX_DEPTH {
            return Err(Error::Refused(format!("its submodules nest over {MAX_DEPTH} deep")));
        }
        let files = self.list(&["-C", path, "ls-files", "--stage", "-z"])?;
        for (_, name) in files.iter().filter_map(|it| it.strip_prefix("160000 ")?.split_once('\t'))
        {
            let inner = format!("{path}/{name}");
            match self.check_out_submodule(path, name) {
                Ok(()) => self.check_out_submodules(&inner, mode, depth + 1)?,
                Err(cause @ (Error::Git(_) | Error::HostNotAllowed(_) | Error::Refused(_)))
                    if mode == Submodules::WhereAvailable =>
                {
                    let is_forbidden = matches!(cause, Error::HostNotAllowed(_));
                    let withheld =
                        Withheld::submodule(&inner[2..], &cause.to_string(), is_forbidden);
                    withheld.put_at(&self.folder.join(&inner)).map_err(Error::at(&self.folder))?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn check_out_submodule(&self, path: &str, name: &str) -> Result<()> {
        let (pathspec, settings) =
            (format!(":(literal){name}"), ["-C", path, "config", "--local", "--null", "--list"]);
        self.run(&["-C", path, "submodule", "--quiet", "init", "--", &pathspec])?;
        for setting in if self.hosts.are_limited() { self.list(&settings)? } else { Vec::new() } {
            if let Some((section, address)) = setting.split_once(".url\n")
                && let Err(refusal) = self.hosts.check_address(address)
            {
                // The next submodule must neither use this address nor be refused for it.
                self.run(&["-C", path, "config", "--local", "--remove-section", section])?;
                return Err(refusal);
            }
        }
        self.run(&["-C", path, "submodule", "--quiet", "update", "--", &pathspec]).map(drop)
    }

    /// All that a command prints, in the parts that it ends with a zero.
    pub(super) fn list(&self, arguments: &[&str]) -> Result<Vec<String>> {
        self.run(arguments)?;
        let output = fs::read(self.log()).map_err(Error::at(&self.log()))?;
        Ok(String::from_utf8_lossy(&output).split('\0').map(String::from).collect())
    }
}
