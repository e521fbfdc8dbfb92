//! One state: when it is written, and with what serial and lineage.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use backon::BackoffBuilder;
use bytes::Bytes;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::{Blob, Error, Known, LockInfo, Room, Slot, digest, local, off_workers};
use crate::addr::{AbsInstance, Provider, ProviderConfig};
use crate::back_off::BackOff;
use crate::state::{Attributes, Json, Object, State};
use crate::value::{Value, json};

const AWAITING_LOCK: BackOff = BackOff::new(Duration::from_millis(250), Duration::from_secs(4));
/// How many failed writes in a row are still recognised, should one turn out to have landed.
const MAX_IN_DOUBT: usize = 32;
/// What a value that is not yet known is expected to take once compressed: an id or an ARN.
const UNKNOWN_ALLOWANCE: usize = 48;

/// A handle on one state. Clones share what was last read.
///
/// A write succeeds only over what this handle last read or wrote, so use one handle for one run:
/// lock, read, write, unlock. A call that is dropped half-way may or may not have taken effect;
/// the handle stays usable, and `unlock` is safe to call after a `lock` that was dropped.
#[derive(Clone)]
pub struct Store {
    slot: Arc<dyn Slot>,
    seen: Arc<Mutex<Option<Seen>>>,
}

struct Seen {
    state: Option<Arc<State>>,
    known: Known,
    /// The lineage and serial of a write that failed, and that may have landed all the same.
    in_doubt: Option<(String, u64)>,
}

/// How a state stands after a write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    pub lineage: String,
    pub serial: u64,
    /// False if the content was there already.
    pub written: bool,
}

/// A version of the state that S3 has kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    pub id: String,
    pub written: jiff::Timestamp,
    pub size: u64,
    pub is_current: bool,
}

impl Store {
    pub(super) fn new(slot: Box<dyn Slot>) -> Self {
        Self { slot: slot.into(), seen: Arc::default() }
    }

    /// A local file, as `-state` names one. The first write copies what it held to `backup`.
    pub fn file(path: PathBuf, backup: Option<PathBuf>) -> Self {
        Self::new(Box::new(local::StateFile::new(path, backup)))
    }

    /// `s3://BUCKET/KEY`, `secret://NAMESPACE/NAME`, or a file's path: where OpenTofu keeps this
    /// state. It never changes, and two handles on one state give the same text.
    pub fn location(&self) -> String {
        self.slot.location()
    }

    /// Where the first release kept this state, if that is not [`Self::location`]. It did not tidy away
    /// the `.`, `..` and `//` in the path of a named workspace's state. This handle searches and
    /// locks both locations, and fails with [`Error::TwoStates`] if each has a state.
    pub fn untidy_location(&self) -> Option<String> {
        self.slot.untidy_location()
    }

    /// Whether a location that was recorded earlier, by any version of Furrow, is this state's.
    pub fn is_at(&self, location: &str) -> bool {
        self.location() == location || self.untidy_location().is_some_and(|it| it == location)
    }

    /// Where the last read found the state, which is where writes go. It is [`Self::location`],
    /// unless the state is at the untidy one.
    pub fn found_at(&self) -> String {
        self.slot.found_at()
    }

    /// The state as it is stored now, or `None` if there is none. Takes no lock.
    pub async fn read(&self) -> Result<Option<State>, Error> {
        let mut seen = self.seen.lock().await;
        *seen = None;
        Ok(self.load(&mut seen).await?.state.as_deref().cloned())
    }

    /// Stores `state` at the next serial, unless its content is there already. Its own lineage and
    /// serial are ignored, and an empty state is not written where there is none.
    pub async fn write(&self, state: &State) -> Result<Stored, Error> {
        let mut seen = self.seen.lock().await;
        let seen = self.load(&mut seen).await?;
        let (stored, state) = (seen.state.clone().unwrap_or_default(), state.clone());
        let unchanged = Stored::of(&stored, false);
        let (is_same, state) = off_workers(move || (stored.same_content(&state), state)).await?;
        if is_same && seen.in_doubt.is_none() {
            return Ok(unchanged);
        }
        self.put(seen.successor(state), seen).await
    }

