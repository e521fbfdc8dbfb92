//! Leader election. Of all the operators that share a namespace and a shard, the Lease's holder alone works.
//!
//! A leader that cannot renew only pauses: the API server may be down for everybody. Its term ends
//! when it finds that somebody else has had the Lease.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::ObjectMeta;
use kube::{Api, ResourceExt};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::process_identity::ProcessIdentity;
use crate::api::{Failure, Reason, answered, is_refusal};
use crate::workspace::references::check_name;

const NAME: &str = "furrow-operator";
/// How long a Lease must stand unchanged before it is taken. Only the taker's own clock counts.
const DURATION: Duration = Duration::from_secs(15);
/// How long after it sent a renewal a leader may start things.
const GOOD_FOR: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_secs(1);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Election {
    api: Api<Lease>,
    name: String,
    identity: ProcessIdentity,
}

/// The Leases of the other shards.
pub struct ShardLeases {
    api: Api<Lease>,
    /// By shard: the version that was last seen, and since when.
    seen: Mutex<HashMap<String, (Option<String>, Instant)>>,
}

/// One term as the leader: the time from winning the Lease until it is lost.
#[derive(Clone)]
pub struct Leadership {
    /// No other term has this id.
    pub id: String,
    /// `None` once the Lease is lost.
    good_until: watch::Sender<Option<Instant>>,
    shutdown: CancellationToken,
}

enum Attempt {
    Won,
    /// Somebody else has it, or had it a moment ago.
    Lost,
}

impl Election {
    pub fn new(api: Api<Lease>, shard: &str) -> Self {
        Self { api, name: name_of(shard), identity: ProcessIdentity::new() }
    }

    /// Waits for the Lease, and calls `standing_by` when another has it. It fails only if the API
    /// server refuses.
    pub async fn win(
        &self,
        shutdown: &CancellationToken,
        standing_by: impl Fn(),
    ) -> Result<Leadership, kube::Error> {
        let mut last_change = (None, Instant::now());
        loop {
            let sent = Instant::now();
            let is_free = |lease: &Lease| {
                if last_change.0 != lease.resource_version() {
                    last_change = (lease.resource_version(), Instant::now());
                }
                let seconds = lease.spec.as_ref().and_then(|it| it.lease_duration_seconds);
                let duration =
                    seconds.map_or(DURATION, |it| Duration::from_secs(it.unsigned_abs().into()));
                last_change.1.elapsed() > duration
                    || holder(lease)
                        .is_none_or(|it| it == self.identity.name || self.identity.has_ended(it))
            };
            match timeout(REQUEST_TIMEOUT, self.attempt(is_free)).await {
                Ok(Ok(Attempt::Won)) => {
                    return Ok(Leadership::new(sent + GOOD_FOR, shutdown.clone()));
                }
                Ok(Ok(Attempt::Lost)) => standing_by(),
                Ok(Err(error)) if is_refusal(&error) => return Err(error),
                Ok(Err(error)) => tracing::warn!(%error, "cannot reach the Lease"),
                Err(_) => tracing::warn!("cannot reach the Lease in time"),
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// Renews the Lease until it is lost, and then returns.
    pub async fn keep_renewing(&self, leadership: &Leadership) {
        loop {
            sleep(RENEW_EVERY).await;
            let (sent, mut is_ours) = (Instant::now(), true);
            let check = |lease: &Lease| {
                is_ours = holder(lease) == Some(&self.identity.name);
                is_ours
            };
            match timeout(REQUEST_TIMEOUT, self.attempt(check)).await {
                Ok(Ok(Attempt::Won)) => {
                    leadership.good_until.send_replace(Some(sent + GOOD_FOR));
                }
                // A renewal of our own that was given up may have landed in between.
                Ok(Ok(Attempt::Lost)) if is_ours => {}
                Ok(Ok(Attempt::Lost)) => return leadership.lose(),
                Ok(Err(error)) => tracing::warn!(%error, "cannot renew the Lease"),
                Err(_) => tracing::warn!("cannot renew the Lease in time"),
            }
        }
    }

    /// Lets the next operator start at once. Failing that, the Lease runs out.
    pub async fn resign(&self) {
        let resigned = async {
            let mut lease = self
                .api
                .get(&self.name)
                .await
                .ok()
                .filter(|it| holder(it) == Some(&self.identity.name))?;
            lease.spec.as_mut()?.holder_identity = None;
            self.api.replace(&self.name, &Default::default(), &lease).await.ok()
        };
        let _ = timeout(REQUEST_TIMEOUT, resigned).await;
    }

    /// Takes or renews the Lease if `may` says so. One that does not exist has no holder.
    async fn attempt(&self, may: impl FnOnce(&Lease) -> bool) -> Result<Attempt, kube::Error> {
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
        let mut lease =
            self.api.get_opt(&self.name).await?.unwrap_or(Lease { metadata, spec: None });
        if !may(&lease) {
            return Ok(Attempt::Lost);
        }
        let (spec, now) =
            (lease.spec.get_or_insert_default(), Some(MicroTime(jiff::Timestamp::now())));
        if spec.holder_identity.as_ref() != Some(&self.identity.name) {
            spec.holder_identity = Some(self.identity.name.clone());
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |it| it.saturating_add(1)));
            spec.acquire_time = now.clone();
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(DURATION.as_secs() as i32));
        let written = match lease.resource_version() {
            Some(_) => self.api.replace(&self.name, &Default::default(), &lease).await,
            None => self.api.create(&Default::default(), &lease).await,
        };
        match written {
            Err(error) if answered(&error, 409) => Ok(Attempt::Lost),
            written => written.map(|_| Attempt::Won),
        }
    }
}

impl ShardLeases {
    pub fn new(api: Api<Lease>) -> Self {
        Self { api, seen: Mutex::default() }
    }

