//! The server of a simulated GitHub or GitLab, and the ways in which it can misbehave.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fs, thread};

use axum::Router;
use axum::body::Bytes;
use axum::response::{IntoResponse, Response};
use furrow::api::ForgeKind;
use http::{HeaderMap, StatusCode, Uri};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use rsa::PrivateKey;
use rsa::pkcs1::{EncodeRsaPrivateKey, LineEnding};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::records::Records;
use super::{Project, github, gitlab};
use crate::support::{Repository, Site};

/// The id of the App that is installed on every simulated GitHub.
pub const APP_ID: &str = "4242";
pub(super) const TOKEN: &str = "token-of-the-bot";
const PAGE_SIZE: usize = 2;

pub(super) static APP_KEY: LazyLock<PrivateKey> =
    LazyLock::new(|| PrivateKey::new(&mut rand::rng(), 2048).unwrap());

/// The App's private key, in PKCS#1 PEM as GitHub gives it.
pub fn app_key() -> String {
    APP_KEY.to_pkcs1_pem(LineEnding::LF).unwrap().to_string()
}

/// Serves on loopback until the process ends. The switches affect the API, and leave Git alone.
#[derive(Clone)]
pub struct Simulated {
    kind: ForgeKind,
    url: String,
    site: Site,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub(super) struct State {
    /// By the path that the API knows them under.
    pub projects: BTreeMap<String, Arc<Mutex<Records>>>,
    pub installation_tokens: Vec<String>,
    pub comment_writes: usize,
    /// How many files of a pull request are listed, if not all.
    pub file_limit: Option<usize>,
    is_down: bool,
    delay: Duration,
    limited_until: Option<Instant>,
    redirect: Option<String>,
    requests: usize,
    unchanged_replies: usize,
}

pub(super) struct Request {
    pub method: String,
    /// The decoded segments.
    pub path: Vec<String>,
    pub query: BTreeMap<String, String>,
    pub token: String,
    pub body: Value,
    /// The URL without its query.
    pub url: String,
}

pub(super) struct Reply {
    status: u16,
    headers: Vec<(&'static str, String)>,
    body: Value,
}

impl Simulated {
    pub fn github() -> Self {
        Self::start(ForgeKind::GitHub)
    }

    pub fn gitlab() -> Self {
        Self::start(ForgeKind::GitLab)
    }

