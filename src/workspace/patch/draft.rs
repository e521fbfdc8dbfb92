//! The edits that have been made so far, and the files that they can be made in.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use similar::{Algorithm, ChangeTag, capture_diff_slices, group_diff_ops};

use super::edit::Edit;
use super::splice;
use crate::diag::Source;
use crate::lang::functions::clean_path;
use crate::value::{Marks, json};
use crate::workspace::fetch::Data;
use crate::workspace::load::Loaded;
use crate::workspace::redact::Redactor;

#[derive(Clone, Default, PartialEq)]
pub struct Draft {
    /// The new text of each file, by its path from the source's top.
    pub files: BTreeMap<String, String>,
    /// The new values in `spec.vars`.
    pub vars: BTreeMap<String, serde_json::Value>,
}

/// The source's files before any edit.
pub enum Originals {
    /// A checkout, by its canonical path.
    Folder(PathBuf),
    InCluster(Data),
    /// The source is somebody else's, such as a registry's module.
    Foreign,
}

/// Makes further edits to a draft.
pub struct Editor<'a> {
    pub originals: &'a Originals,
    pub draft: &'a Draft,
    /// The configuration as it was loaded with the draft.
    pub loaded: &'a Loaded,
    pub may_set_vars: bool,
}

impl Editor<'_> {
    /// The draft with `edit` made, and the place of the edit. It is `None` if the edit cannot be made,
    /// or would write a secret.
    pub fn apply(&self, edit: &Edit) -> Option<(Draft, String)> {
        let (mut draft, mut places) = (self.draft.clone(), Vec::new());
        if edit.splices.iter().any(|it| self.loaded.redactor.finds(&it.text, Marks::all())) {
            return None;
        }
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for splice in &edit.splices {
            by_file.entry(self.name_of(splice.span.source())?).or_default().push(splice);
        }
        for (name, splices) in by_file {
            let first = splices[0].span.clone();
            places.push(format!("{name}:{}", first.position().0));
            draft.files.insert(name, splice::apply(&first.source().text, splices)?);
        }
        for (name, value) in &edit.vars {
            places.push(format!("spec.vars.{name}"));
            let value = serde_json::from_str(&json::encode_plain(value).ok()?).ok()?;
            draft.vars.insert(name.to_string(), value);
        }
        (draft != *self.draft).then(|| (draft, places.join(" and ")))
    }

    /// The path from the source's top of the file that was parsed as `source`, with links followed.
    /// It is `None` for a file that was downloaded, generated or added by the manifest.
    pub fn name_of(&self, source: &Source) -> Option<String> {
        let Loaded { directory, context, files, .. } = self.loaded;
        // A name starts at the root module, at a Terragrunt unit, or at the top.
        let starts =
            [directory.source.name_of(&context.dir), Some(files.root.as_ref()), Some("".as_ref())];
        starts.into_iter().flatten().find_map(|start| {
            let name = self.originals.resolve(&clean_path(&start.join(&source.name)))?;
            let text =
                self.draft.files.get(&name).cloned().or_else(|| self.originals.text(&name))?;
            (text == source.text).then_some(name)
        })
    }
}

impl Originals {
    fn resolve(&self, name: &Path) -> Option<String> {
        let name = match self {
            Self::Folder(top) => {
                top.join(name).canonicalize().ok()?.strip_prefix(top).ok()?.to_owned()
            }
            Self::InCluster(files) => {
                files.keys().find(|it| clean_path(it.as_ref()) == name)?.into()
            }
            Self::Foreign => return None,
        };
        let is_download = name.iter().any(|part| part == ".terraform");
        name.to_str().filter(|_| !is_download).map(String::from)
    }

    fn text(&self, name: &str) -> Option<String> {
        match self {
            Self::Folder(top) => fs::read_to_string(top.join(name)).ok(),
            Self::InCluster(files) => String::from_utf8(files.get(name)?.0.clone()).ok(),
            Self::Foreign => None,
        }
    }
}

impl Draft {
    /// The edits to files, for `git apply`. Fewer lines of context are given where more would show a
    /// secret that is written in the file.
    pub fn diff(&self, originals: &Originals, redactor: &Redactor) -> String {
        let diff = |(name, new): (&String, &String)| {
            let old = originals.text(name).unwrap_or_default();
            let mut wide = [3, 2].into_iter().map(|context| unified(name, &old, new, context));
            wide.find(|it| !redactor.finds(it, Marks::all()))
                .unwrap_or_else(|| unified(name, &old, new, 1))
        };
        self.files.iter().map(diff).collect()
    }
}

/// Only a line feed ends a line, as in Git.
fn unified(name: &str, old: &str, new: &str, context: usize) -> String {
    let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut hunks = String::new();
    for group in group_diff_ops(capture_diff_slices(Algorithm::Patience, &old, &new), context) {
        let changes = Vec::from_iter(group.iter().flat_map(|it| it.iter_changes(&old, &new)));
        let range = |indexes: Vec<usize>| {
            format!("{},{}", indexes.first().map_or(0, |it| it + 1), indexes.len())
        };
        let from = range(changes.iter().filter_map(|it| it.old_index()).collect());
        let to = range(changes.iter().filter_map(|it| it.new_index()).collect());
        hunks += &format!("@@ -{from} +{to} @@\n");
        for change in changes {
            hunks.push(match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            });
            hunks += change.value();
            if !change.value().ends_with('\n') {
                hunks += "\n\\ No newline at end of file\n";
            }
        }
    }
    let header = |side: &str| match format!("{side}/{name}") {
        path if path.contains(['"', '\\', '\t', '\n']) => serde_json::Value::from(path).to_string(),
        path if path.contains(' ') => path + "\t",
        path => path,
    };
    if hunks.is_empty() {
        hunks
    } else {
        format!("--- {}\n+++ {}\n{hunks}", header("a"), header("b"))
    }
}
