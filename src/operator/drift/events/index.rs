//! Which Workspaces an event concerns, when each is checked for it, and whom a drift is then put down to.
//!
//! It does no I/O, and is told the time.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::cloud_trail::Event;
use super::names::Named;
use crate::api::ChangedBy;

/// AWS may still give the old answer straight after a change, so a second check follows this much later.
const FOLLOW_UP: Duration = Duration::from_secs(15);
/// A Workspace is woken no more often than this.
const SHORTEST_GAP: Duration = Duration::from_secs(1);
/// Some calls come all the time and change nothing that a plan sees. So one kind of call starts this
/// many checks of a Workspace at once, and after that one in each [`REFILL`].
const BURST: u32 = 6;
const REFILL: Duration = Duration::from_mins(2);
/// This many events are remembered, to drop duplicates, and for Workspaces that have yet to subscribe.
const REMEMBERED: usize = 5000;
/// An event with more names than this is not kept for later subscribers.
const MAX_KEPT_NAMES: usize = 64;

/// Who a Workspace's providers are, by AWS's own word.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Caller {
    pub account: String,
    pub arn: String,
}

#[derive(Default)]
pub struct Index {
    /// The key is the Workspace's path.
    subscriptions: HashMap<String, Subscription>,
    /// The paths of the Workspaces that have each name, with the object's position in each.
    by_name: HashMap<String, BTreeSet<(String, usize)>>,
    /// With each comes the time when it was received.
    recent: VecDeque<(Event, Instant)>,
    recent_ids: HashSet<String>,
}

#[derive(Default)]
struct Subscription {
    /// The lineage and the serial of the state that `objects` are from.
    version: (String, u64),
    objects: Vec<Named>,
    callers: BTreeSet<Caller>,
    /// The latest call that has named each object, by its address, and when that was received.
    authors: HashMap<String, (ChangedBy, Instant)>,
    apply: Option<Apply>,
    /// When the next check is due, and whether it goes ahead of routine ones.
    due: Option<(Instant, bool)>,
    follow_up: Option<Instant>,
    woken_at: Option<Instant>,
    /// For each kind of call, when it has earned back all the checks that it has started.
    spent_until: HashMap<String, Instant>,
}

/// The Workspace's last apply. One check after it covers all that happened meanwhile.
struct Apply {
    /// In whole seconds, as events have them. It ends at `i64::MAX` while the apply runs.
    seconds: RangeInclusive<i64>,
    is_covered: bool,
}

impl Index {
    /// Whether the Workspace has subscribed with this version of its state.
    pub fn has(&self, path: &str, version: &(String, u64)) -> bool {
        self.subscriptions.get(path).is_some_and(|it| it.version == *version)
    }

    /// `objects` are absent if the Workspace [has](Self::has) them already. Its check `began` before `now`.
    pub fn subscribe(
        &mut self,
        path: &str,
        callers: BTreeSet<Caller>,
        objects: Option<((String, u64), Vec<Named>)>,
        [began, now]: [Instant; 2],
    ) {
        let earlier =
            if objects.is_some() { self.take(path) } else { self.subscriptions.remove(path) };
        let mut own = earlier.unwrap_or_default();
        let is_new = own.callers.is_empty();
        own.callers = callers;
        if let Some(objects) = objects {
            (own.version, own.objects) = objects;
            for (at, object) in own.objects.iter().enumerate() {
                for name in &object.names {
                    self.by_name.entry(name.clone()).or_default().insert((path.into(), at));
                }
            }
        }
        for (event, received) in self.recent.iter().filter(|_| is_new) {
            let found = event.names.iter().flat_map(|name| self.by_name.get(name)).flatten();
            let noted = found.filter(|it| it.0 == path && own.note(event, it.1, now)).count();
            // The check that subscribes has seen what the older ones did, and only needs their authors.
            if noted > 0 && began < *received + FOLLOW_UP {
                own.schedule(event, now);
            }
        }
        self.subscriptions.insert(path.into(), own);
    }

