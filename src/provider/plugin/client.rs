//! A [`Provider`] that is a plugin: each call is one request and its reply.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use prost::Message;

use super::convert::{Work, decode, encode, faulty, message, not_deferred, report};
use super::{Method, Process, Protocol, Transport, wire};
use crate::addr::Mode;
use crate::diag::Diagnostic;
use crate::provider::stored::written_by_newer;
use crate::provider::{
    Applied, Block, Ephemeral, FunctionError, Listed, Moved, Object, Planned, Problem, Provider,
    ProviderSchema, Reply, Stored, contract, has_no_identity,
};
use crate::state::Identity;
use crate::value::Value;

/// The version of Terraform whose behaviour providers may count on.
const TERRAFORM_VERSION: &str = "1.11.0";

const MISSING_IDENTITY: &str = "Missing Resource Identity After Read";

/// The protocol wants a limit on the objects in a listing. The limit on a reply's size comes first.
const LIST_LIMIT: i64 = i32::MAX as i64;

const CAPABILITIES: Option<wire::ClientCapabilities> =
    Some(wire::ClientCapabilities { write_only_attributes: true });

pub struct Client {
    pub(in crate::provider) schema: Arc<ProviderSchema>,
    pub(in crate::provider) transport: Arc<dyn Transport>,
}

/// An ephemeral resource, and the one process that knows of it.
struct Opened {
    transport: Arc<dyn Transport>,
    request: wire::EphemeralRequest,
    renew_at: Option<SystemTime>,
}

#[async_trait]
impl Provider for Client {
    async fn validate_config(&self, config: &Value) -> Reply<()> {
        let encoded = attempt!(encode(config, self.schema.config.implied_type()));
        let request = wire::ValidateProviderRequest { config: encoded };
        let reply: wire::ValidateProviderReply =
            attempt!(send(&*self.transport, Method::ValidateProvider, request, &[config]).await);
        report(reply.diagnostics, Work::Local)
    }

    async fn validate(&self, mode: Mode, ty: &str, config: &Value) -> Reply<()> {
        let method = match mode {
            Mode::Managed => Method::ValidateResource,
            Mode::Data => Method::ValidateData,
            Mode::Ephemeral => Method::ValidateEphemeral,
        };
        let schema = attempt!(self.schema.resource(mode, ty));
        let request = attempt!(config_request(ty, &schema.block, config));
        let reply: wire::DiagnosticsReply =
            attempt!(send(&*self.transport, method, request, &[config]).await);
        report(reply.diagnostics, Work::Local)
    }

    async fn upgrade(&self, ty: &str, stored: Stored<'_>) -> Reply<Value> {
        let schema = attempt!(self.schema.resource(Mode::Managed, ty));
        attempt!(stored.check_version(ty, &schema));
        let request = wire::UpgradeRequest {
            type_name: ty.into(),
            version: stored.schema_version,
            state: raw_state(&stored.json_for(&schema), stored),
        };
        let reply: wire::StateReply =
            attempt!(send(&*self.transport, Method::Upgrade, request, &[]).await);
        report(reply.diagnostics, Work::Local)
            .and_then(|()| existing(reply.state, &schema.block).into())
    }

    async fn upgrade_identity(&self, ty: &str, stored: &Identity) -> Reply<Option<Identity>> {
        let Some(schema) = self.schema.identities.get(ty) else { return Reply::ok(None) };
        if stored.schema_version == schema.version {
            return Reply::ok(Some(stored.clone()));
        } else if stored.schema_version > schema.version {
            return written_by_newer("identity", ty, stored.schema_version, schema.version).into();
        }
        let state = Some(raw_identity(stored));
        let request =
            wire::UpgradeRequest { type_name: ty.into(), version: stored.schema_version, state };
        let reply: wire::UpgradeIdentityReply =
            attempt!(send(&*self.transport, Method::UpgradeIdentity, request, &[]).await);
        report(reply.diagnostics, Work::Local).map(|()| schema.receive(reply.identity?))
    }

