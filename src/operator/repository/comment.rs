//! The one comment on a pull request, as a pure function of its plans and of what came of the merge.
//!
//! Whatever an author can choose stands in a block of code or between backticks, where it is no markup
//! and mentions nobody. The operator stores entries and results, so a stored name never changes.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::api::{ConsoleUrl, PolicyResult, RuleAction, pages};
use crate::workspace::markdown::{Diff, append_folded, code, plain};
use crate::workspace::speculation::ShownPlan;
use crate::workspace::text::shorten;

const MAX_MESSAGE: usize = 3000;
/// Room for the sentences that say what was left out.
const RESERVE: usize = 600;

/// One Workspace that a pull request affects, or a new folder that cannot be read.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Entry {
    pub name: String,
    pub role: Role,
    pub finding: Finding,
    /// The Secrets that its plan had to do without.
    pub withheld: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Changed,
    New,
    Removed,
    Downstream,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Finding {
    Planned(Box<ShownPlan>),
    /// Only the plan after the merge will have what this one lacks.
    NotYet(String),
    Failed(String),
}

/// What has become of one Workspace since the merge.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum MergeResult {
    Waiting,
    Held(String),
    Failed(String),
    /// It has the plan's summary.
    Applied(String),
    NothingToApply,
    Removed,
    Suspended,
    NeverApplies,
}

pub struct Comment<'a> {
    /// The Repository's `NAMESPACE/NAME`.
    pub repository: &'a str,
    pub head: &'a str,
    pub obstacle: Option<&'a str>,
    pub entries: &'a [Entry],
    /// It changes with the plans, even where only hidden values do.
    pub fingerprint: &'a str,
    /// Whether a merge approves the plans.
    pub approves: bool,
    /// It is empty until the merge.
    pub results: &'a BTreeMap<String, MergeResult>,
    pub console: Option<&'a ConsoleUrl>,
}

pub struct Rendered {
    pub text: String,
    /// The Workspaces whose every change the text lists.
    pub listed: BTreeSet<String>,
}

/// The first line of the comment, by which it is found again.
pub fn marker(repository: &str) -> String {
    format!("<!-- furrow {repository} -->")
}

/// The plans of `entries` in one line.
pub fn summary(entries: &[Entry]) -> String {
    let count = |test: fn(&Finding) -> bool| entries.iter().filter(|it| test(&it.finding)).count();
    let sum = |at: usize| entries.iter().filter_map(Entry::counts).map(|it| it[at]).sum::<u32>();
    let plural = if entries.len() == 1 { "" } else { "s" };
    let mut parts = Vec::new();
    if count(|it| matches!(it, Finding::Planned(_))) > 0 {
        parts.push(format!("{} to add, {} to change, {} to destroy", sum(0), sum(1), sum(2)));
    }
    for (count, what) in [
        (count(|it| it.has(RuleAction::Deny)), "denied by policy"),
        (count(|it| matches!(it, Finding::Failed(_))), "failed"),
        (count(|it| matches!(it, Finding::NotYet(_))), "cannot be planned yet"),
    ] {
        parts.extend((count > 0).then(|| format!("{count} {what}")));
    }
    match entries.len() {
        0 => "No Workspace is affected".into(),
        all => format!("{all} Workspace{plural}: {}", parts.join(", ")),
    }
}

