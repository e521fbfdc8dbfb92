//! How far an apply has come with each object, as its log tells.

use std::collections::HashMap;

use super::kept::Log;
use super::plan::{Action, Plan, split_address};

/// What a watcher wants to see first comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Failed,
    UnderWay,
    NotBegun,
    Done,
}

#[derive(Debug, PartialEq)]
pub struct Step<'a> {
    pub phase: Phase,
    pub address: &'a str,
    /// The last thing that the log says of the object.
    pub news: &'a str,
}

/// Objects that have yet to begin are left out if the log has lost its start.
pub fn steps(log: &Log) -> Vec<Step<'_>> {
    let mut steps = HashMap::new();
    for change in Plan::read(&log.plan).changes.into_iter().filter(|_| log.dropped == 0) {
        if !matches!(change.action, Action::Record | Action::Forget) {
            let (address, news) = (change.address, change.phrase);
            steps.insert(address, Step { phase: Phase::NotBegun, address, news });
        }
    }
    // Each line starts with its time.
    for (_, line) in log.text.lines().filter_map(|line| line.split_once(' ')) {
        let (address, rest) = split_address(line);
        let Some(news) = rest.strip_prefix(": ").filter(|_| address.contains('.')) else {
            continue;
        };
        let mut words = news.split(' ');
        let phase = match (words.next(), words.next()) {
            (Some(doing), _) if doing.ends_with("...") => Phase::UnderWay,
            (_, Some("complete")) => Phase::Done,
            (_, Some("failed")) => Phase::Failed,
            _ => continue,
        };
        steps.insert(address, Step { phase, address, news });
    }
    let mut steps = Vec::from_iter(steps.into_values());
    steps.sort_by_key(|step| (step.phase, step.address));
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_object_is_where_its_last_line_has_left_it() {
        let planned = ["a.a", "a.b", "a.c", "a.d"]
            .map(|it| format!("  # {it} will be created\n  + resource\n"));
        let text = "T a.a: Creating...\nT a.b: Creating...\nT a.c: Creating...\n\
                    T a.a: Creation complete after 1s [id=1]\nT a.b (local-exec): Creation complete\n\
                    T a.c: Creation failed after 0s\nT Applied: Nothing failed\n";
        let plan = format!("Furrow will perform these:\n{}", planned.concat());
        let log = Log { text: text.into(), dropped: 0, plan };
        assert_eq!(
            Vec::from_iter(steps(&log).iter().map(|it| (it.address, it.phase))),
            [
                ("a.c", Phase::Failed),
                ("a.b", Phase::UnderWay),
                ("a.d", Phase::NotBegun),
                ("a.a", Phase::Done)
            ]
        );
    }
}
