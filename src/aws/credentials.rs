//! Where credentials come from: keys, the ambient chain, and roles assumed on top of them.

use std::time::SystemTime;

use aws_config::SdkConfig;
use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::client::EndpointMode;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_credential_types::Credentials;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{self, SharedCredentialsProvider};
use aws_runtime::env_config::file::{EnvConfigFileKind, EnvConfigFiles};
use aws_sdk_sts::types::{PolicyDescriptorType, Tag};

use super::{
    AssumeRole, Error, Identity, Keys, Metadata, Options, Role, Variables, WebIdentity, describe,
};

const NAME: &str = "furrow";

/// The credentials before any role is assumed.
pub(super) fn base(
    identity: &Identity,
    options: &Options,
    config: &SdkConfig,
) -> Result<SharedCredentialsProvider, Error> {
    if identity.is_ambient() {
        return options
            .keys
            .clone()
            .map_or_else(|| ambient(options, config), |keys| Ok(fixed(keys)));
    }
    // Even a profile inside the source could run a command, or name the instance's role.
    let forbidden = [
        ("shared_config_files", !options.config_files.is_empty()),
        ("shared_credentials_files", !options.credentials_files.is_empty()),
        ("ec2_metadata_service_endpoint", options.metadata.endpoint.is_some()),
    ];
    if let Some((setting, _)) = forbidden.into_iter().find(|(_, is_set)| *is_set) {
        return Err(Error::NotAllowed(setting));
    }
    if let (None, Variables::Given(_, Some(renewed))) = (&options.keys, &identity.variables) {
        return Ok(SharedCredentialsProvider::new(renewed.clone()));
    }
    let from_variables = || Keys::from_variables(|name| identity.variable(name));
    options.keys.clone().or_else(from_variables).map(fixed).ok_or(Error::NoCredentials)
}

fn fixed(keys: Keys) -> SharedCredentialsProvider {
    let Keys { access_key, secret_key, token } = keys;
    SharedCredentialsProvider::new(Credentials::new(access_key, secret_key, token, None, NAME))
}

/// The SDK's default chain, built here so that its last link can be moved or left out.
fn ambient(options: &Options, config: &SdkConfig) -> Result<SharedCredentialsProvider, Error> {
    let mut shared = ProviderConfig::without_region()
        .with_region(config.region().cloned())
        .with_behavior_version(config.behavior_version());
    if let Some(http) = config.http_client() {
        shared = shared.with_http_client(http);
    }
    let profile = ProfileFileCredentialsProvider::builder()
        .configure(&shared)
        .profile_files(profile_files(options));
    // A profile that is asked for by name outranks keys in the environment.
    if let Some(name) = &options.profile {
        return Ok(SharedCredentialsProvider::new(profile.profile_name(name).build()));
    }
    let web = WebIdentityTokenCredentialsProvider::builder().configure(&shared).build();
    let environment = EnvironmentVariableCredentialsProvider::new();
    let mut chain = CredentialsProviderChain::first_try("environment", environment)
        .or_else("profile", profile.build())
        .or_else("web identity", web)
        .or_else("container", EcsCredentialsProvider::builder().configure(&shared).build());
    if !options.metadata.disabled {
        chain = chain.or_else("instance", instance(&options.metadata, &shared)?);
    }
    Ok(SharedCredentialsProvider::new(chain))
}

fn instance(
    metadata: &Metadata,
    shared: &ProviderConfig,
) -> Result<ImdsCredentialsProvider, Error> {
    let mut client = aws_config::imds::Client::builder().configure(shared);
    if metadata.ipv6 {
        client = client.endpoint_mode(EndpointMode::IpV6);
    }
    if let Some(endpoint) = &metadata.endpoint {
        client = client.endpoint(endpoint).map_err(|error| Error::Transport {
            what: "the metadata service's endpoint",
            reason: error.to_string(),
        })?;
    }
    Ok(ImdsCredentialsProvider::builder().configure(shared).imds_client(client.build()).build())
}

