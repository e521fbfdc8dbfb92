//! Traces each changed attribute to its roots, and masks what it finds.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::Causes;
use super::attribution::{Attribute, Item, Planned, Subject, overlap};
use super::explanation::{Explained, Explanation, Follows, Hop, Root, Trace};
use super::roots::{Draft, Roots, Surroundings, line};
use super::trace::{Both, End, Found, Tracer};
use crate::addr::{AbsInstance, ModuleInstance};
use crate::api::Cause;
use crate::config::Repetition;
use crate::engine::difference::part_of;
use crate::engine::{Action, Change, Evaluation, Reason, Site};
use crate::value::Step;
use crate::workspace::changes::spell;

/// The limits on the changes of a plan, the attributes of a change, and the ways back from each.
const MAX_CHANGES: usize = 10_000;
const MAX_ATTRIBUTES: usize = 20;
const MAX_WAYS: usize = 8;
/// The state is locked meanwhile. After this time, changes get their causes and no ways back.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// A trace before its roots have numbers.
struct Sketch<'a> {
    subject: &'a Subject,
    attribute: &'a Attribute,
    cause: Cause,
    way: Vec<Hop>,
    end: Ending,
}

enum Ending {
    Root(Draft),
    /// A part of an object that the plan changes too.
    Change(Subject, Vec<Step>),
}

/// It blocks, and may take seconds for a plan of thousands of changes.
pub fn explain(causes: &Causes, surroundings: &Surroundings) -> Explanation {
    let (roots, deadline) = (Roots::new(causes, surroundings), Instant::now() + TIME_LIMIT);
    let explainer = Explainer { causes, roots, deadline };
    let mut items =
        Vec::from_iter(causes.attribution.items().filter(|(_, it)| !it.causes().is_empty()));
    let omitted = items.drain(items.len().min(MAX_CHANGES)..).count();
    let sketches =
        items.iter().map(|(subject, item)| (*subject, explainer.sketches(subject, item)));
    let sketches = BTreeMap::from_iter(sketches);

    // A value is quoted only if no way to it has met something that must be hidden.
    let mut drafts = BTreeMap::<(Cause, &str), bool>::new();
    for sketch in sketches.values().flatten() {
        if let Ending::Root(draft) = &sketch.end {
            *drafts.entry((sketch.cause, &draft.text)).or_default() |= draft.is_hidden;
        }
    }
    let (mut roots, mut numbers, mut changes) = (Vec::new(), BTreeMap::new(), Vec::new());
    let mask = |text: &str| surroundings.redactor.text(text);
    for (subject, item) in items {
        let Some(planned) = Planned::by(&causes.replays.plan, subject) else { continue };
        let mut traces = Vec::new();
        for sketch in &sketches[subject] {
            let own = drafts_behind(sketch, &sketches).into_iter().map(|draft| {
                *numbers.entry((sketch.cause, &draft.text)).or_insert_with(|| {
                    let values =
                        draft.values.as_ref().filter(|_| !drafts[&(sketch.cause, &*draft.text)]);
                    let text =
                        values.map_or(draft.text.clone(), |it| format!("{}, {it}", draft.text));
                    roots.push(Root {
                        cause: sketch.cause,
                        text: mask(&text),
                        file: draft.file.as_deref().map(mask),
                    });
                    roots.len() - 1
                })
            });
            let trace = Trace {
                attribute: spell(
                    &sketch.attribute.path,
                    [planned.before, planned.after],
                    &surroundings.redactor,
                ),
                way: sketch.way.clone(),
                follows: explainer.follows(sketch, planned),
                roots: own.collect(),
            };
            if !traces.contains(&trace) {
                traces.push(trace);
            }
        }
        let (address, action) = (surroundings.redactor.address(subject), action(planned).into());
        changes.push(Explained { address, action, causes: item.causes(), traces });
    }
    Explanation { changes, roots, omitted }
}

struct Explainer<'a> {
    causes: &'a Causes,
    roots: Roots<'a>,
    deadline: Instant,
}

