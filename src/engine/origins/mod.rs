//! What an apply will do that a plan's values do not show: where unknown, write-only and ephemeral
//! values come from, what provisioners run, and where each provider acts.
//!
//! An approval names a plan, so it must not carry over to a plan that looks the same and does
//! something else. This runs once the plan is made, and only for the changes that need applying.

mod provider;
mod references;

use std::collections::{BTreeMap, BTreeSet};

use self::references::{References, Site};
use super::eval::{Each, Frame, Pass};
use super::planning::destroy_provisioners;
use super::{Action, Change, OutputChange};
use crate::addr::{AbsInstance, DeposedKey, InstanceKey, ModuleInstance, Name, ProviderConfig};
use crate::config::{Connection, OnFailure, Provisioner, Repetition, Resource, When};
use crate::lang::origin::Fingerprint;
use crate::provider::Nesting;
use crate::provisioner::Kind;
use crate::state::State;
use crate::value::Value;

/// A fingerprint for each change that needs applying, and for each output that changes to a value
/// that is not wholly known. See [`super::Plan::fingerprint`].
#[derive(Clone, Default)]
pub struct Origins {
    pub changes: BTreeMap<(AbsInstance, Option<DeposedKey>), Fingerprint>,
    pub outputs: BTreeMap<Name, Fingerprint>,
}

/// `run` is the pass that made these changes, and `prior` the state that they start from.
pub(super) fn trace(
    run: &Pass<'_>,
    prior: &State,
    changes: &[Change],
    outputs: &BTreeMap<Name, OutputChange>,
) -> Origins {
    let references = References::new(run);
    let changes = changes.iter().filter(|change| change.needs_apply()).map(|change| {
        let origin = Fingerprint::new("change")
            .and_all(new_object(&references, change))
            .and_all(old_object(&references, change, prior));
        ((change.address.clone(), change.deposed.clone()), origin)
    });
    let unknown = outputs.iter().filter(|(_, output)| !output.after.is_wholly_known());
    let outputs = unknown.map(|(name, _)| (name.clone(), references.output(&run.root, name, &[])));
    Origins { changes: changes.collect(), outputs: outputs.collect() }
}

/// Where each `wanted` provider configuration acts, and as whom.
pub(super) fn identities(
    run: &Pass<'_>,
    wanted: impl Fn(&ProviderConfig) -> bool,
) -> BTreeSet<Fingerprint> {
    let (references, instances) = (References::new(run), run.provider_instances());
    let instances = instances.iter().filter(|(address, _)| wanted(address));
    instances.map(|(address, key)| references.provider(address, key)).collect()
}

/// Covers the object that the change leaves behind, if it leaves one.
fn new_object(references: &References<'_, '_>, change: &Change) -> Option<Fingerprint> {
    let (run, Change { address, after, .. }) = (references.run, change);
    let resource = run.config.resource(&address.config()).filter(|_| !after.is_null())?;
    let frame = run.root.find(&address.module)?;
    let each = frame.expansion(&address.resource, |all| all.each(&address.key))??;
    let site = Site::new(run, &frame, &resource.repetition, address.key.clone(), each);
    let provider_key = site.scope.provider_key(resource).ok()?;
    let arguments =
        (change.action != Action::NoOp).then(|| arguments(references, &site, resource, change));
    let provisioners = change.action.creates().then(|| {
        let (all, shared) = (&resource.provisioners, resource.connection.as_ref());
        provisioners(references, &site.with_self(after), When::Create, all, shared)
    });
    let provider = references.provider(&resource.provider, &provider_key);
    Some(provider.and_all(arguments.flatten()).and_all(provisioners))
}

/// Covers the object that the change destroys, if it destroys one.
fn old_object(
    references: &References<'_, '_>,
    change: &Change,
    prior: &State,
) -> Option<Fingerprint> {
    let (run, Change { address, action, deposed, .. }) = (references.run, change);
    let stored = prior.object(address, deposed.as_ref()).filter(|_| action.deletes())?;
    let block = run.config.resource(&address.config());
    let is_keyless = block.is_some_and(|block| block.provider_key.is_none());
    let provider_key = if is_keyless { &InstanceKey::None } else { &stored.provider_key };
    let are_run = !stored.tainted && deposed.is_none() && *action != Action::CreateThenDelete;
    let declared = destroy_provisioners(run.config, &address.config()).filter(|_| are_run);
    let provisioners = declared.map(|(module, all, shared)| {
        let frame = Frame::new(ModuleInstance::root(), module, Each::None);
        let (key, each) = (address.key.clone(), Each::of_key(&address.key));
        let site = Site::new(run, &frame, &Repetition::Single, key, each);
        provisioners(references, &site.with_self(&change.before), When::Destroy, all, shared)
    });
    let none = Fingerprint::new("provisioners");
    Some(references.provider(&change.provider, provider_key).and(provisioners.unwrap_or(none)))
}

/// Covers the arguments whose values the change does not show: unknown and write-only ones.
fn arguments<'a>(
    references: &References<'_, 'a>,
    site: &Site<'_, 'a>,
    resource: &Resource,
    Change { address, before, after, .. }: &Change,
) -> Option<Fingerprint> {
    let schema = references.run.schema(&address.config(), &resource.provider).ok()?;
    let config = site.scope.decode(&resource.body, &schema.block).ok()?;
    let write_only = schema.block.write_only_paths(&config);
    let is_hidden = |name: &Name, given: &Value| {
        let planned = after.get(name).unwrap_or(given);
        // As under `ignore_changes`, where the argument is not used.
        let is_kept =
            planned.is_wholly_known() && before.get(name).is_some_and(|it| it.same_as(planned));
        let is_unknown = !given.is_wholly_known() || !planned.is_wholly_known();
        is_unknown && !is_kept && !given.is_null()
            || write_only.iter().any(|path| path.first().and_then(|it| it.name()) == Some(name))
    };
    let hidden = config.as_entries()?.iter().filter(|(name, given)| is_hidden(name, given));
    Some(references.with_tracer(site, |tracer| {
        Fingerprint::new("arguments").and_all(hidden.flat_map(|(name, _)| {
            let mut items = tracer.items(&resource.body, name);
            if schema.block.blocks.get(name).is_some_and(|it| it.nesting == Nesting::Set) {
                items.sort();
            }
            items
        }))
    }))
}

/// Covers the provisioners that run at `when`, with their connections and the files they upload.
fn provisioners<'a>(
    references: &References<'_, 'a>,
    site: &Site<'_, 'a>,
    when: When,
    all: &[Provisioner],
    shared: Option<&Connection>,
) -> Fingerprint {
    references.with_tracer(site, |tracer| {
        let running = all.iter().filter(|it| it.when == when).map(|provisioner| {
            let Provisioner { kind, body, on_failure, connection, span, .. } = provisioner;
            let settings =
                Kind::named(kind).and_then(|it| site.scope.decode(body, it.schema()).ok());
            let setting = |name| settings.as_ref().and_then(|it| it.get(name));
            let scripts = setting("scripts").into_iter().flat_map(Value::children);
            let files = setting("script").into_iter().chain(setting("source")).chain(scripts);
            Fingerprint::new(kind)
                .and([u8::from(*on_failure == OnFailure::Fail)])
                .and(tracer.body(body))
                .and_all(shared.into_iter().chain(connection).map(|it| tracer.body(&it.body)))
                .and_all(files.filter(|it| !it.is_null()).map(|path| tracer.file(path, span)))
        });
        running.fold(Fingerprint::new("provisioners"), Fingerprint::and)
    })
}
