//! Brings a stored object up to date, and notes what changed behind our back.

use super::Planner;
use crate::engine::eval::{Outcome, Subject, decode, stored_form};
use crate::engine::{Drift, PlanMode};
use crate::provider::{Moved, Object};
use crate::state;

impl Planner<'_, '_> {
    /// The object as it is now, with marks, or `None` if it is gone. The prior state follows.
    pub(super) async fn refresh(
        &self,
        subject: &Subject<'_, '_>,
        stored: &state::Object,
    ) -> Outcome<Option<Object>> {
        let (address, deposed) = (&subject.address, subject.deposed.as_ref());
        let origin = self.moves.origin(address);
        let before = match origin.filter(|origin| origin.address.resource.ty != address.resource.ty)
        {
            None => subject.upgrade(stored).await?,
            Some(origin) => {
                let (provider, ty) = (&origin.provider, &*origin.address.resource.ty);
                let from = Moved {
                    provider,
                    ty,
                    stored: stored_form(stored),
                    private: &stored.private,
                    identity: stored.identity.as_ref(),
                };
                let moved =
                    subject.settle(&[], subject.client.move_state(subject.ty(), from).await)?;
                subject.revive(moved, stored)
            }
        };
        if before.value.is_null() {
            return Err(subject.fault("The provider cannot read the stored object", &[]));
        }
        let found = match self.options.skip_refresh {
            true => before.clone(),
            false => subject.refresh(&before).await?,
        };

        let changed = !before.value.same_as(&found.value);
        let shows_moves = self.options.mode == PlanMode::RefreshOnly;
        if deposed.is_none() && (changed || (shows_moves && origin.is_some())) {
            let drift = Drift {
                address: address.clone(),
                moved_from: origin.map(|origin| origin.address.clone()),
                provider: subject.provider.clone(),
                before: before.value,
                after: found.value.clone(),
            };
            self.drift.borrow_mut().insert(address.clone(), drift);
        }
        if found.value.is_null() {
            self.prior.borrow_mut().remove(address, deposed);
            return Ok(None);
        }
        let mut object = subject.store(&found, stored.clone())?;
        // The same value in another writer's words, as with a set's order, is nothing to write.
        // A text of another length lacks attributes that the schema has gained, or has ones it has lost.
        if !changed
            && object.attributes != stored.attributes
            && stored_form(&object).json.len() == stored_form(stored).json.len()
            && decode(stored, &subject.schema).is_some_and(|value| value.same_as(&found.value))
        {
            object.attributes = stored.attributes.clone();
        }
        self.prior.borrow_mut().set(address, deposed, &subject.provider, object);
        Ok(Some(found))
    }
}
