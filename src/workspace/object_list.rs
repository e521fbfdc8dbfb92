//! The addresses and ids of a Workspace's objects, and the versions that it uses, as anybody may read
//! them who may read its plans.
//!
//! A ConfigMap holds this as JSON, so a stored name never changes.

use serde::{Deserialize, Serialize};

use super::masking::SecretPlaces;
use super::redact::Redactor;
use super::text::shorten;
use crate::addr::Mode;
use crate::install::Selections;
use crate::state::{Attributes, State};
use crate::value::{Marks, Value, json};

/// The label of the ConfigMaps that hold such lists, and the key in each.
pub const LABEL: &str = "furrow.dev/objects";
pub const KEY: &str = "objects";

/// The bytes of JSON that the objects may take, which leaves room for the rest in one ConfigMap.
const MAX_OBJECTS: usize = 900 << 10;
const MAX_ID: usize = 512;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ObjectList {
    /// The address and the id of each managed object.
    pub objects: Vec<(String, String)>,
    /// How many further objects did not fit.
    pub omitted: usize,
    /// The source and the version of each provider.
    pub providers: Vec<(String, String)>,
    /// The source of each module from elsewhere, with its version or else its revision.
    pub modules: Vec<(String, String)>,
}

impl ObjectList {
    /// `redactor` must know the hidden values of the last plan. It learns those of the state.
    pub fn of(
        state: &State,
        selections: &Selections,
        places: &SecretPlaces,
        redactor: &Redactor,
    ) -> Self {
        let managed = state.objects().filter(|it| it.address.resource.mode == Mode::Managed);
        let ids = Vec::from_iter(managed.map(|entry| {
            let id = match &entry.object.attributes {
                Attributes::Flat(flat) => flat.get("id").cloned(),
                Attributes::Json(text) => json::decode_plain(text.as_str()).ok().and_then(|it| {
                    // A provider may have made the id from an attribute that holds a secret.
                    redactor.add_value(&places.mark(&entry.address, &it), Marks::empty());
                    it.get("id").and_then(Value::as_str).map(String::from)
                }),
            };
            (entry.address.clone(), id.unwrap_or_default())
        }));
        let (mut list, mut size) = (Self::default(), 0);
        for (address, id) in ids {
            let object = (redactor.address(&address), shorten(&masked(&id, redactor), MAX_ID));
            size += serde_json::json!(object).to_string().len() + 1;
            if size <= MAX_OBJECTS { list.objects.push(object) } else { list.omitted += 1 }
        }
        let providers = selections.providers.iter();
        list.providers =
            providers.map(|(it, chosen)| (it.short(), chosen.version.to_string())).collect();
        for module in selections.modules.values() {
            let version = module.version.as_ref().map(ToString::to_string);
            let version = version.unwrap_or_else(|| module.revision.chars().take(12).collect());
            list.modules.push((redactor.text(&module.source), version));
        }
        list
    }
}

/// The redactor knows a very short secret only between quotes, as a plan would show it.
fn masked(id: &str, redactor: &Redactor) -> String {
    let (plain, quoted) = (redactor.text(id), format!("{id:?}"));
    if plain == id && redactor.finds(&quoted, Marks::all()) {
        redactor.text(&quoted)
    } else {
        plain
    }
}
