//! The settings of the S3 backend, the deprecated ones included.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use md5::{Digest, Md5};

use super::keys::StateKeys;
use crate::aws::{AssumeRole, Endpoints, Keys, Metadata, Options, Role, Transport, WebIdentity};
use crate::backend::settings::Reader;
use crate::backend::{Context, Settings};
use crate::diag::Diagnostics;
use crate::sandbox;

/// The most that is read of a token or a bundle of certificates.
const MAX_FILE: u64 = 4 << 20;

pub(super) struct Config {
    pub bucket: String,
    pub keys: StateKeys,
    pub table: Option<String>,
    pub use_lockfile: bool,
    pub encryption: Encryption,
    pub acl: Option<String>,
    pub checksum: bool,
    pub state_tags: BTreeMap<String, String>,
    pub lock_tags: BTreeMap<String, String>,
    pub allowed_accounts: Vec<String>,
    pub forbidden_accounts: Vec<String>,
    pub aws: Options,
}

pub(super) enum Encryption {
    BucketDefault,
    Managed,
    Kms(String),
    /// Both in base64.
    Customer {
        key: String,
        md5: String,
    },
}

impl Config {
    pub fn read(settings: &Settings, context: &Context) -> Result<Self, Diagnostics> {
        let mut read = Reader::new(settings);
        // These turn off checks that Furrow never makes.
        for name in
            ["skip_credentials_validation", "skip_region_validation", "skip_requesting_account_id"]
        {
            read.flag(name);
        }
        read.exclusive("allowed_account_ids", "forbidden_account_ids");
        let config = Self {
            bucket: read.required("bucket"),
            keys: StateKeys::read(&mut read),
            table: read.string("dynamodb_table"),
            use_lockfile: read.flag("use_lockfile"),
            encryption: encryption(&mut read, context),
            acl: read.string("acl"),
            checksum: !read.flag("skip_s3_checksum"),
            state_tags: read.map("state_tags"),
            lock_tags: read.map("lock_tags"),
            allowed_accounts: read.list("allowed_account_ids"),
            forbidden_accounts: read.list("forbidden_account_ids"),
            aws: options(&mut read, context),
        };
        read.finish(config)
    }
}

/// As with the CLIs, a key means nothing without `encrypt`.
fn encryption(read: &mut Reader, context: &Context) -> Encryption {
    let kms = read.string("kms_key_id");
    let customer =
        read.string("sse_customer_key").or(context.identity.variable("AWS_SSE_CUSTOMER_KEY"));
    let encryption = match (kms, customer) {
        (None, None) => Encryption::Managed,
        (Some(key), None) => Encryption::Kms(key),
        (kms, Some(key)) => {
            if kms.is_some() {
                read.refuse("kms_key_id", "cannot be used together with a customer's key");
            }
            let raw = BASE64_STANDARD.decode(&key).unwrap_or_default();
            if raw.len() != 32 {
                read.refuse(
                    "sse_customer_key",
                    "must be 32 bytes in base64, which is 44 characters",
                );
            }
            Encryption::Customer { key, md5: BASE64_STANDARD.encode(Md5::digest(raw)) }
        }
    };
    if read.flag("encrypt") { encryption } else { Encryption::BucketDefault }
}

fn options(read: &mut Reader, context: &Context) -> Options {
    read.exclusive("force_path_style", "use_path_style");
    read.exclusive("shared_credentials_file", "shared_credentials_files");
    let mut credentials_files = read.list("shared_credentials_files");
    credentials_files.extend(read.string("shared_credentials_file"));
    let paths = |names: Vec<String>| {
        names.iter().map(|it| context.dir.join(from_home(it, context))).collect()
    };
    Options {
        region: read.string("region"),
        keys: keys(read),
        profile: read.string("profile"),
        config_files: paths(read.list("shared_config_files")),
        credentials_files: paths(credentials_files),
        web_identity: read
            .object("assume_role_with_web_identity", |read| web_identity(read, context)),
        assume_role: assume_role(read),
        metadata: Metadata {
            disabled: read.flag("skip_metadata_api_check"),
            endpoint: read.string("ec2_metadata_service_endpoint"),
            ipv6: read
                .one_of("ec2_metadata_service_endpoint_mode", &["IPv4", "IPv6"])
                .is_some_and(|it| it == "IPv6"),
        },
        endpoints: endpoints(read, context),
        use_path_style: read.flag("use_path_style") | read.flag("force_path_style"),
        sts_region: read.string("sts_region"),
        use_fips: read.bool("use_fips_endpoint"),
        use_dual_stack: read.bool("use_dualstack_endpoint"),
        max_retries: read.number("max_retries"),
        adaptive_retries: read
            .one_of("retry_mode", &["standard", "adaptive"])
            .is_some_and(|it| it == "adaptive"),
        transport: transport(read, context),
    }
}

fn keys(read: &mut Reader) -> Option<Keys> {
    match (read.string("access_key"), read.string("secret_key"), read.string("token")) {
        (Some(access_key), Some(secret_key), token) => {
            return Some(Keys { access_key, secret_key, token });
        }
        (Some(_), None, _) => read.refuse("access_key", "needs \"secret_key\" too"),
        (None, Some(_), _) => read.refuse("secret_key", "needs \"access_key\" too"),
        (None, None, _) => {}
    }
    None
}

fn role(read: &mut Reader, arn: String) -> Role {
    let duration = read.duration("duration");
    if duration.is_some_and(|it| !(15 * 60..=12 * 60 * 60).contains(&it.as_secs())) {
        read.refuse("duration", "must be between 15 minutes and 12 hours");
    }
    Role {
        arn,
        session_name: read.string("session_name"),
        duration,
        policy: read.string("policy"),
        policy_arns: read.list("policy_arns"),
    }
}

