//! The files from which children take an identity's keys.
//!
//! An SDK reads keys in a profile once, but runs a `credential_process` again whenever what that
//! printed has expired. So the profile names a command that prints a file, which Furrow replaces.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::aws::Keys;

const KEYS: &str = "keys.json";
const PROFILE: &str = "profile";

/// Only Furrow writes here. The folder itself stays, as pooled processes have a rule for it.
pub struct Folder(pub(super) PathBuf);

impl Folder {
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
            self.create_profile()?;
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

    /// The folder is the AWS provider's whole `PATH`, and its `sh` runs one command only. Any other
    /// `credential_process` would let a Workspace run commands without a grant.
    fn create_profile(&self) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let quoted =
            |text: &str| shlex::try_quote(text).map(String::from).map_err(io::Error::other);
        let command = format!("/bin/cat {}", quoted(&self.0.join(KEYS).to_string_lossy())?);
        let shell = format!(
            "#!/bin/sh\n[ \"$2\" = {} ] && exec {command}\n\
             echo 'a Workspace may not have a credential_process' >&2\nexit 126\n",
            quoted(&command)?
        );
        self.put("sh", &shell, 0o700)?;
        self.put(PROFILE, &format!("[default]\ncredential_process = {command}\n"), 0o600)
    }

    fn put(&self, name: &str, text: &str, mode: u32) -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        Ok(draft.into_temp_path().persist(self.0.join(name))?)
    }
}
