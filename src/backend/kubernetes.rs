//! State in a Secret, gzipped, and locked by a Lease: the format of the CLIs' `kubernetes` backend.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use async_trait::async_trait;
use bytes::Bytes;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use k8s_openapi::ByteString;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::{Client, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Blob, Error, Known, LockInfo, MAX_STATE, Room, Slot, Storage, off_workers};
use crate::aws::describe;
use crate::diag::Cause;
use crate::state::ReadError;

const KEY: &str = "tfstate";
const SUFFIX_LABEL: &str = "tfstateSecretSuffix";
const WORKSPACE_LABEL: &str = "tfstateWorkspace";
const LOCK_ANNOTATION: &str = "app.terraform.io/lock-info";
/// What the API server allows the data of a Secret.
const CAPACITY: usize = 1 << 20;
/// How often an update is tried when the object changes under it.
const ATTEMPTS: usize = 5;

#[derive(Clone)]
pub(super) struct Namespace {
    secrets: Api<Secret>,
    leases: Api<Lease>,
    name: String,
    suffix: String,
}

struct StateSecret {
    namespace: Namespace,
    workspace: String,
    name: String,
}

impl Namespace {
    pub fn new(client: Client, name: &str, suffix: &str) -> Self {
        Self {
            secrets: Api::namespaced(client.clone(), name),
            leases: Api::namespaced(client, name),
            name: name.into(),
            suffix: suffix.into(),
        }
    }
}

#[async_trait]
impl Storage for Namespace {
    fn slot(&self, workspace: &str) -> Result<Box<dyn Slot>, Error> {
        if !fits_name_and_label(workspace) || !fits_name_and_label(&self.suffix) {
            let why = "in the name of a Secret, it and the suffix each take at most 63 lower-case \
                       letters, digits, inner dashes and inner dots";
            return Err(Error::Workspace { name: workspace.into(), why });
        }
        let name = format!("tfstate-{workspace}-{}", self.suffix);
        Ok(Box::new(StateSecret { namespace: self.clone(), workspace: workspace.into(), name }))
    }

    async fn workspaces(&self) -> Result<Vec<String>, Error> {
        let params =
            ListParams::default().labels(&format!("{KEY}=true,{SUFFIX_LABEL}={}", self.suffix));
        let found = self.secrets.list_metadata(&params).await;
        let found =
            found.map_err(|error| failed("list", format!("secret://{}", self.name), error))?;
        Ok(found.iter().filter_map(|it| it.labels().get(WORKSPACE_LABEL).cloned()).collect())
    }
}

impl StateSecret {
    fn lease_name(&self) -> String {
        format!("lock-{}", self.name)
    }

    fn metadata(&self, name: String) -> ObjectMeta {
        let labels = [
            (KEY, "true"),
            (SUFFIX_LABEL, &self.namespace.suffix),
            (WORKSPACE_LABEL, &self.workspace),
            ("app.kubernetes.io/managed-by", "terraform"),
        ];
        let labels = BTreeMap::from(labels.map(|(key, value)| (key.into(), value.into())));
        ObjectMeta { name: Some(name), labels: Some(labels), ..ObjectMeta::default() }
    }

    async fn secret(&self) -> Result<Option<Secret>, Error> {
        let secret = self.namespace.secrets.get_opt(&self.name).await;
        secret.map_err(|error| failed("read", self.location(), error))
    }

    async fn lease(&self) -> Result<Option<Lease>, Error> {
        let lease = self.namespace.leases.get_opt(&self.lease_name()).await;
        lease.map_err(|error| failed("read the lock of", self.location(), error))
    }

    async fn content(&self, secret: Option<&Secret>) -> Result<Blob, Error> {
        let location = self.location();
        let bytes = match secret.and_then(|it| it.data.as_ref()?.get(KEY)).cloned() {
            Some(packed) => off_workers(move || unpack(&packed.0, location)).await??,
            None => Vec::new(),
        };
        Blob::new(bytes, None).await
    }

    /// Creates or replaces an object. False if somebody else changed it since it was read.
    async fn save<K>(&self, api: &Api<K>, object: &K, step: &'static str) -> Result<bool, Error>
    where
        K: kube::Resource + Clone + std::fmt::Debug + Serialize + DeserializeOwned,
    {
        let params = PostParams::default();
        let outcome = match object.resource_version() {
            Some(_) => api.replace(&object.name_any(), &params, object).await,
            None => api.create(&params, object).await,
        };
        match outcome {
            Ok(_) => Ok(true),
            Err(error) if status(&error) == Some(409) => Ok(false),
            Err(error) => Err(failed(step, self.location(), error)),
        }
    }

    fn contended(&self, step: &'static str) -> Error {
        Error::Failed { step, location: self.location(), reason: "it keeps changing".into() }
    }
}

#[async_trait]
impl Slot for StateSecret {
    fn location(&self) -> String {
        format!("secret://{}/{}", self.namespace.name, self.name)
    }

