//! Refuses a block that would have its provider read a [`Withheld`] entry.
//!
//! The read itself would fail too, but only in the apply, and without saying why.

use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use walkdir::WalkDir;

use super::Directory;
use super::directory::is_official;
use crate::addr;
use crate::sandbox::{self, Extent, SourceDir, Withheld};
use crate::value::Value;

/// How the names of arguments end that take the path of a file to read.
const FILE_ARGUMENTS: [&str; 5] = ["source", "file", "filename", "dir", "chart"];

pub(super) fn check(
    directory: &Directory,
    provider: &addr::Provider,
    values: &[&Value],
) -> io::Result<()> {
    let root = match directory {
        Directory::Disposable { root, .. } => Some(&**root),
        Directory::Lasting(_) => None,
    };
    let texts = |name: &'static str| values.iter().filter_map(move |it| it.get(name));
    let paths = |name| texts(name).filter_map(|it| Some(directory.path().join(it.as_str()?)));
    let mut read = Vec::new();
    if is_official(provider, &["archive"]) {
        paths("output_path").try_for_each(|path| make_way(&path, root))?;
        let excludes = texts("excludes").flat_map(Value::children).filter_map(Value::as_str);
        let excludes = excludes.map(|it| GlobBuilder::new(it).literal_separator(true).build());
        let excludes = GlobSet::new(excludes.flatten()).map_err(io::Error::other)?;
        root.inspect(|root| paths("source_dir").for_each(|it| root.note_read(&it, Extent::Tree)));
        let packed = paths("source_dir").filter_map(|dir| sandbox::confined(&dir, root).ok());
        read.extend(packed.flat_map(|dir| links_in(&dir, &excludes)));
    }
    // Outside the operator, only downloaded modules have such entries.
    let is_path = |text: &&str| match root {
        Some(_) => directory.provide_named_by([*text].into_iter()),
        None => text.starts_with(".terraform/"),
    };
    read.extend(file_names(values).filter(is_path).map(|text| directory.path().join(text)));
    read.iter().try_for_each(|path| sandbox::check_not_withheld(path, root))
}

/// Removes a file in Git LFS that is about to be written over, so that nobody needs its content.
fn make_way(path: &Path, root: Option<&SourceDir>) -> io::Result<()> {
    let Some(root) = root else { return Ok(()) };
    root.provide(path)?;
    match Withheld::on_the_way_to(path) {
        Some(it) if it.is_file() => sandbox::remove_inside(root.top(), path),
        _ => Ok(()),
    }
}

fn links_in(dir: &Path, excludes: &GlobSet) -> Vec<PathBuf> {
    let walk = WalkDir::new(dir).min_depth(1).into_iter();
    let packed = walk.filter_entry(|entry| !excludes.is_match(entry.relative_path())).flatten();
    packed.filter(|entry| entry.path_is_symlink()).map(|entry| entry.path().to_owned()).collect()
}

/// The strings that start as a path does, or that are in an argument which takes a file. Any other,
/// such as the key of an object in S3, has a file's name only by chance.
fn file_names<'a>(values: &[&'a Value]) -> impl Iterator<Item = &'a str> {
    values.iter().flat_map(|value| value.named_strings()).filter_map(|(name, text)| {
        let takes_file = FILE_ARGUMENTS.iter().any(|ending| name.ends_with(ending));
        (takes_file || text.starts_with(['.', '/'])).then_some(text)
    })
}
