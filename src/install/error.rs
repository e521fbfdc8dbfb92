//! Why an install failed.

use std::io;
use std::path::{Path, PathBuf};

use crate::diag::{Cause, Diagnostic};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is a clause, which [`Error::diagnose`] makes a sentence of. URLs are redacted.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    File {
        path: PathBuf,
        #[source]
        cause: io::Error,
    },
    #[error("cannot get {url}: {cause}")]
    Network {
        url: String,
        #[source]
        cause: Cause,
    },
    #[error("the request for {url} was answered with {status}{}", hint(*status))]
    Status { url: String, status: reqwest::StatusCode },
    #[error("the answer from {url} is not usable: {problem}")]
    Reply { url: String, problem: String },
    #[error("{0}")]
    Git(String),
    #[error("cannot unpack the archive: {0}")]
    Archive(String),
    #[error("the package's entry {0:?} leads out of its folder")]
    Escapes(PathBuf),
    #[error("{what} is over the limit of {limit}")]
    TooLarge { what: &'static str, limit: String },
    /// A checksum, a signature or a recorded hash does not hold.
    #[error("{0}")]
    Untrusted(String),
    /// Nothing that is on offer fits. Something may yet be published.
    #[error("{0}")]
    Unavailable(String),
    #[error(
        "the host {0} is not allowed in this namespace. A WorkspacePolicy or the chart's \
         defaultPolicy can list it under sourceHosts"
    )]
    HostNotAllowed(String),
    /// What the configuration asks for cannot or may not be done.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    /// For `map_err`, on the result of using `path`.
    pub fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::File { path: path.to_owned(), cause }
    }

    pub fn too_large(what: &'static str, bytes: u64) -> Self {
        Self::TooLarge { what, limit: format!("{} MiB", bytes >> 20) }
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Status { status, .. } if *status == reqwest::StatusCode::NOT_FOUND)
    }

    pub fn diagnose(&self, summary: String) -> Diagnostic {
        let mut detail = self.to_string().trim_end_matches('.').to_owned() + ".";
        // A URL, a host or a path keeps its spelling.
        let is_word =
            detail.split(' ').next().is_some_and(|it| it.chars().all(char::is_alphabetic));
        if let Some(first) = detail.get_mut(..1).filter(|_| is_word) {
            first.make_ascii_uppercase();
        }
        let diagnostic = Diagnostic::error(summary).detail(detail);
        match self {
            Self::File { .. }
            | Self::Network { .. }
            | Self::Status { .. }
            | Self::Reply { .. }
            | Self::Git(_)
            | Self::Unavailable(_) => diagnostic.transient(),
            Self::HostNotAllowed(_) => diagnostic.forbidden(),
            Self::Archive(_)
            | Self::Escapes(_)
            | Self::TooLarge { .. }
            | Self::Untrusted(_)
            | Self::Refused(_) => diagnostic,
        }
    }
}

fn hint(status: reqwest::StatusCode) -> &'static str {
    if matches!(status.as_u16(), 401 | 403) { "; check the credentials for that host" } else { "" }
}
