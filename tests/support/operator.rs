//! Runs the operator and the console as the kubelet would run the chart's Deployments: with their
//! arguments, variables, volumes, readiness probe and ServiceAccount. Only paths and the port are moved.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use regex::{Captures, Regex};
use rustix::process::Signal;
use serde_json::Value;

use super::{Cluster, Namespace, OPERATOR_NAMESPACE, Server, command, free_port, new_dir};

pub struct Operator {
    pod: Pod,
    server: Server,
}

impl Operator {
    /// Starts the operator of the installed chart, and waits until it is ready.
    #[track_caller]
    pub fn start(cluster: &Cluster) -> Self {
        Self::of_deployment(cluster, "furrow")
    }

    /// As [`Operator::start`], for the Deployment of another shard.
    #[track_caller]
    pub fn of_deployment(cluster: &Cluster, name: &str) -> Self {
        let pod = Pod::of_deployment(cluster, name);
        let server = pod.start();
        Self { pod, server }
    }

    /// Ends the operator with `signal` and starts it again, as a container restarts in its pod.
    #[track_caller]
    pub fn restart(&mut self, signal: Signal) {
        self.stop(signal);
        self.resume();
    }

    /// Sends `signal`, and waits for the operator to end.
    #[track_caller]
    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.server.signal(signal);
        self.wait_for_exit()
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        self.server.wait_for_exit()
    }

    /// Starts a stopped operator again with an empty cache, as in a new pod.
    #[track_caller]
    pub fn resume_in_new_pod(&mut self) {
        let cache = self.pod.mounts.iter_mut().find(|(mount, _)| mount.contains("cache"));
        cache.expect("the pod has a cache").1 = new_dir("volume");
        self.resume();
    }

    /// Starts a stopped operator again, with the volumes that it had.
    #[track_caller]
    pub fn resume(&mut self) {
        self.server = self.pod.start();
    }

    /// The present process, for its id and its log.
    pub fn process(&self) -> &Server {
        &self.server
    }

    /// Whether the container's `livenessProbe` or `readinessProbe` passes.
    pub fn passes(&self, probe: &str) -> bool {
        self.pod.passes(probe)
    }

    /// `IP:PORT` of the probes and the metrics.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.pod.port)
    }

    /// What `/metrics` serves.
    #[track_caller]
    pub fn metrics(&self) -> String {
        fetch(self.pod.port, "/metrics").expect("the operator serves its metrics")
    }
}

/// Starts the console of the installed chart on `port`, which its `console.url` must name.
#[track_caller]
pub fn start_console(cluster: &Cluster, port: u16) -> Server {
    Pod { port, ..Pod::of_deployment(cluster, "furrow-console") }.start()
}

struct Pod {
    container: Value,
    kubeconfig: PathBuf,
    /// Each mount path, and the folder that stands in for it.
    mounts: Vec<(String, PathBuf)>,
    port: u16,
}

impl Pod {
    fn of_deployment(cluster: &Cluster, name: &str) -> Self {
        let namespace = Namespace::existing(cluster, OPERATOR_NAMESPACE);
        let spec = namespace.get("deployment", name)["spec"]["template"]["spec"].take();
        let mut container = spec["containers"][0].clone();
        for variable in container["env"].as_array_mut().into_iter().flatten() {
            let from = variable["valueFrom"]["secretKeyRef"].clone();
            let Some(name) = from["name"].as_str() else { continue };
            let data = namespace.get("secret", name)["data"][text(&from["key"])].take();
            let bytes = BASE64_STANDARD.decode(text(&data)).unwrap();
            variable["value"] = String::from_utf8(bytes).unwrap().into();
        }
        let volume_of = |mount: &Value| {
            items(&spec["volumes"]).find(|volume| volume["name"] == mount["name"]).unwrap()
        };
        let mounts = items(&container["volumeMounts"]).map(|mount| {
            let host_path = volume_of(mount)["hostPath"]["path"].as_str();
            let dir = host_path.map_or_else(|| new_dir("volume"), PathBuf::from);
            (text(&mount["mountPath"]).to_owned(), dir)
        });
        let pod = Self {
            mounts: mounts.collect(),
            kubeconfig: cluster
                .kubeconfig_of(OPERATOR_NAMESPACE, text(&spec["serviceAccountName"])),
            port: free_port(),
            container,
        };
        for (mount, (_, dir)) in items(&pod.container["volumeMounts"]).zip(&pod.mounts) {
            let Some(name) = volume_of(mount)["configMap"]["name"].as_str() else { continue };
            for (file, content) in namespace.get("configmap", name)["data"].as_object().unwrap() {
                fs::write(dir.join(file), pod.relocate(text(content))).unwrap();
            }
        }
        pod
    }

    #[track_caller]
    fn start(&self) -> Server {
        let mut server = Server::start(&mut self.command());
        server.wait_until(|| self.passes("readinessProbe"));
        server
    }

    fn command(&self) -> Command {
        let mut command = command("furrow");
        // A pod has no identity and no proxy but those that the chart gives it.
        for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "HTTPS_PROXY", "NO_PROXY"] {
            command.env_remove(name);
        }
        command.current_dir(new_dir("root")).env("KUBECONFIG", &self.kubeconfig);
        command.args(items(&self.container["args"]).map(|arg| self.relocate(text(arg))));
        for variable in items(&self.container["env"]) {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some("metadata.namespace") => OPERATOR_NAMESPACE.to_owned(),
                Some("metadata.name") => format!("furrow-{}", self.port),
                _ => self.relocate(text(&variable["value"])),
            };
            command.env(text(&variable["name"]), value);
        }
        command
    }

    /// Moves the container's paths to their stand-ins, and its listening address to loopback.
    fn relocate(&self, text: &str) -> String {
        let path = Regex::new(r#"(^|[="])(/[^"]*)"#).unwrap();
        // The tests' own files may lie under /tmp as well, and stay where they are.
        let scratch = self.kubeconfig.ancestors().nth(2).unwrap().to_str().unwrap();
        let moved = path.replace_all(text, |found: &Captures| {
            if found[2].starts_with(scratch) {
                return found[0].to_owned();
            }
            let inside = self.mounts.iter().find_map(|(mount, dir)| {
                found[2].strip_prefix(mount).map(|rest| format!("{}{rest}", dir.display()))
            });
            format!("{}{}", &found[1], inside.as_deref().unwrap_or(&found[2]))
        });
        let listen = format!("0.0.0.0:{}", self.container["ports"][0]["containerPort"]);
        moved.replace(&listen, &format!("127.0.0.1:{}", self.port))
    }

    fn passes(&self, probe: &str) -> bool {
        fetch(self.port, text(&self.container[probe]["httpGet"]["path"])).is_some()
    }
}

/// The body of a page that a server on loopback serves with success.
pub fn fetch(port: u16, path: &str) -> Option<String> {
    let (mut stream, mut reply) =
        (TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok()?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    stream.read_to_string(&mut reply).ok()?;
    let (head, body) = reply.split_once("\r\n\r\n")?;
    (head.split(' ').nth(1) == Some("200")).then(|| body.to_owned())
}

/// The sum of the series on a page of metrics whose names and labels begin with `prefix`.
pub fn metric(page: &str, prefix: &str) -> f64 {
    let lines = page.lines().filter(|line| line.starts_with(prefix));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().expect("the Deployment has a string here")
}
