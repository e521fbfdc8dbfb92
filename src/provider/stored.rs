//! An object as a state file has it, and what is done to it before a provider sees it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use super::Schema;
use crate::diag::Diagnostic;
use crate::value::Type;

#[derive(Clone, Copy, Debug)]
pub struct Stored<'a> {
    pub schema_version: u64,
    /// The text of `attributes`. Empty if there is only `attributes_flat`.
    pub json: &'a str,
    pub flat: Option<&'a BTreeMap<String, String>>,
}

impl<'a> Stored<'a> {
    pub(super) fn check_version(&self, ty: &str, schema: &Schema) -> Result<(), Diagnostic> {
        if self.schema_version <= schema.version {
            return Ok(());
        }
        Err(written_by_newer("schema", ty, self.schema_version, schema.version))
    }

    /// The JSON to upgrade. Providers drop attributes without raising the version, and some then
    /// refuse a state that still has them.
    pub(super) fn json_for(&self, schema: &Schema) -> Cow<'a, str> {
        let current = self.schema_version == schema.version;
        match current.then(|| pruned(self.json, schema.block.implied_type())).flatten() {
            Some(json) => Cow::Owned(json.get().to_owned()),
            None => Cow::Borrowed(self.json),
        }
    }
}

/// `what` is the kind of version: that of the schema, or that of the identity.
pub(super) fn written_by_newer(what: &str, ty: &str, stored: u64, known: u64) -> Diagnostic {
    Diagnostic::error("The state was written by a newer provider").detail(format!(
        "This {ty} is stored in {what} version {stored}, and the installed provider knows only up \
         to {known}. Install the provider version that wrote it, or a later one."
    ))
}

/// `json` without the attributes that `ty` lacks, if it has any. Numbers keep their digits.
fn pruned(json: &str, ty: &Type) -> Option<Box<RawValue>> {
    let prune = |part: &mut Cow<'_, RawValue>, ty| {
        pruned(part.get(), ty).map(|smaller| *part = Cow::Owned(smaller)).is_some()
    };
    if ty.as_object().is_none() && ty.element().is_none_or(Type::is_primitive) {
        return None;
    }
    let mut changed = false;
    if ty.is_sequence() {
        let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        let mut items: Vec<_> = items.into_iter().map(Cow::Borrowed).collect();
        for item in &mut items {
            changed |= prune(item, ty.element()?);
        }
        return changed.then(|| to_raw_value(&items).ok())?;
    }
    let entries: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
    let mut kept = BTreeMap::new();
    for (name, part) in entries {
        let mut part = Cow::Borrowed(part);
        match ty.element().or_else(|| ty.attribute(&name)) {
            Some(ty) => {
                changed |= prune(&mut part, ty);
                kept.insert(name, part);
            }
            None => changed = true,
        }
    }
    changed.then(|| to_raw_value(&kept).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_that_the_schema_lost_are_dropped_at_any_depth() {
        let rule = Type::object([("port", Type::Number)]);
        let ty = Type::object([("rule", Type::list(rule)), ("any", Type::Dynamic)]);
        let prune = |json| pruned(json, &ty).map(|json| json.get().to_owned());
        assert_eq!(prune(r#"{"any":{"value":1,"type":"number"},"rule":null}"#), None);
        assert_eq!(
            prune(r#"{"old":1,"rule":[{"port":1.00000000000000000000001,"old":2}]}"#).unwrap(),
            r#"{"rule":[{"port":1.00000000000000000000001}]}"#
        );
    }
}
