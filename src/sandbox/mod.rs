//! Keeps what runs for a Workspace away from the operator's files and from other runs.
//!
//! A [`Sandbox`] is a Landlock rule set for a child process, and a [`Group`] sees that the child
//! does not outlive the operator. What Furrow reads for a Workspace itself goes through [`open`].
//! The command line has no sandbox. See `docs/reference/security.md`.

mod copy;
mod copy_rules;
mod files;
mod group;
mod reads;
mod source_dir;
mod system;
mod withheld;

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

pub use copy::{remove, remove_inside};
pub use copy_rules::CopyRules;
pub use files::{SECRET_MODE, check_not_withheld, confined, is_secret, leaves, open};
pub use group::Group;
pub use reads::{Extent, Reads};
pub use source_dir::{NESTED, SourceDir};
pub use withheld::Withheld;

/// The newest version of Landlock that was tried. An older kernel enforces what it knows of it.
const LANDLOCK: ABI = ABI::V9;

/// The files and folders that may be used. All others are refused.
#[derive(Clone, Debug)]
pub struct Sandbox {
    rules: Vec<(PathBuf, BitFlags<AccessFs>)>,
}

impl Sandbox {
    /// Allows the system's programs and libraries, and those on the `PATH` of `environment`, which
    /// is the operator's. The `cache` and the operator's own files stay hidden wherever they lie.
    pub fn new(environment: &BTreeMap<String, String>, cache: &Path) -> Self {
        let devices = AccessFs::ReadFile | AccessFs::WriteFile;
        let sandbox = Self { rules: Vec::new() }.allowing(system::DEVICES, devices);
        sandbox.reading(system::readable(environment, cache))
    }

    /// Allows reading and running what is at or under each path.
    #[must_use]
    pub fn reading(self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        self.allowing(paths, AccessFs::from_read(LANDLOCK))
    }

    /// Allows all use of each folder, but for making devices in it.
    #[must_use]
    pub fn writing(self, paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        let devices = AccessFs::MakeChar | AccessFs::MakeBlock;
        self.allowing(paths, AccessFs::from_all(LANDLOCK) & !devices)
    }

    /// Allows POSIX semaphores, without which Ansible does not start. They are files with random
    /// names in a folder that everybody shares, so that folder cannot be listed.
    #[must_use]
    pub fn with_semaphores(self) -> Self {
        use AccessFs::{MakeReg, ReadFile, RemoveFile, Truncate, WriteFile};
        self.allowing(["/dev/shm"], MakeReg | ReadFile | WriteFile | Truncate | RemoveFile)
    }

    /// Has `command` start inside the sandbox. Call it once the environment is set.
    pub fn enclose(&self, command: &mut Command) -> io::Result<()> {
        // The instance's role is the operator's, and not the Workspace's.
        command.env("AWS_EC2_METADATA_DISABLED", "true");
        let ruleset = self.ruleset().map_err(io::Error::other)?;
        let enter = move || match ruleset.try_clone()?.restrict_self() {
            Ok(_) => Ok(()),
            Err(_) => Err(io::Error::last_os_error()),
        };
        // SAFETY: between fork and exec this makes only system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(enter) };
        Ok(())
    }

    /// Does `work` on a thread of its own that can only change `folder` and read `origin`. This is
    /// for writing where a Workspace's commands may leave links. A panic in `work` is the caller's.
    pub fn within<T: Send>(
        folder: &Path,
        origin: Option<&Path>,
        work: impl FnOnce() -> T + Send,
    ) -> io::Result<T> {
        let ruleset = Self { rules: Vec::new() }.writing([folder]).reading(origin).ruleset();
        let enclosed = || ruleset?.restrict_self().map(|_| work());
        std::thread::scope(|scope| {
            let done = std::thread::Builder::new().spawn_scoped(scope, enclosed)?.join();
            done.unwrap_or_else(|panic| std::panic::resume_unwind(panic)).map_err(io::Error::other)
        })
    }

    /// What this kernel leaves open, if anything.
    pub fn shortfall() -> Option<&'static str> {
        let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        if strict().handle_access(AccessFs::ReadFile).and_then(Ruleset::create).is_err() {
            return Some(
                "this kernel has no Landlock, so providers, provisioners and Git can read the \
                 operator's token and environment, and other Workspaces' files",
            );
        }
        strict().scope(Scope::Signal).is_err().then_some(
            "this kernel's Landlock is older than that of Linux 6.12, so providers and \
             provisioners can signal the operator and other runs",
        )
    }

    fn allowing(
        mut self,
        paths: impl IntoIterator<Item: Into<PathBuf>>,
        access: BitFlags<AccessFs>,
    ) -> Self {
        self.rules.extend(paths.into_iter().map(|path| (path.into(), access)));
        self
    }

    /// A path that does not exist gets no rule.
    fn ruleset(&self) -> Result<RulesetCreated, RulesetError> {
        let rules =
            self.rules.iter().flat_map(|(path, access)| path_beneath_rules([path], *access));
        Ruleset::default()
            .handle_access(AccessFs::from_all(LANDLOCK))?
            .scope(Scope::from_all(LANDLOCK))?
            .create()?
            .add_rules(rules)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn an_enclosed_thread_cannot_write_through_a_link() {
        assert_eq!(Sandbox::shortfall(), None);
        let [own, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(other.path(), own.path().join("link")).unwrap();
        let write = |name| fs::write(own.path().join(name), "").is_ok();
        let written = Sandbox::within(own.path(), None, || ["file", "link/file"].map(write));
        assert_eq!(written.unwrap(), [true, false]);
        assert!(write("link/file"), "the caller's thread is as free as before");
    }
}
