//! The page for whatever went wrong, which always says what to do.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use maud::html;

use super::Page;
use crate::views::Error;

pub struct Problem {
    status: StatusCode,
    title: String,
    advice: String,
    /// What the API server has said.
    detail: Option<String>,
    /// The page to go on from.
    back: String,
}

impl Problem {
    pub fn new(status: StatusCode, title: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { status, title: title.into(), advice: advice.into(), detail: None, back: "/".into() }
    }

    pub fn no_page() -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is no such page", "Check the address.")
    }

    pub fn gone(what: &str) -> Self {
        let advice = "It may have been deleted, or the address may be misspelt.";
        Self::new(StatusCode::NOT_FOUND, format!("There is no {what}"), advice)
    }

    pub fn outside(namespace: &str) -> Self {
        let title = format!("This console does not show the namespace {namespace}");
        Self::new(StatusCode::FORBIDDEN, title, "It was started for other namespaces.")
    }

    #[must_use]
    pub fn back_to(self, back: String) -> Self {
        Self { back, ..self }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (status, title, advice) = match &error {
            _ if error.is(403) => (
                StatusCode::FORBIDDEN,
                "You lack the right for this",
                "Ask an administrator for a role in this namespace: furrow-view to look, \
                 furrow-approve to read plans and approve, or furrow-edit to change Workspaces.",
            ),
            _ if error.is(401) => (
                StatusCode::BAD_GATEWAY,
                "The cluster does not accept the console's credentials",
                "If this is kubectl furrow ui, sign in to the cluster and start it again.",
            ),
            Error::Server(status) if status.code < 429 => {
                (StatusCode::CONFLICT, "The cluster has refused this", "Nothing was changed.")
            }
            Error::Server(_) | Error::Unreachable(_) => (
                StatusCode::BAD_GATEWAY,
                "The cluster does not answer",
                "Check the connection to its API server, and try again.",
            ),
            Error::Other(_) | Error::PipeClosed => {
                (StatusCode::CONFLICT, "This cannot be done", "Nothing was changed.")
            }
        };
        Self { detail: Some(error.to_string()), ..Self::new(status, title, advice) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let body = html! {
            .empty {
                h1 { (self.title) }
                p { (self.advice) }
                @if let Some(detail) = &self.detail { pre.message { (detail) } }
                a.button href=(self.back) {
                    @if self.back == "/" { "Go to the Workspaces" }
                    @else { "Go back to the Workspace" }
                }
            }
        };
        let shape = format!("problem-{}", self.status.as_u16());
        (self.status, Page::new(&self.title, body).with_shape(shape)).into_response()
    }
}