    /// The time of the Workspace's last apply is kept, because the events of that are yet to come.
    pub fn unsubscribe(&mut self, path: &str) {
        if let Some(apply @ Some(_)) = self.take(path).map(|own| own.apply) {
            self.subscriptions.insert(path.into(), Subscription { apply, ..Default::default() });
        }
    }

    pub fn forget(&mut self, path: &str) {
        self.take(path);
    }

    pub fn begin_apply(&mut self, path: &str, at: Timestamp) {
        let apply = Apply { seconds: at.as_second()..=i64::MAX, is_covered: false };
        self.subscriptions.entry(path.into()).or_default().apply = Some(apply);
    }

    /// The apply has put right whatever anybody had changed.
    pub fn end_apply(&mut self, path: &str, at: Timestamp) {
        let Some(own) = self.subscriptions.get_mut(path) else { return };
        own.authors.clear();
        own.apply.iter_mut().for_each(|it| it.seconds = *it.seconds.start()..=at.as_second());
    }

    /// Returns whether the event concerns any Workspace. A duplicate concerns none.
    pub fn take_in(&mut self, mut event: Event, now: Instant) -> bool {
        if !self.recent_ids.insert(event.id.clone()) {
            return false;
        }
        let found = event.names.iter().flat_map(|name| self.by_name.get(name)).flatten();
        let mut concerned = BTreeSet::new();
        for (path, at) in found {
            if self.subscriptions.get_mut(path).is_some_and(|own| own.note(&event, *at, now)) {
                concerned.insert(path);
            }
        }
        for path in &concerned {
            self.subscriptions.get_mut(*path).into_iter().for_each(|own| own.schedule(&event, now));
        }
        let is_concerned = !concerned.is_empty();
        if event.names.len() > MAX_KEPT_NAMES {
            event.names.clear();
        }
        self.recent.push_back((event, now));
        if self.recent.len() > REMEMBERED {
            self.recent.pop_front().inspect(|(old, _)| _ = self.recent_ids.remove(&old.id));
        }
        is_concerned
    }

    /// Takes the checks that are due: each Workspace's path, and whether it goes ahead of routine ones.
    /// With those comes the time of the next.
    pub fn take_due(&mut self, now: Instant) -> (Vec<(String, bool)>, Option<Instant>) {
        let mut due = Vec::new();
        for (path, own) in &mut self.subscriptions {
            let first = own.due.take_if(|(at, _)| *at <= now).map(|(_, is_urgent)| is_urgent);
            let second = own.follow_up.take_if(|at| *at <= now).map(|_| false);
            if let Some(is_urgent) = first.or(second) {
                own.woken_at = Some(now);
                due.push((path.clone(), is_urgent));
            }
        }
        let times =
            self.subscriptions.values().flat_map(|it| [it.due.map(|it| it.0), it.follow_up]);
        (due, times.flatten().min())
    }

    /// Who has last changed each of the objects at the addresses that are `drifted`. Calls that have
    /// turned out to change nothing in a check which `began` after them are forgotten.
    pub fn authors(
        &mut self,
        path: &str,
        drifted: &[&str],
        began: Instant,
    ) -> Vec<Option<ChangedBy>> {
        let Some(own) = self.subscriptions.get_mut(path) else { return vec![None; drifted.len()] };
        own.authors.retain(|address, (_, received)| {
            drifted.contains(&address.as_str()) || began < *received + FOLLOW_UP
        });
        drifted.iter().map(|address| own.authors.get(*address).map(|it| it.0.clone())).collect()
    }

    fn take(&mut self, path: &str) -> Option<Subscription> {
        let own = self.subscriptions.remove(path)?;
        for (at, object) in own.objects.iter().enumerate() {
            for name in &object.names {
                let holders =
                    self.by_name.get_mut(name).map(|it| (it.remove(&(path.into(), at)), it.len()));
                if matches!(holders, Some((_, 0))) {
                    self.by_name.remove(name);
                }
            }
        }
        Some(own)
    }
}

