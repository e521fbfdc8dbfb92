//! The memory budget with real processes: who is admitted, and what a run keeps until when.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use furrow::engine::{Engine, Event, Observer};
use furrow::provider::{Limits, Wait};
use furrow::state::State;
use futures::future::join_all;
use futures::poll;
use tokio_util::sync::CancellationToken;

use super::fleet::{Discards, Fleet, create, plan};
use super::probe::SOURCE;
use super::rig::{Rig, address, configure, until};

const REGIONS: &str = "ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 ap-southeast-1 \
    ap-southeast-2 ca-central-1 eu-central-1 eu-north-1 eu-west-1 eu-west-2 eu-west-3 sa-east-1 \
    us-east-1 us-east-2 us-west-1 us-west-2";

#[tokio::test]
async fn seventeen_region_aliases_start_once_each_although_they_exceed_the_budget() {
    let firsts = Vec::from_iter(REGIONS.split(' ').map(|it| format!("data.aws_region.{it}")));
    let firsts = firsts.join(", ");
    // Every configuration is needed again after all the others have been used.
    let alias = |region| {
        format!(
            "provider aws {{\n alias = \"{region}\"\n region = \"{region}\"\n}}\n\
             data aws_region {region} {{ provider = aws.{region} }}\n\
             data aws_region again-{region} {{\n provider = aws.{region}\n depends_on = [{firsts}]\n}}\n\
             output {region} {{ value = data.aws_region.again-{region}.region }}\n"
        )
    };
    let fleet = Fleet::on_aws().await;
    let before = fleet.starts();
    let hcl: String = REGIONS.split(' ').map(alias).collect();
    let plan = plan(&fleet.engine(&hcl), State::default()).await;
    assert!(REGIONS.split(' ').all(|region| plan.outputs[region].after.as_str() == Some(region)));
    assert_eq!(fleet.starts() - before, 17);
    let stats = fleet.pool.stats();
    assert!(stats.memory <= Limits::default().memory_budget && stats.running < 17, "{stats:?}");
}

#[tokio::test]
async fn a_file_that_is_uploaded_costs_a_check_no_start() {
    let hcl = r#"resource "aws_s3_object" "a" {
      bucket = "state"
      key    = "uploaded"
      source = "${path.module}/main.tf"
      etag   = filemd5("${path.module}/main.tf")
    }
    provider "aws" { s3_use_path_style = true }"#;
    let fleet = Fleet::on_aws().await;
    let state = create(&fleet.engine(hcl)).await;
    assert_eq!(crate::support::Moto::shared().object("uploaded").as_deref(), Some(hcl));
    assert!(!plan(&fleet.engine(hcl), state.clone()).await.needs_apply());

    let before = fleet.starts();
    assert!(!plan(&fleet.engine(hcl), state.clone()).await.needs_apply());
    assert!(plan(&fleet.engine(&format!("{hcl}\n")), state).await.needs_apply());
    assert_eq!(fleet.starts(), before);
}

const SHORT_APPLY: &str = r#"
resource "random_id" "it" { byte_length = 4 }
resource "null_resource" "it" { triggers = { id = random_id.it.hex } }
"#;

const THEN_SLEEP: &str = r#"
resource "time_sleep" "it" {
  create_duration = "1h"
  depends_on      = [null_resource.it]
}
"#;

#[derive(Default)]
struct Sleepers(AtomicUsize);

impl Observer for Sleepers {
    fn notice(&self, event: Event<'_>) {
        if matches!(event, Event::Started { address, .. } if address.to_string() == "time_sleep.it")
        {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }
}

#[tokio::test]
async fn fifty_sleeping_applies_keep_one_process_each_and_hold_up_no_other() {
    let fleet = Fleet::new(&["null", "random", "time"], BTreeMap::new()).await;
    let (sleepers, interrupt) = (Arc::new(Sleepers::default()), CancellationToken::new());
    let hcl = format!("{SHORT_APPLY}{THEN_SLEEP}");
    let long_plan = plan(&fleet.engine(&hcl), State::default()).await;
    let (before, warm) = (fleet.starts(), fleet.pool.stats().running);
    let long_apply = async |_| {
        let (observer, interrupt) = (sleepers.clone(), interrupt.clone());
        let engine = Engine { observer, interrupt, ..fleet.engine(&hcl) };
        let _admission = engine.admit(&long_plan).await;
        engine.apply(long_plan.clone(), Arc::new(Discards)).await.state
    };
    let short_apply = async {
        until("all to sleep", || sleepers.0.load(Ordering::Relaxed) == 50).await;
        assert_eq!((fleet.starts() - before, fleet.pool.stats().running - warm), (150, 50));
        // It is in the same namespace as the fifty, which is the harder case.
        let engine = fleet.engine(SHORT_APPLY);
        let reason = engine.providers.waiting();
        assert_eq!(create(&engine).await.resources().len(), 2);
        assert!(!reason.has_changed().unwrap(), "the apply had to wait");
        interrupt.cancel();
    };
    let (states, ()) = tokio::join!(join_all((0..50).map(long_apply)), short_apply);
    assert!(states.iter().all(|state| state.resources().len() >= 2));
    assert_eq!(fleet.pool.stats().running, warm);
}

/// A pool in which one plan and one apply are admitted at a time.
fn without_room() -> Rig {
    Rig::new(Limits { memory_budget: 4, ..Limits::default() })
}

#[tokio::test]
async fn a_run_that_waits_for_admission_says_why_and_can_give_up() {
    let (mut rig, expected) = (without_room(), [address(SOURCE)]);
    let (first, neighbour) = (rig.run(), rig.run());
    rig.settings.tenant = "bank".into();
    let stranger = rig.run();
    let admission = first.admit(&expected).await;
    let (mut gives_up, mut waits) = (neighbour.admit(&expected), stranger.admit(&expected));
    assert!(poll!(&mut gives_up).is_pending() && poll!(&mut waits).is_pending());
    let reasons = || [&first, &neighbour, &stranger].map(|run| *run.waiting().borrow());
    let counts = || Wait::ALL.map(|reason| rig.pool.waiting(reason));
    assert_eq!(reasons(), [None, Some(Wait::NamespaceShare), Some(Wait::MemoryBudget)]);
    assert_eq!(counts(), [1, 1, 0]);

    drop((gives_up, admission));
    let _admission = waits.await;
    assert_eq!((reasons(), counts()), ([None; 3], [0; 3]));
}

#[tokio::test]
async fn an_admitted_run_plans_and_applies_while_other_plans_wait() {
    let (rig, expected) = (without_room(), [address(SOURCE)]);
    let busy = configure(&rig.run().for_plan(&expected), "north").await;
    let other = rig.run().for_plan(&expected);
    let mut waiting = Box::pin(configure(&other, "south"));
    let mut reason = other.waiting();
    tokio::select! {
        _ = &mut waiting => panic!("a second plan was admitted"),
        _ = reason.wait_for(Option::is_some) => {}
    }

    let run = rig.run();
    let _admission = run.admit(&expected).await;
    configure(&run.for_plan(&expected), "east").await.pid().await;
    configure(&run.for_apply(&expected), "west").await.pid().await;
    assert_eq!(*reason.borrow(), Some(Wait::NamespaceShare));
    drop(busy);
    waiting.await.pid().await;
}