impl Comment<'_> {
    /// The text has at most `limit` bytes. The results and the table come first, then each list of
    /// changes that fits whole, and the plans with their values share what is left.
    pub fn render(&self, limit: usize) -> Rendered {
        let mut entries = Vec::from_iter(self.entries);
        entries.sort_by_key(|entry| entry.rank());
        let (mut parts, footer) = (vec![self.opening()], self.footer());
        let mut room = limit.saturating_sub(parts[0].len() + footer.len() + RESERVE);
        let mut add = |part: String, share: usize| {
            let fits = part.len() < room / share;
            if fits {
                room -= part.len() + 1;
                parts.push(part);
            }
            fits.then_some(parts.len() - 1)
        };
        add(self.table_of_results(limit / 4), 1);
        for (name, result) in self.results {
            if let MergeResult::Held(why) | MergeResult::Failed(why) = result {
                add(format!("#### {}: {}\n\n{}", code(name), result.in_words(), fenced(why)), 4);
            }
        }
        add(table_of_plans(&entries, limit / 4), 1);
        let (mut listed, mut diffs, mut left_out) = (BTreeSet::new(), Vec::new(), 0);
        for group in fold(&entries) {
            let Some(at) = add(section(&group), 1) else {
                left_out += group.len();
                continue;
            };
            if let Finding::Planned(plan) = &group[0].finding {
                listed.extend(group.iter().map(|entry| entry.name.clone()));
                diffs.push((at, Diff::new(&plan.text)));
            }
        }
        append_folded(&mut parts, diffs, room, "`kubectl furrow diff` prints them all.");
        if left_out > 0 {
            parts.push(format!(
                "**The changes of {left_out} more do not fit in a comment.** They count as not \
                 reviewed. `kubectl furrow diff` prints them.\n"
            ));
        }
        parts.push(footer);
        parts.retain(|part| !part.is_empty());
        Rendered { text: parts.join("\n"), listed }
    }

    fn opening(&self) -> String {
        let title = match self.obstacle {
            Some(why) => format!("Nothing was planned\n\n{}", fenced(why).trim_end()),
            None if self.entries.is_empty() && !self.results.is_empty() => {
                "Merged without a plan".into()
            }
            None => summary(self.entries),
        };
        format!("{}\n### Furrow: {title}\n", marker(self.repository))
    }

    fn footer(&self) -> String {
        let rule = match self.approves {
            true => "Merging approves these plans, and any other plan is held.",
            false => "After the merge, each Workspace's `apply` decides.",
        };
        let Self { repository, head, fingerprint, .. } = self;
        let (repository, head) = (code(repository), code(&head[..head.floor_char_boundary(12)]));
        let repository = self.link(repository, |ns| pages::repository(ns, self.name().1));
        format!("<sub>{repository} at {head}, plans `{fingerprint}`. {rule}</sub>\n")
    }

    /// The Repository's namespace and name.
    fn name(&self) -> (&str, &str) {
        self.repository.split_once('/').unwrap_or_default()
    }

    /// Links `text` to a `page` in the Repository's namespace, if there is a console.
    fn link(&self, text: String, page: impl FnOnce(&str) -> String) -> String {
        match self.console {
            Some(console) => format!("[{text}]({})", console.at(&page(self.name().0))),
            None => text,
        }
    }

    fn table_of_results(&self, room: usize) -> String {
        let is_news = |(name, result): &(&String, &MergeResult)| {
            !matches!(result, MergeResult::NothingToApply | MergeResult::Waiting)
                || self.entries.is_empty()
                || self.entries.iter().any(|entry| entry.name == **name)
        };
        let mut results = Vec::from_iter(self.results.iter().filter(is_news));
        results.sort_by_key(|(_, it)| !matches!(it, MergeResult::Held(_) | MergeResult::Failed(_)));
        let rows = results.iter().map(|(name, result)| {
            let name = self.link(code(name), |namespace| pages::workspace(namespace, name));
            format!("| {name} | {} |\n", result.in_words())
        });
        table("| Workspace | since the merge |\n| --- | --- |\n", rows.collect(), room)
    }
}

impl Entry {
    /// How many objects its plan adds, changes and destroys.
    fn counts(&self) -> Option<[u32; 3]> {
        let Finding::Planned(plan) = &self.finding else { return None };
        Some([plan.status.add, plan.status.change, plan.status.destroy])
    }

    /// Destructive plans come first, then what stands in the merge's way. Those without changes are last.
    fn rank(&self) -> u8 {
        match &self.finding {
            Finding::Planned(plan) if plan.status.destroy > 0 => 0,
            it if it.is_failure() => 1,
            Finding::Failed(_) | Finding::NotYet(_) => 2,
            Finding::Planned(plan) => 3 + u8::from(plan.listing.is_empty()),
        }
    }

    fn in_words(&self) -> String {
        match &self.finding {
            Finding::Planned(plan) => plain(&plan.status.summary),
            Finding::NotYet(_) => "cannot be planned yet".into(),
            Finding::Failed(_) => "the plan failed".into(),
        }
    }

    fn is_like(&self, other: &Self) -> bool {
        let is_same = match (&self.finding, &other.finding) {
            (Finding::Planned(one), Finding::Planned(other)) => one.has_same_changes_as(other),
            (Finding::NotYet(one), Finding::NotYet(other))
            | (Finding::Failed(one), Finding::Failed(other)) => one == other,
            _ => false,
        };
        is_same
            && self.withheld == other.withheld
            && self.finding.policy_results() == other.finding.policy_results()
            && (self.role == Role::Removed) == (other.role == Role::Removed)
    }
}

impl Finding {
    /// Whether the pull request should not be merged as it is.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed(_)) || self.has(RuleAction::Deny)
    }

    fn policy_results(&self) -> &[PolicyResult] {
        match self {
            Self::Planned(plan) => &plan.status.policy_results,
            _ => &[],
        }
    }

    fn has(&self, action: RuleAction) -> bool {
        self.policy_results().iter().any(|it| it.action == action)
    }
}

