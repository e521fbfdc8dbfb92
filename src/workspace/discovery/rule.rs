//! One of a Repository's rules: which folders it matches, and the Workspaces that it makes of one.

use std::collections::BTreeSet;
use std::path::Path;

use globset::{GlobBuilder, GlobSet};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::template::Placeholders;
use super::{Folder, Found, TOP};
use crate::api::{Failure, Reason, RepositorySpec, Variants, WorkspaceRule, WorkspaceSpec};
use crate::workspace::digest::short_digest;
use crate::workspace::references::check_name;

/// A name of this length also fits in a label.
const MAX_NAME: usize = 63;
const DIGEST_LENGTH: usize = 6;

pub(super) struct Rule<'a> {
    /// The Repository's name.
    repository: &'a str,
    spec: &'a RepositorySpec,
    rule: &'a WorkspaceRule,
    paths: GlobSet,
    exclude: GlobSet,
    var_files: GlobSet,
}

/// One of the Workspaces of a folder.
#[derive(Default)]
struct Variant {
    name: Option<String>,
    var_file: Option<String>,
}

impl<'a> Rule<'a> {
    pub fn new(
        repository: &'a str,
        spec: &'a RepositorySpec,
        rule: &'a WorkspaceRule,
    ) -> Result<Self, Failure> {
        if let Some(label) = rule.labels.keys().find(|it| it.starts_with("furrow.dev/")) {
            return Err(Reason::InvalidSpec.because(format!("the label {label} is Furrow's own")));
        }
        let var_files = match &rule.each {
            Some(Variants::VarFiles(pattern)) => std::slice::from_ref(pattern),
            _ => &[],
        };
        let (paths, exclude) = (patterns(&rule.paths)?, patterns(&rule.exclude)?);
        Ok(Self { repository, spec, rule, paths, exclude, var_files: patterns(var_files)? })
    }

    pub fn lists(&self, path: &str) -> bool {
        self.paths.is_match(path)
    }

    pub fn matches(&self, path: &str) -> bool {
        self.lists(path) && !self.exclude.is_match(path)
    }

    /// Whether the template says where the state is, so that a folder need not.
    pub fn names_state(&self) -> bool {
        let backend = self.rule.template.get("backend").unwrap_or(&Value::Null);
        backend["s3"]["key"].is_string() || backend["configFiles"][0].is_string()
    }

    /// The error is a sentence without its full stop.
    pub fn workspaces(
        &self,
        path: &str,
        dir: &Path,
        folder: &Folder,
    ) -> Result<Vec<Found>, String> {
        let variants = self.variants(dir).into_iter();
        let all: Vec<_> =
            variants.map(|it| self.workspace(path, folder, it)).collect::<Result<_, _>>()?;
        // With one state between them, one variant's values could be applied to another's resources.
        let place =
            |it: &Found| json!([it.spec.get("workspace"), it.spec.get("backend")]).to_string();
        if BTreeSet::from_iter(all.iter().map(place)).len() < all.len() {
            return Err("Its variants would share one state. Put {{variant}} in the template's \
                        workspace or backend, and give each file a name of its own"
                .into());
        }
        Ok(all)
    }

    fn variants(&self, dir: &Path) -> Vec<Variant> {
        match &self.rule.each {
            None => vec![Variant::default()],
            Some(Variants::Workspaces(names)) => names
                .iter()
                .map(|name| Variant { name: Some(name.clone()), var_file: None })
                .collect(),
            Some(Variants::VarFiles(_)) => {
                let files =
                    WalkDir::new(dir).into_iter().flatten().filter(|it| !it.file_type().is_dir());
                let files = files.filter_map(|it| it.relative_path().to_str().map(String::from));
                let files = BTreeSet::from_iter(files.filter(|it| self.var_files.is_match(it)));
                let variant = |file: String| {
                    let name = file.rsplit('/').next().unwrap_or_default();
                    let name = name.trim_end_matches(".json").trim_end_matches(".tfvars").into();
                    Variant { name: Some(name), var_file: Some(file) }
                };
                files.into_iter().map(variant).collect()
            }
        }
    }

