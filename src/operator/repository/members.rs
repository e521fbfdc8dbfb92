//! Decides which Workspace each folder has. It is a pure function, which serves for the branch and for
//! the result of a pull request alike.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::operator::storage::Member;
use crate::workspace::discovery::{Discovery, Found, Skipped, with_digest};

/// A new folder that has this many lines in a hundred in common with one that goes is that one.
const RENAMED_FROM: usize = 50;

pub type Members = BTreeMap<String, Member>;

/// What the cluster has in the Repository's namespace.
#[derive(Default)]
pub struct Neighbours {
    /// The UIDs of all its Workspaces, by name.
    pub uids: BTreeMap<String, String>,
    /// Those that this Repository does not manage.
    pub foreign: BTreeSet<String>,
    /// Those among the foreign ones that run this repository, by their path and Terraform workspace.
    pub by_folder: BTreeMap<(String, String), String>,
}

pub struct Assignment {
    pub members: Members,
    /// What each Workspace should be. A member that is removed, or whose folder is in doubt, has none.
    pub wanted: BTreeMap<String, Found>,
    pub skipped: Vec<Skipped>,
}

/// Where the folders were found.
pub struct Sighting<'a> {
    pub commit: &'a str,
    /// The `order` of the last merge before that commit.
    pub last_merge: u64,
    /// Whether an error leaves it open if the folder at this path is still a root.
    pub is_in_doubt: &'a dyn Fn(&str) -> bool,
}

pub fn assign(
    before: &Members,
    discovery: &Discovery,
    neighbours: &Neighbours,
    sighting: &Sighting<'_>,
) -> Assignment {
    let mut members = before.clone();
    // A Workspace may have been released, and a removed one deleted.
    members.retain(|name, member| {
        !neighbours.foreign.contains(name)
            && (!member.is_removed || neighbours.uids.contains_key(name))
    });
    let by_folder = members.iter().map(|(name, it)| ((&it.path, &it.variant), name));
    let by_folder = BTreeMap::from_iter(by_folder);
    let (mut wanted, mut new, mut skipped) =
        (BTreeMap::new(), Vec::new(), discovery.skipped.clone());
    for found in &discovery.found {
        match by_folder.get(&(&found.path, &found.variant)) {
            Some(name) => drop(wanted.insert(String::clone(name), found.clone())),
            None => new.push(found),
        }
    }
    let is_gone = |name: &String, member: &Member| {
        !wanted.contains_key(name) && !(sighting.is_in_doubt)(&member.path)
    };
    let mut gone = members.clone();
    gone.retain(|name, member| is_gone(name, member));
    for (name, found) in renames(&gone, &new) {
        new.retain(|it| !std::ptr::eq(*it, found));
        gone.remove(&name);
        wanted.insert(name, found.clone());
    }
    for found in new {
        match name_for(found, discovery, &members, &wanted, neighbours) {
            Ok(name) => drop(wanted.insert(name, found.clone())),
            Err(reason) => {
                skipped.push(Skipped { path: found.path.clone(), reason, is_error: true })
            }
        }
    }

    members.iter_mut().filter(|it| gone.contains_key(it.0)).for_each(|it| it.1.is_removed = true);
    for (name, found) in &wanted {
        let new = || Member { joined_after: sighting.last_merge, ..Member::default() };
        let member = members.entry(name.clone()).or_insert_with(new);
        Found {
            path: member.path,
            variant: member.variant,
            state: member.state,
            sketch: member.sketch,
            ..
        } = found.clone();
        (member.last_found, member.is_removed) = (Some(sighting.commit.into()), false);
    }
    for (name, member) in &mut members {
        let uid = neighbours.uids.get(name);
        if uid.is_some_and(|uid| {
            member.uid.replace(uid.clone()).is_some_and(|earlier| earlier != *uid)
        }) {
            member.remade_after = sighting.last_merge;
        }
    }
    follow_renames(&mut wanted, neighbours);
    Assignment { members, wanted, skipped }
}

