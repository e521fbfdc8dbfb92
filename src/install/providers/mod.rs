//! Choosing a version of each provider, and putting its executable within reach.

mod folder;
mod lock;
mod mirror;
mod registry;

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reqwest::StatusCode;

use super::archive::{self, Format};
use super::cache::Key;
use super::error::{Error, Result};
use super::settings::Origin;
use super::tree::{self, Limits};
use super::{InstalledProvider, Mode, ProviderSelection, Session, hash};
use crate::addr::Provider;
use crate::config::{Constraint, Version};
use crate::diag::{Diagnostic, Diagnostics};
use lock::LockFile;

/// A mirror or a registry to ask, and the provider's address as it is spelled there.
struct Supplier {
    origin: Origin,
    provider: Provider,
}

/// A provider's files on this machine.
enum Package {
    /// In a filesystem mirror, and used where they lie.
    Unpacked(PathBuf),
    /// A cache entry: the files in `files`, and their hashes in `hashes`.
    Cached(PathBuf),
}

impl Session {
    /// Installs each provider but the built-in one. Those that only the state needs belong in
    /// `required` too, without a constraint. It may be called again for more.
    pub fn providers(
        &mut self,
        required: &BTreeMap<Provider, Constraint>,
    ) -> Result<BTreeMap<Provider, InstalledProvider>, Diagnostics> {
        let lock = LockFile::read(&self.root, self.confine.as_deref())?;
        let (mut installed, mut problems) = (BTreeMap::new(), Diagnostics::new());
        for (provider, constraint) in required.iter().filter(|(it, _)| !it.is_builtin()) {
            let summary = || format!("Cannot install provider {}", provider.short());
            let result = self.provider(provider, constraint, &lock);
            if let Some(one) = problems.keep(result.map_err(|error| error.diagnose(summary()))) {
                installed.insert(provider.clone(), one);
            }
        }
        problems.or(installed)
    }

    fn provider(
        &mut self,
        provider: &Provider,
        constraint: &Constraint,
        lock: &LockFile,
    ) -> Result<InstalledProvider> {
        if let Some(folder) = self.installer.settings.dev_overrides.get(provider) {
            let summary = format!("Provider {} is overridden for development", provider.short());
            let detail = format!("It comes from {}, whatever its version.", folder.display());
            self.warnings.push(Diagnostic::warning(summary).detail(detail));
            let (version, executable) = (Version::new(0, 0, 0), executable(folder, provider)?);
            return Ok(InstalledProvider { provider: provider.clone(), version, executable });
        }
        let suppliers = self.suppliers(provider, lock);
        let kept = self.kept(provider, constraint, lock)?;
        // Another registry's build stands in only once the locked one is known to be nowhere.
        let is_locked = |supplier: &Supplier| lock.has_hashes(&supplier.provider);
        let stands_in =
            |supplier: &Supplier| !is_locked(supplier) && suppliers.iter().any(is_locked);
        let at_hand = kept.as_ref().and_then(|kept| {
            let earlier = self.previous.providers.get(provider);
            let is_known = earlier.is_some_and(|it| it.stand_in && it.version == kept.version);
            let mut fitting = suppliers.iter().filter(|supplier| is_known || !stands_in(supplier));
            fitting.find_map(|supplier| Some((supplier, self.at_hand(supplier, &kept.version)?)))
        });
        let (supplier, version, package) = match (at_hand, &kept) {
            (Some((supplier, package)), Some(kept)) => (supplier, kept.version.clone(), package?),
            _ => {
                let (supplier, version) =
                    self.choose(&suppliers, constraint, kept.as_ref().map(|it| &it.version))?;
                let package = self.obtain(supplier, &version)?;
                (supplier, version, package)
            }
        };
        // What is in the cache may have been downloaded for somebody else.
        if supplier.origin == Origin::Registry {
            self.hosts.check_registry(&supplier.provider.host)?;
        }
        if is_locked(supplier) {
            lock.check(&supplier.provider, &version, &self.hashes(&package)?)?;
        }
        let executable = executable(&package.files(), provider)?;
        let constraint = kept.map_or_else(|| constraint.to_string(), |kept| kept.constraint);
        let selection = ProviderSelection {
            version: version.clone(),
            constraint,
            stand_in: stands_in(supplier),
        };
        self.chosen.providers.insert(provider.clone(), selection);
        Ok(InstalledProvider { provider: provider.clone(), version, executable })
    }

