//! Tells people in Slack, or a webhook, what has happened to Workspaces.
//!
//! It only reads the statuses that runs have written, so no receiver can hold a run up.

mod message;
mod notices;
mod outbox;
mod receiver;
mod sender;

use std::collections::HashMap;

use futures::future::{AbortHandle, LocalBoxFuture, abortable};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use kube::Resource;

use crate::api::Notification;
use crate::operator::optional_kind::{self, Change, path};
use crate::operator::reconcile::Context;
use crate::operator::storage::Blob;

/// Keeps a sender running for each Notification. It never returns.
pub async fn run(cx: &Context) {
    let mut changes = optional_kind::changes::<Notification>(&cx.client, &cx.fleet);
    let mut senders = FuturesUnordered::<LocalBoxFuture<()>>::new();
    // The generation that each sender goes by, under its Notification's path.
    let mut running = HashMap::<String, (Option<i64>, AbortHandle)>::new();
    cx.fleet.until_listed().await;
    loop {
        let change = tokio::select! {
            Some(change) = changes.next() => change,
            Some(()) = senders.next() => continue,
        };
        match change {
            Change::Applied(object) => {
                let (path, generation) = (path(&object), object.meta().generation);
                if running.get(&path).is_none_or(|(known, _)| *known != generation) {
                    let (sending, handle) =
                        abortable(async move { sender::keep_sending(cx, &object).await });
                    running
                        .insert(path, (generation, handle))
                        .inspect(|(_, earlier)| earlier.abort());
                    senders.push(sending.map(drop).boxed_local());
                }
            }
            Change::Deleted(object) => {
                running.remove(&path(&object)).inspect(|(_, handle)| handle.abort());
                let deleting = async move {
                    let deleted =
                        cx.blobs.delete(Blob::Outbox, &sender::blob_of(cx, &object)).await;
                    deleted.unwrap_or_else(|it| {
                        tracing::warn!("a deleted Notification's outbox remains: {it}")
                    });
                };
                senders.push(deleting.boxed_local());
            }
            Change::Listed => {}
        }
    }
}
