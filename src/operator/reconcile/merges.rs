//! What merged pull requests mean for the plan of a Repository's Workspace.
//!
//! A merge stays open for a Workspace until that has nothing left to apply. While one that concerns it
//! is open, a plan must equal the one that was reviewed, or wait for an approval of its own.

use super::dependencies;
use super::gate::Vouching;
use super::run::Run;
use crate::api::{MergedPullRequest, REPOSITORY};
use crate::engine::Plan;
use crate::operator::report::Hold;
use crate::operator::storage::{Ledger, Merge, Origin, Record};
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
        let shown =
            self.0.iter().filter_map(|merge| Some((merge.order, merge.reviewed.get(name)?)));
        let (unspent, spent): (Vec<_>, Vec<_>) = shown.partition(|it| it.0 > record.merges.spent);
        let differences: Option<Vec<_>> =
            unspent.iter().map(|(_, it)| it.difference(plan)).collect();
        match differences.as_ref().map(|all| all.last()) {
            None => (Vouching::Reviewed, String::new()),
            Some(Some(address)) => {
                more += &format!(
                    ". The first difference is at {}",
                    run.events.redactor.address(address)
                );
                held(Hold::DiffersFromReview, more)
            }
            Some(None) if spent.is_empty() => held(Hold::NotReviewed, more),
            Some(None) => held(Hold::ReviewSpent, more),
        }
    }

    /// The reviews of the last pull request that showed `plan`, and that has not had its apply.
    pub fn reviews(
        &self,
        run: &Run<'_>,
        record: &Record,
        plan: &Plan,
    ) -> Option<PullRequestReviews> {
        let name = &run.membership.as_ref()?.name;
        let showed_it = |merge: &&Merge| {
            merge.order > record.merges.spent
                && merge.reviewed.get(name).is_some_and(|it| it.difference(plan).is_none())
        };
        let origin = self.0.iter().rfind(showed_it)?.origin.as_ref()?;
        let reviews = origin.reviewers.iter();
        Some(PullRequestReviews {
            repository: repository_of(origin)?,
            author: String::new(),
            plan_posted_at: origin.posted_at?,
            reviews: reviews
                .map(|it| Review { reviewer: it.name.clone(), approved_at: it.approved_at })
                .collect(),
        })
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
/// an upstream is behind, because its apply may still bring this Workspace something to do.
pub fn settle_if_upstreams_have(run: &Run<'_>, record: &mut Record, revision: &str) {
    let is_any_open = ledger_of(run)
        .is_some_and(|(name, it)| it.merges_after(name, record.merges.settled).next().is_some());
    if is_any_open && dependencies::blocker(run, record, Some(revision)).is_none() {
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

/// `HOST/PATH` of the repository whose reviews `origin` has.
fn repository_of(origin: &Origin) -> Option<String> {
    let (_, page) = origin.url.split_once("://")?;
    let ends = ["/-/merge_requests/", "/pulls/", "/pull/"];
    ends.iter().find_map(|end| Some(page.rsplit_once(end)?.0.to_owned()))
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
