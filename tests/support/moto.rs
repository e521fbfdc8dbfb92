//! The AWS emulator, and calls to it behind Furrow's back.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::{LazyLock, Mutex};

use serde_json::{Value, json};

use super::{Server, command, free_port, new_dir};

pub const REGION: &str = "ap-northeast-2";
/// A versioned bucket in [`REGION`], for states.
pub const BUCKET: &str = "state";
/// A DynamoDB table in [`REGION`], for locks.
pub const LOCK_TABLE: &str = "locks";

/// Passes each line of JSON to boto3, which takes far longer to load than to call.
const BOTO3: &str = r#"
import boto3, functools, json, sys
client = functools.cache(boto3.client)
text = lambda value: value.read().decode() if hasattr(value, "read") else str(value)
for region, service, operation, parameters in map(json.loads, sys.stdin):
    try: reply = {"Ok": getattr(client(service, region), operation)(**parameters)}
    except Exception as error: reply = {"Err": str(error)}
    print(json.dumps(reply, default=text), flush=True)
"#;

/// A moto server that has [`BUCKET`] and [`LOCK_TABLE`].
pub struct Moto {
    url: String,
    server: Server,
    /// Runs [`BOTO3`], which ends when its standard input closes.
    client: Mutex<Child>,
}

impl Moto {
    /// The emulator that all tests of this binary share, each under names and keys of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Moto> = LazyLock::new(Moto::start);
        &SHARED
    }

    pub fn start() -> Self {
        Self::start_on(free_port())
    }

    /// Starts an emulator on this port of loopback, which must be free.
    pub fn start_on(port: u16) -> Self {
        let url = format!("http://127.0.0.1:{port}");
        let mut server = Server::start(
            command("moto_server")
                .args(["-H", "127.0.0.1", "-p", &port.to_string()])
                .current_dir(new_dir("moto")),
        );
        let client = command("python3")
            .args(["-c", BOTO3])
            .env("AWS_ENDPOINT_URL", &url)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        server.wait_for_port(port);
        let moto = Self { url, server, client: Mutex::new(client) };
        moto.create_bucket(BUCKET);
        let table = json!({
            "TableName": LOCK_TABLE,
            "BillingMode": "PAY_PER_REQUEST",
            "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
            "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}],
        });
        moto.call("dynamodb", "create_table", table);
        moto
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn pid(&self) -> u32 {
        self.server.pid()
    }

    /// The `AWS_*` variables that lead to this emulator, as a credentials Secret holds them.
    pub fn credentials(&self) -> BTreeMap<String, String> {
        let mut variables = super::environment();
        variables.retain(|name, _| name.starts_with("AWS_"));
        variables.insert("AWS_ENDPOINT_URL".to_owned(), self.url.clone());
        variables
    }

    /// What `aws_s3_bucket` needs besides: the provider asks for a bucket's tags at
    /// `ACCOUNT.127.0.0.1`, which only a proxy brings to the emulator.
    pub fn proxy(&self) -> BTreeMap<String, String> {
        let variables = [("HTTP_PROXY", self.url()), ("NO_PROXY", "127.0.0.1,localhost")];
        variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    /// [`credentials`](Self::credentials) and [`proxy`](Self::proxy) together.
    pub fn environment(&self) -> BTreeMap<String, String> {
        self.credentials().into_iter().chain(self.proxy()).collect()
    }

    /// Calls AWS in [`REGION`] by boto3's names: `call("ec2", "describe_vpcs", json!({}))`.
    #[track_caller]
    pub fn call(&self, service: &str, operation: &str, parameters: Value) -> Value {
        self.try_call(REGION, service, operation, parameters).unwrap()
    }

    /// As [`call`](Self::call), in any region, and with AWS's refusal as the error.
    pub fn try_call(
        &self,
        region: &str,
        service: &str,
        operation: &str,
        parameters: Value,
    ) -> Result<Value, String> {
        let mut client = self.client.lock().unwrap();
        let request = json!([region, service, operation, parameters]);
        writeln!(client.stdin.as_mut().unwrap(), "{request}").unwrap();
        let mut reply = String::new();
        BufReader::new(client.stdout.as_mut().unwrap()).read_line(&mut reply).unwrap();
        serde_json::from_str(&reply).expect("boto3 replies")
    }

    /// Returns the queue's URL.
    #[track_caller]
    pub fn create_queue(&self, name: &str) -> Value {
        self.call("sqs", "create_queue", json!({"QueueName": name}))["QueueUrl"].take()
    }

    #[track_caller]
    pub fn send_message(&self, queue: &Value, body: impl ToString) {
        self.call(
            "sqs",
            "send_message",
            json!({"QueueUrl": queue, "MessageBody": body.to_string()}),
        );
    }

    /// Creates a versioned bucket.
    pub fn create_bucket(&self, name: &str) {
        let place = json!({"LocationConstraint": REGION});
        let bucket = json!({"Bucket": name, "CreateBucketConfiguration": place});
        self.call("s3", "create_bucket", bucket);
        let versioning = json!({"Bucket": name, "VersioningConfiguration": {"Status": "Enabled"}});
        self.call("s3", "put_bucket_versioning", versioning);
    }

    /// The text of an object in [`BUCKET`], if it exists.
    pub fn object(&self, key: &str) -> Option<String> {
        match self.try_call(REGION, "s3", "get_object", json!({"Bucket": BUCKET, "Key": key})) {
            Ok(reply) => reply["Body"].as_str().map(str::to_owned),
            Err(error) if error.contains("NoSuchKey") => None,
            Err(error) => panic!("reading {key}: {error}"),
        }
    }

    pub fn put_object(&self, key: &str, text: &str) {
        self.call("s3", "put_object", json!({"Bucket": BUCKET, "Key": key, "Body": text}));
    }

    /// The state under `key` in [`BUCKET`].
    #[track_caller]
    pub fn state(&self, key: &str) -> Value {
        serde_json::from_str(&self.object(key).expect("the state exists")).unwrap()
    }

    /// Who holds the DynamoDB lock on the state under `key` in [`BUCKET`], if anybody does.
    pub fn lock(&self, key: &str) -> Option<Value> {
        let id = json!({"LockID": {"S": format!("{BUCKET}/{key}")}});
        let reply = self.call("dynamodb", "get_item", json!({"TableName": LOCK_TABLE, "Key": id}));
        reply["Item"]["Info"]["S"].as_str().map(|info| serde_json::from_str(info).unwrap())
    }

    /// A `terraform` block that keeps state under `key` in [`BUCKET`], locked in [`LOCK_TABLE`].
    pub fn backend_block(key: &str) -> String {
        format!(
            r#"terraform {{
  backend "s3" {{
    bucket         = "{BUCKET}"
    key            = "{key}"
    region         = "{REGION}"
    dynamodb_table = "{LOCK_TABLE}"
    use_path_style = true
  }}
}}
"#
        )
    }

    /// How many requests the emulator has answered, by its own log.
    pub fn requests(&self) -> usize {
        self.server.log().matches(" HTTP/1.1").count()
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        if let Ok(client) = self.client.get_mut() {
            // Waiting closes its standard input first.
            client.wait().ok();
        }
    }
}
