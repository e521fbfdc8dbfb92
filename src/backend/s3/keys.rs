//! The key of each workspace's state. Its lock and its digest are named after that key.

use std::path::Path;

use crate::backend::DEFAULT_WORKSPACE;
use crate::backend::settings::Reader;
use crate::lang::functions::clean_path;

pub(super) struct StateKeys {
    key: String,
    workspace_key_prefix: String,
}

impl StateKeys {
    pub fn read(read: &mut Reader) -> Self {
        let key = read.required("key");
        let prefix = read.string_or_empty("workspace_key_prefix").unwrap_or("env:".into());
        for (name, path) in [("key", &key), ("workspace_key_prefix", &prefix)] {
            if path.starts_with('/') || path.ends_with('/') {
                read.refuse(name, "must not start or end with a slash");
            }
        }
        Self { key, workspace_key_prefix: prefix }
    }

    /// The key that OpenTofu uses. It tidies a named workspace's key, and not the default one's.
    pub fn of(&self, workspace: &str) -> String {
        match workspace {
            DEFAULT_WORKSPACE => self.key.clone(),
            named => tidy(&self.as_written(named)),
        }
    }

    /// The settings joined as they are written, if that is not the key that OpenTofu uses.
    pub fn untidy(&self, workspace: &str) -> Option<String> {
        let written = self.as_written(workspace);
        (workspace != DEFAULT_WORKSPACE && written != self.of(workspace)).then_some(written)
    }

    /// What precedes a workspace's name in its key: as it is written and, if that differs, tidied.
    pub fn prefixes(&self) -> Vec<String> {
        let tidied = match tidy(&self.workspace_key_prefix).as_str() {
            "." => String::new(),
            prefix => format!("{prefix}/"),
        };
        let mut both = vec![self.prefix(), tidied];
        both.dedup();
        both
    }

    /// The workspace whose state is at `key`, which was listed under `prefix`.
    pub fn workspace_at<'k>(&self, prefix: &str, key: &'k str) -> Option<&'k str> {
        let (name, _) = key.strip_prefix(prefix)?.split_once('/')?;
        (key == self.of(name) || key == self.as_written(name)).then_some(name)
    }

    fn as_written(&self, workspace: &str) -> String {
        format!("{}{workspace}/{}", self.prefix(), self.key)
    }

    fn prefix(&self) -> String {
        match self.workspace_key_prefix.as_str() {
            "" => String::new(),
            prefix => format!("{prefix}/"),
        }
    }
}

fn tidy(key: &str) -> String {
    clean_path(Path::new(key)).to_string_lossy().into_owned()
}