    fn workspace(&self, path: &str, folder: &Folder, variant: Variant) -> Result<Found, String> {
        let (rule, placeholders) =
            (self.rule, Placeholders { path, variant: variant.name.as_deref() });
        let mut spec = placeholders.fill(&rule.template.clone().into())?;
        (spec["source"], spec["path"]) = (json!({"git": self.spec.git}), path.into());
        let mut append = |field: &str, mut items: Vec<Value>| {
            items.splice(..0, spec[field].as_array().cloned().unwrap_or_default());
            if !items.is_empty() {
                spec[field] = items.into();
            }
        };
        append("varFiles", variant.var_file.iter().map(|it| json!(it)).collect());
        append(
            "sourceCredentials",
            self.spec.source_credentials.iter().map(|it| json!(it)).collect(),
        );
        if folder.unit.is_some() && spec.get("terragrunt").is_none() {
            spec["terragrunt"] = true.into();
        }
        if matches!(rule.each, Some(Variants::Workspaces(_))) && spec.get("workspace").is_none() {
            spec["workspace"] = json!(variant.name);
        }
        let mut fields = spec.as_object().cloned().unwrap_or_default();
        fields.retain(|_, value| !value.is_null());
        let parsed: WorkspaceSpec = serde_json::from_value(fields.clone().into())
            .map_err(|error| format!("The template is not valid: {error}"))?;

        let name = match &rule.name {
            Some(name) => placeholders.fill_text(name)?,
            None => default_name(self.repository, placeholders),
        };
        check_name(&name).map_err(|failure| format!("The rule's name is not valid: {failure}"))?;
        let labels =
            rule.labels.iter().map(|(key, it)| Ok((key.clone(), placeholders.fill_text(it)?)));
        let identity = self.spec.pull_requests.as_ref().and_then(|it| it.credentials.as_ref());
        let identity =
            placeholders.fill(&json!(rule.pull_request_credentials.as_ref().or(identity)))?;
        let state =
            match parsed.backend.as_ref().map(|it| (it.s3.as_ref(), it.config_files.is_empty())) {
                Some((Some(s3), _)) if s3.key.is_some() => s3
                    .bucket
                    .as_ref()
                    .zip(s3.key.as_ref())
                    .map(|(bucket, key)| format!("{bucket}/{key}")),
                Some((s3, has_no_files))
                    if !has_no_files || s3.is_some_and(|it| it.bucket.is_some()) =>
                {
                    None
                }
                _ => folder
                    .state
                    .clone()
                    .filter(|_| !folder.unit.as_ref().is_some_and(|it| it.has_backend)),
            };
        Ok(Found {
            name,
            path: path.into(),
            labels: labels.collect::<Result<_, String>>()?,
            variant: variant.name.clone(),
            spec: fields,
            pull_request_credentials: serde_json::from_value(identity)
                .map_err(|it| it.to_string())?,
            state: state.map(|state| format!("{state} {}", parsed.workspace)),
            sketch: folder.sketch.clone(),
        })
    }
}

/// `name`, with a digest of the folder that tells it from any other of that name.
pub fn with_digest(name: &str, path: &str, variant: Option<&str>) -> String {
    let start = &name[..name.floor_char_boundary(MAX_NAME - DIGEST_LENGTH - 1)];
    let digest = short_digest(path, variant.unwrap_or_default());
    format!("{}-{}", start.trim_end_matches(['-', '.']), &digest[..DIGEST_LENGTH])
}

/// `infra-live-prod-network`. It gets a digest where it would otherwise lose letters of the path.
fn default_name(repository: &str, Placeholders { path, variant }: Placeholders<'_>) -> String {
    let parts = [Some(repository), Some(path).filter(|it| *it != TOP), variant];
    let whole = Vec::from_iter(parts.into_iter().flatten()).join("-").to_ascii_lowercase();
    let words = whole.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("-");
    if whole.is_ascii() && name.len() <= MAX_NAME {
        name
    } else {
        with_digest(&name, path, variant)
    }
}

/// `live/**` also matches `live` itself.
fn patterns(texts: &[String]) -> Result<GlobSet, Failure> {
    let texts = texts.iter().map(|it| it.trim_start_matches("./").trim_end_matches('/'));
    let texts = texts.flat_map(|text| [text].into_iter().chain(text.strip_suffix("/**")));
    let globs = texts.map(|text| GlobBuilder::new(text).literal_separator(true).build());
    let globs = globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
    globs.map_err(|error| Reason::InvalidSpec.caused_by(error))
}
