//! Seeded rounds of crashes and faults. `FURROW_ROUNDS=FROM..TO` chooses the seeds.

pub mod estate;
mod fault;
pub mod round;

use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;
use std::{env, fs, thread};

use fault::{Fault, KINDS};
use round::{Round, Tally};

use crate::rig::Rig;
use crate::support::*;

/// The most rounds that are played at once, each on a rig of its own. Much of a round is waiting.
const LANES: usize = 8;

#[test]
fn rounds_lose_nothing() {
    let (waiting, tally, failed) =
        (Mutex::new(seeds()), Mutex::new(Tally::new()), Mutex::new(Vec::new()));
    // A rig costs as much as a few rounds.
    let lanes = seeds().count().div_ceil(4).min(LANES);
    let next = || waiting.lock().unwrap().next();
    let lane = || {
        let mut kept = None;
        while let Some(seed) = next() {
            let mut rig = kept.take().unwrap_or_else(|| Rig::start(&format!("chaos-{seed}"), ""));
            let Some(counts) = play(&mut rig, seed) else {
                failed.lock().unwrap().push(seed);
                continue;
            };
            for (what, times) in counts {
                *tally.lock().unwrap().entry(what).or_default() += times;
            }
            kept = Some(rig);
        }
    };
    thread::scope(|scope| (0..lanes).for_each(|_| drop(scope.spawn(lane))));
    for (what, times) in tally.into_inner().unwrap() {
        println!("{times:5} {what}");
    }
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "the rounds {failed:?} failed");
}

/// `./dev chaos --without NAME` would otherwise prove nothing.
#[test]
fn each_safeguard_can_still_be_taken_out() {
    for name in ["fencing", "journal", "notes"] {
        let script = repository(format!("tests/cluster/chaos/without/{name}.sed"));
        let lines = fs::read_to_string(&script).unwrap();
        let file = repository(lines.lines().next().unwrap().trim_start_matches("# "));
        let edited = run(std::process::Command::new("sed").arg("-f").arg(&script).arg(&file));
        let original = fs::read_to_string(&file).unwrap();
        assert!(edited.text() != original, "{name}.sed no longer changes {}", file.display());
    }
}

/// `None` if the round fails.
fn play(rig: &mut Rig, seed: u64) -> Option<Tally> {
    let (name, fault, began) = (format!("round-{seed}"), Fault::of(seed), Instant::now());
    let counts = thread::scope(|scope| {
        // A panic's message then names the round.
        let thread = thread::Builder::new().name(name.clone());
        thread.spawn_scoped(scope, || Round::play(rig, &name, &fault)).unwrap().join().ok()
    });
    let verdict = if counts.is_some() { "passed" } else { "FAILED" };
    println!("{name} {verdict} in {:.0?}: {fault:?}", began.elapsed());
    if counts.is_none() {
        println!("{}", rig.log_of(&name));
    }
    counts
}

fn seeds() -> Range<u64> {
    let Ok(text) = env::var("FURROW_ROUNDS") else { return 0..KINDS.len() as u64 };
    let (from, to) = text.split_once("..").unwrap_or(("0", &text));
    let seeds = from.parse().ok().zip(to.parse().ok()).filter(|(from, to)| from < to);
    let (from, to) = seeds.unwrap_or_else(|| panic!("{text:?} is neither ROUNDS nor FROM..TO"));
    from..to
}
