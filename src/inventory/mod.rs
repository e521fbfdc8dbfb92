//! What exists in an AWS account and region, and how much of it some state holds.
//!
//! The drift watch compares one [`sweep`] with the next, and `discover` runs a [`Search`]. A
//! search finds the most common types by its own calls, and has the AWS provider list the others.

mod adopt;
mod ec2;
mod findings;
mod held;
mod kind;
mod listed;
mod managed;
mod search;
mod storage;

use std::collections::BTreeMap;

use aws_sdk_ec2::error::{ProvideErrorMetadata, SdkError};
use serde::Serialize;

pub use adopt::{Adopter, Adoption};
pub use ec2::sweep;
pub use findings::Findings;
pub use held::{Held, held};
pub use kind::Kind;
pub use managed::Managed;
pub use search::{Form, Search, summary};

use crate::aws;
use crate::value::Value;

/// One thing in AWS.
#[derive(Clone, Debug, Serialize)]
pub struct Object {
    #[serde(rename = "type")]
    pub kind: Kind,
    /// As a state has it.
    pub id: String,
    /// What people would call it, or else empty.
    pub name: String,
    pub vpc: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// The id of what it is a part of, such as the group of a rule or the zone of a DNS record.
    pub parent: Option<String>,
    /// AWS made it together with something else, as it does a VPC's default security group.
    #[serde(skip)]
    pub is_implied: bool,
    /// The account that has it, for the types that one account can share with another.
    #[serde(skip)]
    pub owner: Option<String>,
    /// What the provider imports it by.
    #[serde(skip)]
    pub import_id: String,
    /// The provider's identity for it, if the provider has listed it.
    #[serde(skip)]
    pub identity: Option<Value>,
    /// A hash of the settings that a plan would look at. It is good within one process.
    #[serde(skip)]
    pub print: u64,
}

/// A call to AWS that failed.
#[derive(Debug, thiserror::Error)]
#[error("{action} failed: {cause}")]
pub struct Error {
    /// As an IAM policy names it.
    pub action: &'static str,
    /// Empty if AWS did not answer.
    pub code: String,
    cause: String,
}

impl Object {
    pub fn new(kind: Kind, id: &str, tags: BTreeMap<String, String>) -> Self {
        Self {
            kind,
            id: id.into(),
            name: tags.get("Name").cloned().unwrap_or_default(),
            vpc: None,
            tags,
            parent: None,
            is_implied: false,
            owner: None,
            import_id: id.into(),
            identity: None,
            print: 0,
        }
    }

    /// Gives it this name, unless a tag has named it.
    fn or_named(mut self, name: &str) -> Self {
        if self.name.is_empty() {
            self.name = name.into();
        }
        self
    }
}

impl Error {
    fn of<E>(action: &'static str, error: &SdkError<E>) -> Self
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let code = error.code().unwrap_or_default().to_owned();
        let cause = match error.message() {
            Some(message) => format!("{code}: {message}"),
            None => aws::describe(error),
        };
        Self { action, code, cause }
    }

    pub fn is_refusal(&self) -> bool {
        ["UnauthorizedOperation", "AuthFailure", "AccessDenied"].contains(&self.code.as_str())
    }
}
