//! Functions on paths and files. Every path that is opened goes through [`confined`].

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use walkdir::WalkDir;

use super::call::{Call, Failure, Function, Result, STRING, function, wrong};
use super::glob;
use crate::sandbox::{self, Extent, Withheld, confined};
use crate::value::{Marks, Type, Value};

const MAX_FILE_BYTES: u64 = 128 << 20;
/// How many files and folders one `fileset` may look at.
const MAX_VISITED: usize = 1_000_000;
/// What a link to a folder counts for. Each is resolved, and compared with every folder above it.
const LINK_VISITS: usize = 100;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("abspath", [STRING], Type::String, |call| {
            Ok(text(&absolute(call, Path::new(call.str(0)))?))
        }),
        function("basename", [STRING], Type::String, |call| {
            let last = call.str(0).rsplit('/').find(|part| !part.is_empty());
            Ok(last.unwrap_or(if call.str(0).is_empty() { "." } else { "/" }).into())
        }),
        function("dirname", [STRING], Type::String, |call| {
            let folder = call.str(0).trim_end_matches(|it| it != '/');
            Ok(text(&clean_path(Path::new(folder))))
        }),
        function("file", [STRING], Type::String, |call| marked(call, read_text(call)?)),
        function("filebase64", [STRING], Type::String, |call| {
            marked(call, STANDARD.encode(read(call)?))
        }),
        function("fileexists", [STRING], Type::Bool, |call| {
            match regular_file(call, &named(call)?) {
                Ok(_) => Ok(true.into()),
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(false.into()),
                Err(error) => Err(unreadable(call, error)),
            }
        }),
        function("fileset", [STRING, STRING], Type::set(Type::String), file_set),
        function("pathexpand", [STRING], Type::String, |call| Ok(text(&expand_home(call)?))),
    ]
}

/// Opens the file that the first argument names.
pub(super) fn open(call: &Call) -> Result<File> {
    let open = |path: PathBuf| sandbox::open(&path, call.context.confine.as_deref());
    regular_file(call, &named(call)?).and_then(open).map_err(|error| unreadable(call, error))
}

/// What was made of that file, marked if the file came from a Secret.
pub(super) fn marked(call: &Call, made: impl Into<Value>) -> Result {
    let is_secret = sandbox::is_secret(&named(call)?, call.context.confine.as_deref());
    Ok(made.into().with_marks(if is_secret { Marks::SECRET } else { Marks::empty() }))
}

pub(super) fn unreadable(call: &Call, error: io::Error) -> Failure {
    let failure = wrong(0, "Cannot read the file");
    match error.kind() {
        ErrorKind::NotFound => failure.because(format_args!(
            "{} does not exist. It must be there before the run starts",
            call[0]
        )),
        _ => failure.because(format_args!("{}: {error}", call[0])),
    }
}

pub(super) fn read_text(call: &Call) -> Result<String> {
    String::from_utf8(read(call)?)
        .map_err(|_| wrong(0, "The file is not UTF-8 text; filebase64 reads any").because(&call[0]))
}

fn read(call: &Call) -> Result<Vec<u8>> {
    let (file, mut bytes) = (open(call)?, Vec::new());
    if file.metadata().is_ok_and(|about| about.len() > MAX_FILE_BYTES) {
        let limit = format!("The file is over the limit of {} MiB", MAX_FILE_BYTES >> 20);
        return Err(wrong(0, limit).because(&call[0]));
    }
    file.take(2 * MAX_FILE_BYTES).read_to_end(&mut bytes).map_err(|it| unreadable(call, it))?;
    Ok(bytes)
}

/// A pipe or a device might never end.
fn regular_file(call: &Call, path: &Path) -> io::Result<PathBuf> {
    let path = confined(path, call.context.confine.as_deref())?;
    match path.metadata()? {
        about if about.is_file() => Ok(path),
        about if about.is_dir() => Err(io::Error::other("it is a folder")),
        _ => Err(io::Error::other("it is not a regular file")),
    }
}

fn named(call: &Call) -> Result<PathBuf> {
    absolute(call, &expand_home(call)?)
}

