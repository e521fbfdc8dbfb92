//! What one Notification has told, and what it has yet to send. A stored name never changes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::message::Message;
use super::notices::{Notice, Told};

/// Of more events than this, the oldest are dropped.
const MAX_WAITING: usize = 2000;
/// A message takes no further event once it has this many bytes, because many receivers refuse 1 MB.
const FULL: usize = 512 << 10;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outbox {
    /// The key is the Workspace's UID.
    pub told: BTreeMap<String, Told>,
    waiting: Vec<Notice>,
    dropped: usize,
    /// The message that is being sent.
    pub sending: Option<Message>,
}

impl Outbox {
    pub fn add(&mut self, notices: impl Iterator<Item = Notice>) {
        self.waiting.extend(notices);
        let excess = self.waiting.len().saturating_sub(MAX_WAITING);
        self.dropped += self.waiting.drain(..excess).count();
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Makes one message of all that waits and fits, unless another is still being sent.
    pub fn seal(&mut self) {
        if self.sending.is_none() && self.has_waiting() {
            let mut size = 0;
            let fitting = self.waiting.iter().take_while(|notice| {
                let had_room = size < FULL;
                size += serde_json::json!(notice).to_string().len();
                had_room
            });
            let count = fitting.count();
            let (events, dropped) =
                (self.waiting.drain(..count).collect(), std::mem::take(&mut self.dropped));
            self.sending = Some(Message { id: uuid::Uuid::new_v4().to_string(), events, dropped });
        }
    }
}
