//! Follows a reference through locals, variables and outputs to where its value is made.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use super::provider;
use crate::addr::{self, AbsResource, InstanceKey, Mode, ModuleInstance, Name, ProviderConfig};
use crate::config::Repetition;
use crate::engine::eval::{Each, Frame, Pass, Scope};
use crate::lang::origin::{Fingerprint, Traced, Tracer, part_at};
use crate::lang::{Expr, Subject};
use crate::value::{Step, Value};

/// What has been found is kept, so that a thousand instances that share a local trace it once.
pub(super) struct References<'r, 'a> {
    pub run: &'r Pass<'a>,
    /// By module instance, and the key of the instance of a block within it.
    expressions: RefCell<HashMap<(ModuleInstance, InstanceKey), Rc<Traced>>>,
    reads: RefCell<HashMap<AbsResource, Fingerprint>>,
    providers: RefCell<HashMap<(ProviderConfig, InstanceKey), Fingerprint>>,
    /// How many references are being followed, one inside the other.
    depth: Cell<usize>,
}

/// Where an expression stands: in one instance of a block, in one instance of a module.
pub(super) struct Site<'s, 'a> {
    pub scope: Scope<'s, 'a>,
    repetition: &'s Repetition,
    key: InstanceKey,
}

impl<'s, 'a> Site<'s, 'a> {
    pub fn new(
        run: &'s Pass<'a>,
        frame: &'s Frame<'a>,
        repetition: &'s Repetition,
        key: InstanceKey,
        each: Each,
    ) -> Self {
        Self { scope: run.scope(frame).within(each), repetition, key }
    }

    fn in_module(run: &'s Pass<'a>, frame: &'s Frame<'a>) -> Self {
        Self::new(run, frame, &Repetition::Single, InstanceKey::None, Each::None)
    }

    pub fn with_self(&self, value: &Value) -> Self {
        Self { scope: self.scope.with_self(value.clone()), key: self.key.clone(), ..*self }
    }
}

impl<'r, 'a> References<'r, 'a> {
    pub fn new(run: &'r Pass<'a>) -> Self {
        let (expressions, reads, providers, depth) = Default::default();
        Self { run, expressions, reads, providers, depth }
    }

