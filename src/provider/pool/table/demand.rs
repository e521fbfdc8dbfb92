//! Remembers how much each configuration is used, for longer than any one of its processes lives.
//!
//! A fleet's checks come in turn, so the process that was used longest ago is often the next one to be
//! needed. The pool therefore keeps the processes that are used most often.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::slot::Configuration;

/// After this long, a run counts half.
const HALF_LIFE: Duration = Duration::from_mins(3);
/// After this long a wasted configuration gets another chance, as the pool may have more room by then.
const REMEMBERED_FOR: Duration = Duration::from_hours(1);
/// A configuration that comes back this soon was only unlucky to be evicted.
const SOON: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct Demand(HashMap<Configuration, Entry>);

struct Entry {
    /// The number of runs, as of `last_needed`.
    runs: f64,
    last_needed: Instant,
    /// When its process was evicted before a second run had used it.
    wasted: Option<Instant>,
}

impl Demand {
    /// Counts a run, and says whether a process that is started for it is worth keeping afterwards.
    pub(super) fn note_run(&mut self, configuration: Configuration, now: Instant) -> bool {
        let runs = self.of(configuration, now) + 1.;
        let wasted = self.0.get(&configuration).and_then(|earlier| {
            let is_recent = |wasted: &Instant| now - *wasted < REMEMBERED_FOR;
            earlier.wasted.filter(is_recent).filter(|_| now - earlier.last_needed >= SOON)
        });
        if self.0.insert(configuration, Entry { runs, last_needed: now, wasted }).is_none() {
            self.0.retain(|_, entry| now - entry.last_needed < REMEMBERED_FOR);
        }
        wasted.is_none()
    }

    pub(super) fn note_waste(&mut self, configuration: Configuration, now: Instant) {
        self.0.entry(configuration).and_modify(|entry| entry.wasted = Some(now));
    }

    /// How many runs have needed the configuration, where older ones count for less.
    pub(super) fn of(&self, configuration: Configuration, now: Instant) -> f64 {
        self.0.get(&configuration).map_or(0., |entry| {
            entry.runs * 0.5_f64.powf((now - entry.last_needed).div_duration_f64(HALF_LIFE))
        })
    }
}
