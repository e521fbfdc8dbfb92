use std::time::Duration;

use super::Preparation::{Configure, Start};
use super::*;
use crate::provider::pool::budget::Purpose;
use crate::provider::pool::digest::Digest;

/// A table whose processes are ready as soon as they have started, and use 100 bytes each.
struct Bench {
    table: Table,
    now: Instant,
}

pub(super) struct AllReady;

impl Inspect for AllReady {
    fn health(&self, _: Id) -> Health {
        Health::Ready
    }

    fn memory(&self, _: Id) -> Option<u64> {
        Some(100)
    }
}

/// What a new plan needs, for a provider whose tags may be changed.
pub(super) fn plan(region: &str, tags: &str) -> Need {
    let whole = Digest::of([region, tags].map(str::as_bytes));
    Need {
        provider: "aws".parse().unwrap(),
        tenant: "shop".into(),
        family: Digest::of([]),
        config: Some(ConfigKey { whole, untagged: Some(Digest::of([region.as_bytes()])) }),
        owner: None,
        lease: None,
        keeper: Id::new(),
        run: Id::new(),
        account: None,
    }
}

fn apply(region: &str, tags: &str) -> Need {
    Need { lease: Some(Id::new()), ..plan(region, tags) }
}

impl Bench {
    fn new(limits: Limits) -> Self {
        let mut table = Table::new(limits);
        table.budget.learn_size(&plan("", "").provider, 100);
        Self { table, now: Instant::now() }
    }

    fn with_room_for(processes: u64) -> Self {
        Self::new(Limits { memory_budget: processes * 100, ..Limits::default() })
    }

    fn settle(&mut self) {
        self.table.observe(&AllReady);
        self.table.settle(self.now);
        self.now += Duration::from_millis(1);
    }

    fn begin_call(&mut self, need: &Need) -> Result<(Id, Preparation), Delay> {
        let claimed = self.table.claim(need.keeper, need, Duration::ZERO, self.now);
        self.settle();
        claimed
    }

    /// Makes one call. The run goes on keeping the process.
    fn call(&mut self, need: &Need) -> Result<Preparation, Delay> {
        let (slot, preparation) = self.begin_call(need)?;
        self.table.release(slot, false, false, self.now);
        self.settle();
        Ok(preparation)
    }

    fn finish(&mut self, need: &Need) {
        self.table.release_keeper(need.keeper);
        self.settle();
    }

    /// A whole run that makes one call.
    fn run(&mut self, need: Need) -> Preparation {
        let preparation = self.call(&need).unwrap();
        self.finish(&need);
        preparation
    }

    fn with_account(&mut self, need: Need) -> Need {
        let (account, share) = (Id::new(), (Purpose::Plan, need.tenant.clone()));
        self.table.budget.open(account, share, vec![need.provider.clone()]);
        Need { account: Some(account), ..need }
    }

    fn running(&self) -> usize {
        self.table.stats().running
    }
}

#[test]
fn only_a_difference_in_tags_is_bridged_by_configuring_again() {
    let mut bench = Bench::with_room_for(9);
    assert_eq!(bench.run(plan("north", "a")), Start);
    assert_eq!(bench.run(plan("north", "b")), Configure);
    assert_eq!(bench.run(plan("north", "b")), Preparation::None);
    assert_eq!(bench.run(plan("south", "b")), Start);
    assert_eq!(bench.run(Need { family: Digest::of([&b"bank"[..]]), ..plan("north", "c") }), Start);
    for tags in ["d", "e"] {
        let mut untested_version = plan("north", tags);
        untested_version.config.as_mut().unwrap().untagged = None;
        assert_eq!(bench.run(untested_version), Start);
    }
}

#[test]
fn a_process_keeps_its_tags_while_a_plan_keeps_it_or_a_call_is_in_flight() {
    let mut bench = Bench::with_room_for(9);
    let (first, second) = (plan("north", "a"), plan("north", "b"));
    bench.call(&first).unwrap();
    assert_eq!(bench.call(&second), Err(Delay::ProcessBusy));
    let (slot, _) = bench.begin_call(&Need { config: None, ..plan("", "") }).unwrap();
    bench.finish(&first);
    assert_eq!(bench.call(&second), Err(Delay::ProcessBusy));
    bench.table.release(slot, false, false, bench.now);
    assert_eq!(bench.call(&second), Ok(Configure));

    let out_of_patience =
        bench.table.claim(Id::new(), &plan("north", "c"), LONGEST_WAIT, bench.now);
    assert_eq!(out_of_patience.unwrap().1, Start);
}

#[test]
fn a_plan_with_two_sets_of_tags_does_not_wait_for_itself() {
    let (mut bench, first) = (Bench::with_room_for(9), plan("north", "a"));
    bench.call(&first).unwrap();
    assert_eq!(bench.call(&Need { run: first.run, ..plan("north", "b") }), Ok(Start));
}

