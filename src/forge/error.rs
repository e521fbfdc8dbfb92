//! Why a call to a forge failed.

use std::time::Duration;

use http::StatusCode;

use crate::diag::Cause;

/// A `request` is a method and a URL, without a login or a query.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "The Git URL does not name a repository on a forge. Write it as \
         https://HOST/OWNER/NAME or as git@HOST:OWNER/NAME."
    )]
    GitUrl,
    #[error("The apiUrl is not usable. Write it as https://HOST/PATH, with no login or query.")]
    ApiUrl,
    #[error(
        "The forge's API at {0} uses plain HTTP, which would expose the token. Set apiUrl to an \
         HTTPS address."
    )]
    PlainHttp(String),
    #[error(
        "The forge's host {0} is not allowed in this namespace. A WorkspacePolicy or the chart's \
         defaultPolicy can list it under sourceHosts."
    )]
    HostNotAllowed(String),
    #[error("The forge's token is empty or has characters that no token has. Correct the Secret.")]
    Token,
    #[error("Only GitHub has Apps. Put a token in the Secret, under the key token.")]
    AppNeedsGitHub,
    #[error(
        "The App's privateKey is not an RSA key in PEM form without a passphrase. Use the file \
         that GitHub generated."
    )]
    PrivateKey,
    #[error("The HTTP client cannot be set up: {0}.")]
    Client(#[source] Cause),
    #[error("The forge cannot be asked about {0:?}, which is not a commit id.")]
    CommitId(String),
    #[error("The forge did not answer {request}: {cause}. Check apiUrl and the network.")]
    Network {
        request: String,
        #[source]
        cause: Cause,
    },
    #[error(
        "The forge's rate limit is used up. No request is sent for the next {}.",
        humantime::format_duration(Duration::from_secs(wait.as_secs().max(1)))
    )]
    RateLimited { wait: Duration },
    #[error("The forge answered {request} with {status}{}. {}", quoted(message), advice(*status))]
    Status { request: String, status: StatusCode, message: String },
    #[error("The forge's answer to {request} is not usable: {problem}. Check the kind and apiUrl.")]
    Reply { request: String, problem: String },
    #[error("The forge's answer to {request} is over the limit of {limit}.")]
    TooLarge { request: String, limit: String },
    #[error("The forge is still working on the latest push or merge of pull request {0}.")]
    NotReady(u64),
}

impl Error {
    /// How long the forge has asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        if let Self::RateLimited { wait } = self { Some(*wait) } else { None }
    }

    /// Whether the same call may succeed later, though nobody changes anything.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Network { .. } | Self::RateLimited { .. } | Self::NotReady(_) => true,
            Self::Status { status, .. } => {
                status.is_server_error() || matches!(status.as_u16(), 408 | 409)
            }
            Self::GitUrl
            | Self::ApiUrl
            | Self::PlainHttp(_)
            | Self::HostNotAllowed(_)
            | Self::Token
            | Self::AppNeedsGitHub
            | Self::PrivateKey
            | Self::Client(_)
            | Self::CommitId(_)
            | Self::Reply { .. }
            | Self::TooLarge { .. } => false,
        }
    }

    pub(super) fn has_status(&self, code: u16) -> bool {
        matches!(self, Self::Status { status, .. } if *status == code)
    }
}

/// Turns a 404 into `None`.
pub fn if_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.has_status(404) => Ok(None),
        other => other.map(Some),
    }
}

fn quoted(message: &str) -> String {
    if message.is_empty() { String::new() } else { format!(" ({message})") }
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        300..=399 => "Redirects are not followed. If the repository has moved, use its new URL.",
        401 => "The login is wrong or has expired. Replace it in the Secret.",
        403 => "Give the token or App the rights to read code and to write comments and statuses.",
        404 => "Check the Git URL and apiUrl, and that the token or App can see the repository.",
        408 | 409 | 500.. => "This usually passes by itself.",
        _ => "The forge does not accept this request.",
    }
}
