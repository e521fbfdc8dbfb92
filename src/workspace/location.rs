//! Where a Workspace's state is kept. The manifest overrides the module's `backend` block, and
//! without either the operator chooses a default. This is the one place that parses a location.

use kube::Client;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::digest::short_digest;
use super::references::{Reference, check_name};
use crate::api::{self, Failure, Reason};
use crate::aws::Identity;
use crate::backend::{self, Backend, DEFAULT_WORKSPACE, Settings, Store};
use crate::config::{self, read_settings};
use crate::diag::{Diagnostic, Diagnostics};

/// A location as `status.state.location` and `spec.backend.migrateFrom` spell it.
#[derive(Clone, Copy)]
pub enum Location<'a> {
    /// `s3://BUCKET/KEY`.
    S3 { bucket: &'a str, key: &'a str },
    /// `secret://NAMESPACE/NAME`, for a Secret that holds a state of this very Workspace.
    Secret { namespace: &'a str, workspace: &'a str },
}

/// Enough to open a state again after the manifest has changed. Records store it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BackendConfig {
    pub kind: BackendKind,
    /// The Terraform workspace.
    pub workspace: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum BackendKind {
    /// A bucket that is reached with the Workspace's identity.
    S3(Settings),
    /// The operator's bucket, which is reached with the operator's identity. A Workspace has no say
    /// in these settings.
    DefaultBucket(Settings),
    Secret,
}

/// A backend that has been opened at one state.
#[derive(Clone)]
pub struct StateHandle {
    pub backend: BackendConfig,
    pub store: Store,
    /// Equal for any two handles on one state. It is the location with the endpoint, because two S3
    /// services may each have a bucket of the same name.
    pub claim: String,
}

/// Where the operator keeps the states of Workspaces that name no backend.
pub struct DefaultBackend {
    pub client: Client,
    /// The operator's namespace, which holds the state Secrets.
    pub namespace: String,
    /// Takes the place of Secrets if it is set.
    pub bucket: Option<DefaultBucket>,
}

pub struct DefaultBucket {
    pub name: String,
    pub region: Option<String>,
    pub table: Option<String>,
}

/// Opens the states of one Workspace for the operator.
pub struct Opener<'a> {
    pub default: &'a DefaultBackend,
    /// The operator's own identity, which alone reaches the default bucket.
    pub operator_identity: Identity,
    pub owner: Reference,
    pub context: backend::Context,
}

impl<'a> Location<'a> {
    /// `None` if `text` is neither in a bucket nor one of the Secrets of the Workspace `owner`.
    pub fn parse(text: &'a str, owner: &Reference) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        match (scheme, rest.split_once('/')?) {
            ("s3", (bucket, key)) => Some(Self::S3 { bucket, key }),
            ("secret", (namespace, name)) if check_name(namespace).is_ok() => {
                let suffix = format!("-{}", secret_suffix(&owner.namespace, &owner.name));
                let workspace = name.strip_prefix("tfstate-")?.strip_suffix(&suffix)?;
                Some(Self::Secret { namespace, workspace })
            }
            _ => None,
        }
    }

    /// The Terraform workspace for which an operator would choose a location like this one by
    /// default. Whether the bucket or the namespace is the operator's is the caller's to check.
    pub fn default_for(self, owner: &Reference) -> Option<&'a str> {
        match self {
            Self::Secret { workspace, .. } => Some(workspace),
            Self::S3 { key, .. } => {
                let in_workspace = key.strip_prefix("env:/").and_then(|rest| rest.split_once('/'));
                let (workspace, rest) = in_workspace.unwrap_or((DEFAULT_WORKSPACE, key));
                (rest == default_key(owner)).then_some(workspace)
            }
        }
    }
}

