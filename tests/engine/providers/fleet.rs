//! Many Workspaces on one pool, with the real providers, run as the operator runs them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use furrow::aws::{Connections, Traffic};
use furrow::config::{LocalOnly, Options, Root};
use furrow::engine::{Engine, Plan, PlanOptions, Refusal, Saver};
use furrow::provider::{Directory, Limits, Pool, RunSettings};
use furrow::state::State;

use super::rig::{address, real_provider};
use crate::support::{DEADLINE, Moto, new_dir};

pub struct Fleet {
    pub pool: Pool,
    /// What each run is made from, apart from its directory. Tests change it between runs.
    pub settings: RunSettings,
}

/// The state that an apply returns is all that these tests need.
pub struct Discards;

#[async_trait::async_trait]
impl Saver for Discards {
    async fn save(&self, _: State) -> Result<(), Refusal> {
        Ok(())
    }
}

impl Fleet {
    /// The pool has the default limits, except that a slow machine does not exhaust its patience.
    /// It has loaded the schemas of `providers`, which may have cost it one start for each.
    pub async fn new(providers: &[&str], env: BTreeMap<String, String>) -> Self {
        static SCHEMAS: LazyLock<PathBuf> = LazyLock::new(|| new_dir("schemas"));
        let limits = Limits { patience: DEADLINE, ..Limits::default() };
        let settings = RunSettings {
            binaries: providers.iter().map(|name| real_provider(name)).collect(),
            aws: Connections::default().identity(env.clone()),
            env,
            tenant: "shop".into(),
            directory: Directory::Lasting(new_dir("unused")),
            isolation: None,
            traffic: None,
        };
        let fleet = Self { pool: Pool::new(limits, Some(SCHEMAS.clone())), settings };
        for name in providers {
            fleet.engine("").providers.schema(&address(name)).await.unwrap();
        }
        fleet
    }

    pub async fn on_aws() -> Self {
        Self::new(&["aws"], Moto::shared().credentials()).await
    }

    pub fn paced(mut self, traffic: &Arc<Traffic>) -> Self {
        self.settings.traffic = Some(traffic.clone());
        self
    }

    pub fn starts(&self) -> u64 {
        self.pool.stats().started
    }

    pub fn engine(&self, hcl: &str) -> Engine {
        self.engine_with(hcl, self.settings.clone())
    }

    /// An engine for one run, in a fresh copy of a source whose only file holds `hcl`.
    pub fn engine_with(&self, hcl: &str, settings: RunSettings) -> Engine {
        let (dir, workspace) = (new_dir("copy"), "default".to_owned());
        std::fs::write(dir.join("main.tf"), hcl).unwrap();
        let options =
            Options { dir: dir.clone(), workspace: workspace.clone(), ..Options::default() };
        let directory = Directory::Disposable {
            root: furrow::sandbox::SourceDir::complete(&dir),
            dir: dir.clone(),
        };
        Engine {
            config: Arc::new(Root::read(options).unwrap().load(&mut LocalOnly).unwrap()),
            variables: Arc::default(),
            providers: self.pool.run(RunSettings { directory, ..settings }),
            cwd: dir.clone(),
            dir,
            confine: None,
            workspace,
            parallelism: 10,
            memory_budget: None,
            provisioners: Default::default(),
            observer: Arc::new(()),
            stop: Default::default(),
            interrupt: Default::default(),
        }
    }
}

pub async fn plan(engine: &Engine, state: State) -> Arc<Plan> {
    let plan = engine.plan(state, PlanOptions::default()).await;
    Arc::new(plan.unwrap_or_else(|errors| panic!("{errors}")))
}

/// Plans from an empty state, waits to be admitted, and applies.
pub async fn create(engine: &Engine) -> State {
    let plan = plan(engine, State::default()).await;
    let _admission = engine.admit(&plan).await;
    let applied = engine.apply(plan, Arc::new(Discards)).await;
    assert!(!applied.diagnostics.has_errors(), "{}", applied.diagnostics);
    applied.state
}
