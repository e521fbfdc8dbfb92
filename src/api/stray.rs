//! Finds the fields of a manifest that its type does not have.

use serde_json::{Value, json};

/// The path of a field of `given` that was lost in reading it as `understood`. The API server would
/// refuse it, and to pass over it would mislead. An empty object counts if `empty_object_counts`.
pub fn stray_field(given: &Value, understood: &Value, empty_object_counts: bool) -> Option<String> {
    let is_empty = |it: &Value| {
        it.is_null() || *it == false || *it == json!([]) || *it == json!({}) && !empty_object_counts
    };
    let inside = |given, understood| stray_field(given, understood, empty_object_counts);
    match given {
        Value::Object(fields) => {
            fields.iter().find_map(|(name, field)| match understood.get(name) {
                Some(kept) => inside(field, kept).map(|rest| format!(".{name}{rest}")),
                None => (!is_empty(field)).then(|| format!(".{name}")),
            })
        }
        Value::Array(items) => (items.iter().enumerate()).find_map(|(at, item)| {
            inside(item, &understood[at]).map(|rest| format!("[{at}]{rest}"))
        }),
        _ => None,
    }
}
