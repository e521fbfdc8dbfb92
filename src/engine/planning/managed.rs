//! Plans one instance of a managed resource that the configuration declares.

use super::{Declared, Planner, Shared};
use crate::addr::{AbsInstance, InstanceKey};
use crate::config::{Resource, Trigger};
use crate::diag::{Diagnostic, Diagnostics};
use crate::engine::eval::{Frame, Outcome, Scope, Subject};
use crate::engine::order::merged;
use crate::engine::propose::Proposal;
use crate::engine::{Action, Change, PlanMode, Reason};
use crate::lang::{self, Reference};
use crate::provider::Object;
use crate::value::{Marks, Value};

impl<'a> Planner<'_, 'a> {
    pub(super) async fn managed(&self, shared: &Shared<'a>, instance: Declared<'a>) -> Outcome {
        let Declared { frame, address, each } = instance;
        let resource = shared.resource;
        let scope = self.run.scope(&frame).within(each);
        let subject = scope.subject(resource, address).await?;
        let (address, key) = (&subject.address, &subject.address.key);
        let stored = self.stored.current(address);
        let wanted =
            shared.imports.get(address).filter(|_| stored.is_none() && self.replay.is_none());
        let current = match (stored, wanted) {
            (Some(stored), _) => self.refresh(&subject, stored).await?,
            (None, Some(import)) => Some(self.adopt(&subject, import).await?),
            (None, None) => None,
        };

        if self.run.recalling {
            let value = current.map_or(Value::DYNAMIC, |object| object.value);
            frame.set_instance(&resource.address, key, value);
            return Ok(());
        }
        scope.preconditions(resource, key)?;
        if self.options.mode == PlanMode::RefreshOnly {
            let Some(Object { value, .. }) = current else { return Ok(()) };
            self.remember(shared, address, true);
            frame.set_instance(&resource.address, key, value.clone());
            return scope.postconditions(resource, key, &value);
        }

        check_own_references(&frame, resource)?;
        let config = scope.arguments(resource, &subject.schema.block)?;
        self.validate(&subject, &config).await?;
        let forced = match stored {
            Some(stored) if stored.tainted => Some(Reason::ReplaceBecauseTainted),
            _ if self.is_triggered(&scope, shared)? => Some(Reason::ReplaceByTriggers),
            _ => self.options.replace.contains(address).then_some(Reason::ReplaceByRequest),
        };
        let mut change = self.compare(&subject, shared, current, &config, forced).await?;
        change.import = wanted.map(|import| import.planned(false));
        self.hide_secrets(&subject, &mut change, &config);
        self.remember(shared, address, change.action == Action::NoOp);
        frame.set_instance(&resource.address, key, change.after.clone());
        let after = change.after.clone();
        self.record(change)?;
        scope.postconditions(resource, key, &after)
    }

    /// The change that takes `current` to `config`. `forced` is a reason to replace it regardless.
    async fn compare(
        &self,
        subject: &Subject<'_, 'a>,
        shared: &Shared<'a>,
        current: Option<Object>,
        config: &Value,
        forced: Option<Reason>,
    ) -> Outcome<Change> {
        let before = current.as_ref().map_or_else(|| subject.null(), |object| object.value.clone());
        let base = Change {
            dependencies: shared.dependencies.clone(),
            create_before_destroy: shared.creates_first,
            ..self.no_change(&subject.address, &subject.provider, before)
        };
        let from_nothing =
            async |private| subject.propose(&Object::new(subject.null(), private), config).await;
        let ending = |action, object: Object| Change {
            action,
            after: object.value,
            private: object.private,
            ..base.clone()
        };
        let replace =
            if shared.creates_first { Action::CreateThenDelete } else { Action::DeleteThenCreate };

        let Some(current) = current else {
            return Ok(ending(Action::Create, from_nothing(Vec::new()).await?.object));
        };
        if forced == Some(Reason::ReplaceBecauseTainted) {
            return Ok(Change {
                reason: forced,
                ..ending(replace, from_nothing(Vec::new()).await?.object)
            });
        }
        let Proposal { object, replace_paths } = subject.propose(&current, config).await?;
        if forced.is_some() || !replace_paths.is_empty() {
            let reason = forced.or(Some(Reason::ReplaceBecauseCannotUpdate));
            let fresh = from_nothing(object.private).await?.object;
            return Ok(Change { reason, replace_paths, ..ending(replace, fresh) });
        }
        let sensitive = |value: &Value| value.paths_marked(Marks::SENSITIVE);
        let same = current.value.same_as(&object.value)
            && sensitive(&current.value) == sensitive(&object.value);
        Ok(ending(if same { Action::NoOp } else { Action::Update }, object))
    }

    /// The state does not say which values came from a Secret, so the configuration must.
    fn hide_secrets(&self, subject: &Subject<'_, 'a>, change: &mut Change, config: &Value) {
        if !config.deep_marks().contains(Marks::SECRET) {
            return;
        }
        let secrets = [config, &change.after].map(|it| it.without_marks_deep(Marks::SENSITIVE));
        let hide = |value: &mut Value| *value = subject.marked(value, &secrets.each_ref());
        hide(&mut change.before);
        hide(&mut change.after);
        if let Some(drift) = self.drift.borrow_mut().get_mut(&change.address) {
            hide(&mut drift.before);
            hide(&mut drift.after);
        }
    }

    /// Stores what only the configuration knows. An object that is about to change keeps its old
    /// dependencies until it has, as they order its destruction.
    fn remember(&self, shared: &Shared<'a>, address: &AbsInstance, settled: bool) {
        let mut prior = self.prior.borrow_mut();
        let Some(object) = prior.current_mut(address) else { return };
        object.create_before_destroy = shared.creates_first;
        if settled {
            object.dependencies = match self.options.mode {
                PlanMode::RefreshOnly => merged(&object.dependencies, &shared.dependencies),
                PlanMode::Normal | PlanMode::Destroy => shared.dependencies.clone(),
            };
        }
    }

    fn is_triggered(&self, scope: &Scope<'_, 'a>, shared: &Shared<'a>) -> Outcome<bool> {
        let triggers = &shared.resource.lifecycle.replace_triggered_by;
        triggers.iter().try_fold(false, |fired, trigger| Ok(self.fires(scope, trigger)? || fired))
    }

    fn fires(&self, scope: &Scope<'_, 'a>, trigger: &Trigger) -> Outcome<bool> {
        let resource = trigger.resource.in_instance(&scope.frame.address);
        let key = match &trigger.key {
            Some(expr) => super::imports::instance_key(scope, expr)?,
            None if trigger.path.is_empty() => {
                return Ok(self.altered.borrow().contains(&resource));
            }
            None => InstanceKey::None,
        };
        let address = resource.instance(key);
        let changes = self.changes.borrow();
        let Some(Change { action, before, after, .. }) = changes.get(&(address.clone(), None))
        else {
            if !self.is_targeted(&address) {
                return Ok(false);
            }
            let summary = format!("There is no {address} to trigger a replacement");
            return Err(Diagnostic::error(summary).at(&trigger.span).into());
        };
        if let Some(name) = trigger.path.first().and_then(|step| step.name())
            && !after.is_null()
            && after.get(name).is_none()
        {
            let summary = format!("{address} has no attribute \"{name}\"");
            return Err(Diagnostic::error(summary).at(&trigger.span).into());
        }
        let differs = match (before.at(&trigger.path), after.at(&trigger.path)) {
            _ if trigger.path.is_empty() => true,
            (Some(before), Some(after)) => !before.same_as(after),
            (before, after) => before.is_some() != after.is_some(),
        };
        Ok(differs && (*action == Action::Update || action.replaces()))
    }
}

/// Refuses a provisioner that names all instances of its own resource, if there are several. Each
/// would have to be made before the others.
fn check_own_references(frame: &Frame<'_>, resource: &Resource) -> Outcome {
    let is_whole = |it: &Reference| {
        matches!(&it.subject, lang::Subject::Resource(own) if *own == resource.address)
            && it.key() == InstanceKey::None
    };
    let bodies = resource.creation_bodies();
    let whole = bodies.flat_map(|body| body.references(&mut Diagnostics::new())).find(is_whole);
    let count = || frame.expansion(&resource.address, |it| it.keys().len());
    let Some(whole) = whole.filter(|_| count() > Some(1)) else { return Ok(()) };
    let summary = format!("The instances of {} depend on each other", resource.address);
    let detail = "This provisioner names them all, which makes a cycle. Use `self` for its own.";
    Err(Diagnostic::error(summary).detail(detail).at(&whole.span).into())
}
