//! Decides when a plan or an apply is admitted, which allows it to start provider processes.
//!
//! Each plan and apply has an account, which lists the provider configurations that it expects to
//! use. Admission reserves memory for all of them at once, and an admitted run never waits for
//! memory again. So admitted runs always finish, and as one plan and one apply can be admitted
//! whatever else is in use, the budget cannot deadlock. The price is that a run which needs more
//! than it reserved, or more than a whole share, exceeds the budget while it lasts.
//!
//! | who | may use |
//! | --- | --- |
//! | plans and applies together | the budget |
//! | all plans, or all applies | three quarters of it |
//! | the plans, or the applies, of one namespace | half of it |
//!
//! Idle processes count against no share, because they can be ended at any time.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::digest::Id;
use super::{Limits, Wait};
use crate::addr;

/// The memory that a provider is expected to need until one of its processes has been measured.
const FIRST_ESTIMATE: u64 = 64 << 20;
/// A run that was admitted this long ago may be waiting for a slow create, or for a service that is down.
pub(super) const SLOW_RUN: Duration = Duration::from_secs(10);
/// If only the time has changed, the queue is looked at again after this long.
const REVIEW_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Purpose {
    Plan,
    Apply,
}

/// The plans, or the applies, of one tenant.
pub(super) type Share = (Purpose, Arc<str>);

pub(super) struct Budget {
    bytes: u64,
    apply_processes: Option<usize>,
    accounts: BTreeMap<Id, Account>,
    /// The calls that wait for admission, oldest first, each with its account.
    queue: Vec<(Id, Id)>,
    /// What a freshly configured process of each provider was last measured at.
    sizes: HashMap<addr::Provider, u64>,
    /// When the queue was last looked at, and what was in use then. It is `None` once an account or
    /// the queue has changed. Each waiting call asks again and again, and mostly nothing has.
    reviewed: Option<(Instant, Vec<(Share, u64)>)>,
}

struct Account {
    share: Share,
    /// The provider of each expected configuration that has no process yet.
    expected: Vec<addr::Provider>,
    /// When it was admitted, or else why it was last refused.
    admitted: Result<Instant, Wait>,
}

/// What is in use or reserved.
#[derive(Default)]
struct Usage {
    bytes: HashMap<Share, u64>,
    apply_processes: usize,
}

