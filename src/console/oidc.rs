//! Signing in at an OIDC provider, by the code flow with PKCE.

use std::error::Error;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use openidconnect::core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, TokenResponse,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::ConsoleUrl;
use crate::install::{http_client, own_environment};

/// Where the provider sends people back to.
pub const CALLBACK: &str = "/auth/callback";
const TIMEOUT: Duration = Duration::from_secs(20);

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub struct Provider {
    issuer: IssuerUrl,
    client_id: ClientId,
    secret: Option<ClientSecret>,
    scopes: Vec<Scope>,
    callback: RedirectUrl,
    http: reqwest::Client,
}

/// What the browser keeps for the console while the person is at the provider.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    /// The page that the person asked for.
    pub page: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

impl Provider {
    pub fn new(
        issuer: String,
        client_id: String,
        secret: Option<String>,
        scopes: Vec<String>,
        console: &ConsoleUrl,
    ) -> Result<Self, String> {
        Ok(Self {
            issuer: IssuerUrl::new(issuer).map_err(explained)?,
            client_id: ClientId::new(client_id),
            secret: secret.map(ClientSecret::new),
            scopes: scopes.into_iter().map(Scope::new).collect(),
            callback: RedirectUrl::new(console.at(CALLBACK)).map_err(explained)?,
            http: http_client(&own_environment()).map_err(|cause| cause.to_string())?,
        })
    }

    /// The address at which to sign in.
    pub async fn begin(&self, page: String) -> Result<(String, Attempt), String> {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let client = self.client().await?;
        let request = client.authorize_url(flow, CsrfToken::new_random, Nonce::new_random);
        let (url, state, nonce) =
            request.add_scopes(self.scopes.clone()).set_pkce_challenge(challenge).url();
        Ok((url.into(), Attempt { state: state.into_secret(), page, nonce, verifier }))
    }

    /// The claims of the ID token, whose signature, issuer, audience, expiry and nonce are right.
    pub async fn finish(&self, attempt: Attempt, code: String) -> Result<Value, String> {
        let client = self.client().await?;
        let request = client.exchange_code(AuthorizationCode::new(code)).map_err(explained)?;
        let send = |request| send(self.http.clone(), request);
        let tokens = request.set_pkce_verifier(attempt.verifier).request_async(&send).await;
        let tokens = tokens.map_err(explained)?;
        let token = tokens.id_token().ok_or("the provider gave no ID token")?;
        token.claims(&client.id_token_verifier(), &attempt.nonce).map_err(explained)?;
        // The crate's type has only the standard claims, and the flags may name any.
        let token = token.to_string();
        let payload = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap_or_default());
        serde_json::from_slice(&payload.map_err(explained)?).map_err(explained)
    }

    /// The provider is asked each time, so that its keys may rotate and it may be down at startup.
    async fn client(&self) -> Result<Client, String> {
        let send = |request| send(self.http.clone(), request);
        let metadata = CoreProviderMetadata::discover_async(self.issuer.clone(), &send).await;
        let (id, secret) = (self.client_id.clone(), self.secret.clone());
        let client = CoreClient::from_provider_metadata(metadata.map_err(explained)?, id, secret);
        Ok(client.set_redirect_uri(self.callback.clone()))
    }
}

async fn send(http: reqwest::Client, request: HttpRequest) -> reqwest::Result<HttpResponse> {
    let request = reqwest::RequestBuilder::from_parts(http, request.try_into()?);
    let answer = request.timeout(TIMEOUT).send().await?;
    let mut response = HttpResponse::default();
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
    *response.body_mut() = answer.bytes().await?.into();
    Ok(response)
}

/// An error with all its causes.
fn explained(error: impl Error) -> String {
    let causes = std::iter::successors(error.source(), |&it| it.source());
    causes.fold(error.to_string(), |text, cause| format!("{text}: {cause}"))
}
