//! A plan as a reviewer reads it: what destroys first, then by cause, each change folding open.

use std::collections::{BTreeMap, HashMap};

use maud::{Markup, html};
use serde::Deserialize;

use super::parts::{Leaf, address, with_query};
use super::{Asker, approval};
use crate::api::{PlanStatus, PolicyResult};
use crate::views::plan::{Action, Change, Plan, with_symbols};
use crate::views::{Workspace, kept};
use crate::workspace::causes::{Explained, Explanation};
use crate::workspace::text::count;

/// A browser stays quick with this many diffs.
const PAGE_SIZE: usize = 200;
/// A plan of at most this many changes is shown open.
const FEW: usize = 5;

/// Which part of a plan to show.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Excerpt {
    /// The id of the plan that a link was made for.
    pub plan: String,
    /// Only the changes whose addresses hold this.
    q: String,
    page: String,
}

/// A plan with all that is known of it.
pub struct Reading<'a> {
    pub text: &'a str,
    pub explanation: Explanation,
    pub results: &'a [PolicyResult],
    /// The page that shows it.
    pub path: String,
    /// What that page needs in `plan=` to show this plan and no other.
    pub id: &'a str,
}

struct Entry<'a> {
    change: &'a Change<'a>,
    explained: Option<&'a Explained>,
    /// The position of the first of its causes.
    root: Option<usize>,
}

pub async fn of_status(
    asker: &Asker,
    workspace: &Workspace,
    plan: &PlanStatus,
    excerpt: &Excerpt,
) -> Markup {
    let cluster = &asker.viewer.cluster;
    let ((text, caveat), explanation) = tokio::join!(
        kept::text_or_outline(cluster, workspace, plan),
        kept::explanation(cluster, workspace, &plan.config_maps)
    );
    if let Some(caveat) = caveat {
        return html! { p.note { "Take care: " (caveat) "." } pre.diff { (diff(text.lines())) } };
    }
    let mut explanation = explanation.ok().flatten().unwrap_or_default();
    kept::name_authors(&mut explanation, workspace);
    let (results, id) = (&plan.policy_results[..], plan.id.as_deref().unwrap_or_default());
    Reading { text: &text, explanation, results, path: address(workspace), id }.show(excerpt)
}

impl Reading<'_> {
    pub fn show(&self, excerpt: &Excerpt) -> Markup {
        let plan = Plan::read(self.text);
        let entries = self.ordered(&plan.changes, &excerpt.q.trim().to_lowercase());
        let leaf = Leaf::of(&entries, PAGE_SIZE, &excerpt.page);
        let leaves = leaf.links(|page| {
            with_query(&self.path, &[("plan", self.id), ("q", &excerpt.q), ("page", page)])
                + "#plan"
        });
        let group = |it: &Entry<'_>| (it.change.action.destroys(), it.root);
        let destructive = entries.iter().filter(|it| it.change.action.destroys()).count();
        html! {
            @if plan.changes.len() > FEW {
                form.filters role="search" action={ (self.path) "#plan" } {
                    @if !self.id.is_empty() { input type="hidden" name="plan" value=(self.id); }
                    label.wide {
                        "Only addresses with" input type="search" name="q" value=(excerpt.q);
                    }
                    button { "Filter" }
                    button type="button" data-unfold { "Open all" }
                }
                p.dim { (totals(&plan.changes)) }
            }
            @if entries.len() < plan.changes.len() {
                p.note {
                    "The filter hides " (count(plan.changes.len() - entries.len(), "change"))
                    ". An approval covers those too."
                }
            }
            @for part in leaf.items.chunk_by(|a, b| group(a).0 == group(b).0) {
                @if group(&part[0]).0 {
                    h3.harm { (count(destructive, "destructive change")) }
                } @else {
                    h3 {
                        (count(entries.len() - destructive, if destructive > 0 { "other change" } else { "change" }))
                    }
                }
                @for caused in part.chunk_by(|a, b| a.root == b.root) {
                    @if let Some(root) = caused[0].root.map(|at| &self.explanation.roots[at]) {
                        p.cause { span.tag { (root.cause) } " " (root.text) }
                    } @else if self.explanation.omitted > 0 {
                        p.cause { "The plan is too long to explain these." }
                    }
                    @for entry in caused { (self.entry(entry, entries.len() <= FEW)) }
                }
            }
            (leaves)
            @for section in &plan.sections {
                @if section.lines.is_empty() { p.note { (section.heading) } } @else {
                    details.change.aside {
                        summary { (section.heading.trim_end_matches(':')) }
                        pre.diff { (diff(section.lines.iter().copied())) }
                    }
                }
            }
        }
    }

    fn ordered<'a>(&'a self, changes: &'a [Change<'a>], wanted: &str) -> Vec<Entry<'a>> {
        let Explanation { changes: explained, roots, .. } = &self.explanation;
        let by_address = HashMap::<_, _>::from_iter(explained.iter().map(|it| (&*it.address, it)));
        let rank = |at: usize| Some((roots.get(at)?.cause, at));
        let found = changes.iter().filter(|it| it.address.to_lowercase().contains(wanted));
        let mut entries = Vec::from_iter(found.map(|change| {
            let explained = by_address.get(change.address).copied();
            let all = explained.iter().flat_map(|it| &it.traces).flat_map(|it| &it.roots);
            Entry { change, explained, root: all.filter_map(|at| rank(*at)).min().map(|it| it.1) }
        }));
        entries.sort_by_key(|Entry { change, root, .. }| {
            (!change.action.destroys(), root.is_none(), root.and_then(rank), change.action)
        });
        entries
    }

    fn entry(&self, Entry { change, explained, .. }: &Entry<'_>, is_open: bool) -> Markup {
        let (class, symbol, _) = look(change.action);
        let caught = self.results.iter().find(|it| it.address.as_deref() == Some(change.address));
        html! {
            details.change.(class) open[is_open] {
                summary {
                    span.symbol aria-hidden="true" { (symbol) }
                    code { (change.address) } " " span.phrase { (change.phrase) }
                    @if let Some(result) = caught { " " (approval::severity(result.action)) }
                }
                @if let Some(explained) = explained {
                    pre.why {
                        strong { "Why: " } (self.explanation.paragraph(explained).trim_end())
                    }
                }
                pre.diff { (diff(change.lines.iter().copied())) }
            }
        }
    }
}

