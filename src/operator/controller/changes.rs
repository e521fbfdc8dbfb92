//! Picks the real changes out of a watch's events.

use std::collections::{HashMap, HashSet};

use kube::runtime::watcher::Event;
use kube::{Resource, ResourceExt};

/// It keeps a fingerprint of each object, so that a new list of them all wakes nobody without cause.
#[derive(Default)]
pub struct ChangeDetector {
    fingerprints: HashMap<(String, String), u64>,
    /// The objects that the list which is under way has not brought yet.
    unlisted: HashSet<(String, String)>,
    /// The first list is over. Nobody knows whether the objects in that one have changed.
    has_listed: bool,
}

impl ChangeDetector {
    /// `changed` gets a namespace, a name, and whether the first list is over.
    pub fn notice<K: Resource>(
        &mut self,
        event: Event<K>,
        fingerprint: impl Fn(&K) -> u64,
        changed: impl Fn(&str, &str, bool),
    ) {
        let key = |object: &K| (object.namespace().unwrap_or_default(), object.name_any());
        let gone = match event {
            Event::Init => {
                self.unlisted = self.fingerprints.keys().cloned().collect();
                return;
            }
            Event::Apply(object) | Event::InitApply(object) => {
                let (key, fingerprint) = (key(&object), fingerprint(&object));
                self.unlisted.remove(&key);
                if self.fingerprints.insert(key.clone(), fingerprint) != Some(fingerprint) {
                    changed(&key.0, &key.1, self.has_listed);
                }
                return;
            }
            Event::Delete(object) => HashSet::from([key(&object)]),
            Event::InitDone => {
                self.has_listed = true;
                std::mem::take(&mut self.unlisted)
            }
        };
        for key in gone {
            self.fingerprints.remove(&key);
            changed(&key.0, &key.1, self.has_listed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use k8s_openapi::api::core::v1::ConfigMap;

    use super::*;

    #[test]
    fn a_second_list_tells_only_of_what_changed_or_went() {
        let (mut detector, told) = (ChangeDetector::default(), RefCell::new(Vec::new()));
        let mut list = |objects: &[(&str, &str)]| {
            let objects = objects.iter().map(|(name, version)| {
                let mut object = ConfigMap::default();
                object.metadata.name = Some(name.to_string());
                object.metadata.resource_version = Some(version.to_string());
                Event::InitApply(object)
            });
            for event in [Event::Init].into_iter().chain(objects).chain([Event::InitDone]) {
                let version = |it: &ConfigMap| it.resource_version().unwrap().parse().unwrap();
                detector
                    .notice(event, version, |_, name, _| told.borrow_mut().push(name.to_owned()));
            }
            told.take()
        };
        assert_eq!(list(&[("a", "1"), ("b", "1"), ("c", "1")]), ["a", "b", "c"]);
        assert_eq!(list(&[("a", "1"), ("b", "2")]), ["b", "c"]);
    }
}
