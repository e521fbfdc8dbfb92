//! Furrow under the name `aws`. It has one command of the AWS CLI, `eks get-token`, which is how
//! the kubernetes and helm providers log in to EKS. The operator puts it last on a child's `PATH`.

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use clap::{Parser, Subcommand};
use serde_json::{Value, json};
use url::Url;

use crate::aws::{AssumeRole, Connections, Keys, Options, Role};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// EKS takes a token for 15 minutes, whatever its signature says.
const SIGNATURE_LIFE: Duration = Duration::from_mins(1);
const TOKEN_LIFE: Duration = Duration::from_mins(14);
const API_VERSION: &str = "client.authentication.k8s.io/v1beta1";

#[derive(Parser)]
#[command(name = "aws", disable_help_subcommand = true)]
struct Line {
    #[arg(long, global = true)]
    region: Option<String>,
    #[arg(long, global = true)]
    profile: Option<String>,
    #[arg(long, global = true, value_parser = ["json"])]
    output: Option<String>,
    #[arg(long, global = true)]
    no_cli_pager: bool,
    #[command(subcommand)]
    service: Service,
}

#[derive(Subcommand)]
enum Service {
    #[command(subcommand)]
    Eks(Eks),
}

#[derive(Subcommand)]
enum Eks {
    GetToken {
        #[arg(long, alias = "cluster-id")]
        cluster_name: String,
        #[arg(long, alias = "role")]
        role_arn: Option<String>,
    },
}

/// Runs the command, if this process was started under the name `aws`.
pub fn run_if_named() -> Option<ExitCode> {
    if Path::new(&std::env::args_os().next()?).file_name()? != "aws" {
        return None;
    }
    let credential = Line::try_parse().map_err(|error| {
        let advice = "This is Furrow's stand-in for the AWS CLI, which has only `aws eks \
                      get-token`. Add the AWS CLI to the operator's image for any other command.";
        format!("{error}\n{advice}").into()
    });
    Some(match credential.and_then(credential_for) {
        Ok(credential) => {
            println!("{credential}");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("aws: {error}");
            ExitCode::FAILURE
        }
    })
}

/// The `ExecCredential` that a Kubernetes client expects.
fn credential_for(line: Line) -> Result<Value> {
    let Service::Eks(Eks::GetToken { cluster_name, role_arn }) = line.service;
    let identity = Connections::default().ambient();
    let arn = role_arn.as_deref().unwrap_or_default();
    let region = line.region.unwrap_or_else(|| identity.sts_region(arn, None));
    let assume_role = role_arn.map(|arn| AssumeRole {
        role: Role { arn, session_name: Some("EKSGetTokenAuth".into()), ..Role::default() },
        ..AssumeRole::default()
    });
    let options = Options {
        region: Some(region.clone()),
        profile: line.profile,
        assume_role,
        ..Options::default()
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (keys, _) = runtime.block_on(async { identity.clients(&options).await?.keys().await })?;

    let now = SystemTime::now();
    let asked: Option<Value> =
        identity.variable("KUBERNETES_EXEC_INFO").and_then(|it| serde_json::from_str(&it).ok());
    Ok(json!({
        "kind": "ExecCredential",
        "apiVersion": asked.as_ref().and_then(|it| it["apiVersion"].as_str()).unwrap_or(API_VERSION),
        "spec": {},
        "status": {
            "expirationTimestamp": format!("{:.0}", jiff::Timestamp::try_from(now + TOKEN_LIFE)?),
            "token": token(keys, &region, &cluster_name, now)?,
        },
    }))
}

/// A token is the signed URL of a call to `GetCallerIdentity`, which the cluster makes to learn who
/// the caller is. The signature covers the cluster's name, so that no other cluster takes it.
fn token(keys: Keys, region: &str, cluster: &str, now: SystemTime) -> Result<String> {
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let url = format!("https://sts.{region}.{domain}/?Action=GetCallerIdentity&Version=2011-06-15");
    let identity = Credentials::new(keys.access_key, keys.secret_key, keys.token, None, "").into();
    let mut settings = SigningSettings::default();
    settings.signature_location = SignatureLocation::QueryParams;
    settings.expires_in = Some(SIGNATURE_LIFE);
    let params = SigningParams::builder().identity(&identity).region(region).name("sts");
    let params = params.time(now).settings(settings).build()?.into();
    let headers = [("x-k8s-aws-id", cluster)].into_iter();
    let request = SignableRequest::new("GET", &url, headers, SignableBody::Bytes(&[]))?;
    let (instructions, _) = sign(request, &params)?.into_parts();
    let mut url = Url::parse(&url)?;
    url.query_pairs_mut().extend_pairs(instructions.params());
    Ok(format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url.as_str())))
}
