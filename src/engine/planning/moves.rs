//! Gives stored objects their new addresses, before anything is planned.
//!
//! An address is flattened to a list of segments, and each end of a move is a prefix of such lists.
//! Moving is then replacing one prefix with another.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::addr::{self, AbsInstance, InstanceKey, Mode, ModuleInstance, ModuleStep, Name, Target};
use crate::config::{Config, Module, Moved, Repetition};
use crate::diag::{Diagnostic, Diagnostics};
use crate::engine::PlanOptions;
use crate::engine::eval::{Outcome, Pass};
use crate::engine::walk::{self, Needs};
use crate::state::State;

#[derive(Default)]
pub(super) struct Moves<'a> {
    declared: Vec<(&'a Module, &'a Moved)>,
    origins: HashMap<AbsInstance, Origin>,
    warnings: Diagnostics,
}

/// Where the stored state has an object that moved.
pub(super) struct Origin {
    pub address: AbsInstance,
    pub provider: addr::Provider,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Segment {
    Call(Name),
    Resource(addr::Resource),
    Key(InstanceKey),
    /// A `moved` block holds in every instance of its module.
    AnyKey,
}

struct Statement<'a> {
    from: Vec<Segment>,
    to: Vec<Segment>,
    /// How many segments name the module that holds the block.
    depth: usize,
    /// `None` if it follows from adding or removing `count`.
    block: Option<&'a Moved>,
}

impl<'a> Moves<'a> {
    pub fn apply(config: &'a Config, state: &mut State, options: &PlanOptions) -> Outcome<Self> {
        let blocks = |module: &'a Module| module.moved.iter().map(move |moved| (module, moved));
        let declared: Vec<_> = config.modules.values().flat_map(blocks).collect();
        let mut statements: Vec<_> =
            declared.iter().map(|(module, it)| Statement::of(module, it)).collect();
        check_unambiguous(&statements)?;
        let implied = implied(config, state, &statements);
        statements.extend(implied);
        let mut moves = Self { declared, ..Self::default() };
        if statements.is_empty() {
            return Ok(moves);
        }

        let mut objects: BTreeMap<_, _> =
            state.instances().map(|(at, _)| (flatten(&at), at)).collect();
        for statement in in_order(&statements)? {
            moves.warnings.extend(statement.carry_out(&mut objects));
        }
        let before = state.clone();
        let moved = objects.into_iter().filter_map(|(now, was)| Some((unflatten(&now)?, was)));
        let moved: Vec<_> = moved.filter(|(now, was)| now != was).collect();
        moved.iter().for_each(|(_, was)| drop(state.remove_instance(was)));
        for (now, was) in moved {
            let Some(resource) = before.resource(&was.abs_resource()) else { continue };
            for (deposed, object) in resource.instances[&was.key].objects() {
                state.set(&now, deposed, &resource.provider, object.clone());
            }
            moves
                .origins
                .insert(now, Origin { address: was, provider: resource.provider.provider.clone() });
        }
        moves.check_targeted(options)?;
        Ok(moves)
    }

    pub fn origin(&self, address: &AbsInstance) -> Option<&Origin> {
        self.origins.get(address)
    }

    /// What can be said only once every block's instances are known.
    pub fn review(&self, run: &Pass<'_>) -> Diagnostics {
        let mut diagnostics = self.warnings.clone();
        for (module, Moved { from, to, span }) in self.declared.iter().filter(|_| !run.advisory) {
            let exact = has_key(from) || has_key(to);
            let declared = run.frames(&module.path).iter().any(|frame| {
                let inside = |relative: &ModuleInstance| -> ModuleInstance {
                    frame.address.steps().iter().chain(relative.steps()).cloned().collect()
                };
                let module = inside(from.module());
                let instance =
                    |resource: &addr::Resource, key| resource.in_instance(&module).instance(key);
                match from {
                    Target::Module(_) if exact => run.root.find(&module).is_some(),
                    Target::Module(_) => module.parent().is_some_and(|(parent, call)| {
                        run.root
                            .find(&parent)
                            .is_some_and(|it| it.module.calls.contains_key(&call.name))
                    }),
                    Target::Resource(it) if !exact => run
                        .root
                        .find(&module)
                        .is_some_and(|at| at.module.resources.contains_key(&it.resource)),
                    Target::Resource(it) => {
                        super::imports::declares(run, &instance(&it.resource, InstanceKey::None))
                    }
                    Target::Instance(it) => {
                        super::imports::declares(run, &instance(&it.resource, it.key.clone()))
                    }
                }
            });
            if declared {
                let detail =
                    format!("This block says that it is now {to}. Remove one or the other.");
                diagnostics.push(
                    Diagnostic::error(format!("{from} is still declared")).detail(detail).at(span),
                );
            }
        }
        diagnostics
    }

