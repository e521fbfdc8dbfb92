//! Most commits to a repository are about other things. A run that only such a commit has woken
//! moves the Workspace's revision, and makes no plan.

use super::run::{Report, Run};
use super::{dependencies, merges};
use crate::operator::report::Footprint;
use crate::operator::storage::Record;
use crate::sandbox::Reads;
use crate::workspace::blocking;
use crate::workspace::load::Downloaded;

/// Whether the result of the last check holds for the source that has been `downloaded`. If so, the
/// findings of that check become this run's.
pub async fn carry_over(
    run: &Run<'_>,
    record: &Record,
    report: &mut Report,
    downloaded: &Downloaded,
) -> bool {
    let (memory, revision) = (report.status.memory(), &downloaded.revision);
    let last =
        memory.last_check.clone().filter(|_| run.is_only_for_source && run.trigger.is_routine);
    let Some((Footprint { revision: earlier, package: before, reads }, exchange)) = last else {
        return false;
    };
    if merges::await_a_plan(run, record) {
        return false;
    }
    // A plan is not offered for approval while an upstream is behind.
    if memory.has_held_plan() && dependencies::blocker(run, record, Some(revision)).is_some() {
        return false;
    }
    let package = downloaded.checkout.as_ref().map(|it| it.dir.clone());
    let is_same = match before.zip(package.clone()) {
        Some((before, now)) => {
            let reads = reads.clone();
            before == now || blocking(move || reads.are_same_in(&before, &now)).await
        }
        None => earlier == *revision,
    };
    if is_same {
        report.found.footprint = Some(Footprint { revision: revision.clone(), package, reads });
        report.found.exchange = exchange;
    }
    is_same
}

/// Stores what a Repository's Workspace has read, which decides the pull requests that touch it. A run
/// that ended before its plan `is_complete` may not have come to all of it, so the earlier reads stay.
pub fn keep_reads(run: &Run<'_>, record: &mut Record, reads: Option<Reads>, is_complete: bool) {
    match (reads, &mut record.reads) {
        _ if run.membership.is_none() => record.reads = None,
        (Some(reads), Some(earlier)) if !is_complete => earlier.extend(&reads),
        (Some(reads), kept) if is_complete => *kept = Some(reads),
        _ => {}
    }
}