    /// Stores `state` with its own lineage, as `state push` and a migration do. Without `force` it
    /// must descend from what is stored. Nothing is ever pushed over a state that cannot be read.
    /// The serial is its own, or one more where it replaces other content.
    pub async fn push(&self, state: &State, force: bool) -> Result<Stored, Error> {
        let mut seen = self.seen.lock().await;
        let seen = self.load(&mut seen).await?;
        let (stored, state, location) = (seen.state.clone(), state.clone(), self.found_at());
        let compare = move || {
            if let Some(stored) = stored.as_ref().filter(|_| !force) {
                state.check_push(stored).map_err(|cause| Error::Push { location, cause })?;
            }
            Ok::<_, Error>((stored.is_some_and(|stored| !stored.same_content(&state)), state))
        };
        let (replaces_content, mut state) = off_workers(compare).await??;
        if state.lineage.is_empty() {
            state = seen.successor(state);
        } else if replaces_content {
            state.serial = state.serial.saturating_add(1);
        }
        self.put(state, seen).await
    }

    /// Writes the state again at the next serial, so that a former holder of the lock can write no
    /// more. It also mends a digest that such a holder died before recording.
    ///
    /// Where there is no state, an empty one is written, unless `had_state` says that there was one.
    /// That is [`Error::Vanished`], and nothing is written. The former holder is kept out all the
    /// same, because it can write only over the content that it last saw.
    pub async fn fence(&self, had_state: bool) -> Result<Stored, Error> {
        let mut seen = self.seen.lock().await;
        let blob = match self.slot.get().await {
            Err(Error::Digest { .. }) => self.slot.salvage().await?,
            other => other?,
        };
        let had_state = had_state || seen.as_ref().is_some_and(|it| it.state.is_some());
        let found = self.parse(blob).await?;
        if had_state && found.state.is_none() {
            return Err(Error::Vanished { location: self.found_at(), item: None });
        }
        let seen = seen.insert(found);
        self.put(seen.successor(seen.state.as_deref().cloned().unwrap_or_default()), seen).await
    }

    /// The versions that the bucket has kept, newest first. Other backends have none.
    pub async fn versions(&self) -> Result<Vec<Version>, Error> {
        self.slot.versions().await
    }

    /// Makes an earlier version current, with its lineage and a serial above the latest. This alone
    /// replaces a state that is gone or unreadable, which stays among the versions.
    pub async fn restore(&self, id: &str) -> Result<Stored, Error> {
        let mut seen = self.seen.lock().await;
        let missing = || Error::NoVersion { location: self.location(), id: id.into() };
        let versions = self.versions().await?;
        if !versions.iter().any(|version| version.id == id) {
            return Err(missing());
        }
        let mut state = self.decode(self.slot.version(id).await?).await?.ok_or_else(missing)?;
        for version in &versions {
            if let Ok(Some(latest)) = self.decode(self.slot.version(&version.id).await?).await {
                state.serial = state.serial.max(latest.serial).saturating_add(1);
                break;
            }
        }
        let mut fresh =
            Seen { state: None, known: self.slot.salvage().await?.known, in_doubt: None };
        *seen = None;
        let stored = self.put(state, &mut fresh).await?;
        *seen = Some(fresh);
        Ok(stored)
    }

    /// Removes the state, whatever it holds, with its digest or its Lease.
    pub async fn delete(&self) -> Result<(), Error> {
        let mut seen = self.seen.lock().await;
        *seen = None;
        self.slot.delete().await
    }

