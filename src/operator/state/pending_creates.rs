//! A create is written to the record before it is sent, and removed after its object is stored.
//!
//! A pending create that outlives its apply is an interrupted create: its object may exist without
//! being in the state. The status names it, and it holds the next plan.

use std::collections::VecDeque;
use std::time::Duration;

use backon::BackoffBuilder;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::addr::AbsInstance;
use crate::api::{Failure, Interrupted, Reason};
use crate::back_off::BackOff;
use crate::operator::leader::Leadership;
use crate::operator::storage::{OpenRecord, PendingCreate, Record};
use crate::state::State;
use crate::workspace::digest::short_digest;
use crate::workspace::redact::Redactor;
use crate::workspace::secret_names::id_of;
use crate::workspace::text::listed;

/// Further creates wait for a write of the state, so that the status can always name them all.
const MAX_PENDING: usize = 64;
const RECORD_RETRY: BackOff =
    BackOff::new(Duration::from_millis(500), Duration::from_secs(2)).retries(3);

/// What an apply tells the [`Tracker`].
pub enum Message {
    /// A create is about to be sent. The reply comes once the record says so.
    Add(AbsInstance, oneshot::Sender<Result<(), Failure>>),
    /// These objects are in the stored state, or were never made.
    Remove(Vec<AbsInstance>),
    /// The outcome of one more create will never be known, so it stays pending.
    InDoubt,
    /// A state has been written. If it goes missing after a crash, the record must show that.
    Stored { lineage: String },
}

/// Keeps the record's pending creates up to date during an apply.
pub struct Tracker<'a> {
    pub leadership: &'a Leadership,
    pub redactor: &'a Redactor,
    /// The state before the apply, both as it is stored and as it was refreshed.
    pub before: [&'a State; 2],
}

impl Tracker<'_> {
    /// Handles the apply's messages until `done` is cancelled. Creates that arrive together share
    /// one write of the record.
    pub async fn run(
        &self,
        record: &mut OpenRecord,
        mut messages: mpsc::UnboundedReceiver<Message>,
        done: &CancellationToken,
    ) {
        let (mut waiting, mut batch) = (VecDeque::new(), Vec::new());
        let mut in_doubt = record.pending_creates.len();
        loop {
            done.run_until_cancelled(messages.recv_many(&mut batch, usize::MAX)).await;
            let is_done = done.is_cancelled();
            for message in batch.drain(..).chain(std::iter::from_fn(|| messages.try_recv().ok())) {
                match message {
                    Message::Add(address, reply) => waiting.push_back((address, reply)),
                    Message::Remove(addresses) => {
                        record.pending_creates.retain(|it| !addresses.contains(&it.address));
                        waiting.retain(|(address, _)| !addresses.contains(address));
                    }
                    Message::InDoubt => in_doubt += 1,
                    Message::Stored { lineage } => {
                        record.state.iter_mut().for_each(|it| it.lineage.clone_from(&lineage));
                    }
                }
            }
            if is_done {
                return;
            }
            if in_doubt >= MAX_PENDING {
                let why = format!("The outcome of {MAX_PENDING} creates is already unknown");
                let refusal = Err(Reason::ApplyFailed.because(why));
                waiting.drain(..).for_each(|(_, reply)| drop(reply.send(refusal.clone())));
            }
            let count = record.pending_creates.len();
            let admitted: Vec<_> =
                waiting.drain(..waiting.len().min(MAX_PENDING.saturating_sub(count))).collect();
            record
                .pending_creates
                .extend(admitted.iter().map(|(address, _)| self.pending(address)));
            let saved = self.save(record).await;
            if saved.is_err() {
                record.pending_creates.truncate(count);
            }
            admitted.into_iter().for_each(|(_, reply)| drop(reply.send(saved.clone())));
        }
    }

    fn pending(&self, address: &AbsInstance) -> PendingCreate {
        PendingCreate {
            address: address.clone(),
            shown: self.redactor.address(address),
            earlier_ids: self.before.iter().filter_map(|state| identify(state, address)).collect(),
            is_parked: false,
        }
    }

    async fn save(&self, record: &OpenRecord) -> Result<(), Failure> {
        for pause in RECORD_RETRY.build() {
            match record.save().await {
                Err(_) if self.leadership.is_held().await => tokio::time::sleep(pause).await,
                saved => return saved,
            }
        }
        record.save().await
    }
}

/// Whether `state` has the create's object, because that was saved after all or has been imported.
pub fn is_in(create: &PendingCreate, state: &State) -> bool {
    let is_new = |id: Option<String>| create.earlier_ids.iter().all(|it| it.is_some() && *it != id);
    identify(state, &create.address).is_some_and(is_new)
}

/// The record's pending creates, as the status lists them once no apply is running.
pub fn interrupted(record: &Record) -> Vec<Interrupted> {
    record.pending_creates.iter().map(|it| Interrupted { address: it.shown.clone() }).collect()
}

/// The first few of the interrupted creates, for a message.
pub fn list_interrupted(record: &Record) -> Option<String> {
    let shown = record.pending_creates.iter().map(|create| create.shown.clone());
    Some(listed(shown)).filter(|names| !names.is_empty())
}

/// Whether an interrupted create was to take the place of another object.
pub fn had_earlier_object(record: &Record) -> bool {
    record.pending_creates.iter().any(|create| !create.earlier_ids.is_empty())
}

/// The digest of the id of the object at `address`. It is `None` if the state has no such object,
/// and `Some(None)` if the object has no id.
fn identify(state: &State, address: &AbsInstance) -> Option<Option<String>> {
    Some(id_of(state.current(address)?).map(|id| short_digest("", &id)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::addr::{Provider, ProviderConfig};
    use crate::state::{Attributes, Json, Object};

    /// `before` and `now` are the attributes of the object at the create's address, or empty for none.
    fn is_settled(before: &str, now: &str) -> bool {
        let address: AbsInstance = "a.b".parse().unwrap();
        let state = |attributes: &str| {
            let mut state = State::default();
            if !attributes.is_empty() {
                let object = Object {
                    attributes: Attributes::Json(Json::new(attributes).unwrap()),
                    ..Object::default()
                };
                state.set(
                    &address,
                    None,
                    &ProviderConfig::default_for(Provider::builtin()),
                    object,
                );
            }
            state
        };
        let earlier_ids = identify(&state(before), &address).into_iter().collect();
        let create = PendingCreate {
            address: address.clone(),
            shown: String::new(),
            earlier_ids,
            is_parked: false,
        };
        is_in(&create, &state(now))
    }

    #[test]
    fn the_object_that_was_being_replaced_does_not_pass_for_the_new_one() {
        let (old, refreshed, new) = (r#"{"id":"1"}"#, r#"{"id":"1","a":2}"#, r#"{"id":"2"}"#);
        assert!(is_settled("", new) && is_settled("", "{}") && is_settled(old, new));
        assert!(
            !is_settled("", "") && !is_settled(old, refreshed) && !is_settled("{}", r#"{"a":2}"#)
        );
    }
}
