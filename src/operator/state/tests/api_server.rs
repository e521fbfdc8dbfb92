//! An API server in memory, with just enough behaviour for records, blobs and state Secrets.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use http::{Method, StatusCode, Uri};
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct ApiServer(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    /// The key is the plural of the kind, and the name.
    objects: BTreeMap<(String, String), Value>,
    writes: u64,
    /// What happens to the writes of objects whose names begin with this text.
    fault: Option<(&'static str, Fault)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    Refuse,
    /// The next write lands, but its reply is lost. The writes after it are refused.
    LoseReply,
}

impl ApiServer {
    pub fn client(&self) -> kube::Client {
        let contents = self.0.clone();
        let answer = move |method: Method, uri: Uri, body: Bytes| async move {
            let answer = contents.lock().unwrap().answer(&method, &uri, &body);
            let failed = |code: StatusCode| {
                let reason = if code == StatusCode::NOT_FOUND { "NotFound" } else { "Other" };
                (
                    code,
                    json!({"status": "Failure", "code": code.as_u16(), "reason": reason})
                        .to_string(),
                )
            };
            answer.map(|object| object.to_string()).map_err(failed)
        };
        kube::Client::new(Router::new().fallback(answer), "ops")
    }

    pub fn fail_writes(&self, prefix: &'static str, fault: Fault) {
        self.0.lock().unwrap().fault = Some((prefix, fault));
    }

    pub fn heal(&self) {
        self.0.lock().unwrap().fault = None;
    }

    pub fn writes(&self) -> u64 {
        self.0.lock().unwrap().writes
    }

    /// Deletes the first Secret whose name begins with `prefix`.
    pub fn delete_secret(&self, prefix: &str) {
        let key = ("secrets".into(), self.secrets(prefix).remove(0));
        self.0.lock().unwrap().objects.remove(&key);
    }

    /// The names of the Secrets that begin with `prefix`.
    pub fn secrets(&self, prefix: &str) -> Vec<String> {
        let keys = Vec::from_iter(self.0.lock().unwrap().objects.keys().cloned());
        let is_wanted =
            |(kind, name): &(String, String)| kind == "secrets" && name.starts_with(prefix);
        keys.into_iter().filter(is_wanted).map(|(_, name)| name).collect()
    }
}

impl Contents {
    fn answer(&mut self, method: &Method, uri: &Uri, body: &[u8]) -> Result<Value, StatusCode> {
        let (_, rest) = uri.path().split_once("/namespaces/ops/").unwrap();
        let (kind, name) = rest.split_once('/').unwrap_or((rest, ""));
        let key = (kind.to_owned(), name.to_owned());
        match *method {
            Method::GET if name.is_empty() => Ok(self.list(kind, uri)),
            Method::GET => self.objects.get(&key).cloned().ok_or(StatusCode::NOT_FOUND),
            Method::DELETE => self.objects.remove(&key).ok_or(StatusCode::NOT_FOUND),
            _ => self.write(kind, *method == Method::POST, serde_json::from_slice(body).unwrap()),
        }
    }

    fn list(&self, kind: &str, uri: &Uri) -> Value {
        let mut query = url::form_urlencoded::parse(uri.query().unwrap().as_bytes());
        let (_, selector) = query.find(|(name, _)| name == "labelSelector").unwrap();
        let is_selected = |object: &&Value| match selector.split_once('=') {
            Some((label, value)) => object["metadata"]["labels"][label] == value,
            None => object["metadata"]["labels"][&*selector].is_string(),
        };
        let of_kind =
            self.objects.iter().filter(|(key, _)| key.0 == kind).map(|(_, object)| object);
        json!({"metadata": {}, "items": Vec::from_iter(of_kind.filter(is_selected))})
    }

    fn write(
        &mut self,
        kind: &str,
        is_create: bool,
        mut object: Value,
    ) -> Result<Value, StatusCode> {
        let key = (kind.to_owned(), object["metadata"]["name"].as_str().unwrap().to_owned());
        let fault = self.fault.as_mut().filter(|(prefix, _)| key.1.starts_with(prefix));
        let fault = fault.map(|(_, fault)| std::mem::replace(fault, Fault::Refuse));
        let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
        let is_unconditional = !is_create && version(&object).is_null();
        match self.objects.get(&key) {
            _ if fault == Some(Fault::Refuse) => return Err(StatusCode::INTERNAL_SERVER_ERROR),
            None if !is_create => return Err(StatusCode::NOT_FOUND),
            Some(present) if !is_unconditional && version(present) != version(&object) => {
                return Err(StatusCode::CONFLICT);
            }
            _ => self.writes += 1,
        }
        object["metadata"]["resourceVersion"] = self.writes.to_string().into();
        self.objects.insert(key, object.clone());
        if fault.is_some() { Err(StatusCode::INTERNAL_SERVER_ERROR) } else { Ok(object) }
    }
}
