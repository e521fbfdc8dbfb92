//! A Workspace's AWS identity, and how it reaches the backend, providers and provisioners.
//!
//! Keys come from an [`Issuer`]. A [`KeyCache`] keeps them between runs, so that a check does not call
//! STS, and renews them while any run needs them. Child processes read them from a folder.

mod folder;
mod issuer;
mod key_cache;
mod profiles;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use futures::future::OptionFuture;
use kube::Client;

use self::folder::Folder;
use self::issuer::{Authorities, Issuer, Route};
use self::key_cache::{KeyCache, KeysInUse};
use super::grants::Grants;
use super::inputs::Inputs;
use super::redact::Redactor;
use crate::api::{
    Credentials, Failure, OperatorIdentity, Profile, Reason, WebIdentity, WorkspaceSpec,
};
use crate::aws::{self, Connections, Keys, Renewed};
use crate::install::own_environment;

pub use self::issuer::assuming;
pub use self::key_cache::Renewal;

type Variables = BTreeMap<String, String>;

const FILE_VARIABLES: [&str; 2] = ["AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"];
/// How AWS's services say that keys have expired.
const EXPIRED: [&str; 3] = ["ExpiredToken", "RequestExpired", "TokenRefreshRequired"];

/// One run's identity. Its keys are renewed until it is dropped.
pub struct Identity {
    /// For the backend, remote states and modules in S3.
    pub aws: aws::Identity,
    /// The Workspace's variables, with those that lead to the keys.
    env: Variables,
    keys: Vec<KeysInUse>,
    /// It is present if the Workspace has more than its `credentials`.
    profiles: Option<Folder>,
}

/// The run for which keys are asked.
struct Asker<'a> {
    identities: &'a Identities,
    namespace: &'a str,
    grants: &'a Grants,
    redactor: &'a Redactor,
}

/// One identity that a run needs.
#[derive(Clone)]
struct Wanted {
    issuer: Issuer,
    /// The keys that the run has already read from the issuer, if it has.
    given: Option<Keys>,
    /// The region and the endpoint that came with those, as variables.
    settings: Variables,
}

/// Gives each of the operator's runs its identity.
pub struct Identities {
    client: Client,
    connections: Connections,
    operator_namespace: String,
    cache: KeyCache,
}

impl Identities {
    /// The keys that runs are using are written to folders under `dir`.
    pub fn new(
        client: Client,
        connections: Connections,
        operator_namespace: String,
        dir: PathBuf,
    ) -> Self {
        Self { client, connections, operator_namespace, cache: KeyCache::new(dir) }
    }

    /// The identities that `spec.credentials` and `spec.profiles` name, and the role in `inputs`.
    /// `redactor` learns each key that is issued for them.
    pub async fn of(
        &self,
        spec: &WorkspaceSpec,
        inputs: &Inputs,
        grants: &Grants,
        redactor: &Redactor,
    ) -> Result<Identity, Failure> {
        let (namespace, mut env) = (&inputs.namespace, inputs.env.clone());
        let given = Keys::from_variables(|name| env.get(name).cloned());
        if spec.credentials.as_ref().is_some_and(|it| it.secret().is_none()) {
            env.retain(|name, _| !Keys::VARIABLES.contains(&name.as_str()));
        }
        let is_temporary =
            |it: &Profile| matches!(it, Profile::WebIdentity(_) | Profile::Operator(_));
        let has_no_secret = spec.credentials.as_ref().map(|it| it.secret().is_none());
        if has_no_secret.unwrap_or_else(|| spec.profiles.values().any(is_temporary)) {
            inherit_route(&mut env);
        }
        let backend_region = spec.backend.as_ref().and_then(|it| it.s3.as_ref()?.region.as_deref());
        let asker = Asker { identities: self, namespace, grants, redactor };
        let route = Route { env: &env, backend_region };
        let own = match &spec.credentials {
            None => None,
            // Keys that `env` or `envFrom` put in their place do not follow the Secret.
            Some(Credentials::SecretRef(secret)) => given
                .as_ref()
                .filter(|_| given == inputs.secret_keys)
                .map(|_| Issuer::Secret { name: secret.name.clone() }),
            Some(Credentials::WebIdentity(web)) => Some(asker.web(web, &route).await?),
            Some(Credentials::Operator(it)) => Some(asker.operator(it, "credentials.operator")?),
        };
        let own = own.map(|issuer| {
            let given = given.clone().filter(|_| matches!(issuer, Issuer::Secret { .. }));
            Wanted { issuer, given, settings: Variables::new() }
        });
        if spec.profiles.is_empty() && inputs.role.is_none() {
            let keys =
                OptionFuture::from(own.as_ref().map(|it| asker.use_keys(it))).await.transpose()?;
            let aws = self.connections.renewed(env.clone(), keys.as_ref().map(KeysInUse::keys));
            return Ok(Identity { aws, env, keys: Vec::from_iter(keys), profiles: None });
        }
        let own = own.or(given.map(Wanted::fixed));
        let wanted = profiles::wanted(&asker, spec, inputs, own, &route).await?;
        profiles::identity(&asker, inputs, wanted, env).await
    }
}

