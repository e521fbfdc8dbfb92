//! Reads an SQS queue with the operator's own identity.

use std::time::Duration;

use aws_sdk_sqs::types::DeleteMessageBatchRequestEntry;
use url::Url;

use crate::aws::{Endpoints, Identity, Keys, Options, describe};

/// The most that SQS gives at once.
pub const BATCH: usize = 10;
const LONG_POLL: Duration = Duration::from_secs(20);

pub struct Queue {
    url: Url,
    identity: Identity,
    options: Options,
}

impl Queue {
    pub fn new(url: Url, identity: Identity) -> Self {
        let host = url.host_str().unwrap_or_default();
        let is_aws =
            [".amazonaws.com", ".amazonaws.com.cn", ".api.aws"].iter().any(|it| host.ends_with(it));
        let named = host.split('.').skip_while(|it| *it != "sqs").nth(1).filter(|_| is_aws);
        // An emulator serves all services at the address of its queues.
        let is_set = |name| identity.variable(name).is_some();
        let emulator = |name| {
            (!is_aws && !is_set(name) && !is_set("AWS_ENDPOINT_URL"))
                .then(|| url.origin().ascii_serialization())
        };
        let (sqs, sts) = (emulator("AWS_ENDPOINT_URL_SQS"), emulator("AWS_ENDPOINT_URL_STS"));
        let options = Options {
            region: named.map(String::from).or(identity.region()).or(Some("us-east-1".into())),
            endpoints: Endpoints { sqs, sts, ..Endpoints::default() },
            max_retries: Some(1),
            ..Options::default()
        };
        Self { url, identity, options }
    }

    /// Hands the body of each message to `take`, and then deletes it. Returns how many there were. If
    /// it `waits`, it does so for up to twenty seconds.
    pub async fn drain(&self, waits: bool, mut take: impl FnMut(&str)) -> Result<usize, String> {
        let clients = self.identity.clients(&self.options).await.map_err(|it| it.to_string())?;
        let wait = if waits { LONG_POLL.as_secs() as i32 } else { 0 };
        let request = clients.sqs().receive_message().queue_url(self.url.as_str());
        let received =
            request.max_number_of_messages(BATCH as i32).wait_time_seconds(wait).send().await;
        let messages = received.map_err(|error| describe(&error))?.messages.unwrap_or_default();
        messages.iter().for_each(|message| take(message.body().unwrap_or_default()));
        let entries = messages.iter().enumerate().filter_map(|(at, message)| {
            let entry = DeleteMessageBatchRequestEntry::builder().id(at.to_string());
            entry.receipt_handle(message.receipt_handle()?).build().ok()
        });
        if !messages.is_empty() {
            let request = clients.sqs().delete_message_batch().queue_url(self.url.as_str());
            request
                .set_entries(Some(entries.collect()))
                .send()
                .await
                .map_err(|error| describe(&error))?;
        }
        Ok(messages.len())
    }

    /// The account and the ARN that `keys` have in the AWS that this queue is in. It takes the operator's
    /// own route, since a Workspace's could lead to a server that says anything.
    pub async fn owner_of(&self, keys: Keys) -> Option<(String, String)> {
        let options = Options { keys: Some(keys), ..self.options.clone() };
        let clients = self.identity.clients(&options).await.ok()?;
        let caller = clients.sts().get_caller_identity().send().await.ok()?;
        caller.account.zip(caller.arn)
    }
}
