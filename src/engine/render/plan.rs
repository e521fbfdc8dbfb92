//! A plan as text: what changed outside, what will be done, and what becomes of the outputs.

use std::collections::{BTreeMap, BTreeSet};

use super::diff::{Diff, Sign};
use super::draw::{BOLD, Page};
use super::{Style, schema_of};
use crate::addr::{AbsInstance, DeposedKey, InstanceKey, Mode};
use crate::engine::{Action, Change, Drift, Plan, PlanMode, Reason};

const LEGEND: [(Action, &str); 7] = [
    (Action::Create, "create"),
    (Action::Update, "update in-place"),
    (Action::Delete, "destroy"),
    (Action::DeleteThenCreate, "destroy, then create a replacement"),
    (Action::CreateThenDelete, "create a replacement, then destroy"),
    (Action::Read, "read during apply"),
    (Action::Forget, "forget"),
];

/// Sets the changes that no edit asks for apart from the others.
#[derive(Clone, Default)]
pub struct Grouping {
    /// Those changes, each with a clause that says what causes it.
    pub apart: BTreeMap<(AbsInstance, Option<DeposedKey>), String>,
    /// The objects whose changes made outside matter to the plan.
    pub changed_outside: BTreeSet<AbsInstance>,
}

pub fn plan_text(plan: &Plan, style: Style) -> String {
    let mut page = Page::new(style);
    draw_all_drift(&mut page, plan, |_| true);
    draw_actions(&mut page, plan, &Grouping::default());
    format!("{}\n", page.text.trim_end())
}

/// As [`plan_text`], but what the edit does comes first, and what was changed outside comes last.
pub fn grouped_plan_text(plan: &Plan, style: Style, grouping: &Grouping) -> String {
    let mut page = Page::new(style);
    draw_actions(&mut page, plan, grouping);
    page.text = format!("{}\n\n", page.text.trim_end());
    draw_all_drift(&mut page, plan, |address| grouping.changed_outside.contains(address));
    format!("{}\n", page.text.trim_end())
}

fn draw_all_drift(page: &mut Page, plan: &Plan, matters: impl Fn(&AbsInstance) -> bool) {
    let drift = plan.drift.iter().filter(|it| matters(&it.address)).filter_map(|drift| {
        // A refresh-only plan stores every difference, and so shows every one.
        if plan.options.mode == PlanMode::RefreshOnly {
            return Some(drift.clone());
        }
        let shown = Drift { after: drift.as_changed(), ..drift.clone() };
        (shown.action() != Action::NoOp).then_some(shown)
    });
    for (at, drift) in drift.enumerate() {
        if at == 0 {
            page.line(page.inked(BOLD, "Changed outside Furrow since the last apply:\n"));
        }
        draw_drift(page, plan, &drift);
    }
}

fn draw_actions(page: &mut Page, plan: &Plan, grouping: &Grouping) {
    let changes: Vec<_> = plan.changes.iter().filter(|change| change.is_notable()).collect();
    if !changes.is_empty() {
        draw_legend(page, &changes);
        let cause = |it: &Change| grouping.apart.get(&(it.address.clone(), it.deposed.clone()));
        let (apart, asked): (Vec<&Change>, _) = changes.iter().partition(|it| cause(it).is_some());
        for (heading, changes) in [
            ("Furrow will perform the following actions:\n", asked),
            ("No edit asks for these actions, which applying this plan performs:\n", apart),
        ] {
            changes.first().inspect(|_| page.line(heading));
            changes.iter().for_each(|change| draw_change(page, plan, change, cause(change)));
        }
        page.line(format_args!("{} {}.\n", page.inked(BOLD, "Plan:"), summary(plan)));
    } else if plan.options.mode == PlanMode::RefreshOnly && !plan.drift.is_empty() {
        page.line("Applying this plan records that in the state, and changes no object.\n");
    }
    draw_outputs(page, plan);

    if !plan.has_changes() {
        let why = match plan.options.mode {
            PlanMode::Normal => "The infrastructure matches the configuration.",
            PlanMode::Destroy => "There is nothing to destroy.",
            PlanMode::RefreshOnly => "The state matches the infrastructure.",
        };
        page.line(format_args!("{} {why}", page.inked(BOLD, "No changes.")));
    }
}

/// `2 to add, 0 to change, 0 to destroy`, with imports and forgettings if there are any.
pub fn summary(plan: &Plan) -> String {
    let imports = plan.changes.iter().filter(|change| change.import.is_some()).count();
    let counts = [
        (imports, "import", false),
        (plan.count(Action::creates), "add", true),
        (plan.count(|action| action == Action::Update), "change", true),
        (plan.count(Action::deletes), "destroy", true),
        (plan.count(|action| action == Action::Forget), "forget", false),
    ];
    let shown = counts.iter().filter(|(count, _, always)| *always || *count > 0);
    shown.map(|(count, verb, _)| format!("{count} to {verb}")).collect::<Vec<_>>().join(", ")
}

fn draw_legend(page: &mut Page, changes: &[&Change]) {
    let used = LEGEND.iter().filter(|(action, _)| changes.iter().any(|it| it.action == *action));
    let used: Vec<_> = used.collect();
    if used.is_empty() {
        return;
    }
    page.line("The symbols in this plan:");
    for (action, meaning) in used {
        page.margin(1, symbol(*action));
        page.line(meaning);
    }
    page.line("");
}

