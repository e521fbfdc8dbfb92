//! The drift watch sweeps EC2 once for each role or identity and region, however many Workspaces share them.
//!
//! A sweep only wakes Workspaces, and their plans decide. A Workspace is woken for an object unless
//! a sweep had already seen the object as it is now when the Workspace's last check began. So no
//! change is missed, even one that comes before the first sweep.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Notify;

use super::subscriber::Subscriber;
use crate::aws::{Paces, Reach, Vantage};
use crate::back_off::BackOff;
use crate::inventory::{self, Object};
use crate::operator::fleet::Fleet;
use crate::state::State;
use crate::workspace::identity::Renewal;
use crate::workspace::tenancy::Tenancy;

const LONGEST_PAUSE: Duration = Duration::from_hours(1);
const TIME_LIMIT: Duration = Duration::from_mins(5);

pub struct DriftWatch {
    /// The time between two sweeps of a region. Zero turns the watch off.
    period: Duration,
    fleet: Arc<Fleet>,
    paces: Arc<Paces>,
    regions: Mutex<HashMap<Vantage, Region>>,
    /// It is notified when a region gets its first subscription, and needs a loop that sweeps it.
    new_region: Notify,
    sweeps_done: AtomicU64,
    sweeps_failed: AtomicU64,
}

/// One region, as one role or identity sees it.
#[derive(Default)]
struct Region {
    is_being_swept: bool,
    /// The key is the Workspace's path.
    subscriptions: BTreeMap<String, Subscription>,
    /// Every object that the last sweep found or looked for in vain, by its id.
    observations: HashMap<String, Observation>,
}

struct Subscription {
    /// How this Workspace gets to the region, and renews its keys. A sweep goes the way of any one.
    access: (Reach, Renewal),
    ids: BTreeSet<String>,
    /// When the Workspace's last check began, or when it was last woken if that is later.
    checked_at: Instant,
}

#[derive(Clone, Copy)]
struct Observation {
    /// It is `None` if the object does not exist.
    fingerprint: Option<u64>,
    /// The end of the first sweep that found the object like this.
    since: Instant,
    /// An earlier sweep found the object otherwise.
    has_changed: bool,
}

impl DriftWatch {
    pub fn new(period: Duration, fleet: Arc<Fleet>, paces: Arc<Paces>) -> Self {
        let (regions, new_region, sweeps_done, sweeps_failed) = Default::default();
        Self { period, fleet, paces, regions, new_region, sweeps_done, sweeps_failed }
    }

    /// Watches the objects of `state`, in place of those that the Workspace subscribed to before.
    pub fn subscribe(&self, subscriber: Subscriber<'_>, state: &State) {
        if self.period.is_zero() {
            return;
        }
        let Subscriber { path, tenancy, checked_at, has_applied } = subscriber;
        let wanted = ids_by_region(tenancy, state);
        let mut regions = self.regions();
        regions.values_mut().for_each(|region| drop(region.subscriptions.remove(path)));
        for (reach, ids) in wanted {
            let region = regions.entry(reach.vantage()).or_default();
            // Otherwise a change back to what a sweep saw before the apply would go unnoticed.
            if has_applied {
                region.observations.retain(|id, _| !ids.contains(id));
            }
            let access = (reach, tenancy.identity.renewal());
            let empty = Subscription { access, ids: BTreeSet::new(), checked_at };
            region.subscriptions.entry(path.into()).or_insert(empty).ids.extend(ids);
            if !region.is_being_swept {
                self.new_region.notify_one();
            }
        }
    }

    pub fn unsubscribe(&self, path: &str) {
        self.regions().values_mut().for_each(|region| drop(region.subscriptions.remove(path)));
    }

    /// How many sweeps have succeeded, and how many have failed.
    pub fn sweeps(&self) -> [u64; 2] {
        [&self.sweeps_done, &self.sweeps_failed].map(|count| count.load(Ordering::Relaxed))
    }

