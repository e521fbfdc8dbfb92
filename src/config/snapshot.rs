//! A copy of a configuration's files, which a saved plan carries.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tree::{self, Call, Folder, Located, Origin};
use super::{Config, Constraint, Options, decode};
use crate::addr::ModulePath;
use crate::diag::{Diagnostic, Diagnostics, Source};

/// The files of a configuration, and where each of its calls led.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// By folder: each file's path and text.
    folders: BTreeMap<String, Vec<(String, String)>>,
    calls: BTreeMap<ModulePath, Followed>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Followed {
    source: String,
    version: String,
    dir: String,
}

impl Snapshot {
    /// The configuration as it was, whatever is on disk now.
    pub fn load(&self) -> Result<Config, Diagnostics> {
        let mut origin = self;
        let files = origin.files(&Folder::root())?;
        let (root, warnings) = decode::module(&files)?;
        tree::build(root, &files, warnings, &mut origin, &Options::default())
    }

    /// The path and the text of each file.
    pub fn texts(&self) -> impl Iterator<Item = (&str, &str)> {
        self.folders.values().flatten().map(|(path, text)| (path.as_str(), text.as_str()))
    }

    pub(super) fn add_folder(&mut self, dir: &str, files: &[Arc<Source>]) {
        let files = files.iter().map(|file| (file.name.clone(), file.text.clone()));
        self.folders.insert(dir.to_owned(), files.collect());
    }

    pub(super) fn add_call(&mut self, path: &ModulePath, located: &Located) {
        let (source, version) = (located.source.to_string(), located.version.to_string());
        let dir = located.folder.dir.clone();
        self.calls.insert(path.clone(), Followed { source, version, dir });
    }
}

impl Origin for &Snapshot {
    fn locate(&mut self, call: &Call<'_>) -> Result<Located, Diagnostics> {
        let located = self.calls.get(call.path).and_then(|Followed { source, version, dir }| {
            let version = match version.as_str() {
                "" => Constraint::default(),
                text => Constraint::for_module(text).ok()?,
            };
            let folder = Folder { dir: dir.clone(), package: None };
            Some(Located { source: source.parse().ok()?, version, folder })
        });
        located.ok_or_else(|| lacks(&call.path.to_string()))
    }

    fn files(&mut self, folder: &Folder) -> Result<Vec<Arc<Source>>, Diagnostics> {
        let files = self.folders.get(&folder.dir).ok_or_else(|| lacks(&folder.dir))?;
        Ok(files.iter().map(|(name, text)| Source::new(name, text)).collect())
    }
}

fn lacks(what: &str) -> Diagnostics {
    Diagnostic::error(format!("The saved plan lacks {what}")).detail("Plan again.").into()
}
