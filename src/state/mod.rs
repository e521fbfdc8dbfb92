//! A Terraform state as plain data, its file format, and the edits that people make to it.
//!
//! Objects stay as the JSON that was stored: only their provider's schema can decode them, and
//! this module knows no schemas. It does no I/O either; see [`crate::backend`].

mod delta;
mod edit;
mod json;
mod read;
#[cfg(test)]
mod tests;
mod wire;
mod write;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use delta::Delta;
pub use edit::{EditError, PushError};
pub use json::Json;
pub use read::ReadError;

use crate::addr::{
    AbsInstance, AbsResource, ConfigResource, DeposedKey, InstanceKey, Mode, Name, Provider,
    ProviderConfig,
};
use crate::value::{Path, Value};

/// The version that state files and locks name as their writer. Both CLIs need a plain one.
pub const TERRAFORM_VERSION: &str = "1.11.0";

/// A clone shares its objects. The default is the state before anything was written.
///
/// No resource is without an instance, and no instance without an object.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// Chosen by the backend at the first write, and empty until then.
    pub lineage: String,
    /// Raised by the backend at each write.
    pub serial: u64,
    /// The root module's outputs. A null one is not stored.
    pub outputs: BTreeMap<Name, Output>,
    pub checks: Vec<CheckResult>,
    resources: BTreeMap<AbsResource, Resource>,
    /// Each provider as this state spells its host, which later entries follow.
    spellings: BTreeSet<Provider>,
}

#[derive(Clone, Debug)]
pub struct Output {
    /// Wholly known. Its marks are not stored, and it has none when it has been read.
    pub value: Value,
    pub sensitive: bool,
    pub deprecated: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub provider: ProviderConfig,
    pub instances: BTreeMap<InstanceKey, Instance>,
}

#[derive(Clone, Debug, Default)]
pub struct Instance {
    pub current: Option<Arc<Object>>,
    pub deposed: BTreeMap<DeposedKey, Arc<Object>>,
}

/// One remote object, as it was last seen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    pub tainted: bool,
    pub schema_version: u64,
    pub attributes: Attributes,
    /// Where the schema or the configuration says that a value is sensitive.
    pub sensitive: Vec<Path>,
    /// The provider's own bytes.
    pub private: Vec<u8>,
    /// Everything that the object depended on, directly or not, in any order.
    pub dependencies: Arc<[ConfigResource]>,
    pub create_before_destroy: bool,
    /// To be forgotten rather than destroyed. Only later versions of OpenTofu set it.
    pub skip_destroy: bool,
    pub identity: Option<Identity>,
    /// Which instance of a provider configuration with `for_each` it belongs to.
    pub provider_key: InstanceKey,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Attributes {
    Json(Json),
    /// The form before Terraform 0.12, which the provider upgrades.
    Flat(BTreeMap<String, String>),
}

/// What a provider knows an object by, beside its attributes.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub schema_version: u64,
    pub attributes: Json,
}

/// How the conditions of one block fared, over all of its instances.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckResult {
    /// `resource`, `output`, `check` or `var`. Other kinds are carried along.
    pub object_kind: String,
    pub config_addr: String,
    pub status: CheckStatus,
    #[serde(default, deserialize_with = "wire::or_default")]
    pub objects: Vec<CheckedObject>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckedObject {
    pub object_addr: String,
    pub status: CheckStatus,
    #[serde(default, deserialize_with = "wire::or_default", skip_serializing_if = "Vec::is_empty")]
    pub failure_messages: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckStatus {
    Pass,
    Fail,
    Error,
    #[serde(other)]
    Unknown,
}

/// An object with its place in the state.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    pub address: AbsInstance,
    pub deposed: Option<&'a DeposedKey>,
    pub provider: &'a ProviderConfig,
    pub object: &'a Arc<Object>,
}

impl State {
    /// Whether it has neither resources nor outputs.
    pub fn is_empty(&self) -> bool {
        self.resources.is_empty() && self.outputs.values().all(|output| output.value.is_null())
    }

    pub fn resources(&self) -> &BTreeMap<AbsResource, Resource> {
        &self.resources
    }

    pub fn resource(&self, address: &AbsResource) -> Option<&Resource> {
        self.resources.get(address)
    }

    pub fn instance(&self, address: &AbsInstance) -> Option<&Instance> {
        self.resource(&address.abs_resource())?.instances.get(&address.key)
    }

    pub fn current(&self, address: &AbsInstance) -> Option<&Arc<Object>> {
        self.object(address, None)
    }

    /// The deposed object with this key, or the current one.
    pub fn object(
        &self,
        address: &AbsInstance,
        deposed: Option<&DeposedKey>,
    ) -> Option<&Arc<Object>> {
        let instance = self.instance(address)?;
        deposed.map_or(instance.current.as_ref(), |key| instance.deposed.get(key))
    }

    /// Every instance, in the order of `state list`.
    pub fn instances(&self) -> impl Iterator<Item = (AbsInstance, &Instance)> {
        self.resources.iter().flat_map(|(address, resource)| {
            resource.instances.iter().map(|(key, it)| (address.instance(key.clone()), it))
        })
    }

