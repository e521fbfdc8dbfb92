//! What merged pull requests mean for the plan of a Repository's Workspace.
//!
//! A merge stays open for a Workspace until that has nothing left to apply. While one that concerns it
//! is open, a plan must equal the one that was reviewed, or wait for an approval of its own.

use kube::ResourceExt;

use super::dependencies;
use super::gate::Vouching;
use super::run::Run;
use crate::api::{MergedPullRequest, REPOSITORY};
use crate::engine::Plan;
use crate::operator::report::Hold;
use crate::operator::storage::{Ledger, Merge, Record};
use crate::policy::{PullRequestReviews, Review};
use crate::workspace::blocking;
use crate::workspace::load::Loaded;
use crate::workspace::text::listed;

/// The open merges that concern one plan.
#[derive(Default)]
pub struct Merges(Vec<Merge>);

impl Merges {
    /// Those that list the Workspace, or have changed a file that `loaded` has read.
    pub async fn of(run: &Run<'_>, record: &Record, loaded: &Loaded) -> Self {
        let Some((name, ledger)) = ledger_of(run) else { return Self::default() };
        let mut open = Vec::from_iter(ledger.merges_after(name, record.merges.settled).cloned());
        if open.is_empty() {
            return Self::default();
        }
        let package = loaded.checkout.as_ref().map(|it| it.dir.clone()).unwrap_or_default();
        let (name, reads) = (name.to_owned(), loaded.directory.source.reads());
        blocking(move || {
            open.retain(|merge| {
                merge.workspaces.contains(&name)
                    || merge.files.as_ref().is_none_or(|files| reads.include_any(files, &package))
            });
            Self(open)
        })
        .await
    }

    pub fn pull_requests(&self) -> Vec<MergedPullRequest> {
        let origins = self.0.iter().filter_map(|merge| merge.origin.as_ref());
        let named = origins.map(|it| MergedPullRequest {
            number: it.number,
            url: it.url.clone(),
            reviewers: it.reviewers.iter().map(|it| it.name.clone()).collect(),
        });
        named.collect()
    }

    /// Whether the Repository vouches for a `plan` that somebody has asked for. With a hold come the
    /// lines to add to its message.
    pub fn vouch(&self, run: &Run<'_>, record: &Record, plan: &Plan) -> (Vouching, String) {
        let Some(membership) = run.membership.as_ref().filter(|_| !run.is_deleted()) else {
            return (Vouching::Silent, String::new());
        };
        let (name, held) = (&membership.name, |why, more: String| (Vouching::Held(why), more));
        let release = format!("remove the label {REPOSITORY}");
        let ledger = match membership.ledger() {
            _ if membership.is_removed => {
                return held(
                    Hold::Removed,
                    format!("\nTo keep the resources, delete the Workspace, or {release}"),
                );
            }
            None => {
                let more = format!(
                    "\nCreate the Repository {} again, or {release}",
                    membership.repository
                );
                return held(Hold::RepositoryGone, more);
            }
            Some(ledger) => ledger,
        };
        if ledger.holds_unreviewed && ledger.has_untraced_commits() {
            return held(
                Hold::OriginUnknown,
                format!("\nThe status of Repository {} says why", membership.repository),
            );
        } else if !ledger.holds_unreviewed || self.0.is_empty() {
            return (Vouching::Silent, String::new());
        }
        let numbers = listed(self.pull_requests().iter().map(|it| format!("#{}", it.number)));
        let mut more = match numbers.is_empty() {
            true => "\nIt follows commits that cannot be traced to their pull requests".into(),
            false => format!("\nIt follows the merge of {numbers}"),
        };
        let latest = self.latest(name);
        match latest.and_then(|merge| Some((merge, merge.reviewed.get(name)?))) {
            None => held(Hold::NotReviewed, more),
            Some((merge, _)) if is_spent(run, record, merge) => held(Hold::ReviewSpent, more),
            Some((_, reviewed)) => match reviewed.difference(plan) {
                None => (Vouching::Reviewed, String::new()),
                Some(address) => {
                    let address = run.events.redactor.address(&address);
                    more += &format!(". The first difference is at {address}");
                    held(Hold::DiffersFromReview, more)
                }
            },
        }
    }