    /// Whether the shard has no leader. One that has stopped renewing is deposed first, or it could
    /// wake and go on with a run.
    pub async fn is_abandoned(&self, shard: &str) -> Result<bool, Failure> {
        let name = name_of(shard);
        // A label may name what no operator could be called.
        if check_name(&name).is_err() {
            return Ok(true);
        }
        let failed = |error| Failure::cluster(format_args!("look at the Lease {name}"), error);
        let lease = self.api.get_opt(&name).await.map_err(failed)?;
        let Some(mut lease) = lease.filter(|it| holder(it).is_some()) else { return Ok(true) };
        let since = {
            let (mut seen, now) =
                (self.seen.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
            let last = seen.entry(shard.into()).or_insert((None, now));
            if last.0 != lease.resource_version() {
                *last = (lease.resource_version(), now);
            }
            last.1
        };
        if since.elapsed() <= DURATION {
            return Ok(false);
        }
        lease.spec.get_or_insert_default().holder_identity = None;
        match self.api.replace(&name, &Default::default(), &lease).await {
            Err(error) if answered(&error, 409) => Ok(false),
            deposed => deposed.map(|_| true).map_err(failed),
        }
    }
}

impl Leadership {
    /// A new term, which holds until `good_until` unless it is renewed.
    pub fn new(good_until: Instant, shutdown: CancellationToken) -> Self {
        let good_until = watch::Sender::new(Some(good_until));
        Self { id: uuid::Uuid::new_v4().to_string(), good_until, shutdown }
    }

    /// Ends the term, because somebody else has the Lease.
    pub fn lose(&self) {
        self.good_until.send_replace(None);
    }

    /// Fails unless this process is the leader.
    pub async fn check(&self) -> Result<(), Failure> {
        let lost = || Reason::ClusterFailed.because("this operator is no longer the leader");
        self.is_held().await.then_some(()).ok_or_else(lost)
    }

    /// Whether this process is the leader. While that is in doubt it waits, unless it is shutting down.
    pub async fn is_held(&self) -> bool {
        let mut good_until = self.good_until.subscribe();
        let settled = good_until.wait_for(|until| until.is_none_or(|until| Instant::now() < until));
        tokio::select! {
            biased;
            until = settled => until.is_ok_and(|until| until.is_some()),
            () = async { self.shutdown.cancelled().await; sleep(REQUEST_TIMEOUT).await } => false,
        }
    }
}

fn name_of(shard: &str) -> String {
    if shard.is_empty() { NAME.into() } else { format!("{NAME}-{shard}") }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_leader_in_doubt_waits_for_the_answer() {
        let leadership = Leadership::new(Instant::now(), CancellationToken::new());
        for (answer, holds) in [(Some(Instant::now() + 100 * GOOD_FOR), true), (None, false)] {
            leadership.good_until.send_replace(Some(Instant::now()));
            let mut asking = std::pin::pin!(leadership.is_held());
            assert!(futures::poll!(&mut asking).is_pending());
            leadership.good_until.send_replace(answer);
            assert_eq!(asking.await, holds);
        }
    }
}
