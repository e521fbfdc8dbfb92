//! Plans the end of objects that the configuration no longer asks for, and of deposed ones.

use super::Planner;
use crate::addr::{AbsInstance, ConfigResource, InstanceKey, Mode, Target};
use crate::config::{Config, Connection, Module, Provisioner, Removed};
use crate::engine::eval::{Expansion, Outcome};
use crate::engine::{Action, Change, PlanMode, Reason};
use crate::provider::Object;
use crate::state::Entry;

impl Planner<'_, '_> {
    /// A block that only the state or an `import` knows of.
    pub(super) async fn undeclared(&self, block: &ConfigResource) -> Outcome {
        self.import_undeclared(block).await?;
        self.leftovers(block).await
    }

    /// The block's instances must have been found.
    pub(super) async fn leftovers(&self, block: &ConfigResource) -> Outcome {
        if self.run.recalling {
            return Ok(());
        }
        let targeted = self.stored_objects(block).filter(|entry| self.is_targeted(&entry.address));
        let left = targeted.filter_map(|entry| match entry.deposed {
            Some(_) => self.options.names(&entry.address).then_some((entry, None)),
            None => self.why_unwanted(&entry.address).map(|reason| (entry, Some(reason))),
        });
        self.run.for_each(left, async |(entry, reason)| self.dispose(entry, reason).await).await
    }

    /// Plans to destroy or forget an object, unless it is gone already.
    pub(super) async fn dispose(&self, entry: Entry<'_>, reason: Option<Reason>) -> Outcome {
        let Entry { address, deposed, provider, object } = entry;
        let block = address.config();
        if block.resource.mode != Mode::Managed {
            self.prior.borrow_mut().remove(&address, deposed);
            return Ok(());
        }
        let mut subject = self.run.subject(address, provider, &object.provider_key).await?;
        subject.deposed = deposed.cloned();
        let Some(current) = self.refresh(&subject, object).await? else { return Ok(()) };
        if self.options.mode == PlanMode::RefreshOnly {
            return Ok(());
        }
        let kept = removed_block(self.run.config, &block).is_some_and(|(_, it)| !it.destroy);
        let mut change = Change {
            action: Action::Forget,
            reason,
            deposed: deposed.cloned(),
            after: subject.null(),
            create_before_destroy: object.create_before_destroy || deposed.is_some(),
            ..self.no_change(&subject.address, &subject.provider, current.value.clone())
        };
        if !kept && !object.skip_destroy {
            let (null, plain) = (subject.null(), current.value.unmarked_deep());
            let prior = Object { value: plain, ..current };
            let reply = subject.client.plan(subject.ty(), &prior, &null, &null).await;
            change.private = subject.settle(&[&change.before], reply)?.object.private;
            change.action = Action::Delete;
        }
        self.record(change)
    }

    /// `None` if the configuration declares the instance.
    fn why_unwanted(&self, address: &AbsInstance) -> Option<Reason> {
        if self.run.config.resource(&address.config()).is_none() {
            return Some(match self.moves.origin(address) {
                Some(_) => Reason::DeleteBecauseNoMoveTarget,
                None => Reason::DeleteBecauseNoResourceConfig,
            });
        }
        let Some(frame) = self.run.root.find(&address.module) else {
            return Some(Reason::DeleteBecauseNoModule);
        };
        frame.expansion(&address.resource, |expansion| {
            expansion.each(&address.key).is_none().then_some(match (expansion, &address.key) {
                (Expansion::Count(_), InstanceKey::Int(_)) => Reason::DeleteBecauseCountIndex,
                (Expansion::ForEach(..), InstanceKey::Str(_)) => Reason::DeleteBecauseEachKey,
                (Expansion::Disabled, _) => Reason::DeleteBecauseEnabledFalse,
                _ => Reason::DeleteBecauseWrongRepetition,
            })
        })?
    }
}

/// The provisioners and the connection of `block` or else of the `removed` block for it, with the
/// module that holds them. Those among them that are for destroy time run when an object is destroyed.
pub(in crate::engine) fn destroy_provisioners<'a>(
    config: &'a Config,
    block: &ConfigResource,
) -> Option<(&'a Module, &'a [Provisioner], Option<&'a Connection>)> {
    if let Some((module, it)) = config.module(&block.module).zip(config.resource(block)) {
        return Some((module, &it.provisioners, it.connection.as_ref()));
    }
    let (module, it) = removed_block(config, block)?;
    Some((module, &it.provisioners, it.connection.as_ref()))
}

/// The `removed` block that speaks most exactly of `block`, with the module that holds it.
fn removed_block<'a>(
    config: &'a Config,
    block: &ConfigResource,
) -> Option<(&'a Module, &'a Removed)> {
    let holders = std::iter::successors(Some(block.module.clone()), |path| Some(path.parent()?.0));
    let matching = holders.filter_map(|path| config.module(&path)).flat_map(|module| {
        let inside = block.module.calls()[module.path.calls().len()..].iter().cloned().collect();
        let relative = block.resource.in_module(&inside);
        module
            .removed
            .iter()
            .filter(move |it| it.from.touches(&relative))
            .map(move |it| (module, it))
    });
    matching.max_by_key(|(module, removed)| {
        let depth = module.path.calls().len() + removed.from.module().steps().len();
        (!matches!(removed.from, Target::Module(_)), depth)
    })
}
