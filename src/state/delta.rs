//! What one state has changed in another, in a form that can be replayed.

use std::collections::BTreeSet;

use super::{Instance, State};
use crate::addr::{AbsInstance, Mode};

/// The managed instances that differ between two states. Outputs, checks and data sources are left
/// out, because the next plan works them out again.
#[derive(Clone, Default)]
pub struct Delta {
    /// Those instances as they were. One that was created is absent.
    pub before: State,
    /// Those instances as they are. One that was destroyed is absent.
    pub after: State,
}

impl Delta {
    /// It is quick if `after` is an edited clone of `before`, because they then share their objects.
    pub fn between(before: &State, after: &State) -> Self {
        Self { before: before.instances_unlike(after), after: after.instances_unlike(before) }
    }

    pub fn addresses(&self) -> BTreeSet<AbsInstance> {
        self.before.instances().chain(self.after.instances()).map(|(address, _)| address).collect()
    }

    /// Makes the changes in `state`, which must be the one that they were made in.
    pub fn replay(&self, state: &mut State) {
        self.before.instances().for_each(|(address, _)| drop(state.remove_instance(&address)));
        for entry in self.after.objects() {
            state.set(&entry.address, entry.deposed, entry.provider, entry.object.clone());
        }
    }

    /// Adds the changes that were made next.
    pub fn extend(&mut self, next: &Self) {
        let known = self.addresses();
        for entry in next.before.objects().filter(|it| !known.contains(&it.address)) {
            self.before.set(&entry.address, entry.deposed, entry.provider, entry.object.clone());
        }
        next.replay(&mut self.after);
    }

    /// Whether `state` has every object that was made or updated, and none that was destroyed.
    pub fn is_in(&self, state: &State) -> bool {
        let has = |state: &State, entry: &super::Entry<'_>| {
            let mut objects =
                state.instance(&entry.address).into_iter().flat_map(Instance::objects);
            objects.any(|(_, object)| object.attributes == entry.object.attributes)
        };
        self.after.objects().all(|it| has(state, &it) || has(&self.before, &it))
            && self.before.objects().all(|it| !has(state, &it) || has(&self.after, &it))
    }
}

impl State {
    /// A state with only those of its managed instances that `other` lacks, or has otherwise.
    fn instances_unlike(&self, other: &Self) -> Self {
        let mut unlike = Self::default();
        for (address, resource) in &self.resources {
            let theirs = other.resources.get(address).filter(|it| it.provider == resource.provider);
            let differs = |(key, instance): &(_, &Instance)| {
                theirs.and_then(|it| it.instances.get(*key)).is_none_or(|it| !it.is_like(instance))
            };
            if address.resource.mode == Mode::Managed {
                for (key, instance) in resource.instances.iter().filter(differs) {
                    let address = address.instance(key.clone());
                    *unlike.make_instance(&address, &resource.provider) = instance.clone();
                }
            }
        }
        unlike
    }
}

impl Instance {
    fn is_like(&self, other: &Self) -> bool {
        self.objects().count() == other.objects().count()
            && self.objects().zip(other.objects()).all(|((key, one), (other_key, other))| {
                key == other_key && (std::sync::Arc::ptr_eq(one, other) || one == other)
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::addr::{Provider, ProviderConfig};
    use crate::state::{Attributes, Json, Object};

    fn set(state: &mut State, name: &str, id: u32) {
        let attributes = Attributes::Json(Json::new(&format!(r#"{{"id":{id}}}"#)).unwrap());
        let provider = ProviderConfig::default_for(Provider::builtin());
        state.set(&address(name), None, &provider, Object { attributes, ..Object::default() });
    }

    fn address(name: &str) -> AbsInstance {
        format!("x.{name}").parse().unwrap()
    }

    #[test]
    fn creates_updates_deletes_and_replacements_are_replayed_and_recognised() {
        let mut before = State::default();
        ["kept", "changed"].into_iter().for_each(|name| set(&mut before, name, 1));
        let edits: [fn(&mut State); 4] = [
            |state| set(state, "new", 2),
            |state| set(state, "changed", 2),
            |state| drop(state.remove_instance(&address("changed"))),
            |state| {
                state.depose(&address("changed"));
                set(state, "changed", 2);
            },
        ];
        for edit in edits {
            let (mut after, mut replayed) = (before.clone(), before.clone());
            edit(&mut after);
            let delta = Delta::between(&before, &after);
            delta.replay(&mut replayed);
            assert_eq!((delta.addresses().len(), replayed.to_bytes()), (1, after.to_bytes()));
            assert!(delta.is_in(&after) && !delta.is_in(&before));

            let (mut both, mut last, mut replayed) = (delta, after.clone(), before.clone());
            last.remove_instance(&address("changed"));
            both.extend(&Delta::between(&after, &last));
            both.replay(&mut replayed);
            assert_eq!(replayed.to_bytes(), last.to_bytes());
            assert!(both.is_in(&last) && !both.is_in(&before));
        }
    }
}
