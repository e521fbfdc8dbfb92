//! One object in the bucket, with the encryption, ACL and tags that the settings ask for.

use std::collections::BTreeMap;

use aws_sdk_s3::types::{ChecksumAlgorithm, ObjectCannedAcl, ServerSideEncryption};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::config::Encryption;
use super::{Blob, Bucket, Error, Failure, Version};
use crate::aws::describe;
use crate::backend::{MAX_STATE, off_workers};
use crate::diag::Cause;

const CUSTOMER_ALGORITHM: &str = "AES256";
/// Older versions than these are not offered.
const MAX_VERSIONS: usize = 1000;
const MAX_PAGES: usize = 100;

pub(super) struct Object {
    bucket: Bucket,
    key: String,
    tagging: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum Condition<'a> {
    /// There is no object, where the store can tell.
    Absent,
    /// The object has this ETag, where the store can tell.
    Unchanged(&'a str),
    /// There is no object. A store that cannot tell is no good for a lock.
    Nobody,
}

pub(super) enum Put {
    /// With the new ETag.
    Done(Option<String>),
    Refused,
}

impl Object {
    pub fn new(bucket: &Bucket, key: String, tags: &BTreeMap<String, String>) -> Self {
        let escape = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let pairs: Vec<_> =
            tags.iter().map(|(key, value)| format!("{}={}", escape(key), escape(value))).collect();
        Self { bucket: bucket.clone(), key, tagging: (!pairs.is_empty()).then(|| pairs.join("&")) }
    }

    /// `BUCKET/KEY`, by which locks and digests know it.
    pub fn path(&self) -> String {
        format!("{}/{}", self.bucket.config.bucket, self.key)
    }

    pub fn location(&self) -> String {
        format!("s3://{}", self.path())
    }

    /// An object that is absent has no bytes and no ETag.
    pub async fn get(&self) -> Result<Blob, Error> {
        self.get_version(None).await
    }

    pub async fn get_version(&self, version: Option<&str>) -> Result<Blob, Error> {
        let Bucket { clients, config } = &self.bucket;
        let mut request = clients.s3().get_object().bucket(&config.bucket).key(&self.key);
        if let Encryption::Customer { key, md5 } = &config.encryption {
            request = request
                .sse_customer_algorithm(CUSTOMER_ALGORITHM)
                .sse_customer_key(key)
                .sse_customer_key_md5(md5);
        }
        let reply = match request
            .set_version_id(version.map(Into::into))
            .send()
            .await
            .map_err(Failure::from)
        {
            Ok(reply) => reply,
            // Not any 404: one from a proxy or a wrong endpoint says nothing about the state.
            Err(failure) if failure.code == "NoSuchKey" => {
                return Blob::new(Vec::new(), None).await;
            }
            Err(failure) => return Err(self.failed("read", failure)),
        };
        let (mut body, mut bytes) = (reply.body, Vec::new());
        let announced = reply.content_length.unwrap_or_default().unsigned_abs();
        let cut = |error| Error::Failed {
            step: "read",
            location: self.location(),
            reason: Cause::new(describe(&error), error),
        };
        while announced.max(bytes.len() as u64) <= MAX_STATE {
            match body.try_next().await.map_err(cut)? {
                Some(chunk) => bytes.extend_from_slice(&chunk),
                None => return Blob::new(bytes, Some(reply.e_tag.unwrap_or_default())).await,
            }
        }
        let size = announced.max(bytes.len() as u64);
        Err(Error::TooLarge { location: self.location(), size, limit: MAX_STATE })
    }

    pub async fn put(&self, bytes: &Bytes, condition: Condition<'_>) -> Result<Put, Error> {
        let (content, is_wanted) = (bytes.clone(), self.bucket.config.checksum);
        let checksum = move || is_wanted.then(|| BASE64_STANDARD.encode(Sha256::digest(content)));
        let checksum = off_workers(checksum).await?;
        let mut outcome = self.send(bytes, checksum.clone(), Some(condition)).await;
        if let Condition::Unchanged(etag) = condition
            && let Some(bare) = self.misread(etag, &outcome).await?
        {
            outcome = self.send(bytes, checksum.clone(), Some(Condition::Unchanged(bare))).await;
        }
        // Some stores that resemble S3 have no conditional writes. The lock is then the only guard,
        // as it is for the CLIs.
        if !matches!(condition, Condition::Nobody)
            && outcome.as_ref().is_err_and(|it| it.status == Some(501))
        {
            outcome = self.send(bytes, checksum, None).await;
        }
        match outcome {
            Ok(etag) => Ok(Put::Done(etag)),
            Err(failure) if failure.is_condition_unmet() => Ok(Put::Refused),
            Err(failure) => Err(self.failed("write", failure)),
        }
    }

