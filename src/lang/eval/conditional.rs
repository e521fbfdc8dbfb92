//! `condition ? then : otherwise`. Both branches are evaluated, for their types and marks.

use super::{Evaluation, sentence};
use crate::lang::Expr;
use crate::value::{Bound, Number, Path, Refinements, Step, Type, Value, unify};

impl Evaluation<'_> {
    pub(super) fn conditional(&mut self, condition: &Expr, then: &Expr, otherwise: &Expr) -> Value {
        let condition = self.eval_required(condition, &Type::Bool, "condition");
        let choice = condition.as_bool();
        let a = self.branch(choice == Some(true), |it| it.eval(then));
        let b = self.branch(choice == Some(false), |it| it.eval(otherwise));
        let marks = condition.marks() | a.marks() | b.marks();
        let Some(ty) = result_type(&a, &b) else {
            let shown = !self.veiled && !(a.deep_marks() | b.deep_marks()).hides();
            let detail = describe_clash(a.ty(), b.ty(), shown.then(Path::root));
            let span = then.span().to(otherwise.span());
            return self.error(&span, "The two results have no type in common", detail);
        };
        let (chosen, expr) = match choice {
            Some(true) => (a, then),
            Some(false) => (b, otherwise),
            None => return either(ty, &a, &b).with_marks(marks),
        };
        let converted = chosen.convert(&ty).unwrap_or_else(|error| {
            self.error(expr.span(), "The result does not fit the other's type", sentence(&error))
        });
        converted.with_marks(marks)
    }

    /// Only the branch that is taken may fail.
    pub(super) fn branch(&mut self, taken: bool, part: impl FnOnce(&mut Self) -> Value) -> Value {
        if taken { part(self) } else { self.quietly(part).0 }
    }
}

fn result_type(a: &Value, b: &Value) -> Option<Type> {
    match (a.ty(), b.ty()) {
        (_, other) if *a == Value::NULL => Some(other.clone()),
        (other, _) if *b == Value::NULL => Some(other.clone()),
        (Type::Dynamic, _) | (_, Type::Dynamic) => Some(Type::Dynamic),
        (a, b) => unify(&[a.clone(), b.clone()]),
    }
}

/// An unknown that will be `a` or `b`, with what is true of both.
fn either(ty: Type, a: &Value, b: &Value) -> Value {
    if a.is_null() && b.is_null() {
        return Value::null(ty);
    }
    let mut facts =
        Refinements { not_null: a.is_not_null() && b.is_not_null(), ..Default::default() };
    if a.ty() == b.ty() {
        let (a, b) = (a.refinements(), b.refinements());
        let wider = |a: Option<Bound>, b: Option<Bound>, pick: fn(Number, Number) -> Number| {
            a.zip(b).and_then(|(a, b)| Bound::inclusive(pick(a.value, b.value)))
        };
        facts.min = wider(a.min, b.min, Ord::min);
        facts.max = wider(a.max, b.max, Ord::max);
        facts.min_len = a.min_len.min(b.min_len);
        facts.max_len = a.max_len.zip(b.max_len).map(|(a, b)| a.max(b));
    }
    Value::refined(ty, facts)
}

/// Names the innermost place where the types part ways. With no `path`, it names no attribute.
fn describe_clash(a: &Type, b: &Type, path: Option<Path>) -> String {
    let at = path.as_ref().filter(|it| !it.is_empty()).map(|it| format!(" at {it}"));
    let at = at.unwrap_or_default();
    let step = |index: usize| match a.as_object() {
        Some(object) => Step::Attr(object.names()[index].clone()),
        None => Step::Index(index),
    };
    if a.keyword() != b.keyword() || a.is_collection() {
        return format!("The first is {}{at}, and the second {}.", a.describe(), b.describe());
    }
    if let Some((a, b)) = a.as_object().zip(b.as_object()) {
        let lacked_by = |all: &[_], some: &[_]| all.iter().find(|it| !some.contains(*it)).cloned();
        if let Some(name) =
            lacked_by(a.names(), b.names()).or_else(|| lacked_by(b.names(), a.names()))
        {
            let which = if path.is_some() {
                format!("the attribute \"{name}\"")
            } else {
                "some attribute".into()
            };
            return format!(
                "Only one of the objects{at} has {which}, and their attributes do not all have \
                 one type, as a map's would."
            );
        }
    }
    let (first, second) = (a.children(), b.children());
    let clashes = |at: &usize| unify(&[first[*at].clone(), second[*at].clone()]).is_none();
    match (0..first.len()).filter(|_| first.len() == second.len()).find(clashes) {
        Some(at) => describe_clash(&first[at], &second[at], path.map(|path| path.join(step(at)))),
        None => format!(
            "The tuples{at} differ in length, and their elements do not all have one type, as a \
             list's would."
        ),
    }
}
