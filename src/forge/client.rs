//! Requests about one repository under one login, and lists that come in pages.

use std::sync::Arc;

use http::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::{Position, Url};

use super::address::{Address, under};
use super::app::App;
use super::replies::Reply;
use super::transport::Transport;
use super::{Error, Login, Settings};
use crate::api::ForgeKind;

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 100;

pub struct Client {
    kind: ForgeKind,
    address: Address,
    transport: Transport,
    tokens: Tokens,
    own_login: OnceCell<String>,
}

enum Tokens {
    Fixed(String),
    App(Box<App>),
}

impl Client {
    pub fn new(settings: &Settings, address: Address) -> Result<Self, Error> {
        let kind = settings.kind;
        let tokens = match &settings.login {
            Login::Token(token) => {
                let token = token.trim();
                if token.is_empty() || !token.bytes().all(|it| it.is_ascii_graphic()) {
                    return Err(Error::Token);
                }
                Tokens::Fixed(token.to_owned())
            }
            Login::App { .. } if kind != ForgeKind::GitHub => return Err(Error::AppNeedsGitHub),
            Login::App { id, private_key } => Tokens::App(App::new(id, private_key)?.into()),
        };
        let transport = Transport::new(kind, &settings.environment)?;
        Ok(Self { kind, address, transport, tokens, own_login: OnceCell::new() })
    }

    /// A URL under the repository. `path` holds only fixed words, numbers and checked commit ids.
    pub fn url(&self, path: &str, query: &[(&str, &str)]) -> Url {
        let mut url = under(&self.address.repository, &Vec::from_iter(path.split('/')));
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        url
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.send(Method::GET, &self.url(path, &[]), None).await?.json()
    }

    pub async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T, Error> {
        self.send(method, &self.url(path, &[]), Some(body)).await?.json()
    }

    /// The items of all pages. Pages are asked for by number, so no link that a server gives is
    /// ever followed, and a forge may know itself under another address than `apiUrl`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>, Error> {
        let size = if self.kind == ForgeKind::Gitea { "limit" } else { "per_page" };
        let (first, mut items) = (self.url(path, query), Vec::new());
        for page in 1..=MAX_PAGES {
            let mut url = first.clone();
            let paging = [(size, PAGE_SIZE.to_string()), ("page", page.to_string())];
            url.query_pairs_mut().extend_pairs(paging);
            let reply = self.send(Method::GET, &url, None).await?;
            // Gitea gives some empty lists as null.
            let found = reply.json::<Option<Vec<T>>>()?.unwrap_or_default();
            let on_page = found.len();
            items.extend(found);
            if !has_next_page(&reply, on_page, items.len()) {
                return Ok(items);
            }
        }
        let request = format!("GET {}", &first[..Position::AfterPath]);
        Err(Error::TooLarge { request, limit: format!("{MAX_PAGES} pages") })
    }

    /// The name under which our comments appear.
    pub async fn own_login(&self) -> Result<&str, Error> {
        #[derive(Deserialize)]
        struct Account {
            login: Option<String>,
            username: Option<String>,
        }
        let ask = || async {
            if let Tokens::App(app) = &self.tokens {
                return app.login(&self.transport, &self.address).await;
            }
            let reply = self.send(Method::GET, &under(&self.address.api, &["user"]), None).await?;
            let Account { login, username } = reply.json()?;
            login.or(username).ok_or_else(|| Error::Reply {
                request: reply.request.clone(),
                problem: "it names no user".into(),
            })
        };
        self.own_login.get_or_try_init(ask).await.map(String::as_str)
    }

    pub fn repository_identity(&self) -> &str {
        &self.address.identity
    }

    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        body: Option<&Value>,
    ) -> Result<Arc<Reply>, Error> {
        let token = self.token().await?;
        match (self.transport.send(method.clone(), url, &token, body).await, &self.tokens) {
            // An installation's token can be revoked before its time.
            (Err(error), Tokens::App(app)) if error.has_status(401) => {
                app.forget(&token).await;
                self.transport.send(method, url, &self.token().await?, body).await
            }
            (result, _) => result,
        }
    }

    async fn token(&self) -> Result<String, Error> {
        match &self.tokens {
            Tokens::Fixed(token) => Ok(token.clone()),
            Tokens::App(app) => app.token(&self.transport, &self.address).await,
        }
    }
}

fn has_next_page(reply: &Reply, on_page: usize, so_far: usize) -> bool {
    let is_announced = reply.header("link").is_some_and(|it| it.contains("rel=\"next\""))
        || reply.header("x-next-page").is_some_and(|it| !it.is_empty());
    is_announced
        || match reply.header("x-total-count").and_then(|it| it.parse::<usize>().ok()) {
            // Gitea gives only the total for some lists.
            Some(total) => on_page > 0 && so_far < total,
            // A full page from the cache may have gained a successor without changing itself.
            None => on_page == PAGE_SIZE,
        }
}
