//! `.terraform.lock.hcl`, which is honoured and never written.
//!
//! The version may come from either public registry's entry. Hashes hold only for the registry
//! that they were recorded from, since each publishes builds of its own.

use std::path::Path;

use crate::addr::Provider;
use crate::config::{Constraint, Version};
use crate::diag::Diagnostic;
use crate::install::error::{Error, Result};
use crate::install::syntax::{self, Item};
use crate::sandbox::SourceDir;

const FILE_NAME: &str = ".terraform.lock.hcl";

pub struct LockFile(Vec<Entry>);

struct Entry {
    provider: Provider,
    version: Version,
    hashes: Vec<String>,
}

impl LockFile {
    pub fn read(root: &Path, confine: Option<&SourceDir>) -> Result<Self, Diagnostic> {
        let mut lock = Self(Vec::new());
        let items = syntax::read(&root.join(FILE_NAME), confine)?.unwrap_or_default();
        for item in items.iter().filter(|item| item.name == "provider") {
            for block in item.items()? {
                let entry = Entry::read(block)?;
                if lock.entry(&entry.provider).is_some() {
                    return Err(block.invalid("The lock file already has this provider."));
                }
                lock.0.push(entry);
            }
        }
        // Where both registries have an entry, that of the one which Furrow asks comes first.
        lock.0.sort_by_key(|entry| &*entry.provider.host != Provider::OPENTOFU_HOST);
        Ok(lock)
    }

    /// The locked version, which must fit `constraint`.
    pub fn version(&self, provider: &Provider, constraint: &Constraint) -> Result<Option<Version>> {
        let mut versions =
            self.0.iter().filter(|it| it.provider == *provider).map(|it| &it.version);
        let Some(first) = versions.clone().next() else { return Ok(None) };
        match versions.find(|version| constraint.is_empty() || constraint.allows(version)) {
            Some(version) => Ok(Some(version.clone())),
            None => Err(Error::Refused(format!(
                "the lock file {FILE_NAME} has version {first}, which does not fit \"{constraint}\"; \
                 update or remove its entry"
            ))),
        }
    }

    pub fn has_hashes(&self, provider: &Provider) -> bool {
        self.entry(provider).is_some_and(|entry| !entry.hashes.is_empty())
    }

    /// `found` has a package's hashes, one a line. One of them must be locked.
    pub fn check(&self, provider: &Provider, version: &Version, found: &str) -> Result<()> {
        let is_locked =
            |entry: &Entry| found.lines().any(|hash| entry.hashes.iter().any(|it| it == hash));
        match self.entry(provider).filter(|entry| entry.version == *version) {
            Some(entry) if !is_locked(entry) => Err(Error::Untrusted(format!(
                "version {version} has the hash {}, which {FILE_NAME} does not list; if the package \
                 is genuine, record this platform with `tofu providers lock`",
                found.lines().next().unwrap_or_default()
            ))),
            _ => Ok(()),
        }
    }

    fn entry(&self, provider: &Provider) -> Option<&Entry> {
        self.0.iter().find(|it| it.provider == *provider && it.provider.host == provider.host)
    }
}

impl Entry {
    fn read(block: &Item) -> Result<Self, Diagnostic> {
        let version = block.required("version")?;
        let hashes = block.get("hashes")?.map(Item::texts).transpose()?.unwrap_or_default();
        Ok(Self {
            provider: block.name.parse().map_err(|why| block.invalid(format!("{why}.")))?,
            version: version.text()?.parse().map_err(|why| version.invalid(format!("{why}.")))?,
            hashes: hashes.into_iter().map(str::to_owned).collect(),
        })
    }
}
