//! `new`: a Terraform folder as a manifest that plans what the folder does. It needs no cluster.

mod folder;
mod packing;
mod repository;

use std::fs;
use std::path::{Path, PathBuf};

use k8s_openapi::ByteString;
use kube::Resource;
use serde_json::{Value, json};

use super::terminal::{self, Format};
use super::{Error, Result, cluster};
use crate::api::Workspace;
use crate::backend::DEFAULT_WORKSPACE;
use crate::config::{Inputs, Module};
use crate::state::State;
use folder::Folder;
use packing::Packed;

#[derive(clap::Args)]
pub struct New {
    /// The root module, or with --repository a checkout
    dir: PathBuf,

    /// Print a Repository that has a Workspace for every root module in DIR, and applies nothing
    #[arg(long, conflicts_with_all = ["var_files", "backend_files"])]
    repository: bool,

    /// The name of the Workspace or the Repository. Default: the folder's
    #[arg(long, value_parser = cluster::name)]
    name: Option<String>,

    /// The Secret with the AWS keys. Default: aws, if the module uses AWS
    #[arg(long, value_name = "SECRET", value_parser = cluster::name)]
    credentials: Option<String>,

    /// A file of variables, relative to DIR, as for -var-file
    #[arg(long = "var-file", value_name = "FILE")]
    var_files: Vec<String>,

    /// A file of backend settings, relative to DIR, as for -backend-config
    #[arg(long = "backend-config", value_name = "FILE")]
    backend_files: Vec<String>,

    /// The form of the manifest
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
}

/// The objects so far.
struct Manifest<'a> {
    name: String,
    namespace: Option<&'a str>,
    folder: &'a Folder,
    spec: Value,
    config_maps: Vec<Value>,
}

