//! Values as the text of a configuration, and the loose values that edits are worked out with.

use crate::diag::Source;
use crate::engine::difference::alike;
use crate::engine::render::hcl::{aligned, enclosed};
use crate::value::{Step, Str, Value, is_identifier, quote};

/// A collection that is longer than this is written on several lines.
const MAX_LINE: usize = 72;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Native,
    /// JSON whose strings are templates, as in a resource.
    JsonTemplates,
    /// JSON whose strings are plain text, as in a variable's default or a file of variables.
    JsonText,
}

impl Syntax {
    pub fn of(source: &Source, is_constant: bool) -> Self {
        match (source.name.ends_with(".json"), is_constant) {
            (false, _) => Self::Native,
            (true, false) => Self::JsonTemplates,
            (true, true) => Self::JsonText,
        }
    }

    /// Every string stays text, even if it has `${` or `%{` in it.
    pub fn value(self, value: &Value) -> String {
        let line = self.on_one_line(value);
        if self != Self::Native || line.len() <= MAX_LINE || value.children().is_empty() {
            return line;
        }
        let Some(entries) = value.as_entries() else {
            let items = value.children().iter().map(|it| self.value(it) + ",");
            return enclosed("[", &Vec::from_iter(items), "]");
        };
        let entries =
            Vec::from_iter(entries.iter().map(|(key, it)| (self.key(key), self.value(it))));
        enclosed("{", &assignments(&entries), "}")
    }

    pub fn key(self, key: &str) -> String {
        let is_bare = self == Self::Native && is_identifier(key) && key != "for";
        if is_bare { key.to_owned() } else { self.string(key) }
    }

    pub fn on_one_line(self, value: &Value) -> String {
        let (sign, pad) = if self == Self::Native { (" =", " ") } else { (":", "") };
        if let Some(text) = value.as_str() {
            self.string(text)
        } else if let Some(items) = value.as_items() {
            format!("[{}]", Vec::from_iter(items.iter().map(|it| self.on_one_line(it))).join(", "))
        } else if let Some(entries) = value.as_entries().filter(|it| !it.is_empty()) {
            let entry =
                |(key, it): (&Str, _)| format!("{}{sign} {}", self.key(key), self.on_one_line(it));
            format!("{{{pad}{}{pad}}}", Vec::from_iter(entries.iter().map(entry)).join(", "))
        } else {
            value.to_string()
        }
    }

    fn string(self, text: &str) -> String {
        match self {
            Self::Native => quote(text),
            Self::JsonTemplates => {
                Self::JsonText.string(&text.replace("${", "$${").replace("%{", "%%{"))
            }
            Self::JsonText => serde_json::Value::from(text).to_string(),
        }
    }
}

/// Lines of `key = value`. As in `tofu fmt`, a value of several lines is not aligned with others.
pub(super) fn assignments(entries: &[(String, String)]) -> Vec<String> {
    let runs = entries.chunk_by(|a, b| !a.1.contains('\n') && !b.1.contains('\n'));
    runs.flat_map(|run| aligned(run.iter().cloned())).collect()
}

/// `whole` with `part` at `path`. A null `part` takes the key or the element out.
pub(super) fn put(whole: &Value, path: &[Step], part: &Value) -> Option<Value> {
    let Some((step, rest)) = path.split_first() else { return Some(part.clone()) };
    let inner = put(whole.child(step).unwrap_or(&Value::NULL), rest, part)?;
    let inner = (!inner.is_null()).then_some(inner);
    match step {
        Step::Index(index) => {
            let mut items = whole.as_items().filter(|it| *index < it.len())?.to_vec();
            items.splice(*index..=*index, inner);
            Some(Value::tuple(items))
        }
        Step::Attr(name) | Step::Key(name) if whole.is_null() || whole.as_entries().is_some() => {
            let others = whole.as_entries().into_iter().flatten().filter(|(key, _)| *key != name);
            let others = others.map(|(key, it)| (key.clone(), it.clone()));
            Some(Value::object(others.chain(inner.map(|it| (name.clone(), it)))))
        }
        Step::Attr(_) | Step::Key(_) => None,
    }
}

/// Whether a provider would take the two for the same, whatever their types and their order.
pub(super) fn is_close(one: &Value, other: &Value) -> bool {
    let is_zero = |it: &Value| it.as_bool() == Some(false) || it.as_i64() == Some(0);
    let covers = |a: &[Value], b: &[Value]| a.iter().all(|a| b.iter().any(|b| is_close(a, b)));
    let has_parts_of = |a: &Value, b: &Value| {
        a.steps().all(|(step, it)| is_close(it, b.child(&step).unwrap_or(&Value::NULL)))
    };
    if alike(one, other) || one.is_null() && is_zero(other) || other.is_null() && is_zero(one) {
        true
    } else if let Some((a, b)) = one.as_items().zip(other.as_items()) {
        covers(a, b) && covers(b, a)
    } else if one.as_entries().is_some() && other.as_entries().is_some() {
        has_parts_of(one, other) && has_parts_of(other, one)
    } else {
        one.ty().is_primitive() && other.convert(one.ty()).is_ok_and(|it| it.same_as(one))
    }
}

/// `wanted` in the type of the literal that it replaces, if nothing is lost by that.
pub(super) fn typed_like(wanted: &Value, old: &Value) -> Value {
    let is_same = |it: &Value| it.convert(wanted.ty()).is_ok_and(|back| back.same_as(wanted));
    let converted = old.ty().is_primitive().then(|| wanted.convert(old.ty()).ok()).flatten();
    converted.filter(is_same).unwrap_or_else(|| wanted.clone())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lang::parse_expression;

    #[test]
    fn a_value_reads_back_as_the_same_text() {
        for text in ["${file(\"x\")}", "%{ if a }", "$${a}", "$$${a}", "a\\", "한글\r\n\u{1b}", "$"]
        {
            let value = Value::object([(text, Value::string(text)), ("for", Value::tuple([]))]);
            let written = Source::new("test", Syntax::Native.value(&value));
            let read = parse_expression(&written).unwrap().constant().unwrap();
            assert!(read.same_as(&value), "{}", written.text);
        }
        assert_eq!(Syntax::JsonTemplates.value(&"${a} %{b}".into()), r#""$${a} %%{b}""#);
        assert_eq!(Syntax::JsonText.value(&"${a}".into()), r#""${a}""#);
    }
}
