//! What one folder's own files say about it, without a run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::{self, Module, ModuleSource, Root};
use crate::diag::Diagnostics;
use crate::lang::functions::clean_path;
use crate::sandbox::SourceDir;
use crate::terragrunt::{FILE_NAME, Outline};

/// How many lines stand for a folder's content.
const SKETCH_SIZE: usize = 48;

pub struct Folder {
    /// It is absent if the folder has only a `terragrunt.hcl`.
    pub module: Option<Module>,
    pub unit: Option<Outline>,
    /// The type of the backend that its HCL or its Terragrunt names.
    pub backend: Option<String>,
    /// The bucket and the key, if its `backend` block has them as plain text.
    pub state: Option<String>,
    /// The folders of the local modules that it calls or runs, and of the units' files that it includes.
    pub uses: BTreeSet<PathBuf>,
    pub sketch: Sketch,
}

/// A sample of the lines of a folder's configuration, by which it is known again after a rename. It
/// has the lowest hashes, so two folders that share most lines share most of their samples.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sketch(BTreeSet<u32>);

impl Folder {
    pub fn read(source: &Arc<SourceDir>, dir: &Path) -> Result<Self, Diagnostics> {
        let module = read_module(source, dir)?;
        let is_unit = dir.join(FILE_NAME).symlink_metadata().is_ok();
        let unit = is_unit.then(|| Outline::read(source.clone(), dir)).transpose()?;

        let calls = module.iter().flat_map(|it| it.calls.values());
        let sources =
            calls.filter_map(|call| call.source_expr.constant().ok()?.as_str()?.parse().ok());
        let mut uses = BTreeSet::from_iter(sources.filter_map(|source| match source {
            ModuleSource::Local(path) => Some(clean_path(&dir.join(path))),
            _ => None,
        }));
        let run =
            unit.as_ref().and_then(|it| it.source.as_ref()).map(|it| clean_path(&dir.join(it)));
        let run = run.filter(|run| run != dir && run.starts_with(source.top()) && run.is_dir());
        let included = unit.iter().flat_map(|it| &it.includes).filter(|it| it.ends_with(FILE_NAME));
        uses.extend(included.filter_map(|it| it.parent().map(Path::to_owned)).chain(run.clone()));

        let kind_in = |module: &Module| module.backend.as_ref().map(|it| it.kind.to_string());
        let backend = match unit.as_ref().is_some_and(|it| it.has_backend) {
            true => Some("s3".into()),
            false => (module.as_ref().and_then(kind_in))
                .or_else(|| kind_in(&read_module(source, &run?).ok()??)),
        };
        let state = module.as_ref().and_then(|module| {
            let settings = module.constant_backend().ok()??.settings;
            let text = |name: &str| settings.get(name)?.value.as_str();
            Some(format!("{}/{}", text("bucket")?, text("key")?))
        });
        let files = config::read_module_files(dir, Some(source))?;
        let own = unit.iter().flat_map(|it| it.texts.first());
        let sketch =
            Sketch::of(files.iter().map(|it| &it.text).chain(own).flat_map(|it| it.lines()));
        Ok(Self { module, unit, backend, state, uses, sketch })
    }
}

/// As [`Folder::uses`]. A folder that does not parse is taken to use every local `source` in its text, or
/// one mistake would make a root of each module that only it calls.
pub fn uses_of(source: &Arc<SourceDir>, dir: &Path) -> BTreeSet<PathBuf> {
    static SOURCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"source"?\s*[=:]\s*"(\.\.?/[^"]*)""#).expect("it is valid"));
    Folder::read(source, dir).map(|folder| folder.uses).unwrap_or_else(|_| {
        let unit = config::read_file(dir, FILE_NAME, Some(source));
        let files = config::read_module_files(dir, Some(source)).unwrap_or_default();
        let files = Vec::from_iter(files.into_iter().chain(unit));
        let sources = files.iter().flat_map(|file| SOURCE.captures_iter(&file.text));
        sources.map(|found| clean_path(&dir.join(&found[1]))).collect()
    })
}

impl Sketch {
    pub fn of<'a>(lines: impl Iterator<Item = &'a str>) -> Self {
        let lines = lines.map(|line| String::from_iter(line.split_whitespace()));
        let hashes = lines.filter(|line| line.contains(char::is_alphanumeric)).map(|line| {
            let hash = Sha256::digest(line);
            u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]])
        });
        Self(BTreeSet::from_iter(hashes).into_iter().take(SKETCH_SIZE).collect())
    }

    /// How many lines in a hundred of the shorter configuration the other has too.
    pub fn likeness(&self, other: &Self) -> usize {
        // Of a folder that was never sampled, any other may be the continuation.
        if self.0.is_empty() {
            return 100;
        }
        // A full sample says nothing of the hashes above its highest.
        let end = |it: &Self| it.0.last().copied().filter(|_| it.0.len() == SKETCH_SIZE);
        let end = end(self).into_iter().chain(end(other)).min().unwrap_or(u32::MAX);
        let fewest = self.0.range(..=end).count().min(other.0.range(..=end).count());
        100 * self.0.intersection(&other.0).count() / fewest.max(1)
    }
}

fn read_module(source: &Arc<SourceDir>, dir: &Path) -> Result<Option<Module>, Diagnostics> {
    let options =
        config::Options { dir: dir.into(), confine: Some(source.clone()), ..Default::default() };
    Root::read(options).map(|root| (!root.is_empty()).then_some(root.module))
}
