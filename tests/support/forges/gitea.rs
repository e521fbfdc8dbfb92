//! The real Gitea, on SQLite.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use furrow::api::ForgeKind;
use serde_json::{Value, json};

use super::project::{BOT, Branch, Host, Method, Project};
use crate::support::{Server, environment, eventually, extra, fetch, free_port, new_dir, run};

/// Every user's password.
pub const PASSWORD: &str = "furrow-demo";
const USERS: [&str; 3] = ["alice", "bob", BOT];

/// The API's pages are small, so that every test meets paging.
const CONFIGURATION: &str = "
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $PORT
ROOT_URL = http://127.0.0.1:$PORT/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[api]
MAX_RESPONSE_ITEMS = 3
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
BATCH_LENGTH = 1
[indexer]
ISSUE_INDEXER_TYPE = db
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
";

/// It has the users `furrow`, `alice` and `bob`, and the organization `acme`.
pub struct Gitea {
    api: Api,
    url: String,
    _server: Server,
}

#[derive(Clone)]
struct Api {
    port: u16,
    tokens: BTreeMap<&'static str, String>,
}

struct Hosted {
    api: Api,
    name: String,
    fork: OnceLock<()>,
}

impl Gitea {
    /// The server that all tests of this binary share, each with projects of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Gitea> = LazyLock::new(Gitea::start);
        &SHARED
    }

    pub fn start() -> Self {
        let (dir, port) = (new_dir("gitea"), free_port());
        let file = dir.join("app.ini");
        fs::write(&file, CONFIGURATION.replace("$PORT", &port.to_string())).unwrap();
        let gitea = |args: &str| {
            let mut command = Command::new(extra("gitea-1.25.5").join("bin/gitea"));
            command.env_clear().envs(environment()).env("HOME", &dir).env("USER", "git");
            command.arg("--work-path").arg(&dir).arg("--config").arg(&file);
            command.args(args.split(' ')).current_dir(&dir).stdin(Stdio::null());
            command
        };
        let mut server = Server::start(&mut gitea("web"));
        server.wait_until(|| fetch(port, "/api/v1/version").is_some());
        let mut api = Api { port, tokens: BTreeMap::new() };
        for user in USERS {
            run(&mut gitea(&format!(
                "admin user create --username {user} --password {PASSWORD} \
                 --email {user}@acme.test --must-change-password=false"
            )))
            .ok();
            let request = json!({"name": "tests", "scopes": ["all"]});
            let token = api.call(user, &format!("POST /users/{user}/tokens"), request);
            api.tokens.insert(user, text(&token["sha1"]));
        }
        api.call("alice", "POST /orgs", json!({"username": "acme"}));
        Self { api, url: format!("http://127.0.0.1:{port}"), _server: server }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn token(&self, user: &str) -> &str {
        &self.api.tokens[user]
    }

    /// Calls the API as `user`: `call("bob", "GET /user", Value::Null)`.
    #[track_caller]
    pub fn call(&self, user: &str, request: &str, body: Value) -> Value {
        self.api.call(user, request, body)
    }

    /// Creates `acme/NAME`, which all three users may write to.
    pub fn project(&self, name: &str) -> Project {
        let settings =
            json!({"name": name, "default_branch": "main", "auto_init": true, "readme": "Default"});
        self.api.call("alice", "POST /orgs/acme/repos", settings);
        for user in ["bob", BOT] {
            let request = format!("PUT /repos/acme/{name}/collaborators/{user}");
            self.api.call("alice", &request, json!({"permission": "write"}));
        }
        Project::new(
            ForgeKind::Gitea,
            format!("{}/acme/{name}.git", self.url),
            format!("{}/api/v1", self.url),
            self.token(BOT).to_owned(),
            Hosted { api: self.api.clone(), name: name.to_owned(), fork: OnceLock::new() },
        )
    }
}

impl Api {
    #[track_caller]
    fn call(&self, user: &str, request: &str, body: Value) -> Value {
        let (status, reply) = self.try_call(user, request, &body);
        assert!(status < 300, "Gitea answered {request} with {status}: {reply}");
        reply
    }

