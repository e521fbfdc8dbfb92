//! Finds a cause for each attribute that is changed even with everything put back, although nobody
//! has changed it outside.

use std::collections::{BTreeMap, BTreeSet};

use super::attribution::{Attribute, Attribution, Item, Planned, drift_of};
use super::since::Since;
use crate::addr::ConfigResource;
use crate::api::Cause;
use crate::engine::difference::{alike, differences, part_of};
use crate::engine::{Action, Change, Plan, Reason};

type Causes = BTreeSet<Cause>;

pub(super) fn attribute(attribution: &mut Attribution, plan: &Plan, since: &Since) {
    // The causes of each block's changes that no replay has taken away from its dependents.
    let mut lasting = BTreeMap::<ConfigResource, Causes>::new();
    for (subject, item) in attribution.items().filter(|(_, item)| item.is_left) {
        let Some(planned) = Planned::by(plan, subject) else { continue };
        let Some(change) = planned.change else { continue };
        let mut causes = item.causes();
        if causes.is_empty() && has_unseen_edit(since, planned.change) {
            causes.insert(Cause::Edit);
        } else if causes.is_empty() && is_volatile(item, planned) {
            causes.insert(Cause::Unstable);
        } else if causes.is_empty() && change.action == Action::Create {
            causes.insert(Cause::Drift);
        }
        lasting.entry(change.address.config()).or_default().extend(causes);
    }
    for (subject, item) in &mut attribution.0 {
        let Some(planned) = Planned::by(plan, subject) else { continue };
        let mut inherited: Causes = match planned.change {
            Some(change) => change
                .dependencies
                .iter()
                .flat_map(|it| lasting.get(it))
                .flatten()
                .copied()
                .collect(),
            None => lasting.values().flatten().copied().collect(),
        };
        // What only follows another change also looks volatile.
        if inherited.len() > 1 {
            inherited.remove(&Cause::Unstable);
        }
        let (own, is_volatile) = (item.causes(), is_volatile(item, planned));
        let asked = Causes::from_iter(inherited.iter().copied().filter(|it| it.follows_apply()));
        for attribute in item.attributes.iter_mut().filter(|it| it.causes.is_empty()) {
            let follows = is_derived(attribute, planned);
            // The first line that holds decides.
            attribute.causes = match planned.change {
                _ if !own.is_empty() && (follows || is_as_stored(plan, planned, attribute)) => {
                    own.clone()
                }
                _ if follows && inherited.iter().any(|it| *it != Cause::Unstable) => {
                    inherited.clone()
                }
                change if has_unseen_edit(since, change) => [Cause::Edit].into(),
                _ if !asked.is_empty() && !attribute.path.is_empty() => asked.clone(),
                // Nothing outside can make a value unknown, so it is new in every plan.
                _ if is_volatile => [Cause::Unstable].into(),
                // A provider has read null back as empty.
                None if differences(planned.before, planned.after).is_empty() => Causes::new(),
                None if !asked.is_empty() => asked.clone(),
                Some(change) if needs_unstored_data(plan, change) => [Cause::Data].into(),
                _ => [Cause::Drift].into(),
            };
        }
    }
}

/// Whether the attribute changes only because something else does: it is unknown, or it is triggered.
fn is_derived(attribute: &Attribute, planned: Planned<'_>) -> bool {
    match planned.change.filter(|_| attribute.path.is_empty()) {
        Some(change) => change.reason == Some(Reason::ReplaceByTriggers),
        None => !part_of(planned.after, &attribute.path).is_wholly_known(),
    }
}

fn is_volatile(item: &Item, planned: Planned<'_>) -> bool {
    item.attributes.iter().filter(|it| it.causes.is_empty()).all(|it| is_derived(it, planned))
}

/// Whether the plan only takes back how the provider has read the attribute, as it does with an old
/// default tag.
fn is_as_stored(plan: &Plan, planned: Planned<'_>, attribute: &Attribute) -> bool {
    let drift = planned.change.and_then(|change| drift_of(plan, change));
    drift.is_some_and(|it| {
        alike(&part_of(&it.before, &attribute.path), &part_of(planned.after, &attribute.path))
    })
}

/// Whether something was edited that a replay cannot put back, and that may be behind `change`.
fn has_unseen_edit(since: &Since, change: Option<&Change>) -> bool {
    let is_own = |it: &Change| {
        since.edited_files.contains_key(&it.address)
            || since.upgrades.contains_key(&it.provider.provider)
    };
    since.has_new_environment || change.map_or(!since.upgrades.is_empty(), is_own)
}

/// Whether the change depends on a data source whose earlier answer nobody knows.
fn needs_unstored_data(plan: &Plan, change: &Change) -> bool {
    let mut reads = plan.evaluation.iter().flat_map(|it| &it.reads);
    change.action != Action::Create
        && reads.any(|(address, it)| {
            it.stored.is_none() && change.dependencies.contains(&address.config())
        })
}
