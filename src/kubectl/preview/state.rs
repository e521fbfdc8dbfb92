//! Finding a Workspace's state from outside the operator, and showing it.

use std::collections::BTreeMap;

use super::gather::{Live, fetch, live, load};
use super::session::Preview;
use crate::addr::{AbsInstance, Target};
use crate::api::{Backend as Manifest, Failure, Reason, Source, VarsRef, WorkspaceSpec};
use crate::backend::DEFAULT_WORKSPACE;
use crate::diag::Diagnostics;
use crate::engine::{Schemas, render};
use crate::state::{Attributes, State};
use crate::terragrunt::Command;
use crate::value::{Marks, json};
use crate::workspace::fetch::{Output, Outputs};
use crate::workspace::load::Loaded;
use crate::workspace::location::{Location, bucket_store, secret_store, settings_at};
use crate::workspace::redact::Redactor;
use crate::workspace::references::{self, Kind, Reference};
use crate::workspace::speculation::Speculation;

/// The state that a Workspace's status tells of, with the configuration that led to it.
pub struct Stored {
    pub state: State,
    spec: WorkspaceSpec,
    loaded: Loaded,
}

/// The instances in the state, or those that `targets` cover.
pub async fn list(
    preview: &Preview,
    workspace: &Reference,
    targets: &[Target],
) -> Result<Vec<String>, Failure> {
    let Stored { state, loaded, .. } = stored(preview, &live(preview, workspace).await?).await?;
    if let Some(target) = targets.iter().find(|it| state.matching(it).is_empty()) {
        return Err(lacks(target));
    }
    let found: Vec<_> = match targets {
        [] => state.instances().map(|(address, _)| address).collect(),
        _ => targets.iter().flat_map(|target| state.matching(target)).collect(),
    };
    Ok(found.iter().map(|address| loaded.redactor.address(address)).collect())
}

/// One instance as text, with all masked that is sensitive or from a Secret.
pub async fn show(
    preview: &Preview,
    workspace: &Reference,
    address: &AbsInstance,
) -> Result<String, Failure> {
    let live = live(preview, workspace).await?;
    let Stored { mut state, spec, loaded } = stored(preview, &live).await?;
    let redactor = loaded.redactor.clone();
    state.instance(address).ok_or_else(|| lacks(address))?;
    redactor.add_state(&state);
    state.retain(|resource| *resource == address.abs_resource());
    if let Some(object) = state.current_mut(address)
        && let Attributes::Json(attributes) = &object.attributes
        && let Ok(value) = json::decode_plain(attributes.as_str())
    {
        let value = live.secret_places.mark(address, &value);
        redactor.add_value(&value, Marks::empty());
        object.sensitive.extend(value.paths_marked(Marks::SECRET));
    }
    let prepared = preview.build_engine(&spec, loaded, &state).await?;
    let schemas = prepared.engine.schemas(&state).await?;
    let text = render::instance_text(&state, address, &schemas, render::Style::Plain);
    // Only values are searched: the names before them are the provider's, and hide nothing.
    let line = |line: &str| {
        let (names, value) = line.split_at(line.find(['=', '"']).unwrap_or(0));
        format!("{names}{}\n", redactor.text(value))
    };
    Ok(text.map_err(Diagnostics::from)?.lines().map(line).collect())
}

/// The state, the schemas of its providers, and a redactor that knows what it holds from Secrets.
pub async fn with_schemas(
    preview: &Preview,
    live: &Live,
) -> Result<(State, Schemas, Redactor), Failure> {
    let Stored { state, spec, loaded } = stored(preview, live).await?;
    let redactor = loaded.redactor.clone();
    for entry in state.objects() {
        if let Attributes::Json(attributes) = &entry.object.attributes
            && let Ok(value) = json::decode_plain(attributes.as_str())
        {
            redactor.add_value(&live.secret_places.mark(&entry.address, &value), Marks::empty());
        }
    }
    let schemas = preview.build_engine(&spec, loaded, &state).await?.engine.schemas(&state).await?;
    Ok((state, schemas, redactor))
}

pub async fn stored(preview: &Preview, live: &Live) -> Result<Stored, Failure> {
    let (Some(spec), Some(known)) = (&live.spec, &live.status.state) else {
        return Err(Reason::InputMissing.because(format!("{} has no state yet", live.workspace)));
    };
    // Upstreams are left out, as each would need its own upstreams' states in turn.
    let mut spec = spec.clone();
    spec.vars_from.retain(|it| !matches!(it.from, VarsRef::WorkspaceRef(_)));
    let open = async |mut spec| {
        let fetched = fetch(preview, &live.workspace, &mut spec).await?;
        load(preview, live, &spec, fetched, None, (Command::Output, None))
            .await
            .map(|loaded| (spec, loaded))
    };
    let (spec, loaded) = match open(spec.clone()).await {
        Ok(opened) => opened,
        Err(failure) => {
            preview.note(format!(
                "Warning: going by the status of {}, as its source cannot be loaded: {}",
                live.workspace, failure.message
            ));
            open(without_source(spec)).await?
        }
    };
    Ok(Stored { state: read_known(preview, live, &known.location, &loaded).await?, spec, loaded })
}

