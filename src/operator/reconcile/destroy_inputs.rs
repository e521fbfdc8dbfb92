//! The inputs that a destroy may find gone.
//!
//! Deleting a namespace takes its Secrets and Modules at once, and the commit that removes a
//! Workspace often removes its folder too. So under `deletionPolicy: Destroy` a copy is kept in the
//! operator's namespace. A destroy uses what is still there, and takes the rest from the copy.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::inputs;
use super::run::Run;
use crate::api::{DeletionPolicy, Failure, Reason};
use crate::install::Remote;
use crate::operator::report::Findings;
use crate::operator::storage::{Blob, OpenRecord, Record};
use crate::workspace::blocking;
use crate::workspace::digest::Digest;
use crate::workspace::fetch::{Content, Data, Fetched};
use crate::workspace::files::inside;
use crate::workspace::inputs::AWS_KEYS;
use crate::workspace::load::Loaded;

/// How many bytes of a Flux artifact are copied.
const MAX_EXCERPT: u64 = 2 << 20;
/// What the digest of the copy is for. Digests are stored, so this word must not change.
const DIGEST_PURPOSE: &str = "keepsake";

#[derive(Serialize, Deserialize)]
struct DestroyInputs {
    /// Its source is pinned to one revision.
    fetched: Fetched,
    /// Flux deletes an artifact together with its source, so the files themselves are kept.
    excerpt: Option<Data>,
}

/// Brings the copy up to date, or deletes it if the deletion policy no longer needs one.
pub async fn keep(run: &Run<'_>, record: &mut OpenRecord, loaded: &Loaded) -> Result<(), Failure> {
    let digest = (run.spec.deletion_policy == DeletionPolicy::Destroy).then(|| {
        let mut digest = Digest::new(&record.key, DIGEST_PURPOSE);
        digest.json(&(&loaded.fetched, &loaded.revision, &loaded.files.root));
        digest.finish()
    });
    if digest == record.destroy_inputs || run.is_leaving {
        return Ok(());
    }
    if digest.is_none() {
        run.cx.blobs.delete(Blob::DestroyInputs, &run.uid).await?;
    } else if run.owned.namespace_is_terminating().await {
        // An optional input may have gone already, so the older copy is the better one.
        return Ok(());
    } else {
        let mut copy = DestroyInputs { fetched: Fetched::clone(&loaded.fetched), excerpt: None };
        if let Some(checkout) = &loaded.checkout {
            copy.fetched.source = Ok(Content::Remote(checkout.pinned.clone()));
            if matches!(checkout.pinned, Remote::Artifact { .. }) {
                let (package, modules) = (checkout.dir.clone(), module_dirs(loaded));
                // A unit reads files all over its source, and one that was left out could go unnoticed.
                let is_whole = loaded.unit.is_some();
                copy.excerpt = blocking(move || excerpt(&package, &modules, is_whole)).await;
            }
        }
        run.cx.blobs.put_json(Blob::DestroyInputs, &run.uid, &copy).await?;
    }
    record.destroy_inputs = digest;
    Ok(())
}

