//! Decides in which directory a call must be made.
//!
//! A provider resolves relative paths against the directory it started in. One that only ever reads
//! files behaves alike in an empty directory and in the source, as long as it is handed nothing
//! that leads into the source. That is checked for each call, so files made during a run count.

use std::cell::LazyCell;
use std::path::{Component, Path};

use rustix::fs::{AtFlags, FileType, Mode, OFlags, open, statat};

use super::Directory;
use crate::addr;
use crate::sandbox::Extent;
use crate::value::Value;

/// Providers that write no file and run no program, and read a file only if an argument or a
/// variable names it. Nothing is assumed of any other provider.
const READ_ONLY: [&str; 7] = ["aws", "cloudinit", "http", "null", "random", "time", "tls"];

/// Longer text is not a path.
const PATH_LIMIT: usize = 4096;

pub(super) fn only_reads_files(provider: &addr::Provider) -> bool {
    is_official(provider, &READ_ONLY)
}

pub(super) fn is_official(provider: &addr::Provider, names: &[&str]) -> bool {
    provider.is_public() && &*provider.namespace == "hashicorp" && names.contains(&&*provider.name)
}

impl Directory {
    /// The root module's directory.
    pub fn path(&self) -> &Path {
        match self {
            Self::Lasting(dir) | Self::Disposable { dir, .. } => dir,
        }
    }

    /// Has the whole source provided, unless `provider` reads only the files that it is told to.
    pub(super) fn provide_for(&self, provider: &addr::Provider) {
        if !only_reads_files(provider) && !is_official(provider, &["archive"]) {
            self.provide_all();
        }
    }

    /// Nobody can tell what is then read. The root module's folder is taken for that.
    pub(super) fn provide_all(&self) {
        if let Self::Disposable { root, dir } = self {
            root.note_read(dir, Extent::Tree);
            // The source remembers a failure, and the engine checks for one.
            let _ = root.provide_all();
        }
    }

    /// As [`Self::provide_named_by`], for the strings in `values`.
    pub(super) fn provide_named_in(&self, values: &[&Value]) -> bool {
        self.provide_named_by(texts_in(values))
    }

    /// Has the source provide each file that one of `texts` might name, and says whether any might.
    ///
    /// Only the first part of a relative path has to exist. So every path that is built on
    /// `path.module` or `path.root` counts, whether or not its file is there yet.
    pub(super) fn provide_named_by<'a>(&self, texts: impl Iterator<Item = &'a str>) -> bool {
        let Self::Disposable { root, dir } = self else { return false };
        // Nearly every string is looked up, so the folder is opened once for all of them.
        let opened =
            LazyCell::new(|| open(dir, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()));
        let leads_into_source = |path: &&Path| {
            let mut parts = path.components();
            match parts.next().filter(|_| path.as_os_str().len() <= PATH_LIMIT) {
                None => false,
                Some(Component::Normal(first)) => {
                    // In doubt, the call runs in the source: that is slower, but never wrong.
                    let Ok(dir) = &*opened else { return true };
                    // A folder's name alone, such as `vpc`, is far more likely a word than a path.
                    statat(dir, first, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|it| {
                        !FileType::from_raw_mode(it.st_mode).is_dir() || parts.next().is_some()
                    })
                }
                Some(Component::CurDir | Component::ParentDir) => true,
                Some(Component::RootDir | Component::Prefix(_)) => path.starts_with(root.top()),
            }
        };
        let paths = texts.map(|text| Path::new(text.strip_prefix("file://").unwrap_or(text)));
        let named = Vec::from_iter(paths.filter(leads_into_source));
        for path in named.iter().map(|path| dir.join(path)) {
            root.note_read(&path, Extent::Tree);
            // The source remembers a failure, and the engine checks for one.
            let _ = root.provide(&path);
        }
        !named.is_empty()
    }
}

fn texts_in<'a>(values: &[&'a Value]) -> impl Iterator<Item = &'a str> + use<'a> {
    let mut pending = values.to_vec();
    let parts = std::iter::from_fn(move || {
        let part = pending.pop()?;
        pending.extend(part.children());
        Some(part)
    });
    parts.filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_leads_into_the_source_counts() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("prod");
        std::fs::create_dir_all(dir.join("modules")).unwrap();
        std::fs::write(dir.join("코드.zip"), "").unwrap();
        let inside = root.path().join("key.pem").display().to_string();
        let source =
            Directory::Disposable { root: crate::sandbox::SourceDir::complete(root.path()), dir };

        for text in
            [".", "./new", "../key", "코드.zip", "file://코드.zip", "modules/a/new", &inside]
        {
            let nested = Value::object([("tags", Value::strings([text]))]);
            assert!(source.provide_named_in(&[&nested]), "{text}");
        }
        for text in
            ["", "/", "/service/", "10.0.0.0/16", "web", "modules", "https://example.com/.", "a\0b"]
        {
            assert!(!source.provide_named_in(&[&Value::string(text)]), "{text}");
        }
    }

    #[test]
    fn a_namesake_of_a_known_provider_is_not_trusted() {
        let trusted = |source: &str| only_reads_files(&source.parse().unwrap());
        assert!(trusted("aws") && trusted("registry.opentofu.org/hashicorp/tls"));
        assert!(!trusted("local") && !trusted("acme/aws") && !trusted("example.com/hashicorp/aws"));
    }
}