impl Opener<'_> {
    /// The backend that `settings` name, or else the default one.
    pub fn backend(&self, settings: Option<Settings>, workspace: &str) -> BackendConfig {
        let kind = settings.map(BackendKind::S3).or_else(|| self.default_bucket());
        BackendConfig { kind: kind.unwrap_or(BackendKind::Secret), workspace: workspace.into() }
    }

    pub async fn open(&self, backend: BackendConfig) -> Result<StateHandle, Failure> {
        let (DefaultBackend { client, namespace, .. }, workspace) =
            (self.default, &backend.workspace);
        let mut context = self.context.clone();
        let (store, endpoint) = match &backend.kind {
            BackendKind::Secret => (secret_store(client, namespace, &self.owner, workspace)?, None),
            BackendKind::S3(settings) | BackendKind::DefaultBucket(settings) => {
                if matches!(backend.kind, BackendKind::DefaultBucket(_)) {
                    context.identity = self.operator_identity.clone();
                }
                (bucket_store(settings, &context, workspace).await?, endpoint(settings, &context))
            }
        };
        let claim = format!("{} {}", store.location(), endpoint.unwrap_or_default());
        Ok(StateHandle { backend, store, claim })
    }

    /// Opens the location in `spec.backend.migrateFrom`, which the Workspace has no record of.
    ///
    /// Of the locations that need the operator's rights, it opens only the Workspace's own. Any
    /// other bucket is reached with the settings of `like`.
    pub async fn open_origin(
        &self,
        text: &str,
        like: &BackendConfig,
    ) -> Result<StateHandle, Failure> {
        let backend = match Location::parse(text, &self.owner) {
            Some(Location::Secret { namespace, workspace })
                if namespace == self.default.namespace =>
            {
                BackendConfig { kind: BackendKind::Secret, workspace: workspace.into() }
            }
            Some(location @ Location::S3 { bucket, key }) => {
                let is_default = self.default.bucket.as_ref().is_some_and(|it| it.name == bucket);
                let like = match &like.kind {
                    BackendKind::S3(settings) => Some(settings),
                    BackendKind::DefaultBucket(_) | BackendKind::Secret => None,
                };
                match location.default_for(&self.owner).filter(|_| is_default) {
                    Some(workspace) => self.backend(None, workspace),
                    None => self.backend(Some(settings_at(bucket, key, like)), DEFAULT_WORKSPACE),
                }
            }
            Some(Location::Secret { .. }) | None => {
                return Err(Reason::InvalidSpec.because(format!(
                    "spec.backend.migrateFrom: {text:?} is neither s3://BUCKET/KEY nor this \
                     Workspace's own Secret"
                )));
            }
        };
        self.open(backend).await
    }

    fn default_bucket(&self) -> Option<BackendKind> {
        let DefaultBucket { name, region, table } = self.default.bucket.as_ref()?;
        let mut settings = settings_at(name, &default_key(&self.owner), None);
        settings.set("region", region.clone());
        settings.set("dynamodb_table", table.clone());
        settings.set("use_lockfile", table.is_none());
        Some(BackendKind::DefaultBucket(settings))
    }
}

/// The state of one Terraform workspace in the bucket that `settings` name.
pub async fn bucket_store(
    settings: &Settings,
    context: &backend::Context,
    workspace: &str,
) -> Result<Store, Failure> {
    let backend = Backend::open(settings, context).await;
    Ok(backend.map_err(|it| Failure::diagnosed(it, Reason::BackendFailed))?.store(workspace)?)
}

/// The state Secret of the Workspace `owner`, in the operator's `namespace`.
pub fn secret_store(
    client: &Client,
    namespace: &str,
    owner: &Reference,
    workspace: &str,
) -> Result<Store, Failure> {
    let suffix = secret_suffix(&owner.namespace, &owner.name);
    Ok(Backend::kubernetes(client.clone(), namespace, &suffix).store(workspace)?)
}

/// Settings for the object `key` in `bucket`, which is reached as `like` says.
pub fn settings_at(bucket: &str, key: &str, like: Option<&Settings>) -> Settings {
    let mut settings = like.cloned().unwrap_or_else(|| Settings::new("s3"));
    settings.set("bucket", bucket);
    settings.set("key", key);
    settings
}

fn default_key(owner: &Reference) -> String {
    format!("{}.tfstate", owner.path())
}

/// The S3 endpoint that `settings` lead to, unless it is one of AWS's own.
fn endpoint(settings: &Settings, context: &backend::Context) -> Option<String> {
    let set = settings.get("endpoints").map(|it| &it["s3"]).or(settings.get("endpoint"));
    let profile = settings.get("profile").and_then(Json::as_str);
    let named = profile.and_then(|name| context.identity.profile(name).ok()?);
    let identity = named.as_ref().unwrap_or(&context.identity);
    (set.and_then(Json::as_str).map(String::from))
        .or_else(|| identity.variable("AWS_ENDPOINT_URL_S3"))
        .or_else(|| identity.variable("AWS_ENDPOINT_URL"))
        .and_then(service)
}

/// One spelling for each S3 service. All of AWS's own endpoints lead to the same buckets.
fn service(endpoint: String) -> Option<String> {
    let url = url::Url::parse(&endpoint).ok();
    let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host_str()?))) else {
        return Some(endpoint);
    };
    let is_aws = [".amazonaws.com", ".api.aws"].iter().any(|domain| host.ends_with(domain));
    (!is_aws).then(|| url.as_str().trim_end_matches('/').into())
}

