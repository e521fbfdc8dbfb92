//! Who is asking, and whether the request is from one of the console's own pages.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::{HeaderMap, HeaderName, StatusCode};
use maud::html;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::cookies::Cookies;
use super::oidc::{Attempt, Provider};
use super::pages::{POLL, Page, Problem};
use super::people::{People, Person};
use super::viewer::Viewer;
use crate::api::ConsoleUrl;

const SESSION: &str = "session";
const SESSION_LIFE: Duration = Duration::from_hours(8);
/// The token is good for as long as the process runs, and so is its cookie.
const TOKEN_LIFE: Duration = Duration::from_hours(30 * 24);
const ATTEMPT_LIFE: Duration = Duration::from_mins(15);

pub struct Site {
    pub url: ConsoleUrl,
    access: Access,
    cookies: Cookies,
}

pub enum Access {
    /// Whoever has the token is the owner of the kubeconfig.
    Token {
        token: String,
        viewer: Arc<Viewer>,
    },
    SignIn {
        provider: Box<Provider>,
        people: Box<People>,
    },
    /// Everybody sees what the console's own ServiceAccount may read.
    ReadOnly(Arc<Viewer>),
}

pub enum Admission {
    /// With a cookie to set, if there is one.
    Granted(Arc<Viewer>, Option<(HeaderName, String)>),
    /// The way to the provider.
    SignIn(Response),
}

#[derive(Deserialize)]
pub struct Callback {
    #[serde(default)]
    state: String,
    code: Option<String>,
    error: Option<String>,
}

impl Site {
    pub fn new(url: ConsoleUrl, access: Access) -> Self {
        Self { cookies: Cookies::new(&url), url, access }
    }

    pub fn has_sign_in(&self) -> bool {
        matches!(self.access, Access::SignIn { .. })
    }

    /// `Host` stops a site whose name has been made to resolve here. `Origin` stops a form on any
    /// other site, and browsers send it with every request that can change something.
    pub fn check_origin(&self, request: &Parts) -> Result<(), Problem> {
        let header = |name| request.headers.get(name).map(|it| it.to_str().unwrap_or_default());
        let host = header(HOST).or(request.uri.authority().map(|it| it.as_str()));
        if !host.is_some_and(|it| it.eq_ignore_ascii_case(self.url.host())) {
            let advice = format!("Open the console at {}.", self.url.origin());
            return Err(Problem::new(StatusCode::FORBIDDEN, "This is the wrong address", advice));
        }
        if !header(ORIGIN).map_or(request.method.is_safe(), |it| it == self.url.origin()) {
            let advice = "Nothing was done. Use the buttons on the console's own pages.";
            return Err(Problem::new(StatusCode::FORBIDDEN, "This came from another site", advice));
        }
        Ok(())
    }

    pub async fn admit(&self, request: &Parts) -> Result<Admission, Problem> {
        let signed_out =
            |advice| Problem::new(StatusCode::UNAUTHORIZED, "You are not signed in", advice);
        match &self.access {
            Access::ReadOnly(viewer) => Ok(Admission::Granted(Arc::clone(viewer), None)),
            Access::Token { token, viewer } => {
                let query = request.uri.query().unwrap_or_default().as_bytes();
                // To compare digests takes no longer for a nearly right token.
                let has_token = url::form_urlencoded::parse(query).any(|(name, value)| {
                    name == "token" && Sha256::digest(&*value) == Sha256::digest(token)
                });
                // A browser shows the cookie to any server on this host, so it is not enough for a change.
                let has_cookie = self.cookies.get::<()>(SESSION, &request.headers).is_some();
                if !(has_token || has_cookie && request.method.is_safe()) {
                    return Err(signed_out("Open the address that kubectl furrow ui has printed."));
                }
                let cookie = has_token.then(|| self.cookies.set(SESSION, (), TOKEN_LIFE));
                Ok(Admission::Granted(Arc::clone(viewer), cookie))
            }
            Access::SignIn { provider, people } => {
                if let Some(person) = self.cookies.get(SESSION, &request.headers) {
                    return Ok(Admission::Granted(people.viewer(person)?, None));
                }
                if !request.method.is_safe() || request.headers.contains_key(POLL) {
                    return Err(signed_out("Nothing was done. Go back, and reload the page."));
                }
                let page = request.uri.path_and_query().map(|it| it.as_str());
                let page = page.filter(|it| it.starts_with('/') && it.len() < 2000).unwrap_or("/");
                let (address, attempt) = provider.begin(page.into()).await.map_err(failed)?;
                // Each tab has a cookie of its own, so that several can sign in at once.
                let cookie = self.cookies.set(&attempt.state, &attempt, ATTEMPT_LIFE);
                Ok(Admission::SignIn(([cookie], Redirect::to(&address)).into_response()))
            }
        }
    }
}

/// Takes the provider's answer.
pub async fn callback(
    State(site): State<Arc<Site>>,
    Query(Callback { state, code, error }): Query<Callback>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let Access::SignIn { provider, people } = &site.access else { return Err(Problem::no_page()) };
    let refused = |why: String| Problem::new(StatusCode::FORBIDDEN, "You cannot sign in", why);
    let attempt = site.cookies.get::<Attempt>(&state, &headers).ok_or_else(|| {
        refused("This sign-in took too long, or began in another browser. Start again.".into())
    })?;
    let code = code.ok_or_else(|| {
        refused(format!("The provider answered: {}.", error.unwrap_or("nothing".into())))
    })?;
    let page = site.url.at(&attempt.page);
    let claims = provider.finish(attempt, code).await.map_err(failed)?;
    let person: Person = (people.naming.person(&claims))
        .map_err(|why| refused(format!("{why} Ask whoever runs Furrow.")))?;
    tracing::info!(user = person.user, groups = ?person.groups, "signed in");
    let cookies = [
        site.cookies.set(SESSION, &person, SESSION_LIFE),
        site.cookies.set(&state, (), Duration::ZERO),
    ];
    Ok((AppendHeaders(cookies), Redirect::to(&page)).into_response())
}

pub async fn sign_out(State(site): State<Arc<Site>>) -> impl IntoResponse {
    let body = html! {
        .empty {
            h1 { "You have signed out" }
            p { "You may still be signed in at your provider." }
            a.button href="/" { "Sign in again" }
        }
    };
    ([site.cookies.set(SESSION, (), Duration::ZERO)], Page::new("Signed out", body))
}

fn failed(why: String) -> Problem {
    tracing::warn!("a sign-in has failed: {why}");
    let advice = "Try again. If it keeps failing, whoever runs Furrow finds the cause in its log.";
    Problem::new(StatusCode::BAD_GATEWAY, "The sign-in at the provider has failed", advice)
}
