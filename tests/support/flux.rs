//! A Flux source, and the part that source-controller plays for it. Flux itself does not run.

use std::sync::Mutex;

use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Cluster, Namespace, Site, eventually};

/// Its name is `infra`.
pub struct FluxSource<'a> {
    pub ns: &'a Namespace<'a>,
    pub kind: &'static str,
    pub site: Site,
}

impl<'a> FluxSource<'a> {
    pub fn create(ns: &'a Namespace, version: &str, kind: &'static str) -> Self {
        let api_version = format!("source.toolkit.fluxcd.io/{version}");
        stand_in(ns.cluster, &api_version, kind);
        ns.apply(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "infra"}}));
        Self { ns, kind, site: Site::plain() }
    }

    /// Serves an archive of `files` as `/NAME.tar.gz`, and returns its `status.artifact`.
    pub fn pack(&self, name: &str, files: &[(&str, &str)]) -> Value {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
        for (path, text) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            tar.append_data(&mut header, path, text.as_bytes()).unwrap();
        }
        let archive = tar.into_inner().unwrap().finish().unwrap();
        let digest = format!("sha256:{}", hex::encode(Sha256::digest(&archive)));
        let path = format!("/{name}.tar.gz");
        self.site.put(&path, archive);
        json!({"url": self.site.url(&path), "digest": digest, "revision": format!("{name}@{digest}")})
    }

    pub fn announce(&self, artifact: &Value) {
        let patch = json!({"status": {"artifact": artifact}}).to_string();
        let status = ["--subresource=status", "--type=merge", "-p", &patch];
        self.ns.kubectl([&["patch", self.kind, "infra"], &status[..]].concat()).ok();
    }
}

/// Defines another tool's kind in a cluster. It takes any content.
pub fn stand_in(cluster: &Cluster, api_version: &str, kind: &str) {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let (group, version) = api_version.split_once('/').unwrap();
    let plural = format!("{}s", kind.to_lowercase()).replace("ys", "ies");
    let name = format!("{plural}.{group}");
    let version = json!({
        "name": version,
        "served": true,
        "storage": true,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
    });
    let names = json!({"kind": kind, "plural": plural});
    cluster.apply(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
    }));
    eventually("the kind to be served", || {
        cluster.kubectl(["get", &name]).code.filter(|it| *it == 0)
    });
}
