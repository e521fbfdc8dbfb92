//! Where two values of one object differ, leaving out the differences that no person has made.

use std::collections::BTreeSet;

use super::Drift;
use crate::value::{Kind, Path, Step, Value};

/// The deepest places at which two values are not [`alike`].
pub fn differences(before: &Value, after: &Value) -> Vec<Path> {
    let mut found = Vec::new();
    collect(before, after, &mut Path::root(), &mut found);
    found
}

/// Providers swap null and empty at will, so the two count as the same.
pub fn alike(one: &Value, other: &Value) -> bool {
    one.same_as(other) || is_blank(one) && is_blank(other)
}

/// The part of `value` at `path`. It is null if there is none, and unknown inside an unknown value.
pub fn part_of(value: &Value, path: &[Step]) -> Value {
    path.iter().fold(value.clone(), |whole, step| {
        let absent = if whole.is_unknown() { Value::DYNAMIC } else { Value::NULL };
        whole.child(step).cloned().unwrap_or(absent).with_marks(whole.marks())
    })
}

impl Drift {
    /// Where somebody has changed the object. For an object that has gone, that is its top.
    pub fn changed_paths(&self) -> Vec<Path> {
        if self.after.is_null() {
            return vec![Path::root()];
        }
        let mut paths = differences(&self.before, &self.after);
        paths.retain(|path| {
            !is_filled_in(&part_of(&self.before, path), &part_of(&self.after, path))
                && !self.is_default_tag(path)
        });
        paths
    }

    /// The object as it was stored, with only the changes that somebody has made.
    pub fn as_changed(&self) -> Value {
        self.changed_paths().iter().fold(self.before.clone(), |value, path| {
            // A key that has come or gone is taken over together with the map that holds it.
            let mut ways = (0..=path.len()).rev().map(|end| &path[..end]);
            let taken = ways.find_map(|way| value.with_part(way, self.after.at(way)?.clone()));
            taken.unwrap_or(value)
        })
    }

    /// After an edit to `default_tags`, the AWS provider reads an old default as one of `tags`. It
    /// has been in `tags_all` all along.
    fn is_default_tag(&self, path: &[Step]) -> bool {
        let [top, key] = path else { return false };
        let tag = |object: &Value| object.get("tags_all")?.child(key).cloned();
        top.name().is_some_and(|name| &**name == "tags")
            && tag(&self.before).zip(tag(&self.after)).is_some_and(|(old, new)| old.same_as(&new))
    }
}

fn collect(before: &Value, after: &Value, path: &mut Path, found: &mut Vec<Path>) {
    if alike(before, after) {
        return;
    }
    let is_keyed = |value: &Value| value.as_entries().is_some() || value.is_null();
    let steps: Vec<Step> = match (before.kind(), after.kind()) {
        (Kind::List(old), Kind::List(new)) if old.len() == new.len() => {
            (0..old.len()).map(Step::Index).collect()
        }
        _ if is_keyed(before) && is_keyed(after) => {
            let entries = [before, after].into_iter().filter_map(Value::as_entries);
            let keys: BTreeSet<_> = entries.flat_map(|it| it.keys().iter().cloned()).collect();
            keys.into_iter().map(Step::Key).collect()
        }
        _ => return found.push(path.clone()),
    };
    for step in steps {
        let [before, after] =
            [before, after].map(|it| it.child(&step).cloned().unwrap_or(Value::NULL));
        path.push(step);
        collect(&before, &after, path, found);
        path.pop();
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value.as_str() == Some("")
        || value.as_items().is_some_and(<[Value]>::is_empty)
        || value.as_entries().is_some_and(|entries| entries.is_empty())
}

/// Whether a provider has only read what was left unset back as empty, false or zero.
fn is_filled_in(stored: &Value, found: &Value) -> bool {
    let (old, new) = (stored.children(), found.children());
    let is_zero = found.as_bool() == Some(false) || found.as_i64() == Some(0);
    match stored.kind() {
        _ if alike(stored, found) => true,
        Kind::Null(_) => is_zero,
        _ if old.is_empty() || old.len() != new.len() => false,
        Kind::Set(_) => {
            old.iter().all(|old| new.iter().any(|new| is_filled_in(old, new)))
                && new.iter().all(|new| old.iter().any(|old| is_filled_in(old, new)))
        }
        _ => stored
            .steps()
            .all(|(step, old)| found.child(&step).is_some_and(|it| is_filled_in(old, it))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::addr::{Provider, ProviderConfig};
    use crate::value::json::{decode_plain, encode_plain};

    /// Returns the changed paths, and the object with only those changes.
    fn check(stored: &str, found: &str) -> (String, String) {
        let drift = Drift {
            address: "a.b".parse().unwrap(),
            moved_from: None,
            provider: ProviderConfig::default_for(Provider::builtin()),
            before: decode_plain(stored).unwrap(),
            after: decode_plain(found).unwrap(),
        };
        (format!("{:?}", drift.changed_paths()), encode_plain(&drift.as_changed()).unwrap())
    }

    #[test]
    fn what_a_provider_fills_in_is_no_change() {
        let stored = r#"{"on":null,"port":null,"rules":[{"to":null}],"size":1,"tags":null}"#;
        let found = r#"{"on":false,"port":0,"rules":[{"to":[]}],"size":2,"tags":{}}"#;
        assert_eq!(check(stored, found), (r#"[["size"]]"#.into(), stored.replace('1', "2")));
    }

    #[test]
    fn a_tag_counts_unless_it_is_an_old_default() {
        let stored = r#"{"tags":null,"tags_all":{"Team":"a"}}"#;
        let old_default = r#"{"tags":{"Team":"a"},"tags_all":{"Team":"a"}}"#;
        assert_eq!(check(stored, old_default), ("[]".into(), stored.into()));
        let by_hand = r#"{"tags":{"Team":"b"},"tags_all":{"Team":"b"}}"#;
        assert_eq!(check(stored, by_hand).1, by_hand);
    }
}
