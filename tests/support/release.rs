//! What a released operator left in a cluster and in AWS, and the files that keep it.
//!
//! Nothing in it is rewritten when it is restored. The Workspaces' UIDs and the emulator's address
//! are part of names, locks and keyed hashes, so both stay as they were recorded.

use std::collections::BTreeMap;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{BUCKET, Cluster, LOCK_TABLE, Moto, OPERATOR_NAMESPACE, eventually, run_with_input};

/// The namespace of the recorded Workspaces.
pub const RELEASE_NAMESPACE: &str = "team";
/// Where the recorded Workspaces look for AWS, on loopback. `free_port` never gives it out.
pub const RELEASE_PORT: u16 = 9716;

pub struct Release {
    pub workspaces: Vec<Value>,
    /// Secrets, ConfigMaps, Leases and WorkspacePolicies.
    objects: Vec<Value>,
    /// The text of each object in [`BUCKET`], by key.
    pub bucket: BTreeMap<String, String>,
    /// The items of [`LOCK_TABLE`].
    table: Vec<Value>,
}

impl Release {
    /// Reads everything from a cluster whose operator is stopped, and from its emulator.
    pub fn capture(cluster: &Cluster, moto: &Moto) -> Self {
        let list = |what: String| {
            let not_the_charts = "-l owner!=helm,app.kubernetes.io/managed-by!=Helm";
            let get = format!("get {what} {not_the_charts} --show-managed-fields -o json");
            items(&cluster.kubectl(get).json()["items"]).into_iter().map(without_local_metadata)
        };
        let objects = [
            format!("workspacepolicies,secrets,configmaps -n {RELEASE_NAMESPACE}"),
            format!("secrets,configmaps -n {OPERATOR_NAMESPACE}"),
            // Restoring the dead leader's Lease would only make the next one wait for it to run out.
            format!(
                "leases -n {OPERATOR_NAMESPACE} --field-selector=metadata.name!=furrow-operator"
            ),
        ];
        let listed = moto.call("s3", "list_objects_v2", json!({"Bucket": BUCKET}));
        let with_text = |object: &Value| {
            let key = object["Key"].as_str().unwrap();
            (key.to_owned(), moto.object(key).unwrap())
        };
        Self {
            workspaces: list(format!("workspaces -n {RELEASE_NAMESPACE}")).collect(),
            objects: objects.into_iter().flat_map(list).map(as_manifest).collect(),
            bucket: items(&listed["Contents"]).iter().map(with_text).collect(),
            table: items(&moto.call("dynamodb", "scan", json!({"TableName": LOCK_TABLE}))["Items"]),
        }
    }

    /// Puts everything into a cluster that has the chart and no running operator, and into an
    /// empty emulator on [`RELEASE_PORT`].
    pub fn restore(&self, cluster: &Cluster, moto: &Moto) {
        cluster.namespace(RELEASE_NAMESPACE);
        self.workspaces.iter().for_each(|workspace| cluster.restore_workspace(workspace));
        let list = json!({"apiVersion": "v1", "kind": "List", "items": self.objects});
        run_with_input(&mut cluster.command("kubectl", "create -f -"), &list.to_string()).ok();
        self.bucket.iter().for_each(|(key, text)| moto.put_object(key, text));
        for item in &self.table {
            moto.call("dynamodb", "put_item", json!({"TableName": LOCK_TABLE, "Item": item}));
        }
    }

    pub fn save(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        for (file, content) in [
            ("workspaces.yaml", to_documents(&self.workspaces)),
            ("objects.yaml", to_documents(&self.objects)),
            ("s3.yaml", serde_yaml::to_string(&self.bucket).unwrap()),
            ("dynamodb.yaml", to_documents(&self.table)),
        ] {
            let note = "# Written by `./dev record` from what the release stored. Never edit it.";
            fs::write(folder.join(file), format!("{note}\n{content}")).unwrap();
        }
    }

    pub fn load(folder: &Path) -> Self {
        let read = |file: &str| fs::read_to_string(folder.join(file)).unwrap();
        Self {
            workspaces: from_documents(&read("workspaces.yaml")),
            objects: from_documents(&read("objects.yaml")),
            bucket: serde_yaml::from_str(&read("s3.yaml")).unwrap(),
            table: from_documents(&read("dynamodb.yaml")),
        }
    }
}

/// Waits until no other run of the tests uses [`RELEASE_PORT`], and keeps them from it until the
/// result is dropped. Holding the next port stands for the right to use that one.
pub fn reserve_release_port() -> TcpListener {
    let bind = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok();
    eventually(&format!("the ports {RELEASE_PORT} and {} to be free", RELEASE_PORT + 1), || {
        bind(RELEASE_PORT + 1).filter(|_| bind(RELEASE_PORT).is_some())
    })
}

/// Drops what belongs to one etcd, and kubectl's second copy of the manifest.
fn without_local_metadata(mut object: Value) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.remove("resourceVersion");
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    object
}

/// The manifest that creates `object` again. A Secret's values are text wherever they can be.
fn as_manifest(mut object: Value) -> Value {
    let metadata = object["metadata"].as_object_mut().unwrap();
    for field in ["uid", "creationTimestamp", "generation", "managedFields"] {
        metadata.remove(field);
    }
    if object["kind"] == "Secret"
        && let Some(Value::Object(data)) = object.as_object_mut().unwrap().remove("data")
    {
        for (key, encoded) in data {
            match String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()) {
                Ok(text) => object["stringData"][key] = text.into(),
                Err(_) => object["data"][key] = encoded,
            }
        }
    }
    object
}

/// A YAML document for each object. Field managers would take most of the lines, so they get one.
fn to_documents(objects: &[Value]) -> String {
    let document = |mut object: Value| {
        let managers = object.pointer_mut("/metadata/managedFields").map(Value::take);
        let one_line = format!("managedFields: {}", managers.unwrap_or_default());
        let yaml = serde_yaml::to_string(&object).unwrap();
        format!("---\n{}", yaml.replacen("managedFields: null", &one_line, 1))
    };
    objects.iter().cloned().map(document).collect()
}

fn from_documents(yaml: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(yaml);
    documents.map(|document| Value::deserialize(document).unwrap()).collect()
}

fn items(list: &Value) -> Vec<Value> {
    list.as_array().expect("the reply has a list").clone()
}
