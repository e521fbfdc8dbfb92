//! What the pool knows about one process, and which calls that process may serve.

use std::sync::Arc;
use std::time::Instant;

use crate::addr;
use crate::provider::pool::Limits;
use crate::provider::pool::budget::{Purpose, SLOW_RUN, Share};
use crate::provider::pool::digest::{Digest, Id};

/// Describes the process that a call needs.
#[derive(Clone)]
pub struct Need {
    pub provider: addr::Provider,
    pub tenant: Arc<str>,
    /// Stands for all that is fixed when a process starts: binary, environment, tenant, directory
    /// and owner.
    pub family: Digest,
    /// Without a configuration, any process of the family will do.
    pub config: Option<ConfigKey>,
    /// The run or the phase that the process must end with, if it may not stay warm.
    pub owner: Option<Id>,
    /// The apply that must have the process to itself.
    pub lease: Option<Id>,
    /// The process is kept for later calls until this keeper is released.
    pub keeper: Id,
    pub run: Id,
    /// The account that must be admitted before a process is started or leased.
    pub account: Option<Id>,
}

/// Identifies a provider configuration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ConfigKey {
    pub whole: Digest,
    /// The configuration without its tags, if a process may be configured again with other tags.
    pub untagged: Option<Digest>,
}

/// A family of processes, and what is configured in them for good.
pub(super) type Configuration = (Digest, Digest);

pub(super) struct Slot {
    pub id: Id,
    pub provider: addr::Provider,
    pub tenant: Arc<str>,
    pub family: Digest,
    pub config: Option<ConfigKey>,
    pub owner: Option<Id>,
    pub lease: Option<Id>,
    pub keepers: Vec<Keeper>,
    /// The number of calls in flight, plus the pins.
    pub claims: usize,
    /// The number of open ephemeral resources, which close only when their run gets further.
    pub pins: usize,
    pub calls: u64,
    pub reconfigurations: u32,
    /// An estimate, until the process has been measured.
    pub bytes: u64,
    pub should_measure: bool,
    /// Whether the process has started, and has accepted the configuration that it was last sent.
    pub is_ready: bool,
    /// The provider may still be working on a call that was cancelled.
    pub had_cancelled_call: bool,
    pub last_run: Id,
    /// When the last run took it.
    pub taken: Instant,
    pub retention: Retention,
    pub started: Instant,
    pub used: Instant,
    /// A retired process takes no more calls, and ends with its last claim.
    pub is_retired: bool,
}

/// Somebody who has calls left for a process.
pub(super) struct Keeper {
    pub id: Id,
    pub run: Id,
}

/// Whether keeping a process has paid.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retention {
    /// The last process of this configuration was evicted before a second run had used it.
    NotWorthKeeping,
    UsedByOneRun,
    Reused,
}

impl Slot {
    pub fn new(need: &Need, bytes: u64, now: Instant) -> Self {
        Self {
            id: Id::new(),
            provider: need.provider.clone(),
            tenant: need.tenant.clone(),
            family: need.family,
            config: None,
            owner: need.owner,
            lease: None,
            keepers: Vec::new(),
            claims: 0,
            pins: 0,
            calls: 0,
            reconfigurations: 0,
            bytes,
            should_measure: false,
            is_ready: false,
            had_cancelled_call: false,
            last_run: need.run,
            taken: now,
            retention: Retention::UsedByOneRun,
            started: now,
            used: now,
            is_retired: false,
        }
    }

    /// Whether no run uses the process, or has calls left for it.
    pub fn is_free(&self) -> bool {
        self.claims == 0 && self.keepers.is_empty()
    }

    /// Whether another plan has the process, and is likely to be done with it soon.
    pub fn is_briefly_taken_from(&self, need: &Need, now: Instant) -> bool {
        !self.is_free()
            && (&self.provider, self.lease) == (&need.provider, None)
            && self.last_run != need.run
            && now - self.taken < SLOW_RUN
    }

    pub fn is_kept_by(&self, keeper: Id) -> bool {
        self.keepers.iter().any(|it| it.id == keeper)
    }

    /// A worn process serves the runs that keep it, takes no new ones, and ends once it is free.
    /// Providers serialise some changes with locks of their own, so an apply's is never worn.
    pub fn is_worn(&self, limits: &Limits, now: Instant) -> bool {
        self.lease.is_none()
            && (now - self.started >= limits.age
                || self.calls >= limits.calls
                || self.bytes > limits.process_memory
                || self.reconfigurations >= limits.reconfigurations)
    }

    pub fn share(&self) -> Share {
        let purpose = if self.lease.is_some() { Purpose::Apply } else { Purpose::Plan };
        (purpose, self.tenant.clone())
    }

    /// Stands for all the configurations that this process could serve in turn. It is `None` if no
    /// other run could use the process.
    pub fn configuration(&self) -> Option<Configuration> {
        let config = self.config.filter(|_| self.owner.is_none())?;
        Some((self.family, config.untagged.unwrap_or(config.whole)))
    }

    /// Whether the process is of the right family, takes calls, and is not another apply's.
    pub fn is_open_to(&self, need: &Need) -> bool {
        self.family == need.family
            && !self.is_retired
            && (self.lease.is_none() || self.lease == need.lease)
    }

    /// Whether the call can go to this process as it is.
    pub fn serves(&self, need: &Need, limits: &Limits, now: Instant) -> bool {
        self.is_open_to(need)
            && match need.config {
                Some(_) => {
                    (self.config, self.lease) == (need.config, need.lease)
                        && (self.is_kept_by(need.keeper) || !self.is_worn(limits, now))
                }
                // A process that is being configured may yet fail, through no fault of the caller.
                None => self.config.is_none() || self.is_ready,
            }
    }

    /// Whether this process could be configured again for a plan that differs only in its tags.
    pub fn differs_only_in_tags(&self, need: &Need) -> bool {
        let untagged = |config: Option<ConfigKey>| config?.untagged;
        untagged(need.config).is_some()
            && untagged(self.config) == untagged(need.config)
            && need.lease.is_none()
            && !self.had_cancelled_call
    }
}
