//! A pool with the probe in it, driven as the engine drives it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use furrow::addr::{self, Mode};
use furrow::aws;
use furrow::install::InstalledProvider;
use furrow::provider::{Directory, Limits, Pool, Problem, Provider, Providers, Reply, RunSettings};
use furrow::value::{Value, json};

use super::probe::{Probe, SOURCE};
use crate::support::{DEADLINE, new_dir, provider_binary};

pub struct Rig {
    pub probe: Probe,
    pub pool: Pool,
    /// What [`Rig::run`] is made from. Tests change it between runs.
    pub settings: RunSettings,
}

/// One configuration of a provider.
#[derive(Clone)]
pub struct Handle {
    pub provider: Arc<dyn Provider>,
    schema: Arc<furrow::provider::ProviderSchema>,
}

impl Rig {
    pub fn new(limits: Limits) -> Self {
        let probe = Probe::install();
        // As `tls` it counts among the providers that may share an empty directory.
        let binaries = [SOURCE, "tls"].map(|source| installed(source, "1.0.0", &probe.binary));
        let settings = RunSettings {
            binaries: binaries.into(),
            env: BTreeMap::new(),
            tenant: "shop".into(),
            directory: Directory::Lasting(new_dir("root")),
            aws: aws::Connections::default().identity(BTreeMap::new()),
            isolation: None,
            traffic: None,
        };
        Self { probe, pool: Pool::new(limits, None), settings }
    }

    pub fn capped(processes: usize) -> Self {
        Self::new(Limits { processes: Some(processes), ..Limits::default() })
    }

    pub fn run(&self) -> Arc<dyn Providers> {
        self.pool.run(self.settings.clone())
    }

    /// The process that a new run's call for `region` reaches.
    pub async fn pid(&self, region: &str) -> String {
        configure(&self.run(), region).await.pid().await
    }
}

impl Handle {
    /// A value of a resource type from JSON. What is left out is null, or has no blocks.
    pub fn value(&self, mode: Mode, ty: &str, given: serde_json::Value) -> Value {
        let block = &self.schema.resource(mode, ty).unwrap().block;
        let given = json::decode(&given.to_string(), block.implied_type()).unwrap();
        furrow::provider::contract::normalize_legacy(block, &given)
    }

    /// Reads the data source `probe_process`.
    pub async fn inspect(&self, cue: &str) -> Reply<Value> {
        let config = self.value(Mode::Data, "probe_process", serde_json::json!({"cue": cue}));
        self.provider.read_data("probe_process", &config).await
    }

    pub async fn pid(&self) -> String {
        text(&ok(self.inspect("").await), "pid")
    }
}

pub fn address(source: &str) -> addr::Provider {
    source.parse().unwrap()
}

pub fn installed(source: &str, version: &str, file: &Path) -> (addr::Provider, InstalledProvider) {
    let (provider, version) = (address(source), version.parse().unwrap());
    (provider.clone(), InstalledProvider { provider, version, executable: file.into() })
}

/// The real provider `hashicorp/NAME`.
pub fn real_provider(name: &str) -> (addr::Provider, InstalledProvider) {
    let binary = provider_binary(name);
    // Its path ends in VERSION/PLATFORM/FILE.
    installed(name, binary.iter().nth_back(2).unwrap().to_str().unwrap(), &binary)
}

pub async fn configure(run: &Arc<dyn Providers>, region: &str) -> Handle {
    ok(configure_as(SOURCE, run, &[("region", region)]).await)
}

pub async fn configure_as(
    source: &str,
    run: &Arc<dyn Providers>,
    settings: &[(&str, &str)],
) -> Reply<Handle> {
    let schema = run.schema(&address(source)).await.unwrap();
    let set = |config: Value, (name, text): &(&str, &str)| config.with_entry(name, (*text).into());
    let config = settings.iter().fold(schema.config.empty_value(), set);
    run.configured(&address(source), &config).await.map(|provider| Handle { provider, schema })
}

#[track_caller]
pub fn ok<T>(reply: Reply<T>) -> T {
    assert!(!reply.has_errors(), "{:?}", reply.problems);
    reply.value.unwrap()
}

#[track_caller]
pub fn failure<T>(reply: &Reply<T>) -> &Problem {
    reply.problems.iter().find(|it| it.diagnostic.is_error()).expect("the call fails")
}

pub fn text(object: &Value, name: &str) -> String {
    object.get(name).and_then(Value::as_str).unwrap().to_owned()
}

/// A zombie has no working directory, and neither has what is gone.
pub fn working_dir(pid: &str) -> Option<std::path::PathBuf> {
    std::fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

pub async fn until(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}
