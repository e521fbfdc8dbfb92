//! The steps that lead from the spec to an engine, with what the operator adds to them: outputs of
//! other Workspaces, the namespace's confinement, and the versions in the record.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::run::Run;
use super::{dependencies, gate, units};
use crate::api::{Failure, WorkspaceSpec};
use crate::install::Remote;
use crate::operator::report::Findings;
use crate::operator::storage::Record;
use crate::state::State;
use crate::terragrunt::Command;
use crate::workspace::build_engine::{Cancellation, Prepared, build_engine};
use crate::workspace::digest::Digest;
use crate::workspace::fetch::{Content, Fetched};
use crate::workspace::inputs::{AWS_KEYS, Inputs};
use crate::workspace::load::{self, Downloaded, Loaded, Setup};
use crate::workspace::rights::Rights;
use crate::workspace::unit;

/// How old an answer from a Git server may be, at most, for a routine check to use it again.
const MAX_ANSWER_AGE: Duration = Duration::from_secs(30);

/// What the user asks for, ready to be planned.
pub struct Desired {
    pub prepared: Prepared,
    /// A digest of everything that the user controls and that can change a plan. Of a downloaded
    /// source it covers only the configuration files, because the rest may be a whole repository.
    pub digest: String,
}

/// Reads what the spec refers to.
pub async fn fetch(run: &Run<'_>, found: &mut Findings) -> Result<Fetched, Failure> {
    let fetched = Fetched::read(&run.cx.client, &run.namespace, &run.spec);
    let (mut fetched, (outputs, exchange)) =
        tokio::try_join!(fetched, dependencies::stored_outputs(run.cx, &run.spec, &run.namespace))?;
    found.exchange.took.extend(exchange.took);
    if let Some((remote, _)) = source_in_ledger(run)? {
        fetched.source = Ok(Content::Remote(remote));
    }
    Ok(Fetched { outputs, ..fetched })
}

/// Gets the run's identity and its source. `found` gets the source's revision.
pub async fn download(
    run: &Run<'_>,
    record: &Record,
    fetched: Fetched,
    found: &mut Findings,
) -> Result<Downloaded, Failure> {
    let (cx, redactor) = (run.cx, &run.events.redactor);
    let inputs = Inputs::new(&run.spec, &run.namespace, &fetched, redactor)?;
    let tenancy = cx.tenancies.of(&run.spec, &inputs, redactor).await?;
    let max_age =
        if run.trigger.is_routine { MAX_ANSWER_AGE.min(run.interval / 2) } else { Duration::ZERO };
    let oldest = Instant::checked_sub(&run.began, max_age).unwrap_or(run.began);
    let command = match run.is_leaving {
        _ if !gate::allows_writes(&run.spec) => Command::Plan,
        true => Command::Destroy,
        false => Command::Apply,
    };
    let terms = unit::Terms::new(command, cx.stop.child_token(), cx.args.plan_timeout);
    let unit_terms = unit::Terms { was_unit: record.is_unit, ..terms };
    let setup = Setup {
        spec: run.spec.clone(),
        fetched: Arc::new(fetched),
        inputs,
        rights: Rights::Tenant(tenancy.into()),
        base: cx.directory_of(run.workspace),
        local_source: None,
        selections: record.selections.clone(),
        fresh_since: oldest.max(cx.fleet.last_push().unwrap_or(oldest)),
        redactor: redactor.clone(),
        unit_terms,
        speculation: None,
    };
    (found.revision, found.log) = (None, None);
    let mut downloaded = load::download(&cx.installer, setup).await?;
    let is_taken = |it: &Remote| downloaded.checkout.as_ref().is_some_and(|own| own.pinned == *it);
    if let Some((_, revision)) = source_in_ledger(run)?.filter(|(remote, _)| is_taken(remote)) {
        downloaded.revision = revision;
    }
    found.revision = Some(downloaded.revision.clone());
    found.log = downloaded.checkout.as_ref().and_then(|it| it.log.clone());
    // The digests are read first. If the outputs change in between, another run follows.
    found.exchange.took.extend(dependencies::digests_of(cx, &record.implied_upstreams()));
    Ok(downloaded)
}

/// Loads the configuration, and links a Terragrunt unit to the Workspaces of its dependencies.
pub async fn load(
    run: &Run<'_>,
    record: &mut Record,
    downloaded: Downloaded,
) -> Result<Loaded, Failure> {
    let paths = downloaded.setup.unit_terms.dependencies.clone();
    let loaded = load::load(downloaded).await;
    let links = paths.get().map(|paths| units::link(run, record, paths)).transpose()?;
    let loaded = loaded?;
    if let Some((links, unit)) = links.as_ref().zip(loaded.unit.as_ref()) {
        units::check_locations(run, links, unit)?;
    }
    record.is_unit = loaded.unit.is_some();
    record.unit_role = loaded.inputs.role.clone();
    record.unit_profile = loaded.unit.as_ref().and(loaded.inputs.env.get("AWS_PROFILE").cloned());
    Ok(loaded)
}

/// Builds the engine, and records the versions of modules and providers that it uses.
pub async fn prepare(
    run: &Run<'_>,
    record: &mut Record,
    loaded: Loaded,
    state: &State,
) -> Result<Desired, Failure> {
    let cx = run.cx;
    let cancellation =
        Cancellation { stop: cx.stop.child_token(), interrupt: cx.interrupt.child_token() };
    let prepared = build_engine(&cx.pool, &run.spec, loaded, state, cancellation).await?;
    record.selections = prepared.loaded.session.selections();
    Ok(Desired { digest: digest(&run.spec, record, &prepared.loaded), prepared })
}

fn source_in_ledger(run: &Run<'_>) -> Result<Option<(Remote, String)>, Failure> {
    run.membership.as_ref().map_or(Ok(None), |membership| membership.source(&run.spec))
}

fn digest(spec: &WorkspaceSpec, record: &Record, loaded: &Loaded) -> String {
    let Loaded { files, inputs, config, variables, .. } = loaded;
    let (mut digest, selections) = (Digest::new(&record.key, "inputs"), &record.selections);
    digest.json(&(&files.root, &spec.workspace, &spec.targets, &selections.modules));
    // A provider that only the state needs goes away with an apply, and that is no edit.
    for provider in config.required_providers().keys() {
        let version = selections.providers.get(provider).map(|it| it.version.to_string());
        digest.add(provider.short()).add(version.unwrap_or_default());
    }
    if let Some(role) = &inputs.role {
        digest.add("role").add(&role.arn);
    }
    for setting in inputs.profile_settings() {
        digest.add("profile").json(&setting);
    }
    if loaded.checkout.is_some() || loaded.unit.is_some() {
        digest.json(&config.snapshot);
    }
    for (path, file) in &files.all {
        digest.add("file").add(path).add(&file.content);
    }
    for (name, value) in inputs.env.iter().filter(|(name, _)| !AWS_KEYS.contains(&name.as_str())) {
        digest.add("env").add(name).add(value);
    }
    for (name, value) in variables {
        if config.root().variables.get(name).is_some_and(|it| !it.ephemeral) {
            digest.add("var").add(&**name).value(value);
        }
    }
    digest.finish()
}
