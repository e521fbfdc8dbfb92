//! One person's view of the cluster: what they may do, and mirrors of what they may list.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::{Api, Resource, ResourceExt};

use super::mirror::{Mirror, Mirrored, Pool};
use crate::views::{Cluster, Holdings, Repository, Result, Stored, Workspace};
use crate::workspace::object_list;
use crate::workspace::references::check_name;

/// A watch outlives the right that it began with, so a right is asked for again after this long.
const GRANT_LIFE: Duration = Duration::from_secs(5);
/// Somebody may be refused in hundreds of namespaces, which are not worth asking about as often.
const REFUSAL_LIFE: Duration = Duration::from_secs(30);

pub struct Viewer {
    /// The Kubernetes user. Without one the console is read-only.
    pub name: Option<String>,
    pub cluster: Cluster,
    /// Whether `namespaces` are the only ones to show.
    is_confined: bool,
    /// Where to look if the person may not list in all namespaces.
    namespaces: Mutex<BTreeSet<String>>,
    namespaces_listed_at: Mutex<Option<Instant>>,
    /// Each answer, and when it runs out.
    rights: Mutex<HashMap<Right, (bool, Instant)>>,
    workspaces: Mirrors<Workspace>,
    repositories: Mirrors<Repository>,
    holdings: Mirrors<Holdings>,
}

/// The namespaces to show.
pub enum Reach {
    Only(Vec<String>),
    /// All that the person may read, which may include these.
    Any(Vec<String>),
}

#[derive(Default)]
pub struct Pools {
    workspaces: Arc<Pool<Workspace>>,
    repositories: Arc<Pool<Repository>>,
    holdings: Arc<Pool<Holdings>>,
}

/// The objects of one kind that the person may list.
pub struct Listing<T> {
    pub objects: Vec<Arc<T>>,
    /// The namespaces that they are from. It is `None` for all.
    pub namespaces: Option<Vec<String>>,
}