/// The S3 settings that the module's `block` and the manifest give. `None` if neither names any.
pub fn settings(
    block: Option<config::Backend>,
    manifest: &api::Backend,
    context: &backend::Context,
) -> Result<Option<Settings>, Diagnostics> {
    let mut settings = match block {
        Some(block) if &*block.kind == "s3" => Settings::from_block(&block),
        Some(block) if manifest.s3.is_none() => {
            let error = format!("A Workspace cannot use the backend {:?}", block.kind);
            let advice = "Override it with spec.backend.s3, or remove it to keep the state in the default location.";
            return Err(Diagnostic::error(error).detail(advice).at(&block.span).into());
        }
        None if manifest.s3.is_none() && manifest.config_files.is_empty() => return Ok(None),
        _ => Settings::new("s3"),
    };
    for file in &manifest.config_files {
        settings.merge(&read_settings(&context.dir, file, context.confine.as_deref())?);
    }
    for name in &manifest.unset {
        settings.unset(&snake_case(name));
    }
    if let Json::Object(overrides) = serde_json::json!(manifest.s3) {
        for (name, value) in rename(overrides) {
            settings.set(&name, value);
        }
    }
    Ok(Some(settings))
}

/// From the manifest's names to Terraform's.
fn rename(object: Map<String, Json>) -> Map<String, Json> {
    let entry = |(name, value): (String, Json)| match value {
        Json::Object(inner) => (snake_case(&name), rename(inner).into()),
        other => (snake_case(&name), other),
    };
    object.into_iter().map(entry).collect()
}

fn snake_case(name: &str) -> String {
    let gap = |c: char| c.is_ascii_uppercase().then_some('_');
    name.chars().flat_map(|c| gap(c).into_iter().chain([c.to_ascii_lowercase()])).collect()
}

/// The end of the names of a Workspace's state Secrets. Dashes make the readable part ambiguous, so
/// a digest tells `a-b/c` from `a/b-c`.
fn secret_suffix(namespace: &str, name: &str) -> String {
    let readable: String =
        format!("{namespace}-{name}").replace('.', "-").chars().take(45).collect();
    format!("{readable}-x{}", short_digest(namespace, name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::aws::Connections;
    use crate::workspace::references::Kind;

    #[test]
    fn the_manifest_overrides_files_and_unset_takes_away() {
        let dir = tempfile::tempdir().unwrap();
        let file = "bucket = \"file\"\nkey = \"k\"\nprofile = \"me\"\n";
        std::fs::write(dir.path().join("b.hcl"), file).unwrap();
        let identity = Connections::default().identity(Default::default());
        let context = backend::Context { dir: dir.path().into(), confine: None, identity };
        let s3 = json!({"bucket": "mine", "skipS3Checksum": true, "assumeRole": {"roleArn": "r"}});
        let manifest = json!({"s3": s3, "configFiles": ["b.hcl"], "unset": ["profile"]});
        let merged = settings(None, &serde_json::from_value(manifest).unwrap(), &context);
        let expected = json!({
            "bucket": "mine",
            "key": "k",
            "skip_s3_checksum": true,
            "assume_role": {"role_arn": "r"},
        });
        assert_eq!(json!(merged.unwrap().unwrap().values()), expected);
        assert!(settings(None, &api::Backend::default(), &context).unwrap().is_none());
    }

    #[test]
    fn two_spellings_of_an_endpoint_make_one_claim() {
        assert_eq!(service("https://s3.eu-west-1.amazonaws.com".into()), None);
        assert_eq!(service("http://Minio:9000/".into()).unwrap(), "http://minio:9000");
    }

    #[test]
    fn a_location_names_a_bucket_or_the_workspaces_own_secret() {
        let owner = Reference::new(Kind::Workspace, "shop", "web");
        let secret = format!("secret://ops/tfstate-dev-{}", secret_suffix("shop", "web"));
        let default_for = |text| Location::parse(text, &owner).map(|it| it.default_for(&owner));
        assert_eq!(default_for(&secret), Some(Some("dev")));
        assert_eq!(default_for("s3://b/env:/dev/shop/web.tfstate"), Some(Some("dev")));
        assert_eq!(default_for("s3://b/shop/web.tfstate"), Some(Some("default")));
        assert_eq!(default_for("s3://b/shop/other.tfstate"), Some(None));
        let theirs = format!("secret://ops/tfstate-dev-{}", secret_suffix("shop", "db"));
        let climbing = secret.replace("//ops", "//..");
        for text in [&theirs, &climbing, "s3://b", "gs://b/k", ""] {
            assert_eq!(default_for(text), None, "{text}");
        }
    }

    #[test]
    fn no_two_workspaces_share_a_secret() {
        assert_ne!(secret_suffix("a-b", "c"), secret_suffix("a", "b-c"));
        assert_eq!(secret_suffix(&"n".repeat(63), &"w".repeat(253)).len(), 63);
    }
}