impl Asker<'_> {
    async fn web(&self, web: &WebIdentity, route: &Route<'_>) -> Result<Issuer, Failure> {
        let (Identities { client, operator_namespace, .. }, namespace) =
            (self.identities, self.namespace);
        if namespace == operator_namespace && issuer::is_operators(client, namespace, web).await? {
            self.grants.check_identity("the operator's own ServiceAccount")?;
        }
        Issuer::web(kube::Api::namespaced(client.clone(), namespace), web, route).await
    }

    fn operator(&self, operator: &OperatorIdentity, field: &str) -> Result<Issuer, Failure> {
        self.grants.check_identity(field)?;
        Ok(Issuer::Operator { role: operator.role_arn.clone() })
    }

    async fn use_keys(&self, wanted: &Wanted) -> Result<KeysInUse, Failure> {
        let Identities { client, connections, cache, .. } = self.identities;
        let authorities = Authorities {
            client: client.clone(),
            connections: connections.clone(),
            namespace: self.namespace.into(),
        };
        cache
            .use_keys(wanted.issuer.clone(), authorities, wanted.given.clone(), self.redactor)
            .await
    }
}

impl Wanted {
    fn fixed(keys: Keys) -> Self {
        let variables = keys.variables().filter_map(|(name, value)| Some((name.into(), value?)));
        let issuer = Issuer::Fixed { keys: variables.collect() };
        Self { issuer, given: None, settings: Variables::new() }
    }
}

impl Identity {
    /// A child's variables, but for `PATH`, `HOME` and `TMPDIR`.
    pub fn env(&self) -> Variables {
        let mut env = self.env.clone();
        if let Some(folder) = self.folder() {
            for name in FILE_VARIABLES {
                env.entry(name.into()).or_insert_with(|| folder.profile());
            }
        }
        env
    }

    /// The AWS provider's variables. Keys among them would outrank the file, and never be renewed.
    pub fn provider_env(&self) -> Variables {
        let mut env = self.env();
        let is_set = |name: &&str| self.env.contains_key(*name);
        if !self.keys.is_empty() && !FILE_VARIABLES.iter().chain(&["AWS_PROFILE"]).any(is_set) {
            env.retain(|name, _| !Keys::VARIABLES.contains(&name.as_str()));
        }
        // It runs a profile's `credential_process` with the `sh` that it finds here.
        let programs = self.folder().map_or(Path::new("/nonexistent"), Folder::path);
        env.insert("PATH".into(), programs.display().to_string());
        env
    }

    /// The keys for a command's environment. Temporary keys would expire there, so a command reads
    /// those from the credentials file instead.
    pub fn command_keys(&self) -> Option<Renewed> {
        self.keys.first().filter(|_| self.env.contains_key(Keys::VARIABLES[0])).map(KeysInUse::keys)
    }

    pub fn renewal(&self) -> Renewal {
        Renewal::of(self.keys.iter())
    }

    /// The folders that children must be able to read.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.keys.iter().map(KeysInUse::folder).chain(&self.profiles).map(Folder::path)
    }

    /// The folder of the file that children look for profiles in.
    fn folder(&self) -> Option<&Folder> {
        self.profiles.as_ref().or(self.keys.first().map(KeysInUse::folder))
    }
}

/// Says what to do about a failure in which AWS called the keys expired. Providers give only text.
pub fn explain_expiry(failure: Failure) -> Failure {
    if failure.reason.stalls() || !EXPIRED.iter().any(|code| failure.message.contains(code)) {
        return failure;
    }
    // The reason of a failed apply or write also says what became of the state.
    let reason = match failure.reason {
        Reason::PlanFailed | Reason::BackendFailed | Reason::InstallFailed => {
            Reason::CredentialsFailed
        }
        other => other,
    };
    failure.with_reason(reason).reworded(|message| {
        format!(
            "The AWS credentials have expired. Furrow tries again, and takes new ones as soon as \
         their source has them. {message}"
        )
    })
}

/// Unless `env` has a region and endpoints of its own, it gets the operator's, as a pod would get its
/// region from the cluster.
fn inherit_route(env: &mut Variables) {
    let is_region = |name: &str| matches!(name, "AWS_REGION" | "AWS_DEFAULT_REGION");
    let is_endpoint = |name: &str| name.starts_with("AWS_ENDPOINT_URL");
    for is_of_kind in [is_region, is_endpoint] {
        if !env.keys().any(|name| is_of_kind(name)) {
            env.extend(own_environment().into_iter().filter(|(name, _)| is_of_kind(name)));
        }
    }
}