/// Loads the configuration to destroy with.
pub async fn load(
    run: &Run<'_>,
    record: &mut Record,
    found: &mut Findings,
) -> Result<Loaded, Failure> {
    let kept = run.cx.blobs.get_json::<DestroyInputs>(Blob::DestroyInputs, &run.uid).await?;
    let mut fetched = match (inputs::fetch(run, found).await, &kept) {
        // Another namespace's consent may be withdrawn together with the Workspace.
        (Err(failure), Some(kept)) if failure.reason == Reason::NotAllowed => kept.fetched.clone(),
        (fetched, _) => fetched?,
    };
    let mut fallbacks = Vec::new();
    if let Some(DestroyInputs { fetched: kept, excerpt }) = kept {
        for (name, data) in kept.objects {
            fill_in(fetched.objects.entry(name).or_default(), data);
        }
        for (name, outputs) in kept.outputs {
            fill_in(fetched.outputs.entry(name).or_default(), outputs);
        }
        fallbacks.extend(kept.source.into_iter().chain(excerpt.map(Content::Files)));
    }
    let mut fallbacks = fallbacks.into_iter();
    // A mistake inside the files is not among these: the older source might lack a prevent_destroy.
    let gone = [Reason::InputMissing, Reason::InstallFailed, Reason::InvalidSpec];
    loop {
        let loaded = async {
            let downloaded = inputs::download(run, record, fetched.clone(), found).await?;
            inputs::load(run, record, downloaded).await
        };
        match (loaded.await, fallbacks.next()) {
            (Err(failure), Some(source)) if gone.contains(&failure.reason) => {
                fetched.source = Ok(source)
            }
            (loaded, _) => return loaded,
        }
    }
}

/// Adds the keys that have gone. New AWS keys must not meet the session token of the old ones.
fn fill_in<V>(live: &mut BTreeMap<String, V>, mut kept: BTreeMap<String, V>) {
    if live.contains_key(AWS_KEYS[0]) {
        kept.retain(|key, _| !key.starts_with("AWS_"));
    }
    kept.append(live);
    *live = kept;
}

/// The folders of the configuration's modules, from the top of the source.
fn module_dirs(loaded: &Loaded) -> BTreeSet<PathBuf> {
    let modules = loaded.config.modules.values();
    modules
        .flat_map(|module| inside(&loaded.files.root, &module.dir, ""))
        .map(PathBuf::from)
        .collect()
}

/// As many of a package's files as fit, those nearest to a module first. `None` if one that may be
/// configuration does not: without its provider block, a destroy would look in the wrong region.
fn excerpt(package: &Path, modules: &BTreeSet<PathBuf>, must_be_whole: bool) -> Option<Data> {
    let distance = |path: &Path| {
        let is_settings = path.extension().is_some_and(|it| it == "tfvars" || it == "hcl");
        let steps = path.ancestors().skip(1).position(|dir| modules.contains(dir));
        steps.unwrap_or(usize::MAX - usize::from(is_settings))
    };
    let files = WalkDir::new(package).into_iter().flatten().filter(|it| it.path().is_file());
    let mut files: Vec<_> = files.map(|it| (distance(it.relative_path()), it)).collect();
    files.sort_by_key(|(distance, _)| *distance);
    let (mut data, mut room) = (Data::new(), MAX_EXCERPT);
    for (distance, file) in files {
        let name = file.relative_path().to_string_lossy().into_owned();
        let is_configuration =
            [".tf", ".tofu", ".json", ".tfvars"].iter().any(|it| name.ends_with(it));
        match room.checked_sub(std::fs::metadata(file.path()).ok()?.len() + name.len() as u64) {
            Some(left) => room = left,
            None if must_be_whole || distance == 0 && is_configuration => return None,
            None => continue,
        }
        data.insert(name, ByteString(std::fs::read(file.path()).ok()?));
    }
    Some(data)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_excerpt_has_all_of_the_configuration_or_nothing() {
        let package = tempfile::tempdir().unwrap();
        let put = |name: &str, size: u64| {
            let path = package.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::File::create(path).unwrap().set_len(size).unwrap();
        };
        let names = || {
            let data = excerpt(package.path(), &["web".into()].into(), false);
            data.map(|data| data.into_keys().collect::<Vec<_>>().join(" "))
        };
        put("web/main.tf", 10);
        put("web/templates/init.sh", MAX_EXCERPT / 2);
        put("docs/picture.png", MAX_EXCERPT / 2);
        put("prod.tfvars", 10);
        assert_eq!(names().unwrap(), "prod.tfvars web/main.tf web/templates/init.sh");
        put("web/providers.tf", MAX_EXCERPT);
        assert_eq!(names(), None);
    }
}
