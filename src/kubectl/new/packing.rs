//! How each file travels: in the Workspace, in a ConfigMap, in a Secret, or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use super::folder::{Folder, Need, is_configuration, is_tfvars, name};
use crate::config::read_settings;
use crate::kubectl::{Error, Result, terminal};
use crate::value::Value;

/// `kubectl apply` copies an object into its annotations, which hold 256 KiB.
const MAX_APPLIED: usize = 250 << 10;
/// With its status and its managed fields, an object must fit a request to etcd.
const MAX_STORED: usize = 1 << 20;

#[derive(Default)]
pub struct Packed {
    pub texts: BTreeMap<PathBuf, String>,
    /// By directory and name.
    pub binaries: BTreeMap<PathBuf, BTreeMap<String, Vec<u8>>>,
    /// Names, by directory. Their content is for the user to put in a Secret.
    pub secrets: BTreeMap<PathBuf, Vec<String>>,
}

impl Packed {
    /// Warns of each file that it leaves out.
    pub fn pack(folder: &Folder) -> Result<Self> {
        let mut packed = Self::default();
        for (path, need) in &folder.files {
            let is_huge = fs::metadata(path).is_ok_and(|it| it.len() > MAX_STORED as u64);
            if is_huge && is_configuration(path) {
                return Err(too_large(&format!("{} is", folder.way_to(path))));
            } else if is_huge {
                leave_out(folder, path, "it is too large for a manifest");
            } else if let Err(why) = packed.add(folder, path, *need) {
                leave_out(folder, path, &why);
            }
        }
        let mut size: usize = packed.texts.iter().map(weight).sum();
        let spare = packed.texts.iter().filter(|(path, _)| folder.files[*path] == Need::Possible);
        let mut spare: Vec<_> = spare.map(|file| (weight(file), file.0.clone())).collect();
        spare.sort();
        while size > MAX_APPLIED
            && let Some((weight, path)) = spare.pop()
        {
            leave_out(folder, &path, "there is no room for it, and nothing names it");
            packed.texts.remove(&path);
            size -= weight;
        }
        let in_base64 =
            |files: &BTreeMap<_, Vec<u8>>| files.values().map(|it| it.len() / 3 * 4).sum();
        let largest = packed.binaries.values().map(in_base64).fold(size, usize::max);
        if largest > MAX_STORED {
            return Err(too_large("the files together are"));
        }
        if largest > MAX_APPLIED {
            terminal::warn("at this size the manifest needs `kubectl apply --server-side`");
        }
        Ok(packed)
    }

    /// The error says why the file is left out.
    fn add(&mut self, folder: &Folder, path: &Path, need: Need) -> Result<(), String> {
        if need == Need::Possible && is_tfvars(path) {
            return Err("no --var-file names it".into());
        }
        let content = fs::read(path).map_err(|error| error.to_string())?;
        warn_of_mode(folder, path, &content);
        let text = std::str::from_utf8(&content).ok().filter(|text| !text.contains('\0'));
        let is_secret = looks_secret(folder, path, text.unwrap_or_default());
        if let Some(text) = text.filter(|_| !is_secret || is_configuration(path)) {
            if is_secret {
                let file = folder.way_to(path);
                terminal::warn(format_args!("{file} seems to hold a key, and is in the manifest"));
            }
            self.texts.insert(path.into(), text.into());
            return Ok(());
        }
        let (dir, key) = (path.parent().unwrap_or(path).to_owned(), name(path).into_owned());
        let is_key = key.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        match (is_secret, need == Need::Certain && is_key) {
            (true, true) => self.secrets.entry(dir).or_default().push(key),
            (false, true) => drop(self.binaries.entry(dir).or_default().insert(key, content)),
            (true, false) => return Err("it looks secret".into()),
            (false, false) => return Err("it is binary".into()),
        }
        Ok(())
    }
}

fn too_large(what: &str) -> Error {
    Error::new(format!("{what} over the 1 MiB that an object holds; use spec.source.git"))
}

/// A manifest holds no modes: the operator makes a file executable if it starts with `#!`.
fn warn_of_mode(folder: &Folder, path: &Path, content: &[u8]) {
    let is_executable = fs::metadata(path).is_ok_and(|it| it.mode() & 0o100 != 0);
    if is_executable != content.starts_with(b"#!") {
        let change = match is_executable {
            true => "will not be executable, as it does not start with #!",
            false => "will be executable, as it starts with #!",
        };
        terminal::warn(format_args!(
            "{} {change}. The hash of a zip that holds it will change, unless archive_file sets \
             output_file_mode. A Git source keeps the mode",
            folder.way_to(path)
        ));
    }
}

fn leave_out(folder: &Folder, path: &Path, why: &str) {
    let harm =
        if folder.files[path] == Need::Certain { ". The module seems to need it" } else { "" };
    terminal::warn(format_args!("{} is left out: {why}{harm}", folder.way_to(path)));
}

/// Roughly what a file adds to an object's JSON, in which Go escapes some characters more.
fn weight((path, text): (&PathBuf, &String)) -> usize {
    let escaped = 5 * text.matches(['<', '>', '&']).count();
    path.as_os_str().len() + serde_json::Value::from(text.as_str()).to_string().len() + escaped
}

fn looks_secret(folder: &Folder, path: &Path, text: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^-----BEGIN [A-Z ]*PRIVATE KEY-----\r?\n[\w+/]|\bA[KS]IA[A-Z0-9]{16}\b")
            .expect("it is valid")
    });
    let (dir, name) = (path.parent().unwrap_or(path), name(path));
    let variables = &folder.modules[&folder.root].variables;
    let sets_secret = || {
        read_settings(dir, &name, None).unwrap_or_default().iter().any(|(name, setting)| {
            let is_hidden = variables.get(name).is_some_and(|it| it.sensitive || it.ephemeral);
            is_hidden || is_password(name, &setting.value)
        })
    };
    let is_env = name == ".env" || name.starts_with(".env.");
    is_env
        || KEY.is_match(text)
        || (is_tfvars(path) || name.ends_with(".hcl") || name.ends_with(".tfbackend"))
            && sets_secret()
}

/// Whether `value`, or a part of it, is text under a name such as `db_password`.
fn is_password(name: &str, value: &Value) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let words =
            "pass(word|wd|phrase)?|secret|token|(private|api|access|secret)_?key|credential";
        Regex::new(&format!("(?i)({words})s?$")).expect("it is valid")
    });
    let is_telling = NAME.is_match(name);
    match value.as_str() {
        Some(text) => is_telling && !text.is_empty(),
        None => value.steps().any(|(step, part)| {
            is_password(step.name().filter(|_| !is_telling).map_or(name, |key| key), part)
        }),
    }
}
