//! The files from which children take an identity's keys.
//!
//! An SDK reads keys in a profile once, but runs a `credential_process` again whenever what that
//! printed has expired. So the profile names a command that prints a file, which Furrow replaces.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sha2::{Digest, Sha256};

use crate::aws::{DEFAULT_PROFILE, Keys};

const KEYS: &str = "keys.json";
const PROFILE: &str = "profile";

/// Only Furrow writes here. The folder itself stays, as pooled processes have a rule for it.
pub struct Folder(pub(super) PathBuf);

/// One profile of a credentials file.
pub(super) struct Section<'a> {
    pub name: &'a str,
    /// The folder that has its keys.
    pub keys: &'a Folder,
    /// Its other lines, such as the region.
    pub settings: &'a [String],
}

impl Folder {
    /// A folder under `dir` that has these profiles, and no keys of its own. Its name follows from
    /// them, so runs with the same profiles share it, and with it their provider processes.
    pub(super) fn of_profiles(dir: &Path, sections: &[Section<'_>]) -> io::Result<Self> {
        let parts = Vec::from_iter(sections.iter().map(|it| (it.name, &it.keys.0, it.settings)));
        let folder = Self(dir.join(hex::encode(Sha256::digest(serde_json::to_vec(&parts)?))));
        if !folder.0.join(PROFILE).exists() {
            folder.write_profiles(sections)?;
        }
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The path of a file that serves as both the SDKs' credentials file and their config file.
    pub fn profile(&self) -> String {
        self.0.join(PROFILE).display().to_string()
    }

    /// Children will ask again after `until`.
    pub(super) fn write(&self, keys: &Keys, until: Timestamp) -> io::Result<()> {
        if !self.0.join(PROFILE).exists() {
            self.write_profiles(&[Section { name: DEFAULT_PROFILE, keys: self, settings: &[] }])?;
        }
        let answer = serde_json::json!({
            "Version": 1,
            "AccessKeyId": keys.access_key,
            "SecretAccessKey": keys.secret_key,
            "SessionToken": keys.token,
            "Expiration": format!("{until:.3}"),
        });
        self.put(KEYS, &answer.to_string(), 0o600)
    }

    pub(super) fn remove_keys(&self) {
        // They are not there if they could not be written.
        let _ = fs::remove_file(self.0.join(KEYS));
    }

    /// The folder is the AWS provider's whole `PATH`, and its `sh` runs these profiles' commands only.
    /// Any other `credential_process` would let a Workspace run commands without a grant.
    fn write_profiles(&self, sections: &[Section<'_>]) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let quoted =
            |text: &str| shlex::try_quote(text).map(String::from).map_err(io::Error::other);
        let (mut shell, mut profiles) = ("#!/bin/sh\n".to_owned(), String::new());
        for Section { name, keys, settings } in sections {
            let command = format!("/bin/cat {}", quoted(&keys.0.join(KEYS).to_string_lossy())?);
            shell += &format!("[ \"$2\" = {} ] && exec {command}\n", quoted(&command)?);
            // A credentials file and a config file each pass over the other's kind of heading.
            let in_config = (*name != DEFAULT_PROFILE).then(|| format!("profile {name}"));
            for heading in in_config.as_deref().into_iter().chain([*name]) {
                profiles += &format!("[{heading}]\ncredential_process = {command}\n");
                profiles.extend(settings.iter().flat_map(|line| [line, "\n"]));
            }
        }
        shell += "echo 'a Workspace may not have a credential_process' >&2\nexit 126\n";
        self.put("sh", &shell, 0o700)?;
        self.put(PROFILE, &profiles, 0o600)
    }

    fn put(&self, name: &str, text: &str, mode: u32) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        Ok(draft.into_temp_path().persist(self.0.join(name))?)
    }
}