    async fn get(&self) -> Result<Blob, Error> {
        self.content(self.secret().await?.as_ref()).await
    }

    async fn put(&self, bytes: &Bytes, known: &mut Known) -> Result<(), Error> {
        let bytes = bytes.clone();
        let packed = off_workers(move || pack(&bytes)).await?;
        if packed.len() > CAPACITY {
            let (size, limit) = (packed.len() as u64, CAPACITY as u64);
            return Err(Error::TooLarge { location: self.location(), size, limit });
        }
        for _ in 0..ATTEMPTS {
            let secret = self.secret().await?;
            if !known.covers(&self.content(secret.as_ref()).await?) {
                return Err(Error::Conflict { location: self.location() });
            }
            let new = || Secret { metadata: self.metadata(self.name.clone()), ..Secret::default() };
            let mut secret = secret.unwrap_or_else(new);
            secret.annotations_mut().insert("encoding".into(), "gzip".into());
            secret.data.get_or_insert_default().insert(KEY.into(), ByteString(packed.clone()));
            if self.save(&self.namespace.secrets, &secret, "write").await? {
                return Ok(());
            }
        }
        Err(self.contended("write"))
    }

    async fn delete(&self) -> Result<(), Error> {
        let gone = |outcome: kube::Result<()>| match outcome {
            Err(error) if status(&error) != Some(404) => {
                Err(failed("delete", self.location(), error))
            }
            _ => Ok(()),
        };
        let params = DeleteParams::default();
        gone(self.namespace.secrets.delete(&self.name, &params).await.map(drop))?;
        gone(self.namespace.leases.delete(&self.lease_name(), &params).await.map(drop))
    }

    async fn lock(&self, lock: &LockInfo) -> Result<(), Error> {
        for _ in 0..ATTEMPTS {
            let new = || Lease { metadata: self.metadata(self.lease_name()), spec: None };
            let mut lease = self.lease().await?.unwrap_or_else(new);
            if let Some(holder) = holder(&lease) {
                return lock.against(holder, self.location());
            }
            lease.spec.get_or_insert_default().holder_identity = Some(lock.id.clone());
            lease.annotations_mut().insert(LOCK_ANNOTATION.into(), lock.to_json(""));
            if self.save(&self.namespace.leases, &lease, "lock").await? {
                return Ok(());
            }
        }
        Err(self.contended("lock"))
    }

    async fn holder(&self) -> Result<Option<LockInfo>, Error> {
        Ok(self.lease().await?.as_ref().and_then(holder))
    }

    async fn unlock(&self, id: &str) -> Result<(), Error> {
        for _ in 0..ATTEMPTS {
            let mut lease = self.lease().await?.unwrap_or_default();
            match holder(&lease) {
                Some(holder) if holder.id == id => {}
                other => return Err(Error::not_held(self.location(), id, other)),
            }
            lease.spec.get_or_insert_default().holder_identity = None;
            lease.annotations_mut().remove(LOCK_ANNOTATION);
            if self.save(&self.namespace.leases, &lease, "unlock").await? {
                return Ok(());
            }
        }
        Err(self.contended("unlock"))
    }

    fn room(&self) -> Option<Room> {
        Some(Room { limit: CAPACITY, measure: |bytes| pack(bytes).len() })
    }
}

fn holder(lease: &Lease) -> Option<LockInfo> {
    let id = lease.spec.as_ref()?.holder_identity.clone().filter(|id| !id.is_empty())?;
    let described = lease.annotations().get(LOCK_ANNOTATION);
    let described = described.and_then(|text| LockInfo::from_json(text.as_bytes(), "").ok());
    Some(LockInfo { id, ..described.unwrap_or_default() })
}

fn pack(bytes: &[u8]) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(bytes).and_then(|()| packer.finish()).expect("memory takes every write")
}

fn unpack(packed: &[u8], location: String) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    if let Err(error) = GzDecoder::new(packed).take(MAX_STATE + 1).read_to_end(&mut bytes) {
        let cause = ReadError::Corrupt(format!("it cannot be unpacked: {error}"));
        return Err(Error::Unreadable { location, cause });
    }
    match bytes.len() as u64 {
        ..=MAX_STATE => Ok(bytes),
        size => Err(Error::TooLarge { location, size, limit: MAX_STATE }),
    }
}

fn fits_name_and_label(text: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_word = |word: &str| {
        !word.is_empty() && word.trim_matches('-') == word && word.chars().all(allowed)
    };
    text.len() <= 63 && text.split('.').all(is_word)
}

fn status(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

fn failed(step: &'static str, location: String, error: kube::Error) -> Error {
    let words = match &error {
        kube::Error::Api(status) => status.message.clone(),
        other => describe(other),
    };
    match (status(&error), Cause::new(words, error)) {
        (Some(401 | 403), reason) => Error::Denied { step, location, reason },
        (_, reason) => Error::Failed { step, location, reason },
    }
}
