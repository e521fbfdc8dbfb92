//! Creates, updates, reads or destroys one object.

use super::doubt::{is_name_taken, may_have_made};
use super::{Applier, namesake, out_of_step};
use crate::addr::ModuleInstance;
use crate::config::{Resource, When};
use crate::diag::{Diagnostic, Diagnostics};
use crate::engine::eval::{Each, Frame, Outcome, Scope, Subject};
use crate::engine::planning::destroy_provisioners;
use crate::engine::{Action, Change, Fate, Operation};
use crate::provider::{Object, contract};
use crate::state;
use crate::value::{Marks, Path, Value};

impl<'a> Applier<'_, 'a> {
    pub(super) async fn make(&self, at: usize) -> Outcome {
        let change @ Change { address, .. } = &self.plan.changes[at];
        let frame = self.run.root.find(&address.module);
        let each = frame
            .as_ref()
            .and_then(|it| it.expansion(&address.resource, |all| all.each(&address.key))?);
        let (Some(frame), Some(each), Some(resource)) =
            (frame, each, self.run.config.resource(&address.config()))
        else {
            return Err(out_of_step(address).into());
        };
        let scope = self.run.scope(&frame).within(each);
        let subject = scope.subject(resource, address.clone()).await?;
        scope.preconditions(resource, &address.key)?;
        let config = scope.arguments(resource, &subject.schema.block)?;
        if !config.is_wholly_known() {
            let unknown = Diagnostic::error("An argument is still not known")
                .detail("It depends on an instance that the targets leave out. Target that too.");
            return Err(subject.blame(unknown).into());
        }
        subject.validate(&config).await?;
        let value = match change.action {
            Action::Read => self.read(&subject, change, &config).await?,
            Action::Update => self.update(&subject, change, &config).await?,
            _ => self.create(&subject, at, &scope, resource, &config).await?,
        };
        self.run.count_object(&value, Some(&resource.span))?;
        frame.set_instance(&address.resource, &address.key, value.clone());
        if self.order.awaited.contains(&at) {
            frame.publish(&address.resource);
        }
        scope.postconditions(resource, &address.key, &value)
    }

    async fn read(
        &self,
        subject: &Subject<'_, 'a>,
        change: &Change,
        config: &Value,
    ) -> Outcome<Value> {
        let Some(value) = subject.excuse_check(subject.read_data(config).await)? else {
            return Ok(Value::DYNAMIC);
        };
        let object = subject.store_data(&value)?;
        self.ledger
            .edit_quietly(|state| state.set(&change.address, None, &change.provider, object));
        Ok(value)
    }

    async fn update(
        &self,
        subject: &Subject<'_, 'a>,
        change: &Change,
        config: &Value,
    ) -> Outcome<Value> {
        let stored = self.ledger.read().current(&change.address).cloned();
        let stored = stored.ok_or_else(|| subject.blame(out_of_step(&change.address)))?;
        let prior = Object {
            value: change.before.clone(),
            private: stored.private.clone(),
            identity: stored.identity.clone(),
        };
        let planned = plan_again(subject, change, &prior, config).await?;
        self.ask_guard(subject, change, &planned.value)?;
        let record = |object: &Object| {
            let object = subject.store(object, fresh_object(change))?;
            self.ledger.edit(|state| state.set(&change.address, None, &change.provider, object));
            Outcome::Ok(())
        };
        self.admit(None).await?;
        let work = async {
            // Only what is sensitive has changed, or the unknown values came out as they were.
            if planned.value.same_as(&prior.value) {
                let unchanged = Object { value: planned.value.clone(), ..prior.clone() };
                return record(&unchanged).map(|()| unchanged.value);
            }
            let (result, errors) = send(subject, &prior.value, &planned, config)
                .await
                .map_err(|(errors, _)| errors)?;
            record(&result)?;
            errors.or(result.value)
        };
        subject.observed(Operation::Update, &prior.value, work, |value| Some(value)).await
    }

    async fn create(
        &self,
        subject: &Subject<'_, 'a>,
        at: usize,
        scope: &Scope<'_, 'a>,
        resource: &Resource,
        config: &Value,
    ) -> Outcome<Value> {
        let change @ Change { address, .. } = &self.plan.changes[at];
        let planned =
            plan_again(subject, change, &Object::new(subject.null(), Vec::new()), config).await?;
        self.ask_guard(subject, change, &planned.value)?;
        let find_namesake = || namesake::find(subject, &planned.value, config);
        // AWS may still show an object that has just been destroyed.
        let earlier = match change.action {
            Action::DeleteThenCreate => None,
            _ => find_namesake().await,
        };
        self.admit(Some(address)).await?;
        let work = async {
            let tell = |fate| self.saver.created(address, fate);
            let mut sent = send(subject, &subject.null(), &planned, config).await;
            if let (Err((errors, fate)), Some(earlier)) = (&mut sent, &earlier)
                && is_name_taken(errors)
                && find_namesake().await.is_some_and(|now| now.same_as(earlier))
            {
                (*errors, *fate) =
                    (errors.iter().cloned().map(namesake::explain).collect(), Fate::NotMade);
            }
            let (made, errors) = sent.map_err(|(errors, fate)| {
                tell(fate);
                errors
            })?;
            // Until its provisioners have run, the object is not what the configuration asks for.
            let provisioned = resource.provisioners.iter().any(|it| it.when == When::Create);
            let base = state::Object {
                tainted: provisioned || !errors.is_empty(),
                ..fresh_object(change)
            };
            let object = subject.store(&made, base).inspect_err(|_| tell(Fate::Unknown))?;
            let value = made.value;
            self.ledger.edit(|state| {
                self.deposed.borrow_mut().extend(state.depose(address).map(|key| (at, key)));
                state.set(address, None, &change.provider, object);
            });
            tell(Fate::InState);
            errors.or(())?;
            if provisioned {
                // Old modules name the resource itself where `self` is meant.
                scope.frame.set_instance(&address.resource, &address.key, value.clone());
                scope.frame.publish(&address.resource);
                let (scope, connection) =
                    (scope.with_self(value.clone()), resource.connection.as_ref());
                scope.provision(address, When::Create, &resource.provisioners, connection).await?;
                self.ledger.edit(|state| state.current_mut(address).map(|it| it.tainted = false));
            }
            Ok(value)
        };
        subject.observed(Operation::Create, &Value::NULL, work, |value| Some(value)).await
    }

    pub(super) async fn destroy(&self, at: usize) -> Outcome {
        let change @ Change { address, .. } = &self.plan.changes[at];
        let deposed = match change.action {
            Action::CreateThenDelete => {
                Some(self.deposed.borrow().get(&at).cloned().ok_or_else(|| out_of_step(address))?)
            }
            _ => change.deposed.clone(),
        };
        let stored = self.ledger.read().object(address, deposed.as_ref()).cloned();
        let stored = stored.ok_or_else(|| out_of_step(address))?;
        let mut subject =
            self.run.subject(address.clone(), &change.provider, &stored.provider_key).await?;
        subject.deposed = deposed;
        let deposed = subject.deposed.as_ref();
        self.ask_guard(&subject, change, &change.after)?;
        self.admit(None).await?;
        let work = async {
            if !stored.tainted && deposed.is_none() {
                self.run_destroy_provisioners(&subject, &change.before).await?;
                // Provisioners may have taken long.
                self.admit(None).await?;
            }
            let private =
                if change.action == Action::Delete { &change.private } else { &stored.private };
            let (null, before) = (subject.null(), change.before.unmarked_deep());
            let planned = Object {
                value: null.clone(),
                private: private.clone(),
                identity: stored.identity.clone(),
            };
            let reply = subject.client.apply(subject.ty(), &before, &planned, &null).await;
            let (result, errors) = subject.sort_out(&[&change.before], reply);
            let Some(left) = result.map(|it| it.object).filter(|it| !it.value.is_null()) else {
                errors.or(())?;
                self.ledger.edit(|state| state.remove(address, deposed));
                return Ok(());
            };
            let value = subject.marked(&left.value.unknown_as_null(), &[&change.before]);
            let object = subject.store(&Object { value, ..left }, (*stored).clone())?;
            self.ledger.edit(|state| state.set(address, deposed, &change.provider, object));
            errors.or(())?;
            Err(subject.fault("The provider says that the object still exists", &[]))
        };
        subject.observed(Operation::Delete, &change.before, work, |()| None).await
    }

    /// Lets the caller refuse `change`, whose object is now going to be `after`.
    fn ask_guard(&self, subject: &Subject<'_, 'a>, change: &Change, after: &Value) -> Outcome {
        let Some(guard) = self.guard else { return Ok(()) };
        guard(&Change { after: after.clone(), ..change.clone() }).map_err(|why| {
            let refused = Diagnostic::error("The change was refused just before it was made");
            subject.blame(refused.detail(why)).into()
        })
    }

    /// Runs the destroy-time provisioners of the object's block, or of the `removed` block for it.
    async fn run_destroy_provisioners(&self, subject: &Subject<'_, 'a>, value: &Value) -> Outcome {
        let address = &subject.address;
        let declared = destroy_provisioners(self.run.config, &address.config());
        let Some((module, provisioners, connection)) = declared else { return Ok(()) };
        // The module instance may be gone too, and these provisioners may read nothing in it.
        let frame = Frame::new(ModuleInstance::root(), module, Each::None);
        let scope =
            self.run.scope(&frame).within(Each::of_key(&address.key)).with_self(value.clone());
        scope.provision(address, When::Destroy, provisioners, connection).await
    }
}

