//! The client of plugin protocols 5 and 6.
//!
//! A [`Process`] carries encoded messages to one child. A [`Client`] turns the calls of
//! [`Provider`](super::Provider) into such messages, and leaves it to a [`Transport`] to choose the
//! process.

mod client;
mod convert;
mod grpc;
mod identity;
mod meter;
mod process;
mod schema;
mod spawn;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;

pub(super) use client::{
    Client, accepts_config, call_kind, complaints, configure, configure_request, resource_type,
};
pub(super) use process::{Launch, Process};
pub(super) use schema::{EncodedSchema, decode_schema, with_identities};

use super::Problem;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    V5 = 5,
    V6 = 6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    Schema,
    IdentitySchemas,
    ValidateProvider,
    Configure,
    ValidateResource,
    ValidateData,
    ValidateEphemeral,
    Upgrade,
    UpgradeIdentity,
    Read,
    Plan,
    Apply,
    Import,
    List,
    Move,
    ReadData,
    Open,
    Renew,
    Close,
    Call,
    Stop,
}

/// The way to a process that is fit for one provider configuration.
#[async_trait]
pub(super) trait Transport: Send + Sync {
    /// Makes one call. `inputs` are the values in `request`, which may name files.
    async fn send(
        &self,
        method: Method,
        request: Bytes,
        inputs: &[&Value],
    ) -> Result<Bytes, Vec<Problem>>;

    /// A transport to a single process, which stays until the result is dropped.
    async fn pin(self: Arc<Self>, inputs: &[&Value]) -> Result<Arc<dyn Transport>, Vec<Problem>>;
}

impl Protocol {
    pub(super) fn from_number(number: u8) -> Option<Self> {
        [Self::V5, Self::V6].into_iter().find(|protocol| *protocol as u8 == number)
    }
}

impl Method {
    /// Whether a provider answers it by asking its service.
    pub(super) fn is_remote(self) -> bool {
        matches!(self, Self::Read | Self::ReadData | Self::Import | Self::List | Self::Apply)
    }
    fn name(self, protocol: Protocol) -> &'static str {
        let either = |five, six| if protocol == Protocol::V5 { five } else { six };
        match self {
            Self::Schema => either("GetSchema", "GetProviderSchema"),
            Self::ValidateProvider => either("PrepareProviderConfig", "ValidateProviderConfig"),
            Self::Configure => either("Configure", "ConfigureProvider"),
            Self::ValidateResource => {
                either("ValidateResourceTypeConfig", "ValidateResourceConfig")
            }
            Self::ValidateData => either("ValidateDataSourceConfig", "ValidateDataResourceConfig"),
            Self::ValidateEphemeral => "ValidateEphemeralResourceConfig",
            Self::Upgrade => "UpgradeResourceState",
            Self::IdentitySchemas => "GetResourceIdentitySchemas",
            Self::UpgradeIdentity => "UpgradeResourceIdentity",
            Self::Read => "ReadResource",
            Self::Plan => "PlanResourceChange",
            Self::Apply => "ApplyResourceChange",
            Self::Import => "ImportResourceState",
            Self::List => "ListResource",
            Self::Move => "MoveResourceState",
            Self::ReadData => "ReadDataSource",
            Self::Open => "OpenEphemeralResource",
            Self::Renew => "RenewEphemeralResource",
            Self::Close => "CloseEphemeralResource",
            Self::Call => "CallFunction",
            Self::Stop => either("Stop", "StopProvider"),
        }
    }
}
