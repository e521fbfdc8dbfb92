//! An AWS identity, and SDK clients that act as it.
//!
//! An [`Identity`] is either the ambient one of this process, or is made of nothing but a given
//! set of variables. The second kind never reads the process's environment, its files or the
//! instance metadata service, so one tenant cannot borrow the operator's rights.

mod clients;
mod credentials;
mod options;
mod pace;
mod profiles;
mod reach;
mod renewed;
mod transport;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use aws_sdk_s3::config::SharedHttpClient;
use aws_smithy_types::error::ErrorMetadata;

pub use clients::Clients;
pub use options::{AssumeRole, Endpoints, Keys, Metadata, Options, Role, Transport, WebIdentity};
pub use pace::{Charge, Observed, Pace, Paces, Traffic};
pub use profiles::DEFAULT_PROFILE;
pub use reach::{Reach, Vantage};
pub use renewed::Renewed;

/// Clients that nobody asked for in this long are dropped, with the keys that they hold.
const MAX_IDLE: Duration = Duration::from_secs(2 * 60 * 60);

/// The partitions besides `aws`, each with the start of its regions' names and its first region.
const PARTITIONS: [(&str, &str, &str); 7] = [
    ("aws-cn", "cn-", "cn-north-1"),
    ("aws-us-gov", "us-gov-", "us-gov-west-1"),
    ("aws-eusc", "eusc-", "eusc-de-east-1"),
    ("aws-iso", "us-iso-", "us-iso-east-1"),
    ("aws-iso-b", "us-isob-", "us-isob-east-1"),
    ("aws-iso-e", "eu-isoe-", "eu-isoe-west-1"),
    ("aws-iso-f", "us-isof-", "us-isof-south-1"),
];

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
    #[error(
        "the AWS profile {name:?} has no identity. Give each profile a role to assume, or \
         credentials of its own:\n{}",
        profiles::manifest_for(lacking)
    )]
    NoProfile { name: String, lacking: BTreeSet<String> },
    #[error("cannot use {what}: {reason}")]
    Transport { what: &'static str, reason: String },
}

/// Who Furrow is to AWS. Cheap to clone; nothing is set up before [`Identity::clients`].
#[derive(Clone)]
pub struct Identity {
    variables: Variables,
    /// They take the place of those that the variables lead to, unless a profile is named.
    keys: Option<Keys>,
    profiles: Arc<profiles::Profiles>,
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
        self.of(Variables::Ambient)
    }

    /// The identity that `variables` describe: keys, region, endpoints and proxies.
    pub fn identity(&self, variables: BTreeMap<String, String>) -> Identity {
        self.renewed(variables, None)
    }

    /// As [`Connections::identity`], but each call is signed with what `keys` hold at the time.
    pub fn renewed(&self, variables: BTreeMap<String, String>, keys: Option<Renewed>) -> Identity {
        self.of(Variables::Given(Arc::new(variables), keys))
    }

    fn of(&self, variables: Variables) -> Identity {
        Identity { variables, keys: None, profiles: Arc::default(), connections: self.clone() }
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

    /// The region whose STS is asked for the role `arn`: the identity's own, else `preferred` if that
    /// is one of AWS's in the role's partition, else the partition's first.
    pub fn sts_region(&self, arn: &str, preferred: Option<&str>) -> String {
        let of_role = PARTITIONS.iter().find(|it| arn.split(':').nth(1) == Some(it.0));
        let of_region = |region: &str| PARTITIONS.iter().find(|it| region.starts_with(it.1));
        let preferred = preferred.filter(|it| is_shaped_as_region(it) && of_region(it) == of_role);
        self.region().unwrap_or(preferred.unwrap_or(of_role.map_or("us-east-1", |it| it.2)).into())
    }

    /// The same identity, signing with `keys` wherever no profile is named.
    #[must_use]
    pub fn with_keys(&self, keys: Keys) -> Self {
        Self { keys: Some(keys), ..self.clone() }
    }

    /// Clients that act as this identity, adjusted by `options`. Sends no request: credentials
    /// are fetched at the first call, and again before they expire.
    pub async fn clients(&self, options: &Options) -> Result<Clients, Error> {
        let mut options = options.clone();
        let named =
            options.profile.as_deref().map(|name| self.profile(name)).transpose()?.flatten();
        if named.is_some() {
            // The files that would have held the profile are on its author's machine.
            (options.profile, options.config_files, options.credentials_files) = Default::default();
        }
        let identity = named.as_ref().unwrap_or(self);
        if options.profile.is_none() {
            options.keys = options.keys.or(identity.keys.clone());
        }
        identity.warm_clients(&options).await
    }

    async fn warm_clients(&self, options: &Options) -> Result<Clients, Error> {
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
        self.variables == other.variables && self.keys == other.keys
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

/// Other stores that speak S3 have regions such as `auto`, `nyc3` and `us-west-004`, but no STS there.
fn is_shaped_as_region(name: &str) -> bool {
    let mut parts = name.rsplit('-');
    let is_direction = |part: &str| {
        ["north", "south", "east", "west", "central"].iter().any(|it| part.contains(it))
    };
    parts.next().is_some_and(|number| number.len() == 1) && parts.next().is_some_and(is_direction)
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
    async fn a_given_identity_has_only_the_profiles_that_it_is_given() {
        let known = [("known".to_owned(), given(&KEYS))].into();
        let expected = ["known", "default", "other"].map(String::from).into();
        let identity = given(&KEYS[2..]).with_profiles(known).expecting_profiles(expected);
        let of = |name: &str| Options { profile: Some(name.into()), ..Options::default() };
        assert!(identity.clients(&of("known")).await.is_ok());
        assert!(matches!(identity.clients(&of("default")).await, Err(Error::NoCredentials)));
        let message = identity.clients(&of("admin")).await.err().unwrap().to_string();
        let lines = "profiles:\n    \"admin\": {roleArn: ROLE}\n    \"other\": {roleArn: ROLE}";
        assert!(message.ends_with(lines), "{message}");
    }

    #[test]
    fn sts_is_asked_in_the_partition_of_the_role() {
        for (partition, preferred, expected) in [
            ("aws", None, "us-east-1"),
            ("aws", Some("eu-west-2"), "eu-west-2"),
            ("aws", Some("cn-north-1"), "us-east-1"),
            ("aws", Some("auto"), "us-east-1"),
            ("aws", Some("us-west-004"), "us-east-1"),
            ("aws-cn", Some("eu-west-2"), "cn-north-1"),
            ("aws-us-gov", Some("us-gov-east-1"), "us-gov-east-1"),
        ] {
            let arn = format!("arn:{partition}:iam::1:role/r");
            assert_eq!(given(&[]).sts_region(&arn, preferred), expected);
            assert_eq!(given(&KEYS).sts_region(&arn, preferred), "eu-west-1");
        }
    }

    #[tokio::test]
    async fn a_broken_certificate_bundle_is_an_error() {
        let transport = Transport { ca_bundle: Some(b"not PEM".to_vec()), ..Transport::default() };
        let options = Options { transport, ..Options::default() };
        assert!(matches!(given(&KEYS).clients(&options).await, Err(Error::Transport { .. })));
    }
}
