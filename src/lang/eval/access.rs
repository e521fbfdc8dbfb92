//! Attributes, indexes and splats.

use super::Evaluation;
use crate::diag::{Diagnostic, Span};
use crate::lang::expr::Access;
use crate::value::{Kind, Marks, Refinements, Str, Type, Value, quote};

/// Past this many keys, looking for a near miss costs more than it helps.
const MAX_CANDIDATES: usize = 1000;

impl Evaluation<'_> {
    pub(super) fn access_all(&mut self, mut value: Value, accesses: &[Access]) -> Value {
        for access in accesses {
            value = match access {
                Access::Attr(name, span) => self.attribute(&value, name, span),
                Access::Index(key, span) => {
                    let key = self.eval(key);
                    self.index(&value, &key, span)
                }
                Access::Splat(each, span) => self.splat(&value, each, span),
            }
            .with_marks(value.marks());
        }
        value
    }

    fn attribute(&mut self, value: &Value, name: &Str, span: &Span) -> Value {
        if let Some(found) = value.get(name) {
            return found.clone();
        }
        let summary = || format!("Cannot read the attribute \"{name}\"");
        let detail = match (value.kind(), value.ty()) {
            (Kind::Null(_), _) => "The value is null.".into(),
            (_, Type::Dynamic) => return Value::DYNAMIC,
            (_, Type::Map(_) | Type::Object(_)) => {
                return self.entry(value, &name.clone().into(), span);
            }
            (_, ty) if ty.is_sequence() && ty.children().iter().any(Type::is_mapping) => format!(
                "The value is {}. Choose an element first, or take the attribute of each with \
                 `[*].{name}`.",
                ty.describe()
            ),
            (_, ty) => format!("The value is {}, which has no attributes.", ty.describe()),
        };
        self.error(span, summary(), detail)
    }

    fn index(&mut self, value: &Value, key: &Value, span: &Span) -> Value {
        // A known tuple or object is not asked for its type, which takes time to work out.
        let key_type = match value.kind() {
            Kind::Null(_) => return self.error(span, "Cannot index null", "The value is null."),
            Kind::Tuple(_) | Kind::List(_) | Kind::Unknown(Type::Tuple(_) | Type::List(_), _) => {
                Type::Number
            }
            Kind::Object(_) | Kind::Map(_) | Kind::Unknown(Type::Map(_), _) => Type::String,
            Kind::Unknown(Type::Dynamic | Type::Object(_), _) => Type::Dynamic,
            Kind::Set(_) | Kind::Unknown(Type::Set(_), _) => {
                let detail =
                    "A set's elements have no keys. Use `for`, or make it a list with tolist().";
                return self.error(span, "Cannot index a set", detail);
            }
            _ => {
                let summary = format!("Cannot index {}", value.ty().describe());
                return self.error(
                    span,
                    summary,
                    "Only a list, tuple, map or object has elements.",
                );
            }
        };
        let before = self.errors.len();
        let converted = self.require(key, &key_type, "index", span);
        if self.errors.len() > before || key_type.is_dynamic() || key.ty().is_dynamic() {
            return Value::DYNAMIC;
        }
        if converted.is_unknown() {
            return Value::unknown(value.ty().element().cloned().unwrap_or(Type::Dynamic));
        }
        let mut marks = key.marks();
        if matches!(value.kind(), Kind::Object(_)) {
            // Terraform does not let a sensitive key make an object's attribute sensitive.
            marks -= Marks::SENSITIVE;
        }
        match key_type {
            Type::Number => self.element(value, &converted, span),
            _ => self.entry(value, &converted, span),
        }
        .with_marks(marks)
    }

    /// The element of a list or tuple at a known number.
    fn element(&mut self, value: &Value, index: &Value, span: &Span) -> Value {
        let position = index.as_number().and_then(|number| number.as_usize());
        let found = match value.kind() {
            Kind::Unknown(Type::List(element), _) => Some(Value::unknown((**element).clone())),
            Kind::Unknown(ty, _) => {
                position.and_then(|at| ty.children().get(at)).cloned().map(Value::unknown)
            }
            _ => position.and_then(|at| value.children().get(at)).cloned(),
        };
        found.unwrap_or_else(|| {
            let summary = match self.may_show(index) {
                true => format!("There is no element {index}"),
                false => "There is no such element".into(),
            };
            let detail = match value.length().as_i64() {
                _ if position.is_none() => "An index is a whole number, counted from 0.".into(),
                Some(0) if self.may_show(value) => "The collection is empty.".into(),
                Some(length) if self.may_show(value) => {
                    format!("The last index is {}.", length - 1)
                }
                _ => "The index is past the end.".into(),
            };
            self.error(span, summary, detail)
        })
    }

    /// The element of a map or the attribute of an object with a known name.
    fn entry(&mut self, value: &Value, key: &Value, span: &Span) -> Value {
        let name = key.as_str().unwrap_or_default();
        let found = match value.kind() {
            Kind::Unknown(ty, _) => {
                ty.element().or(ty.attribute(name)).cloned().map(Value::unknown)
            }
            _ => value.get(name).cloned(),
        };
        if let Some(found) = found {
            return found;
        }
        let (what, known) = match value.kind() {
            Kind::Map(entries) => ("The map has no key", entries.keys()),
            Kind::Object(entries) => ("The object has no attribute", entries.keys()),
            _ => (
                "The object has no attribute",
                value.ty().as_object().map_or(&[][..], |it| it.names()),
            ),
        };
        if !self.may_show(key) {
            return self.error(span, format!("{what} of that name"), "");
        }
        let problem = Diagnostic::error(format!("{what} {}", quote(name))).at(span);
        let helps = !self.quiet && self.may_show(value) && known.len() <= MAX_CANDIDATES;
        self.fail(if helps { problem.suggest(name, known) } else { problem })
    }

    fn splat(&mut self, value: &Value, each: &[Access], span: &Span) -> Value {
        match value.kind() {
            Kind::Null(ty) if ty.is_sequence() => self.error(
                span,
                "Cannot apply a splat to null",
                format!("The {} is null.", ty.keyword()),
            ),
            Kind::Null(_) => Value::tuple([]),
            Kind::Unknown(Type::Dynamic, _) => Value::DYNAMIC,
            Kind::Unknown(Type::Tuple(types), _) => {
                let unknowns: Vec<_> = types.iter().cloned().map(Value::unknown).collect();
                Value::unknown_not_null(Value::tuple(self.map(&unknowns, each, span)).ty().clone())
            }
            Kind::Unknown(Type::List(element) | Type::Set(element), _) => {
                let ty = Type::list(self.type_after(element, each));
                Value::refined(ty, Refinements { not_null: true, ..value.refinements() })
            }
            Kind::List(items) | Kind::Set(items) if items.is_empty() => {
                Value::list(self.type_after(&value.ty().children()[0], each), [])
            }
            Kind::List(items) | Kind::Set(items) => {
                let results = Value::tuple(self.map(items, each, span));
                results.convert(&Type::list(Type::Dynamic)).unwrap_or(results)
            }
            Kind::Tuple(items) => Value::tuple(self.map(items, each, span)),
            _ => {
                // A lone value counts as one element, or as none if it turns out null.
                let result = Value::tuple(self.map(std::slice::from_ref(value), each, span));
                if value.is_not_null() { result } else { Value::DYNAMIC }
            }
        }
    }

    fn type_after(&mut self, element: &Type, each: &[Access]) -> Type {
        self.access_all(Value::unknown(element.clone()), each).ty().clone()
    }

    fn map(&mut self, items: &[Value], each: &[Access], span: &Span) -> Vec<Value> {
        if !self.budget.spend(items.len(), span) {
            return Vec::new();
        }
        let before = self.errors.len();
        let access = |item: &Value| {
            let result = self.access_all(item.clone(), each);
            self.errors.truncate(before + 1);
            result
        };
        items.iter().map(access).collect()
    }
}
