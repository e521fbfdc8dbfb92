//! Which piece of an expression makes one part of its value, and what that piece refers to.

use super::expr::{Access, Call, Form};
use super::{Body, Evaluator, Expr, Subject};
use crate::addr::Name;
use crate::diag::Diagnostics;
use crate::value::{Step, Value};

/// These functions give their argument's parts back under the same names or indexes.
const KEEP_PARTS: [&str; 5] = ["nonsensitive", "sensitive", "tolist", "tomap", "merge"];

pub struct Part {
    /// The smallest piece of the expression that is known to make the part.
    pub expr: Expr,
    /// The conditions and keys that chose this piece among others.
    pub choices: Vec<Expr>,
    /// What the piece refers to, each with the path to what it takes from there.
    pub sources: Vec<(Subject, Vec<Step>)>,
}

impl Expr {
    /// Follows `path` into the expression, as far as its syntax shows the way.
    pub fn part(&self, mut path: &[Step], evaluator: &Evaluator<'_>) -> Part {
        let (mut expr, mut choices) = (self.clone(), Vec::new());
        while let Some((inner, rest)) = expr.inner(path, evaluator, &mut choices) {
            (expr, path) = (inner, rest);
        }
        let sources = match expr.passed_on(path, evaluator, &mut choices) {
            Some(source) => vec![source],
            None => {
                let references = expr.references(&mut Diagnostics::new()).into_iter();
                references.map(|it| (it.subject, it.steps)).collect()
            }
        };
        Part { expr, choices, sources }
    }

    /// The piece one level down that makes the part at `path`, and the path within that piece.
    fn inner<'p>(
        &self,
        path: &'p [Step],
        evaluator: &Evaluator<'_>,
        choices: &mut Vec<Self>,
    ) -> Option<(Self, &'p [Step])> {
        let value = |expr: &Self| evaluator.eval(expr).ok();
        let (inner, rest) = match (self.form(), path) {
            (Form::Parenthesised(inner) | Form::JsonString { template: Ok(inner), .. }, _) => {
                (inner, path)
            }
            (Form::Conditional { condition, then, otherwise }, _) => {
                let taken = if value(condition)?.as_bool()? { then } else { otherwise };
                choices.push(condition.clone());
                (taken, path)
            }
            (Form::Tuple(items), [Step::Index(index), rest @ ..]) => (items.get(*index)?, rest),
            (Form::Object(items) | Form::JsonObject(items), [step, rest @ ..]) => {
                let name = step.name()?;
                let is_named = |key| value(key).is_some_and(|it| it.as_shared_str() == Some(name));
                (&items.iter().rfind(|(key, _)| is_named(key))?.1, rest)
            }
            (Form::Call(Call { name, args, expand: false, .. }), [step, ..])
                if KEEP_PARTS.contains(&&**name) =>
            {
                let has_part = |it: Value| it.is_unknown() || it.child(step).is_some();
                (args.iter().rfind(|argument| value(argument).is_some_and(has_part))?, path)
            }
            _ => return None,
        };
        Some((inner.clone(), rest))
    }

    /// The subject and the path within it, if the expression only passes on a part of its value.
    fn passed_on(
        &self,
        path: &[Step],
        evaluator: &Evaluator<'_>,
        choices: &mut Vec<Self>,
    ) -> Option<(Subject, Vec<Step>)> {
        let Form::Variable { name, accesses, reference: Ok(reference) } = self.form() else {
            return None;
        };
        let step = |access: &Access| match access {
            Access::Index(key, _) => {
                let value = evaluator.eval(key).ok()?;
                choices.push(key.clone());
                let index = || value.as_number()?.as_usize().map(Step::Index);
                value.as_shared_str().cloned().map(Step::Key).or_else(index)
            }
            other => other.as_step(),
        };
        let steps = accesses[reference.subject.steps_taken(name)..].iter().map(step);
        let steps: Vec<_> = steps.collect::<Option<_>>()?;
        Some((reference.subject.clone(), [&steps, path].concat()))
    }
}

impl Body {
    /// Every argument in the body and its blocks, each with the names that lead to it. A `dynamic`
    /// block goes by the name of the blocks that it makes, and its `for_each` by that name alone.
    pub fn arguments(&self) -> Vec<(Vec<Name>, Expr)> {
        let (mut found, mut pending) = (Vec::new(), vec![(Vec::new(), self.clone(), false)]);
        while let Some((above, body, is_dynamic)) = pending.pop() {
            let content = body.content(|_| None, &mut Diagnostics::new());
            let names = |name: &Name| match is_dynamic {
                true => above.clone(),
                false => above.iter().chain([name]).cloned().collect(),
            };
            found.extend(content.attributes.into_iter().map(|it| (names(&it.name), it.expr)));
            pending.extend(content.blocks.into_iter().rev().map(|block| {
                match (&*block.ty, block.labels.as_slice()) {
                    ("dynamic", [label]) => (names(&label.text), block.body, true),
                    _ => (names(&block.ty), block.body, false),
                }
            }));
        }
        found
    }
}
