//! The two loops of one Notification: one gathers the news from the Workspaces' statuses, and the other
//! sends it. No run waits for either.
//!
//! News is stored before it is sent, and a message is forgotten once it has been accepted. So a restart
//! loses none, and repeats one only if it comes between those two steps.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::core::{Selector, SelectorExt};
use kube::{Api, Resource, ResourceExt};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep};

use super::notices::{Subject, Told};
use super::outbox::Outbox;
use super::receiver::Address;
use crate::api::condition::{RECONCILING, STALLED};
use crate::api::{
    Failure, Guarded, Notification, NotificationSpec, NotificationStatus, Reason, WorkspaceStatus,
};
use crate::back_off::{BackOff, jittered};
use crate::install::{http_client, own_environment};
use crate::operator::reconcile::Context;
use crate::operator::report::{Moment, write_status};
use crate::operator::storage::Blob;

const LOOK_EVERY: Duration = Duration::from_millis(500);
/// A message goes out once there has been no news for the first of these, and at the latest after the second.
const GATHER_FOR: [Duration; 2] = [Duration::from_secs(3), Duration::from_mins(1)];
/// The runs of a Workspace that is seen for the first time are news only if they began this recently.
const RECENT: Duration = Duration::from_mins(1);
const RETRY: BackOff = BackOff::new(Duration::from_secs(2), Duration::from_mins(2));

struct Sender<'a> {
    cx: &'a Context,
    object: &'a Guarded<Notification>,
    spec: NotificationSpec,
    selector: Selector,
    /// It is as stored.
    outbox: Mutex<Outbox>,
}

/// It never returns.
pub async fn keep_sending(cx: &Context, object: &Guarded<Notification>) {
    let mut status = Status { cx, object, written: object.status() };
    for failures in 1.. {
        match Sender::open(cx, object).await {
            Ok(sender) => {
                _ = tokio::join!(sender.keep_gathering(), sender.keep_delivering(&mut status))
            }
            Err(failure) => status.write(Err(failure), false).await,
        }
        sleep(RETRY.after(failures)).await;
    }
}

/// The name of the blob. Each shard tells of its own Workspaces.
pub fn blob_of(cx: &Context, object: &Guarded<Notification>) -> String {
    let uid = object.uid().unwrap_or_default();
    if cx.args.shard.is_empty() { uid } else { format!("{uid}-{}", cx.args.shard) }
}

impl<'a> Sender<'a> {
    async fn open(cx: &'a Context, object: &'a Guarded<Notification>) -> Result<Self, Failure> {
        let spec: NotificationSpec =
            object.spec().map_err(|it| Reason::InvalidSpec.caused_by(it).context("spec"))?;
        let selector = Selector::try_from(spec.workspace_selector.clone().unwrap_or_default());
        let selector = selector
            .map_err(|it| Reason::InvalidSpec.caused_by(it).context("spec.workspaceSelector"))?;
        let outbox: Option<Outbox> = cx.blobs.get_json(Blob::Outbox, &blob_of(cx, object)).await?;
        Ok(Self { cx, object, spec, selector, outbox: Mutex::new(outbox.unwrap_or_default()) })
    }

