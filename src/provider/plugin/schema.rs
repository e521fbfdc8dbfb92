//! From a provider's schema reply to a [`ProviderSchema`].

use std::collections::BTreeMap;
use std::sync::OnceLock;

use bytes::Bytes;
use prost::Message;

use super::{Protocol, wire};
use crate::addr::{self, Mode, Name};
use crate::diag::{Diagnostic, Diagnostics};
use crate::provider::schema::{Capabilities, IdentitySchema, LazySchema};
use crate::provider::{
    Attribute, Block, Function, Nested, Nesting, Parameter, ProviderSchema, Schema,
};
use crate::value::{MAX_DEPTH, Type};

/// The schema of one resource type, as the provider sent it.
pub struct EncodedSchema {
    protocol: Protocol,
    bytes: Bytes,
}

impl EncodedSchema {
    pub fn decode(&self) -> Result<Schema, String> {
        let schema: wire::Schema = message(&self.bytes)?;
        Ok(Schema { version: schema.version, block: block(self.protocol, schema.block, 0)? })
    }
}

/// Decodes the provider's configuration and functions, and leaves its resource types for later.
pub(in crate::provider) fn decode_schema(
    provider: &addr::Provider,
    protocol: Protocol,
    reply: Bytes,
) -> Result<ProviderSchema, Diagnostics> {
    let invalid = |why: String| {
        Diagnostic::error(format!("The schema of the provider {} is not valid", provider.short()))
            .detail(format!("This is a fault in the provider: {why}."))
    };
    let reply: wire::SchemaReply = message(&reply).map_err(invalid)?;
    let problems = reply.diagnostics.into_iter().map(|it| it.into_problem().diagnostic);
    problems.collect::<Diagnostics>().or(())?;

    let encoded = |(name, bytes): (String, Bytes)| {
        (Name::from(name), LazySchema::Encoded(EncodedSchema { protocol, bytes }, OnceLock::new()))
    };
    let lazy = |types: BTreeMap<String, Bytes>| types.into_iter().map(encoded).collect();
    let functions = reply.functions.into_iter().map(|(name, it)| Ok((name.into(), function(it)?)));
    let identities = reply.identities.unwrap_or_default().schemas.into_iter();
    let identities = identities.map(|(name, it)| Ok((name.into(), identity(it)?)));
    let can = reply.capabilities.unwrap_or_default();
    Ok(ProviderSchema {
        provider: provider.clone(),
        config: block(protocol, reply.provider.and_then(|it| it.block), 0).map_err(invalid)?,
        functions: functions.collect::<Result<_, String>>().map_err(invalid)?,
        resources: BTreeMap::from([
            (Mode::Managed, lazy(reply.resources)),
            (Mode::Data, lazy(reply.data_sources)),
            (Mode::Ephemeral, lazy(reply.ephemeral_resources)),
        ]),
        lists: reply.lists.into_iter().map(encoded).collect(),
        identities: identities.collect::<Result<_, String>>().map_err(invalid)?,
        capabilities: Capabilities {
            plans_destroy: can.plan_destroy,
            schema_call_optional: can.schema_call_optional,
            moves_state: can.move_state,
            takes_meta: reply.provider_meta.is_some_and(|meta| meta.block.is_some()),
        },
    })
}

/// A provider's replies about its schemas and about its identities, as one message. Two messages that
/// follow each other are read as one with the fields of both.
pub(in crate::provider) fn with_identities(schemas: &Bytes, identities: &Bytes) -> Bytes {
    let added = wire::SchemaReply { identities: message(identities).ok(), ..Default::default() };
    [&schemas[..], &added.encode_to_vec()].concat().into()
}

fn identity(from: wire::IdentitySchema) -> Result<IdentitySchema, String> {
    let required = from.attributes.iter().filter(|it| it.required_for_import);
    let types = from.attributes.iter().map(|it| Ok((it.name.as_str(), ty(&it.type_json)?)));
    Ok(IdentitySchema {
        version: from.version,
        ty: Type::object(types.collect::<Result<Vec<_>, String>>()?),
        required: required.map(|it| it.name.as_str().into()).collect(),
    })
}

fn block(protocol: Protocol, from: Option<wire::Block>, depth: usize) -> Result<Block, String> {
    if depth > MAX_DEPTH / 2 {
        return Err(format!("it is nested more than {} deep", MAX_DEPTH / 2));
    }
    let from = from.unwrap_or_default();
    let attributes = from.attributes.iter().map(|bytes| attribute(protocol, bytes, depth));
    let blocks = from.blocks.into_iter().map(|it| {
        let nested = Nested {
            nesting: nesting(it.nesting)?,
            block: block(protocol, it.block, depth + 1)?,
            min_items: it.min_items as usize,
            max_items: it.max_items as usize,
        };
        Ok((it.name.into(), nested))
    });
    let attributes = attributes.collect::<Result<Vec<_>, String>>()?;
    let mut block = Block::new(attributes, blocks.collect::<Result<Vec<_>, String>>()?);
    block.deprecated = from.deprecated;
    Ok(block)
}

fn attribute(protocol: Protocol, bytes: &Bytes, depth: usize) -> Result<(Name, Attribute), String> {
    let wire::Attribute { name, type_json, required, optional, computed, sensitive, deprecated } =
        message(bytes)?;
    let (nested, write_only) = match protocol {
        Protocol::V5 => message(bytes).map(|it: wire::Attribute5| (None, it.write_only))?,
        Protocol::V6 => message(bytes).map(|it: wire::Attribute6| (it.nested, it.write_only))?,
    };
    let plain = match nested {
        Some(it) => {
            let inside = wire::Block { attributes: it.attributes, ..Default::default() };
            let inside = block(protocol, Some(inside), depth + 1)?;
            Attribute::nesting(Nested::new(nesting(it.nesting)?, inside))
        }
        None => Attribute::new(ty(&type_json)?),
    };
    let flagged =
        Attribute { required, optional, computed, sensitive, write_only, deprecated, ..plain };
    Ok((name.into(), flagged))
}

fn function(from: wire::Function) -> Result<Function, String> {
    let parameter = |it: wire::Parameter| {
        let wire::Parameter { name, type_json, allow_null, allow_unknown } = it;
        ty(&type_json).map(|ty| Parameter { name: name.into(), ty, allow_null, allow_unknown })
    };
    Ok(Function {
        parameters: from.parameters.into_iter().map(parameter).collect::<Result<_, _>>()?,
        variadic: from.variadic.map(parameter).transpose()?,
        returns: ty(&from.returns.unwrap_or_default().type_json)?,
    })
}

fn nesting(number: i32) -> Result<Nesting, String> {
    match number {
        1 => Ok(Nesting::Single),
        2 => Ok(Nesting::List),
        3 => Ok(Nesting::Set),
        4 => Ok(Nesting::Map),
        5 => Ok(Nesting::Group),
        _ => Err(format!("there is no nesting mode {number}")),
    }
}

fn ty(json: &[u8]) -> Result<Type, String> {
    serde_json::from_slice(json).map_err(|error| format!("a type cannot be read: {error}"))
}

fn message<M: Message + Default>(bytes: &Bytes) -> Result<M, String> {
    M::decode(bytes.clone()).map_err(|error| error.to_string())
}
