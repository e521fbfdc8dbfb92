//! What a failed AWS call means.

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use super::{Bucket, Error};
use crate::aws::describe;
use crate::diag::Cause;

/// DynamoDB and STS refuse credentials with these codes and the status 400.
const REFUSALS: [&str; 6] = [
    "AccessDeniedException",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidSignatureException",
    "InvalidToken",
    "UnrecognizedClientException",
];

pub(super) struct Failure {
    pub status: Option<u16>,
    pub code: String,
    reason: Cause,
    is_refusal: bool,
}

impl<E> From<SdkError<E>> for Failure
where
    E: ProvideErrorMetadata + std::error::Error + Send + Sync + 'static,
{
    fn from(error: SdkError<E>) -> Self {
        let reply = error.raw_response();
        let status = reply.map(|reply| reply.status().as_u16());
        let code = error.code().unwrap_or_default().to_owned();
        let mut reason = match (error.message(), status) {
            (Some(message), _) => format!("{message} ({code})"),
            (None, Some(status @ 300..)) => format!("HTTP {status} {code}").trim_end().to_owned(),
            _ => describe(&error),
        };
        let home = reply.and_then(|reply| reply.headers().get("x-amz-bucket-region"));
        if let (Some(region), Some(301 | 307 | 400)) = (home, status) {
            reason += &format!("; the bucket is in {region}");
        }
        let first: &(dyn std::error::Error + 'static) = &error;
        let mut causes = std::iter::successors(Some(first), |cause| cause.source());
        let is_refusal = matches!(status, Some(401 | 403))
            || REFUSALS.contains(&code.as_str())
            || causes.any(|cause| cause.is::<CredentialsError>());
        Self { status, code, reason: Cause::new(reason, error), is_refusal }
    }
}

impl Failure {
    /// 409 means that another write of the object is under way, and no more than that.
    pub fn is_condition_unmet(&self) -> bool {
        matches!(self.status, Some(409 | 412)) || self.code == "NoSuchKey"
    }

    pub fn error(self, step: &'static str, location: String) -> Error {
        match self.is_refusal {
            true => Error::Denied { step, location, reason: self.reason },
            false => Error::Failed { step, location, reason: self.reason },
        }
    }

    pub fn in_bucket(self, bucket: &Bucket, step: &'static str, location: String) -> Error {
        match self.code.as_str() {
            "NoSuchBucket" => Error::NoBucket(bucket.config.bucket.clone()),
            _ => self.error(step, location),
        }
    }
}
