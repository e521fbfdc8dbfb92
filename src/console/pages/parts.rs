//! The small pieces that several pages have.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use maud::{Markup, html};

use crate::api::{RunStatus, pages};
use crate::views::{Standing, Workspace, short_revision};

/// A state has a shape and a word, so that colour is never the only sign.
#[derive(Clone, Copy)]
pub enum Sign {
    Good,
    Bad,
    Barred,
    Raised,
    Askew,
    Busy,
    Waiting,
    Paused,
    Idle,
}

impl Sign {
    pub fn of(standing: Standing) -> Self {
        match standing {
            Standing::Failed => Self::Bad,
            Standing::Denied => Self::Barred,
            Standing::Held => Self::Raised,
            Standing::Drifted => Self::Askew,
            Standing::Applying | Standing::Planning => Self::Busy,
            Standing::Waiting | Standing::Overdue => Self::Waiting,
            Standing::Suspended => Self::Paused,
            Standing::Planned => Self::Idle,
            Standing::InSync => Self::Good,
        }
    }

    /// For the `outcome` of a run, which is a reason of `Ready`.
    pub fn of_outcome(outcome: &str) -> Self {
        match outcome {
            "Applied" | "InSync" | "DriftCorrected" | "Destroyed" | "Migrated" => Self::Good,
            "Applying" => Self::Busy,
            "AwaitingApproval" => Self::Raised,
            "PolicyDenied" => Self::Barred,
            "DriftDetected" | "Unstable" => Self::Askew,
            "OutsideWindow" | "DependencyNotReady" | "DependentsRemain" => Self::Waiting,
            "Planned" | "Superseded" => Self::Idle,
            _ => Self::Bad,
        }
    }

    /// Its CSS class, and its strokes on a square of 16.
    pub fn look(self) -> (&'static str, &'static str) {
        match self {
            Self::Good => ("good", "M3 8.5l3.5 3.5L13 4.5"),
            Self::Bad => ("bad", "M4 4l8 8M12 4l-8 8"),
            Self::Barred => ("bad", "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM4 12l8-8"),
            Self::Raised => ("held", "M4 14V2.5h8.5l-2 3 2 3H4"),
            Self::Askew => ("drift", "M2 6c2-3 4 3 6 0s4 3 6 0M2 11c2-3 4 3 6 0s4 3 6 0"),
            Self::Busy => ("busy", "M14 8a6 6 0 1 1-6-6"),
            Self::Waiting => ("quiet", "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zM8 5v3l2 2"),
            Self::Paused => ("quiet", "M5.5 3.5v9M10.5 3.5v9"),
            Self::Idle => ("quiet", "M3 4h10M3 8h10M3 12h6"),
        }
    }

    pub fn with(self, word: &str) -> Markup {
        let (class, strokes) = self.look();
        html! {
            span.badge.(class) {
                svg.sign viewBox="0 0 16 16" aria-hidden="true" { path d=(strokes) {} }
                (word)
            }
        }
    }
}

pub fn badge(standing: Standing) -> Markup {
    Sign::of(standing).with(standing.word())
}

pub fn address(workspace: &Workspace) -> String {
    pages::workspace(&workspace.namespace, &workspace.name)
}

/// A link to a Workspace that may be in any namespace.
pub fn link(workspace: &Workspace) -> Markup {
    html! {
        a href=(address(workspace)) { span.dim { (workspace.namespace) "/" } (workspace.name) }
    }
}

/// `path` with those of the `parameters` that are not empty.
pub fn with_query(path: &str, parameters: &[(&str, &str)]) -> String {
    let set = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(set).finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

/// A link to an address from a status. A forge has given it, so it might be a script.
pub fn outside_link(url: &str, text: &str) -> Markup {
    let is_web = url.starts_with("https://") || url.starts_with("http://");
    html! { @if is_web { a href=(url) rel="noreferrer" { (text) } } @else { (text) } }
}

/// The script turns it into "5 minutes ago".
pub fn time(Time(at): &Time) -> Markup {
    html! { time datetime=(at) { (at.strftime("%F %R UTC")) } }
}

/// The rows of a list of facts that say where a run has come from.
pub fn origin(run: &RunStatus) -> Markup {
    html! {
        @if let Some(commit) = &run.commit {
            dt { "Commit" }
            dd { (commit.subject) span.dim { " by " (commit.author) } }
        }
        @if run.revision.is_some() {
            dt { "Revision" }
            dd { code { (short_revision(run.revision.as_deref())) } }
        }
        @for request in &run.pull_requests {
            dt { "Pull request" }
            dd {
                (outside_link(&request.url, &format!("#{}", request.number)))
                @if !request.reviewers.is_empty() {
                    span.dim { " reviewed by " (request.reviewers.join(", ")) }
                }
            }
        }
    }
}

/// One page of a long list.
pub struct Leaf<'a, T> {
    pub items: &'a [T],
    number: usize,
    last: usize,
}

impl<'a, T> Leaf<'a, T> {
    /// A `number` that is no page's gives the nearest page.
    pub fn of(all: &'a [T], size: usize, number: &str) -> Self {
        let last = all.len().div_ceil(size).max(1);
        let number = number.parse().unwrap_or(1).clamp(1, last);
        Self { items: all.chunks(size).nth(number - 1).unwrap_or_default(), number, last }
    }

    /// `address` gives the address of a page from its number.
    pub fn links(&self, address: impl Fn(&str) -> String) -> Markup {
        let to = |number: usize| address(&number.to_string());
        html! {
            @if self.last > 1 {
                nav.leaves aria-label="Pages" {
                    @if self.number > 1 {
                        a.button rel="prev" href=(to(self.number - 1)) { "Previous" }
                    }
                    span { "Page " (self.number) " of " (self.last) }
                    @if self.number < self.last {
                        a.button rel="next" href=(to(self.number + 1)) { "Next" }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_on_the_web_becomes_a_link() {
        assert!(outside_link("https://a.test/1", "#1").0.starts_with("<a href="));
        assert_eq!(outside_link("javascript:alert(1)", "<b>").0, "&lt;b&gt;");
    }

    #[test]
    fn any_number_gives_a_page() {
        let page = |number| Leaf::of(&[1, 2, 3], 2, number).items;
        assert_eq!(
            ["", "0", "2", "9", "-1"].map(page),
            [&[1, 2][..], &[1, 2], &[3], &[3], &[1, 2]]
        );
        assert_eq!(Leaf::of(&[0; 0], 2, "3").items, [0; 0]);
    }
}
