//! Puts an output Secret or ConfigMap back as soon as somebody has deleted or edited it.
//!
//! This needs no run, so it works while plans fail, and during a long apply.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::Resource;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::api::{Outputs, WorkspaceSpec};
use crate::operator::reconcile::Context;
use crate::operator::report::{Owned, outputs};
use crate::workspace::references::{Kind, Reference};

/// The pause between two rounds of repairs. It slows a fight with another controller down.
const PAUSE: Duration = Duration::from_secs(1);

/// Looks at each Secret and ConfigMap that has `changed`, for as long as any can arrive.
pub async fn keep_repairing(cx: &Context, mut changed: UnboundedReceiver<Reference>) {
    let mut batch = Vec::new();
    while changed.recv_many(&mut batch, usize::MAX).await > 0 && cx.leadership.is_held().await {
        for object in BTreeSet::from_iter(batch.drain(..)) {
            repair(cx, &object).await;
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Whether `object` holds some Workspace's outputs.
pub fn is_output(cx: &Context, object: &Reference) -> bool {
    !publishers(cx, object).is_empty()
}

async fn repair(cx: &Context, object: &Reference) {
    for (uid, path) in publishers(cx, object) {
        let Some(workspace) = cx.fleet.find(&path, &uid) else { continue };
        let wants_it = |spec: WorkspaceSpec| {
            !spec.suspend && spec.outputs.is_some_and(|it| names(&it, object))
        };
        if workspace.meta().deletion_timestamp.is_some() || !workspace.spec().is_ok_and(wants_it) {
            continue;
        }
        let has_outputs = cx.records.peek(&uid, |it| it.shared_outputs.is_some()) == Some(true);
        let owned = Owned::new(cx.client.clone(), workspace);
        if let Err(failure) = outputs::restore(&owned, &cx.blobs, &uid, has_outputs, object).await {
            // A run tries again, and says in the status what is wrong.
            tracing::debug!(workspace = path, "{failure}");
            cx.fleet.request_check(&path);
        }
    }
}

/// The UID and path of each Workspace of this shard that has written its outputs to `object`.
fn publishers(cx: &Context, object: &Reference) -> Vec<(String, String)> {
    cx.records.matching(|record| {
        names(&record.published, object)
            && record.shard == cx.args.shard
            && record.workspace.split('/').next() == Some(&object.namespace)
    })
}

fn names(outputs: &Outputs, object: &Reference) -> bool {
    let name =
        if object.kind == Kind::Secret { &outputs.secret_name } else { &outputs.config_map_name };
    name.as_ref() == Some(&object.name)
}
