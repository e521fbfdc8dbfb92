//! Watches a kind whose definition may be missing, which turns only its own feature off.

use std::collections::{HashMap, HashSet};
use std::fmt::Debug;

use futures::StreamExt;
use futures::stream::{self, LocalBoxStream, select_all};
use k8s_openapi::NamespaceResourceScope;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Client, Resource, ResourceExt};

use super::fleet::{Fleet, api};
use crate::api::{Guarded, answered};

pub enum Change<K> {
    /// The object is new, or may have changed. One that had its name before is deleted first.
    Applied(Guarded<K>),
    Deleted(Guarded<K>),
    /// Every object has been seen once, or the kind is not to be had.
    Listed,
}

/// The changes in all the namespaces that `fleet` watches. It never ends.
pub fn changes<'a, K>(client: &Client, fleet: &'a Fleet) -> LocalBoxStream<'a, Change<K>>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + 'static,
{
    let events = select_all(fleet.namespaces().map(|scope| {
        let events = watcher(api::<Guarded<K>>(client, scope), watcher::Config::default());
        events.default_backoff().map(move |event| (scope, event)).boxed_local()
    }));
    let mut unlisted = HashSet::<_>::from_iter(fleet.namespaces());
    // The objects by their paths, and those that the list which is under way has not brought yet.
    let (mut known, mut missing) = (HashMap::<String, Guarded<K>>::new(), HashSet::new());
    let changes = events.flat_map(move |(scope, event)| {
        let is_in_scope = |path: &String| scope.is_none_or(|it| path.split('/').next() == Some(it));
        let (mut changes, had_unlisted) = (Vec::new(), !unlisted.is_empty());
        match event {
            Ok(Event::Init) => missing.extend(known.keys().filter(|it| is_in_scope(it)).cloned()),
            Ok(Event::Apply(object) | Event::InitApply(object)) => {
                missing.remove(&path(&object));
                let before = known.insert(path(&object), object.clone());
                changes.extend(before.filter(|it| it.uid() != object.uid()).map(Change::Deleted));
                changes.push(Change::Applied(object));
            }
            Ok(Event::Delete(object)) => changes.extend(known.remove(&path(&object)).map(Change::Deleted)),
            Ok(Event::InitDone) => {
                let gone = missing.extract_if(is_in_scope).filter_map(|path| known.remove(&path));
                changes.extend(gone.map(Change::Deleted));
                unlisted.remove(&scope);
            }
            Err(watcher::Error::InitialListFailed(it)) if answered(&it, 404) || answered(&it, 403) => {
                if unlisted.remove(&scope) {
                    tracing::warn!(
                        namespace = scope,
                        "the kind {} is off until its definition, which `furrow crds` prints, and the \
                         right to list it are there: {it}",
                        K::kind(&())
                    );
                }
            }
            Err(error) => tracing::warn!("{}", crate::aws::describe(&error)),
        }
        changes.extend((had_unlisted && unlisted.is_empty()).then_some(Change::Listed));
        stream::iter(changes)
    });
    changes.boxed_local()
}

/// The object's `NAMESPACE/NAME`.
pub fn path(object: &impl ResourceExt) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}
