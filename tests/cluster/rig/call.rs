//! What a request is for, and how its service would say no.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    S3,
    DynamoDb,
    /// Whatever else the provider calls.
    Cloud,
    ApiServer,
}

/// The requests that change something. A crash matters only for where it falls among these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Lock,
    Unlock,
    StateWrite,
    DigestWrite,
    /// Of an object whose name is unique, so that a second attempt is refused.
    NamedCreate,
    /// Of an object that a second attempt makes again.
    Create,
    RecordWrite,
    /// The journal is created, replaced or deleted.
    JournalWrite,
    StatusWrite,
    /// It changes nothing, but begins a sweep of the drift watch.
    Sweep,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The connection closes, and the request goes no further.
    Cut,
    /// The request is carried out, and then the connection closes.
    LostReply,
    ServerError,
    Throttled,
    Expired,
    Denied,
}

pub struct Call {
    line: String,
    headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Call {
    pub fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let line = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let header = |line: String| {
            line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        };
        let mut headers: BTreeMap<_, _> = lines.filter_map(header).collect();
        // So a reply ends where its stream does, and need not be understood.
        headers.insert("connection".into(), "close".into());
        let mut body = vec![0; headers.get("content-length").map_or(0, |it| it.parse().unwrap())];
        stream.read_exact(&mut body)?;
        Ok(Self { line, headers, body })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        let head = format!("{}\r\n{}\r\n", self.line, String::from_iter(headers));
        [head.as_bytes(), &self.body].concat()
    }

    pub fn service(&self) -> Service {
        // A signature's scope is KEY/DATE/REGION/SERVICE/aws4_request.
        match self.header("authorization").split('/').nth(3) {
            Some("s3") => Service::S3,
            Some("dynamodb") => Service::DynamoDb,
            Some(_) => Service::Cloud,
            None => Service::ApiServer,
        }
    }

    pub fn step(&self) -> Option<Step> {
        let (method, target) = self.line.split_once(' ')?;
        let action = self.header("x-amz-target").rsplit('.').next()?;
        let says = |text: &str| String::from_utf8_lossy(&self.body).contains(text);
        Some(match (self.service(), method, action) {
            (Service::S3, "PUT", _) if target.contains(".tflock") => Step::Lock,
            (Service::S3, "PUT", _) => Step::StateWrite,
            (Service::S3, "DELETE", _) | (Service::DynamoDb, _, "DeleteItem") => Step::Unlock,
            (Service::DynamoDb, _, "PutItem") if says("-md5") => Step::DigestWrite,
            (Service::DynamoDb, _, "PutItem") => Step::Lock,
            (Service::Cloud, _, "CreateLogGroup") => Step::NamedCreate,
            (Service::Cloud, ..) if says("Action=Create") => Step::Create,
            (Service::Cloud, ..) if says("Action=DescribeVpcs&") && says("MaxResults") => {
                Step::Sweep
            }
            (Service::ApiServer, "PATCH", _) if target.contains("/status") => Step::StatusWrite,
            (Service::ApiServer, ..) if says("furrow-record-") => Step::RecordWrite,
            (Service::ApiServer, "POST", _) if says("furrow-journal-") => Step::JournalWrite,
            (Service::ApiServer, "PUT" | "DELETE", _) if target.contains("furrow-journal-") => {
                Step::JournalWrite
            }
            _ => return None,
        })
    }

    /// The action if it is in a form, as EC2's are, and otherwise the method and the path.
    pub fn outline(&self) -> String {
        let action = url::form_urlencoded::parse(&self.body).find(|(name, _)| name == "Action");
        let line = || self.line.split('?').next().unwrap_or_default().to_owned();
        action.map_or_else(line, |(_, action)| action.into_owned())
    }

    pub fn is_watch(&self) -> bool {
        self.line.contains("watch=true")
    }

    /// The reply that stands for `failure`, in this service's dialect. It may be none at all.
    pub fn reply(&self, failure: Failure) -> String {
        let is_json = self.headers.contains_key("x-amz-target");
        let (status, code) = match (failure, self.service()) {
            (Failure::Cut | Failure::LostReply, _) => return String::new(),
            (Failure::ServerError, _) => (500, "InternalError"),
            (Failure::Throttled, Service::ApiServer) => (429, "TooManyRequests"),
            (Failure::Throttled, Service::S3) => (503, "SlowDown"),
            (Failure::Throttled, _) if is_json => (400, "ThrottlingException"),
            (Failure::Throttled, _) => (503, "RequestLimitExceeded"),
            (Failure::Expired, Service::ApiServer) => (401, "Unauthorized"),
            (Failure::Expired, _) if is_json => (400, "ExpiredTokenException"),
            (Failure::Expired, _) => (400, "ExpiredToken"),
            (Failure::Denied, _) => (403, "UnauthorizedOperation"),
        };
        let message = "the fault proxy says no";
        let xml = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
        let body = match self.service() {
            Service::ApiServer => {
                json!({"status": "Failure", "code": status, "reason": code, "message": message})
                    .to_string()
            }
            _ if is_json => json!({"__type": code, "message": message}).to_string(),
            Service::S3 => xml,
            _ => format!("<Response><Errors>{xml}</Errors></Response>"),
        };
        let length = body.len();
        format!(
            "HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
        )
    }

    fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }
}
