//! How far an apply has come with each object, as its log tells.

use std::collections::HashMap;

use super::kept::Log;
use super::plan::{Action, Plan, split_address};

/// What a watcher wants to see first comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Failed,
    UnderWay,
    /// One half of a replacement is complete, and the other has not begun.
    HalfDone,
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

pub struct Progress<'a> {
    pub steps: Vec<Step<'a>>,
    /// Objects are missing, because the log has lost its start or the plan is too long.
    pub is_partial: bool,
}

impl<'a> Progress<'a> {
    pub fn read(log: &'a Log) -> Self {
        // Each object, with the number of operations that it has yet to complete.
        let mut steps = HashMap::<_, (Step<'_>, usize)>::new();
        for change in Plan::read(&log.plan).changes {
            let (address, news) = (change.address, change.phrase);
            let operations = match change.action {
                Action::Record | Action::Forget => continue,
                Action::Replace => 2,
                _ => 1,
            };
            let unbegun = (Step { phase: Phase::NotBegun, address, news }, 0);
            steps.entry(address).or_insert(unbegun).1 += operations;
        }
        // Each line starts with its time.
        for (_, line) in log.text.lines().filter_map(|line| line.split_once(' ')) {
            let (address, rest) = split_address(line);
            let Some(news) = rest.strip_prefix(": ").filter(|_| address.contains('.')) else {
                continue;
            };
            let (before, mut left) =
                steps.get(address).map_or((Phase::NotBegun, 0), |it| (it.0.phase, it.1));
            let mut words = news.split(' ');
            let phase = match (words.next(), words.next()) {
                _ if before == Phase::Failed => continue,
                (Some(doing), _) if doing.ends_with("...") => Phase::UnderWay,
                (_, Some("complete")) => {
                    left = left.saturating_sub(1);
                    if left == 0 { Phase::Done } else { Phase::HalfDone }
                }
                (_, Some("failed")) => Phase::Failed,
                _ => continue,
            };
            steps.insert(address, (Step { phase, address, news }, left));
        }
        let mut steps = Vec::from_iter(steps.into_values().map(|(step, _)| step));
        if log.dropped > 0 {
            steps.retain(|step| !matches!(step.phase, Phase::NotBegun | Phase::HalfDone));
        }
        steps.sort_by_key(|step| (step.phase, step.address));
        Self {
            steps,
            is_partial: log.dropped > 0
                || !log.plan.contains(
                    "
Plan: ",
                ),
        }
    }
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
            Vec::from_iter(Progress::read(&log).steps.iter().map(|it| (it.address, it.phase))),
            [
                ("a.c", Phase::Failed),
                ("a.b", Phase::UnderWay),
                ("a.d", Phase::NotBegun),
                ("a.a", Phase::Done)
            ]
        );
    }

    #[test]
    fn a_replacement_is_done_after_both_halves_and_a_cut_plan_or_log_is_partial() {
        let plan =
            "Furrow will perform these:\n  # a.a must be replaced\n-/+ resource\n\nPlan: 1 to add";
        let lines =
            ["T a.a: Destruction complete after 0s\n", "T a.a: Creation complete after 0s\n"];
        let read = |plan: &str, lines: &[&str], dropped| {
            let log = Log { text: lines.concat(), dropped, plan: plan.into() };
            let progress = Progress::read(&log);
            (progress.steps.first().map(|it| it.phase), progress.is_partial)
        };
        assert_eq!(read(plan, &lines[..1], 0), (Some(Phase::HalfDone), false));
        assert_eq!(read(plan, &lines, 0), (Some(Phase::Done), false));
        assert_eq!(read(plan, &lines[1..], 9), (None, true));
        assert_eq!(read(&plan[..60], &[], 0), (Some(Phase::NotBegun), true));
    }
}
