//! `new --repository`: a Repository for a checkout, and what its Workspaces will still need.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use kube::Resource;
use regex::Regex;
use serde_json::{Value, json};

use super::folder::is_tfvars;
use crate::addr::Provider;
use crate::api::Repository;
use crate::config::{Inputs, Module, read_module_files};
use crate::kubectl::{Error, Result, terminal};
use crate::sandbox::SourceDir;
use crate::workspace::discovery::{Discovery, Folder, TOP, dir_of, discover};
use crate::workspace::grants::Grants;
use crate::workspace::text::listed;

pub struct Wanted<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    /// The name of the Secret with the AWS keys.
    pub credentials: Option<&'a str>,
}

/// Each thing that is lacking, with the paths of the roots that need it.
type Lacks = BTreeMap<String, BTreeSet<String>>;

/// What the roots need beyond the manifest, as far as their local files say.
#[derive(Default)]
struct Needs {
    profiles: Lacks,
    variables: Lacks,
    /// The files of variables that are not read unasked.
    var_files: Lacks,
    /// The settings that a `backend` block leaves open.
    backend: Lacks,
    providers: Lacks,
    provisioners: Lacks,
}

/// `dir` is absolute. It is the top of a checkout, or the folder in one that has the roots.
pub fn manifest(dir: &Path, wanted: &Wanted<'_>) -> Result<Value> {
    let top = git(dir, &["rev-parse", "--show-toplevel"])
        .and_then(|it| Path::new(&it).canonicalize().ok());
    let top = top.filter(|top| dir.starts_with(top)).unwrap_or(dir.into());
    let within = dir.strip_prefix(&top).unwrap_or(dir).to_string_lossy();
    let (secret, scope) = (wanted.credentials.unwrap_or("aws"), globset::escape(&within));
    let mut spec = json!({
        "git": origin(&top),
        "workspaces": [{
            "paths": [if scope.is_empty() { "**".into() } else { format!("{scope}/**") }],
            "template": {"apply": "Never", "credentials": {"secretRef": {"name": secret}}},
        }],
    });
    let parsed = serde_json::from_value(spec.clone()).map_err(Error::new)?;
    let discovery = discover(wanted.name, &parsed, &top)?;
    for skipped in &discovery.skipped {
        terminal::note(format_args!(
            "Skipped {}: {}.",
            skipped.path,
            skipped.reason.trim_end_matches('.')
        ));
    }
    if discovery.found.is_empty() {
        return Err(Error::new(format!("{} has no root module with a backend", dir.display())));
    }
    if scope.is_empty() {
        spec["workspaces"][0]["paths"] = json!(patterns(&discovery));
    }

    let (mut needs, source) = (Needs::default(), SourceDir::complete(&top));
    discovery.found.iter().for_each(|found| needs.add_root(&source, &found.path));
    terminal::note(format_args!(
        "Found {} root modules. They take their AWS keys from the Secret {secret}, and apply is Never.",
        discovery.found.len()
    ));
    needs.report();
    let mut metadata = json!({"name": wanted.name});
    wanted.namespace.inspect(|namespace| metadata["namespace"] = json!(namespace));
    let (version, kind) = (Repository::api_version(&()), Repository::kind(&()));
    Ok(json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}))
}

impl Needs {
    fn add_root(&mut self, source: &Arc<SourceDir>, path: &str) {
        let (root, mut seen) = (dir_of(source.top(), path), BTreeSet::new());
        let mut next = vec![root.clone()];
        while let Some(dir) = next.pop() {
            let Ok(folder) = Folder::read(source, &dir) else { continue };
            next.extend(folder.uses.iter().filter(|used| seen.insert(used.to_path_buf())).cloned());
            let files = read_module_files(&dir, Some(source)).unwrap_or_default();
            let of_unit = folder.unit.iter().flat_map(|unit| &unit.texts);
            files
                .iter()
                .map(|it| &it.text)
                .chain(of_unit)
                .for_each(|it| self.add_profiles(it, path));
            if folder.unit.as_ref().is_some_and(|unit| unit.runs_commands) {
                lack(&mut self.provisioners, "local-exec", path);
            }
            let Some(module) = &folder.module else { continue };
            self.add_grants(module, path);
            // A unit's variables and backend come from its Terragrunt, which only a run evaluates.
            if dir == root && folder.unit.is_none() {
                self.add_settings(module, &dir, path);
            }
        }
    }

