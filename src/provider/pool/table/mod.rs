//! The rules of the pool: which process a call gets, when one is started, and when one ends.
//!
//! The table is plain data. It starts no process and reads no clock, so its tests need neither.

mod demand;
#[cfg(test)]
mod fleet_tests;
mod slot;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use self::demand::Demand;
pub(super) use self::slot::{ConfigKey, Need};
use self::slot::{Keeper, Retention, Slot};
use super::budget::Budget;
use super::digest::Id;
use super::{Limits, Stats, Wait};

/// How long a plan waits at most, so that its process need not push out one in demand.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) struct Table {
    pub(super) budget: Budget,
    limits: Limits,
    slots: Vec<Slot>,
    demand: Demand,
    outcome: Outcome,
    started: u64,
    reconfigured: u64,
}

/// What must be done to a claimed process before the call is sent to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Preparation {
    None,
    Configure,
    Start,
}

/// Why a call gets no process yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Delay {
    /// A process that the call could use is busy for the moment.
    ProcessBusy,
    /// A start would push out a process in demand, and another plan will soon make that needless.
    PoolFull,
    NotAdmitted(Wait),
    /// The process limit is reached, and no process can be ended to make room.
    NoRoom,
    /// Applies have leased all the processes that the process limit allows them.
    NoLease,
}

/// What the table's changes ask of the code that owns the real processes.
#[derive(Default)]
pub(super) struct Outcome {
    pub(super) to_end: Vec<Id>,
    pub(super) has_admitted: bool,
}

/// The table's view of the real processes.
pub(super) trait Inspect {
    fn health(&self, slot: Id) -> Health;
    fn memory(&self, slot: Id) -> Option<u64>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Preparing,
    Ready,
    Broken,
}

impl Table {
    pub(super) fn new(limits: Limits) -> Self {
        Self {
            budget: Budget::new(&limits),
            limits,
            slots: Vec::new(),
            demand: Demand::default(),
            outcome: Outcome::default(),
            started: 0,
            reconfigured: 0,
        }
    }

    /// Claims a process for `call`, which must [`release`](Self::release) it afterwards.
    /// The longer the call has `waited`, the readier it is to start a process.
    pub(super) fn claim(
        &mut self,
        call: Id,
        need: &Need,
        waited: Duration,
        now: Instant,
    ) -> Result<(Id, Preparation), Delay> {
        let chosen = self.choose(call, need, waited, now);
        if chosen.is_err() && need.account.is_some_and(|it| self.budget.refusal(it).is_some()) {
            self.let_go_while_waiting(need.run);
        }
        let (index, preparation) = chosen?;
        let slot = &mut self.slots[index];
        slot.claims += 1;
        slot.calls += 1;
        // A call that needs no configuration only borrows a configured process.
        if need.config.is_some() == slot.config.is_some() && !slot.is_kept_by(need.keeper) {
            slot.keepers.push(Keeper { id: need.keeper, run: need.run });
            if std::mem::replace(&mut slot.last_run, need.run) != need.run {
                (slot.retention, slot.taken) = (Retention::Reused, now);
                _ = slot.configuration().map(|it| self.demand.note_run(it, now));
            }
            if let Some(account) = need.account.filter(|_| need.config.is_some()) {
                self.budget.spend(account, &need.provider);
            }
        }
        Ok((slot.id, preparation))
    }

    /// A run that has started nothing, and waits, keeps no process. Otherwise each plan that wants one
    /// of those would need a process of its own, and would wait as well.
    fn let_go_while_waiting(&mut self, run: Id) {
        for slot in self.slots.iter_mut().filter(|it| it.owner.is_none() && it.lease.is_none()) {
            slot.keepers.retain(|keeper| keeper.run != run);
        }
    }

    /// Succeeds if the account is admitted. Otherwise `call` stays in the budget's queue.
    pub(super) fn admit(&mut self, call: Id, account: Id, now: Instant) -> Result<(), Wait> {
        if self.budget.refusal(account).is_some() {
            self.budget.enqueue(call, account);
            self.admit_queued(now);
        }
        self.budget.refusal(account).map_or(Ok(()), Err)
    }

