//! Counts the people who have approved a plan.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::api::{Approval, RequiredApprovals};

/// Everything that may approve one plan, or one request, of one Workspace.
#[derive(Clone, Copy, Default)]
pub struct Consent<'a> {
    pub workspace: &'a str,
    pub plan_id: &'a str,
    /// The Approvals of the Workspace's namespace. Those for other plans are passed over.
    pub approvals: &'a [Approval],
    /// Since when the admission policy has held `approver` to the requester's name. It is `None`
    /// where that policy is not installed.
    pub verified_since: Option<Timestamp>,
    /// The annotation, or a merge, approves this plan. Neither names anybody.
    pub is_approved_without_name: bool,
    /// The merged pull request in which this very plan was posted.
    pub pull_request: Option<&'a PullRequestReviews>,
}

/// The reviews of a merged pull request.
#[derive(Clone, Debug)]
pub struct PullRequestReviews {
    /// `HOST/PATH` of the repository. The host must be that of the API which gave the reviews.
    pub repository: String,
    pub author: String,
    pub plan_posted_at: Timestamp,
    /// The approving reviews that still stood at the merge.
    pub reviews: Vec<Review>,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub reviewer: String,
    pub approved_at: Timestamp,
}

/// A policy whose `approvals` are not satisfied.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub policy: String,
    pub minimum: u32,
    /// The people who count so far.
    pub approvers: Vec<String>,
    /// Whether the admission policy is installed, without which no Approval counts.
    pub names_are_verified: bool,
}

impl std::fmt::Display for Shortfall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { policy, minimum, approvers, names_are_verified } = self;
        let people = if *minimum == 1 { "person" } else { "different people" };
        write!(f, "The PlanPolicy {policy} needs the approval of {minimum} {people}")?;
        if !approvers.is_empty() {
            write!(f, ", and has that of {}", approvers.join(", "))?;
        }
        if !names_are_verified {
            f.write_str(
                ". No Approval counts, because the admission policy that verifies approvers' names \
                 is not installed",
            )?;
        }
        Ok(())
    }
}

impl<'a> Consent<'a> {
    /// Whether anybody has approved, which is enough wherever no policy asks for names.
    pub fn is_approved(&self) -> bool {
        self.is_approved_without_name || self.for_this_plan().next().is_some()
    }

    /// The people whose Approvals prove their names.
    pub(super) fn approvers(&self) -> Vec<String> {
        people(self.verified().map(|it| &*it.spec.approver))
    }

    /// The first person who has overridden the windows.
    pub(super) fn overrider(&self) -> Option<String> {
        let overriding = self.verified().filter(|it| it.spec.override_window);
        people(overriding.map(|it| &*it.spec.approver)).into_iter().next()
    }

    /// The people who count for `required`. One person has different names in the cluster and on a
    /// forge, so the two lists are never added up, and the longer one counts.
    pub(super) fn counted(&self, required: &RequiredApprovals) -> Vec<String> {
        let (approvers, reviewers) = (self.approvers(), self.reviewers(required));
        if reviewers.len() > approvers.len() { reviewers } else { approvers }
    }

    fn reviewers(&self, required: &RequiredApprovals) -> Vec<String> {
        let Some(request) = self.pull_request else { return Vec::new() };
        let name = repository(&request.repository);
        if !required.repositories.iter().any(|it| repository(it) == name) {
            return Vec::new();
        }
        let reviews = request.reviews.iter().filter(|it| it.approved_at > request.plan_posted_at);
        let names = reviews.map(|it| &*it.reviewer);
        people(names.filter(|name| !name.eq_ignore_ascii_case(&request.author)))
    }

    /// An Approval that is older than the admission policy could have any name in it.
    fn verified(&self) -> impl Iterator<Item = &'a Approval> {
        self.for_this_plan().filter(|it| {
            let created = it.metadata.creation_timestamp.as_ref();
            self.verified_since.zip(created).is_some_and(|(since, created)| created.0 >= since)
        })
    }

    /// The Approvals of this plan, whether or not they prove their names.
    pub fn for_this_plan(&self) -> impl Iterator<Item = &'a Approval> {
        self.approvals.iter().filter(|it| {
            it.spec.workspace == self.workspace
                && it.spec.plan_id == self.plan_id
                && it.metadata.deletion_timestamp.is_none()
        })
    }
}

pub(super) fn validate(required: &RequiredApprovals) -> Result<RequiredApprovals, String> {
    if required.minimum == 0 {
        return Err("minimum must be 1 or more".into());
    }
    let is_valid =
        |it: &str| !it.contains(['*', '@']) && repository(it).split('/').nth(2).is_some();
    match required.repositories.iter().find(|it| !is_valid(it)) {
        None => Ok(required.clone()),
        Some(text) => Err(format!(
            "a repository must be HOST/PATH, such as github.com/acme/infra, and one is {text:?}"
        )),
    }
}

/// The different people among `names`, sorted. Service accounts and nodes are not people.
fn people<'n>(names: impl Iterator<Item = &'n str>) -> Vec<String> {
    let keyed = names.map(|name| (name.trim().to_lowercase(), name.to_owned()));
    let people = keyed.filter(|(key, _)| !key.is_empty() && !key.starts_with("system:"));
    BTreeMap::from_iter(people).into_values().collect()
}

/// `HOST/PATH` in lower case.
fn repository(url: &str) -> String {
    let name = url.split_once("://").map_or(url, |(_, rest)| rest).trim_end_matches('/');
    name.strip_suffix(".git").unwrap_or(name).to_ascii_lowercase()
}