/// Plans with the values now known, and refuses a result that is not what was approved.
async fn plan_again(
    subject: &Subject<'_, '_>,
    change: &Change,
    prior: &Object,
    config: &Value,
) -> Outcome<Object> {
    let proposal = subject.propose(prior, config).await?;
    let (approved, now) = (change.after.unmarked_deep(), proposal.object.value.unmarked_deep());
    let mut breaches = contract::check_result(&subject.schema.block, &approved, &now);
    breaches.extend(
        proposal
            .replace_paths
            .into_iter()
            .map(|path| contract::Breach { path, message: "it now forces a replacement".into() }),
    );
    if !breaches.is_empty() {
        // A breach may quote values, and does not know which of them are marked.
        let paths: Vec<_> =
            breaches.iter().map(|breach| shown_path(&change.after, &breach.path)).collect();
        let summary = "The change is no longer the one that was planned";
        let detail = format!(
            "It differs at {}. Either a value such as a file has changed since the plan, or the \
             provider is at fault. Nothing was done to this object.",
            paths.join(", ")
        );
        return Err(subject.blame(Diagnostic::error(summary).detail(detail).transient()).into());
    }
    let secrets = change.after.without_marks_deep(Marks::SENSITIVE);
    Ok(Object { value: subject.marked(&proposal.object.value, &[&secrets]), ..proposal.object })
}

