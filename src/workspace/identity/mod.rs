//! A Workspace's AWS identity, and how it reaches the backend, providers and provisioners.
//!
//! Keys come from an [`Issuer`]. A [`KeyCache`] keeps them between runs, so that a check does not call
//! STS, and renews them while any run needs them. Child processes read them from a folder.

mod folder;
mod issuer;
mod key_cache;

use std::collections::BTreeMap;
use std::path::PathBuf;

use kube::Client;

use self::issuer::{Authorities, Issuer};
use self::key_cache::{KeyCache, KeysInUse};
use super::grants::Grants;
use super::inputs::Inputs;
use super::redact::Redactor;
use crate::api::{Credentials, Failure, Reason, WorkspaceSpec};
use crate::aws::{self, Connections, Keys, Renewed};
use crate::install::own_environment;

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
    keys: Option<KeysInUse>,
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

    /// The identity that `spec.credentials` names. `redactor` learns each key that is issued for it.
    pub async fn of(
        &self,
        spec: &WorkspaceSpec,
        inputs: &Inputs,
        grants: &Grants,
        redactor: &Redactor,
    ) -> Result<Identity, Failure> {
        let (namespace, mut env) = (&inputs.namespace, inputs.env.clone());
        let given = Keys::from_variables(|name| env.get(name).cloned());
        let issuer = match &spec.credentials {
            None => None,
            // Keys that `env` or `envFrom` put in their place do not follow the Secret.
            Some(Credentials::SecretRef(secret)) => given
                .as_ref()
                .filter(|_| given == inputs.secret_keys)
                .map(|_| Issuer::Secret { name: secret.name.clone() }),
            Some(Credentials::WebIdentity(web)) => {
                prepare_for_temporary_keys(&mut env);
                if *namespace == self.operator_namespace
                    && issuer::is_operators(&self.client, namespace, web).await?
                {
                    grants.check_identity("the operator's own ServiceAccount")?;
                }
                let accounts = kube::Api::namespaced(self.client.clone(), namespace);
                Some(Issuer::web(accounts, web, &env).await?)
            }
            Some(Credentials::Operator(operator)) => {
                prepare_for_temporary_keys(&mut env);
                grants.check_identity("credentials.operator")?;
                Some(Issuer::Operator { role: operator.role_arn.clone() })
            }
        };
        let given = given.filter(|_| matches!(issuer, Some(Issuer::Secret { .. })));
        let keys = match issuer {
            Some(issuer) => {
                let (client, connections) = (self.client.clone(), self.connections.clone());
                let authorities = Authorities { client, connections, namespace: namespace.clone() };
                Some(self.cache.use_keys(issuer, authorities, given, redactor).await?)
            }
            None => None,
        };
        let aws = self.connections.renewed(env.clone(), keys.as_ref().map(KeysInUse::keys));
        Ok(Identity { aws, env, keys })
    }
}

impl Identity {
    /// A child's variables, but for `PATH`, `HOME` and `TMPDIR`.
    pub fn env(&self) -> Variables {
        let mut env = self.env.clone();
        if let Some(keys) = &self.keys {
            for name in FILE_VARIABLES {
                env.entry(name.into()).or_insert_with(|| keys.folder().profile());
            }
        }
        env
    }

    /// The AWS provider's variables. Keys among them would outrank the file, and never be renewed.
    pub fn provider_env(&self) -> Variables {
        let mut env = self.env();
        let is_set = |name: &&str| self.env.contains_key(*name);
        if self.keys.is_some() && !FILE_VARIABLES.iter().chain(&["AWS_PROFILE"]).any(is_set) {
            env.retain(|name, _| !Keys::VARIABLES.contains(&name.as_str()));
        }
        // It runs a profile's `credential_process` with the `sh` that it finds here.
        let programs = self.folder().map_or("/nonexistent".into(), |it| it.display().to_string());
        env.insert("PATH".into(), programs);
        env
    }

    /// The keys for a command's environment. Temporary keys would expire there, so a command reads
    /// those from the credentials file instead.
    pub fn command_keys(&self) -> Option<Renewed> {
        self.keys
            .as_ref()
            .filter(|_| self.env.contains_key(Keys::VARIABLES[0]))
            .map(KeysInUse::keys)
    }

    pub fn renewal(&self) -> Renewal {
        self.keys.as_ref().map(KeysInUse::renewal).unwrap_or_default()
    }

    /// The folder that children must be able to read.
    pub fn folder(&self) -> Option<&std::path::Path> {
        self.keys.as_ref().map(|keys| keys.folder().path())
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

/// Removes any other keys from `env`. Unless `env` has a region and endpoints of its own, it gets
/// the operator's, as a pod would get its region from the cluster.
fn prepare_for_temporary_keys(env: &mut Variables) {
    env.retain(|name, _| !Keys::VARIABLES.contains(&name.as_str()));
    let is_region = |name: &str| matches!(name, "AWS_REGION" | "AWS_DEFAULT_REGION");
    let is_endpoint = |name: &str| name.starts_with("AWS_ENDPOINT_URL");
    for is_of_kind in [is_region, is_endpoint] {
        if !env.keys().any(|name| is_of_kind(name)) {
            env.extend(own_environment().into_iter().filter(|(name, _)| is_of_kind(name)));
        }
    }
}