#[test]
fn a_process_that_had_a_call_cancelled_is_never_configured_again() {
    let (mut bench, first) = (Bench::with_room_for(9), plan("north", "a"));
    let (slot, _) = bench.begin_call(&first).unwrap();
    bench.table.release(slot, false, true, bench.now);
    bench.finish(&first);
    assert_eq!(bench.run(plan("north", "b")), Start);
}

#[test]
fn an_apply_only_gets_a_process_that_was_configured_once() {
    let mut bench = Bench::with_room_for(9);
    bench.run(plan("north", "a"));
    assert_eq!(bench.run(apply("north", "a")), Preparation::None);
    assert_eq!(bench.run(plan("north", "b")), Configure);
    assert_eq!(bench.call(&apply("north", "b")), Ok(Start));
    assert_eq!(bench.call(&apply("north", "c")), Ok(Start));
}

#[test]
fn a_process_ends_after_its_last_allowed_reconfiguration() {
    let mut bench = Bench::new(Limits { reconfigurations: 2, ..Limits::default() });
    let preparations = ["a", "b", "c", "d", "e"].map(|tags| bench.run(plan("north", tags)));
    assert_eq!(preparations, [Start, Configure, Configure, Start, Configure]);
    assert_eq!(bench.running(), 1);
}

#[test]
fn a_run_keeps_all_its_processes_even_past_the_budget() {
    let mut bench = Bench::with_room_for(4);
    let run = Id::new();
    let needs = Vec::from_iter((0..17).map(|n| Need { run, ..plan(&n.to_string(), "") }));
    for need in needs.iter().chain(&needs) {
        bench.call(need).unwrap();
    }
    assert_eq!(bench.table.stats().started, 17);
    needs.iter().for_each(|need| bench.finish(need));
    assert_eq!(bench.running(), 4);
}

#[test]
fn past_the_budget_a_second_process_of_a_configuration_ends_as_soon_as_it_is_free() {
    let mut bench = Bench::with_room_for(4);
    let needs = ["a", "b", "c", "d", "e", "f"].map(|tags| plan("north", tags));
    for need in &needs {
        bench.table.claim(need.keeper, need, LONGEST_WAIT, bench.now).unwrap();
    }
    let slot = bench.table.slots[5].id;
    bench.table.release(slot, false, false, bench.now);
    bench.finish(&needs[5]);
    assert_eq!(bench.running(), 5);
}

#[test]
fn an_applys_own_process_ends_after_its_last_call() {
    let mut bench = Bench::with_room_for(4);
    let need = Need { owner: Some(Id::new()), ..apply("north", "") };
    bench.call(&need).unwrap();
    bench.now += Duration::from_hours(7);
    bench.settle();
    assert_eq!(bench.call(&need), Ok(Preparation::None));
    bench.finish(&need);
    assert_eq!(bench.running(), 0);
}

#[test]
fn configurations_that_are_met_once_do_not_evict_one_that_is_reused() {
    let mut bench = Bench::with_room_for(3);
    bench.run(plan("usual", "a"));
    bench.run(plan("usual", "b"));
    (0..20).for_each(|region| _ = bench.run(plan(&region.to_string(), "")));
    assert_eq!(bench.run(plan("usual", "c")), Configure);
}

#[test]
fn a_configuration_that_was_evicted_unused_is_not_kept_until_it_returns_soon() {
    let mut bench = Bench::with_room_for(1);
    bench.run(plan("rare", ""));
    bench.run(plan("other", ""));
    bench.now += Duration::from_mins(10);
    assert_eq!((bench.run(plan("rare", "")), bench.running()), (Start, 0));
    assert_eq!((bench.run(plan("rare", "")), bench.running()), (Start, 1));

    bench.now += Duration::from_hours(1);
    bench.settle();
    assert_eq!((bench.run(plan("other", "")), bench.running()), (Start, 1));
}

#[test]
fn a_plan_waits_for_admission_only_if_it_must_start_a_process() {
    let mut bench = Bench::with_room_for(4);
    bench.run(plan("warm", "a"));
    let [first, second, cold] = ["a", "b", "c"].map(|region| bench.with_account(plan(region, "")));
    assert_eq!([bench.call(&first), bench.call(&second)], [Ok(Start); 2]);
    assert_eq!(bench.call(&cold), Err(Delay::NotAdmitted(Wait::NamespaceShare)));

    let warm = bench.with_account(plan("warm", "b"));
    assert_eq!(bench.run(warm), Configure);
    bench.finish(&first);
    assert_eq!(bench.call(&cold), Ok(Start));
}

#[test]
fn a_plan_that_waits_for_admission_leaves_its_warm_process_to_others() {
    let mut bench = Bench::with_room_for(4);
    bench.run(plan("warm", "a"));
    for region in ["a", "b"] {
        let busy = bench.with_account(plan(region, ""));
        bench.call(&busy).unwrap();
    }
    let first = bench.with_account(plan("warm", "b"));
    bench.call(&first).unwrap();
    let second_region = Need { run: first.run, account: first.account, ..plan("cold", "") };
    assert!(matches!(bench.call(&second_region), Err(Delay::NotAdmitted(_))));
    let other = bench.with_account(plan("warm", "c"));
    assert_eq!(bench.run(other), Configure);
}