/// Pairs the Workspaces whose folders have `gone` with the `new` folders that those have become.
///
/// A renamed folder keeps its Workspace, which then stalls if its state would be another. A rename that
/// went unnoticed could create everything a second time, so in doubt this finds one.
fn renames<'a>(gone: &Members, new: &[&'a Found]) -> Vec<(String, &'a Found)> {
    let pairs =
        gone.iter().flat_map(|(name, old)| new.iter().enumerate().map(move |it| (name, old, it)));
    let mut pairs = Vec::from_iter(pairs.filter_map(|(name, old, (at, new))| {
        let has_same_state = old.state.is_some() && old.state == new.state;
        let likeness = old.sketch.likeness(&new.sketch);
        let common = |parts: &mut dyn Iterator<Item = (&str, &str)>| {
            parts.take_while(|(a, b)| a == b).count()
        };
        let same_parts = common(&mut old.path.rsplit('/').zip(new.path.rsplit('/')))
            + common(&mut old.path.split('/').zip(new.path.split('/')));
        let rank = (has_same_state, old.variant == new.variant, likeness, same_parts);
        (has_same_state || likeness >= RENAMED_FROM).then_some((rank, name, at))
    }));
    pairs.sort_by_key(|(rank, ..)| std::cmp::Reverse(*rank));
    let (mut names, mut folders) = (BTreeSet::new(), BTreeSet::new());
    pairs.retain(|(_, name, at)| {
        !names.contains(name) && !folders.contains(at) && names.insert(*name) && folders.insert(*at)
    });
    pairs.into_iter().map(|(_, name, at)| (name.clone(), new[at])).collect()
}

/// The name of a new folder's Workspace, or why it gets none.
fn name_for(
    found: &Found,
    discovery: &Discovery,
    members: &Members,
    wanted: &BTreeMap<String, Found>,
    neighbours: &Neighbours,
) -> Result<String, String> {
    let workspace = found.spec.get("workspace").and_then(Value::as_str).unwrap_or("default");
    if let Some(other) = neighbours.by_folder.get(&(found.path.clone(), workspace.into())) {
        return Err(format!("Workspace {other} runs it already, and is not this Repository's"));
    }
    let shares_state = |other: &&Found| {
        found.state.is_some() && other.state == found.state && !std::ptr::eq(*other, found)
    };
    if let Some(other) = discovery.found.iter().find(shares_state) {
        return Err(format!("It names the same state as {}", other.path));
    }
    let is_taken = |name: &String| members.contains_key(name) || wanted.contains_key(name);
    let name = match is_taken(&found.name) {
        true => with_digest(&found.name, &found.path, found.variant.as_deref()),
        false => found.name.clone(),
    };
    match is_taken(&name) || neighbours.foreign.contains(&name) {
        true => Err(format!("Workspace {name} exists already, and is not this folder's")),
        false => Ok(name),
    }
}

