//! The Workspaces that this operator sees, in any shard: how to find one, and how to wake it.
//!
//! A Workspace is known by its path, `NAMESPACE/NAME`.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use futures::channel::mpsc::UnboundedSender;
use k8s_openapi::NamespaceResourceScope;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::{Api, Client, Resource, ResourceExt};

use crate::api::{Guarded, Workspace};
use crate::workspace::references::{Kind, Reference};

pub type Watched = Guarded<Workspace>;

pub struct Fleet {
    scopes: Vec<Scope>,
    /// What each Workspace's last run referred to.
    followed: Mutex<HashMap<String, BTreeSet<Reference>>>,
    /// Whether each Workspace that has been woken must plan, whatever its run finds in the source.
    must_plan: Mutex<HashMap<String, bool>>,
    /// When a forge last announced a push. No earlier answer from a Git server is used after that.
    last_push: Mutex<Option<Instant>>,
}

/// One watch of Workspaces, with its controller.
pub struct Scope {
    /// `None` is the whole cluster.
    pub namespace: Option<String>,
    pub store: Store<Watched>,
    pub wake: UnboundedSender<Wake>,
    /// False for a namespace that could not be read at the start. The others do not wait for it.
    pub is_readable: bool,
}

/// Asks the controller for a run of a Workspace.
pub struct Wake {
    pub workspace: ObjectRef<Watched>,
    /// Somebody is waiting for the run, so it goes ahead of routine checks.
    pub is_urgent: bool,
}

impl Fleet {
    pub fn new(scopes: Vec<Scope>) -> Self {
        let (followed, must_plan, last_push) = Default::default();
        Self { scopes, followed, must_plan, last_push }
    }

    /// No run may start before this returns, or two Workspaces might each find one state unclaimed.
    pub async fn until_listed(&self) {
        for scope in self.scopes.iter().filter(|scope| scope.is_readable) {
            // It fails only when the operator is stopping.
            let _ = scope.store.wait_until_ready().await;
        }
    }

    /// The namespaces that are watched. `None` is the whole cluster.
    pub fn namespaces(&self) -> impl Iterator<Item = Option<&str>> {
        self.scopes.iter().map(|scope| scope.namespace.as_deref())
    }

    pub fn watches(&self, namespace: &str) -> bool {
        self.scope(namespace).is_some()
    }

    /// Whether the Workspace at `path` would be known here if it existed.
    pub fn has_listed(&self, path: &str) -> bool {
        path.split_once('/')
            .and_then(|(namespace, _)| self.scope(namespace))
            .is_some_and(|scope| scope.is_readable)
    }

    pub fn get(&self, path: &str) -> Option<Arc<Watched>> {
        let (namespace, name) = path.split_once('/')?;
        self.scope(namespace)?.store.get(&ObjectRef::new(name).within(namespace))
    }

    /// The Workspace at `path`, unless that is a later one with another UID.
    pub fn find(&self, path: &str, uid: &str) -> Option<Arc<Watched>> {
        self.get(path).filter(|workspace| workspace.uid().as_deref() == Some(uid))
    }

    pub fn all(&self) -> Vec<Arc<Watched>> {
        self.scopes.iter().flat_map(|scope| scope.store.state()).collect()
    }

    /// Asks for a run ahead of routine checks. If a run is under way, another follows it.
    pub fn wake(&self, path: &str) {
        self.request_run(path, self.get(path).is_some(), true);
    }

    /// As [`Self::wake`], for a run that need not plan unless a file that it reads has changed.
    pub fn wake_for_source(&self, path: &str) {
        self.request_run(path, self.get(path).is_some(), false);
    }

    /// Whether only [`Self::wake_for_source`] has asked for a run since this was last called.
    pub fn take_wakes(&self, path: &str) -> bool {
        self.must_plan.lock().unwrap_or_else(PoisonError::into_inner).remove(path) == Some(false)
    }

    pub fn note_push(&self) {
        *self.last_push.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    pub fn last_push(&self) -> Option<Instant> {
        *self.last_push.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Asks for a routine check.
    pub fn request_check(&self, path: &str) {
        self.request_run(path, false, true);
    }

    /// From now on a change to one of `objects` wakes the Workspace. Call it before reading them.
    pub fn follow(&self, path: &str, objects: BTreeSet<Reference>) {
        match objects.is_empty() {
            true => self.followed().remove(path),
            false => self.followed().insert(path.into(), objects),
        };
    }

    pub fn followers(&self, object: &Reference) -> Vec<String> {
        let followed = self.followed();
        let followers = followed.iter().filter(|(_, objects)| objects.contains(object));
        followers.map(|(path, _)| path.clone()).collect()
    }

    pub fn follows_any(&self, kind: Kind) -> bool {
        self.followed().values().flatten().any(|object| object.kind == kind)
    }

    fn request_run(&self, path: &str, is_urgent: bool, must_plan: bool) {
        if self.get(path).is_some() {
            let mut all = self.must_plan.lock().unwrap_or_else(PoisonError::into_inner);
            *all.entry(path.into()).or_default() |= must_plan;
        }
        if let Some((namespace, name)) = path.split_once('/')
            && let Some(scope) = self.scope(namespace)
        {
            let workspace = ObjectRef::new(name).within(namespace);
            // Nobody listens once the operator is stopping, and the next leader runs everything.
            let _ = scope.wake.unbounded_send(Wake { workspace, is_urgent });
        }
    }

    fn scope(&self, namespace: &str) -> Option<&Scope> {
        self.scopes.iter().find(|scope| scope.namespace.as_deref().is_none_or(|it| it == namespace))
    }

    fn followed(&self) -> MutexGuard<'_, HashMap<String, BTreeSet<Reference>>> {
        self.followed.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The Workspace as an object that others refer to.
pub fn reference_to(workspace: &Watched) -> Reference {
    Reference::new(
        Kind::Workspace,
        &workspace.namespace().unwrap_or_default(),
        &workspace.name_any(),
    )
}

pub fn path_of(workspace: &Watched) -> String {
    format!("{}/{}", workspace.namespace().unwrap_or_default(), workspace.name_any())
}

/// The objects of a kind in one namespace, or in the whole cluster.
pub fn api<K>(client: &Client, namespace: Option<&str>) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    namespace.map_or_else(|| Api::all(client.clone()), |it| Api::namespaced(client.clone(), it))
}
