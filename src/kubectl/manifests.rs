//! Reads the files that `kubectl apply -f` would take.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use serde_json::Value;
use walkdir::WalkDir;

use super::preview::Supplied;
use super::{Error, Result};
use crate::api::{ModuleSpec, PlanPolicySpec, WorkspaceSpec, stray_field};
use crate::policy::{Labels, parse_spec};
use crate::views::Cluster;
use crate::workspace::references::{Kind, Reference};

/// The objects that can change a plan. Those of other kinds are passed over.
#[derive(Default)]
pub struct Manifests {
    pub workspaces: BTreeMap<Reference, WorkspaceSpec>,
    /// The labels of those Workspaces.
    pub labels: BTreeMap<Reference, Labels>,
    pub policies: BTreeMap<String, PlanPolicySpec>,
    pub supplied: Supplied,
}

impl Manifests {
    /// Each of `paths` is a file, a folder of them, or `-` for standard input.
    pub fn read(paths: &[PathBuf], is_recursive: bool, cluster: &Cluster) -> Result<Self> {
        let mut manifests = Self::default();
        let all = paths.iter().map(|path| files(path, is_recursive)).collect::<Result<Vec<_>>>()?;
        for path in all.into_iter().flatten() {
            let located = |why| Error::new(format!("{}: {why}", path.display()));
            for object in documents(&path).map_err(located)? {
                manifests.add(&object, cluster).map_err(located)?;
            }
        }
        Ok(manifests)
    }

    fn add(&mut self, object: &Value, cluster: &Cluster) -> Result<(), String> {
        let (Some(version), Some(kind)) = (object["apiVersion"].as_str(), object["kind"].as_str())
        else {
            return Err("a document has no apiVersion or no kind".into());
        };
        let kind = match (version, kind) {
            ("v1", "List") => {
                let mut items = object["items"].as_array().into_iter().flatten();
                return items.try_for_each(|item| self.add(item, cluster));
            }
            ("v1", "Secret") => Kind::Secret,
            ("v1", "ConfigMap") => Kind::ConfigMap,
            ("furrow.dev/v1alpha1", "Module") => Kind::Module,
            ("furrow.dev/v1alpha1", "Workspace") => Kind::Workspace,
            ("furrow.dev/v1alpha1", "PlanPolicy") => {
                let name = object["metadata"]["name"].as_str().ok_or("a PlanPolicy has no name")?;
                let spec = parse_spec(&without_nulls(&object["spec"]));
                let spec = spec.map_err(|why| format!("the spec of PlanPolicy {name}: {why}"))?;
                self.policies.insert(name.into(), spec);
                return Ok(());
            }
            (_, "Module" | "Workspace" | "PlanPolicy") if version.starts_with("furrow.dev") => {
                return Err(format!("there is no {kind} in {version}"));
            }
            _ => return Ok(()),
        };
        let name = object["metadata"]["name"].as_str().ok_or(format!("a {kind} has no name"))?;
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(&cluster.namespace);
        let reference = Reference::new(kind, namespace, name);
        // A policy's Rego is in the administrators' namespace, whichever Workspaces it is tried on.
        let has_rego = object["data"]
            .as_object()
            .is_some_and(|it| it.keys().any(|key| key.ends_with(".rego")));
        if cluster.namespace_is_given && namespace != cluster.namespace && !has_rego {
            return Err(format!("{reference} is not in the namespace that -n gives"));
        }
        reference.check_names().map_err(|failure| failure.message)?;
        self.keep(reference.clone(), object).map_err(|why| format!("{reference}: {why}"))
    }

    fn keep(&mut self, reference: Reference, object: &Value) -> Result<(), String> {
        let data = match reference.kind {
            Kind::Secret => {
                // serde's message would quote the value.
                let secret: Secret =
                    parse(object).or(Err("its data is not base64, or its stringData not text"))?;
                secret
                    .data
                    .into_iter()
                    .flatten()
                    .chain(bytes(secret.string_data.unwrap_or_default()))
                    .collect()
            }
            Kind::ConfigMap => {
                let map: ConfigMap = parse(object)?;
                map.binary_data
                    .into_iter()
                    .flatten()
                    .chain(bytes(map.data.unwrap_or_default()))
                    .collect()
            }
            Kind::Module => bytes(parse::<ModuleSpec>(&object["spec"])?.files),
            Kind::Workspace | Kind::Flux(_) => {
                let spec: WorkspaceSpec = parse(&without_nulls(&object["spec"]))?;
                if let Some(field) = stray_field(&object["spec"], &serde_json::json!(spec), false) {
                    return Err(format!("unknown field \"spec{field}\""));
                }
                let labels: Option<Labels> = parse(&object["metadata"]["labels"])?;
                self.labels.extend(labels.map(|it| (reference.clone(), it)));
                self.workspaces.insert(reference, spec);
                return Ok(());
            }
        };
        self.supplied.insert(reference, data);
        Ok(())
    }
}

fn files(path: &Path, is_recursive: bool) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let is_manifest = |file: &PathBuf| {
        let ends = |ending: &str| file.extension().is_some_and(|it| it == ending);
        ["yaml", "yml", "json"].into_iter().any(ends)
    };
    let entries =
        WalkDir::new(path).min_depth(1).max_depth(if is_recursive { usize::MAX } else { 1 });
    let paths = entries.into_iter().map(|entry| entry.map(|it| it.into_path()).map_err(Error::new));
    let mut files = paths.collect::<Result<Vec<_>>>()?;
    files.retain(|file| is_manifest(file) && !file.is_dir());
    files.sort();
    Ok(files)
}

/// As kubectl reads them, in YAML 1.1: a bare `yes` is true, and `0644` is octal.
fn documents(path: &Path) -> Result<Vec<Value>, String> {
    let mut content = Vec::new();
    let read = match path.to_str() {
        Some("-") => io::copy(&mut io::stdin(), &mut content),
        _ => fs::File::open(path).and_then(|mut file| io::copy(&mut file, &mut content)),
    };
    read.map_err(|error| error.to_string())?;
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&content);
    if is_garbled {
        return Err("it is not UTF-8 text".into());
    }
    // A snippet could quote a Secret.
    let options = serde_saphyr::options! { legacy_octal_numbers: true, with_snippet: false };
    let documents = serde_saphyr::from_str_multiple_with_options::<Value, Vec<_>>(&text, options);
    let documents = documents.map_err(|error| error.to_string())?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

fn bytes(texts: BTreeMap<String, String>) -> BTreeMap<String, ByteString> {
    texts.into_iter().map(|(key, text)| (key, ByteString(text.into()))).collect()
}

fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    T::deserialize(value).map_err(|error| error.to_string())
}

/// `value` as `kubectl apply` stores it: a field that is null is left out.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => (fields.iter().filter(|(_, field)| !field.is_null()))
            .map(|(name, field)| (name.clone(), without_nulls(field)))
            .collect(),
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}