    fn choose(
        &mut self,
        call: Id,
        need: &Need,
        waited: Duration,
        now: Instant,
    ) -> Result<(usize, Preparation), Delay> {
        if let Some(index) = self.slots.iter().position(|it| it.serves(need, &self.limits, now)) {
            return Ok((index, Preparation::None));
        }
        let admit = |table: &mut Self| match need.account {
            Some(account) => table.admit(call, account, now).map_err(Delay::NotAdmitted),
            None => Ok(()),
        };
        // An apply takes a process away from everybody else, even one that is running already.
        if need.lease.is_some() {
            admit(self)?;
        }
        let evicted = if self.is_out_of_leases(need) {
            let own = self.slots.iter().position(|it| it.lease == need.lease && it.claims == 0);
            Some(own.ok_or(Delay::NoLease)?)
        } else {
            if let Some(adopted) = self.adopt(need, now) {
                return Ok(adopted);
            }
            if waited < self.limits.patience && self.is_worth_waiting(need, now) {
                return Err(Delay::ProcessBusy);
            } else if waited < LONGEST_WAIT && self.can_spare_a_warm_process(need, now) {
                return Err(Delay::PoolFull);
            }
            admit(self)?;
            self.room(now)?
        };
        if let Some(index) = evicted {
            self.evict(index, now);
        }
        self.started += 1;
        self.slots.push(Slot::new(need, self.budget.estimate(&need.provider), now));
        let index = self.slots.len() - 1;
        if need.config.is_some() {
            self.assign_first_config(index, need, now);
        }
        Ok((index, Preparation::Start))
    }

    /// The processes that could be given to a new configuration or lease, once they are idle.
    fn candidates(&self, need: &Need, now: Instant) -> impl Iterator<Item = (usize, &Slot)> {
        self.slots.iter().enumerate().filter(move |(_, slot)| {
            slot.is_open_to(need) && slot.lease.is_none() && !slot.is_worn(&self.limits, now)
        })
    }

    /// Takes over an idle process, to lease it, to configure it, or to give it other tags.
    fn adopt(&mut self, need: &Need, now: Instant) -> Option<(usize, Preparation)> {
        need.config?;
        // Taking the one that was used last lets any spare ones reach their idle time and end.
        let find = |fits: &dyn Fn(&Slot) -> bool| {
            let idle = self.candidates(need, now).filter(|(_, it)| it.is_ready && it.claims == 0);
            idle.filter(|(_, it)| fits(it)).max_by_key(|(_, it)| it.used).map(|(index, _)| index)
        };
        // Changes are only ever made by a process that has had a single configuration.
        let to_lease =
            find(&|it| it.is_free() && it.config == need.config && it.reconfigurations == 0);
        let to_retag = find(&|it| it.is_free() && it.differs_only_in_tags(need));
        let unconfigured = find(&|it| it.config.is_none());

        if let Some(index) = to_lease {
            self.slots[index].lease = need.lease;
            return Some((index, Preparation::None));
        }
        let index = to_retag.or(unconfigured)?;
        let slot = &mut self.slots[index];
        slot.is_ready = false;
        if to_retag.is_some() {
            slot.config = need.config;
            slot.reconfigurations += 1;
            self.reconfigured += 1;
        } else {
            self.assign_first_config(index, need, now);
        }
        Some((index, Preparation::Configure))
    }

    fn assign_first_config(&mut self, index: usize, need: &Need, now: Instant) {
        let slot = &mut self.slots[index];
        (slot.config, slot.lease, slot.last_run) = (need.config, need.lease, need.run);
        slot.keepers.clear();
        slot.taken = now;
        let is_worth_keeping = slot.configuration().is_none_or(|it| self.demand.note_run(it, now));
        slot.retention =
            if is_worth_keeping { Retention::UsedByOneRun } else { Retention::NotWorthKeeping };
    }

    /// Whether some process could serve the call once it has finished what it is doing.
    fn is_worth_waiting(&self, need: &Need, now: Instant) -> bool {
        if need.config.is_none() {
            return self.slots.iter().any(|slot| slot.is_open_to(need));
        }
        self.candidates(need, now).any(|(_, slot)| {
            // A run that waited for a process which it keeps itself would wait in vain.
            slot.config.is_none() || slot.differs_only_in_tags(need) && slot.last_run != need.run
        })
    }

    /// Whether a plan's new process would push out one in demand, which a short wait would avoid.
    ///
    /// A full pool is often a sign of a busy machine. Each start makes it busier, and costs another for
    /// the process that it has pushed out, so the pool would soon do nothing but start processes.
    fn can_spare_a_warm_process(&self, need: &Need, now: Instant) -> bool {
        let needed = self.stats().memory + self.budget.estimate(&need.provider);
        let mut lacking = needed.saturating_sub(self.limits.memory_budget);
        if need.lease.is_some() || lacking == 0 {
            return false;
        }
        let free = self.slots.iter().filter(|slot| slot.is_free());
        let mut free = Vec::from_iter(free.map(|slot| (self.worth(slot, now), slot.bytes)));
        free.sort_by(|one, other| one.0.total_cmp(&other.0));
        let last_evicted = free.into_iter().find(|(_, bytes)| {
            lacking = lacking.saturating_sub(*bytes);
            lacking == 0
        });
        let lost = last_evicted.map_or(f64::INFINITY, |(worth, _)| worth);
        self.slots.iter().filter(|slot| slot.is_briefly_taken_from(need, now)).any(|slot| {
            let worth = self.worth(slot, now).max(1.);
            // The plan either takes that process over, or takes its memory if it is rarely needed.
            match slot.is_open_to(need) && slot.differs_only_in_tags(need) {
                true => worth < lost * 8.,
                false => worth * 2. < lost,
            }
        })
    }

