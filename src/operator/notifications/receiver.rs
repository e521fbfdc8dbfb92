//! Sends one message. Nothing of the receiver's reply reaches the tenant, who may have named any address.

use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use reqwest::Client;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use sha2::Sha256;
use url::Url;

use super::message::Message;
use crate::api::{Failure, Reason, Receiver};
use crate::aws::describe;
use crate::operator::reconcile::Context;
use crate::workspace::fetch;
use crate::workspace::references::{Kind, Reference};

const TIME_LIMIT: Duration = Duration::from_secs(15);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(1);

/// Where a Notification's messages go, as its Secret says now.
pub struct Address {
    url: Url,
    /// It is absent for Slack.
    key: Option<Vec<u8>>,
}

/// The receiver has not accepted a message.
pub struct Refusal {
    pub failure: Failure,
    pub retry_after: Option<Duration>,
}

impl Address {
    /// Fails unless the namespace's policies allow the host. No failure quotes the URL, which is a secret.
    pub async fn read(cx: &Context, namespace: &str, receiver: &Receiver) -> Result<Self, Failure> {
        let (Receiver::Slack(secret) | Receiver::Webhook(secret)) = receiver;
        let name = &secret.secret_ref.name;
        let missing = |what: &str| Reason::InputMissing.because(format!("Secret {name} {what}"));
        let data = fetch::data(&cx.client, &Reference::new(Kind::Secret, namespace, name)).await?;
        let data = data.ok_or_else(|| missing("does not exist"))?;
        let get = |key: &str| {
            let value = data.get(key).map(|it| it.0.trim_ascii()).filter(|it| !it.is_empty());
            value.ok_or_else(|| missing(&format!("needs the key {key}")))
        };
        let url = Url::parse(&String::from_utf8_lossy(get("url")?)).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| missing("has a url that is not an HTTP or HTTPS address"))?;
        if !cx.tenancies.grants.of(&cx.client, namespace).await?.hosts()?.allows(&url) {
            return Err(Reason::NotAllowed.because(format!(
                "The host {} is not allowed in this namespace. An administrator can add it to the \
                 sourceHosts of a WorkspacePolicy",
                url.host_str().unwrap_or_default()
            )));
        }
        let key = matches!(receiver, Receiver::Webhook(_))
            .then(|| get("key").map(Vec::from))
            .transpose()?;
        Ok(Self { url, key })
    }

    /// `client` must follow no redirect, which could lead to a host that is not allowed.
    pub async fn send(&self, client: &Client, message: &Message) -> Result<(), Refusal> {
        let mut request = client.post(self.url.clone()).timeout(TIME_LIMIT);
        let body = if self.key.is_some() { message.as_json() } else { message.for_slack() };
        if let Some(key) = &self.key {
            let mut signature = Hmac::<Sha256>::new_from_slice(key).expect("any key suits HMAC");
            signature.update(body.as_bytes());
            let signature = format!("sha256={}", hex::encode(signature.finalize().into_bytes()));
            request = request
                .header("X-Furrow-Signature", signature)
                .header("X-Furrow-Delivery", &message.id);
        }
        let (why, retry_after) =
            match request.header(CONTENT_TYPE, "application/json").body(body).send().await {
                Ok(reply) if reply.status().is_success() => return Ok(()),
                Ok(reply) => {
                    let seconds = reply
                        .headers()
                        .get(RETRY_AFTER)
                        .and_then(|it| it.to_str().ok()?.parse().ok());
                    (reply.status().to_string(), seconds.map(Duration::from_secs))
                }
                Err(error) => (describe(&error.without_url()), None),
            };
        tracing::warn!(host = self.url.host_str(), "a notification was not delivered: {why}");
        let message = "The receiver has not accepted a message. Furrow tries again, and the operator's log says why";
        let failure = Reason::DeliveryFailed.because(message);
        Err(Refusal { failure, retry_after: retry_after.map(|it| it.min(LONGEST_RETRY_AFTER)) })
    }
}
