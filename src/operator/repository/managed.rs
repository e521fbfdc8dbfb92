//! What the loops of one Repository share. An edit to its spec starts them again with a new one.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use kube::{Resource, ResourceExt};
use tokio::sync::{Semaphore, watch};

use super::posts::Posts;
use super::source::Snapshot;
use super::status::Status;
use crate::api::{
    Failure, Guarded, PullRequests, REQUESTED_AT, Reason, Repository, RepositorySpec, SHARD,
};
use crate::back_off::{BackOff, jittered};
use crate::forge::{self, Forge, Login};
use crate::install::own_environment;
use crate::operator::fleet;
use crate::operator::reconcile::Context;
use crate::operator::storage::{Ledger, LedgerCell, Record};
use crate::workspace::references::{Kind, Reference};
use crate::workspace::{blocking, fetch, spec};

/// How many Workspaces are planned for pull requests at once, in all Repositories together.
pub const PLANS_AT_ONCE: usize = 4;
const RETRY: BackOff = BackOff::new(Duration::from_secs(1), Duration::from_mins(5));

pub type Watched = Guarded<Repository>;

/// What all Repositories share.
pub struct Shared {
    /// The folder of the speculative plans' directories.
    pub work_dir: PathBuf,
    pub plans: Semaphore,
}

pub struct Managed<'a> {
    pub cx: &'a Context,
    pub shared: &'a Shared,
    pub namespace: String,
    pub name: String,
    pub generation: Option<i64>,
    pub shard: Option<String>,
    pub spec: RepositorySpec,
    pub interval: Duration,
    pub ledger: Arc<LedgerCell>,
    pub status: Status,
    /// The branch as the last sync has found it. Each sync sets it, and so has pull requests looked at.
    pub base: watch::Sender<Option<Arc<Snapshot>>>,
    /// It is held while a comment is written and recorded, so that a merge sees both or neither.
    pub posts: tokio::sync::Mutex<Posts>,
    /// The value of the annotation that asks for a sync.
    request: Mutex<Option<String>>,
    /// The client remembers rate limits and tokens, so it is kept for as long as it has the same settings.
    forge: Mutex<Option<(Settings, Arc<dyn Forge>)>>,
}

/// The login, and the hosts that are allowed.
type Settings = (Login, Vec<String>);

impl Shared {
    /// Removes what an earlier operator has left.
    pub async fn new(cx: &Context) -> Self {
        let work_dir = cx.work_dir.join(format!("pull-{}", cx.args.shard));
        let dir = work_dir.clone();
        if let Err(error) = blocking(move || crate::sandbox::remove(&dir)).await {
            tracing::warn!(%error, "cannot remove the directories of earlier pull requests");
        }
        Self { work_dir, plans: Semaphore::new(PLANS_AT_ONCE) }
    }
}

impl<'a> Managed<'a> {
    pub fn new(
        cx: &'a Context,
        shared: &'a Shared,
        object: &Watched,
        ledger: Arc<LedgerCell>,
    ) -> Result<Self, Failure> {
        let invalid = |error| Reason::InvalidSpec.caused_by(error).context("spec");
        let spec: RepositorySpec = object.spec().map_err(invalid)?;
        if object.name_any().len() > 63 {
            let message = "The name goes into a label, and so may have at most 63 characters";
            return Err(Reason::InvalidSpec.because(message));
        }
        Ok(Self {
            cx,
            shared,
            namespace: object.namespace().unwrap_or_default(),
            name: object.name_any(),
            generation: object.meta().generation,
            shard: object.labels().get(SHARD).cloned(),
            interval: spec::parse_interval(&spec.interval)?,
            spec,
            posts: Posts::new(cx.blobs.clone(), ledger.clone()).into(),
            ledger,
            status: Status::new(cx, object),
            base: watch::Sender::new(None),
            request: Mutex::new(object.annotations().get(REQUESTED_AT).cloned()),
            forge: Mutex::default(),
        })
    }

    /// Has a sync start at once, if the annotation has a new `value`.
    pub fn request(&self, value: Option<&String>) {
        let mut last = self.request.lock().unwrap_or_else(PoisonError::into_inner);
        if last.as_ref() != value {
            *last = value.cloned();
            self.ledger.wanted.notify_one();
        }
    }

    pub fn last_request(&self) -> Option<String> {
        self.request.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The `NAMESPACE/NAME` of the Workspace `name`.
    pub fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.namespace)
    }

    pub fn workspace(&self, name: &str) -> Option<Arc<fleet::Watched>> {
        self.cx.fleet.get(&self.path_of(name))
    }

    /// Reads from the record of the Workspace `name`, if it has one.
    pub fn peek<T>(&self, name: &str, read: impl FnOnce(&Record) -> T) -> Option<T> {
        self.cx.records.peek(&self.workspace(name)?.uid()?, read)
    }

    pub async fn update_ledger(
        &self,
        edit: impl FnOnce(&mut Ledger),
    ) -> Result<Arc<Ledger>, Failure> {
        self.cx.leadership.check().await?;
        self.ledger.update(edit).await
    }

    /// A client with the login that the Secret has now.
    pub async fn forge(&self, wanted: &PullRequests) -> Result<Arc<dyn Forge>, Failure> {
        let (cx, name) = (self.cx, &wanted.secret_ref.name);
        let secret =
            fetch::data(&cx.client, &Reference::new(Kind::Secret, &self.namespace, name)).await?;
        let missing = |what| Reason::InputMissing.because(format!("Secret {name} {what}"));
        let secret = secret.ok_or_else(|| missing("does not exist"))?;
        let text = |key: &str| Some(String::from_utf8_lossy(&secret.get(key)?.0).trim().to_owned());
        let app = text("appId").zip(text("privateKey"));
        let app = app.map(|(id, private_key)| Login::App { id, private_key });
        let login = app.or(text("token").map(Login::Token));
        let login = login.ok_or_else(|| missing("needs the key token, or appId and privateKey"))?;
        let hosts = cx.tenancies.grants.of(&cx.client, &self.namespace).await?.hosts()?;

        let (mut kept, settings) = (
            self.forge.lock().unwrap_or_else(PoisonError::into_inner),
            (login.clone(), hosts.0.clone()),
        );
        if let Some((_, forge)) = kept.as_ref().filter(|(it, _)| *it == settings) {
            return Ok(forge.clone());
        }
        let forge = forge::connect(forge::Settings {
            kind: wanted.forge,
            git_url: self.spec.git.url.clone(),
            api_url: wanted.api_url.clone(),
            login,
            hosts,
            environment: own_environment(),
        });
        Ok(kept.insert((settings, forge.map_err(forge_failed)?)).1.clone())
    }

    /// How long a loop waits after this many `failures` in a row, of which `last` was the last.
    pub fn pause_after(&self, failures: u32, last: &Failure) -> Duration {
        let told = last.cause::<forge::Error>().and_then(forge::Error::retry_after);
        jittered(RETRY.after(failures)).min(self.interval).max(told.unwrap_or_default())
    }
}

pub fn forge_failed(error: forge::Error) -> Failure {
    Reason::ForgeFailed.caused_by(error)
}