impl<'a> Explainer<'a> {
    fn sketches(&self, subject: &'a Subject, item: &'a Item) -> Vec<Sketch<'a>> {
        // The AWS provider copies each tag to `tags_all`, and one line about it is enough.
        let is_copy = |it: &Attribute| {
            it.path.first().and_then(Step::name).is_some_and(|name| &**name == "tags_all")
                && item.attributes.iter().any(|other| {
                    overlap(&other.path, &[&[Step::Attr("tags".into())], &it.path[1..]].concat())
                        && !other.path.is_empty()
                        && it.causes.is_subset(&other.causes)
                })
        };
        let attributes = item.attributes.iter().filter(|it| !is_copy(it)).take(MAX_ATTRIBUTES);
        let pairs = attributes.flat_map(|it| it.causes.iter().map(move |cause| (it, *cause)));
        let sketches = pairs.flat_map(|(attribute, cause)| {
            let ways = self.ways(subject, attribute, cause).into_iter().take(MAX_WAYS);
            ways.map(move |(way, end)| Sketch { subject, attribute, cause, way, end })
        });
        let mut sketches = Vec::from_iter(sketches);
        // An attribute that the provider computes only follows the others.
        let is_guess = |it: &Sketch<'_>| matches!(&it.end, Ending::Root(draft) if draft.is_guess);
        let traced =
            BTreeSet::from_iter(sketches.iter().filter(|it| !is_guess(it)).map(|it| it.cause));
        sketches.retain(|it| !is_guess(it) || !traced.contains(&it.cause));
        sketches
    }

    /// There is always at least one.
    fn ways(
        &self,
        subject: &Subject,
        attribute: &Attribute,
        cause: Cause,
    ) -> Vec<(Vec<Hop>, Ending)> {
        let plan = &*self.causes.replays.plan;
        let Some((planned, evaluation)) =
            Planned::by(plan, subject).zip(plan.evaluation.as_deref())
        else {
            return Vec::new();
        };
        let at_once = |draft| vec![(Vec::new(), Ending::Root(draft))];
        if let Some(draft) = self.roots.evident(subject, planned, attribute, cause) {
            return at_once(draft);
        }
        let is_hidden = [planned.before, planned.after]
            .iter()
            .any(|it| part_of(it, &attribute.path).deep_marks().hides());
        let compared = self.causes.replays.around(cause).map(|(now, then)| (now, Some(then)));
        // With the settled inputs at hand, a line that a comparison does not find was not edited.
        let may_be_line = cause == Cause::Edit && self.causes.since.is_none();
        for (now, then) in
            compared.chain([(evaluation, None)]).take_while(|_| Instant::now() < self.deadline)
        {
            let declared = planned
                .change
                .filter(|_| attribute.path.is_empty() && (then.is_some() || may_be_line));
            if let Some(draft) = declared.and_then(|it| self.roots.of_declaration(it, now, then)) {
                return at_once(draft);
            }
            let mut tracer = Tracer::new(now, then);
            start(&mut tracer, subject, planned, attribute);
            let ways = tracer.take().into_iter().filter_map(|found| {
                let is_hidden = is_hidden || found.is_hidden;
                let end = match &found.end {
                    End::Object(address, path) => self.at_object(address, path, cause)?,
                    End::Volatile(span) if cause == Cause::Unstable => {
                        Ending::Root(self.roots.volatile(subject, planned, attribute, span))
                    }
                    _ if then.is_none() && !may_be_line => return None,
                    _ => Ending::Root(Draft {
                        is_hidden,
                        ..self.roots.of_end(&found, subject, planned, attribute, then.is_some())?
                    }),
                };
                Some((self.hops(found), end))
            });
            let ways = Vec::from_iter(ways);
            if !ways.is_empty() {
                return ways;
            }
        }
        let triggers =
            self.triggers(planned, cause).map(|it| (Vec::new(), Ending::Change(it, Vec::new())));
        let triggers = Vec::from_iter(triggers);
        if triggers.is_empty() {
            at_once(self.roots.guess(subject, planned, attribute, cause))
        } else {
            triggers
        }
    }

    /// Where a way ends that has come to a part of another object.
    fn at_object(&self, address: &AbsInstance, path: &[Step], cause: Cause) -> Option<Ending> {
        let (subject, plan) = (Subject::Object(address.clone(), None), &self.causes.replays.plan);
        let is_changing =
            |it: Planned<'_>| !part_of(it.before, path).same_as(&part_of(it.after, path));
        let has_cause =
            self.causes.attribution.get(&subject).is_some_and(|it| it.causes().contains(&cause));
        if has_cause && Planned::by(plan, &subject).is_some_and(is_changing) {
            return Some(Ending::Change(subject, path.to_vec()));
        }
        let at = plan.drift.binary_search_by(|it| it.address.cmp(address)).ok();
        let drift = &plan.drift[at.filter(|_| cause == Cause::Drift)?];
        let changed = drift.changed_paths().into_iter().find(|it| overlap(it, path))?;
        Some(Ending::Root(self.roots.changed_outside(drift, &changed)))
    }

    /// The changes with this cause that `replace_triggered_by` names.
    fn triggers(&self, planned: Planned<'a>, cause: Cause) -> impl Iterator<Item = Subject> {
        let change = planned.change.filter(|it| it.reason == Some(Reason::ReplaceByTriggers));
        let evaluation = self.causes.replays.plan.evaluation.as_deref();
        let named = change.zip(evaluation).and_then(|(change, evaluation)| {
            let (block, site) = (
                evaluation.config.resource(&change.address.config())?,
                evaluation.module(&change.address.module)?,
            );
            let instances = block.lifecycle.replace_triggered_by.iter().flat_map(|trigger| {
                let resource = trigger.resource.in_instance(site.address);
                site.keys(&trigger.resource).into_iter().map(move |key| resource.instance(key))
            });
            Some(Vec::from_iter(instances.map(|it| Subject::Object(it, None))))
        });
        let has_cause = move |it: &Subject| {
            self.causes.attribution.get(it).is_some_and(|it| it.causes().contains(&cause))
        };
        named.into_iter().flatten().filter(has_cause)
    }

    fn follows(&self, sketch: &Sketch<'_>, planned: Planned<'_>) -> Option<Follows> {
        let Ending::Change(other, _) = &sketch.end else { return None };
        let is_created =
            Planned::by(&self.causes.replays.plan, other).is_some_and(|it| it.action.creates());
        let is_whole_object =
            sketch.attribute.path.is_empty() && matches!(sketch.subject, Subject::Object(..));
        let is_unknown =
            !is_whole_object && !part_of(planned.after, &sketch.attribute.path).is_wholly_known();
        Some(Follows {
            address: self.roots.redactor().address(other),
            awaits_creation: is_created && is_unknown,
        })
    }

    fn hops(&self, found: Found) -> Vec<Hop> {
        found
            .way
            .into_iter()
            .map(|(name, span)| Hop { name, place: span.as_ref().map(line) })
            .collect()
    }
}

