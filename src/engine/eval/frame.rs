//! The values of one module instance.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::{Each, Expansion};
use crate::addr::{self, InstanceKey, ModuleInstance, Name};
use crate::config::Module;
use crate::value::{Type, Value};

pub(in crate::engine) struct Frame<'a> {
    pub address: ModuleInstance,
    pub module: &'a Module,
    /// What `count` and `each` mean in the block that calls it.
    pub each: Each,
    pub(super) variables: Named,
    pub(super) locals: Named,
    pub(super) outputs: Named,
    resources: RefCell<HashMap<addr::Resource, Repeated<Value>>>,
    calls: RefCell<HashMap<Name, Repeated<Rc<Frame<'a>>>>>,
}

/// What has no value yet reads as unknown.
#[derive(Default)]
pub(super) struct Named(RefCell<HashMap<Name, Value>>);

impl Named {
    pub fn get(&self, name: &str) -> Value {
        self.0.borrow().get(name).cloned().unwrap_or(Value::DYNAMIC)
    }

    pub fn set(&self, name: &Name, value: Value) {
        self.0.borrow_mut().insert(name.clone(), value);
    }
}

/// The instances of a block. Their value together is built once, so that each of a thousand
/// instances can index a thousand others in constant time.
struct Repeated<T> {
    expansion: Expansion,
    ty: Type,
    instances: BTreeMap<InstanceKey, T>,
    whole: Option<Value>,
}

impl<'a> Frame<'a> {
    pub fn new(address: ModuleInstance, module: &'a Module, each: Each) -> Self {
        let (variables, locals, outputs, resources, calls) = Default::default();
        Self { address, module, each, variables, locals, outputs, resources, calls }
    }

    /// Starts a resource, with no value for any of its instances.
    pub fn declare(&self, resource: &addr::Resource, ty: &Type, expansion: Expansion) {
        let declared =
            Repeated { expansion, ty: ty.clone(), instances: BTreeMap::new(), whole: None };
        self.resources.borrow_mut().insert(resource.clone(), declared);
    }

    /// Looks at the instances that a resource was declared with, if it was.
    pub fn expansion<T>(
        &self,
        resource: &addr::Resource,
        look: impl FnOnce(&Expansion) -> T,
    ) -> Option<T> {
        self.resources.borrow().get(resource).map(|it| look(&it.expansion))
    }

    pub(super) fn expansions(&self) -> HashMap<addr::Resource, Expansion> {
        let resources = self.resources.borrow();
        resources.iter().map(|(address, it)| (address.clone(), it.expansion.clone())).collect()
    }

    /// Once the resource has been read, the value is not seen before [`Frame::publish`].
    pub fn set_instance(&self, resource: &addr::Resource, key: &InstanceKey, value: Value) {
        if let Some(declared) = self.resources.borrow_mut().get_mut(resource) {
            declared.instances.insert(key.clone(), value);
        }
    }

    pub fn instance(&self, resource: &addr::Resource, key: &InstanceKey) -> Option<Value> {
        self.resources.borrow().get(resource)?.instances.get(key).cloned()
    }

    pub fn publish(&self, resource: &addr::Resource) {
        if let Some(declared) = self.resources.borrow_mut().get_mut(resource) {
            declared.whole = None;
        }
    }

    pub(super) fn resource(&self, resource: &addr::Resource) -> Value {
        let mut resources = self.resources.borrow_mut();
        let Some(Repeated { expansion, ty, instances, whole }) = resources.get_mut(resource) else {
            return Value::DYNAMIC;
        };
        whole.get_or_insert_with(|| expansion.assemble(ty, instances)).clone()
    }

    /// Makes the instances of a call to `module`.
    pub(super) fn call(&self, name: &Name, module: &'a Module, expansion: Expansion) {
        let child = |(key, each): (InstanceKey, Each)| {
            let address = self.address.child(name.clone(), key.clone());
            (key, Rc::new(Self::new(address, module, each)))
        };
        let instances = expansion.instances().map(child).collect();
        self.calls.borrow_mut().insert(
            name.clone(),
            Repeated { expansion, ty: Type::Dynamic, instances, whole: None },
        );
    }

    pub fn children(&self, call: &str) -> Vec<Rc<Self>> {
        let calls = self.calls.borrow();
        calls.get(call).iter().flat_map(|it| it.instances.values().cloned()).collect()
    }

    /// The instance at `address`, where this is the root.
    pub fn find(self: &Rc<Self>, address: &ModuleInstance) -> Option<Rc<Self>> {
        address.steps().iter().try_fold(self.clone(), |frame, step| {
            frame.calls.borrow().get(&step.name)?.instances.get(&step.key).cloned()
        })
    }

    /// Makes the outputs that have been set since the call was last read visible.
    pub(super) fn publish_call(&self, name: &str) {
        if let Some(call) = self.calls.borrow_mut().get_mut(name) {
            call.whole = None;
        }
    }

    pub(super) fn module_value(&self, name: &str) -> Value {
        let mut calls = self.calls.borrow_mut();
        let Some(Repeated { expansion, ty, instances, whole }) = calls.get_mut(name) else {
            return Value::DYNAMIC;
        };
        let outputs = |(key, frame): (&InstanceKey, &Rc<Self>)| {
            let names = frame.module.outputs.keys();
            (key.clone(), Value::object(names.map(|name| (name.clone(), frame.outputs.get(name)))))
        };
        let build = || expansion.assemble(ty, &instances.iter().map(outputs).collect());
        whole.get_or_insert_with(build).clone()
    }
}
