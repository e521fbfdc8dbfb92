//! A fault of Furrow's own ends one run, and loses nothing that the run has made.

use std::sync::Arc;

use furrow::engine::{Engine, Event, Observer, PlanOptions, Refusal, Saver};
use furrow::provider::{Limits, Pool};
use furrow::state::State;

use crate::embedded::{engine, providers};
use crate::support::Scratch;

const CHAIN: &str = r#"
resource "terraform_data" "first" {}
resource "terraform_data" "second" { input = terraform_data.first.id }
"#;

/// Stands in for a bug: it panics, on the run's own thread, when work on this address starts.
struct PanicsAt(&'static str);

impl Observer for PanicsAt {
    fn notice(&self, event: Event<'_>) {
        if let Event::Started { address, .. } = event {
            assert_ne!(address.to_string(), self.0, "the test wants a panic here");
        }
    }
}

/// So the state that an apply returns is the only one.
struct Discards;

#[async_trait::async_trait]
impl Saver for Discards {
    async fn save(&self, _: State) -> Result<(), Refusal> {
        Ok(())
    }
}

#[tokio::test]
async fn an_apply_that_panics_returns_what_it_made_and_later_runs_go_on() {
    let work = Scratch::with_main(CHAIN);
    let pool = Pool::new(Limits::default(), None);
    let sound = engine(&work, providers(&pool, &work, &[], Default::default()));
    let faulty = |address| Engine { observer: Arc::new(PanicsAt(address)), ..sound.clone() };
    let plan = async |engine: &Engine, state: &State| {
        engine.plan(state.clone(), PlanOptions::default()).await.map(Arc::new)
    };
    let made = |state: &State| Vec::from_iter(state.resources().keys().map(|it| it.to_string()));
    let first = "terraform_data.first".parse().unwrap();

    let whole = plan(&sound, &State::default()).await.unwrap();
    let half = faulty("terraform_data.second").apply(whole, Arc::new(Discards)).await;
    assert!(half.diagnostics.to_string().contains("a fault of its own"), "{}", half.diagnostics);
    assert_eq!(made(&half.state), ["terraform_data.first"]);

    let failure = plan(&faulty("terraform_data.first"), &half.state).await.err().unwrap();
    assert!(failure.to_string().contains("a fault of its own"), "{failure}");

    let rest = plan(&sound, &half.state).await.unwrap();
    let done = sound.apply(rest, Arc::new(Discards)).await;
    assert!(!done.diagnostics.has_errors(), "{}", done.diagnostics);
    assert_eq!(made(&done.state), ["terraform_data.first", "terraform_data.second"]);
    assert_eq!(done.state.current(&first), half.state.current(&first));
}