/// Has `tracer` follow the expressions that decide the attribute.
fn start(tracer: &mut Tracer<'_>, subject: &Subject, planned: Planned<'_>, attribute: &Attribute) {
    let (address, change) = match (subject, planned.change) {
        (Subject::Object(address, _), Some(change)) => (address, change),
        (Subject::Object(..), None) => return,
        (Subject::Output(name), _) => {
            tracer.outputs(&ModuleInstance::root(), &[Step::Attr(name.clone())]);
            return;
        }
    };
    let is_declared = |it: &Evaluation| it.instance(address).is_some();
    if !is_declared(tracer.now) || !tracer.then.is_none_or(is_declared) {
        return repetitions(tracer, address);
    }
    let mut path = attribute.path.to_vec();
    if path.first().and_then(Step::name).is_some_and(|name| &**name == "tags_all") {
        path[0] = Step::Attr("tags".into());
    }
    if change.reason != Some(Reason::ReplaceByTriggers) || !path.is_empty() {
        tracer.instance(address, &path);
    }
    if !tracer.has_found() && tracer.then.is_some() {
        provider(tracer, change, &path);
    }
}

/// Follows the `count` or `for_each` that has made an instance come or go.
fn repetitions<'a>(tracer: &mut Tracer<'a>, address: &AbsInstance) {
    let mut follow = |module: &ModuleInstance,
                      find: &dyn Fn(&Site<'a>) -> Option<&'a Repetition>| {
        let sites: Both<Site<'a>> = tracer.both(|it| it.module(module))?;
        let (now, then) = (find(&sites.0)?, sites.1.as_ref().and_then(find));
        let name = match now {
            Repetition::Count(_) => "count",
            Repetition::Enabled(_) => "enabled",
            Repetition::Single | Repetition::ForEach(_) => "for_each",
        };
        let exprs = (now.expr()?, then.and_then(Repetition::expr));
        tracer.by_way_of(name, Some(exprs.0.span()), |it| it.expression(&sites, exprs, &[]));
        Some(())
    };
    follow(&address.module, &|site| {
        Some(&site.module.resources.get(&address.resource)?.repetition)
    });
    let mut module = address.module.clone();
    while let Some((caller, step)) = module.parent() {
        follow(&caller, &|site| Some(&site.module.calls.get(&step.name)?.repetition));
        module = caller;
    }
}

/// Follows the provider's block, which gives `default_tags` and the region to every object.
fn provider(tracer: &mut Tracer<'_>, change: &Change, path: &[Step]) -> Option<()> {
    let (now, then) = tracer.both(|it| it.config.provider_block(&change.provider))?;
    let depth = change.provider.module.calls().len();
    let module = change.address.module.steps().iter().take(depth).cloned().collect();
    let sites = tracer.both(|it| it.module(&module))?;
    let path = match path.first().and_then(Step::name) {
        Some(name) if &**name == "tags" => [&[Step::Attr("default_tags".into())], path].concat(),
        _ => path.to_vec(),
    };
    let bodies = (&now.body, then.map(|it| &it.body));
    tracer.by_way_of(format!("provider.{}", now.name), Some(&now.span), |it| {
        // Its other arguments may be keys that nothing marks.
        let first = path.first().and_then(Step::name);
        let is_public = first.is_some_and(|it| matches!(&**it, "default_tags" | "region"));
        it.hiding(!is_public, |it| it.body(&sites, bodies, &path));
    });
    Some(())
}

/// The roots that a sketch leads to, through the other changes that it follows.
fn drafts_behind<'s>(
    sketch: &'s Sketch<'_>,
    all: &'s BTreeMap<&Subject, Vec<Sketch<'_>>>,
) -> Vec<&'s Draft> {
    let (mut drafts, mut seen, mut pending) = (Vec::new(), BTreeSet::new(), vec![&sketch.end]);
    while let Some(end) = pending.pop().filter(|_| drafts.len() < MAX_WAYS) {
        match end {
            Ending::Root(draft) => drafts.push(draft),
            Ending::Change(subject, path) if seen.insert(subject) => {
                let alike = Vec::from_iter(
                    all.get(subject).into_iter().flatten().filter(|it| it.cause == sketch.cause),
                );
                let is_there = |it: &&&Sketch<'_>| overlap(&it.attribute.path, path);
                // What the provider computes may follow from any of the object's changes.
                let is_computed = !alike.iter().any(|it| is_there(&it));
                pending.extend(
                    alike.iter().filter(|it| is_computed || is_there(it)).map(|it| &it.end),
                );
            }
            Ending::Change(..) => {}
        }
    }
    drafts
}

fn action(planned: Planned<'_>) -> &'static str {
    match (planned.action, planned.change) {
        (Action::Create, None) => "is new",
        (Action::Delete, None) => "is removed",
        (_, None) => "changes",
        (Action::Create, _) => "is created",
        (Action::Update, _) => "is updated",
        (Action::DeleteThenCreate | Action::CreateThenDelete, _) => "is replaced",
        (Action::Delete, _) => "is destroyed",
        (Action::Forget, _) => "leaves the state",
        (_, Some(change)) if change.import.is_some() => "is imported",
        (Action::NoOp | Action::Read, _) => "gets a new address",
    }
}