/// The CSS class, the symbol and the verb.
fn look(action: Action) -> (&'static str, &'static str, &'static str) {
    match action {
        Action::Destroy => ("bad", "−", "destroy"),
        Action::Replace => ("bad", "±", "replace"),
        Action::Forget => ("quiet", ".", "forget"),
        Action::Update => ("held", "~", "update"),
        Action::Create => ("good", "+", "create"),
        Action::Record => ("quiet", "→", "import or move"),
        Action::Read => ("quiet", "←", "read"),
    }
}

fn totals(changes: &[Change<'_>]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    changes.iter().for_each(|it| *counts.entry(it.action).or_default() += 1);
    Vec::from_iter(counts.into_iter().map(|(it, number)| format!("{number} to {}", look(it).2)))
        .join(", ")
}

/// Each line keeps its symbol, and gets the colour for it.
fn diff<'a>(lines: impl Iterator<Item = &'a str>) -> Markup {
    html! {
        @for (symbol, line) in with_symbols(lines) {
            @match symbol {
                "+" | "-" | "~" if line.ends_with("# forces replacement") => strong.forces {
                    (line) "\n"
                },
                "+" => ins { (line) "\n" },
                "-" | "-/+" | "+/-" => del { (line) "\n" },
                "~" => mark { (line) "\n" },
                "#" => span.dim { (line) "\n" },
                _ => { (line) "\n" }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_five_thousand_changes_a_page_has_two_hundred_and_the_destroy_is_first() {
        let created =
            (0..4999).map(|n| format!("  # a.n{n} will be created\n  + resource {{}}\n\n"));
        let text = format!(
            "Furrow will perform these:\n\n{}  # z.last will be destroyed\n  - resource {{}}\n",
            String::from_iter(created)
        );
        let (explanation, path) = (Explanation::default(), "/w".into());
        let reading = Reading { text: &text, explanation, results: &[], path, id: "p1" };
        let first = reading.show(&Excerpt::default()).into_string();
        assert_eq!(first.matches("<details").count(), 200);
        assert!(first.find("z.last") < first.find("a.n0") && first.contains("z.last"));
        assert!(first.contains("Page 1 of 25") && first.contains("/w?plan=p1&amp;page=2#plan"));

        let found =
            reading.show(&Excerpt { q: "N4998".into(), ..Excerpt::default() }).into_string();
        assert_eq!(found.matches("<details").count(), 1);
        assert!(found.contains("hides 4999 changes"));
    }
}
