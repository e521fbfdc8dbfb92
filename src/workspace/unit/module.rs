//! Writes out a unit's root module: its `terraform.source`, with the files of the unit's own folder
//! and the generated ones over it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use url::Url;
use walkdir::WalkDir;

use super::{Site, invalid};
use crate::api::{Failure, Reason, Source};
use crate::config::{ModuleSource, Package, RemoteSource, Setting};
use crate::diag::Diagnostic;
use crate::install::{Checkout, Remote};
use crate::lang::functions::clean_path;
use crate::sandbox::{self, CopyRules, SourceDir};
use crate::terragrunt::Unit;
use crate::workspace::files::{File, inside};
use crate::workspace::load::{cannot_write, download_failed};

/// How many bytes of a unit's own folder are copied to its module.
const MAX_COPIED: u64 = 64 << 20;
/// Terragrunt passes null inputs in this file, as a variable of the environment cannot be null.
const NULL_INPUTS: &str = ".terragrunt-null-vars.auto.tfvars.json";

/// Where `terraform.source` leads.
enum Origin {
    /// Folders of the Workspace's own source, from its top: the one that Terragrunt would copy, which
    /// comes before any `//`, and the module's.
    Local {
        copied: String,
        root: String,
    },
    Downloaded(Checkout),
}

/// Returns the module's folder, and its revision if it was downloaded. If `is_touched`, a command may
/// have written to the unit's folder.
pub(super) fn write_out(
    site: &mut Site<'_>,
    unit: &Unit,
    is_touched: bool,
) -> Result<(PathBuf, Option<String>), Failure> {
    let origin = match &unit.source {
        None => Origin::Local { copied: site.files.root.clone(), root: site.files.root.clone() },
        Some(source) => locate(site, source).map_err(|it| it.context(&source.span))?,
    };
    let source = site.directory.source.clone();
    let rules = CopyRules::new(&unit.include_in_copy, &unit.exclude_from_copy);
    let rules = rules.map_err(|why| Reason::InvalidConfiguration.caused_by(why))?;
    // Terragrunt filters what it copies from a folder, and not what it downloads.
    let (package, root, mut files, local_rules) = match &origin {
        Origin::Local { copied, root } => {
            let (mut files, mut rules) = (site.files.all.clone(), rules.clone());
            rules.folder = copied.into();
            files.retain(|name, _| rules.copies(Path::new(name)));
            (source.package(), root, files, Some(rules))
        }
        Origin::Downloaded(it) => (Some(it.dir.as_path()), &it.subdir, BTreeMap::new(), None),
    };
    if is_touched || local_rules.is_none() || *root != site.files.root {
        for (name, file) in unit_files(site.dir, &source, &rules)? {
            files.insert(inside(root, &name, "the unit's file")?, file);
        }
    }
    for generated in &unit.generated {
        let path = inside(root, &generated.path, "the generated file")?;
        let present = match (files.get(&path), package) {
            (Some(file), _) => Some(file.content.clone()),
            (None, _) if local_rules.as_ref().is_some_and(|it| !it.copies(path.as_ref())) => None,
            (None, Some(package)) => start_of(&package.join(&path)),
            (None, None) => None,
        };
        if present.map_or(Ok(true), |present| generated.replaces(&present)).map_err(invalid)? {
            if generated.is_secret {
                site.redactor.add(&generated.contents);
            }
            let content = generated.contents.clone().into_bytes();
            files.insert(path, File { content, secret: generated.is_secret, executable: false });
        }
    }
    let nulls = unit.inputs.iter().filter(|(_, value)| value.is_null());
    let nulls = BTreeMap::from_iter(nulls.map(|(name, _)| (name, ())));
    if !nulls.is_empty() {
        let content = serde_json::json!(nulls).to_string().into_bytes();
        files.insert(inside(root, NULL_INPUTS, "")?, File::new(content, false));
    }
    let top = site.directory.nest(package, &files, local_rules).map_err(cannot_write)?;
    let module = clean_path(&top.join(root));
    source.provide(&module).map_err(cannot_write)?;
    let mut revision = None;
    if let Origin::Downloaded(checkout) = &origin {
        site.directory.retries.extend(checkout.retry.clone());
        revision = Some(checkout.revision.clone());
    }
    let has_own = |it: &Path| it.join(root).is_dir();
    let in_cluster = |name: &String| Path::new(name).starts_with(root);
    if !package.is_some_and(has_own) && !site.files.all.keys().any(in_cluster) {
        let message = format!("terraform.source: the source has no directory {root:?}");
        return Err(Reason::InvalidSpec.because(message));
    }
    Ok((module, revision))
}