/// A template names other Workspaces by their folders. Where one has kept the name of an earlier
/// folder, this puts that in.
fn follow_renames(wanted: &mut BTreeMap<String, Found>, neighbours: &Neighbours) {
    let is_free = |name: &String| !wanted.contains_key(name) && !neighbours.uids.contains_key(name);
    let kept = wanted.iter().filter(|(_, found)| is_free(&found.name));
    let kept = BTreeMap::from_iter(kept.map(|(name, found)| (found.name.clone(), name.clone())));
    for (field, entries) in wanted.values_mut().flat_map(|found| &mut found.spec) {
        let pointer = match field.as_str() {
            "dependsOn" => "",
            "varsFrom" => "/workspaceRef",
            _ => continue,
        };
        let references =
            entries.as_array_mut().into_iter().flatten().filter_map(|it| it.pointer_mut(pointer));
        for reference in references.filter(|it| it.get("namespace").is_none()) {
            if let Some(name) = reference["name"].as_str().and_then(|it| kept.get(it)) {
                reference["name"] = name.as_str().into();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::workspace::discovery::Sketch;

    /// A folder is its path, its state if that is known, and its lines with spaces between them.
    type Folder<'a> = (&'a str, Option<&'a str>, &'a str);

    /// Takes the commits in turn, beside a Workspace `mine` and one that runs the folder `own`.
    fn after(commits: &[&[Folder<'_>]]) -> (Assignment, String) {
        let (mut members, mut last) = (Members::new(), None);
        for (n, folders) in commits.iter().enumerate() {
            let found = folders.iter().map(|(path, state, lines)| Found {
                name: path.replace('/', "-"),
                path: path.to_string(),
                variant: None,
                labels: BTreeMap::new(),
                spec: [("dependsOn".into(), json!([{"name": "new"}]))].into_iter().collect(),
                pull_request_credentials: None,
                state: state.map(String::from),
                sketch: Sketch::of(lines.split(' ')),
            });
            let neighbours = Neighbours {
                uids: members
                    .keys()
                    .chain([&"mine".into()])
                    .map(|it| (it.clone(), "1".into()))
                    .collect(),
                foreign: ["mine".into()].into(),
                by_folder: [(("own".into(), "default".into()), "mine".into())].into(),
            };
            let sighting = Sighting {
                commit: &n.to_string(),
                last_merge: 0,
                is_in_doubt: &|path| path == "broken",
            };
            let discovery = Discovery { found: found.collect(), skipped: Vec::new() };
            members =
                last.insert(assign(&members, &discovery, &neighbours, &sighting)).members.clone();
        }
        let last = last.unwrap();
        let members = members.iter().map(|(name, it)| match it.is_removed {
            true => format!("{name} removed after {}", it.last_found.as_deref().unwrap()),
            false => format!("{name} at {}", it.path),
        });
        let told = Vec::from_iter(members.chain(last.skipped.iter().map(|it| it.reason.clone())));
        (last, told.join("; "))
    }

    #[test]
    fn a_folder_keeps_its_workspace_through_renames_errors_and_removals() {
        let (old, other): (Folder, Folder) = (("old", None, "a b c"), ("other", None, "x y z"));
        let cases: [(&[&[Folder]], &str); 8] = [
            (&[&[old], &[("new", None, "a b d e")]], "old at new"),
            (
                &[&[("old", Some("key"), "a")], &[other], &[("new", Some("key"), "b")]],
                "old at new; other removed after 1",
            ),
            (&[&[old], &[other]], "old removed after 0; other at other"),
            (&[&[old], &[other], &[old, other]], "old at old; other at other"),
            (&[&[old], &[other], &[("copy", None, "a b c"), other]], "old at copy; other at other"),
            (&[&[("broken", None, "a")], &[("new", None, "a")]], "broken at broken; new at new"),
            (
                &[
                    &[("a/dev/x", None, "a"), ("a/prod/x", None, "a")],
                    &[("b/prod/x", None, "a"), ("b/dev/x", None, "a")],
                ],
                "a-dev-x at b/dev/x; a-prod-x at b/prod/x",
            ),
            (
                &[&[("a-b", None, "a")], &[("a/b", None, "b"), ("a-b", None, "a")]],
                "a-b at a-b; a-b-DIGEST at a/b",
            ),
        ];
        for (commits, expected) in cases {
            assert_eq!(
                after(commits).1,
                expected.replace("a-b-DIGEST", &with_digest("a-b", "a/b", None))
            );
        }
    }

    #[test]
    fn no_workspace_and_no_state_is_taken_from_another() {
        let folders = [
            ("mine", None, "a"),
            ("own", None, "b"),
            ("x", Some("key"), "c"),
            ("y", Some("key"), "d"),
        ];
        assert_eq!(
            after(&[&folders]).1,
            "Workspace mine exists already, and is not this folder's; Workspace mine runs it already, \
             and is not this Repository's; It names the same state as y; It names the same state as x"
        );
    }

    #[test]
    fn a_reference_to_a_renamed_folder_leads_to_its_workspace() {
        let (assignment, _) =
            after(&[&[("old", None, "a")], &[("new", None, "a"), ("app", None, "b")]]);
        assert_eq!(assignment.wanted["app"].spec["dependsOn"], json!([{"name": "old"}]));
    }
}
