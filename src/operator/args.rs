//! The flags of `furrow operator`.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

/// Runs the controller, from the ambient kubeconfig or inside a cluster.
#[derive(Clone, Debug, clap::Args)]
pub struct Args {
    /// The namespace for Furrow's own records [default: the kubeconfig's, or the pod's]
    #[arg(long)]
    pub namespace: Option<String>,

    /// Watch only these namespaces, and read nothing cluster-wide, policies included
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub watch_namespaces: Vec<String>,

    /// Run only the Workspaces whose label furrow.dev/shard has this value [default: those without it]
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true, value_parser = shard)]
    pub shard: String,

    /// How to write the log
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,

    /// Where providers, modules and schemas are cached [default: ~/.cache/furrow]
    #[arg(long, value_name = "DIR")]
    pub cache_dir: Option<PathBuf>,

    /// Serve /healthz, /readyz, /metrics and /hooks at this address; 0.0.0.0 and [::] both mean IPv4 and IPv6
    #[arg(long, value_name = "IP:PORT")]
    pub health_addr: Option<SocketAddr>,

    /// How many runs start at once; applies, and runs that have taken over three seconds, do not count
    #[arg(long, value_name = "N", default_value = "8")]
    pub concurrency: NonZeroUsize,

    /// A plan that takes longer is stopped, and tried again
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = limit)]
    pub plan_timeout: Duration,

    /// An apply that takes longer is stopped, and what it has made is saved
    #[arg(long, value_name = "DURATION", default_value = "6h", value_parser = limit)]
    pub apply_timeout: Duration,

    /// How long after SIGTERM the process is killed; calls in flight are cut short just before
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = humantime::parse_duration)]
    pub grace_period: Duration,

    /// The memory that all provider processes may take together; runs wait for their share of it
    #[arg(long, value_name = "SIZE", default_value = "1536Mi", value_parser = size)]
    pub provider_memory: u64,

    /// The memory that the values of one run may take; a Workspace that needs more stalls
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = size)]
    pub run_memory: u64,

    /// The disk space for downloads; those that have gone unused the longest are removed first
    #[arg(long, value_name = "SIZE", default_value = "8Gi", value_parser = size)]
    pub cache_size: u64,

    /// How many provider processes may run at once; without it, only their memory is limited
    #[arg(long, value_name = "N")]
    pub max_providers: Option<NonZeroUsize>,

    /// How many objects a second providers may read in one AWS account and region; 0 for no limit
    #[arg(long, value_name = "N", default_value = "20")]
    pub aws_call_rate: u32,

    /// How often EC2 is swept for changes to what the states hold; 0s turns that off
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = period)]
    pub drift_watch: Duration,

    /// An SQS queue to which EventBridge sends CloudTrail's events; each shard needs its own
    #[arg(long, value_name = "URL")]
    pub drift_queue: Option<url::Url>,

    /// The console's address, which notifications and comments on pull requests then link to
    #[arg(long, value_name = "URL")]
    pub console_url: Option<crate::api::ConsoleUrl>,

    /// Providers that every Workspace may use, besides the defaults
    #[arg(long, value_name = "SOURCES", value_delimiter = ',')]
    pub grant_providers: Vec<String>,

    /// Provisioners that every Workspace may use
    #[arg(
        long,
        value_name = "KINDS",
        value_delimiter = ',',
        value_parser = ["local-exec", "remote-exec", "file"]
    )]
    pub grant_provisioners: Vec<String>,

    /// Let every Workspace use the operator's own AWS identity
    #[arg(long)]
    pub grant_operator_identity: bool,

    /// The only hosts that Workspaces may download from, unless a policy adds more [default: any]
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    pub source_hosts: Vec<String>,

    /// Files and folders that providers and provisioners may read, besides the system's
    #[arg(long, value_name = "PATHS", value_delimiter = ',')]
    pub sandbox_read: Vec<PathBuf>,

    /// The bucket for the state of Workspaces that name no backend [default: use Secrets]
    #[arg(long, value_name = "BUCKET")]
    pub default_bucket: Option<String>,

    /// The default bucket's region [default: the operator's AWS_REGION]
    #[arg(long, value_name = "REGION", requires = "default_bucket")]
    pub default_bucket_region: Option<String>,

    /// The DynamoDB table that locks states in the default bucket [default: use lock files]
    #[arg(long, value_name = "TABLE", requires = "default_bucket")]
    pub default_bucket_table: Option<String>,

    /// A YAML file that maps names to the specs of PlanPolicies, which apply besides the cluster's
    #[arg(long, value_name = "FILE")]
    pub plan_policies: Option<PathBuf>,

    /// The ValidatingAdmissionPolicy, and its binding, that verify approvers' names [default: no name counts]
    #[arg(long, value_name = "NAME")]
    pub admission_policy: Option<String>,

    /// The bucket that takes the record, the plan and the log of every apply
    #[arg(long, value_name = "BUCKET")]
    pub archive_bucket: Option<String>,

    /// The archive bucket's region [default: the operator's AWS_REGION]
    #[arg(long, value_name = "REGION", requires = "archive_bucket")]
    pub archive_bucket_region: Option<String>,

    /// What the keys in the archive bucket start with
    #[arg(long, value_name = "PREFIX", requires = "archive_bucket")]
    pub archive_prefix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

fn limit(text: &str) -> Result<Duration, String> {
    let limit = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    if limit.is_zero() { Err("it must be more than zero".into()) } else { Ok(limit) }
}

fn size(text: &str) -> Result<u64, String> {
    let bytes = text.parse().ok().map(|size: bytesize::ByteSize| size.0);
    bytes
        .filter(|bytes| *bytes >= 1 << 20)
        .ok_or("it must be at least 1Mi, as in 512Mi or 2Gi".into())
}

fn period(text: &str) -> Result<Duration, String> {
    let period = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let is_fit = period.is_zero() || (1..=3600).contains(&period.as_secs());
    if is_fit { Ok(period) } else { Err("it must be 0s, or from 1s to 1h".into()) }
}

/// It is a label's value, and a part of a Lease's name.
fn shard(text: &str) -> Result<String, String> {
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9'));
    match text.is_empty() || text.len() <= 63 && text.split('-').all(is_word) {
        true => Ok(text.into()),
        false => Err("it takes up to 63 lower-case letters, digits and dashes between them".into()),
    }
}
