//! Adopts existing objects, for `import` blocks and for the `import` command.

use std::collections::BTreeMap;

use super::Planner;
use super::moves::Moves;
use crate::addr::{AbsInstance, ConfigResource, InstanceKey, Mode, ModuleInstance, ModuleStep};
use crate::config;
use crate::diag::{Diagnostic, Diagnostics};
use crate::engine::eval::{Each, Expansion, Outcome, Pass, Phase, Scope, Subject};
use crate::engine::graph::{Graph, Node};
use crate::engine::inspect::update_outputs;
use crate::engine::{Change, Engine, Import, PlanMode, PlanOptions, Schemas};
use crate::lang::Expr;
use crate::provider::Object;
use crate::state::State;
use crate::value::{Marks, Step, Type, Value, json};

/// What `import` blocks ask for, by the instance that is to hold it.
pub(super) type Wanted<'a> = BTreeMap<AbsInstance, Request<'a>>;

pub(super) struct Request<'a> {
    /// An id or an identity, known and without marks.
    key: Value,
    block: &'a config::Import,
}

impl Request<'_> {
    /// What the plan says of it.
    pub fn planned(&self, generate: bool) -> Import {
        let id = self.key.as_str().map(String::from);
        let by_identity = id.is_none();
        let id = id.or_else(|| json::encode_plain(&self.key).ok()).unwrap_or_default();
        Import { id, by_identity, generate }
    }
}

impl<'a> Planner<'_, 'a> {
    pub(super) fn imports_into(&self, block: &ConfigResource) -> Outcome<Wanted<'a>> {
        let mut wanted = Wanted::new();
        if self.options.mode != PlanMode::Normal || self.run.recalling {
            return Ok(wanted);
        }
        for import in self.run.config.root().imports.iter().filter(|import| import.to == *block) {
            let outer = self.run.scope(&self.run.root);
            for each in repetitions(&outer, import.for_each.as_ref())? {
                let scope = outer.within(each);
                let address = destination(&scope, import)?;
                let request = Request { key: key(&scope, import)?, block: import };
                if self.is_targeted(&address)
                    && let Some(first) = wanted.insert(address.clone(), request)
                {
                    return Err(Diagnostic::error(format!("{address} is imported twice"))
                        .detail(format!("The other is at {}.", first.block.span))
                        .at(&import.span)
                        .into());
                }
            }
        }
        Ok(wanted)
    }

    pub(super) fn require_declared(&self, wanted: &Wanted<'a>) -> Outcome {
        let missing = wanted.iter().filter(|(address, _)| !declares(self.run, address));
        let missing = missing.map(|(address, request)| undeclared(address).at(&request.block.span));
        missing.collect::<Diagnostics>().or(())
    }

    /// Imports an object into the prior state.
    pub(super) async fn adopt(
        &self,
        subject: &Subject<'_, 'a>,
        request: &Request<'a>,
    ) -> Outcome<Object> {
        let found = subject.import(&request.key).await.map_err(|errors| {
            errors.into_iter().map(|error| error.at(&request.block.span)).collect::<Diagnostics>()
        })?;
        let object = subject.store(&found, Default::default())?;
        self.prior.borrow_mut().set(&subject.address, None, &subject.provider, object);
        Ok(found)
    }

    /// Imports into a block that is yet to be written.
    pub(super) async fn import_undeclared(&self, block: &ConfigResource) -> Outcome {
        let wanted = self.imports_into(block)?;
        let import = async |(address, request): (AbsInstance, Request<'a>)| {
            let simple = address.module.is_root() && address.key == InstanceKey::None;
            if !(self.options.generate_config && simple) || self.stored.current(&address).is_some()
            {
                return Err(undeclared(&address).at(&request.block.span).into());
            }
            let subject =
                self.run.subject(address, &request.block.provider, &InstanceKey::None).await?;
            let found = self.adopt(&subject, &request).await?;
            let unchanged = self.no_change(&subject.address, &subject.provider, found.value);
            self.record(Change { import: Some(request.planned(true)), ..unchanged })
        };
        self.run.for_each(wanted, import).await
    }
}

/// The `import` command: `state` with the object `id` at `address`, and any warnings.
pub(in crate::engine) async fn import_one(
    engine: &Engine,
    mut state: State,
    address: AbsInstance,
    id: &str,
    schemas: &Schemas,
) -> Outcome<(State, Diagnostics)> {
    let block = engine
        .config
        .resource(&address.config())
        .filter(|_| address.resource.mode == Mode::Managed);
    let block = block.ok_or_else(|| undeclared(&address))?;
    if state.current(&address).is_some() {
        let summary = format!("{address} already has an object");
        return Err(Diagnostic::error(summary)
            .detail("Take that out with `state rm` first.")
            .into());
    }
    let (graph, warnings) = Graph::build(&engine.config, &state, schemas)?;
    let mut run = Pass::new(engine, &graph, schemas, Phase::Plan);
    (run.recalling, run.advisory) = (true, true);
    run.report(warnings);
    let options =
        PlanOptions { mode: PlanMode::RefreshOnly, skip_refresh: true, ..Default::default() };
    let node = graph.find(&Node::Resource(address.config()));
    let needs = node.iter().flat_map(|&node| graph.needs[node].iter().copied());
    Planner::new(&run, &options, &state, &Moves::default()).reach(needs).await;
    let import = async {
        // The next apply would destroy an object at an address that is not declared.
        let frame = run.root.find(&address.module).ok_or_else(|| undeclared(&address))?;
        let each = match run.scope(&frame).expand(&block.repetition)? {
            Expansion::Unknown(_) => None,
            known => known.each(&address.key),
        };
        let scope = run.scope(&frame).within(each.ok_or_else(|| undeclared(&address))?);
        let subject = scope.subject(block, address.clone()).await?;
        let found = subject.import(&id.into()).await?;
        subject.store(&found, Default::default())
    };
    let object = if run.has_failed() { None } else { run.keep(import.await) };
    let diagnostics = run.finish().await;
    let Some(object) = object.filter(|_| !diagnostics.has_errors()) else {
        return Err(diagnostics);
    };
    state.set(&address, None, &block.provider, object);
    update_outputs(engine, &graph, &mut state, schemas).await;
    Ok((state, diagnostics))
}

