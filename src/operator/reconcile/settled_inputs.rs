//! Keeps the inputs that the resources last matched, so that a later plan can be compared with theirs.

use std::sync::Arc;

use kube::Resource;

use super::inputs::Desired;
use super::run::Run;
use crate::api::Failure;
use crate::engine::Plan;
use crate::operator::storage::{Blob, BlobStore, Record, SettledCopy};
use crate::workspace::blocking;
use crate::workspace::causes::{Settled, Upstreams};
use crate::workspace::digest::Digest;

/// Larger inputs are not kept. This is their size as JSON, before it is compressed.
const MAX_SIZE: usize = 16 << 20;

/// How a plan shows that no edit is waiting.
#[derive(Clone, Copy, serde::Serialize)]
pub enum Evidence {
    /// It has no change that somebody has asked for.
    Checked,
    /// As `Checked`, but a data source's new answer is being reported.
    DataIsPending,
    /// It has been applied. Some of its values were unknown, so the next check looks again.
    Applied,
}

/// It is `None` if there are none, or they cannot be read.
pub async fn load(
    blobs: &BlobStore,
    uid: &str,
    record: &Record,
) -> Result<Option<Settled>, Failure> {
    let copy = record.settled_copy.as_ref().filter(|_| record.settled_inputs.is_some());
    let Some(expected) = copy.and_then(|it| it.content.clone()) else { return Ok(None) };
    let bytes = match blobs.get(Blob::SettledInputs, uid).await {
        Err(failure) if failure.cause::<std::io::Error>().is_some() => None,
        bytes => bytes?,
    };
    let key = record.key.clone();
    let read =
        move || serde_json::from_slice(&bytes.filter(|it| digest(&key, it) == expected)?).ok();
    Ok(blocking(read).await)
}

/// Makes the inputs of `plan` the settled ones. A failure to store them is only logged, because the
/// next check tries again, and until then changed inputs simply count as an edit.
pub async fn keep(
    run: &Run<'_>,
    record: &mut Record,
    desired: &Desired,
    (plan, upstreams): (&Arc<Plan>, &Upstreams),
    evidence: Evidence,
) {
    let (loaded, mut origin) = (&desired.prepared.loaded, Digest::new(&record.key, "settled"));
    origin.json(&(&desired.digest, &loaded.revision, run.workspace.meta().generation, evidence));
    Settled::add_outputs(&mut origin, loaded, plan, upstreams);
    let origin = origin.finish();
    let is_current = record.settled_copy.as_ref().is_some_and(|copy| copy.origin == origin);
    if !is_current && !run.is_leaving {
        let stored = async {
            let mut settled = Settled::of(&run.spec, loaded, plan, upstreams, &record.key).await;
            if matches!(evidence, Evidence::DataIsPending) {
                settled.leave_out_new_links(
                    load(&run.cx.blobs, &run.uid, record).await?.as_ref(),
                    plan,
                );
            }
            store(run, record, settled).await
        };
        let stored = stored.await.inspect_err(|it| tracing::warn!(workspace = run.path, "{it}"));
        record.settled_copy = stored.ok().map(|content| SettledCopy { origin, content });
    }
    record.settled_inputs = Some(desired.digest.clone());
    (record.settled_revision, record.reported_repair) = (Some(loaded.revision.clone()), None);
}

/// Returns the digest of the blob, which is written only if it has changed.
async fn store(
    run: &Run<'_>,
    record: &Record,
    settled: Settled,
) -> Result<Option<String>, Failure> {
    let key = record.key.clone();
    let (content, bytes) = blocking(move || {
        let bytes = serde_json::to_vec(&settled).expect("it has only text for keys");
        (digest(&key, &bytes), bytes)
    })
    .await;
    if bytes.len() > MAX_SIZE {
        return run.cx.blobs.delete(Blob::SettledInputs, &run.uid).await.map(|()| None);
    }
    if record.settled_copy.as_ref().is_none_or(|copy| copy.content.as_ref() != Some(&content)) {
        run.cx.blobs.put(Blob::SettledInputs, &run.uid, bytes).await?;
    }
    Ok(Some(content))
}

fn digest(key: &str, blob: &[u8]) -> String {
    let mut digest = Digest::new(key, "settled blob");
    digest.add(blob);
    digest.finish()
}
