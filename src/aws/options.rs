//! What a caller may adjust about an identity's clients. These hold secrets, so none has `Debug`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::Identity;

/// Whatever is left unset comes from the identity's variables.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Options {
    pub region: Option<String>,
    pub keys: Option<Keys>,
    pub profile: Option<String>,
    pub config_files: Vec<PathBuf>,
    pub credentials_files: Vec<PathBuf>,
    pub web_identity: Option<WebIdentity>,
    /// Assumed last, with the credentials that the fields above give.
    pub assume_role: Option<AssumeRole>,
    pub metadata: Metadata,
    pub endpoints: Endpoints,
    pub use_path_style: bool,
    pub sts_region: Option<String>,
    pub use_fips: Option<bool>,
    pub use_dual_stack: Option<bool>,
    pub max_retries: Option<u32>,
    pub adaptive_retries: bool,
    pub transport: Transport,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Keys {
    pub access_key: String,
    pub secret_key: String,
    pub token: Option<String>,
}

/// What both ways of assuming a role take.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Role {
    pub arn: String,
    pub session_name: Option<String>,
    pub duration: Option<Duration>,
    pub policy: Option<String>,
    pub policy_arns: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct AssumeRole {
    pub role: Role,
    pub external_id: Option<String>,
    pub source_identity: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub transitive_tag_keys: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct WebIdentity {
    pub role: Role,
    pub token: String,
    /// Where the token came from, if it is to be read again whenever the credentials expire.
    pub token_file: Option<PathBuf>,
}

/// How the ambient identity may use the instance metadata service.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Metadata {
    pub disabled: bool,
    pub endpoint: Option<String>,
    pub ipv6: bool,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Endpoints {
    pub s3: Option<String>,
    pub dynamodb: Option<String>,
    pub sts: Option<String>,
    pub ec2: Option<String>,
    pub sqs: Option<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Transport {
    pub http_proxy: Option<String>,
    pub https_proxy: Option<String>,
    pub no_proxy: Option<String>,
    /// PEM certificates to trust beside the system's.
    pub ca_bundle: Option<Vec<u8>>,
    /// Do not verify the server's certificate.
    pub insecure: bool,
}

impl Keys {
    /// The variables that hold the fields, in their order.
    pub const VARIABLES: [&str; 3] =
        ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];

    /// An empty variable counts as unset.
    pub fn from_variables(get: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let [access_key, secret_key, token] =
            Self::VARIABLES.map(|name| get(name).filter(|value| !value.is_empty()));
        Some(Self { access_key: access_key?, secret_key: secret_key?, token })
    }

    pub fn variables(self) -> impl Iterator<Item = (&'static str, Option<String>)> {
        Self::VARIABLES.into_iter().zip([Some(self.access_key), Some(self.secret_key), self.token])
    }
}

impl Transport {
    /// Fills in the proxies that are unset from the identity's variables.
    pub(super) fn or_from(self, identity: &Identity) -> Self {
        let or = |set: Option<String>, names: [&str; 2]| set.or(identity.first_variable(&names));
        Self {
            http_proxy: or(self.http_proxy, ["HTTP_PROXY", "http_proxy"]),
            https_proxy: or(self.https_proxy, ["HTTPS_PROXY", "https_proxy"]),
            no_proxy: or(self.no_proxy, ["NO_PROXY", "no_proxy"]),
            ..self
        }
    }
}
