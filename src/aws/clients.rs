//! SDK clients for one identity and one set of options.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use aws_config::identity::IdentityCache;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_s3::config::{
    RequestChecksumCalculation, ResponseChecksumValidation, SharedHttpClient,
};

use super::{Endpoints, Error, Identity, Keys, Options, credentials, describe};

const DEFAULT_RETRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
/// Long enough to upload a large state on a slow line.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(120);
/// Long enough for a chain of roles, or a `credential_process` that asks for a second factor.
const CREDENTIALS_TIMEOUT: Duration = Duration::from_secs(120);

/// Cheap to clone. The clients share their credentials, and each is built on first use.
#[derive(Clone)]
pub struct Clients(Arc<Inner>);

struct Inner {
    config: SdkConfig,
    endpoints: Endpoints,
    use_path_style: bool,
    sts_region: Option<String>,
    s3: OnceLock<aws_sdk_s3::Client>,
    dynamodb: OnceLock<aws_sdk_dynamodb::Client>,
    sts: OnceLock<aws_sdk_sts::Client>,
    ec2: OnceLock<aws_sdk_ec2::Client>,
    sqs: OnceLock<aws_sdk_sqs::Client>,
}

impl Clients {
    pub(super) async fn new(
        identity: &Identity,
        options: &Options,
        http: SharedHttpClient,
    ) -> Result<Self, Error> {
        let endpoint = |set: &Option<String>, variable| set.clone().or(identity.variable(variable));
        let endpoints = Endpoints {
            s3: endpoint(&options.endpoints.s3, "AWS_ENDPOINT_URL_S3"),
            dynamodb: endpoint(&options.endpoints.dynamodb, "AWS_ENDPOINT_URL_DYNAMODB"),
            sts: endpoint(&options.endpoints.sts, "AWS_ENDPOINT_URL_STS"),
            ec2: endpoint(&options.endpoints.ec2, "AWS_ENDPOINT_URL_EC2"),
            sqs: endpoint(&options.endpoints.sqs, "AWS_ENDPOINT_URL_SQS"),
        };
        let anonymous = base_config(identity, options, http).await?;
        let sts = |config: &SdkConfig| sts_client(config, &endpoints, &options.sts_region);
        let acting_as = |provider| anonymous.to_builder().credentials_provider(provider).build();

        let mut config = acting_as(match &options.web_identity {
            Some(web) => credentials::web_identity(sts(&anonymous), web.clone()),
            None => credentials::base(identity, options, &anonymous)?,
        });
        if let Some(role) = &options.assume_role {
            config = acting_as(credentials::assume_role(sts(&config), role.clone()));
        }
        Ok(Self(Arc::new(Inner {
            config,
            endpoints,
            use_path_style: options.use_path_style,
            sts_region: options.sts_region.clone(),
            s3: OnceLock::new(),
            dynamodb: OnceLock::new(),
            sts: OnceLock::new(),
            ec2: OnceLock::new(),
            sqs: OnceLock::new(),
        })))
    }

    /// Fetches the keys anew, and tells when they expire.
    pub async fn keys(&self) -> Result<(Keys, Option<SystemTime>), Error> {
        let provider = self.0.config.credentials_provider().ok_or(Error::NoCredentials)?;
        let found = provider.provide_credentials().await;
        let found = found.map_err(|error| Error::Credentials(describe(&error)))?;
        let keys = Keys {
            access_key: found.access_key_id().into(),
            secret_key: found.secret_access_key().into(),
            token: found.session_token().map(Into::into),
        };
        Ok((keys, found.expiry()))
    }

    pub fn s3(&self) -> &aws_sdk_s3::Client {
        self.0.s3.get_or_init(|| {
            // Stores that merely resemble S3 refuse the checksums that the SDK would volunteer.
            let mut builder = aws_sdk_s3::config::Builder::from(&self.0.config)
                .force_path_style(self.0.use_path_style)
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
                .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
            if let Some(url) = &self.0.endpoints.s3 {
                builder = builder.endpoint_url(url);
            }
            aws_sdk_s3::Client::from_conf(builder.build())
        })
    }

