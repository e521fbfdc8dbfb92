//! Publishing outputs: in the status, in objects that the Workspace owns, and to its dependents.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};

use super::owned::{DataObject, Owned, Texts};
use crate::api::{self, Failure, Reason};
use crate::engine::{Action, Plan};
use crate::operator::storage::{Blob, BlobStore, OpenRecord, Record};
use crate::state::{self, State};
use crate::value::{Marks, Value, json};
use crate::workspace::digest::Digest;
use crate::workspace::fetch;
use crate::workspace::redact::Redactor;
use crate::workspace::references::{Kind, Reference};

/// The limits on `status.outputs`: the bytes of JSON in one output and in all, and the depth.
const MAX_OUTPUT: usize = 8 << 10;
const MAX_OUTPUTS: usize = 64 << 10;
const MAX_DEPTH: usize = 20;

/// An output, with the reasons that there may be to hide it.
pub struct Output {
    name: String,
    value: Value,
    /// It is sensitive in the state, or the plan is about to make it so.
    is_sensitive: bool,
    is_from_secret: bool,
}

impl Output {
    fn is_public(&self) -> bool {
        !self.is_sensitive && !self.is_from_secret
    }
}

/// Records which of the outputs in `state` hold something from a Secret. The state `is_current` if it
/// is what `plan` leads to.
pub fn find_secrets(
    record: &mut Record,
    redactor: &Redactor,
    plan: &Plan,
    state: &State,
    is_current: bool,
) {
    let is_marked = |value: &Value| value.deep_marks().contains(Marks::SECRET);
    let is_secret = |name: &str, output: &state::Output| {
        let planned = plan.outputs.get(name);
        // The stored value may be from an earlier Secret, which nothing else remembers.
        let is_earlier = !is_current || planned.is_none_or(|it| it.action == Action::NoOp);
        planned.is_some_and(|it| is_marked(&it.after))
            || is_marked(&output.value)
            || is_earlier && record.secret_outputs.contains(name)
            || redactor.finds(&json::encode_plain(&output.value).unwrap_or_default(), Marks::SECRET)
    };
    let secret = state.outputs.iter().filter(|(name, output)| is_secret(name, output));
    record.secret_outputs = secret.map(|(name, _)| name.to_string()).collect();
}

/// The outputs of `state`. Call [`find_secrets`] first.
pub fn classify(record: &Record, plan: &Plan, state: &State) -> Vec<Output> {
    let outputs = state.outputs.iter().map(|(name, output)| {
        let planned = plan.outputs.get(name).map(|it| it.after.marks()).unwrap_or_default();
        Output {
            name: name.to_string(),
            value: output.value.clone(),
            is_sensitive: output.sensitive || planned.contains(Marks::SENSITIVE),
            is_from_secret: record.secret_outputs.contains(&**name),
        }
    });
    outputs.collect()
}

/// Stores the outputs for the Workspaces that take them as variables, and for [`restore`].
pub async fn share(
    blobs: &BlobStore,
    record: &mut OpenRecord,
    outputs: &[Output],
) -> Result<(), Failure> {
    let entry = |it: &Output| {
        (it.name.clone(), fetch::Output::new(&it.value, it.is_sensitive, it.is_from_secret))
    };
    let shared: fetch::Outputs = outputs.iter().map(entry).collect();
    let mut digest = Digest::new(&record.key, "outputs");
    digest.json(&shared);
    let digest = (!shared.is_empty()).then(|| digest.finish());
    if digest != record.shared_outputs {
        blobs.put_json(Blob::Outputs, record.uid(), &shared).await?;
        record.shared_outputs = digest;
    }
    Ok(())
}

/// Writes the Secret and the ConfigMap that are `wanted`, and deletes those that no longer are.
pub async fn publish(
    owned: &Owned,
    wanted: api::Outputs,
    record: &mut Record,
    outputs: &[Output],
) -> Result<(), Failure> {
    let before = &record.published;
    tokio::try_join!(
        write::<Secret>(owned, &wanted.secret_name, &before.secret_name, outputs),
        write::<ConfigMap>(owned, &wanted.config_map_name, &before.config_map_name, outputs),
    )?;
    record.published = wanted;
    Ok(())
}