    /// Sweeps every region that has a subscription. It never returns.
    pub async fn run(&self) {
        let mut loops = FuturesUnordered::new();
        loop {
            for (vantage, region) in self.regions().iter_mut().filter(|(_, it)| !it.is_being_swept)
            {
                region.is_being_swept = true;
                loops.push(self.keep_sweeping(vantage.clone()));
            }
            tokio::select! { () = self.new_region.notified() => {}, Some(()) = loops.next() => {} }
        }
    }

    /// Sweeps one region until no Workspace subscribes to it any more.
    async fn keep_sweeping(&self, vantage: Vantage) {
        let (mut failures, mut turn) = (0, 0);
        // The first pause is cut short, or regions that start together would always sweep together.
        let mut share = rand::random();
        while let Some((workspace, (reach, renewal))) = self.subscriber(&vantage, turn) {
            let (region, began) = (&reach.region, tokio::time::Instant::now());
            let swept =
                tokio::time::timeout(TIME_LIMIT, sweep(&self.paces, &reach, &renewal)).await;
            match swept.unwrap_or(Err("it took too long".into())) {
                Ok(objects) => {
                    self.sweeps_done.fetch_add(1, Ordering::Relaxed);
                    if std::mem::take(&mut failures) > 0 {
                        tracing::info!(workspace, region, "the drift watch works again");
                    }
                    let affected = self.regions().get_mut(&vantage).map(|it| it.take_in(objects));
                    for (path, has_changed) in affected.into_iter().flatten() {
                        if has_changed {
                            self.fleet.wake(&path)
                        } else {
                            self.fleet.request_check(&path)
                        }
                    }
                }
                Err(why) => {
                    self.sweeps_failed.fetch_add(1, Ordering::Relaxed);
                    // The next Workspace may have keys that work.
                    (failures, turn) = (failures + 1, turn + 1);
                    if failures == 1 {
                        tracing::warn!(
                            workspace,
                            region,
                            "the drift watch cannot sweep for this Workspace's identity, and \
                             leaves its drift to spec.interval: {why}"
                        );
                    }
                }
            }
            let pause = BackOff::new(self.period, LONGEST_PAUSE).after(failures);
            let pause = pause.mul_f64(std::mem::replace(&mut share, 1.0));
            // A sweep that takes longer than the period must not run without a rest.
            let rested = tokio::time::Instant::now() + self.period / 4;
            tokio::time::sleep_until(rested.max(began + pause)).await;
        }
    }

    /// The path and the access of the subscriber whose `turn` it is to be swept with. If no Workspace
    /// subscribes to the region any more, the region is dropped.
    fn subscriber(&self, vantage: &Vantage, turn: usize) -> Option<(String, (Reach, Renewal))> {
        let mut regions = self.regions();
        let all = &mut regions.get_mut(vantage)?.subscriptions;
        // A Workspace whose finalizer was removed by hand has not unsubscribed.
        all.retain(|path, _| self.fleet.get(path).is_some());
        let found = all.iter().nth(turn % all.len().max(1));
        let found = found.map(|(path, it)| (path.clone(), it.access.clone()));
        if found.is_none() {
            regions.remove(vantage);
        }
        found
    }