    /// The reviews of the pull request that vouches for the plan.
    pub fn reviews(&self, run: &Run<'_>) -> Option<PullRequestReviews> {
        let origin = self.latest(&run.membership.as_ref()?.name)?.origin.as_ref()?;
        let reviews = origin.reviewers.iter();
        Some(PullRequestReviews {
            repository: origin.repository.clone(),
            author: origin.author.clone(),
            plan_posted_at: origin.posted_at?,
            reviews: reviews
                .map(|it| Review { reviewer: it.name.clone(), approved_at: it.approved_at })
                .collect(),
        })
    }

    /// The one merge whose review can count. An earlier plan may look equal and yet not be, because a
    /// later merge can have changed a value that was unknown in it.
    fn latest(&self, name: &str) -> Option<&Merge> {
        self.0.iter().rfind(|merge| !merge.bystanders.contains(name)).or(self.0.last())
    }

    /// Records that a plan with this `summary` has carried them out.
    pub fn mark_applied(&self, run: &Run<'_>, record: &mut Record, summary: &str) {
        record.merges.applied.extend(self.0.iter().map(|merge| (merge.order, summary.into())));
        settle(run, record);
    }
}

/// Records that an apply begins, whatever comes of it.
pub fn spend(run: &Run<'_>, record: &mut Record) {
    if let Some((_, ledger)) = ledger_of(run) {
        record.merges.spent = ledger.last_merge;
    }
}

/// Closes the open merges, after a plan in which nobody has asked for anything. They stay open while
/// an upstream has yet to carry one out, because that may still bring this Workspace something to do.
pub fn settle_if_upstreams_have(run: &Run<'_>, record: &mut Record, revision: &str) {
    let Some((name, ledger)) = ledger_of(run) else { return };
    let open = Vec::from_iter(ledger.merges_after(name, record.merges.settled));
    let is_behind = |path: &String| {
        let (cx, sibling) = (run.cx, path.strip_prefix(&format!("{}/", run.namespace)));
        let uid = cx.fleet.get(path).and_then(|it| it.uid()).unwrap_or_default();
        let settled = cx.records.peek(&uid, |it| it.merges.settled).unwrap_or_default();
        let is_listed = |merge: &Merge, name| {
            merge.workspaces.contains(name)
                && ledger.members.get(name).is_some_and(|it| !it.is_removed)
        };
        // This plan was made from the outputs before such an apply.
        cx.standings.get(path).is_some_and(|it| it.applied_at > Some(run.began))
            || sibling
                .is_some_and(|name| open.iter().any(|it| it.order > settled && is_listed(it, name)))
    };
    if !open.is_empty()
        && !record.upstreams.iter().any(is_behind)
        && dependencies::blocker(run, record, Some(revision)).is_none()
    {
        settle(run, record);
    }
}

/// Whether an open merge lists the Workspace, so that it has to plan even if its files are the same.
pub fn await_a_plan(run: &Run<'_>, record: &Record) -> bool {
    ledger_of(run).is_some_and(|(name, ledger)| {
        ledger
            .merges_after(name, record.merges.settled)
            .any(|merge| merge.workspaces.contains(name))
    })
}

/// Whether the review of `merge` has had its one apply, or may have had it.
fn is_spent(run: &Run<'_>, record: &Record, merge: &Merge) -> bool {
    let member = ledger_of(run).and_then(|(name, ledger)| ledger.members.get(name));
    merge.order <= record.merges.spent
        || member.is_none_or(|it| {
            merge.order <= it.remade_after || it.uid.as_ref().is_some_and(|uid| *uid != run.uid)
        })
}

fn settle(run: &Run<'_>, record: &mut Record) {
    if let Some((_, ledger)) = ledger_of(run) {
        record.merges.settled = ledger.last_merge;
        record.merges.applied.retain(|order, _| ledger.merges.iter().any(|it| it.order == *order));
    }
}

/// The Workspace's name, and the ledger that lists it.
fn ledger_of<'a>(run: &'a Run<'_>) -> Option<(&'a str, &'a Ledger)> {
    let membership = run.membership.as_ref().filter(|_| !run.is_leaving)?;
    Some((&membership.name, membership.ledger()?))
}
