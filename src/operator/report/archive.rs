//! The bucket in which the record, the plan and the log of each change outlive their Workspace.

use std::time::Duration;

use aws_sdk_s3::types::ChecksumAlgorithm;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use prometheus_client::metrics::counter::Counter;
use sha2::{Digest, Sha256};

use super::audit::AuditRecord;
use super::events::Events;
use crate::api::Reason;
use crate::aws::{Identity, Options, describe};
use crate::operator::args::Args;
use crate::operator::state::Notifier;

/// The Workspace's next run waits for the upload.
const TIME_LIMIT: Duration = Duration::from_mins(1);

pub struct Archive {
    bucket: Option<String>,
    prefix: String,
    /// The operator's own identity.
    identity: Identity,
    options: Options,
    pub failures: Counter,
}

/// What is archived of one change. The texts are masked, and an empty one is left out.
pub struct Archived {
    pub record: AuditRecord,
    pub plan: String,
    pub log: String,
}

impl Archive {
    pub fn new(args: &Args, identity: Identity) -> Self {
        let prefix = args.archive_prefix.as_deref().unwrap_or_default().trim_matches('/');
        Self {
            bucket: args.archive_bucket.clone(),
            prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
            identity,
            options: Options { region: args.archive_bucket_region.clone(), ..Options::default() },
            failures: Counter::default(),
        }
    }

    pub fn is_on(&self) -> bool {
        self.bucket.is_some()
    }

    /// A failure is reported and fails no run, because the change has been made and is in the log.
    pub async fn store(&self, archived: Archived, events: &Events) {
        let Some(bucket) = &self.bucket else { return };
        let stored = tokio::time::timeout(TIME_LIMIT, self.upload(bucket, archived)).await;
        if let Err(why) = stored.unwrap_or_else(|_| Err("it does not answer in time".into())) {
            self.failures.inc();
            let message =
                format!("The record of this run is not in the archive bucket {bucket}: {why}");
            events.warn(Reason::RunNotArchived, &message).await;
        }
    }

    async fn upload(&self, bucket: &str, archived: Archived) -> Result<(), String> {
        let Archived { record, plan, log } = archived;
        let clients = self.identity.clients(&self.options).await.map_err(|it| describe(&it))?;
        let folder = format!(
            "{}{}/{}/{}-{}",
            self.prefix,
            record.namespace,
            record.workspace,
            record.started_at.strftime("%Y%m%dT%H%M%S%.3fZ"),
            record.plan_id.as_deref().unwrap_or_default()
        );
        // The record comes last, so that whoever finds it finds the rest.
        let files = [
            ("plan.txt", plan),
            ("log.txt", log),
            ("record.json", format!("{:#}\n", serde_json::json!(record))),
        ];
        for (name, text) in files.into_iter().filter(|(_, text)| !text.is_empty()) {
            let is_json = name.ends_with(".json");
            let request = (clients
                .s3()
                .put_object()
                .bucket(bucket)
                .key(format!("{folder}/{name}")))
            .content_type(if is_json { "application/json" } else { "text/plain; charset=utf-8" })
            // A bucket with Object Lock wants a checksum.
            .checksum_algorithm(ChecksumAlgorithm::Sha256)
            .checksum_sha256(BASE64_STANDARD.encode(Sha256::digest(&text)))
            .body(text.into_bytes().into());
            request.send().await.map_err(|error| describe(&error))?;
        }
        Ok(())
    }
}
