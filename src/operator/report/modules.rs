//! The status of a Module: whether its files parse, and what it takes and gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::runtime::controller::Action;
use kube::{Api, Client, Resource, ResourceExt};

use super::status::Moment;
use super::writer::write_status;
use crate::api::condition::STALLED;
use crate::api::{
    Failure, Guarded, Module, ModuleOutput, ModuleSpec, ModuleStatus, ModuleVariable, Reason,
};
use crate::config;
use crate::workspace::blocking;
use crate::workspace::files::inside;
use crate::workspace::text::shorten;

const MAX_LISTED: usize = 500;
const MAX_TEXT: usize = 256;

pub async fn reconcile(
    module: Arc<Guarded<Module>>,
    client: Arc<Client>,
) -> Result<Action, kube::Error> {
    let (before, at) = (module.status::<ModuleStatus>(), Moment::now(module.meta().generation));
    let (spec, earlier) = (module.spec(), before.clone());
    let status = blocking(move || describe(spec, earlier, at)).await;
    if status != before {
        let api = Api::namespaced(Client::clone(&client), &module.namespace().unwrap_or_default());
        write_status(&api, &module, &status).await?;
    }
    Ok(Action::await_change())
}

fn describe(
    spec: serde_json::Result<ModuleSpec>,
    before: ModuleStatus,
    at: Moment,
) -> ModuleStatus {
    let mut status = ModuleStatus {
        observed_generation: at.generation,
        conditions: before.conditions,
        ..ModuleStatus::default()
    };
    let top = match spec.map_err(|error| Reason::InvalidSpec.caused_by(error)).and_then(parse) {
        Ok(top) => top,
        Err(Failure { reason, message, .. }) => {
            at.set_ready(&mut status.conditions, Some(false), Some(STALLED), reason, &message);
            return status;
        }
    };
    at.set_ready(&mut status.conditions, Some(true), None, Reason::Parsed, "The files parse");
    let brief = |text: &Option<String>| text.as_deref().map(|text| shorten(text, MAX_TEXT));
    let variables = top.variables.values().take(MAX_LISTED).map(|it| ModuleVariable {
        name: shorten(&it.name, MAX_TEXT),
        r#type: shorten(&it.ty.to_string(), MAX_TEXT),
        required: it.default.is_none(),
        sensitive: it.sensitive,
        description: brief(&it.description),
    });
    let outputs = top.outputs.values().take(MAX_LISTED).map(|it| ModuleOutput {
        name: shorten(&it.name, MAX_TEXT),
        sensitive: it.sensitive,
        description: brief(&it.description),
    });
    ModuleStatus { variables: variables.collect(), outputs: outputs.collect(), ..status }
}

/// Parses every directory, and returns the module at the top.
fn parse(spec: ModuleSpec) -> Result<config::Module, Failure> {
    let mut dirs = BTreeMap::<String, BTreeMap<String, String>>::new();
    for (path, text) in spec.files {
        let path = inside("", &path, "the file")?;
        let (dir, name) = path.rsplit_once('/').unwrap_or(("", &path));
        dirs.entry(dir.into()).or_default().insert(name.into(), text);
    }
    let top = config::Module::from_files(&dirs.remove("").unwrap_or_default())?;
    for (dir, files) in dirs {
        let located = |errors| Failure::from(errors).context(format_args!("in {dir}"));
        config::Module::from_files(&files).map_err(located)?;
    }
    Ok(top)
}
