//! Rules in CEL, each of which looks at one change at a time.

mod expression;
mod values;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use cel::{Context, Deadline, ExecutionError, IdedExpr, Interrupt};
use globset::{Glob, GlobSet};

use super::{Policy, Target, contained};
use crate::addr::{Mode, Name};
use crate::api::{Cause, ChangeAction, PlanRule, RuleAction};
use crate::engine::{Action, Change};
pub(super) use values::Totals;

const DEFAULT_ACTIONS: [ChangeAction; 3] =
    [ChangeAction::Create, ChangeAction::Update, ChangeAction::Replace];

pub(super) struct Rule {
    pub name: String,
    pub action: RuleAction,
    pub message: String,
    /// Empty for all types.
    types: GlobSet,
    actions: Vec<ChangeAction>,
    when: IdedExpr,
}

/// Any answer of a rule but false.
pub(super) enum Answer {
    True,
    /// The answer depends on this attribute, whose value is not known yet.
    Unknown(String),
    Error(String),
    OutOfTime,
}

pub(super) struct Caught<'p> {
    pub policy: &'p Policy,
    pub rule: &'p Rule,
    pub answer: Answer,
}

impl Rule {
    pub fn compile(spec: &PlanRule) -> Result<Self, String> {
        if spec.name.is_empty() {
            return Err("name must not be empty".into());
        }
        let is_plain = |c: char| c.is_alphanumeric() || "_-*".contains(c);
        if let Some(ty) = spec.types.iter().find(|it| it.is_empty() || !it.chars().all(is_plain)) {
            return Err(format!("types: {ty:?} is not a resource type, such as aws_vpc or aws_*"));
        }
        let globs = spec.types.iter().map(|it| Glob::new(it)).collect::<Result<Vec<_>, _>>();
        let types = globs.and_then(GlobSet::new).map_err(|why| format!("types: {why}"))?;
        let text = spec.when.as_deref().unwrap_or("true");
        let when = contained(|| expression::compile(text)).map_err(|why| format!("when: {why}"))?;
        let message = match (&spec.message, &spec.when) {
            (Some(message), _) => message.clone(),
            (None, Some(when)) => format!("This is true of the change: {}", when.trim()),
            (None, None) => "The rule covers every change of this type and action".into(),
        };
        let actions = if spec.actions.is_empty() { &DEFAULT_ACTIONS } else { &spec.actions[..] };
        let (name, actions) = (spec.name.clone(), actions.to_vec());
        Ok(Self { name, action: spec.action, message, types, actions, when })
    }

    fn answer(&self, context: &Context<'_, '_>) -> Option<Answer> {
        match context.resolve(&self.when) {
            Ok(cel::Value::Bool(caught)) => caught.then_some(Answer::True),
            Ok(_) => Some(Answer::Error("its result is neither true nor false".into())),
            Err(ExecutionError::Interrupted) => Some(Answer::OutOfTime),
            Err(error) => Some(match values::unknown_attribute(&error) {
                Some(attribute) => Answer::Unknown(attribute.into()),
                None => Answer::Error(describe(&error)),
            }),
        }
    }
}

/// Evaluates the rules of some policies on the changes of one plan, within one time limit.
pub(super) struct Evaluator<'p> {
    policies: &'p [Arc<Policy>],
    /// The rules for each resource type that has come up.
    by_type: HashMap<Name, Vec<(&'p Policy, &'p Rule)>>,
    shared: values::Variables,
    deadline: Deadline,
}

impl<'p> Evaluator<'p> {
    pub fn new(
        policies: &'p [Arc<Policy>],
        target: &Target,
        totals: Totals,
        limit: Duration,
    ) -> Self {
        let shared = values::Variables::of_plan(target, totals);
        Self { policies, by_type: HashMap::new(), shared, deadline: Deadline::after(limit) }
    }

    /// The change is converted once, and only if some rule is for its type and action.
    pub fn evaluate(
        &mut self,
        change: &Change,
        causes: &dyn Fn(&Change) -> BTreeSet<Cause>,
    ) -> Vec<Caught<'p>> {
        let (actions, ty) = (actions_of(change), &change.address.resource.ty);
        let Some(&action) = actions.first() else { return Vec::new() };
        let rules = self.by_type.entry(ty.clone()).or_insert_with(|| {
            let all = self.policies.iter().flat_map(|it| it.rules.iter().map(|rule| (&**it, rule)));
            all.filter(|(_, rule)| rule.types.is_empty() || rule.types.is_match(&**ty)).collect()
        });
        let is_for = |rule: &Rule| actions.iter().any(|it| rule.actions.contains(it));
        let mut rules = rules.iter().filter(|(_, rule)| is_for(rule)).peekable();
        if rules.peek().is_none() {
            return Vec::new();
        }
        let own = values::Variables::of_change(change, action, &causes(change));
        let variables = values::Scope { own: &own, shared: &self.shared };
        let mut context = Context::with_env(expression::environment());
        context.set_variable_resolver(&variables);
        context.set_interrupt(&self.deadline);
        let mut caught = Vec::new();
        for &(policy, rule) in rules {
            let is_late = self.deadline.is_interrupted();
            let answer = if is_late { Some(Answer::OutOfTime) } else { rule.answer(&context) };
            let is_last = matches!(answer, Some(Answer::OutOfTime));
            caught.extend(answer.map(|answer| Caught { policy, rule, answer }));
            if is_last {
                break;
            }
        }
        caught
    }
}

/// What a change does to a managed object, and then what it does only to the state.
fn actions_of(change: &Change) -> Vec<ChangeAction> {
    let action = match change.action {
        _ if change.address.resource.mode != Mode::Managed => return Vec::new(),
        Action::Create => Some(ChangeAction::Create),
        Action::Update => Some(ChangeAction::Update),
        Action::DeleteThenCreate | Action::CreateThenDelete => Some(ChangeAction::Replace),
        Action::Delete => Some(ChangeAction::Delete),
        Action::Forget => Some(ChangeAction::Forget),
        Action::NoOp | Action::Read => None,
    };
    let import = change.import.as_ref().map(|_| ChangeAction::Import);
    let moved = change.moved_from.as_ref().map(|_| ChangeAction::Move);
    [action, import, moved].into_iter().flatten().collect()
}

/// Most of the crate's messages quote values, and a sensitive value may be among them.
fn describe(error: &ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => {
            format!("there is no key {key:?}; test for it with has() or in")
        }
        ExecutionError::NoSuchOverload(overload) if overload.function() == "_._" => {
            let ty = overload.argument_types().first().map_or("", |it| it.as_str());
            format!("it reads a field of a value of type {ty}")
        }
        ExecutionError::NoSuchOverload(_)
        | ExecutionError::UnexpectedType { .. }
        | ExecutionError::UndeclaredReference(_)
        | ExecutionError::InvalidArgumentCount { .. } => error.to_string(),
        ExecutionError::FunctionError { function, .. } => {
            format!("the function {function} does not accept its arguments")
        }
        ExecutionError::IndexOutOfBounds(_) => "an index is beyond the end of its list".into(),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
            "it divides by zero".into()
        }
        ExecutionError::Overflow(operator, ..) => format!("the operator {operator} overflows"),
        ExecutionError::UnsupportedBinaryOperator(operator, ..) => {
            format!("the operator {operator} does not take values of these types")
        }
        _ => "a value is not of the type that is needed".into(),
    }
}
