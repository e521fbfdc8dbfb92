//! Remembers which changes do not last, so that they are not applied again and again.
//!
//! A change is unstable if it is planned again straight after its apply, or if it has had to be
//! corrected several times in a row. It stops being so when a plan no longer has it.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::addr::ConfigResource;
use crate::api::Cause;
use crate::engine::Plan;
use crate::operator::storage::{Corrections, Record};
use crate::workspace::causes::{Attribute, Attribution, Subject};
use crate::workspace::digest::Digest;

/// An attribute is corrected this many times in a row, and then no more.
const MAX_CORRECTIONS: u32 = 3;
/// Corrections are in a row if each follows the last within this time, or within three intervals.
const IN_A_ROW: Duration = Duration::from_hours(1);
/// The digests must fit in the Workspace's record, which is a Secret.
const MAX_DIGESTS: usize = 2048;

/// Gives the cause `Unstable` to what the record knows to be so, and forgets what has ended.
pub fn mark(
    record: &mut Record,
    attribution: &mut Attribution,
    interval: Duration,
    now: Timestamp,
) {
    let (mut planned_again, mut planned) = (BTreeSet::new(), BTreeSet::new());
    for (subject, attribute) in attribution.attributes_mut().filter(|(_, it)| is_unasked(it)) {
        let [name, exact] = digests(&record.key, subject, attribute);
        attribute.is_fought_over =
            record.corrections.get(&name).is_some_and(|it| it.count >= MAX_CORRECTIONS);
        if attribute.is_fought_over || record.planned_again.contains(&exact) {
            attribute.causes = [Cause::Unstable].into();
        }
        planned_again.insert(exact);
        planned.insert(name);
    }
    mark_outputs(attribution);
    record.planned_again.retain(|it| planned_again.contains(it));
    let oldest = now.checked_sub(IN_A_ROW.max(3 * interval)).unwrap_or(Timestamp::MIN);
    record.corrections.retain(|name, it| planned.contains(name) || it.last >= oldest);
}

/// Where every object's change is unstable, the outputs can only follow those.
fn mark_outputs(attribution: &mut Attribution) {
    let is_object = |subject: &Subject| matches!(subject, Subject::Object(..));
    let of_objects = attribution.items().filter(|(subject, _)| is_object(subject));
    if BTreeSet::from_iter(of_objects.flat_map(|(_, it)| it.causes())) == [Cause::Unstable].into() {
        let all = attribution.attributes_mut();
        for (_, output) in all.filter(|(_, it)| it.causes == [Cause::Drift].into()) {
            output.causes = [Cause::Unstable].into();
        }
    }
}

/// Counts the changes of a plan that has been applied although nobody asked for it or approved it.
///
/// A data source may well have news several times an hour. So its changes count only where the
/// inputs `have_moved` by themselves, as those of a Terragrunt unit that calls `timestamp()` do.
pub fn count_corrections(
    record: &mut Record,
    applied: &Attribution,
    have_moved: bool,
    now: Timestamp,
) {
    for (subject, attribute) in attributes(applied) {
        let counts = attribute.causes.contains(&Cause::Drift)
            || have_moved && attribute.causes.contains(&Cause::Data);
        let [name, _] = digests(&record.key, subject, attribute);
        let count = record.corrections.get(&name).map_or(1, |it| it.count.saturating_add(1));
        if counts && (count > 1 || record.corrections.len() < MAX_DIGESTS) {
            record.corrections.insert(name, Corrections { count, last: now });
        }
    }
}

/// Notes what `next`, which was planned straight after the apply of `applied`, has to do again.
///
/// That is any change to an object of the apply. It is also drift in an object that depends on one
/// of those or that one of those depends on, as when a group's inline rules revoke a separate rule.
/// Any other drift is somebody's work during the apply.
pub fn note_planned_again(
    record: &mut Record,
    applied: &Plan,
    next: &Plan,
    attribution: &Attribution,
) {
    let changes = Vec::from_iter(applied.changes.iter().filter(|it| it.needs_apply()));
    let objects = BTreeSet::from_iter(changes.iter().map(|it| &it.address));
    let blocks = BTreeSet::from_iter(changes.iter().map(|it| it.address.config()));
    let below: BTreeSet<&ConfigResource> =
        changes.iter().flat_map(|it| &*it.dependencies).collect();
    record.planned_again.clear();
    for change in &next.changes {
        let subject = Subject::of(change);
        let is_neighbour = || {
            below.contains(&change.address.config())
                || change.dependencies.iter().any(|it| blocks.contains(it))
        };
        let all = attribution.get(&subject).into_iter().flat_map(|item| &item.attributes);
        let again = all.filter(|it| {
            is_unasked(it)
                && (objects.contains(&change.address) || it.is_changed_outside && is_neighbour())
        });
        let room = MAX_DIGESTS.saturating_sub(record.planned_again.len());
        let again = Vec::from_iter(again.take(room).map(|it| digests(&record.key, &subject, it)));
        record.planned_again.extend(again.into_iter().map(|[_, exact]| exact));
    }
}

fn attributes(attribution: &Attribution) -> impl Iterator<Item = (&Subject, &Attribute)> {
    attribution
        .items()
        .flat_map(|(subject, item)| item.attributes.iter().map(move |it| (subject, it)))
}

fn is_unasked(attribute: &Attribute) -> bool {
    !attribute.causes.is_empty() && !attribute.causes.iter().any(|cause| cause.follows_apply())
}

/// One digest of the attribute's name, and one that also covers its present value. So a change by
/// hand to an attribute that was planned again is still drift.
fn digests(key: &str, subject: &Subject, attribute: &Attribute) -> [String; 2] {
    [None, Some(&attribute.found)].map(|value| {
        let mut digest = Digest::new(key, "attribute");
        digest.add(subject.to_string()).add(attribute.path.to_string());
        value.inspect(|value| {
            digest.value(value);
        });
        digest.finish()
    })
}