    /// How much is lost by ending a process. One that only a single run can use is worth nothing, and
    /// so is a second one of the same configuration, which is only there for a rush of plans.
    fn worth(&self, slot: &Slot, now: Instant) -> f64 {
        let is_spare = self.twins_of(slot).any(|it| (it.used, it.id) > (slot.used, slot.id));
        let configuration = slot.configuration().filter(|_| !is_spare);
        configuration.map_or(0., |configuration| self.demand.of(configuration, now))
    }

    /// The other processes that could serve the same plans.
    fn twins_of(&self, slot: &Slot) -> impl Iterator<Item = &Slot> {
        let others = self.slots.iter().filter(|it| it.id != slot.id && it.lease.is_none());
        others.filter(|it| it.configuration().is_some_and(|it| Some(it) == slot.configuration()))
    }

    /// The one of `slots` that should be ended first.
    fn least_useful<'a>(
        &self,
        slots: impl Iterator<Item = (usize, &'a Slot)>,
        now: Instant,
    ) -> Option<usize> {
        let ranked =
            slots.map(|(index, it)| ((!it.is_free(), self.worth(it, now), it.used), index));
        let least = ranked.reduce(|least, next| if next.0 < least.0 { next } else { least });
        least.map(|(_, index)| index)
    }

    /// Whether an apply must make do with the processes that it has, under the process limit.
    fn is_out_of_leases(&self, need: &Need) -> bool {
        let leased = || self.slots.iter().filter(|slot| slot.lease.is_some());
        need.lease.is_some()
            && need.config.is_some()
            && self.limits.apply_processes().is_some_and(|limit| leased().count() >= limit)
            && !leased().any(|slot| slot.lease == need.lease && slot.pins > 0)
    }

    /// The process that must end so that another can start under the process limit, if any must.
    ///
    /// A process that is kept but has no call in flight can be chosen. So a call only ever waits
    /// for other calls, and the limit cannot deadlock.
    fn room(&self, now: Instant) -> Result<Option<usize>, Delay> {
        // A pin lasts until its run gets further, so a run that waited for one might wait for itself.
        let unpinned = || self.slots.iter().enumerate().filter(|(_, slot)| slot.pins == 0);
        let has_room = self.limits.processes.is_none_or(|limit| self.slots.len() < limit);
        if has_room || unpinned().next().is_none() {
            return Ok(None);
        }
        // An apply that lost its process would wait for another between its last check and a change.
        let has_shared = unpinned().any(|(_, slot)| slot.lease.is_none());
        let idle = unpinned().filter(|(_, it)| it.claims == 0 && it.lease.is_none() == has_shared);
        self.least_useful(idle, now).map(Some).ok_or(Delay::NoRoom)
    }

    /// Retires a shared process, so that one which is never idle cannot starve a waiting call.
    pub(super) fn make_way(&mut self) {
        let shared = self.slots.iter_mut().filter(|slot| slot.lease.is_none() && slot.pins == 0);
        // One retires at a time, or a busy pool would spend its time starting processes.
        if let Some(slot) = shared.min_by_key(|slot| (!slot.is_retired, slot.started)) {
            slot.is_retired = true;
        }
    }

    pub(super) fn pin(&mut self, slot: Id) {
        self.slot(slot).for_each(|slot| slot.pins += 1);
    }

    pub(super) fn release(&mut self, slot: Id, was_pinned: bool, cancelled: bool, now: Instant) {
        for slot in self.slot(slot) {
            slot.claims -= 1;
            slot.pins -= usize::from(was_pinned);
            slot.had_cancelled_call |= cancelled;
            slot.used = now;
        }
    }

    /// Says that `keeper` has no calls left.
    pub(super) fn release_keeper(&mut self, keeper: Id) {
        for slot in self.slots.iter_mut().filter(|slot| slot.is_kept_by(keeper)) {
            slot.keepers.retain(|it| it.id != keeper);
            slot.should_measure = true;
        }
    }

    pub(super) fn retire(&mut self, slot: Id) {
        self.slot(slot).for_each(|slot| slot.is_retired = true);
    }

    pub(super) fn retire_owned_by(&mut self, owner: Id) {
        self.slots.iter_mut().for_each(|slot| slot.is_retired |= slot.owner == Some(owner));
    }

