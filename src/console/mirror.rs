//! A copy of what one person may list, which a watch in their name keeps current.
//!
//! Pages ask every few seconds, and to list a large fleet each time would burden the API server.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::views::{Error, Result};

const RETRY_AFTER: Duration = Duration::from_secs(2);

/// What is kept of one object.
pub trait Mirrored: From<Self::Stored> + Send + Sync + 'static {
    type Stored: Resource<DynamicType = (), Scope = NamespaceResourceScope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send;

    /// The label selector of the objects.
    const LABELS: &str = "";
}

pub struct Mirror<T> {
    /// It is `None` until the first list has come.
    content: watch::Receiver<Option<Result<Objects<T>>>>,
    _watch: AbortOnDropHandle<()>,
}

/// By namespace and name.
type Objects<T> = BTreeMap<(String, String), Arc<T>>;

/// Lets the mirrors of all people share one copy of each version of an object. A mirror takes a copy
/// from here only after the API server has sent it that very version.
pub struct Pool<T>(Mutex<HashMap<String, (String, Weak<T>)>>);

impl<T: Mirrored> Mirror<T> {
    /// Watches one namespace, or all.
    pub fn start(client: Client, scope: Option<&str>, pool: Arc<Pool<T>>) -> Self {
        let api = scope.map_or(Api::all(client.clone()), |it| Api::namespaced(client, it));
        let (sender, content) = watch::channel(None);
        let watching = tokio::spawn(async move {
            loop {
                let error = follow(api.clone(), &sender, &pool).await;
                sender.send_replace(Some(Err(error)));
                tokio::time::sleep(RETRY_AFTER).await;
            }
        });
        Self { content, _watch: AbortOnDropHandle::new(watching) }
    }

    /// It fails while the watch is broken, so that nothing old passes for current.
    pub async fn read(&self) -> Result<Vec<Arc<T>>> {
        let mut receiver = self.content.clone();
        let content = receiver.wait_for(Option::is_some).await.map_err(Error::new)?;
        match &*content {
            Some(Err(error)) => Err(error.clone()),
            listed => Ok(listed.iter().flatten().flat_map(BTreeMap::values).cloned().collect()),
        }
    }
}

/// Keeps `content` current until that fails.
async fn follow<T: Mirrored>(
    api: Api<T::Stored>,
    content: &watch::Sender<Option<Result<Objects<T>>>>,
    pool: &Pool<T>,
) -> Error {
    let key = |it: &T::Stored| (it.namespace().unwrap_or_default(), it.name_any());
    let change = |change: &mut dyn FnMut(&mut Objects<T>)| {
        content.send_modify(|it| it.iter_mut().flatten().for_each(&mut *change));
    };
    let mut events = pin!(watcher::watcher(api, watcher::Config::default().labels(T::LABELS)));
    let mut listed = Objects::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed.clear(),
            Ok(Event::InitApply(it)) => drop(listed.insert(key(&it), pool.share(it))),
            Ok(Event::InitDone) => {
                drop(content.send_replace(Some(Ok(std::mem::take(&mut listed)))))
            }
            Ok(Event::Apply(it)) => {
                let mut entry = Some((key(&it), pool.share(it)));
                change(&mut |objects| objects.extend(entry.take()));
            }
            Ok(Event::Delete(it)) => change(&mut |objects| drop(objects.remove(&key(&it)))),
            // The watch has fallen behind, and lists again by itself.
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
            Err(
                watcher::Error::InitialListFailed(error @ kube::Error::Api(_))
                | watcher::Error::WatchStartFailed(error @ kube::Error::Api(_)),
            ) => return error.into(),
            Err(error) => return Error::Unreachable(error.to_string()),
        }
    }
    Error::Unreachable("the watch has ended".into())
}

impl<T: Mirrored> Pool<T> {
    fn share(&self, mut stored: T::Stored) -> Arc<T> {
        let uid = stored.uid().unwrap_or_default();
        let version = stored.resource_version().unwrap_or_default();
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let same = known.get(&uid).filter(|(it, _)| *it == version);
        if let Some(shared) = same.and_then(|(_, it)| it.upgrade()) {
            return shared;
        }
        if known.len() == known.capacity() {
            known.retain(|_, (_, it)| it.strong_count() > 0);
        }
        stored.meta_mut().managed_fields = None;
        let object = Arc::new(T::from(stored));
        known.insert(uid, (version, Arc::downgrade(&object)));
        object
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}