    fn regions(&self) -> MutexGuard<'_, HashMap<Vantage, Region>> {
        self.regions.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The ids of the EC2 objects in `state`, under each identity and region that may see them.
fn ids_by_region(tenancy: &Tenancy, state: &State) -> HashMap<Reach, BTreeSet<String>> {
    let mut reaches = tenancy.traffic.reaches();
    reaches.retain(|reach| reach.can_be_followed);
    let mut wanted = HashMap::<Reach, BTreeSet<String>>::new();
    for held in inventory::held(state).into_iter().filter(|it| it.is_of_ec2()) {
        // A state does not say which of several roles can see an object, so each of them looks.
        let is_there = |it: &&Reach| held.region.as_ref().is_none_or(|own| *own == it.region);
        let mut candidates: Vec<_> = reaches.iter().filter(is_there).cloned().collect();
        if let Some(region) = held.region.as_ref().filter(|_| candidates.is_empty()) {
            candidates.extend(reaches.iter().map(|reach| reach.in_region(region)));
        }
        for reach in candidates {
            wanted.entry(reach).or_default().insert(held.id.clone());
        }
    }
    wanted
}

/// The error quotes only the code of AWS's answer, because a role's name may be from a Secret.
async fn sweep(
    paces: &Arc<Paces>,
    reach: &Reach,
    renewal: &Renewal,
) -> Result<Vec<Object>, String> {
    let no_keys = || "it has no credentials".to_owned();
    renewal.renew().await.map_err(|_| no_keys())?;
    let (clients, pace) = (reach.clients().await.map_err(|_| no_keys())?, paces.of(reach));
    inventory::sweep(clients.ec2(), Some(&pace)).await.map_err(|error| {
        pace.heed(&error.code);
        match error.code.as_str() {
            _ if error.is_refusal() => format!("it lacks the permission {}", error.action),
            "" => format!("{} got no answer", error.action),
            code => format!("{} failed with {code}", error.action),
        }
    })
}

impl Region {
    /// Takes in a sweep, and returns the Workspaces that need a check. With each comes whether one of
    /// its objects is known to have changed, rather than being new to the watch.
    fn take_in(&mut self, objects: Vec<Object>) -> Vec<(String, bool)> {
        let (now, earlier) = (Instant::now(), std::mem::take(&mut self.observations));
        let wanted = self
            .subscriptions
            .values()
            .flat_map(|subscription| &subscription.ids)
            .map(|id| (id.clone(), None));
        let found = objects.into_iter().map(|object| (object.id, Some(object.print)));
        let observe = |(id, print): (String, Option<u64>)| {
            let before = earlier.get(&id);
            let new = Observation { fingerprint: print, since: now, has_changed: before.is_some() };
            (id, before.filter(|it| it.fingerprint == print).copied().unwrap_or(new))
        };
        self.observations = wanted.chain(found).map(observe).collect();
        let needs_check = |(path, subscription): (&String, &mut Subscription)| {
            let observations = subscription.ids.iter().map(|id| self.observations[id]);
            let has_changed = observations
                .filter(|it| it.since > subscription.checked_at)
                .map(|it| it.has_changed)
                .max()?;
            subscription.checked_at = now;
            Some((path.clone(), has_changed))
        };
        self.subscriptions.iter_mut().filter_map(needs_check).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a sweep that finds objects with these ids and prints makes of the one Workspace.
    fn after(region: &mut Region, found: &[(&str, u64)]) -> Option<bool> {
        let object = |&(id, print): &(&str, u64)| Object {
            print,
            ..Object::new(inventory::Kind::Vpc, id, Default::default())
        };
        region.take_in(found.iter().map(object).collect()).pop().map(|(_, has_changed)| has_changed)
    }

    fn check(region: &mut Region, id: &str) {
        let config = crate::value::json::decode_plain(r#"{"region": "eu-west-1"}"#).unwrap();
        let reach = Reach::of(&crate::aws::Connections::default().identity([].into()), &config);
        let (access, ids) = ((reach.unwrap(), Renewal::default()), [id.into()].into());
        region
            .subscriptions
            .insert("w".into(), Subscription { access, ids, checked_at: Instant::now() });
    }

    #[test]
    fn a_workspace_is_woken_once_for_each_thing_that_its_check_cannot_have_seen() {
        let mut region = Region::default();
        check(&mut region, "a");
        assert_eq!(
            after(&mut region, &[("a", 1), ("b", 1)]),
            Some(false),
            "it is new to the watch"
        );
        assert_eq!(after(&mut region, &[("a", 1), ("b", 2), ("c", 1)]), None);
        assert_eq!(after(&mut region, &[("a", 2), ("b", 2)]), Some(true));
        assert_eq!(after(&mut region, &[("b", 2)]), Some(true), "it has gone");
        assert_eq!(after(&mut region, &[("b", 2)]), None);

        check(&mut region, "b");
        assert_eq!(after(&mut region, &[("b", 2)]), None, "it was seen before the check");
        check(&mut region, "d");
        assert_eq!(after(&mut region, &[]), Some(false), "it went before any sweep saw it");
    }
}