    /// The version that the lock file or an earlier run settled on, if that still stands.
    fn kept(
        &self,
        provider: &Provider,
        constraint: &Constraint,
        lock: &LockFile,
    ) -> Result<Option<ProviderSelection>> {
        let text = constraint.to_string();
        if let Some(version) = lock.version(provider, constraint)? {
            return Ok(Some(ProviderSelection { version, constraint: text, stand_in: false }));
        }
        let frozen = self.mode == Mode::Frozen;
        let earlier = self.chosen.providers.get(provider).or(self.previous.providers.get(provider));
        // Losing its last constraint, as when only the state needs it, is no reason to upgrade.
        let stands = |it: &&ProviderSelection| {
            it.constraint == text
                || constraint.is_empty()
                || frozen && constraint.allows(&it.version)
        };
        match earlier.filter(stands) {
            None if frozen => {
                Err(Error::Refused("no fitting version has been chosen; run `furrow init`".into()))
            }
            kept => Ok(kept.cloned()),
        }
    }

    /// Where to ask, in order. Mirrors may keep a public provider under either registry's name.
    fn suppliers(&self, provider: &Provider, lock: &LockFile) -> Vec<Supplier> {
        let on = |host: &str| Provider { host: host.into(), ..provider.clone() };
        let spellings = match provider.is_public() {
            true => vec![on(Provider::TERRAFORM_HOST), on(Provider::OPENTOFU_HOST)],
            false => vec![provider.clone()],
        };
        let mut suppliers = Vec::new();
        for origin in self.origins(provider, &spellings) {
            let skipped = if origin == Origin::Registry { spellings.len() - 1 } else { 0 };
            let supplier = |provider: &Provider| Supplier {
                origin: origin.clone(),
                provider: provider.clone(),
            };
            suppliers.extend(spellings.iter().skip(skipped).map(supplier));
        }
        suppliers.sort_by_key(|supplier| !lock.has_hashes(&supplier.provider));
        suppliers
    }

    fn origins(&self, provider: &Provider, spellings: &[Provider]) -> Vec<Origin> {
        let settings = &self.installer.settings;
        let is_owner = self.access.tenant().is_none();
        if is_owner && !self.previous.plugin_dirs.is_empty() {
            return self
                .previous
                .plugin_dirs
                .iter()
                .map(|it| Origin::Folder(self.root.join(it)))
                .collect();
        }
        if let Some(methods) = &settings.methods {
            return methods
                .iter()
                .filter(|it| it.serves(provider))
                .map(|it| it.origin.clone())
                .collect();
        }
        // A tenant's source may not bring executables of its own.
        let in_root = is_owner.then(|| self.root.join("terraform.d/plugins"));
        let holds =
            |mirror: &PathBuf| spellings.iter().any(|it| !folder::versions(mirror, it).is_empty());
        let folders = in_root.into_iter().chain(settings.implied_mirrors()).filter(holds);
        let folders: Vec<_> = folders.map(Origin::Folder).collect();
        if folders.is_empty() { vec![Origin::Registry] } else { folders }
    }

