//! Remembers the configurations whose process was evicted before a second run had used it.
//!
//! Keeping the next process of such a configuration would most likely waste its memory again.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::provider::pool::digest::Digest;

/// After this long a configuration gets another chance, as the pool may have more room by then.
const REMEMBERED_FOR: Duration = Duration::from_hours(1);
/// A configuration that comes back this soon was only unlucky to be evicted.
const SOON: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct Evictions(HashMap<Digest, Eviction>);

struct Eviction {
    time: Instant,
    last_needed: Instant,
}

impl Evictions {
    pub(super) fn note(&mut self, configuration: Digest, last_needed: Instant, now: Instant) {
        self.0.retain(|_, eviction| now - eviction.time < REMEMBERED_FOR);
        self.0.insert(configuration, Eviction { time: now, last_needed });
    }

    /// Notes that the configuration needs a new process, and says whether to keep that afterwards.
    pub(super) fn is_worth_keeping(&mut self, configuration: Digest, now: Instant) -> bool {
        let Some(eviction) = self.0.get_mut(&configuration) else { return true };
        let absence = now - std::mem::replace(&mut eviction.last_needed, now);
        let is_worth_keeping = absence < SOON || now - eviction.time >= REMEMBERED_FOR;
        if is_worth_keeping {
            self.0.remove(&configuration);
        }
        is_worth_keeping
    }
}