    async fn keep_gathering(&self) {
        // The version of each Workspace that has been looked at, by its UID.
        let mut versions = HashMap::new();
        // When the first and the last of the news that waits came.
        let mut news_at = None::<[Instant; 2]>;
        loop {
            let (mut seen, now) = (HashMap::new(), Instant::now());
            let gathering = self.update(|outbox| {
                let has_news = self.gather(outbox, &versions, &mut seen);
                let first = news_at.map_or(now, |[first, _]| first);
                let last = news_at.filter(|_| !has_news).map_or(now, |[_, last]| last);
                if now > last + GATHER_FOR[0] || now > first + GATHER_FOR[1] {
                    outbox.seal();
                }
                news_at = outbox.has_waiting().then_some([first, last]);
            });
            match gathering.await {
                Ok(()) => versions = seen,
                Err(failure) => tracing::warn!(notification = self.object.name_any(), "{failure}"),
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Adds the news of the Workspaces that are not at their `versions`, and says whether there is any.
    fn gather(
        &self,
        outbox: &mut Outbox,
        versions: &HashMap<String, String>,
        seen: &mut HashMap<String, String>,
    ) -> bool {
        let (namespace, mut news) = (self.object.namespace().unwrap_or_default(), Vec::new());
        for workspace in self.cx.own_workspaces() {
            if workspace.meta().namespace.as_ref() != Some(&namespace)
                || !self.selector.matches(workspace.labels())
            {
                continue;
            }
            let (uid, version) = (
                workspace.uid().unwrap_or_default(),
                workspace.resource_version().unwrap_or_default(),
            );
            if versions.get(&uid) != Some(&version) {
                let status: WorkspaceStatus = workspace.status();
                // Of one that was there before the Notification or comes from elsewhere, only the present is news.
                let created = self.object.creation_timestamp().map(|it| it.0).unwrap_or_default();
                let start = || Told::starting_at(&status, created.max(Timestamp::now() - RECENT));
                let (name, console) = (&workspace.name_any(), self.cx.args.console_url.as_ref());
                let subject = Subject { namespace: &namespace, name, status: &status, console };
                news.extend(outbox.told.entry(uid.clone()).or_insert_with(start).news(&subject));
            }
            seen.insert(uid, version);
        }
        outbox.told.retain(|uid, _| seen.contains_key(uid));
        news.retain(|notice| {
            self.spec.events.is_empty() || self.spec.events.contains(&notice.event)
        });
        let has_news = !news.is_empty();
        outbox.add(news.into_iter());
        has_news
    }

    async fn keep_delivering(&self, status: &mut Status<'_>) {
        let (mut failures, mut is_checked) = (0, false);
        loop {
            let (message, mut told) = (self.outbox.lock().await.sending.clone(), None);
            if message.is_some() || !is_checked {
                let delivering = async {
                    let namespace = self.object.namespace().unwrap_or_default();
                    let address = Address::read(self.cx, &namespace, &self.spec.receiver).await?;
                    let Some(message) = &message else { return Ok(()) };
                    self.cx.leadership.check().await?;
                    let client = http_client(&own_environment())
                        .map_err(|it| Reason::InternalError.caused_by(it))?;
                    address.send(&client, message).await.map_err(|refusal| {
                        told = refusal.retry_after;
                        refusal.failure
                    })
                };
                let delivered = delivering.await;
                let has_sent = delivered.is_ok() && message.is_some();
                while has_sent && self.update(|outbox| outbox.sending = None).await.is_err() {
                    sleep(LOOK_EVERY).await;
                }
                (failures, is_checked) =
                    if delivered.is_ok() { (0, true) } else { (failures + 1, false) };
                status.write(delivered, has_sent).await;
            }
            let pause = if failures > 0 { jittered(RETRY.after(failures)) } else { LOOK_EVERY };
            sleep(pause.max(told.unwrap_or_default())).await;
        }
    }

    /// The edit takes effect only once it is stored.
    async fn update(&self, edit: impl FnOnce(&mut Outbox)) -> Result<(), Failure> {
        let mut stored = self.outbox.lock().await;
        let mut outbox = stored.clone();
        edit(&mut outbox);
        if outbox != *stored {
            self.cx.leadership.check().await?;
            self.cx.blobs.put_json(Blob::Outbox, &blob_of(self.cx, self.object), &outbox).await?;
            *stored = outbox;
        }
        Ok(())
    }
}

/// A Notification's status, which the shard that last had something to say has written.
struct Status<'a> {
    cx: &'a Context,
    object: &'a Guarded<Notification>,
    written: NotificationStatus,
}

impl Status<'_> {
    async fn write(&mut self, result: Result<(), Failure>, has_sent: bool) {
        let (at, mut status) = (Moment::now(self.object.meta().generation), self.written.clone());
        status.observed_generation = at.generation;
        status.last_sent_at = has_sent.then_some(Time(at.now)).or(status.last_sent_at);
        match result {
            Ok(()) => at.set_ready(
                &mut status.conditions,
                Some(true),
                None,
                Reason::Watching,
                "Events are sent",
            ),
            Err(Failure { reason, message, .. }) => {
                let companion = if reason.stalls() { STALLED } else { RECONCILING };
                at.set_ready(
                    &mut status.conditions,
                    Some(false),
                    Some(companion),
                    reason,
                    &message,
                );
            }
        }
        let api =
            Api::namespaced(self.cx.client.clone(), &self.object.namespace().unwrap_or_default());
        if status != self.written {
            match write_status(&api, self.object, &status).await {
                Ok(_) => self.written = status,
                Err(error) => {
                    tracing::warn!(notification = self.object.name_any(), %error, "cannot write the status")
                }
            }
        }
    }
}