/// Makes `object`, a Secret or a ConfigMap, hold again the outputs that were last shared by the
/// Workspace with this UID. `has_outputs` says whether its record knows of any.
pub async fn restore(
    owned: &Owned,
    blobs: &BlobStore,
    uid: &str,
    has_outputs: bool,
    object: &Reference,
) -> Result<(), Failure> {
    let shared = async {
        let shared: fetch::Outputs = match blobs.get_json(Blob::Outputs, uid).await? {
            None if has_outputs => {
                return Err(Reason::OutputsFailed.because("the stored outputs are gone"));
            }
            shared => shared.unwrap_or_default(),
        };
        let output = |(name, it): (String, fetch::Output)| {
            Ok(Output {
                name,
                value: it.value()?,
                is_sensitive: it.sensitive,
                is_from_secret: it.secret,
            })
        };
        shared.into_iter().map(output).collect()
    };
    match object.kind {
        Kind::Secret => restore_as::<Secret>(owned, &object.name, shared).await,
        _ => restore_as::<ConfigMap>(owned, &object.name, shared).await,
    }
}

/// The public outputs that fit in the status.
pub fn for_status(outputs: &[Output]) -> serde_json::Map<String, serde_json::Value> {
    let mut room = MAX_OUTPUTS;
    let entry = |Output { name, value, .. }: &Output| {
        let text = json::encode_plain(&with_exact_numbers(value)).ok()?;
        (text.len() <= MAX_OUTPUT && value.depth() <= MAX_DEPTH).then_some(())?;
        room = room.checked_sub(name.len() + text.len())?;
        Some((name.clone(), serde_json::from_str(&text).ok()?))
    };
    outputs.iter().filter(|it| it.is_public()).filter_map(entry).collect()
}

/// The API server keeps a number in 64 bits, so one that would be rounded there becomes a string.
fn with_exact_numbers(value: &Value) -> Value {
    if let Some(entries) = value.as_entries() {
        return Value::object(
            entries.iter().map(|(name, it)| (name.clone(), with_exact_numbers(it))),
        );
    } else if let Some(items) = value.as_items() {
        return Value::tuple(items.iter().map(with_exact_numbers));
    }
    let Some(text) = value.as_number().map(ToString::to_string) else { return value.clone() };
    let is_exact =
        text.parse::<i64>().is_ok() || text.parse::<f64>().is_ok_and(|it| it.to_string() == text);
    if is_exact { value.clone() } else { text.into() }
}

async fn write<K: DataObject>(
    owned: &Owned,
    name: &Option<String>,
    earlier: &Option<String>,
    outputs: &[Output],
) -> Result<(), Failure> {
    if let Some(name) = name {
        owned.put::<K>(name, data::<K>(outputs)).await?;
    }
    match earlier {
        Some(earlier) if Some(earlier) != name.as_ref() => owned.delete::<K>(earlier).await,
        _ => Ok(()),
    }
}

/// The object is read before the outputs, and a run writes them in the other order. So this never
/// puts older outputs over newer ones.
async fn restore_as<K: DataObject>(
    owned: &Owned,
    name: &str,
    outputs: impl Future<Output = Result<Vec<Output>, Failure>>,
) -> Result<(), Failure> {
    let present = owned.get::<K>(name).await?;
    owned.replace(name, present, data::<K>(&outputs.await?)).await
}

/// A string is written as it is, and anything else as JSON.
fn data<K: DataObject>(outputs: &[Output]) -> Texts {
    let text = |value: &Value| {
        value.as_str().map_or_else(|| json::encode_plain(value).unwrap_or_default(), String::from)
    };
    let allowed = outputs.iter().filter(|it| K::MAY_HOLD_SECRETS || it.is_public());
    allowed.map(|it| (it.name.clone(), text(&it.value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(name: &str, size: usize) -> Output {
        let value = Value::string("x".repeat(size));
        Output { name: name.into(), value, is_sensitive: false, is_from_secret: false }
    }

    #[test]
    fn the_status_takes_what_fits() {
        let mut outputs = vec![output("large", 9000)];
        outputs.extend((0..20).map(|n| output(&format!("medium{n}"), 8000)));
        outputs.push(output("small", 1));
        let shown = for_status(&outputs);
        assert_eq!((shown.len(), shown.get("large"), &shown["small"]), (9, None, &"x".into()));
    }

    #[test]
    fn only_a_secret_gets_the_hidden_outputs() {
        let sensitive = Output { is_sensitive: true, ..output("sensitive", 1) };
        let outputs =
            [output("plain", 1), sensitive, Output { is_from_secret: true, ..output("secret", 1) }];
        assert_eq!(data::<Secret>(&outputs).len(), 3);
        assert_eq!(Vec::from_iter(data::<ConfigMap>(&outputs).into_keys()), ["plain"]);
        assert_eq!(for_status(&outputs).len(), 1);
    }
}