    /// A move is made whatever the targets are, so the plan must be able to show it.
    fn check_targeted(&self, options: &PlanOptions) -> Outcome {
        let ends = self.origins.iter().flat_map(|(now, origin)| [now, &origin.address]);
        let missed: BTreeSet<_> =
            ends.filter(|it| !options.names(it)).map(|it| it.abs_resource().to_string()).collect();
        if missed.is_empty() {
            return Ok(());
        }
        let missed = Vec::from_iter(missed).join(", ");
        Err(Diagnostic::error("The targets leave out objects that have moved")
            .detail(format!("Plan without targets, or add these: {missed}."))
            .into())
    }
}

impl<'a> Statement<'a> {
    fn of(module: &Module, block: &'a Moved) -> Self {
        let calls = module.path.calls().iter();
        let base: Vec<_> =
            calls.flat_map(|name| [Segment::Call(name.clone()), Segment::AnyKey]).collect();
        // With a key at neither end, every instance moves and keeps its key.
        let exact = has_key(&block.from) || has_key(&block.to);
        let end = |target: &Target| {
            let mut segments = match target {
                Target::Module(module) => flatten_module(module).collect(),
                Target::Resource(resource) => flatten(&resource.instance(InstanceKey::None)),
                Target::Instance(instance) => flatten(instance),
            };
            segments.truncate(segments.len().saturating_sub(usize::from(!exact)));
            [base.clone(), segments].concat()
        };
        Self { from: end(&block.from), to: end(&block.to), depth: base.len(), block: Some(block) }
    }

    /// `objects` maps each instance's present address to its stored one. Returns warnings.
    fn carry_out(&self, objects: &mut BTreeMap<Vec<Segment>, AbsInstance>) -> Diagnostics {
        let fixed =
            self.from.iter().take_while(|it| **it != Segment::AnyKey).cloned().collect::<Vec<_>>();
        let nearby = objects
            .range(fixed.clone()..)
            .map(|(at, _)| at)
            .take_while(|at| at.starts_with(&fixed));
        // A whole call moves one module instance at a time.
        let unit = self.to.len() + usize::from(matches!(self.to.last(), Some(Segment::Call(_))));
        let (mut free, mut warnings) = (Vec::new(), Diagnostics::new());
        for old in nearby.filter(|at| leads(&self.from, at)) {
            let new =
                [&old[..self.depth], &self.to[self.depth..], &old[self.from.len()..]].concat();
            let place = &new[..unit.min(new.len())];
            let taken =
                objects.range(place.to_vec()..).next().is_some_and(|(at, _)| at.starts_with(place));
            match (taken, unflatten(old), unflatten(&new)) {
                (true, Some(old), Some(new)) => {
                    let warning = Diagnostic::warning(format!("{old} cannot move to {new}"))
                        .detail("The state already has something there, so the object stays where it is.");
                    warnings
                        .push(Diagnostic { span: self.block.map(|it| it.span.clone()), ..warning });
                }
                _ => free.push((old.clone(), new)),
            }
        }
        let taken: Vec<_> =
            free.into_iter().filter_map(|(old, new)| Some((new, objects.remove(&old)?))).collect();
        objects.extend(taken);
        warnings
    }

    /// Whether this must be made before `other`: it brings objects to where that one looks, or it
    /// works inside what that one carries off.
    fn precedes(&self, other: &Self) -> bool {
        let inside =
            |inner: &[Segment], outer: &[Segment]| inner.len() > outer.len() && leads(outer, inner);
        let chained = self.to.len() == other.from.len() && leads(&self.to, &other.from);
        let brings = inside(&other.from, &self.to) || inside(&other.to, &self.to);
        let within = inside(&self.from, &other.from) || inside(&self.to, &other.from);
        // A block inside a module whose key changes matches both ends, and can as well come second.
        chained || brings || (within && !(other.depth < self.depth && other.only_changes_key()))
    }

    fn only_changes_key(&self) -> bool {
        let named = |segments: &[Segment]| segments.split_last().map(|(_, rest)| rest.to_vec());
        matches!(self.from.last(), Some(Segment::Key(_))) && named(&self.from) == named(&self.to)
    }
}

/// Adding `count` to a block keeps what it had as index 0, and removing it keeps that index.
/// The moves of modules come first.
fn implied<'a>(config: &Config, state: &State, declared: &[Statement<'_>]) -> Vec<Statement<'a>> {
    let new_key = |repetition: &Repetition, key: &InstanceKey| match (repetition, key) {
        (Repetition::Count(_), InstanceKey::None) => Some(InstanceKey::Int(0)),
        (Repetition::Single | Repetition::Enabled(_), InstanceKey::Int(0)) => {
            Some(InstanceKey::None)
        }
        _ => None,
    };
    let modules: BTreeSet<_> = state.resources().keys().map(|it| it.module.clone()).collect();
    let with_parents =
        |module| std::iter::successors(Some(module), |it: &ModuleInstance| Some(it.parent()?.0));
    let modules: BTreeSet<_> = modules.into_iter().flat_map(with_parents).collect();
    let modules = modules.into_iter().filter_map(|module| {
        let key = new_key(&config.call(&module.path())?.repetition, &module.steps().last()?.key)?;
        Some((flatten_module(&module).collect::<Vec<_>>(), key))
    });
    let managed = state.resources().iter().filter(|(it, _)| it.resource.mode == Mode::Managed);
    let resources = managed.filter_map(|(address, resource)| {
        let repetition = &config.resource(&address.config())?.repetition;
        let mut keys = resource.instances.keys().take(2);
        keys.find_map(|old| {
            new_key(repetition, old).map(|new| (flatten(&address.instance(old.clone())), new))
        })
    });
    let statements = modules.chain(resources).filter_map(|(from, key)| {
        let whole = &from[..from.len() - 1];
        let names_it = |end: &[Segment]| end.len() <= from.len() && leads(whole, end);
        let spoken_for = declared.iter().any(|it| names_it(&it.from) || names_it(&it.to));
        let to = [whole, &[Segment::Key(key)]].concat();
        (!spoken_for).then_some(Statement { from, to, depth: 0, block: None })
    });
    statements.collect()
}

