//! The files of the source that a plan hands to providers and provisioners by their paths.
//!
//! Furrow cannot have those read an earlier version of a file. So it keeps a digest of each, and a
//! change that nothing else explains is an edit if its resource names a file whose digest has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use crate::addr::{AbsInstance, Mode};
use crate::backend::Context;
use crate::engine::{Evaluation, Plan};
use crate::lang::Expr;
use crate::lang::functions::{clean_path, relative_path};
use crate::sandbox::{self, NESTED, SourceDir};
use crate::value::Value;
use crate::workspace::digest::Digest;

/// How the names of arguments end that may take a folder. In any other, `vpc` or `.` is only a word.
const FOLDER_ARGUMENTS: [&str; 7] =
    ["chart", "context", "dir", "directory", "folder", "path", "source"];
/// Longer text is not a path.
const MAX_PATH: usize = 4096;

/// A Workspace's copy of its source. Its methods block, and its paths start at the root module.
pub(super) struct Source<'a> {
    dir: &'a Path,
    copy: Option<&'a SourceDir>,
    /// The key of the digests.
    key: &'a str,
}

impl<'a> Source<'a> {
    pub fn of(context: &'a Context, key: &'a str) -> Self {
        Self { dir: &context.dir, copy: context.confine.as_deref(), key }
    }

    /// The paths that each instance names. One with a provisioner, and a data source that runs a
    /// program, also names the folders of its module and of the root module.
    pub fn named_by(&self, plan: &Plan) -> BTreeMap<AbsInstance, Vec<String>> {
        let Some(evaluation) = &plan.evaluation else { return BTreeMap::new() };
        let objects = plan.changes.iter().filter(|it| it.address.resource.mode == Mode::Managed);
        let reads = evaluation.reads.iter().map(|(address, read)| (address, &read.arguments));
        let all =
            objects.map(|it| (&it.address, &it.after)).chain(reads).map(|(address, value)| {
                let commands = commands(evaluation, address);
                let words = commands.iter().flatten().flat_map(Value::named_strings).flat_map(
                    |(_, text)| {
                        text.split(|c: char| c.is_whitespace() || "\"'=;&|()<>".contains(c))
                            .map(|it| ("", it))
                    },
                );
                let paths =
                    value.named_strings().chain(words).filter_map(|(name, it)| self.find(name, it));
                let module = evaluation.config.module(&address.module.path());
                let runs = commands.is_some() || &*address.resource.ty == "external";
                let folders =
                    module.filter(|_| runs).into_iter().flat_map(|it| [it.dir.clone(), ".".into()]);
                (address.clone(), Vec::from_iter(paths.chain(folders)))
            });
        all.filter(|(_, paths)| !paths.is_empty()).collect()
    }

    /// A digest of what is at each path that `plan` names.
    pub fn digests(&self, plan: &Plan) -> BTreeMap<String, String> {
        let paths = BTreeSet::from_iter(self.named_by(plan).into_values().flatten());
        paths.into_iter().map(|path| (path.clone(), self.tree_digest(&path))).collect()
    }

    /// A digest of the file that has this `name` in the source's package, or of its absence.
    pub fn file_digest(&self, name: &Path) -> String {
        let mut digest = Digest::new(self.key, "file");
        self.add_content(&mut digest, &self.copy.map_or(self.dir, SourceDir::top).join(name));
        digest.finish()
    }

    /// The path that the `text` of the argument `name` leads to, if the source has something there.
    fn find(&self, name: &str, text: &str) -> Option<String> {
        let text = text.strip_prefix("file://").unwrap_or(text);
        // A pattern stands for the folder that it searches.
        let text = text.split_once('*').map_or(text, |(it, _)| it.trim_end_matches(|c| c != '/'));
        let path = Path::new(text);
        let first = path.components().next().filter(|_| text.len() <= MAX_PATH)?;
        self.dir.join(first).symlink_metadata().ok().filter(|_| name != "output_path")?;
        let has_name = path.components().any(|it| matches!(it, Component::Normal(_)));
        let may_be_folder = has_name && text.contains('/')
            || FOLDER_ARGUMENTS.iter().any(|ending| name.ends_with(ending));
        let real = self.given(&self.dir.join(path)).filter(|it| may_be_folder || it.is_file())?;
        Some(clean_path(&relative_path(self.dir, &real)).to_string_lossy().into_owned())
    }

    /// `path` with its links followed, if something is there that came with the source.
    fn given(&self, path: &Path) -> Option<PathBuf> {
        let real = sandbox::confined(path, self.copy).ok()?;
        self.copy.is_none_or(|copy| !copy.is_generated(&real)).then_some(real)
    }

    fn tree_digest(&self, path: &str) -> String {
        let (mut digest, top) = (Digest::new(self.key, "tree"), self.given(&self.dir.join(path)));
        let is_given = |entry: &walkdir::DirEntry| {
            entry.file_name() != ".terraform"
                && (entry.file_name() != NESTED || entry.depth() == 0)
                && self.copy.is_none_or(|copy| !copy.is_generated(entry.path()))
        };
        let entries =
            top.iter().flat_map(|top| WalkDir::new(top).into_iter().filter_entry(is_given));
        let files = entries.flatten().filter(|entry| !entry.file_type().is_dir());
        for (name, path) in BTreeMap::from_iter(
            files.map(|it| (it.relative_path().to_owned(), it.path().to_owned())),
        ) {
            self.add_content(digest.add(name.as_os_str().as_encoded_bytes()), &path);
        }
        digest.finish()
    }

    /// What cannot be read counts as empty, and as different from an empty file.
    fn add_content(&self, digest: &mut Digest, path: &Path) {
        let Ok(file) = sandbox::open(path, self.copy) else { return };
        loop {
            let mut piece = Vec::new();
            let count = (&file).take(1 << 16).read_to_end(&mut piece).unwrap_or(0);
            digest.add(piece);
            if count == 0 {
                return;
            }
        }
    }
}

/// The settings of the instance's provisioners, if it has any.
fn commands(evaluation: &Evaluation, address: &AbsInstance) -> Option<Vec<Value>> {
    let provisioners = &evaluation.config.resource(&address.config())?.provisioners;
    let site = evaluation.instance(address).filter(|_| !provisioners.is_empty())?;
    let arguments = provisioners.iter().flat_map(|provisioner| provisioner.body.arguments());
    // A command that has an unknown part still shows its other words in how it is written.
    let written = |expr: &Expr| expr.span().text().replace("${path.module}", &site.module.dir);
    Some(arguments.flat_map(|(_, expr)| [site.eval(&expr), written(&expr).into()]).collect())
}