    /// Every object, each instance's current one before its deposed ones.
    pub fn objects(&self) -> impl Iterator<Item = Entry<'_>> {
        self.resources.iter().flat_map(|(address, Resource { provider, instances })| {
            instances.iter().flat_map(move |(key, instance)| {
                instance.objects().map(move |(deposed, object)| Entry {
                    address: address.instance(key.clone()),
                    deposed,
                    provider,
                    object,
                })
            })
        })
    }

    /// How many instances of managed resources there are.
    pub fn managed_count(&self) -> usize {
        let managed = self.resources.iter().filter(|(it, _)| it.resource.mode == Mode::Managed);
        managed.map(|(_, resource)| resource.instances.len()).sum()
    }

    pub fn providers(&self) -> BTreeSet<Provider> {
        self.resources.values().map(|resource| resource.provider.provider.clone()).collect()
    }

    /// Stores a deposed object or the current one, and makes `provider` that of its resource.
    ///
    /// A public registry's host stays as the state has it, as Terraform cannot read the other.
    pub fn set(
        &mut self,
        address: &AbsInstance,
        deposed: Option<&DeposedKey>,
        provider: &ProviderConfig,
        object: impl Into<Arc<Object>>,
    ) {
        let instance = self.make_instance(address, provider);
        match deposed {
            Some(key) => drop(instance.deposed.insert(key.clone(), object.into())),
            None => instance.current = Some(object.into()),
        }
    }

    /// Takes a deposed object or the current one out.
    pub fn remove(
        &mut self,
        address: &AbsInstance,
        deposed: Option<&DeposedKey>,
    ) -> Option<Arc<Object>> {
        let instance = self.instance_mut(address)?;
        let object = match deposed {
            Some(key) => instance.deposed.remove(key),
            None => instance.current.take(),
        };
        if instance.objects().next().is_none() {
            self.remove_instance(address);
        }
        object
    }

    /// Takes an instance out, with its deposed objects.
    pub fn remove_instance(&mut self, address: &AbsInstance) -> Option<Instance> {
        let resource = address.abs_resource();
        let instances = &mut self.resources.get_mut(&resource)?.instances;
        let instance = instances.remove(&address.key);
        if instances.is_empty() {
            self.resources.remove(&resource);
        }
        instance
    }

    /// Keeps the resources that pass `test`.
    pub fn retain(&mut self, mut test: impl FnMut(&AbsResource) -> bool) {
        self.resources.retain(|address, _| test(address));
    }

    /// The current object, to be changed in this state alone.
    pub fn current_mut(&mut self, address: &AbsInstance) -> Option<&mut Object> {
        self.instance_mut(address)?.current.as_mut().map(Arc::make_mut)
    }

    /// Sets the current object aside, if there is one.
    pub fn depose(&mut self, address: &AbsInstance) -> Option<DeposedKey> {
        let instance = self.instance_mut(address)?;
        let key = std::iter::repeat_with(DeposedKey::random)
            .find(|key| !instance.deposed.contains_key(key))?;
        instance.deposed.insert(key.clone(), instance.current.take()?);
        Some(key)
    }

    /// Makes a deposed object current again, unless another has taken its place.
    pub fn restore_deposed(&mut self, address: &AbsInstance, key: &DeposedKey) -> bool {
        let Some(instance) = self.instance_mut(address).filter(|it| it.current.is_none()) else {
            return false;
        };
        instance.current = instance.deposed.remove(key);
        instance.current.is_some()
    }

    /// Moves an instance with its deposed objects. Does nothing if `from` is absent or `to` taken.
    pub fn move_instance(&mut self, from: &AbsInstance, to: &AbsInstance) -> bool {
        let holder = self.resource(&to.abs_resource()).or(self.resource(&from.abs_resource()));
        let Some(provider) = holder.map(|resource| resource.provider.clone()) else { return false };
        if self.instance(to).is_some() {
            return false;
        }
        let Some(instance) = self.remove_instance(from) else { return false };
        *self.make_instance(to, &provider) = instance;
        true
    }

    /// Moves a whole resource. Does nothing if `from` is absent or `to` taken.
    pub fn move_resource(&mut self, from: &AbsResource, to: &AbsResource) -> bool {
        if self.resources.contains_key(to) {
            return false;
        }
        let Some(resource) = self.resources.remove(from) else { return false };
        self.resources.insert(to.clone(), resource);
        true
    }

    fn instance_mut(&mut self, address: &AbsInstance) -> Option<&mut Instance> {
        self.resources.get_mut(&address.abs_resource())?.instances.get_mut(&address.key)
    }

    /// The caller must leave an object in the instance.
    fn make_instance(&mut self, address: &AbsInstance, config: &ProviderConfig) -> &mut Instance {
        let mut respelled = || {
            self.spellings.insert(config.provider.clone());
            let provider = self.spellings.get(&config.provider).unwrap_or(&config.provider).clone();
            ProviderConfig { provider, ..config.clone() }
        };
        let resource = self
            .resources
            .entry(address.abs_resource())
            .or_insert_with(|| Resource { provider: respelled(), instances: BTreeMap::new() });
        if resource.provider != *config {
            resource.provider = respelled();
        }
        resource.instances.entry(address.key.clone()).or_default()
    }
}

impl Instance {
    /// The current object, then the deposed ones with their keys.
    pub fn objects(&self) -> impl Iterator<Item = (Option<&DeposedKey>, &Arc<Object>)> {
        let current = self.current.iter().map(|object| (None, object));
        current.chain(self.deposed.iter().map(|(key, object)| (Some(key), object)))
    }
}

impl Default for Attributes {
    fn default() -> Self {
        Self::Json(Json::default())
    }
}
