//! Why a run waits for the pool, in a form that a status and a metric can show.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::lock;

/// Why a run cannot get a provider process yet. It displays as a whole sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wait {
    NamespaceShare,
    MemoryBudget,
    ProcessLimit,
}

/// How many runs of a pool wait for each reason.
pub(super) type WaitCounts = Arc<Mutex<BTreeMap<Wait, usize>>>;

/// Publishes why one run waits. Several of its calls may wait at once, and the run counts once.
pub(super) struct WaitReport {
    waiting_calls: Mutex<Vec<Wait>>,
    published: watch::Sender<Option<Wait>>,
    counts: WaitCounts,
}

/// One call counts as waiting until this is dropped.
pub(super) struct Waiting<'a>(&'a WaitReport, Wait);

impl Wait {
    pub const ALL: [Self; 3] = [Self::NamespaceShare, Self::MemoryBudget, Self::ProcessLimit];

    /// The value for a metric's label.
    pub fn label(self) -> &'static str {
        match self {
            Self::NamespaceShare => "namespace_share",
            Self::MemoryBudget => "memory_budget",
            Self::ProcessLimit => "process_limit",
        }
    }
}

impl std::fmt::Display for Wait {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::NamespaceShare => {
                "Other runs in this namespace are using its share of the memory for providers."
            }
            Self::MemoryBudget => {
                "Other runs are using the memory that is set aside for providers."
            }
            Self::ProcessLimit => "As many provider processes are in use as `maxProviders` allows.",
        })
    }
}

impl WaitReport {
    pub(super) fn new(counts: WaitCounts) -> Self {
        Self { waiting_calls: Mutex::default(), published: watch::Sender::new(None), counts }
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Option<Wait>> {
        self.published.subscribe()
    }

    pub(super) fn begin(&self, reason: Wait) -> Waiting<'_> {
        self.change(|calls| calls.push(reason));
        Waiting(self, reason)
    }

    fn change(&self, change: impl FnOnce(&mut Vec<Wait>)) {
        let mut calls = lock(&self.waiting_calls);
        change(&mut calls);
        let (old, new) = (*self.published.borrow(), calls.iter().min().copied());
        if old == new {
            return;
        }
        let mut counts = lock(&self.counts);
        if let Some(old) = old {
            *counts.entry(old).or_default() -= 1;
        }
        if let Some(new) = new {
            *counts.entry(new).or_default() += 1;
        }
        self.published.send_replace(new);
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.change(|calls| {
            if let Some(index) = calls.iter().position(|reason| *reason == self.1) {
                calls.swap_remove(index);
            }
        });
    }
}