impl Subscription {
    /// Notes the author of an event that names the object `at` this position. Returns whether the
    /// Workspace is to be checked for it.
    fn note(&mut self, event: &Event, at: usize, now: Instant) -> bool {
        if !self.callers.iter().any(|caller| caller.account == event.account) {
            return false;
        }
        let (object, time) = (&self.objects[at], Time(event.time));
        let is_latest = self.authors.get(&object.address).is_none_or(|(it, _)| it.time <= time);
        if is_latest && object.is_meant_by(event) && !self.is_own(event) {
            let author =
                ChangedBy { principal: event.principal.clone(), call: event.call.clone(), time };
            self.authors.insert(object.address.clone(), (author, now));
        }
        true
    }

    /// Whether the Workspace's own identity has made the call, during its apply.
    fn is_own(&self, event: &Event) -> bool {
        // A role's sessions differ in the last part of the ARN.
        let role = |arn: &'_ str| match arn.contains(":assumed-role/") {
            true => arn.rsplit_once('/').map_or(arn, |(role, _)| role).to_owned(),
            false => arn.to_owned(),
        };
        self.apply.as_ref().is_some_and(|apply| apply.seconds.contains(&event.time.as_second()))
            && self.callers.iter().any(|caller| role(&caller.arn) == role(&event.principal))
    }

    fn schedule(&mut self, event: &Event, now: Instant) {
        if self.is_own(event) {
            // Somebody else may share the identity, so the apply's calls get one check between them.
            if self.apply.as_mut().is_some_and(|it| !std::mem::replace(&mut it.is_covered, true)) {
                self.follow_up = self.follow_up.max(Some(now + FOLLOW_UP));
            }
            return;
        }
        self.spent_until.retain(|_, until| *until > now);
        let spent_until = self.spent_until.get(&event.call).copied().unwrap_or(now);
        let wait = (spent_until - now).saturating_sub(REFILL * (BURST - 1));
        let at = (now + wait).max(self.woken_at.map_or(now, |it| it + SHORTEST_GAP));
        // An event is free if a check is about to begin anyway.
        if self.due.is_none_or(|(due, _)| at < due) {
            self.due = Some((at, wait.is_zero()));
            self.spent_until.insert(event.call.clone(), spent_until + REFILL);
        }
        if wait.is_zero() {
            self.follow_up = Some(at + FOLLOW_UP);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const OWN: &str = "arn:aws:sts::1:assumed-role/deploy";

    /// The Workspace `w` has the role `web` in the account 1. Times are seconds from the start.
    struct Rig {
        index: Index,
        start: Instant,
        now: u64,
        checks: Vec<u64>,
    }

    impl Rig {
        fn new() -> Self {
            let mut rig =
                Self { index: Index::default(), start: Instant::now(), now: 0, checks: Vec::new() };
            rig.subscribe("w");
            rig
        }

        fn subscribe(&mut self, path: &str) {
            let role =
                Named::new("role".into(), &json!({"id": "web", "arn": "arn:aws:iam::1:role/web"}));
            let callers = [Caller { account: "1".into(), arn: format!("{OWN}/check") }].into();
            self.index.subscribe(
                path,
                callers,
                Some((("l".into(), 1), vec![role])),
                [self.instant(); 2],
            );
        }

        fn instant(&self) -> Instant {
            self.start + Duration::from_secs(self.now)
        }

        fn send(
            &mut self,
            call: &str,
            principal: &str,
            time: i64,
            edit: impl FnOnce(&mut Event),
        ) -> bool {
            let mut event = Event {
                id: format!("{call} {principal} {time}"),
                account: "1".into(),
                region: "us-east-1".into(),
                service: "iam".into(),
                call: call.into(),
                principal: principal.into(),
                time: Timestamp::from_second(time).unwrap(),
                names: ["web".into()].into(),
            };
            edit(&mut event);
            self.index.take_in(event, self.instant())
        }

        fn pass(&mut self, seconds: u64) {
            for _ in 0..seconds {
                let (due, _) = self.index.take_due(self.instant());
                self.checks.extend(due.iter().map(|_| self.now));
                self.now += 1;
            }
        }

        fn author(&mut self, path: &str) -> Option<String> {
            self.index.authors(path, &["role"], self.instant()).remove(0).map(|it| it.principal)
        }
    }

    #[test]
    fn an_event_starts_two_checks_and_the_latest_names_the_author_in_any_order() {
        let mut rig = Rig::new();
        assert!(rig.send("Tag", "bob", 20, |_| {}) && rig.send("Tag", "alice", 10, |_| {}));
        rig.pass(60);
        assert!(!rig.send("Tag", "bob", 20, |_| {}));
        rig.pass(60);
        assert_eq!((rig.author("w").as_deref(), &rig.checks[..]), (Some("bob"), &[0, 15][..]));
        rig.subscribe("later");
        assert_eq!(rig.author("later").as_deref(), Some("bob"));
        rig.index.authors("w", &[], rig.instant());
        assert_eq!(rig.author("w"), None);
    }

    #[test]
    fn a_workspace_learns_nothing_of_other_accounts_or_of_namesakes() {
        let mut rig = Rig::new();
        assert!(!rig.send("Tag", "a", 1, |it| it.account = "2".into()));
        assert!(!rig.send("Tag", "b", 1, |it| it.names = ["other".into()].into()));
        assert!(rig.send("Tag", "c", 1, |it| it.service = "sqs".into()));
        assert_eq!(rig.author("w"), None);
        rig.index.unsubscribe("w");
        assert!(!rig.send("Tag", "d", 1, |_| {}) && rig.index.by_name.is_empty());
    }

    #[test]
    fn a_flood_of_one_call_is_slowed_and_delays_no_other() {
        let mut rig = Rig::new();
        for second in 0..3600 {
            (0..10).for_each(|n| _ = rig.send("Noise", &n.to_string(), second, |_| {}));
            rig.pass(1);
        }
        assert!((30..45).contains(&rig.checks.len()), "{:?}", rig.checks);
        rig.pass(2);
        rig.send("Tag", "bob", 3602, |_| {});
        rig.pass(1);
        assert_eq!(rig.checks.last(), Some(&3602));
    }

    #[test]
    fn an_apply_costs_one_check_and_is_no_author() {
        let (mut rig, second) = (Rig::new(), |it| Timestamp::from_second(it).unwrap());
        rig.index.begin_apply("w", second(100));
        rig.index.end_apply("w", second(200));
        for time in (100..=200).step_by(10) {
            rig.send(&format!("Call{time}"), &format!("{OWN}/apply"), time, |_| {});
            rig.pass(10);
        }
        assert_eq!((rig.author("w"), rig.checks.len()), (None, 1));
        rig.send("Tag", &format!("{OWN}/person"), 201, |_| {});
        assert!(rig.author("w").is_some());
    }

    #[test]
    fn a_failed_apply_is_no_author_and_an_event_during_the_first_check_starts_another() {
        let (mut rig, second) = (Rig::new(), |it| Timestamp::from_second(it).unwrap());
        rig.index.begin_apply("w", second(100));
        rig.index.end_apply("w", second(200));
        rig.index.unsubscribe("w");
        rig.send("Tag", &format!("{OWN}/apply"), 150, |_| {});
        rig.pass(60);
        rig.subscribe("w");
        assert_eq!(rig.author("w"), None);
        rig.index.forget("w");
        rig.send("Tag", "bob", 300, |_| {});
        rig.subscribe("w");
        rig.pass(60);
        assert_eq!(rig.checks, [60, 75]);
    }
}
