use proptest::prelude::*;

use super::Purpose::{Apply, Plan};
use super::*;

/// A budget of 1,200 bytes and a provider that needs 100. So the pool has room for 12 processes,
/// plans or applies for 9, and those of one namespace for 6.
struct Bench {
    budget: Budget,
    now: Instant,
}

fn provider() -> addr::Provider {
    "aws".parse().unwrap()
}

impl Bench {
    fn new(processes: Option<usize>) -> Self {
        let mut budget =
            Budget::new(&Limits { memory_budget: 1200, processes, ..Limits::default() });
        budget.learn_size(&provider(), 100);
        Self { budget, now: Instant::now() }
    }

    /// Queues a run that expects this many configurations.
    fn ask(&mut self, purpose: Purpose, namespace: &str, configurations: usize) -> Id {
        let id = Id::new();
        self.budget.open(id, (purpose, namespace.into()), vec![provider(); configurations]);
        self.budget.enqueue(id, id);
        self.refusal(id);
        id
    }

    #[track_caller]
    fn admit(&mut self, purpose: Purpose, namespace: &str, configurations: usize) -> Id {
        let id = self.ask(purpose, namespace, configurations);
        assert_eq!(self.refusal(id), None);
        id
    }

    fn refusal(&mut self, id: Id) -> Option<Wait> {
        self.budget.admit_queued(std::iter::empty(), self.now);
        self.budget.refusal(id)
    }
}

#[test]
fn a_namespace_that_has_used_its_share_holds_up_only_itself() {
    let mut bench = Bench::new(None);
    let first = bench.admit(Apply, "shop", 6);
    let second = bench.ask(Apply, "shop", 1);
    assert_eq!(bench.refusal(second), Some(Wait::NamespaceShare));
    bench.admit(Apply, "bank", 1);
    bench.admit(Plan, "shop", 1);
    bench.budget.close(first);
    assert_eq!(bench.refusal(second), None);
}

#[test]
fn a_large_apply_that_waits_for_slow_ones_lets_a_small_one_pass() {
    let mut bench = Bench::new(None);
    ["a", "b", "c", "d"].iter().for_each(|namespace| _ = bench.admit(Apply, namespace, 1));
    let [large, small] = [("large", 6), ("small", 1)].map(|(it, size)| bench.ask(Apply, it, size));
    assert_eq!(bench.refusal(small), Some(Wait::MemoryBudget));
    bench.now += SLOW_RUN;
    assert_eq!([bench.refusal(large), bench.refusal(small)], [Some(Wait::MemoryBudget), None]);
}

#[test]
fn plans_and_applies_each_leave_a_quarter_to_the_other() {
    for (greedy, other) in [(Apply, Plan), (Plan, Apply)] {
        let mut bench = Bench::new(None);
        let runs = Vec::from_iter((0..10).map(|n| bench.ask(greedy, &n.to_string(), 1)));
        assert_eq!(bench.refusal(runs[8]), None);
        assert_eq!(bench.refusal(runs[9]), Some(Wait::MemoryBudget));
        let others = [(); 4].map(|()| bench.ask(other, "shop", 1));
        assert_eq!(
            others.map(|it| bench.refusal(it)),
            [None, None, None, Some(Wait::MemoryBudget)]
        );
    }
}

#[test]
fn a_run_larger_than_the_budget_counts_as_its_namespaces_share() {
    let mut bench = Bench::new(None);
    bench.admit(Plan, "bank", 1);
    bench.admit(Plan, "shop", 17);
    bench.admit(Plan, "bank", 2);
    let neighbour = bench.ask(Plan, "shop", 1);
    assert_eq!(bench.refusal(neighbour), Some(Wait::NamespaceShare));
}

#[test]
fn small_runs_do_not_overtake_a_large_one_unless_it_gives_up() {
    let mut bench = Bench::new(None);
    bench.admit(Apply, "a", 5);
    let (large, small) = (bench.ask(Apply, "b", 5), bench.ask(Apply, "c", 1));
    assert_eq!(bench.refusal(small), Some(Wait::MemoryBudget));
    bench.budget.dequeue(large);
    assert_eq!(bench.refusal(small), None);
}

#[test]
fn a_reservation_is_free_again_once_its_process_has_come_and_gone() {
    let mut bench = Bench::new(None);
    let (first, second) = (bench.admit(Apply, "shop", 6), bench.ask(Apply, "shop", 1));
    bench.budget.spend(first, &provider());
    let process = ((Apply, "shop".into()), 100);
    assert!(!bench.budget.admit_queued([process].into_iter(), bench.now));
    assert_eq!(bench.refusal(second), None);
}

#[test]
fn a_process_limit_leaves_one_process_for_plans() {
    let mut bench = Bench::new(Some(4));
    bench.admit(Apply, "a", 2);
    bench.admit(Apply, "b", 1);
    let third = bench.ask(Apply, "c", 1);
    assert_eq!(bench.refusal(third), Some(Wait::ProcessLimit));
    bench.admit(Plan, "c", 1);
}

#[test]
fn plans_pass_those_that_hang_one_at_a_time_up_to_twice_their_share() {
    let mut bench = Bench::new(None);
    let runs = Vec::from_iter((0..19).map(|n| bench.ask(Plan, &n.to_string(), 1)));
    for &next in &runs[9..18] {
        assert_eq!(bench.refusal(next), Some(Wait::MemoryBudget));
        bench.now += SLOW_RUN;
        assert_eq!(bench.refusal(next), None);
    }
    bench.now += SLOW_RUN;
    assert_eq!(bench.refusal(runs[18]), Some(Wait::MemoryBudget));
    bench.admit(Apply, "a", 1);
    bench.admit(Apply, "b", 2);
}

proptest! {
    #[test]
    fn every_run_is_admitted_in_the_end(
        runs in prop::collection::vec((any::<bool>(), 0..4u8, 0..20usize), 1..40),
        processes in prop::option::of(1..8usize),
    ) {
        let mut bench = Bench::new(processes);
        let ask = |(applies, namespace, size): (bool, u8, usize)| {
            bench.ask(if applies { Apply } else { Plan }, &namespace.to_string(), size)
        };
        let mut open = Vec::from_iter(runs.into_iter().map(ask));
        while !open.is_empty() {
            let admitted = open.iter().rposition(|id| bench.refusal(*id).is_none());
            bench.budget.close(open.remove(admitted.expect("some run is admitted")));
        }
    }
}
