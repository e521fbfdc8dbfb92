//! Judging a large plan by many rules, beside making that plan with the real provider.
//!
//! Both are timed in this process, with the provider running already, as in the operator.

use std::sync::Arc;
use std::time::{Duration, Instant};

use furrow::engine::{Action, PlanOptions};
use furrow::policy::{Judge, Policy, TIME_LIMIT};
use furrow::provider::{Limits, Pool};
use furrow::state::State;
use serde_json::{Value, json};

use crate::support::{Moto, Scratch};
use crate::{embedded, target};

const CHANGES: usize = 1000;
const RULES: usize = 50;
const RUNS: usize = 5;

/// Each is true for no subnet of the plan. `N` stands for the rule's number.
const EXPRESSIONS: [&str; 5] = [
    "change.after.cidr_block == '0.0.0.0/N'",
    "change.after.tags == null || !('Owner' in change.after.tags) || 'LegacyN' in change.after.tags",
    "change.after.map_public_ip_on_launch == true && workspace.namespace != 'edge-N'",
    "change.after.tags.exists(key, key.startsWith('tmp-N'))",
    "!cidr('10.0.0.0/8').containsCIDR(change.after.cidr_block) && plan.add > N",
];

pub fn run() -> bool {
    let work = Scratch::with_main(&format!(
        r#"resource "aws_subnet" "each" {{
          count      = {CHANGES}
          vpc_id     = "vpc-0123456789abcdef0"
          cidr_block = cidrsubnet("10.0.0.0/8", 16, count.index)
          tags       = {{ Name = "subnet-${{count.index}}", Owner = "network" }}
        }}"#
    ));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _inside = runtime.enter();
    let pool = Pool::new(Limits::default(), None);
    let providers = embedded::providers(&pool, &work, &["aws"], Moto::shared().environment());
    let engine = embedded::engine(&work, providers);
    let make_plan = || {
        let planned = runtime.block_on(engine.plan(State::default(), PlanOptions::default()));
        planned.unwrap_or_else(|errors| panic!("{errors}"))
    };
    let plan = make_plan();
    assert_eq!(plan.count(Action::creates), CHANGES);
    let planning = median(|| drop(make_plan()));
    runtime.block_on(pool.shutdown());
    println!(
        "\nJudging {CHANGES} changes by {RULES} CEL rules; planning them takes {planning:.2?}\n"
    );

    let mut met = true;
    for (case, for_subnets, are_true) in [
        ("5 rules are for the changes' type", 5, false),
        ("all rules are for that type", RULES, false),
        ("all rules are for that type, and one catches every change", RULES, true),
    ] {
        let spec = json!({"rules": Vec::from_iter((0..RULES).map(|at| rule(at, at < for_subnets, are_true && at == 0)))});
        let policy =
            Policy::compile("bench", &serde_json::from_value(spec).unwrap(), &Default::default());
        assert_eq!(policy.errors(), [""; 0]);
        let (policies, time_limit) = (vec![Arc::new(policy)], TIME_LIMIT);
        let judge = Judge {
            policies,
            target: Default::default(),
            redactor: Default::default(),
            time_limit,
        };
        let judging = median(|| {
            let results = judge.plan(&plan, &engine.config, &|_| Default::default()).results;
            assert_eq!(results.len(), if are_true { CHANGES } else { 0 }, "{:?}", results.first());
        });
        let share = 100.0 * judging.div_duration_f64(planning);
        let text = format!("{case}: {judging:.1?}, or {share:.1}% of the plan's time (under 20%)");
        met &= target(&text, share < 20.0);
    }
    met
}

fn rule(number: usize, is_for_subnets: bool, is_true: bool) -> Value {
    let when = EXPRESSIONS[number % EXPRESSIONS.len()].replace('N', &number.to_string());
    json!({
        "name": format!("rule-{number}"),
        "types": [if is_for_subnets { "aws_subnet".into() } else { format!("aws_other_{number}") }],
        "when": if is_true { format!("!({when})") } else { when },
    })
}

fn median(mut work: impl FnMut()) -> Duration {
    let mut times = [(); RUNS].map(|()| {
        let started = Instant::now();
        work();
        started.elapsed()
    });
    times.sort();
    times[RUNS / 2]
}