    pub(super) fn retire_all(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.is_retired = true);
    }

    /// Retires the processes of a lease that have a call in flight, and returns them.
    pub(super) fn retire_busy(&mut self, lease: Id) -> Vec<Id> {
        let busy =
            self.slots.iter_mut().filter(|it| it.lease == Some(lease) && it.claims > it.pins);
        let retire = |slot: &mut Slot| {
            slot.is_retired = true;
            slot.id
        };
        busy.map(retire).collect()
    }

    pub(super) fn measure_all(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.should_measure = true);
    }

    /// Brings the table up to date with the real processes.
    pub(super) fn observe(&mut self, processes: &impl Inspect) {
        for slot in &mut self.slots {
            let health = processes.health(slot.id);
            slot.is_retired |= health == Health::Broken;
            if health != Health::Ready {
                continue;
            }
            let is_fresh =
                !std::mem::replace(&mut slot.is_ready, true) && slot.reconfigurations == 0;
            if (std::mem::take(&mut slot.should_measure) || is_fresh)
                && let Some(bytes) = processes.memory(slot.id)
            {
                slot.bytes = bytes;
                if is_fresh && slot.config.is_some() {
                    self.budget.learn_size(&slot.provider, bytes);
                }
            }
        }
    }

    /// Ends the processes that should end, and admits the runs that fit. It follows every change.
    pub(super) fn settle(&mut self, now: Instant) -> Outcome {
        for slot in self.slots.iter_mut().filter(|slot| slot.is_free()) {
            // After an apply's last call, only a process without an owner is of use to anybody.
            let is_finished = slot.lease.take().is_some() && slot.owner.is_some();
            slot.is_retired |= is_finished
                || slot.is_worn(&self.limits, now)
                || slot.retention == Retention::NotWorthKeeping;
        }
        let retired = self.slots.extract_if(.., |slot| slot.is_retired && slot.claims == 0);
        self.outcome.to_end.extend(retired.map(|slot| slot.id));
        while let Some(index) = self.next_to_evict(now) {
            self.evict(index, now);
        }
        self.admit_queued(now);
        std::mem::take(&mut self.outcome)
    }

    fn next_to_evict(&self, now: Instant) -> Option<usize> {
        // Runs that hang may exceed the budget by themselves. All others then still need warm processes.
        let idle: u64 = self.slots.iter().filter(|it| it.is_free()).map(|it| it.bytes).sum();
        let budget = self.limits.memory_budget;
        let is_over_budget = self.stats().memory > budget;
        // Under a backlog hardly any process is idle for long, so a second one of a configuration ends
        // as soon as it is. Otherwise every process that is ever started would stay.
        let is_dispensable =
            |slot: &Slot| idle > budget / 4 || self.twins_of(slot).next().is_some();
        // Pins may have pushed the number of processes past the limit.
        let active = self.slots.iter().filter(|slot| !slot.is_retired).count();
        let is_over_limit = self.limits.processes.is_some_and(|limit| active > limit)
            && self.slots.iter().all(|slot| slot.pins == 0);
        let evictable = self.slots.iter().enumerate().filter(|(_, slot)| {
            is_over_limit && slot.claims == 0
                || slot.is_free()
                    && (is_over_budget && is_dispensable(slot)
                        || now - slot.used >= self.limits.idle)
        });
        self.least_useful(evictable, now)
    }

    fn evict(&mut self, index: usize, now: Instant) {
        let slot = self.slots.remove(index);
        let was_wasted = slot.retention == Retention::UsedByOneRun;
        if let Some(configuration) = slot.configuration().filter(|_| was_wasted) {
            self.demand.note_waste(configuration, now);
        }
        self.outcome.to_end.push(slot.id);
    }

    fn admit_queued(&mut self, now: Instant) {
        let in_use = self.slots.iter().filter(|slot| !slot.is_free());
        let in_use = in_use.map(|slot| (slot.share(), slot.bytes));
        self.outcome.has_admitted |= self.budget.admit_queued(in_use, now);
    }

    pub(super) fn stats(&self) -> Stats {
        Stats {
            running: self.slots.len(),
            memory: self.slots.iter().map(|slot| slot.bytes).sum(),
            started: self.started,
            reconfigured: self.reconfigured,
        }
    }

    fn slot(&mut self, id: Id) -> impl Iterator<Item = &mut Slot> {
        self.slots.iter_mut().filter(move |slot| slot.id == id)
    }
}

impl Delay {
    /// The reason to report. A wait for a busy process is too short to be worth reporting.
    pub(super) fn reason(self) -> Option<Wait> {
        match self {
            Self::ProcessBusy => None,
            Self::PoolFull => Some(Wait::MemoryBudget),
            Self::NotAdmitted(reason) => Some(reason),
            Self::NoRoom | Self::NoLease => Some(Wait::ProcessLimit),
        }
    }
}
