//! The state session without a cluster: on an API server in memory, and with a paused clock.

mod api_server;
mod journal;
mod leader;

use std::time::Duration;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::Api;

use self::api_server::{ApiServer, Fault};
use self::leader::{Leader, add, create, handle, open, store, uid};
use super::{StateSession, interrupted, migration};
use crate::api::{Failure, Reason};
use crate::backend::LockInfo;
use crate::operator::storage::LockStatus;
use crate::state::State;

const WEB: &str = "shop/web";
const HEIR: &str = "shop/heir";

/// A term in which `shop/web` has applied the object `x.a`.
async fn after_one_apply() -> (ApiServer, Leader) {
    let api = ApiServer::default();
    let leader = Leader::start(&api, &[WEB, HEIR]).await;
    leader.apply(WEB, async |saver, state| create(saver, state, "a").await).await.unwrap();
    (api, leader)
}

/// As [`after_one_apply`], with a second apply that has created `x.b` and parked its state.
async fn after_parking() -> (ApiServer, Leader) {
    let (api, leader) = after_one_apply().await;
    let parked = leader.apply(WEB, async |saver, state| {
        create(saver, state, "b").await;
        api.fail_writes("tfstate-", Fault::Refuse);
    });
    assert_eq!(reason(parked.await), Reason::StateNotSaved);
    api.heal();
    (api, leader)
}

fn reason<T>(result: Result<T, Failure>) -> Reason {
    result.err().expect("it fails").reason
}

fn names(state: &State) -> Vec<String> {
    state.instances().map(|(address, _)| address.to_string()).collect()
}

fn pending(session: &StateSession) -> Vec<String> {
    interrupted(&session.record).into_iter().map(|it| it.address).collect()
}

async fn stored(api: &ApiServer) -> State {
    store(api).read().await.unwrap().expect("there is a state")
}

async fn is_locked(api: &ApiServer) -> bool {
    store(api).holder().await.unwrap().is_some()
}

#[tokio::test(start_paused = true)]
async fn an_apply_leaves_nothing_behind_and_the_next_check_writes_nothing() {
    let (api, leader) = after_one_apply().await;
    let writes = api.writes();
    let (session, state) = leader.check(WEB).await;
    assert_eq!(names(&state.unwrap()), ["x.a"]);
    assert!(!session.record.has_unfinished_work() && !is_locked(&api).await);
    assert_eq!(api.writes(), writes);
}

#[tokio::test(start_paused = true)]
async fn a_second_workspace_waits_until_the_first_has_released_the_state() {
    let (api, leader) = after_one_apply().await;
    assert_eq!(reason(leader.check(HEIR).await.1), Reason::StateInUse);
    let first = leader.session(WEB).await;
    assert_eq!(super::heirs(&leader.services, &uid(WEB), &first.record).len(), 1);
    drop(first);
    leader.release(WEB).await;
    assert_eq!(names(&leader.check(HEIR).await.1.unwrap()), ["x.a"]);
    assert_eq!(api.secrets("furrow-record-"), [format!("furrow-record-{}", uid(HEIR))]);
}

#[tokio::test(start_paused = true)]
async fn the_lock_is_on_record_while_it_is_held_and_is_released_after_a_failure() {
    let (api, leader) = after_one_apply().await;
    let (mut session, handle) = (leader.session(WEB).await, handle(&api, "default"));
    let failing = async |_: &mut StateSession| {
        let successor = Leader::start(&api, &[WEB]).await;
        assert!(is_locked(&api).await && successor.session(WEB).await.record.needs_recovery());
        Err::<(), _>(Reason::ApplyFailed.because("it failed"))
    };
    assert_eq!(reason(session.with_lock(&handle, "Apply", failing).await), Reason::ApplyFailed);
    assert_eq!((is_locked(&api).await, &session.record.lock), (false, &LockStatus::Free));
}