/// Whether the instance exists, once its block has been expanded.
pub(super) fn declares(run: &Pass<'_>, address: &AbsInstance) -> bool {
    let frame = run.root.find(&address.module);
    frame
        .and_then(|frame| frame.expansion(&address.resource, |it| it.each(&address.key)))
        .flatten()
        .is_some()
}

fn undeclared(address: &AbsInstance) -> Diagnostic {
    Diagnostic::error(format!("The configuration declares no {address} to import into")).detail(
        "Check its key, or add its `resource` block. For a single resource in the root module, an `import` block \
         and `plan -generate-config-out=FILE` can write it.",
    )
}

/// Unlike a resource's, an import's `for_each` may be any collection.
fn repetitions(scope: &Scope<'_, '_>, for_each: Option<&Expr>) -> Outcome<Vec<Each>> {
    let Some(expr) = for_each else { return Ok(vec![Each::None]) };
    let (collection, marks) = settled(scope, expr, &Type::Dynamic, "`for_each`")?.unmark();
    if !collection.ty().is_sequence()
        && !collection.ty().is_mapping()
        && !collection.ty().is_collection()
    {
        let detail = format!("It must be a list, set or map, not {}.", collection.ty().describe());
        return Err(Diagnostic::error("Invalid `for_each`").detail(detail).at(expr.span()).into());
    }
    let each = |(step, value): (Step, &Value)| {
        let key = match step {
            _ if matches!(collection.ty(), Type::Set(_)) => value.clone(),
            Step::Index(index) => index.into(),
            Step::Attr(name) | Step::Key(name) => name.into(),
        };
        Each::Entry { key: key.with_marks(marks), value: value.clone().with_marks(marks) }
    };
    Ok(collection.steps().map(each).collect())
}

fn destination(scope: &Scope<'_, '_>, import: &config::Import) -> Outcome<AbsInstance> {
    let key = |expr: &Option<Expr>| {
        expr.as_ref().map_or(Ok(InstanceKey::None), |it| instance_key(scope, it))
    };
    let calls = import.to.module.calls().iter().zip(&import.module_keys);
    let steps = calls.map(|(name, expr)| Ok(ModuleStep { name: name.clone(), key: key(expr)? }));
    let module: ModuleInstance = steps.collect::<Outcome<_>>()?;
    Ok(import.to.resource.in_instance(&module).instance(key(&import.key)?))
}

pub(super) fn instance_key(scope: &Scope<'_, '_>, expr: &Expr) -> Outcome<InstanceKey> {
    let key = settled(scope, expr, &Type::Dynamic, "key")?;
    let index = || key.as_i64().and_then(|index| u64::try_from(index).ok()).map(InstanceKey::Int);
    key.as_shared_str().cloned().map(InstanceKey::Str).or_else(index).ok_or_else(|| {
        let detail = "It must be a string, or a whole number from 0 up.";
        Diagnostic::error("Invalid instance key").detail(detail).at(expr.span()).into()
    })
}

fn key(scope: &Scope<'_, '_>, import: &config::Import) -> Outcome<Value> {
    let (expr, refuse) =
        (&import.id, |why| Err(Diagnostic::error(why).at(import.id.span()).into()));
    if !import.by_identity {
        let id = settled(scope, expr, &Type::String, "id")?.unmarked_deep();
        return if id.as_str() == Some("") { refuse("The id is empty") } else { Ok(id) };
    }
    let identity = settled(scope, expr, &Type::Dynamic, "identity")?;
    if identity.as_entries().is_none() || !identity.is_wholly_known() {
        return refuse("The identity must be an object that is known while planning");
    }
    match identity.deep_marks().hides() {
        true => refuse("The identity may not be sensitive, ephemeral or from a Secret"),
        false => Ok(identity),
    }
}

/// A value that a plan may show and must be sure of.
fn settled(scope: &Scope<'_, '_>, expr: &Expr, ty: &Type, what: &str) -> Outcome<Value> {
    let value = scope.eval_as(expr, ty)?;
    let problem =
        if value.is_unknown() || (matches!(value.ty(), Type::Set(_)) && !value.is_wholly_known()) {
            "must be known while planning"
        } else if value.is_null() {
            "may not be null"
        } else if value.marks().intersects(Marks::SENSITIVE | Marks::EPHEMERAL) {
            "may not be sensitive or ephemeral"
        } else {
            if let Some(text) = value.as_str().filter(|_| value.marks().contains(Marks::SECRET)) {
                scope.run.engine.observer.unmarked(text);
            }
            return Ok(value);
        };
    let error = Diagnostic::error(format!("The {what} {problem}")).at(expr.span());
    Err(Diagnostic { awaits_value: !value.is_wholly_known(), ..error }.into())
}
