//! A run's inputs, from the user's files first and then from what the user may read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::{Api, ResourceExt};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::session::Preview;
use super::{checkout, profiles};
use crate::api::{Failure, Guarded, Workspace, WorkspaceSpec, WorkspaceStatus, run_key};
use crate::aws::Connections;
use crate::install::{Environment, Selections};
use crate::policy::Labels;
use crate::terragrunt::Command;
use crate::workspace::fetch::{self, Content, Data, Fetched};
use crate::workspace::inputs::{AWS_KEYS, Inputs, is_public};
use crate::workspace::load::{self, Loaded, Setup, cannot_write};
use crate::workspace::masking::SecretPlaces;
use crate::workspace::redact::Redactor;
use crate::workspace::references::{self, Kind, Reference};
use crate::workspace::rights::{Rights, User};
use crate::workspace::speculation::Speculation;
use crate::workspace::unit;

/// What the cluster tells of a Workspace. It is all empty for one that is not there yet.
pub struct Live {
    pub workspace: Reference,
    pub labels: Labels,
    pub spec: Option<WorkspaceSpec>,
    pub status: WorkspaceStatus,
    pub selections: Selections,
    pub secret_places: SecretPlaces,
}

impl Live {
    /// Whether an output in the state may be from a Secret. The operator keeps only those out of the
    /// status, besides the sensitive and the large ones.
    pub fn hides_output(&self, name: &str) -> bool {
        self.status.state.is_some() && !self.status.outputs.contains_key(name)
    }
}

pub async fn live(preview: &Preview, workspace: &Reference) -> Result<Live, Failure> {
    workspace.check_names()?;
    let api = Api::<Guarded<Workspace>>::namespaced(preview.client.clone(), &workspace.namespace);
    let found = api.get_opt(&workspace.name).await;
    let found = found.map_err(|it| Failure::cluster(format_args!("read {workspace}"), it))?;
    let status: WorkspaceStatus = found.as_ref().map(Guarded::status).unwrap_or_default();
    let mut run = Data::new();
    if let Some(name) = status.runs.iter().find_map(|run| run.config_maps.first()) {
        let map = Reference::new(Kind::ConfigMap, &workspace.namespace, name);
        match fetch::data(&preview.client, &map).await {
            Ok(Some(data)) => run = data,
            _ => preview.note(format!(
                "Warning: {map} cannot be read. Versions may differ from the operator's, \
                 and stored values from earlier Secrets are not masked"
            )),
        }
    }
    Ok(Live {
        workspace: workspace.clone(),
        labels: found.as_ref().map(|it| it.labels().clone()).unwrap_or_default(),
        spec: found.and_then(|it| it.spec().ok()),
        status,
        // The status is no place to take folders of this machine from.
        selections: Selections { plugin_dirs: Vec::new(), ..parse(&run, run_key::VERSIONS) },
        secret_places: parse(&run, run_key::SECRET_PLACES),
    })
}

/// Takes from `spec` the credentials that are out of the user's reach. Leaves `outputs` empty.
pub async fn fetch(
    preview: &Preview,
    workspace: &Reference,
    spec: &mut WorkspaceSpec,
) -> Result<Fetched, Failure> {
    let namespace = &workspace.namespace;
    let wanted = |spec: &WorkspaceSpec| references::of_inputs(spec, namespace);
    let (credentials, profiles, source_credentials) = Default::default();
    let bare = WorkspaceSpec { credentials, profiles, source_credentials, ..spec.clone() };
    let (needed, mut objects, mut lacking) = (wanted(&bare), BTreeMap::new(), BTreeSet::new());
    for object in wanted(spec).into_iter().filter(|it| it.kind != Kind::Workspace) {
        let found = match preview.supplied.get(&object) {
            Some(data) => Ok(Some(data.clone())),
            None => fetch::data(&preview.client, &object).await,
        };
        match found {
            Ok(Some(data)) => drop(objects.insert(object.to_string(), data)),
            found if needed.contains(&object) => drop(found?),
            found => {
                let why = if found.is_ok() { "does not exist" } else { "is not yours to read" };
                preview.note(format!("{object} {why}."));
                lacking.insert(object);
            }
        }
    }
    let secret = |name| Reference::new(Kind::Secret, namespace, name);
    let hosts = std::mem::take(&mut spec.source_credentials);
    let had = hosts.iter().filter(|it| !lacking.contains(&secret(&it.secret_ref.name)));
    if !wanted(spec).is_disjoint(&lacking) {
        (spec.credentials, spec.profiles) = Default::default();
    }
    spec.source_credentials = had.cloned().collect();

    let holder = Reference::of_source(&spec.source, namespace);
    let source = match holder.and_then(|it| preview.supplied.get(&it)) {
        Some(files) => Ok(Content::Files(files.clone())),
        None => fetch::source(&preview.client, namespace, &spec.source).await?,
    };
    Ok(Fetched { source, objects, outputs: BTreeMap::new() })
}