    /// The `kept` version or else the newest that fits, and the first supplier that has it.
    fn choose<'a>(
        &mut self,
        suppliers: &'a [Supplier],
        constraint: &Constraint,
        kept: Option<&Version>,
    ) -> Result<(&'a Supplier, Version)> {
        let (mut offers, mut denials) = (BTreeMap::new(), BTreeMap::new());
        for supplier in suppliers {
            let versions = match &supplier.origin {
                Origin::Folder(mirror) => Ok(folder::versions(mirror, &supplier.provider)),
                Origin::Mirror(base) => {
                    mirror::versions(self.owners_web(), base, &supplier.provider)
                }
                Origin::Registry => self.registry_versions(&supplier.provider),
            };
            let versions = match versions {
                Err(error) if error.is_not_found() => Vec::new(),
                // A mirror in a bucket answers so for the spelling that it lacks.
                Err(error @ Error::Status { status: StatusCode::FORBIDDEN, .. })
                    if supplier.origin != Origin::Registry =>
                {
                    *denials.entry(supplier.origin.to_string()).or_insert(0) += 1;
                    let spellings =
                        suppliers.iter().filter(|it| it.origin == supplier.origin).count();
                    if denials[&supplier.origin.to_string()] == spellings {
                        return Err(error);
                    }
                    Vec::new()
                }
                versions => versions?,
            };
            for version in versions {
                offers.entry(version).or_insert(supplier);
            }
            if kept.is_some_and(|kept| offers.contains_key(kept)) {
                break;
            }
        }
        let fits =
            |version: &Version| kept.map_or(constraint.allows(version), |kept| kept == version);
        if let Some((version, supplier)) = offers.iter().rev().find(|(version, _)| fits(version)) {
            return Ok((supplier, version.clone()));
        }
        let mut asked: Vec<String> =
            suppliers.iter().map(|supplier| supplier.origin.to_string()).collect();
        asked.dedup();
        let asked = asked.join(" or ");
        Err(Error::Unavailable(match (offers.last_key_value(), kept) {
            _ if suppliers.is_empty() => {
                "no method of provider_installation in the CLI configuration covers it".into()
            }
            (None, _) => format!("no version for {} is in {asked}", platform()),
            (_, Some(kept)) => {
                format!("version {kept}, which is locked or was chosen before, is not in {asked}")
            }
            (Some((newest, _)), None) => {
                format!("no release in {asked} fits \"{constraint}\"; the newest is {newest}")
            }
        }))
    }

    /// The package, if it can be had without the network.
    fn at_hand(&self, supplier: &Supplier, version: &Version) -> Option<Result<Package>> {
        let Origin::Folder(mirror) = &supplier.origin else {
            return self
                .installer
                .cache
                .get(&self.key(supplier, version))
                .map(Package::Cached)
                .map(Ok);
        };
        let path = folder::find(mirror, &supplier.provider, version)?;
        if path.is_dir() {
            return Some(Ok(Package::Unpacked(path)));
        }
        Some(hash::fingerprint(&path).and_then(|fingerprint| {
            let key = Key::new(&["packed provider", &fingerprint]);
            let build = |entry: &Path| unpack(&path, entry, &supplier.provider).map(drop);
            self.installer.cache.get_or_build(&key, build).map(Package::Cached)
        }))
    }

    fn obtain(&self, supplier: &Supplier, version: &Version) -> Result<Package> {
        if let Some(package) = self.at_hand(supplier, version) {
            return package;
        }
        let build = |entry: &Path| match &supplier.origin {
            Origin::Folder(_) => {
                Err(Error::Unavailable(format!("version {version} has left {}", supplier.origin)))
            }
            Origin::Mirror(base) => {
                mirror::download(self.owners_web(), base, &supplier.provider, version, entry)
            }
            Origin::Registry => self.registry_download(&supplier.provider, version, entry),
        };
        self.installer.cache.get_or_build(&self.key(supplier, version), build).map(Package::Cached)
    }

    /// What may have needed credentials is kept for their holder alone.
    fn key(&self, supplier: &Supplier, version: &Version) -> Key {
        let is_open = supplier.provider.is_public() || self.web().keyring.is_empty();
        let holder = match supplier.origin == Origin::Registry && !is_open {
            true => format!("{:?}", self.access.tenant()),
            false => String::new(),
        };
        let [origin, provider, version] =
            [supplier.origin.to_string(), supplier.provider.to_string(), version.to_string()];
        Key::new(&["provider", &holder, &origin, &provider, &version, &platform()])
    }

    /// The package's hashes, one a line. They are worked out once for each content.
    fn hashes(&self, package: &Package) -> Result<String> {
        match package {
            Package::Cached(entry) => {
                fs::read_to_string(entry.join("hashes")).map_err(Error::at(entry))
            }
            Package::Unpacked(folder) => {
                let key = Key::new(&["hash", &hash::fingerprint(folder)?]);
                self.installer.cache.remember(&key, || hash::of_folder(folder))
            }
        }
    }
}

impl Package {
    fn files(&self) -> PathBuf {
        match self {
            Self::Unpacked(folder) => folder.clone(),
            Self::Cached(entry) => entry.join("files"),
        }
    }
}

/// Fills a cache entry from a zip file, and returns its hashes, one a line.
fn unpack(zip: &Path, entry: &Path, provider: &Provider) -> Result<String> {
    let files = entry.join("files");
    archive::unpack(zip, Format::Zip, &files, Limits::PROVIDER)?;
    let executable = executable(&files, provider)?;
    fs::set_permissions(&executable, fs::Permissions::from_mode(0o755))
        .map_err(Error::at(&executable))?;
    let hashes = format!("{}\n{}", hash::of_folder(&files)?, hash::of_zip(zip)?);
    fs::write(entry.join("hashes"), &hashes).map_err(Error::at(entry))?;
    Ok(hashes)
}

fn executable(folder: &Path, provider: &Provider) -> Result<PathBuf> {
    let prefix = format!("terraform-provider-{}", provider.name);
    let is_named = |name: &String| {
        name.strip_prefix(&prefix)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
    };
    let paths = tree::names(folder).into_iter().filter(is_named).map(|name| folder.join(name));
    let path = paths.into_iter().find(|path| path.is_file());
    let path = path.ok_or_else(|| {
        Error::Unavailable(format!("its package holds no executable named {prefix}"))
    })?;
    path.canonicalize().map_err(Error::at(&path))
}

/// This machine's system and architecture, as releases name them.
fn os_and_arch() -> [&'static str; 2] {
    let os = match std::env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let arch = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        other => other,
    };
    [os, arch]
}

fn platform() -> String {
    os_and_arch().join("_")
}
