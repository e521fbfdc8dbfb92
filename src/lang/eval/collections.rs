//! Tuples, objects and `for`.

use std::collections::BTreeMap;

use super::Evaluation;
use crate::lang::Expr;
use crate::lang::expr::{For, Form, Loop};
use crate::value::{Kind, Marks, Str, Type, Value, quote};

/// What is true of a collection being built, apart from its elements.
pub(super) struct Outcome {
    /// Whether it is certain which elements there are.
    pub known: bool,
    pub marks: Marks,
}

impl Outcome {
    fn new() -> Self {
        Self { known: true, marks: Marks::empty() }
    }

    /// Takes in something that decides which elements there are.
    fn depends_on(&mut self, value: &Value) {
        self.known &= value.is_known();
        self.marks |= value.marks();
    }

    fn finish(self, build: impl FnOnce() -> Value) -> Value {
        if self.known { build() } else { Value::DYNAMIC }.with_marks(self.marks)
    }
}

impl Evaluation<'_> {
    pub(super) fn eval_each(&mut self, exprs: &[Expr]) -> Vec<Value> {
        exprs.iter().map(|expr| self.eval_held(expr)).collect()
    }

    /// Evaluates a part of a larger value.
    fn eval_held(&mut self, expr: &Expr) -> Value {
        let value = self.eval(expr);
        self.budget.hold(value.size(), expr.span());
        value
    }

    pub(super) fn object(&mut self, items: &[(Expr, Expr)], unique: bool) -> Value {
        let mut outcome = Outcome::new();
        let mut entries = BTreeMap::new();
        for (key_expr, value) in items {
            let key = self.object_key(key_expr);
            let value = self.eval_held(value);
            outcome.depends_on(&key);
            let Some(name) = key.as_shared_str() else { continue };
            if entries.insert(name.clone(), value).is_some() && unique {
                self.repeated_key(&key, key_expr, "Remove one of the two.");
            }
        }
        outcome.finish(|| Value::object(entries))
    }

    fn object_key(&mut self, key: &Expr) -> Value {
        if matches!(key.form(), Form::Variable { .. }) && key.as_traversal().is_some() {
            let detail = "Put it in parentheses if it is a reference, or in quotes if it is text.";
            return self.error(key.span(), "This key could mean two things", detail);
        }
        self.eval_required(key, &Type::String, "key")
    }

    fn repeated_key(&mut self, key: &Value, expr: &Expr, advice: &str) {
        let summary = match key.as_str().filter(|_| self.may_show(key)) {
            Some(key) => format!("The key {} comes up twice", quote(key)),
            None => "A key comes up twice".into(),
        };
        self.error(expr.span(), summary, advice);
    }

    pub(super) fn for_expr(&mut self, it: &For) -> Value {
        let (mut items, mut ran) = (Vec::new(), false);
        let mut groups = BTreeMap::<Str, Vec<Value>>::new();
        let outcome = self.for_each(&it.over, |run, outcome| {
            ran = true;
            if let Some(condition) = &it.condition {
                let condition = run.eval_required(condition, &Type::Bool, "condition");
                outcome.depends_on(&condition);
                if condition.as_bool() != Some(true) {
                    return;
                }
            }
            let Some(key_expr) = &it.key else { return items.push(run.eval_held(&it.value)) };
            let key = run.eval_required(key_expr, &Type::String, "key");
            outcome.depends_on(&key);
            let Some(name) = key.as_shared_str() else { return };
            run.budget.hold(name.len(), key_expr.span());
            let group = groups.entry(name.clone()).or_default();
            group.push(run.eval_held(&it.value));
            if group.len() > 1 && !it.grouped {
                let advice = "Make the keys differ, or put `...` after the value to group by key.";
                run.repeated_key(&key, key_expr, advice);
            }
        });
        if let Some(condition) = it.condition.as_ref().filter(|_| !ran) {
            self.check_unused_condition(&it.over, condition);
        }
        let entry = |(key, mut group): (Str, Vec<Value>)| {
            (key, if it.grouped { Value::tuple(group) } else { group.swap_remove(0) })
        };
        outcome.finish(|| match it.key {
            Some(_) => Value::object(groups.into_iter().map(entry)),
            None => Value::tuple(items),
        })
    }

    /// A condition that can never work is a mistake even while there is nothing to filter.
    fn check_unused_condition(&mut self, over: &Loop, condition: &Expr) {
        let outer = self.bindings.len();
        let names = over.key.iter().chain([&over.value]);
        self.bindings.extend(names.map(|name| (name.clone(), Value::DYNAMIC)));
        self.eval_required(condition, &Type::Bool, "condition");
        self.bindings.truncate(outer);
    }

    /// Runs `body` with the loop's names bound to each element in turn.
    pub(super) fn for_each(
        &mut self,
        over: &Loop,
        mut body: impl FnMut(&mut Self, &mut Outcome),
    ) -> Outcome {
        let collection = self.iterable(&over.collection);
        let mut outcome = Outcome::new();
        outcome.depends_on(&collection);
        let (was_veiled, outer, before) = (self.veiled, self.bindings.len(), self.errors.len());
        self.veiled |= collection.marks().hides();
        let mut first_failure = None;
        for (at, element) in collection.children().iter().enumerate() {
            if !self.step(over.collection.span()) {
                break;
            }
            if let Some(name) = &over.key {
                let key = match collection.kind() {
                    Kind::Map(entries) | Kind::Object(entries) => entries.keys()[at].clone().into(),
                    Kind::Set(_) => element.clone(),
                    _ => at.into(),
                };
                self.bindings.push((name.clone(), key));
            }
            self.bindings.push((over.value.clone(), element.clone()));
            body(self, &mut outcome);
            self.bindings.truncate(outer);
            // A mistake in the body is one mistake, however many elements meet it.
            if self.errors.len() > before {
                self.errors.truncate(*first_failure.get_or_insert(self.errors.len()));
            }
        }
        self.veiled = was_veiled;
        outcome
    }

    fn iterable(&mut self, expr: &Expr) -> Value {
        let value = self.eval(expr);
        let found = match value.kind() {
            Kind::Null(_) => "null".into(),
            Kind::Bool(_) | Kind::Number(_) | Kind::String(_) => value.ty().describe(),
            Kind::Unknown(ty, _) if ty.is_primitive() => ty.describe(),
            _ => return value,
        };
        let detail = "`for` takes a list, set, tuple, map or object.";
        self.error(expr.span(), format!("Cannot iterate over {found}"), detail)
    }
}
