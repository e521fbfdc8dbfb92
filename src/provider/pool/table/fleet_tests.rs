//! The table under a whole fleet's checks, on a made-up clock.

use std::time::Duration;

use super::tests::{AllReady, plan};
use super::*;
use crate::provider::pool::budget::Purpose;
use crate::provider::pool::digest::Digest;

const TICK: Duration = Duration::from_millis(50);
const TEAMS: u8 = 10;

struct Check {
    /// The calls that are still to be made, the last first.
    calls: Vec<Need>,
    keepers: Vec<Id>,
    account: Id,
    waiting_since: Instant,
    /// The process of the call in flight, and when that call ends.
    in_flight: Option<(Id, Instant)>,
}

/// Of ten checks, one has a session name of its own, one a second region, and one names a file.
fn check(table: &mut Table, number: u32, now: Instant) -> Check {
    let [team, shape, ..] = Digest::of([&number.to_be_bytes()[..]]).0.map(|byte| byte % TEAMS);
    let (run, account, tags) = (Id::new(), Id::new(), number.to_string());
    let need = |route: &str| Need {
        tenant: team.to_string().into(),
        family: Digest::of([&[team][..]]),
        account: Some(account),
        run,
        ..plan(route, &tags)
    };
    let calls = match shape {
        0 => vec![need(&tags)],
        1 => vec![need("standby"), need("main")],
        2 => {
            let family = Digest::of([tags.as_bytes()]);
            vec![Need { family, owner: Some(run), ..need("main") }, need("main")]
        }
        _ => vec![need("main")],
    };
    let expected = calls.iter().map(|it| it.provider.clone()).collect();
    table.budget.open(account, (Purpose::Plan, calls[0].tenant.clone()), expected);
    let keepers = calls.iter().map(|it| it.keeper).collect();
    Check { calls, keepers, account, waiting_since: now, in_flight: None }
}

/// Takes the check a step further, and says whether it has ended.
fn advance(table: &mut Table, check: &mut Check, now: Instant) -> bool {
    if let Some((slot, _)) = check.in_flight.take_if(|(_, end)| *end <= now) {
        table.release(slot, false, false, now);
        check.waiting_since = now;
        let made = check.calls.pop().unwrap();
        if check.calls.is_empty() {
            check.keepers.iter().for_each(|keeper| table.release_keeper(*keeper));
            table.retire_owned_by(made.run);
            table.budget.close(check.account);
        }
    }
    if let Some(need) = check.calls.last().filter(|_| check.in_flight.is_none()) {
        let is_patient = now - check.waiting_since < table.limits.patience;
        check.in_flight = table
            .claim(need.keeper, need, is_patient, now)
            .ok()
            .map(|(slot, how)| (slot, now + TICK * if how == Preparation::Start { 16 } else { 4 }));
    }
    table.observe(&AllReady);
    table.settle(now);
    check.calls.is_empty()
}

/// Runs `count` checks, `at_once` of them every `pause`, in a pool with room for one process more than
/// there are teams. Returns the starts for each check, the most processes, and the time it took.
fn fleet(count: u32, at_once: usize, pause: u32) -> (f64, usize, Duration) {
    let memory_budget = u64::from(TEAMS + 1) * 100;
    let mut table = Table::new(Limits { memory_budget, ..Limits::default() });
    let (began, mut numbers, mut checks, mut most) = (Instant::now(), 0..count, Vec::new(), 0);
    let mut tick = 0;
    while !(numbers.is_empty() && checks.is_empty()) {
        let now = began + TICK * tick;
        let due = numbers.by_ref().take(if tick % pause == 0 { at_once } else { 0 });
        checks.extend(due.map(|number| check(&mut table, number, now)));
        checks.retain_mut(|check| !advance(&mut table, check, now));
        (most, tick) = (most.max(table.stats().running), tick + 1);
    }
    (table.stats().started as f64 / f64::from(count), most, TICK * tick)
}

#[test]
fn the_processes_of_rare_configurations_leave_those_of_the_teams_running() {
    // Three checks in ten need a process that nobody else can use.
    let (starts, most, _) = fleet(1500, 1, 12);
    assert!(starts < 0.35 && most <= 12, "{starts} starts for each check, and {most} processes");
}

#[test]
fn a_rush_of_checks_is_worked_off_on_the_processes_that_are_warm() {
    let (starts, most, took) = fleet(300, 300, 1);
    assert!(took < Duration::from_secs(40), "{took:?}");
    // While plans use up the budget, idle processes may keep a quarter of it besides.
    assert!(starts < 0.45 && most <= 13, "{starts} starts for each check, and {most} processes");
}
