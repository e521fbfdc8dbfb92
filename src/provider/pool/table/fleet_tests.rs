//! The table under a whole fleet's checks, on a made-up clock.

use std::time::Duration;

use super::tests::{AllReady, plan};
use super::*;
use crate::provider::pool::budget::Purpose;
use crate::provider::pool::digest::Digest;

const TICK: Duration = Duration::from_millis(50);
const TEAMS: u8 = 10;
/// How many checks the operator runs at once, besides those that wait for admission.
const CONCURRENCY: usize = 8;
/// How many ticks of work a call takes, and how many more if it starts a process.
const CALL: f64 = 7.;
const START: f64 = 10.;

struct Check {
    /// The calls that are still to be made, the last first.
    calls: Vec<Need>,
    keepers: Vec<Id>,
    account: Id,
    waiting_since: Instant,
    is_refused: bool,
    /// The process of the call in flight, and the work that is left of that call.
    in_flight: Option<(Id, f64)>,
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
    Check { calls, keepers, account, waiting_since: now, is_refused: false, in_flight: None }
}

/// Does this much `work` on the check, and says whether it has ended.
fn advance(table: &mut Table, check: &mut Check, work: f64, now: Instant) -> bool {
    check.in_flight.iter_mut().for_each(|(_, left)| *left -= work);
    if let Some((slot, _)) = check.in_flight.take_if(|(_, left)| *left <= 0.) {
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
        let claimed = table.claim(need.keeper, need, now - check.waiting_since, now);
        check.is_refused = matches!(claimed, Err(Delay::NotAdmitted(_)));
        let work = |how| if how == Preparation::Start { START + CALL } else { CALL };
        check.in_flight = claimed.ok().map(|(slot, how)| (slot, work(how)));
    }
    table.observe(&AllReady);
    table.settle(now);
    check.calls.is_empty()
}

/// Runs `count` checks, one every `pause` ticks, on `cores` that all calls share. The pool has room for
/// one process more than there are teams. Returns the starts for each check, and the most processes.
fn fleet(count: u32, pause: u32, cores: f64) -> (f64, usize) {
    let memory_budget = u64::from(TEAMS + 2) * 100 - 20;
    let mut table = Table::new(Limits { memory_budget, ..Limits::default() });
    let (began, mut checks) = (Instant::now(), Vec::<Check>::new());
    let (mut number, mut tick, mut most) = (0, 0, 0);
    while number < count || !checks.is_empty() {
        let now = began + TICK * tick;
        let running = checks.iter().filter(|it| !it.is_refused).count();
        if number < count && number * pause <= tick && running < CONCURRENCY {
            checks.push(check(&mut table, number, now));
            number += 1;
        }
        let calls = checks.iter().filter(|it| it.in_flight.is_some()).count();
        let work = (cores / calls as f64).min(1.);
        checks.retain_mut(|check| !advance(&mut table, check, work, now));
        (most, tick) = (most.max(table.stats().running), tick + 1);
    }
    (table.stats().started as f64 / f64::from(count), most)
}

/// Three checks in ten need a process that nobody else can use.
#[test]
fn the_processes_of_rare_configurations_leave_those_of_the_teams_running() {
    let (starts, most) = fleet(600, 12, 2.);
    assert!(starts < 0.4 && most <= 12, "{starts} starts for each check, and {most} processes");
}

#[test]
fn more_checks_than_the_machine_can_do_cause_no_more_starts() {
    for cores in [4., 0.7] {
        let (starts, most) = fleet(400, 0, cores);
        assert!(starts < 0.4 && most <= 12, "{cores}: {starts} starts, and {most} processes");
    }
}