/// Loads the configuration, with `checkout` as its source if that is given.
pub async fn load(
    preview: &Preview,
    live: &Live,
    spec: &WorkspaceSpec,
    fetched: Fetched,
    checkout: Option<&Path>,
    (command, speculation): (Command, Option<Arc<Speculation>>),
) -> Result<Loaded, Failure> {
    let redactor = Redactor::default();
    let (inputs, rights) = inputs(preview, &live.workspace, spec, &fetched, &redactor).await?;
    let base = TempDir::new_in(&preview.work_dir).map_err(cannot_write)?.keep();
    let setup = Setup {
        spec: spec.clone(),
        fetched: Arc::new(fetched),
        inputs,
        rights,
        local_source: checkout
            .map(|dir| checkout::copy(dir, &base.join("checkout")))
            .transpose()?,
        base,
        selections: live.selections.clone(),
        fresh_since: Instant::now(),
        redactor: redactor.clone(),
        unit_terms: unit::Terms::new(command, preview.stop.child_token(), Duration::MAX),
        speculation,
    };
    let loading = async { load::load(load::download(&preview.installer, setup).await?).await };
    loading.await.map_err(|failure| redactor.failure(failure))
}

/// The inputs, and the AWS identity: the Workspace's if the user may read it, or else their own.
async fn inputs(
    preview: &Preview,
    workspace: &Reference,
    spec: &WorkspaceSpec,
    fetched: &Fetched,
    redactor: &Redactor,
) -> Result<(Inputs, Rights), Failure> {
    let mut inputs = Inputs::new(spec, &workspace.namespace, fetched, redactor)?;
    let is_own = preview.own_credentials || !profiles::are_at_hand(spec, &inputs);
    let whose = match spec.credentials.as_ref().and_then(|it| it.secret()) {
        _ if is_own => "your own AWS environment".into(),
        _ if !spec.profiles.is_empty() => "the AWS keys of its profiles".into(),
        Some(it) => format!("the AWS keys in Secret {}", it.name),
        None => "the AWS keys in its environment".into(),
    };
    preview.note(format!("Using {whose} for {}.", workspace.path()));
    if is_own {
        inputs.env.retain(|name, _| !AWS_KEYS.contains(&name.as_str()));
    }
    // The Workspace's region and endpoints stay: they decide which resources are meant.
    for (name, value) in &preview.environment {
        if is_own && name.starts_with("AWS_") || name.to_uppercase().ends_with("_PROXY") {
            inputs.env.entry(name.clone()).or_insert(value.clone());
        }
        if AWS_KEYS.contains(&name.as_str()) && !is_public(name, value) {
            redactor.add(value);
        }
    }
    let (identity, mut child_env) = match is_own {
        true => (Connections::default().ambient(), Environment::new()),
        false => profiles::identity(preview, spec, &inputs, redactor).await?,
    };
    // The user's own identity may lie in their home directory, or be their machine's.
    for name in ["HOME", "AWS_EC2_METADATA_DISABLED"].into_iter().filter(|_| is_own) {
        child_env.insert(name.into(), preview.environment.get(name).cloned().unwrap_or_default());
    }
    Ok((
        inputs,
        Rights::User(User { identity, child_env, allows_commands: preview.allows_commands }),
    ))
}

fn parse<T: DeserializeOwned + Default>(run: &Data, key: &str) -> T {
    run.get(key).and_then(|json| serde_json::from_slice(&json.0).ok()).unwrap_or_default()
}