    fn start(kind: ForgeKind) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let this = Self { kind, url, site: Site::plain(), state: Arc::default() };
        let server = this.clone();
        let handler = move |method: http::Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let delay = server.state().delay;
            tokio::time::sleep(delay).await;
            server.answer(&Request::new(&server.url, &method, &uri, &headers, &body), &headers)
        };
        thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                axum::serve(listener, Router::new().fallback(handler)).await.unwrap();
            });
        });
        this
    }

    /// Creates `acme/NAME`. On GitLab, `acme` is a subgroup of `git`.
    pub fn project(&self, name: &str) -> Project {
        let dir = self.site.repositories().join(format!("acme/{name}.git"));
        fs::create_dir_all(&dir).unwrap();
        let url = self.site.url(&format!("/git/acme/{name}.git"));
        let records = Records::new(self.kind, Repository { dir, url: url.clone() });
        let records = Arc::new(Mutex::new(records));
        let (group, version) = if self.kind == ForgeKind::GitLab { ("git/", 4) } else { ("", 3) };
        self.state().projects.insert(format!("{group}acme/{name}"), records.clone());
        Project::new(self.kind, url, format!("{}/api/v{version}", self.url), TOKEN.into(), records)
    }

    /// While it is down, every request is answered with 503.
    pub fn set_down(&self, is_down: bool) {
        self.state().is_down = is_down;
    }

    pub fn set_slow(&self, delay: Duration) {
        self.state().delay = delay;
    }

    /// Refuses every request for this long, as over the rate limit.
    pub fn rate_limit(&self, duration: Duration) {
        self.state().limited_until = Some(Instant::now() + duration);
    }

    /// From now on, redirects every request to `url`.
    pub fn redirect(&self, url: &str) {
        self.state().redirect = Some(url.into());
    }

    /// From now on, lists only this many of a pull request's files.
    pub fn limit_files(&self, count: usize) {
        self.state().file_limit = Some(count);
    }

    /// Ends every token that the App has been given so far.
    pub fn expire_tokens(&self) {
        self.state().installation_tokens.clear();
    }

    /// How often a comment has been made or edited through the API.
    pub fn comment_writes(&self) -> usize {
        self.state().comment_writes
    }

    pub fn requests(&self) -> usize {
        self.state().requests
    }

    /// The requests that count against the rate limit: all but those answered with 304.
    pub fn counted_requests(&self) -> usize {
        let state = self.state();
        state.requests - state.unchanged_replies
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn answer(&self, request: &Request, headers: &HeaderMap) -> Response {
        let mut state = self.state();
        state.requests += 1;
        let is_github = self.kind == ForgeKind::GitHub;
        let wait = state.limited_until.and_then(|it| it.checked_duration_since(Instant::now()));
        let mut reply = match (wait.map(|it| it.as_secs() as i64 + 1), state.redirect.clone()) {
            _ if state.is_down => Reply::refusal(503, "Service Unavailable"),
            (_, Some(url)) => Reply::refusal(307, "Moved").with("location", url),
            (Some(seconds), _) if is_github => Reply::refusal(403, "API rate limit exceeded")
                .with("x-ratelimit-remaining", 0)
                .with("x-ratelimit-reset", Timestamp::now().as_second() + seconds),
            (Some(seconds), _) => Reply::refusal(429, "Retry later").with("retry-after", seconds),
            _ if is_github && !headers.contains_key("user-agent") => {
                Reply::refusal(403, "The request has no User-Agent header")
            }
            _ if is_github => github::answer(&mut state, request).unwrap_or_else(Reply::not_found),
            _ => gitlab::answer(&mut state, request).unwrap_or_else(Reply::not_found),
        };
        if is_github && request.method == "GET" && reply.status == 200 {
            let digest = Sha256::digest(format!("{}{:?}", reply.body, reply.headers));
            let tag = format!("W/\"{}\"", hex::encode(digest));
            if headers.get("if-none-match").is_some_and(|it| *it == tag) {
                state.unchanged_replies += 1;
                return StatusCode::NOT_MODIFIED.into_response();
            }
            reply = reply.with("etag", tag);
        }
        let mut response = Response::builder().status(reply.status);
        for (name, value) in reply.headers {
            response = response.header(name, value);
        }
        let body = reply.body.to_string().into();
        response.header("content-type", "application/json").body(body).unwrap()
    }
}

impl Request {
    fn new(
        origin: &str,
        method: &http::Method,
        uri: &Uri,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Self {
        let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
        let authorization = headers.get("authorization").and_then(|it| it.to_str().ok());
        let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        Self {
            method: method.to_string(),
            path: uri.path().split('/').skip(1).map(decode).collect(),
            query: query.into_owned().collect(),
            token: authorization.and_then(|it| it.strip_prefix("Bearer ")).unwrap_or("").into(),
            body: serde_json::from_slice(body).unwrap_or_default(),
            url: format!("{origin}{}", uri.path()),
        }
    }

    pub fn segments(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }

    /// A string of the body, which is empty if it is missing.
    pub fn field(&self, name: &str) -> &str {
        self.body[name].as_str().unwrap_or_default()
    }

    /// Whether the query leaves `name` open, or asks for `value`.
    pub fn admits(&self, name: &str, value: &str) -> bool {
        self.query.get(name).is_none_or(|it| it == value)
    }

    /// The page of `items` that is asked for.
    pub fn page(&self, items: impl Iterator<Item = Value>) -> Reply {
        let page: usize = self.query.get("page").map_or(1, |it| it.parse().unwrap());
        let mut rest = items.skip((page - 1) * PAGE_SIZE);
        let reply = Reply::new(200, rest.by_ref().take(PAGE_SIZE).collect());
        match rest.next() {
            Some(_) => {
                reply.with("link", format!("<{}?page={}>; rel=\"next\"", self.url, page + 1))
            }
            None => reply,
        }
    }
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: vec![], body }
    }

    pub fn refusal(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    fn not_found() -> Self {
        Self::refusal(404, "Not Found")
    }

    fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}