    async fn read(&self, ty: &str, prior: &Object) -> Reply<Object> {
        let schema = attempt!(self.schema.resource(Mode::Managed, ty));
        let request = wire::ReadRequest {
            type_name: ty.into(),
            state: attempt!(encode(&prior.value, schema.block.implied_type())),
            private: prior.private.clone(),
            provider_meta: self.meta(),
            capabilities: CAPABILITIES,
            identity: self.identity(ty, prior).filter(|_| !prior.value.is_null()),
        };
        let mut reply: wire::ReadReply =
            attempt!(send(&*self.transport, Method::Read, request, &[&prior.value]).await);
        // Some versions of the plugin framework want an identity even of an object that is gone. A
        // state that has none to send must still learn that it is.
        if !reply.diagnostics.is_empty()
            && reply.state.is_some()
            && state(reply.state.clone(), &schema.block).is_ok_and(|it| it.is_null())
        {
            reply.diagnostics.retain(|it| it.summary != MISSING_IDENTITY);
        }
        report(reply.diagnostics, Work::Remote).and_then(|()| {
            attempt!(not_deferred(reply.deferred));
            let value = attempt!(state(reply.state, &schema.block));
            let value = attempt!(known(contract::normalize_legacy(&schema.block, &value)));
            Reply::ok(self.object(ty, value, reply.private, reply.identity))
        })
    }

    async fn plan(
        &self,
        ty: &str,
        prior: &Object,
        proposed: &Value,
        config: &Value,
    ) -> Reply<Planned> {
        let schema = attempt!(self.schema.resource(Mode::Managed, ty));
        if proposed.is_null() && !self.schema.capabilities.plans_destroy {
            let object = Object::new(proposed.clone(), prior.private.clone());
            return Reply::ok(Planned { object, requires_replace: Vec::new(), legacy: false });
        }
        let request = wire::PlanRequest {
            type_name: ty.into(),
            prior: attempt!(encode(&prior.value, schema.block.implied_type())),
            proposed: attempt!(encode(proposed, schema.block.implied_type())),
            config: attempt!(encode(config, schema.block.implied_type())),
            private: prior.private.clone(),
            provider_meta: self.meta(),
            capabilities: CAPABILITIES,
            identity: self.identity(ty, prior).filter(|_| !prior.value.is_null()),
        };
        let inputs = [&prior.value, config];
        let reply: wire::PlanReply =
            attempt!(send(&*self.transport, Method::Plan, request, &inputs).await);
        report(reply.diagnostics, Work::Either).and_then(|()| {
            attempt!(not_deferred(reply.deferred));
            let value = attempt!(state(reply.planned, &schema.block));
            let paths = reply.requires_replace.into_iter().map(wire::AttributePath::into_path);
            Reply::ok(Planned {
                object: self.object(ty, value, reply.private, reply.identity),
                requires_replace: paths.collect(),
                legacy: reply.legacy,
            })
        })
    }

    async fn apply(
        &self,
        ty: &str,
        prior: &Value,
        planned: &Object,
        config: &Value,
    ) -> Reply<Applied> {
        let schema = attempt!(self.schema.resource(Mode::Managed, ty));
        let request = wire::ApplyRequest {
            type_name: ty.into(),
            prior: attempt!(encode(prior, schema.block.implied_type())),
            planned: attempt!(encode(&planned.value, schema.block.implied_type())),
            config: attempt!(encode(config, schema.block.implied_type())),
            private: planned.private.clone(),
            provider_meta: self.meta(),
            identity: self.identity(ty, planned),
        };
        let reply: wire::ApplyReply =
            attempt!(send(&*self.transport, Method::Apply, request, &[prior, config]).await);
        let mut outcome = report(reply.diagnostics, Work::Remote);
        let failed = outcome.has_errors();
        let value = match state(reply.state, &schema.block) {
            // A provider that fails often says nothing of the object, which does not mean it is gone.
            Ok(value) if failed && value.is_null() && !prior.is_null() => None,
            Ok(value) => {
                if !failed && let Err(error) = known(value.clone()) {
                    outcome.problems.push(error.into());
                }
                Some(value.unknown_as_null())
            }
            Err(error) => {
                outcome.problems.push(error.into());
                None
            }
        };
        let object = value.map(|value| self.object(ty, value, reply.private, reply.identity));
        let applied = object.map(|object| Applied { object, legacy: reply.legacy });
        Reply { value: applied, problems: outcome.problems }
    }

