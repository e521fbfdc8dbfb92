//! Resource identities, between the JSON of a state and the values of the protocol.

use super::convert::{decode, encode};
use super::wire;
use crate::diag::Diagnostic;
use crate::provider::schema::IdentitySchema;
use crate::state::{Identity, Json};
use crate::value::{Value, json};

impl IdentitySchema {
    /// A provider can always do without an identity, so one that does not fit is left out.
    pub(super) fn send(&self, identity: &Identity) -> Option<wire::Identity> {
        let value = json::decode(identity.attributes.as_str(), &self.ty).ok();
        self.encode(&value.filter(|_| identity.schema_version == self.version)?)
    }

    pub(super) fn encode(&self, value: &Value) -> Option<wire::Identity> {
        Some(wire::Identity { data: encode(value, &self.ty).ok()? })
    }

    /// An identity that is unknown or says nothing is not kept. The provider would take the real one
    /// for a change of identity.
    pub(super) fn receive(&self, identity: wire::Identity) -> Option<Identity> {
        let value = decode(identity.data, &self.ty).ok()?;
        if value.children().iter().all(Value::is_null) {
            return None;
        }
        let attributes = Json::new(&json::encode(&value, &self.ty).ok()?).ok()?;
        Some(Identity { schema_version: self.version, attributes })
    }

    /// The `identity` of an `import` block, with null for each attribute that it leaves out.
    pub(super) fn complete(&self, given: &Value) -> Result<Value, Diagnostic> {
        let invalid = |why: String| Diagnostic::error("Invalid identity").detail(why);
        let (Some(entries), Some(object)) = (given.as_entries(), self.ty.as_object()) else {
            return Err(invalid("It must be an object.".into()));
        };
        if let Some(name) = entries.keys().iter().find(|it| self.ty.attribute(it).is_none()) {
            return Err(invalid(format!(
                "It has no attribute \"{name}\". Its type is {}.",
                self.ty
            )));
        }
        if let Some(name) = self.required.iter().find(|it| given.get(it).is_none_or(Value::is_null))
        {
            return Err(invalid(format!("It needs the attribute \"{name}\".")));
        }
        let all = object
            .iter()
            .map(|(name, _)| (name.clone(), given.get(name).cloned().unwrap_or(Value::NULL)));
        Value::object(all).convert(&self.ty).map_err(|why| invalid(format!("{why}.")))
    }
}