    pub async fn delete(&self) -> Result<(), Error> {
        self.send_delete(None).await.map_err(|failure| self.failed("delete", failure))
    }

    /// False if the object no longer has this ETag, where the store can tell.
    pub async fn delete_unchanged(&self, etag: &str) -> Result<bool, Error> {
        let mut outcome = self.send_delete(Some(etag).filter(|it| !it.is_empty())).await;
        if let Some(bare) = self.misread(etag, &outcome).await? {
            outcome = self.send_delete(Some(bare)).await;
        }
        if outcome.as_ref().is_err_and(|it| it.status == Some(501)) {
            outcome = self.send_delete(None).await;
        }
        match outcome {
            Ok(()) => Ok(true),
            Err(failure) if failure.is_condition_unmet() => Ok(false),
            Err(failure) => Err(self.failed("delete", failure)),
        }
    }

    /// Newest first. S3 lists by key, so these come before those of any longer key.
    pub async fn versions(&self) -> Result<Vec<Version>, Error> {
        let Bucket { clients, config } = &self.bucket;
        let mut request =
            clients.s3().list_object_versions().bucket(&config.bucket).prefix(&self.key);
        let mut versions = Vec::new();
        // A page may be cut short anywhere, and delete markers take up room in it.
        for _ in 0..MAX_PAGES {
            let page = request.clone().send().await;
            let page = page.map_err(|error| self.failed("list the versions of", error.into()))?;
            let ours = page.versions().iter().filter(|version| version.key() == Some(&self.key));
            versions.extend(ours.filter_map(|version| {
                Some(Version {
                    id: version.version_id()?.into(),
                    written: jiff::Timestamp::from_second(version.last_modified()?.secs()).ok()?,
                    size: version.size().unwrap_or_default().unsigned_abs(),
                    is_current: version.is_latest().unwrap_or_default(),
                })
            }));
            let has_more =
                page.is_truncated == Some(true) && page.next_key_marker() == Some(&self.key);
            if !has_more || versions.len() >= MAX_VERSIONS {
                break;
            }
            request =
                request.key_marker(&self.key).set_version_id_marker(page.next_version_id_marker);
        }
        versions.truncate(MAX_VERSIONS);
        Ok(versions)
    }

    /// `etag` without its quotes, if the store has refused it although the object still has it. Ceph
    /// and DigitalOcean Spaces take an ETag in `If-Match` only in that form.
    async fn misread<'a, T: Sync>(
        &self,
        etag: &'a str,
        outcome: &Result<T, Failure>,
    ) -> Result<Option<&'a str>, Error> {
        let bare = etag.trim_matches('"');
        if bare == etag || !outcome.as_ref().is_err_and(|it| it.status == Some(412)) {
            return Ok(None);
        }
        Ok((self.get().await?.known.etag.as_deref() == Some(etag)).then_some(bare))
    }

    async fn send_delete(&self, etag: Option<&str>) -> Result<(), Failure> {
        let Bucket { clients, config } = &self.bucket;
        let request = clients.s3().delete_object().bucket(&config.bucket).key(&self.key);
        Ok(request.set_if_match(etag.map(Into::into)).send().await.map(drop)?)
    }

    async fn send(
        &self,
        bytes: &Bytes,
        checksum: Option<String>,
        condition: Option<Condition<'_>>,
    ) -> Result<Option<String>, Failure> {
        let Bucket { clients, config } = &self.bucket;
        let request = clients
            .s3()
            .put_object()
            .bucket(&config.bucket)
            .key(&self.key)
            .content_type("application/json")
            .body(bytes.clone().into())
            // A bucket with Object Lock wants the algorithm named.
            .set_checksum_algorithm(config.checksum.then_some(ChecksumAlgorithm::Sha256))
            .set_checksum_sha256(checksum)
            .set_acl(config.acl.as_deref().map(ObjectCannedAcl::from))
            .set_tagging(self.tagging.clone());
        let request = match &config.encryption {
            Encryption::BucketDefault => request,
            Encryption::Managed => request.server_side_encryption(ServerSideEncryption::Aes256),
            Encryption::Kms(key) => {
                request.server_side_encryption(ServerSideEncryption::AwsKms).ssekms_key_id(key)
            }
            Encryption::Customer { key, md5 } => request
                .sse_customer_algorithm(CUSTOMER_ALGORITHM)
                .sse_customer_key(key)
                .sse_customer_key_md5(md5),
        };
        let request = match condition {
            Some(Condition::Absent | Condition::Nobody) => request.if_none_match("*"),
            Some(Condition::Unchanged("")) | None => request,
            Some(Condition::Unchanged(etag)) => request.if_match(etag),
        };
        Ok(request.send().await?.e_tag)
    }

    fn failed(&self, step: &'static str, failure: Failure) -> Error {
        failure.in_bucket(&self.bucket, step, self.location())
    }
}