fn check_unambiguous(statements: &[Statement<'_>]) -> Outcome {
    let (mut by_from, mut by_to) = (HashMap::new(), HashMap::new());
    let mut diagnostics = Diagnostics::new();
    for statement in statements {
        let Some(Moved { from, to, span }) = statement.block else { continue };
        let same_from = *by_from.entry(&statement.from).or_insert(statement);
        let same_to = *by_to.entry(&statement.to).or_insert(statement);
        let (summary, other) = if statement.from == statement.to {
            (format!("{from} is moved to itself"), None)
        } else if same_from.to != statement.to {
            (format!("{from} is moved to two places"), same_from.block)
        } else if same_to.from != statement.from {
            (format!("Two things are moved to {to}"), same_to.block)
        } else {
            continue;
        };
        let detail = other.map(|it| format!("The other block is at {}.", it.span));
        diagnostics.push(Diagnostic::error(summary).detail(detail.unwrap_or_default()).at(span));
    }
    diagnostics.or(())
}

fn in_order<'s, 'a>(statements: &'s [Statement<'a>]) -> Outcome<Vec<&'s Statement<'a>>> {
    // The implied moves of resources come last. They never meet each other, and may be thousands.
    let is_wide = |it: &&Statement<'_>| {
        it.block.is_some() || !it.from.iter().any(|it| matches!(it, Segment::Resource(_)))
    };
    let wide = statements.iter().take_while(is_wide).count();
    let earlier = |(at, statement): (usize, &Statement<'_>)| {
        let candidates = 0..if at < wide { statements.len() } else { wide };
        candidates.filter(|&other| other != at && statements[other].precedes(statement)).collect()
    };
    let needs: Needs = statements.iter().enumerate().map(earlier).collect();
    let groups = walk::components(&needs);
    if let Some(group) = groups.iter().find(|group| group.len() > 1) {
        let blocks: Vec<_> = group.iter().filter_map(|&at| statements[at].block).collect();
        let moves: Vec<_> = blocks.iter().map(|it| format!("{} to {}", it.from, it.to)).collect();
        let circle =
            Diagnostic::error("These moves go round in a circle").detail(moves.join(", ") + ".");
        return Err(Diagnostic { span: blocks.first().map(|it| it.span.clone()), ..circle }.into());
    }
    Ok(groups.into_iter().flatten().map(|at| &statements[at]).collect())
}

/// Whether `whole` starts with `prefix`.
fn leads(prefix: &[Segment], whole: &[Segment]) -> bool {
    let matches =
        |(a, b): (&Segment, &Segment)| a == b || *a == Segment::AnyKey || *b == Segment::AnyKey;
    prefix.len() <= whole.len() && prefix.iter().zip(whole).all(matches)
}

fn has_key(target: &Target) -> bool {
    match target {
        Target::Module(module) => {
            module.steps().last().is_some_and(|step| step.key != InstanceKey::None)
        }
        Target::Resource(_) => false,
        Target::Instance(_) => true,
    }
}

fn flatten_module(module: &ModuleInstance) -> impl Iterator<Item = Segment> {
    module
        .steps()
        .iter()
        .flat_map(|step| [Segment::Call(step.name.clone()), Segment::Key(step.key.clone())])
}

fn flatten(AbsInstance { module, resource, key }: &AbsInstance) -> Vec<Segment> {
    flatten_module(module)
        .chain([Segment::Resource(resource.clone()), Segment::Key(key.clone())])
        .collect()
}

fn unflatten(segments: &[Segment]) -> Option<AbsInstance> {
    let [calls @ .., Segment::Resource(resource), Segment::Key(key)] = segments else {
        return None;
    };
    let steps = calls.chunks(2).map(|step| match step {
        [Segment::Call(name), Segment::Key(key)] => {
            Some(ModuleStep { name: name.clone(), key: key.clone() })
        }
        _ => None,
    });
    Some(resource.in_instance(&steps.collect::<Option<_>>()?).instance(key.clone()))
}