    async fn import(&self, ty: &str, id: &str) -> Reply<Object> {
        self.import_with(ty, id, None).await
    }

    async fn import_by_identity(&self, ty: &str, identity: &Value) -> Reply<Object> {
        let schema = attempt!(self.schema.identities.get(ty).ok_or_else(|| has_no_identity(ty)));
        self.import_with(ty, "", schema.encode(&attempt!(schema.complete(identity)))).await
    }

    async fn list(&self, ty: &str, arguments: &Value) -> Reply<Vec<Listed>> {
        let takes = attempt!(self.schema.list_arguments(ty));
        let schema = attempt!(self.schema.resource(Mode::Managed, ty));
        let identity = attempt!(self.schema.identities.get(ty).ok_or_else(|| has_no_identity(ty)));
        let request = wire::ListRequest {
            type_name: ty.into(),
            config: attempt!(encode(arguments, takes.block.implied_type())),
            with_objects: true,
            limit: LIST_LIMIT,
        };
        let stream: wire::Gathered =
            attempt!(send(&*self.transport, Method::List, request, &[arguments]).await);
        let (mut objects, mut problems) = (Vec::new(), Vec::new());
        let mut receive = |reply: Bytes| {
            let reply: wire::ListReply = message(reply)?;
            let outcome = report(reply.diagnostics, Work::Remote);
            if let Some(given) = reply.identity.filter(|_| !outcome.has_errors()) {
                objects.push(Listed {
                    name: reply.name,
                    identity: known(decode(given.data, &identity.ty)?)?,
                    value: state(reply.state, &schema.block)?.unknown_as_null(),
                });
            }
            Ok::<_, Diagnostic>(outcome.problems)
        };
        for reply in stream.replies {
            problems.extend(receive(reply).unwrap_or_else(|fault| vec![fault.into()]));
        }
        Reply { value: Some(objects), problems }
    }

    async fn move_state(&self, ty: &str, from: Moved<'_>) -> Reply<Object> {
        let schema = attempt!(self.schema.resource(Mode::Managed, ty));
        if !self.schema.capabilities.moves_state {
            return from.refusal(ty).into();
        }
        let request = wire::MoveRequest {
            source_provider: from.provider.to_string(),
            source_type: from.ty.into(),
            source_version: from.stored.schema_version,
            source_state: raw_state(from.stored.json, from.stored),
            target_type: ty.into(),
            source_private: from.private.into(),
            source_identity: from.identity.map(raw_identity),
            source_identity_version: from.identity.map_or(0, |it| it.schema_version),
        };
        let reply: wire::MoveReply =
            attempt!(send(&*self.transport, Method::Move, request, &[]).await);
        report(reply.diagnostics, Work::Local).and_then(|()| {
            let value = attempt!(existing(reply.state, &schema.block));
            Reply::ok(self.object(ty, value, reply.private, reply.identity))
        })
    }

    async fn read_data(&self, ty: &str, config: &Value) -> Reply<Value> {
        let schema = attempt!(self.schema.resource(Mode::Data, ty));
        let request = wire::ReadDataRequest {
            type_name: ty.into(),
            config: attempt!(encode(config, schema.block.implied_type())),
            provider_meta: self.meta(),
            capabilities: CAPABILITIES,
        };
        let reply: wire::StateReply =
            attempt!(send(&*self.transport, Method::ReadData, request, &[config]).await);
        report(reply.diagnostics, Work::Remote).and_then(|()| {
            attempt!(not_deferred(reply.deferred));
            existing(reply.state, &schema.block).into()
        })
    }