    pub fn dynamodb(&self) -> &aws_sdk_dynamodb::Client {
        self.0.dynamodb.get_or_init(|| {
            let mut builder = aws_sdk_dynamodb::config::Builder::from(&self.0.config);
            if let Some(url) = &self.0.endpoints.dynamodb {
                builder = builder.endpoint_url(url);
            }
            aws_sdk_dynamodb::Client::from_conf(builder.build())
        })
    }

    pub fn ec2(&self) -> &aws_sdk_ec2::Client {
        self.0.ec2.get_or_init(|| {
            let mut builder = aws_sdk_ec2::config::Builder::from(&self.0.config);
            if let Some(url) = &self.0.endpoints.ec2 {
                builder = builder.endpoint_url(url);
            }
            aws_sdk_ec2::Client::from_conf(builder.build())
        })
    }

    pub fn sqs(&self) -> &aws_sdk_sqs::Client {
        self.0.sqs.get_or_init(|| {
            let mut builder = aws_sdk_sqs::config::Builder::from(&self.0.config);
            if let Some(url) = &self.0.endpoints.sqs {
                builder = builder.endpoint_url(url);
            }
            aws_sdk_sqs::Client::from_conf(builder.build())
        })
    }

    pub fn sts(&self) -> &aws_sdk_sts::Client {
        self.0.sts.get_or_init(|| sts_client(&self.0.config, &self.0.endpoints, &self.0.sts_region))
    }
}

fn sts_client(
    config: &SdkConfig,
    endpoints: &Endpoints,
    region: &Option<String>,
) -> aws_sdk_sts::Client {
    let mut builder = aws_sdk_sts::config::Builder::from(config);
    if let Some(url) = &endpoints.sts {
        builder = builder.endpoint_url(url);
    }
    if let Some(region) = region {
        builder = builder.region(Region::new(region.clone()));
    }
    aws_sdk_sts::Client::from_conf(builder.build())
}

/// Everything but the credentials.
async fn base_config(
    identity: &Identity,
    options: &Options,
    http: SharedHttpClient,
) -> Result<SdkConfig, Error> {
    let region = options.region.clone().or(identity.region());
    let region = Region::new(region.ok_or(Error::NoRegion)?);

    let mut builder = if identity.is_ambient() {
        // The loader finds the endpoints and switches that a profile sets.
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .region(region)
            .http_client(http)
            .profile_files(credentials::profile_files(options))
            .no_credentials();
        if let Some(profile) = &options.profile {
            loader = loader.profile_name(profile);
        }
        loader.load().await.into_builder()
    } else {
        let is_set = |name| identity.variable(name).is_some_and(|v| v.eq_ignore_ascii_case("true"));
        let mut builder = SdkConfig::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(region)
            .http_client(http)
            .use_fips(is_set("AWS_USE_FIPS_ENDPOINT"))
            .use_dual_stack(is_set("AWS_USE_DUALSTACK_ENDPOINT"));
        builder.set_endpoint_url(identity.variable("AWS_ENDPOINT_URL"));
        builder
    };
    if let Some(fips) = options.use_fips {
        builder = builder.use_fips(fips);
    }
    if let Some(dual_stack) = options.use_dual_stack {
        builder = builder.use_dual_stack(dual_stack);
    }
    let retries =
        if options.adaptive_retries { RetryConfig::adaptive() } else { RetryConfig::standard() };
    let attempts = options.max_retries.unwrap_or(DEFAULT_RETRIES).saturating_add(1);
    Ok(builder
        .retry_config(retries.with_max_attempts(attempts).with_initial_backoff(FIRST_BACKOFF))
        .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).build())
        .identity_cache(IdentityCache::lazy().load_timeout(CREDENTIALS_TIMEOUT).build())
        .build())
}
