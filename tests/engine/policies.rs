//! Policies on real plans of the AWS provider: beside conftest, during an apply, and the examples.

mod applying;
mod conftest;
mod examples;

use std::collections::BTreeMap;
use std::sync::Arc;

use furrow::api::{NamespacedRef, PlanPolicySpec};
use furrow::engine::{Engine, Plan, PlanOptions, Refusal, Saver};
use furrow::policy::{Judge, Judgement, Policy, TIME_LIMIT};
use furrow::provider::{Limits, Pool, Providers};
use furrow::state::State;

use crate::embedded::{engine, providers};
use crate::support::{Moto, Scratch};

/// A folder whose configuration is planned against moto.
struct Project {
    work: Scratch,
    pool: Pool,
    providers: Arc<dyn Providers>,
}

impl Project {
    fn new() -> Self {
        let (work, pool) = (Scratch::new(), Pool::new(Limits::default(), None));
        let providers = providers(&pool, &work, &["aws"], Moto::shared().environment());
        Self { work, pool, providers }
    }

    async fn plan(&self, main: &str, state: &State) -> (Engine, Arc<Plan>) {
        self.work.write("main.tf", main);
        let engine = engine(&self.work, self.providers.clone());
        let plan = engine.plan(state.clone(), PlanOptions::default()).await;
        (engine, Arc::new(plan.unwrap_or_else(|errors| panic!("{errors}"))))
    }

    async fn create(&self, main: &str) -> State {
        let (engine, plan) = self.plan(main, &State::default()).await;
        let applied = engine.apply(plan, Arc::new(Unsaved)).await;
        assert!(!applied.diagnostics.has_errors(), "{}", applied.diagnostics);
        applied.state
    }
}

/// The tests take the state from the apply's result.
struct Unsaved;

#[async_trait::async_trait]
impl Saver for Unsaved {
    async fn save(&self, _: State) -> Result<(), Refusal> {
        Ok(())
    }
}

/// A judge with one policy, whose ConfigMap `security/rules` holds `files`.
fn judge_with(spec: &PlanPolicySpec, files: BTreeMap<String, String>) -> Judge {
    let reference = NamespacedRef { namespace: "security".into(), name: "rules".into() };
    let policy = Policy::compile("policy", spec, &[(reference, files)].into());
    assert_eq!(policy.errors(), [""; 0]);
    Judge {
        policies: vec![Arc::new(policy)],
        target: Default::default(),
        redactor: Default::default(),
        time_limit: TIME_LIMIT,
    }
}

fn rego_judge(text: &str) -> Judge {
    let spec = serde_yaml::from_str("rego: [{configMapRef: {namespace: security, name: rules}}]");
    judge_with(&spec.unwrap(), [("policy.rego".into(), text.into())].into())
}

fn judged(judge: &Judge, (engine, plan): &(Engine, Arc<Plan>)) -> Judgement {
    judge.plan(plan, &engine.config, &|_| Default::default())
}

/// Each result's action and address, sorted.
fn caught(judgement: &Judgement) -> Vec<String> {
    let results = judgement.results.iter();
    let mut lines: Vec<_> = results
        .map(|it| format!("{:?} {}", it.action, it.address.as_deref().unwrap_or("-")))
        .collect();
    lines.sort();
    lines
}
