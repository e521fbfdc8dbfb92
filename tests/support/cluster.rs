//! A Kubernetes control plane: etcd and kube-apiserver with RBAC. There is no kubelet, so no pod runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use serde_json::{Value, json};

use super::{Args, Namespace, Outcome, Server, command, free_port, new_dir, repository};
use super::{run, run_with_input};

/// Where the chart is installed, as the release `furrow`.
pub const OPERATOR_NAMESPACE: &str = "furrow-system";

pub struct Cluster {
    dir: PathBuf,
    url: String,
    etcd_url: String,
    admin: PathBuf,
    controllers: OnceLock<Server>,
    _api_server: Server,
    _etcd: Server,
}

impl Cluster {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// Its API server has these `flags` too.
    pub fn start_with(flags: &[String]) -> Self {
        let dir = new_dir("cluster");
        let (etcd, etcd_url) = start_etcd(&dir);
        let (port, token) = (free_port(), uuid::Uuid::new_v4().to_string());
        let mut api_server = start_api_server(&dir, &etcd_url, port, &token, flags);
        let url = format!("https://127.0.0.1:{port}");
        let admin = write_kubeconfig(&dir, &url, &token, "default");
        api_server.wait_for_port(port);
        api_server.wait_until(|| {
            let mut probe = command("kubectl");
            run(probe.env("KUBECONFIG", &admin).args(["get", "--raw", "/readyz"])).code == Some(0)
        });
        let controllers = OnceLock::new();
        Self { dir, url, etcd_url, admin, controllers, _api_server: api_server, _etcd: etcd }
    }

    /// Starts garbage collection, the deletion of namespaces and the aggregation of roles, once.
    pub fn start_controllers(&self) {
        self.controllers.get_or_init(|| {
            Server::start(
                command("kube-controller-manager")
                    .args(["--secure-port=0", "--leader-elect=false"])
                    .arg("--controllers=garbage-collector-controller,namespace-controller")
                    .arg("--controllers=clusterrole-aggregation-controller")
                    .arg("--kubeconfig")
                    .arg(&self.admin),
            )
        });
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.admin
    }

    /// A kubeconfig with the rights of a ServiceAccount, and its namespace as the default.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> PathBuf {
        let token = self.kubectl(["create", "token", account, "-n", namespace, "--duration=720h"]);
        write_kubeconfig(&self.dir, &self.url, token.text().trim(), namespace)
    }

    /// A command for a tool that would act as the administrator.
    pub fn command(&self, tool: &str, args: impl Args) -> Command {
        let mut command = command(tool);
        command.env("KUBECONFIG", &self.admin).env("HOME", &self.dir).args(args.words());
        command
    }

    pub fn kubectl(&self, args: impl Args) -> Outcome {
        run(&mut self.command("kubectl", args))
    }

    /// Applies a cluster-wide manifest, in YAML or JSON.
    #[track_caller]
    pub fn apply(&self, manifest: impl ToString) {
        run_with_input(&mut self.command("kubectl", "apply -f -"), &manifest.to_string()).ok();
    }

    /// Writes a Workspace straight into etcd, as restoring a backup would. Unlike one that the API
    /// server creates, it keeps its UID, generation, status and field managers.
    #[track_caller]
    pub fn restore_workspace(&self, workspace: &Value) {
        let [namespace, name] =
            ["namespace", "name"].map(|field| workspace["metadata"][field].as_str().unwrap());
        let key = format!("/registry/furrow.dev/workspaces/{namespace}/{name}");
        let mut put = self.command("etcdctl", ["--endpoints", &self.etcd_url, "put", &key]);
        run_with_input(&mut put, &workspace.to_string()).ok();
    }

    /// Installs or upgrades the chart with `values`.
    #[track_caller]
    pub fn install(&self, values: &Value) {
        let args = format!(
            "upgrade --install furrow --create-namespace -n {OPERATOR_NAMESPACE} --values -"
        );
        let mut helm = self.command("helm", args);
        run_with_input(helm.arg(chart()), &values.to_string()).ok();
        self.kubectl("wait --for=condition=Established crd --all --timeout=5m").ok();
    }

    /// Creates a namespace.
    #[track_caller]
    pub fn namespace(&self, name: &str) -> Namespace<'_> {
        self.kubectl(["create", "namespace", name]).ok();
        Namespace::existing(self, name)
    }
}

/// The chart's folder, or the folder or package that `FURROW_CHART` names.
pub fn chart() -> PathBuf {
    env::var_os("FURROW_CHART").map_or_else(|| repository("charts/furrow"), PathBuf::from)
}

fn start_etcd(dir: &Path) -> (Server, String) {
    let port = free_port();
    let url = format!("http://127.0.0.1:{port}");
    let peers = format!("http://127.0.0.1:{}", free_port());
    let mut etcd = Server::start(
        command("etcd")
            .current_dir(dir)
            .args(["--data-dir=etcd", "--unsafe-no-fsync"])
            .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
            .arg(format!("--initial-cluster=default={peers}")),
    );
    etcd.wait_for_port(port);
    (etcd, url)
}

fn start_api_server(
    dir: &Path,
    etcd: &str,
    port: u16,
    admin_token: &str,
    flags: &[String],
) -> Server {
    let key = rcgen::KeyPair::generate().unwrap();
    fs::write(dir.join("accounts.key"), key.serialize_pem()).unwrap();
    fs::write(dir.join("accounts.pub"), key.public_key_pem()).unwrap();
    fs::write(dir.join("tokens"), format!("{admin_token},admin,admin,system:masters\n")).unwrap();
    Server::start(command("kube-apiserver").current_dir(dir).args(flags).args([
        &format!("--etcd-servers={etcd}"),
        &format!("--secure-port={port}"),
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/24",
        "--cert-dir=.",
        "--token-auth-file=tokens",
        "--authorization-mode=RBAC",
        // Some distributions turn this on, and it asks more of an operator's role.
        "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        "--service-account-issuer=https://127.0.0.1",
        "--service-account-key-file=accounts.pub",
        "--service-account-signing-key-file=accounts.key",
    ]))
}

fn write_kubeconfig(dir: &Path, url: &str, token: &str, namespace: &str) -> PathBuf {
    let cluster = json!({"server": url, "certificate-authority": dir.join("apiserver.crt")});
    let context = json!({"cluster": "bench", "user": "bench", "namespace": namespace});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "bench",
        "clusters": [{"name": "bench", "cluster": cluster}],
        "users": [{"name": "bench", "user": {"token": token}}],
        "contexts": [{"name": "bench", "context": context}],
    });
    let path = new_dir("kube").join("config");
    fs::write(&path, serde_yaml::to_string(&config).unwrap()).unwrap();
    path
}