/// Has the provider create or update. Whatever exists afterwards comes back, errors or not.
/// With nothing, there is an error, and what that means for a create.
async fn send(
    subject: &Subject<'_, '_>,
    before: &Value,
    planned: &Object,
    config: &Value,
) -> Result<(Object, Diagnostics), (Diagnostics, Fate)> {
    let plain = Object { value: planned.value.unmarked_deep(), ..planned.clone() };
    let reply = subject
        .client
        .apply(subject.ty(), &before.unmarked_deep(), &plain, &config.unmarked_deep())
        .await;
    let (result, mut errors) = subject.sort_out(&[config, &planned.value, before], reply);
    let exists = |value: &Value| value.is_known() && !value.is_null();
    let applied = match result {
        Some(applied) if exists(&applied.object.value) => applied,
        _ if errors.is_empty() => {
            return Err((
                subject.fault("The provider reports success, but no object", &[]),
                Fate::Unknown,
            ));
        }
        Some(_) if !may_have_made(&errors) => return Err((errors, Fate::NotMade)),
        _ => return Err((errors, Fate::Unknown)),
    };
    let value = &applied.object.value;
    if errors.is_empty() {
        let breaches = contract::check_result(&subject.schema.block, &plain.value, value);
        let kept = subject.enforce(
            "The provider's result is not what it planned",
            &breaches,
            &planned.value,
            applied.legacy,
        );
        errors.keep(subject.require_known(value).and(kept));
    }
    let value = subject.marked(&value.unknown_as_null(), &[&planned.value]);
    Ok((Object { value, ..applied.object }, errors))
}

fn fresh_object(change: &Change) -> state::Object {
    let (dependencies, create_before_destroy) =
        (change.dependencies.clone(), change.create_before_destroy);
    state::Object { dependencies, create_before_destroy, ..Default::default() }
}

/// `path` as far as the first marked part of `value`, whose keys are part of what is hidden.
fn shown_path(value: &Value, path: &Path) -> String {
    let hidden = |end: &usize| value.at(&path[..*end]).is_some_and(|part| part.marks().hides());
    let end = (1..path.len()).find(hidden).unwrap_or(path.len());
    Path::from(path[..end].to_vec()).to_string()
}
