//! Keys of instances and ids of imports that were computed from a Secret.
//!
//! Such a name carries no mark, so the redactor has to learn it. It also stays in the state after
//! the Secret has changed or gone, so the operator keeps a keyed digest of it for as long as it does.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;

use super::digest::Digest;
use super::redact::Redactor;
use crate::addr::InstanceKey;
use crate::engine::{Event, Observer, quotable_parts};
use crate::state::{Attributes, Object, State};

/// The digests must fit in the Workspace's record, which is a Secret.
const MAX_DIGESTS: usize = 8192;

/// Gathers the secret names that a plan meets, and has a redactor learn each.
pub struct Collector {
    redactor: Redactor,
    names: Mutex<BTreeSet<String>>,
}

impl Collector {
    pub fn new(redactor: Redactor, known: BTreeSet<String>) -> Self {
        let collector = Self { redactor, names: Mutex::default() };
        known.iter().for_each(|name| collector.unmarked(name));
        collector
    }

    pub fn names(&self) -> BTreeSet<String> {
        self.names.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Observer for Collector {
    fn notice(&self, _: Event<'_>) {}

    fn unmarked(&self, secret: &str) {
        quotable_parts(secret).chain([secret]).for_each(|it| self.redactor.add_whole(it));
        self.names.lock().unwrap_or_else(PoisonError::into_inner).insert(secret.into());
    }
}

/// The digests by which [`recognise`] finds `names` again.
pub fn digests(key: &str, names: &BTreeSet<String>) -> BTreeSet<String> {
    names.iter().take(MAX_DIGESTS).map(|name| digest(key, name)).collect()
}

/// The keys and ids in `state` that have one of `digests`.
pub fn recognise(key: &str, digests: &BTreeSet<String>, state: &State) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    if digests.is_empty() {
        return names;
    }
    for entry in state.objects() {
        let modules = entry.address.module.steps().iter().map(|step| &step.key);
        for key in modules.chain([&entry.address.key]) {
            if let InstanceKey::Str(key) = key {
                names.insert(key.to_string());
            }
        }
        names.extend(id_of(entry.object));
    }
    names.retain(|name| digests.contains(&digest(key, name)));
    names
}

/// The attribute `id` of a stored object, if it has one.
pub fn id_of(object: &Object) -> Option<String> {
    #[derive(Deserialize)]
    struct WithId {
        id: String,
    }
    match &object.attributes {
        Attributes::Json(json) => serde_json::from_str(json.as_str()).ok().map(|it: WithId| it.id),
        Attributes::Flat(flat) => flat.get("id").cloned(),
    }
}

fn digest(key: &str, name: &str) -> String {
    let mut digest = Digest::new(key, "name");
    digest.add(name);
    digest.finish()
}
