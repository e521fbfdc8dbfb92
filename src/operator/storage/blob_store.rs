//! What Furrow stores for a Workspace beside its record, because it may be large.
//!
//! Each blob is gzipped into a Secret of the operator's namespace. What one Secret cannot hold goes
//! into further Secrets. Those are written first and named by their content, so that a reader sees
//! either the old blob or the new one.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::ObjectMeta;
use kube::{Api, Client, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::api::{Failure, Reason, answered};
use crate::workspace::blocking;

const KEY: &str = "content.gz";
/// An annotation of the first Secret: the names of the others, in order.
const CONTINUED: &str = "furrow.dev/continued-in";
/// How many bytes one Secret is given.
pub(super) const PART: usize = 900 << 10;

#[derive(Clone, Copy)]
pub enum Blob {
    /// A state that the backend would not take.
    Parked,
    /// A state that a former leader could not write.
    Fenced,
    /// The inputs that a destroy needs, in case they are gone by then.
    DestroyInputs,
    /// The inputs that the resources last matched, which tell an edit from drift.
    SettledInputs,
    /// The outputs, for the Workspaces that take them as variables.
    Outputs,
    /// A Repository's ledger. The UID is the Repository's.
    Ledger,
    /// What is known of a pull request. The UID is the Repository's, followed by the number.
    PullRequest,
    /// What a Notification has told, and has yet to send. The UID is its own, followed by any shard.
    Outbox,
}

#[derive(Clone)]
pub struct BlobStore {
    api: Api<Secret>,
    namespace: String,
}

impl Blob {
    /// The failure to report when this blob of the Workspace with this UID cannot be decoded.
    pub fn corrupt(
        self,
        uid: &str,
        cause: impl std::error::Error + Send + Sync + 'static,
    ) -> Failure {
        corrupt(&self.secret_name(uid), cause)
    }

    fn secret_name(self, uid: &str) -> String {
        let word = match self {
            Self::Parked => "parked",
            Self::Fenced => "fenced",
            Self::DestroyInputs => "inputs",
            Self::SettledInputs => "settled",
            Self::Outputs => "outputs",
            Self::Ledger => "ledger",
            Self::PullRequest => "pull-request",
            Self::Outbox => "outbox",
        };
        format!("furrow-{word}-{uid}")
    }
}

impl BlobStore {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { api: Api::namespaced(client, namespace), namespace: namespace.into() }
    }

    /// Where a blob is, for a message.
    pub fn describe(&self, blob: Blob, uid: &str) -> String {
        format!("the Secret {}/{}", self.namespace, blob.secret_name(uid))
    }

    pub async fn put(&self, blob: Blob, uid: &str, content: Vec<u8>) -> Result<(), Failure> {
        let (name, plain) = (blob.secret_name(uid), Default::default());
        let packed = blocking(move || compress(&content)).await;
        let (first, rest) = packed.split_at(PART.min(packed.len()));
        let written = async {
            let mut others = Vec::new();
            for part in rest.chunks(PART) {
                let name = format!("{name}-{}", hex::encode(&Sha256::digest(part)[..8]));
                match self.api.create(&plain, &secret(&name, part)).await {
                    Err(error) if !answered(&error, 409) => return Err(error),
                    _ => others.push(name),
                }
            }
            let mut head = secret(&name, first);
            head.annotations_mut().insert(CONTINUED.into(), others.join(" "));
            let Some(before) = self.api.get_opt(&name).await? else {
                return self.api.create(&plain, &head).await.map(drop);
            };
            self.api.replace(&name, &plain, &head).await?;
            self.remove(continued(&before).filter(|it| !others.contains(it)).collect()).await
        };
        written.await.map_err(|error| failed("write", &name, error))
    }

    pub async fn get(&self, blob: Blob, uid: &str) -> Result<Option<Vec<u8>>, Failure> {
        let name = blob.secret_name(uid);
        let failed = |error| failed("read", &name, error);
        let Some(head) = self.api.get_opt(&name).await.map_err(failed)? else { return Ok(None) };
        let mut packed = part(&head).to_vec();
        for other in continued(&head).collect::<Vec<_>>() {
            packed.extend(part(&self.api.get(&other).await.map_err(failed)?));
        }
        blocking(move || decompress(&packed))
            .await
            .map(Some)
            .map_err(|error| blob.corrupt(uid, error))
    }

    pub async fn put_json(
        &self,
        blob: Blob,
        uid: &str,
        it: &impl Serialize,
    ) -> Result<(), Failure> {
        self.put(blob, uid, serde_json::to_vec(it).expect("it has only text for keys")).await
    }

    pub async fn get_json<T: DeserializeOwned>(
        &self,
        blob: Blob,
        uid: &str,
    ) -> Result<Option<T>, Failure> {
        let content = self.get(blob, uid).await?;
        content
            .map(|it| serde_json::from_slice(&it).map_err(|error| blob.corrupt(uid, error)))
            .transpose()
    }

    pub async fn delete(&self, blob: Blob, uid: &str) -> Result<(), Failure> {
        let name = blob.secret_name(uid);
        let deleted = async {
            let Some(head) = self.api.get_opt(&name).await? else { return Ok(()) };
            self.remove([name.clone()].into_iter().chain(continued(&head)).collect()).await
        };
        deleted.await.map_err(|error| failed("delete", &name, error))
    }

    async fn remove(&self, names: Vec<String>) -> Result<(), kube::Error> {
        for name in names {
            self.api.delete_opt(&name, &Default::default()).await?;
        }
        Ok(())
    }
}

/// The message leaves the cause out, because that may quote a secret.
pub(super) fn corrupt(
    name: &str,
    cause: impl std::error::Error + Send + Sync + 'static,
) -> Failure {
    Reason::InternalError
        .caused_by(cause)
        .reworded(|_| format!("the Secret {name} in the operator's namespace is corrupt"))
}

pub(super) fn compress(content: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(content).and_then(|()| packer.finish()).expect("writing to memory cannot fail")
}

pub(super) fn decompress(packed: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut content = Vec::new();
    GzDecoder::new(packed).read_to_end(&mut content).map(|_| content)
}

pub(super) fn secret(name: &str, part: &[u8]) -> Secret {
    Secret {
        metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() },
        data: Some(BTreeMap::from([(KEY.into(), ByteString(part.to_vec()))])),
        ..Secret::default()
    }
}

pub(super) fn part(secret: &Secret) -> &[u8] {
    secret.data.as_ref().and_then(|data| data.get(KEY)).map_or(&[], |bytes| &bytes.0)
}

fn continued(head: &Secret) -> impl Iterator<Item = String> {
    let names = head.annotations().get(CONTINUED).map_or("", String::as_str);
    names.split_whitespace().map(String::from)
}

pub(super) fn failed(doing: &str, name: &str, error: kube::Error) -> Failure {
    Failure::cluster(format_args!("{doing} the operator's Secret {name}"), error)
}
