//! Terraform's JSON plan in a form that anybody may read who may read the plan's text.
//!
//! A hidden value becomes the string `(sensitive)`. The prior state is left out, and so are the
//! constants of provider blocks but for `region`, because nothing marks a key that is written there.

use std::collections::BTreeSet;
use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};

use super::masking::{SecretPlaces, mark_copies, mark_stored};
use super::redact::{MASK, Redactor};
use crate::config::Config;
use crate::diag::Diagnostic;
use crate::engine::Plan;
use crate::engine::render::plan_json;
use crate::value::{Marks, Value, json};

/// The most that a stored plan is unpacked to.
const MAX_UNPACKED: u64 = 1 << 30;

/// `secret_outputs` names the outputs whose stored values are from a Secret.
pub fn masked(
    mut plan: Plan,
    config: &Config,
    places: &SecretPlaces,
    secret_outputs: &BTreeSet<String>,
    redactor: &Redactor,
) -> Result<String, Diagnostic> {
    let redactor = mark_stored(&mut plan, places, secret_outputs, redactor);
    redactor.add_state(&std::mem::take(&mut plan.prior));
    for (name, value) in &mut plan.variables {
        if config.root().variables.get(name).is_some_and(|it| it.sensitive) {
            *value = value.clone().with_marks(Marks::SENSITIVE);
        }
    }
    let values: Vec<_> = (plan.changes.iter_mut().flat_map(|it| [&mut it.before, &mut it.after]))
        .chain(plan.drift.iter_mut().flat_map(|it| [&mut it.before, &mut it.after]))
        .chain(plan.outputs.values_mut().flat_map(|it| [&mut it.before, &mut it.after]))
        .chain(plan.variables.values_mut())
        .collect();
    values.iter().for_each(|value| redactor.add_value(value, Marks::empty()));
    values.into_iter().for_each(|value| *value = hide(value, &redactor));
    let unwritable = |why: String| Diagnostic::error(format!("Cannot write the JSON plan: {why}"));
    let document = json::decode_plain(&plan_json(&plan, config)?);
    let document = document.map_err(|why| unwritable(why.to_string()))?;
    json::encode_plain(&scrub("", &document, &redactor, false))
        .map_err(|why| unwritable(why.to_string()))
}

/// The form in which a run's ConfigMaps hold the plan.
pub fn pack(json: &str) -> String {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    let packed = packer.write_all(json.as_bytes()).and_then(|()| packer.finish());
    BASE64_STANDARD.encode(packed.expect("writing to memory cannot fail"))
}

pub fn unpack(packed: &str) -> Result<String, String> {
    let (bytes, mut json) = (BASE64_STANDARD.decode(packed), String::new());
    let bytes = bytes.map_err(|why| why.to_string())?;
    let read = GzDecoder::new(&bytes[..]).take(MAX_UNPACKED).read_to_string(&mut json);
    read.map(|_| json).map_err(|why| why.to_string())
}

/// Replaces what is marked, and copies of that. The marks stay, for `after_sensitive` and its like.
fn hide(value: &Value, redactor: &Redactor) -> Value {
    fn replace(value: &Value) -> Value {
        match value.as_entries() {
            _ if value.is_null() || value.is_unknown() || !value.deep_marks().hides() => {
                value.clone()
            }
            _ if value.marks().hides() => Value::string(MASK).with_marks(value.marks()),
            Some(entries) => {
                Value::object(entries.iter().map(|(key, it)| (key.clone(), replace(it))))
            }
            None => Value::tuple(value.children().iter().map(replace)),
        }
    }
    replace(&if redactor.is_empty() { value.clone() } else { mark_copies(value, redactor) })
}

/// Masks what has no marks in the `value` of the field `name`: addresses, ids and the configuration.
fn scrub(name: &str, value: &Value, redactor: &Redactor, hides_constants: bool) -> Value {
    if let Some(entries) = value.as_entries() {
        let is_sensitive =
            entries.iter().any(|(key, it)| &**key == "sensitive" && it.as_bool() == Some(true));
        let hides_constants = (hides_constants || name == "provider_config") && name != "region";
        return Value::object(entries.iter().map(|(key, it)| {
            let shown = match &**key {
                "default" if is_sensitive => Value::string(MASK),
                "constant_value" if hides_constants => Value::string(MASK),
                "constant_value" | "default" | "index" => hide(it, redactor),
                _ => it.clone(),
            };
            let is_secret_output = is_sensitive && &**key == "expression";
            (key.clone(), scrub(key, &shown, redactor, hides_constants || is_secret_output))
        }));
    }
    match (value.as_items(), value.as_str()) {
        (Some(items), _) => {
            Value::tuple(items.iter().map(|it| scrub(name, it, redactor, hides_constants)))
        }
        (_, Some(MASK)) | (_, None) => value.unmarked_deep(),
        (_, Some(text)) if name.ends_with("address") => redactor.address(text).into(),
        (_, Some(text)) => redactor.text(text).into(),
    }
}