/// The state that the operator would plan `spec` from.
pub async fn state_to_plan(
    preview: &Preview,
    live: &Live,
    spec: &WorkspaceSpec,
    loaded: &Loaded,
) -> Result<State, Failure> {
    let named = match &loaded.settings {
        Some(settings) => Some(bucket_store(settings, &loaded.context, &spec.workspace).await?),
        None => None,
    };
    let origin = spec.backend.as_ref().and_then(|it| it.migrate_from.as_ref());
    if let Some(known) = &live.status.state {
        let stays = match &named {
            Some(store) => store.is_at(&known.location),
            None => {
                Location::parse(&known.location, &live.workspace)
                    .and_then(|it| it.default_for(&live.workspace))
                    == Some(&spec.workspace)
            }
        };
        if stays || origin == Some(&known.location) {
            return read_known(preview, live, &known.location, loaded).await;
        } else if known.resources > 0 {
            return Err(Reason::BackendChanged.because(format!(
                "the state is at {0}, and has resources, but this backend or workspace \
                 leads elsewhere. The operator would stall until spec.backend.migrateFrom \
                 is \"{0}\"",
                known.location
            )));
        }
    }
    let present = match named {
        Some(store) => store.read().await?,
        None => None,
    };
    match (present, origin) {
        (Some(state), _) => Ok(state),
        (None, Some(origin)) => {
            Ok(read_at(preview, origin, &live.workspace, loaded).await?.unwrap_or_default())
        }
        (None, None) => Ok(State::default()),
    }
}

/// Under another identity or endpoint the place may look empty, and the plan would create all.
async fn read_known(
    preview: &Preview,
    live: &Live,
    location: &str,
    loaded: &Loaded,
) -> Result<State, Failure> {
    let state = read_at(preview, location, &live.workspace, loaded).await?;
    if state.is_none() && live.status.state.as_ref().is_some_and(|it| it.resources > 0) {
        let message = format!("no state is to be seen at {location}, where the operator has one");
        return Err(Reason::StateLost.because(message));
    }
    Ok(state.unwrap_or_default())
}

/// A bucket is reached as the one in the settings is, if there are any.
async fn read_at(
    preview: &Preview,
    location: &str,
    workspace: &Reference,
    loaded: &Loaded,
) -> Result<Option<State>, Failure> {
    let unknown = || {
        Reason::InvalidSpec.because(format!("{location:?} is no place for this Workspace's state"))
    };
    let store = match Location::parse(location, workspace).ok_or_else(unknown)? {
        Location::S3 { bucket, key } => {
            let settings = settings_at(bucket, key, loaded.settings.as_ref());
            bucket_store(&settings, &loaded.context, DEFAULT_WORKSPACE).await?
        }
        Location::Secret { namespace, workspace: name } => {
            secret_store(&preview.client, namespace, workspace, name)?
        }
    };
    Ok(store.read().await?)
}

/// The outputs of each Workspace in the spec's `varsFrom`: those that are planned, or else the stored ones.
pub async fn upstream_outputs(
    preview: &Preview,
    workspace: &Reference,
    spec: &WorkspaceSpec,
    speculation: &Speculation,
) -> Result<BTreeMap<String, Outputs>, Failure> {
    let mut all = speculation.outputs_for(spec, &workspace.namespace)?;
    for upstream in references::of_inputs(spec, &workspace.namespace) {
        if upstream.kind == Kind::Workspace && !all.contains_key(&upstream.to_string()) {
            all.insert(upstream.to_string(), outputs_of(preview, &upstream).await?);
        }
    }
    Ok(all)
}

async fn outputs_of(preview: &Preview, upstream: &Reference) -> Result<Outputs, Failure> {
    let live = live(preview, upstream).await?;
    if live.status.state.as_ref().is_none_or(|state| state.serial.is_none()) {
        let message = format!("{upstream} has not been applied, and so has no outputs yet");
        return Err(Reason::InputMissing.because(message));
    }
    let failure = match stored(preview, &live).await {
        Ok(Stored { state, .. }) => {
            let outputs = state.outputs.iter().map(|(name, it)| {
                let is_secret = !it.sensitive && live.hides_output(name);
                (name.to_string(), Output::new(&it.value, it.sensitive, is_secret))
            });
            return Ok(outputs.collect());
        }
        Err(failure) => failure,
    };
    preview.note(format!(
        "Warning: taking the outputs of {upstream} from its status, which lacks their types \
         and the sensitive ones: {}",
        failure.message
    ));
    let outputs = live.status.outputs.iter().filter_map(|(name, value)| {
        let value = json::decode_plain(&value.to_string()).ok()?;
        Some((name.clone(), Output::new(&value, false, false)))
    });
    Ok(outputs.collect())
}

/// `spec` without everything but what leads to AWS.
fn without_source(spec: WorkspaceSpec) -> WorkspaceSpec {
    WorkspaceSpec {
        source: Source::Inline([("main.tf".into(), String::new())].into()),
        backend: spec.backend.map(|it| Manifest { s3: it.s3, ..Manifest::default() }),
        env: spec.env.into_iter().filter(|it| it.value_from.is_none()).collect(),
        path: None,
        terragrunt: None,
        source_credentials: Vec::new(),
        files_from: Vec::new(),
        var_files: Vec::new(),
        vars_from: Vec::new(),
        vars: Default::default(),
        env_from: Vec::new(),
        ..spec
    }
}

fn lacks(address: impl std::fmt::Display) -> Failure {
    Reason::InvalidRequest.because(format!("the state has no {address}"))
}
