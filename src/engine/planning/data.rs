//! Reads a data source while planning, or puts it off until the apply.

use super::{Declared, Planner, Shared};
use crate::addr::{AbsInstance, ConfigResource, Mode};
use crate::config::Resource;
use crate::engine::eval::Outcome;
use crate::engine::{Action, Answer, Change, DataRead, PlanMode, Reason};
use crate::provider::contract;
use crate::value::Value;

impl<'a> Planner<'_, 'a> {
    pub(super) async fn data(&self, shared: &Shared<'a>, instance: Declared<'a>) -> Outcome {
        let Declared { frame, address, each } = instance;
        let resource = shared.resource;
        let scope = self.run.scope(&frame).within(each);
        let subject = scope.subject(resource, address).await?;
        let (address, key) = (&subject.address, &subject.address.key);

        scope.preconditions(resource, key)?;
        let config = scope.arguments(resource, &subject.schema.block)?;
        self.validate(&subject, &config).await?;

        let mut reason = if !config.is_wholly_known() {
            Some(Reason::ReadBecauseConfigUnknown)
        } else {
            self.awaits_change(shared, address).then_some(Reason::ReadBecauseDependencyPending)
        };
        self.prior.borrow_mut().remove(address, None);
        let mut read = None;
        if reason.is_none() {
            self.run.engine.observer.reading(address, &config);
            let assumed = self.run.assumptions.as_ref().map(|it| it.answer(address, &config));
            let assumed = assumed.transpose().map_err(|it| it.at(&resource.span))?;
            reason = resource.check.as_ref().map(|_| Reason::ReadBecauseCheckNested);
            read = match (assumed.unwrap_or(Answer::Read), self.replay) {
                (Answer::Deferred, _) => {
                    reason = reason.or(Some(Reason::ReadBecauseConfigUnknown));
                    None
                }
                (_, Some(replay)) => replay.answer(&subject, &config),
                (Answer::Given(answer), None) => Some(answer),
                (Answer::Read, None) => subject.excuse_check(subject.read_data(&config).await)?,
            };
        }
        if let Some(answer) = read.clone() {
            // The answer in a replay or a speculative plan may be unknown, and nobody applies those.
            if self.replay.is_none() && answer.is_wholly_known() {
                let object = subject.store_data(&answer)?;
                self.prior.borrow_mut().set(address, None, &subject.provider, object);
            }
            let (provider, arguments) = (subject.provider.clone(), config.clone());
            let read = DataRead { provider, arguments, answer, stored: None };
            self.reads.borrow_mut().insert(address.clone(), read);
        }
        let value: Value = read.unwrap_or_else(|| {
            let expected = contract::deferred_data(&subject.schema.block, &config.unmarked_deep());
            subject.marked(&expected, &[&config])
        });
        if reason.is_some() && self.options.mode == PlanMode::Normal {
            self.record(Change {
                action: Action::Read,
                reason,
                after: value.clone(),
                dependencies: shared.dependencies.clone(),
                ..self.no_change(address, &subject.provider, subject.null())
            })?;
        } else {
            self.run.count_object(&value, Some(&resource.span))?;
        }
        frame.set_instance(&resource.address, key, value.clone());
        scope.postconditions(resource, key, &value)
    }

    /// A data source with conditions waits for all that it depends on, or they would judge the
    /// world as it was before the apply.
    pub(super) fn awaited(
        &self,
        node: usize,
        block: &ConfigResource,
        Resource { lifecycle, .. }: &Resource,
        dependencies: &[ConfigResource],
    ) -> Vec<ConfigResource> {
        let plain = lifecycle.preconditions.is_empty() && lifecycle.postconditions.is_empty();
        match block.resource.mode {
            Mode::Managed => Vec::new(),
            Mode::Data if !plain => dependencies.to_vec(),
            Mode::Data | Mode::Ephemeral => {
                self.run.graph.awaited_by(node, &block.module).into_iter().cloned().collect()
            }
        }
    }

    /// Another instance of the same module does not count.
    pub(super) fn awaits_change(&self, shared: &Shared<'a>, address: &AbsInstance) -> bool {
        let (pending, path) = (self.pending.borrow(), address.module.path());
        shared.awaited.iter().any(|block| {
            pending
                .get(block)
                .is_some_and(|within| block.module != path || within.contains(&address.module))
        })
    }
}
