//! One leader's term on an API server in memory, and the steps that a run takes with its session.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use kube::Api;
use kube::runtime::reflector;
use kube::runtime::watcher::Event;
use serde_json::json;
use tokio::time::Instant;

use super::api_server::ApiServer;
use crate::addr::{AbsInstance, Provider, ProviderConfig};
use crate::api::{Failure, Reason};
use crate::backend::{Backend, Store};
use crate::engine::{Fate, Saver};
use crate::operator::fleet::{Fleet, Scope};
use crate::operator::leader::Leadership;
use crate::operator::state::{Notifier, RetainedNotices, StateServices, StateSession};
use crate::operator::storage::{BlobStore, Journals, Records};
use crate::state::{Attributes, Json, Object, State};
use crate::workspace::location::{BackendConfig, BackendKind, StateHandle};
use crate::workspace::redact::Redactor;

pub struct Leader {
    pub services: Arc<StateServices>,
    pub events: Arc<Reasons>,
    api: ApiServer,
}

/// The reasons of the Events that have been sent.
#[derive(Default)]
pub struct Reasons(pub Mutex<Vec<Reason>>);

impl Leader {
    /// Starts a term in which the Workspaces at these paths exist. Each one's UID is made of its path.
    pub async fn start(api: &ApiServer, paths: &[&str]) -> Self {
        let (store, mut writer) = reflector::store();
        for path in paths {
            let (namespace, name) = path.split_once('/').unwrap();
            let object =
                json!({"metadata": {"namespace": namespace, "name": name, "uid": uid(path)}});
            writer.apply_watcher_event(&Event::Apply(
                serde_json::from_str(&object.to_string()).unwrap(),
            ));
        }
        let (wake, _) = futures::channel::mpsc::unbounded();
        let leadership =
            Leadership::new(Instant::now() + Duration::from_hours(24), Default::default());
        let records = Records::list(
            Api::default_namespaced(api.client()),
            leadership.id.clone(),
            String::new(),
        );
        let services = StateServices {
            records: Arc::new(records.await.unwrap()),
            blobs: BlobStore::new(api.client(), "ops"),
            journals: Journals::new(api.client(), "ops"),
            notices: RetainedNotices(Api::default_namespaced(api.client())),
            fleet: Arc::new(Fleet::new(vec![Scope {
                namespace: None,
                store,
                wake,
                is_readable: true,
            }])),
            leadership,
            interrupt: Default::default(),
            claiming: Default::default(),
        };
        Self { services: Arc::new(services), events: Arc::default(), api: api.clone() }
    }

    pub async fn session(&self, path: &str) -> StateSession {
        self.session_that(path, true).await
    }

    pub async fn session_that(&self, path: &str, may_write: bool) -> StateSession {
        let record = self.services.records.open(&uid(path), path).await.unwrap();
        StateSession::new(self.services.clone(), record, self.events.clone(), may_write)
    }

    /// A run that changes nothing.
    pub async fn check(&self, path: &str) -> (StateSession, Result<State, Failure>) {
        let mut session = self.session(path).await;
        let state = open(&mut session, &handle(&self.api, "default")).await;
        session.record.save().await.unwrap();
        (session, state)
    }

    /// A run that applies. `work` is given the apply's saver and the stored state.
    pub async fn apply(
        &self,
        path: &str,
        work: impl AsyncFnOnce(&dyn Saver, &mut State),
    ) -> Result<State, Failure> {
        let (mut session, handle) = (self.session(path).await, handle(&self.api, "default"));
        let stored = open(&mut session, &handle).await?;
        let under_lock = async |session: &mut StateSession| {
            session.begin_apply(&handle, |_| ()).await?;
            let mut state = stored.clone();
            let work = |saver: Arc<dyn Saver>| async move {
                work(&*saver, &mut state).await;
                (state, ())
            };
            session.apply(&handle, [&stored; 2], &Redactor::default(), work).await.0
        };
        let applied = session.with_lock(&handle, "Apply", under_lock).await;
        // If this fails, the record stays in memory, as it does after a real run.
        let _ = session.record.save().await;
        applied
    }

    /// A run whose process dies while the create of `name` is in flight.
    pub async fn die_creating(self, path: &str, name: &str) {
        let hanging = self.apply(path, async |saver, _| {
            saver.admit(Some(&address(name))).await.unwrap();
            std::future::pending().await
        });
        assert!(tokio::time::timeout(Duration::from_mins(1), hanging).await.is_err());
    }

    /// What the operator does with the record of a Workspace that has been deleted.
    pub async fn release(&self, path: &str) {
        self.session(path).await.record.release(&self.services.blobs).await.unwrap();
    }
}

#[async_trait]
impl Notifier for Reasons {
    async fn tell(&self, reason: Reason, _: &str) {
        self.0.lock().unwrap().push(reason);
    }

    async fn warn(&self, reason: Reason, message: &str) {
        self.tell(reason, message).await;
    }
}

pub async fn open(session: &mut StateSession, handle: &StateHandle) -> Result<State, Failure> {
    session.persist_parked().await;
    session.inherit(handle).await?;
    session.recover(&[handle]).await?;
    session.read(handle).await
}

pub fn handle(api: &ApiServer, workspace: &str) -> StateHandle {
    let store = Backend::kubernetes(api.client(), "ops", "s").store(workspace).unwrap();
    let backend = BackendConfig { kind: BackendKind::Secret, workspace: workspace.into() };
    StateHandle { backend, claim: store.location(), store }
}

/// The state's store, as somebody else would open it.
pub fn store(api: &ApiServer) -> Store {
    handle(api, "default").store
}

/// Creates an object as an apply does, but does not save the state.
pub async fn create(saver: &dyn Saver, state: &mut State, name: &str) {
    saver.admit(Some(&address(name))).await.unwrap();
    add(state, name);
    saver.created(&address(name), Fate::InState);
}

pub fn add(state: &mut State, name: &str) {
    let attributes = Attributes::Json(Json::new(&json!({"id": name}).to_string()).unwrap());
    let provider = ProviderConfig::default_for(Provider::builtin());
    state.set(&address(name), None, &provider, Object { attributes, ..Object::default() });
}

pub fn uid(path: &str) -> String {
    format!("uid-{}", path.replace('/', "-"))
}

pub fn address(name: &str) -> AbsInstance {
    format!("x.{name}").parse().unwrap()
}