    async fn open(&self, ty: &str, config: &Value) -> Reply<(Value, Box<dyn Ephemeral>)> {
        let schema = attempt!(self.schema.resource(Mode::Ephemeral, ty));
        let request = attempt!(config_request(ty, &schema.block, config));
        let transport = attempt!(self.transport.clone().pin(&[config]).await);
        let reply: wire::OpenReply = attempt!(send(&*transport, Method::Open, request, &[]).await);
        report(reply.diagnostics, Work::Remote).and_then(|()| {
            attempt!(not_deferred(reply.deferred));
            let value = attempt!(decode(reply.result, schema.block.implied_type()));
            let opened: Box<dyn Ephemeral> = Box::new(Opened {
                transport,
                request: wire::EphemeralRequest { type_name: ty.into(), private: reply.private },
                renew_at: reply.renew_at.and_then(wire::Timestamp::into_time),
            });
            Reply::ok((value, opened))
        })
    }

    async fn call(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionError> {
        let function = self.schema.functions.get(name);
        let function = function.ok_or_else(|| FunctionError::no_such(name))?;
        let mut request = wire::CallRequest { name: name.into(), arguments: Vec::new() };
        for (position, argument) in arguments.iter().enumerate() {
            let at = |message| FunctionError { message, argument: Some(position) };
            let parameter = function.parameter(position);
            let parameter = parameter.ok_or_else(|| at("too many arguments".into()))?;
            let encoded = encode(argument, &parameter.ty).map_err(|it| at(it.diagnostic.detail))?;
            request.arguments.extend(encoded);
        }
        let inputs: Vec<_> = arguments.iter().collect();
        let reply: wire::CallReply = send(&*self.transport, Method::Call, request, &inputs).await?;
        if let Some(wire::FunctionError { text, argument }) = reply.error {
            let argument = argument.map(|it| it as usize).filter(|it| *it < arguments.len());
            return Err(FunctionError { message: text, argument });
        }
        Ok(decode(reply.result, &function.returns).map_err(|error| vec![error.into()])?)
    }
}

impl Client {
    async fn import_with(
        &self,
        ty: &str,
        id: &str,
        identity: Option<wire::Identity>,
    ) -> Reply<Object> {
        let schema = attempt!(self.schema.resource(Mode::Managed, ty));
        let request = wire::ImportRequest {
            type_name: ty.into(),
            id: id.into(),
            capabilities: CAPABILITIES,
            identity,
        };
        let reply: wire::ImportReply =
            attempt!(send(&*self.transport, Method::Import, request, &[&Value::string(id)]).await);
        report(reply.diagnostics, Work::Remote).and_then(|()| {
            attempt!(not_deferred(reply.deferred));
            let count = reply.objects.len();
            let found = <[_; 1]>::try_from(reply.objects).ok().filter(|[it]| it.type_name == ty);
            let Some([found]) = found else {
                let detail = format!("For this id the provider found {count} objects.");
                let summary = format!("The id does not name exactly one {ty}");
                return Diagnostic::error(summary).detail(detail).transient().into();
            };
            let value = attempt!(state(found.state, &schema.block));
            Reply::ok(self.object(ty, value.unknown_as_null(), found.private, found.identity))
        })
    }

    fn object(
        &self,
        ty: &str,
        value: Value,
        private: Vec<u8>,
        identity: Option<wire::Identity>,
    ) -> Object {
        let identity = identity.and_then(|it| self.schema.identities.get(ty)?.receive(it));
        Object { value, private, identity }
    }

    fn identity(&self, ty: &str, object: &Object) -> Option<wire::Identity> {
        self.schema.identities.get(ty)?.send(object.identity.as_ref()?)
    }

    /// `provider_meta` blocks are not passed on, but a provider that takes them expects a null.
    fn meta(&self) -> Option<wire::DynamicValue> {
        let null = wire::DynamicValue { msgpack: Bytes::from_static(b"\xc0"), json: Bytes::new() };
        self.schema.capabilities.takes_meta.then_some(null)
    }
}

#[async_trait]
impl Ephemeral for Opened {
    fn renew_at(&self) -> Option<SystemTime> {
        self.renew_at
    }

    async fn renew(&mut self) -> Reply<()> {
        self.renew_at = None;
        let reply: wire::RenewReply =
            attempt!(send(&*self.transport, Method::Renew, self.request.clone(), &[]).await);
        report(reply.diagnostics, Work::Remote).and_then(|()| {
            self.renew_at = reply.renew_at.and_then(wire::Timestamp::into_time);
            self.request.private = reply.private.or(self.request.private.take());
            Reply::ok(())
        })
    }

