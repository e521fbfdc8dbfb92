//! Plans the Workspaces that a change touches, and then those that take their outputs.
//!
//! A change may add a dependency, which shows only while the dependent is planned. So a plan is made
//! again if outputs that it has asked for turn out otherwise than it assumed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::upstream::{Commands, PlannedOutputs, Speculation};

/// Workspaces that read each other's states might otherwise be planned for ever.
const MAX_PLANS_EACH: usize = 8;

pub struct Member {
    /// The change touches it, so it is planned whatever its upstreams do.
    pub is_touched: bool,
    /// The paths of the Workspaces whose outputs it is known to take.
    pub upstreams: BTreeSet<String>,
}

/// The key of `members` and of the result is the Workspace's `NAMESPACE/NAME`. `plan` gives its own
/// result, and the outputs that follow from it. Up to `at_once` of those run at the same time.
pub async fn plan_stack<T, F: Future<Output = (T, Option<PlannedOutputs>)>>(
    members: &BTreeMap<String, Member>,
    commands: Commands,
    at_once: usize,
    plan: impl Fn(String, Arc<Speculation>) -> F,
) -> BTreeMap<String, T> {
    let (mut results, mut outputs) = (BTreeMap::new(), BTreeMap::new());
    // What the last plan of each Workspace assumed, and how many plans it has had.
    let mut planned = BTreeMap::<String, (Arc<Speculation>, usize)>::new();
    loop {
        let is_due = |(path, member): &(&String, &Member)| match planned.get(*path) {
            Some((assumed, count)) => {
                *count < MAX_PLANS_EACH && !assumed.agrees_with(&others(&outputs, path))
            }
            None => member.is_touched || member.upstreams.iter().any(|it| outputs.contains_key(it)),
        };
        let due = BTreeSet::from_iter(members.iter().filter(is_due).map(|(path, _)| path));
        let mut ready = due.clone();
        ready.retain(|path| !comes_after_any(members, path, &due));
        let plans =
            Vec::from_iter(if ready.is_empty() { due } else { ready }.into_iter().map(|path| {
                let (path, assumed) =
                    (path.clone(), Speculation::new(others(&outputs, path), commands));
                let assumed = Arc::new(assumed);
                let planning = plan(path.clone(), assumed.clone());
                async move { (path, assumed, planning.await) }
            }));
        if plans.is_empty() {
            return results;
        }
        let round: Vec<_> = stream::iter(plans).buffer_unordered(at_once).collect().await;
        for (path, assumed, (result, leads_to)) in round {
            let count = planned.get(&path).map_or(1, |(_, count)| count + 1);
            planned.insert(path.clone(), (assumed, count));
            outputs.remove(&path);
            outputs.extend(leads_to.map(|it| (path.clone(), it)));
            results.insert(path, result);
        }
    }
}

/// A Workspace that reads its own state gets what is stored.
fn others(
    outputs: &BTreeMap<String, PlannedOutputs>,
    path: &str,
) -> BTreeMap<String, PlannedOutputs> {
    let mut others = outputs.clone();
    others.remove(path);
    others
}

/// Whether the member at `path` depends on any of `due`, directly or through others.
fn comes_after_any(
    members: &BTreeMap<String, Member>,
    path: &String,
    due: &BTreeSet<&String>,
) -> bool {
    let (mut seen, mut next) = (BTreeSet::from([path]), vec![path]);
    while let Some(path) = next.pop() {
        let upstreams = members.get(path).into_iter().flat_map(|it| &it.upstreams);
        next.extend(upstreams.filter(|it| seen.insert(it)));
    }
    seen.iter().any(|it| *it != path && due.contains(it))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::value::Value;

    /// Each Workspace is given as its name, whether it is touched, the upstreams that are known, and
    /// the states that it really reads. All but `still` change their outputs. Returns the plans in order.
    async fn plans(workspaces: &[(&str, bool, &[&str], &[&str])]) -> String {
        let members = workspaces.iter().map(|(name, is_touched, upstreams, _)| {
            let upstreams = upstreams.iter().map(ToString::to_string).collect();
            (name.to_string(), Member { is_touched: *is_touched, upstreams })
        });
        let order = RefCell::new(Vec::new());
        let plan = async |name: String, assumed: Arc<Speculation>| {
            let (_, _, _, reads) = workspaces.iter().find(|it| it.0 == name).unwrap();
            let taken = Vec::from_iter(reads.iter().flat_map(|it| assumed.outputs_at(it).unwrap()));
            order.borrow_mut().push(format!("{name}{}", "+".repeat(taken.len())));
            let values = Some([("taken".into(), Value::tuple(taken))].into());
            ((), (name != "still").then_some(PlannedOutputs { location: Some(name), values }))
        };
        plan_stack(&members.collect(), Commands::Refused, 1, plan).await;
        order.into_inner().join(" ")
    }

    #[tokio::test]
    async fn dependents_are_planned_once_and_only_if_outputs_change() {
        let stack: [(_, _, &[_], &[_]); 5] = [
            ("app", true, &["db"], &["db"]),
            ("db", false, &["net"], &["net"]),
            ("net", true, &[], &[]),
            ("still", true, &[], &[]),
            ("calm", false, &["still"], &["still"]),
        ];
        assert_eq!(plans(&stack).await, "net still db+ app+");
    }

    #[tokio::test]
    async fn a_dependency_that_the_change_adds_leads_to_a_second_plan() {
        assert_eq!(
            plans(&[("app", true, &[], &["net"]), ("net", true, &[], &[])]).await,
            "app net app+"
        );
    }

    #[tokio::test]
    async fn workspaces_that_read_each_other_come_to_an_end() {
        let order = plans(&[("a", true, &["b"], &["b"]), ("b", true, &["a"], &["a"])]).await;
        assert_eq!(order.split(' ').count(), 2 * MAX_PLANS_EACH);
    }
}
