//! Why a plan does what it does, as masked data and as text.
//!
//! Kept runs store this as JSON, so a stored name never changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::api::{Cause, ChangedBy};
use crate::workspace::text::{count, listed};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Explanation {
    pub changes: Vec<Explained>,
    pub roots: Vec<Root>,
    /// How many further changes the plan has, which did not fit.
    pub omitted: usize,
}

/// A change to one object or output.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Explained {
    pub address: String,
    /// What happens to it, as it follows the address in a sentence: `is replaced`.
    pub action: String,
    pub causes: BTreeSet<Cause>,
    pub traces: Vec<Trace>,
}

/// One way back from an attribute.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    /// It is empty for a change to the whole object.
    pub attribute: String,
    pub way: Vec<Hop>,
    /// The change at which the way ends, if it ends at another change of the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<Follows>,
    /// Positions in [`Explanation::roots`].
    pub roots: BTreeSet<usize>,
}

/// A name on the way, with the file and line that define it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Follows {
    pub address: String,
    /// The value is not known until that object has been created.
    pub awaits_creation: bool,
}

/// Something that has moved, and that has no cause within the Workspace.
#[derive(Clone, Serialize, Deserialize)]
pub struct Root {
    pub cause: Cause,
    /// A sentence without its full stop.
    pub text: String,
    /// The file or folder that was edited, from the top of the source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

impl Explanation {
    /// The whole plan, with each change under every root that it goes back to.
    pub fn by_root(&self) -> String {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for change in &self.changes {
            for (at, root) in self.roots_of(change.traces.iter()) {
                groups.entry((root.cause, at)).or_default().push(change);
            }
        }
        let total = self.changes.len() + self.omitted;
        let mut text =
            format!("{} from {}.\n", count(total, "change"), count(groups.len(), "cause"));
        for ((cause, at), changes) in groups {
            let _ = writeln!(text, "\n{cause}: {}", self.roots[at].text);
            for change in changes {
                let traces =
                    Vec::from_iter(change.traces.iter().filter(|it| it.roots.contains(&at)));
                let _ = writeln!(text, "  {}", change.headline(&traces));
                let ways = traces.iter().filter_map(|it| it.line());
                text.extend(ways.map(|line| format!("    {line}\n")));
            }
        }
        if self.omitted > 0 {
            let _ = writeln!(
                text,
                "\nThe plan is too long to explain its last {}.",
                count(self.omitted, "change")
            );
        }
        text
    }

    /// The changes at or under `address`, each after those that it follows. It is `None` if the plan
    /// has none.
    pub fn of_address(&self, address: &str) -> Option<String> {
        let is_under = |change: &&Explained| {
            let rest = change.address.strip_prefix(address);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', ' ']))
        };
        let by_address = BTreeMap::from_iter(self.changes.iter().map(|it| (&it.address, it)));
        let mut pending = Vec::from_iter(self.changes.iter().filter(is_under).rev());
        let (mut text, mut entered, mut told) = (String::new(), BTreeSet::new(), BTreeSet::new());
        while let Some(change) = pending.pop() {
            if entered.insert(&change.address) {
                let earlier = change
                    .traces
                    .iter()
                    .flat_map(|it| by_address.get(&it.follows.as_ref()?.address));
                pending.extend([change].into_iter().chain(earlier.copied()));
            } else if told.insert(&change.address) {
                text += &self.paragraph(change);
            }
        }
        Some(text).filter(|text| !text.is_empty())
    }

    /// What to tell people of the unstable changes, if there are any.
    pub fn instabilities(&self) -> Option<String> {
        let roots = self.roots.iter().filter(|root| root.cause == Cause::Unstable);
        let texts = Vec::from_iter(roots.map(|root| &*root.text));
        (!texts.is_empty()).then(|| texts.join(".\n"))
    }