impl MergeResult {
    /// Whether nothing more will come of the merge.
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Applied(_) | Self::NothingToApply | Self::Removed | Self::NeverApplies)
    }

    fn in_words(&self) -> String {
        match self {
            Self::Waiting => "waiting".into(),
            Self::Held(_) => "**held**".into(),
            Self::Failed(_) => "**failed**".into(),
            Self::Applied(summary) => format!("applied: {}", plain(summary)),
            Self::NothingToApply => "nothing to apply".into(),
            Self::Removed => "kept, until somebody approves its destroy or releases it".into(),
            Self::Suspended => "suspended".into(),
            Self::NeverApplies => "not applied, as `apply` is `Never`".into(),
        }
    }
}

fn table_of_plans(entries: &[&Entry], room: usize) -> String {
    let row = |entry: &&Entry| {
        let counts = match entry.counts() {
            Some([add, change, 0]) => format!("{add} | {change} | 0"),
            Some([add, change, destroy]) => format!("{add} | {change} | **{destroy}**"),
            None => "? | ? | ?".into(),
        };
        let role = match entry.role {
            Role::Changed => None,
            Role::New => Some("new folder".into()),
            Role::Removed => Some("removed folder".into()),
            Role::Downstream => Some("downstream".into()),
        };
        let remark = match &entry.finding {
            Finding::Planned(plan) if plan.listing.is_empty() => Some("no changes".into()),
            Finding::Planned(plan) if plan.drifted == 0 => None,
            Finding::Planned(plan) => Some(format!("{} from drift", plan.drifted)),
            _ => Some(format!("**{}**", entry.in_words())),
        };
        let verdict = entry.finding.policy_results().first().map(|it| match it.action {
            RuleAction::Deny => "**denied by policy**".into(),
            RuleAction::RequireApproval => "a policy asks for an approval".into(),
            RuleAction::Warn => "a policy warns".into(),
        });
        let remarks = Vec::from_iter(role.into_iter().chain(remark).chain(verdict)).join(", ");
        format!("| {} | {counts} | {remarks} |\n", code(&entry.name))
    };
    let heading = "| Workspace | add | change | destroy | |\n| --- | --: | --: | --: | --- |\n";
    table(heading, entries.iter().map(row).collect(), room)
}

fn table(heading: &str, rows: Vec<String>, room: usize) -> String {
    let mut text = String::from(if rows.is_empty() { "" } else { heading });
    for (done, row) in rows.iter().enumerate() {
        if text.len() + row.len() > room {
            return text + &format!("| and {} more |\n", rows.len() - done);
        }
        text += row;
    }
    text
}

/// Puts the entries that say the same together, and leaves out those without changes.
fn fold<'a>(entries: &[&'a Entry]) -> Vec<Vec<&'a Entry>> {
    let mut groups: Vec<Vec<&Entry>> = Vec::new();
    let has_changes =
        |it: &&&Entry| !matches!(&it.finding, Finding::Planned(it) if it.listing.is_empty());
    for entry in entries.iter().filter(has_changes) {
        match groups.iter_mut().find(|group| group[0].is_like(entry)) {
            Some(group) => group.push(entry),
            None => groups.push(vec![entry]),
        }
    }
    groups
}

fn section(group: &[&Entry]) -> String {
    let (first, others) = (group[0], Vec::from_iter(group[1..].iter().map(|it| code(&it.name))));
    let mut text = format!("#### {}: {}\n\n", code(&first.name), first.in_words());
    if !others.is_empty() {
        text += &format!("The same holds for {} more: {}.\n\n", others.len(), others.join(", "));
    }
    if first.role == Role::Removed {
        text += "The folder is removed. Merging destroys nothing: this plan then waits for an approval of its own.\n\n";
    }
    if !first.withheld.is_empty() {
        let names = Vec::from_iter(first.withheld.iter().map(|name| code(name))).join(", ");
        text += &format!(
            "Pull requests do not get these Secrets, so what comes of them is unknown here: {names}.\n\n"
        );
    }
    if let results @ [_, ..] = first.finding.policy_results() {
        let lines = Vec::from_iter(results.iter().map(|it| format!("{:?}: {it}", it.action)));
        text += &format!("The policies say:\n\n{}\n", fenced(&lines.join("\n")));
    }
    text + &match &first.finding {
        Finding::Planned(plan) => Diff::new(&plan.listing).fenced(),
        Finding::NotYet(why) | Finding::Failed(why) => fenced(why),
    }
}

