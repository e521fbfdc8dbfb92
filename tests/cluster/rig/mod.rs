//! A release of the chart that a test may break: its operators serve one namespace, and reach the
//! API server and the emulator only through a [`Proxy`]. All rigs share one cluster.

mod call;
mod proxy;

use std::fs;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

pub use call::{Failure, Service, Step};
pub use proxy::{Accepted, Point, Proxy, Side, Trap};

use crate::support::*;

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    // For the definitions. No operator runs from this release.
    cluster.install(&json!({}));
    cluster
});

pub struct Rig {
    /// Of the Workspaces and of the release. Its Secret `aws` leads through the proxy.
    pub ns: Namespace<'static>,
    pub proxy: Proxy,
    /// The leader comes first.
    pub replicas: Vec<Replica>,
    flags: String,
    kubeconfig: PathBuf,
    /// Those of replicas that have ended.
    caches: Vec<PathBuf>,
    logs: Vec<PathBuf>,
    _plain_api: Server,
}

pub struct Replica {
    pub process: Server,
    port: u16,
    pub cache: PathBuf,
}

impl Rig {
    /// With one operator, which has `flags`.
    pub fn start(name: &str, flags: &str) -> Self {
        let (ns, moto) = (CLUSTER.namespace(name), Moto::shared());
        let install = format!("install furrow -n {name} --set watchNamespaces={{{name}}}");
        run(CLUSTER.command("helm", install).arg(chart())).ok();
        // This adds TLS and the ServiceAccount's token, so that the proxy can read what passes.
        let port = free_port();
        let mut kubectl = CLUSTER.command("kubectl", format!("proxy --port={port}"));
        let mut plain_api =
            Server::start(kubectl.env("KUBECONFIG", CLUSTER.kubeconfig_of(name, "furrow")));
        plain_api.wait_for_port(port);
        let proxy = Proxy::start(moto.url().replace("http://", ""), format!("127.0.0.1:{port}"));

        let mut credentials = moto.credentials();
        credentials.insert("AWS_ENDPOINT_URL".into(), proxy.url.clone());
        ns.secret("aws", json!(credentials));
        let kubeconfig = new_dir("kube").join("config");
        let config = json!({
            "current-context": "rig",
            "clusters": [{"name": "rig", "cluster": {"server": proxy.url}}],
            "users": [{"name": "rig", "user": {}}],
            "contexts": [{"name": "rig", "context": {"cluster": "rig", "user": "rig"}}],
        });
        fs::write(&kubeconfig, config.to_string()).unwrap();
        let watch = if flags.contains("--drift-watch") { "" } else { "--drift-watch=0s" };
        let flags =
            format!("operator --namespace={name} --watch-namespaces={name} {watch} {flags}");
        let (replicas, caches, logs) = Default::default();
        let mut rig =
            Self { ns, proxy, replicas, flags, kubeconfig, caches, logs, _plain_api: plain_api };
        rig.add_replica();
        rig
    }

    pub fn leader(&self) -> &Replica {
        &self.replicas[0]
    }

    /// Starts an operator, and waits until it leads or stands by.
    pub fn add_replica(&mut self) {
        let (port, cache) = (free_port(), self.caches.pop().unwrap_or_else(new_cache));
        let mut command = command("furrow");
        command.args(self.flags.words()).arg(format!("--health-addr=127.0.0.1:{port}"));
        command.arg("--cache-dir").arg(&cache).env("KUBECONFIG", &self.kubeconfig);
        let mut process = Server::start(command.env("TMPDIR", new_dir("tmp")));
        process.wait_until(|| fetch(port, "/readyz").is_some());
        self.logs.push(process.log_path().into());
        self.replicas.push(Replica { process, port, cache });
    }

    /// Signals a replica, and waits until it has ended, and its providers with it.
    #[track_caller]
    pub fn end(&mut self, replica: usize, signal: Signal) -> ExitStatus {
        let mut replica = self.replicas.remove(replica);
        let providers = replica.providers();
        replica.process.signal(signal);
        let status = replica.process.wait_for_exit();
        eventually("the providers to end", || (!providers.iter().any(is_alive)).then_some(()));
        self.caches.push(replica.cache);
        status
    }

    /// Kills the leader, which never learns what became of the request in `trap`. A standby
    /// follows it if there is one, or else a new process.
    #[track_caller]
    pub fn crash(&mut self, trap: Trap) {
        self.end(0, Signal::KILL);
        trap.fail(Failure::Cut);
        if self.replicas.is_empty() {
            self.add_replica();
        }
        self.leader().wait_until_it("leads");
    }

    /// What all operators, past and present, have logged about a Workspace.
    pub fn log_of(&self, workspace: &str) -> String {
        let path = format!("{}/{workspace}\"", self.ns.name);
        let logs = String::from_iter(self.logs.iter().map(|it| fs::read_to_string(it).unwrap()));
        logs.split_inclusive('\n').filter(|line| line.contains(&path)).collect()
    }
}

impl Replica {
    /// `leads`, or `stands by`.
    #[track_caller]
    pub fn wait_until_it(&self, does: &str) {
        let stands_by = |page: String| page.contains("standing by");
        eventually(&format!("an operator that {does}"), || {
            fetch(self.port, "/readyz").map(stands_by).filter(|it| *it == (does == "stands by"))
        });
    }

    /// See [`metric`].
    pub fn metric(&self, prefix: &str) -> f64 {
        metric(&fetch(self.port, "/metrics").unwrap(), prefix)
    }

    /// The children of this process.
    pub fn providers(&self) -> Vec<Pid> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.pid())).unwrap();
        let lists = threads.flatten().flat_map(|it| fs::read_to_string(it.path().join("children")));
        let lists = String::from_iter(lists);
        lists.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
    }

    #[track_caller]
    pub fn signal_providers(&self, signal: Signal) {
        let signalled = self.providers().into_iter().flat_map(|pid| kill_process(pid, signal));
        assert!(signalled.count() > 0, "the operator has no provider");
    }
}

fn is_alive(pid: &Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero()));
    status.is_ok_and(|it| !it.contains("zombie"))
}

/// All share their schemas, as asking the AWS provider for its own takes seconds.
fn new_cache() -> PathBuf {
    static SCHEMAS: LazyLock<PathBuf> = LazyLock::new(|| new_dir("schemas"));
    let cache = new_dir("cache");
    std::os::unix::fs::symlink(&*SCHEMAS, cache.join("schemas")).unwrap();
    cache
}
