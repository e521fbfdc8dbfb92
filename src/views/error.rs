//! Why a command or a page failed, worded as kubectl words it.

use crate::api::Failure;
use crate::diag::Diagnostics;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("error: {0}")]
    Other(String),
    #[error("Error from server ({}): {}", .0.reason, .0.message)]
    Server(Box<kube::core::Status>),
    #[error("Unable to connect to the server: {0}")]
    Unreachable(String),
    /// The reader has had enough, as `head` does. Nothing is said about it.
    #[error("error: standard output is closed")]
    PipeClosed,
}

impl Error {
    pub fn new(message: impl ToString) -> Self {
        Self::Other(message.to_string())
    }

    /// Whether the API server has answered with this HTTP status.
    pub fn is(&self, code: u16) -> bool {
        matches!(self, Self::Server(status) if status.code == code)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            // A kind that is not served gets a line of text, and no Status.
            kube::Error::Api(status) if status.code == 404 && status.details.is_none() => {
                Self::new(
                    "the server lacks this resource type: are Furrow's definitions installed?",
                )
            }
            kube::Error::Api(status) => Self::Server(status),
            kube::Error::Service(_) | kube::Error::HyperError(_) => {
                Self::Unreachable(first_cause(&error))
            }
            other => Self::new(other),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::new(failure.message)
    }
}

impl From<Diagnostics> for Error {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::new(diagnostics)
    }
}

/// "Connection refused" says more than the "client error" that wraps it.
fn first_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), first_cause)
}
