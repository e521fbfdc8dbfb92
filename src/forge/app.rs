//! Logging in as a GitHub App.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use http::Method;
use jiff::Timestamp;
use rsa::PrivateKey;
use rsa::pkcs1::DecodeRsaPrivateKey;
use rsa::pkcs8::DecodePrivateKey;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::Sha256;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Error;
use super::address::{Address, under};
use super::transport::Transport;

/// A token lasts an hour. This leaves the longest Git command time to finish with one.
const RENEW_AFTER: Duration = Duration::from_secs(40 * 60);

pub struct App {
    id: String,
    key: PrivateKey,
    /// The installation's token, and when it was asked for.
    token: Mutex<Option<(String, Instant)>>,
}

impl App {
    pub fn new(id: &str, private_key: &str) -> Result<Self, Error> {
        let pem = private_key.trim();
        let key = PrivateKey::from_pkcs1_pem(pem).or_else(|_| PrivateKey::from_pkcs8_pem(pem));
        let key = key.map_err(|_| Error::PrivateKey)?;
        Ok(Self { id: id.trim().to_owned(), key, token: Mutex::default() })
    }

    /// A token for this repository alone. Concurrent callers share one renewal.
    pub async fn token(&self, transport: &Transport, address: &Address) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        #[derive(Deserialize)]
        struct Grant {
            token: String,
        }
        let mut held = self.token.lock().await;
        if let Some((token, _)) = held.as_ref().filter(|(_, at)| at.elapsed() < RENEW_AFTER) {
            return Ok(token.clone());
        }
        let (jwt, asked_at) = (self.jwt().await?, Instant::now());
        let url = under(&address.repository, &["installation"]);
        let Installation { id } = transport.send(Method::GET, &url, &jwt, None).await?.json()?;
        let url = under(&address.api, &["app", "installations", &id.to_string(), "access_tokens"]);
        let scope = json!({"repositories": [address.name]});
        let Grant { token } =
            transport.send(Method::POST, &url, &jwt, Some(&scope)).await?.json()?;
        *held = Some((token.clone(), asked_at));
        Ok(token)
    }

    /// Drops a token that GitHub has refused, unless another call has already replaced it.
    pub async fn forget(&self, refused: &str) {
        self.token.lock().await.take_if(|(token, _)| token == refused);
    }

    /// The name under which the App's comments appear.
    pub async fn login(&self, transport: &Transport, address: &Address) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Registration {
            slug: String,
        }
        let (url, jwt) = (under(&address.api, &["app"]), self.jwt().await?);
        let Registration { slug } = transport.send(Method::GET, &url, &jwt, None).await?.json()?;
        Ok(format!("{slug}[bot]"))
    }

    async fn jwt(&self) -> Result<String, Error> {
        // GitHub allows ten minutes. A minute at each end is left for clocks that differ.
        let now = Timestamp::now().as_second();
        let issuer = self.id.parse::<u64>().map_or_else(|_| json!(self.id), Value::from);
        let claims = json!({"iss": issuer, "iat": now - 60, "exp": now + 9 * 60});
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
        let text = parts.map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
        let key = self.key.clone();
        let signing = tokio::task::spawn_blocking(move || {
            let signature = key.pkcs1v15_sign::<Sha256>(text.as_bytes()).ok()?;
            Some(format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
        });
        signing.await.ok().flatten().ok_or(Error::PrivateKey)
    }
}