fn draw_drift(page: &mut Page, plan: &Plan, drift: &Drift) {
    let Drift { address, provider, before, after, .. } = drift;
    let action = drift.action();
    let what = match action {
        Action::Delete => "has been deleted",
        Action::NoOp => "has moved here",
        _ => "has changed",
    };
    page.line(format_args!("  # {} {what}", page.inked(BOLD, address)));
    let schema = schema_of(&plan.schemas, provider, &address.resource).ok();
    let diff = Diff::of_objects(schema.as_ref().map(|it| &it.block), before, after, &[]);
    page.resource(1, symbol(action), &address.resource, &diff);
    page.line("");
}

fn draw_change(page: &mut Page, plan: &Plan, change: &Change, cause: Option<&String>) {
    let Change { address, provider, before, action, .. } = change;
    let schema = schema_of(&plan.schemas, provider, &address.resource).ok();
    // An object that is forgotten stays as it is.
    let after = if *action == Action::Forget { before } else { &change.after };
    let block = schema.as_ref().map(|schema| &schema.block);
    let diff = Diff::of_objects(block, before, after, &change.replace_paths);

    let (subject, what) = headline(change);
    page.line(format_args!("  # {} {what}", page.inked(BOLD, subject)));
    let invisible = *action == Action::Update && diff.sign == Sign::Same;
    let invisible = invisible.then(|| "only in what is sensitive or write-only".to_owned());
    for note in notes(change).chain(invisible).chain(cause.cloned()) {
        page.line(format_args!("  # ({note})"));
    }
    page.everything = change.import.is_some();
    page.resource(1, symbol(*action), &address.resource, &diff);
    page.everything = false;
    page.line("");
}

fn headline(change: &Change) -> (String, String) {
    let address = &change.address;
    let what = match (change.action, change.reason) {
        (Action::NoOp, _) => match &change.moved_from {
            Some(from) => return (from.to_string(), format!("has moved to {address}")),
            None => "will be imported",
        },
        (Action::Create, _) => "will be created",
        (Action::Read, _) => "will be read during apply",
        (Action::Update, _) => "will be updated in-place",
        (Action::Delete, _) if address.resource.mode == Mode::Data => "will leave the state",
        (Action::Delete, _) => "will be destroyed",
        (Action::Forget, _) => "will leave the state, and will not be destroyed",
        (Action::DeleteThenCreate | Action::CreateThenDelete, reason) => match reason {
            Some(Reason::ReplaceBecauseTainted) => "is tainted, so it must be replaced",
            Some(Reason::ReplaceByRequest) => "will be replaced, as requested",
            _ => "must be replaced",
        },
    };
    let deposed = change.deposed.iter().map(|key| format!(" (deposed object {key})"));
    (address.to_string() + &deposed.collect::<String>(), what.to_owned())
}

fn notes(change: &Change) -> impl Iterator<Item = String> {
    let acts = change.action != Action::NoOp;
    let import = change.import.as_ref();
    let notes = [
        change.reason.and_then(|reason| explain(change, reason)).map(|it| format!("because {it}")),
        change.deposed.as_ref().map(|_| "left over from a replacement that did not finish".into()),
        change.moved_from.as_ref().filter(|_| acts).map(|from| format!("moved from {from}")),
        import.map(|import| format!("imported from {}", import.shown())),
        import.filter(|it| it.generate).map(|_| "its configuration will be generated".into()),
        import.filter(|_| change.action.replaces()).map(|_| "WARNING: this destroys it".into()),
    ];
    notes.into_iter().flatten()
}

fn explain(change: &Change, reason: Reason) -> Option<String> {
    let address = &change.address;
    Some(match reason {
        Reason::ReplaceBecauseTainted
        | Reason::ReplaceBecauseCannotUpdate
        | Reason::ReplaceByRequest => return None,
        Reason::ReplaceByTriggers => "something in replace_triggered_by changes".into(),
        Reason::DeleteBecauseNoResourceConfig | Reason::DeleteBecauseNoMoveTarget => {
            format!("the configuration has no {}", address.config())
        }
        Reason::DeleteBecauseNoModule => format!("the configuration has no {}", address.module),
        Reason::DeleteBecauseWrongRepetition => match address.key {
            InstanceKey::None => "the resource now has count or for_each".into(),
            InstanceKey::Int(_) => "the resource no longer has count".into(),
            InstanceKey::Str(_) => "the resource no longer has for_each".into(),
        },
        Reason::DeleteBecauseCountIndex => format!("count no longer reaches {}", address.key),
        Reason::DeleteBecauseEachKey => format!("for_each no longer has {}", address.key),
        Reason::DeleteBecauseEnabledFalse => "enabled is false".into(),
        Reason::ReadBecauseConfigUnknown => "its arguments are not all known yet".into(),
        Reason::ReadBecauseDependencyPending => "something that it depends on will change".into(),
        Reason::ReadBecauseCheckNested => "a check block reads it after every apply".into(),
    })
}

fn draw_outputs(page: &mut Page, plan: &Plan) {
    let changed = plan.outputs.iter().filter(|(_, output)| output.action != Action::NoOp);
    let changed = changed.map(|(name, output)| {
        let mut diff = Diff::of_values(&output.before, &output.after);
        // Becoming sensitive is a change too.
        if diff.sign == Sign::Same {
            diff.sign = Sign::Change;
        }
        (name.to_string(), diff)
    });
    let changed: Vec<_> = changed.collect();
    if !changed.is_empty() {
        page.line(page.inked(BOLD, "Changes to Outputs:"));
        page.assignments(1, changed.iter(), true);
    }
}

fn symbol(action: Action) -> &'static str {
    match action {
        Action::NoOp => "",
        Action::Create => "+",
        Action::Read => "<=",
        Action::Update => "~",
        Action::DeleteThenCreate => "-/+",
        Action::CreateThenDelete => "+/-",
        Action::Delete => "-",
        Action::Forget => ".",
    }
}