fn locate(site: &mut Site<'_>, source: &Setting) -> Result<Origin, Failure> {
    let text = source.value.as_str().unwrap_or_default();
    let refused = |why: String| invalid(Diagnostic::error(format!("terraform.source: {why}")));
    let top = site.directory.source.top().to_owned();
    let local = |path: &str| {
        let path = clean_path(&site.dir.join(path));
        let inner = path.strip_prefix(&top).map(|it| it.to_string_lossy().into_owned());
        inner.map_err(|_| refused("it lies outside the Workspace's source".into()))
    };
    let folders = || {
        let copied = local(text.split("//").next().unwrap_or_default()).unwrap_or_default();
        Ok(Origin::Local { copied, root: local(text)? })
    };
    let is_path = |text: &str| text.starts_with(['.', '/']);
    let since = site.fresh_since;
    if let Some(address) = text.strip_prefix("git::").filter(|it| is_path(it)) {
        // Such an address leads to the repository that the unit itself is in, at another ref.
        let (path, query) = address.split_once('?').unwrap_or((address, ""));
        let (repository, subdir) = path.split_once("//").unwrap_or((path, ""));
        let (Source::Git(git), true) = (&site.spec.source, local(repository)?.is_empty()) else {
            let why = "a git:: path must lead to the top of the Workspace's own Git source";
            return Err(refused(why.into()));
        };
        let named = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "ref");
        let reference = named.map(|(_, name)| name.into_owned()).or(git.r#ref.clone());
        let remote = Remote::Git { url: git.url.clone(), reference };
        let checkout = site.session.check_out(&remote, since).map_err(download_failed)?;
        return Ok(Origin::Downloaded(Checkout { subdir: inside("", subdir, "")?, ..checkout }));
    }
    let (address, version) = match text.strip_prefix("tfr://") {
        Some(address) => registry_address(address),
        None => (text.into(), String::new()),
    };
    let module = match address.parse::<ModuleSource>() {
        Ok(ModuleSource::Remote(RemoteSource { package: Package::Directory(_), .. }))
        | Ok(ModuleSource::Local(_)) => return folders(),
        Ok(module @ ModuleSource::Remote(_)) => module,
        Ok(module) if text.starts_with("tfr://") => module,
        // Terragrunt takes whatever is no URL for a path, even without `./`.
        _ if !text.contains(':') => return folders(),
        Ok(_) => return Err(refused("a registry's address must start with tfr://".into())),
        Err(why) => return Err(refused(why.to_string())),
    };
    let checkout = site.session.check_out_module(&module, &version, since);
    Ok(Origin::Downloaded(checkout.map_err(download_failed)?))
}

/// The module and the version in what follows `tfr://`.
fn registry_address(address: &str) -> (String, String) {
    let url = Url::parse(&format!("tfr://{address}")).ok();
    let version = url.iter().flat_map(Url::query_pairs).find(|(key, _)| key == "version");
    let module = address.split('?').next().unwrap_or_default().trim_start_matches('/');
    (module.into(), version.map(|(_, version)| version.into_owned()).unwrap_or_default())
}

/// The files in the unit's folder that `rules` copy, by their paths from it.
fn unit_files(
    dir: &Path,
    source: &SourceDir,
    rules: &CopyRules,
) -> Result<Vec<(String, File)>, Failure> {
    let (mut files, mut room) = (Vec::new(), MAX_COPIED);
    let is_ours = |entry: &walkdir::DirEntry| entry.file_name() != sandbox::NESTED;
    for entry in WalkDir::new(dir).min_depth(1).into_iter().filter_entry(is_ours) {
        let entry = entry.map_err(|error| cannot_write(error.into()))?;
        let name = entry.relative_path();
        if !rules.copies(name) || entry.file_type().is_dir() {
            continue;
        }
        let file = read(entry.path(), source, &mut room).map_err(|error| {
            let what = format!("cannot copy the unit's file {} to its module", name.display());
            Reason::InvalidConfiguration.caused_by(error).context(what)
        })?;
        files.push((name.to_string_lossy().into_owned(), file));
    }
    Ok(files)
}

fn read(path: &Path, source: &SourceDir, room: &mut u64) -> io::Result<File> {
    let (file, mut content) = (sandbox::open(path, Some(source))?, Vec::new());
    let executable = file.metadata()?.permissions().mode() & 0o100 != 0;
    let size = file.take(*room + 1).read_to_end(&mut content)? as u64;
    let too_large = || io::Error::other(format!("the folder has over {} MiB", MAX_COPIED >> 20));
    *room = room.checked_sub(size).ok_or_else(too_large)?;
    Ok(File { content, secret: sandbox::is_secret(path, Some(source)), executable })
}

/// The first bytes of a package's file, if there is anything at `path`.
fn start_of(path: &Path) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    if path.symlink_metadata().ok()?.is_file() {
        let _ = std::fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start));
    }
    Some(start)
}