    /// Takes the lock, waiting up to `timeout` for somebody else's to go. Read the state after
    /// this. Where the settings ask for no lock, it succeeds at once.
    pub async fn lock(&self, lock: &LockInfo, timeout: Duration) -> Result<(), Error> {
        let started = Instant::now();
        let mut pauses = AWAITING_LOCK.build();
        loop {
            match self.slot.lock(lock).await {
                Err(Error::Locked { .. } | Error::LockedByProcess { .. })
                    if started.elapsed() < timeout =>
                {
                    let left = timeout.saturating_sub(started.elapsed());
                    sleep(pauses.next().map_or(left, |pause| pause.min(left))).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Whether [`Self::lock`] keeps other writers out.
    pub fn has_lock(&self) -> bool {
        self.slot.has_lock()
    }

    /// Who holds the lock now.
    pub async fn holder(&self) -> Result<Option<LockInfo>, Error> {
        self.slot.holder().await
    }

    /// Releases a lock that was taken with this id. That it is gone already is no error.
    pub async fn unlock(&self, id: &str) -> Result<(), Error> {
        match self.slot.unlock(id).await {
            Err(Error::NotLocked { .. }) => Ok(()),
            outcome => outcome,
        }
    }

    /// Releases anybody's lock, which must be there and have this id.
    pub async fn force_unlock(&self, id: &str) -> Result<(), Error> {
        self.slot.unlock(id).await
    }

    /// Fails with [`Error::TooLarge`] if `prior` would outgrow a Secret once it has the planned
    /// `objects` and `outputs`; pass only those that change. Values not yet known are estimated,
    /// and no room is gained from a deletion, which may come last.
    pub async fn foresee(
        &self,
        prior: &State,
        objects: Vec<(AbsInstance, Value)>,
        outputs: Vec<Value>,
    ) -> Result<(), Error> {
        let Some(Room { limit, measure }) = self.slot.room() else { return Ok(()) };
        let prior = prior.clone();
        let size = off_workers(move || expected_size(prior, &objects, &outputs, measure)).await?;
        if size <= limit {
            return Ok(());
        }
        Err(Error::TooLarge { location: self.location(), size: size as u64, limit: limit as u64 })
    }

    /// Writes an empty state if there is none.
    pub(super) async fn create(&self) -> Result<(), Error> {
        let mut seen = self.seen.lock().await;
        let seen = self.load(&mut seen).await?;
        if seen.state.is_none() {
            self.put(seen.successor(State::default()), seen).await?;
        }
        Ok(())
    }

    async fn load<'a>(&self, seen: &'a mut Option<Seen>) -> Result<&'a mut Seen, Error> {
        match seen {
            Some(seen) => Ok(seen),
            None => Ok(seen.insert(self.parse(self.slot.get().await?).await?)),
        }
    }

    async fn parse(&self, blob: Blob) -> Result<Seen, Error> {
        let state = self.decode(blob.bytes).await?.map(Arc::new);
        Ok(Seen { state, known: blob.known, in_doubt: None })
    }

    async fn decode(&self, bytes: Bytes) -> Result<Option<State>, Error> {
        let state = off_workers(move || State::from_bytes(&bytes)).await?;
        state.map_err(|cause| Error::Unreadable { location: self.found_at(), cause })
    }

    async fn put(&self, state: State, seen: &mut Seen) -> Result<Stored, Error> {
        let encode = move || {
            let bytes = Bytes::from(state.to_bytes());
            (digest(&bytes), bytes, state)
        };
        let (digest, bytes, state) = off_workers(encode).await?;
        if seen.known.digests.len() > MAX_IN_DOUBT {
            seen.known.digests.remove(1);
        }
        seen.known.digests.push(digest.clone());
        seen.in_doubt = Some((state.lineage.clone(), state.serial));
        self.slot.put(&bytes, &mut seen.known).await?;
        seen.known.digests = vec![digest];
        seen.in_doubt = None;
        Ok(Stored::of(seen.state.insert(state.into()), true))
    }
}

impl Seen {
    /// `state` with the lineage and serial that follow on what was seen.
    fn successor(&self, mut state: State) -> State {
        let stored = self.state.as_ref().map(|it| (it.lineage.clone(), it.serial));
        let (lineage, serial) = self.in_doubt.clone().or(stored).unwrap_or_default();
        state.lineage = if lineage.is_empty() { uuid::Uuid::new_v4().to_string() } else { lineage };
        state.serial = serial.saturating_add(1);
        state
    }
}

impl Stored {
    fn of(state: &State, written: bool) -> Self {
        Self { lineage: state.lineage.clone(), serial: state.serial, written }
    }
}

/// The room that `state` will take, by `measure`, once it has these objects and outputs.
fn expected_size(
    mut state: State,
    objects: &[(AbsInstance, Value)],
    outputs: &[Value],
    measure: fn(&[u8]) -> usize,
) -> usize {
    let mut unknowns = 0;
    let mut text = |value: &Value| {
        unknowns += count_unknowns(value);
        json::encode_plain(&value.unknown_as_null()).unwrap_or_default()
    };
    for (address, value) in objects.iter().filter(|(_, value)| !value.is_null()) {
        let attributes = Attributes::Json(Json::new(&text(value)).unwrap_or_default());
        let object = state.current(address).map(|it| Object::clone(it)).unwrap_or_default();
        let provider = ProviderConfig::default_for(Provider::builtin());
        state.set(address, None, &provider, Object { attributes, ..object });
    }
    let mut bytes = state.to_bytes();
    outputs.iter().for_each(|value| bytes.extend(text(value).bytes()));
    measure(&bytes) + unknowns * UNKNOWN_ALLOWANCE
}

fn count_unknowns(value: &Value) -> usize {
    match value.is_wholly_known() {
        true => 0,
        false => value.children().iter().map(count_unknowns).sum::<usize>().max(1),
    }
}

#[cfg(test)]
mod tests;
