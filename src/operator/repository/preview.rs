//! All the plans of one pull request: merges it, finds the Workspaces that the result affects, and plans
//! those in the order of their dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::comment::{Entry, Finding, Role};
use super::managed::{Managed, PLANS_AT_ONCE};
use super::members::{Assignment, Members, Sighting, assign};
use super::posts::Preview;
use super::source::{Snapshot, discover_in};
use super::speculative_plan::{Limits, Speculated, Subject, speculate};
use super::workspaces;
use crate::api::{Failure, Reason};
use crate::engine::PlanMode;
use crate::install::{History, Merged};
use crate::sandbox::Reads;
use crate::workspace::blocking;
use crate::workspace::discovery::{Discovery, Found};
use crate::workspace::references::{self, Kind};
use crate::workspace::speculation::{Commands, Member, plan_stack};
use crate::workspace::text::listed;

/// A Workspace that the pull request may affect.
struct Candidate {
    found: Found,
    /// It is absent while only its plan can tell whether it reads a changed file.
    role: Option<Role>,
}

/// The two trees that are compared.
#[derive(Clone)]
struct Trees {
    base: PathBuf,
    merged: PathBuf,
}

/// Plans the result of merging `head`, which the server's `reference` leads to. The second result says
/// whether a plan has failed that may succeed later. The preview's `basis` and `retry` are not set.
pub async fn preview(
    managed: &Managed<'_>,
    base: &Snapshot,
    reference: String,
    head: &str,
) -> Result<(Preview, bool), Failure> {
    let (log, commit) = (base.log.clone(), head.to_owned());
    let merged = blocking(move || History(&log).merge(&reference, &commit)).await;
    let mut preview = Preview { head: head.into(), ..Preview::default() };
    let merged = match merged.map_err(|error| Reason::InstallFailed.caused_by(error))? {
        Merged::Clean(files) => files,
        Merged::Conflict(files) => {
            let files = listed(files.into_iter().filter(|name| !name.is_empty()));
            preview.obstacle =
                Some(format!("The pull request conflicts with its base in {files}."));
            return Ok((preview, false));
        }
    };
    let (top, trees) = (merged.join(&base.subdir), Trees { base: base.package.clone(), merged });
    let discovery = discover_in(&managed.name, &managed.spec, top.clone()).await?;
    let members = managed.ledger.read().await?.members.clone();
    let before = assign_in(managed, &members, &base.discovery, &base.top());
    let after = assign_in(managed, &before.members, &discovery, &top);

    let limits = &Limits::of(managed, &Vec::from_iter(before.wanted.values().cloned()));
    let candidates = candidates(managed, &before, &after, &trees).await;
    let stack =
        candidates.iter().map(|(name, it)| (managed.path_of(name), member(managed, name, it)));
    let plan = async |path: String, speculation: std::sync::Arc<_>| {
        let name = &path[managed.namespace.len() + 1..];
        let Candidate { found, role } = &candidates[name];
        let (package, mode) = match role {
            Some(Role::Removed) => (&trees.base, PlanMode::Destroy),
            _ => (&trees.merged, PlanMode::Normal),
        };
        let subject = Subject { name, found, package, subdir: &base.subdir, mode, limits };
        let mut planned = speculate(managed, &subject, std::sync::Arc::clone(&speculation)).await;
        let reads =
            planned.reads.take().unwrap_or_else(|| Reads::of_folder(&base.subdir, &found.path));
        let role = match role {
            Some(role) if *role != Role::Downstream => Some(*role),
            _ if trees.differ_in(reads).await => Some(Role::Changed),
            _ => speculation.has_taken_outputs().then_some(Role::Downstream),
        };
        // The outputs of a removed folder stay until somebody approves its destroy.
        let outputs = planned.outputs.take().filter(|_| role.is_some_and(|it| it != Role::Removed));
        (role.map(|role| (name.to_owned(), role, planned)), outputs)
    };
    let planned = plan_stack(&stack.collect(), Commands::Refused, PLANS_AT_ONCE, plan).await;

    let mut may_pass = false;
    for (name, role, planned) in planned.into_values().flatten() {
        let Speculated { finding, withheld, reviewed, .. } = planned;
        may_pass |= planned.may_pass;
        preview
            .plans
            .extend(reviewed.filter(|_| role != Role::Removed).map(|it| (name.clone(), it)));
        preview.entries.push(Entry { name, role, finding, withheld });
    }
    preview.entries.extend(newly_skipped(&before, &after));
    Ok((preview, may_pass))
}

impl Trees {
    async fn differ_in(&self, reads: Reads) -> bool {
        let Self { base, merged } = self.clone();
        blocking(move || !reads.are_same_in(&base, &merged)).await
    }
}

fn assign_in(
    managed: &Managed<'_>,
    members: &Members,
    discovery: &Discovery,
    top: &Path,
) -> Assignment {
    let is_in_doubt = |path: &str| discovery.is_in_doubt(path, top);
    let sighting = Sighting { commit: "", last_merge: 0, is_in_doubt: &is_in_doubt };
    assign(members, discovery, &workspaces::neighbours(managed, members), &sighting)
}

/// Every Workspace of the Repository that could be planned, by name. One that is known to read no
/// changed file has the role `Downstream`.
async fn candidates(
    managed: &Managed<'_>,
    before: &Assignment,
    after: &Assignment,
    trees: &Trees,
) -> BTreeMap<String, Candidate> {
    let mut candidates = BTreeMap::new();
    for (name, member) in &after.members {
        let (old, new) = (before.wanted.get(name), after.wanted.get(name));
        let Some(found) = new.or(old).cloned() else { continue };
        let role = match (old, managed.peek(name, |record| record.reads.clone()).flatten()) {
            _ if member.is_removed => Some(Role::Removed),
            _ if !before.members.contains_key(name) => Some(Role::New),
            (Some(old), None) if old.spec == found.spec => None,
            (Some(old), Some(reads))
                if old.spec == found.spec && !trees.differ_in(reads.clone()).await =>
            {
                Some(Role::Downstream)
            }
            _ => Some(Role::Changed),
        };
        candidates.insert(name.clone(), Candidate { found, role });
    }
    candidates
}

fn member(managed: &Managed<'_>, name: &str, candidate: &Candidate) -> Member {
    let inputs = references::of_inputs(&candidate.found.parsed_spec(), &managed.namespace);
    let givers = inputs.iter().filter(|it| it.kind == Kind::Workspace).map(|it| it.path());
    let mut upstreams = BTreeSet::from_iter(givers);
    upstreams.extend(managed.peek(name, |record| record.implied_upstreams()).unwrap_or_default());
    Member { is_touched: candidate.role != Some(Role::Downstream), upstreams }
}

/// The folders that are meant to be roots, and that would get no Workspace after the merge.
fn newly_skipped<'a>(
    before: &'a Assignment,
    after: &'a Assignment,
) -> impl Iterator<Item = Entry> + 'a {
    let is_news = |path: &String, reason: &String| {
        !before.skipped.iter().any(|it| it.path == *path && it.reason == *reason)
            && !after.members.values().any(|member| member.path == *path)
    };
    let skipped =
        after.skipped.iter().filter(move |it| it.is_error && is_news(&it.path, &it.reason));
    skipped.map(|it| Entry {
        name: it.path.clone(),
        role: Role::New,
        finding: Finding::Failed(it.reason.clone()),
        withheld: BTreeSet::new(),
    })
}
