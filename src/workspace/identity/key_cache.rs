//! Keeps an identity's keys between runs, and renews them while a run needs them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::folder::Folder;
use super::issuer::{Authorities, Issued, Issuer};
use crate::api::{Failure, Reason};
use crate::aws::{Keys, Renewed};
use crate::workspace::inputs::is_public;
use crate::workspace::redact::Redactor;

/// How long keys without an expiry are taken to last. It decides how soon a rotation is noticed.
const SECRET_LIFE: Duration = Duration::from_secs(5);
const OPERATOR_LIFE: Duration = Duration::from_mins(20);
/// The pause after a renewal has failed.
const PAUSE: Duration = Duration::from_secs(5);
/// How long a holder is kept after its keys have expired. Its warm AWS clients are kept with it.
const MAX_IDLE: Duration = Duration::from_hours(2);

pub struct KeyCache {
    pub dir: PathBuf,
    /// The key is a digest of the namespace and the issuer.
    holders: Mutex<HashMap<String, Arc<Holder>>>,
}

/// The keys of one issuer in one namespace.
struct Holder {
    issuer: Issuer,
    authorities: Authorities,
    folder: Folder,
    /// Held while the issuer is asked, so that runs that start together ask once.
    asking: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<CurrentKeys>,
    /// The redactor of each run that uses the keys. Each must learn to mask the keys that follow.
    users: HashMap<Uuid, Redactor>,
}

#[derive(Clone)]
struct CurrentKeys {
    keys: Renewed,
    renew_at: SystemTime,
    /// A little before the keys expire, so that no call is under way by then.
    use_until: SystemTime,
}

/// One run's use of an identity's keys. They are removed from the disk when no run uses them.
pub struct KeysInUse {
    keys: Renewed,
    _renewal: AbortOnDropHandle<()>,
    entry: Entry,
}

/// Renews an identity's keys for use between runs. The default is for keys that never change.
#[derive(Clone, Default)]
pub struct Renewal(Vec<Arc<Holder>>);

struct Entry {
    holder: Arc<Holder>,
    id: Uuid,
}

impl KeyCache {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, holders: Mutex::default() }
    }

    /// `given` are the keys that the run has already read from the issuer, if it has.
    pub async fn use_keys(
        &self,
        issuer: Issuer,
        authorities: Authorities,
        given: Option<Keys>,
        redactor: &Redactor,
    ) -> Result<KeysInUse, Failure> {
        let (holder, id) = (self.holder(issuer, authorities), Uuid::new_v4());
        holder.state().users.insert(id, redactor.clone());
        let entry = Entry { holder: holder.clone(), id };
        match given {
            Some(keys) => holder.take((keys, None)),
            None => holder.renew().await?,
        }
        let keys = holder.publish()?;
        let renewal = tokio::spawn(holder.keep_fresh(redactor.clone()));
        Ok(KeysInUse { keys, _renewal: AbortOnDropHandle::new(renewal), entry })
    }

    fn holder(&self, issuer: Issuer, authorities: Authorities) -> Arc<Holder> {
        let name = serde_json::json!([&authorities.namespace, &issuer]).to_string();
        let name = hex::encode(Sha256::digest(name));
        let mut holders = lock(&self.holders);
        holders.retain(|_, holder| Arc::strong_count(holder) > 1 || !holder.is_forgotten());
        let folder = Folder(self.dir.join(&name));
        let (asking, state) = Default::default();
        let new = || Arc::new(Holder { issuer, authorities, folder, asking, state });
        holders.entry(name).or_insert_with(new).clone()
    }
}

impl Holder {
    /// Asks the issuer if that is due. A refusal is an error only once the present keys are too old.
    async fn renew(&self) -> Result<(), Failure> {
        let _asking = self.asking.lock().await;
        let current = self.state().current.clone();
        if current.as_ref().is_some_and(|current| SystemTime::now() < current.renew_at) {
            return Ok(());
        }
        match (self.issuer.issue(&self.authorities).await, current) {
            (Ok(issued), _) => self.take(issued),
            // A Secret that cannot be read just now, or is gone, takes nothing from a run.
            (Err(_), Some(current)) if self.is_secret() => self.take((current.keys.get(), None)),
            (Err(_), Some(current)) if SystemTime::now() < current.use_until => {
                self.state().current =
                    Some(CurrentKeys { renew_at: SystemTime::now() + PAUSE, ..current });
            }
            (Err(failure), _) => return Err(failure),
        }
        Ok(())
    }

    fn take(&self, (keys, expiry): Issued) {
        let now = SystemTime::now();
        let usual = if self.is_secret() { SECRET_LIFE } else { OPERATOR_LIFE };
        let life = expiry.map_or(usual, |expiry| expiry.duration_since(now).unwrap_or_default());
        let mut state = self.state();
        state.mask(&keys);
        let renewed = state.current.take().map_or_else(|| Renewed::new(keys.clone()), |it| it.keys);
        renewed.set(keys);
        let (renew_at, use_until) = (now + life * 2 / 5, now + life * 4 / 5);
        state.current = Some(CurrentKeys { keys: renewed, renew_at, use_until });
    }

    /// Hands the keys to the children of the runs that use them.
    fn publish(&self) -> Result<Renewed, Failure> {
        let state = self.state();
        let current = state.current.as_ref().expect("keys are taken before they are published");
        let (keys, until) = (current.keys.get(), current.use_until.try_into());
        state.mask(&keys);
        if !state.users.is_empty() {
            self.folder.write(&keys, until.unwrap_or(jiff::Timestamp::MAX)).map_err(|error| {
                Reason::InternalError.caused_by(error).context("cannot write the AWS credentials")
            })?;
        }
        Ok(current.keys.clone())
    }

    async fn keep_fresh(self: Arc<Self>, redactor: Redactor) {
        loop {
            let due = self.state().current.as_ref().map(|current| current.renew_at);
            let wait = due.and_then(|due| due.duration_since(SystemTime::now()).ok());
            tokio::time::sleep(wait.unwrap_or_default().max(Duration::from_millis(100))).await;
            if let Err(failure) = self.renew().await.and_then(|()| self.publish()) {
                let namespace = &self.authorities.namespace;
                tracing::warn!(namespace, "{}", redactor.text(&failure.message));
                tokio::time::sleep(PAUSE).await;
            }
        }
    }

    fn is_secret(&self) -> bool {
        matches!(self.issuer, Issuer::Secret { .. })
    }

    fn is_forgotten(&self) -> bool {
        self.state().current.as_ref().is_none_or(|it| it.use_until + MAX_IDLE < SystemTime::now())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    fn mask(&self, keys: &Keys) {
        for (name, value) in keys.clone().variables() {
            let Some(value) = value.filter(|value| !is_public(name, value)) else { continue };
            self.users.values().for_each(|redactor| redactor.add_whole(&value));
        }
    }
}

impl Renewal {
    pub fn of<'a>(all: impl Iterator<Item = &'a KeysInUse>) -> Self {
        Self(all.map(|keys| keys.entry.holder.clone()).collect())
    }

    pub async fn renew(&self) -> Result<(), Failure> {
        for holder in &self.0 {
            holder.renew().await?;
            holder.publish()?;
        }
        Ok(())
    }
}

impl KeysInUse {
    pub fn keys(&self) -> Renewed {
        self.keys.clone()
    }

    pub fn folder(&self) -> &Folder {
        &self.entry.holder.folder
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let mut state = self.holder.state();
        state.users.remove(&self.id);
        if state.users.is_empty() {
            self.holder.folder.remove_keys();
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
