//! The routes, and what is done with every request and answer.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Path, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{AppendHeaders, Html, IntoResponse, Response};
use axum::routing::{get, post};
use http::StatusCode;
use http::header::{CONTENT_TYPE, ETAG, IF_NONE_MATCH};

use super::access::{self, Admission, Site};
use super::oidc::CALLBACK;
use super::pages::{self, Frame, Page, Problem};
use super::viewer::Viewer;
use crate::workspace::digest::short_digest;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, browsers would leave the origin out of the console's own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
];

pub fn router(site: Site) -> Router {
    let site = Arc::new(site);
    pages::routes()
        .layer(from_fn_with_state(Arc::clone(&site), admit))
        .route(CALLBACK, get(access::callback))
        .route("/auth/sign-out", post(access::sign_out))
        .route("/assets/{name}", get(asset))
        .layer(from_fn_with_state(Arc::clone(&site), frame))
        .layer(DefaultBodyLimit::max(64 << 10))
        // The kubelet asks by the pod's address, and so with another `Host`.
        .route("/healthz", get("ok"))
        .with_state(site)
}

/// Refuses what comes from other sites, and puts each page in its frame.
async fn frame(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let (path, known) = (head.uri.path().to_owned(), head.headers.get(IF_NONE_MATCH).cloned());
    let can_be_repeated = head.method.is_safe() && path != CALLBACK;
    let mut response = match site.check_origin(&head) {
        Ok(()) => next.run(Request::from_parts(head, body)).await,
        Err(problem) => problem.into_response(),
    };
    if let Some(page) = response.extensions_mut().remove::<Page>() {
        let viewer = response.extensions_mut().remove::<Arc<Viewer>>();
        let is_live = can_be_repeated && viewer.is_some();
        let frame = Frame { path, viewer, is_live, has_sign_in: site.has_sign_in() };
        let (html, (head, _)) = (frame.around(page), response.into_parts());
        let tag = format!("\"{}\"", short_digest("page", &html));
        response = match known.is_some_and(|it| it == tag) && head.status.is_success() {
            true => StatusCode::NOT_MODIFIED.into_response(),
            false => (head.status, head.headers, [(ETAG, tag)], Html(html)).into_response(),
        };
    }
    (HEADERS, response).into_response()
}

/// Tells the pages and the frame who is asking.
async fn admit(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    match site.admit(&head).await {
        Ok(Admission::Granted(viewer, cookie)) => {
            head.extensions.insert(Arc::clone(&viewer));
            let response = next.run(Request::from_parts(head, body)).await;
            (AppendHeaders(cookie), axum::Extension(viewer), response).into_response()
        }
        Ok(Admission::SignIn(response)) => response,
        Err(problem) => problem.into_response(),
    }
}

async fn asset(Path(name): Path<String>) -> Result<impl IntoResponse, Problem> {
    let (kind, content) = match name.as_str() {
        "console.css" => ("text/css; charset=utf-8", include_str!("assets/console.css")),
        "console.js" => ("text/javascript; charset=utf-8", include_str!("assets/console.js")),
        "logo.svg" => ("image/svg+xml", include_str!("assets/logo.svg")),
        _ => return Err(Problem::no_page()),
    };
    Ok(([(CONTENT_TYPE, kind)], content))
}