    fn try_call(&self, user: &str, request: &str, body: &Value) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let (login, body) =
            (BASE64_STANDARD.encode(format!("{user}:{PASSWORD}")), body.to_string());
        let request = format!(
            "{method} /api/v1{path} HTTP/1.0\r\nAuthorization: Basic {login}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        (status, serde_json::from_str(body).unwrap_or_else(|_| body.into()))
    }
}

impl Hosted {
    #[track_caller]
    fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Value {
        self.api.call(user, &format!("{method} /repos/acme/{}/{path}", self.name), body)
    }

    fn list(&self, path: &str) -> Vec<Value> {
        self.call("alice", "GET", path, Value::Null).as_array().cloned().unwrap_or_default()
    }
}

impl Host for Hosted {
    fn remote(&self, is_fork: bool) -> String {
        let (user, owner) = if is_fork { ("bob", "bob") } else { ("alice", "acme") };
        if is_fork {
            self.fork.get_or_init(|| drop(self.call("bob", "POST", "forks", json!({}))));
        }
        format!("http://{user}:{PASSWORD}@127.0.0.1:{}/{owner}/{}.git", self.api.port, self.name)
    }

    fn open(&self, Branch { name, is_in_fork }: &Branch, base: &str) -> u64 {
        let (user, head) =
            if *is_in_fork { ("bob", format!("bob:{name}")) } else { ("alice", name.clone()) };
        let request = json!({"title": name, "head": head, "base": base});
        self.call(user, "POST", "pulls", request)["number"].as_u64().unwrap()
    }

    fn review(&self, number: u64, user: &str, approves: bool) {
        let event = if approves { "APPROVED" } else { "REQUEST_CHANGES" };
        let review = json!({"event": event, "body": "I have read the plan."});
        self.call(user, "POST", &format!("pulls/{number}/reviews"), review);
    }

    fn merge(&self, number: u64, method: Method) {
        let request = format!("POST /repos/acme/{}/pulls/{number}/merge", self.name);
        let body = json!({"Do": format!("{method:?}").to_lowercase()});
        eventually("Gitea to find that the pull request has no conflict", || {
            let (status, reply) = self.api.try_call("alice", &request, &body);
            let is_checking = status == 405 && reply.to_string().contains("try again later");
            assert!(
                status == 200 || is_checking,
                "Gitea answered {request} with {status}: {reply}"
            );
            (status == 200).then_some(())
        });
    }

    fn close(&self, number: u64) {
        self.call("alice", "PATCH", &format!("pulls/{number}"), json!({"state": "closed"}));
    }

    fn comment(&self, user: &str, number: u64, text: &str) {
        self.call(user, "POST", &format!("issues/{number}/comments"), json!({"body": text}));
    }

    fn delete_comment(&self, id: u64) {
        self.call("alice", "DELETE", &format!("issues/comments/{id}"), Value::Null);
    }

    fn comments(&self, number: u64) -> Vec<String> {
        let all = self.list(&format!("issues/{number}/comments"));
        all.iter().filter(|it| it["user"]["login"] == BOT).map(|it| text(&it["body"])).collect()
    }

    fn status(&self, commit: &str) -> Option<(String, String)> {
        let pages = (1..).map(|page| self.list(&format!("statuses/{commit}?page={page}")));
        let all = pages.take_while(|page| !page.is_empty()).flatten();
        let latest = all.max_by_key(|it| it["id"].as_u64())?;
        Some((text(&latest["status"]), text(&latest["description"])))
    }

    fn add_webhook(&self, url: &str, secret: &str) {
        let hook = json!({
            "type": "gitea",
            "active": true,
            "events": ["push", "pull_request"],
            "config": {"url": url, "content_type": "json", "secret": secret},
        });
        self.call("alice", "POST", "hooks", hook);
    }
}

#[track_caller]
fn text(value: &Value) -> String {
    value.as_str().expect("Gitea gives a string here").to_owned()
}