/// A verb, a resource and a namespace.
type Right = (&'static str, String, Option<String>);

struct Mirrors<T> {
    pool: Arc<Pool<T>>,
    by_scope: Mutex<HashMap<Option<String>, Arc<Mirror<T>>>>,
}

impl Mirrored for Workspace {
    type Stored = Stored;
}

impl Mirrored for Repository {
    type Stored = crate::api::Guarded<crate::api::Repository>;
}

impl Mirrored for Holdings {
    type Stored = ConfigMap;
    const LABELS: &str = object_list::LABEL;
}

impl Viewer {
    pub fn new(name: Option<String>, cluster: Cluster, reach: Reach, pools: Arc<Pools>) -> Self {
        let is_confined = matches!(reach, Reach::Only(_));
        let (Reach::Only(namespaces) | Reach::Any(namespaces)) = reach;
        Self {
            name,
            cluster,
            is_confined,
            namespaces: Mutex::new(namespaces.into_iter().collect()),
            namespaces_listed_at: Mutex::default(),
            rights: Mutex::default(),
            workspaces: Mirrors::new(&pools.workspaces),
            repositories: Mirrors::new(&pools.repositories),
            holdings: Mirrors::new(&pools.holdings),
        }
    }

    /// Starts the mirrors ahead of the first page. That page reports any failure.
    pub fn prepare(self: &Arc<Self>) {
        let viewer = Arc::clone(self);
        tokio::spawn(async move {
            let _ = viewer.workspaces().await;
            let _ = viewer.holdings().await;
        });
    }

    pub async fn workspaces(&self) -> Result<Listing<Workspace>> {
        self.list(&self.workspaces).await
    }

    pub async fn repositories(&self) -> Result<Listing<Repository>> {
        self.list(&self.repositories).await
    }

    pub async fn holdings(&self) -> Result<Listing<Holdings>> {
        self.list(&self.holdings).await
    }

    /// Whether the console shows `namespace` at all.
    pub fn shows(&self, namespace: &str) -> bool {
        match self.is_confined {
            true => locked(&self.namespaces).contains(namespace),
            false => check_name(namespace).is_ok(),
        }
    }

    /// As [`Self::shows`]. If the person may list the Workspaces there, they join the person's fleet.
    pub async fn visit(&self, namespace: &str) -> Result<bool> {
        if !self.shows(namespace) {
            return Ok(false);
        }
        let is_known = locked(&self.namespaces).contains(namespace);
        if !is_known && self.may::<Stored>("list", Some(namespace)).await? {
            locked(&self.namespaces).insert(namespace.into());
        }
        Ok(true)
    }

    /// Whether to offer a button. The API server decides on the change itself.
    pub async fn may_change<K>(&self, verb: &'static str, namespace: &str) -> Result<bool>
    where
        K: Resource<DynamicType = ()>,
    {
        Ok(self.name.is_some() && self.may::<K>(verb, Some(namespace)).await?)
    }

    async fn list<T: Mirrored>(&self, mirrors: &Mirrors<T>) -> Result<Listing<T>> {
        let namespaces = self.readable::<T::Stored>().await?;
        let scopes = match &namespaces {
            Some(names) => names.iter().cloned().map(Some).collect(),
            None => vec![None],
        };
        let current = {
            let mut running = locked(&mirrors.by_scope);
            running.retain(|scope, _| scopes.contains(scope));
            let start = |scope: &Option<String>| {
                let (client, pool) = (self.cluster.client.clone(), Arc::clone(&mirrors.pool));
                Arc::new(Mirror::start(client, scope.as_deref(), pool))
            };
            let mirror = |scope| Arc::clone(running.entry(scope).or_insert_with_key(start));
            Vec::from_iter(scopes.into_iter().map(mirror))
        };
        let objects = try_join_all(current.iter().map(|it| it.read())).await?.concat();
        Ok(Listing { objects, namespaces })
    }

    /// The namespaces in which the person may list `K`, or `None` for all.
    async fn readable<K: Resource<DynamicType = ()>>(&self) -> Result<Option<Vec<String>>> {
        if !self.is_confined {
            if self.may::<K>("list", None).await? {
                return Ok(None);
            }
            self.learn_namespaces().await?;
        }
        let candidates = locked(&self.namespaces).clone();
        let answers = try_join_all(candidates.iter().map(|it| self.may::<K>("list", Some(it))));
        let answers = answers.await?;
        Ok(Some(candidates.into_iter().zip(answers).filter(|it| it.1).map(|it| it.0).collect()))
    }

    async fn learn_namespaces(&self) -> Result {
        let is_fresh =
            locked(&self.namespaces_listed_at).is_some_and(|it| it.elapsed() < REFUSAL_LIFE);
        if !is_fresh && self.may::<Namespace>("list", None).await? {
            let api = Api::<Namespace>::all(self.cluster.client.clone());
            let all = api.list_metadata(&Default::default()).await?;
            locked(&self.namespaces).extend(all.iter().map(ResourceExt::name_any));
            *locked(&self.namespaces_listed_at) = Some(Instant::now());
        }
        Ok(())
    }

    async fn may<K>(&self, verb: &'static str, namespace: Option<&str>) -> Result<bool>
    where
        K: Resource<DynamicType = ()>,
    {
        let right: Right = (verb, K::plural(&()).into(), namespace.map(String::from));
        let known = locked(&self.rights).get(&right).copied();
        if let Some((is_allowed, _)) = known.filter(|(_, end)| Instant::now() < *end) {
            return Ok(is_allowed);
        }
        let resource_attributes = Some(ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(K::group(&()).into()),
            resource: Some(right.1.clone()),
            namespace: right.2.clone(),
            ..Default::default()
        });
        let spec = SelfSubjectAccessReviewSpec { resource_attributes, ..Default::default() };
        let review = SelfSubjectAccessReview { spec, ..Default::default() };
        let reviews = Api::<SelfSubjectAccessReview>::all(self.cluster.client.clone());
        let answer = reviews.create(&Default::default(), &review).await?;
        let (is_allowed, now) = (answer.status.is_some_and(|it| it.allowed), Instant::now());
        let mut rights = locked(&self.rights);
        rights.retain(|_, (_, end)| now < *end);
        rights
            .insert(right, (is_allowed, now + if is_allowed { GRANT_LIFE } else { REFUSAL_LIFE }));
        Ok(is_allowed)
    }
}

impl<T> Mirrors<T> {
    fn new(pool: &Arc<Pool<T>>) -> Self {
        Self { pool: Arc::clone(pool), by_scope: Mutex::default() }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
