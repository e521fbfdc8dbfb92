//! The journal: when the whole state is written, and what is replayed after a crash.

use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::api_server::{ApiServer, Fault};
use super::leader::{Leader, add, address, create, store};
use super::{HEIR, WEB, after_one_apply, is_locked, names, pending, reason, stored};
use crate::api::Reason;
use crate::operator::state::journal::content_digest;

/// An apply that stored `x.b`, put the creation of `x.c` and the deletion of `x.a` in its journal,
/// and died while it was creating `x.d`.
async fn after_a_crash() -> ApiServer {
    let (api, leader) = after_one_apply().await;
    let dying = leader.apply(WEB, async |saver, state| {
        for name in ["b", "c"] {
            create(saver, state, name).await;
            saver.save(state.clone()).await.unwrap();
        }
        state.remove_instance(&address("a"));
        saver.save(state.clone()).await.unwrap();
        saver.admit(Some(&address("d"))).await.unwrap();
        std::future::pending().await
    });
    assert!(timeout(Duration::from_secs(5), dying).await.is_err());
    assert_eq!(names(&stored(&api).await), ["x.a", "x.b"]);
    api
}

#[tokio::test(start_paused = true)]
async fn the_whole_state_follows_within_ten_seconds_even_if_nothing_else_finishes() {
    let (api, leader) = after_one_apply().await;
    let applied = leader.apply(WEB, async |saver, state| {
        for name in ["b", "c", "d"] {
            create(saver, state, name).await;
            saver.save(state.clone()).await.unwrap();
        }
        assert_eq!(names(&stored(&api).await), ["x.a", "x.b"]);
        sleep(Duration::from_secs(11)).await;
        assert_eq!(stored(&api).await.managed_count(), 4);
        sleep(Duration::from_hours(1)).await;
    });
    assert_eq!(applied.await.unwrap().serial, 3);
    assert!(api.secrets("furrow-journal-").is_empty());
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_only_the_create_in_flight_is_in_doubt_even_for_an_heir() {
    for next in [WEB, HEIR, "other/heir"] {
        let api = after_a_crash().await;
        let leader = Leader::start(&api, &[next]).await;
        if next != WEB {
            leader.release(WEB).await;
        }
        let (session, state) = leader.check(next).await;
        assert_eq!(names(&state.unwrap()), ["x.b", "x.c"]);
        assert_eq!(pending(&session), ["x.d"]);
        assert!(api.secrets("furrow-journal-").is_empty() && !is_locked(&api).await);
    }
}

#[tokio::test(start_paused = true)]
async fn all_segments_of_the_last_round_are_replayed_and_none_of_an_earlier_one() {
    let (api, leader) = after_one_apply().await;
    // Random names fill a segment quickly.
    let objects = Vec::from_iter((0..200).map(|_| format!("n{:x}", rand::random::<u128>())));
    let dying = leader.apply(WEB, async |saver, state| {
        for name in &objects {
            create(saver, state, name).await;
            saver.save(state.clone()).await.unwrap();
        }
        sleep(Duration::from_secs(11)).await;
        for name in &objects[100..] {
            state.remove_instance(&address(name));
            saver.save(state.clone()).await.unwrap();
        }
        std::future::pending().await
    });
    assert!(timeout(Duration::from_secs(15), dying).await.is_err());
    assert!(api.secrets("furrow-journal-").len() > 2 && stored(&api).await.managed_count() == 201);
    let (_, state) = Leader::start(&api, &[WEB]).await.check(WEB).await;
    assert_eq!((state.unwrap().managed_count(), api.secrets("furrow-journal-")), (101, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_journal_is_not_replayed_over_a_state_that_somebody_else_wrote() {
    let api = after_a_crash().await;
    let mut theirs = stored(&api).await;
    add(&mut theirs, "theirs");
    theirs.serial = store(&api).write(&theirs).await.unwrap().serial;
    let leader = Leader::start(&api, &[WEB]).await;
    let failure = leader.check(WEB).await.1.unwrap_err();
    assert_eq!(failure.reason, Reason::StateConflict);
    assert!(failure.message.contains("x.a, x.c"), "{failure}");
    assert_eq!(stored(&api).await.to_bytes(), theirs.to_bytes());
    assert!(!is_locked(&api).await, "people need the lock to mend the state");

    api.delete_secret("furrow-journal-");
    assert_eq!(names(&leader.check(WEB).await.1.unwrap()), names(&theirs));
}

#[tokio::test(start_paused = true)]
async fn a_journal_waits_for_a_lost_state_to_come_back() {
    let api = after_a_crash().await;
    let copy = stored(&api).await;
    api.delete_secret("tfstate-");
    let leader = Leader::start(&api, &[WEB]).await;
    assert_eq!(reason(leader.check(WEB).await.1), Reason::StateLost);
    store(&api).push(&copy, true).await.unwrap();
    assert_eq!(names(&leader.check(WEB).await.1.unwrap()), ["x.b", "x.c"]);
}

#[tokio::test(start_paused = true)]
async fn once_the_journal_fails_the_whole_state_is_written_and_the_old_journal_does_no_harm() {
    let (api, leader) = after_one_apply().await;
    let dying = leader.apply(WEB, async |saver, state| {
        for name in ["b", "c", "d", "e"] {
            if name == "d" {
                api.fail_writes("furrow-journal-", Fault::Refuse);
            }
            create(saver, state, name).await;
            saver.save(state.clone()).await.unwrap();
        }
        std::future::pending().await
    });
    assert!(timeout(Duration::from_secs(5), dying).await.is_err());
    assert_eq!(stored(&api).await.managed_count(), 5);
    api.heal();
    let (session, state) = Leader::start(&api, &[WEB]).await.check(WEB).await;
    assert_eq!(state.unwrap().managed_count(), 5);
    assert!(!session.record.has_unfinished_work());
}

/// Journals and parked states hold such digests, so a change to how a state is written needs a migration.
#[test]
fn the_digest_of_a_state_stays_the_same() {
    let mut state = crate::state::State::default();
    add(&mut state, "a");
    assert_eq!(&content_digest(&state)[..16], "26019b2d394c77bd");
}

#[tokio::test(start_paused = true)]
async fn the_journal_of_a_parked_state_that_was_never_stored_goes_to_an_heir_elsewhere() {
    let (api, leader) = after_one_apply().await;
    let parked = leader.apply(WEB, async |saver, state| {
        for name in ["b", "c"] {
            create(saver, state, name).await;
            saver.save(state.clone()).await.unwrap();
        }
        api.fail_writes("tfstate-", Fault::Refuse);
    });
    assert_eq!(reason(parked.await), Reason::StateNotSaved);
    let (session, state) = leader.check(WEB).await;
    assert_eq!(reason(state), Reason::StateNotSaved);
    assert!(session.only_in_journal().await.unwrap().unwrap().contains("x.c"));
    drop(session);
    api.heal();
    leader.release(WEB).await;
    let (_, state) = Leader::start(&api, &["other/heir"]).await.check("other/heir").await;
    assert_eq!(names(&state.unwrap()), ["x.a", "x.b", "x.c"]);
}
