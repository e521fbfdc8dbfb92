//! Blocking HTTP, with limits, and with credentials chosen anew at each redirect.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use backon::BackoffBuilder;
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Certificate, Client, NoProxy, Proxy, Response};
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use url::Url;

use super::access::{Keyring, credentials_for, redacted};
use super::error::{Error, Result};
use super::{Environment, Hosts, variable};
use crate::aws::describe;
use crate::back_off::BackOff;
use crate::diag::Cause;

/// For one download, or one Git command.
pub const TIMEOUT: Duration = Duration::from_secs(15 * 60);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 10;
const MAX_DOCUMENT_BYTES: u64 = 32 << 20;
const BUSY_SERVER: BackOff = BackOff::new(Duration::from_millis(500), SILENCE_TIMEOUT).retries(1);

/// The shared client. It is built on first use, which most runs never reach.
pub struct Http {
    environment: Environment,
    client: OnceLock<Result<Client, Cause>>,
}

/// The client, and the credentials of the one who asks.
#[derive(Clone, Copy)]
pub struct Web<'a> {
    http: &'a Http,
    pub keyring: &'a Keyring,
    hosts: Option<&'a Hosts>,
}

/// A successful answer, whose body is still to be read.
pub struct Reply(Response);

impl Http {
    pub fn new(environment: &Environment) -> Self {
        Self { environment: environment.clone(), client: OnceLock::new() }
    }

    pub fn with<'a>(&'a self, keyring: &'a Keyring) -> Web<'a> {
        Web { http: self, keyring, hosts: None }
    }
}

impl<'a> Web<'a> {
    /// Asks no other hosts, wherever a redirect leads.
    pub fn only(self, hosts: &'a Hosts) -> Self {
        Self { hosts: Some(hosts), ..self }
    }

    pub fn get(self, url: &Url) -> Result<Reply> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            self.hosts.map_or(Ok(()), |hosts| hosts.check(&url))?;
            let mut response = self.send(&url);
            let is_busy = |it: &Response| it.status().is_server_error() || it.status() == 429;
            let mut pauses = BUSY_SERVER.build();
            while response.as_ref().map_or(true, is_busy)
                && let Some(pause) = pauses.next()
            {
                std::thread::sleep(pause);
                response = self.send(&url);
            }
            let reply = Reply(response?);
            match (reply.0.status(), reply.header(LOCATION.as_str())) {
                (status, _) if status.is_success() => return Ok(reply),
                (status, Some(location)) if status.is_redirection() => {
                    url = follow(&url, location)?
                }
                (status, _) => return Err(Error::Status { url: redacted(&url), status }),
            }
        }
        Err(unusable(&url, format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    /// The document, and the URL that its own relative URLs start from.
    pub fn json<T: DeserializeOwned>(self, url: &Url) -> Result<(T, Url)> {
        let reply = self.get(url)?;
        let url = reply.url().clone();
        Ok((serde_json::from_slice(&reply.bytes()?).map_err(|error| unusable(&url, error))?, url))
    }

    fn send(self, url: &Url) -> Result<Response> {
        let client = self.http.client.get_or_init(|| http_client(&self.http.environment)).as_ref();
        let client =
            client.map_err(|cause| Error::Network { url: redacted(url), cause: cause.clone() })?;
        let mut request = client.get(url.clone());
        // A login in the URL itself is sent by the client.
        if let Some(credentials) =
            credentials_for(self.keyring, url).filter(|_| url.username().is_empty())
        {
            request = match (&credentials.token, &credentials.username) {
                (Some(token), _) => request.bearer_auth(token.trim()),
                (None, Some(username)) => {
                    request.basic_auth(username, credentials.password.as_ref())
                }
                (None, None) => request,
            };
        }
        block_on(async { request.send().await }).map_err(|error| failed(url, error))
    }
}

impl Reply {
    pub fn url(&self) -> &Url {
        self.0.url()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        HeaderMap::get(self.0.headers(), name)?.to_str().ok()
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read(MAX_DOCUMENT_BYTES, |chunk| {
            bytes.extend_from_slice(chunk);
            Ok(())
        })?;
        Ok(bytes)
    }

    pub fn save(self, path: &Path, limit: u64) -> Result<()> {
        let mut file = File::create(path).map_err(Error::at(path))?;
        self.read(limit, |chunk| file.write_all(chunk).map_err(Error::at(path)))
    }

    fn read(mut self, limit: u64, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (announced, mut size) = (self.0.content_length().unwrap_or(0), 0);
        while announced.max(size) <= limit {
            match block_on(self.0.chunk()).map_err(|error| failed(self.url(), error))? {
                None => return Ok(()),
                Some(chunk) => {
                    size += chunk.len() as u64;
                    take(&chunk)?;
                }
            }
        }
        Err(Error::too_large("the download", limit))
    }
}

/// A client with the proxies and `SSL_CERT_FILE` of `environment`. It follows no redirect.
pub fn http_client(environment: &Environment) -> Result<Client, Cause> {
    // It fails only if the process has already chosen a provider, which serves as well.
    #[expect(deprecated, reason = "ring is the one provider that is compiled in")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let either =
        |name: &str| variable(environment, name).or(variable(environment, &name.to_lowercase()));
    let mut builder = Client::builder()
        .user_agent(concat!("furrow/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(SILENCE_TIMEOUT)
        .timeout(TIMEOUT)
        .no_proxy();
    let direct = format!("localhost,127.0.0.0/8,::1,{}", either("NO_PROXY").unwrap_or(""));
    for proxy in [either("HTTPS_PROXY").map(Proxy::https), either("HTTP_PROXY").map(Proxy::http)] {
        if let Some(proxy) = proxy.transpose().map_err(|_| "the proxy's URL is malformed")? {
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&direct)));
        }
    }
    if let Some(path) = variable(environment, "SSL_CERT_FILE") {
        let words = |why: String| format!("SSL_CERT_FILE names {path}: {why}");
        let pem = std::fs::read(path).map_err(|it| Cause::new(words(it.to_string()), it))?;
        let roots = Certificate::from_pem_bundle(&pem)
            .map_err(|it| Cause::new(words(describe(&it)), it))?;
        builder = builder.tls_certs_merge(roots);
    }
    builder.build().map_err(|error| Cause::new(describe(&error), error))
}

/// Resolves a URL that a server gave. HTTPS never leads to anything less.
pub fn follow(base: &Url, reference: &str) -> Result<Url> {
    let url = base
        .join(reference)
        .map_err(|error| unusable(base, format!("it names a bad URL: {error}")))?;
    match (base.scheme(), url.scheme()) {
        (_, "https") | ("http", "http") => Ok(url),
        _ => Err(unusable(base, format!("it leads to {}, which is not HTTPS", redacted(&url)))),
    }
}

/// `base` with more path segments, each escaped.
pub fn under(base: &Url, segments: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub fn unusable(url: &Url, problem: impl ToString) -> Error {
    Error::Reply { url: redacted(url), problem: problem.to_string() }
}

/// Waits for a future on any thread. Connections are driven by a runtime of their own, so this
/// cannot deadlock with the caller's.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static DRIVER: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).thread_name("install").enable_all();
        builder.build().expect("the process can start one more thread")
    });
    let _entered = DRIVER.enter();
    futures::executor::block_on(tokio::task::unconstrained(future))
}

fn failed(url: &Url, error: reqwest::Error) -> Error {
    let error = error.without_url();
    Error::Network { url: redacted(url), cause: Cause::new(describe(&error), error) }
}