    /// Lends `work` a tracer for the expressions at `site`.
    pub fn with_tracer<T>(&self, site: &Site<'_, 'a>, work: impl FnOnce(Tracer<'_>) -> T) -> T {
        let follow = |subject: &Subject, path: &[Step]| self.follow(site, subject, path);
        work(Tracer::new(&site.scope, &follow, &Traced::default()))
    }

    pub fn output(&self, frame: &Frame<'a>, name: &Name, path: &[Step]) -> Fingerprint {
        match frame.module.outputs.get(name) {
            Some(output) => self.part(&Site::in_module(self.run, frame), &output.expr, path),
            None => Fingerprint::new("no output").and(&**name),
        }
    }

    /// Covers where one instance of a provider's configuration acts, and as whom.
    pub fn provider(&self, address: &ProviderConfig, key: &InstanceKey) -> Fingerprint {
        let instance = (address.clone(), key.clone());
        let known = self.providers.borrow().get(&instance).copied();
        known.unwrap_or_else(|| {
            let identity = provider::identity(self, address, key);
            self.providers.borrow_mut().insert(instance, identity);
            identity
        })
    }

    fn part(&self, site: &Site<'_, 'a>, expr: &Expr, path: &[Step]) -> Fingerprint {
        let scope = (site.scope.frame.address.clone(), site.key.clone());
        let traced = self.expressions.borrow_mut().entry(scope).or_default().clone();
        let follow = |subject: &Subject, path: &[Step]| self.follow(site, subject, path);
        Tracer::new(&site.scope, &follow, &traced).part(expr, path)
    }

    fn follow(&self, site: &Site<'_, 'a>, subject: &Subject, path: &[Step]) -> Fingerprint {
        // A chain of references that is longer than the graph has met some block twice.
        let is_in_circle =
            self.depth.replace(self.depth.get() + 1) > 2 * self.run.graph.nodes.len();
        let origin = (!is_in_circle).then(|| self.origin(site, subject, path)).flatten();
        self.depth.set(self.depth.get() - 1);
        origin.unwrap_or_else(|| Fingerprint::new("subject").and(subject.to_string()).at(path))
    }

    /// `None` where the subject's name says all that can be said.
    fn origin(&self, site: &Site<'_, 'a>, subject: &Subject, path: &[Step]) -> Option<Fingerprint> {
        let frame = site.scope.frame;
        let in_module = Site::in_module(self.run, frame);
        match (subject, &site.key) {
            (Subject::Local(name), _) => {
                Some(self.part(&in_module, &frame.module.locals.get(name)?.expr, path))
            }
            (Subject::Variable(name), _) => self.variable(frame, name, path),
            (Subject::Module(name), _) => self.module(frame, name, path),
            (Subject::Resource(resource), _) => Some(self.resource(frame, resource)?.at(path)),
            (Subject::EachValue, InstanceKey::Str(key)) => {
                let path = [&[Step::Key(key.clone())], path].concat();
                Some(self.part(&in_module, site.repetition.expr()?, &path))
            }
            _ => None,
        }
    }

    fn variable(&self, frame: &Frame<'a>, name: &Name, path: &[Step]) -> Option<Fingerprint> {
        let (run, variable) = (self.run, frame.module.variables.get(name)?);
        let Some((caller, step)) = frame.address.parent() else {
            let value = (!variable.ephemeral).then(|| run.root_variable(name))?;
            let of = |value: &Value| Fingerprint::new("value").and_value(value);
            return Some(part_at(&value, path).map_or_else(|| of(&value).at(path), |it| of(&it)));
        };
        let (caller, call) = (run.root.find(&caller)?, run.config.call(&frame.module.path)?);
        let site = Site::new(run, &caller, &call.repetition, step.key.clone(), frame.each.clone());
        // Converting to the variable's type may reorder a list, so only names are followed.
        let (names, rest) = path.split_at(path.iter().take_while(|it| it.name().is_some()).count());
        let argument =
            call.arguments.get(name).map(|it| self.part(&site, &it.expr, names).at(rest));
        // The default takes the place of an argument that is absent or, unless nullable, null.
        let default =
            variable.default.as_ref().filter(|_| argument.is_none() || !variable.nullable);
        let default = default.map(|it| Fingerprint::new("default").and_value(it).at(path));
        // The type's syntax also holds the defaults of optional attributes.
        let ty =
            variable.type_expr.as_ref().map(|it| self.part(&Site::in_module(run, frame), it, &[]));
        Some(Fingerprint::new("variable").and_all(argument).and_all(default).and_all(ty))
    }

    fn module(&self, frame: &Frame<'a>, name: &Name, path: &[Step]) -> Option<Fingerprint> {
        let (key, inside) = match (&frame.module.calls.get(name)?.repetition, path) {
            (Repetition::Single | Repetition::Enabled(_), _) => (Some(InstanceKey::None), path),
            (Repetition::Count(_), [Step::Index(index), rest @ ..]) => {
                (Some(InstanceKey::Int(*index as u64)), rest)
            }
            (Repetition::ForEach(_), [Step::Attr(key) | Step::Key(key), rest @ ..]) => {
                (Some(InstanceKey::Str(key.clone())), rest)
            }
            _ => (None, path),
        };
        let all_outputs = |child: &Rc<Frame<'a>>| {
            let names = child.module.outputs.keys();
            let outputs = names.map(|name| self.output(child, name, &[]).and(&**name));
            Fingerprint::new("module").and(child.address.to_string()).and_all(outputs)
        };
        let child = key.and_then(|key| self.run.root.find(&frame.address.child(name.clone(), key)));
        Some(match (child, inside) {
            (Some(child), [Step::Attr(output) | Step::Key(output), rest @ ..]) => {
                self.output(&child, output, rest)
            }
            (Some(child), _) => all_outputs(&child).at(inside),
            (None, _) => Fingerprint::new("modules")
                .and_all(frame.children(name).iter().map(all_outputs))
                .at(path),
        })
    }

    /// A managed resource counts by its address, because what happens to it is a change of its own
    /// in the plan. A data source or an ephemeral resource also counts by what it is asked.
    fn resource(&self, frame: &Frame<'a>, address: &addr::Resource) -> Option<Fingerprint> {
        let whole = address.in_instance(&frame.address);
        let named = Fingerprint::new("resource").and(whole.to_string());
        if address.mode == Mode::Managed {
            return Some(named);
        }
        if let Some(known) = self.reads.borrow().get(&whole) {
            return Some(*known);
        }
        let resource = frame.module.resources.get(address)?;
        let instances = frame.expansion(address, |all| Vec::from_iter(all.instances()));
        let origin = named.and_all(instances.into_iter().flatten().map(|(key, each)| {
            let site = Site::new(self.run, frame, &resource.repetition, key, each);
            let provider_key = site.scope.provider_key(resource).unwrap_or(InstanceKey::None);
            let arguments = self.with_tracer(&site, |tracer| tracer.body(&resource.body));
            arguments
                .and(site.key.to_string())
                .and(self.provider(&resource.provider, &provider_key))
        }));
        self.reads.borrow_mut().insert(whole, origin);
        Some(origin)
    }
}