    /// It goes by the text, since a profile may also stand in a block that Terragrunt generates.
    fn add_profiles(&mut self, text: &str, path: &str) {
        static PROFILE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?m)^[^#\n]*?\bprofile\s*=\s*("[^"\n]*"|[\w.]+)"#).expect("it is valid")
        });
        for found in PROFILE.captures_iter(text) {
            lack(&mut self.profiles, found[1].trim_matches('"'), path);
        }
    }

    fn add_grants(&mut self, module: &Module, path: &str) {
        let used = module.resources.values().map(|it| &it.provider_name.local);
        let provider = |name: &crate::addr::Name| match module.requirements.get(name) {
            Some(requirement) => requirement.provider.clone(),
            None => Provider::implied(name),
        };
        for provider in used.chain(module.requirements.keys()).map(provider) {
            if !Grants::is_default(&provider) {
                lack(&mut self.providers, &provider.short(), path);
            }
        }
        for provisioner in module.resources.values().flat_map(|it| &it.provisioners) {
            lack(&mut self.provisioners, &provisioner.kind, path);
        }
    }

    fn add_settings(&mut self, module: &Module, dir: &Path, path: &str) {
        let mut given = Inputs::default();
        let values =
            given.add_automatic_files(dir, None).ok().and_then(|()| given.resolve(module).ok());
        let is_set = |name| values.as_ref().is_some_and(|(values, _)| values.contains_key(name));
        for variable in
            module.variables.values().filter(|it| it.default.is_none() && !is_set(&it.name))
        {
            lack(&mut self.variables, &variable.name, path);
        }
        let automatic = super::automatic_files(dir);
        let files = walkdir::WalkDir::new(dir).max_depth(2).into_iter().flatten();
        for file in files.filter(|it| is_tfvars(it.path())) {
            let name = file.relative_path().to_string_lossy();
            let is_of_other_root = file.depth() == 2
                && !super::automatic_files(&file.path().with_file_name("")).is_empty();
            if !automatic.iter().any(|it| *it == name) && !is_of_other_root {
                lack(&mut self.var_files, &name, path);
            }
        }
        let has = |name: &str| {
            module.backend.iter().any(|it| !it.body.partition(|it| it == name).0.is_empty())
        };
        for setting in ["bucket", "key"].into_iter().filter(|name| !has(name)) {
            lack(&mut self.backend, setting, path);
        }
    }

    fn report(&self) {
        for (lacks, heading) in [
            (&self.profiles, "These AWS profiles need an identity in template.profiles"),
            (
                &self.variables,
                "These variables need a value in template.vars, varsFrom or varFiles",
            ),
            (
                &self.var_files,
                "These files are read only if template.varFiles or each.varFiles names them",
            ),
            (&self.backend, "These settings of the backend are needed in template.backend"),
            (&self.providers, "A WorkspacePolicy must grant these providers"),
            (&self.provisioners, "A WorkspacePolicy must grant these provisioners"),
        ] {
            let lines = lacks
                .iter()
                .map(|(what, paths)| format!("\n  {what}: {}", listed(paths.iter().cloned())));
            if !lacks.is_empty() {
                terminal::note(format_args!("{heading}:{}", String::from_iter(lines)));
            }
        }
        terminal::note(
            "Modules that are downloaded were not read. To plan pull requests, add spec.pullRequests.",
        );
    }
}

fn lack(lacks: &mut Lacks, what: &str, path: &str) {
    lacks.entry(what.into()).or_default().insert(path.into());
}

/// One pattern for each folder at the top that has roots, so that new ones beside those are found too.
fn patterns(discovery: &Discovery) -> BTreeSet<String> {
    let pattern = |path: &str| match path.split('/').next() {
        Some(first) if first != TOP => format!("{}/**", globset::escape(first)),
        _ => TOP.into(),
    };
    discovery.found.iter().map(|found| pattern(&found.path)).collect()
}

/// The `git` field for the checkout's remote `origin`, without any login that its URL has.
fn origin(top: &Path) -> Value {
    let Some(mut url) = git(top, &["remote", "get-url", "origin"]) else {
        terminal::warn("the checkout has no remote named origin. Put its URL in spec.git.url");
        return json!({"url": "https://HOST/OWNER/NAME"});
    };
    if let Some(mut parsed) =
        url::Url::parse(&url).ok().filter(|it| it.scheme().starts_with("http"))
    {
        let _ = (parsed.set_username(""), parsed.set_password(None));
        url = parsed.into();
    }
    // The branch that is checked out may be somebody's work in progress.
    let default = git(top, &["symbolic-ref", "--short", "refs/remotes/origin/HEAD"]);
    match default.as_deref().and_then(|it| it.strip_prefix("origin/")) {
        Some(branch) => json!({"url": url, "ref": branch}),
        None => json!({"url": url}),
    }
}

fn git(dir: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").current_dir(dir).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