fn absolute(call: &Call, path: &Path) -> Result<PathBuf> {
    let whole = std::path::absolute(Path::new(".").join(&call.context.dir).join(path));
    Ok(clean_path(
        &whole.map_err(|error| wrong(0, "The path has no absolute form").because(error))?,
    ))
}

fn expand_home(call: &Call) -> Result<PathBuf> {
    match call.str(0).strip_prefix('~') {
        None => Ok(call.str(0).into()),
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            let home = std::env::home_dir().ok_or_else(|| wrong(0, "There is no home folder"))?;
            Ok(clean_path(&home.join(rest.trim_start_matches('/'))))
        }
        Some(_) => Err(wrong(0, "~ can stand only for this user's home folder")),
    }
}

/// The shortest spelling of a path, found without looking at the disk.
pub fn clean_path(path: &Path) -> PathBuf {
    let mut parts = Vec::new();
    for part in path.components() {
        match (part, parts.last()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    if parts.is_empty() { ".".into() } else { parts.iter().collect() }
}

/// The way from one clean, absolute path to another.
pub fn relative_path(from: &Path, to: &Path) -> PathBuf {
    let shared = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(to.components().skip(shared)).collect()
}

fn text(path: &Path) -> Value {
    path.to_string_lossy().as_ref().into()
}

fn file_set(call: &Call) -> Result {
    let base = absolute(call, Path::new(call.str(0)))?;
    // The search starts in the deepest folder that the pattern names outright.
    let pattern = clean_path(Path::new(call.str(1).trim_start_matches('/')));
    let pattern = format!("./{}", pattern.display());
    let fixed = pattern.split(glob::SPECIAL).next().unwrap_or_default();
    let (folder, pattern) = pattern.split_at(fixed.trim_end_matches(|it| it != '/').len());
    let start = clean_path(&base.join(folder));
    let matcher =
        glob::compile(pattern).ok_or_else(|| call.refuse(1, "The pattern is not valid"))?;
    let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };

    let check = |path: &Path| match confined(path, call.context.confine.as_deref()) {
        Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Other) => {
            let path = relative_path(&base, path);
            Err(wrong(0, "Cannot search there").because(format_args!("{}: {error}", text(&path))))
        }
        _ => Ok(()),
    };
    call.context.confine.iter().for_each(|source| source.note_read(&start, Extent::Tree));
    check(&start)?;
    let may_enter = |folder: &Path| {
        let parts = pattern.split('/').take_while(|part| !part.contains("**"));
        parts.zip(folder).all(|(part, name)| {
            glob::compile(part).is_none_or(|it| it.is_match(&name.to_string_lossy()))
        })
    };
    let (mut found, mut visited) = (Vec::new(), 0);
    let walk = WalkDir::new(&start).min_depth(1).max_depth(depth).follow_links(true);
    for entry in walk {
        let is_plain =
            entry.as_ref().is_ok_and(|it| !it.path_is_symlink() || it.file_type().is_file());
        visited += if is_plain { 1 } else { LINK_VISITS };
        if visited > MAX_VISITED {
            return Err(wrong(
                1,
                format!(
                    "A search may look at {MAX_VISITED} files at most, \
                 and a link to a folder counts as {LINK_VISITS}"
                ),
            ));
        }
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                // A withheld entry may stand for a file that matches, or for a folder with such files.
                let name = error.path().map(|path| (path, relative_path(&start, path)));
                if let Some((path, name)) = name
                    && let Some(withheld) = Withheld::on_the_way_to(path)
                    && (matcher.is_match(&name.to_string_lossy())
                        || name.iter().count() < depth && !withheld.is_file() && may_enter(&name))
                {
                    check(path)?;
                }
                // Any other link that leads nowhere or in a circle does not match.
                continue;
            }
        };
        let matches = entry.file_type().is_file()
            && matcher.is_match(&relative_path(&start, entry.path()).to_string_lossy());
        let entered = entry.file_type().is_dir() && entry.depth() < depth;
        if entry.path_is_symlink() && (matches || entered) {
            check(entry.path())?;
        }
        if matches {
            found.push(text(&relative_path(&base, entry.path())));
        }
    }
    Ok(Value::set(Type::String, found))
}