#[tokio::test(start_paused = true)]
async fn somebody_elses_lock_is_named_and_left_alone() {
    let (api, leader) = after_one_apply().await;
    let theirs = LockInfo::new("OperationTypeApply");
    store(&api).lock(&theirs, Duration::ZERO).await.unwrap();
    let failure = leader.apply(WEB, async |_, _| panic!("it has no lock")).await.unwrap_err();
    assert!(failure.message.contains(&format!("forceUnlock: {}", theirs.id)), "{failure}");
    assert_eq!(store(&api).holder().await.unwrap().unwrap().id, theirs.id);
    assert!(!leader.session(WEB).await.record.has_unfinished_work());
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_could_not_be_released_is_reclaimed_by_the_next_run() {
    let (api, leader) = after_one_apply().await;
    let applied = leader.apply(WEB, async |_, _| api.fail_writes("lock-", Fault::Refuse)).await;
    assert_eq!((reason(applied), is_locked(&api).await), (Reason::BackendFailed, true));
    api.heal();
    leader.check(WEB).await.1.unwrap();
    assert!(!is_locked(&api).await);
    assert_eq!(*leader.events.0.lock().unwrap(), [Reason::LockReclaimed]);
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_the_create_is_named_and_the_old_holder_can_write_no_more() {
    let (api, leader) = after_one_apply().await;
    let old_holder = store(&api);
    let mut state = old_holder.read().await.unwrap().unwrap();
    leader.die_creating(WEB, "b").await;
    let (session, _) = Leader::start(&api, &[WEB]).await.check(WEB).await;
    assert_eq!((pending(&session), is_locked(&api).await), (vec!["x.b".into()], false));
    add(&mut state, "late");
    assert!(old_holder.write(&state).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_create_is_not_sent_if_it_cannot_be_recorded() {
    let (api, leader) = after_one_apply().await;
    let applied = leader.apply(WEB, async |saver, _| {
        api.fail_writes("furrow-record-", Fault::Refuse);
        assert!(saver.admit(Some(&"x.b".parse().unwrap())).await.is_err());
        api.heal();
    });
    applied.await.unwrap();
    assert!(pending(&leader.session(WEB).await).is_empty());
}

#[tokio::test(start_paused = true)]
async fn recovery_writes_nothing_for_a_workspace_that_may_not_write() {
    let (api, leader) = after_one_apply().await;
    leader.die_creating(WEB, "b").await;
    let mut session = Leader::start(&api, &[WEB]).await.session_that(WEB, false).await;
    let writes = api.writes();
    assert_eq!(reason(open(&mut session, &handle(&api, "default")).await), Reason::StateNotSaved);
    assert_eq!(api.writes(), writes);
}

#[tokio::test(start_paused = true)]
async fn a_former_leader_takes_no_lock() {
    let (api, leader) = after_one_apply().await;
    leader.services.leadership.lose();
    let applied = leader.apply(WEB, async |_, _| panic!("it is not the leader")).await;
    assert_eq!((reason(applied), is_locked(&api).await), (Reason::ClusterFailed, false));
}

#[tokio::test(start_paused = true)]
async fn reclaiming_a_lock_does_not_replace_a_lost_state_with_an_empty_one() {
    let (api, leader) = after_one_apply().await;
    leader.die_creating(WEB, "b").await;
    api.delete_secret("tfstate-");
    let (_, state) = Leader::start(&api, &[WEB]).await.check(WEB).await;
    assert_eq!((reason(state), api.secrets("tfstate-")), (Reason::StateLost, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_state_that_goes_missing_after_a_crash_in_the_first_apply_is_lost_too() {
    let api = ApiServer::default();
    let leader = Leader::start(&api, &[WEB]).await;
    let dying = leader.apply(WEB, async |saver, state| {
        create(saver, state, "a").await;
        saver.save(state.clone()).await.unwrap();
        std::future::pending().await
    });
    assert!(tokio::time::timeout(Duration::from_mins(1), dying).await.is_err());
    api.delete_secret("tfstate-");
    assert_eq!(reason(Leader::start(&api, &[WEB]).await.check(WEB).await.1), Reason::StateLost);
}

#[tokio::test(start_paused = true)]
async fn a_parked_state_takes_the_place_of_one_that_was_deleted() {
    let (api, leader) = after_parking().await;
    api.delete_secret("tfstate-");
    assert_eq!(names(&leader.check(WEB).await.1.unwrap()), ["x.a", "x.b"]);
}

#[tokio::test(start_paused = true)]
async fn a_parked_state_keeps_the_lock_and_is_stored_by_the_next_leader() {
    let (api, _) = after_parking().await;
    assert!(is_locked(&api).await);
    let (session, state) = Leader::start(&api, &[WEB]).await.check(WEB).await;
    assert_eq!(names(&state.unwrap()), ["x.a", "x.b"]);
    assert!(!session.record.has_unfinished_work() && !is_locked(&api).await);
    assert!(api.secrets("furrow-parked-").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_parked_state_does_not_overwrite_another_with_the_serial_that_it_expects() {
    let other_content: fn(&mut State) = |state| add(state, "theirs");
    let other_lineage: fn(&mut State) = |state| state.lineage = "theirs".into();
    for edit in [other_content, other_lineage] {
        let (api, leader) = after_parking().await;
        let mut theirs = stored(&api).await;
        edit(&mut theirs);
        api.delete_secret("tfstate-");
        store(&api).push(&theirs, true).await.unwrap();

        let (session, state) = leader.check(WEB).await;
        assert_eq!(session.record.parked.as_ref().unwrap().after, theirs.serial);
        assert_eq!(reason(state), Reason::StateConflict);
        assert_eq!(stored(&api).await.to_bytes(), theirs.to_bytes());
        assert!(!is_locked(&api).await, "people need the lock to mend the state");
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_of_the_applys_own_whose_reply_was_lost_is_no_conflict() {
    let (api, leader) = after_one_apply().await;
    let parked = leader.apply(WEB, async |saver, state| {
        create(saver, state, "b").await;
        api.fail_writes("tfstate-", Fault::LoseReply);
        assert!(saver.save(state.clone()).await.is_err());
        create(saver, state, "c").await;
    });
    assert_eq!(reason(parked.await), Reason::StateNotSaved);
    api.heal();
    assert_eq!(names(&stored(&api).await), ["x.a", "x.b"]);
    assert_eq!(names(&leader.check(WEB).await.1.unwrap()), ["x.a", "x.b", "x.c"]);
}

#[tokio::test(start_paused = true)]
async fn pending_creates_and_the_lock_go_to_the_next_workspace_on_the_state() {
    let (api, leader) = after_one_apply().await;
    leader.die_creating(WEB, "b").await;
    let leader = Leader::start(&api, &["other/heir"]).await;
    let (_, waiting) = leader.check("other/heir").await;
    assert_eq!(reason(waiting), Reason::StateInUse, "the first one's run may still be going");

    leader.release(WEB).await;
    let (session, state) = Leader::start(&api, &["other/heir"]).await.check("other/heir").await;
    assert_eq!(
        (names(&state.unwrap()), pending(&session)),
        (vec!["x.a".into()], vec!["x.b".into()])
    );
    assert!(!is_locked(&api).await);
    assert_eq!(api.secrets("furrow-record-").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_released_record_stays_until_its_heir_has_saved_what_it_inherits() {
    let (api, leader) = after_one_apply().await;
    leader.die_creating(WEB, "b").await;
    let leader = Leader::start(&api, &[HEIR]).await;
    leader.release(WEB).await;
    api.fail_writes("furrow-record-", Fault::LoseReply);
    assert!(open(&mut leader.session(HEIR).await, &handle(&api, "default")).await.is_err());
    api.heal();
    let (session, _) = Leader::start(&api, &[HEIR]).await.check(HEIR).await;
    assert_eq!((pending(&session), is_locked(&api).await), (vec!["x.b".into()], false));
}

#[tokio::test(start_paused = true)]
async fn a_parked_state_goes_only_to_an_heir_in_the_same_namespace() {
    for (heir, objects, interrupted) in [(HEIR, 2, 0), ("other/heir", 1, 1)] {
        let (api, leader) = after_parking().await;
        leader.release(WEB).await;
        let (session, state) = Leader::start(&api, &[heir]).await.check(heir).await;
        assert_eq!(
            (state.unwrap().managed_count(), pending(&session).len()),
            (objects, interrupted)
        );
        assert_eq!(api.secrets("furrow-parked-").len(), interrupted);
        assert!(!is_locked(&api).await);
    }
}

#[tokio::test(start_paused = true)]
async fn a_record_of_a_later_version_is_never_written_and_keeps_its_claim() {
    let (api, leader) = after_one_apply().await;
    let mut running = leader.session(WEB).await;
    let (secrets, name) =
        (Api::<Secret>::default_namespaced(api.client()), &api.secrets("furrow-record-")[0]);
    let mut secret = secrets.get(name).await.unwrap();
    secret.data =
        Some([("record.json".into(), ByteString(br#"{"formatVersion": 99}"#.into()))].into());
    let later = secrets.replace(name, &Default::default(), &secret).await.unwrap();

    running.record.applies_started += 1;
    assert_eq!(reason(running.record.save().await), Reason::RecordTooNew);
    let leader = Leader::start(&api, &[WEB, HEIR]).await;
    assert_eq!(reason(leader.services.records.open(&uid(WEB), WEB).await), Reason::RecordTooNew);
    assert_eq!(reason(leader.check(HEIR).await.1), Reason::StateInUse);
    assert_eq!(secrets.get(name).await.unwrap(), later);
}

#[tokio::test(start_paused = true)]
async fn a_migration_moves_the_claim_and_releases_both_locks() {
    let (api, leader) = after_one_apply().await;
    let [origin, destination] = ["default", "next"].map(|workspace| handle(&api, workspace));
    let mut session = leader.session(WEB).await;
    assert_eq!(
        reason(migration::origin(&session.record, None, &destination)),
        Reason::BackendChanged
    );

    migration::migrate(&mut session, &origin, &destination, &*leader.events).await.unwrap();
    assert_eq!(names(&session.read(&destination).await.unwrap()), ["x.a"]);
    assert!(destination.store.holder().await.unwrap().is_none() && !is_locked(&api).await);
    assert_eq!(session.record.lock, LockStatus::Free);
    let from = origin.store.location();
    assert!(migration::origin(&session.record, Some(&from), &destination).unwrap().is_none());
}