    /// Adds to each edit of a file what `credit` says of that file.
    pub fn credit(&mut self, credit: impl Fn(&str) -> Option<String>) {
        for root in &mut self.roots {
            root.text.extend(root.file.as_deref().and_then(&credit).map(|it| format!(", {it}")));
        }
    }

    /// Adds to the drift of the object at `address` who has made it.
    pub fn name_author(&mut self, address: &str, author: &ChangedBy) {
        let changes = self.changes.iter().filter(|it| it.address == address);
        let own = changes.flat_map(|it| &it.traces).filter(|it| it.follows.is_none());
        for at in BTreeSet::from_iter(own.flat_map(|it| &it.roots)) {
            if let Some(root) = self.roots.get_mut(*at).filter(|it| it.cause == Cause::Drift) {
                root.text += &format!(", by {author}");
            }
        }
    }

    /// As JSON of at most `limit` bytes. The last changes are left out if they do not fit.
    pub fn to_json(mut self, limit: usize) -> String {
        loop {
            let json = serde_json::json!(self).to_string();
            if json.len() <= limit || self.changes.is_empty() {
                return json;
            }
            self.omitted += self.changes.split_off(self.changes.len() * 3 / 4).len();
            let used = self.changes.iter().flat_map(|it| &it.traces).flat_map(|it| &it.roots).max();
            self.roots.truncate(used.map_or(0, |last| last + 1));
        }
    }

    /// One change, with its own ways back and their roots.
    pub fn paragraph(&self, change: &Explained) -> String {
        let traces = Vec::from_iter(&change.traces);
        let own = change.traces.iter().filter(|it| it.follows.is_none());
        let roots = self.roots_of(own).into_values().map(|root| root.text.clone());
        let lines = traces.iter().filter_map(|it| it.line()).chain(roots);
        format!(
            "{}\n{}",
            change.headline(&traces),
            String::from_iter(lines.map(|it| format!("  {it}\n")))
        )
    }

    /// Whoever may edit ConfigMaps may have put in a position that does not exist.
    fn roots_of<'a>(&self, traces: impl Iterator<Item = &'a Trace>) -> BTreeMap<usize, &Root> {
        traces.flat_map(|it| &it.roots).filter_map(|at| Some((*at, self.roots.get(*at)?))).collect()
    }
}

impl Explained {
    fn headline(&self, traces: &[&Trace]) -> String {
        let (mut changing, mut clauses) = (Vec::new(), Vec::new());
        for Trace { attribute, follows, .. } in traces {
            match follows {
                Some(Follows { address, awaits_creation: true }) => {
                    let what = if attribute.is_empty() { "it" } else { attribute };
                    clauses.push(format!("{what} is not known until {address} exists"));
                }
                Some(it) if attribute.is_empty() => clauses.push(format!("{} changes", it.address)),
                _ if attribute.is_empty() || changing.contains(attribute) => {}
                _ => changing.push(attribute.clone()),
            }
        }
        if !changing.is_empty() {
            let verb = if changing.len() == 1 { "changes" } else { "change" };
            clauses.insert(0, format!("{} {verb}", listed(changing.into_iter())));
        }
        clauses.dedup();
        let because = if clauses.is_empty() { "" } else { ", because " };
        format!("{} {}{because}{}", self.address, self.action, listed(clauses.into_iter()))
    }
}

impl Trace {
    /// `None` if the headline says all of it.
    fn line(&self) -> Option<String> {
        let is_direct =
            self.way.len() == 1 && self.follows.as_ref().is_some_and(|it| it.awaits_creation);
        let hops = self.way.iter().map(|Hop { name, place }| match place {
            Some(place) => format!("{name} ({place})"),
            None => name.clone(),
        });
        let names = [self.attribute.clone()].into_iter().filter(|it| !it.is_empty()).chain(hops);
        (!self.way.is_empty() && !is_direct).then(|| Vec::from_iter(names).join(" ← "))
    }
}