fn fenced(message: &str) -> String {
    Diff::new(&shorten(message, MAX_MESSAGE)).fenced()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::PlanStatus;

    fn planned(name: &str, destroy: u32, listing: &str, text: &str) -> Entry {
        let status =
            PlanStatus { summary: format!("{destroy} to destroy"), destroy, ..Default::default() };
        let plan = ShownPlan { status, drifted: 0, listing: listing.into(), text: text.into() };
        Entry {
            name: name.into(),
            role: Role::Changed,
            finding: Finding::Planned(plan.into()),
            withheld: [].into(),
        }
    }

    fn render(entries: &[Entry], results: &[(&str, MergeResult)], limit: usize) -> Rendered {
        let results = &results.iter().map(|(name, it)| (name.to_string(), it.clone())).collect();
        let (repository, head, fingerprint) = ("shop/infra", "0123456789abcdef", "f1");
        Comment {
            repository,
            head,
            obstacle: None,
            entries,
            fingerprint,
            approves: true,
            results,
            console: None,
        }
        .render(limit)
    }

    #[test]
    fn destructive_plans_come_first_and_equal_ones_are_folded() {
        let early = Finding::NotYet("`count` is not known\n```\n/merge @all".into());
        let entries = [
            planned("a", 0, "~ x.y (tags)", "  ~ x.y\n      id = 1\n    ~ tags = 2"),
            planned("b", 0, "~ x.y (tags)", "  ~ x.y\n      id = 2\n    ~ tags = 2"),
            planned("calm", 0, "", ""),
            Entry { role: Role::Downstream, finding: early, ..planned("odd`|@name", 0, "", "") },
            Entry { role: Role::Removed, ..planned("z", 1, "- x.z is destroyed", "  - x.z") },
        ];
        let results = [
            ("a", MergeResult::Applied("1 to change".into())),
            ("b", MergeResult::Held("It differs".into())),
        ];
        let Rendered { text, listed } = render(&entries, &results, 60_000);
        assert_eq!(Vec::from_iter(listed), ["a", "b", "z"]);
        insta::assert_snapshot!(text, @r#"
    <!-- furrow shop/infra -->
    ### Furrow: 5 Workspaces: 0 to add, 0 to change, 1 to destroy, 1 cannot be planned yet

    | Workspace | since the merge |
    | --- | --- |
    | `b` | **held** |
    | `a` | applied: 1 to change |

    #### `b`: **held**

    ```diff
    It differs
    ```

    | Workspace | add | change | destroy | |
    | --- | --: | --: | --: | --- |
    | `z` | 0 | 0 | **1** | removed folder |
    | `odd??@name` | ? | ? | ? | downstream, **cannot be planned yet** |
    | `a` | 0 | 0 | 0 |  |
    | `b` | 0 | 0 | 0 |  |
    | `calm` | 0 | 0 | 0 | no changes |

    #### `z`: 1 to destroy

    The folder is removed. Merging destroys nothing: this plan then waits for an approval of its own.

    ```diff
    - x.z is destroyed
    ```

    <details><summary>Details</summary>

    ```diff
    -   x.z
    ```

    </details>

    #### `odd??@name`: cannot be planned yet

    ````diff
     `count` is not known
     ```
     /merge @all
    ````

    #### `a`: 0 to destroy

    The same holds for 1 more: `b`.

    ```diff
    ! x.y (tags)
    ```

    <details><summary>Details</summary>

    ```diff
    !   x.y
          id = 1
    !     tags = 2
    ```

    </details>

    <sub>`shop/infra` at `0123456789ab`, plans `f1`. Merging approves these plans, and any other plan is held.</sub>
    "#);
    }

    #[test]
    fn a_plan_counts_as_listed_only_if_all_its_changes_fit() {
        let lines =
            |count| String::from_iter((0..count).map(|n| format!("+ aws_thing.한글[{n}]\n")));
        let entries =
            [planned("huge", 1, &lines(5000), ""), planned("long", 0, &lines(100), &lines(50_000))];
        let Rendered { text, listed } = render(&entries, &[], 20_000);
        assert_eq!(Vec::from_iter(listed), ["long"]);
        assert!(
            text.len() <= 20_000
                && text.contains("of 1 more do not fit")
                && text.contains("more lines")
        );
    }

    #[test]
    fn any_number_of_workspaces_fits() {
        let entries = Vec::from_iter(
            (0..2000).map(|n| planned(&format!("w{n}"), 0, &format!("+ x.y{n}"), "`")),
        );
        let results = Vec::from_iter(
            entries.iter().map(|it| (&*it.name, MergeResult::Failed("x".repeat(5000)))),
        );
        let Rendered { text, listed } = render(&entries, &results, 65_000);
        assert!(text.len() <= 65_000 && !listed.is_empty(), "{}", text.len());
        assert!(listed.iter().all(|name| text.contains(&format!("x.y{}\n", &name[1..]))));
    }
}
