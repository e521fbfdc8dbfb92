//! A speculative plan as reviewers read it, with every secret masked.
//!
//! The operator stores this, so a stored name never changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::addr::Mode;
use crate::api::{Cause, ChangeAction, PlanStatus, ResourceChange};
use crate::engine::{Action, Plan, PlanMode};
use crate::workspace::causes::{Attribution, Explanation, Subject};
use crate::workspace::changes;
use crate::workspace::redact::Redactor;
use crate::workspace::text::shorten;

/// How many sentences on what has moved stand under the heading of one cause.
const MAX_ROOTS: usize = 3;
const MAX_ROOT: usize = 300;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShownPlan {
    /// The summary and the counts.
    pub status: PlanStatus,
    /// How many of the changes nobody has asked for.
    pub drifted: usize,
    /// One line for every change, under its cause. It is empty if there are none.
    pub listing: String,
    /// The whole plan, with values.
    pub text: String,
}

impl ShownPlan {
    /// `text` is masked already.
    pub fn new(
        plan: &Plan,
        attribution: &Attribution,
        explanation: &Explanation,
        redactor: &Redactor,
        text: String,
    ) -> Self {
        if !plan.needs_apply() {
            return Self { status: changes::nothing_to_do(), ..Self::default() };
        }
        let objects = plan.changes.iter();
        let objects =
            objects.filter(|it| it.is_notable() && it.address.resource.mode == Mode::Managed);
        let mut objects = Vec::from_iter(objects);
        objects.sort_by_key(|change| !change.action.deletes());
        let mut groups = BTreeMap::<Option<Cause>, Vec<String>>::new();
        let is_destroy = plan.options.mode == PlanMode::Destroy;
        for change in objects.iter().map(|it| changes::entry(it, attribution, redactor)) {
            let cause = change.causes.first().copied().filter(|_| !is_destroy);
            groups.entry(cause).or_default().push(line(&change));
        }
        let is_apart = |cause: &Option<Cause>| cause.is_some_and(|it| !it.follows_apply());
        let drifted = groups.iter().filter(|it| is_apart(it.0)).map(|it| it.1.len()).sum();
        for (name, output) in plan.outputs.iter().filter(|(_, it)| it.action != Action::NoOp) {
            let causes = attribution.get(&Subject::Output(name.clone())).map(|it| it.causes());
            let sign = match output.action {
                Action::Create => "+",
                Action::Delete => "-",
                _ => "~",
            };
            let cause = causes.unwrap_or_default().first().copied();
            groups.entry(cause).or_default().push(format!("{sign} output.{name}"));
        }
        let mut listing = Vec::new();
        for (cause, lines) in groups {
            let roots = explanation.roots.iter().filter(|root| Some(root.cause) == cause);
            let roots =
                BTreeSet::from_iter(roots.map(|it| shorten(&it.text, MAX_ROOT).replace('\n', " ")));
            listing.extend(cause.map(|cause| format!("# {}", heading(cause))));
            listing.extend(roots.iter().take(MAX_ROOTS).map(|root| format!("#   {root}")));
            listing.extend(lines);
        }
        let status = changes::describe(plan, String::new(), attribution, redactor);
        let status = PlanStatus { id: None, changes: Vec::new(), ..status };
        Self { status, drifted, listing: listing.join("\n"), text }
    }

    /// Whether the two make the same changes, whatever they show of the values that stay.
    pub fn has_same_changes_as(&self, other: &Self) -> bool {
        fn changes(plan: &ShownPlan) -> impl Iterator<Item = &str> {
            let lines = plan.listing.lines().chain(plan.text.lines()).map(str::trim_start);
            lines.filter(|line| line.starts_with(['+', '-', '~', '>']))
        }
        self.drifted == other.drifted && changes(self).eq(changes(other))
    }
}

fn heading(cause: Cause) -> &'static str {
    match cause {
        Cause::Edit => "Edit",
        Cause::Request => "Request",
        Cause::Upstream => "Upstream: outputs of another Workspace",
        Cause::Data => "Data: not from this change, but from a data source's new answer",
        Cause::Drift => "Drift: not from this change, but undoing what was changed outside",
        Cause::Unstable => "Unstable: not from this change, but planned again after every apply",
    }
}

fn line(ResourceChange { address, action, attributes, .. }: &ResourceChange) -> String {
    let (sign, note) = match action {
        ChangeAction::Create => ("+", ""),
        ChangeAction::Update => ("~", ""),
        ChangeAction::Replace => ("-/+", " is replaced"),
        ChangeAction::Delete => ("-", " is destroyed"),
        ChangeAction::Import => ("+", " is imported"),
        ChangeAction::Move => ("~", " has moved here"),
        ChangeAction::Forget => ("~", " is forgotten, and lives on"),
    };
    match attributes.join(", ").replace('\n', " ") {
        names if names.is_empty() => format!("{sign} {address}{note}"),
        names => format!("{sign} {address}{note} ({names})"),
    }
}