fn assume_role(read: &mut Reader) -> Option<AssumeRole> {
    read.exclusive("role_arn", "assume_role");
    let nested = read.object("assume_role", |read| {
        let arn = read.required("role_arn");
        AssumeRole {
            role: role(read, arn),
            external_id: read.string("external_id"),
            source_identity: read.string("source_identity"),
            tags: read.map("tags"),
            transitive_tag_keys: read.list("transitive_tag_keys"),
        }
    });
    let flat = AssumeRole {
        role: Role {
            arn: read.string("role_arn").unwrap_or_default(),
            session_name: read.string("session_name"),
            duration: read
                .number("assume_role_duration_seconds")
                .map(|it| Duration::from_secs(it.into())),
            policy: read.string("assume_role_policy"),
            policy_arns: read.list("assume_role_policy_arns"),
        },
        external_id: read.string("external_id"),
        source_identity: None,
        tags: read.map("assume_role_tags"),
        transitive_tag_keys: read.list("assume_role_transitive_tag_keys"),
    };
    nested.or((!flat.role.arn.is_empty()).then_some(flat))
}

fn web_identity(read: &mut Reader, context: &Context) -> WebIdentity {
    const FILE: &str = "web_identity_token_file";
    let variable = |name| context.identity.variable(name);
    read.exclusive("web_identity_token", FILE);
    let arn = read.string("role_arn").or(variable("AWS_ROLE_ARN"));
    let mut role = {
        let arn = arn.unwrap_or_else(|| read.required("role_arn"));
        role(read, arn)
    };
    role.session_name = role.session_name.or(variable("AWS_ROLE_SESSION_NAME"));
    let name = read.string(FILE).or(variable("AWS_WEB_IDENTITY_TOKEN_FILE"));
    let (token, token_file) = match (read.string("web_identity_token"), name) {
        (None, Some(name)) => {
            let (path, bytes) = file(read, FILE, &name, context).unwrap_or_default();
            // A confined source is gone, or holds something else, by the time the session ends.
            (String::from_utf8_lossy(&bytes).into(), context.confine.is_none().then_some(path))
        }
        (token, _) => (token.unwrap_or_else(|| read.required("web_identity_token")), None),
    };
    WebIdentity { role, token, token_file }
}

fn endpoints(read: &mut Reader, context: &Context) -> Endpoints {
    // IAM is never called, so its address is only checked.
    let nested =
        read.object("endpoints", |read| ["s3", "dynamodb", "sts", "iam"].map(|it| url(read, it)));
    let flat =
        ["endpoint", "dynamodb_endpoint", "sts_endpoint", "iam_endpoint"].map(|it| url(read, it));
    let nested = nested.unwrap_or_default();
    let choose = |index: usize, service: &str| {
        let variable = |name: String| context.identity.variable(&name);
        let current = variable(format!("AWS_ENDPOINT_URL_{service}"));
        let deprecated = variable(format!("AWS_{service}_ENDPOINT")).map(with_scheme);
        nested[index].clone().or(flat[index].clone()).or(current).or(deprecated)
    };
    Endpoints {
        s3: choose(0, "S3"),
        dynamodb: choose(1, "DYNAMODB"),
        sts: choose(2, "STS"),
        ..Endpoints::default()
    }
}

fn url(read: &mut Reader, name: &'static str) -> Option<String> {
    let text = with_scheme(read.string(name)?);
    if !url::Url::parse(&text).is_ok_and(|url| ["http", "https"].contains(&url.scheme())) {
        read.refuse(name, "must be an HTTP or HTTPS URL");
    }
    Some(text)
}

fn with_scheme(address: String) -> String {
    if address.contains("://") { address } else { format!("https://{address}") }
}

fn transport(read: &mut Reader, context: &Context) -> Transport {
    const BUNDLE: &str = "custom_ca_bundle";
    let (named, inherited) = (read.string(BUNDLE), context.identity.variable("AWS_CA_BUNDLE"));
    // This process's own variable may name any file of its machine.
    let is_own = named.is_none() && context.identity.is_ambient();
    let confine = context.confine.clone().filter(|_| !is_own);
    let (bundle, context) = (named.or(inherited), &Context { confine, ..context.clone() });
    Transport {
        http_proxy: read.string_or_empty("http_proxy"),
        https_proxy: read.string_or_empty("https_proxy"),
        no_proxy: read.string("no_proxy"),
        ca_bundle: bundle
            .and_then(|name| file(read, BUNDLE, &name, context))
            .map(|(_, bytes)| bytes),
        insecure: read.flag("insecure"),
    }
}

fn file(
    read: &mut Reader,
    setting: &str,
    name: &str,
    context: &Context,
) -> Option<(PathBuf, Vec<u8>)> {
    let load = || -> Result<_, Box<dyn std::error::Error>> {
        let path = context.path(from_home(name, context))?;
        let mut bytes = Vec::new();
        sandbox::open(&path, context.confine.as_deref())?.take(MAX_FILE).read_to_end(&mut bytes)?;
        Ok((path, bytes))
    };
    load()
        .map_err(|why| read.refuse(setting, &format!("names a file that cannot be read: {why}")))
        .ok()
}

fn from_home(name: &str, context: &Context) -> PathBuf {
    match (name.strip_prefix("~/"), context.identity.variable("HOME")) {
        (Some(rest), Some(home)) => PathBuf::from(home).join(rest),
        _ => name.into(),
    }
}
