//! An apply's progress, as lines of the log.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::events::Events;
use super::log::MAX_LINE;
use crate::addr::AbsInstance;
use crate::engine::{Event, Observer, Operation};
use crate::workspace::text::shorten;

/// Tells of an apply's progress in the run's log, and in the operator's.
pub struct ApplyProgress {
    workspace: String,
    events: Arc<Events>,
    touched: Mutex<BTreeSet<AbsInstance>>,
}

impl ApplyProgress {
    pub fn new(workspace: String, events: Arc<Events>) -> Self {
        Self { workspace, events, touched: Mutex::default() }
    }

    /// Whether the object was created or destroyed, wholly or perhaps in part.
    pub fn has_touched(&self, address: &AbsInstance) -> bool {
        self.touched().contains(address)
    }

    fn touched(&self) -> MutexGuard<'_, BTreeSet<AbsInstance>> {
        self.touched.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Observer for ApplyProgress {
    fn notice(&self, event: Event<'_>) {
        let known_as = |id: Option<&str>| {
            id.map(|id| format!(" [id={}]", self.events.redactor.text(id).escape_debug()))
                .unwrap_or_default()
        };
        let (address, news) = match event {
            Event::Started { address, operation, id, .. } => {
                (address, format!(": {}...{}", operation.words().doing, known_as(id)))
            }
            Event::Finished { address, operation, id, took, succeeded, .. } => {
                if operation == Operation::Create || operation == Operation::Delete && succeeded {
                    self.touched().insert(address.clone());
                }
                let (noun, end) =
                    (operation.words().noun, if succeeded { "complete" } else { "failed" });
                (address, format!(": {noun} {end} after {}s{}", took.as_secs(), known_as(id)))
            }
            Event::Provisioner { address, provisioner, line } => {
                (address, format!(" ({provisioner}): {}", self.events.redactor.text(line)))
            }
        };
        let line = shorten(&(self.events.redactor.address(address) + &news), MAX_LINE);
        tracing::info!(workspace = self.workspace, "{line}");
        self.events.log.say(&line);
    }
}
