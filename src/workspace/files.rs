//! The files that a run writes out from memory, and the paths that a manifest may give.

use std::collections::BTreeMap;

use super::fetch::{Data, Fetched};
use super::references::{Kind, Reference};
use crate::api::{Failure, Reason, WorkspaceSpec};

pub struct Files {
    /// By clean path from the top of the source.
    pub all: BTreeMap<String, File>,
    /// The root module's directory, as such a path. Empty at the top.
    pub root: String,
}

#[derive(Clone)]
pub struct File {
    pub content: Vec<u8>,
    pub secret: bool,
    pub executable: bool,
}

impl File {
    /// A manifest has no other way to mark a script than its first line.
    pub fn new(content: Vec<u8>, secret: bool) -> Self {
        Self { executable: content.starts_with(b"#!"), content, secret }
    }
}

impl Files {
    /// Those of `source` and of `spec.filesFrom`. `spec.path` starts at the folder `top`.
    pub fn new(
        spec: &WorkspaceSpec,
        namespace: &str,
        fetched: &Fetched,
        source: &Data,
        top: &str,
    ) -> Result<Self, Failure> {
        let root = inside(top, spec.path.as_deref().unwrap_or_default(), "spec.path")?;
        let mut files = Self { all: BTreeMap::new(), root };
        for (name, content) in source {
            let file = File::new(content.0.clone(), false);
            files.add(inside("", name, "the source's file")?, file)?;
        }
        for entry in &spec.files_from {
            let (origin, optional) = Reference::of_data(&entry.from, namespace);
            let path = entry.path.as_deref().unwrap_or_default();
            let dir = inside(&files.root, path, "spec.filesFrom: the path")?;
            for (key, content) in fetched.data(&origin, optional)? {
                let file = File::new(content.0.clone(), origin.kind == Kind::Secret);
                files.add(inside(&dir, key, "spec.filesFrom: the key")?, file)?;
            }
        }
        Ok(files)
    }

    fn add(&mut self, path: String, file: File) -> Result<(), Failure> {
        let folder = format!("{path}/");
        let under = self.all.range(folder.clone()..).next();
        let problem = if path.is_empty() || under.is_some_and(|(it, _)| it.starts_with(&folder)) {
            "is also a directory"
        } else if path.match_indices('/').any(|(end, _)| self.all.contains_key(&path[..end])) {
            "lies under another file"
        } else if self.all.insert(path.clone(), file).is_some() {
            "is given twice"
        } else {
            return Ok(());
        };
        Err(Reason::InvalidSpec.because(format!("the file {path:?} {problem}")))
    }
}

/// `path`, taken from the directory `base`, as a path from the top without `.` and `..`.
pub fn inside(base: &str, path: &str, what: &str) -> Result<String, Failure> {
    let refused = |why| Reason::InvalidSpec.because(format!("{what} {path:?} {why}"));
    if path.starts_with('/') {
        return Err(refused("must be relative"));
    }
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop().ok_or_else(|| refused("leaves the source"))?),
            _ if part.contains('\0') || part.len() > 255 => return Err(refused("is not valid")),
            _ => parts.push(part),
        }
    }
    Ok(parts.join("/"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::workspace::fetch::samples;

    fn paths(spec: Value, source: &[&str]) -> Result<Vec<String>, String> {
        let source = source.iter().map(|path| (path.to_string(), Default::default())).collect();
        let files = Files::new(&samples::spec(spec), "ns", &samples::fetched(), &source, "");
        files.map(|it| it.all.into_keys().collect()).map_err(|it| it.message)
    }

    #[test]
    fn files_stay_inside_the_source() {
        let from = |path| json!([{"secretRef": {"name": "s"}, "path": path}]);
        let spec = json!({"path": "./a/b/", "filesFrom": from("../keys")});
        assert_eq!(paths(spec, &[]).unwrap(), ["a/keys/A"]);
        for (spec, source, expected) in [
            (json!({"filesFrom": from("../keys")}), &[][..], "leaves the source"),
            (json!({"path": "/etc"}), &[], "must be relative"),
            (json!({}), &["a/../../b"], "leaves the source"),
            (json!({}), &["a", "./a"], "is given twice"),
            (json!({}), &["a", "a/b"], "lies under another file"),
            (json!({"filesFrom": from("")}), &["A/b"], "is also a directory"),
        ] {
            let message = paths(spec, source).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
