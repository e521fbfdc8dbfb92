//! An AWS identity, and SDK clients that act as it.
//!
//! An [`Identity`] is either the ambient one of this process, or is made of nothing but a given
//! set of variables. The second kind never reads the process's environment, its files or the
//! instance metadata service, so one tenant cannot borrow the operator's rights.

mod clients;
mod credentials;
mod options;
mod pace;
mod reach;
mod renewed;
mod transport;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use aws_sdk_s3::config::SharedHttpClient;
use aws_smithy_types::error::ErrorMetadata;

pub use clients::Clients;
pub use options::{AssumeRole, Endpoints, Keys, Metadata, Options, Role, Transport, WebIdentity};
pub use pace::{Charge, Observed, Pace, Paces, Traffic};
pub use reach::{Reach, Vantage};
pub use renewed::Renewed;

/// Clients that nobody asked for in this long are dropped, with the keys that they hold.
const MAX_IDLE: Duration = Duration::from_secs(2 * 60 * 60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no AWS region is set: give `region`, or the variable AWS_REGION")]
    NoRegion,
    #[error(
        "no AWS credentials were given: AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY are needed"
    )]
    NoCredentials,
    #[error("{0}")]
    Credentials(String),
    #[error("`{0}` would use the operator's own files or credentials; remove it or unset it")]
    NotAllowed(&'static str),
    #[error("cannot use {what}: {reason}")]
    Transport { what: &'static str, reason: String },
}

/// Who Furrow is to AWS. Cheap to clone; nothing is set up before [`Identity::clients`].
#[derive(Clone)]
pub struct Identity {
    variables: Variables,
    connections: Connections,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Variables {
    Ambient,
    /// With the keys to use in place of those among the variables.
    Given(Arc<BTreeMap<String, String>>, Option<Renewed>),
}

/// Keeps clients and their connections warm for all the identities made from it.
#[derive(Clone, Default)]
pub struct Connections(Arc<Mutex<Warm>>);

#[derive(Default)]
struct Warm {
    http: HashMap<Transport, (SharedHttpClient, Instant)>,
    clients: HashMap<(Variables, Options), (Clients, Instant)>,
}

impl Connections {
    /// The process's own identity: environment, profiles, web identity, container or instance.
    pub fn ambient(&self) -> Identity {
        Identity { variables: Variables::Ambient, connections: self.clone() }
    }

    /// The identity that `variables` describe: keys, region, endpoints and proxies.
    pub fn identity(&self, variables: BTreeMap<String, String>) -> Identity {
        self.renewed(variables, None)
    }

    /// As [`Connections::identity`], but each call is signed with what `keys` hold at the time.
    pub fn renewed(&self, variables: BTreeMap<String, String>, keys: Option<Renewed>) -> Identity {
        let variables = Variables::Given(Arc::new(variables), keys);
        Identity { variables, connections: self.clone() }
    }

    fn warm(&self) -> std::sync::MutexGuard<'_, Warm> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn http(&self, transport: Transport) -> Result<SharedHttpClient, Error> {
        let mut warm = self.warm();
        let client = match warm.http.get(&transport) {
            Some((client, _)) => client.clone(),
            None => transport::http_client(&transport)?,
        };
        warm.http.retain(|_, (_, used)| used.elapsed() < MAX_IDLE);
        warm.http.insert(transport, (client.clone(), Instant::now()));
        Ok(client)
    }
}

impl Identity {
    pub fn is_ambient(&self) -> bool {
        self.variables == Variables::Ambient
    }

    /// One of the identity's environment variables. An empty one counts as unset.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = match &self.variables {
            Variables::Ambient => std::env::var(name).ok(),
            Variables::Given(variables, _) => variables.get(name).cloned(),
        };
        value.filter(|value| !value.is_empty())
    }

    pub fn region(&self) -> Option<String> {
        self.first_variable(&["AWS_REGION", "AWS_DEFAULT_REGION"])
    }

    /// Clients that act as this identity, adjusted by `options`. Sends no request: credentials
    /// are fetched at the first call, and again before they expire.
    pub async fn clients(&self, options: &Options) -> Result<Clients, Error> {
        let key = (self.variables.clone(), options.clone());
        if let Some((clients, used)) = self.connections.warm().clients.get_mut(&key) {
            *used = Instant::now();
            return Ok(clients.clone());
        }
        let http = self.connections.http(options.transport.clone().or_from(self))?;
        let clients = Clients::new(self, options, http).await?;
        let mut warm = self.connections.warm();
        warm.clients.retain(|_, (_, used)| used.elapsed() < MAX_IDLE);
        warm.clients.insert(key, (clients.clone(), Instant::now()));
        Ok(clients)
    }

    fn first_variable(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.variable(name))
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.variables == other.variables
    }
}

impl Eq for Identity {}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.variables.hash(state);
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_ambient() { "Identity(ambient)" } else { "Identity(given)" })
    }
}

/// Whether an environment variable can bear on who calls AWS, or on how it is reached.
pub fn is_relevant(variable: &str) -> bool {
    variable.starts_with("AWS_") || variable.to_uppercase().ends_with("_PROXY")
}

/// An error with its causes on one line. The SDK's own `Display` says only "service error".
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut parts: Vec<String> = Vec::new();
    for cause in std::iter::successors(Some(error), |error| error.source()) {
        let text = match cause.downcast_ref::<ErrorMetadata>() {
            Some(said) => Vec::from_iter(said.code().into_iter().chain(said.message())).join(": "),
            None => cause.to_string(),
        };
        let is_noise = text.is_empty() || text.starts_with("unhandled error");
        if !is_noise && !parts.iter().any(|part| part.contains(&text)) {
            parts.push(text);
        }
    }
    parts.join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(pairs: &[(&str, &str)]) -> Identity {
        let variables = pairs.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        Connections::default().identity(variables.collect())
    }

    const KEYS: [(&str, &str); 3] = [
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_DEFAULT_REGION", "eu-west-1"),
    ];

    #[test]
    fn a_given_identity_does_not_see_the_process_environment() {
        assert!(Connections::default().ambient().variable("PATH").is_some());
        assert_eq!(given(&[]).variable("PATH"), None);
    }

    #[tokio::test]
    async fn a_given_identity_needs_its_own_region_and_keys() {
        let options = Options::default();
        assert!(matches!(given(&KEYS[..2]).clients(&options).await, Err(Error::NoRegion)));
        assert!(matches!(given(&KEYS[1..]).clients(&options).await, Err(Error::NoCredentials)));
        let clients = given(&KEYS).clients(&options).await.unwrap();
        assert_eq!(clients.s3().config().region().unwrap().as_ref(), "eu-west-1");
    }

    #[tokio::test]
    async fn a_given_identity_refuses_profiles() {
        let options = Options { profile: Some("admin".into()), ..Options::default() };
        assert!(matches!(given(&KEYS).clients(&options).await, Err(Error::NotAllowed("profile"))));
    }

    #[tokio::test]
    async fn a_broken_certificate_bundle_is_an_error() {
        let transport = Transport { ca_bundle: Some(b"not PEM".to_vec()), ..Transport::default() };
        let options = Options { transport, ..Options::default() };
        assert!(matches!(given(&KEYS).clients(&options).await, Err(Error::Transport { .. })));
    }
}
