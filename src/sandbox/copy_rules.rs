//! Which files of a folder are copied, where a copy does not get them all.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

/// This hidden file is copied without being asked for.
const LOCK_FILE: &str = ".terraform.lock.hcl";

/// Terragrunt's rules: hidden files stay behind unless they are included, and so do excluded ones.
#[derive(Clone, Debug)]
pub struct CopyRules {
    /// The folder that the patterns start at. Files outside it are all copied.
    pub folder: PathBuf,
    included: GlobSet,
    excluded: GlobSet,
}

impl CopyRules {
    pub fn new(included: &[String], excluded: &[String]) -> Result<Self, globset::Error> {
        let compile = |patterns: &[String]| {
            let plain = patterns.iter().map(|it| it.trim_start_matches("./").trim_end_matches('/'));
            let globs = plain.map(|it| GlobBuilder::new(it).literal_separator(true).build());
            GlobSet::new(globs.collect::<Result<Vec<_>, _>>()?)
        };
        let (included, excluded) = (compile(included)?, compile(excluded)?);
        Ok(Self { folder: PathBuf::new(), included, excluded })
    }

    /// Whether the file at `path` is copied.
    pub fn copies(&self, path: &Path) -> bool {
        let Ok(name) = path.strip_prefix(&self.folder) else { return true };
        let matches = |globs: &GlobSet| {
            name.ancestors().any(|it| !it.as_os_str().is_empty() && globs.is_match(it))
        };
        let is_hidden =
            name.iter().any(|part| part != LOCK_FILE && part.as_encoded_bytes().starts_with(b"."));
        (!is_hidden || matches(&self.included)) && !matches(&self.excluded)
    }
}
