//! Terraform's JSON plan as Rego's `input`.

use regorus::Value;

use crate::diag::Diagnostic;
use crate::engine::Change;
use crate::value::json;

/// Clones share their parts.
#[derive(Clone)]
pub struct Input(pub(super) Value);

impl Input {
    pub fn parse(json: Result<String, Diagnostic>) -> Result<Self, String> {
        parse(json).map(Self)
    }

    /// The same plan with `change` as its change number `at`.
    pub fn with_change(mut self, at: usize, change: &Change) -> Result<Self, String> {
        let entry = parse(json::encode_plain(&change.as_json()))?;
        let slot = field(&mut self.0, "resource_changes").and_then(|it| items(it)?.get_mut(at));
        *slot.ok_or("the JSON plan lacks the change")? = entry.clone();
        let root = field(&mut self.0, "planned_values").and_then(|it| field(it, "root_module"));
        root.into_iter().for_each(|root| set_planned_values(root, &entry));
        Ok(self)
    }
}

fn parse(json: Result<String, impl ToString>) -> Result<Value, String> {
    let unreadable = |why: String| format!("the plan cannot be read as JSON: {why}");
    let text = json.map_err(|why| unreadable(why.to_string()))?;
    Value::from_json_str(&text).map_err(|why| unreadable(why.to_string()))
}

fn set_planned_values(module: &mut Value, entry: &Value) {
    if module["address"] != entry["module_address"] {
        let children = field(module, "child_modules").and_then(items);
        return children.into_iter().flatten().for_each(|it| set_planned_values(it, entry));
    }
    let resources = field(module, "resources").and_then(items).into_iter().flatten();
    for resource in resources.filter(|it| it["address"] == entry["address"]) {
        for (name, from) in [("values", "after"), ("sensitive_values", "after_sensitive")] {
            if let Some(value) = field(resource, name) {
                *value = entry["change"][from].clone();
            }
        }
    }
}

fn field<'v>(object: &'v mut Value, name: &str) -> Option<&'v mut Value> {
    object.as_object_mut().ok()?.get_mut(&name.into())
}

fn items(array: &mut Value) -> Option<&mut Vec<Value>> {
    array.as_array_mut().ok()
}
