//! Starts a Workspace's check as soon as CloudTrail tells of a call that names one of its objects.
//!
//! An event only wakes the Workspace and names an author. The plan decides whether there is drift.

mod cloud_trail;
mod index;
mod names;
mod queue;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use tokio::sync::Notify;
use url::Url;

use self::cloud_trail::Message;
use self::index::{Caller, Index};
use self::names::Named;
use self::queue::{BATCH, Queue};
use super::subscriber::Subscriber;
use crate::api::ResourceChange;
use crate::aws::{Identity, Reach};
use crate::back_off::{BackOff, jittered};
use crate::operator::fleet::Fleet;
use crate::state::State;
use crate::workspace::blocking;
use crate::workspace::redact::Redactor;

const RETRY: BackOff = BackOff::new(Duration::from_secs(1), Duration::from_mins(1));
/// While the queue has a backlog, this many more readers help.
const HELPERS: usize = 15;
/// A server that ignores the long poll is asked no more often than this.
const SHORTEST_POLL: Duration = Duration::from_millis(200);
const STS_TIME_LIMIT: Duration = Duration::from_secs(5);
/// How long STS's answer about an identity is kept, and how long its failure.
const CALLER_LIFE: [Duration; 2] = [Duration::from_hours(6), Duration::from_mins(1)];

/// Without a queue, all its methods do nothing.
pub struct DriftEvents {
    queue: Option<Queue>,
    fleet: Arc<Fleet>,
    index: Mutex<Index>,
    /// With each comes the time until which it holds.
    callers: Mutex<HashMap<Reach, (Option<Caller>, Instant)>>,
    has_news: Notify,
    has_backlog: Notify,
    /// The messages that were read, by what came of them.
    pub counts: Family<[(&'static str, &'static str); 1], Counter>,
}

impl DriftEvents {
    /// `identity` is the operator's own.
    pub fn new(queue: Option<Url>, identity: Identity, fleet: Arc<Fleet>) -> Self {
        let (index, callers, has_news, has_backlog, counts) = Default::default();
        let queue = queue.map(|url| Queue::new(url, identity));
        Self { queue, fleet, index, callers, has_news, has_backlog, counts }
    }

    /// Listens for the objects of `state`, in the accounts that the run's providers have acted in.
    pub async fn subscribe(&self, subscriber: &Subscriber<'_>, state: &State, redactor: &Redactor) {
        let Some(queue) = &self.queue else { return };
        let (path, version) = (subscriber.path, (state.lineage.clone(), state.serial));
        let reaches = subscriber.tenancy.traffic.reaches();
        let callers =
            join_all(reaches.into_iter().map(|reach| self.caller(queue, path, reach))).await;
        let mut objects = None;
        if subscriber.has_applied || !self.index().has(path, &version) {
            let (state, redactor) = (state.clone(), redactor.clone());
            let named = blocking(move || Named::all_in(&state, |it| redactor.address(it))).await;
            objects = Some((version, named));
        }
        let mut index = self.index();
        index.subscribe(
            path,
            BTreeSet::from_iter(callers.into_iter().flatten()),
            objects,
            [subscriber.checked_at, Instant::now()],
        );
        if subscriber.has_applied {
            index.end_apply(path, Timestamp::now());
        }
    }

    pub fn unsubscribe(&self, path: &str) {
        self.index().unsubscribe(path);
    }

    pub fn forget(&self, path: &str) {
        self.index().forget(path);
    }

    /// The calls that the Workspace makes from now until it subscribes again are its own.
    pub fn begin_apply(&self, path: &str) {
        if self.queue.is_some() {
            self.index().begin_apply(path, Timestamp::now());
        }
    }

    /// Gives each object that a check has found `drifted` its author, if one is known.
    pub fn name_authors(&self, path: &str, checked_at: Instant, drifted: &mut [ResourceChange]) {
        let addresses = Vec::from_iter(drifted.iter().map(|it| it.address.as_str()));
        let authors = self.index().authors(path, &addresses, checked_at);
        drifted.iter_mut().zip(authors).for_each(|(change, author)| change.changed_by = author);
    }

    /// Reads the queue, and wakes the Workspaces. With a queue it never returns.
    pub async fn run(&self) {
        let Some(queue) = &self.queue else { return };
        let helpers = join_all((0..HELPERS).map(|_| self.help_with_backlogs(queue)));
        tokio::join!(self.keep_reading(queue), helpers, self.keep_waking());
    }

    async fn keep_reading(&self, queue: &Queue) {
        let mut failures = 0;
        loop {
            let earliest = tokio::time::Instant::now() + SHORTEST_POLL;
            let drained = queue.drain(true, |body| self.take_in(body)).await;
            match &drained {
                Ok(0) => tokio::time::sleep_until(earliest).await,
                Ok(BATCH) => self.has_backlog.notify_waiters(),
                Ok(_) => {}
                Err(why) => {
                    self.count("unreachable");
                    if failures == 0 {
                        tracing::warn!(
                            "cannot read the drift queue, so drift waits for the timers: {why}"
                        );
                    }
                    tokio::time::sleep(jittered(RETRY.after(failures + 1))).await;
                }
            }
            failures = if drained.is_ok() { 0 } else { failures + 1 };
        }
    }

    async fn help_with_backlogs(&self, queue: &Queue) {
        loop {
            self.has_backlog.notified().await;
            while queue.drain(false, |body| self.take_in(body)).await == Ok(BATCH) {}
        }
    }

    async fn keep_waking(&self) {
        loop {
            let (due, next) = self.index().take_due(Instant::now());
            for (path, is_urgent) in due {
                if is_urgent { self.fleet.wake(&path) } else { self.fleet.request_check(&path) }
            }
            let pause =
                next.map_or(Duration::MAX, |at| at.saturating_duration_since(Instant::now()));
            let _ = tokio::time::timeout(pause, self.has_news.notified()).await;
        }
    }

    fn take_in(&self, body: &str) {
        let outcome = match cloud_trail::parse(body) {
            Message::Change(event) => match self.index().take_in(event, Instant::now()) {
                true => "matched",
                false => "unrelated",
            },
            Message::NoChange => "no_change",
            Message::Malformed => "malformed",
        };
        self.count(outcome);
        if outcome == "matched" {
            self.has_news.notify_one();
        }
    }

    async fn caller(&self, queue: &Queue, workspace: &str, reach: Reach) -> Option<Caller> {
        let callers = || self.callers.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((known, _)) = callers().get(&reach).filter(|(_, until)| Instant::now() < *until)
        {
            return known.clone();
        }
        let asking =
            async { queue.owner_of(reach.clients().await.ok()?.keys().await.ok()?.0).await };
        let answer = tokio::time::timeout(STS_TIME_LIMIT, asking).await.ok().flatten();
        if answer.is_none() {
            tracing::warn!(
                workspace,
                "STS does not say which account a provider is in, so its events may be passed over"
            );
        }
        let (now, life) = (Instant::now(), CALLER_LIFE[usize::from(answer.is_none())]);
        let mut callers = callers();
        // The same keys stay in the same account while STS is down.
        let earlier = callers.remove(&reach).and_then(|(known, _)| known);
        let caller = answer.map(|(account, arn)| Caller { account, arn }).or(earlier);
        callers.retain(|_, (_, until)| now < *until + CALLER_LIFE[0]);
        callers.insert(reach, (caller.clone(), now + life));
        caller
    }

    fn count(&self, outcome: &'static str) {
        self.counts.get_or_create(&[("outcome", outcome)]).inc();
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