impl New {
    pub fn run(self, namespace: Option<&str>) -> Result {
        let unreadable = |error| Error::new(format!("cannot read {}: {error}", self.dir.display()));
        let root = self.dir.canonicalize().map_err(unreadable)?;
        let name = self.name.clone().unwrap_or_else(|| name_for(&root));
        if self.repository {
            let wanted = repository::Wanted {
                name: &name,
                namespace,
                credentials: self.credentials.as_deref(),
            };
            return terminal::print_exactly(
                self.output.render(&repository::manifest(&root, &wanted)?)?,
            );
        }
        let listed = self.var_files.iter().chain(&self.backend_files);
        if let Some(file) =
            listed.clone().find(|it| it.starts_with('/') || !root.join(it).is_file())
        {
            return Err(Error::new(format!("{} has no file {file}", self.dir.display())));
        }
        let automatic = automatic_files(&root);
        let folder = Folder::read(root, listed.chain(&automatic))?;

        let mut manifest =
            Manifest { name, namespace, folder: &folder, spec: json!({}), config_maps: Vec::new() };
        manifest.add_files(Packed::pack(&folder)?, &self.dir);
        manifest.add_variables(&self.var_files)?;
        manifest.add_backend(&self.backend_files);
        manifest.add_credentials(self.credentials.as_deref());
        let objects = manifest.objects();
        let text = match (self.output, &objects[..]) {
            (format, [only]) => format.render(only)?,
            (Format::Json, _) => Format::Json
                .render(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?,
            (Format::Yaml, _) => {
                let documents = objects.iter().map(|object| Format::Yaml.render(object));
                documents.collect::<Result<Vec<_>>>()?.join("---\n")
            }
        };
        terminal::print_exactly(text)
    }
}

impl<'a> Manifest<'a> {
    /// `dir` is the root module as the user named it.
    fn add_files(&mut self, Packed { texts, binaries, secrets }: Packed, dir: &Path) {
        let root = &self.folder.root;
        let all = || texts.keys().chain(binaries.keys()).chain(secrets.keys());
        let top = root.ancestors().find(|top| all().all(|it| it.starts_with(top))).unwrap_or(root);
        let from_top = |path: &Path| path.strip_prefix(top).unwrap_or(path).display().to_string();
        for (path, text) in &texts {
            self.spec["source"]["inline"][from_top(path)] = text.as_str().into();
        }
        if top != root {
            self.spec["path"] = from_top(root).into();
        }
        for (place, files) in binaries {
            let name = self.add_files_from("configMapRef", &place);
            let files = files.into_iter().map(|(key, bytes)| (key, json!(ByteString(bytes))));
            self.config_maps.push(json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": self.metadata(&name),
                "binaryData": Value::from_iter(files),
            }));
        }
        for (place, files) in secrets {
            let mut words = vec![
                "kubectl create secret generic".into(),
                self.add_files_from("secretRef", &place),
            ];
            words.extend(self.namespace.map(|namespace| format!("-n {namespace}")));
            for file in &files {
                let path = dir.join(self.folder.way_to(&place)).join(file).display().to_string();
                words.push(format!("--from-file={}", shlex::try_quote(&path).unwrap_or_default()));
            }
            terminal::warn(format_args!(
                "left out as they look secret: {}. The Workspace waits for them:\n  {}",
                files.join(", "),
                words.join(" ")
            ));
        }
    }

    /// Returns the name of the object whose keys are to become files in `place`.
    fn add_files_from(&mut self, kind: &str, place: &Path) -> String {
        let mut entries = self.spec["filesFrom"].as_array().cloned().unwrap_or_default();
        let name = format!("{}-files-{}", self.name, entries.len() + 1);
        let mut entry = json!({kind: {"name": name}});
        if place != self.folder.root {
            entry["path"] = self.folder.way_to(place).into();
        }
        entries.push(entry);
        self.spec["filesFrom"] = entries.into();
        name
    }

    fn add_variables(&mut self, files: &[String]) -> Result {
        let (dir, mut given) = (&self.folder.root, Inputs::default());
        given.add_automatic_files(dir, None)?;
        files.iter().try_for_each(|file| given.add_file(dir, file, None))?;
        let (values, _) = given.resolve(self.root())?;
        let unset = self
            .root()
            .variables
            .values()
            .filter(|it| it.default.is_none() && !values.contains_key(&it.name));
        let unset: Vec<&str> = unset.map(|variable| &*variable.name).collect();
        if !unset.is_empty() {
            let names = unset.join(", ");
            terminal::warn(format_args!(
                "set these required variables in spec.vars or spec.varsFrom: {names}"
            ));
        }
        if !files.is_empty() {
            self.spec["varFiles"] = files.into();
        }
        Ok(())
    }

    fn add_backend(&mut self, files: &[String]) {
        let dir = &self.folder.root;
        let selected = fs::read_to_string(dir.join(".terraform/environment")).unwrap_or_default();
        let mut state = PathBuf::from("terraform.tfstate");
        if !["", DEFAULT_WORKSPACE].contains(&selected.trim()) {
            self.spec["workspace"] = selected.trim().into();
            state = Path::new("terraform.tfstate.d").join(selected.trim()).join(state);
        }
        if !files.is_empty() {
            self.spec["backend"]["configFiles"] = files.into();
        }
        let Some(block) = &self.root().backend else { return self.guard(&state) };
        let has = |name: &str| !block.body.partition(|it| it == name).0.is_empty();
        if &*block.kind != "s3" {
            terminal::warn(format_args!(
                "a Workspace cannot use the backend {:?}. Move the state to S3 with the CLI, \
                 and name that place in spec.backend.s3",
                &*block.kind
            ));
        } else if files.is_empty() && !(has("bucket") && has("key")) {
            terminal::warn(
                "the backend lacks a bucket or a key. Pass --backend-config, or add \
                 spec.backend.s3",
            );
        }
        if has("profile") {
            self.spec["backend"]["unset"] = json!(["profile"]);
        }
    }

    /// A Workspace that knows nothing of the local `state` would make every resource again.
    fn guard(&mut self, state: &Path) {
        let Ok(bytes) = fs::read(self.folder.root.join(state)) else { return };
        if State::from_bytes(&bytes).is_ok_and(|it| it.is_none_or(|it| it.managed_count() == 0)) {
            return;
        }
        self.spec["apply"] = "Manual".into();
        terminal::warn(format_args!(
            "{} is left behind, so the Workspace would create its resources again. Move the \
             state to an S3 backend first. For safety, apply is Manual",
            state.display()
        ));
    }

    fn add_credentials(&mut self, given: Option<&str>) {
        let uses_aws = self.folder.modules.values().any(|module| {
            let blocks = module.providers.iter().map(|block| &block.name);
            let names = blocks.chain(module.resources.values().map(|it| &it.provider_name));
            names.map(|it| &it.local).chain(module.requirements.keys()).any(|it| &**it == "aws")
                || module.backend.as_ref().is_some_and(|it| &*it.kind == "s3")
        });
        let Some(secret) = given.or(uses_aws.then_some("aws")) else { return };
        self.spec["credentials"] = json!({"secretRef": {"name": secret}});
        if given.is_none() {
            terminal::note(
                "The AWS keys are to be in the Secret aws. --credentials names another.",
            );
        }
    }

    fn objects(self) -> Vec<Value> {
        let workspace = json!({
            "apiVersion": Workspace::api_version(&()),
            "kind": Workspace::kind(&()),
            "metadata": self.metadata(&self.name),
            "spec": self.spec,
        });
        [self.config_maps, vec![workspace]].concat()
    }

    fn metadata(&self, name: &str) -> Value {
        match self.namespace {
            Some(namespace) => json!({"name": name, "namespace": namespace}),
            None => json!({"name": name}),
        }
    }

    fn root(&self) -> &'a Module {
        &self.folder.modules[&self.folder.root]
    }
}

/// The files of variables that Terraform reads unasked.
fn automatic_files(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    let is_automatic = |name: &str| name == "terraform.tfvars" || name.ends_with(".auto.tfvars");
    names
        .filter(|name| is_automatic(name.trim_end_matches(".json")) && !name.starts_with("._"))
        .collect()
}

/// The folder's name, as far as a Kubernetes name can have it.
fn name_for(dir: &Path) -> String {
    let name = folder::name(dir).to_ascii_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name: String = words.collect::<Vec<_>>().join("-").chars().take(50).collect();
    if name.is_empty() { "workspace".into() } else { name.trim_end_matches('-').into() }
}