    async fn close(self: Box<Self>) -> Reply<()> {
        let reply: wire::DiagnosticsReply =
            attempt!(send(&*self.transport, Method::Close, self.request, &[]).await);
        report(reply.diagnostics, Work::Remote)
    }
}

/// Equal configurations give equal requests, so the pool can key processes by this.
pub fn configure_request(schema: &ProviderSchema, config: &Value) -> Result<Bytes, Problem> {
    let request = wire::ConfigureRequest {
        terraform_version: TERRAFORM_VERSION.into(),
        config: encode(config, schema.config.implied_type())?,
        capabilities: CAPABILITIES,
    };
    Ok(request.encode_to_vec().into())
}

pub async fn configure(process: &Process, request: Bytes) -> Reply<()> {
    let reply = process.call(Method::Configure, request).await;
    let reply: wire::DiagnosticsReply = attempt!(reply.and_then(message));
    report(reply.diagnostics, Work::Remote)
}

/// Whether a reply to [`Method::ValidateProvider`] has no error.
pub fn accepts_config(reply: &Bytes) -> bool {
    let reply = message::<wire::ValidateProviderReply>(reply.clone());
    reply.is_ok_and(|reply| !report(reply.diagnostics, Work::Local).has_errors())
}

/// Names a remote method together with the resource type that its request is about.
pub fn call_kind(method: Method, request: &Bytes) -> String {
    format!("{} {}", method.name(Protocol::V6), resource_type(request))
}

/// The resource type that a request is about.
pub fn resource_type(request: &Bytes) -> String {
    wire::AboutType::decode(request.clone()).unwrap_or_default().type_name
}

/// The texts of the diagnostics in the reply to a remote method.
pub fn complaints(method: Method, reply: &Bytes) -> impl Iterator<Item = String> {
    let diagnostics = match method {
        Method::Apply => message(reply.clone()).map(|it: wire::ApplyReply| it.diagnostics),
        _ => message(reply.clone()).map(|it: wire::ReadingDiagnostics| it.diagnostics),
    };
    diagnostics.into_iter().flatten().map(|it| it.summary + &it.detail)
}

async fn send<R: Message + Default>(
    transport: &dyn Transport,
    method: Method,
    request: impl Message,
    inputs: &[&Value],
) -> Result<R, Vec<Problem>> {
    let reply = transport.send(method, request.encode_to_vec().into(), inputs).await?;
    message(reply).map_err(|error| vec![error.into()])
}

fn config_request(ty: &str, block: &Block, config: &Value) -> Result<wire::ConfigRequest, Problem> {
    let config = encode(config, block.implied_type())?;
    Ok(wire::ConfigRequest { type_name: ty.into(), config, capabilities: CAPABILITIES })
}

fn raw_state(json: &str, stored: Stored<'_>) -> Option<wire::RawState> {
    Some(wire::RawState { json: json.into(), flatmap: stored.flat.cloned().unwrap_or_default() })
}

fn raw_identity(identity: &Identity) -> wire::RawState {
    wire::RawState { json: identity.attributes.as_str().into(), ..Default::default() }
}

/// A write-only value that a provider hands back goes no further than this.
fn state(value: Option<wire::DynamicValue>, block: &Block) -> Result<Value, Diagnostic> {
    decode(value, block.implied_type()).map(|value| block.without_write_only(&value))
}

fn known(value: Value) -> Result<Value, Diagnostic> {
    let unknown = || faulty("It leaves unknown a value that must be known by now.");
    if value.is_wholly_known() { Ok(value) } else { Err(unknown()) }
}

/// A state that cannot be null, which would pass for an object that is gone.
fn existing(value: Option<wire::DynamicValue>, block: &Block) -> Result<Value, Diagnostic> {
    let value = known(state(value, block)?)?;
    if value.is_null() { Err(faulty("It holds no object.")) } else { Ok(value) }
}
