//! Which files of a directory are configuration, and reading them.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::source::join_path;
use crate::diag::{Diagnostic, Diagnostics, Source, Span};
use crate::sandbox::{self, SourceDir};

const MAX_FILE_BYTES: u64 = crate::lang::MAX_FILE_SIZE as u64;

/// The first of each pair hides a file of the same stem that has the second.
const EXTENSIONS: [(&str, &str); 2] = [(".tofu", ".tf"), (".tofu.json", ".tf.json")];

/// Reads files by names that are relative to one directory.
#[derive(Clone, Copy)]
pub(super) struct Disk<'a> {
    pub base: &'a Path,
    /// Nothing outside this directory is read, wherever a name or a link leads.
    pub confine: Option<&'a SourceDir>,
}

impl Disk<'_> {
    /// The configuration files of the folder `dir`, by name.
    pub fn module_files(self, dir: &str) -> Result<Vec<Arc<Source>>, Diagnostics> {
        let names = self.list(dir)?;
        let mut problems = Diagnostics::new();
        let files = configuration_files(names.iter().map(String::as_str))
            .filter_map(|name| problems.keep(self.read(&join_path(dir, name))))
            .collect();
        problems.or(files)
    }

    /// The names in the folder `dir` that are not folders themselves.
    pub fn list(self, dir: &str) -> Result<BTreeSet<String>, Diagnostic> {
        let list = || -> io::Result<_> {
            let mut names = BTreeSet::new();
            for entry in std::fs::read_dir(sandbox::confined(&self.base.join(dir), self.confine)?)?
            {
                let entry = entry?;
                if !entry.path().is_dir() {
                    names.insert(entry.file_name().to_string_lossy().into_owned());
                }
            }
            Ok(names)
        };
        list().map_err(|error| unreadable(&format!("the folder {dir}"), &error))
    }

    pub fn read(self, name: &str) -> Result<Arc<Source>, Diagnostic> {
        let mut bytes = Vec::new();
        sandbox::open(&self.base.join(name), self.confine)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| unreadable(name, &error))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err(Diagnostic::error(format!("{name} is too large"))
                .detail(format!("A file may hold {} MiB at most.", MAX_FILE_BYTES >> 20)));
        }
        String::from_utf8(bytes).map(|text| Source::new(name, text)).map_err(|error| {
            // The text is left out, so the place is given without quoting what may be a secret.
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let lines = "\n".repeat(valid.iter().filter(|byte| **byte == b'\n').count());
            let end = lines.len();
            Diagnostic::error(format!("{name} is not UTF-8 text"))
                .detail("Save the file with the encoding UTF-8.")
                .at(&Span::new(&Source::new(name, lines + " "), end..end))
        })
    }
}

/// Reads the HCL file `name`, which is taken from `dir`.
pub fn read_file(
    dir: &Path,
    name: &str,
    confine: Option<&SourceDir>,
) -> Result<Arc<Source>, Diagnostic> {
    let file = Disk { base: dir, confine }.read(name)?;
    check_line_ends(&file).map(|()| file)
}

/// Reads the configuration files in `dir`.
pub fn read_module_files(
    dir: &Path,
    confine: Option<&SourceDir>,
) -> Result<Vec<Arc<Source>>, Diagnostics> {
    Disk { base: dir, confine }.module_files(".")
}

/// Whether `dir` has a configuration file.
pub fn has_module(dir: &Path, confine: Option<&SourceDir>) -> Result<bool, Diagnostic> {
    let names = Disk { base: dir, confine }.list(".")?;
    Ok(configuration_files(names.iter().map(String::as_str)).next().is_some())
}

/// Refuses lines that end in a carriage return alone. To HCL they are one line, so a comment at the
/// top would hide the whole file, and the plan would destroy all that it declares.
pub(super) fn check_line_ends(file: &Arc<Source>) -> Result<(), Diagnostic> {
    let text = file.text.trim();
    if file.name.ends_with(".json") || text.contains('\n') || !text.contains('\r') {
        return Ok(());
    }
    Err(Diagnostic::error(format!("The lines of {} end in a carriage return alone", file.name))
        .detail("Save the file with LF or CRLF line ends."))
}

fn unreadable(what: &str, error: &io::Error) -> Diagnostic {
    let cause = match error.kind() {
        io::ErrorKind::NotFound => "it does not exist".to_owned(),
        _ => error.to_string(),
    };
    Diagnostic::error(format!("Cannot read {what}: {cause}"))
}

/// Those of one folder's `names` that make up its module, in order.
pub(super) fn configuration_files<'a>(
    names: impl IntoIterator<Item = &'a str>,
) -> impl Iterator<Item = &'a str> {
    let names: BTreeSet<&str> = names.into_iter().collect();
    let hidden = |name: &str| {
        EXTENSIONS.iter().any(|(preferred, plain)| {
            name.strip_suffix(plain)
                .is_some_and(|stem| names.contains(&*format!("{stem}{preferred}")))
        })
    };
    let wanted = |name: &&str| !name.starts_with('.') && stem(name).is_some() && !hidden(name);
    names.iter().copied().filter(wanted).collect::<Vec<_>>().into_iter()
}

/// Whether the file's blocks change those of other files.
pub(super) fn is_override(path: &str) -> bool {
    let stem = path.rsplit('/').next().and_then(stem);
    stem.is_some_and(|stem| stem == "override" || stem.ends_with("_override"))
}

fn stem(name: &str) -> Option<&str> {
    EXTENSIONS.iter().flat_map(|(a, b)| [a, b]).find_map(|extension| name.strip_suffix(extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tofu_file_hides_its_twin() {
        let names = "a.tf a.tofu a.tf.json b.tf.json b.tofu.json .c.tf d.tf~ e.tfvars f.tf";
        let found: Vec<_> = configuration_files(names.split(' ')).collect();
        assert_eq!(found, ["a.tf.json", "a.tofu", "b.tofu.json", "f.tf"]);
    }

    #[test]
    fn a_link_may_not_leave_the_confinement() {
        let outer = tempfile::tempdir().unwrap();
        let inner = outer.path().join("source");
        std::fs::create_dir(&inner).unwrap();
        std::fs::write(outer.path().join("other.tf"), "").unwrap();
        std::os::unix::fs::symlink("../other.tf", inner.join("main.tf")).unwrap();
        assert_eq!(Disk { base: &inner, confine: None }.module_files(".").unwrap().len(), 1);
        let source = SourceDir::complete(&inner);
        let refused = Disk { base: &inner, confine: Some(&source) }.module_files(".").unwrap_err();
        assert_eq!(refused[0].summary, "Cannot read main.tf: it lies outside the source");
    }

    #[test]
    fn a_file_past_the_limit_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::File::create(dir.path().join("a.tf")).unwrap().set_len(1 << 30).unwrap();
        let refused = Disk { base: dir.path(), confine: None }.read("a.tf").unwrap_err();
        assert_eq!(refused.summary, "a.tf is too large");
    }
}