impl Budget {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            bytes: limits.memory_budget,
            apply_processes: limits.apply_processes(),
            accounts: BTreeMap::new(),
            queue: Vec::new(),
            sizes: HashMap::new(),
            reviewed: None,
        }
    }

    pub(super) fn open(&mut self, id: Id, share: Share, expected: Vec<addr::Provider>) {
        self.accounts.insert(id, Account { share, expected, admitted: Err(Wait::MemoryBudget) });
    }

    pub(super) fn close(&mut self, id: Id) {
        self.accounts.remove(&id);
        self.reviewed = None;
    }

    /// Replaces what an account expects. If it is admitted, it stays so.
    pub(super) fn expect(&mut self, id: Id, expected: Vec<addr::Provider>) {
        if let Some(account) = self.accounts.get_mut(&id) {
            account.expected = expected;
            self.reviewed = None;
        }
    }

    /// Gives up one reservation, because the process for it exists and is counted itself.
    pub(super) fn spend(&mut self, id: Id, provider: &addr::Provider) {
        if let Some(Account { expected, .. }) = self.accounts.get_mut(&id)
            && let Some(index) = expected.iter().position(|it| it == provider)
        {
            expected.swap_remove(index);
            self.reviewed = None;
        }
    }

    pub(super) fn estimate(&self, provider: &addr::Provider) -> u64 {
        self.sizes.get(provider).copied().unwrap_or(FIRST_ESTIMATE)
    }

    pub(super) fn learn_size(&mut self, provider: &addr::Provider, bytes: u64) {
        self.sizes.insert(provider.clone(), bytes);
    }

    /// Why the account is not admitted, as of the last [`Self::admit_queued`].
    pub(super) fn refusal(&self, id: Id) -> Option<Wait> {
        self.accounts.get(&id)?.admitted.err()
    }

    /// Puts `call` at the end of the queue, unless it is in the queue already.
    pub(super) fn enqueue(&mut self, call: Id, account: Id) {
        if !self.queue.contains(&(call, account)) {
            self.queue.push((call, account));
            self.reviewed = None;
        }
    }

    pub(super) fn dequeue(&mut self, call: Id) {
        self.queue.retain(|(queued, _)| *queued != call);
        self.reviewed = None;
    }

    /// Admits the queued accounts that fit beside the processes `in_use`, and says whether any did.
    ///
    /// Nobody overtakes a run that waits for the same share, so small runs cannot starve a large
    /// one, unless all runs in that share are slow and the wait may last for hours. A run that waits
    /// for its namespace's share holds up only its own namespace.
    pub(super) fn admit_queued(
        &mut self,
        in_use: impl Iterator<Item = (Share, u64)>,
        now: Instant,
    ) -> bool {
        if self.queue.is_empty() {
            return false;
        }
        let in_use = Vec::from_iter(in_use);
        let reviewed = self.reviewed.as_ref().filter(|(time, _)| now - *time < REVIEW_INTERVAL);
        if reviewed.is_some_and(|(_, then)| *then == in_use) {
            return false;
        }
        let mut usage = Usage::default();
        in_use.iter().for_each(|(share, bytes)| usage.add(share, *bytes, 1));
        self.reviewed = Some((now, in_use));
        for account in self.accounts.values().filter(|it| it.admitted.is_ok()) {
            usage.add(&account.share, self.demand(account), account.expected.len());
        }
        let (mut full_shares, mut full_purposes) =
            (HashSet::new(), HashMap::<_, (Wait, bool)>::new());
        let mut has_admitted = false;
        for (call, id) in std::mem::take(&mut self.queue) {
            let Some(account) = self.accounts.get(&id).filter(|it| it.admitted.is_err()) else {
                continue;
            };
            let share = &account.share;
            let refusal = (full_shares.contains(share).then_some(Wait::NamespaceShare))
                .or_else(|| {
                    let (reason, may_overtake) = full_purposes.get(&share.0)?;
                    Some(*reason).filter(|_| !may_overtake)
                })
                .or_else(|| self.obstacle(account, &usage, now));
            match refusal {
                None => {
                    usage.add(share, self.demand(account), account.expected.len());
                    full_purposes
                        .entry(share.0)
                        .and_modify(|(_, may_overtake)| *may_overtake = false);
                }
                Some(Wait::NamespaceShare) => _ = full_shares.insert(share.clone()),
                Some(_) if full_purposes.contains_key(&share.0) => {}
                Some(reason) => {
                    _ = full_purposes.insert(share.0, (reason, self.are_all_slow(share.0, now)))
                }
            }
            has_admitted |= refusal.is_none();
            self.queue.extend(refusal.map(|_| (call, id)));
            self.accounts.entry(id).and_modify(|it| it.admitted = refusal.map_or(Ok(now), Err));
        }
        has_admitted
    }

    fn are_all_slow(&self, purpose: Purpose, now: Instant) -> bool {
        let same = self.accounts.values().filter(|it| it.share.0 == purpose);
        same.filter_map(|it| it.admitted.ok()).all(|since| now - since >= SLOW_RUN)
    }

    fn demand(&self, account: &Account) -> u64 {
        account.expected.iter().map(|provider| self.estimate(provider)).sum()
    }

    /// What keeps `account` from being admitted, if anything does.
    fn obstacle(&self, account: &Account, usage: &Usage, now: Instant) -> Option<Wait> {
        let (purpose, demand) = (account.share.0, self.demand(account));
        let (namespace_limit, purpose_limit) = (self.bytes / 2, self.bytes / 4 * 3);
        let rivals =
            || self.accounts.values().filter(|it| it.admitted.is_ok() && it.share.0 == purpose);
        // With nobody to wait for, the run is admitted whatever it needs.
        rivals().next()?;

        let own = usage.bytes.get(&account.share).copied().unwrap_or_default();
        if own + demand > namespace_limit && rivals().any(|it| it.share == account.share) {
            return Some(Wait::NamespaceShare);
        }
        if let (Purpose::Apply, Some(limit)) = (purpose, self.apply_processes)
            && usage.apply_processes + account.expected.len().max(1) > limit
        {
            return Some(Wait::ProcessLimit);
        }

        // What a namespace uses beyond its share is not held against other namespaces, and what
        // plans or applies use beyond theirs is not held against the other kind.
        let (mut same_purpose, mut other_purpose) = (0, 0);
        for ((used_for, _), bytes) in &usage.bytes {
            let sum = if *used_for == purpose { &mut same_purpose } else { &mut other_purpose };
            *sum += namespace_limit.min(*bytes);
        }
        let needed = same_purpose + demand.min(namespace_limit.saturating_sub(own));
        let fits =
            needed <= purpose_limit && needed + other_purpose.min(purpose_limit) <= self.bytes;

        // Plans that hang must not stop all others, so one more at a time may exceed the share.
        let passes_slow_plans = purpose == Purpose::Plan
            && needed / 2 <= purpose_limit
            && self.are_all_slow(purpose, now);
        (!fits && !passes_slow_plans).then_some(Wait::MemoryBudget)
    }
}

impl Usage {
    fn add(&mut self, share: &Share, bytes: u64, processes: usize) {
        *self.bytes.entry(share.clone()).or_default() += bytes;
        if share.0 == Purpose::Apply {
            self.apply_processes += processes;
        }
    }
}