pub(super) fn profile_files(options: &Options) -> EnvConfigFiles {
    let mut files = EnvConfigFiles::builder()
        .include_default_config_file(options.config_files.is_empty())
        .include_default_credentials_file(options.credentials_files.is_empty());
    for path in &options.config_files {
        files = files.with_file(EnvConfigFileKind::Config, path);
    }
    for path in &options.credentials_files {
        files = files.with_file(EnvConfigFileKind::Credentials, path);
    }
    files.build()
}

pub(super) fn assume_role(
    sts: aws_sdk_sts::Client,
    asked: AssumeRole,
) -> SharedCredentialsProvider {
    SharedCredentialsProvider::new(provide_credentials_fn(move || {
        let (sts, asked) = (sts.clone(), asked.clone());
        async move {
            let AssumeRole { role, external_id, source_identity, tags, transitive_tag_keys } =
                asked;
            let tags =
                tags.into_iter().map(|(key, value)| Tag::builder().key(key).value(value).build());
            let tags = tags.collect::<Result<_, _>>().map_err(|error| refused(&role, &error))?;
            let reply = sts
                .assume_role()
                .role_arn(&role.arn)
                .role_session_name(session_name(&role))
                .set_duration_seconds(seconds(&role))
                .set_policy(role.policy.clone())
                .set_policy_arns(policies(&role))
                .set_external_id(external_id)
                .set_source_identity(source_identity)
                .set_tags(unless_empty(tags))
                .set_transitive_tag_keys(unless_empty(transitive_tag_keys))
                .send()
                .await;
            temporary(reply.map_err(|error| refused(&role, &error))?.credentials)
        }
    }))
}

pub(super) fn web_identity(
    sts: aws_sdk_sts::Client,
    asked: WebIdentity,
) -> SharedCredentialsProvider {
    SharedCredentialsProvider::new(provide_credentials_fn(move || {
        let (sts, WebIdentity { role, mut token, token_file }) = (sts.clone(), asked.clone());
        async move {
            if let Some(path) = token_file {
                token = tokio::fs::read_to_string(path).await.map_err(|e| refused(&role, &e))?;
            }
            let reply = sts
                .assume_role_with_web_identity()
                .role_arn(&role.arn)
                .role_session_name(session_name(&role))
                .set_duration_seconds(seconds(&role))
                .set_policy(role.policy.clone())
                .set_policy_arns(policies(&role))
                .web_identity_token(token.trim())
                .send()
                .await;
            temporary(reply.map_err(|error| refused(&role, &error))?.credentials)
        }
    }))
}

fn session_name(role: &Role) -> &str {
    role.session_name.as_deref().unwrap_or(NAME)
}

fn seconds(role: &Role) -> Option<i32> {
    role.duration.map(|duration| i32::try_from(duration.as_secs()).unwrap_or(i32::MAX))
}

fn policies(role: &Role) -> Option<Vec<PolicyDescriptorType>> {
    let describe = |arn| PolicyDescriptorType::builder().arn(arn).build();
    unless_empty(role.policy_arns.iter().map(describe).collect())
}

fn unless_empty<T>(items: Vec<T>) -> Option<Vec<T>> {
    (!items.is_empty()).then_some(items)
}

fn refused(role: &Role, error: &(dyn std::error::Error + 'static)) -> CredentialsError {
    CredentialsError::provider_error(format!("cannot assume {}: {}", role.arn, describe(error)))
}

fn temporary(granted: Option<aws_sdk_sts::types::Credentials>) -> provider::Result {
    let granted = granted.ok_or_else(|| CredentialsError::unhandled("STS sent no credentials"))?;
    let expiry = SystemTime::try_from(granted.expiration).map_err(CredentialsError::unhandled)?;
    let token = Some(granted.session_token);
    Ok(Credentials::new(
        granted.access_key_id,
        granted.secret_access_key,
        token,
        Some(expiry),
        NAME,
    ))
}
